//! The programs that a test starts.

use std::{path::Path, process::Stdio};

pub use rustix::process::Signal;
use rustix::process::{Pid, Resource, Rlimit, kill_process, setrlimit};
use serde_json::Value;
use tokio::{
    io::AsyncWriteExt,
    process::{Child, Command},
};

use crate::soon;

/// What a finished command left.
#[derive(Clone, Debug)]
pub struct Output {
    /// `None`: a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// Runs a command to its end, with `input` on its stdin.
    pub async fn of(command: &mut Command, input: &[u8]) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        // A command need not read its input.
        let feed = async move { stdin.write_all(input).await.ok() };
        let what = format!("{:?} ends", command.as_std().get_args().collect::<Vec<_>>());
        soon(&what, async { tokio::join!(feed, child.wait_with_output()).1.unwrap().into() }).await
    }

    /// The stdout, without its last line feed, of a command that must have succeeded.
    #[track_caller]
    pub fn ok(&self) -> String {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self.stdout.trim_end_matches('\n').into()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.ok()).unwrap_or_else(|error| panic!("{error}: {}", self.stdout))
    }

    /// The stderr of a command that must have ended with this status.
    #[track_caller]
    pub fn fails(&self, code: i32) -> String {
        assert_eq!(self.code, Some(code), "{}{}", self.stdout, self.stderr);
        self.stderr.clone()
    }
}

impl From<std::process::Output> for Output {
    fn from(output: std::process::Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

/// A program in the background, which is killed when this is dropped.
pub struct Running(pub(crate) Child);

impl Running {
    pub fn pid(&self) -> u32 {
        self.0.id().expect("it has not been waited for")
    }

    /// Sends a signal, waits for the end, and returns the exit status.
    pub async fn end(mut self, with: Signal) -> Option<i32> {
        signal(self.pid(), with);
        self.exit().await
    }

    pub async fn exit(&mut self) -> Option<i32> {
        soon("the process ends", self.0.wait()).await.unwrap().code()
    }
}

/// A command whose process ends with its handle, and with the test however that ends.
#[expect(unsafe_code, reason = "the request must be made between fork and exec")]
pub fn command(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new(program);
    // SAFETY: the closure makes one system call, and neither allocates nor takes a lock.
    unsafe { command.pre_exec(|| Ok(rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?)) };
    command.kill_on_drop(true).stdin(Stdio::null());
    command
}

/// Caps what the process, and each that it starts, can allocate. Address space that is only reserved does not count.
#[expect(unsafe_code, reason = "the limit must be set between fork and exec")]
pub fn cap_memory(command: &mut Command, bytes: u64) {
    let cap = Rlimit { current: Some(bytes), maximum: Some(bytes) };
    // SAFETY: the closure makes one system call, and neither allocates nor takes a lock.
    unsafe { command.pre_exec(move || Ok(setrlimit(Resource::Data, cap)?)) };
}

pub fn signal(pid: u32, signal: Signal) {
    kill_process(Pid::from_raw(pid.cast_signed()).unwrap(), signal).unwrap();
}

/// A process that has ended and only waits for its parent does not count.
pub fn is_alive(pid: u32) -> bool {
    std::fs::read_link(format!("/proc/{pid}/exe")).is_ok()
}

/// The id and command line of each process whose working folder is beneath `folder`.
pub fn working_in(folder: &Path) -> Vec<(u32, String)> {
    let describe = |entry: std::fs::DirEntry| {
        let pid = entry.file_name().to_str()?.parse().ok()?;
        std::fs::read_link(entry.path().join("cwd")).ok().filter(|cwd| cwd.starts_with(folder))?;
        Some((pid, std::fs::read_to_string(entry.path().join("cmdline")).ok()?.replace('\0', " ")))
    };
    std::fs::read_dir("/proc").unwrap().flatten().filter_map(describe).collect()
}

/// One figure of a process's memory, such as `Pss`. Zero for a process that is gone.
pub fn mebibytes(pid: u32, field: &str) -> f64 {
    let rollup = std::fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).unwrap_or_default();
    let figure = rollup.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':')?.split_whitespace().next());
    figure.map_or(0.0, |kib| kib.parse::<f64>().unwrap() / 1024.0)
}

/// Of the threads that a process has now.
pub fn processor_time(pid: u32) -> std::time::Duration {
    let threads = std::fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten();
    let nanoseconds = |thread: std::fs::DirEntry| {
        std::fs::read_to_string(thread.path().join("schedstat")).ok()?.split(' ').next()?.parse::<u64>().ok()
    };
    std::time::Duration::from_nanos(threads.filter_map(nanoseconds).sum())
}

/// The Python on the `PATH`, if it has this package.
pub async fn python_with(package: &str) -> Option<String> {
    let asking =
        format!("import importlib.util, sys; assert importlib.util.find_spec('{package}'); print(sys.executable)");
    let found = Output::of(command("python3").args(["-c", &asking]), b"").await;
    if found.code != Some(0) {
        crate::skipped(&format!("Python has no {package}; tests/run installs it"));
        return None;
    }
    Some(found.ok())
}
