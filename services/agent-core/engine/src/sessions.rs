//! One turn at a time in each session, and all sessions at once.

use std::sync::Arc;

use domain::{panics, session::SessionKey};
use tokio::sync::mpsc;

use crate::{
    approvals::Approvals,
    crashes::Crashes,
    env::Env,
    queue::Queue,
    records::{Input, Turn},
    stops::Stops,
    store::Store,
    turn::Turns,
};

pub(crate) struct Sessions {
    pub(crate) env: Env,
    pub(crate) store: Arc<Store>,
    pub(crate) queue: Arc<Queue>,
    pub(crate) crashes: Arc<Crashes>,
    pub(crate) approvals: Arc<Approvals>,
    pub(crate) stops: Arc<Stops>,
    pub(crate) turns: Turns,
}

impl Sessions {
    /// Takes up the work that the last run of the core left.
    pub(crate) fn recover(&self, mut turns: Vec<Turn>, inputs: Vec<Input>) {
        if !self.env.one_command {
            // A turn that was only waiting for an owner cannot have caused a crash.
            let at_work = turns.iter_mut().filter(|turn| self.approvals.awaited_by(&turn.id).is_none());
            self.store.commit(self.crashes.note_start(at_work.collect()));
        }
        if turns.len() + inputs.len() > 0 {
            tracing::info!(turns = turns.len(), inputs = inputs.len(), "found unfinished work");
        }
        self.queue.restore(turns, inputs);
        self.stop_the_removed();
    }

    /// Call whenever the config may have changed.
    pub(crate) fn stop_the_removed(&self) {
        let changes = self.stops.of_the_removed();
        if !changes.is_empty() {
            tracing::info!("stopped the work of a person, a group or an agent that has been removed");
            self.store.commit(changes);
        }
    }

    pub(crate) async fn keep_running(self: Arc<Self>, mut with_work: mpsc::UnboundedReceiver<SessionKey>) {
        while let Some(session) = with_work.recv().await {
            tokio::spawn(self.clone().work_through(session));
        }
    }

    async fn work_through(self: Arc<Self>, session: SessionKey) {
        while let Some(work) = self.queue.next(&session) {
            // A turn that breaks outside its loop stays in the journal, for the next start.
            if panics::contain(Box::pin(self.turns.run(work))).await.is_none() {
                tracing::error!(%session, "a turn broke as it began or ended");
            }
        }
    }

    /// Turns go on from their last step at the next start, which does not count this as a crash.
    pub(crate) async fn note_orderly_stop(&self) {
        self.store.commit(self.crashes.note_orderly_stop()).await;
    }
}
