//! The kernel sandbox for programs.
//!
//! The core starts a launcher, which outlives nothing that it starts; the launcher starts a process that confines
//! itself and becomes the program, or becomes bubblewrap.

mod bubblewrap;
mod kernel;
mod launcher;
mod system;

use std::{
    collections::BTreeMap,
    io,
    os::unix::process::CommandExt,
    path::PathBuf,
    process::{Command, Stdio},
    time::Duration,
};

use domain::{Settings, settings::SandboxMode, tool::Scope, workspace::Confinement};
use serde::{Deserialize, Serialize};

pub(crate) use self::{
    launcher::{Ended, supervise},
    system::{find_program, offer_system, search_folders, search_path},
};
use crate::{
    Toolkit, child,
    paths::{Access, Rules, audience},
};

const PROBE_TIME: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Backend {
    Bubblewrap,
    /// With seccomp. It needs no namespaces, so it works in containers and hardened units.
    Landlock,
}

impl Backend {
    pub fn name(self) -> &'static str {
        match self {
            Self::Bubblewrap => "bubblewrap",
            Self::Landlock => "Landlock",
        }
    }
}

/// One program to run.
#[derive(Serialize, Deserialize)]
pub(crate) struct Launch {
    pub(crate) program: PathBuf,
    pub(crate) arguments: Vec<String>,
    pub(crate) folder: PathBuf,
    pub(crate) environment: BTreeMap<String, String>,
    pub(crate) backend: Option<Backend>,
    pub(crate) network: bool,
    pub(crate) rules: Rules,
}

impl Toolkit {
    pub async fn confinement(&self, settings: &Settings, scope: &Scope) -> Confinement {
        self.choose_backend(settings, scope).await.1
    }

    pub(crate) async fn choose_backend(&self, settings: &Settings, scope: &Scope) -> (Option<Backend>, Confinement) {
        let mode = settings.agent(&scope.agent).and_then(|agent| agent.sandbox.mode);
        let strict = mode == Some(SandboxMode::All) || mode == Some(SandboxMode::NonMain) && audience(scope).is_some();
        let backend = match mode {
            Some(SandboxMode::Off) => None,
            _ => *self.backend.get_or_init(|| self.probe()).await,
        };
        let refused = strict && backend.is_none();
        (backend, Confinement { sandbox: backend.map(Backend::name).map(String::from), network: !strict, refused })
    }

    /// Runs a real program, because an installed bubblewrap or a new kernel can still be forbidden to work.
    async fn probe(&self) -> Option<Backend> {
        for &backend in &self.backends {
            let mut rules = Rules::default();
            offer_system(&mut rules, None);
            let launch = Launch {
                program: "/bin/sh".into(),
                arguments: vec!["-c".into(), ":".into()],
                folder: "/".into(),
                environment: [("PATH".into(), search_path())].into(),
                backend: Some(backend),
                network: false,
                rules,
            };
            match self.launch(&launch, PROBE_TIME, 1000).await {
                Ok((Ended::Exit(0), _)) => return Some(backend),
                outcome => tracing::debug!(sandbox = backend.name(), ?outcome, "a sandbox does not work here"),
            }
        }
        tracing::warn!("no kernel sandbox works here: install bubblewrap, or use a kernel with Landlock");
        None
    }
}

/// Becomes the program. It returns only to say why it could not.
pub(crate) fn confine() -> io::Result<i32> {
    rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL))?;
    let launch: Launch = child::read_job()?;
    let mut command = Command::new(&launch.program);
    match launch.backend {
        Some(Backend::Bubblewrap) => {
            command = bubblewrap::command(&launch)?;
            // A shared network includes abstract sockets, such as X11's, which no mount can hide.
            kernel::filter_calls(kernel::Sockets::allowed(launch.network, !launch.network), false)?;
        }
        Some(Backend::Landlock) => kernel::restrict(&launch.rules, launch.network)?,
        None => {}
    }
    command.args(&launch.arguments).current_dir(&launch.folder).env_clear().envs(&launch.environment);
    Err(command.stdin(Stdio::null()).exec())
}

/// A parser needs no file of the user's and no network. Where the kernel cannot enforce that, its limits remain.
pub(crate) fn confine_parser() {
    let mut rules = Rules::default();
    offer_system(&mut rules, None);
    rules.set("/var/cache/fontconfig".into(), Access::Read);
    kernel::restrict(&rules, false).ok();
}
