//! `llmagent backup` and `restore`

use std::{
    collections::BTreeSet,
    io::{BufWriter, IsTerminal, Read},
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use config::Home;

use crate::{
    archive,
    output::{self, Format, Usage},
    provision,
    supervisor::{self, control},
};

/// Write the whole home into one .tar.gz, whether or not it is running
///
/// The file holds your keys and conversations unencrypted, and only you may read it.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  llmagent backup ~/llmagent-$(date +%F).tar.gz")]
pub(crate) struct Backup {
    /// Replaced only once the new backup is whole; `-` is stdout
    file: PathBuf,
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
    left_out(home).iter().for_each(|thing| output::remark(format!("warning: not in the backup: {thing}")));
    if args.file == Path::new("-") {
        if std::io::stdout().is_terminal() || args.format.json {
            return Err(Usage("with `-` the backup itself goes to stdout; redirect it, and drop --json".into()).into());
        }
        return archive::pack(home, BufWriter::new(std::io::stdout()), &[]).await.map(drop);
    }
    let unwritable = || format!("cannot write {}", args.file.display());
    let file = std::path::absolute(&args.file)?;
    ensure!(!file.exists() || file.is_file(), "{} is not a file; name one, or `-` for stdout", file.display());
    let folder = file.parent().unwrap_or(&file).canonicalize().with_context(unwritable)?;
    let file = folder.join(file.file_name().with_context(unwritable)?);
    let draft = tempfile::NamedTempFile::new_in(&folder).with_context(unwritable)?;
    let packed = archive::pack(home, BufWriter::new(draft.as_file()), &[draft.path().into(), file.clone()]).await?;
    draft.as_file().sync_all().with_context(unwritable)?;
    draft.persist(&file).with_context(unwritable)?;
    std::fs::File::open(folder).and_then(|folder| folder.sync_all()).with_context(unwritable)?;
    args.format.show(&packed, || {
        format!("{} has {} files, {} of them databases.", file.display(), packed.files, packed.databases)
    })
}

/// What the config names that is not in the home.
fn left_out(home: &Home) -> Vec<String> {
    // A broken config is no reason to go without a backup.
    let Ok(config) = supervisor::load_config(home) else { return Vec::new() };
    let real = |path: &Path| path.canonicalize().ok();
    let workspaces = config.settings.agents.iter().map(|agent| &agent.workspace);
    let paths = workspaces.chain(config.settings.spaces.values().flatten()).cloned().chain(config.files(home));
    let root = real(home.root()).unwrap_or_default();
    let outside: BTreeSet<_> = paths.filter_map(|path| real(&path)).filter(|path| !path.starts_with(&root)).collect();
    let remote = config.bus.remote.iter().map(|name| format!("the state of {name}, which runs elsewhere"));
    outside.iter().map(|path| format!("{}, which is outside the home", path.display())).chain(remote).collect()
}

pub(crate) async fn restore(args: Restore, home: &Home) -> anyhow::Result<()> {
    let input: Box<dyn Read> = match args.file.to_str() {
        Some("-") => Box::new(std::io::stdin()),
        _ => Box::new(std::fs::File::open(&args.file).with_context(|| format!("cannot read {}", args.file.display()))?),
    };
    let lock = control::try_lock(home)?;
    ensure!(lock.is_some() && !provision::is_served(home).await, "{} is running; stop it", home.root().display());
    let manifest = archive::unpack(home, input).with_context(|| format!("cannot restore {}", args.file.display()))?;
    output::line(format!(
        "Restored {} as of {}. Stop the original before you start this one: they would share their bots.",
        home.root().display(),
        manifest.taken.format("%Y-%m-%d %H:%M UTC")
    ))
}
