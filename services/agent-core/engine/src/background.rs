//! The commands that outlive their turn. Each end, a restart's too, wakes the conversation that started it.

use std::{collections::HashMap, sync::Arc};

use domain::{
    Time, admin::replies::BackgroundCommand, inbound::Wake, origin::Origin, session::SessionKey, text::shorten,
    workspace::Background,
};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{
    env::Env,
    queue::Queue,
    records::{Actor, Change, Input, Purpose, Task, Turn},
    store::Store,
    table::{Facts, Table},
};

const MAX_COMMAND_CHARS: usize = 200;
const LOST: &str =
    "[It was lost: the agent was restarted while it ran, and so it was stopped. Its outcome is unknown.]";

pub(crate) struct Commands {
    env: Env,
    store: Arc<Store>,
    queue: Arc<Queue>,
    /// By id.
    started: Table<Started>,
    /// Dropping one stops its command.
    running: Mutex<HashMap<String, DropGuard>>,
}

/// A command, and the turn that started it: for a delegate's, the turn that delegated.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Started {
    command: String,
    at: Time,
    pub(crate) turn: String,
    pub(crate) actor: Actor,
    pub(crate) session: SessionKey,
    purpose: Purpose,
    #[serde(default)]
    origin: Origin,
}

impl Commands {
    pub(crate) fn new(env: Env, facts: &Facts<'_>, store: Arc<Store>, queue: Arc<Queue>) -> Self {
        Self { env, store, queue, started: facts.table("background"), running: Mutex::default() }
    }

    /// None outlives the core. Call it once the queue has what else the last run left.
    pub(crate) fn report_lost(&self) {
        for (id, _) in self.started.filter(|_| true) {
            self.store.commit(self.wake(&id, LOST, Origin::default()));
        }
    }

    /// The change must be committed before this task next waits, so that the end comes after it.
    pub(crate) fn add(self: &Arc<Self>, turn: &Turn, Background { id, command, end }: Background) -> Change {
        let stop = CancellationToken::new();
        self.running.lock().insert(id.clone(), stop.clone().drop_guard());
        let Turn { id: turn, actor, session, purpose, origin, .. } = turn.clone();
        let command = shorten(&command, MAX_COMMAND_CHARS);
        let change =
            self.started.put(&id, Started { command, at: self.env.now(), turn, actor, session, purpose, origin });
        let own = self.clone();
        tokio::spawn(async move {
            if let Some((report, origin)) = stop.run_until_cancelled(end).await {
                own.store.commit(own.wake(&id, &report, origin));
            }
        });
        change
    }

    fn wake(&self, id: &str, report: &str, of_report: Origin) -> Vec<Change> {
        let Some(Started { command, actor, session, purpose, mut origin, .. }) = self.started.get(id) else {
            return Vec::new();
        };
        origin.add(&of_report);
        let report = format!("[The background command {id} has ended: `{command}`. Its output:]\n{report}");
        let task = match purpose {
            // The run that the source knows of has ended, and must not be reported to it again.
            Purpose::Wake { source, wake, to } => {
                let text = format!("{report}\n[Go on with your task.]");
                let wake = Wake { id: input_id(id), text, outside: None, job: None, was_due: None, ..*wake };
                Task::Wake { source, wake: Box::new(wake), to }
            }
            _ => Task::CommandEnded { report },
        };
        let input = Input { id: input_id(id), origin, ..Input::new(actor, session, task, self.env.now(), None) };
        self.forget(id).into_iter().chain([input.into()]).collect()
    }

    /// The model has seen its end, so nobody need be woken.
    pub(crate) fn settle(&self, id: &str) -> Vec<Change> {
        self.forget(id).into_iter().chain(self.queue.withdraw(&input_id(id))).collect()
    }

    /// Stops those that are `meant`, and wakes nobody.
    pub(crate) fn stop(&self, meant: impl Fn(&Started) -> bool) -> Vec<Change> {
        self.started.filter(meant).iter().filter_map(|(id, _)| self.forget(id)).collect()
    }

    fn forget(&self, id: &str) -> Option<Change> {
        self.running.lock().remove(id);
        self.started.remove(id)
    }

    pub(crate) fn list(&self, wanted: impl Fn(&Started) -> bool) -> Vec<BackgroundCommand> {
        let shown = |(id, Started { command, at, actor, .. })| BackgroundCommand {
            id,
            command,
            agent: actor.agent,
            person: actor.person,
            started: at,
        };
        let mut all: Vec<_> = self.started.filter(wanted).into_iter().map(shown).collect();
        all.sort_by_key(|command| command.started);
        all
    }
}

/// Also that of the turn that its end starts.
fn input_id(command: &str) -> String {
    format!("end-{command}")
}
