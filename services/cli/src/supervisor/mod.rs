//! Runs the bus and the services of one home, and follows its config.

mod child;
pub(crate) mod control;
mod keeper;
pub(crate) mod launch;
pub(crate) mod log;
pub(crate) mod log_files;
mod watchdog;

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::File,
    os::fd::AsFd,
    time::{Duration, Instant},
};

use anyhow::bail;
use bus::{
    Bus,
    join::Join,
    lifecycle::{GetHealth, Health},
    names::{CLI, CORE},
};
use config::{Config, Home, file::Backup};
use control::{Answer, Event, Overview, Request};
use futures::{StreamExt, future::join_all};
use keeper::Keeper;
use launch::Launch;
use tokio::{
    net::UnixStream,
    signal::unix::{SignalKind, signal},
    sync::{mpsc, watch},
    task::JoinHandle,
};
use watchdog::Watchdog;

use crate::{
    output::Usage,
    provision::{self, JOIN_FILE, nats},
};

/// Longer than a service gives itself to finish.
const STOP_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) enum Mode {
    Everything,
    Only(BTreeSet<String>),
    /// Only what the attached commands ask for, and only while there is one.
    Private,
}

/// A service's name as it is on the bus, from any of the ways in which people write it.
pub(crate) fn service_name(typed: &str) -> String {
    match typed.trim().to_lowercase().trim_start_matches("llmagent-") {
        "bus" | "nats" => nats::NAME.into(),
        "core" => CORE.into(),
        name => name.into(),
    }
}

/// The config that the core would run on.
pub(crate) fn load_config(home: &Home) -> anyhow::Result<Config> {
    Ok(config::load_or_last_good(home)?)
}

/// A process that shows no life for `limit` is replaced, unless that is zero.
pub(crate) async fn run(home: &Home, mode: Mode, limit: Duration) -> anyhow::Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut signalled = async || {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    };
    let config = load_config(home)?;
    check_selection(&mode, &config)?;
    let private = matches!(mode, Mode::Private);
    let lock = if private { control::try_lock(home)? } else { Some(take_over(home, &config).await?) };
    // Another command was quicker, and ours attaches to its stack.
    let Some(lock) = lock else { return Ok(()) };

    let listener = control::listen(home)?;
    let (events, mut inbox) = mpsc::unbounded_channel();
    let (changed, mut changes) = mpsc::channel(1);
    let (keepers, held, backups) = Default::default();
    let connection = watch::Sender::default();
    let watchdog = Watchdog { limit, folder: home.state(CLI), bus: connection.subscribe() };
    let mut supervisor =
        Supervisor { home, mode, config, keepers, backups, held, watcher: None, changed, connection, watchdog };
    supervisor.apply().await?;
    if private {
        let first = std::os::unix::net::UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned()?);
        first.set_nonblocking(true)?;
        tokio::spawn(control::serve(UnixStream::from_std(first)?, events.clone()));
    }
    let mut holders = 0_usize;
    let last_holder = loop {
        tokio::select! {
            () = signalled() => break None,
            Ok((stream, _)) = listener.accept() => drop(tokio::spawn(control::serve(stream, events.clone()))),
            Some(()) = changes.recv() => if let Err(error) = supervisor.reload().await {
                tracing::warn!("the services stay as they are: {error:#}");
            },
            Some(event) = inbox.recv() => match event {
                Event::Asked { request, first_hold, answer } => {
                    holders += usize::from(first_hold);
                    let yields = private && matches!(request, Request::Yield);
                    // The command may have gone.
                    let _ = answer.send(supervisor.answer(request).await);
                    if yields {
                        break None;
                    }
                }
                Event::Left { held, stream } => {
                    holders -= usize::from(held);
                    if private && holders == 0 {
                        break Some(stream);
                    }
                }
            },
        }
    };
    control::stop_listening(home, listener);
    drop(inbox);
    tracing::info!("stopping");
    tokio::select! {
        () = supervisor.stop() => {}
        () = signalled() => bail!("killed everything at the second signal"),
    }
    drop((lock, last_holder));
    Ok(())
}

fn check_selection(mode: &Mode, config: &Config) -> Result<(), Usage> {
    let Mode::Only(names) = mode else { return Ok(()) };
    let known: Vec<String> = config.services().into_iter().map(|spec| spec.name).chain([nats::NAME.into()]).collect();
    match names.iter().find(|name| !known.contains(name)) {
        Some(name) => Err(Usage(format!("`{name}` is not a configured service; there are: {}", known.join(", ")))),
        None => Ok(()),
    }
}

/// Takes the home's lock, from a private stack if need be.
async fn take_over(home: &Home, config: &Config) -> anyhow::Result<File> {
    let started = Instant::now();
    loop {
        if let Some(lock) = control::try_lock(home)? {
            if config.bus.url.is_some() || !provision::is_served(home).await {
                return Ok(lock);
            }
            // The bus of a supervisor that was just killed goes within a moment.
            if started.elapsed() > Duration::from_secs(2) {
                bail!("this home already runs under systemd or compose; stop it there first");
            }
        } else if let Some(mut other) = control::Client::connect(home).await
            && let Ok(Overview { private: false, pid, .. }) = other.ask(&Request::Yield).await
        {
            bail!("`llmagent up` is already running for {} as process {pid}", home.root().display());
        } else if started.elapsed() > STOP_TIMEOUT * 4 {
            bail!("another `llmagent up` holds {} and does not answer; kill it", home.root().display());
        }
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

struct Supervisor<'a> {
    home: &'a Home,
    mode: Mode,
    config: Config,
    keepers: BTreeMap<String, Keeper>,
    /// The process that makes backups, and the settings that it began with. It is no service.
    backups: Option<(Backup, Keeper)>,
    /// What the commands of a private stack have asked for.
    held: BTreeSet<String>,
    /// The terminal's join file, and the task that listens for config changes with it.
    watcher: Option<(Join, JoinHandle<()>)>,
    changed: mpsc::Sender<()>,
    /// Set by that task.
    connection: watch::Sender<Option<Bus>>,
    watchdog: Watchdog,
}

impl Supervisor<'_> {
    async fn answer(&mut self, request: Request) -> Answer {
        let outcome = match request {
            Request::Hold { services } if self.is_private() => {
                self.held.extend(services);
                self.reload().await
            }
            Request::Look | Request::Yield | Request::Hold { .. } => Ok(()),
            Request::Reload => {
                let outcome = self.reload().await;
                // Another process may have provisioned, in which case the files showed no change here.
                self.keepers.get(nats::NAME).inspect(|bus| bus.hang_up());
                outcome
            }
            Request::Restart { service } => match self.keepers.get(&service) {
                Some(keeper) => {
                    keeper.restart();
                    Ok(())
                }
                None => Err(anyhow::anyhow!("`llmagent up` does not run {service}")),
            },
        };
        outcome.map_err(|error| format!("{error:#}"))?;
        let services = self.keepers.values().map(Keeper::state).collect();
        Ok(Overview { pid: std::process::id(), private: self.is_private(), services })
    }

    fn is_private(&self) -> bool {
        matches!(self.mode, Mode::Private)
    }

    async fn reload(&mut self) -> anyhow::Result<()> {
        self.config = load_config(self.home)?;
        self.apply().await
    }

    /// Makes what runs match the config.
    async fn apply(&mut self) -> anyhow::Result<()> {
        let bus_config = || std::fs::read(self.home.state(nats::NAME).join("nats.conf")).ok();
        let before = bus_config();
        let bus = provision::provision(self.home, &self.config).await?;
        let join = Join::read(&self.home.state(CLI).join(JOIN_FILE))?;
        if self.watcher.as_ref().is_some_and(|(old, _)| *old != join) {
            tracing::info!("the bus has moved; starting everything again");
            self.stop().await;
        } else if bus_config() != before {
            self.keepers.get(nats::NAME).inspect(|bus| bus.hang_up());
        }

        let server = bus.server.iter().map(|server| Launch::bus(self.home, server, &bus.config_file));
        let specs = self.config.services().into_iter().filter(|spec| !spec.remote && self.wants(&spec.name));
        let services = specs.map(|spec| Launch::service(self.home, &spec, self.is_private()));
        let mut wanted: Vec<Launch> = server.chain(services).collect();
        if let (Mode::Only(names), Some(core)) = (&self.mode, wanted.iter_mut().find(|launch| launch.name == CORE)) {
            // So that it reports none of the others as down.
            core.env.insert("LLMAGENT_ONLY".into(), Vec::from_iter(names.iter().cloned()).join(",").into());
        }
        let stale = self.keepers.extract_if(.., |_, keeper| !wanted.contains(&keeper.launch));
        join_all(
            stale
                .inspect(|(name, _)| tracing::info!(service = %name, "stopping {name}"))
                .map(|(_, keeper)| keeper.stop()),
        )
        .await;
        for launch in wanted {
            self.keepers.entry(launch.name.clone()).or_insert_with(|| Keeper::start(launch, self.watchdog.clone()));
        }
        self.apply_backups().await?;
        if self.watcher.is_none() {
            tracing::info!(home = %self.home.root().display(), bus = bus.url, "starting");
            let task = tokio::spawn(follow(join.clone(), self.connection.clone(), self.changed.clone()));
            self.watcher = Some((join, task));
        }
        Ok(())
    }

    async fn apply_backups(&mut self) -> anyhow::Result<()> {
        let settings = &self.config.file.backup;
        if let Some((_, keeper)) = self.backups.take_if(|(old, _)| old != settings) {
            keeper.stop().await;
        }
        if self.backups.is_none() && settings.period().is_some() && matches!(self.mode, Mode::Everything) {
            self.backups = Some((settings.clone(), Keeper::start(Launch::backups(self.home)?, self.watchdog.clone())));
        }
        Ok(())
    }

    fn wants(&self, name: &str) -> bool {
        match &self.mode {
            Mode::Everything => true,
            Mode::Only(names) => names.contains(name),
            Mode::Private => self.held.contains(name),
        }
    }

    /// The core goes first, because its last steps need the tools and its last deliveries need the channels.
    async fn stop(&mut self) {
        self.watcher.take().inspect(|(_, task)| task.abort());
        // One that is frozen would hold up the last steps of the others.
        self.keepers.values().for_each(Keeper::resume);
        join_all(self.backups.take().map(|(_, keeper)| keeper.stop())).await;
        let stages: [fn(&str) -> bool; 3] = [|name| name == CORE, |name| name != nats::NAME, |_| true];
        for stage in stages {
            join_all(self.keepers.extract_if(.., |name, _| stage(name)).map(|(_, keeper)| keeper.stop())).await;
        }
    }
}

/// Joins the bus, and reports each time that the core may have taken a new config.
async fn follow(join: Join, connection: watch::Sender<Option<Bus>>, changed: mpsc::Sender<()>) {
    let watching = async {
        let bus = Bus::connect(join).await?;
        bus.serve(|GetHealth {}, _| std::future::ready(Ok(Health::default()))).await?;
        connection.send_replace(Some(bus.clone()));
        let mut changes = bus.core_changes().await?;
        loop {
            // When the channel is full, a reload is due already.
            let _ = changed.try_send(());
            if changes.next().await.is_none() {
                return Ok::<(), bus::Error>(());
            }
        }
    };
    if let Err(error) = watching.await {
        tracing::error!(%error, "cannot follow the config");
    }
}
