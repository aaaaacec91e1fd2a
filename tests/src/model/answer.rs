//! What the fake model does with one request.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::watch;

#[derive(Clone, Default)]
pub struct Answer {
    pub(super) text: String,
    /// Each tool, and its arguments as written.
    pub(super) calls: Vec<(String, String)>,
    pub(super) reasoning: Option<String>,
    /// Input, output, and the cached part of the input.
    pub(super) usage: Option<(u64, u64, u64)>,
    /// A status and a body, in place of a reply.
    pub(super) verbatim: Option<(u16, String)>,
    pub(super) retry_after: Option<u64>,
    pub(super) pace: Duration,
    pub(super) hold: Option<Hold>,
    pub(super) cut_short: bool,
    pub(super) breaks_off: bool,
}

#[derive(Clone)]
pub(super) struct Hold {
    /// Bytes of text to send first. Unset: not even the headers.
    pub(super) after: Option<usize>,
    gate: watch::Receiver<()>,
    stage: watch::Sender<Stage>,
}

/// Keeps an answer back until it is released or dropped.
#[derive(Default)]
pub struct Held {
    gate: watch::Sender<()>,
    stage: watch::Sender<Stage>,
}

#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
enum Stage {
    #[default]
    Scripted,
    Reached,
    Left,
}

impl Answer {
    pub fn say(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// Arguments that are a JSON string are sent as they are, so they need not be JSON.
    pub fn call(tool: &str, arguments: Value) -> Self {
        Self::default().and_call(tool, arguments)
    }

    /// A body that is not JSON becomes the message of an error object.
    pub fn fail(status: u16, body: impl ToString) -> Self {
        let body = body.to_string();
        match serde_json::from_str::<Value>(&body) {
            Ok(_) => Self::verbatim(status, body),
            Err(_) => Self::verbatim(status, json!({"error": {"message": body}}).to_string()),
        }
    }

    /// Exactly these bytes, such as a captured stream.
    pub fn verbatim(status: u16, body: impl Into<String>) -> Self {
        Self { verbatim: Some((status, body.into())), ..Self::default() }
    }

    pub fn and_call(mut self, tool: &str, arguments: Value) -> Self {
        self.calls.push((tool.into(), arguments.as_str().map_or_else(|| arguments.to_string(), String::from)));
        self
    }

    pub fn with_reasoning(self, reasoning: &str) -> Self {
        Self { reasoning: Some(reasoning.into()), ..self }
    }

    /// In place of a token for every four bytes.
    pub fn with_usage(self, input: u64, output: u64) -> Self {
        self.with_cached_usage(input, output, 0)
    }

    pub fn with_cached_usage(self, input: u64, output: u64, cached: u64) -> Self {
        Self { usage: Some((input, output, cached)), ..self }
    }

    pub fn retry_after(self, seconds: u64) -> Self {
        Self { retry_after: Some(seconds), ..self }
    }

    /// Waits this long before each word.
    pub fn slowly(self, pace: Duration) -> Self {
        Self { pace, ..self }
    }

    /// Ends as at the output limit.
    pub fn cut_short(self) -> Self {
        Self { cut_short: true, ..self }
    }

    /// Drops the connection after the text and the calls, before the stream's ending.
    pub fn breaking_off(self) -> Self {
        Self { breaks_off: true, ..self }
    }

    /// For a brain. One [`Held`] may keep back many answers.
    pub fn held_by(self, held: &Held) -> Self {
        Self { hold: Some(held.hold(None)), ..self }
    }

    /// Stops after so many bytes of the text, and sends only keep-alive comments meanwhile.
    pub fn paused_by(self, held: &Held, bytes: usize) -> Self {
        Self { hold: Some(held.hold(Some(bytes))), ..self }
    }
}

impl Held {
    pub fn release(self) {}

    /// Waits until a request is being kept waiting.
    pub async fn reached(&self) {
        self.wait_for(Stage::Reached, "no request reached the held answer").await;
    }

    /// Waits until the client has hung up on that request.
    pub async fn abandoned(&self) {
        self.wait_for(Stage::Left, "the client never hung up on the held answer").await;
    }

    async fn wait_for(&self, wanted: Stage, complaint: &str) {
        let mut stage = self.stage.subscribe();
        assert!(tokio::time::timeout(super::PATIENCE, stage.wait_for(|at| *at >= wanted)).await.is_ok(), "{complaint}");
    }

    fn hold(&self, after: Option<usize>) -> Hold {
        Hold { after, gate: self.gate.subscribe(), stage: self.stage.clone() }
    }
}

impl Hold {
    pub(super) async fn released(mut self) {
        struct Waiting(watch::Sender<Stage>);
        impl Drop for Waiting {
            fn drop(&mut self) {
                self.0.send_replace(Stage::Left);
            }
        }
        self.stage.send_replace(Stage::Reached);
        let _waiting = Waiting(self.stage);
        // Nothing is ever sent: the gate opens by closing.
        let _ = self.gate.changed().await;
    }
}
