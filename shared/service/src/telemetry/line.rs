//! One record of the log, and how it is written for a person or for a supervisor.

use std::{
    fs::File,
    io::{self, Write},
    os::{fd::AsFd, unix::fs::MetadataExt},
    sync::Arc,
};

use chrono::SecondsFormat;
use tracing::Level;

/// `llmagent up` sets it: it reads priorities as journald does, though it is no journal that a program could talk to.
pub const PRIORITIES_VARIABLE: &str = "LLMAGENT_LOG_PRIORITIES";

#[derive(Clone)]
pub struct Line {
    pub at: domain::Time,
    pub level: Level,
    /// Who wrote it, in a log that several processes share.
    pub source: Option<Arc<str>>,
    pub text: String,
}

impl Line {
    pub fn now(level: Level, text: String) -> Self {
        Self { at: chrono::Utc::now(), level, source: None, text }
    }

    /// Each line of the text behind the time and the source.
    pub fn with_time(&self) -> String {
        self.behind(&format!("{} ", self.at.to_rfc3339_opts(SecondsFormat::Millis, true)))
    }

    /// Each line of the text behind its syslog priority, for a reader that notes the time itself.
    pub fn with_priority(&self) -> String {
        self.behind(match self.level {
            Level::ERROR => "<3>",
            Level::WARN => "<4>",
            Level::INFO => "<6>",
            _ => "<7>",
        })
    }

    /// The reverse of [`Self::with_priority`]. `None` if the text starts with no priority.
    pub fn from_priority(text: &str) -> Option<Self> {
        let level = match text.as_bytes() {
            [b'<', b'0'..=b'3', b'>', ..] => Level::ERROR,
            [b'<', b'4', b'>', ..] => Level::WARN,
            [b'<', b'5' | b'6', b'>', ..] => Level::INFO,
            [b'<', b'7', b'>', ..] => Level::DEBUG,
            _ => return None,
        };
        Some(Self::now(level, text[3..].into()))
    }

    fn behind(&self, start: &str) -> String {
        let source = self.source.as_ref().map(|source| format!("{source:<11} | ")).unwrap_or_default();
        self.text.lines().map(|line| format!("{start}{source}{line}\n")).collect()
    }
}

/// Writes to stderr, in the form that its reader takes. It may block.
pub fn to_stderr() -> impl FnMut(&Line) -> io::Result<()> + Send {
    let takes_priorities = std::env::var_os(PRIORITIES_VARIABLE).is_some() || stderr_is_journal();
    let render = if takes_priorities { Line::with_priority } else { Line::with_time };
    move |line| io::stderr().write_all(render(line).as_bytes())
}

/// The variable alone does not tell: a terminal that systemd started hands it down.
pub fn stderr_is_journal() -> bool {
    let Ok(stream) = std::env::var("JOURNAL_STREAM") else { return false };
    let stderr = io::stderr().as_fd().try_clone_to_owned().and_then(|stderr| File::from(stderr).metadata());
    stderr.is_ok_and(|stderr| stream == format!("{}:{}", stderr.dev(), stderr.ino()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_line_of_a_record_carries_its_priority_there_and_back() {
        for level in [Level::ERROR, Level::WARN, Level::INFO, Level::DEBUG] {
            let written = Line::now(level, "first\n<2>second".into()).with_priority();
            let read = written.lines().map(|line| Line::from_priority(line).map(|it| (it.level, it.text)).unwrap());
            assert_eq!(read.collect::<Vec<_>>(), [(level, "first".into()), (level, "<2>second".into())]);
        }
        assert!(["", "<", "<8>x", "<b>bold", "<33>x", "я<3>"].iter().all(|text| Line::from_priority(text).is_none()));
    }
}
