//! What the journal holds. These types are stored as JSON, so a field may be added only with a default.

use std::fmt;

use chrono::NaiveDate;
use domain::{
    Address, Time,
    chat::{Fault, Message, Usage},
    event::Happening,
    inbound::{Inbound, Wake},
    outbound::Delivery,
    quota::Spend,
    tool::Note,
};
use serde::{Deserialize, Serialize};

/// Every way in which the journal is written.
#[derive(Debug)]
pub enum Change {
    /// An arrival has been dealt with, and a repeat of it must be ignored.
    Seen(String),
    Input(Box<Input>),
    InputTaken(String),
    Turn(Box<Turn>),
    Entry(SessionKey, Box<Entry>),
    /// With the request's body.
    ModelCall(SessionKey, Box<ModelCall>, String),
    Spend {
        accounts: Vec<String>,
        day: NaiveDate,
        spend: Spend,
    },
    /// A new parcel, or one that goes to another address now.
    Parcel(Box<Parcel>),
    /// The parcel was delivered, or given up on for this reason.
    ParcelSettled {
        id: String,
        failure: Option<String>,
    },
    /// No JSON: the fact is gone.
    Fact {
        kind: &'static str,
        key: String,
        json: Option<String>,
    },
    Event(Time, Happening),
}

impl Change {
    pub(crate) fn input(&self) -> Option<&Input> {
        match self {
            Self::Input(input) => Some(input),
            _ => None,
        }
    }

    pub(crate) fn parcel(&self) -> Option<&Parcel> {
        match self {
            Self::Parcel(parcel) => Some(parcel),
            _ => None,
        }
    }
}

impl From<Parcel> for Change {
    fn from(parcel: Parcel) -> Self {
        Self::Parcel(Box::new(parcel))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SessionKey {
    pub agent: String,
    pub space: String,
    pub conversation: String,
    pub name: String,
}

impl SessionKey {
    /// Starts the name of a job's or a delegate's session, which nobody can switch to.
    pub const ONE_OFF: char = '~';
}

impl fmt::Display for SessionKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}/{}", self.agent, self.space, self.conversation, self.name)
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct SessionRow {
    pub id: i64,
    #[serde(flatten)]
    pub key: SessionKey,
    pub entries: u64,
    pub updated: Time,
}

/// Who a turn is for, and with which agent. Whether that person is an owner is looked up at each use.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Actor {
    pub person: String,
    /// As the model should call them.
    pub name: String,
    pub sender: Address,
    pub chat: Address,
    pub group: bool,
    pub conversation: String,
    pub route: Route,
    /// The one that answers, which an owner may have chosen over the route's.
    pub agent: String,
    pub space: String,
    /// Chosen over the agent's own.
    pub model: Option<String>,
    /// The accounts, besides the agent's own, that its spending counts against.
    pub payers: Vec<String>,
    pub ceiling: Option<Vec<String>>,
    pub unattended: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Route {
    pub agent: String,
    pub rule: String,
    pub line: Option<u32>,
}

/// Something that waits for its session.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Input {
    /// Also the id of the turn that it starts.
    pub id: String,
    pub session: SessionKey,
    pub actor: Actor,
    pub at: Time,
    pub trace: Option<String>,
    pub task: Task,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "task", rename_all = "camelCase")]
pub enum Task {
    Chat {
        message: Box<Inbound>,
        skill: Option<String>,
    },
    Compact {
        message: Box<Inbound>,
        focus: String,
    },
    Delegate {
        message: Box<Inbound>,
        agent: String,
        work: String,
    },
    Wake {
        source: String,
        wake: Box<Wake>,
        to: Recipient,
    },
    /// Something was sent to the person from outside this session. It enters the log and starts no turn.
    Sent {
        occasion: String,
        text: String,
    },
}

impl Task {
    pub(crate) fn message(&self) -> Option<&Inbound> {
        match self {
            Self::Chat { message, .. } | Self::Compact { message, .. } | Self::Delegate { message, .. } => {
                Some(message)
            }
            Self::Wake { .. } | Self::Sent { .. } => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Recipient {
    /// Wherever they last wrote from.
    Person(String),
    /// A person at one of their addresses.
    Direct(Address),
    Group(Address),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Turn {
    pub id: String,
    pub session: SessionKey,
    pub actor: Actor,
    pub purpose: Purpose,
    pub started: Time,
    pub trace: Option<String>,
    /// Its entries in the session are those from here on that bear its id.
    pub first_seq: u64,
    /// The inbound messages that its end answers.
    pub answers: Vec<String>,
    pub reply_to: Option<String>,
    pub steps: u32,
    /// A call that may have had its effect, and has no result yet.
    pub call_in_flight: Option<String>,
    /// The crashes since its last progress, and how many of those it was alone for.
    pub crashes: u32,
    pub lone_crashes: u32,
    /// What the latest request was made of.
    pub prompt: Vec<PromptPart>,
    pub delegates: Vec<String>,
    pub ended: Option<Ending>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum Purpose {
    Chat,
    Compact {
        focus: String,
    },
    /// `/delegate`
    Delegate {
        agent: String,
        work: String,
    },
    Wake {
        source: String,
        wake: Box<Wake>,
        to: Recipient,
    },
    /// The nested run itself.
    Delegated {
        parent: String,
        depth: u32,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PromptPart {
    pub name: String,
    pub tokens: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ending {
    pub at: Time,
    /// `answered`, or a word for what went wrong.
    pub outcome: String,
    /// A delegate's result, or the explanation of a failure.
    pub text: String,
    /// A wake that had nothing to tell anyone.
    #[serde(default)]
    pub quiet: bool,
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
    Summary { text: String, keep_from: u64 },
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
    /// The providers that gave no notes in time.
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
    /// The tools whose schemas this result loaded.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub loaded: Vec<String>,
}

impl Entry {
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
    /// `answer`, `summary` or `image`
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

/// A message in the outbox.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Parcel {
    /// Its place in its chat's queue.
    pub order: i64,
    pub delivery: Delivery,
    /// Whose other addresses it may go to.
    pub person: Option<String>,
    /// It is repeated on the next address if the person stays silent.
    pub important: bool,
    pub created: Time,
    /// When it got its present address.
    pub addressed: Time,
    /// The addresses that it has left.
    pub tried: Vec<Address>,
    pub trace: Option<String>,
}
