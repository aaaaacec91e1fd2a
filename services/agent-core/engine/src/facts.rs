//! The small state that is held in memory and written through to the journal.

use std::collections::BTreeMap;

use domain::{Address, tool::Announcement};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tokio::sync::Notify;

use crate::{
    approvals::Question,
    outbox::Repeat,
    pairing::{Grant, Pairing},
    people::Presence,
    ports::JournalError,
    records::Change,
};

pub(crate) struct Facts {
    /// By routed agent and conversation.
    pub(crate) choices: Table<Choice>,
    /// The name of the current session, by agent, space and conversation.
    pub(crate) current: Table<String>,
    /// By person.
    pub(crate) presence: Table<Presence>,
    /// By code.
    pub(crate) pairings: Table<Pairing>,
    pub(crate) grants: Table<Grant>,
    /// The id under which a group is configured, by its present `channel:peer`.
    pub(crate) former_ids: Table<String>,
    /// The `channel:peer` under which a contact talked before they had a name, by contact.
    pub(crate) former_names: Table<String>,
    pub(crate) questions: Table<Question>,
    /// The chat from which a turn was stopped, by the turn's id.
    pub(crate) stops: Table<Address>,
    pub(crate) repeats: Table<Repeat>,
    pub(crate) providers: Table<Announcement>,
    /// The latest value of things that must happen once per value, such as a quota's warning per period.
    pub(crate) marks: Table<String>,
}

/// What an owner has picked for a conversation.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Choice {
    pub(crate) agent: Option<String>,
    pub(crate) space: Option<String>,
    pub(crate) model: Option<String>,
}

impl Facts {
    pub(crate) fn load(rows: Vec<(String, String, String)>) -> Result<Self, JournalError> {
        Ok(Self {
            choices: Table::load("choice", &rows)?,
            current: Table::load("current", &rows)?,
            presence: Table::load("presence", &rows)?,
            pairings: Table::load("pairing", &rows)?,
            grants: Table::load("grant", &rows)?,
            former_ids: Table::load("former-id", &rows)?,
            former_names: Table::load("former-name", &rows)?,
            questions: Table::load("question", &rows)?,
            stops: Table::load("stop", &rows)?,
            repeats: Table::load("repeat", &rows)?,
            providers: Table::load("provider", &rows)?,
            marks: Table::load("mark", &rows)?,
        })
    }
}

/// A write takes effect in memory at once, and returns the change that the caller must commit.
pub(crate) struct Table<T> {
    kind: &'static str,
    rows: Mutex<BTreeMap<String, T>>,
    pub(crate) changed: Notify,
}

impl<T: Clone + Serialize + DeserializeOwned> Table<T> {
    fn load(kind: &'static str, rows: &[(String, String, String)]) -> Result<Self, JournalError> {
        let parse = |(_, key, json): &(String, String, String)| match serde_json::from_str(json) {
            Ok(value) => Ok((key.clone(), value)),
            Err(_) => Err(JournalError(format!("a record of kind `{kind}` is damaged; restore a backup"))),
        };
        let rows = rows.iter().filter(|row| row.0 == kind).map(parse).collect::<Result<_, _>>()?;
        Ok(Self { kind, rows: Mutex::new(rows), changed: Notify::new() })
    }

    pub(crate) fn get(&self, key: &str) -> Option<T> {
        self.read(key, T::clone)
    }

    pub(crate) fn read<R>(&self, key: &str, look: impl FnOnce(&T) -> R) -> Option<R> {
        self.rows.lock().get(key).map(look)
    }

    pub(crate) fn filter(&self, keep: impl Fn(&T) -> bool) -> Vec<(String, T)> {
        let rows = self.rows.lock();
        rows.iter().filter(|(_, value)| keep(value)).map(|(key, value)| (key.clone(), value.clone())).collect()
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
