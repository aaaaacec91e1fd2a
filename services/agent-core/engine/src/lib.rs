//! The agent's use cases, over traits: admit, turn, compact, delegate, deliver and explain.
//!
//! The journal is the truth. What is in memory is loaded from it at the start, and every change is written through.

mod admin;
mod admit;
mod approvals;
mod budget;
mod commands;
mod facts;
mod history;
mod outbox;
mod pairing;
mod people;
pub mod ports;
mod prompt;
pub mod records;
mod recovery;
mod reports;
mod sessions;
#[cfg(test)]
mod testing;
#[cfg(test)]
mod tests;
mod tools;
mod turn;
mod wake;
mod words;

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use domain::{Settings, event::Happening};
use futures::future::BoxFuture;
use parking_lot::RwLock;
use tokio::sync::{mpsc, oneshot};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub use crate::{admin::Refusal, budget::Standing, outbox::Queue};
use crate::{
    ports::{JournalError, Ports},
    records::{Change, Parcel},
};

/// How long a stop waits for running tools and deliveries.
const STOP_GRACE: Duration = Duration::from_secs(5);

pub struct Engine {
    /// For the tasks that a commit starts.
    this: Weak<Self>,
    ports: Ports,
    settings: RwLock<Arc<Settings>>,
    facts: facts::Facts,
    sessions: sessions::Sessions,
    outbox: outbox::Outbox,
    budget: budget::Budget,
    catalog: tools::Catalog,
    model_health: turn::ModelHealth,
    recent_logs: turn::RecentLogs,
    commits: mpsc::UnboundedSender<Commit>,
    /// The stack serves one terminal command: older work waits, and no messenger is called.
    private: bool,
    stopping: CancellationToken,
    /// Work that should not be cut off by an orderly stop.
    effects: TaskTracker,
}

struct Commit {
    durable: BoxFuture<'static, ()>,
    parcels: Vec<Parcel>,
    done: oneshot::Sender<()>,
}

impl Engine {
    /// Loads the journal, and takes up whatever was unfinished.
    pub async fn start(ports: Ports, settings: Arc<Settings>, private: bool) -> Result<Arc<Self>, JournalError> {
        let mut stored = ports.journal.load().await?;
        let (commits, committed) = mpsc::unbounded_channel();
        let facts = facts::Facts::load(std::mem::take(&mut stored.facts))?;
        let engine = Arc::new_cyclic(|this| Self {
            this: this.clone(),
            facts,
            budget: budget::Budget::new(std::mem::take(&mut stored.spending)),
            settings: RwLock::new(settings),
            sessions: sessions::Sessions::default(),
            outbox: outbox::Outbox::default(),
            catalog: tools::Catalog::default(),
            model_health: turn::ModelHealth::default(),
            recent_logs: turn::RecentLogs::default(),
            stopping: CancellationToken::new(),
            effects: TaskTracker::new(),
            ports,
            commits,
            private,
        });
        engine.rebuild_catalog();
        tokio::spawn(engine.clone().post_committed(committed));
        engine.recover(stored);
        Ok(engine)
    }

    fn now(&self) -> domain::Time {
        self.ports.clock.now()
    }

    pub fn settings(&self) -> Arc<Settings> {
        self.settings.read().clone()
    }

    /// A running turn sees the new settings from its next step.
    pub fn apply(&self, settings: Arc<Settings>) {
        *self.settings.write() = settings;
        self.rebuild_catalog();
    }

    /// The turns that run, and the messages that wait for one.
    pub fn load(&self) -> (usize, usize) {
        self.sessions.load()
    }

    /// How many questions wait for an owner.
    pub fn approvals(&self) -> usize {
        self.open_questions().len()
    }

    /// Lets running tools and deliveries end. Turns go on from their last step at the next start.
    pub async fn stop(&self) {
        self.stopping.cancel();
        self.effects.close();
        if tokio::time::timeout(STOP_GRACE, self.effects.wait()).await.is_err() {
            tracing::warn!(unfinished = self.effects.len(), "stopping in the middle of a tool call or a delivery");
        }
        self.commit(self.mark_orderly_stop()).await;
    }

    /// Writes the changes in one transaction, after all earlier ones, and then sends the parcels among them.
    /// That happens whether or not anyone waits for the result.
    ///
    /// The inputs among them go to their sessions at once: all that a turn does to the world waits for commits of
    /// its own, which come later.
    fn commit(&self, changes: Vec<Change>) -> Durable {
        self.recent_logs.forget_outdated_by(&changes);
        let inputs: Vec<_> = changes.iter().filter_map(Change::input).cloned().collect();
        let parcels = changes.iter().filter_map(Change::parcel).cloned().collect();
        let (done, durable) = oneshot::channel();
        // The receiver lives as long as the engine.
        let _ = self.commits.send(Commit { durable: self.ports.journal.commit(changes), parcels, done });
        inputs.into_iter().for_each(|input| self.enqueue(input));
        Durable(durable)
    }

    async fn post_committed(self: Arc<Self>, mut commits: mpsc::UnboundedReceiver<Commit>) {
        while let Some(Commit { durable, parcels, done }) = commits.recv().await {
            durable.await;
            parcels.into_iter().for_each(|parcel| self.post(parcel));
            let _ = done.send(());
        }
    }

    /// The change that tells listeners of `what`, unless nobody could want it.
    fn event(&self, what: Happening) -> Option<Change> {
        self.event_at(self.now(), what)
    }

    fn event_at(&self, at: domain::Time, what: Happening) -> Option<Change> {
        let wants = |name: &String| {
            self.facts.providers.read(name, |known| known.events.iter().any(|kind| kind == what.kind())).unwrap_or(true)
        };
        self.settings().tool_services.keys().any(wants).then_some(Change::Event(at, what))
    }
}

/// Resolves once a commit is on disk. Dropping it changes nothing.
pub struct Durable(oneshot::Receiver<()>);

impl IntoFuture for Durable {
    type Output = ();
    type IntoFuture = BoxFuture<'static, ()>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async {
            if self.0.await.is_err() {
                // The process is ending, and nothing may go on as if the commit had happened.
                std::future::pending::<()>().await;
            }
        })
    }
}

/// `length` random characters that are hard to mistake for one another.
fn random_code(length: usize) -> String {
    const ALPHABET: &[u8; 32] = b"ABCDEFGHJKLMNPQRSTUVWXYZ23456789";
    let random = uuid::Uuid::new_v4().into_bytes().into_iter().enumerate();
    // Bytes 6 and 8 hold the UUID's version and variant.
    let random = random.filter(|(index, _)| ![6, 8].contains(index)).take(length);
    random.map(|(_, byte)| char::from(ALPHABET[usize::from(byte % 32)])).collect()
}

fn new_id() -> String {
    random_code(12).to_lowercase()
}
