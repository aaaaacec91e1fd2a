//! A panic ends its process, which is then restarted, unless it happens in work that can fail by itself.

use std::{
    cell::Cell,
    future::poll_fn,
    panic::{AssertUnwindSafe, catch_unwind},
    task::Poll,
};

thread_local! {
    static CONTAINED: Cell<bool> = const { Cell::new(false) };
}

/// Runs a turn or a request, whose caller reports the failure. None: it panicked.
pub async fn contain<F: Future>(work: F) -> Option<F::Output> {
    let mut work = std::pin::pin!(work);
    poll_fn(|context| {
        let outer = CONTAINED.replace(true);
        let polled = catch_unwind(AssertUnwindSafe(|| work.as_mut().poll(context)));
        CONTAINED.set(outer);
        polled.map_or(Poll::Ready(None), |polled| polled.map(Some))
    })
    .await
}

/// For a panic hook: whether this thread is within [`contain`].
pub fn is_contained() -> bool {
    CONTAINED.get()
}
