//! The one log of `up` and of all that it runs. It goes to the home's files and to stderr, and waits for neither.

use std::{io, sync::OnceLock, time::Duration};

use config::Home;
use service::telemetry::{self, Line, Spool};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, BufReader},
    net::unix::pipe,
};
use tracing::Level;

use super::{launch::Kind, log_files::LogFiles};

/// The source of the supervisor's own lines.
pub(crate) const OWN_NAME: &str = "up";
pub(super) const MAX_LINE_BYTES: u64 = 16 << 10;
const FAREWELL: Duration = Duration::from_secs(1);

static SPOOLS: OnceLock<Vec<Spool>> = OnceLock::new();

/// A private stack has nobody at its stderr.
pub(crate) fn start(home: &Home, private: bool) {
    let files = LogFiles::of(home);
    let mut has_failed = false;
    let to_files = move |line: &Line| {
        let written = files.append(&signed(line).with_time());
        // A home that has never run has no folder for it, and `up` says what is wrong there.
        let failure = written.as_ref().err().filter(|error| error.kind() != io::ErrorKind::NotFound);
        if let Some(error) = failure.filter(|_| !has_failed) {
            tracing::warn!(%error, "cannot write {}", files.newest().display());
        }
        has_failed = written.is_err();
        written
    };
    let mut to_stderr = telemetry::to_stderr();
    let stderr = (!private).then(|| Spool::start(move |line| to_stderr(&signed(line))));
    SPOOLS.get_or_init(|| [Spool::start(to_files)].into_iter().chain(stderr).collect());
    telemetry::start_with(OWN_NAME, write);
}

fn signed(line: &Line) -> Line {
    Line { source: line.source.clone().or_else(|| Some(OWN_NAME.into())), ..line.clone() }
}

pub(crate) fn write(line: Line) {
    SPOOLS.get().into_iter().flatten().for_each(|spool| spool.push(line.clone()));
}

pub(crate) fn finish() {
    SPOOLS.get().into_iter().flatten().for_each(|spool| spool.flush(FAREWELL));
}

/// Copies a process's output into the log, and returns its last line.
pub(super) async fn relay(name: String, kind: Kind, output: pipe::Receiver) -> Option<String> {
    let source = Some(name.into());
    let mut output = BufReader::with_capacity(1024, output);
    let mut last = None;
    loop {
        let mut bytes = Vec::new();
        if !matches!((&mut output).take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes).await, Ok(1..)) {
            return last;
        }
        if let Some(line) = read(kind, String::from_utf8_lossy(&bytes).trim_end()) {
            last = Some(line.text.trim_start().into());
            write(Line { source: Option::clone(&source), ..line });
        }
    }
}

/// `None` for what is not worth keeping.
fn read(kind: Kind, text: &str) -> Option<Line> {
    let line = match kind {
        // The passwords are random and only in private files; hashing them would slow every start.
        Kind::Bus if text.contains("[INF]") || text.contains("Plaintext passwords") => return None,
        Kind::Bus => Line::now(if text.contains("[WRN]") { Level::WARN } else { Level::ERROR }, text.into()),
        _ => Line::from_priority(text).unwrap_or_else(|| Line::now(Level::INFO, text.into())),
    };
    Some(line).filter(|line| !line.text.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_keeps_the_level_that_its_program_gave_it() {
        for (kind, text, level) in [
            (Kind::Bus, "[71] [INF] Server is ready", None),
            (Kind::Bus, "[71] [WRN] Slow consumer", Some(Level::WARN)),
            (Kind::Bus, "[71] [FTL] Error listening on port", Some(Level::ERROR)),
            (Kind::Service, "<3>ERROR it broke", Some(Level::ERROR)),
            (Kind::Plugin, "[INF] hello", Some(Level::INFO)),
            (Kind::Plugin, "", None),
        ] {
            assert_eq!(read(kind, text).map(|line| line.level), level, "{text}");
        }
    }
}
