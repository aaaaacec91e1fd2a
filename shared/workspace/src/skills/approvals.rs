//! What an owner has approved of each skill, for as long as its files are the same.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs, io,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use domain::tool::ToolError;
use parking_lot::Mutex;
use ring::digest::{Context, SHA256};
use serde::{Deserialize, Serialize};

use super::Skill;
use crate::{MAX_FILE_BYTES, Toolkit, files::disk, paths::real};

const MAX_FILES: usize = 20_000;
const MAX_BYTES: usize = 500 << 20;
const FORMAT: u32 = 1;

pub(crate) struct Fingerprint {
    pub(crate) hash: String,
    pub(crate) files: usize,
}

/// What an approval covers besides the skill's scripts, each called by itself with plain words.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Granted {
    /// Any line may use the keys, and so could give them away.
    pub(crate) lines: bool,
    /// The same in a guest's turn.
    pub(crate) guests: bool,
    pub(crate) programs: BTreeSet<String>,
}

pub(crate) struct Approvals {
    file: Mutex<PathBuf>,
}

#[derive(Default, Serialize, Deserialize)]
struct Stored {
    format: u32,
    /// The approved hash of each skill's folder.
    #[serde(default)]
    skills: BTreeMap<PathBuf, String>,
    #[serde(default)]
    granted: BTreeMap<PathBuf, Granted>,
}

impl Approvals {
    pub(crate) fn new(state: &Path) -> Self {
        Self { file: Mutex::new(state.join("approved-skills.json")) }
    }

    /// None: the skill is not approved as it is now.
    pub(crate) fn of(&self, skill: &Skill, now: &Fingerprint) -> Result<Option<Granted>, ToolError> {
        let Stored { skills, mut granted, .. } = load(&self.file.lock())?;
        Ok((skills.get(&skill.folder) == Some(&now.hash)).then(|| granted.remove(&skill.folder).unwrap_or_default()))
    }

    /// Those of its latest approval, whether or not that still holds.
    pub(crate) fn programs_of(&self, skill: &Skill) -> BTreeSet<String> {
        let granted = load(&self.file.lock()).ok().and_then(|mut stored| stored.granted.remove(&skill.folder));
        granted.unwrap_or_default().programs
    }

    pub(crate) fn record(&self, skill: &Skill, now: &Fingerprint, granted: Granted) -> Result<(), ToolError> {
        self.change(|stored| {
            stored.skills.insert(skill.folder.clone(), now.hash.clone());
            stored.granted.insert(skill.folder.clone(), granted);
        })
    }

    fn change(&self, how: impl FnOnce(&mut Stored)) -> Result<(), ToolError> {
        let file = self.file.lock();
        let mut stored = load(&file)?;
        how(&mut stored);
        let saved = disk::write(&real(&file)?, &serde_json::to_vec_pretty(&stored)?);
        saved.map_err(|error| ToolError(format!("The approval could not be saved in {}: {error}.", file.display())))
    }
}

impl Toolkit {
    pub fn is_approved(&self, skill: &Skill) -> Result<bool, ToolError> {
        Ok(self.approved.of(skill, &skill.fingerprint()?)?.is_some())
    }

    pub fn withdraw_approval(&self, skill: &Skill) -> Result<(), ToolError> {
        if !load(&self.approved.file.lock())?.skills.contains_key(&skill.folder) {
            return Ok(());
        }
        self.approved.change(|stored| {
            stored.skills.remove(&skill.folder);
            stored.granted.remove(&skill.folder);
        })
    }
}

impl Skill {
    pub(crate) fn fingerprint(&self) -> Result<Fingerprint, ToolError> {
        fingerprint(self)
            .map_err(|error| ToolError(format!("The skill {} cannot be checked: {error}.", self.listing.name)))
    }

    /// Changes with any of its files.
    pub fn hash(&self) -> Result<String, ToolError> {
        Ok(self.fingerprint()?.hash)
    }
}

/// Covers every name, link and byte in the folder, and what the skill was found to ask for.
fn fingerprint(skill: &Skill) -> io::Result<Fingerprint> {
    let mut digest = Context::new(&SHA256);
    let mut files = 0;
    let mut bytes = 0;
    let mut add = |part: &[u8]| {
        digest.update(&(part.len() as u64).to_le_bytes());
        digest.update(part);
    };
    add(&serde_json::to_vec(&(skill.browser, skill.wanted_variables().collect::<Vec<_>>()))?);
    for entry in walkdir::WalkDir::new(&skill.folder).sort_by_file_name() {
        let entry = entry?;
        let (kind, content) = match entry.file_type() {
            kind if kind.is_symlink() => (b"l", fs::read_link(entry.path())?.as_os_str().as_bytes().to_owned()),
            kind if kind.is_file() => (b"f", disk::read(entry.path(), MAX_FILE_BYTES)?),
            _ => continue,
        };
        (files, bytes) = (files + 1, bytes + content.len());
        if files > MAX_FILES || bytes > MAX_BYTES {
            return Err(io::Error::other(format!("it has more than {MAX_FILES} files or {} MiB", MAX_BYTES >> 20)));
        }
        let name = entry.path().strip_prefix(&skill.folder).map_err(io::Error::other)?;
        [kind, name.as_os_str().as_bytes(), &content].into_iter().for_each(&mut add);
    }
    Ok(Fingerprint { hash: hex::encode(digest.finish()), files })
}

fn load(file: &Path) -> Result<Stored, ToolError> {
    let stored = match fs::read(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Stored { format: FORMAT, ..Stored::default() }),
        read => read.and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)).map_err(|error| error.to_string()),
    };
    let known = |stored: Stored| match stored.format {
        FORMAT => Ok(stored),
        other => Err(format!("its format {other} is from a newer version")),
    };
    stored.and_then(known).map_err(|why| {
        ToolError(format!(
            "{} cannot be read: {why}. The owner can delete it and approve skills again.",
            file.display()
        ))
    })
}
