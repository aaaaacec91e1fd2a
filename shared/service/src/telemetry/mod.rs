//! Logs, traces and metrics.
//!
//! Logs always go to stderr, through a spool. With a collector, all three are also sent over OTLP/HTTP. Without one, no
//! span is created, and the export has neither a thread nor a timer. A measurement is then kept only for the console.

mod client;
mod destination;
mod failures;
mod line;
mod metrics;
mod pipeline;
pub(crate) mod scrape;
mod spool;
mod switch;

use std::{
    io::{self, Write},
    sync::{Arc, LazyLock, OnceLock},
    time::Duration,
};

use bus::lifecycle::Slice;
use opentelemetry_appender_tracing::layer::OpenTelemetryTracingBridge;
use parking_lot::Mutex;
use tokio::sync::watch;
use tracing::{Level, Metadata};
use tracing_subscriber::{filter::filter_fn, fmt::MakeWriter, prelude::*};

use self::{destination::Destination, pipeline::Pipeline, switch::Switch};
pub use self::{
    line::{Line, PRIORITIES_VARIABLE, stderr_is_journal, to_stderr},
    metrics::{Counter, Gauge, Histogram, next_sample},
    spool::Spool,
};

/// How long a stopping process waits for its last export, and again for its last lines.
const FAREWELL: Duration = Duration::from_millis(500);

/// The targets of a problem's two records.
const ON_STDERR: &str = "llmagent::problem";
const IN_EXPORT: &str = "llmagent::problem::topic";

static SERVICE: OnceLock<String> = OnceLock::new();
static STDERR: OnceLock<Spool> = OnceLock::new();
static PIPELINE: LazyLock<watch::Sender<Option<Arc<Pipeline>>>> = LazyLock::new(Default::default);

/// Logs to stderr at the level in `LLMAGENT_LOG`.
pub fn start(service: &str) {
    start_with(service, |line| STDERR.get_or_init(|| Spool::start(to_stderr())).push(line));
}

/// Like [`start`], for a process that keeps its log itself. `log` must not block.
pub fn start_with(service: &str, log: fn(Line)) {
    SERVICE.get_or_init(|| format!("llmagent-{service}"));
    let level = std::env::var("LLMAGENT_LOG").ok().and_then(|level| level.parse().ok()).unwrap_or(Level::INFO);
    let wanted = move |site: &Metadata| {
        let exported = *site.level() <= Level::INFO && pipeline().is_some();
        // Other crates log URLs, SQL and payloads, which may hold secrets or dialogue.
        site.target().starts_with("llmagent") && (exported || (site.is_event() && *site.level() <= level))
    };
    let log = tracing_subscriber::fmt::layer().without_time().with_ansi(false).with_writer(Records(log, Level::INFO));
    let traces = tracing_opentelemetry::layer().with_tracer(Switch);
    let traces = traces.with_location(false).with_threads(false).with_tracked_inactivity(false).with_target(false);
    let logged = move |site: &Metadata| site.is_event() && *site.level() <= level && site.target() != IN_EXPORT;
    let exported = |site: &Metadata| *site.level() <= Level::INFO && site.target() != ON_STDERR;
    tracing_subscriber::registry()
        .with(log.with_filter(filter_fn(logged)))
        .with(traces.and_then(OpenTelemetryTracingBridge::new(&Switch)).with_filter(filter_fn(exported)))
        .with(filter_fn(wanted))
        .init();
}

/// Starts, moves or stops the export. Until the first call nothing is exported, whatever the environment says.
pub fn configure(slice: &Slice) {
    static CURRENT: Mutex<Option<Destination>> = Mutex::new(None);
    scrape::switch(slice.telemetry.scraped);
    let destination = Destination::new(&slice.telemetry, |name| std::env::var(name).ok());
    let destination = Destination { trust: slice.network.trust_only(), ..destination };
    if CURRENT.lock().replace(destination.clone()).as_ref() == Some(&destination) {
        return;
    }
    let service = SERVICE.get().map_or("llmagent", String::as_str);
    let pipeline = Pipeline::open(service, &destination).unwrap_or_else(|error| {
        tracing::warn!("telemetry is not exported: {error:#}");
        None
    });
    if let Some(previous) = PIPELINE.send_replace(pipeline.map(Arc::new)) {
        previous.close(Duration::ZERO);
    }
    // `tracing` remembers for each call site whether anyone wants it.
    tracing::callsite::rebuild_interest_cache();
}

/// Sends what is still buffered.
pub fn finish() {
    if let Some(last) = PIPELINE.send_replace(None) {
        last.close(FAREWELL);
    }
    flush_log();
}

pub(crate) fn flush_log() {
    STDERR.get().inspect(|spool| spool.flush(FAREWELL));
}

/// Hands on each record with its level. `tracing` writes a record in one piece.
struct Records(fn(Line), Level);

impl MakeWriter<'_> for Records {
    type Writer = Self;

    fn make_writer(&self) -> Self {
        Self(self.0, self.1)
    }

    fn make_writer_for(&self, site: &Metadata) -> Self {
        Self(self.0, *site.level())
    }
}

impl Write for Records {
    fn write(&mut self, record: &[u8]) -> io::Result<usize> {
        self.0(Line::now(self.1, String::from_utf8_lossy(record).into()));
        Ok(record.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A problem may quote a file, or another program's words, so only its topic leaves the machine.
pub(crate) fn log_problem(topic: &str, text: &str) {
    tracing::warn!(target: ON_STDERR, "{text}");
    tracing::warn!(target: IN_EXPORT, "a problem: {topic}; see `llmagent status`");
}

fn pipeline() -> Option<Arc<Pipeline>> {
    PIPELINE.borrow().clone()
}
