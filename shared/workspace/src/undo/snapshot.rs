//! A workspace at one moment. Only the files that have changed since the last snapshot are read.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
    time::{Duration, SystemTime},
};

use serde::{Deserialize, Serialize};

use super::{
    copies::{Copies, Name, Stamp, State, stamp},
    turns::Change,
};
use crate::{
    history,
    paths::{Access, PathRules},
};

pub(super) const MAX_ENTRIES: usize = 50_000;
pub(super) const MAX_FILE_BYTES: u64 = 20 << 20;
pub(super) const MAX_BYTES: u64 = 256 << 20;
const CACHES: &[&str] = &["node_modules", "__pycache__"];
const CACHE_MARKS: &[&str] = &["CACHEDIR.TAG", "pyvenv.cfg"];
/// File times are coarse, so a file this fresh could change again without a new stamp.
const SETTLING: Duration = Duration::from_millis(20);

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Snapshot {
    entries: BTreeMap<Name, Entry>,
    /// It has too many files, and so holds none.
    pub(super) is_too_large: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Entry {
    state: State,
    /// Of a file that has settled.
    stamp: Option<Stamp>,
}

impl Snapshot {
    /// Of what `paths` lets a program change.
    pub(super) fn take(paths: &PathRules, earlier: &Self, copies: &Copies) -> Self {
        let mut entries = BTreeMap::new();
        let mut files = Vec::new();
        let mut walk = walkdir::WalkDir::new(&paths.workspace).min_depth(1).into_iter();
        while let Some(found) = walk.next() {
            let Ok((facts, found)) = found.and_then(|found| Ok((found.metadata()?, found))) else { continue };
            let path = found.path();
            let is_open = paths.rules.writes_within(path);
            let whole = taken_whole(path, facts.is_dir());
            if facts.is_dir() && (!is_open || whole.is_some()) {
                walk.skip_current_dir();
            }
            match whole {
                _ if paths.rules.access(path) != Access::Write => {}
                None if facts.is_file() => files.push((Name(path.into()), facts)),
                whole => {
                    let state = whole.or_else(|| copies.take_state(path, 0));
                    entries.extend(state.map(|state| (Name(path.into()), Entry { state, stamp: None })));
                }
            }
            if entries.len() + files.len() > MAX_ENTRIES {
                return Self { entries: BTreeMap::new(), is_too_large: true };
            }
        }
        // What a person has typed is small, and what was downloaded or built is large.
        files.sort_by_key(|(_, facts)| facts.len());
        let mut room = MAX_BYTES;
        for (name, facts) in files {
            let limit = MAX_FILE_BYTES.min(room);
            room = room.saturating_sub(facts.len());
            let stamp = Some(stamp(&facts)).filter(|&(.., seconds, nanos)| has_settled(seconds, nanos));
            let known = earlier.entries.get(&name).filter(|entry| stamp.is_some() && entry.stamp == stamp);
            let known = known.filter(|entry| entry.state.copy().is_some() == (facts.len() <= limit));
            let state = known.map(|entry| entry.state.clone()).or_else(|| copies.take_state(&name.0, limit));
            entries.extend(state.map(|state| (name, Entry { state, stamp })));
        }
        Self { entries, is_too_large: false }
    }

    pub(super) fn copies(&self) -> impl Iterator<Item = &str> {
        self.entries.values().filter_map(|entry| Some(entry.state.copy()?.0))
    }

    /// A repository that has appeared counts as one change, since its files without its history would be no use.
    pub(super) fn changes_to(&self, later: &Self) -> Vec<(Name, Change)> {
        let is_new_store = |(name, entry): &(&Name, &Entry)| {
            matches!(entry.state, State::History(_))
                && history::is_store_name(&name.0)
                && !self.entries.contains_key(name)
        };
        let new_repositories: Vec<_> =
            later.entries.iter().filter(is_new_store).flat_map(|(it, _)| it.0.parent()).collect();
        let names: BTreeSet<_> = self.entries.keys().chain(later.entries.keys()).collect();
        let change = |name: &Name| {
            let [before, after] = [self, later].map(|snapshot| snapshot.entries.get(name));
            let is_untouched =
                before.zip(after).is_some_and(|(a, b)| a.state == b.state || a.stamp.is_some() && a.stamp == b.stamp);
            let came_with_it = before.is_none()
                && !history::is_store_name(&name.0)
                && new_repositories.iter().any(|repository| name.0.starts_with(repository));
            let [before, after] = [before, after].map(|entry| entry.map(|entry| entry.state.clone()));
            (!is_untouched && !came_with_it).then(|| (name.clone(), Change { before, after }))
        };
        names.into_iter().filter_map(change).collect()
    }
}

/// The state of something that is not looked into.
fn taken_whole(path: &Path, is_folder: bool) -> Option<State> {
    if history::is_store_name(path) || is_folder && history::is_git_store(path) {
        return Some(State::History(fs::symlink_metadata(path.join("logs/HEAD")).ok().as_ref().map(stamp)));
    }
    let is_cache =
        || CACHES.iter().any(|name| path.ends_with(name)) || CACHE_MARKS.iter().any(|it| path.join(it).exists());
    (is_folder && is_cache()).then_some(State::Cache)
}

fn has_settled(seconds: i64, nanos: i64) -> bool {
    let changed = SystemTime::UNIX_EPOCH + Duration::new(seconds.unsigned_abs(), nanos as u32);
    changed.elapsed().is_ok_and(|age| age > SETTLING)
}
