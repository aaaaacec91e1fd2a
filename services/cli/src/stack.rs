//! How a command reaches the services: through the stack that runs, or else a private one.
//!
//! Commands that run at the same time share one private stack, which stops with the last of them. When `up` starts
//! meanwhile, it takes over at the same address.

use std::{
    os::{fd::OwnedFd, unix::process::CommandExt},
    process::Stdio,
    time::{Duration, Instant},
};

use anyhow::{Context, bail};
use bus::{
    Bus,
    join::Join,
    lifecycle::GetHealth,
    names::{CLI, CORE},
};
use config::Home;
use tokio::sync::Mutex;

use crate::{
    provision::{self, JOIN_FILE, nats},
    supervisor::{
        self,
        control::{self, Client, Overview, Process, Request},
        log_files::LogFiles,
    },
};

/// Enough for a migration on a slow machine.
const READY_TIMEOUT: Duration = Duration::from_secs(60);
/// How long a command waits for a service that it can do without, or that nobody is known to be starting.
const GRACE: Duration = Duration::from_secs(15);
const POLL: Duration = Duration::from_millis(10);

/// Dropping it blocks until a private stack that nobody else uses has stopped.
pub(crate) struct Stack {
    pub(crate) bus: Bus,
    lease: Lease,
}

impl Stack {
    /// Returns once the core and each of `needs` is ready.
    pub(crate) async fn reach(home: &Home, needs: &[&str]) -> anyhow::Result<Self> {
        Self::reach_wanting(home, needs, &[]).await
    }

    /// For a turn, or a report on what a turn could do: a private stack also starts every service that may offer tools.
    pub(crate) async fn reach_with_tools(home: &Home) -> anyhow::Result<Self> {
        let configured = supervisor::load_config(home)?.services().into_iter();
        let wanted: Vec<String> = configured.filter(|it| !it.is_way_in()).map(|it| it.name).collect();
        Self::reach_wanting(home, &[], &wanted).await
    }

    /// The stack that runs, in whatever state. Nothing is started.
    pub(crate) async fn running(home: &Home) -> anyhow::Result<Option<Self>> {
        let lease = Lease { home: home.clone(), services: Vec::new(), supervisor: Mutex::new(None) };
        if !lease.find().await? {
            return Ok(None);
        }
        Ok(Some(Self { bus: connect(home, Duration::from_secs(5)).await?, lease }))
    }

    async fn reach_wanting(home: &Home, needs: &[&str], wants: &[String]) -> anyhow::Result<Self> {
        let mut needed = vec![CORE.to_owned()];
        needed.extend(needs.iter().filter(|&&name| name != CORE).map(|&name| name.to_owned()));
        let lease = Lease { home: home.clone(), services: [&needed, wants].concat(), supervisor: Mutex::new(None) };
        lease.renew().await?;
        let bus = tokio::select! {
            bus = connect(home, READY_TIMEOUT) => bus?,
            failure = lease.failure_of(nats::NAME) => return Err(failure),
        };
        let stack = Self { bus, lease };
        for name in &needed {
            stack.ready(name).await?;
        }
        let started = stack.overview().await.filter(|overview| overview.private);
        for name in wants.iter().filter(|name| started.as_ref().is_some_and(|it| it.find(name).is_some())) {
            if let Err(error) = stack.ready_within(name, GRACE).await {
                crate::output::remark(format!("warning: {error:#}"));
            }
        }
        Ok(stack)
    }

    pub(crate) async fn ask_core<R: bus::Request>(&self, request: &R) -> anyhow::Result<R::Reply> {
        self.request(CORE, request).await
    }

    /// Like [`Bus::request`], and waits for a service that is being restarted.
    pub(crate) async fn request<R: bus::Request>(&self, to: &str, request: &R) -> anyhow::Result<R::Reply> {
        match self.bus.request(to, request).await {
            Err(bus::Error::Absent(_)) => {
                self.ready(to).await?;
                Ok(self.bus.request(to, request).await?)
            }
            reply => Ok(reply?),
        }
    }

    /// What `up`, or a private stack, runs. `None` under systemd and compose.
    pub(crate) async fn overview(&self) -> Option<Overview> {
        self.lease.look().await
    }

    /// Returns once `name` is ready. If the stack has stopped, a private one takes its place.
    pub(crate) async fn ready(&self, name: &str) -> anyhow::Result<()> {
        self.ready_within(name, READY_TIMEOUT).await
    }

    async fn ready_within(&self, name: &str, limit: Duration) -> anyhow::Result<()> {
        let started = Instant::now();
        loop {
            let health = self.bus.request(name, &GetHealth {}).await.unwrap_or_default();
            if health.ready {
                return Ok(());
            }
            // Waiting does not mend a plugin's settings.
            if let Some(mistake) = health.config_mistake {
                bail!("{name}: {mistake}");
            }
            let overview = self.overview().await;
            if overview.is_none() && !self.bus.is_connected() && !self.lease.services.is_empty() {
                self.lease.renew().await?;
            }
            let process = overview.as_ref().and_then(|overview| overview.find(name));
            process.map_or(Ok(()), check)?;
            if process.is_none() && !self.is_configured(name) {
                bail!("{name} is not enabled in {}", self.lease.home.config_file().display());
            }
            if started.elapsed() > if process.is_some() { limit } else { limit.min(GRACE) } {
                bail!("{name} is not running, or not ready; see `llmagent status`");
            }
            tokio::time::sleep(POLL + started.elapsed() / 20).await;
        }
    }

    fn is_configured(&self, name: &str) -> bool {
        let has = |config: config::Config| config.services().iter().any(|spec| spec.name == name);
        name == CORE || supervisor::load_config(&self.lease.home).map_or(true, has)
    }
}

/// Joins the bus as the terminal.
pub(crate) async fn connect(home: &Home, limit: Duration) -> anyhow::Result<Bus> {
    let join = Join::read(&home.state(CLI).join(JOIN_FILE))?;
    let silent = format!("the bus at {} does not answer, or refuses this home's join file", join.url);
    Ok(tokio::time::timeout(limit, Bus::connect(join)).await.ok().context(silent)??)
}

/// Fails for a process that keeps ending.
fn check(process: &Process) -> anyhow::Result<()> {
    if process.pid.is_none() && process.failures >= 3 {
        let words = process.last_words.iter().map(|words| format!("; it said: {words}")).collect::<String>();
        bail!("{} {}{words}", process.name, process.last_exit.as_deref().unwrap_or("has ended"));
    }
    Ok(())
}

/// A command's hold on its supervisor.
struct Lease {
    home: Home,
    services: Vec<String>,
    supervisor: Mutex<Option<Client>>,
}

impl Lease {
    /// Attaches to the stack that runs, or starts a private one.
    async fn renew(&self) -> anyhow::Result<()> {
        while !self.find().await? && !self.start_private().await? {}
        Ok(())
    }

    /// Whether a stack runs, under whichever supervisor.
    async fn find(&self) -> anyhow::Result<bool> {
        let started = Instant::now();
        loop {
            if let Some(client) = Client::connect(&self.home).await
                && self.hold(client).await
            {
                return Ok(true);
            }
            if !self.home.state(CLI).exists() {
                return Ok(false);
            }
            // While we hold the lock, a bus that answers can only be another supervisor's.
            if let Some(_lock) = control::try_lock(&self.home)? {
                return Ok(provision::container_host().is_some() || self.runs_elsewhere().await);
            }
            if started.elapsed() > READY_TIMEOUT {
                bail!("an `llmagent up` holds {} and does not answer; kill it", self.home.root().display());
            }
            tokio::time::sleep(POLL).await;
        }
    }

    async fn runs_elsewhere(&self) -> bool {
        if supervisor::load_config(&self.home).is_ok_and(|config| config.bus.url.is_some()) {
            // That bus is always up, so only the core tells.
            let Ok(bus) = connect(&self.home, Duration::from_secs(5)).await else { return false };
            return bus.request(CORE, &GetHealth {}).await.is_ok();
        }
        provision::is_served(&self.home).await
    }

    async fn hold(&self, mut client: Client) -> bool {
        let held = client.ask(&Request::Hold { services: self.services.clone() }).await.is_ok();
        *self.supervisor.lock().await = held.then_some(client);
        held
    }

    /// `false`: another supervisor came first.
    async fn start_private(&self) -> anyhow::Result<bool> {
        // What is wrong with the config or the machine is said here, where the user sees it.
        provision::provision(&self.home, &supervisor::load_config(&self.home)?).await?;
        let log = LogFiles::of(&self.home);
        // For what it prints before its log has begun, or as it crashes. On a full disk it runs without.
        let stderr = log.open_newest().map_or_else(|_| Stdio::null(), Stdio::from);
        let (ours, theirs) = tokio::net::UnixStream::pair()?;
        let mut command = std::process::Command::new(std::env::current_exe()?);
        command.args(["up", "--private"]).env("LLMAGENT_HOME", self.home.root()).process_group(0);
        command.stdin(OwnedFd::from(theirs.into_std()?)).stdout(Stdio::null()).stderr(stderr);
        let mut child = command.spawn().context("cannot start a private stack")?;
        // It holds the other end, and would hide the child's exit.
        drop(command);
        if self.hold(Client::over(ours)).await {
            return Ok(true);
        }
        if !child.wait()?.success() {
            bail!("a private stack did not start; see {}", log.newest().display());
        }
        Ok(false)
    }

    async fn look(&self) -> Option<Overview> {
        Client::connect(&self.home).await?.ask(&Request::Look).await.ok()
    }

    async fn failure_of(&self, name: &str) -> anyhow::Error {
        loop {
            tokio::time::sleep(POLL * 10).await;
            if let Some(Err(failure)) = self.look().await.and_then(|overview| overview.find(name).map(check)) {
                return failure;
            }
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(client) = self.supervisor.get_mut().take() {
            // An error means that the supervisor has gone already.
            let _ = client.release();
        }
    }
}
