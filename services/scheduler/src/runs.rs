//! Starting runs, and what follows from how they end.

use bus::scheduler::{Run, RunOutcome};
use chrono::{SubsecRound, TimeDelta};
use domain::{Time, event::WakeOutcome};
use service::{Event, Happening, WakeKind};

use crate::{
    alerts,
    job::Job,
    ledger::{Ledger, Result, refuse},
    schedule::{Schedule, local},
};

/// How late a recurring turn may still start.
const GRACE: TimeDelta = TimeDelta::hours(2);
const GIVEN_UP_AFTER: TimeDelta = TimeDelta::days(1);
const FAILURES_TO_ALERT: u32 = 2;
/// The least wait after one failure in a row, after two, and so on.
const BACKOFF_SECONDS: [i64; 7] = [0, 30, 60, 300, 900, 3600, 6 * 3600];
/// A clock set back further than this was wrong, rather than a little fast.
const LARGEST_CORRECTION: TimeDelta = TimeDelta::hours(3);

impl Ledger {
    /// Moves every due job on, and queues its wake in the same transaction.
    pub(crate) async fn fire_due(&mut self) -> Result<()> {
        for mut job in self.db.due_jobs(self.now).await? {
            let Some(first) = job.next_run else { continue };
            let due = job.schedule.latest(first, self.now);
            let active = job.schedule.is_active(self.now);
            let stale = job.schedule.repeats() && job.kind() != WakeKind::Reminder && self.now - due > GRACE;
            if stale || due > first {
                let until = local(self.now, job.zone);
                let reason = format!("the scheduler did not run from then until {until}");
                self.record(&mut job, first, RunOutcome::Missed, reason).await?;
            }
            if active && !stale {
                if self.is_running(&job).await? {
                    self.skip(&mut job, due).await?;
                } else {
                    self.start(&mut job, due, false).await?;
                }
            }
            job.done_at = (!job.schedule.repeats()).then_some(self.now);
            job.plan(job.schedule.next(due, self.now), self.now);
            self.db.save_job(&job).await?;
        }
        Ok(())
    }

    pub(crate) async fn run_now(&mut self, mut job: Job) -> Result<Run> {
        if self.is_running(&job).await? {
            return refuse(format!("`{}` is running now, and a job never overlaps itself", job.spec.name));
        }
        let run = self.start(&mut job, self.now.trunc_subsecs(0), true).await?;
        self.db.save_job(&job).await?;
        Ok(run)
    }

    /// Events may be repeated, and alerts end too: only a run that is still open is of interest.
    pub(crate) async fn take_event(&mut self, event: Event) -> Result<()> {
        let Happening::WakeEnded { wake, outcome, reason, turn, .. } = event.what else { return Ok(()) };
        let Some(run) = self.db.run(&wake).await?.filter(|run| run.ended.is_none()) else { return Ok(()) };
        let outcome = match outcome {
            WakeOutcome::Sent => RunOutcome::Sent,
            WakeOutcome::Quiet => RunOutcome::Quiet,
            WakeOutcome::Failed => RunOutcome::Failed,
            WakeOutcome::Refused => RunOutcome::Refused,
        };
        let run = Run { outcome, reason, turn, ended: Some(event.at), ..run };
        self.db.save_run(&run).await?;
        let Some(mut job) = self.db.job(&run.job).await? else { return Ok(()) };
        if matches!(outcome, RunOutcome::Failed | RunOutcome::Refused) {
            self.count_failure(&mut job, &run).await?;
        } else {
            job.failures = 0;
        }
        Ok(self.db.save_job(&job).await?)
    }

    /// Keeps the plans right after the clock was set back: `by` so much just now, or by who knows what while down.
    pub(crate) async fn follow_clock(&mut self, by: TimeDelta) -> Result<()> {
        for mut job in self.db.jobs().await? {
            let Some(planned) = job.next_run else { continue };
            let ahead = job.planned_at - self.now;
            let next = match job.schedule {
                Schedule::Every { .. } if by.max(ahead) > TimeDelta::zero() => {
                    Some((planned - by.max(ahead)).round_subsecs(0))
                }
                Schedule::Cron { .. } if by.max(ahead) > LARGEST_CORRECTION => job.schedule.first(self.now),
                _ => continue,
            };
            job.plan(next, self.now);
            self.db.save_job(&job).await?;
        }
        Ok(())
    }

    async fn count_failure(&mut self, job: &mut Job, run: &Run) -> Result<()> {
        job.failures += 1;
        if job.failures == if job.schedule.repeats() { FAILURES_TO_ALERT } else { 1 } {
            self.db.queue_wake(&alerts::job_failed(job, run, &self.config), false).await?;
        }
        let step = (job.failures as usize).min(BACKOFF_SECONDS.len()) - 1;
        let rested = self.now + TimeDelta::seconds(BACKOFF_SECONDS[step]);
        if let Some(planned) = job.next_run.filter(|&planned| step > 0 && job.schedule.repeats() && planned < rested) {
            job.plan(job.schedule.next(planned, rested), self.now);
        }
        Ok(())
    }

    async fn is_running(&mut self, job: &Job) -> Result<bool> {
        let Some(run) = self.db.running(&job.id).await? else { return Ok(false) };
        if (self.now - run.started).abs() < GIVEN_UP_AFTER {
            return Ok(true);
        }
        let reason = "the core did not report its end within a day".into();
        self.db.save_run(&Run { outcome: RunOutcome::Unknown, reason, ..run }).await?;
        Ok(false)
    }

    async fn start(&mut self, job: &mut Job, due: Time, by_hand: bool) -> Result<Run> {
        let run = self.record(job, due, RunOutcome::Running, String::new()).await?;
        let was_due = (!by_hand).then_some(due);
        self.db.queue_wake(&job.wake(run.id.clone(), was_due), by_hand).await?;
        Ok(run)
    }

    /// One line stands for all the times that one long run covers, so that they do not push out the history.
    async fn skip(&mut self, job: &mut Job, due: Time) -> Result<()> {
        match self.db.runs(Some(&job.id), 1).await?.pop().filter(|run| run.outcome == RunOutcome::Skipped) {
            Some(run) => Ok(self.db.save_run(&Run { ended: Some(self.now), ..run }).await?),
            None => self.record(job, due, RunOutcome::Skipped, "the run before had not ended".into()).await.map(drop),
        }
    }

    pub(crate) async fn record(
        &mut self,
        job: &mut Job,
        due: Time,
        outcome: RunOutcome,
        reason: String,
    ) -> Result<Run> {
        job.runs += 1;
        let run = Run {
            id: format!("{}-{}-{}", job.id, due.timestamp(), job.runs),
            job: job.id.clone(),
            name: job.spec.name.clone(),
            due,
            started: self.now,
            ended: (outcome != RunOutcome::Running).then_some(self.now),
            outcome,
            reason,
            turn: None,
        };
        self.db.save_run(&run).await?;
        Ok(run)
    }
}
