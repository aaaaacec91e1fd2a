//! A throwaway `LLMAGENT_HOME`, and commands run against it.

use std::{
    collections::BTreeMap,
    ffi::OsStr,
    fs::{self, File},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use bus::{Bus, join::Join};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::process::Command;

use crate::{Output, Running, SmallDisk, binaries, binary, eventually, process, soon};

/// Nothing else is inherited, so a developer's own keys and proxies never reach a test.
const INHERITED: &[&str] = &["LANG", "LLMAGENT_LOG", "RUST_BACKTRACE", "LLVM_PROFILE_FILE", "LD_LIBRARY_PATH"];

/// It starts empty. On failure its log is printed; either way it is removed.
pub struct Home {
    /// Holds the home, the log, and the folder that commands see as `HOME` and run in.
    folder: tempfile::TempDir,
    env: Mutex<BTreeMap<String, std::ffi::OsString>>,
    memory_cap: Mutex<Option<u64>>,
    small_disk: std::sync::OnceLock<SmallDisk>,
}

impl Default for Home {
    fn default() -> Self {
        Self::new()
    }
}

impl Home {
    pub fn new() -> Self {
        let folder = tempfile::Builder::new().prefix("llmagent-").tempdir().unwrap();
        let home = Self { folder, env: Mutex::default(), memory_cap: Mutex::default(), small_disk: Default::default() };
        fs::create_dir(home.user_folder()).unwrap();
        home.set_env("LLMAGENT_HOME", home.root());
        home.set_env("HOME", home.user_folder());
        home.set_env("PATH", format!("{}:{}", binaries().display(), std::env::var("PATH").unwrap_or_default()));
        INHERITED.iter().for_each(|name| std::env::var_os(name).into_iter().for_each(|it| home.set_env(name, it)));
        home
    }

    pub fn root(&self) -> PathBuf {
        self.folder.path().join("home")
    }

    /// The `HOME` and working folder of each command. It is outside the `LLMAGENT_HOME`.
    pub fn user_folder(&self) -> PathBuf {
        self.folder.path().join("user")
    }

    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        let path = self.root().join(&relative);
        self.small_disk
            .get()
            .filter(|_| relative.as_ref().starts_with("state"))
            .map_or(path.clone(), |disk| disk.reach(&path))
    }

    /// For every process started from now on.
    pub async fn put_state_on_a_small_disk(&self, mebibytes: u32) -> Option<&SmallDisk> {
        let disk = SmallDisk::over(&self.path("state"), mebibytes).await?;
        Some(self.small_disk.get_or_init(|| disk))
    }

    pub fn small_disk(&self) -> Option<&SmallDisk> {
        self.small_disk.get()
    }

    /// The workspace of the agent `main`.
    pub fn workspace(&self) -> PathBuf {
        self.path("workspace")
    }

    /// Replaces a file, such as `workspace/SOUL.md`, in one step, and creates its folders.
    pub fn write(&self, relative: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(relative);
        let mut folders = fs::DirBuilder::new();
        std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700).recursive(true);
        folders.create(path.parent().unwrap()).unwrap();
        let draft = tempfile::NamedTempFile::new_in(self.folder.path()).unwrap();
        fs::write(&draft, bytes).unwrap();
        draft.persist(&path).unwrap();
        path
    }

    /// Writes a shell script that can be run.
    pub fn script(&self, relative: impl AsRef<Path>, body: &str) -> PathBuf {
        let path = self.write(relative, format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    #[track_caller]
    pub fn read(&self, relative: impl AsRef<Path>) -> String {
        fs::read_to_string(self.path(relative)).unwrap()
    }

    /// For every process started from now on.
    pub fn set_env(&self, name: &str, value: impl AsRef<OsStr>) {
        self.env.lock().insert(name.into(), value.as_ref().into());
    }

    /// For each process started from now on.
    pub fn cap_memory(&self, bytes: u64) {
        *self.memory_cap.lock() = Some(bytes);
    }

    /// Any program, with this home's environment.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = process::command(&program);
        if let Some(disk) = self.small_disk.get() {
            command = disk.enter(&self.user_folder());
            command.arg(program);
        }
        command.env_clear().envs(self.env.lock().iter()).current_dir(self.user_folder());
        if let Some(bytes) = *self.memory_cap.lock() {
            process::cap_memory(&mut command, bytes);
        }
        command
    }

    /// `llmagent` with these arguments, not yet started.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(binary("llmagent"));
        command.args(args);
        command
    }

    pub async fn cli(&self, args: &[&str]) -> Output {
        self.cli_with_input(args, "").await
    }

    pub async fn cli_with_input(&self, args: &[&str], input: impl AsRef<[u8]>) -> Output {
        Output::of(&mut self.command(args), input.as_ref()).await
    }

    /// Adds `--json`, and expects success.
    pub async fn cli_json(&self, args: &[&str]) -> Value {
        self.cli(&[args, &["--json"]].concat()).await.json()
    }

    /// The answer to `llmagent ask`, which must succeed.
    pub async fn ask(&self, text: &str) -> String {
        self.cli(&["ask", "--", text]).await.ok()
    }

    /// Starts a program whose output goes to [`Self::log`].
    pub fn background(&self, command: &mut Command) -> Running {
        let log = File::options().create(true).append(true).open(self.folder.path().join("log")).unwrap();
        Running(command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap())
    }

    /// Starts one service by hand, with no supervisor.
    pub fn spawn(&self, service: &str) -> Running {
        self.background(&mut self.program(binary(&format!("llmagent-{service}"))))
    }

    /// All that the background programs, and private stacks, have logged.
    pub fn log(&self) -> String {
        let read = |path| String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned();
        let log = read(self.folder.path().join("log"));
        // An `up` in the background has written its lines to both.
        let kept = read(self.path("state/cli/llmagent.log"));
        let shown: std::collections::HashSet<_> = log.lines().collect();
        let others: String = kept.split_inclusive('\n').filter(|line| !shown.contains(line.trim_end())).collect();
        log + &others
    }

    /// Waits until the log holds these words.
    pub async fn logs(&self, words: &str) {
        eventually(&format!("the log says {words:?}"), async || self.log().contains(words)).await;
    }

    /// The id and command line of each process that runs in this home.
    pub fn processes(&self) -> Vec<(u32, String)> {
        process::working_in(&self.folder.path().canonicalize().unwrap())
    }

    /// Joins the bus as the terminal.
    pub async fn bus(&self) -> Bus {
        self.bus_as(bus::names::CLI).await
    }

    /// Joins the bus as any built-in service or configured plugin, to play it.
    pub async fn bus_as(&self, name: &str) -> Bus {
        service::install_crypto();
        let path = self.path(format!("state/{name}/join.json"));
        let join = eventually("the join file is written", async || Join::read(&path)).await;
        soon("the bus accepts a client", Bus::connect(join)).await.unwrap()
    }
}

impl Drop for Home {
    #[expect(clippy::print_stderr, reason = "the test runner shows this beside the failure")]
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("---- the stack's log ----\n{}", domain::text::clip(&self.log(), 20_000));
        }
        // A process that is still dying could write into the folder while it is removed.
        let started = Instant::now();
        while !self.processes().is_empty() && started.elapsed() < Duration::from_secs(2) {
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}
