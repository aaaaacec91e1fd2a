//! A skill's own scripts, which run once an owner has approved the skill's current content.

use std::{
    collections::BTreeMap,
    fs, io,
    os::unix::{ffi::OsStrExt, fs::PermissionsExt},
    path::{Path, PathBuf},
};

use domain::tool::ToolError;
use parking_lot::Mutex;
use ring::digest::{Context, SHA256};
use serde::{Deserialize, Serialize};

use super::Skill;
use crate::{MAX_FILE_BYTES, files::disk, paths::real};

const MAX_FILES: usize = 20_000;
const MAX_BYTES: usize = 500 << 20;
const FORMAT: u32 = 1;
/// Commands whose next word is the script. Any other option could make them run something else instead.
const RUNNERS: &[&str] = &["sh", "bash", "python", "python3", "python3 -u", "node", "ruby", "perl", "php", "uv run"];

pub(crate) struct Script<'a> {
    pub(crate) skill: &'a Skill,
    path: PathBuf,
    /// Of the skill's whole folder.
    pub(crate) hash: String,
    files: usize,
}

impl<'a> Script<'a> {
    /// The script that this command runs, if it is one of an active skill.
    pub(crate) fn find(skills: &'a [Skill], words: &[String], folder: &Path) -> Result<Option<Self>, ToolError> {
        let after = |runner: &&str| {
            let mut words = words.iter();
            runner.split(' ').all(|part| words.next().is_some_and(|word| word == part)).then(|| words.next())?
        };
        let direct = words.first().filter(|word| word.contains('/'));
        let named = direct.into_iter().chain(RUNNERS.iter().filter_map(after)).filter(|word| !word.starts_with('-'));
        let mut paths = named.flat_map(|word| folder.join(word).canonicalize()).filter(|path| path.is_file());
        let owner = |path: &Path| {
            skills.iter().find(|skill| skill.listing.inactive.is_none() && path.starts_with(&skill.folder))
        };
        let Some((skill, path)) = paths.find_map(|path| Some((owner(&path)?, path))) else { return Ok(None) };
        let unreadable = |error| ToolError(format!("The skill {} cannot be checked: {error}.", skill.listing.name));
        let (hash, files) = fingerprint(skill).map_err(unreadable)?;
        Ok(Some(Self { skill, path, hash, files }))
    }

    /// What the script's `#!` line names, when it is run directly but has lost its executable bit in a copy.
    pub(crate) fn missing_interpreter(&self, words: &[String]) -> Option<Vec<String>> {
        if !words.first()?.contains('/') || self.path.metadata().ok()?.permissions().mode() & 0o111 != 0 {
            return None;
        }
        let bytes = disk::read(&self.path, MAX_FILE_BYTES).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        let line = text.lines().next()?.strip_prefix("#!")?;
        Some(line.split_whitespace().map(String::from).collect::<Vec<_>>()).filter(|words| !words.is_empty())
    }

    pub(crate) fn question(&self, command: &str) -> String {
        let skill = self.skill;
        let mut question = format!(
            "{command}\n\nThis is a script of the skill {} ({} files, SHA-256 {}). Approving lets all of its scripts run, \
             with any arguments, until one of its files changes.",
            skill.listing.name,
            self.files,
            &self.hash[..12],
        );
        let variables: Vec<_> = skill.wanted_variables().map(String::as_str).collect();
        if !variables.is_empty() {
            question.push_str(&format!("\nThey get the values of: {}.", variables.join(", ")));
        }
        if skill.browser {
            question.push_str("\nThey get full control of the browser, with its logins and any password filled in.");
        }
        question
    }
}

/// Covers every name, link and byte in the folder, and what the skill was found to ask for.
fn fingerprint(skill: &Skill) -> io::Result<(String, usize)> {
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
    Ok((hex::encode(digest.finish()), files))
}

pub(crate) struct Approvals {
    file: Mutex<PathBuf>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    format: u32,
    /// The approved hash of each skill's folder.
    #[serde(default)]
    skills: BTreeMap<PathBuf, String>,
}

impl Approvals {
    pub(crate) fn new(state: &Path) -> Self {
        Self { file: Mutex::new(state.join("approved-skills.json")) }
    }

    pub(crate) fn covers(&self, script: &Script<'_>) -> Result<bool, ToolError> {
        Ok(load(&self.file.lock())?.skills.get(&script.skill.folder) == Some(&script.hash))
    }

    pub(crate) fn record(&self, script: &Script<'_>) -> Result<(), ToolError> {
        let file = self.file.lock();
        let mut stored = load(&file)?;
        stored.skills.insert(script.skill.folder.clone(), script.hash.clone());
        let saved = disk::write(&real(&file)?, &serde_json::to_vec_pretty(&stored)?);
        saved.map_err(|error| ToolError(format!("The approval could not be saved in {}: {error}.", file.display())))
    }
}

fn load(file: &Path) -> Result<Stored, ToolError> {
    let stored = match fs::read(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Stored { format: FORMAT, skills: BTreeMap::new() }),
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
