//! `llmagent memory`

mod export;
mod import;
mod records;

use std::{io::IsTerminal, path::PathBuf};

use bus::{
    core::CatchUp,
    memory::{Add, Entry, Forget, GetBacklog, List, MAX_RESULTS, Search, Undo, View, Whose},
    names::{CORE, MEMORY},
};
use config::Home;
use domain::text::shorten;

use crate::{
    output::{self, Format},
    stack::Stack,
};

/// Add, search, list, correct, forget, import and export what the agent remembers
#[derive(clap::Args)]
#[command(after_help = "Example:\n  llmagent memory add 'The spare key is with Anna'\n  llmagent memory search key")]
pub(crate) struct Args {
    /// The space [default: the default agent's]
    #[arg(long, global = true)]
    space: Option<String>,
    #[command(flatten)]
    format: Format,
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Save a note, and print its id
    #[command(after_help = "Example:\n  llmagent memory add 'The gate code is 7001' --shared")]
    Add {
        #[arg(required = true)]
        text: Vec<String>,
        /// The entry that it corrects. That one is retired, and the note is for the same people
        #[arg(long, value_name = "ID", conflicts_with_all = ["shared", "person"])]
        replaces: Option<String>,
        #[command(flatten)]
        audience: Audience,
    },
    /// Search notes, note files and past conversations
    #[command(after_help = "Example:\n  llmagent memory search 'who has the spare key?' --limit 3 --json")]
    Search {
        #[arg(required = true)]
        query: Vec<String>,
        /// How many results, up to 100
        #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u16).range(1..=MAX_RESULTS as i64))]
        limit: u16,
        #[command(flatten)]
        reader: Reader,
    },
    /// List notes, the last stored first
    #[command(after_help = "Example:\n  llmagent memory list --person anna --conversations")]
    List {
        /// How many [default: all]
        #[arg(long)]
        limit: Option<usize>,
        /// Also list the lines of conversations
        #[arg(long)]
        conversations: bool,
        /// Also list the retired entries
        #[arg(long)]
        history: bool,
        #[command(flatten)]
        reader: Reader,
    },
    /// Erase an entry, and the sentences of conversation that told it
    #[command(after_help = "Example:\n  llmagent memory forget 3f9a1c07b2de")]
    Forget { id: String },
    /// Bring a retired entry back, or take back a correction or a result of tidying
    #[command(after_help = "Example:\n  llmagent memory list --history\n  llmagent memory undo 3f9a1c07b2de")]
    Undo { id: String },
    /// Import Markdown, or JSON Lines of {id, text, author, at, thread}
    #[command(after_help = "Example:\n  llmagent memory import chat.jsonl --space work")]
    Import {
        /// `-` reads stdin
        file: PathBuf,
        #[command(flatten)]
        audience: Audience,
    },
    /// Print everything in a space as Markdown
    #[command(after_help = "Example:\n  llmagent memory export > memory.md")]
    Export {
        /// Only what this contact or address can recall
        #[arg(long, value_name = "WHO")]
        person: Option<String>,
    },
}

#[derive(clap::Args)]
struct Audience {
    /// For everyone in the space, groups too [default: for the owners]
    #[arg(long)]
    shared: bool,
    /// For this contact or address alone
    #[arg(long, value_name = "WHO", conflicts_with = "shared")]
    person: Option<String>,
}

#[derive(clap::Args)]
struct Reader {
    /// Everyone's, and every group's [default: what the owners can recall]
    #[arg(long)]
    all: bool,
    /// What this contact or address can recall
    #[arg(long, value_name = "WHO", conflicts_with = "all")]
    person: Option<String>,
}

pub(crate) async fn run(Args { space, format, action }: Args, home: &Home) -> anyhow::Result<()> {
    let view = |person: Option<String>, everyone: bool| {
        let otherwise = if everyone { Whose::Everyone } else { Whose::Owners };
        View { space: space.clone(), of: person.map_or(otherwise, Whose::Person) }
    };
    match action {
        Action::Add { text, replaces, audience } => {
            let stack = if replaces.is_some() { caught_up(home).await? } else { Stack::reach(home, &[MEMORY]).await? };
            let add = Add { view: view(audience.person, audience.shared), text: text.join(" "), replaces };
            let added = stack.request(MEMORY, &add).await?;
            added.warning.iter().for_each(|warning| output::remark(format!("warning: {warning}")));
            format.show(&added, || added.id.clone())?;
            await_embeddings(&stack).await
        }
        Action::Search { query, limit, reader } => {
            let search = Search { view: view(reader.person, reader.all), query: query.join(" "), limit: limit.into() };
            show(format, &caught_up(home).await?.request(MEMORY, &search).await?, 300)
        }
        Action::List { limit, conversations, history, reader } => {
            let list = List { view: view(reader.person, reader.all), conversations, history, from: None };
            show(format, &entries(home, list, limit.unwrap_or(usize::MAX)).await?, 100)
        }
        Action::Forget { id } => {
            let report = caught_up(home).await?.request(MEMORY, &Forget { space, id }).await?;
            format.show(&report, || report.clone())
        }
        Action::Undo { id } => {
            let report = caught_up(home).await?.request(MEMORY, &Undo { space, id }).await?;
            format.show(&report, || report.clone())
        }
        Action::Import { file, audience } => {
            import::run(&file, view(audience.person, audience.shared), format, home).await
        }
        Action::Export { person } => {
            let everything = List { view: view(person, true), conversations: true, history: false, from: None };
            let entries = entries(home, everything, usize::MAX).await?;
            format.show(&entries, || export::markdown(&entries))
        }
    }
}

/// The stack, once the memory has all that was said and written so far.
async fn caught_up(home: &Home) -> anyhow::Result<Stack> {
    let stack = Stack::reach(home, &[MEMORY]).await?;
    if !stack.request(CORE, &CatchUp { listener: MEMORY.into() }).await? {
        output::remark("warning: the memory is still indexing, so the latest messages may be missing");
    }
    Ok(stack)
}

async fn entries(home: &Home, mut list: List, limit: usize) -> anyhow::Result<Vec<Entry>> {
    let stack = caught_up(home).await?;
    let mut entries = Vec::new();
    while entries.len() < limit {
        let page = stack.request(MEMORY, &list).await?;
        entries.extend(page.entries);
        list.from = page.next;
        if list.from.is_none() {
            break;
        }
    }
    entries.truncate(limit);
    Ok(entries)
}

/// A private stack stops with this command, and would leave the new entries without their vectors.
async fn await_embeddings(stack: &Stack) -> anyhow::Result<()> {
    loop {
        let backlog = stack.request(MEMORY, &GetBacklog {}).await?;
        match (backlog.entries, backlog.problem) {
            (0, _) => return Ok(()),
            (_, Some(problem)) => {
                output::remark(format!("warning: {problem}"));
                return Ok(());
            }
            (left, None) if std::io::stderr().is_terminal() => {
                output::remark(format!("{left} entries wait for embeddings; it is safe to interrupt"));
            }
            _ => {}
        }
    }
}

fn show(format: Format, entries: &[Entry], width: usize) -> anyhow::Result<()> {
    if entries.is_empty() && !format.json {
        output::remark("Nothing found.");
        return Ok(());
    }
    let row = |entry: &Entry| {
        let date = entry.at.date_naive().to_string();
        let text = shorten(&spoken(entry), width);
        [entry.id.clone(), date, entry.audience.clone(), source(entry), text]
    };
    format.show(&entries, || output::table(["ID", "DATE", "FOR", "SOURCE", "TEXT"], entries.iter().map(row)))
}

fn source(entry: &Entry) -> String {
    let from = |ids: &[String]| if ids.is_empty() { String::new() } else { format!(" from {}", ids.join(" ")) };
    let retired = entry.retired.as_ref().map(|why| match &why.by {
        Some(successor) => format!(", replaced by {successor}"),
        None => format!(", retired{}", from(&why.from)),
    });
    format!("{}{}{}", entry.source, from(&entry.from), retired.unwrap_or_default())
}

fn spoken(entry: &Entry) -> String {
    if entry.author.is_empty() { entry.text.clone() } else { format!("{}: {}", entry.author, entry.text) }
}
