//! Puts one turn's changes back, and words the result.

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
};

use domain::{Phrase, phrase};

use super::{
    copies::{Copies, Name, State},
    snapshot,
    turns::{Change, Turn},
};
use crate::{MAX_FILE_BYTES, files::disk, paths::real};

const MAX_NAMES_SHOWN: usize = 15;

/// In the order in which they are told.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Fate {
    Restored,
    Removed,
    ChangedSince,
    TooLarge,
    MayBeAllThatIsLeft,
    Uncertain,
    History,
    Cache,
    Failed(String),
}

pub(super) struct Restore<'a> {
    pub(super) copies: &'a Copies,
    pub(super) workspace: &'a Path,
    /// Where the versions go that are taken away.
    pub(super) set_aside: PathBuf,
}

impl Restore<'_> {
    pub(super) fn run(&self, turn: &Turn) -> Vec<Phrase> {
        let is_lost = |change: &Change| {
            matches!(change.before, Some(State::Uncopied(_))) && !matches!(change.after, Some(State::Uncopied(_)))
        };
        let has_lost_files = turn.changes.values().any(is_lost);
        let mut fates: BTreeMap<Fate, Vec<&Name>> = BTreeMap::new();
        // What is in a folder goes before it does, and comes back after it.
        let (new, old): (Vec<_>, Vec<_>) = turn.changes.iter().partition(|(_, change)| change.before.is_none());
        for (name, change) in new.into_iter().rev().chain(old) {
            let fate = self.undo(&name.0, change, has_lost_files);
            let fate = fate.unwrap_or_else(|error| Some(Fate::Failed(error.to_string())));
            fate.into_iter().for_each(|fate| fates.entry(fate).or_default().push(name));
        }
        fates
            .entry(Fate::Uncertain)
            .or_default()
            .extend(turn.uncertain.iter().filter(|it| !turn.changes.contains_key(it)));
        fates.retain(|_, names| !names.is_empty());
        let mut lines: Vec<_> = fates.into_iter().map(|(fate, names)| self.line(fate, names)).collect();
        lines.extend(turn.unwatched.then(|| phrase!("undo-unwatched", limit = snapshot::MAX_ENTRIES)));
        lines.extend((turn.running > 0).then(|| phrase!("undo-interrupted")));
        lines.extend(
            self.set_aside.exists().then(|| phrase!("undo-set-aside", folder = self.set_aside.display().to_string())),
        );
        lines
    }

    /// None: there is nothing to tell.
    fn undo(&self, path: &Path, Change { before, after }: &Change, has_lost_files: bool) -> io::Result<Option<Fate>> {
        match (before, after) {
            (Some(State::History(_)), _) | (_, Some(State::History(_))) => return Ok(Some(Fate::History)),
            (Some(State::Cache), _) | (_, Some(State::Cache)) => return Ok(Some(Fate::Cache)),
            (Some(State::Uncopied(_)), _) | (_, Some(State::Uncopied(_))) => return Ok(Some(Fate::TooLarge)),
            _ => {}
        }
        let now = self.copies.take_state(path, MAX_FILE_BYTES as u64);
        if now == *before {
            return Ok(None);
        }
        // A link in its path would lead elsewhere.
        if now != *after || path.parent().is_some_and(|folder| real(folder).ok().as_deref() != Some(folder)) {
            return Ok(Some(Fate::ChangedSince));
        }
        if before.is_none() && has_lost_files && now != Some(State::Folder) {
            return Ok(Some(Fate::MayBeAllThatIsLeft));
        }
        let content = before.as_ref().and_then(State::copy).map(|(hash, _)| self.copies.read(hash)).transpose()?;
        if let Some(State::File { hash, mode, .. }) = &now {
            let inside = path.strip_prefix(self.workspace).or(path.strip_prefix("/")).unwrap_or(path);
            disk::write_with_mode(&self.set_aside.join(inside), &self.copies.read(hash)?, *mode)?;
        }
        let is_replaced = matches!((before, &now), (Some(State::File { .. }), Some(State::File { .. })));
        if now.is_some() && !is_replaced {
            match disk::remove(path, now == Some(State::Folder)) {
                // What keeps it has been told of, or is somebody else's.
                Err(error) if error.kind() == io::ErrorKind::DirectoryNotEmpty && before.is_none() => return Ok(None),
                removed => removed?,
            }
        }
        match (before, content) {
            (Some(State::File { mode, .. }), Some(content)) => disk::write_with_mode(path, &content, *mode)?,
            (Some(State::Link(target)), _) => disk::link(path, &target.0)?,
            (Some(_), _) => drop(disk::folder(path, true)?),
            (None, _) => return Ok(Some(Fate::Removed)),
        }
        Ok(Some(Fate::Restored))
    }

    fn line(&self, fate: Fate, mut names: Vec<&Name>) -> Phrase {
        names.sort();
        // A folder stands for what is in it.
        names.dedup_by(|inner, outer| inner.0.starts_with(&outer.0));
        let shown =
            |name: &&Name| Phrase::code(&name.0.strip_prefix(self.workspace).unwrap_or(&name.0).to_string_lossy());
        let rest = names.len().saturating_sub(MAX_NAMES_SHOWN);
        let more = (rest > 0).then(|| phrase!("undo-more", count = rest));
        let names = Phrase::join(names.iter().take(MAX_NAMES_SHOWN).map(shown).chain(more), ", ");
        match fate {
            Fate::Restored => phrase!("undo-restored", names = names),
            Fate::Removed => phrase!("undo-removed", names = names),
            Fate::ChangedSince => phrase!("undo-changed-since", names = names),
            Fate::TooLarge => {
                phrase!(
                    "undo-too-large",
                    names = names,
                    file = (snapshot::MAX_FILE_BYTES >> 20),
                    all = (snapshot::MAX_BYTES >> 20)
                )
            }
            Fate::MayBeAllThatIsLeft => phrase!("undo-may-be-all", names = names),
            Fate::Uncertain => phrase!("undo-uncertain", names = names),
            Fate::History => phrase!("undo-history", names = names),
            Fate::Cache => phrase!("undo-cache", names = names),
            Fate::Failed(cause) => phrase!("undo-failed", names = names, cause = cause),
        }
    }
}
