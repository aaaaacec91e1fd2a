//! The core's executable, started again for work that must not happen in the core itself.

use std::{
    fs::File,
    io::{self, Read},
    os::fd::AsFd,
    path::Path,
    process::Stdio,
};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde::{Serialize, de::DeserializeOwned};

use crate::{documents, sandbox, shell};

pub(crate) const PARSE: &str = "--workspace-parse";
pub(crate) const READ_LINES: &str = "--workspace-read-lines";
pub(crate) const LAUNCH: &str = "--workspace-launch";
pub(crate) const CONFINE: &str = "--workspace-confine";

/// What shells answer when a program cannot be started.
const NOT_STARTED: i32 = 126;

/// Returns only if this process was not started as a parser or a launcher. Call it before any thread exists.
#[expect(clippy::print_stderr, reason = "a child's stderr is its answer to the core")]
pub fn run_child_if_asked() {
    let work = match std::env::args_os().nth(1).as_ref().and_then(|role| role.to_str()) {
        Some(PARSE) => documents::serve,
        Some(READ_LINES) => shell::serve,
        Some(LAUNCH) => sandbox::supervise,
        Some(CONFINE) => sandbox::confine,
        _ => return,
    };
    std::process::exit(work().unwrap_or_else(|error| {
        eprintln!("The program could not be started: {error}.");
        NOT_STARTED
    }));
}

/// For this process and all that it starts. A lower limit that it has already stays.
pub(crate) fn limit(limits: impl IntoIterator<Item = (Resource, u64)>) -> io::Result<()> {
    // A core dump would hold a file's content, or a key.
    for (resource, limit) in limits.into_iter().chain([(Resource::Core, 0)]) {
        let limit = Some(getrlimit(resource).maximum.map_or(limit, |hard| hard.min(limit)));
        setrlimit(resource, Rlimit { current: limit, maximum: limit })?;
    }
    Ok(())
}

/// A child gets no environment, and its job on stdin, where no other process can read it.
pub(crate) fn command(program: &Path, role: &str) -> std::process::Command {
    let mut command = std::process::Command::new(program);
    command.arg(role).env_clear().stdin(Stdio::piped());
    command
}

/// The job's length comes first, so that the child can leave the rest of its stdin to the program that it becomes.
pub(crate) fn encode_job(job: &impl Serialize) -> io::Result<Vec<u8>> {
    let json = serde_json::to_vec(job)?;
    Ok([&json.len().to_le_bytes()[..], &json].concat())
}

pub(crate) fn read_job<T: DeserializeOwned>() -> io::Result<T> {
    let mut unbuffered = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut length = usize::to_le_bytes(0);
    unbuffered.read_exact(&mut length)?;
    let mut json = vec![0; usize::from_le_bytes(length)];
    unbuffered.read_exact(&mut json)?;
    Ok(serde_json::from_slice(&json)?)
}
