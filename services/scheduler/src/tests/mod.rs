//! The scheduler's rules on a controlled clock, over its real database.

mod bounds;
mod clocks;
mod editing;
mod failures;
mod file;
mod results;
mod rights;
mod stopping;

use std::sync::Arc;

use bus::{
    scheduler::{JobEdit, JobSpec, RunOutcome},
    slices,
};
use domain::{
    Time,
    event::{WakeFailure, WakeOutcome},
};
use serde_json::Value;
use service::{Event, Happening, Wake};

use crate::{
    job::{Job, Origin},
    ledger::Ledger,
    store::Store,
};

/// `2027-03-27 08:30`, in UTC.
fn utc(text: &str) -> Time {
    format!("{text}:00Z").parse().unwrap()
}

struct World {
    store: Store,
    config: slices::Scheduler,
    now: Time,
    state: tempfile::TempDir,
}

impl World {
    async fn at(now: &str) -> Self {
        let state = tempfile::tempdir().unwrap();
        let config = slices::Scheduler {
            timezone: "Europe/Berlin".into(),
            agents: vec!["main".into(), "family".into()],
            default_agent: "main".into(),
            contacts: vec!["me".into(), "anna".into()],
            ..slices::Scheduler::default()
        };
        Self { store: Store::open(state.path()).await.unwrap(), config, now: utc(now), state }
    }

    async fn restart(&mut self) {
        self.store = Store::open(self.state.path()).await.unwrap();
    }

    async fn step<T>(&self, work: impl AsyncFnOnce(&mut Ledger) -> crate::Result<T>) -> Result<T, String> {
        let db = self.store.begin().await.unwrap();
        let mut ledger = Ledger { db, config: Arc::new(self.config.clone()), now: self.now };
        let result = work(&mut ledger).await.map_err(|error| error.to_string())?;
        ledger.db.commit().await.unwrap();
        Ok(result)
    }

    /// Adds the job `job`, unless `spec` names it otherwise.
    async fn add(&self, spec: Value) -> Result<Job, String> {
        let mut spec: JobSpec = serde_json::from_value(spec).unwrap();
        spec.name = if spec.name.is_empty() { "job".into() } else { spec.name };
        self.step(async |ledger| ledger.add(spec, Origin::Terminal).await).await
    }

    async fn edit(&self, name: &str, edit: Value) -> Result<Job, String> {
        let (job, edit) = (self.job(name).await, serde_json::from_value::<JobEdit>(edit).unwrap());
        self.step(async |ledger| ledger.edit(job, edit, None).await).await
    }

    async fn job(&self, name: &str) -> Job {
        self.step(async |ledger| ledger.find(name, |_| true).await).await.unwrap()
    }

    /// Returns the file's problem.
    async fn apply(&mut self, jobs_file: &str) -> Option<String> {
        self.config.jobs_file = jobs_file.into();
        let applying = self.step(async |ledger| {
            let problem = ledger.apply_config().await?;
            ledger.alert_to_file(problem.as_deref()).await.map(|()| problem)
        });
        applying.await.unwrap()
    }

    /// Sets the clock, and returns what the core is handed then.
    async fn fire_at(&mut self, now: Time) -> Vec<Wake> {
        self.now = now;
        let firing = self.step(async |ledger| {
            ledger.fire_due().await?;
            let wakes = ledger.db.queued_wakes(false).await?;
            for wake in &wakes {
                ledger.db.unqueue_wake(&wake.id).await?;
            }
            Ok(wakes)
        });
        firing.await.unwrap()
    }

    async fn end(&self, wake: &Wake, outcome: WakeOutcome) {
        self.report(wake, outcome, None).await;
    }

    async fn report(&self, wake: &Wake, outcome: WakeOutcome, failure: Option<WakeFailure>) {
        let source = "scheduler".into();
        let reason = "the key was refused".into();
        let what =
            Happening::WakeEnded { source, wake: wake.id.clone(), outcome, failure, reason, turn: None, result: None };
        self.step(async |ledger| ledger.take_event(Event { id: 1, at: self.now, what }).await).await.unwrap();
    }

    /// Lets the time pass with every run ending so, and returns each wake with its time.
    async fn live_until(&mut self, end: &str, outcome: WakeOutcome) -> Vec<(Time, Wake)> {
        let mut fired = Vec::new();
        loop {
            let due = self.store.begin().await.unwrap().next_due().await.unwrap();
            let Some(due) = due.filter(|&due| due <= utc(end)) else { break };
            for wake in self.fire_at(due.max(self.now)).await {
                self.end(&wake, outcome).await;
                fired.push((self.now, wake));
            }
        }
        self.now = utc(end);
        fired
    }

    /// The day, hour and minute of each run until `end`.
    async fn times_until(&mut self, end: &str) -> Vec<String> {
        let fired = self.live_until(end, WakeOutcome::Sent).await;
        let runs = fired.iter().filter(|(_, wake)| wake.kind != service::WakeKind::Stop);
        runs.map(|(time, _)| time.format("%d %H:%M").to_string()).collect()
    }

    /// The oldest first.
    async fn history(&self, job: &str) -> Vec<RunOutcome> {
        let runs = self.step(async |ledger| ledger.history(Some(job), 1000).await).await.unwrap();
        runs.iter().rev().map(|run| run.outcome).collect()
    }
}
