//! Waits for a time on the wall clock, and notices when that clock is set back.

use std::time::{Duration, Instant};

use chrono::{TimeDelta, Utc};
use domain::Time;
use tokio::sync::{Notify, mpsc};
use tokio_cron_scheduler::{Job, JobScheduler, JobSchedulerError};

/// How often the clock is checked for having been set back.
const GLANCE: Duration = Duration::from_secs(10);
/// Less than this is the usual work of NTP.
const JUMP: TimeDelta = TimeDelta::seconds(2);

pub(crate) struct Alarm {
    /// Started with the first job, since it polls twice a second.
    ticker: Option<JobScheduler>,
    seen: (Instant, Time),
}

impl Alarm {
    pub(crate) fn new() -> Self {
        Self { ticker: None, seen: (Instant::now(), Utc::now()) }
    }

    /// How far the clock has been set back since this last returned something.
    pub(crate) fn take_setback(&mut self) -> Option<TimeDelta> {
        let setback = self.setback();
        self.seen = (Instant::now(), Utc::now());
        setback
    }

    fn setback(&self) -> Option<TimeDelta> {
        let expected = self.seen.1 + self.seen.0.elapsed();
        Some(expected - Utc::now()).filter(|&by| by > JUMP)
    }

    /// Returns when `due` has come, the clock was set back or `changed` is notified; the caller looks what is due.
    pub(crate) async fn wait(&mut self, due: Option<Time>, changed: &Notify) -> Result<(), JobSchedulerError> {
        let Some(due) = due else {
            self.unless_set_back(changed.notified()).await;
            return Ok(());
        };
        let now = Utc::now();
        if due <= now {
            return Ok(());
        }
        // The ticker counts in whole seconds, from the start of the present one.
        let left = Duration::from_secs(due.timestamp().abs_diff(now.timestamp()));
        let (ring, mut rung) = mpsc::channel(1);
        let job = Job::new_one_shot(left, move |_, _| {
            let _ = ring.try_send(());
        })?;
        let ticker = self.ticker().await?;
        let job = ticker.add(job).await?;
        self.unless_set_back(async {
            tokio::select! {
                _ = rung.recv() => {}
                () = changed.notified() => {}
            }
        })
        .await;
        ticker.remove(&job).await
    }

    async fn unless_set_back(&mut self, waiting: impl Future<Output = ()>) {
        let mut waiting = std::pin::pin!(waiting);
        while self.setback().is_none() {
            self.seen = (Instant::now(), Utc::now());
            if tokio::time::timeout(GLANCE, &mut waiting).await.is_ok() {
                return;
            }
        }
    }

    async fn ticker(&mut self) -> Result<JobScheduler, JobSchedulerError> {
        if let Some(ticker) = &self.ticker {
            return Ok(ticker.clone());
        }
        let ticker = JobScheduler::new().await?;
        ticker.start().await?;
        Ok(self.ticker.insert(ticker).clone())
    }
}
