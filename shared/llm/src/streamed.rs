//! A reply while it arrives.

use std::collections::HashSet;

use domain::chat::{Call, Completion, Fault, Reasoning, Reply, Usage};
use serde_json::Value;

use crate::{failure::ErrorResponse, visible::Visible};

const MAX_CALLS: usize = 256;

/// Builds a reply from one API's events.
pub(crate) trait Assembler: Send {
    fn take(&mut self, event: &Value) -> Result<Progress, ErrorResponse>;
    fn draft(&self) -> &Draft;
    fn finish(self: Box<Self>, model: &str) -> Result<Completion, ErrorResponse>;
}

#[derive(PartialEq, Eq)]
pub(crate) enum Progress {
    Going,
    Ended,
}

#[derive(Default)]
pub(crate) struct Draft {
    pub(crate) text: Visible,
    pub(crate) calls: Vec<Call>,
    pub(crate) usage: Option<Usage>,
    /// Why the model stopped, in the provider's word.
    pub(crate) stop: Option<String>,
}

impl Draft {
    /// Returns the call's place.
    pub(crate) fn add_call(&mut self, call: Call) -> Result<usize, ErrorResponse> {
        if self.calls.len() == MAX_CALLS {
            return Err(ErrorResponse::new(Fault::Rejected, format!("the model made over {MAX_CALLS} calls at once")));
        }
        self.calls.push(call);
        Ok(self.calls.len() - 1)
    }

    /// Whether there are calls is decided by the calls, since some servers say `stop` with calls pending.
    pub(crate) fn finish(mut self, model: &str, reasoning: Option<Value>) -> Result<Completion, ErrorResponse> {
        let text = self.text.finish();
        let stop = self.stop.unwrap_or_default();
        match stop.as_str() {
            "error" | "insufficient_system_resource" | "network_error" => {
                return Err(ErrorResponse::new(Fault::Unavailable, format!("the server gave up on the reply: {stop}")));
            }
            "content_filter" | "refusal" | "sensitive" if text.is_empty() => {
                return Err(ErrorResponse::new(Fault::Rejected, "the provider's content filter withheld the reply"));
            }
            // The filter may have stopped a call halfway.
            "content_filter" | "refusal" | "sensitive" => self.calls.clear(),
            _ => {}
        }
        let mut ids = HashSet::new();
        for call in &mut self.calls {
            if call.id.is_empty() || !ids.insert(call.id.clone()) {
                call.id = format!("call_{:016x}", fastrand::u64(..));
            }
            if call.arguments.trim().is_empty() {
                call.arguments = "{}".into();
            }
        }
        let reasoning = reasoning.map(|opaque| Reasoning { model: model.into(), opaque });
        Ok(Completion {
            reply: Reply { text, calls: self.calls, reasoning },
            usage: self.usage.filter(|usage| usage.input > 0 || usage.output > 0),
            cut_short: matches!(stop.as_str(), "length" | "max_tokens" | "model_context_window_exceeded"),
            request: String::new(),
        })
    }
}

/// Adds a delta's text to a field of JSON.
pub(crate) fn append(field: &mut Value, more: &Value) {
    match (field, more.as_str()) {
        (Value::String(text), Some(more)) => text.push_str(more),
        (field, Some(more)) => *field = more.into(),
        (_, None) => {}
    }
}

pub(crate) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub(crate) fn text_of(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
