//! `llmagent probe`

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, ensure};
use bus::{Bus, join::Join, lifecycle::GetHealth};

/// Succeed if the service that a join file names is on the bus and ready; a container's health check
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
    ensure!(args.bus || bus.request(bus.name(), &GetHealth {}).await?.ready, "{} is not ready", bus.name());
    Ok(())
}
