//! The keys of the arrivals that were handled, in memory, so that a new one waits for no query.

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
};

use futures::TryStreamExt;
use parking_lot::Mutex;
use sqlx::{SqlitePool, query_as};

/// Holds the table `seen`, and what is queued for it.
#[derive(Default)]
pub(super) struct Seen {
    /// Keyed anew in each process, so no sender can choose ids that collide.
    hasher: RandomState,
    /// From a key's hash to its Unix time.
    times: Mutex<HashMap<u64, i64>>,
}

impl Seen {
    pub(super) async fn load(pool: &SqlitePool) -> sqlx::Result<Self> {
        let seen = Self::default();
        // A row for each day, because each row is a hand-over between two threads.
        let mut days = query_as("SELECT max(at), json_group_array(key) FROM seen GROUP BY at / 86400").fetch(pool);
        while let Some::<(i64, sqlx::types::Json<Vec<String>>)>((at, keys)) = days.try_next().await? {
            keys.iter().for_each(|key| seen.insert(key, at));
        }
        Ok(seen)
    }

    pub(super) fn insert(&self, key: &str, at: i64) {
        self.times.lock().insert(self.hasher.hash_one(key), at);
    }

    pub(super) fn contains(&self, key: &str) -> bool {
        self.times.lock().contains_key(&self.hasher.hash_one(key))
    }

    pub(super) fn forget_before(&self, bound: i64) {
        self.times.lock().retain(|_, at| *at >= bound);
    }
}
