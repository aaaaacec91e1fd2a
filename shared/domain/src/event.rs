//! What the core tells the services that listen.

use serde::{Deserialize, Serialize};

use crate::{Time, inbound::RunResult, tool::Scope};

/// Events reach each listener in order, at least once: `id` only grows, so a repeat can be told.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub id: i64,
    pub at: Time,
    #[serde(flatten)]
    pub what: Happening,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Happening {
    /// Something said in a conversation, by an admitted person or to one.
    Message {
        scope: Box<Scope>,
        from_agent: bool,
        /// The person's name, or the agent's id.
        author: String,
        text: String,
        /// The names of the files that came with it.
        #[serde(default)]
        attachments: Vec<String>,
    },
    TurnEnded {
        scope: Box<Scope>,
    },
    /// Goes only to the wake's own source. It comes once more, as failed, if the wake's message never arrives.
    WakeEnded {
        source: String,
        wake: String,
        outcome: WakeOutcome,
        /// Set when it failed through no fault of its own work.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        failure: Option<WakeFailure>,
        /// Why it failed or was skipped, with no dialogue in it.
        #[serde(default)]
        reason: String,
        /// For `why`.
        #[serde(default)]
        turn: Option<String>,
        /// Of a job's turn, for the `earlier` of its next wakes.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        result: Option<RunResult>,
    },
    /// The reader of a reminder wants it once more. Goes only to the reminder's source.
    Postponed {
        source: String,
        /// Unique to this request.
        code: String,
        name: String,
        text: String,
        until: Time,
        /// The reader's, in the chat where they asked.
        scope: Box<Scope>,
    },
    /// A session was erased. A listener should erase what it has kept of it.
    SessionDeleted {
        session: String,
    },
    /// A profile, `MEMORY.md` or a file in `memory/` changed. Goes only to the memory.
    NoteFile {
        space: String,
        /// Relative to the workspace, or a [profile's name](crate::memory::PROFILE_PREFIX).
        path: String,
        /// Unset: the file is gone.
        text: Option<String>,
        /// When the file was last written.
        #[serde(default)]
        modified: Option<Time>,
        #[serde(default, skip_serializing_if = "crate::origin::Origin::is_empty")]
        origin: crate::origin::Origin,
    },
    /// A kind from a later release.
    #[serde(other)]
    Other,
}

impl Happening {
    pub fn said_by_agent(scope: Scope, text: &str) -> Self {
        let author = scope.agent.clone();
        Self::Message { scope: Box::new(scope), from_agent: true, author, text: text.into(), attachments: Vec::new() }
    }

    /// The name under which a service asks for this kind.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Message { .. } => "message",
            Self::TurnEnded { .. } => "turnEnded",
            Self::WakeEnded { .. } => "wakeEnded",
            Self::Postponed { .. } => "postponed",
            Self::SessionDeleted { .. } => "sessionDeleted",
            Self::NoteFile { .. } => "noteFile",
            Self::Other => "other",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum WakeOutcome {
    /// A message entered the outbox.
    Sent,
    /// All was well, or there was nothing to do.
    Quiet,
    Failed,
    /// The creator has lost the right, or the recipient or agent is gone.
    Refused,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum WakeFailure {
    /// By `/stop`, or because its job, its creator or its agent was removed.
    Stopped,
    /// A message of it was given up on. The core has told whoever asked.
    Undelivered,
    /// The wake came again, and its work is over. Its first report, if that arrived, says how it ended.
    #[serde(other)]
    Unknown,
}
