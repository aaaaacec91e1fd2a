//! A plugin with a bug, for the story of what a panic does.

use schemars::JsonSchema;
use serde::Deserialize;
use service::{Arguments, Effect, Provider, Tool, ToolCall, ToolError, ToolOutput};

/// Panic.
#[derive(Deserialize, JsonSchema)]
struct Panic {
    in_background: bool,
    words: String,
}

impl Arguments for Panic {
    const NAME: &'static str = "panic";
    const EFFECT: Effect = Effect::Unknown;
}

impl Tool for Panic {
    async fn call(self, _: &(), _: &ToolCall) -> Result<ToolOutput, ToolError> {
        assert!(self.in_background, "{}", self.words);
        tokio::spawn(async move { panic!("{}", self.words) });
        Ok(ToolOutput::text("begun"))
    }
}

fn main() -> std::process::ExitCode {
    service::run("faulty", async |service| Provider::default().tool::<Panic>().serve(service).await)
}
