//! A tool that another process runs.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use domain::{
    text::clip,
    tool::{Effect, ToolCall, ToolError, ToolSpec},
};
use serde_json::Value;

use super::share;
use crate::ports::{Caller, NoAnswer, Outcome, Tool, Tools, Workspaces};

const MAX_OUTPUT_BYTES: usize = 64 << 10;
const MAX_LISTED_FILES: usize = 10;
const DEFAULT_TIMEOUT_SECONDS: u64 = 60;
const MAX_TIMEOUT_SECONDS: u64 = 3600;
pub(crate) const UNKNOWN_OUTCOME: &str =
    "Its outcome is unknown, and it was not run again. Check whether it took effect before you repeat it.";

pub(crate) struct ServiceTool {
    pub(crate) service: String,
    pub(crate) spec: Arc<ToolSpec>,
    pub(crate) tools: Arc<dyn Tools>,
    pub(crate) workspaces: Arc<dyn Workspaces>,
}

#[async_trait]
impl Tool for ServiceTool {
    fn check(&self, arguments: &Value) -> Result<(), ToolError> {
        self.tools.check(&self.spec, arguments)
    }

    async fn run(&self, call: &ToolCall, caller: &Caller<'_>) -> Result<Outcome, ToolError> {
        let Self { service, spec, tools, workspaces } = self;
        let mut call = call.clone();
        for path in listed_files(spec, &call.arguments)? {
            call.files.push(share(&**workspaces, caller, &path).await?);
        }
        let seconds = spec.timeout_seconds.unwrap_or(DEFAULT_TIMEOUT_SECONDS).clamp(1, MAX_TIMEOUT_SECONDS);
        let attempt = || tools.call_service(caller.settings, service, &call, Duration::from_secs(seconds));
        let mut answer = attempt().await;
        if spec.effect != Effect::Unknown && matches!(answer, Err(NoAnswer::Lost)) {
            answer = attempt().await.map_err(|_| NoAnswer::Lost);
        }
        let caveat = if spec.effect == Effect::ReadOnly { "You may try again." } else { UNKNOWN_OUTCOME };
        let mut result = answer.map_err(|cause| {
            ToolError(match cause {
                NoAnswer::Absent => {
                    format!("Not run: the {service} service is not running. Try later, or tell the person.")
                }
                NoAnswer::Lost => format!("The {service} service went away in the middle of this call. {caveat}"),
                NoAnswer::TimedOut => format!("The call timed out after {seconds} s and was cancelled. {caveat}"),
            })
        })?;
        result.output.text = clip(&result.output.text, MAX_OUTPUT_BYTES);
        Ok(Outcome::Result(result))
    }
}

/// The paths in the lists that the schema marks as files. The call has the file of a single path already.
fn listed_files(spec: &ToolSpec, arguments: &Value) -> Result<Vec<String>, ToolError> {
    let properties = spec.parameters["properties"].as_object().into_iter().flatten();
    let lists =
        properties.filter(|(_, schema)| schema["x-file"] == true).filter_map(|(name, _)| arguments[name].as_array());
    let paths = lists.flatten().filter_map(Value::as_str).filter(|path| !path.trim().is_empty());
    let paths: Vec<_> = paths.map(String::from).collect();
    if paths.len() > MAX_LISTED_FILES {
        return Err(ToolError(format!("Not run: a call takes at most {MAX_LISTED_FILES} files.")));
    }
    Ok(paths)
}
