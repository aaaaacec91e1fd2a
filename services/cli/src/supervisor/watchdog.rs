//! Finds out that a supervised process hangs.
//!
//! A process shows life by systemd's watchdog pings. One that sends none is asked for its health, and the bus must carry
//! a request from the supervisor to itself.

use std::{
    ffi::OsString,
    fs::File,
    io,
    os::fd::AsRawFd,
    path::{Path, PathBuf},
    time::Duration,
};

use bus::{
    Bus,
    lifecycle::GetHealth,
    names::{CLI, CORE},
};
use rustix::process::{Pid, WaitId, WaitIdOptions};
use tokio::{net::UnixDatagram, sync::watch, time::Instant};

use super::launch::{Kind, Launch};

const ROUNDS_IN_LIMIT: u32 = 6;
const FIRST_ROUND: Duration = Duration::from_millis(50);
const MAX_DOUBLINGS: u32 = 5;

/// What the watches of one supervisor share.
#[derive(Clone)]
pub(super) struct Watchdog {
    /// Zero: nothing is watched.
    pub(super) limit: Duration,
    /// For the sockets.
    pub(super) folder: PathBuf,
    /// The supervisor's own connection, on which it answers for its health.
    pub(super) bus: watch::Receiver<Option<Bus>>,
}

/// The watch over one run of a process.
pub(super) struct Watch {
    watchdog: Watchdog,
    name: String,
    kind: Kind,
    socket: Option<PingSocket>,
    has_pinged: bool,
    silence: Silence,
    round: Duration,
}

impl Watch {
    /// `slow_starts`: how many runs in a row were killed before they had shown any life.
    pub(super) fn new(watchdog: &Watchdog, launch: &Launch, slow_starts: u32) -> Self {
        let Launch { name, kind, .. } = launch.clone();
        let may_ping = !watchdog.limit.is_zero() && matches!(kind, Kind::Service | Kind::Plugin);
        let socket = may_ping.then(|| PingSocket::bind(&watchdog.folder, &name)).and_then(|bound| {
            bound.inspect_err(|error| tracing::warn!(%error, "cannot take pings from {name}; asking its health")).ok()
        });
        let silence = Silence::new(watchdog.limit, slow_starts);
        Self { watchdog: watchdog.clone(), name, kind, socket, has_pinged: false, silence, round: FIRST_ROUND }
    }

    /// What tells the process where to ping, and how often.
    pub(super) fn variables(&self) -> Vec<(&'static str, OsString)> {
        let limit = self.watchdog.limit.as_micros().to_string();
        let both = |socket: &PingSocket| {
            vec![("NOTIFY_SOCKET", socket.address.clone().into()), ("WATCHDOG_USEC", limit.into())]
        };
        self.socket.as_ref().map(both).unwrap_or_default()
    }

    pub(super) fn has_seen_life(&self) -> bool {
        self.silence.has_seen_life
    }

    /// Returns once the process hangs, with how long it has been silent. It may be cancelled and called again.
    pub(super) async fn hung(&mut self, pid: Pid) -> Duration {
        if self.watchdog.limit.is_zero() || self.kind == Kind::Backups {
            return std::future::pending().await;
        }
        while !self.silence.is_too_long() || self.is_still_at_work().await {
            // Short at first, so that a plugin which hangs soon after its start is already known to answer.
            let longest = self.watchdog.limit / ROUNDS_IN_LIMIT;
            let round = if self.has_seen_life() { longest } else { self.round.min(longest) };
            self.round = round + round / 4;
            let (pinged, asked) = tokio::join!(self.listen(round), self.ask(round));
            self.has_pinged |= pinged;
            let sign = match asked {
                _ if pinged => Sign::Life,
                Sign::Life => Sign::Life,
                _ if is_stopped(pid) => Sign::Silence,
                // A plugin need neither ping nor answer.
                _ if self.kind == Kind::Plugin && !self.has_seen_life() => Sign::Unknown,
                sign => sign,
            };
            self.silence.note(sign, round);
        }
        self.silence.length
    }

    /// A plugin that sends no pings may be busy with one long request. That has a time limit of its own.
    async fn is_still_at_work(&self) -> bool {
        let bus = self.watchdog.bus.borrow().clone();
        let Some(bus) = bus.filter(|_| self.kind == Kind::Plugin && !self.has_pinged) else { return false };
        let round = self.watchdog.limit / ROUNDS_IN_LIMIT;
        let Ok(Ok(core)) = tokio::time::timeout(round, bus.request(CORE, &GetHealth {})).await else { return false };
        core.waits_for.get(&self.name).is_some_and(|age| *age + round >= self.silence.length)
    }

    /// Takes the whole round, and tells whether a ping came in it.
    async fn listen(&self, round: Duration) -> bool {
        let end = Instant::now() + round;
        let mut pinged = false;
        let mut notice = [0; 512];
        while let Some(socket) = self.socket.as_ref().filter(|_| Instant::now() < end)
            && let Ok(Ok(size)) = tokio::time::timeout_at(end, socket.socket.recv(&mut notice)).await
        {
            pinged |= notice[..size].split(|&byte| byte == b'\n').any(|line| line == b"WATCHDOG=1");
        }
        tokio::time::sleep_until(end).await;
        pinged
    }

    async fn ask(&self, round: Duration) -> Sign {
        let answers = async |name: &str| {
            let Some(bus) = self.watchdog.bus.borrow().clone() else { return false };
            // The client's own time limit starts only once it has taken the request.
            let reply = tokio::time::timeout(round, bus.request_within(name, &GetHealth {}, round)).await;
            matches!(reply, Ok(Ok(_) | Err(bus::Error::Refused(_))))
        };
        match self.kind {
            _ if self.has_pinged => Sign::Silence,
            Kind::Bus if answers(CLI).await => Sign::Life,
            Kind::Bus => Sign::Silence,
            _ => match tokio::join!(answers(&self.name), answers(CLI)) {
                (true, _) => Sign::Life,
                (false, true) => Sign::Silence,
                (false, false) => Sign::Unknown,
            },
        }
    }
}

/// By a signal such as SIGSTOP.
fn is_stopped(pid: Pid) -> bool {
    let look = WaitIdOptions::STOPPED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    matches!(rustix::process::waitid(WaitId::Pid(pid), look), Ok(Some(_)))
}

#[derive(Clone, Copy)]
enum Sign {
    Life,
    Silence,
    /// Silence that is not the process's fault.
    Unknown,
}

/// It adds up rounds at their planned length and reads no clock, so a pause of the machine or of the supervisor counts
/// as one round however long it was.
struct Silence {
    length: Duration,
    limit: Duration,
    /// Grows with each run that it cut short, so that a start which is only slow gets through in the end.
    limit_at_start: Duration,
    has_seen_life: bool,
}

impl Silence {
    fn new(limit: Duration, slow_starts: u32) -> Self {
        let limit_at_start = limit * (1 << slow_starts.min(MAX_DOUBLINGS));
        Self { length: Duration::ZERO, limit, limit_at_start, has_seen_life: false }
    }

    fn note(&mut self, sign: Sign, round: Duration) {
        self.has_seen_life |= matches!(sign, Sign::Life);
        self.length = if matches!(sign, Sign::Silence) { self.length + round } else { Duration::ZERO };
    }

    fn is_too_long(&self) -> bool {
        self.length >= if self.has_seen_life { self.limit } else { self.limit_at_start }
    }
}

/// Each run has its own, so a ping needs no proof of its sender and may come from behind a wrapper script.
struct PingSocket {
    socket: UnixDatagram,
    /// Leads through `_folder`, because a socket's path has at most 107 bytes, and a home's may be longer.
    address: PathBuf,
    _folder: File,
}

impl PingSocket {
    fn bind(folder: &Path, name: &str) -> io::Result<Self> {
        let folder = File::open(folder)?;
        let address = Path::new("/proc/self").canonicalize()?.join(format!("fd/{}/{name}.pings", folder.as_raw_fd()));
        // Left by a supervisor that was killed, if it is there at all.
        let _ = std::fs::remove_file(&address);
        Ok(Self { socket: UnixDatagram::bind(&address)?, address, _folder: folder })
    }
}

impl Drop for PingSocket {
    fn drop(&mut self) {
        // A stale socket harms nothing.
        let _ = std::fs::remove_file(&self.address);
    }
}

#[cfg(test)]
mod tests {
    use super::{Sign::*, *};

    const ROUND: Duration = Duration::from_secs(5);

    /// How many silent rounds after `before` end in a kill.
    fn rounds_left(slow_starts: u32, before: &[Sign]) -> usize {
        let mut silence = super::Silence::new(ROUND * ROUNDS_IN_LIMIT, slow_starts);
        before.iter().for_each(|&sign| silence.note(sign, ROUND));
        let goes_on = |_: &u32| {
            silence.note(Sign::Silence, ROUND);
            !silence.is_too_long()
        };
        (0..).take_while(goes_on).count() + 1
    }

    #[test]
    fn only_unbroken_silence_that_is_the_process_s_own_counts() {
        assert_eq!(rounds_left(0, &[Life, Sign::Silence, Sign::Silence]), 4);
        assert_eq!(rounds_left(0, &[Sign::Silence, Sign::Silence, Life]), 6);
        assert_eq!(rounds_left(0, &[Life, Sign::Silence, Unknown]), 6);
    }

    #[test]
    fn each_start_that_was_cut_short_doubles_the_time_for_the_next() {
        assert_eq!([0, 1, 2, u32::MAX].map(|slow_starts| rounds_left(slow_starts, &[])), [6, 12, 24, 192]);
        assert_eq!(rounds_left(2, &[Life]), 6);
    }
}
