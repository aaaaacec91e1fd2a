//! Keeps one process running.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use backon::{BackoffBuilder, ExponentialBuilder};
use bus::{Bus, lifecycle::Ended, names::CORE};
use rustix::process::{Pid, Signal};
use tokio::{
    sync::{Notify, watch},
    task::JoinHandle,
};
use tokio_util::sync::CancellationToken;

use super::{
    STOP_TIMEOUT,
    child::{self, Child},
    control::Process,
    launch::Launch,
    watchdog::{Watch, Watchdog},
};

/// A process that ran this long has recovered.
const STEADY: Duration = Duration::from_secs(5);
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const HUNG: &str = "hung";

pub(super) struct Keeper {
    pub(super) launch: Launch,
    state: watch::Receiver<Process>,
    orders: Arc<Orders>,
    task: JoinHandle<()>,
}

#[derive(Default)]
struct Orders {
    restart: Notify,
    stop: CancellationToken,
}

impl Orders {
    async fn stop_or_restart(&self) {
        self.stop.run_until_cancelled(self.restart.notified()).await;
    }
}

impl Keeper {
    pub(super) fn start(launch: Launch, watchdog: Watchdog) -> Self {
        let (report, state) = watch::channel(Process { name: launch.name.clone(), ..Process::default() });
        let orders = Arc::new(Orders::default());
        Self { task: tokio::spawn(keep(launch.clone(), watchdog, report, orders.clone())), launch, state, orders }
    }

    pub(super) fn state(&self) -> Process {
        self.state.borrow().clone()
    }

    pub(super) fn restart(&self) {
        self.orders.restart.notify_one();
    }

    fn pid(&self) -> Option<Pid> {
        Pid::from_raw(self.state.borrow().pid?.cast_signed())
    }

    pub(super) fn resume(&self) {
        self.pid().into_iter().for_each(child::resume);
    }

    pub(super) fn hang_up(&self) {
        if let Some(pid) = self.pid() {
            // If it has just ended, its next start reads the config anyway.
            let _ = rustix::process::kill_process(pid, Signal::HUP);
        }
    }

    pub(super) async fn stop(self) {
        self.orders.stop.cancel();
        if let Err(error) = self.task.await {
            tracing::error!(%error, "lost track of {}", self.launch.name);
        }
    }
}

async fn keep(launch: Launch, watchdog: Watchdog, report: watch::Sender<Process>, orders: Arc<Orders>) {
    // By this field `llmagent logs` finds what was said of a service.
    let service = &launch.name;
    let mut slow_starts = 0;
    loop {
        let started = Instant::now();
        let mut watch = Watch::new(&watchdog, &launch, slow_starts);
        let (failure, last_words) = run_once(&launch, &mut watch, &report, &orders).await;
        slow_starts = if failure.as_deref() == Some(HUNG) && !watch.has_seen_life() { slow_starts + 1 } else { 0 };
        if orders.stop.is_cancelled() {
            return;
        }
        let failures = match failure {
            None => 0,
            Some(_) if started.elapsed() >= STEADY => 1,
            Some(_) => report.borrow().failures + 1,
        };
        let pause = pause_after(failures);
        match &failure {
            Some(failure) => tracing::warn!(%service, "{service} {failure}; starting it again in {pause:?}"),
            None => tracing::info!(%service, "restarting {service}"),
        }
        let cause = failure.as_ref().map(|failure| match &last_words {
            Some(words) => format!("it {failure}, after: {words}"),
            None => format!("it {failure}"),
        });
        // Only this tells the core of a plugin that never gets as far as the bus. It must not hold up the restart.
        let (bus, ended) = (watchdog.bus.borrow().clone(), Ended { service: launch.name.clone(), cause });
        tokio::spawn(async move { bus.filter(Bus::is_connected)?.publish(CORE, &ended).await.ok() });
        let last_exit = failure.or_else(|| Some("was restarted on request".into()));
        report.send_modify(|state| *state = Process { pid: None, failures, last_exit, last_words, ..state.clone() });
        tokio::select! {
            () = orders.stop.cancelled() => return,
            () = orders.restart.notified() => {}
            () = tokio::time::sleep(pause) => {}
        }
        report.send_modify(|state| state.restarts += 1);
    }
}

/// Returns what went wrong, unless the end was asked for, and the process's last words.
async fn run_once(
    launch: &Launch,
    watch: &mut Watch,
    report: &watch::Sender<Process>,
    orders: &Orders,
) -> (Option<String>, Option<String>) {
    let mut child = match Child::spawn(launch, watch.variables()) {
        Ok(child) => child,
        Err(error) => return (Some(format!("cannot be run as {}: {error}", launch.program.display())), None),
    };
    let pid = child.pid;
    report.send_modify(|state| {
        state.pid = Some(pid.as_raw_nonzero().get().cast_unsigned());
        state.started_at = Some(chrono::Utc::now());
    });
    let failure = tokio::select! {
        exit = child.wait() => match exit {
            Ok(status) if status.code() == Some(service::RESTART_STATUS.into()) => None,
            Ok(status) => Some(format!("ended with {status}")),
            Err(error) => Some(format!("cannot be watched: {error}")),
        },
        silence = watch.hung(pid) => {
            tracing::error!(service = %launch.name, "{} has shown no life for {silence:.0?}; killing it", launch.name);
            child.kill(STOP_TIMEOUT).await;
            Some(HUNG.into())
        }
        () = orders.stop_or_restart() => {
            stop(&mut child, launch, watch).await;
            None
        }
    };
    (failure, child.finish().await)
}

async fn stop(child: &mut Child, launch: &Launch, watch: &mut Watch) {
    child.ask_to_stop(launch.kind);
    let pid = child.pid;
    tokio::select! {
        _ = child.wait() => {}
        _ = tokio::time::timeout(STOP_TIMEOUT, watch.hung(pid)) => {
            tracing::warn!(service = %launch.name, "{} did not stop in time; killing it", launch.name);
            child.kill(STOP_TIMEOUT).await;
        }
    }
}

/// The first failure costs no time, since messages are waiting.
fn pause_after(failures: u32) -> Duration {
    let Some(doublings) = failures.checked_sub(2) else { return Duration::ZERO };
    let pauses = ExponentialBuilder::new().with_min_delay(FIRST_PAUSE).with_max_delay(LONGEST_PAUSE);
    let pause = pauses.with_max_times(16).build().nth(doublings as usize).unwrap_or(LONGEST_PAUSE);
    // backon multiplies in floats, and the log would show the stray nanoseconds.
    Duration::from_millis(pause.as_millis() as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pause_doubles_up_to_half_a_minute() {
        let pauses = [0, 1, 2, 3, 4, 12, u32::MAX].map(|failures| pause_after(failures).as_millis());
        assert_eq!(pauses, [0, 0, 50, 100, 200, 30_000, 30_000]);
    }
}
