//! `llmagent channels`

use bus::{
    channels::{AccountStatus, GetAccounts},
    names::{TELEGRAM, VK},
};
use config::Home;
use domain::{Time, admin::Query};
use futures::future::join_all;
use serde::{Deserialize, Serialize};

use crate::{
    output::{self, Failed, Format},
    stack::Stack,
    supervisor,
};

/// See how Telegram and VK are doing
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
        /// Also ask the messengers: does the token work, is polling possible, may VK write to the owners
        #[arg(long)]
        probe: bool,
        #[command(flatten)]
        format: Format,
    },
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Account {
    channel: &'static str,
    ok: bool,
    #[serde(flatten)]
    status: AccountStatus,
    /// Messages in the outbox.
    waiting: u64,
    oldest_waiting: Option<Time>,
    delivery_problem: Option<String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Queue {
    channel: String,
    account: String,
    waiting: u64,
    oldest: Option<Time>,
    problem: Option<String>,
}

pub(crate) async fn run(Args { action: Action::Status { probe, format } }: Args, home: &Home) -> anyhow::Result<()> {
    let accounts = gather(home, probe).await?;
    format.show(&accounts, || describe(&accounts))?;
    if accounts.iter().all(|account| account.ok) { Ok(()) } else { Err(Failed.into()) }
}

async fn gather(home: &Home, probe: bool) -> anyhow::Result<Vec<Account>> {
    let services = supervisor::load_config(home)?.services();
    let configured = |name: &str| services.iter().find(|service| service.name == name);
    let channels: Vec<_> = [TELEGRAM, VK].into_iter().filter(|name| configured(name).is_some()).collect();
    if channels.is_empty() {
        return Ok(Vec::new());
    }
    // One channel being down is a finding, and must not hide the other.
    let stack = match Stack::running(home).await? {
        Some(stack) if stack.overview().await.is_none_or(|overview| !overview.private) => stack,
        _ => {
            let local = channels.iter().copied().filter(|name| configured(name).is_some_and(|service| !service.remote));
            Stack::reach(home, &local.collect::<Vec<_>>()).await?
        }
    };
    let outbox = stack.query(&Query::Status).await?.json["outbox"].take();
    let queues: Vec<Queue> = serde_json::from_value(outbox)?;
    let request = GetAccounts { probe };
    let answers = join_all(channels.iter().map(|channel| stack.bus.request(channel, &request))).await;
    let mut accounts = Vec::new();
    for (channel, answer) in channels.into_iter().zip(answers) {
        let down = |error| {
            vec![AccountStatus { account: "*".into(), problem: Some(format!("{error}")), ..Default::default() }]
        };
        accounts.extend(answer.unwrap_or_else(down).into_iter().map(|status| with_queues(channel, status, &queues)));
    }
    Ok(accounts)
}

fn with_queues(channel: &'static str, status: AccountStatus, queues: &[Queue]) -> Account {
    let own = |queue: &&Queue| queue.channel == channel && ["*", &queue.account].contains(&status.account.as_str());
    let queues: Vec<_> = queues.iter().filter(own).collect();
    let delivery_problem = queues.iter().find_map(|queue| queue.problem.clone());
    Account {
        channel,
        ok: status.problem.is_none() && delivery_problem.is_none() && status.checks.iter().all(|check| check.ok),
        waiting: queues.iter().map(|queue| queue.waiting).sum(),
        oldest_waiting: queues.iter().filter_map(|queue| queue.oldest).min(),
        delivery_problem,
        status,
    }
}

fn describe(accounts: &[Account]) -> String {
    if accounts.is_empty() {
        return "No channel is configured for Telegram or VK. Add one under `channels` in config.yaml, or run \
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
