//! Keeps an endpoint that is down or slow from holding up every request.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// One may be only a model that was loading.
const IN_A_ROW: u32 = 2;
const REST: Duration = Duration::from_secs(30);

/// How many in a row, and when the last was.
#[derive(Default)]
pub(crate) struct Failures(Mutex<Option<(u32, Instant)>>);

impl Failures {
    pub(crate) fn note(&self, has_failed: bool) {
        let mut failures = self.0.lock();
        *failures = has_failed.then(|| (failures.map_or(1, |(count, _)| count.saturating_add(1)), Instant::now()));
    }

    pub(crate) fn call_for_rest(&self) -> bool {
        self.0.lock().is_some_and(|(count, at)| count >= IN_A_ROW && at.elapsed() < REST)
    }
}
