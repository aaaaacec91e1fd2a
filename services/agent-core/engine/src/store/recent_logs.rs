//! The logs of the sessions that were active last, so that their next turns need not read and parse them again.

use std::collections::VecDeque;

use domain::session::{Entry, SessionKey};
use parking_lot::Mutex;

use crate::records::Change;

const KEPT: usize = 4;

/// A log is here only while it equals the journal's window of its session.
#[derive(Default)]
pub(super) struct RecentLogs(Mutex<VecDeque<(SessionKey, Vec<Entry>)>>);

impl RecentLogs {
    pub(super) fn take(&self, session: &SessionKey) -> Option<Vec<Entry>> {
        let mut logs = self.0.lock();
        let at = logs.iter().position(|(kept, _)| kept == session)?;
        logs.remove(at).map(|(_, log)| log)
    }

    pub(super) fn keep(&self, session: SessionKey, log: Vec<Entry>) {
        let mut logs = self.0.lock();
        logs.push_front((session, log));
        logs.truncate(KEPT);
    }

    pub(super) fn drop_outdated(&self, changes: &[Change]) {
        let outdates = |change: &Change, session: &SessionKey| match change {
            Change::Entry(to, _) => to == session,
            Change::SessionDeleted(_) => true,
            _ => false,
        };
        self.0.lock().retain(|(session, _)| !changes.iter().any(|change| outdates(change, session)));
    }
}
