//! `llmagent up`

use std::time::Duration;

use config::{Home, file::values::Period};

use crate::{
    output::{self, Failed, Usage},
    supervisor::{self, Mode, log},
};

/// Run the bus and the configured services in the foreground, restarting any that dies or hangs
///
/// Services start and stop as the config changes. Ctrl-C or SIGTERM stops everything in order; a second one kills it.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  llmagent up --only agent-core,telegram")]
pub(crate) struct Args {
    /// Run only these services beside the bus
    #[arg(long, value_name = "SERVICE,...", value_delimiter = ',')]
    only: Option<Vec<String>>,
    /// Replace a process that shows no life for this long; `off` for never
    #[arg(long, value_name = "DURATION", env = "LLMAGENT_WATCHDOG", default_value = "30s", value_parser = limit)]
    watchdog: Duration,
    /// Run what commands ask for, for as long as one is attached; stdin is the first one's connection
    #[arg(long, hide = true, conflicts_with = "only")]
    private: bool,
}

/// As `llmagent up` with no flags.
pub(crate) async fn everything(home: &Home) -> anyhow::Result<()> {
    let command = <Args as clap::Args>::augment_args(clap::Command::new("up"));
    run(clap::FromArgMatches::from_arg_matches(&command.try_get_matches_from(["up"])?)?, home).await
}

pub(crate) async fn run(args: Args, home: &Home) -> anyhow::Result<()> {
    log::start(home, args.private);
    service::watchdog::keep_pinging();
    let mode = match args.only {
        _ if args.private => Mode::Private,
        Some(names) => Mode::Only(names.iter().map(|name| supervisor::service_name(name)).collect()),
        None => Mode::Everything,
    };
    let outcome = match supervisor::run(home, mode, args.watchdog).await {
        // It belongs in the files too, and stderr may be blocked.
        Err(error) if !error.is::<Usage>() => {
            log::write(output::failure(&error));
            Err(Failed.into())
        }
        outcome => outcome,
    };
    log::finish();
    outcome
}

fn limit(typed: &str) -> Result<Duration, &'static str> {
    let limit = serde_json::from_value(typed.into()).ok().map(|Period(limit)| limit);
    limit.filter(|limit| limit.is_zero() || limit.as_secs() >= 1).ok_or("expected `off`, or at least 1s, such as 2m")
}
