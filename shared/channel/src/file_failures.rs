//! Tells a file that the messenger keeps failing on from one that has had bad luck.

use std::{collections::HashMap, time::Duration};

use parking_lot::Mutex;
use tokio::time::Instant;

/// A file is tried this often, and for this long, before its chat goes on without it.
const LEAST_TRIES: u32 = 3;
const LEAST_TIME: Duration = Duration::from_secs(10);
/// Tries that stall are not repeated past this.
const LONGEST_TIME: Duration = Duration::from_secs(120);
/// Of a delivery that the core has taken elsewhere, nothing more is heard.
const KEPT: Duration = Duration::from_secs(3600);

/// By the id of the delivery. Its files go one after another, so only one is failing at a time.
#[derive(Default)]
pub(crate) struct FileFailures(Mutex<HashMap<String, Failures>>);

struct Failures {
    noted: Instant,
    /// When the first failed try began, and how many have failed.
    tries: Option<(Instant, u32)>,
    /// Why a file was left out.
    left_out: Option<String>,
}

impl FileFailures {
    /// Counts a failed try that `began` then. Returns whether it was the last, and then counts anew.
    pub(crate) fn was_last_try(&self, delivery: &str, began: Instant) -> bool {
        self.change(delivery, |failures| {
            let (since, count) = failures.tries.map_or((began, 1), |(since, count)| (since, count + 1));
            let last = since.elapsed() >= if count >= LEAST_TRIES { LEAST_TIME } else { LONGEST_TIME };
            failures.tries = (!last).then_some((since, count));
            last
        })
    }

    /// The file in hand has been sent, or left out for this reason.
    pub(crate) fn note_done(&self, delivery: &str, left_out: Option<String>) {
        self.change(delivery, |failures| {
            failures.tries = None;
            failures.left_out = failures.left_out.take().or(left_out);
        });
    }

    /// Why the delivery lacks a file, if it does.
    pub(crate) fn left_out(&self, delivery: &str) -> Option<String> {
        self.0.lock().get(delivery)?.left_out.clone()
    }

    fn change<T>(&self, delivery: &str, change: impl FnOnce(&mut Failures) -> T) -> T {
        let mut all = self.0.lock();
        all.retain(|_, failures| failures.noted.elapsed() < KEPT);
        let noted = Instant::now();
        let failures = all.entry(delivery.into()).or_insert(Failures { noted, tries: None, left_out: None });
        failures.noted = noted;
        change(failures)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_gets_three_tries_and_ten_seconds_unless_they_stall() {
        let failures = FileFailures::default();
        let tries = |id, seconds_ago, count| -> Vec<bool> {
            (0..count).map(|_| failures.was_last_try(id, Instant::now() - Duration::from_secs(seconds_ago))).collect()
        };
        assert_eq!(tries("quick", 0, 5), [false; 5]);
        assert_eq!(tries("lasting", 11, 4), [false, false, true, false]);
        assert_eq!(tries("stalled", 130, 1), [true]);
    }
}
