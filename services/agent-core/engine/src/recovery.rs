//! Takes up the work that the last run of the core left.

use std::sync::Arc;

use crate::{
    Engine,
    ports::Stored,
    records::{Change, Turn},
};

/// After this many crashes with no progress, a turn runs apart from the other suspects; after as many more, alone,
/// it is failed.
pub(crate) const MAX_CRASHES: u32 = 3;
const RUN_STATE: &str = "run";
const RUNNING: &str = "running";
/// Names the suspect whose go it is.
pub(crate) const ON_TRIAL: &str = "on-trial";

impl Engine {
    pub(crate) fn recover(self: &Arc<Self>, Stored { mut turns, inputs, parcels, .. }: Stored) {
        if !self.private {
            let mut changes = Vec::new();
            if self.facts.marks.get(RUN_STATE).is_some_and(|state| state == RUNNING) {
                self.count_crash(&mut turns);
                changes.extend(turns.iter().map(|turn| Change::Turn(Box::new(turn.clone()))));
            }
            changes.extend(self.facts.marks.remove(ON_TRIAL));
            changes.push(self.facts.marks.put(RUN_STATE, RUNNING.into()));
            self.commit(changes);
            tokio::spawn(self.clone().repeat_unheeded());
        }
        if turns.len() + inputs.len() + parcels.len() > 0 {
            tracing::info!(turns = turns.len(), inputs = inputs.len(), outbox = parcels.len(), "found unfinished work");
        }
        parcels.into_iter().for_each(|parcel| self.post(parcel));
        let sessions = self.sessions.restore(turns, inputs);
        sessions.into_iter().filter(|_| !self.private).for_each(|session| self.run_session(session));
    }

    /// A turn that was only waiting for an owner cannot have been the cause.
    fn count_crash(&self, turns: &mut [Turn]) {
        let on_trial = self.facts.marks.get(ON_TRIAL);
        let mut active: Vec<_> = turns.iter_mut().filter(|turn| self.open_question(&turn.id).is_none()).collect();
        let only_one = active.len() == 1;
        for turn in &mut active {
            turn.crashes += 1;
            turn.lone_crashes += u32::from(only_one || on_trial.as_ref() == Some(&turn.id));
        }
    }

    pub(crate) fn mark_orderly_stop(&self) -> Vec<Change> {
        self.facts.marks.remove(RUN_STATE).into_iter().collect()
    }
}
