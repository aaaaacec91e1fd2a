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
    job::{Job, MAX_GUEST_JOBS, MAX_JOBS, Origin},
    rights::{may_read, may_touch},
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
    /// Adding a job that exists already changes nothing. With no name of its own, it is named after its words.
    pub(crate) async fn add(&mut self, mut spec: JobSpec, origin: Origin) -> Result<Job> {
        let id = loop {
            let id = domain::text::head(&bus::join::random_id(), 8).to_owned();
            if self.db.job(&id).await?.is_none() {
                break id;
            }
        };
        let is_unnamed = spec.name.trim().is_empty() && origin != Origin::Terminal;
        if is_unnamed {
            spec.name =
                shorten(spec.text.iter().chain(&spec.message).find(|it| !it.trim().is_empty()).map_or("", |it| it), 60);
        }
        let mut job = Job::new(id, origin, spec, &self.config, self.now).map_err(Error::Refused)?;
        job.follow_reader(&self.config);
        self.check_has_a_future(&job)?;
        let rivals = self.rivals(job.creator()).await?;
        if let Some(twin) = rivals.iter().find(|it| (is_unnamed || it.is_called(&job.spec.name)) && is_twin(it, &job)) {
            return Ok(twin.clone());
        } else if is_unnamed {
            job.spec.name = free_name(&job.spec.name, &rivals);
        } else if let Some(other) = rivals.iter().find(|other| other.is_called(&job.spec.name)) {
            let how = if job.creator().is_some() { "the action update" } else { "`llmagent cron edit`" };
            let Job { id, spec, .. } = other;
            return refuse(format!(
                "there is a job `{}` already ({id}); change it with {how}, or choose another name",
                spec.name
            ));
        }
        if self.db.count_jobs(None).await? >= MAX_JOBS {
            return refuse(format!("there are {MAX_JOBS} jobs, which is the limit; remove some"));
        }
        self.db.save_job(&job).await?;
        Ok(job)
    }

    /// Brings a reminder once more. No limit refuses it, since its reader has been promised it; past one, it takes the
    /// place of the same reminder that waits already.
    pub(crate) async fn postpone(&mut self, code: &str, spec: JobSpec, scope: Box<Scope>) -> Result<()> {
        let id = code.to_lowercase();
        if self.db.job(&id).await?.is_some() {
            return Ok(());
        }
        let mut rivals = self.rivals(Some(&scope)).await?;
        let is_full = self.db.count_jobs(None).await? >= MAX_JOBS
            || (!scope.owner && self.db.count_jobs(Some(&scope)).await? >= MAX_GUEST_JOBS);
        let is_same = |job: &Job| {
            job.spec.at.is_some()
                && job.spec.text == spec.text
                && job.creator().is_some_and(|it| scope.is_same_person(it))
        };
        if let Some(at) = rivals.iter().position(is_same).filter(|_| is_full) {
            // Not deleted, so that a repeat of its event does not bring it back.
            self.db.save_job(&Job { removed_at: Some(self.now), next_run: None, ..rivals.remove(at) }).await?;
        }
        let name = free_name(&shorten(&spec.name, 90), &rivals);
        match Job::new(id, Origin::Chat(scope), JobSpec { name, ..spec }, &self.config, self.now) {
            Ok(job) => self.db.save_job(&job).await?,
            // The reason may quote the reminder, and an error would hold up every later event.
            Err(_) => tracing::error!(code, "a postponed reminder is not a valid job"),
        }
        Ok(())
    }

    pub(crate) fn check_has_a_future(&self, job: &Job) -> Result<()> {
        let now = local(self.now, job.zone);
        match job.schedule {
            Schedule::At { time } if time < self.now - PUNCTUAL => {
                refuse(format!("{} is past: it is now {now}", local(time, job.zone)))
            }
            _ if job.done_at.is_some() => refuse(format!(
                "it would never run ({}): it is now {now}; check `until` and `count`",
                job.summary().schedule
            )),
            _ => Ok(()),
        }
    }

    /// The jobs whose names one of this maker's must not have. No maker: the terminal. Nobody learns of a name that
    /// they could not list.
    pub(crate) async fn rivals(&mut self, maker: Option<&Scope>) -> Result<Vec<Job>> {
        let is_known = |job: &Job| match maker {
            Some(maker) => may_touch(job, maker) && may_read(job, maker),
            None => job.creator().is_none_or(|creator| creator.owner),
        };
        Ok(self.jobs().await?.into_iter().filter(|job| job.done_at.is_none() && is_known(job)).collect())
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
                    let name = &job.spec.name;
                    return refuse(format!("`{name}` comes from {file}; disable it here, or remove it there"));
                }
                self.stop_runs(&job, by).await?;
                self.db.delete_job(&job.id).await?;
                return Ok(Job { next_run: None, ..job });
            }
            Change::Enable if job.done_at.is_some() => {
                return refuse(format!("`{}` is over; run it, or give it a new time", job.spec.name));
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

/// Whether both would do the same, at the same times, in the same place.
fn is_twin(one: &Job, other: &Job) -> bool {
    let deed = |job: &Job| {
        let JobSpec { message, text, to, agent, model, tools, silent, count, tz, .. } = job.spec.clone();
        let maker = job.creator().map(|it| (it.chat.clone(), it.agent.clone(), it.filed_under().to_owned()));
        (message, text, to, agent, model, tools, silent, count, tz, job.enabled, maker)
    };
    // A delay names another instant each time it is read.
    let same_end = one.until == other.until || one.spec.until == other.spec.until;
    one.schedule == other.schedule && same_end && deed(one) == deed(other)
}

fn free_name(wanted: &str, rivals: &[Job]) -> String {
    let taken: std::collections::HashSet<_> = rivals.iter().map(|job| job.spec.name.to_lowercase()).collect();
    let mut names = [wanted.to_owned()].into_iter().chain((2..).map(|number| format!("{wanted} {number}")));
    names.find(|name| !taken.contains(&name.to_lowercase())).unwrap_or_default()
}
