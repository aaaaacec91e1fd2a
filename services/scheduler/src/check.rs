//! The scheduler's own checks, for `doctor`. They change nothing.

use bus::slices;

/// The mistakes of `jobs.yaml`, one on each line.
pub fn jobs_file(config: &slices::Scheduler) -> Result<(), String> {
    crate::jobs_file::read(config, chrono::Utc::now()).map(drop)
}
