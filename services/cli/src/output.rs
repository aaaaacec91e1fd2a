//! Results go to stdout, remarks to stderr, and failures into the exit status.

use std::{io::Write, process::ExitCode};

use serde::Serialize;
use service::telemetry::{self, Line};
use unicode_width::UnicodeWidthStr;

/// The `--json` flag of a command that lists or reports. Add it with `#[command(flatten)]`.
#[derive(Clone, Copy, clap::Args)]
pub(crate) struct Format {
    /// Print JSON
    #[arg(long, global = true)]
    pub(crate) json: bool,
}

impl Format {
    pub(crate) fn show(self, value: &impl Serialize, text: impl FnOnce() -> String) -> anyhow::Result<()> {
        if self.json { json(value) } else { line(text().trim_end()) }
    }
}

/// An error that ends in exit status 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Usage(pub(crate) String);

/// Exit status 1, when the command has said all there is to say.
#[derive(Debug, thiserror::Error)]
#[error("failed")]
pub(crate) struct Failed;

/// Whoever read stdout has seen enough, as `head` does. That is no failure.
#[derive(Debug, thiserror::Error)]
#[error("stdout is closed")]
struct Closed;

/// A result. Control characters in it cannot steer the terminal.
pub(crate) fn line(text: impl AsRef<str>) -> anyhow::Result<()> {
    raw(format!("{}\n", harmless(text.as_ref())))
}

pub(crate) fn json(value: &impl Serialize) -> anyhow::Result<()> {
    raw(serde_json::to_string_pretty(value)? + "\n")
}

/// Exactly these bytes, at once.
pub(crate) fn raw(bytes: impl AsRef<[u8]>) -> anyhow::Result<()> {
    let mut stdout = std::io::stdout().lock();
    stdout.write_all(bytes.as_ref()).and_then(|()| stdout.flush()).map_err(|error| match error.kind() {
        std::io::ErrorKind::BrokenPipe => Closed.into(),
        _ => anyhow::Error::new(error).context("cannot write to stdout"),
    })
}

/// A line on stderr. If that fails, there is nowhere to say so.
pub(crate) fn remark(text: impl AsRef<str>) {
    let _ = std::io::stderr().write_all(format!("{}\n", harmless(text.as_ref())).as_bytes());
}

/// Aligned columns under a header.
pub(crate) fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows = rows.into_iter().map(|row| row.map(|cell| harmless(&cell).replace(['\n', '\t'], " ")));
    let rows: Vec<_> = std::iter::once(header.map(String::from)).chain(rows).collect();
    let widths: [usize; N] = std::array::from_fn(|at| rows.iter().map(|row| row[at].width()).max().unwrap_or(0));
    let padded = |(cell, width): (&String, usize)| format!("{cell}{}", " ".repeat(width - cell.width() + 2));
    let lines = rows.iter().map(|row| row.iter().zip(widths).map(padded).collect::<String>().trim_end().to_owned());
    lines.collect::<Vec<_>>().join("\n")
}

/// How long ago, in its largest unit: `3m ago`.
pub(crate) fn ago(time: domain::Time) -> String {
    match (chrono::Utc::now() - time).num_seconds().max(0) {
        seconds @ ..60 => format!("{seconds}s ago"),
        seconds @ ..3600 => format!("{}m ago", seconds / 60),
        seconds @ ..172_800 => format!("{}h ago", seconds / 3600),
        seconds => format!("{}d ago", seconds / 86_400),
    }
}

/// `text` with each control character but line feed and tab made visible, so that it cannot move the cursor,
/// retitle the window or fill the clipboard.
pub(crate) fn harmless(text: &str) -> String {
    let visible = |character: char| match character {
        '\n' | '\t' => character,
        // Unicode has a picture for each of these.
        '\0'..='\x1f' => char::from_u32(0x2400 + u32::from(character)).unwrap_or(char::REPLACEMENT_CHARACTER),
        _ if character.is_control() => char::REPLACEMENT_CHARACTER,
        _ => character,
    };
    text.replace("\r\n", "\n").chars().map(visible).collect()
}

pub(crate) fn failure(error: &anyhow::Error) -> Line {
    Line::now(tracing::Level::ERROR, harmless(&format!("error: {error:#}")))
}

pub(crate) fn exit_code(outcome: anyhow::Result<()>) -> ExitCode {
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if error.is::<Closed>() => ExitCode::SUCCESS,
        Err(error) if error.is::<Failed>() => ExitCode::FAILURE,
        Err(error) => {
            let line = failure(&error);
            remark(if telemetry::stderr_is_journal() { line.with_priority().trim_end().into() } else { line.text });
            ExitCode::from(if error.is::<Usage>() { 2 } else { 1 })
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_whatever_the_script() {
        let rows = [["Анна".into(), "a\nb".into()], ["日本語".into(), String::new()]];
        assert_eq!(table(["NAME", "NOTE"], rows), "NAME    NOTE\nАнна    a b\n日本語");
    }

    #[test]
    fn no_control_character_reaches_the_terminal() {
        assert_eq!(harmless("a\x1b]52;c;eA==\x07\rж\u{9b}2J\r\n\tb"), "a␛]52;c;eA==␇␍ж\u{fffd}2J\n\tb");
    }
}
