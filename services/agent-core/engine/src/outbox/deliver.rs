//! Delivery: in order within a chat, one attempt at a time, and on to the person's next address in an outage.

use std::{
    collections::BTreeMap,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use chrono::TimeDelta;
use domain::{
    Address, Time,
    admin::replies::AccountQueue,
    outbound::{DeliveryKind, Receipt},
};
use tracing::Instrument;

use super::Outbox;
use crate::{
    ports::Measure,
    records::{Change, OutboxItem},
};

/// An item is given up on after this long.
const DEADLINE: TimeDelta = TimeDelta::days(3);
/// An item that grew old while nothing ran, as in a backup, is tried for this long after a start, while its channel comes up.
const LAST_CHANCE: Duration = Duration::from_secs(60);
const LONGEST_PAUSE: Duration = Duration::from_secs(4);
const PAUSES: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(30))
    .with_max_delay(LONGEST_PAUSE)
    .without_max_times();
/// After a failure at the messenger, as opposed to a channel that is still starting.
const LEAST_PAUSE: Duration = Duration::from_millis(400);
/// A terminal that was waiting gets this long to rejoin a restarted bus.
const TERMINAL_GRACE: Duration = Duration::from_secs(10);
const KEPT_TRIES: usize = 16;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct QueueKey {
    chat: Address,
    /// They have a queue of their own, so that one for an unreachable chat keeps no message from failing over.
    retractions: bool,
}

/// By order and id.
pub(super) type ChatQueue = BTreeMap<(i64, String), OutboxItem>;

pub(super) struct Outage {
    since: Time,
    /// When the next attempt is due at the latest. Long after that, nobody knows whether the outage goes on.
    known_until: Time,
    why: String,
}

enum Next {
    /// It has arrived, or its terminal has closed and nobody wants it.
    Done,
    GiveUp(String),
    Move(Address),
    Wait(Duration),
}

impl Outbox {
    /// Takes an item that is in the journal.
    pub(super) fn enqueue(self: &Arc<Self>, item: OutboxItem) {
        self.last_order.fetch_max(item.order, Ordering::Relaxed);
        let key = QueueKey { chat: item.delivery.to.clone(), retractions: item.delivery.kind == DeliveryKind::Retract };
        let mut queues = self.queues.lock();
        if !queues.contains_key(&key) && (!self.env.private || key.chat.is_terminal()) {
            tokio::spawn(self.clone().work_through(key.clone()));
        }
        queues.entry(key).or_default().insert((item.order, item.delivery.id.clone()), item);
    }

    /// Unless a message is stuck in this chat now, its earlier failures no longer count.
    pub(super) fn forget_past_outage(&self, chat: &Address) {
        if !self.queues.lock().contains_key(&QueueKey { chat: chat.clone(), retractions: false }) {
            self.outages.lock().remove(chat);
        }
    }

    pub(crate) fn waiting(&self) -> Vec<AccountQueue> {
        let queues = self.queues.lock();
        let outages = self.outages.lock();
        let mut accounts = BTreeMap::new();
        for item in queues.iter().filter(|(key, _)| !key.retractions).flat_map(|(_, queue)| queue.values()) {
            let to = &item.delivery.to;
            let account = accounts.entry((&to.channel, to.account())).or_insert_with(|| AccountQueue {
                channel: to.channel.clone(),
                account: to.account().into(),
                waiting: 0,
                oldest: item.created,
                problem: None,
            });
            account.waiting += 1;
            account.oldest = account.oldest.min(item.created);
            account.problem = account.problem.take().or_else(|| outages.get(to).map(|outage| outage.why.clone()));
        }
        accounts.into_values().collect()
    }

    async fn work_through(self: Arc<Self>, key: QueueKey) {
        let mut pauses = PAUSES.build();
        while let Some(item) = self.first_or_close(&key) {
            let began = self.env.now();
            let next = match self.where_the_person_went(&item) {
                Some(address) => Next::Move(address),
                None => self.attempt(&item, &mut pauses).await,
            };
            let id = item.delivery.id.clone();
            let changes = match next {
                Next::Wait(wait) => {
                    let _ = tokio::time::timeout(wait, self.person_goes_elsewhere(&item)).await;
                    continue;
                }
                Next::Move(address) => self.moved(item.clone(), address),
                Next::Done => [Change::OutboxSettled { id, failure: None }]
                    .into_iter()
                    .chain(self.plan_repeat(&item, began))
                    .collect(),
                Next::GiveUp(reason) => {
                    tracing::error!(chat = %item.delivery.to, id, reason, "gave up on a message");
                    vec![Change::OutboxSettled { id, failure: Some(reason) }]
                }
            };
            if let Some(queue) = self.queues.lock().get_mut(&key) {
                queue.remove(&(item.order, item.delivery.id));
            }
            pauses = PAUSES.build();
            self.store.commit(changes);
        }
    }

    fn first_or_close(&self, key: &QueueKey) -> Option<OutboxItem> {
        let mut queues = self.queues.lock();
        let first = queues.get(key)?.values().next().cloned();
        if first.is_none() {
            queues.remove(key);
        }
        first
    }

    async fn person_goes_elsewhere(&self, item: &OutboxItem) {
        loop {
            let someone_wrote = self.someone_wrote.notified();
            if self.where_the_person_went(item).is_some() {
                return;
            }
            someone_wrote.await;
        }
    }

    /// Where the person has written since this item got stuck.
    fn where_the_person_went(&self, item: &OutboxItem) -> Option<Address> {
        let here = &item.delivery.to;
        self.outages.lock().get(here)?;
        let latest =
            self.people.visits(item.person.as_ref()?).into_iter().find(|visit| !visit.address.is_terminal())?;
        (latest.at > item.addressed && !latest.address.same_peer(here)).then_some(latest.address)
    }

    async fn attempt(&self, item: &OutboxItem, pauses: &mut ExponentialBackoff) -> Next {
        let to = &item.delivery.to;
        let began = self.env.now();
        let overdue = began - item.created > DEADLINE && self.started.elapsed() > LAST_CHANCE;
        let receipt = self.send(item).await;
        let least = if receipt.is_some() { LEAST_PAUSE } else { Duration::ZERO };
        let reason = match receipt {
            Some(Receipt::Delivered) => {
                // A channel takes a retraction even for an unreachable chat, and carries it out later.
                if item.delivery.kind != DeliveryKind::Retract {
                    self.outages.lock().remove(to);
                }
                return Next::Done;
            }
            Some(Receipt::Refused { reason }) => {
                return self.untried_address(item).map_or(Next::GiveUp(reason), Next::Move);
            }
            Some(Receipt::RetryAfter { seconds }) if !overdue => {
                // The chat is as good as unreachable until the wait is over.
                let wait = Duration::from_secs(seconds.clamp(1, 3600));
                let since = self.note_outage(to, began, wait, "the messenger asks to wait");
                return self.fail_over(item, since - wait).unwrap_or(Next::Wait(wait));
            }
            Some(Receipt::RetryAfter { .. }) => "the messenger keeps asking to wait".into(),
            Some(Receipt::Unknown { reason } | Receipt::Unreachable { reason }) => reason,
            None if to.is_terminal() => "no `llmagent chat` is open".into(),
            None => format!("the {} service is not running", to.channel),
        };
        let pause = pauses.find(|pause| *pause >= least).unwrap_or(LONGEST_PAUSE);
        let since = self.note_outage(to, began, pause, &reason);
        if overdue { Next::GiveUp(reason) } else { self.fail_over(item, since).unwrap_or(Next::Wait(pause)) }
    }

    async fn send(&self, item: &OutboxItem) -> Option<Receipt> {
        let channel = item.delivery.to.channel.as_str();
        let span = tracing::info_span!("deliver", channel, otel.kind = "producer");
        self.env.telemetry.adopt(&span, item.trace.as_deref());
        let receipt = self.env.effects.track_future(self.channels.deliver(&item.delivery)).instrument(span).await;
        let outcome = match &receipt {
            Some(Receipt::Delivered) => "delivered",
            Some(Receipt::RetryAfter { .. }) => "retry_after",
            Some(Receipt::Refused { .. }) => "refused",
            Some(Receipt::Unknown { .. }) => "unknown",
            Some(Receipt::Unreachable { .. }) | None => "unreachable",
        };
        self.env.telemetry.record(Measure::DeliveryTried { channel, outcome, waited: self.env.since(item.created) });
        receipt
    }

    /// Notes a failed attempt, after which the next comes within `wait`. Returns when the outage began.
    fn note_outage(&self, chat: &Address, began: Time, wait: Duration, reason: &str) -> Time {
        let forgotten_after = self.env.settings().delivery.failover_after + LONGEST_PAUSE;
        let mut outages = self.outages.lock();
        let earlier = outages.remove(chat).filter(|earlier| began < earlier.known_until + forgotten_after);
        if earlier.as_ref().is_none_or(|earlier| earlier.why != reason) {
            tracing::info!(%chat, reason, "a delivery has to wait");
        }
        let since = earlier.map_or(began, |earlier| earlier.since);
        outages.insert(chat.clone(), Outage { since, known_until: self.env.now() + wait, why: reason.into() });
        since
    }

    /// What to do, other than wait, about a chat that has been unreachable since then.
    fn fail_over(&self, item: &OutboxItem, since: Time) -> Option<Next> {
        let to = &item.delivery.to;
        if to.is_terminal() && *to != Address::terminal() {
            let kept =
                item.person.is_some() && [DeliveryKind::Answer, DeliveryKind::Approval].contains(&item.delivery.kind);
            return (self.env.since(since.max(item.addressed)) > TERMINAL_GRACE).then(|| {
                self.outages.lock().remove(to);
                if kept { Next::Move(Address::terminal()) } else { Next::Done }
            });
        }
        // The first move needs only a long outage; later ones give each address its full time.
        let since = if item.tried.is_empty() { since } else { since.max(item.addressed) };
        let long_enough = self.env.since(since) >= self.env.settings().delivery.failover_after;
        (long_enough || to.is_terminal()).then(|| self.next_address(item).map(Next::Move))?
    }

    fn moved(&self, mut item: OutboxItem, to: Address) -> Vec<Change> {
        let from = std::mem::replace(&mut item.delivery.to, to);
        tracing::info!(%from, to = %item.delivery.to, "a message goes to the person's other address");
        let preview = item.delivery.turn.take().filter(|_| !from.is_terminal());
        let retraction = preview.map(|turn| self.retraction(&from, &turn).into());
        item.delivery.reply_to = None;
        item.addressed = self.env.now();
        if item.tried.len() >= KEPT_TRIES {
            item.tried.remove(0);
        }
        item.tried.push(from);
        [Some(item.into()), retraction].into_iter().flatten().collect()
    }
}
