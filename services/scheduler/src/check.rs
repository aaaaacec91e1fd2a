//! The scheduler's own checks, for `doctor`. They change nothing.

use bus::slices;

/// The mistakes of `jobs.yaml`, one on each line.
pub fn jobs_file(config: &slices::Scheduler) -> Result<(), String> {
    crate::jobs_file::read(config, chrono::Utc::now()).map(drop)
}

/// The jobs of `jobs.yaml` that are enabled. What they name outside the scheduler is for the caller to judge.
pub fn declared(config: &slices::Scheduler) -> Vec<bus::scheduler::JobSpec> {
    let jobs = crate::jobs_file::read(config, chrono::Utc::now()).unwrap_or_default();
    jobs.into_iter().filter(|job| job.enabled).map(|job| job.spec).collect()
}
