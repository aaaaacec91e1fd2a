//! The engine's one way of writing the journal. A part returns its changes, and whoever called it commits them here, together.

mod recent_logs;

use std::{collections::HashMap, sync::Arc, time::Duration};

use domain::session::{Entry, SessionKey};
use futures::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};

use self::recent_logs::RecentLogs;
use crate::{
    ports::{Journal, JournalReader},
    queue::Queue,
    records::{Change, OutboxItem},
};

const READ_AGAIN_AFTER: Duration = Duration::from_secs(5);

pub(crate) struct Store {
    journal: Arc<dyn Journal>,
    queue: Arc<Queue>,
    commits: mpsc::UnboundedSender<Commit>,
    recent_logs: RecentLogs,
    unwritten: Unwritten,
}

/// The messages in the commits that are not on disk yet, by id.
type Unwritten = Arc<Mutex<HashMap<String, OutboxItem>>>;

struct Commit {
    written: BoxFuture<'static, ()>,
    /// The ids of its messages.
    outbox: Vec<String>,
    done: oneshot::Sender<()>,
}

/// The commits in their order, for whoever delivers the messages in them.
pub(crate) struct Commits(mpsc::UnboundedReceiver<Commit>, Unwritten);

/// Resolves once a commit is on disk. Dropping it changes nothing.
pub struct Durable(oneshot::Receiver<()>);

impl Store {
    pub(crate) fn new(journal: Arc<dyn Journal>, queue: Arc<Queue>) -> (Self, Commits) {
        let (commits, receiver) = mpsc::unbounded_channel();
        let unwritten = Unwritten::default();
        let store = Self { journal, queue, commits, recent_logs: RecentLogs::default(), unwritten: unwritten.clone() };
        (store, Commits(receiver, unwritten))
    }

    pub(crate) fn journal(&self) -> &dyn JournalReader {
        &*self.journal
    }

    /// Writes the changes in one transaction, after all earlier ones, and then has the messages among them sent.
    /// That happens whether or not anyone waits for the result.
    ///
    /// The inputs among them enter the queue at once, so that the very next command finds them. That is safe, because
    /// all that a turn does to the world waits for commits of its own, which come later.
    pub(crate) fn commit(&self, changes: impl IntoIterator<Item = Change>) -> Durable {
        let changes = Vec::from_iter(changes);
        self.recent_logs.drop_outdated(&changes);
        let inputs: Vec<_> = changes.iter().filter_map(Change::input).cloned().collect();
        let items = || changes.iter().filter_map(Change::outbox_item);
        let outbox = items().map(|item| item.delivery.id.clone()).collect();
        self.unwritten.lock().extend(items().map(|item| (item.delivery.id.clone(), item.clone())));
        let (done, durable) = oneshot::channel();
        // The receiver lives as long as the engine.
        let _ = self.commits.send(Commit { written: self.journal.commit(changes), outbox, done });
        inputs.into_iter().for_each(|input| self.queue.push(input));
        Durable(durable)
    }

    /// Keeps messages from being handed over once their commits are on disk. The caller must withdraw them there too.
    pub(crate) fn take_unwritten(&self, unwanted: impl Fn(&OutboxItem) -> bool) -> Vec<OutboxItem> {
        self.unwritten.lock().extract_if(|_, item| unwanted(item)).map(|(_, item)| item).collect()
    }

    /// Nothing may be written to a session whose log is unknown, so this waits until it can be read.
    pub(crate) async fn take_log(&self, session: &SessionKey) -> Vec<Entry> {
        if let Some(log) = self.recent_logs.take(session) {
            return log;
        }
        loop {
            match self.journal.window(session).await {
                Ok(log) => return log,
                Err(error) => tracing::error!(%error, %session, "a turn waits for its session"),
            }
            tokio::time::sleep(READ_AGAIN_AFTER).await;
        }
    }

    /// All of `log` must have been committed.
    pub(crate) fn keep_log(&self, session: SessionKey, log: Vec<Entry>) {
        self.recent_logs.keep(session, log);
    }
}

impl Commits {
    /// Hands over each message once it is on disk.
    pub(crate) async fn for_each_message(mut self, send: impl Fn(OutboxItem)) {
        while let Some(Commit { written, outbox, done }) = self.0.recv().await {
            written.await;
            // Locked until they are handed over, so that a stop finds each either here or there.
            let mut unwritten = self.1.lock();
            outbox.iter().filter_map(|id| unwritten.remove(id)).for_each(&send);
            let _ = done.send(());
        }
    }
}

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
