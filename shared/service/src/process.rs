//! The life of a service process: start, join, work, stop.

use std::{
    path::PathBuf,
    process::ExitCode,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use anyhow::Context;
use bus::{
    Bus,
    join::Join,
    lifecycle::{Ended, GetHealth, GetMeasures, Restart},
    names::CORE,
};
use domain::inbound::{Arrival, Wake};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::{Pulse, telemetry, watchdog};

/// The exit status after `gateway restart`. It is not zero, so that every supervisor starts the service again.
pub const RESTART_STATUS: u8 = 75;
const PANIC_STATUS: i32 = 101;
/// How long a service has to finish once it is told to stop.
const STOP_TIMEOUT: Duration = Duration::from_secs(8);

/// A process that has joined the bus. Cheap to clone.
#[derive(Clone)]
pub struct Service {
    pub bus: Bus,
    /// A folder that only this service opens.
    pub state: PathBuf,
    pub pulse: Pulse,
    /// Cancelled when the service should finish what it holds and return.
    pub stopping: CancellationToken,
    /// The stack runs only for one terminal command, so nothing may be polled or fired.
    pub private: bool,
}

impl Service {
    /// Makes the agent act. Returns once the core's journal has the wake, however long that takes.
    pub async fn wake(&self, wake: Wake) -> Result<(), bus::Error> {
        self.bus.submit(&Arrival::Wake(Box::new(wake))).await
    }
}

/// The whole `main` of a service.
///
/// Its state is `LLMAGENT_STATE`, or `state/<name>` in the home; its join file is `LLMAGENT_JOIN`, or `join.json` there.
#[expect(clippy::print_stdout, reason = "--version and --help answer on stdout")]
pub fn run<F>(name: &str, work: impl FnOnce(Service) -> F) -> ExitCode
where
    F: Future<Output = anyhow::Result<()>>,
{
    if let Some(flag) = std::env::args().nth(1) {
        println!("llmagent-{name} {}", env!("CARGO_PKG_VERSION"));
        if flag != "--version" {
            println!("A service that `llmagent up`, systemd or compose starts. It takes no arguments.");
            println!("It reads LLMAGENT_JOIN (its join file), LLMAGENT_STATE (its folder) and LLMAGENT_LOG (a level).");
        }
        return ExitCode::from(if ["--version", "--help", "-h"].contains(&flag.as_str()) { 0 } else { 2 });
    }
    install_crypto();
    telemetry::start(name);
    end_on_panic();
    let outcome =
        tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Into::into).and_then(|rt| {
            let outcome = rt.block_on(live(name, work));
            rt.shutdown_timeout(Duration::from_secs(1));
            outcome
        });
    let status = outcome.unwrap_or_else(|error| {
        tracing::error!("{error:#}");
        ExitCode::FAILURE
    });
    telemetry::finish();
    status
}

/// A task that died unnoticed would leave a service that looks well and does nothing. Work on another thread hands
/// its panic to whoever waits for it.
fn end_on_panic() {
    let runtime_thread = std::thread::current().id();
    std::panic::set_hook(Box::new(move |panic| {
        // The message may quote dialogue.
        tracing::error!(at = panic.location().map(ToString::to_string), "a task panicked");
        if std::thread::current().id() == runtime_thread && !domain::panics::is_contained() {
            telemetry::flush_log();
            std::process::exit(PANIC_STATUS);
        }
    }));
}

/// Must run before any HTTP or TLS client is built. [`run`] does it.
#[allow(deprecated, reason = "ring is the one provider that builds with no C toolchain beyond cc")]
pub fn install_crypto() {
    // An error means that it is installed already.
    let _ = rustls::crypto::ring::default_provider().install_default();
}

async fn live<F>(name: &str, work: impl FnOnce(Service) -> F) -> anyhow::Result<ExitCode>
where
    F: Future<Output = anyhow::Result<()>>,
{
    watchdog::keep_pinging();
    let stopping = CancellationToken::new();
    for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
        let mut signals = signal(kind)?;
        let stopping = stopping.clone();
        tokio::spawn(async move {
            signals.recv().await;
            stopping.cancel();
        });
    }
    let Some(service) = stopping.run_until_cancelled(join(name, stopping.clone())).await.transpose()? else {
        return Ok(ExitCode::SUCCESS);
    };
    tokio::spawn(service.pulse.clone().keep_measured());
    let restart = answer_supervision(&service).await?;
    let overdue = async {
        stopping.cancelled().await;
        watchdog::notify(sd_notify::NotifyState::Stopping);
        tokio::time::sleep(STOP_TIMEOUT).await;
        tracing::warn!("stopping with work unfinished");
    };
    let failure = tokio::select! {
        outcome = work(service.clone()) => outcome.err().filter(|error| !error.is::<crate::slice::Stopped>()),
        () = overdue => None,
    };
    let ended = Ended { service: service.bus.name().into(), cause: failure.as_ref().map(|error| format!("{error:#}")) };
    // Replies may still be buffered; with the bus gone there is nobody to give them to.
    let last_words = async { service.bus.publish(CORE, &ended).await.and(service.bus.flush().await) };
    let _ = tokio::time::timeout(Duration::from_millis(200), last_words).await;
    failure.map_or(Ok(()), Err)?;
    Ok(ExitCode::from(if restart.load(Ordering::Relaxed) { RESTART_STATUS } else { 0 }))
}

async fn join(name: &str, stopping: CancellationToken) -> anyhow::Result<Service> {
    let path = |variable| std::env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from);
    let home = || path("LLMAGENT_HOME").or_else(|| std::env::home_dir().map(|home| home.join(".llmagent")));
    let state = path("LLMAGENT_STATE").or_else(|| Some(home()?.join("state").join(name)));
    let state = state.context("there is no home folder; set LLMAGENT_STATE")?;
    let join = Join::read(&path("LLMAGENT_JOIN").unwrap_or_else(|| state.join("join.json")))?;
    std::os::unix::fs::DirBuilderExt::mode(std::fs::DirBuilder::new().recursive(true), 0o700)
        .create(&state)
        .with_context(|| format!("cannot create {}", state.display()))?;
    let url = join.url.clone();
    let mut connecting = std::pin::pin!(Bus::connect(join));
    let bus = loop {
        match tokio::time::timeout(Duration::from_secs(10), &mut connecting).await {
            Ok(bus) => break bus?,
            Err(_) => tracing::warn!(url, "the bus is down or refuses this join file; still trying"),
        }
    };
    let private = path("LLMAGENT_PRIVATE").is_some();
    Ok(Service { pulse: Pulse::new(bus.name()), bus, state, stopping, private })
}

/// Returns the flag that a restart request sets.
async fn answer_supervision(service: &Service) -> anyhow::Result<Arc<AtomicBool>> {
    let pulse = service.pulse.clone();
    service.bus.serve(move |GetHealth {}, _| std::future::ready(Ok(pulse.health()))).await?;
    service.bus.serve(async |GetMeasures {}, _| Ok(telemetry::scrape::read().await)).await?;
    let restart = Arc::new(AtomicBool::new(false));
    let mut requests = service.bus.subscribe::<Restart>().await?;
    let flag = restart.clone();
    let stopping = service.stopping.clone();
    tokio::spawn(async move {
        if let Some(request) = requests.next().await {
            request.responder.reply(Ok(())).await;
            flag.store(true, Ordering::Relaxed);
            stopping.cancel();
        }
    });
    Ok(restart)
}
