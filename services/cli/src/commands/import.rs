//! `llmagent import`

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
};

use anyhow::{Context, bail, ensure};
use bus::names::CORE;
use config::{Home, variables::Variables};
use domain::admin::{ImportGrant, ImportedSession};
use openclaw::Plan;
use serde_json::json;

use crate::{
    output::{self, Format},
    provision::JOIN_FILE,
    stack::Stack,
};

/// Kept in the new home. It also marks the home as imported.
const REPORT: &str = "openclaw-import.txt";
const PAGE_BYTES: usize = 1 << 20;
const PAGE_ENTRIES: usize = 500;

/// Move here from another agent
#[derive(clap::Args)]
#[command(after_help = "Example:\n  llmagent import openclaw --dry-run")]
pub(crate) struct Args {
    #[command(subcommand)]
    from: Source,
}

#[derive(clap::Subcommand)]
enum Source {
    /// Make a home from OpenClaw's config, workspaces, keys, jobs and conversations. OpenClaw's folder is only read
    #[command(after_help = "Example:\n  llmagent import openclaw ~/.openclaw --dry-run")]
    Openclaw(OpenClaw),
}

#[derive(clap::Args)]
struct OpenClaw {
    /// OpenClaw's folder, or its config file. Default: OPENCLAW_STATE_DIR, or ~/.openclaw
    dir: Option<PathBuf>,
    /// Print the report and the config, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Import even though the home is in use; it is moved aside, not deleted
    #[arg(long)]
    replace: bool,
    #[command(flatten)]
    format: Format,
}

pub(crate) async fn run(Args { from: Source::Openclaw(args) }: Args, home: &Home) -> anyhow::Result<()> {
    args.run(home).await
}

/// For `init`, which offers the import.
pub(crate) async fn from_usual_place(home: &Home, replace: bool) -> anyhow::Result<()> {
    OpenClaw { dir: None, dry_run: false, replace, format: Format { json: false } }.run(home).await
}

impl OpenClaw {
    async fn run(self, home: &Home) -> anyhow::Result<()> {
        let root = home.root().canonicalize().unwrap_or_else(|_| home.root().into());
        if root.join(REPORT).exists() && !self.replace && !self.dry_run {
            let said = || {
                format!(
                    "Already imported, and nothing was changed. See {}, or start over with --replace.",
                    root.join(REPORT).display()
                )
            };
            return self.format.show(&json!({"imported": false, "items": [], "next": []}), said);
        }
        let (folder, file) = self.source()?;
        ensure!(
            !root.starts_with(&folder) && !folder.starts_with(&root),
            "LLMAGENT_HOME and OpenClaw's folder must not lie in each other"
        );
        let mut plan = openclaw::plan(&folder, file.as_deref(), home, &Variables::of_process()).await?;
        if !self.dry_run {
            if is_used(&root) {
                ensure!(
                    self.replace,
                    "{} is in use; add --replace to move it aside, or set LLMAGENT_HOME to a new folder",
                    root.display()
                );
                ensure!(
                    Stack::running(home).await?.is_none(),
                    "llmagent is running in {}; stop it first",
                    root.display()
                );
            }
            install(&mut plan, &root).await?;
        }
        let report = &plan.report;
        self.format.show(
            &json!({"imported": !self.dry_run, "items": report.items, "next": report.next, "config": plan.config}),
            || match self.dry_run {
                true => format!("A dry run: nothing was written. config.yaml would be:\n\n{}\n{report}", plan.config),
                false => {
                    format!("Imported into {}. This report is kept there as {REPORT}.\n\n{report}", root.display())
                }
            },
        )
    }

    /// The folder, and the config file if it is not the usual one in it.
    fn source(&self) -> anyhow::Result<(PathBuf, Option<PathBuf>)> {
        let named =
            self.dir.clone().or_else(openclaw::find).context("there is no ~/.openclaw; name OpenClaw's folder")?;
        let named = named.canonicalize().with_context(|| format!("cannot open {}", named.display()))?;
        Ok(match named.parent() {
            Some(folder) if named.is_file() => (folder.into(), Some(named.clone())),
            _ => (
                named,
                std::env::var_os("OPENCLAW_CONFIG_PATH")
                    .filter(|path| self.dir.is_none() && !path.is_empty())
                    .map(Into::into),
            ),
        })
    }
}

fn is_used(root: &Path) -> bool {
    fs::read_dir(root).is_ok_and(|mut entries| entries.next().is_some())
}

fn beside(root: &Path, suffix: &str) -> PathBuf {
    let mut name = root.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// Builds the home beside its place and renames it, so that it appears whole or not at all.
async fn install(plan: &mut Plan, root: &Path) -> anyhow::Result<()> {
    let workshop = Home::new(beside(root, ".import"));
    workshop
        .create()
        .context("the new home is built beside its place, so the folder above LLMAGENT_HOME must be writable")?;
    let lock = File::open(workshop.root())?;
    if lock.try_lock().is_err() {
        bail!("another import into {} is under way", root.display());
    }
    // What an interrupted import left stays in the way of none: each attempt has a folder of its own.
    let attempt = tempfile::Builder::new().prefix("").rand_bytes(4).tempdir_in(workshop.root())?.keep();
    let staging = Home::new(attempt);
    let outcome = async {
        fs::set_permissions(staging.root(), std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
        load_state(plan, &staging).await?;
        plan.write_files(staging.root())?;
        config::write_private(&staging.config_file(), &plan.config)?;
        config::write_private(&staging.root().join(REPORT), &plan.report.to_string())?;
        rustix::fs::syncfs(&lock)?;
        if is_used(root) {
            let aside = beside(root, &chrono::Utc::now().format(".before-%Y%m%d-%H%M%S%3f").to_string());
            fs::rename(root, &aside).with_context(|| format!("cannot move {} aside", root.display()))?;
            output::remark(format!("The earlier home is now {}.", aside.display()));
        }
        fs::rename(staging.root(), root).with_context(|| {
            format!("cannot move the new home to {}; name a folder inside it as LLMAGENT_HOME", root.display())
        })
    };
    let outcome = outcome.await;
    if let Err(error) = fs::remove_dir_all(workshop.root()) {
        output::remark(format!("warning: cannot remove {}: {error}", workshop.root().display()));
    }
    outcome?;
    // A config that the user has yet to complete is prepared at its first start.
    let home = Home::new(root.into());
    Ok(config::load(&home).ok().map_or(Ok(()), |config| home.prepare(&config))?)
}

/// Hands grants and conversations to a private core, and keeps of that run only the core's data.
async fn load_state(plan: &mut Plan, staging: &Home) -> anyhow::Result<()> {
    if plan.grants.is_empty() && plan.conversations.is_empty() {
        return Ok(());
    }
    config::write_private(&staging.config_file(), &plan.skeleton)?;
    let stack = Stack::reach(staging, &[]).await.context("cannot start the core that takes in the conversations")?;
    for (address, agent) in std::mem::take(&mut plan.grants) {
        stack.ask_core(&ImportGrant { address, agent }).await?;
    }
    for mut conversation in std::mem::take(&mut plan.conversations) {
        let mut entries = std::mem::take(&mut conversation.entries).into_iter().peekable();
        while entries.peek().is_some() {
            let (mut page, mut bytes) = (Vec::new(), 0);
            while let Some(entry) = entries.next_if(|_| bytes < PAGE_BYTES && page.len() < PAGE_ENTRIES) {
                bytes += serde_json::to_vec(&entry)?.len();
                page.push(entry);
            }
            let sent = page.len() as u64;
            let query = ImportedSession { entries: page, ..conversation.clone() };
            stack
                .ask_core(&query)
                .await
                .with_context(|| format!("cannot import the conversation in {}", conversation.chat))?;
            conversation.offset += sent;
        }
    }
    drop(stack);
    let core = staging.state(CORE);
    for folder in [staging.root().to_path_buf(), staging.root().join("state")] {
        for entry in fs::read_dir(folder)? {
            match entry?.path() {
                kept if core.starts_with(&kept) => {}
                folder if folder.is_dir() => fs::remove_dir_all(folder)?,
                file => fs::remove_file(file)?,
            }
        }
    }
    Ok([JOIN_FILE, config::LAST_GOOD].iter().try_for_each(|name| fs::remove_file(core.join(name)))?)
}
