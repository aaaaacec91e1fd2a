//! What each supervised process is started with.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    path::{Path, PathBuf},
};

use bus::{names::CORE, services};
use config::{Home, ServiceSpec};
use service::telemetry::PRIORITIES_VARIABLE;

use crate::provision::{JOIN_FILE, nats};

/// What a program needs to behave as the user expects. Keys and tokens are not among them: only the core reads the
/// config's variables.
const PASSED: &[&str] = &[
    "PATH",
    "HOME",
    "USER",
    "LOGNAME",
    "LANG",
    "LANGUAGE",
    "TZ",
    "TZDIR",
    "TMPDIR",
    "DISPLAY",
    "WAYLAND_DISPLAY",
    "XAUTHORITY",
    "DBUS_SESSION_BUS_ADDRESS",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NIX_SSL_CERT_FILE",
    "RUST_BACKTRACE",
    "LLVM_PROFILE_FILE",
];
const PASSED_PREFIXES: &[&str] = &["LC_", "XDG_", "OTEL_", "LLMAGENT_"];
/// These are about the supervisor's own process.
const WITHHELD: &[&str] = &["NOTIFY_SOCKET", "WATCHDOG_PID", "WATCHDOG_USEC", "JOURNAL_STREAM", "LLMAGENT_PRIVATE"];

/// In the log, the process that makes the scheduled backups.
pub(crate) const BACKUP: &str = "backup";

/// A process is started anew when this changes.
#[derive(Clone, PartialEq)]
pub(super) struct Launch {
    pub(super) name: String,
    pub(super) kind: Kind,
    pub(super) program: PathBuf,
    pub(super) args: Vec<OsString>,
    pub(super) env: BTreeMap<OsString, OsString>,
    pub(super) folder: PathBuf,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Bus,
    Service,
    /// It may be anybody's program.
    Plugin,
    /// Not on the bus, and silent for as long as a backup takes.
    Backups,
}

impl Launch {
    pub(super) fn bus(home: &Home, server: &Path, config_file: &Path) -> Self {
        // One thread and an eager collector hold the server to about 13 MiB, and a home's traffic needs no more.
        let env = [("GOGC", "25"), ("GOMAXPROCS", "1")].map(|(name, value)| (name.into(), value.into())).into();
        let args = vec!["-c".into(), config_file.into()];
        Self {
            name: nats::NAME.into(),
            kind: Kind::Bus,
            program: server.into(),
            args,
            env,
            folder: home.state(nats::NAME),
        }
    }

    pub(super) fn backups(home: &Home) -> std::io::Result<Self> {
        // After an upgrade in place, the running program's own path leads nowhere.
        let program = Some(std::env::current_exe()?).filter(|path| path.exists()).unwrap_or("llmagent".into());
        let args = vec!["backup".into(), "--scheduled".into()];
        // It reads the config, as the core does.
        let mut env = environment(CORE);
        env.insert("LLMAGENT_HOME".into(), home.root().into());
        Ok(Self { name: BACKUP.into(), kind: Kind::Backups, program, args, env, folder: home.root().into() })
    }

    pub(super) fn service(home: &Home, spec: &ServiceSpec, private: bool) -> Self {
        let mut env = environment(&spec.name);
        let state = home.state(&spec.name);
        env.extend(spec.env.iter().map(|(name, value)| (name.into(), value.expose().into())));
        env.insert("LLMAGENT_HOME".into(), home.root().into());
        env.insert("LLMAGENT_STATE".into(), state.clone().into());
        env.insert("LLMAGENT_JOIN".into(), state.join(JOIN_FILE).into());
        if private {
            env.insert("LLMAGENT_PRIVATE".into(), "1".into());
        }
        let (program, args) = match spec.command.as_deref() {
            Some([program, args @ ..]) => (program.into(), args.iter().map(Into::into).collect()),
            _ if spec.is_plugin && services::built_in(&spec.name).is_some() => (their_binary(&spec.name), Vec::new()),
            _ => (our_binary(&spec.name), Vec::new()),
        };
        let kind = if spec.is_plugin { Kind::Plugin } else { Kind::Service };
        Self { name: spec.name.clone(), kind, program, args, env, folder: home.root().into() }
    }
}

fn environment(service: &str) -> BTreeMap<OsString, OsString> {
    let mut env: BTreeMap<_, _> =
        std::env::vars_os().filter(|(name, _)| is_passed(&name.to_string_lossy(), service)).collect();
    // glibc would otherwise keep a heap for each thread.
    env.entry("MALLOC_ARENA_MAX".into()).or_insert("1".into());
    env.insert(PRIORITIES_VARIABLE.into(), "1".into());
    env
}

fn is_passed(variable: &str, service: &str) -> bool {
    let usual = PASSED.iter().any(|name| name.eq_ignore_ascii_case(variable))
        || PASSED_PREFIXES.iter().any(|prefix| variable.starts_with(prefix));
    (usual || service == CORE) && !WITHHELD.contains(&variable)
}

/// The one beside this program, which is of the same release; else the one on the `PATH`.
pub(crate) fn our_binary(service: &str) -> PathBuf {
    let name = services::binary(service);
    let beside = std::env::current_exe().ok().map(|program| program.with_file_name(&name));
    beside.filter(|path| path.exists()).unwrap_or_else(|| name.into())
}

/// For a plugin whose name a built-in service has taken: the first on the `PATH` that is not ours.
fn their_binary(plugin: &str) -> PathBuf {
    let ours = our_binary(plugin);
    let is_theirs = |path: &PathBuf| path.canonicalize().ok() != ours.canonicalize().ok();
    which::which_all(services::binary(plugin)).ok().and_then(|mut found| found.find(is_theirs)).unwrap_or(ours)
}
