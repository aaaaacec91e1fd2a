//! The smallest plugin: one tool that makes a UUID.

use schemars::JsonSchema;
use serde::Deserialize;
use service::{Arguments, Brings, Effect, Provider, Sends, Tool, ToolCall, ToolError, ToolOutput};

/// Make a random UUID.
#[derive(Deserialize, JsonSchema)]
struct Uuid {}

impl Arguments for Uuid {
    const NAME: &'static str = "uuid";
    const EFFECT: Effect = Effect::ReadOnly;
    const BRINGS: Brings = Brings::Nothing;

    fn sends() -> Sends {
        Sends::Nowhere
    }
}

impl Tool for Uuid {
    async fn call(self, _state: &(), _call: &ToolCall) -> Result<ToolOutput, ToolError> {
        Ok(ToolOutput::text(uuid::Uuid::new_v4().to_string()))
    }
}

pub fn main() -> std::process::ExitCode {
    service::run("uuid", async |service| Provider::default().tool::<Uuid>().serve(service).await)
}
