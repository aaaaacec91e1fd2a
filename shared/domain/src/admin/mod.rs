//! What the terminal and the console may ask of the core. The replies are in [`replies`].

pub mod replies;

use serde::{Deserialize, Serialize};

use crate::{Address, Language, Time, chat::Message, inbound::PeerKind};

/// A reply with its text. The core words it, because chats show the same reports.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report<T> {
    pub text: String,
    pub data: T,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct GetStatus {}

#[derive(Debug, Serialize, Deserialize)]
pub struct GetWhy {
    /// Unset: the latest.
    pub turn: Option<String>,
    /// Without the bodies of its requests.
    #[serde(default)]
    pub brief: bool,
}

/// One page of a session, counted from its end, as the console's chat shows it.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct GetChat {
    pub agent: Option<String>,
    /// Unset: the one in which the console's next message to that agent goes on.
    pub session: Option<i64>,
    /// The `earlier` of the page after it.
    pub before: Option<u64>,
}

/// Like [`GetCan`], worded row by row.
#[derive(Debug, Serialize, Deserialize)]
pub struct GetRights {
    pub agent: Option<String>,
    /// Unset: the console's user.
    pub sender: Option<String>,
    pub language: Language,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct GetCan {
    pub agent: Option<String>,
    /// A contact or an address. Unset: the terminal's user.
    pub sender: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct GetUsage {}

#[derive(Debug, Serialize, Deserialize)]
pub struct ListContacts {}

#[derive(Debug, Serialize, Deserialize)]
pub struct ListSkills {
    pub agent: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ListSessions {
    pub agent: Option<String>,
}

/// One page of a session.
#[derive(Debug, Serialize, Deserialize)]
pub struct GetTranscript {
    /// An id, a name or a conversation. Unset: the latest session.
    pub session: Option<String>,
    pub from: u64,
}

/// Erases a session for good.
#[derive(Debug, Serialize, Deserialize)]
pub struct DeleteSession {
    /// An id, or a name or a conversation that only one session has.
    pub session: String,
    /// False: only say which session that is.
    pub confirmed: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ListPairings {
    pub agent: Option<String>,
}

/// Owners and contacts live in the config, so the caller writes those.
#[derive(Debug, Serialize, Deserialize)]
pub struct ApprovePairing {
    pub code: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct RevokePairing {
    pub address: Address,
    pub agent: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ListApprovals {}

#[derive(Debug, Serialize, Deserialize)]
pub struct Decide {
    /// Unset: the only one that waits.
    pub id: Option<String>,
    pub approve: bool,
    /// From now on, where the question offers that.
    #[serde(default)]
    pub always: bool,
}

/// What each service that has announced itself offers.
#[derive(Debug, Serialize, Deserialize)]
pub struct ListOffers {}

/// Admits a sender whom another installation had approved. Asking twice changes nothing.
#[derive(Debug, Serialize, Deserialize)]
pub struct ImportGrant {
    pub address: Address,
    pub agent: String,
}

/// Starts a session with a history from elsewhere, in pages. Asking twice changes nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ImportedSession {
    pub agent: String,
    /// The session is the one in which this chat's next message to `agent` would go on.
    pub chat: Address,
    pub kind: PeerKind,
    /// Unset: the chat's current session.
    pub name: Option<String>,
    /// How many entries of this history came in earlier pages.
    pub offset: u64,
    pub entries: Vec<ImportedEntry>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum ImportedEntry {
    Message {
        at: Time,
        message: Message,
    },
    /// Stands for every entry before the one at index `keep_from` of the whole history.
    Summary {
        at: Time,
        text: String,
        keep_from: u64,
    },
}
