//! `install`, `update` and `remove`, and the record of where each skill in the home came from.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use anyhow::{Context, bail, ensure};
use domain::{Time, text::head};
use rustix::fs::{CWD, RenameFlags};
use serde::{Deserialize, Serialize};
use workspace::Skill;

use super::{Skills, check::Checked, failed, fetch::Source};
use crate::output::{self, Failed};

/// Beside the skills rather than in them, so that none can bring its own.
const RECORDS: &str = ".installed.json";

#[derive(Clone, Serialize, Deserialize)]
struct Record {
    source: String,
    /// A commit, or else the same as `hash`.
    revision: String,
    /// Of its files as they were installed.
    hash: String,
    installed: Time,
}

#[derive(Serialize)]
struct Installed {
    changed: bool,
    #[serde(flatten)]
    record: Record,
    #[serde(flatten)]
    checked: Checked,
}

/// The home's `skills/`, for one command at a time.
struct Folder {
    path: PathBuf,
    /// By the name of the skill's folder.
    records: BTreeMap<String, Record>,
    _lock: File,
}

/// A skill that has been fetched and not yet put in its place.
struct Staged {
    skill: Skill,
    record: Record,
    _scratch: tempfile::TempDir,
}

impl Skills<'_> {
    pub(super) async fn install(&self, source: &str, force: bool) -> anyhow::Result<()> {
        let mut folder = Folder::open(&self.home.root().join("skills"))?;
        let staged = self.stage(&folder, source).await?;
        let name = folder_name(&staged.skill.listing.name)?;
        let place = folder.path.join(&name);
        let is_the_same = || hash_of(&place).as_ref() == Some(&staged.record.hash);
        ensure!(
            force || place.symlink_metadata().is_err() || is_the_same(),
            "{} exists already; use `llmagent skills update {name}`, or --force to replace it",
            place.display()
        );
        let done = self.put(&mut folder, &name, staged)?;
        self.format.show(&done, || done.text("Installed", &name))
    }

    pub(super) async fn update(&self, name: Option<&str>, force: bool) -> anyhow::Result<()> {
        let mut folder = Folder::open(&self.home.root().join("skills"))?;
        let names: Vec<_> = match name {
            None => folder.records.keys().filter(|name| folder.path.join(name).exists()).cloned().collect(),
            Some(name) => {
                let recorded = self.named(name)?.iter().find_map(|skill| folder.recorded_name(&skill.folder));
                vec![recorded.with_context(|| {
                    format!("{name} was not put there by `llmagent skills install`, so it has no source")
                })?]
            }
        };
        let mut done = Vec::new();
        for name in &names {
            match self.update_one(&mut folder, name, force).await {
                Ok(one) => done.push((name, one)),
                Err(error) => output::remark(format!("{name} was not updated: {error:#}")),
            }
        }
        let text = || done.iter().map(|(name, one)| one.text("Updated", name)).collect::<Vec<_>>().join("\n\n");
        let text = || if names.is_empty() { "No skill has been installed from a source.".into() } else { text() };
        self.format.show(&done.iter().map(|(_, one)| one).collect::<Vec<_>>(), text)?;
        if done.len() < names.len() { Err(Failed.into()) } else { Ok(()) }
    }

    async fn update_one(&self, folder: &mut Folder, name: &str, force: bool) -> anyhow::Result<Installed> {
        ensure!(force || folder.is_as_installed(name), "its files were changed here; --force replaces them");
        let staged = self.stage(folder, &folder.records[name].source).await?;
        self.put(folder, name, staged)
    }

    pub(super) fn remove(&self, name: &str, force: bool) -> anyhow::Result<()> {
        let mut folder = Folder::open(&self.home.root().join("skills"))?;
        let found = self.named(name)?;
        let skill = found.iter().find(|skill| folder.recorded_name(&skill.folder).is_some()).unwrap_or(&found[0]);
        let recorded = folder.recorded_name(&skill.folder);
        // Of a skill that is linked into the home, only the link goes.
        let leads_there = |path: &PathBuf| path.is_symlink() && path.canonicalize().is_ok_and(|it| it == skill.folder);
        let link = fs::read_dir(&folder.path)?.flatten().map(|entry| entry.path()).find(leads_there);
        let workspace = self.config.settings.workspace(&self.agent, &self.agent.space).canonicalize();
        ensure!(
            link.is_some() || workspace.iter().chain([&folder.path]).any(|own| skill.folder.starts_with(own)),
            "{} is reached through a link in {}; remove that link, or set skills.entries.{name}.enabled to false",
            skill.folder.display(),
            folder.path.display()
        );
        ensure!(
            force || link.is_some() || recorded.as_ref().is_some_and(|name| folder.is_as_installed(name)),
            "{} was written or changed here, and could not be installed again; --force deletes it",
            skill.folder.display()
        );
        self.toolkit.withdraw_approval(skill).map_err(failed)?;
        let gone = link.unwrap_or(skill.folder.clone());
        fs::remove_dir_all(&gone).with_context(|| format!("cannot remove {}", gone.display()))?;
        folder.records.retain(|name, _| Some(name) != recorded.as_ref());
        folder.save()?;
        self.format.show(&serde_json::json!({"removed": gone}), || format!("Removed {}.", gone.display()))
    }

    async fn stage(&self, folder: &Folder, source: &str) -> anyhow::Result<Staged> {
        let source = Source::parse(source)?;
        // The search for skills passes over a name that begins with a dot.
        let scratch = tempfile::Builder::new().prefix(".fetching").tempdir_in(&folder.path)?;
        let (fetched, commit) = source.fetch(scratch.path(), &self.config.settings.network).await?;
        let skill = match &Skill::all_in(&fetched)[..] {
            [] => bail!("there is no SKILL.md in {source}"),
            [Skill { listing: domain::workspace::Skill { inactive: Some(why), .. }, .. }] => {
                bail!("its SKILL.md cannot be used: {why}")
            }
            [skill] => skill.clone(),
            many => {
                let inside = many.iter().filter_map(|skill| skill.folder.strip_prefix(&fetched).ok());
                let choices: Vec<_> = inside.map(|inside| source.with_subfolder(inside)).collect();
                bail!("it holds {} skills; name one of them:\n  {}", many.len(), choices.join("\n  "))
            }
        };
        super::unpack::check_links(&skill.folder)?;
        let hash = skill.hash().map_err(failed)?;
        let revision = commit.unwrap_or(hash.clone());
        let record = Record { source: source.to_string(), revision, hash, installed: chrono::Utc::now() };
        Ok(Staged { skill, record, _scratch: scratch })
    }

    fn put(&self, folder: &mut Folder, name: &str, staged: Staged) -> anyhow::Result<Installed> {
        let place = folder.path.join(name);
        let changed = hash_of(&place).as_ref() != Some(&staged.record.hash);
        if changed {
            // In one step, so that no turn sees half a skill. The old one goes with the scratch folder.
            let how = if place.symlink_metadata().is_ok() { RenameFlags::EXCHANGE } else { RenameFlags::empty() };
            rustix::fs::renameat_with(CWD, &staged.skill.folder, CWD, &place, how)
                .with_context(|| format!("cannot write {}", place.display()))?;
        }
        folder.records.insert(name.into(), staged.record.clone());
        folder.save()?;
        let place = place.canonicalize()?;
        let skill = self.all().into_iter().find(|skill| skill.folder == place).context("the agent does not find it")?;
        Ok(Installed { changed, record: staged.record, checked: self.examine(&skill) })
    }
}

impl Installed {
    fn text(&self, verb: &str, name: &str) -> String {
        let Record { source, revision, .. } = &self.record;
        let from = format!("from {source}, at revision {}", head(revision, 12));
        if !self.changed {
            return format!("{name} is up to date: {from}.");
        }
        let next = "Nothing was run. An owner is asked before it first gets a program, a key or a host of its own.";
        format!("{verb} {name} {from}.\n{}\n{next}", self.checked.text())
    }
}

impl Folder {
    fn open(path: &Path) -> anyhow::Result<Self> {
        fs::create_dir_all(path).with_context(|| format!("cannot create {}", path.display()))?;
        let path = path.canonicalize()?;
        let lock = File::open(&path)?;
        lock.lock()?;
        let file = path.join(RECORDS);
        let records = match fs::read(&file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(BTreeMap::new()),
            read => read.and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)),
        };
        let records = records
            .with_context(|| format!("cannot read {}; delete it, and install the skills again", file.display()))?;
        Ok(Self { path, records, _lock: lock })
    }

    fn save(&self) -> anyhow::Result<()> {
        Ok(config::write_private(&self.path.join(RECORDS), &serde_json::to_string_pretty(&self.records)?)?)
    }

    fn recorded_name(&self, skill_folder: &Path) -> Option<String> {
        self.records.keys().find(|name| self.path.join(name) == skill_folder).cloned()
    }

    fn is_as_installed(&self, name: &str) -> bool {
        hash_of(&self.path.join(name)).as_ref() == self.records.get(name).map(|record| &record.hash)
    }
}

fn hash_of(folder: &Path) -> Option<String> {
    Skill::all_in(&folder.canonicalize().ok()?).first()?.hash().ok()
}

fn folder_name(skill: &str) -> anyhow::Result<String> {
    let name = skill.replace(|c: char| !c.is_alphanumeric() && !"-_.".contains(c), "-");
    let name = name.trim_matches(['.', '-']);
    ensure!(!name.is_empty(), "the skill's name has no letter; give it a `name` in its SKILL.md");
    Ok(name.into())
}
