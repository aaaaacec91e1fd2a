//! What a line of bash would run, as far as that can be known beforehand.
//!
//! Invariant: a line with nothing `unknown`, run after [`PRELUDE`], starts no program but those of its `commands`.
//! Whatever is not known to be harmless counts as unknown.

mod builtins;
#[cfg(test)]
mod tests;
mod walk;
mod words;

use std::{
    io::{self, Write},
    ops::Range,
    path::{Path, PathBuf},
    process::Stdio,
};

use rustix::process::Resource;
use serde::{Deserialize, Serialize};

use crate::child;

/// The shell's own `printf` and `test` run what stands in a variable's name, so the system's take their place.
/// `-P` makes `cd link/..` go where the check went.
pub(crate) const PRELUDE: &str = "enable -n printf test [; set -P; ";
const PARSE_SECONDS: u64 = 3;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Line {
    /// Without the shell's harmless built-ins.
    pub(crate) commands: Vec<Command>,
    /// What cannot be judged, in words for the model.
    pub(crate) unknown: Vec<String>,
    /// It is one command of plain words.
    pub(crate) is_plain: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Command {
    /// The program, and the arguments after it as far as they are plain words.
    pub(crate) words: Vec<Word>,
    /// Where it runs, from the line's own folder. Unset: a `cd` has made that uncertain.
    pub(crate) folder: Option<PathBuf>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Word {
    pub(crate) text: String,
    /// Its bytes in the line, unless it stands in a substitution.
    pub(crate) place: Option<Range<usize>>,
}

impl Command {
    pub(crate) fn program(&self) -> &str {
        self.words.first().map_or("", |word| &word.text)
    }

    /// What `word` names, if that is certain. `start` is the line's own folder.
    pub(crate) fn path_of(&self, word: &str, start: &Path) -> Option<PathBuf> {
        if word.starts_with('/') { Some(word.into()) } else { Some(start.join(self.folder.as_ref()?).join(word)) }
    }
}

/// One for each text. The parser recurses and backtracks without a limit, so it works in a child.
pub(crate) fn read(program: &Path, texts: &[&str]) -> io::Result<Vec<Line>> {
    let mut parser = child::command(program, child::READ_LINES).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let sent = parser.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?.write_all(&child::encode_job(&texts)?);
    let output = parser.wait_with_output()?;
    sent?;
    let too_hard = Line { unknown: vec!["syntax that is nested too deeply to read".into()], ..Line::default() };
    Ok(serde_json::from_slice(&output.stdout).unwrap_or_else(|_| vec![too_hard; texts.len()]))
}

/// The child's side.
pub(crate) fn serve() -> io::Result<i32> {
    child::limit([(Resource::Cpu, PARSE_SECONDS), (Resource::Data, 1 << 30)])?;
    let texts: Vec<String> = child::read_job()?;
    let lines: Vec<_> = texts.iter().map(|text| walk::line(text)).collect();
    io::stdout().write_all(&serde_json::to_vec(&lines)?)?;
    Ok(0)
}
