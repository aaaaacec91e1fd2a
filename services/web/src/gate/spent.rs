//! The links that have been used and the cookies that have signed out, until they would have expired.

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
};

use bus::ticket::Ticket;
use parking_lot::Mutex;

pub(crate) struct SpentTickets {
    file: PathBuf,
    expiries: Mutex<BTreeMap<String, i64>>,
}

impl SpentTickets {
    pub(crate) fn open(state: &Path) -> Self {
        let file = state.join("spent-tickets.json");
        let stored = std::fs::read(&file).ok().and_then(|json| serde_json::from_slice(&json).ok());
        Self { file, expiries: Mutex::new(stored.unwrap_or_default()) }
    }

    pub(crate) fn has(&self, ticket: &Ticket) -> bool {
        self.expiries.lock().contains_key(&ticket.id)
    }

    /// False: it was spent before. On a full disk it holds until the next start, since the console is needed most then.
    pub(crate) fn spend(&self, ticket: Ticket) -> bool {
        let mut expiries = self.expiries.lock();
        expiries.retain(|_, expires| *expires > chrono::Utc::now().timestamp());
        let is_new = expiries.insert(ticket.id, ticket.expires).is_none();
        let json = serde_json::to_vec(&*expiries).map_err(io::Error::from);
        if let Err(error) = json.and_then(|json| service::write_atomically(&self.file, &json)) {
            tracing::warn!(%error, "a used sign-in was not stored");
        }
        is_new
    }
}
