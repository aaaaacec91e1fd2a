//! Removes what is kept only for a while. Sessions, turns and spending are kept for good.

use std::{sync::Arc, time::Duration};

use workspace::Toolkit;

use crate::{events::Listeners, journal::Sqlite, on_disk, pictures::Pictures};

const DAY: i64 = 24 * 3600;
/// Far beyond the time for which a messenger or a scheduler repeats anything.
const SEEN_DAYS: i64 = 30;
const OUTBOX_DAYS: i64 = 14;
const REQUEST_DAYS: i64 = 14;
/// For a listener that is down.
const EVENT_DAYS: i64 = 90;
const PICTURE_DAYS: i64 = 90;
const EVERY: Duration = Duration::from_secs(3600);
/// Not in the way of the first answers.
const FIRST_AFTER: Duration = Duration::from_secs(300);

pub(crate) async fn keep_tidy(
    journal: Arc<Sqlite>,
    pictures: Pictures,
    toolkit: Arc<Toolkit>,
    listeners: Arc<Listeners>,
) {
    tokio::time::sleep(FIRST_AFTER).await;
    loop {
        let before = |days| chrono::Utc::now().timestamp() - days * DAY;
        journal.forget_arrivals_before(before(SEEN_DAYS)).await;
        let stale_chains =
            "DELETE FROM requests WHERE chain IN (SELECT chain FROM requests GROUP BY chain HAVING max(at) < ?)";
        for (statement, bound) in [
            ("DELETE FROM outbox WHERE settled < ?", before(OUTBOX_DAYS)),
            (stale_chains, before(REQUEST_DAYS)),
            ("DELETE FROM events WHERE id <= ?", listeners.events_taken()),
            ("DELETE FROM events WHERE at < ?", before(EVENT_DAYS)),
        ] {
            journal.prune(statement, bound).await;
        }
        let pictures = pictures.clone();
        let remove = move || pictures.remove_older_than(Duration::from_secs((PICTURE_DAYS * DAY) as u64));
        if let Err(error) = tokio::task::spawn_blocking(remove).await.unwrap_or_else(|error| Err(error.into())) {
            tracing::warn!(%error, "old pictures were not removed");
        }
        let toolkit = toolkit.clone();
        on_disk(move || toolkit.tidy()).await;
        tokio::time::sleep(EVERY).await;
    }
}
