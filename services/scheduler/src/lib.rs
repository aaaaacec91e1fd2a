//! Reminders, scheduled turns and heartbeats.
//!
//! SQLite holds the truth. A due job becomes a queued wake in the transaction that moves the job on; the wake is handed
//! over until the core has it, and again until its end is known. The core runs none that it has seen. So a run fires once
//! across any crash or restore.

mod alarm;
mod alerts;
pub mod check;
mod declared;
mod edit;
mod job;
mod jobs_file;
mod ledger;
mod requests;
mod rights;
mod runs;
mod schedule;
mod store;
#[cfg(test)]
mod tests;
mod tool;

use std::{pin::pin, sync::Arc, time::Duration};

use bus::slices;
use chrono::{TimeDelta, Utc};
use domain::Time;
use service::{Event, Provider, Service, Wake};
use tokio::sync::{Mutex, Notify, watch};

use crate::{
    alarm::Alarm,
    ledger::{Ledger, Result},
    store::Store,
};

const RETRY: Duration = Duration::from_secs(5);
/// How often the core is asked about a run whose end it has not reported.
const HAND_OVER_AGAIN: TimeDelta = TimeDelta::minutes(1);

pub fn main() -> std::process::ExitCode {
    service::run("scheduler", async |service| {
        let store = Store::open(&service.state).await?;
        let config = service.config().await?;
        service::db::tell_of_loss(&service, "scheduler");
        let scheduler = Arc::new(Scheduler {
            service: service.clone(),
            store,
            config: config.clone(),
            applied: Mutex::default(),
            changed: Notify::new(),
            queued: Notify::new(),
        });
        // No request may see the jobs of an earlier `jobs.yaml`.
        drop(scheduler.ledger().await?);
        requests::serve(&scheduler).await?;
        let provider =
            Provider::new(scheduler.clone()).tool::<tool::Cron>().events(&["wakeEnded", "postponed"], take_events);
        tokio::select! {
            outcome = provider.serve(service) => outcome,
            () = scheduler.keep_time() => Ok(()),
            () = scheduler.keep_handing_over() => Ok(()),
            () = scheduler.follow(config) => Ok(()),
        }
    })
}

struct Scheduler {
    service: Service,
    store: Store,
    config: watch::Receiver<Arc<slices::Scheduler>>,
    applied: Mutex<Applied>,
    /// What is due may have changed.
    changed: Notify,
    /// What waits for the core may have changed.
    queued: Notify,
}

#[derive(Default)]
struct Applied {
    config: Option<Arc<slices::Scheduler>>,
    file_problem: Option<String>,
}

impl Scheduler {
    /// Begins a step, after applying the config if that has changed.
    async fn ledger(&self) -> Result<Ledger> {
        let mut applied = self.applied.lock().await;
        let config = self.config.borrow().clone();
        let begin =
            async || Result::Ok(Ledger { db: self.store.begin().await?, config: config.clone(), now: Utc::now() });
        if !applied.config.as_ref().is_some_and(|applied| Arc::ptr_eq(applied, &config)) {
            let mut ledger = begin().await?;
            let file_problem = ledger.apply_config().await?;
            if !self.service.private {
                ledger.alert_to_file(file_problem.as_deref()).await?;
            }
            self.commit(ledger).await?;
            self.service.pulse.problem("jobs.yaml", file_problem.clone());
            *applied = Applied { config: Some(config.clone()), file_problem };
        }
        begin().await
    }

    async fn commit(&self, ledger: Ledger) -> Result<()> {
        // Before the commit, because a cancelled call may never get past it. The next step waits for the connection.
        self.changed.notify_one();
        self.queued.notify_one();
        Ok(ledger.db.commit().await?)
    }

    async fn follow(&self, mut config: watch::Receiver<Arc<slices::Scheduler>>) {
        while config.changed().await.is_ok() {
            self.changed.notify_one();
        }
        std::future::pending().await
    }

    async fn keep_time(&self) {
        let mut alarm = Alarm::new();
        // The clock may have been set back while the service was down.
        let mut setback = Some(TimeDelta::zero());
        let mut tidied = None;
        let mut handed_again = None;
        loop {
            let outcome = async {
                if let Some(by) = alarm.take_setback() {
                    tracing::warn!(seconds = by.num_seconds(), "the clock was set back");
                    setback = Some(setback.unwrap_or_default() + by);
                }
                let mut ledger = self.ledger().await?;
                if let Some(by) = setback {
                    ledger.follow_clock(by).await?;
                }
                if tidied.replace(ledger.now.date_naive()) != Some(ledger.now.date_naive()) {
                    ledger.db.forget_old(ledger.now).await?;
                }
                let now = ledger.now;
                let again = handed_again.is_none_or(|then: Time| (now - then).abs() >= HAND_OVER_AGAIN);
                let due = self.fire(ledger, again).await?;
                (setback, handed_again) = (None, if again { Some(now) } else { handed_again });
                self.service.pulse.fault("firing", domain::phrase!("fault-jobs"), None);
                anyhow::Ok(alarm.wait(due, &self.changed).await?)
            };
            if let Err(error) = outcome.await {
                self.service.pulse.fault(
                    "firing",
                    domain::phrase!("fault-jobs"),
                    Some(format!("jobs cannot fire, and are retried: {error}")),
                );
                tokio::time::sleep(RETRY).await;
            }
        }
    }

    /// With `again`, it also hands over the open runs. Returns when there is something to do next.
    async fn fire(&self, mut ledger: Ledger, again: bool) -> Result<Option<Time>> {
        let mut due = None;
        if !self.service.private {
            if again {
                ledger.hand_over_open_runs().await?;
            }
            ledger.fire_due().await?;
            ledger.alert_to_unreadable(&self.store.unreadable_jobs()).await?;
            let open = !ledger.db.open_runs(None).await?.is_empty();
            due = ledger.db.next_due().await?.into_iter().chain(open.then_some(ledger.now + HAND_OVER_AGAIN)).min();
        }
        ledger.db.commit().await?;
        self.queued.notify_one();
        let unreadable = self.store.unreadable_jobs().join(", ");
        let problem =
            format!("these jobs cannot be read, and do not run: {unreadable}; restore a backup, or `cron remove` each");
        self.service.pulse.problem("stored jobs", (!unreadable.is_empty()).then_some(problem));
        Ok(due)
    }

    /// Apart from the rest, because it waits for as long as the core is down.
    async fn keep_handing_over(&self) {
        loop {
            let outcome = self.hand_over().await;
            let problem =
                outcome.as_ref().err().map(|error| format!("runs cannot reach the core, and are retried: {error}"));
            self.service.pulse.problem("handing over", problem);
            match outcome {
                Ok(()) => self.queued.notified().await,
                Err(_) => tokio::time::sleep(RETRY).await,
            }
        }
    }

    async fn hand_over(&self) -> anyhow::Result<()> {
        loop {
            let mut db = self.store.begin().await?;
            let wakes = db.queued_wakes(self.service.private).await?;
            db.commit().await?;
            if wakes.is_empty() {
                return Ok(());
            }
            for wake in &wakes {
                self.hand_over_while_queued(wake).await?;
            }
            let mut db = self.store.begin().await?;
            for wake in &wakes {
                db.unqueue_wake(&wake.id).await?;
            }
            db.commit().await?;
            self.service.pulse.worked("fired a job");
        }
    }

    /// Its job may be removed while the core is down.
    async fn hand_over_while_queued(&self, wake: &Wake) -> anyhow::Result<()> {
        let mut handing = pin!(self.service.wake(wake.clone()));
        loop {
            if !self.store.begin().await?.is_queued(&wake.id).await? {
                return Ok(());
            }
            tokio::select! {
                taken = &mut handing => return Ok(taken?),
                () = self.queued.notified() => {}
            }
        }
    }
}

async fn take_events(scheduler: Arc<Scheduler>, events: Vec<Event>) -> anyhow::Result<()> {
    let mut ledger = scheduler.ledger().await?;
    for event in events {
        ledger.take_event(event).await?;
    }
    Ok(scheduler.commit(ledger).await?)
}
