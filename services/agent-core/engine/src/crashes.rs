//! Finds the turn that keeps crashing the core.

use std::sync::Arc;

use tokio::sync::{Mutex, OwnedMutexGuard};

use crate::{
    records::{Change, Turn},
    table::{Facts, Table},
};

/// After this many crashes with no progress, a turn runs apart from the other suspects; after as many more, alone,
/// it is failed.
const MAX_CRASHES: u32 = 3;
/// Set from a start until an orderly stop.
const RUNNING: &str = "run";
/// Names the suspect that runs alone.
const ISOLATED: &str = "on-trial";

pub(crate) struct Crashes {
    marks: Arc<Table<String>>,
    alone: Arc<Mutex<()>>,
}

/// While this lives, no other suspect takes a step.
pub(crate) struct Isolation {
    marks: Arc<Table<String>>,
    _alone: OwnedMutexGuard<()>,
}

impl Crashes {
    pub(crate) fn new(facts: &Facts<'_>) -> Self {
        Self { marks: Arc::new(facts.marks(&[RUNNING, ISOLATED])), alone: Arc::default() }
    }

    /// If the last run did not stop in order, counts that against the turns that were at work.
    pub(crate) fn note_start(&self, at_work: Vec<&mut Turn>) -> Vec<Change> {
        let mut changes = Vec::new();
        if self.marks.has(RUNNING) {
            let isolated = self.marks.get(ISOLATED);
            let only_one = at_work.len() == 1;
            for turn in at_work {
                turn.crashes += 1;
                turn.lone_crashes += u32::from(only_one || isolated.as_ref() == Some(&turn.id));
                changes.push(Change::Turn(Box::new(turn.clone())));
            }
        }
        changes.extend(self.marks.remove(ISOLATED));
        changes.push(self.marks.put(RUNNING, "running".into()));
        changes
    }

    pub(crate) fn note_orderly_stop(&self) -> Option<Change> {
        self.marks.remove(RUNNING)
    }

    /// Turns that were there at several crashes take their next step one by one, until the culprit shows.
    /// The change must be on disk before that step. None: the turn is no suspect.
    pub(crate) async fn isolate_crash_suspect(&self, turn: &Turn) -> Option<(Isolation, Change)> {
        if turn.crashes < MAX_CRASHES {
            return None;
        }
        let isolation = Isolation { marks: self.marks.clone(), _alone: self.alone.clone().lock_owned().await };
        Some((isolation, self.marks.put(ISOLATED, turn.id.clone())))
    }
}

impl Isolation {
    pub(crate) fn end(self) -> Option<Change> {
        self.marks.remove(ISOLATED)
    }
}

pub(crate) fn is_culprit(turn: &Turn) -> bool {
    turn.lone_crashes >= MAX_CRASHES
}
