//! A part's small state, held in memory and written through to the journal.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use serde::{Serialize, de::DeserializeOwned};
use tokio::sync::{Notify, futures::Notified};

use crate::{
    ports::{Fact, Journal},
    records::Change,
};

/// The stored rows, from which each part takes its own.
pub(crate) struct Facts<'a> {
    pub(crate) rows: Vec<Fact>,
    pub(crate) journal: &'a dyn Journal,
}

impl Facts<'_> {
    /// A row that cannot be read counts as absent.
    pub(crate) fn table<T: DeserializeOwned>(&self, kind: &'static str) -> Table<T> {
        self.load(kind, |_| true, || None)
    }

    /// For rows whose absence would be the greater harm: one that cannot be read counts as `safe`.
    pub(crate) fn table_or<T: DeserializeOwned>(&self, kind: &'static str, safe: fn() -> T) -> Table<T> {
        self.load(kind, |_| true, || Some(safe()))
    }

    /// Marks say what has been done once already. Several parts store theirs under one kind, each with its own keys.
    pub(crate) fn marks(&self, prefixes: &[&str]) -> Table<String> {
        self.load("mark", |key| prefixes.iter().any(|prefix| key.starts_with(prefix)), || None)
    }

    fn load<T: DeserializeOwned>(
        &self,
        kind: &'static str,
        owns: impl Fn(&str) -> bool,
        if_unreadable: impl Fn() -> Option<T>,
    ) -> Table<T> {
        let parse = |fact: &Fact| {
            let value = serde_json::from_str(&fact.json).inspect_err(|_| self.journal.report_unreadable(kind));
            Some((fact.key.clone(), value.ok().or_else(&if_unreadable)?))
        };
        let rows = self.rows.iter().filter(|fact| fact.kind == kind && owns(&fact.key)).filter_map(parse);
        Table { kind, rows: Mutex::new(rows.collect()), changed: Notify::new() }
    }
}

/// A write takes effect in memory at once, and returns the change that the caller must commit.
pub(crate) struct Table<T> {
    kind: &'static str,
    rows: Mutex<BTreeMap<String, T>>,
    changed: Notify,
}

impl<T: Clone + Serialize> Table<T> {
    pub(crate) fn get(&self, key: &str) -> Option<T> {
        self.read(key, T::clone)
    }

    pub(crate) fn has(&self, key: &str) -> bool {
        self.rows.lock().contains_key(key)
    }

    pub(crate) fn read<R>(&self, key: &str, look: impl FnOnce(&T) -> R) -> Option<R> {
        self.rows.lock().get(key).map(look)
    }

    pub(crate) fn filter(&self, keep: impl Fn(&T) -> bool) -> Vec<(String, T)> {
        let rows = self.rows.lock();
        rows.iter().filter(|(_, value)| keep(value)).map(|(key, value)| (key.clone(), value.clone())).collect()
    }

    /// Resolves at the first `put` after this call.
    pub(crate) fn next_put(&self) -> Notified<'_> {
        self.changed.notified()
    }

    #[must_use]
    pub(crate) fn put(&self, key: &str, value: T) -> Change {
        let json = serde_json::to_string(&value).ok();
        self.rows.lock().insert(key.into(), value);
        self.changed.notify_waiters();
        Change::Fact { kind: self.kind, key: key.into(), json }
    }

    #[must_use]
    pub(crate) fn remove(&self, key: &str) -> Option<Change> {
        self.rows.lock().remove(key).map(|_| Change::Fact { kind: self.kind, key: key.into(), json: None })
    }

    #[must_use]
    pub(crate) fn remove_if(&self, gone: impl Fn(&T) -> bool) -> Vec<Change> {
        self.filter(gone).iter().filter_map(|(key, _)| self.remove(key)).collect()
    }
}
