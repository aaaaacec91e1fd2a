//! Brings the stored jobs in line with `jobs.yaml` and the config, keeping the state of those that stay.

use std::collections::HashMap;

use bus::{
    scheduler::{JobSpec, RunOutcome},
    slices,
};
use chrono::{SubsecRound, TimeDelta};
use domain::Time;

use crate::{
    alerts,
    job::{Job, Origin},
    jobs_file,
    ledger::{Ledger, PUNCTUAL, Result},
    schedule::Schedule,
};

/// A one-off time that is older than this when the file first shows it is a leftover.
const LEFTOVER: TimeDelta = TimeDelta::days(1);
/// An editor may leave the file empty for this long, which must not stop a run.
const EMPTY_WHILE_SAVED: TimeDelta = TimeDelta::seconds(1);

impl Ledger {
    /// Returns what is wrong with `jobs.yaml`.
    pub(crate) async fn apply_config(&mut self) -> Result<Option<String>> {
        let (file, problem) = match jobs_file::read(&self.config, self.now) {
            Ok(jobs) => (jobs, None),
            Err(problem) => (Vec::new(), Some(problem)),
        };
        let mut stored: HashMap<_, _> = self.db.jobs().await?.into_iter().map(|job| (job.id.clone(), job)).collect();
        let config = self.config.clone();
        let beats: Vec<_> = config.heartbeats.iter().map(|beat| Job::heartbeat(beat, &config, self.now)).collect();
        for declared in file.into_iter().chain(beats) {
            let old = stored.remove(&declared.id);
            let mut job = match &old {
                Some(old) => carried_over(old, with_edits(old, declared, &config), self.now),
                None => declared,
            };
            if old.as_ref().is_none_or(|old| old.schedule != job.schedule) {
                self.pass_over_leftover(&mut job).await?;
            }
            if !job.enabled && old.as_ref().is_some_and(|old| old.enabled) {
                self.stop_runs(&job, None).await?;
            }
            if old.as_ref() != Some(&job) {
                self.db.save_job(&job).await?;
            }
        }
        for mut job in stored.into_values().filter(|job| job.removed_at.is_none()) {
            let is_renamed = job.follow_reader(&config);
            if job.file().is_some() && !(job.origin == Origin::File && problem.is_some()) {
                // The plan is kept, in case the job comes straight back.
                (job.removed_at, job.kept_plan) = (Some(self.now), job.next_run.take());
                if job.origin == Origin::File && config.jobs_file.trim().is_empty() {
                    job.stop_at = Some((self.now + EMPTY_WHILE_SAVED).round_subsecs(0));
                } else {
                    self.stop_runs(&job, None).await?;
                }
            } else if job.follow_home_zone(&config) {
                if matches!(job.schedule, Schedule::Cron { .. } | Schedule::Days { .. }) && !job.is_due(self.now) {
                    job.plan(job.schedule.first(self.now), self.now);
                }
            } else if !is_renamed {
                continue;
            }
            self.db.save_job(&job).await?;
        }
        Ok(problem)
    }

    /// Tells the owner once, until the file has been good again.
    pub(crate) async fn alert_to_file(&mut self, problem: Option<&str>) -> Result<()> {
        if let (true, Some(problem)) = (self.db.set_alerted("jobs.yaml", problem.is_some()).await?, problem) {
            self.db.queue_wake(&alerts::bad_file(problem, self.config.language), false).await?;
        }
        Ok(())
    }

    /// Tells the owner once of each.
    pub(crate) async fn alert_to_unreadable(&mut self, jobs: &[String]) -> Result<()> {
        for id in jobs {
            if self.db.set_alerted(&format!("job {id}"), true).await? {
                self.db.queue_wake(&alerts::unreadable_job(id, self.config.language), false).await?;
            }
        }
        Ok(())
    }

    async fn pass_over_leftover(&mut self, job: &mut Job) -> Result<()> {
        if let Some(due) = job.next_run.filter(|&due| !job.schedule.repeats() && self.now - due > LEFTOVER) {
            let reason = "its time was long past when jobs.yaml first showed it".into();
            self.record(job, due, RunOutcome::Missed, reason).await?;
            (job.done_at, job.next_run) = (Some(self.now), None);
        }
        Ok(())
    }
}

/// The file's job, or what it has been edited into if its entry is still the same. `enabled` has its own rule.
fn with_edits(old: &Job, declared: Job, config: &slices::Scheduler) -> Job {
    let disabled = declared.spec.disabled;
    if old.edited_from.clone().is_none_or(|entry| JobSpec { disabled, ..entry } != declared.spec) {
        return declared;
    }
    let spec = JobSpec { disabled, ..old.spec.clone() };
    let mut job = Job { spec, enabled: !disabled, removed_at: None, kept_plan: None, stop_at: None, ..old.clone() };
    job.follow_home_zone(config);
    job
}

/// `declared`, with as much of the state of `old` as still applies.
pub(crate) fn carried_over(old: &Job, declared: Job, now: Time) -> Job {
    let (was, is) = (&old.spec, &declared.spec);
    // `at: 40m` names another instant each time it is read, and so may `from` and `until`.
    let same_start = (is.at.is_some() || is.from.is_some())
        && [&was.at, &was.from, &was.cron, &was.every, &was.tz] == [&is.at, &is.from, &is.cron, &is.every, &is.tz];
    let mut schedule = if same_start { old.schedule.clone() } else { declared.schedule.clone() };
    schedule.move_to(declared.zone);
    let until =
        if is.until.is_some() && (&was.until, &was.tz) == (&is.until, &is.tz) { old.until } else { declared.until };
    let same_schedule = schedule == old.schedule;
    let same_count = was.count == is.count;
    let same_audience = (&was.to, &was.agent) == (&is.to, &is.agent);
    let mut job = Job {
        schedule,
        until,
        counted: if same_count { old.counted } else { 0 },
        results: if same_audience { old.results.clone() } else { Vec::new() },
        enabled: if was.disabled == is.disabled { old.enabled } else { declared.enabled },
        done_at: old.done_at.filter(|_| same_schedule && same_count && until == old.until),
        runs: old.runs,
        failures: if was == is { old.failures } else { 0 },
        ..declared
    };
    let planned = old.next_run.or(old.kept_plan.filter(|&planned| planned > now - PUNCTUAL));
    let backed_off = old.failures > job.failures;
    // An edit does not use up a run that is due.
    let keeps_plan = (same_schedule && !backed_off) || (old.is_due(now) && job.schedule.repeats());
    match planned.filter(|_| keeps_plan) {
        Some(planned) => job.plan(Some(planned), old.planned_at),
        None if same_schedule && !job.enabled => job.plan(None, old.planned_at),
        None => job.plan(job.schedule.first(now), now),
    }
    job
}
