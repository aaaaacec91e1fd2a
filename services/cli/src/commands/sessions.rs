//! `llmagent sessions`

use anyhow::{Context, bail};
use bus::{
    core::CatchUp,
    names::{CORE, MEMORY},
};
use config::Home;
use domain::admin::{DeleteSession, GetTranscript, ListSessions, Report, replies::Transcript};
use serde_json::json;

use super::reports::report;
use crate::{
    output::{self, Format},
    prompt,
    stack::Stack,
};

/// List, read, export and delete conversations
#[derive(clap::Args)]
#[command(after_help = "Example:\n  llmagent sessions list --agent main")]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the sessions
    #[command(after_help = "Example:\n  llmagent sessions list --json")]
    List {
        /// Only this agent's
        #[arg(long, value_name = "ID")]
        agent: Option<String>,
    },
    /// Print a session's whole history, compacted parts too
    #[command(after_help = "Example:\n  llmagent sessions show holiday | less")]
    Show {
        /// An id or a name from the list [default: the latest session]
        session: Option<String>,
    },
    /// Print a session as JSON Lines, an entry on each
    #[command(after_help = "Example:\n  llmagent sessions export holiday > holiday.jsonl")]
    Export {
        /// An id or a name from the list [default: the latest session]
        session: Option<String>,
    },
    /// Erase a session from the journal, the stored requests and the memory's index
    #[command(after_help = "Example:\n  llmagent sessions delete holiday")]
    Delete {
        /// An id or a name from the list
        session: String,
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
}

pub(crate) async fn run(args: Args, home: &Home) -> anyhow::Result<()> {
    match args.action.unwrap_or(Action::List { agent: None }) {
        Action::List { agent } => report(home, ListSessions { agent }, args.format).await,
        Action::Delete { session, yes } => delete(home, session, yes, args.format).await,
        Action::Show { session } | Action::Export { session } if args.format.json => {
            let mut about = None;
            let mut all = Vec::new();
            let collect = |page: &Report<Transcript>| {
                about = Some(page.data.session.clone());
                all.extend(page.data.entries.clone());
                Ok(())
            };
            each_page(home, session, collect).await?;
            output::json(&json!({"session": about, "entries": all}))
        }
        Action::Show { session } => each_page(home, session, |page| output::line(&page.text)).await,
        Action::Export { session } => {
            let lines = |page: &Report<Transcript>| {
                page.data.entries.iter().try_for_each(|entry| output::raw(serde_json::to_string(entry)? + "\n"))
            };
            each_page(home, session, lines).await
        }
    }
}

async fn delete(home: &Home, session: String, yes: bool, format: Format) -> anyhow::Result<()> {
    let is_on = crate::supervisor::load_config(home)?.settings.tool_services.contains_key(MEMORY);
    let has_index = is_on || home.state(MEMORY).join("memory.sqlite").exists();
    let stack = Stack::reach(home, if has_index { &[MEMORY] } else { &[] }).await;
    let stack = stack.context("the memory's index holds the session too, so nothing was deleted")?;
    let found = stack.ask_core(&DeleteSession { session, confirmed: false }).await?;
    let name = &found.data.key.name;
    if !yes && !prompt::confirm(&format!("{}\nErase the session {name} for good?", found.text), false)? {
        bail!("nothing was deleted; answer y, or add --yes");
    }
    stack.ask_core(&DeleteSession { session: found.data.id.to_string(), confirmed: true }).await?;
    if has_index && !stack.request(CORE, &CatchUp { listener: MEMORY.into() }).await? {
        bail!("the session has left the journal, and leaves the memory's index when the memory next runs");
    }
    format.show(&found.data, || format!("Deleted the session {name}. Earlier backups still have it."))
}

async fn each_page(
    home: &Home,
    mut session: Option<String>,
    mut take: impl FnMut(&Report<Transcript>) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let stack = Stack::reach(home, &[]).await?;
    let mut from = 0;
    loop {
        let page = stack.ask_core(&GetTranscript { session: session.clone(), from }).await?;
        take(&page)?;
        match page.data.next {
            Some(next) if next > from => from = next,
            _ => return Ok(()),
        }
        // Another session may have become the latest meanwhile.
        session = Some(page.data.session.id.to_string());
    }
}
