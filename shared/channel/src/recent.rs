//! What a messenger has looked up lately, such as a name.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

const MOST_KEPT: usize = 1000;
const FRESH_FOR: Duration = Duration::from_secs(3600);

pub struct Recent<T>(Mutex<HashMap<String, (T, Instant)>>);

impl<T> Default for Recent<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Clone> Recent<T> {
    pub fn get(&self, key: &str) -> Option<T> {
        self.0.lock().get(key).filter(|(_, at)| at.elapsed() < FRESH_FOR).map(|(value, _)| value.clone())
    }

    pub fn put(&self, key: &str, value: T) {
        let mut kept = self.0.lock();
        if kept.len() >= MOST_KEPT {
            kept.clear();
        }
        kept.insert(key.into(), (value, Instant::now()));
    }

    /// `ask` runs only if nothing is kept.
    pub async fn get_or<E>(&self, key: &str, ask: impl Future<Output = Result<T, E>>) -> Result<T, E> {
        match self.get(key) {
            Some(value) => Ok(value),
            None => ask.await.inspect(|value| self.put(key, value.clone())),
        }
    }
}
