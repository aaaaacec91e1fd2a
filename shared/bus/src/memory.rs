//! Requests to the memory, besides its tools.

use std::time::Duration;

use chrono::{DateTime, FixedOffset, NaiveDateTime};
use domain::Time;
use serde::{Deserialize, Serialize};

use crate::{Message, Request, names::CORE};

pub const MAX_ENTRY_BYTES: usize = 64 << 10;
/// For an id, an author and a thread.
pub const MAX_LABEL_BYTES: usize = 256;
pub const MAX_MARKDOWN_BYTES: usize = 3 << 20;
pub const MAX_RESULTS: usize = 100;

/// Whose memory a command reads or writes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct View {
    /// Unset: the default agent's.
    pub space: Option<String>,
    pub of: Whose,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Whose {
    #[default]
    Owners,
    /// A contact or an address.
    Person(String),
    /// Reads all there is in the space; writes what all may read.
    Everyone,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Entry {
    pub id: String,
    pub text: String,
    /// In search results only. The best has about 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub score: Option<f32>,
    /// `note`, `conversation`, `import`, or the path of a note file.
    pub source: String,
    /// The headings above it in its file.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub topic: String,
    pub author: String,
    /// In the configured time zone.
    pub at: DateTime<FixedOffset>,
    /// `shared`, `owners`, `person:NAME` or `group:ADDRESS`.
    pub audience: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Add {
    pub view: View,
    pub text: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Added {
    pub id: String,
    /// False if the same note was there already.
    pub new: bool,
    pub warning: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Search {
    pub view: View,
    pub query: String,
    pub limit: usize,
}

/// One page of entries, the last stored first.
#[derive(Debug, Serialize, Deserialize)]
pub struct List {
    pub view: View,
    pub conversations: bool,
    /// The `next` of the page before.
    pub from: Option<i64>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Page {
    pub entries: Vec<Entry>,
    pub next: Option<i64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Forget {
    pub space: Option<String>,
    pub id: String,
}

/// Stored whole or not at all.
#[derive(Debug, Serialize, Deserialize)]
pub struct Import {
    pub view: View,
    pub content: Content,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Content {
    Markdown { name: String, text: String },
    Records(Vec<Record>),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    pub id: Option<String>,
    pub text: String,
    pub author: String,
    pub at: Option<When>,
    /// Records of one thread, in the order given, are each other's context.
    pub thread: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum When {
    Instant(Time),
    /// In the configured time zone.
    Local(NaiveDateTime),
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Imported {
    pub added: usize,
    pub present: usize,
    /// The ids that hold another text already, which was kept.
    pub conflicts: Vec<String>,
    pub warning: Option<String>,
}

/// Asks how far the embeddings are behind. While they are, the answer waits some seconds for progress.
#[derive(Debug, Serialize, Deserialize)]
pub struct GetBacklog {}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Backlog {
    pub entries: u64,
    pub problem: Option<String>,
}

terminal_requests! {
    within Duration::from_secs(120);
    Add => Added, "admin.{to}.add";
    Search => Vec<Entry>, "admin.{to}.search";
    List => Page, "admin.{to}.list";
    Forget => String, "admin.{to}.forget";
    Import => Imported, "admin.{to}.import";
    GetBacklog => Backlog, "admin.{to}.backlog";
}

/// The core asks what the memory has of the note files, which need not be what the core has sent.
#[derive(Debug, Serialize, Deserialize)]
pub struct GetIndexed {}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Indexed {
    /// Each file with an entry, as `space/path`.
    pub files: Vec<String>,
    /// The time of the last event that was taken. A later change is not in the index.
    pub until: Time,
}

impl Message for GetIndexed {
    const SUBJECT: &'static str = "admin.{to}.indexed";
    const SENDERS: &'static [&'static str] = &[CORE];
}

impl Request for GetIndexed {
    type Reply = Indexed;
    const TIMEOUT: Duration = Duration::from_secs(10);
}
