//! The commands that only put one question to the core, which words the answer.

use config::Home;
use domain::admin::{Decide, GetCan, GetUsage, GetWhy, ListApprovals, ListContacts, Report};
use serde::Serialize;

use crate::{output::Format, stack::Stack};

/// Explain an answer: its route, prompt, notes, skills, model and tool calls, tokens, cost and time
///
/// With --json this includes the exact requests that the model got.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  llmagent why")]
pub(crate) struct Why {
    /// The turn's id [default: the latest turn]
    turn: Option<String>,
    #[command(flatten)]
    format: Format,
}

/// Show what an agent can really do, each thing with the config line that grants it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  llmagent can --agent family --as telegram:1003")]
pub(crate) struct Can {
    /// The agent [default: the one that would answer]
    #[arg(long, value_name = "ID")]
    agent: Option<String>,
    /// For this sender, or contact [default: an owner]
    #[arg(long = "as", value_name = "ADDRESS")]
    sender: Option<String>,
    #[command(flatten)]
    format: Format,
}

/// Show tokens, cost and quotas
#[derive(clap::Args)]
#[command(after_help = "Example:\n  llmagent usage --json")]
pub(crate) struct Usage {
    #[command(flatten)]
    format: Format,
}

/// List the addressbook
#[derive(clap::Args)]
#[command(after_help = "Example:\n  llmagent contacts")]
pub(crate) struct Contacts {
    #[command(flatten)]
    format: Format,
}

/// List the actions that wait for an owner's approval
#[derive(clap::Args)]
#[command(after_help = "Example:\n  llmagent approvals")]
pub(crate) struct Approvals {
    #[command(flatten)]
    format: Format,
}

/// The arguments of `approve` and of `deny`.
#[derive(clap::Args)]
pub(crate) struct Decision {
    /// From `llmagent approvals`; needed only when several actions wait
    id: Option<String>,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Args)]
pub(crate) struct Approve {
    #[command(flatten)]
    pub(crate) decision: Decision,
    /// From now on, where the question offers that
    #[arg(long)]
    pub(crate) always: bool,
}

pub(crate) async fn why(args: Why, home: &Home) -> anyhow::Result<()> {
    report(home, GetWhy { turn: args.turn, brief: false }, args.format).await
}

pub(crate) async fn can(args: Can, home: &Home) -> anyhow::Result<()> {
    let query = GetCan { agent: args.agent, sender: args.sender };
    let report = Stack::reach_with_tools(home).await?.ask_core(&query).await?;
    args.format.show(&report.data, || report.text)
}

pub(crate) async fn usage(args: Usage, home: &Home) -> anyhow::Result<()> {
    report(home, GetUsage {}, args.format).await
}

pub(crate) async fn contacts(args: Contacts, home: &Home) -> anyhow::Result<()> {
    report(home, ListContacts {}, args.format).await
}

pub(crate) async fn approvals(args: Approvals, home: &Home) -> anyhow::Result<()> {
    report(home, ListApprovals {}, args.format).await
}

pub(crate) async fn decide(args: Decision, approve: bool, always: bool, home: &Home) -> anyhow::Result<()> {
    // An approved action runs at once, and may be any service's.
    let report = Stack::reach_with_tools(home).await?.ask_core(&Decide { id: args.id, approve, always }).await?;
    args.format.show(&report.data, || report.text)
}

pub(super) async fn report<T: Serialize>(
    home: &Home,
    query: impl bus::Request<Reply = Report<T>>,
    format: Format,
) -> anyhow::Result<()> {
    let report = Stack::reach(home, &[]).await?.ask_core(&query).await?;
    format.show(&report.data, || report.text)
}
