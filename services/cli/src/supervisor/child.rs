//! One run of a supervised process, which cannot outlive the supervisor.

use std::{
    ffi::OsString,
    io::{self, PipeReader, PipeWriter},
    os::fd::AsRawFd,
    process::ExitStatus,
    time::Duration,
};

use rustix::process::{Pid, Signal};
use tokio::{net::unix::pipe, task::JoinHandle};

use super::{
    launch::{Kind, Launch},
    log::relay,
};

/// Linux's number for the `fcntl` that chooses a descriptor's signal; `libc` has no name for it.
const F_SETSIG: libc::c_int = 10;

pub(super) struct Child {
    process: tokio::process::Child,
    pub(super) pid: Pid,
    /// Yields the last line.
    log: JoinHandle<Option<String>>,
    _lifeline: (PipeReader, PipeWriter),
}

impl Child {
    pub(super) fn spawn(launch: &Launch, variables: Vec<(&str, OsString)>) -> io::Result<Self> {
        let (stdin, lifeline) = io::pipe()?;
        let (log, output) = io::pipe()?;
        let log = pipe::Receiver::from_owned_fd(log.into())?;
        let mut command = tokio::process::Command::new(&launch.program);
        command.args(&launch.args).env_clear().envs(&launch.env).envs(variables).current_dir(&launch.folder);
        command.stdin(stdin.try_clone()?).stdout(output.try_clone()?).stderr(output);
        // In a group of its own, so that Ctrl-C reaches only the supervisor, which stops things in order.
        command.process_group(0).kill_on_drop(true);
        die_with_parent(&mut command);
        let process = command.spawn()?;
        let pid = process.id().and_then(|id| Pid::from_raw(id.cast_signed())).ok_or(io::ErrorKind::NotFound)?;
        // Both ends, because the child may die of the parent-death signal before the supervisor's files are closed.
        kill_group_on_close(&stdin, pid)?;
        kill_group_on_close(&lifeline, pid)?;
        let log = tokio::spawn(relay(launch.name.clone(), launch.kind, log));
        Ok(Self { process, pid, log, _lifeline: (stdin, lifeline) })
    }

    pub(super) async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.process.wait().await
    }

    pub(super) fn ask_to_stop(&self, kind: Kind) {
        // nats-server takes SIGTERM for a failure. An error means that the process has just ended.
        let _ = rustix::process::kill_process(self.pid, if kind == Kind::Bus { Signal::INT } else { Signal::TERM });
        resume(self.pid);
    }

    /// One that is stuck in the kernel dies only when it gets out, and is waited for no longer than `limit`.
    pub(super) async fn kill(&mut self, limit: Duration) {
        let _ = tokio::time::timeout(limit, self.process.kill()).await;
    }

    /// Ends whatever the process left behind in its group, and returns the last line of its log.
    pub(super) async fn finish(self) -> Option<String> {
        // An error means that nothing is left.
        let _ = rustix::process::kill_process_group(self.pid, Signal::KILL);
        // A program that has left the group may hold the pipe open for good.
        tokio::time::timeout(Duration::from_millis(50), self.log).await.ok()?.ok()?
    }
}

/// A process that a signal has stopped acts on no other signal until it is continued.
pub(super) fn resume(group: Pid) {
    // An error means that nothing is left.
    let _ = rustix::process::kill_process_group(group, Signal::CONT);
}

#[expect(unsafe_code, reason = "the request must be made between fork and exec")]
fn die_with_parent(command: &mut tokio::process::Command) {
    let parent = rustix::process::getpid();
    let request = move || {
        rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
        if rustix::process::getppid() == Some(parent) { Ok(()) } else { Err(io::ErrorKind::Interrupted.into()) }
    };
    // SAFETY: the closure makes two system calls, and neither allocates nor takes a lock.
    unsafe { command.pre_exec(request) };
}

/// Has the kernel kill a process group when the pipe's other end closes, as it does however the supervisor dies.
/// That reaches the children of a wrapper script, which the parent-death signal does not.
#[expect(unsafe_code, reason = "no safe wrapper has these requests")]
fn kill_group_on_close(pipe: &impl AsRawFd, group: Pid) -> io::Result<()> {
    let owner = -group.as_raw_nonzero().get();
    for (request, value) in [(libc::F_SETOWN, owner), (F_SETSIG, libc::SIGKILL), (libc::F_SETFL, libc::O_ASYNC)] {
        // SAFETY: the descriptor is open, and each of these requests takes a plain integer.
        if unsafe { libc::fcntl(pipe.as_raw_fd(), request, value) } == -1 {
            return Err(io::Error::last_os_error());
        }
    }
    Ok(())
}
