//! The launcher: it runs one program, and leaves nothing of it behind.
//!
//! The core holds its stdin. When that closes, by a time-out, a stop or the core's death, the launcher kills every
//! descendant, also those that left the process group. Its stdout is the program's output, and its stderr its own notes.

use std::{
    io::{self, BufRead, Write},
    os::unix::process::CommandExt,
    path::Path,
    process::ChildStdin,
    sync::{
        Arc,
        mpsc::{self, RecvTimeoutError},
    },
    time::Duration,
};

use parking_lot::Mutex;
use rustix::process::{self, Pid, Signal, WaitOptions};

use super::{
    Backend, Control, Launch, Network, Seen,
    caps::{Descendants, MEASURED_EVERY},
    connections::Connections,
    watched::{Openings, set_aside},
};
use crate::{child, paths::Access};

/// As a shell reports a program that was killed.
pub(super) const KILLED: i32 = 128 + libc::SIGKILL;

const MAX_OPENED_TOLD: usize = 16;

pub(crate) fn supervise() -> io::Result<i32> {
    // A session of its own has no terminal to type into, and a signal to the core's group spares it for the clean-up.
    process::setsid()?;
    process::set_child_subreaper(Some(process::getpid()))?;
    let mut launch: Launch = child::read_job()?;
    let _temporary = launch.backend.map(|backend| add_temporary_folder(&mut launch, backend)).transpose()?;
    let has_namespaces = launch.backend == Some(Backend::Bubblewrap);
    let watched = std::mem::take(&mut launch.watched);
    let openings = Arc::new(Mutex::new(Openings::watch(&watched)));
    let connections = match &launch.network {
        Network::Guarded(hosts) => {
            Some(Connections::take_over(hosts, has_namespaces, launch.is_exposed, openings.clone())?)
        }
        Network::Closed | Network::Open => None,
    };
    let mut command = child::command(Path::new("/proc/self/exe"), child::CONFINE);
    let mut program = command.env("PATH", super::search_path()).stderr(io::stdout()).process_group(0).spawn()?;
    let leader = Pid::from_child(&program);
    let mut input = program.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?;
    input.write_all(&child::encode_job(&launch)?)?;

    let (core_gone, ended) = mpsc::channel();
    let exited = core_gone.clone();
    std::thread::spawn(move || {
        pass_input(input);
        core_gone.send(KILLED)
    });
    std::thread::spawn(move || exited.send(wait_for(leader).unwrap_or(KILLED)));
    let mut descendants = Descendants::default();
    // Bubblewrap stays beside the program, once outside the namespaces and once inside.
    let helpers = if has_namespaces { 2 } else { 0 };
    let forbidden = || if launch.is_exposed || openings.lock().must_narrow() { &launch.forbidden[..] } else { &[] };
    let (code, cap) = loop {
        // It could otherwise create the file again as fast as that is taken away.
        if forbidden().iter().any(|path| path.symlink_metadata().is_ok()) {
            break (KILLED, None);
        }
        match ended.recv_timeout(MEASURED_EVERY) {
            Err(RecvTimeoutError::Timeout) => {}
            code => break (code.unwrap_or(KILLED), None),
        }
        if let Some(cap) = descendants.over(launch.caps, helpers) {
            break (KILLED, Some(cap));
        }
    };
    process::kill_process_group(leader, Signal::KILL).ok();
    while process::wait(WaitOptions::NOHANG).is_ok() {
        // Listed anew, since a remembered number may be a new process's by now.
        for process in Descendants::default().list() {
            process::kill_process(process.pid, Signal::KILL).ok();
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    let renamed: Vec<_> = set_aside(forbidden()).collect();
    let mut opened = Vec::from_iter(openings.lock().opened().iter().copied());
    opened.sort_by_key(|&place| !watched[place].narrows);
    opened.truncate(MAX_OPENED_TOLD);
    let untrusted = connections.iter().flat_map(|it| it.untrusted()).collect();
    let seen = Seen { untrusted, has_connected: connections.as_ref().is_some_and(|it| it.has_connected()), opened };
    writeln!(io::stderr(), "{}", serde_json::json!(seen))?;
    for note in cap.into_iter().chain(renamed).chain(connections.iter().flat_map(|it| it.notes(code != 0))) {
        writeln!(io::stderr(), "{note}")?;
    }
    Ok(code)
}

fn add_temporary_folder(launch: &mut Launch, backend: Backend) -> io::Result<tempfile::TempDir> {
    let folder = tempfile::Builder::new().permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700)).tempdir()?;
    let path = folder.path().canonicalize()?;
    if backend == Backend::Landlock {
        launch.environment.insert("TMPDIR".into(), path.to_string_lossy().into());
        launch.rules.set(path.clone(), Access::Write);
    }
    launch.temporary = Some(path);
    Ok(folder)
}

/// Returns when the core has closed the pipe, even if the program reads nothing.
fn pass_input(mut input: ChildStdin) {
    let (send, controls) = mpsc::channel();
    std::thread::spawn(move || {
        while let Ok(Control::Write(text)) = controls.recv() {
            input.write_all(text.as_bytes()).ok();
        }
    });
    for line in io::stdin().lock().lines().map_while(Result::ok) {
        serde_json::from_str(&line).into_iter().for_each(|control| send.send(control).unwrap_or_default());
    }
}

/// Orphans that end on the way are collected here too.
fn wait_for(leader: Pid) -> Option<i32> {
    let (_, status) =
        std::iter::from_fn(|| process::wait(WaitOptions::empty()).ok()?).find(|(pid, _)| *pid == leader)?;
    status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal))
}
