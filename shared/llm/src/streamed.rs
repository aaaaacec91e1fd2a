//! A reply while it arrives.

use std::{collections::HashSet, sync::Arc, time::Duration};

use domain::{
    chat::{Call, Completion, Fault, OnProgress, Reasoning, Reply, SoFar, Usage},
    text::shorten,
    tool::ToolSpec,
};
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use crate::{
    events::Events,
    failure::{self, ErrorResponse},
    visible::Visible,
};

const MAX_CALLS: usize = 256;
/// A dead stream may go on pinging too.
const LONGEST_THOUGHT: Duration = Duration::from_secs(30 * 60);

/// Parts of stop reasons, in lower case. Any other reason is an ordinary end.
const FAILURES: &[&str] = &[
    "error",
    "malformed",
    "unexpected_tool_call",
    "insufficient_system_resource",
    "abort",
    "other",
    "too_many_tool_calls",
];
const FILTERS: &[&str] = &[
    "content_filter",
    "refusal",
    "sensitive",
    "safety",
    "recitation",
    "prohibited",
    "guardrail",
    "blocklist",
    "blacklist",
    "spii",
];
const LIMITS: &[&str] = &["length", "max_tokens", "max_output_tokens", "context_window_exceeded"];

/// Builds a reply from one API's events.
pub(crate) trait Assembler: Send {
    fn take(&mut self, event: &Value) -> Result<Progress, ErrorResponse>;
    fn draft(&self) -> &Draft;
    fn finish(self: Box<Self>, model: &str) -> Draft;
}

#[derive(PartialEq, Eq)]
pub(crate) enum Progress {
    Going,
    Ended,
}

#[derive(Default)]
pub(crate) struct Draft {
    text: Visible,
    pub(crate) calls: Vec<Call>,
    /// What the provider wants back.
    pub(crate) reasoning: Option<Value>,
    pub(crate) usage: Option<Usage>,
    /// Why the model stopped, in the provider's word.
    pub(crate) stop: Option<String>,
    /// The bytes of all that the model has written, shown or not.
    pub(crate) written: usize,
    /// It reasons, and none of that may arrive.
    pub(crate) is_thinking: bool,
}

/// Only an event that carries something is a sign of life: an overloaded server sends empty ones for many minutes.
/// While the model thinks, any event is.
pub(crate) async fn read_reply(
    events: &mut Events,
    assembler: &mut dyn Assembler,
    on_progress: OnProgress<'_>,
) -> Result<(), ErrorResponse> {
    let patience = events.patience;
    let mut last_written = Instant::now();
    let mut deadline = last_written + patience;
    loop {
        let next = timeout_at(deadline, events.next()).await;
        let event = match next.unwrap_or_else(|_| Err(ErrorResponse::silence(patience))) {
            Ok(Some(event)) => event,
            Ok(None) if events.said_done() => return Ok(()),
            // Only the usage can be missing by now, and a repeat would be paid for again.
            _ if assembler.draft().stop.is_some() => return Ok(()),
            Ok(None) => return Err(ErrorResponse::new(Fault::Unavailable, "the reply broke off before its end")),
            Err(failure) => return Err(failure),
        };
        failure::check(&event)?;
        let (before, was_thinking) = (assembler.draft().written, assembler.draft().is_thinking);
        let progress = assembler.take(&event)?;
        let Draft { text, written, usage, is_thinking, .. } = assembler.draft();
        on_progress(SoFar { text: text.so_far(), written: *written, usage: *usage, is_thinking: *is_thinking });
        if progress == Progress::Ended {
            return Ok(());
        }
        if *written > before {
            last_written = Instant::now();
        }
        if *written > before || *is_thinking || was_thinking {
            deadline = (Instant::now() + patience).min(last_written + LONGEST_THOUGHT.max(patience));
        }
    }
}

impl Draft {
    pub(crate) fn write(&mut self, text: &str) {
        self.written += text.len();
        self.text.push(text);
    }

    /// Returns the call's place.
    pub(crate) fn add_call(&mut self, call: Call) -> Result<usize, ErrorResponse> {
        if self.calls.len() == MAX_CALLS {
            return Err(ErrorResponse::new(Fault::Rejected, format!("the model made over {MAX_CALLS} calls at once")));
        }
        self.written += call.name.len() + call.arguments.len();
        self.calls.push(call);
        Ok(self.calls.len() - 1)
    }

    pub(crate) fn extend_call(&mut self, place: usize, arguments: &str) {
        self.written += arguments.len();
        self.calls[place].arguments.push_str(arguments);
    }

    /// Whether there are calls is decided by the calls, since some servers say `stop` with calls pending.
    pub(crate) fn complete(mut self, model: &str, tools: &[Arc<ToolSpec>]) -> Result<Completion, ErrorResponse> {
        let (text, written_calls) = std::mem::take(&mut self.text).finish(tools);
        // A server that has parsed the markup may have left it in the text too.
        if self.calls.is_empty() {
            written_calls.into_iter().try_for_each(|call| self.add_call(call).map(drop))?;
        }
        let stop = self.stop.unwrap_or_default().to_lowercase();
        let stopped_by = |reasons: &[&str]| reasons.iter().any(|reason| stop.contains(reason));
        if stopped_by(FAILURES) {
            let detail = format!("the server gave up on the reply: {}", shorten(&stop, 100));
            return Err(ErrorResponse::new(Fault::Unavailable, detail));
        }
        if stopped_by(FILTERS) {
            if text.is_empty() {
                return Err(ErrorResponse::new(Fault::Rejected, "the provider's content filter withheld the reply"));
            }
            // The filter may have stopped a call halfway.
            self.calls.clear();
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
        let reasoning = self.reasoning.map(|opaque| Reasoning { model: model.into(), opaque });
        Ok(Completion {
            reply: Reply { text, calls: self.calls, reasoning },
            usage: self.usage.filter(|usage| usage.input > 0 || usage.output > 0),
            cut_short: stopped_by(LIMITS),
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

/// Arguments come as JSON text, or as JSON.
pub(crate) fn arguments_of(value: &Value) -> String {
    if value.is_object() { value.to_string() } else { text_of(value).into() }
}

pub(crate) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub(crate) fn text_of(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(crate) fn count_of(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}
