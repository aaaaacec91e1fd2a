//! The scheduler's database. All access is a transaction on one connection, so changes never interleave.
//!
//! A row that cannot be read is passed over, and the rest goes on.

use std::{collections::BTreeSet, path::Path, sync::Arc};

use bus::scheduler::{Run, RunOutcome};
use chrono::TimeDelta;
use domain::Time;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use service::{Scope, Wake};
use sqlx::{Result, Sqlite, SqlitePool, query, query_as, query_scalar, types::Json};

use crate::job::Job;

const RUNS_KEPT: i64 = 100;
const KEPT_WHEN_OVER: TimeDelta = TimeDelta::days(30);

/// The ids of the jobs that were found unreadable. Their rows stay as they are.
type Unreadable = Arc<Mutex<BTreeSet<String>>>;
/// An id and a body, which may not even be text.
type Row = (String, Vec<u8>);

pub(crate) struct Store(SqlitePool, Unreadable);

impl Store {
    pub(crate) async fn open(state: &Path) -> anyhow::Result<Self> {
        Ok(Self(service::db::open(state, "scheduler", &sqlx::migrate!(), 1).await?, Unreadable::default()))
    }

    pub(crate) async fn begin(&self) -> Result<Transaction> {
        Ok(Transaction(self.0.begin().await?, self.1.clone()))
    }

    pub(crate) fn unreadable_jobs(&self) -> Vec<String> {
        self.1.lock().iter().cloned().collect()
    }
}

pub(crate) struct Transaction(sqlx::Transaction<'static, Sqlite>, Unreadable);

/// serde's message would quote a job's words, so it is dropped.
fn parse<T: DeserializeOwned>((_, body): &Row) -> Option<T> {
    serde_json::from_slice(body).ok()
}

/// An unreadable run is only a gap in the history.
fn readable_runs(rows: Vec<Row>) -> Vec<Run> {
    rows.iter().filter_map(parse).collect()
}

impl Transaction {
    pub(crate) async fn commit(self) -> Result<()> {
        self.0.commit().await
    }

    fn readable_jobs(&self, rows: Vec<Row>) -> Vec<Job> {
        let job = |row: Row| {
            let job = parse(&row).filter(|job: &Job| job.id == row.0 && job.is_sound());
            self.1.lock().extend(job.is_none().then_some(row.0));
            job
        };
        rows.into_iter().filter_map(job).collect()
    }

    /// The soonest first.
    pub(crate) async fn jobs(&mut self) -> Result<Vec<Job>> {
        let sql = "SELECT id, CAST(body AS BLOB) FROM jobs ORDER BY next_run IS NULL, next_run, rowid";
        query_as(sql).fetch_all(&mut *self.0).await.map(|rows| self.readable_jobs(rows))
    }

    pub(crate) async fn job(&mut self, id: &str) -> Result<Option<Job>> {
        let sql = "SELECT id, CAST(body AS BLOB) FROM jobs WHERE id = ?";
        query_as(sql).bind(id).fetch_all(&mut *self.0).await.map(|rows| self.readable_jobs(rows).pop())
    }

    pub(crate) async fn due_jobs(&mut self, now: Time) -> Result<Vec<Job>> {
        let sql = "SELECT id, CAST(body AS BLOB) FROM jobs WHERE next_run <= ? ORDER BY next_run, rowid";
        query_as(sql).bind(now.timestamp()).fetch_all(&mut *self.0).await.map(|rows| self.readable_jobs(rows))
    }

    /// An unreadable job stays due for good, so it does not count.
    pub(crate) async fn next_due(&mut self) -> Result<Option<Time>> {
        let unreadable = Json(self.1.lock().clone());
        let sql = "SELECT next_run FROM jobs WHERE next_run IS NOT NULL AND id NOT IN (SELECT value FROM json_each(?))
                   ORDER BY next_run LIMIT 1";
        let seconds: Option<i64> = query_scalar(sql).bind(unreadable).fetch_optional(&mut *self.0).await?;
        Ok(seconds.and_then(|seconds| Time::from_timestamp(seconds, 0)))
    }

    /// The jobs that are not over: everyone's, or one person's.
    pub(crate) async fn count_jobs(&mut self, person: Option<&Scope>) -> Result<usize> {
        let sql = "SELECT count(*) FROM jobs
                   WHERE over_at IS NULL AND (?1 IS NULL OR person IN (SELECT value FROM json_each(?1)))";
        let keys = person.map(|person| Json(person.keys().collect::<Vec<_>>()));
        let count: u32 = query_scalar(sql).bind(keys).fetch_one(&mut *self.0).await?;
        Ok(count as usize)
    }

    pub(crate) async fn save_job(&mut self, job: &Job) -> Result<()> {
        let sql = "INSERT INTO jobs (id, next_run, person, over_at, body) VALUES (?1, ?2, ?3, ?4, ?5)
                   ON CONFLICT (id) DO UPDATE SET next_run = ?2, over_at = ?4, body = ?5";
        // A file's one-off job would run again if it were forgotten while the file still has it.
        let over_at = job.removed_at.or(job.done_at.filter(|_| job.file().is_none()));
        let saving = query(sql).bind(&job.id).bind(job.next_run.or(job.stop_at).map(|time| time.timestamp()));
        let saving =
            saving.bind(job.creator().map(|scope| scope.filed_under())).bind(over_at.map(|time| time.timestamp()));
        saving.bind(Json(job)).execute(&mut *self.0).await?;
        self.1.lock().remove(&job.id);
        Ok(())
    }

    pub(crate) async fn delete_job(&mut self, id: &str) -> Result<()> {
        query("DELETE FROM jobs WHERE id = ?").bind(id).execute(&mut *self.0).await?;
        self.1.lock().remove(id);
        Ok(())
    }

    /// The newest first.
    pub(crate) async fn runs(&mut self, job: Option<&str>, limit: u32) -> Result<Vec<Run>> {
        let sql = match job {
            Some(_) => "SELECT id, CAST(body AS BLOB) FROM runs WHERE job = ?1 ORDER BY seq DESC LIMIT ?2",
            None => "SELECT id, CAST(body AS BLOB) FROM runs WHERE ?1 IS NULL ORDER BY seq DESC LIMIT ?2",
        };
        query_as(sql).bind(job).bind(limit).fetch_all(&mut *self.0).await.map(readable_runs)
    }

    pub(crate) async fn run(&mut self, id: &str) -> Result<Option<Run>> {
        let sql = "SELECT id, CAST(body AS BLOB) FROM runs WHERE id = ?";
        query_as(sql).bind(id).fetch_all(&mut *self.0).await.map(|rows| readable_runs(rows).pop())
    }

    /// The runs whose end has not been reported: of every job, or of one.
    pub(crate) async fn open_runs(&mut self, job: Option<&str>) -> Result<Vec<Run>> {
        let sql = match job {
            Some(_) => "SELECT id, CAST(body AS BLOB) FROM runs WHERE running AND job = ?1 ORDER BY seq",
            None => "SELECT id, CAST(body AS BLOB) FROM runs WHERE running AND ?1 IS NULL ORDER BY seq",
        };
        query_as(sql).bind(job).fetch_all(&mut *self.0).await.map(readable_runs)
    }

    pub(crate) async fn save_run(&mut self, run: &Run) -> Result<()> {
        let sql = "INSERT INTO runs (id, job, started, running, body) VALUES (?1, ?2, ?3, ?4, ?5)
                   ON CONFLICT (id) DO UPDATE SET running = ?4, body = ?5";
        let saving = query(sql).bind(&run.id).bind(&run.job).bind(run.started.timestamp());
        saving.bind(run.outcome == RunOutcome::Running).bind(Json(run)).execute(&mut *self.0).await?;
        let sql = "DELETE FROM runs WHERE job = ?1 AND NOT running
                   AND seq <= (SELECT seq FROM runs WHERE job = ?1 ORDER BY seq DESC LIMIT 1 OFFSET ?2)";
        query(sql).bind(&run.job).bind(RUNS_KEPT).execute(&mut *self.0).await.map(drop)
    }

    pub(crate) async fn queue_wake(&mut self, wake: &Wake, by_hand: bool) -> Result<()> {
        let sql = "INSERT INTO wakes (id, by_hand, body) VALUES (?1, ?2, ?3) ON CONFLICT (id) DO UPDATE SET body = ?3";
        query(sql).bind(&wake.id).bind(by_hand).bind(Json(wake)).execute(&mut *self.0).await.map(drop)
    }

    /// The oldest few. One that cannot be read is dropped, and a run's is then made anew from its job.
    pub(crate) async fn queued_wakes(&mut self, only_by_hand: bool) -> Result<Vec<Wake>> {
        let sql = "SELECT id, CAST(body AS BLOB) FROM wakes WHERE by_hand OR NOT ? ORDER BY seq LIMIT 100";
        let rows: Vec<Row> = query_as(sql).bind(only_by_hand).fetch_all(&mut *self.0).await?;
        let mut wakes = Vec::new();
        for row in rows {
            match parse(&row).filter(|wake: &Wake| wake.id == row.0) {
                Some(wake) => wakes.push(wake),
                None => {
                    tracing::warn!(wake = row.0, "a queued wake cannot be read");
                    self.unqueue_wake(&row.0).await?;
                }
            }
        }
        Ok(wakes)
    }

    pub(crate) async fn is_queued(&mut self, id: &str) -> Result<bool> {
        query_scalar("SELECT EXISTS (SELECT 1 FROM wakes WHERE id = ?)").bind(id).fetch_one(&mut *self.0).await
    }

    pub(crate) async fn unqueue_wake(&mut self, id: &str) -> Result<()> {
        query("DELETE FROM wakes WHERE id = ?").bind(id).execute(&mut *self.0).await.map(drop)
    }

    pub(crate) async fn answer(&mut self, call: &str) -> Result<Option<String>> {
        query_scalar("SELECT answer FROM calls WHERE id = ?").bind(call).fetch_optional(&mut *self.0).await
    }

    pub(crate) async fn save_answer(&mut self, call: &str, answer: &str, now: Time) -> Result<()> {
        let saving = query("INSERT INTO calls (id, at, answer) VALUES (?, ?, ?)").bind(call).bind(now.timestamp());
        saving.bind(answer).execute(&mut *self.0).await.map(drop)
    }

    /// Returns whether this changed anything.
    pub(crate) async fn set_alerted(&mut self, topic: &str, alerted: bool) -> Result<bool> {
        let sql =
            if alerted { "INSERT OR IGNORE INTO alerted VALUES (?)" } else { "DELETE FROM alerted WHERE topic = ?" };
        Ok(query(sql).bind(topic).execute(&mut *self.0).await?.rows_affected() > 0)
    }

    pub(crate) async fn forget_old(&mut self, now: Time) -> Result<()> {
        for sql in [
            "DELETE FROM jobs WHERE over_at < ?",
            "DELETE FROM runs WHERE started < ? AND job NOT IN (SELECT id FROM jobs)",
            "DELETE FROM calls WHERE at < ?",
        ] {
            query(sql).bind((now - KEPT_WHEN_OVER).timestamp()).execute(&mut *self.0).await?;
        }
        Ok(())
    }
}
