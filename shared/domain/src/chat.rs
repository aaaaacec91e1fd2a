//! A conversation with a model, in no provider's spelling.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::tool::ToolSpec;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "role", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Message {
    User {
        text: String,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        images: Vec<Image>,
    },
    Assistant(Reply),
    Tool {
        call_id: String,
        text: String,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        images: Vec<Image>,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        failed: bool,
    },
}

impl Message {
    pub fn user(text: impl Into<String>) -> Self {
        Self::User { text: text.into(), images: Vec::new() }
    }

    pub fn assistant(text: impl Into<String>) -> Self {
        Self::Assistant(Reply { text: text.into(), ..Reply::default() })
    }

    pub fn text(&self) -> &str {
        match self {
            Self::User { text, .. } | Self::Tool { text, .. } | Self::Assistant(Reply { text, .. }) => text,
        }
    }

    pub fn images(&self) -> &[Image] {
        match self {
            Self::User { images, .. } | Self::Tool { images, .. } => images,
            Self::Assistant(_) => &[],
        }
    }

    pub fn calls(&self) -> &[Call] {
        match self {
            Self::Assistant(reply) => &reply.calls,
            _ => &[],
        }
    }
}

/// A picture that the core keeps. Its bytes are looked up by `id` when a request is sent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Image {
    pub id: String,
    pub mime: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reply {
    /// What the person may see: no reasoning and no control token.
    pub text: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<Call>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning: Option<Reasoning>,
}

/// What a provider wants back unchanged. Only the model that made it gets it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reasoning {
    /// `provider/model`
    pub model: String,
    pub opaque: Value,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub id: String,
    pub name: String,
    /// As the model wrote them, which may not be JSON.
    pub arguments: String,
    /// A provider's own fields on this call, such as a thought signature.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub opaque: Option<Value>,
}

impl Call {
    /// The name of what stands for a call in the reply's text that is not to be run as it is.
    pub const IN_TEXT: &str = "call_in_text";
}

/// One request. Calls and results in `messages` are paired, and it starts with a user's message.
#[derive(Clone, Debug, Default)]
pub struct Prompt {
    pub system: String,
    pub tools: Vec<Arc<ToolSpec>>,
    pub messages: Vec<Message>,
    /// The most that the reply may take. Unset: the provider's default, where it has one.
    pub max_tokens: Option<u64>,
    /// For a model of speech, in place of all the rest. The reply is its words.
    pub recording: Option<Recording>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Recording {
    /// Its ending names the format.
    pub name: String,
    pub mime: String,
    pub bytes: Arc<[u8]>,
}

impl Recording {
    /// Speech is counted in tokens at this rate, so that a price of $6 a million is $0.006 a minute.
    pub const TOKENS_A_MINUTE: u64 = 1000;

    /// An estimate, at the 32 kbit/s of a voice note.
    pub fn tokens(&self) -> u64 {
        self.bytes.len() as u64 * Self::TOKENS_A_MINUTE / 240_000
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Usage {
    /// All input, cached or not.
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    /// Dollars, where the provider states them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub charged: Option<f64>,
}

/// A reply that is still arriving. It is paid for even if it never ends.
#[derive(Clone, Copy, Debug, Default)]
pub struct SoFar<'a> {
    /// What the person may see.
    pub text: &'a str,
    /// The bytes of all that has arrived, with reasoning and calls.
    pub written: usize,
    /// What the server has reported.
    pub usage: Option<Usage>,
    /// The model reasons, and none of that may arrive.
    pub is_thinking: bool,
}

pub type OnProgress<'a> = &'a (dyn for<'t> Fn(SoFar<'t>) + Send + Sync);

#[derive(Clone, Debug, Default)]
pub struct Completion {
    pub reply: Reply,
    /// Unset when the server reported none.
    pub usage: Option<Usage>,
    /// The reply stopped at the output limit.
    pub cut_short: bool,
    /// The body that the server answered, byte for byte.
    pub request: String,
}

/// A model failure, named by what the caller does next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Fault {
    /// The key is missing or refused.
    Auth,
    /// The account has no credit.
    Billing,
    RateLimited,
    /// The prompt does not fit the model's window.
    Overflow,
    /// The server, or a relay before it, takes no request of so many bytes.
    TooLarge,
    /// The server is down, overloaded or broke off.
    Unavailable,
    TimedOut,
    /// The server will not take this request, now or later.
    Rejected,
}

/// Its `Display` is safe to log. `detail` may quote the dialogue, so it goes only to the person whose turn failed.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the model call failed: {fault:?}{}", status.map(|code| format!(" (HTTP {code})")).unwrap_or_default())]
pub struct ModelError {
    pub fault: Fault,
    pub status: Option<u16>,
    /// The server's words, short and without the key.
    pub detail: String,
    pub retry_after: Option<Duration>,
    /// The body that was sent, if one was.
    pub request: String,
}
