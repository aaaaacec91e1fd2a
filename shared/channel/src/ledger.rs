//! What a channel remembers across a crash: cursors, previews, and how much of each delivery is sent.
//!
//! Reads come from memory, so no send waits for the disk. Writes that come together share one commit.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use domain::{Address, Time, outbound::Delivery};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use service::Pulse;
use sqlx::{SqlitePool, migrate::Migrator};

static MIGRATOR: Migrator = sqlx::migrate!();

const SENT: &str = "sent/";
const PREVIEW: &str = "preview/";
const CURSOR: &str = "cursor/";
/// Longer than the outbox keeps trying.
const KEPT_SECONDS: i64 = 4 * 24 * 3600;
const PRUNING_GAP_SECONDS: i64 = 3600;

/// A message that shows a turn's unfinished answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Preview {
    pub(crate) to: Address,
    pub(crate) turn: String,
    pub(crate) message: String,
    pub(crate) sent_at: Time,
    /// Whether it may be edited into the answer.
    pub(crate) reusable: bool,
    /// It is deleted at the next chance, unless a repeated delivery takes it first.
    pub(crate) stray: bool,
}

#[derive(Clone)]
struct Entry {
    value: Arc<str>,
    written_at: i64,
}

#[derive(Default)]
struct Entries {
    current: BTreeMap<String, Entry>,
    /// `None` stands for a removal.
    unsaved: BTreeMap<String, Option<Entry>>,
    pruned_at: i64,
}

pub(crate) struct Ledger {
    entries: Mutex<Entries>,
    pool: tokio::sync::Mutex<SqlitePool>,
    pulse: Pulse,
}

impl Ledger {
    pub(crate) async fn open(state: &Path, pulse: Pulse) -> anyhow::Result<Self> {
        let pool = service::db::open_rebuildable(state, "ledger", &MIGRATOR, 1).await?;
        let rows: Vec<(String, String, i64)> =
            sqlx::query_as("SELECT key, value, written_at FROM ledger").fetch_all(&pool).await?;
        let current = rows.into_iter().map(|(key, value, written_at)| (key, Entry { value: value.into(), written_at }));
        let entries = Mutex::new(Entries { current: current.collect(), ..Entries::default() });
        Ok(Self { entries, pool: pool.into(), pulse })
    }

    pub(crate) fn cursor(&self, identity: &str) -> Option<String> {
        self.get(&format!("{CURSOR}{identity}"))
    }

    pub(crate) fn set_cursor(&self, identity: &str, cursor: &str) {
        self.set(format!("{CURSOR}{identity}"), &cursor);
    }

    pub(crate) fn parts_sent(&self, delivery: &Delivery) -> usize {
        self.get(&sent_key(delivery)).unwrap_or(0)
    }

    pub(crate) fn set_parts_sent(&self, delivery: &Delivery, count: usize) {
        self.set(sent_key(delivery), &count);
    }

    pub(crate) fn previews(&self) -> Vec<Preview> {
        let entries = self.entries.lock();
        let previews = entries.current.range(PREVIEW.to_owned()..).take_while(|(key, _)| key.starts_with(PREVIEW));
        previews.filter_map(|(_, entry)| serde_json::from_str(&entry.value).ok()).collect()
    }

    /// The turn's preview in a chat; a stray one only if there is no other.
    pub(crate) fn preview(&self, to: &Address, turn: &str) -> Option<Preview> {
        let own = self.previews().into_iter().filter(|preview| preview.to == *to && preview.turn == turn);
        own.min_by_key(|preview| preview.stray)
    }

    pub(crate) fn set_preview(&self, preview: &Preview) {
        self.set(preview_key(preview), preview);
    }

    pub(crate) fn forget_preview(&self, preview: &Preview) {
        self.entries.lock().remove(preview_key(preview));
    }

    /// Returns once every change so far is on disk. If the disk fails, the channel goes on from memory.
    pub(crate) async fn save(&self) {
        let pool = self.pool.lock().await;
        let changes = {
            let mut entries = self.entries.lock();
            entries.prune(chrono::Utc::now().timestamp());
            entries.unsaved.clone()
        };
        if changes.is_empty() {
            return;
        }
        let outcome = commit(&pool, &changes).await;
        if outcome.is_ok() {
            let value = |entry: &Option<Entry>| entry.as_ref().map(|entry| entry.value.clone());
            self.entries.lock().unsaved.retain(|key, entry| changes.get(key).map(value) != Some(value(entry)));
        }
        let problem = |error| format!("cannot write its ledger ({error}), so a restart may repeat messages");
        self.pulse.problem("ledger", outcome.err().map(problem));
    }

    fn get<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        serde_json::from_str(&self.entries.lock().current.get(key)?.value).ok()
    }

    fn set(&self, key: String, value: &impl Serialize) {
        let entry =
            Entry { value: serde_json::json!(value).to_string().into(), written_at: chrono::Utc::now().timestamp() };
        let mut entries = self.entries.lock();
        entries.unsaved.insert(key.clone(), Some(entry.clone()));
        entries.current.insert(key, entry);
    }
}

impl Entries {
    fn remove(&mut self, key: String) {
        self.current.remove(&key);
        self.unsaved.insert(key, None);
    }

    fn prune(&mut self, now: i64) {
        if now - self.pruned_at < PRUNING_GAP_SECONDS {
            return;
        }
        self.pruned_at = now;
        let expired =
            |(key, entry): &(&String, &Entry)| !key.starts_with(CURSOR) && now - entry.written_at > KEPT_SECONDS;
        let keys: Vec<_> = self.current.iter().filter(expired).map(|(key, _)| key.clone()).collect();
        keys.into_iter().for_each(|key| self.remove(key));
    }
}

fn sent_key(delivery: &Delivery) -> String {
    format!("{SENT}{}/{}", delivery.to, delivery.id)
}

fn preview_key(preview: &Preview) -> String {
    format!("{PREVIEW}{}/{}", preview.to, preview.message)
}

async fn commit(pool: &SqlitePool, changes: &BTreeMap<String, Option<Entry>>) -> sqlx::Result<()> {
    let mut transaction = pool.begin().await?;
    for (key, entry) in changes {
        let query = match entry {
            Some(Entry { value, written_at }) => {
                sqlx::query("REPLACE INTO ledger VALUES (?, ?, ?)").bind(key).bind(&**value).bind(written_at)
            }
            None => sqlx::query("DELETE FROM ledger WHERE key = ?").bind(key),
        };
        query.execute(&mut *transaction).await?;
    }
    transaction.commit().await
}

#[cfg(test)]
mod tests {
    use super::*;

    fn delivery() -> Delivery {
        serde_json::from_str(r#"{"id": "d1", "to": "vk/default:7"}"#).unwrap()
    }

    #[tokio::test]
    async fn what_is_saved_survives_and_only_cursors_never_expire() {
        let folder = tempfile::tempdir().unwrap();
        let open = async || Ledger::open(folder.path(), Pulse::new("vk")).await.unwrap();
        let ledger = open().await;
        ledger.set_cursor("123", "41");
        ledger.set_parts_sent(&delivery(), 2);
        ledger.save().await;

        let ledger = open().await;
        assert_eq!((ledger.cursor("123").as_deref(), ledger.parts_sent(&delivery())), (Some("41"), 2));
        ledger.entries.lock().prune(chrono::Utc::now().timestamp() + KEPT_SECONDS + 60);
        ledger.save().await;

        let ledger = open().await;
        assert_eq!((ledger.cursor("123").as_deref(), ledger.parts_sent(&delivery())), (Some("41"), 0));
    }
}
