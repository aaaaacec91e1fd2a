//! Logs, traces and metrics.

use std::io::IsTerminal;

use tracing_subscriber::{filter::Targets, prelude::*};

/// Logs to stderr at the level in `LLMAGENT_LOG`.
pub fn start(_service: &str) {
    let level = std::env::var("LLMAGENT_LOG").ok().and_then(|level| level.parse().ok()).unwrap_or(tracing::Level::INFO);
    // Other crates log URLs, SQL and payloads, which may hold secrets or dialogue.
    let ours = Targets::new().with_target("llmagent", level);
    let log = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_ansi(std::io::stderr().is_terminal());
    tracing_subscriber::registry().with(ours).with(log).init();
}

pub fn configure(_telemetry: &bus::slices::Telemetry) {}

pub fn finish() {}
