//! The journal in SQLite. This file reads it; `writer` is the only one that writes.

mod batch;
mod browsing;
mod deletion;
mod requests;
mod rows;
mod seen;
mod writer;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    sync::Arc,
};

use async_trait::async_trait;
use domain::{
    Time,
    event::Event,
    quota::Spend,
    session::{Entry, ModelCall, SessionKey, SessionRow},
};
use engine::{
    ports::{Fact, Journal, JournalError, JournalReader, Stored},
    records::{Change, OutboxItem, Turn},
};
use futures::{FutureExt, TryStreamExt, future::BoxFuture};
use serde::de::DeserializeOwned;
use sqlx::{SqlitePool, query::QueryScalar, query_as, query_scalar, sqlite::SqliteArguments};
use tokio::sync::{mpsc, oneshot, watch};
use writer::{Job, Work};

static MIGRATOR: sqlx::migrate::Migrator = sqlx::migrate!();
/// The writer's, one for turns, and one so that a long report holds up no turn.
const CONNECTIONS: u32 = 3;
/// Well within one bus message, together with the one event that may exceed it.
const EVENT_BYTES_AT_ONCE: usize = 1 << 20;
/// Of the requests that one `why` shows, the latest first.
const REQUEST_BYTES_AT_ONCE: usize = 3 << 20;

type JsonQuery<'q> = QueryScalar<'q, sqlx::Sqlite, String, SqliteArguments>;

pub(crate) struct Sqlite {
    pool: SqlitePool,
    jobs: mpsc::UnboundedSender<Job>,
    seen: seen::Seen,
    parse: rows::RowParser,
    events_written: watch::Receiver<()>,
}

fn unreadable(error: sqlx::Error) -> JournalError {
    JournalError(error.to_string())
}

impl Sqlite {
    pub(crate) async fn open(state: &Path, pulse: service::Pulse) -> anyhow::Result<Arc<Self>> {
        let pool = service::db::open(state, "journal", &MIGRATOR, CONNECTIONS).await?;
        let (jobs, queue) = mpsc::unbounded_channel();
        let (wrote_events, events_written) = watch::channel(());
        let seen = seen::Seen::load(&pool).await.map_err(unreadable)?;
        let parse = rows::RowParser(pulse.clone());
        let writer = writer::Writer::new(pool.acquire().await?, wrote_events, pulse);
        tokio::spawn(writer.run(queue));
        Ok(Arc::new(Self { pool, jobs, seen, parse, events_written }))
    }

    fn submit(&self, work: Work) -> BoxFuture<'static, ()> {
        let (done, durable) = oneshot::channel();
        // The writer ends only with the process, and then nothing may go on as if this were written.
        let _ = self.jobs.send(Job { work, done });
        async {
            if durable.await.is_err() {
                std::future::pending::<()>().await;
            }
        }
        .boxed()
    }

    pub(crate) async fn prune(&self, statement: &'static str, bound: i64) {
        self.submit(Work::Prune(statement, bound)).await;
    }

    /// An arrival from before then would be handled again if it came again.
    pub(crate) async fn forget_arrivals_before(&self, time: i64) {
        self.seen.forget_before(time);
        self.prune("DELETE FROM seen WHERE at < ?", time).await;
    }

    pub(crate) async fn facts<T: DeserializeOwned>(&self, kind: &str) -> Result<BTreeMap<String, T>, JournalError> {
        let rows: Vec<(String, String)> = query_as("SELECT key, json FROM facts WHERE kind = ?")
            .bind(kind)
            .fetch_all(&self.pool)
            .await
            .map_err(unreadable)?;
        Ok(rows.into_iter().filter_map(|(key, json)| Some((key, self.parse.one(kind, &json)?))).collect())
    }

    /// The ids of the pictures in one session, or in all.
    pub(crate) async fn pictures(&self, session: Option<&SessionKey>) -> Result<BTreeSet<String>, JournalError> {
        let ids = r#"SELECT DISTINCT image.value ->> 'id' FROM sessions s CROSS JOIN entries e ON e.session = s.id,
            json_each(iif(instr(e.json, '"images":') AND json_valid(e.json), e.json, '{}'), '$.message.images') image
            WHERE ?1 IS NULL OR s.key = ?1"#;
        let ids = query_scalar(ids).bind(session.map(SessionKey::to_string)).fetch_all(&self.pool);
        Ok(ids.await.map_err(unreadable)?.into_iter().collect())
    }

    /// The JSON of whatever still waits and names a file, once all that is queued has been written.
    pub(crate) async fn waiting_rows_with_files(&self) -> Result<Vec<String>, JournalError> {
        self.submit(Work::Changes(Vec::new())).await;
        let waiting = r#"SELECT json FROM (
            SELECT json FROM outbox WHERE settled IS NULL UNION ALL SELECT json FROM inputs UNION ALL SELECT json FROM facts
        ) WHERE instr(json, '"object":"')"#;
        query_scalar(waiting).fetch_all(&self.pool).await.map_err(unreadable)
    }

    pub(crate) fn events_written(&self) -> watch::Receiver<()> {
        self.events_written.clone()
    }

    pub(crate) async fn newest_event(&self) -> Result<i64, JournalError> {
        query_scalar("SELECT coalesce(max(id), 0) FROM events").fetch_one(&self.pool).await.map_err(unreadable)
    }

    /// With the id of the last row that was looked at.
    pub(crate) async fn events_after(&self, id: i64, most: u32) -> Result<(Vec<Event>, Option<i64>), JournalError> {
        let query = query_as("SELECT id, json FROM events WHERE id > ? ORDER BY id LIMIT ?").bind(id).bind(most);
        let mut rows = query.fetch(&self.pool);
        let mut events = Vec::new();
        let mut bytes = 0;
        let mut last = None;
        while bytes < EVENT_BYTES_AT_ONCE
            && let Some::<(i64, String)>((id, json)) = rows.try_next().await.map_err(unreadable)?
        {
            events.extend(self.parse.one("event", &json).map(|(at, what)| Event { id, at, what }));
            last = Some(id);
            bytes += json.len();
        }
        Ok((events, last))
    }

    fn with_failures(&self, rows: Vec<(String, String)>) -> Vec<(OutboxItem, String)> {
        rows.into_iter().filter_map(|(json, why)| Some((self.parse.one("outgoing message", &json)?, why))).collect()
    }

    /// The readable ones among the rows of a query for one column of JSON.
    async fn records<T: DeserializeOwned>(&self, kind: &str, query: JsonQuery<'_>) -> Result<Vec<T>, JournalError> {
        Ok(self.parse.all(kind, query.fetch_all(&self.pool).await.map_err(unreadable)?))
    }
}

#[async_trait]
impl Journal for Sqlite {
    fn commit(&self, changes: Vec<Change>) -> BoxFuture<'static, ()> {
        for change in &changes {
            if let Change::Seen(key) = change {
                self.seen.insert(key, chrono::Utc::now().timestamp());
            }
        }
        self.submit(Work::Changes(changes))
    }

    async fn load(&self) -> Result<Stored, JournalError> {
        let pool = &self.pool;
        let spending =
            "SELECT account, day, tokens, cost FROM spending WHERE day >= date('now', 'start of month', '-1 month')";
        let spending: Vec<(String, String, i64, f64)> = query_as(spending).fetch_all(pool).await.map_err(unreadable)?;
        let dated = |(account, day, tokens, cost): (String, String, i64, f64)| {
            Some((account, day.parse().ok()?, Spend { tokens, cost }))
        };
        let facts = query_as("SELECT kind, key, json FROM facts").fetch_all(pool).await.map_err(unreadable)?;
        Ok(Stored {
            facts: facts.into_iter().map(|(kind, key, json)| Fact { kind, key, json }).collect(),
            spending: spending.into_iter().filter_map(dated).collect(),
            turns: self.records("turn", query_scalar("SELECT json FROM turns WHERE unfinished")).await?,
            inputs: self.records("waiting message", query_scalar("SELECT json FROM inputs ORDER BY position")).await?,
            outbox: self
                .records("outgoing message", query_scalar("SELECT json FROM outbox WHERE settled IS NULL"))
                .await?,
        })
    }

    fn report_unreadable(&self, kind: &str) {
        self.parse.report(kind);
    }
}

#[async_trait]
impl JournalReader for Sqlite {
    fn has_seen(&self, key: &str) -> bool {
        self.seen.contains(key)
    }

    async fn wording(&self, message: &str) -> Result<Option<i64>, JournalError> {
        let query = query_scalar("SELECT digest FROM wordings WHERE message = ?").bind(message);
        query.fetch_optional(&self.pool).await.map_err(unreadable)
    }

    async fn window(&self, session: &SessionKey) -> Result<Vec<Entry>, JournalError> {
        // One row, because each row is a hand-over between two threads.
        let window = "SELECT coalesce(min(e.seq), 0), '[' || coalesce(group_concat(e.json, ',' ORDER BY e.seq), '') || ']'
            FROM sessions s JOIN entries e ON e.session = s.id
            WHERE s.key = ? AND e.seq >= coalesce(
                (SELECT keep_from FROM entries WHERE session = s.id AND keep_from IS NOT NULL ORDER BY seq DESC LIMIT 1), 0)";
        let query = query_as(window).bind(session.to_string());
        let fetched = query.fetch_one(&self.pool).await.map_err(unreadable);
        let cause = fetched.as_ref().err().map(|error| format!("a conversation waits: {error}; run `llmagent doctor`"));
        self.parse.0.fault("reading", domain::phrase!("fault-journal"), cause);
        let (first, all): (i64, String) = fetched?;
        match serde_json::from_str(&all) {
            Ok(entries) => Ok(entries),
            Err(_) => self.entries(session, first as u64, i64::MAX as u64).await,
        }
    }

    async fn entries(&self, session: &SessionKey, from: u64, limit: u64) -> Result<Vec<Entry>, JournalError> {
        let page = "SELECT e.seq, e.at, e.json FROM sessions s JOIN entries e ON e.session = s.id
            WHERE s.key = ? AND e.seq >= ? ORDER BY e.seq LIMIT ?";
        let query = query_as(page).bind(session.to_string()).bind(from as i64).bind(limit as i64);
        Ok(query
            .fetch_all(&self.pool)
            .await
            .map_err(unreadable)?
            .into_iter()
            .map(|row| self.parse.entry(row))
            .collect())
    }

    async fn sessions(&self, conversation: Option<&str>) -> Result<Vec<SessionRow>, JournalError> {
        let latest = "SELECT s.id, s.json, e.seq + 1, e.at FROM sessions s
            JOIN entries e ON e.session = s.id AND e.seq = (SELECT max(seq) FROM entries WHERE session = s.id)
            WHERE NOT s.one_off AND (?1 IS NULL OR s.conversation = ?1) ORDER BY e.at DESC, e.rowid DESC";
        let rows: Vec<(i64, String, i64, i64)> =
            query_as(latest).bind(conversation).fetch_all(&self.pool).await.map_err(unreadable)?;
        let row = |(id, key, entries, at): (i64, String, i64, i64)| {
            Some(SessionRow {
                id,
                key: self.parse.one("session", &key)?,
                entries: entries as u64,
                updated: Time::from_timestamp(at, 0).unwrap_or_default(),
            })
        };
        Ok(rows.into_iter().filter_map(row).collect())
    }

    async fn mentions(&self, space: &str, texts: &[String]) -> Result<Vec<(SessionKey, String)>, JournalError> {
        let found = "SELECT DISTINCT s.json, coalesce(CASE WHEN json_valid(e.json) THEN e.json ->> '$.turn' END, '')
            FROM sessions s CROSS JOIN entries e ON e.session = s.id
            WHERE instr(s.key, '/' || ? || '/') AND EXISTS (SELECT 1 FROM json_each(?) WHERE instr(e.json, value))";
        let found = query_as(found).bind(space).bind(sqlx::types::Json(texts)).fetch_all(&self.pool);
        let rows: Vec<(String, String)> = found.await.map_err(unreadable)?;
        let parsed = rows.into_iter().filter_map(|(key, turn)| Some((self.parse.one("session", &key)?, turn)));
        Ok(parsed.filter(|(key, _): &(SessionKey, _)| key.space == space).collect())
    }

    async fn turns_of(&self, session: &SessionKey) -> Result<Vec<String>, JournalError> {
        deletion::turns_of(&self.pool, session).await.map_err(unreadable)
    }

    async fn turn(&self, id: &str) -> Result<Option<Turn>, JournalError> {
        Ok(self.records("turn", query_scalar("SELECT json FROM turns WHERE id = ?").bind(id)).await?.pop())
    }

    async fn last_turn(&self, conversation: Option<&str>) -> Result<Option<Turn>, JournalError> {
        let query = match conversation {
            Some(own) => query_scalar(
                "SELECT json FROM turns WHERE conversation = ? AND CASE WHEN json_valid(json) THEN json ->> '$.ended.quiet' END IS NOT 1
                 ORDER BY rowid DESC LIMIT 1",
            )
            .bind(own),
            None => query_scalar("SELECT json FROM turns WHERE +conversation IS NOT NULL ORDER BY rowid DESC LIMIT 1"),
        };
        Ok(self.records("turn", query).await?.pop())
    }

    async fn model_calls(
        &self,
        turn: &str,
        with_requests: bool,
    ) -> Result<Vec<(ModelCall, Option<String>)>, JournalError> {
        let query = query_as("SELECT id, json FROM model_calls WHERE turn = ? ORDER BY id DESC").bind(turn);
        let rows: Vec<(i64, String)> = query.fetch_all(&self.pool).await.map_err(unreadable)?;
        let mut calls = Vec::new();
        let mut room = if with_requests { REQUEST_BYTES_AT_ONCE } else { 0 };
        for (id, json) in rows {
            let request = if room > 0 { requests::read(&self.pool, id).await.map_err(unreadable)? } else { None };
            let fits = request.as_ref().is_some_and(|request| request.len() <= room);
            room = room.saturating_sub(request.as_ref().map_or(0, String::len));
            calls.extend(self.parse.one("model call", &json).map(|call| (call, request.filter(|_| fits))));
        }
        calls.reverse();
        Ok(calls)
    }

    async fn delivered_to(&self, person: &str, since: Time) -> Result<Vec<OutboxItem>, JournalError> {
        let delivered = "SELECT json FROM outbox WHERE settled >= ? AND person = ? AND failure IS NULL ORDER BY rowid";
        let mut items: Vec<OutboxItem> =
            self.records("outgoing message", query_scalar(delivered).bind(since.timestamp()).bind(person)).await?;
        // Settling is known only to the second.
        items.retain(|item| item.addressed >= since);
        Ok(items)
    }

    async fn undelivered(&self) -> Result<Vec<(OutboxItem, String)>, JournalError> {
        let failed = "SELECT json, failure FROM outbox WHERE failure IS NOT NULL ORDER BY settled DESC LIMIT 100";
        Ok(self.with_failures(query_as(failed).fetch_all(&self.pool).await.map_err(unreadable)?))
    }

    async fn undelivered_of(&self, turn: &str) -> Result<Vec<(OutboxItem, String)>, JournalError> {
        let failed = "SELECT json, failure FROM outbox WHERE failure IS NOT NULL
            AND instr(CASE WHEN json_valid(json) THEN json ->> '$.cause.turn' END || '.', ? || '.') = 1
            ORDER BY rowid LIMIT 100";
        Ok(self.with_failures(query_as(failed).bind(turn).fetch_all(&self.pool).await.map_err(unreadable)?))
    }
}
