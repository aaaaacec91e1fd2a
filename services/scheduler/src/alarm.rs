//! Waits for a time on the wall clock, and notices when that clock is set back.

use std::time::{Duration, Instant};

use chrono::{TimeDelta, Utc};
use domain::Time;
use tokio::sync::{Notify, OwnedRwLockWriteGuard};
use tokio_cron_scheduler::{Job, JobScheduler, JobSchedulerError, MetaDataStorage};

/// Sleeping follows the monotonic clock, which knows nothing of jumps or of a suspended machine.
const GLANCE: Duration = Duration::from_secs(10);
/// How often tokio-cron-scheduler looks at its jobs.
const TICK: Duration = Duration::from_millis(500);
/// Less than this is the usual work of NTP.
const JUMP: TimeDelta = TimeDelta::seconds(2);

pub(crate) struct Alarm {
    ticker: Option<JobScheduler>,
    /// While this is held, the ticker waits for its store instead of polling it.
    brake: Option<OwnedRwLockWriteGuard<Box<dyn MetaDataStorage + Send + Sync>>>,
    seen: (Instant, Time),
}

impl Alarm {
    pub(crate) fn new() -> Self {
        Self { ticker: None, brake: None, seen: (Instant::now(), Utc::now()) }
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
        while self.setback().is_none() {
            self.seen = (Instant::now(), Utc::now());
            let left = due.map_or(Duration::MAX, |due| (due - Utc::now()).to_std().unwrap_or_default());
            if left.is_zero() {
                break;
            }
            if left <= TICK {
                return self.ring_in(left).await;
            }
            if tokio::time::timeout((left - TICK).min(GLANCE), changed.notified()).await.is_ok() {
                break;
            }
        }
        Ok(())
    }

    /// The ticker runs only for the last tick before a job, which also puts that tick on the job's second.
    async fn ring_in(&mut self, left: Duration) -> Result<(), JobSchedulerError> {
        let ticker = match &self.ticker {
            Some(ticker) => ticker,
            None => {
                let ticker = JobScheduler::new_with_channel_size(8).await?;
                ticker.start().await?;
                self.ticker.insert(ticker)
            }
        };
        self.brake = None;
        let (ring, mut rung) = tokio::sync::mpsc::channel(1);
        // It rounds the time down to a second, so aim at the middle of the right one.
        let job = Job::new_one_shot(left + TICK, move |_, _| {
            let _ = ring.try_send(());
        })?;
        // A clock that is set back right now would keep it from ringing.
        let ringing = tokio::time::timeout(4 * TICK, async {
            ticker.add(job).await?;
            rung.recv().await;
            Ok(())
        });
        let outcome = ringing.await.unwrap_or(Ok(()));
        self.brake = Some(ticker.context.metadata_storage.clone().write_owned().await);
        outcome
    }
}
