//! Writes whatever is queued in one transaction, so that busy sessions share a sync of the disk.

use std::{collections::HashSet, sync::Arc, time::Duration};

use engine::records::{Body, Change, Purpose, SessionKey};
use parking_lot::Mutex;
use service::Pulse;
use sqlx::{Sqlite, pool::PoolConnection, query, types::Json};
use tokio::sync::{mpsc, oneshot, watch};

use super::requests::Bases;

const JOBS_AT_ONCE: usize = 256;
const RETRY: Duration = Duration::from_secs(1);

pub(super) struct Job {
    pub(super) work: Work,
    pub(super) done: oneshot::Sender<()>,
}

pub(super) enum Work {
    Changes(Vec<Change>),
    /// A `DELETE` with one parameter.
    Prune(&'static str, i64),
}

impl Job {
    fn changes(&self) -> &[Change] {
        match &self.work {
            Work::Changes(changes) => changes,
            Work::Prune(..) => &[],
        }
    }
}

pub(super) fn seen_key(change: &Change) -> Option<&String> {
    if let Change::Seen(key) = change { Some(key) } else { None }
}

pub(super) struct Writer {
    db: PoolConnection<Sqlite>,
    bases: Bases,
    queued_keys: Arc<Mutex<HashSet<String>>>,
    wrote_events: watch::Sender<()>,
    pulse: Pulse,
}

impl Writer {
    pub(super) fn new(
        db: PoolConnection<Sqlite>,
        queued_keys: Arc<Mutex<HashSet<String>>>,
        wrote_events: watch::Sender<()>,
        pulse: Pulse,
    ) -> Self {
        Self { db, bases: Bases::default(), queued_keys, wrote_events, pulse }
    }

    /// No statement here can break a constraint, so a failure is the disk's, and passes when the disk is mended.
    pub(super) async fn run(mut self, mut queue: mpsc::UnboundedReceiver<Job>) {
        let mut jobs = Vec::new();
        while queue.recv_many(&mut jobs, JOBS_AT_ONCE).await > 0 {
            while let Err(error) = self.write(&jobs).await {
                self.pulse.problem(
                    "journal",
                    Some(format!("cannot write the journal, so all work waits: {error}; free some disk space")),
                );
                // SQLite may have rolled back by itself.
                let _ = query("ROLLBACK").execute(&mut *self.db).await;
                self.bases = Bases::default();
                tokio::time::sleep(RETRY).await;
            }
            self.pulse.problem("journal", None);
            for key in jobs.iter().flat_map(Job::changes).filter_map(seen_key) {
                self.queued_keys.lock().remove(key);
            }
            if jobs.iter().flat_map(Job::changes).any(|change| matches!(change, Change::Event(..))) {
                self.wrote_events.send_replace(());
            }
            for job in jobs.drain(..) {
                let _ = job.done.send(());
            }
        }
    }

    async fn write(&mut self, jobs: &[Job]) -> sqlx::Result<()> {
        query("BEGIN IMMEDIATE").execute(&mut *self.db).await?;
        for job in jobs {
            if let Work::Prune(statement, bound) = job.work {
                query(statement).bind(bound).execute(&mut *self.db).await?;
            }
            for change in job.changes() {
                self.apply(change).await?;
            }
        }
        query("COMMIT").execute(&mut *self.db).await.map(drop)
    }

    async fn apply(&mut self, change: &Change) -> sqlx::Result<()> {
        let statement = match change {
            Change::Seen(key) => query("INSERT OR IGNORE INTO seen VALUES (?, unixepoch())").bind(key),
            Change::Input(input) => {
                query("INSERT OR IGNORE INTO inputs (id, json) VALUES (?, ?)").bind(&input.id).bind(Json(input))
            }
            Change::InputTaken(id) => query("DELETE FROM inputs WHERE id = ?").bind(id),
            Change::Turn(turn) => {
                let own = !matches!(turn.purpose, Purpose::Delegated { .. });
                query("INSERT INTO turns VALUES (?1, ?2, ?3, ?4) ON CONFLICT (id) DO UPDATE SET unfinished = ?3, json = ?4")
                    .bind(&turn.id)
                    .bind(own.then_some(&turn.session.conversation))
                    .bind(own && turn.ended.is_none())
                    .bind(Json(turn))
            }
            Change::Entry(session, entry) => {
                if entry.seq == 0 {
                    self.open_session(session).await?;
                }
                query("INSERT OR IGNORE INTO entries SELECT id, ?, ?, ?, ? FROM sessions WHERE key = ?")
                    .bind(entry.seq as i64)
                    .bind(entry.at.timestamp())
                    .bind(if let Body::Summary { keep_from, .. } = entry.body { Some(keep_from as i64) } else { None })
                    .bind(Json(entry))
                    .bind(session.to_string())
            }
            Change::ModelCall(session, call, request) => {
                let insert =
                    query("INSERT INTO model_calls (turn, json) VALUES (?, ?)").bind(&call.turn).bind(Json(call));
                let id = insert.execute(&mut *self.db).await?.last_insert_rowid();
                return self.bases.write(&mut self.db, id, session, request).await;
            }
            Change::Spend { accounts, day, spend } => query(
                "INSERT INTO spending SELECT ?1, value, ?2, ?3 FROM json_each(?4) WHERE true
                 ON CONFLICT DO UPDATE SET tokens = tokens + ?2, cost = cost + ?3",
            )
            .bind(day.to_string())
            .bind(spend.tokens)
            .bind(if spend.cost.is_finite() { spend.cost } else { 0.0 })
            .bind(Json(accounts)),
            Change::Parcel(parcel) => query(
                "INSERT INTO outbox (id, person, json) VALUES (?1, ?2, ?3) ON CONFLICT (id) DO UPDATE SET json = ?3",
            )
            .bind(&parcel.delivery.id)
            .bind(&parcel.person)
            .bind(Json(parcel)),
            Change::ParcelSettled { id, failure } => {
                query("UPDATE outbox SET settled = unixepoch(), failure = ? WHERE id = ?").bind(failure).bind(id)
            }
            Change::Fact { kind, key, json: Some(json) } => {
                query("INSERT OR REPLACE INTO facts VALUES (?, ?, ?)").bind(kind).bind(key).bind(json)
            }
            Change::Fact { kind, key, json: None } => {
                query("DELETE FROM facts WHERE kind = ? AND key = ?").bind(kind).bind(key)
            }
            Change::Event(at, what) => {
                query("INSERT INTO events (at, json) VALUES (unixepoch(), ?)").bind(Json((at, what)))
            }
        };
        statement.execute(&mut *self.db).await.map(drop)
    }

    async fn open_session(&mut self, session: &SessionKey) -> sqlx::Result<()> {
        query("INSERT OR IGNORE INTO sessions (key, conversation, one_off, json) VALUES (?, ?, ?, ?)")
            .bind(session.to_string())
            .bind(&session.conversation)
            .bind(session.name.starts_with(SessionKey::ONE_OFF))
            .bind(Json(session))
            .execute(&mut *self.db)
            .await
            .map(drop)
    }
}
