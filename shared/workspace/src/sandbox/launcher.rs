//! Runs one program, and leaves nothing of it behind.
//!
//! The core holds the launcher's stdin. When that closes, by a time-out, a dropped call or the core's death, the
//! launcher kills every descendant, also those that left the process group.

use std::{
    collections::VecDeque,
    fs,
    io::{self, Write},
    os::unix::process::CommandExt,
    path::Path,
    sync::mpsc,
    time::Duration,
};

use rustix::process::{self, Pid, Signal, WaitOptions};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::unix::pipe,
};

use super::{Backend, Launch};
use crate::{Toolkit, child, paths::Access};

/// How long the output is still read after the launcher was told to stop.
const GRACE: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ended {
    /// As in a shell, 128 plus the number of a fatal signal.
    Exit(i32),
    TimedOut,
}

impl Toolkit {
    /// How it ended, and its stdout and stderr as they came, within about `max_output` bytes.
    pub(crate) async fn launch(&self, job: &Launch, time: Duration, max_output: usize) -> io::Result<(Ended, String)> {
        let (reader, writer) = io::pipe()?;
        let mut launcher = {
            let mut command = tokio::process::Command::from(child::command(&self.child, child::LAUNCH));
            command.env("PATH", super::search_path()).stdout(writer.try_clone()?).stderr(writer).spawn()?
        };
        let mut lifeline = launcher.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?;
        lifeline.write_all(&child::job_line(job)?).await?;

        let mut reader = pipe::Receiver::from_owned_fd(reader.into())?;
        let mut output = Output::new(max_output);
        let in_time = tokio::time::timeout(time, output.read_from(&mut reader)).await.is_ok();
        drop(lifeline);
        if !in_time {
            tokio::time::timeout(GRACE, output.read_from(&mut reader)).await.ok();
            return Ok((Ended::TimedOut, output.into_text()));
        }
        Ok((Ended::Exit(launcher.wait().await?.code().unwrap_or(128 + libc::SIGKILL)), output.into_text()))
    }
}

/// The start and the end of a stream. A build's error is usually at the end.
struct Output {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    half: usize,
    left_out: usize,
}

impl Output {
    fn new(limit: usize) -> Self {
        Self { head: Vec::new(), tail: VecDeque::new(), half: limit / 2, left_out: 0 }
    }

    async fn read_from(&mut self, reader: &mut pipe::Receiver) {
        let mut chunk = vec![0; 64 << 10];
        while let Ok(length @ 1..) = reader.read(&mut chunk).await {
            self.push(&chunk[..length]);
        }
    }

    fn push(&mut self, chunk: &[u8]) {
        let (start, rest) = chunk.split_at(chunk.len().min(self.half - self.head.len()));
        self.head.extend(start);
        self.tail.extend(rest);
        let excess = self.tail.len().saturating_sub(self.half);
        self.tail.drain(..excess);
        self.left_out += excess;
    }

    fn into_text(mut self) -> String {
        if self.left_out == 0 {
            self.head.extend(self.tail);
            return String::from_utf8_lossy(&self.head).into();
        }
        let head = String::from_utf8_lossy(&self.head);
        let tail = String::from_utf8_lossy(self.tail.make_contiguous());
        let split = char::REPLACEMENT_CHARACTER;
        let head = head.trim_end_matches(split);
        let tail = tail.trim_start_matches(split);
        format!("{head}\n[… {} bytes left out …]\n{tail}", self.left_out)
    }
}

/// The launcher's side.
pub(crate) fn supervise() -> io::Result<i32> {
    // A session of its own has no terminal to type into, and a signal to the core's group spares it for the clean-up.
    process::setsid()?;
    process::set_child_subreaper(Some(process::getpid()))?;
    let mut launch: Launch = child::read_job()?;
    let temporary = (launch.backend == Some(Backend::Landlock)).then(tempfile::tempdir).transpose()?;
    if let Some(folder) = &temporary {
        let folder = folder.path().canonicalize()?;
        launch.environment.insert("TMPDIR".into(), folder.to_string_lossy().into());
        launch.rules.set(folder, Access::Write);
    }
    let mut command = child::command(Path::new("/proc/self/exe"), child::CONFINE);
    let mut program = command.env("PATH", super::search_path()).process_group(0).spawn()?;
    let leader = Pid::from_child(&program);
    program.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?.write_all(&child::job_line(&launch)?)?;

    let (core_gone, ended) = mpsc::channel();
    let exited = core_gone.clone();
    std::thread::spawn(move || {
        io::copy(&mut io::stdin(), &mut io::sink()).ok();
        core_gone.send(None)
    });
    std::thread::spawn(move || {
        // Orphans that end on the way are collected here too.
        let status = std::iter::from_fn(|| process::wait(WaitOptions::empty()).ok()?).find(|(pid, _)| *pid == leader);
        exited.send(status.and_then(|(_, s)| s.exit_status().or(s.terminating_signal().map(|signal| 128 + signal))))
    });
    let code = ended.recv().ok().flatten();
    process::kill_process_group(leader, Signal::KILL).ok();
    // Each killed child hands its own children to this process, until none is left.
    while process::wait(WaitOptions::NOHANG).is_ok() {
        children().for_each(|child| process::kill_process(child, Signal::KILL).unwrap_or_default());
        std::thread::sleep(Duration::from_millis(1));
    }
    Ok(code.unwrap_or(128 + libc::SIGKILL))
}

fn children() -> impl Iterator<Item = Pid> {
    let own = std::process::id().to_string();
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(move |entry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let stat = fs::read(entry.path().join("stat")).ok()?;
        // The name in brackets may hold anything; the state and then the parent follow it.
        (String::from_utf8_lossy(&stat).rsplit_once(')')?.1.split_whitespace().nth(1)? == own).then_some(pid)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn output_is_never_cut_inside_a_character() {
        let text = format!("a{}z", "ж".repeat(3000));
        let mut rng = fastrand::Rng::with_seed(3);
        for limit in (4..80).chain([6002, 7000]) {
            let mut output = Output::new(limit);
            text.as_bytes().chunks(rng.usize(1..50)).for_each(|chunk| output.push(chunk));
            let shown = output.into_text();
            assert!(shown.starts_with('a') && shown.ends_with('z') && !shown.contains('\u{fffd}'), "{shown}");
            assert_eq!(shown == text, limit >= text.len());
        }
    }
}
