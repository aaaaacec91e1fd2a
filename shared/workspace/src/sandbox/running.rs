//! The core's side of a launcher.

use std::{io, path::Path, process::Stdio, time::Duration};

use serde::{Deserialize, Serialize};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::ChildStdin,
    sync::mpsc,
};

use super::{Launch, launcher::KILLED};
use crate::child;

/// How long the output is still read after the launcher was told to stop.
const GRACE: Duration = Duration::from_secs(3);
const MAX_NOTE_BYTES: u64 = 8 << 10;

#[derive(Serialize, Deserialize)]
pub(crate) enum Control {
    Write(String),
    CloseInput,
    Stop,
}

#[derive(Clone, Debug)]
pub(crate) struct End {
    pub(crate) ended: Ended,
    /// What the launcher has to tell the model: a cap that was hit, and hosts that were refused.
    pub(crate) notes: String,
    /// None: the launcher did not get to tell.
    pub(crate) seen: Option<Seen>,
}

/// The first line of a launcher's notes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Seen {
    pub(crate) has_connected: bool,
    /// The hosts that it was kept from after outside text.
    pub(crate) untrusted: Vec<String>,
    /// Some of the watched files that were opened, by their places. One that narrows is among them, if any was opened.
    pub(crate) opened: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ended {
    /// As in a shell, 128 plus the number of a fatal signal.
    Exit(i32),
    TimedOut,
    Stopped,
}

/// Passes on the program's stdout and stderr as they come. Closing `controls` stops it, and so does dropping the future.
pub(crate) async fn run(
    child: &Path,
    launch: &Launch,
    time: Duration,
    controls: mpsc::Receiver<Control>,
    mut on_output: impl FnMut(&[u8]),
) -> io::Result<End> {
    if controls.is_closed() {
        return Ok(End { ended: Ended::Stopped, notes: String::new(), seen: Some(Seen::default()) });
    }
    let mut command = tokio::process::Command::from(child::command(child, child::LAUNCH));
    let mut launcher =
        command.env("PATH", super::search_path()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let (mut input, mut output) = launcher.stdin.take().zip(launcher.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
    input.write_all(&child::encode_job(launch)?).await?;
    let mut reading = std::pin::pin!(async {
        let mut chunk = vec![0; 64 << 10];
        while let Ok(length @ 1..) = output.read(&mut chunk).await {
            on_output(&chunk[..length]);
        }
    });
    let cut_short = tokio::select! {
        () = &mut reading => None,
        () = obey(controls, input) => Some(Ended::Stopped),
        () = tokio::time::sleep(time) => Some(Ended::TimedOut),
    };
    let ended = match cut_short {
        None => Ended::Exit(launcher.wait().await?.code().unwrap_or(KILLED)),
        Some(ended) if tokio::time::timeout(GRACE, reading).await.is_ok() => ended,
        Some(ended) => return Ok(End { ended, notes: String::new(), seen: None }),
    };
    let mut notes = Vec::new();
    launcher.stderr.take().ok_or(io::ErrorKind::BrokenPipe)?.take(MAX_NOTE_BYTES).read_to_end(&mut notes).await?;
    let notes = String::from_utf8_lossy(&notes);
    let told = notes.split_once('\n').and_then(|(first, rest)| Some((serde_json::from_str(first).ok()?, rest)));
    let (seen, notes) = told.map_or((None, &*notes), |(seen, rest)| (Some(seen), rest));
    Ok(End { ended, notes: notes.trim().replace('\n', " "), seen })
}

/// Returns when the program is to stop.
async fn obey(mut controls: mpsc::Receiver<Control>, mut input: ChildStdin) {
    while let Some(control @ (Control::Write(_) | Control::CloseInput)) = controls.recv().await {
        // A launcher that has ended takes nothing, and its end is noticed by its output.
        input.write_all(format!("{}\n", serde_json::json!(control)).as_bytes()).await.ok();
    }
}
