//! The one loop that takes an account's messages in. It never gives up.

use std::{sync::Arc, time::Duration};

use backon::{BackoffBuilder, ExponentialBuilder};
use domain::inbound::{Arrival, Inbound, MAX_TEXT_BYTES};
use tokio::time::{Instant, sleep, sleep_until};
use tracing::Instrument;

use crate::{
    config::Config,
    hub::{Account, Hub},
    messenger::{Batch, Failure, Press},
    preview,
};

const FIRST_PAUSE: Duration = Duration::from_millis(250);
/// Enough to reach the longest pause.
const GROWING_PAUSES: usize = 8;
/// Two pollers take turns at succeeding, so one success does not show that the other has gone.
const CONFLICT_REMEMBERED: Duration = Duration::from_secs(120);

pub(crate) async fn poll(hub: Arc<Hub>, account: Arc<Account>) {
    let manners = account.messenger.manners();
    let identity = account.messenger.identity();
    let stored_cursor = || hub.ledger.cursor(&identity);
    let mut cursor = stored_cursor();
    let mut failures = 0;
    let mut last_conflict: Option<Instant> = None;
    let mut conflict: Option<(Instant, String)> = None;
    // The first poll, and the first after a failure, does not wait: health shows at once that the way is open.
    let mut wait = Duration::ZERO;
    loop {
        let began = Instant::now();
        let polled = account.messenger.poll(cursor.as_deref(), wait).await;
        let Batch { messages, presses, cursor: next, only_renewed } = match polled {
            Ok(batch) => batch,
            Err(failure) => {
                if let Failure::Conflict(reason) = &failure {
                    // A single one may be a request that somebody made by hand.
                    let before = last_conflict.replace(Instant::now());
                    let goes_on = before.is_some_and(|before| before.elapsed() < CONFLICT_REMEMBERED);
                    conflict = goes_on.then(|| (Instant::now(), reason.clone()));
                }
                report(&hub, &account, Some(failure.to_string()));
                sleep(pause(&failure, failures)).await;
                // A cursor that is not stored may go stale during an outage. Without it, messages only repeat.
                (cursor, wait, failures) = (stored_cursor(), Duration::ZERO, failures + 1);
                continue;
            }
        };
        let idle = messages.is_empty() && next == cursor;
        submit(&hub, &account, messages).await;
        for press in presses {
            tokio::spawn(answer(hub.clone(), account.clone(), press));
        }
        if let Some(next) = next.as_deref().filter(|&next| manners.store_cursor && Some(next) != cursor.as_deref()) {
            hub.ledger.set_cursor(&identity, next);
            hub.ledger.save().await;
        }
        if only_renewed {
            sleep(FIRST_PAUSE * failures.min(20)).await;
            (cursor, wait, failures) = (next, Duration::ZERO, failures + 1);
            continue;
        }
        account.poll_state.lock().last_poll = Some(chrono::Utc::now());
        hub.service.pulse.worked(format!("polled {}", account.name));
        conflict.take_if(|(at, _)| at.elapsed() > CONFLICT_REMEMBERED);
        report(&hub, &account, conflict.as_ref().map(|(_, reason)| reason.clone()));
        preview::sweep(&hub, &account);
        if !wait.is_zero() {
            failures = 0;
            if idle {
                // A server that answers at once, with nothing, must not make this spin.
                sleep_until(began + FIRST_PAUSE).await;
            }
        }
        (cursor, wait) = (next, manners.long_poll);
    }
}

pub(crate) async fn introduce(config: Arc<Config>, account: Arc<Account>) {
    let mut failures = 0;
    while let Err(failure) = account.messenger.introduce(&config).await {
        if !failure.may_pass() {
            return tracing::warn!(account = account.name, %failure, "the command menu is not set");
        }
        sleep(pause(&failure, failures) * 4).await;
        failures += 1;
    }
}

fn pause(failure: &Failure, failures_before: u32) -> Duration {
    let longest = match failure {
        Failure::Flood(wait) => return *wait,
        Failure::Unreachable(_) | Failure::Unknown(_) => Duration::from_secs(5),
        _ => Duration::from_secs(30),
    };
    let pauses = ExponentialBuilder::new().with_min_delay(FIRST_PAUSE).with_max_delay(longest);
    pauses.with_max_times(GROWING_PAUSES).build().nth(failures_before as usize).unwrap_or(longest)
}

fn report(hub: &Hub, account: &Account, problem: Option<String>) {
    hub.report(&account.name, problem.as_deref());
    if std::mem::replace(&mut account.poll_state.lock().problem, problem.clone()).is_some() && problem.is_none() {
        tracing::info!(account = account.name, "polling works again");
    }
}

/// Returns only once the core's journal has the messages.
async fn submit(hub: &Hub, account: &Account, messages: Vec<Inbound>) {
    if messages.is_empty() {
        return;
    }
    let arrival = |mut message: Inbound| {
        // The core refuses it for its length all the same, and says so.
        message.text.truncate(message.text.ceil_char_boundary(MAX_TEXT_BYTES + 1));
        Arrival::Message(Box::new(Inbound { account: account.name.clone(), ..message }))
    };
    let arrivals: Vec<_> = messages.into_iter().map(arrival).collect();
    let span = tracing::info_span!("receive", account = account.name, messages = arrivals.len());
    // No fault of this account's: the core, or the watch on it, tells the owners.
    let topic = format!("messages of {}", account.name);
    let waiting = |error: &bus::Error| {
        let problem = format!("messages wait with the messenger, because {error}");
        hub.service.pulse.problem(&topic, Some(problem.clone()));
        account.poll_state.lock().problem = Some(problem);
    };
    while let Err(error) = hub.service.bus.submit_all(&arrivals, waiting).instrument(span.clone()).await {
        report(hub, account, Some(format!("the core does not take a message: {error}")));
        sleep(pause(&Failure::Refused(String::new()), u32::MAX)).await;
    }
    hub.service.pulse.problem(&topic, None);
}

async fn answer(hub: Arc<Hub>, account: Arc<Account>, press: Press) {
    if let Err(failure) = account.messenger.answer_press(&press).await {
        tracing::debug!(%failure, "a press was not answered");
    }
    // In a group, a bystander must not take an owner's choice away.
    let decides = press.chat == press.sender || hub.config().owners.contains(&press.sender);
    if decides && let Err(failure) = account.messenger.remove_buttons(&press).await {
        tracing::debug!(%failure, "pressed buttons stay");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_grow_to_a_cap_and_a_stated_wait_is_obeyed() {
        let down = Failure::Unreachable(String::new());
        let pauses: Vec<_> = [0, 1, 4, 5, u32::MAX].map(|failures| pause(&down, failures).as_millis()).into();
        assert_eq!(pauses, [250, 500, 4000, 5000, 5000]);
        assert_eq!(pause(&Failure::Denied(String::new()), 99).as_secs(), 30);
        assert_eq!(pause(&Failure::Flood(Duration::from_secs(77)), 0).as_secs(), 77);
    }
}
