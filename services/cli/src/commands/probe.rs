//! `llmagent probe`

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, ensure};
use bus::{Bus, join::Join, lifecycle::GetHealth};

/// Succeed if the service that a join file names is on the bus, ready and free of faults; a container's health check
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The service's own join file
    #[arg(env = "LLMAGENT_JOIN")]
    join: PathBuf,
    /// Check only that the bus lets it in
    #[arg(long)]
    bus: bool,
}

pub(crate) async fn run(args: Args) -> anyhow::Result<()> {
    let connecting = tokio::time::timeout(Duration::from_secs(5), Bus::connect(Join::read(&args.join)?));
    let bus = connecting.await.ok().context("the bus is down, or refuses this join file")??;
    if args.bus {
        return Ok(());
    }
    let health = bus.request(bus.name(), &GetHealth {}).await?;
    let causes: Vec<_> = health.faults.into_iter().map(|fault| fault.cause).collect();
    ensure!(causes.is_empty(), "{}", causes.join("; "));
    let why = health.config_mistake.map(|mistake| format!(": {mistake}")).unwrap_or_default();
    ensure!(health.ready, "{} is not ready{why}", bus.name());
    Ok(())
}
