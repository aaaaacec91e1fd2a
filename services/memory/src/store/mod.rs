//! The database: entries, their index and their vectors.

mod forget;
mod mend;
pub(crate) mod place;
pub(crate) mod tokens;
mod vectors;
mod write;

use std::path::Path;

use bus::memory::Indexed;
use chrono::DateTime;
use chrono_tz::Tz;
use domain::Time;
use domain::origin::{self, Origin};
use serde::Serialize;
use sqlx::{FromRow, Row, SqlitePool, sqlite::SqliteRow};
use tokio::sync::{Mutex, Notify};

pub(crate) use self::write::{Draft, Outcome, Writer};
use crate::audience::Readable;

pub(crate) const DATABASE: &str = "memory";
static MIGRATOR: sqlx::migrate::Migrator = sqlx::migrate!();

/// The partitions within a [`Readable`], which is bound as `?1` and `?2`. Every query that reads for somebody starts so.
macro_rules! within_reach {
    ($($sql:expr),+) => {
        concat!(
            "WITH mine AS MATERIALIZED (SELECT id, audience, entries FROM shelves
                WHERE space = ?1 AND (?2 IS NULL OR audience IN (SELECT value FROM json_each(?2)))) ",
            $($sql),+
        )
    };
}
use within_reach;

macro_rules! select_entries {
    ($rest:literal) => {
        within_reach!(
            "SELECT e.place, e.id, e.kind, e.file, e.topic, e.author, e.at, e.session, e.turn, e.text,
                e.tokens, e.outside, mine.audience,
                EXISTS (SELECT 1 FROM entries WHERE place = e.place - 1 AND instr(text, '?')) AS answers
            FROM entries e CROSS JOIN mine ON mine.id = e.shelf ",
            $rest
        )
    };
}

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

#[derive(Debug)]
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
    /// The line before it asks something.
    pub(crate) answers: bool,
}

/// What is left of a damaged row can still be found, shown and forgotten, and fails no query.
impl FromRow<'_, SqliteRow> for Entry {
    fn from_row(row: &SqliteRow) -> sqlx::Result<Self> {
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
            answers: row.try_get("answers")?,
        })
    }
}

/// A column's text, with a mark for each byte that is not UTF-8.
fn text_of(row: &SqliteRow, column: impl sqlx::ColumnIndex<SqliteRow>) -> String {
    String::from_utf8_lossy(row.try_get_unchecked(column).unwrap_or_default()).into()
}

impl Entry {
    /// One that cannot be read still counts as outside text.
    pub(crate) fn outside(&self) -> Origin {
        serde_json::from_str(&self.outside).unwrap_or_else(|_| Origin::of(origin::Kind::Unknown, ""))
    }

    pub(crate) fn at(&self) -> Time {
        DateTime::from_timestamp(self.at, 0).unwrap_or_default()
    }

    pub(crate) fn source(&self) -> &str {
        match self.kind {
            Kind::Note => "note",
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

    pub(crate) fn shown(self, score: Option<f32>, zone: Tz) -> bus::memory::Entry {
        let at = self.at().with_timezone(&zone).fixed_offset();
        let source = self.source().to_owned();
        let Self { id, text, topic, author, audience, .. } = self;
        bus::memory::Entry { id, text, score, source, topic, author, at, audience }
    }
}

/// One lookup in the index. In `pattern`, [`tokens::ANY_SHELF`] stands for each partition within reach.
#[derive(Debug, Serialize)]
pub(crate) struct Lookup {
    pub(crate) pattern: String,
    pub(crate) limit: usize,
}

#[derive(Debug, Default)]
pub(crate) struct Postings {
    /// How many entries are within reach.
    pub(crate) entries: i64,
    /// For each lookup, the latest places that match it, the latest first.
    pub(crate) lists: Vec<Vec<i64>>,
}

pub(crate) struct Store {
    /// Two connections. Writers queue for one of them, so the other is always free to search.
    pool: SqlitePool,
    writing: Mutex<()>,
    pub(crate) added: Notify,
}

impl Store {
    pub(crate) async fn open(state: &Path) -> anyhow::Result<Self> {
        let pool = service::db::open(state, DATABASE, &MIGRATOR, 2).await?;
        let store = Self { pool, writing: Mutex::new(()), added: Notify::new() };
        store.mend_at_start().await?;
        Ok(store)
    }

    pub(crate) async fn close(&self) {
        self.pool.close().await;
    }

    pub(crate) async fn postings(&self, reach: &Readable, lookups: &[Lookup]) -> anyhow::Result<Postings> {
        self.mending(|| self.look_up(reach, lookups)).await
    }

    async fn look_up(&self, reach: &Readable, lookups: &[Lookup]) -> anyhow::Result<Postings> {
        // A list comes as one value, because handing over a row costs more than finding it.
        let sql = within_reach!(
            "SELECT (SELECT sum(entries) FROM mine), (SELECT group_concat(rowid) FROM (
                SELECT rowid FROM words
                WHERE words MATCH (
                    SELECT group_concat('(' || replace(lookup.value, '#', id) || ')', ' OR ') FROM mine)
                ORDER BY rowid DESC LIMIT ?4))
            FROM json_each(?3) lookup WHERE EXISTS (SELECT 1 FROM mine)"
        );
        let mut postings = Postings::default();
        // SQLite takes no LIMIT from an outer row, so lookups with one limit share a statement.
        for alike in lookups.chunk_by(|a, b| a.limit == b.limit) {
            let patterns: Vec<_> = alike.iter().map(|lookup| &lookup.pattern).collect();
            let query = sqlx::query_as(sql).bind(&reach.space).bind(&reach.audiences).bind(json(&patterns)?);
            let rows: Vec<(i64, Option<String>)> = query.bind(alike[0].limit as i64).fetch_all(&self.pool).await?;
            for (entries, places) in rows {
                let places = places.iter().flat_map(|places| places.split(','));
                postings.lists.push(places.map(str::parse).collect::<Result<_, _>>()?);
                postings.entries = entries;
            }
        }
        postings.lists.resize(lookups.len(), Vec::new());
        Ok(postings)
    }

    pub(crate) async fn entries(&self, reach: &Readable, places: &[i64]) -> anyhow::Result<Vec<Entry>> {
        let query = sqlx::query_as(select_entries!("WHERE e.place IN (SELECT value FROM json_each(?3))"));
        Ok(query.bind(&reach.space).bind(&reach.audiences).bind(json(&places)?).fetch_all(&self.pool).await?)
    }

    pub(crate) async fn entry(&self, reach: &Readable, id: &str) -> sqlx::Result<Option<Entry>> {
        let query = sqlx::query_as(select_entries!("WHERE e.space = ?1 AND e.id = ?3"));
        query.bind(&reach.space).bind(&reach.audiences).bind(id).fetch_optional(&self.pool).await
    }

    /// The entries just before a place, the latest first.
    pub(crate) async fn before(&self, reach: &Readable, place: i64, conversations: bool) -> sqlx::Result<Vec<Entry>> {
        let sql = select_entries!(
            "WHERE e.place < ?3 AND (?4 OR e.kind NOT IN ('said', 'reply')) ORDER BY e.place DESC LIMIT 200"
        );
        let query = sqlx::query_as(sql).bind(&reach.space).bind(&reach.audiences);
        query.bind(place).bind(conversations).fetch_all(&self.pool).await
    }

    /// The place of the line that has `lines` later ones in its session.
    pub(crate) async fn place_from_end(&self, session: &str, lines: i64) -> sqlx::Result<Option<i64>> {
        let sql = "SELECT place FROM entries WHERE session = ? AND session != '' ORDER BY place DESC LIMIT 1 OFFSET ?";
        sqlx::query_scalar(sql).bind(session).bind(lines).fetch_optional(&self.pool).await
    }

    pub(crate) async fn indexed(&self) -> sqlx::Result<Indexed> {
        // The time comes first, so that it is never ahead of the list.
        let until = sqlx::query_scalar("SELECT event_at FROM progress").fetch_one(&self.pool).await?;
        let files = "SELECT space || '/' || file
            FROM (SELECT DISTINCT shelf, file FROM entries WHERE file != '') JOIN shelves ON id = shelf";
        let files = sqlx::query(files).fetch_all(&self.pool).await?.iter().map(|row| text_of(row, 0)).collect();
        Ok(Indexed { files, until: DateTime::from_timestamp_micros(until).unwrap_or_default() })
    }

    pub(crate) async fn has_space(&self, space: &str) -> sqlx::Result<bool> {
        let sql = "SELECT EXISTS (SELECT 1 FROM shelves WHERE space = ?)";
        sqlx::query_scalar(sql).bind(space).fetch_one(&self.pool).await
    }
}

/// An id that the same parts always give, so that storing something again changes nothing.
pub(crate) fn id_of(parts: &[&str]) -> String {
    hex::encode(&ring::digest::digest(&ring::digest::SHA256, parts.join("\0").as_bytes()).as_ref()[..6])
}

fn json(value: &impl Serialize) -> serde_json::Result<String> {
    serde_json::to_string(value)
}
