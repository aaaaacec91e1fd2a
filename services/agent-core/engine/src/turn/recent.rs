//! The logs of the sessions that were active last, so that their next turns need not read and parse them again.

use std::collections::VecDeque;

use parking_lot::Mutex;

use crate::records::{Change, Entry, SessionKey};

const KEPT_SESSIONS: usize = 4;

/// A log is here only while it equals the journal's window of its session.
#[derive(Default)]
pub(crate) struct RecentLogs(Mutex<VecDeque<(SessionKey, Vec<Entry>)>>);

impl RecentLogs {
    pub(super) fn keep(&self, session: SessionKey, log: Vec<Entry>) {
        let mut logs = self.0.lock();
        logs.push_front((session, log));
        logs.truncate(KEPT_SESSIONS);
    }

    pub(super) fn take(&self, session: &SessionKey) -> Option<Vec<Entry>> {
        let mut logs = self.0.lock();
        let at = logs.iter().position(|(kept, _)| kept == session)?;
        logs.remove(at).map(|(_, log)| log)
    }

    pub(crate) fn forget_outdated_by(&self, changes: &[Change]) {
        let appends_to =
            |session: &SessionKey| changes.iter().any(|c| matches!(c, Change::Entry(to, _) if to == session));
        self.0.lock().retain(|(session, _)| !appends_to(session));
    }
}
