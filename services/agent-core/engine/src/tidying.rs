//! When each session's lines are due for tidying.

use std::sync::Arc;

use domain::{Time, session::SessionKey};
use serde::{Deserialize, Serialize};

use crate::{
    env::Env,
    records::{Actor, Change, Input, Purpose, Task, Tidying, Turn},
    store::Store,
    table::{Facts, Table},
};

pub(crate) struct TidyTimes {
    env: Env,
    store: Arc<Store>,
    /// By session and audience.
    due: Table<Due>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Due {
    actor: Actor,
    work: Tidying,
    at: Time,
}

impl TidyTimes {
    pub(crate) fn new(env: Env, facts: &Facts<'_>, store: Arc<Store>) -> Self {
        Self { env, store, due: facts.table("tidying") }
    }

    /// Each turn of a chat puts the time off.
    pub(crate) fn after_turn(&self, turn: &Turn) -> Option<Change> {
        let after = self.env.settings().tidying.as_ref().filter(|_| matches!(turn.purpose, Purpose::Chat))?.after;
        let due = Due { actor: turn.actor.clone(), work: self.work_of(turn), at: self.env.now() + after };
        Some(self.due.put(&key(turn), due))
    }

    pub(crate) fn after_compaction(&self, turn: &Turn) -> Option<Change> {
        self.at_once(&turn.actor, self.work_of(turn)).filter(|_| !turn.session.is_one_off())
    }

    /// It is paid for like the actor's own turns, and holds none of them up.
    pub(crate) fn at_once(&self, actor: &Actor, work: Tidying) -> Option<Change> {
        let model = self.env.settings().tidying.clone()?.model.or(actor.model.clone());
        let actor = Actor { model, effort: None, unattended: true, ..actor.clone() };
        Some(Input::new(actor, work.of.for_tidying(), Task::Tidy(work), self.env.now(), None).into())
    }

    pub(crate) fn forget_session(&self, session: &SessionKey) -> Vec<Change> {
        self.due.remove_if(|due| due.work.of == *session)
    }

    /// With nothing due, it has no timer.
    pub(crate) async fn keep_starting(self: Arc<Self>) {
        loop {
            let put = self.due.next_put();
            let Some((key, due)) = self.due.filter(|_| true).into_iter().min_by_key(|(_, due)| due.at) else {
                put.await;
                continue;
            };
            tokio::select! {
                biased;
                () = put => {}
                () = self.env.sleep_until(due.at) => {
                    // Its session may have been deleted meanwhile.
                    let Some(taken) = self.due.remove(&key) else { continue };
                    self.store.commit([taken].into_iter().chain(self.at_once(&due.actor, due.work))).await;
                }
            }
        }
    }

    fn work_of(&self, turn: &Turn) -> Tidying {
        let first = || Tidying { of: turn.session.clone(), since: turn.started };
        self.due.read(&key(turn), |due| due.work.clone()).unwrap_or_else(first)
    }
}

/// Several people may share a direct session, and each has a memory of their own.
fn key(turn: &Turn) -> String {
    format!("{} {}", turn.session, if turn.actor.group { "" } else { &turn.actor.person })
}
