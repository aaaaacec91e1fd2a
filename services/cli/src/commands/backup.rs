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

const BACKUPS_VOLUME: &str = "/var/backups/llmagent";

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
    let moved = in_backups_volume(&file).filter(|_| !is_piped && !outlasts_the_container(&file));
    let file = moved.clone().unwrap_or(file);
    let saved = archive::save(home, if is_piped { Target::Stdout } else { Target::File(&file) }).await?;
    let Saved { file, packed } = &saved;
    packed.notes.iter().for_each(|note| output::remark(format!("warning: not in the backup: {note}")));
    packed.problems.iter().for_each(|problem| output::remark(format!("not in the backup: {problem}")));
    let summary = || format!("{} has {} files, {} of them databases.", file.display(), packed.files, packed.databases);
    let shown = if is_piped { Ok(()) } else { args.format.show(&saved, summary) };
    if let Some(moved) = moved {
        output::remark(format!("To get it out of Docker: docker compose cp backup:{} .", moved.display()));
    }
    if !packed.problems.is_empty() {
        bail!("the backup is not whole, and the rest is saved; mend what is named, or list it in `backup.exclude`");
    }
    shown
}

/// Under compose, the place for a file of this name.
fn in_backups_volume(file: &Path) -> Option<PathBuf> {
    provision::container_host()?;
    Some(Path::new(BACKUPS_VOLUME).join(file.file_name()?))
}

/// The container has no folder of the host's unless one is mounted, and its own are read-only or in memory.
fn outlasts_the_container(file: &Path) -> bool {
    let Some(folder) = file.parent().filter(|folder| folder.is_absolute()) else { return false };
    rustix::fs::access(folder, rustix::fs::Access::WRITE_OK).is_ok()
        && rustix::fs::statfs(folder).is_ok_and(|disk| i128::from(disk.f_type) != i128::from(libc::TMPFS_MAGIC))
}

async fn keep_backing_up(home: &Home) -> anyhow::Result<()> {
    service::telemetry::start(BACKUP);
    let outcome = archive::schedule::run(home).await.inspect_err(|error| tracing::error!("{error:#}"));
    service::telemetry::finish();
    outcome.map_err(|_| Failed.into())
}

pub(crate) async fn restore(mut args: Restore, home: &Home) -> anyhow::Result<()> {
    args.file =
        in_backups_volume(&args.file).filter(|moved| moved.exists() && !args.file.exists()).unwrap_or(args.file);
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
