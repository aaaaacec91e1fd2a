//! Requests to the memory, besides its tools.

use std::time::Duration;

use chrono::{DateTime, FixedOffset, NaiveDateTime};
use domain::{
    Phrase, Time,
    memory::{Forgotten, Showing, TidyInput, TidyWork},
    origin::Origin,
    tool::Scope,
};
use serde::{Deserialize, Serialize};

use crate::names::{CLI, CORE, MEMORY, WEB};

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
    /// `note`, `tidying`, `profile`, `conversation`, `import`, or the path of a note file.
    pub source: String,
    /// The headings above it in its file.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub topic: String,
    pub author: String,
    /// In the configured time zone.
    pub at: DateTime<FixedOffset>,
    /// `shared`, `owners`, `person:NAME` or `group:ADDRESS`.
    pub audience: String,
    /// The outside text that was in view when it was written.
    #[serde(skip_serializing_if = "Origin::is_empty")]
    pub origin: Origin,
    /// The ids of the entries that tidying drew it from.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub from: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retired: Option<Retired>,
}

/// Why an entry is out of recall.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Retired {
    pub at: Time,
    /// The id of the entry that took its place, if one did.
    pub by: Option<String>,
    /// The ids of the lines by which tidying found it outdated.
    pub from: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Add {
    pub view: View,
    pub text: String,
    /// The id of the entry that it corrects, whose audience it then gets.
    #[serde(default)]
    pub replaces: Option<String>,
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
    /// Also the retired entries.
    #[serde(default)]
    pub history: bool,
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

/// Brings a retired entry back, or takes back a correction or a result of tidying.
#[derive(Debug, Serialize, Deserialize)]
pub struct Undo {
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

requests! {
    from &[CLI, WEB], within Duration::from_secs(120);
    Add => Added, "admin.{to}.add";
    Search => Vec<Entry>, "admin.{to}.search";
    List => Page, "admin.{to}.list";
    Forget => String, "admin.{to}.forget";
    Undo => String, "admin.{to}.undo";
}

requests! {
    from &[CLI], within Duration::from_secs(120);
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

/// `/memory`, with the words after it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Command {
    pub scope: Scope,
    pub words: String,
}

/// Asks for the lines of the scope's session that have not been tidied.
#[derive(Debug, Serialize, Deserialize)]
pub struct GetTidyWork {
    pub scope: Scope,
    /// For a session that has never been tidied: earlier lines are left alone.
    pub since: Time,
    /// What the model's window has room for.
    pub bytes: usize,
}

/// The reply says what was done. Sent again, it changes nothing.
#[derive(Debug, Serialize, Deserialize)]
pub struct Tidy {
    pub scope: Scope,
    pub shown: TidyInput,
    pub answer: String,
}

requests! {
    from &[CORE], within Duration::from_secs(10);
    GetIndexed => Indexed, "admin.{to}.indexed";
    Command => Result<Phrase, Phrase>, "admin.{to}.command";
}

requests! {
    from &[CORE], within Duration::from_secs(120);
    GetTidyWork => Option<TidyWork>, "admin.{to}.tidy-work";
    Tidy => Phrase, "admin.{to}.tidy";
}

/// The memory asks in which turns the model was shown one of these entries.
#[derive(Debug, Serialize, Deserialize)]
pub struct FindShowings {
    pub space: String,
    pub ids: Vec<String>,
}

/// The memory has the core keep an entry out of later requests.
#[derive(Debug, Serialize, Deserialize)]
pub struct Withhold {
    pub space: String,
    pub entry: Forgotten,
    /// Where it was told or shown.
    pub sessions: Vec<String>,
    /// It stands in a note file, so a tool may have read it.
    pub is_in_file: bool,
}

/// The memory has the core change one entry of a note file. The reply comes once the memory has the new text.
#[derive(Debug, Serialize, Deserialize)]
pub struct ChangeNoteFile {
    pub file: NoteFile,
    /// Unset: `new` is added at the end.
    pub old: Option<String>,
    /// The nearest heading above `old`.
    pub under: String,
    /// Unset: `old` is removed.
    pub new: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum NoteFile {
    ProfileOf(Box<Scope>),
    Named { space: String, path: String },
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum NoteFileChange {
    /// With the file's name among the entries.
    Done(String),
    /// The file does not have `old`.
    Missing,
    ProfileIsFull,
}

requests! {
    from &[MEMORY], within Duration::from_secs(30);
    FindShowings => Vec<Showing>, "remember.{from}.showings";
    Withhold => (), "remember.{from}.withhold";
    ChangeNoteFile => NoteFileChange, "remember.{from}.change-file";
}
