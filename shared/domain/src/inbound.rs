//! What reaches the core through its inbox.

use serde::{Deserialize, Serialize};

use crate::{
    Phrase, Time,
    tool::{File, Scope},
};

/// The longest text that one message or wake may carry. Longer material goes as a file.
pub const MAX_TEXT_BYTES: usize = 256 << 10;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum Arrival {
    Message(Box<Inbound>),
    Wake(Box<Wake>),
}

/// A person's message, as a channel saw it. The channel itself is whoever proved to have sent this.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Inbound {
    /// Unique within the account for good, and the same when the channel hands the message over again.
    pub id: String,
    pub account: String,
    pub chat: Peer,
    pub topic: Option<String>,
    /// The chat that this one is a thread of.
    pub parent: Option<Peer>,
    pub guild: Option<String>,
    pub team: Option<String>,
    pub roles: Vec<String>,
    pub sender: String,
    pub sender_name: String,
    /// A command comes without the bot's name after it. A pressed button comes as that button's `command`.
    pub text: String,
    /// When it was written or edited, by the messenger's clock.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub written: Option<Time>,
    /// In a group: the message names the bot, replies to it, or is a press of its button. A command that the bot has
    /// needs none of these.
    pub mentioned: bool,
    /// The channel's own id of the message, for replying to it. An edit has that of the message that it changes.
    pub message_id: Option<String>,
    /// The messenger reports a change to a message sent earlier. The core takes it only if `text` has changed.
    pub edited: bool,
    pub quote: Option<Quote>,
    pub forwards: Vec<Quote>,
    pub attachments: Vec<Attachment>,
    /// Messages that share this were sent as one album; the core waits for the rest.
    pub album: Option<String>,
    /// The group had this id before the messenger gave it a new one.
    pub migrated_from: Option<String>,
    /// Honoured only from the terminal and the console.
    pub agent: Option<String>,
    /// Honoured only from the terminal and the console.
    pub session: Option<String>,
}

impl Inbound {
    /// Its own, quoted or forwarded.
    pub fn has_words(&self) -> bool {
        !self.text.trim().is_empty() || !self.forwards.is_empty() || self.quote.is_some()
    }

    pub fn is_empty(&self) -> bool {
        !self.has_words() && self.attachments.is_empty()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Peer {
    pub kind: PeerKind,
    pub id: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum PeerKind {
    #[default]
    #[serde(alias = "dm")]
    Direct,
    #[serde(alias = "channel")]
    Group,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Quote {
    pub author: String,
    pub text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub written: Option<Time>,
}

/// A file that stays with the messenger until the core asks for it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Attachment {
    pub kind: AttachmentKind,
    pub name: String,
    pub mime: String,
    pub size: Option<u64>,
    /// Whatever the channel needs to download it.
    pub reference: String,
    /// Set when the bytes are in the object store already.
    pub stored: Option<File>,
}

impl Attachment {
    /// As it comes with a reply to its message. None: it could not be read anyway.
    pub fn quoted(self) -> Option<Self> {
        match self.kind {
            AttachmentKind::Photo | AttachmentKind::Document => Some(self),
            AttachmentKind::Voice => Some(Self { kind: AttachmentKind::Document, ..self }),
            AttachmentKind::Video | AttachmentKind::Other => None,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum AttachmentKind {
    Photo,
    #[default]
    Document,
    /// The sender's own speech, unless the message forwards something.
    Voice,
    Video,
    #[serde(other)]
    Other,
}

/// A job, a heartbeat or a plugin makes the agent act. Its end comes back as a `wakeEnded` event.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Wake {
    /// Unique for its source; a wake with an id seen before is ignored.
    pub id: String,
    /// The job's name, or the like, for `why`.
    pub name: String,
    /// The job that this is a run of. If such a wake comes again when its work is over, its end is reported again.
    pub job: Option<String>,
    pub kind: WakeKind,
    /// The prompt, or the reminder's or alert's words, which are not read as Markdown.
    pub text: String,
    /// A reminder's or alert's words as Markdown, which a messenger shows in place of `text`.
    pub markdown: Option<String>,
    /// An alert in the words of the catalogs, which its reader gets in their own language in place of `text`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub phrase: Option<Phrase>,
    /// What somebody else wrote, such as a letter. The model gets it marked as data.
    pub outside: Option<String>,
    /// Unset: the creator's agent, or the default one.
    pub agent: Option<String>,
    /// A contact or an address. Unset: where the creator asked, or the first owner.
    pub to: Option<String>,
    /// Whose rights it runs with; they are checked anew. Unset: an owner's. Honoured only from the scheduler.
    pub creator: Option<Scope>,
    /// The only tools of the turn. Unset: the creator's, but none for a plugin or beside `outside`.
    /// A plugin's list counts only as far as `plugins.<name>.tools` allows.
    pub tools: Option<Vec<String>>,
    pub model: Option<String>,
    /// The model may answer `NO_REPLY` or `HEARTBEAT_OK`, and then nothing is sent.
    pub quiet: bool,
    /// The turn runs, and its answer goes to nobody.
    pub silent: bool,
    /// When it should happen. The core says so if it gets to the wake noticeably later.
    pub was_due: Option<Time>,
    /// What earlier runs of the job came to, the oldest first. The model is shown them, and a heartbeat sends none twice.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<RunResult>,
}

/// The words with which a job's turn ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RunResult {
    pub at: Time,
    pub text: String,
    /// False: the turn kept quiet, and this is its remark.
    pub was_sent: bool,
    /// What that run had read.
    #[serde(skip_serializing_if = "crate::origin::Origin::is_empty")]
    pub origin: crate::origin::Origin,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum WakeKind {
    /// A turn in a small context of its own.
    #[default]
    Turn,
    /// Such a turn with the agent's `HEARTBEAT.md`. An empty checklist costs no model call.
    Heartbeat,
    /// `text` is sent as a reminder, with no model.
    Reminder,
    /// `text` is sent as it is, with no model.
    Alert,
    /// Ends the work and the unsent messages of the source's earlier wakes with this `job`, except in the `creator`'s turn.
    Stop,
}
