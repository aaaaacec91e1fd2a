//! Every wait has a deadline, and none is a sleep.

use std::{
    fmt::Debug,
    time::{Duration, Instant},
};

/// Generous enough for a loaded machine.
pub const DEADLINE: Duration = Duration::from_secs(60);

/// What a check returns: a `bool`, an `Option` or a `Result`.
pub trait Outcome {
    type Value;
    /// The error is what was seen instead.
    fn settle(self) -> Result<Self::Value, String>;
}

impl Outcome for bool {
    type Value = ();

    fn settle(self) -> Result<(), String> {
        self.then_some(()).settle()
    }
}

impl<T> Outcome for Option<T> {
    type Value = T;

    fn settle(self) -> Result<T, String> {
        self.ok_or_else(String::new)
    }
}

impl<T, E: Debug> Outcome for Result<T, E> {
    type Value = T;

    fn settle(self) -> Result<T, String> {
        self.map_err(|seen| format!("; last seen: {seen:?}"))
    }
}

/// Repeats a check until it holds: `eventually("the file appears", async || path.exists()).await`.
pub async fn eventually<O: Outcome>(what: &str, check: impl AsyncFnMut() -> O) -> O::Value {
    eventually_within(DEADLINE, what, check).await
}

pub async fn eventually_within<O: Outcome>(limit: Duration, what: &str, mut check: impl AsyncFnMut() -> O) -> O::Value {
    let started = Instant::now();
    loop {
        match within(limit, what, check()).await.settle() {
            Ok(value) => return value,
            Err(seen) => assert!(started.elapsed() < limit, "waited {limit:?} in vain until {what}{seen}"),
        }
        tokio::time::sleep(Duration::from_millis(10) + started.elapsed() / 20).await;
    }
}

/// Awaits something that must happen before the deadline.
pub async fn soon<T>(what: &str, future: impl Future<Output = T>) -> T {
    within(DEADLINE, what, future).await
}

async fn within<T>(limit: Duration, what: &str, future: impl Future<Output = T>) -> T {
    tokio::time::timeout(limit, future).await.unwrap_or_else(|_| panic!("waited {limit:?} in vain until {what}"))
}
