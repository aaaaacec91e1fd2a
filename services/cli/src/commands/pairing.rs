//! `llmagent pairing`

use anyhow::Context;
use bus::{core::Reload, names::CORE};
use config::Home;
use domain::{
    Address,
    admin::{ApprovePairing, ListPairings, RevokePairing},
};

use super::reports::report;
use crate::{
    doctor,
    output::{Format, Usage},
    stack::Stack,
};

/// Show who asks to be let in and who has been; approve or revoke
///
/// A grant is for one sender and one agent.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  llmagent pairing --agent family")]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// List, or revoke, only for this agent
    #[arg(long, value_name = "ID", global = true)]
    agent: Option<String>,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List pending requests and grants, as with no subcommand
    #[command(after_help = "Example:\n  llmagent pairing list --json")]
    List,
    /// Let in the sender who was given this code
    #[command(after_help = "Example:\n  llmagent pairing approve K7QH2MXD --contact anna")]
    Approve {
        /// The eight characters that the bot sent them. The channel's name may stand before them
        #[arg(value_name = "CODE", num_args = 1..=2, required = true)]
        words: Vec<String>,
        /// Also make them an owner, with every right
        #[arg(long)]
        owner: bool,
        /// Also add their address to this contact, who is created if new
        #[arg(long, value_name = "NAME")]
        contact: Option<String>,
    },
    /// Take a sender's grants back
    #[command(after_help = "Example:\n  llmagent pairing revoke telegram:1003")]
    Revoke {
        /// Such as telegram:1003
        address: Address,
    },
}

pub(crate) async fn run(Args { action, agent, format }: Args, home: &Home) -> anyhow::Result<()> {
    match action.unwrap_or(Action::List) {
        Action::List => report(home, ListPairings { agent }, format).await,
        Action::Revoke { address } => report(home, RevokePairing { address, agent }, format).await,
        Action::Approve { .. } if agent.is_some() => Err(Usage("a code names its agent; drop --agent".into()).into()),
        Action::Approve { mut words, owner, contact } => {
            let code = words.pop().unwrap_or_default();
            approve(home, code, words.pop(), owner, contact, format).await
        }
    }
}

async fn approve(
    home: &Home,
    code: String,
    channel: Option<String>,
    owner: bool,
    contact: Option<String>,
    format: Format,
) -> anyhow::Result<()> {
    if owner || contact.is_some() {
        // The code is spent by the approval, so what could stop the edit must show before.
        config::load(home)?;
    }
    let stack = Stack::reach(home, &[]).await?;
    if let Some(channel) = channel {
        let pending = stack.ask_core(&ListPairings { agent: None }).await?.data.pending;
        let elsewhere = pending
            .iter()
            .find(|it| it.code.eq_ignore_ascii_case(code.trim()) && !it.address.channel.eq_ignore_ascii_case(&channel));
        if let Some(request) = elsewhere {
            anyhow::bail!("that code is from {}, not from {channel}; nobody was let in", request.address);
        }
    }
    let granted = stack.ask_core(&ApprovePairing { code }).await?;
    let address = granted.data.address.clone();
    let mut lines = vec![granted.text];
    let unchanged = || format!("{address} is let in, but the config is unchanged");
    if let Some(name) = &contact {
        config::edit::add_contact(home, name, &address).with_context(unchanged)?;
        lines.push(format!("{address} is now the contact {name}."));
    }
    if owner {
        config::edit::add_owner(home, &address).with_context(unchanged)?;
        lines.push(format!("{address} is now an owner."));
    }
    if lines.len() > 1 {
        stack.request(CORE, &Reload {}).await?;
        doctor::rules::side_effects(&config::load(home)?).iter().for_each(doctor::Finding::remark);
    }
    format.show(&granted.data, || lines.join("\n"))
}
