//! Parses stored rows. One that cannot be read is reported and left as it is, and the rest goes on.

use domain::{
    Time,
    chat::Message,
    session::{About, Body, Entry},
};
use serde::de::DeserializeOwned;
use service::Pulse;

pub(super) struct RowParser(pub(super) Pulse);

impl RowParser {
    pub(super) fn report(&self, kind: &str) {
        let problem = format!("a stored {kind} cannot be read, and is passed over; restore a backup to get it back");
        self.0.problem(&format!("stored {kind}"), Some(problem));
    }

    /// serde's message would quote the dialogue, so it is dropped.
    pub(super) fn one<T: DeserializeOwned>(&self, kind: &str, json: &str) -> Option<T> {
        serde_json::from_str(json).inspect_err(|_| self.report(kind)).ok()
    }

    pub(super) fn all<T: DeserializeOwned>(&self, kind: &str, rows: Vec<String>) -> Vec<T> {
        rows.iter().filter_map(|json| self.one(kind, json)).collect()
    }

    /// A mark keeps a lost entry's number from being given out again.
    pub(super) fn entry(&self, (seq, at, json): (i64, i64, String)) -> Entry {
        self.one("message", &json).unwrap_or_else(|| Entry {
            seq: seq as u64,
            at: Time::from_timestamp(at, 0).unwrap_or_default(),
            turn: String::new(),
            body: Body::Message { message: Message::user("[A message here cannot be read.]"), about: About::default() },
        })
    }
}
