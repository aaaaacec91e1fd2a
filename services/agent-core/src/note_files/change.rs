//! Adds, corrects or removes one entry of a note file, as the memory asks.

use std::path::{Path, PathBuf};

use bus::memory::{ChangeNoteFile, NoteFile, NoteFileChange};
use domain::{
    Settings,
    memory::{MAX_PROFILE_CHARS, PROFILE_PREFIX, USER_FILE, is_profile},
};
use workspace::{EntryChange, Refusal};

use super::{NoteFiles, SENT, note_files, workspaces};
use crate::{on_disk, profiles::Profiles};

impl NoteFiles {
    /// The memory's event about it is journalled on return.
    pub(crate) async fn change(&self, request: ChangeNoteFile) -> Result<NoteFileChange, String> {
        let settings = self.config.current().borrow().settings.clone();
        let profiles = self.profiles.clone();
        let changing = on_disk(move || {
            let ChangeNoteFile { file, old, under, new } = request;
            let Some((space, name, path)) = locate(&settings, &profiles, file) else { return Err(Refusal::Missing) };
            let is_limited = is_profile(&name) || path.file_name().is_some_and(|it| it.eq_ignore_ascii_case(USER_FILE));
            let max_chars = if is_limited { MAX_PROFILE_CHARS } else { usize::MAX };
            EntryChange { old, under, new, max_chars }.apply_to(&path).map(|()| (space, name))
        });
        let outcome = match changing.await {
            Ok((space, name)) => {
                // Two changes within a tick of the clock may leave the size and the time as they were.
                let unknown = Some(serde_json::json!(super::UNKNOWN).to_string());
                let forget =
                    engine::records::Change::Fact { kind: SENT, key: format!("{space}/{name}"), json: unknown };
                engine::ports::Journal::commit(&*self.journal, vec![forget]).await;
                NoteFileChange::Done(name)
            }
            Err(Refusal::Missing) => NoteFileChange::Missing,
            Err(Refusal::TooLong) => NoteFileChange::ProfileIsFull,
            Err(Refusal::Failed(cause)) => return Err(format!("the file was not changed: {cause}")),
        };
        self.send_changes().await;
        Ok(outcome)
    }
}

/// The space, the name that the memory knows the file by, and its path. Only a note file is ever found.
fn locate(settings: &Settings, profiles: &Profiles, file: NoteFile) -> Option<(String, String, PathBuf)> {
    let (space, name) = match file {
        NoteFile::Named { space, path } => (space, path),
        NoteFile::ProfileOf(scope) if settings.has_user_file(&scope.person, scope.owner) => {
            let own = settings.workspace(settings.agent(&scope.agent)?, &scope.space);
            let path = workspace::prompt_file_path(own, USER_FILE);
            let name = path.file_name()?.to_str()?;
            let is_first = first_called(settings, &scope.space, name).is_none_or(|first| first >= path);
            return Some((scope.space, if is_first { name.into() } else { path.display().to_string() }, path));
        }
        NoteFile::ProfileOf(scope) => (scope.space.clone(), format!("{PROFILE_PREFIX}{}", scope.filed_under())),
    };
    let path = match name.strip_prefix(PROFILE_PREFIX) {
        Some(key) => domain::address::is_name(&space).then(|| profiles.path(&space, key))?,
        None => first_called(settings, &space, &name)?,
    };
    Some((space, name, path))
}

/// `name` is relative to a workspace of the space, or a whole path.
fn first_called(settings: &Settings, space: &str, name: &str) -> Option<PathBuf> {
    workspaces(settings).into_iter().filter(|(own, _)| own == space).find_map(|(_, workspace)| {
        let mut files = note_files(&workspace).map(|(file, ..)| workspace.join(file));
        files.find(|path| *path == workspace.join(Path::new(name)))
    })
}
