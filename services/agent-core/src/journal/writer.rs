//! Writes whatever is queued in one transaction, so that busy sessions share a sync of the disk.

use std::time::Duration;

use engine::records::Change;
use service::Pulse;
use sqlx::{Sqlite, pool::PoolConnection, query};
use tokio::sync::{mpsc, oneshot, watch};

use super::{batch::Batch, deletion, requests::Bases};

const JOBS_AT_ONCE: usize = 256;
/// Few enough that the same batches recur, and stay prepared.
const CHANGES_AT_ONCE: usize = 16;
const RETRY: Duration = Duration::from_secs(1);

pub(super) struct Job {
    pub(super) work: Work,
    pub(super) done: oneshot::Sender<()>,
}

pub(super) enum Work {
    Changes(Vec<Change>),
    /// A `DELETE` with one parameter.
    Prune(&'static str, i64),
}

impl Job {
    fn changes(&self) -> &[Change] {
        match &self.work {
            Work::Changes(changes) => changes,
            Work::Prune(..) => &[],
        }
    }
}

pub(super) struct Writer {
    db: PoolConnection<Sqlite>,
    /// Unset until the first write, and after a failed one.
    bases: Option<Bases>,
    wrote_events: watch::Sender<()>,
    pulse: Pulse,
}

impl Writer {
    pub(super) fn new(db: PoolConnection<Sqlite>, wrote_events: watch::Sender<()>, pulse: Pulse) -> Self {
        Self { db, bases: None, wrote_events, pulse }
    }

    /// No statement here can break a constraint, so a failure is the disk's, and passes when the disk is mended.
    pub(super) async fn run(mut self, mut queue: mpsc::UnboundedReceiver<Job>) {
        let mut jobs = Vec::new();
        while queue.recv_many(&mut jobs, JOBS_AT_ONCE).await > 0 {
            while let Err(error) = self.write(&jobs).await {
                self.report(Some(format!(
                    "cannot write the journal, so all work waits: {error}; free some disk space"
                )));
                // SQLite may have rolled back by itself.
                let _ = query("ROLLBACK").execute(&mut *self.db).await;
                self.bases = None;
                tokio::time::sleep(RETRY).await;
            }
            self.report(None);
            if jobs.iter().flat_map(Job::changes).any(|change| matches!(change, Change::SessionDeleted(_))) {
                self.empty_the_log().await;
            }
            if jobs.iter().flat_map(Job::changes).any(|change| matches!(change, Change::Event(..))) {
                self.wrote_events.send_replace(());
            }
            for job in jobs.drain(..) {
                let _ = job.done.send(());
            }
        }
    }

    /// It still holds the pages as they were.
    async fn empty_the_log(&mut self) {
        if let Err(error) = query("PRAGMA wal_checkpoint(TRUNCATE)").execute(&mut *self.db).await {
            tracing::warn!(%error, "a deleted session stays in the journal's log until that is written over");
        }
    }

    fn report(&self, cause: Option<String>) {
        self.pulse.fault("journal", domain::phrase!("fault-journal"), cause);
    }

    async fn write(&mut self, jobs: &[Job]) -> sqlx::Result<()> {
        let bases = match &mut self.bases {
            Some(bases) => bases,
            none => {
                // A message passes through several tables, and must not stay in their free space.
                query("PRAGMA secure_delete = ON").execute(&mut *self.db).await?;
                none.insert(Bases::load(&mut self.db).await?)
            }
        };
        let mut batch = Batch::default();
        batch.statement("BEGIN IMMEDIATE");
        let mut is_first = true;
        for job in jobs {
            if let Work::Prune(statement, bound) = job.work {
                batch.statement(statement).bind(bound).run(&mut self.db).await?;
            }
            for changes in job.changes().chunks(CHANGES_AT_ONCE) {
                // The last changes travel with COMMIT, so most transactions are one trip.
                if !std::mem::take(&mut is_first) {
                    batch.run(&mut self.db).await?;
                }
                for change in changes {
                    if let Change::SessionDeleted(session) = change {
                        batch.run(&mut self.db).await?;
                        deletion::delete(&mut self.db, session).await?;
                        *bases = Bases::load(&mut self.db).await?;
                    }
                    batch.add(change, bases);
                }
            }
        }
        batch.statement("COMMIT").run(&mut self.db).await
    }
}
