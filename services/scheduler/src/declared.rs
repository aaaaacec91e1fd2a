//! Brings the stored jobs in line with `jobs.yaml` and the config, keeping the state of those that stay.

use std::collections::HashMap;

use bus::scheduler::RunOutcome;
use chrono::{SubsecRound, TimeDelta};
use domain::Time;

use crate::{
    alerts,
    job::{Job, Origin, home_zone},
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
                Some(old) => carried_over(old, declared, self.now),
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
            } else if job.spec.tz.is_none() && job.zone != home_zone(&config) {
                self.move_home(&mut job);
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

    fn move_home(&self, job: &mut Job) {
        job.zone = home_zone(&self.config);
        if let Schedule::Cron { zone, .. } = &mut job.schedule {
            *zone = job.zone;
            if !job.is_due(self.now) {
                job.plan(job.schedule.first(self.now), self.now);
            }
        }
    }
}

fn carried_over(old: &Job, declared: Job, now: Time) -> Job {
    // `at: 40m` names another instant each time it is read.
    let same_instant =
        declared.spec.at.is_some() && (&old.spec.at, &old.spec.tz) == (&declared.spec.at, &declared.spec.tz);
    let schedule = if same_instant { old.schedule.clone() } else { declared.schedule.clone() };
    let same_schedule = schedule == old.schedule;
    let mut job = Job {
        schedule,
        enabled: if old.spec.disabled == declared.spec.disabled { old.enabled } else { declared.enabled },
        done_at: old.done_at.filter(|_| same_schedule),
        runs: old.runs,
        failures: if old.spec == declared.spec { old.failures } else { 0 },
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
