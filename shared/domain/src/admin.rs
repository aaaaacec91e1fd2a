//! What the terminal may ask of the core.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Address, Time,
    chat::Message,
    inbound::{Peer, PeerKind},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "query", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Query {
    /// JSON: `{turns, waiting, approvals, outbox: [{channel, account, waiting, oldest, problem}], undelivered}`.
    Status,
    Why {
        turn: Option<String>,
    },
    Can {
        agent: Option<String>,
        r#as: Option<String>,
    },
    Usage,
    Contacts,
    Skills {
        agent: Option<String>,
    },
    Sessions {
        agent: Option<String>,
    },
    /// `session` is an id or a name from `Sessions`. JSON: a page `{session, entries, next}`; ask again from `next`.
    Transcript {
        session: Option<String>,
        from: u64,
    },
    Pairings {
        agent: Option<String>,
    },
    /// JSON: `{address, agent}`. Owners and contacts live in the config, so the caller writes those.
    ApprovePairing {
        code: String,
    },
    RevokePairing {
        address: Address,
        agent: Option<String>,
    },
    Approvals,
    Decide {
        id: Option<String>,
        approve: bool,
    },
    /// JSON: `[{name, tools, notes, events}]` for each provider that has announced itself.
    Providers,
    /// Admits a sender whom another installation had approved. Asking twice changes nothing.
    Grant {
        address: Address,
        agent: String,
    },
    /// Starts a session with a history from elsewhere, in pages. Asking twice changes nothing.
    Import(Box<ImportedSession>),
}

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

impl ImportedSession {
    pub fn peer(&self) -> Peer {
        Peer { kind: self.kind, id: self.chat.peer.clone() }
    }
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

/// One answer in both forms. The core words it, because chats show the same reports.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub text: String,
    pub json: Value,
}
