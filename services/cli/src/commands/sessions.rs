//! `llmagent sessions`

use config::Home;
use domain::admin::{Query, Report};
use serde_json::{Value, json};

use super::reports::report;
use crate::{
    output::{self, Format},
    stack::Stack,
};

/// List, read and export conversations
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
}

pub(crate) async fn run(args: Args, home: &Home) -> anyhow::Result<()> {
    match args.action.unwrap_or(Action::List { agent: None }) {
        Action::List { agent } => report(home, Query::Sessions { agent }, args.format).await,
        Action::Show { session } | Action::Export { session } if args.format.json => {
            let (mut about, mut all) = (Value::Null, Vec::new());
            let collect = |page: &Report| {
                about = page.json["session"].clone();
                all.extend(entries(page).cloned());
                Ok(())
            };
            each_page(home, session, collect).await?;
            output::json(&json!({"session": about, "entries": all}))
        }
        Action::Show { session } => each_page(home, session, |page| output::line(&page.text)).await,
        Action::Export { session } => {
            let lines = |page: &Report| entries(page).try_for_each(|entry| output::raw(format!("{entry}\n")));
            each_page(home, session, lines).await
        }
    }
}

fn entries(page: &Report) -> impl Iterator<Item = &Value> {
    page.json["entries"].as_array().into_iter().flatten()
}

async fn each_page(
    home: &Home,
    mut session: Option<String>,
    mut take: impl FnMut(&Report) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let stack = Stack::reach(home, &[]).await?;
    let mut from = 0;
    loop {
        let page = stack.query(&Query::Transcript { session: session.clone(), from }).await?;
        take(&page)?;
        match page.json["next"].as_u64() {
            Some(next) if next > from => from = next,
            _ => return Ok(()),
        }
        // Another session may have become the latest meanwhile.
        session = match page.json["session"].get("id").unwrap_or(&page.json["session"]) {
            Value::String(id) => Some(id.clone()),
            Value::Number(id) => Some(id.to_string()),
            _ => session,
        };
    }
}
