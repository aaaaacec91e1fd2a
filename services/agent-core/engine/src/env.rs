//! What every part may know: the time, the settings, and how this process runs.

use std::{sync::Arc, time::Duration};

use domain::{Settings, Time};
use tokio::sync::watch;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::ports::{Clock, Telemetry};

/// Tokio's clock stands still while the machine sleeps, so a wait for a date looks at the date this often.
const GLANCE: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub(crate) struct Env {
    pub(crate) clock: Arc<dyn Clock>,
    pub(crate) settings: watch::Receiver<Arc<Settings>>,
    pub(crate) telemetry: Arc<dyn Telemetry>,
    /// The stack serves one terminal command: older work waits, and no messenger is called.
    pub(crate) one_command: bool,
    pub(crate) stopping: CancellationToken,
    /// Work that should not be cut off by an orderly stop.
    pub(crate) effects: TaskTracker,
}

impl Env {
    pub(crate) fn now(&self) -> Time {
        self.clock.now()
    }

    /// None: that time has come.
    pub(crate) fn until(&self, time: Time) -> Option<Duration> {
        (time - self.now()).to_std().ok().filter(|left| !left.is_zero())
    }

    pub(crate) async fn sleep_until(&self, time: Time) {
        while let Some(left) = self.until(time) {
            tokio::time::sleep(left.min(GLANCE)).await;
        }
    }

    /// The machine's sleep counts towards it, and a clock that is set back does not lengthen it.
    pub(crate) async fn pause(&self, length: Duration) {
        let _ = tokio::time::timeout(length, self.sleep_until(self.now() + length)).await;
    }

    pub(crate) fn since(&self, time: Time) -> Duration {
        (self.now() - time).to_std().unwrap_or_default()
    }

    pub(crate) fn settings(&self) -> Arc<Settings> {
        self.settings.borrow().clone()
    }
}
