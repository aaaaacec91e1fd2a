//! `llmagent channels`

mod login;

use bus::channels::{AccountStatus, GetAccounts};
use config::Home;
use domain::{
    Time,
    admin::{GetStatus, replies::AccountQueue},
};
use futures::future::join_all;
use serde::Serialize;

use crate::{
    output::{self, Failed, Format},
    stack::Stack,
    supervisor,
};

const STARTING: std::time::Duration = std::time::Duration::from_secs(2);

/// See how the messengers are doing, and link WhatsApp
#[derive(clap::Args)]
#[command(after_help = "Example:\n  llmagent channels status --probe")]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show for each account when a poll last completed, what waits to be sent, and what is wrong
    ///
    /// The exit status is 1 when an account has a problem or fails a check.
    #[command(after_help = "Example:\n  llmagent channels status --probe --json | jq '.[] | select(.ok | not)'")]
    Status {
        /// Also ask the messengers: does the token work, can messages come in, what is the bot allowed
        #[arg(long)]
        probe: bool,
        #[command(flatten)]
        format: Format,
    },
    Login(login::Args),
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Account {
    channel: String,
    ok: bool,
    #[serde(flatten)]
    status: AccountStatus,
    /// Messages in the outbox.
    waiting: usize,
    oldest_waiting: Option<Time>,
    delivery_problem: Option<String>,
}

pub(crate) async fn run(Args { action }: Args, home: &Home) -> anyhow::Result<()> {
    let (probe, format) = match action {
        Action::Status { probe, format } => (probe, format),
        Action::Login(args) => return login::run(args, home).await,
    };
    let accounts = gather(home, probe).await?;
    format.show(&accounts, || describe(&accounts))?;
    if accounts.iter().all(|account| account.ok) { Ok(()) } else { Err(Failed.into()) }
}

async fn gather(home: &Home, probe: bool) -> anyhow::Result<Vec<Account>> {
    let mut channels = supervisor::load_config(home)?.services();
    channels.retain(|service| service.is_messenger());
    if channels.is_empty() {
        return Ok(Vec::new());
    }
    // One channel being down is a finding, and must not hide the other.
    let stack = match Stack::running(home).await? {
        Some(stack) if stack.overview().await.is_none_or(|overview| !overview.private) => stack,
        _ => {
            let local = channels.iter().filter(|channel| !channel.remote).map(|channel| channel.name.as_str());
            Stack::reach(home, &local.collect::<Vec<_>>()).await?
        }
    };
    // One that was configured a moment ago is still starting.
    join_all(channels.iter().map(|channel| tokio::time::timeout(STARTING, stack.ready(&channel.name)))).await;
    let queues = stack.ask_core(&GetStatus {}).await?.data.outbox;
    let request = GetAccounts { probe };
    let answers = join_all(channels.iter().map(|channel| stack.bus.request(&channel.name, &request))).await;
    let mut accounts = Vec::new();
    for (channel, answer) in channels.into_iter().zip(answers) {
        let down = |error| {
            vec![AccountStatus { account: "*".into(), problem: Some(format!("{error}")), ..Default::default() }]
        };
        accounts
            .extend(answer.unwrap_or_else(down).into_iter().map(|status| with_queues(&channel.name, status, &queues)));
    }
    Ok(accounts)
}

fn with_queues(channel: &str, status: AccountStatus, queues: &[AccountQueue]) -> Account {
    let own =
        |queue: &&AccountQueue| queue.channel == channel && ["*", &queue.account].contains(&status.account.as_str());
    let queues: Vec<_> = queues.iter().filter(own).collect();
    let delivery_problem = queues.iter().find_map(|queue| queue.problem.clone());
    Account {
        channel: channel.into(),
        ok: status.problem.is_none() && delivery_problem.is_none() && status.checks.iter().all(|check| check.ok),
        waiting: queues.iter().map(|queue| queue.waiting).sum(),
        oldest_waiting: queues.iter().map(|queue| queue.oldest).min(),
        delivery_problem,
        status,
    }
}

fn describe(accounts: &[Account]) -> String {
    if accounts.is_empty() {
        return "No channel is configured for a messenger. Add one under `channels` in config.yaml, or run \
                `llmagent init`. A plugin's channel shows in `llmagent status`."
            .into();
    }
    let name = |account: &Account| format!("{}/{}", account.channel, account.status.account);
    let rows = accounts.iter().map(|account| {
        let state = match (account.ok, account.status.polling) {
            (false, _) => "problem",
            (true, true) => "polling",
            (true, false) => "not running",
        };
        let since = account.oldest_waiting.map(|oldest| format!(", the oldest from {}", output::ago(oldest)));
        let last_poll = account.status.last_poll.map_or("never".into(), output::ago);
        [name(account), state.into(), last_poll, format!("{}{}", account.waiting, since.unwrap_or_default())]
    });
    let mut lines = vec![output::table(["ACCOUNT", "STATE", "LAST POLL", "WAITING"], rows), String::new()];
    for account in accounts {
        let name = name(account);
        lines.extend(account.status.problem.iter().map(|problem| format!("! {name}: {problem}")));
        lines.extend(account.delivery_problem.iter().map(|problem| format!("! {name}: cannot send: {problem}")));
        for check in &account.status.checks {
            lines.push(format!("{} {name}: {}: {}", if check.ok { '✓' } else { '!' }, check.name, check.detail));
        }
    }
    lines.join("\n")
}
