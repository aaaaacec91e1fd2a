//! Adding and removing entries.

use std::collections::{HashMap, HashSet};

use domain::{Time, Zone};
use serde::Serialize;
use sqlx::{Sqlite, Transaction};
use tokio::sync::MutexGuard;

use super::{Kind, Store, json, place, text_of, tokens};
use crate::audience::Partition;

/// After a pause this long, a conversation is about something else.
const PAUSE_SECONDS: u64 = 6 * 3600;
/// How many entries are prepared between two looks at the waiting searches.
const STRIDE: usize = 8;

#[derive(Debug, Default, Serialize)]
pub(crate) struct Draft {
    pub(crate) id: String,
    pub(crate) kind: Kind,
    pub(crate) file: String,
    pub(crate) topic: String,
    pub(crate) author: String,
    #[serde(with = "chrono::serde::ts_seconds")]
    pub(crate) at: Time,
    pub(crate) session: String,
    pub(crate) turn: String,
    pub(crate) text: String,
    pub(crate) outside: domain::origin::Origin,
    pub(crate) drawn_from: Vec<String>,
    /// Unset: it stands alone.
    #[serde(skip)]
    pub(crate) thread: Option<String>,
}

#[derive(Serialize)]
struct Row<'a> {
    place: i64,
    tokens: String,
    #[serde(flatten)]
    draft: &'a Draft,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    Added,
    Present,
    /// The id holds another text, which stays.
    Taken,
}

/// One transaction. Dropped without a commit, it has changed nothing.
pub(crate) struct Writer<'a> {
    pub(super) sql: Transaction<'static, Sqlite>,
    pub(super) store: &'a Store,
    pub(super) added: bool,
    pub(super) removed: bool,
    _turn: MutexGuard<'a, ()>,
}

impl Store {
    pub(crate) async fn writer(&self) -> sqlx::Result<Writer<'_>> {
        let turn = self.writing.lock().await;
        let mut sql = self.pool.begin_with("BEGIN IMMEDIATE").await?;
        sqlx::query("PRAGMA secure_delete = ON").execute(&mut *sql).await?;
        Ok(Writer { sql, store: self, added: false, removed: false, _turn: turn })
    }

    /// [`Writer::add`] as a transaction of its own.
    pub(crate) async fn add(
        &self,
        partition: &Partition,
        drafts: &[Draft],
        zone: Zone,
    ) -> anyhow::Result<Vec<Outcome>> {
        self.mending(|| async move {
            let mut writer = self.writer().await?;
            let outcomes = writer.add(partition, drafts, zone).await?;
            writer.commit().await?;
            Ok(outcomes)
        })
        .await
    }
}

impl Writer<'_> {
    pub(crate) async fn commit(self) -> sqlx::Result<()> {
        self.sql.commit().await?;
        if self.added {
            self.store.added.notify_one();
        }
        if self.removed {
            // The log still holds the pages as they were.
            sqlx::query("PRAGMA wal_checkpoint(TRUNCATE)").execute(&self.store.pool).await?;
        }
        Ok(())
    }

    /// Never overwrites. Returns an outcome for each draft.
    pub(crate) async fn add(
        &mut self,
        partition: &Partition,
        drafts: &[Draft],
        zone: Zone,
    ) -> anyhow::Result<Vec<Outcome>> {
        let number = self.partition(partition).await?;
        let ids: Vec<_> = drafts.iter().map(|draft| &draft.id).collect();
        let known = "SELECT id, text FROM entries WHERE space = ? AND id IN (SELECT value FROM json_each(?))";
        let known = sqlx::query(known).bind(&partition.space).bind(json(&ids)?).fetch_all(&mut *self.sql).await?;
        let mut known: HashMap<String, String> = known.iter().map(|row| (text_of(row, 0), text_of(row, 1))).collect();
        let mut layout = self.layout(number, drafts).await?;
        let mut rows = Vec::new();
        let mut outcomes = Vec::new();
        for draft in drafts {
            if let Some(text) = known.get(&draft.id) {
                outcomes.push(if *text == draft.text { Outcome::Present } else { Outcome::Taken });
                continue;
            }
            known.insert(draft.id.clone(), draft.text.clone());
            // An agent's id, such as `main`, is seldom meant as a speaker.
            let author = if draft.kind == Kind::Reply { "" } else { &draft.author };
            let date = draft.at.with_timezone(&zone).date_naive().into();
            let tokens = tokens::of(number, [&draft.text, &draft.topic], author, date);
            rows.push(Row { place: layout.next(draft), tokens, draft });
            outcomes.push(Outcome::Added);
            if rows.len() % STRIDE == 0 {
                tokio::task::yield_now().await;
            }
        }
        if !rows.is_empty() {
            self.insert(number, &partition.space, &rows, &layout).await?;
        }
        Ok(outcomes)
    }

    async fn insert(&mut self, partition: i64, space: &str, rows: &[Row<'_>], layout: &Layout) -> anyhow::Result<()> {
        let entries = "INSERT INTO entries SELECT value ->> 'place', ?1, ?2, value ->> 'id', value ->> 'kind',
            value ->> 'file', value ->> 'topic', value ->> 'author', value ->> 'at', value ->> 'session',
            value ->> 'turn', value ->> 'text', value ->> 'tokens', value -> 'outside', value -> 'drawn_from'
            FROM json_each(?3)";
        sqlx::query(entries).bind(partition).bind(space).bind(json(&rows)?).execute(&mut *self.sql).await?;
        let places = json(&rows.iter().map(|row| row.place).collect::<Vec<_>>())?;
        for sql in [
            "INSERT INTO words (rowid, tokens)
                SELECT place, tokens FROM entries WHERE place IN (SELECT value FROM json_each(?)) ORDER BY place",
            "INSERT INTO unembedded SELECT value FROM json_each(?), progress WHERE model != ''",
        ] {
            sqlx::query(sql).bind(&places).execute(&mut *self.sql).await?;
        }
        self.added = true;
        let threads = "REPLACE INTO threads SELECT ?, key, value ->> 0, value ->> 1 FROM json_each(?)";
        sqlx::query(threads).bind(partition).bind(json(&layout.threads)?).execute(&mut *self.sql).await?;
        sqlx::query("UPDATE progress SET passages = ?").bind(layout.passages).execute(&mut *self.sql).await?;
        let count = sqlx::query("UPDATE shelves SET entries = entries + ? WHERE id = ?");
        count.bind(rows.len() as i64).bind(partition).execute(&mut *self.sql).await?;
        Ok(())
    }

    /// Makes the index hold just these entries of a note file, less those that were forgotten.
    pub(crate) async fn mirror(
        &mut self,
        partition: &Partition,
        file: &str,
        drafts: Vec<Draft>,
        zone: Zone,
    ) -> anyhow::Result<()> {
        let number = self.partition(partition).await?;
        let ids = json(&drafts.iter().map(|draft| &draft.id).collect::<Vec<_>>())?;
        let stale = "SELECT place FROM entries
            WHERE shelf = ? AND file = ? AND file != '' AND id NOT IN (SELECT value FROM json_each(?))";
        let stale = sqlx::query_scalar(stale).bind(number).bind(file).bind(&ids).fetch_all(&mut *self.sql).await?;
        self.remove(&stale).await?;
        let forgotten = sqlx::query_scalar("SELECT key FROM forgotten WHERE key IN (SELECT value FROM json_each(?))");
        let forgotten: HashSet<String> = forgotten.bind(&ids).fetch_all(&mut *self.sql).await?.into_iter().collect();
        let drafts: Vec<_> = drafts.into_iter().filter(|draft| !forgotten.contains(&draft.id)).collect();
        self.add(partition, &drafts, zone).await.map(drop)
    }

    pub(super) async fn remove(&mut self, places: &[i64]) -> anyhow::Result<()> {
        if places.is_empty() {
            return Ok(());
        }
        let places = json(&places)?;
        for sql in [
            "INSERT INTO words (words, rowid, tokens)
                SELECT 'delete', place, tokens FROM entries WHERE place IN (SELECT value FROM json_each(?))",
            "UPDATE shelves SET entries = entries - gone.count FROM (
                SELECT shelf, count(*) AS count FROM entries
                WHERE place IN (SELECT value FROM json_each(?)) GROUP BY shelf) AS gone WHERE id = gone.shelf",
            "DELETE FROM entries WHERE place IN (SELECT value FROM json_each(?))",
        ] {
            sqlx::query(sql).bind(&places).execute(&mut *self.sql).await?;
        }
        self.removed = true;
        Ok(())
    }

    /// The id and the time, in microseconds, of the last event taken.
    pub(crate) async fn last_event(&mut self) -> sqlx::Result<(i64, i64)> {
        sqlx::query_as("SELECT event, event_at FROM progress").fetch_one(&mut *self.sql).await
    }

    pub(crate) async fn set_last_event(&mut self, (id, at): (i64, i64)) -> sqlx::Result<()> {
        let update = sqlx::query("UPDATE progress SET event = ?, event_at = ?");
        update.bind(id).bind(at).execute(&mut *self.sql).await.map(drop)
    }

    pub(super) async fn partition(&mut self, partition: &Partition) -> sqlx::Result<i64> {
        let sql = "INSERT INTO shelves (space, audience) VALUES (?, ?)
            ON CONFLICT DO UPDATE SET entries = entries RETURNING id";
        sqlx::query_scalar(sql).bind(&partition.space).bind(&partition.audience).fetch_one(&mut *self.sql).await
    }

    async fn layout(&mut self, partition: i64, drafts: &[Draft]) -> anyhow::Result<Layout> {
        let passages = sqlx::query_scalar("SELECT passages FROM progress").fetch_one(&mut *self.sql).await?;
        let names: HashSet<_> = drafts.iter().filter_map(|draft| draft.thread.as_ref()).collect();
        let sql =
            "SELECT thread, place, at FROM threads WHERE shelf = ? AND thread IN (SELECT value FROM json_each(?))";
        let ends: Vec<(String, i64, i64)> =
            sqlx::query_as(sql).bind(partition).bind(json(&names)?).fetch_all(&mut *self.sql).await?;
        Ok(Layout { passages, threads: ends.into_iter().map(|(name, place, at)| (name, (place, at))).collect() })
    }
}

/// Hands out places.
struct Layout {
    passages: i64,
    /// The place and the time of each thread's latest line.
    threads: HashMap<String, (i64, i64)>,
}

impl Layout {
    fn next(&mut self, draft: &Draft) -> i64 {
        let Some(thread) = &draft.thread else { return self.open_passage(place::ALONE) };
        let now = draft.at.timestamp();
        let place = match self.threads.get(thread) {
            Some(&(last, at)) if place::line(last) + 1 < place::ALONE && now.abs_diff(at) < PAUSE_SECONDS => last + 1,
            _ => self.open_passage(0),
        };
        self.threads.insert(thread.clone(), (place, now));
        place
    }

    fn open_passage(&mut self, line: usize) -> i64 {
        self.passages += 1;
        place::new(self.passages, line)
    }
}
