//! Files on their way between the core and a service. Each is removed when its call or its delivery has ended.

mod store;

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, SystemTime},
};

use bus::{
    Error,
    files::new_object,
    names::{CLI, CORE},
};
use domain::tool::File;
use parking_lot::Mutex;
pub use store::FileStore;
use store::{Kept, maker};
use tokio::sync::Notify;

use crate::{journal::Sqlite, on_disk};

const SWEEP_EVERY: Duration = Duration::from_secs(60);
/// For the message that will name the file.
const TERMINAL_GRACE: Duration = Duration::from_secs(600);
/// For the answer that will name the file; longer than any call.
const SERVICE_GRACE: Duration = Duration::from_secs(2 * 3600);

/// A file stays while a call holds it, or while a waiting row of the journal names it. Nobody has to count.
pub(crate) struct Files {
    pub(crate) store: FileStore,
    /// From an object to the turn whose call in hand needs it.
    held: Mutex<HashMap<String, String>>,
    something_ended: Notify,
}

impl Files {
    pub(crate) fn new(store: FileStore) -> Self {
        Self { store, held: Mutex::default(), something_ended: Notify::new() }
    }

    /// Keeps a file at least until [`Self::call_ended`].
    pub(crate) async fn hold(&self, turn: &str, name: &str, mime: &str, bytes: Vec<u8>) -> Result<File, Error> {
        let file = File { object: new_object(CORE), name: name.into(), mime: mime.into(), size: bytes.len() as u64 };
        self.held.lock().insert(file.object.clone(), turn.into());
        self.store.keep_as(&file.object, bytes).await.map(|()| file)
    }

    /// Whatever the call has put into the outbox must be committed by now.
    pub(crate) fn call_ended(&self, turn: &str) {
        if self.held.lock().extract_if(|_, holder| holder == turn).count() > 0 {
            self.sweep_soon();
        }
    }

    pub(crate) fn sweep_soon(&self) {
        self.something_ended.notify_one();
    }

    pub(crate) async fn keep_swept(self: Arc<Self>, journal: Arc<Sqlite>) {
        loop {
            let _ = tokio::time::timeout(SWEEP_EVERY, self.something_ended.notified()).await;
            let store = self.store.clone();
            let mut unused = on_disk(move || store.list()).await;
            // Before the journal is asked: a file is named there before its call lets go of it.
            unused.retain(|kept| !self.held.lock().contains_key(&kept.object) && !is_expected(kept));
            if unused.is_empty() {
                continue;
            }
            match journal.waiting_rows_with_files().await {
                Ok(rows) => unused.retain(|kept| !rows.iter().any(|row| row.contains(&kept.object))),
                Err(error) => {
                    tracing::warn!(%error, "used files are not removed");
                    continue;
                }
            }
            let store = self.store.clone();
            on_disk(move || unused.iter().for_each(|kept| store.remove(&kept.object))).await;
        }
    }
}

/// Whether the message that names it may still be on its way. A name that begins with a dot is a write in progress.
fn is_expected(kept: &Kept) -> bool {
    let grace = match maker(&kept.object) {
        CORE => return false,
        CLI | "" => TERMINAL_GRACE,
        _ => SERVICE_GRACE,
    };
    SystemTime::now() < kept.written + grace
}
