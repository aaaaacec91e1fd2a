//! Starting runs, and what follows from how they end.

use bus::scheduler::{JobSpec, Run, RunOutcome};
use chrono::{SubsecRound, TimeDelta};
use domain::{
    Time,
    event::{WakeFailure, WakeOutcome},
    inbound::RunResult,
};
use service::{Event, Happening, Scope, Wake, WakeKind};

use crate::{
    alerts,
    job::Job,
    ledger::{Ledger, Result, refuse},
    schedule::{Schedule, local},
};

/// How late a recurring turn may still start.
const GRACE: TimeDelta = TimeDelta::hours(2);
const GIVEN_UP_AFTER: TimeDelta = TimeDelta::days(1);
/// The core remembers a run for longer, so within this time it never takes one for new.
const HANDED_AGAIN_FOR: TimeDelta = TimeDelta::days(28);
const FAILURES_TO_ALERT: u32 = 2;
/// The least wait after one failure in a row, after two, and so on.
const BACKOFF_SECONDS: [i64; 7] = [0, 30, 60, 300, 900, 3600, 6 * 3600];
/// A clock set back further than this was wrong, rather than a little fast.
const LARGEST_CORRECTION: TimeDelta = TimeDelta::hours(3);

impl Ledger {
    /// Moves every due job on, and queues its wake in the same transaction.
    pub(crate) async fn fire_due(&mut self) -> Result<()> {
        for mut job in self.db.due_jobs(self.now).await? {
            if job.stop_at.take().is_some() {
                self.stop_runs(&job, None).await?;
                self.db.save_job(&job).await?;
            }
            let Some(first) = job.next_run else { continue };
            let due = job.schedule.latest(first, job.until.map_or(self.now, |until| until.clamp(first, self.now)));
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
                    job.counted += u32::from(job.spec.count.is_some());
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

    /// Queues each open run once more. The core takes one that it lacks, as after a restore, and says so if one is over.
    pub(crate) async fn hand_over_open_runs(&mut self) -> Result<()> {
        for run in self.db.open_runs(None).await? {
            let job = self.db.job(&run.job).await?.filter(|job| job.removed_at.is_none());
            match job.filter(|_| self.now - run.started < HANDED_AGAIN_FOR) {
                Some(job) => self.db.queue_wake(&job.wake(run.id, Some(run.due)), false).await?,
                None => drop(self.is_still_open(run).await?),
            }
        }
        Ok(())
    }

    /// Ends what a job that is removed or disabled has set going. The turn `by`, if it is the job's own, may finish.
    pub(crate) async fn stop_runs(&mut self, job: &Job, by: Option<&Scope>) -> Result<()> {
        for run in self.db.open_runs(Some(&job.id)).await? {
            if self.db.is_queued(&run.id).await? {
                self.db.unqueue_wake(&run.id).await?;
                self.db.save_run(&Run { outcome: RunOutcome::Stopped, ended: Some(self.now), ..run }).await?;
            }
        }
        if job.runs > 0 {
            let (id, job) = (bus::join::random_id(), Some(job.id.clone()));
            let stop = Wake { id, kind: WakeKind::Stop, job, creator: by.cloned(), ..Wake::default() };
            self.db.queue_wake(&stop, true).await?;
        }
        Ok(())
    }

    /// Events may be repeated, and alerts end too: only the first end of a run counts, and the loss of its message.
    pub(crate) async fn take_event(&mut self, event: Event) -> Result<()> {
        if let Happening::Postponed { code, name, text, until, scope, .. } = event.what {
            let spec = JobSpec { name, text: Some(text), at: Some(until.to_rfc3339()), ..JobSpec::default() };
            return self.postpone(&code, spec, scope).await;
        }
        let Happening::WakeEnded { wake, outcome, failure, reason, turn, result, .. } = event.what else {
            return Ok(());
        };
        let Some(run) = self.db.run(&wake).await? else { return Ok(()) };
        let outcome = match (outcome, failure) {
            (_, Some(WakeFailure::Stopped)) => RunOutcome::Stopped,
            (_, Some(WakeFailure::Unknown)) => RunOutcome::Unknown,
            (WakeOutcome::Sent, _) => RunOutcome::Sent,
            (WakeOutcome::Quiet, _) => RunOutcome::Quiet,
            (WakeOutcome::Failed, _) => RunOutcome::Failed,
            (WakeOutcome::Refused, _) => RunOutcome::Refused,
        };
        let went_well = |outcome| matches!(outcome, RunOutcome::Sent | RunOutcome::Quiet);
        let ended = Some(event.at);
        let run = match run.outcome {
            // A message that the turn sent on its way has failed. The reason waits for the turn's end.
            RunOutcome::Running if failure == Some(WakeFailure::Undelivered) => Run { reason, ..run },
            RunOutcome::Running if went_well(outcome) && !run.reason.is_empty() => {
                Run { outcome: RunOutcome::Failed, turn, ended, ..run }
            }
            _ if run.ended.is_none() => {
                return self.end(Run { outcome, reason, turn, ended, ..run }, result).await;
            }
            // The core has told the job's author, so no alert follows.
            before if went_well(before) && matches!(failure, Some(WakeFailure::Undelivered | WakeFailure::Stopped)) => {
                self.forget_result(&run).await?;
                Run { outcome, reason, ..run }
            }
            _ => return Ok(()),
        };
        Ok(self.db.save_run(&run).await?)
    }

    /// Its reader never got it, so the next run must not take it for told.
    async fn forget_result(&mut self, run: &Run) -> Result<()> {
        let Some(mut job) = self.db.job(&run.job).await? else { return Ok(()) };
        job.results.retain(|(id, _)| *id != run.id);
        Ok(self.db.save_job(&job).await?)
    }

    async fn end(&mut self, run: Run, result: Option<RunResult>) -> Result<()> {
        self.db.save_run(&run).await?;
        self.db.unqueue_wake(&run.id).await?;
        let Some(mut job) = self.db.job(&run.job).await? else { return Ok(()) };
        result.into_iter().for_each(|result| job.remember(&run.id, result));
        match run.outcome {
            RunOutcome::Failed | RunOutcome::Refused => self.count_failure(&mut job, &run).await?,
            RunOutcome::Sent | RunOutcome::Quiet => job.failures = 0,
            _ => {}
        }
        Ok(self.db.save_job(&job).await?)
    }

    /// Keeps the plans right after the clock was set back: `by` so much just now, or by who knows what while down.
    pub(crate) async fn follow_clock(&mut self, by: TimeDelta) -> Result<()> {
        for mut job in self.db.jobs().await? {
            let Some(planned) = job.next_run else { continue };
            let ahead = job.planned_at - self.now;
            let next = match job.schedule {
                Schedule::Every { from: None, .. } if by.max(ahead) > TimeDelta::zero() => {
                    Some((planned - by.max(ahead)).round_subsecs(0))
                }
                Schedule::Cron { .. } | Schedule::Every { .. } | Schedule::Days { .. }
                    if by.max(ahead) > LARGEST_CORRECTION =>
                {
                    job.schedule.first(self.now)
                }
                _ => continue,
            };
            job.plan(next, self.now);
            self.db.save_job(&job).await?;
        }
        Ok(())
    }

    async fn count_failure(&mut self, job: &mut Job, run: &Run) -> Result<()> {
        job.failures += 1;
        // A job that is over has no second chance.
        if job.failures == FAILURES_TO_ALERT && job.schedule.repeats() || job.failures == 1 && !job.goes_on() {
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
        let Some(run) = self.db.open_runs(Some(&job.id)).await?.pop() else { return Ok(false) };
        self.is_still_open(run).await
    }

    /// While the core has yet to take a run, another would only pile up behind it.
    async fn is_still_open(&mut self, run: Run) -> Result<bool> {
        if (self.now - run.started).abs() < GIVEN_UP_AFTER || self.db.is_queued(&run.id).await? {
            return Ok(true);
        }
        let reason = "the core did not report its end within a day".into();
        self.db.save_run(&Run { outcome: RunOutcome::Unknown, reason, ..run }).await?;
        Ok(false)
    }

    async fn start(&mut self, job: &mut Job, due: Time, by_hand: bool) -> Result<Run> {
        let run = self.record(job, due, RunOutcome::Running, String::new()).await?;
        job.forget_old_alerts(self.now);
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
