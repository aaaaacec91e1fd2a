//! The file tools, received files, and the workspace's own texts.

mod change;
pub(crate) mod disk;
mod entries;
mod inbox;
mod look;
mod read;

use std::{
    fs::File,
    io,
    path::{Path, PathBuf},
};

use domain::tool::ToolError;
use parking_lot::Mutex;
use rustix::{fs::Mode, io::Errno};

pub(crate) use self::{
    change::{Edit, Write, Writer},
    look::{Grep, Ls},
    read::Read,
};
pub use self::{
    entries::{EntryChange, Refusal},
    inbox::{Blob, Received},
};
use crate::Keys;

/// The largest file that is read, received or sent. It is also the most that a Telegram bot may upload.
pub const MAX_FILE_BYTES: usize = 50 << 20;
const MAX_PROMPT_FILE_BYTES: usize = 256 << 10;
/// The most text that one file tool answers with.
const MAX_ANSWER_BYTES: usize = 48 << 10;

/// Sessions run at once, and two changes to one file must not undo each other.
pub(crate) static CHANGING: Mutex<()> = Mutex::new(());

/// SOUL.md or one of its kin; nothing if it is missing or blank. An error names the file and the remedy.
pub fn workspace_text(workspace: &Path, name: &str, keys: &Keys) -> Result<Option<String>, String> {
    for spelling in spellings(name) {
        let path = workspace.join(spelling);
        let bytes = match rustix::fs::open(&path, disk::READING, Mode::empty()) {
            Ok(file) => disk::read_all(File::from(file), MAX_PROMPT_FILE_BYTES),
            Err(Errno::NOENT) => continue,
            Err(Errno::LOOP) => link_target(workspace, &path).and_then(|to| disk::read(&to, MAX_PROMPT_FILE_BYTES)),
            Err(error) => Err(error.into()),
        };
        let text = bytes.and_then(|bytes| as_text(&bytes)).map_err(|error| format!("{name} is left out: {error}."))?;
        return Ok(Some(keys.hide(text.trim().into())).filter(|text| !text.is_empty()));
    }
    Ok(None)
}

/// In the spelling that [`workspace_text`] would read, if the file is there.
pub fn prompt_file_path(workspace: &Path, name: &str) -> PathBuf {
    let mut paths = spellings(name).into_iter().map(|spelling| workspace.join(spelling));
    paths.find(|path| path.symlink_metadata().is_ok()).unwrap_or_else(|| workspace.join(name))
}

pub(crate) fn spellings(name: &str) -> [String; 4] {
    let lower = name.to_lowercase();
    let title = lower.chars().take(1).flat_map(char::to_uppercase).chain(lower.chars().skip(1)).collect();
    [name.to_owned(), lower, title, name.to_uppercase()]
}

/// A program can make a link, so one must not bring `.env` into the prompt, even from within the workspace.
fn link_target(workspace: &Path, link: &Path) -> io::Result<PathBuf> {
    let target = link.canonicalize()?;
    if !target.starts_with(workspace.canonicalize()?)
        || !target.extension().is_some_and(|e| e.eq_ignore_ascii_case("md"))
    {
        return Err(io::Error::other("it is a link to something other than a Markdown file of the workspace"));
    }
    Ok(target)
}

pub(crate) fn as_text(bytes: &[u8]) -> io::Result<String> {
    domain::text::read(bytes).ok_or_else(|| io::Error::other("it is not text; save it as UTF-8"))
}

fn failed(verb: &str, path: &str, error: io::Error) -> ToolError {
    ToolError(match error.kind() {
        io::ErrorKind::NotFound => format!("{path} does not exist. Use ls to see what does."),
        _ => format!("Cannot {verb} {path}: {error}."),
    })
}
