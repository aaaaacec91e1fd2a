//! The one way into the journal. A part returns its changes, and whoever called it commits them here, together.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use domain::session::{Entry, SessionKey};
use futures::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};

use crate::{
    ports::Journal,
    queue::Queue,
    records::{Change, OutboxItem},
};

const KEPT_LOGS: usize = 4;
const READ_AGAIN_AFTER: Duration = Duration::from_secs(5);

pub(crate) struct Store {
    journal: Arc<dyn Journal>,
    queue: Arc<Queue>,
    commits: mpsc::UnboundedSender<Commit>,
    /// The logs of the sessions that were active last, so that their next turns need not read and parse them again.
    /// One is here only while it equals the journal's window of its session.
    recent_logs: Mutex<VecDeque<(SessionKey, Vec<Entry>)>>,
}

struct Commit {
    written: BoxFuture<'static, ()>,
    outbox: Vec<OutboxItem>,
    done: oneshot::Sender<()>,
}

/// The commits in their order, for whoever delivers the messages in them.
pub(crate) struct Commits(mpsc::UnboundedReceiver<Commit>);

/// Resolves once a commit is on disk. Dropping it changes nothing.
pub struct Durable(oneshot::Receiver<()>);

impl Store {
    pub(crate) fn new(journal: Arc<dyn Journal>, queue: Arc<Queue>) -> (Self, Commits) {
        let (commits, receiver) = mpsc::unbounded_channel();
        (Self { journal, queue, commits, recent_logs: Mutex::default() }, Commits(receiver))
    }

    /// For reading.
    pub(crate) fn journal(&self) -> &dyn Journal {
        &*self.journal
    }

    /// Writes the changes in one transaction, after all earlier ones, and then has the messages among them sent.
    /// That happens whether or not anyone waits for the result.
    ///
    /// The inputs among them enter the queue at once, so that the very next command finds them. That is safe, because
    /// all that a turn does to the world waits for commits of its own, which come later.
    pub(crate) fn commit(&self, changes: impl IntoIterator<Item = Change>) -> Durable {
        let changes = Vec::from_iter(changes);
        let appends_to =
            |session: &SessionKey| changes.iter().any(|change| matches!(change, Change::Entry(to, _) if to == session));
        self.recent_logs.lock().retain(|(session, _)| !appends_to(session));
        changes.iter().filter_map(Change::input).for_each(|input| self.queue.push(input.clone()));
        let outbox = changes.iter().filter_map(Change::outbox_item).cloned().collect();
        let (done, durable) = oneshot::channel();
        // The receiver lives as long as the engine.
        let _ = self.commits.send(Commit { written: self.journal.commit(changes), outbox, done });
        Durable(durable)
    }

    /// Nothing may be written to a session whose log is unknown, so this waits until it can be read.
    pub(crate) async fn take_log(&self, session: &SessionKey) -> Vec<Entry> {
        if let Some(log) = self.take_recent_log(session) {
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

    fn take_recent_log(&self, session: &SessionKey) -> Option<Vec<Entry>> {
        let mut logs = self.recent_logs.lock();
        let at = logs.iter().position(|(kept, _)| kept == session)?;
        logs.remove(at).map(|(_, log)| log)
    }

    /// All of `log` must have been committed.
    pub(crate) fn keep_log(&self, session: SessionKey, log: Vec<Entry>) {
        let mut logs = self.recent_logs.lock();
        logs.push_front((session, log));
        logs.truncate(KEPT_LOGS);
    }
}

impl Commits {
    /// Hands over each message once it is on disk.
    pub(crate) async fn for_each_message(mut self, send: impl Fn(OutboxItem)) {
        while let Some(Commit { written, outbox, done }) = self.0.recv().await {
            written.await;
            outbox.into_iter().for_each(&send);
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
