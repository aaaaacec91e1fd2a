//! Reads each letter in a child process with limits.
//!
//! Anyone can send a letter, and the MIME parser's stack and memory grow without bound on letters nested in letters.

use std::{
    io::{Read, Write},
    path::PathBuf,
    process::{ExitCode, Stdio},
    time::Duration,
};

use rustix::process::{Resource, Rlimit, setrlimit};
use tokio::io::AsyncWriteExt;

use crate::{imap::Fetched, letter};

pub(crate) const FLAG: &str = "--read-letter";
const MEMORY_BYTES: u64 = 128 << 20;
const TIMEOUT: Duration = Duration::from_secs(20);

/// A letter that breaks the limits still shows its headers.
pub(crate) async fn render(letter: &Fetched) -> std::io::Result<String> {
    // This name outlives an upgrade that replaces the file.
    let own = Some(PathBuf::from("/proc/self/exe")).filter(|path| path.exists());
    let mut command = tokio::process::Command::new(own.map_or_else(std::env::current_exe, Ok)?);
    command.arg(FLAG).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true);
    let mut child = command.spawn()?;
    let reading = async {
        child.stdin.take()?.write_all(&letter.bytes).await.ok()?;
        child.wait_with_output().await.ok().filter(|output| output.status.success())
    };
    let content = match tokio::time::timeout(TIMEOUT, reading).await {
        Ok(Some(output)) => String::from_utf8_lossy(&output.stdout).into_owned(),
        _ => "Note: its text is too tangled to be read\n".into(),
    };
    Ok(letter::heading(letter) + &content)
}

/// The child: a letter on stdin, its content on stdout.
pub(crate) fn main() -> ExitCode {
    for (resource, limit) in [(Resource::Data, MEMORY_BYTES), (Resource::Core, 0)] {
        // It fails only where a stricter limit is in force.
        let _ = setrlimit(resource, Rlimit { current: Some(limit), maximum: Some(limit) });
    }
    let mut bytes = Vec::new();
    let read = std::io::stdin().read_to_end(&mut bytes);
    let written = read
        .and_then(|_| std::io::stdout().write_all(letter::content(&bytes).as_bytes()))
        .and_then(|()| std::io::stdout().flush());
    if written.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
