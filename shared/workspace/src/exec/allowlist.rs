//! Which programs `tools.exec.allow` means.

use std::path::{Path, PathBuf};

use wildmatch::WildMatch;

use crate::{paths::real, sandbox::find_program, shell::Command};

/// The file that the command starts. A bare name is looked up on `PATH`, never in the workspace.
pub(super) fn locate(command: &Command, start: &Path) -> Option<PathBuf> {
    match command.program() {
        name if !name.contains('/') => find_program(name),
        path => in_real_folder(&command.path_of(path, start)?),
    }
}

/// The last part stays as written: a virtual environment's `python` is a link that must be run by that name.
fn in_real_folder(path: &Path) -> Option<PathBuf> {
    Some(real(path.parent()?).ok()?.join(path.file_name()?))
}

/// An entry is a name on `PATH` or an absolute path, with `*` and `?`. `./git` is not `git`.
pub(super) fn covers<'a>(allow: impl IntoIterator<Item = &'a String>, command: &Command, start: &Path) -> bool {
    let word = command.program();
    let program = locate(command, start);
    let name = word.rsplit('/').next().unwrap_or(word);
    let by_name = name == word || program.is_some() && find_program(name).and_then(|it| in_real_folder(&it)) == program;
    allow.into_iter().map(|entry| entry.trim()).any(|entry| match entry.contains('/') {
        true => program.as_deref().and_then(Path::to_str).is_some_and(|path| WildMatch::new(entry).matches(path)),
        false => by_name && WildMatch::new(entry).matches(name),
    })
}

/// The entry that would allow this program and no other.
pub(super) fn entry_for(command: &Command, start: &Path) -> Option<String> {
    let word = command.program();
    let entry = if word.contains('/') { locate(command, start)?.to_str()?.to_owned() } else { word.into() };
    (!entry.contains(['*', '?', '$']) && entry.trim() == entry).then_some(entry)
}
