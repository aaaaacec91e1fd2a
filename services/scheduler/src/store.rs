//! The scheduler's database. All access is a transaction on one connection, so changes never interleave.

use std::path::Path;

use bus::scheduler::{Run, RunOutcome};
use chrono::TimeDelta;
use domain::Time;
use service::Wake;
use sqlx::{Result, Sqlite, SqlitePool, query, query_scalar, types::Json};

use crate::job::Job;

const RUNS_KEPT: i64 = 100;
const KEPT_WHEN_OVER: TimeDelta = TimeDelta::days(30);

pub(crate) struct Store(SqlitePool);

impl Store {
    pub(crate) async fn open(state: &Path) -> anyhow::Result<Self> {
        Ok(Self(service::db::open(state, "scheduler", &sqlx::migrate!(), 1).await?))
    }

    pub(crate) async fn begin(&self) -> Result<Transaction> {
        Ok(Transaction(self.0.begin().await?))
    }
}

pub(crate) struct Transaction(sqlx::Transaction<'static, Sqlite>);

fn bodies<T>(rows: Vec<Json<T>>) -> Vec<T> {
    rows.into_iter().map(|row| row.0).collect()
}

impl Transaction {
    pub(crate) async fn commit(self) -> Result<()> {
        self.0.commit().await
    }

    /// The soonest first.
    pub(crate) async fn jobs(&mut self) -> Result<Vec<Job>> {
        let sql = "SELECT body FROM jobs ORDER BY next_run IS NULL, next_run, rowid";
        query_scalar(sql).fetch_all(&mut *self.0).await.map(bodies)
    }

    pub(crate) async fn job(&mut self, id: &str) -> Result<Option<Job>> {
        let row = query_scalar("SELECT body FROM jobs WHERE id = ?").bind(id).fetch_optional(&mut *self.0).await?;
        Ok(row.map(|Json(job)| job))
    }

    pub(crate) async fn due_jobs(&mut self, now: Time) -> Result<Vec<Job>> {
        let sql = "SELECT body FROM jobs WHERE next_run <= ? ORDER BY next_run, rowid";
        query_scalar(sql).bind(now.timestamp()).fetch_all(&mut *self.0).await.map(bodies)
    }

    pub(crate) async fn next_due(&mut self) -> Result<Option<Time>> {
        let sql = "SELECT min(next_run) FROM jobs WHERE next_run IS NOT NULL";
        let seconds: Option<i64> = query_scalar(sql).fetch_one(&mut *self.0).await?;
        Ok(seconds.and_then(|seconds| Time::from_timestamp(seconds, 0)))
    }

    /// The jobs that are not over: everyone's, or one person's.
    pub(crate) async fn count_jobs(&mut self, person: Option<&str>) -> Result<usize> {
        let sql = "SELECT count(*) FROM jobs WHERE over_at IS NULL AND (?1 IS NULL OR person = ?1)";
        let count: u32 = query_scalar(sql).bind(person).fetch_one(&mut *self.0).await?;
        Ok(count as usize)
    }

    pub(crate) async fn save_job(&mut self, job: &Job) -> Result<()> {
        let sql = "INSERT INTO jobs (id, next_run, person, over_at, body) VALUES (?1, ?2, ?3, ?4, ?5)
                   ON CONFLICT (id) DO UPDATE SET next_run = ?2, over_at = ?4, body = ?5";
        // A file's one-off job would run again if it were forgotten while the file still has it.
        let over_at = job.removed_at.or(job.done_at.filter(|_| job.file().is_none()));
        let saving = query(sql).bind(&job.id).bind(job.next_run.map(|time| time.timestamp()));
        let saving =
            saving.bind(job.creator().map(|scope| scope.filed_under())).bind(over_at.map(|time| time.timestamp()));
        saving.bind(Json(job)).execute(&mut *self.0).await.map(drop)
    }

    pub(crate) async fn delete_job(&mut self, id: &str) -> Result<()> {
        query("DELETE FROM jobs WHERE id = ?").bind(id).execute(&mut *self.0).await.map(drop)
    }

    /// The newest first.
    pub(crate) async fn runs(&mut self, job: Option<&str>, limit: u32) -> Result<Vec<Run>> {
        let sql = match job {
            Some(_) => "SELECT body FROM runs WHERE job = ?1 ORDER BY seq DESC LIMIT ?2",
            None => "SELECT body FROM runs WHERE ?1 IS NULL ORDER BY seq DESC LIMIT ?2",
        };
        query_scalar(sql).bind(job).bind(limit).fetch_all(&mut *self.0).await.map(bodies)
    }

    pub(crate) async fn run(&mut self, id: &str) -> Result<Option<Run>> {
        let row = query_scalar("SELECT body FROM runs WHERE id = ?").bind(id).fetch_optional(&mut *self.0).await?;
        Ok(row.map(|Json(run)| run))
    }

    pub(crate) async fn running(&mut self, job: &str) -> Result<Option<Run>> {
        let sql = "SELECT body FROM runs WHERE job = ? AND running";
        Ok(query_scalar(sql).bind(job).fetch_optional(&mut *self.0).await?.map(|Json(run)| run))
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
        let sql = "INSERT OR IGNORE INTO wakes (id, by_hand, body) VALUES (?, ?, ?)";
        query(sql).bind(&wake.id).bind(by_hand).bind(Json(wake)).execute(&mut *self.0).await.map(drop)
    }

    /// The oldest few.
    pub(crate) async fn queued_wakes(&mut self, only_by_hand: bool) -> Result<Vec<Wake>> {
        let sql = "SELECT body FROM wakes WHERE by_hand OR NOT ? ORDER BY seq LIMIT 100";
        query_scalar(sql).bind(only_by_hand).fetch_all(&mut *self.0).await.map(bodies)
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
