//! A session's log, and what is known of each turn in it. The journal stores these as JSON, and `--json` prints them,
//! so a field is only ever added, with a default.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{
    Time,
    chat::{Fault, Message, Usage},
    guard::Decision,
    memory::Forgotten,
    origin::Origin,
    tool::Note,
};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SessionKey {
    pub agent: String,
    pub space: String,
    pub conversation: String,
    pub name: String,
}

impl SessionKey {
    /// Starts the name of the session of a job, a delegate or a single call of the API, which nobody can switch to.
    pub const ONE_OFF: char = '~';
    /// Starts the last of those.
    pub const ONE_CALL: &str = "~api.";

    /// The one-off session in which this one is tidied.
    pub fn for_tidying(&self) -> Self {
        Self { name: format!("{}tidy.{}", Self::ONE_OFF, self.name), ..self.clone() }
    }

    pub fn is_one_off(&self) -> bool {
        self.name.starts_with(Self::ONE_OFF)
    }
}

impl fmt::Display for SessionKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}/{}", self.agent, self.space, self.conversation, self.name)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SessionRow {
    pub id: i64,
    #[serde(flatten)]
    pub key: SessionKey,
    pub entries: u64,
    pub updated: Time,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub seq: u64,
    pub at: Time,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub turn: String,
    #[serde(flatten)]
    pub body: Body,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase", rename_all_fields = "camelCase")]
#[expect(clippy::large_enum_variant, reason = "nearly every entry is a message")]
pub enum Body {
    Message {
        message: Message,
        #[serde(flatten)]
        about: About,
    },
    /// Stands for every entry before `keep_from`.
    Summary {
        text: String,
        keep_from: u64,
        /// If it was made in the middle of a turn: what that turn was asked, word for word.
        #[serde(default, skip_serializing_if = "String::is_empty")]
        request: String,
        /// Of all that it stands for. See [`About::origin`].
        #[serde(default, skip_serializing_if = "Option::is_none")]
        origin: Option<Origin>,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct About {
    /// The time, the notes and the like, which the model gets before a person's words. Replayed as it is.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub context: String,
    /// The notes in `context`, for `why`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<Note>,
    /// The services that gave no notes in time.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unheard: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skill: Option<String>,
    /// Of a reply: the size of the context with it, as the provider counted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tokens: Option<u64>,
    /// Of a tool's result.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub millis: Option<u64>,
    /// The names of the files that came with the message.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    /// The tools whose schemas this result loaded.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub loaded: Vec<String>,
    /// The outside text that came with this entry. Unset: it is from before origins were kept, or was imported.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    /// If set, no model had a hand in the message, nor in `context` from this byte on. So their links were not made up.
    #[serde(skip_serializing_if = "Option::is_none", rename = "unshapedFrom")]
    pub unshaped_from: Option<usize>,
    /// The message is the asker's own words.
    #[serde(skip_serializing_if = "std::ops::Not::not", rename = "isRequest")]
    pub is_request: bool,
    /// What the guard decided about the call that this is the result of.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub guard: Vec<Decision>,
    /// No request has this from the entries before.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub forgotten: Option<Box<Forgotten>>,
}

impl Entry {
    /// The `turn` of the mark that stands in for an entry that cannot be read.
    pub const UNREADABLE: &str = "?";

    pub fn origin(&self) -> Option<&Origin> {
        let (Body::Message { about: About { origin, .. }, .. } | Body::Summary { origin, .. }) = &self.body;
        origin.as_ref()
    }

    pub fn message(&self) -> Option<(&Message, &About)> {
        match &self.body {
            Body::Message { message, about } => Some((message, about)),
            Body::Summary { .. } => None,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ModelCall {
    pub turn: String,
    pub at: Time,
    /// `answer`, `summary`, `image`, `speech` or `tidying`
    pub purpose: String,
    pub provider: String,
    pub model: String,
    pub usage: Usage,
    /// The provider reported no usage.
    pub estimated: bool,
    pub cost: f64,
    pub context_window: u64,
    pub millis: u64,
    pub fault: Option<Fault>,
}

/// Which agent a message was routed to, and by which rule of the config.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Route {
    pub agent: String,
    pub rule: String,
    pub line: Option<u32>,
}

impl Route {
    /// The rule when no binding matches.
    pub const DEFAULT_RULE: &str = "the default agent";
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PromptPart {
    pub name: String,
    pub tokens: u64,
}

impl ModelCall {
    /// The `purpose` of a call that the turn's loop makes.
    pub const ANSWER: &str = "answer";
}
