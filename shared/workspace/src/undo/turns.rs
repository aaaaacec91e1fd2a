//! What the latest turns have changed.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use domain::{Time, tool::Scope};
use serde::{Deserialize, Serialize};

use super::{
    copies::{Name, State},
    snapshot,
};

pub(super) const MAX_TURNS: usize = 20;
pub(super) const KEPT_FOR: chrono::TimeDelta = chrono::TimeDelta::days(7);

/// Oldest first.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Turns(pub(super) Vec<Turn>);

/// With its delegates.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Turn {
    pub(super) id: String,
    pub(super) at: Time,
    pub(super) conversation: String,
    pub(super) workspaces: BTreeSet<PathBuf>,
    pub(super) changes: BTreeMap<Name, Change>,
    /// What changed while a command of it ran in the background, and so may be a person's work.
    pub(super) uncertain: BTreeSet<Name>,
    /// Its commands that have begun and have not been seen to end.
    pub(super) running: usize,
    /// One ran in a workspace with too many files.
    pub(super) unwatched: bool,
}

/// Unset: nothing was there.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Change {
    pub(super) before: Option<State>,
    pub(super) after: Option<State>,
}

pub(super) fn turn_of(scope: &Scope) -> &str {
    scope.turn.split('.').next().unwrap_or_default()
}

impl Turns {
    /// The scope's turn, which dates from `at` if it is not there.
    pub(super) fn of(&mut self, scope: &Scope, workspace: &Path, at: Time) -> &mut Turn {
        let place = self.0.iter().position(|turn| turn.id == turn_of(scope)).unwrap_or_else(|| {
            let conversation = scope.conversation.clone();
            self.0.push(Turn { id: turn_of(scope).into(), at, conversation, ..Turn::default() });
            self.0.len() - 1
        });
        self.0[place].workspaces.insert(workspace.into());
        &mut self.0[place]
    }

    /// Whether some call is known to have left `name` so.
    pub(super) fn explain(&self, name: &Name, change: &Change, since: Time) -> bool {
        let recent = self.0.iter().filter(|turn| turn.at >= since);
        recent.filter_map(|turn| turn.changes.get(name)).any(|known| known.after == change.after)
    }

    /// The latest turn stays, whatever its size.
    pub(super) fn trim(&mut self) {
        self.0.retain(|turn| !turn.is_empty() && chrono::Utc::now() - turn.at < KEPT_FOR);
        self.0.sort_by_key(|turn| turn.at);
        let bytes = |turns: &[Turn]| turns.iter().flat_map(Turn::copies).map(|(_, size)| size).sum::<u64>();
        while self.0.len() > MAX_TURNS || self.0.len() > 1 && bytes(&self.0) > snapshot::MAX_BYTES {
            self.0.remove(0);
        }
    }
}

impl Turn {
    pub(super) fn add(&mut self, name: Name, change: Change) {
        self.at = chrono::Utc::now();
        // If somebody else has changed it between two calls, that is what it goes back to.
        let first = self.changes.remove(&name).filter(|earlier| earlier.after == change.before);
        let before = first.map_or(change.before, |first| first.before);
        if before != change.after {
            self.changes.insert(name, Change { before, after: change.after });
        }
    }

    fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.uncertain.is_empty() && self.running == 0 && !self.unwatched
    }

    pub(super) fn copies(&self) -> impl Iterator<Item = (&str, u64)> {
        self.changes.values().filter_map(|change| change.before.as_ref()?.copy())
    }
}
