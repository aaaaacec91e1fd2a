//! The kernel sandbox for programs.
//!
//! The core starts a launcher, which outlives nothing that it starts, keeps the caps and makes the connections. The
//! launcher starts a process that confines itself and becomes the program, or becomes bubblewrap.

mod bubblewrap;
mod caps;
mod connections;
mod kernel;
mod launcher;
mod running;
mod system;
mod trap;
mod watched;

use std::{
    collections::BTreeMap,
    io,
    os::unix::process::CommandExt,
    path::PathBuf,
    process::{Command, Stdio},
    time::Duration,
};

use domain::{
    Settings,
    settings::{Caps, SandboxMode},
    tool::Scope,
    workspace::{Confinement, Route},
};
use serde::{Deserialize, Serialize};

pub(crate) use self::{
    connections::{Hosts, PROXY},
    launcher::supervise,
    running::{Control, End, Ended, Seen, run},
    system::{find_program, offer_system, search_folders, search_path, toolchain_variables},
    watched::Watched,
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

/// The sandbox that works on this machine.
#[derive(Clone, Copy)]
pub(crate) struct Probed {
    backend: Backend,
    can_guard: bool,
}

/// One program to run.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Launch {
    pub(crate) program: PathBuf,
    pub(crate) arguments: Vec<String>,
    pub(crate) folder: PathBuf,
    pub(crate) environment: BTreeMap<String, String>,
    pub(crate) backend: Option<Backend>,
    pub(crate) network: Network,
    pub(crate) rules: Rules,
    pub(crate) caps: Caps,
    /// Otherwise its stdin is empty.
    pub(crate) takes_input: bool,
    /// Its folder for this one run, which the launcher makes.
    pub(crate) temporary: Option<PathBuf>,
    pub(crate) watched: Vec<Watched>,
    /// It has outside text in it from its start.
    pub(crate) is_exposed: bool,
    /// Names that it may not create, once it has outside text in it.
    pub(crate) forbidden: Vec<PathBuf>,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) enum Network {
    #[default]
    Closed,
    Guarded(Hosts),
    Open,
}

impl Toolkit {
    pub async fn confinement(&self, settings: &Settings, scope: &Scope) -> Confinement {
        self.choose_backend(settings, scope).await.1
    }

    pub(crate) async fn choose_backend(&self, settings: &Settings, scope: &Scope) -> (Option<Backend>, Confinement) {
        let sandbox = settings.agent(&scope.agent).map(|agent| agent.sandbox).unwrap_or_default();
        if sandbox.mode == Some(SandboxMode::Off) {
            return (None, Confinement::new(None, Route::Open, false));
        }
        // A failure is not remembered, so that installing bubblewrap needs no restart.
        let Ok(&Probed { backend, can_guard }) = self.probed.get_or_try_init(|| self.probe()).await else {
            return (None, Confinement::new(None, Route::Closed, true));
        };
        let route = match sandbox.mode {
            Some(SandboxMode::All) => Route::Closed,
            Some(SandboxMode::NonMain) if audience(scope).is_some() => Route::Closed,
            _ if sandbox.open_network => Route::Open,
            _ if can_guard => Route::Guarded,
            _ => Route::CannotGuard,
        };
        (Some(backend), Confinement::new(Some(backend.name().into()), route, false))
    }

    /// Runs a real program, because an installed bubblewrap or a new kernel can still be forbidden to work.
    async fn probe(&self) -> Result<Probed, ()> {
        let connect = format!(": </dev/tcp/{}/{}", PROXY.ip(), PROXY.port());
        for &backend in &self.backends {
            for (network, line) in [(Network::Guarded(Hosts::default()), connect.as_str()), (Network::Closed, ":")] {
                let can_guard = matches!(network, Network::Guarded(_));
                let mut launch = Launch {
                    program: find_program("bash").unwrap_or_else(|| "/bin/sh".into()),
                    arguments: vec!["-c".into(), line.into()],
                    folder: "/".into(),
                    environment: [("PATH".into(), search_path())].into(),
                    backend: Some(backend),
                    network,
                    ..Launch::default()
                };
                offer_system(&mut launch.rules, &[]);
                let (_keeps_running, controls) = tokio::sync::mpsc::channel(1);
                match run(&self.child, &launch, PROBE_TIME, controls, |_| {}).await {
                    Ok(End { ended: Ended::Exit(0), .. }) => return Ok(Probed { backend, can_guard }),
                    outcome => tracing::debug!(sandbox = backend.name(), can_guard, ?outcome, "it does not work here"),
                }
            }
        }
        tracing::warn!("no kernel sandbox works here: install bubblewrap, or use a kernel with Landlock");
        Err(())
    }
}

/// Becomes the program. It returns only to say why it could not.
pub(crate) fn confine() -> io::Result<i32> {
    rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL))?;
    let launch: Launch = child::read_job()?;
    caps::limit_self(launch.caps)?;
    let mut command = Command::new(&launch.program);
    match launch.backend {
        Some(Backend::Bubblewrap) => {
            command = bubblewrap::command(&launch)?;
            kernel::filter_calls(&launch.network, false)?;
        }
        Some(Backend::Landlock) => kernel::restrict(&launch.rules, &launch.network)?,
        None => {}
    }
    command.args(&launch.arguments).current_dir(&launch.folder).env_clear().envs(&launch.environment);
    Err(command.stdin(if launch.takes_input { Stdio::inherit() } else { Stdio::null() }).exec())
}

/// A parser needs no file of the user's and no network. Where the kernel cannot enforce that, its limits remain.
pub(crate) fn confine_parser() {
    let mut rules = Rules::default();
    offer_system(&mut rules, &[]);
    rules.set("/var/cache/fontconfig".into(), Access::Read);
    kernel::restrict(&rules, &Network::Closed).ok();
}
