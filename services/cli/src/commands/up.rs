//! `llmagent up`

use config::Home;

use crate::supervisor::{self, Mode};

/// Run the bus and the configured services in the foreground, restarting any that dies
///
/// Services start and stop as the config changes. Ctrl-C or SIGTERM stops everything in order; a second one kills it.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  llmagent up --only agent-core,telegram")]
pub(crate) struct Args {
    /// Run only these services beside the bus
    #[arg(long, value_name = "SERVICE,...", value_delimiter = ',')]
    only: Option<Vec<String>>,
    /// Run what commands ask for, for as long as one is attached; stdin is the first one's connection
    #[arg(long, hide = true, conflicts_with = "only")]
    private: bool,
}

pub(crate) async fn run(args: Args, home: &Home) -> anyhow::Result<()> {
    service::telemetry::start("up");
    let mode = match args.only {
        _ if args.private => Mode::Private,
        Some(names) => Mode::Only(names.iter().map(|name| supervisor::service_name(name)).collect()),
        None => Mode::Everything,
    };
    supervisor::run(home, mode).await
}
