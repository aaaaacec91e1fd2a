//! One stored entry.

use bus::memory::Retired;
use chrono::DateTime;
use domain::{
    Time, Zone,
    memory::{MEMORY_FILE, PROFILE_PREFIX, is_profile, without},
    origin::{self, Origin},
};
use serde::Serialize;
use sqlx::{FromRow, Row, sqlite::SqliteRow};

use super::tokens;

/// Stands where a sentence was that is forgotten or outdated.
pub(super) const GAP: &str = "[…]";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, sqlx::Type)]
#[serde(rename_all = "lowercase")]
#[sqlx(rename_all = "lowercase")]
pub(crate) enum Kind {
    #[default]
    Note,
    File,
    Import,
    /// A person's line in a conversation.
    Said,
    /// The agent's.
    Reply,
}

impl Kind {
    pub(crate) fn is_conversation(self) -> bool {
        matches!(self, Self::Said | Self::Reply)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub(crate) place: i64,
    pub(crate) audience: String,
    pub(crate) id: String,
    pub(crate) kind: Kind,
    pub(crate) file: String,
    pub(crate) topic: String,
    pub(crate) author: String,
    at: i64,
    pub(crate) session: String,
    pub(crate) turn: String,
    pub(crate) text: String,
    pub(crate) tokens: String,
    outside: String,
    pub(crate) drawn_from: Vec<String>,
    pub(crate) retired: Option<Retired>,
    /// Its sentences that tell a retired note, each on a line.
    outdated: String,
    /// The line before it in its conversation.
    before: String,
}

/// What is left of a damaged row can still be found, shown and forgotten, and fails no query.
impl FromRow<'_, SqliteRow> for Entry {
    fn from_row(row: &SqliteRow) -> sqlx::Result<Self> {
        let retired = Some(text_of(row, "retired")).filter(|json| !json.is_empty());
        Ok(Self {
            place: row.try_get("place")?,
            audience: text_of(row, "audience"),
            id: text_of(row, "id"),
            kind: row.try_get("kind").unwrap_or_default(),
            file: text_of(row, "file"),
            topic: text_of(row, "topic"),
            author: text_of(row, "author"),
            at: row.try_get("at").unwrap_or_default(),
            session: text_of(row, "session"),
            turn: text_of(row, "turn"),
            text: text_of(row, "text"),
            tokens: text_of(row, "tokens"),
            outside: text_of(row, "outside"),
            drawn_from: serde_json::from_str(&text_of(row, "drawn_from")).unwrap_or_default(),
            retired: retired.map(|json| serde_json::from_str(&json).unwrap_or_default()),
            outdated: text_of(row, "outdated"),
            before: text_of(row, "before"),
        })
    }
}

/// A column's text, with a mark for each byte that is not UTF-8.
pub(super) fn text_of(row: &SqliteRow, column: impl sqlx::ColumnIndex<SqliteRow>) -> String {
    String::from_utf8_lossy(row.try_get_unchecked(column).unwrap_or_default()).into()
}

impl Entry {
    /// As far as it still holds.
    pub(crate) fn current(mut self) -> Option<Self> {
        if self.is_partly_outdated() {
            self = self.less(&self.outdated.lines().collect::<Vec<_>>(), Zone::UTC)?;
        }
        self.retired.is_none().then_some(self)
    }

    pub(crate) fn is_partly_outdated(&self) -> bool {
        !self.outdated.is_empty()
    }

    /// None: no word is left.
    pub(super) fn less(&self, sentences: &[impl AsRef<str>], zone: Zone) -> Option<Self> {
        let text = Some(without(&self.text, sentences, GAP)).filter(|text| text.contains(char::is_alphanumeric))?;
        let author = if self.kind == Kind::Reply { "" } else { &self.author };
        let date = self.at().with_timezone(&zone).date_naive().into();
        let tokens = tokens::of(tokens::partition_of(&self.tokens), [&text, &self.topic], author, date);
        Some(Self { text, tokens, ..self.clone() })
    }

    /// The last question of the line before.
    pub(crate) fn asked(&self) -> Option<&str> {
        let end = self.before.rfind('?')?;
        let start = self.before[..end].trim_end_matches(['?', '!']).rfind(['.', '!', '?', '\n']).map_or(0, |at| at + 1);
        Some(self.before[start..=end].trim_start())
    }

    /// One that cannot be read still counts as outside text.
    pub(crate) fn outside(&self) -> Origin {
        serde_json::from_str(&self.outside).unwrap_or_else(|_| Origin::of(origin::Kind::Unknown, ""))
    }

    pub(crate) fn at(&self) -> Time {
        DateTime::from_timestamp(self.at, 0).unwrap_or_default()
    }

    pub(crate) fn is_in_profile(&self) -> bool {
        is_profile(self.own_name())
    }

    /// The files of a space's second workspace are named by their whole paths.
    fn own_name(&self) -> &str {
        self.file.rsplit_once('/').filter(|_| self.file.starts_with('/')).map_or(&self.file, |(_, name)| name)
    }

    /// Its file is part of a prompt.
    pub(crate) fn is_in_prompt(&self) -> bool {
        self.is_in_profile() || self.own_name().eq_ignore_ascii_case(MEMORY_FILE)
    }

    pub(crate) fn source(&self) -> &str {
        match self.kind {
            Kind::Note if self.drawn_from.is_empty() => "note",
            Kind::Note => "tidying",
            Kind::File if self.file.starts_with(PROFILE_PREFIX) => "profile",
            Kind::File => &self.file,
            Kind::Import => "import",
            Kind::Said | Kind::Reply => "conversation",
        }
    }

    /// The source, with the speaker or the headings: what a model needs to make sense of the text.
    pub(crate) fn origin(&self) -> String {
        let author = if self.kind == Kind::Reply { "you" } else { &self.author };
        let parts = [self.source(), &self.topic, author];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(", ")
    }

    pub(crate) fn shown(self, score: Option<f32>, zone: Zone) -> bus::memory::Entry {
        let at = self.at().with_timezone(&zone).fixed_offset();
        let (source, origin) = (self.source().to_owned(), self.outside());
        let Self { id, text, topic, author, audience, drawn_from: from, retired, .. } = self;
        bus::memory::Entry { id, text, score, source, topic, author, at, audience, origin, from, retired }
    }
}
