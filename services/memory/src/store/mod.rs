//! The database: entries, their index and their vectors.

mod entry;
mod forget;
mod history;
mod mend;
pub(crate) mod place;
mod sketches;
mod tidied;
pub(crate) mod tokens;
mod vectors;
mod write;

use std::{ops::Range, path::Path};

use bus::memory::Indexed;
use chrono::DateTime;
use domain::memory::{PROFILE_PREFIX, USER_FILE};
use serde::Serialize;
use sqlx::SqlitePool;
use tokio::sync::{Mutex, Notify};

use self::{entry::text_of, sketches::Sketches};
pub(crate) use self::{
    entry::{Entry, Kind},
    forget::Telling,
    vectors::Near,
    write::{Draft, Outcome, Writer},
};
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
        $crate::store::within_reach!(
            "SELECT e.place, e.id, e.kind, e.file, e.topic, e.author, e.at, e.session, e.turn, e.text,
                e.tokens, e.outside, e.drawn_from, mine.audience,
                (SELECT text FROM entries WHERE place = e.place - 1 AND e.place % 64 > 0) AS before,
                (SELECT json FROM retired WHERE place = e.place) AS retired,
                (SELECT group_concat(sentence, char(10)) FROM outdated WHERE place = e.place) AS outdated
            FROM entries e CROSS JOIN mine ON mine.id = e.shelf ",
            $rest
        )
    };
}
use select_entries;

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
    sketches: Sketches,
}

impl Store {
    pub(crate) async fn open(state: &Path) -> anyhow::Result<Self> {
        let pool = service::db::open(state, DATABASE, &MIGRATOR, 2).await?;
        let store = Self { pool, writing: Mutex::new(()), added: Notify::new(), sketches: Sketches::default() };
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

    /// A page of the entries that are no lines of conversation: the profile, and then the last stored first.
    /// With `retired` they are the history instead. Also returns how many there are.
    pub(crate) async fn notes(
        &self,
        reach: &Readable,
        retired: bool,
        page: Range<usize>,
    ) -> anyhow::Result<(Vec<Entry>, usize)> {
        let sql = within_reach!(
            "SELECT place, count(*) OVER () FROM mine CROSS JOIN entries INDEXED BY notes ON shelf = mine.id
            WHERE kind NOT IN ('said', 'reply') AND ?3 = (place IN (SELECT place FROM retired))
            ORDER BY iif(file = ?4 COLLATE NOCASE OR instr(file, ?5) = 1, place - (1 << 62), -place) LIMIT ?6 OFFSET ?7"
        );
        let query = sqlx::query_as(sql).bind(&reach.space).bind(&reach.audiences).bind(retired);
        let query = query.bind(USER_FILE).bind(PROFILE_PREFIX).bind(page.len() as i64).bind(page.start as i64);
        let rows: Vec<(i64, i64)> = query.fetch_all(&self.pool).await?;
        let places: Vec<_> = rows.iter().map(|&(place, _)| place).collect();
        let mut entries = self.entries(reach, &places).await?;
        entries.sort_by_key(|entry| places.iter().position(|&place| place == entry.place));
        Ok((entries, rows.first().map_or(0, |&(_, total)| total as usize)))
    }

    pub(crate) async fn entry_in_file(&self, reach: &Readable, file: &str, text: &str) -> sqlx::Result<Option<Entry>> {
        let query = sqlx::query_as(select_entries!("WHERE e.file = ?3 AND e.file != '' AND e.text = ?4"));
        query.bind(&reach.space).bind(&reach.audiences).bind(file).bind(text).fetch_optional(&self.pool).await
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
