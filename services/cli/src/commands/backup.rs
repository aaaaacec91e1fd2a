//! `llmagent backup` and `restore`

use std::{
    io::{IsTerminal, Read},
    path::{Path, PathBuf},
};

use anyhow::{Context, bail, ensure};
use config::Home;

use crate::{
    archive::{self, Saved, Target},
    output::{self, Failed, Format, Usage},
    provision,
    supervisor::{control, launch::BACKUP},
};

/// Write the home, and all that it links to or names, into one .tar.gz, whether or not it is running
///
/// The file holds your keys and conversations unencrypted, and only you may read it. What cannot be read is named, the
/// rest is saved, and the exit status is 1.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  llmagent backup ~/llmagent-$(date +%F).tar.gz")]
pub(crate) struct Backup {
    /// Replaced only by a whole backup; `-` is stdout
    #[arg(required_unless_present = "scheduled")]
    file: Option<PathBuf>,
    /// Keep running, and make the backups that `backup.every` asks for. Each supervisor starts this by itself
    #[arg(long, conflicts_with_all = ["file", "json"])]
    scheduled: bool,
    #[command(flatten)]
    format: Format,
}

/// Unpack a backup into an empty home
#[derive(clap::Args)]
#[command(after_help = "Example:\n  LLMAGENT_HOME=~/restored llmagent restore llmagent-2027-01-31.tar.gz")]
pub(crate) struct Restore {
    /// What `llmagent backup` wrote; `-` is stdin
    file: PathBuf,
}

pub(crate) async fn backup(args: Backup, home: &Home) -> anyhow::Result<()> {
    ensure!(home.config_file().exists(), "{} has no config.yaml; is LLMAGENT_HOME right?", home.root().display());
    let Some(file) = args.file else { return keep_backing_up(home).await };
    let is_piped = file == Path::new("-");
    if is_piped && (std::io::stdout().is_terminal() || args.format.json) {
        return Err(Usage("with `-` the backup itself goes to stdout; redirect it, and drop --json".into()).into());
    }
    let saved = archive::save(home, if is_piped { Target::Stdout } else { Target::File(&file) }).await?;
    let Saved { file, packed } = &saved;
    packed.notes.iter().for_each(|note| output::remark(format!("warning: not in the backup: {note}")));
    packed.problems.iter().for_each(|problem| output::remark(format!("not in the backup: {problem}")));
    let summary = || format!("{} has {} files, {} of them databases.", file.display(), packed.files, packed.databases);
    let shown = if is_piped { Ok(()) } else { args.format.show(&saved, summary) };
    if !packed.problems.is_empty() {
        bail!("the backup is not whole, and the rest is saved; mend what is named, or list it in `backup.exclude`");
    }
    shown
}

async fn keep_backing_up(home: &Home) -> anyhow::Result<()> {
    service::telemetry::start(BACKUP);
    let outcome = archive::schedule::run(home).await.inspect_err(|error| tracing::error!("{error:#}"));
    service::telemetry::finish();
    outcome.map_err(|_| Failed.into())
}

pub(crate) async fn restore(args: Restore, home: &Home) -> anyhow::Result<()> {
    let input: Box<dyn Read> = match args.file.to_str() {
        Some("-") => Box::new(std::io::stdin()),
        _ => Box::new(std::fs::File::open(&args.file).with_context(|| format!("cannot read {}", args.file.display()))?),
    };
    let lock = control::try_lock(home)?;
    ensure!(lock.is_some() && !provision::is_served(home).await, "{} is running; stop it", home.root().display());
    let restored = archive::unpack(home, input).with_context(|| format!("cannot restore {}", args.file.display()))?;
    restored.notes.iter().try_for_each(output::line)?;
    output::line(format!(
        "Restored {} as of {}. Stop the original before you start this one: they would share their bots.",
        home.root().display(),
        restored.taken.format("%Y-%m-%d %H:%M UTC")
    ))
}
