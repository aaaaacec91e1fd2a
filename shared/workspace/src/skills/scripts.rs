//! Which commands run a skill's own script.

use std::{
    ops::Range,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use super::Skill;
use crate::{
    MAX_FILE_BYTES,
    files::disk,
    shell::{Command, Word},
};

/// Commands whose next word is the script. Any other option could make them run something else instead.
const RUNNERS: &[&str] = &["sh", "bash", "python", "python3", "python3 -u", "node", "ruby", "perl", "php", "uv run"];

pub(crate) struct Script<'a> {
    pub(crate) skill: &'a Skill,
    /// Bytes of the line, and what must stand there for the script to run.
    pub(crate) respelling: Option<(Range<usize>, String)>,
}

impl<'a> Script<'a> {
    /// A relative path that is not in the command's folder is looked for in the skills that have been `read`, since
    /// their texts write it so.
    pub(crate) fn find(skills: &'a [Skill], read: &[&Skill], command: &Command, start: &Path) -> Option<Self> {
        let word = named_by(command)?;
        let as_written = command.path_of(&word.text, start)?.canonicalize().ok();
        let in_a_skill = || {
            word.place.as_ref()?;
            read.iter().find_map(|skill| skill.folder.join(&word.text).canonicalize().ok())
        };
        let path: PathBuf = as_written.clone().or_else(in_a_skill).filter(|path| path.is_file())?;
        let skill = skills.iter().find(|skill| skill.is_active() && path.starts_with(&skill.folder))?;
        let mut words = missing_interpreter(&path).filter(|_| word.text == command.program()).unwrap_or_default();
        let differs = as_written.is_none() || !words.is_empty();
        words.push(path.to_string_lossy().into());
        Some(Self { skill, respelling: word.place.clone().filter(|_| differs).zip(Some(shell_words::join(words))) })
    }
}

/// The word that would be a script.
pub(super) fn named_by(command: &Command) -> Option<&Word> {
    let after = |runner: &&str| {
        let mut words = command.words.iter();
        runner.split(' ').all(|part| words.next().is_some_and(|word| word.text == part)).then(|| words.next())?
    };
    let direct = command.words.first().filter(|word| word.text.contains('/'));
    direct.into_iter().chain(RUNNERS.iter().filter_map(after)).find(|word| !word.text.starts_with('-'))
}

/// What the script's `#!` line names, if it has lost its executable bit in a copy.
fn missing_interpreter(script: &Path) -> Option<Vec<String>> {
    script.metadata().ok().filter(|facts| facts.permissions().mode() & 0o111 == 0)?;
    let bytes = disk::read(script, MAX_FILE_BYTES).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    Some(text.lines().next()?.strip_prefix("#!")?.split_whitespace().map(String::from).collect())
}
