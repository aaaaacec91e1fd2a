//! `llmagent gateway`

mod unit;

use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use bus::{
    lifecycle::{GetHealth, Restart},
    names::CORE,
};
use config::Home;
use futures::future::join_all;

use crate::{
    output::{self, Failed, Usage},
    provision::nats,
    stack::Stack,
    supervisor::{
        self,
        control::{Client, Request},
    },
};

const RETURN_TIMEOUT: Duration = Duration::from_secs(60);

/// Run llmagent in the background as your own systemd unit, and restart its services
#[derive(clap::Args)]
#[command(after_help = "Example:\n  llmagent gateway install")]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Write a systemd user unit for this program and this home, and start it now and at each login
    #[command(after_help = "Example:\n  llmagent gateway install && loginctl enable-linger")]
    Install,
    /// Say whether that unit runs. The exit status is 1 if it does not
    #[command(after_help = "Example:\n  llmagent gateway status")]
    Status,
    /// Stop that unit, until `gateway start` or the next login
    #[command(after_help = "Example:\n  llmagent gateway stop")]
    Stop,
    /// Start that unit again
    #[command(after_help = "Example:\n  llmagent gateway start")]
    Start,
    /// Stop that unit and remove it. The home stays
    #[command(after_help = "Example:\n  llmagent gateway uninstall")]
    Uninstall,
    /// Restart every service, or one, under any supervisor, and wait until it is back
    ///
    /// Nothing is lost: messages wait on the bus, and a turn goes on from its last step.
    #[command(after_help = "Example:\n  llmagent gateway restart telegram")]
    Restart {
        /// A name from `llmagent status`
        service: Option<String>,
    },
}

pub(crate) async fn run(Args { action }: Args, home: &Home) -> anyhow::Result<()> {
    match action {
        Action::Restart { service } => restart_all_or(service, home).await,
        _ if crate::provision::container_host().is_some() => {
            bail!("compose runs this home; use `docker compose up -d`, `ps` and `stop`")
        }
        _ if crate::system_home::is_it(home) => {
            bail!("the system's units run this home; use `systemctl start`, `status` and `stop` on llmagent.target")
        }
        Action::Install => unit::install(home).await,
        Action::Status => unit::status(home).await,
        Action::Stop => unit::stop(home).await,
        Action::Start => unit::start(home).await,
        Action::Uninstall => unit::uninstall(),
    }
}

async fn restart_all_or(service: Option<String>, home: &Home) -> anyhow::Result<()> {
    let mut names: Vec<String> = supervisor::load_config(home)?.services().into_iter().map(|spec| spec.name).collect();
    let chosen = service.as_deref().map(supervisor::service_name);
    if let Some(name) = chosen.as_ref().filter(|&name| !names.contains(name) && name != nats::NAME) {
        return Err(Usage(format!("`{name}` is not a configured service; there are: {}", names.join(", "))).into());
    }
    let stack = Stack::running(home).await?.context("llmagent is not running; start it with `llmagent up`")?;
    if let Some(name) = chosen {
        restart(&stack, home, &name).await?;
        return output::line(format!("{name} is back"));
    }
    if let Some(overview) = stack.overview().await {
        // What `up --only` leaves out, and what does not answer from another host, is not ours to wait for.
        let answers = join_all(names.iter().map(|name| stack.bus.request(name, &GetHealth {}))).await;
        let is_there = |(name, health): &(String, Result<_, _>)| health.is_ok() || overview.find(name).is_some();
        names = names.into_iter().zip(answers).filter(is_there).map(|(name, _)| name).collect();
    }
    let mut all_back = true;
    // The core first, while the others can still serve its last steps.
    let (core, others): (Vec<_>, Vec<_>) = names.iter().partition(|&name| name == CORE);
    for stage in [core, others] {
        for (name, outcome) in stage.iter().zip(join_all(stage.iter().map(|name| restart(&stack, home, name))).await) {
            all_back &= outcome.is_ok();
            match outcome {
                Ok(()) => output::line(format!("{name} is back"))?,
                Err(error) => output::remark(format!("error: {error:#}")),
            }
        }
    }
    if all_back { Ok(()) } else { Err(Failed.into()) }
}

async fn restart(stack: &Stack, home: &Home, name: &str) -> anyhow::Result<()> {
    let process = async || stack.overview().await?.find(name).cloned();
    let health = async || stack.bus.request(name, &GetHealth {}).await.ok();
    let old_process = process().await;
    let old_health = health().await;
    let reconnects = stack.bus.reconnects();
    match Client::connect(home).await.filter(|_| old_process.is_some()) {
        // This also works for one that hangs.
        Some(mut supervisor) => drop(supervisor.ask(&Request::Restart { service: name.into() }).await?),
        None if name == nats::NAME => bail!("only `llmagent up` restarts the bus; use systemctl or docker compose"),
        None => stack.bus.request(name, &Restart {}).await?,
    }
    let started = Instant::now();
    loop {
        let is_new = |old| async move { process().await.is_some_and(|now| now.pid.is_some() && now.restarts > old) };
        let is_back = match (&old_health, &old_process) {
            _ if name == nats::NAME => reconnects.has_changed()?,
            (Some(old), _) => health().await.is_some_and(|now| now.ready && now.started_at != old.started_at),
            // A plugin need not answer health checks.
            (None, Some(old)) => is_new(old.restarts).await,
            (None, None) => health().await.is_some_and(|now| now.ready),
        };
        if is_back {
            return Ok(());
        }
        ensure!(started.elapsed() < RETURN_TIMEOUT, "{name} has not come back; see `llmagent status`");
        tokio::time::sleep(Duration::from_millis(25)).await;
    }
}
