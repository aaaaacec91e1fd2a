//! One step of the scheduler: a transaction, at one instant, under one config.
//!
//! Nothing below this reads a clock or touches the bus, so a test can put it at any time.

use std::sync::Arc;

use bus::{
    scheduler::{Change, JobSpec, Run},
    slices,
};
use chrono::TimeDelta;
use domain::{Time, text::shorten};
use service::Scope;

use crate::{
    job::{Job, MAX_JOBS, Origin},
    schedule::{Schedule, local},
    store::Transaction,
};

/// A time this little in the past still counts as now.
pub(crate) const PUNCTUAL: TimeDelta = TimeDelta::minutes(1);

pub(crate) struct Ledger {
    pub(crate) db: Transaction,
    pub(crate) config: Arc<slices::Scheduler>,
    pub(crate) now: Time,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    /// What the asker should do instead.
    #[error("{0}")]
    Refused(String),
    #[error("the scheduler's database failed: {0}")]
    Database(#[from] sqlx::Error),
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

pub(crate) fn refuse<T>(reason: impl Into<String>) -> Result<T> {
    Err(Error::Refused(reason.into()))
}

impl Ledger {
    pub(crate) async fn add(&mut self, spec: JobSpec, origin: Origin) -> Result<Job> {
        if self.db.count_jobs(None).await? >= MAX_JOBS {
            return refuse(format!("there are {MAX_JOBS} jobs, which is the limit; remove some"));
        }
        let id = loop {
            let id = domain::text::head(&bus::join::random_id(), 8).to_owned();
            if self.db.job(&id).await?.is_none() {
                break id;
            }
        };
        let mut job = Job::new(id, origin, spec, &self.config, self.now).map_err(Error::Refused)?;
        job.follow_reader(&self.config);
        if let Schedule::At { time } = job.schedule
            && time < self.now - PUNCTUAL
        {
            return refuse(format!("{} is past: it is now {}", local(time, job.zone), local(self.now, job.zone)));
        }
        self.db.save_job(&job).await?;
        Ok(job)
    }

    /// The soonest first, with the one-off jobs that are over.
    pub(crate) async fn jobs(&mut self) -> Result<Vec<Job>> {
        Ok(self.db.jobs().await?.into_iter().filter(|job| job.removed_at.is_none()).collect())
    }

    /// The one job with this id or name among the `visible`.
    pub(crate) async fn find(&mut self, wanted: &str, visible: impl Fn(&Job) -> bool) -> Result<Job> {
        let wanted = wanted.trim().to_lowercase();
        let mut found = self.jobs().await?;
        found.retain(|job| visible(job) && [&job.id, &job.spec.name].iter().any(|own| own.to_lowercase() == wanted));
        let preferences: [&dyn Fn(&Job) -> bool; 2] = [&|job| job.id == wanted, &|job| job.done_at.is_none()];
        for preferred in preferences {
            if found.iter().any(preferred) {
                found.retain(preferred);
            }
        }
        if found.len() > 1 {
            let ids: Vec<_> = found.iter().take(10).map(|job| job.id.as_str()).collect();
            return refuse(format!("{} jobs have that name; give an id: {}", found.len(), ids.join(", ")));
        }
        found.pop().map_or_else(|| refuse(format!("there is no job `{}`; list the jobs", shorten(&wanted, 100))), Ok)
    }

    /// `by` is the turn that asks, if one does.
    pub(crate) async fn change(&mut self, mut job: Job, change: Change, by: Option<&Scope>) -> Result<Job> {
        match change {
            Change::Remove => {
                if let Some(file) = job.file() {
                    return refuse(format!("`{}` comes from {file}; remove it there", job.spec.name));
                }
                self.stop_runs(&job, by).await?;
                self.db.delete_job(&job.id).await?;
                return Ok(Job { next_run: None, ..job });
            }
            Change::Enable if job.done_at.is_some() => {
                return refuse(format!("`{}` was a one-off job and is over; run it, or add another", job.spec.name));
            }
            Change::Enable if job.enabled && (job.failures == 0 || job.is_due(self.now)) => {}
            Change::Enable | Change::Disable => {
                job.enabled = change == Change::Enable;
                if !job.enabled {
                    self.stop_runs(&job, by).await?;
                }
                job.failures = 0;
                job.plan(job.schedule.first(self.now), self.now);
            }
        }
        self.db.save_job(&job).await?;
        Ok(job)
    }

    /// A removed job is still found by its id.
    pub(crate) async fn history(&mut self, job: Option<&str>, limit: u32) -> Result<Vec<Run>> {
        let runs = self.db.runs(job, limit).await?;
        let Some(wanted) = job.filter(|_| runs.is_empty()) else { return Ok(runs) };
        let job = self.find(wanted, |_| true).await?;
        Ok(self.db.runs(Some(&job.id), limit).await?)
    }
}
