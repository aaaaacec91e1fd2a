//! Delivery: in order within a chat, one attempt at a time, and on to the person's next address in an outage.

use std::{
    collections::BTreeMap,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use chrono::TimeDelta;
use domain::{
    Address, Language, Phrase, Time,
    address::TERMINAL,
    admin::replies::AccountQueue,
    outbound::{Delivery, DeliveryKind, Receipt},
    phrase,
};
use tokio::time::Instant;
use tracing::Instrument;

use super::Outbox;
use crate::{
    ports::Measure,
    records::{Change, OutboxItem, UnknownSends},
};

/// An item is given up on after this long.
const DEADLINE: TimeDelta = TimeDelta::days(3);
/// An item that grew old while nothing ran, as in a backup, is tried for this long after a start or the machine's sleep,
/// while its channel comes up.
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
/// Each repeat of a send whose outcome is unknown may show once more. The seconds before the first, the second and so on.
const SECONDS_AFTER_UNKNOWN: [i64; 7] = [1, 10, 16, 40, 90, 300, 600];
/// The longest of those pauses once the person has written in that chat, which shows that it works.
const PAUSE_WHILE_AWAITED: TimeDelta = TimeDelta::seconds(30);
/// During such a pause, it is looked this often whether the time to fail over has come.
const LOOK_EVERY: Duration = Duration::from_secs(1);
/// The date has run ahead of tokio's clock by more than any correction of it would.
const SLEEP: TimeDelta = TimeDelta::seconds(30);

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct QueueKey {
    chat: Address,
    /// They have a queue of their own, so that one for an unreachable chat keeps no message from failing over.
    retractions: bool,
}

impl QueueKey {
    fn of(item: &OutboxItem) -> Self {
        Self { chat: item.delivery.to.clone(), retractions: item.delivery.kind == DeliveryKind::Retract }
    }
}

/// By [`place`].
pub(super) type ChatQueue = BTreeMap<(i64, String), OutboxItem>;

fn place(item: &OutboxItem) -> (i64, String) {
    (item.order, item.delivery.id.clone())
}

pub(super) struct Outage {
    since: Time,
    /// When the next attempt is due at the latest. Long after that, nobody knows whether the outage goes on.
    known_until: Time,
    why: Phrase,
}

/// Since when the machine has not slept.
pub(super) struct Awake {
    since: Instant,
    seen: (Instant, Time),
}

impl Awake {
    pub(super) fn new(now: Time) -> Self {
        Self { since: Instant::now(), seen: (Instant::now(), now) }
    }
}

enum Next {
    /// It has arrived, or its terminal has closed and nobody wants it.
    Done,
    /// It has arrived without one of its files, for this reason.
    Incomplete(String),
    GiveUp(String),
    Move(Address),
    Wait(Duration),
}

impl Outbox {
    /// Takes an item that is in the journal.
    pub(super) fn enqueue(self: &Arc<Self>, item: OutboxItem) {
        self.last_order.fetch_max(item.order, Ordering::Relaxed);
        let key = QueueKey::of(&item);
        let mut queues = self.queues.lock();
        if !queues.contains_key(&key) && (!self.env.one_command || key.chat.channel == TERMINAL) {
            tokio::spawn(self.clone().work_through(key.clone()));
        }
        queues.entry(key).or_default().insert(place(&item), item);
    }

    /// Unless a message is stuck in this chat now, its earlier failures no longer count.
    pub(super) fn forget_past_outage(&self, chat: &Address) {
        if !self.queues.lock().contains_key(&QueueKey { chat: chat.clone(), retractions: false }) {
            self.outages.lock().remove(chat);
        }
    }

    pub(crate) fn waiting(&self, language: Language) -> Vec<AccountQueue> {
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
            account.problem =
                account.problem.take().or_else(|| outages.get(to).map(|outage| outage.why.in_language(language)));
        }
        accounts.into_values().collect()
    }

    async fn work_through(self: Arc<Self>, key: QueueKey) {
        let mut pauses = PAUSES.build();
        while let Some(item) = self.first_or_close(&key) {
            let began = self.env.now();
            let next = tokio::select! {
                biased;
                () = self.withdrawal(&key, &item) => None,
                next = self.step(&item, &mut pauses) => Some(next),
            };
            if let Some(Next::Wait(wait)) = next {
                tokio::select! {
                    () = self.env.pause(wait) => {}
                    () = self.person_goes_elsewhere(&item) => {}
                    () = self.withdrawal(&key, &item) => {}
                }
                continue;
            }
            pauses = PAUSES.build();
            let taken = self.queues.lock().get_mut(&key).and_then(|queue| queue.remove(&place(&item)));
            if let Some((item, next)) = taken.zip(next) {
                self.store.commit(self.settle(item, next, began));
            }
        }
    }

    /// The changes with which an item leaves its queue.
    fn settle(&self, item: OutboxItem, next: Next, began: Time) -> Vec<Change> {
        let (to, id) = (&item.delivery.to, item.delivery.id.clone());
        let (failure, arrived) = match next {
            Next::Move(address) => return self.moved(item, address),
            Next::GiveUp(reason) => (Some(reason), false),
            Next::Incomplete(reason) => (Some(reason), true),
            Next::Done | Next::Wait(_) => (None, true),
        };
        let mut changes = Vec::new();
        if arrived && item.delivery.kind != DeliveryKind::Retract {
            changes.extend(self.plan_repeat(&item, began));
            changes.extend(self.forget_failures(to));
        }
        if let Some(reason) = &failure {
            tracing::error!(chat = %to, id, reason, "gave up on a message");
            changes.extend(self.report_failure(&item, reason, arrived));
        }
        changes.push(Change::OutboxSettled { id, failure });
        changes
    }

    async fn withdrawal(&self, key: &QueueKey, item: &OutboxItem) {
        loop {
            let withdrawn = self.withdrawn.notified();
            if !self.queues.lock().get(key).is_some_and(|queue| queue.contains_key(&place(item))) {
                return;
            }
            withdrawn.await;
        }
    }

    async fn step(&self, item: &OutboxItem, pauses: &mut ExponentialBackoff) -> Next {
        self.notice_sleep();
        if let Some(address) = self.where_the_person_went(item) {
            return Next::Move(address);
        }
        let Some((left, reason)) = self.pause_after_unknown(item) else { return self.attempt(item, pauses).await };
        // The chat counts as unreachable meanwhile, so the pause does not delay a failover.
        let since = self.note_outage(&item.delivery.to, self.env.now(), LOOK_EVERY, reason.into());
        self.fail_over(item, since).unwrap_or(Next::Wait(left.min(LOOK_EVERY)))
    }

    /// What is left of it, and why the outcome is unknown.
    fn pause_after_unknown<'a>(&self, item: &'a OutboxItem) -> Option<(Duration, &'a str)> {
        let to = &item.delivery.to;
        let sends = item.unknown.iter().find(|sends| sends.to == *to)?;
        let mut pause = TimeDelta::seconds(*SECONDS_AFTER_UNKNOWN.iter().take(sends.count).next_back()?);
        let visits = item.person.iter().flat_map(|person| self.people.visits(person));
        if visits.into_iter().any(|visit| visit.address == *to && visit.at > sends.latest) {
            pause = pause.min(PAUSE_WHILE_AWAITED);
        }
        // A time in the future means that the clock was set back.
        let left = self.env.until(sends.latest + pause).filter(|_| sends.latest <= self.env.now())?;
        Some((left, &sends.reason))
    }

    /// In memory only. It is stored when the item moves, so that coming back does not begin the pauses anew.
    fn note_unknown(&self, item: &OutboxItem, reason: &str) {
        let to = &item.delivery.to;
        let mut queues = self.queues.lock();
        let Some(item) = queues.get_mut(&QueueKey::of(item)).and_then(|queue| queue.get_mut(&place(item))) else {
            return;
        };
        let count = 1 + item.unknown.extract_if(.., |sends| sends.to == *to).map(|sends| sends.count).sum::<usize>();
        item.unknown.push(UnknownSends { to: to.clone(), count, latest: self.env.now(), reason: reason.into() });
    }

    /// Time in which the machine slept is no outage, and after it the network needs a moment. Returns how long ago that was.
    fn notice_sleep(&self) -> Duration {
        let now = self.env.now();
        let mut awake = self.awake.lock();
        if now - (awake.seen.1 + awake.seen.0.elapsed()) > SLEEP {
            awake.since = Instant::now();
            self.outages.lock().clear();
        }
        awake.seen = (Instant::now(), now);
        awake.since.elapsed()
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
        let is_read = |address: &Address| !address.is_terminal() || address.is_console();
        let latest = self.people.visits(&self.reader_of(item)?).into_iter().find(|visit| is_read(&visit.address))?;
        (latest.at > item.addressed && !latest.address.same_peer(here)).then_some(latest.address)
    }

    async fn attempt(&self, item: &OutboxItem, pauses: &mut ExponentialBackoff) -> Next {
        let to = &item.delivery.to;
        let sent = Instant::now();
        let receipt = self.send(item).await;
        // Counted back from now, so that a sleep during the send is no part of an outage.
        let began = self.env.now() - sent.elapsed();
        let overdue = self.notice_sleep() > LAST_CHANCE && began - item.created > DEADLINE;
        let least = if receipt.is_some() { LEAST_PAUSE } else { Duration::ZERO };
        let reason = match receipt {
            Some(Receipt::Delivered) => {
                // A channel takes a retraction even for an unreachable chat, and carries it out later.
                if item.delivery.kind != DeliveryKind::Retract {
                    self.outages.lock().remove(to);
                }
                return Next::Done;
            }
            Some(Receipt::FileLeftOut { reason }) => {
                self.outages.lock().remove(to);
                return Next::Incomplete(reason);
            }
            Some(Receipt::Refused { reason }) => {
                // A topic may have been deleted or closed, and its chat has the same readers.
                let in_topic = to.topic.is_some() && item.delivery.kind != DeliveryKind::Retract;
                let chat = in_topic.then(|| Address { topic: None, ..to.clone() });
                return chat.or_else(|| self.untried_address(item)).map_or(Next::GiveUp(reason), Next::Move);
            }
            Some(Receipt::RetryAfter { seconds }) if !overdue => {
                // The chat is as good as unreachable until the wait is over.
                let wait = Duration::from_secs(seconds.clamp(1, 3600));
                let since = self.note_outage(to, began, wait, phrase!("outage-wait"));
                return self.fail_over(item, since - wait).unwrap_or(Next::Wait(wait));
            }
            Some(Receipt::RetryAfter { .. }) => phrase!("outage-wait"),
            Some(Receipt::Unknown { reason }) => {
                self.note_unknown(item, &reason);
                reason.into()
            }
            Some(Receipt::Unreachable { reason }) => reason.into(),
            None if to.channel == TERMINAL => phrase!("outage-no-terminal"),
            None => phrase!("service-absent", name = to.channel),
        };
        let pause = pauses.find(|pause| *pause >= least).unwrap_or(LONGEST_PAUSE);
        let since = self.note_outage(to, began, pause, reason.clone());
        if overdue {
            Next::GiveUp(reason.to_string())
        } else {
            self.fail_over(item, since).unwrap_or(Next::Wait(pause))
        }
    }

    async fn send(&self, item: &OutboxItem) -> Option<Receipt> {
        let channel = item.delivery.to.channel.as_str();
        let span = tracing::info_span!("deliver", channel, otel.kind = "producer");
        self.env.telemetry.adopt(&span, item.trace.as_deref());
        // A terminal prints Markdown as it is.
        let plain = item.plain.as_ref().filter(|_| item.delivery.to.is_terminal() && !item.delivery.to.is_console());
        let plain = plain.map(|text| Delivery { text: text.clone(), ..item.delivery.clone() });
        let sending = self.channels.deliver(plain.as_ref().unwrap_or(&item.delivery));
        let receipt = self.env.effects.track_future(sending).instrument(span).await;
        let outcome = match &receipt {
            Some(Receipt::Delivered | Receipt::FileLeftOut { .. }) => "delivered",
            Some(Receipt::RetryAfter { .. }) => "retry_after",
            Some(Receipt::Refused { .. }) => "refused",
            Some(Receipt::Unknown { .. }) => "unknown",
            Some(Receipt::Unreachable { .. }) | None => "unreachable",
        };
        self.env.telemetry.record(Measure::DeliveryTried { channel, outcome, waited: self.env.since(item.created) });
        receipt
    }

    /// Notes a failed attempt, after which the next comes within `wait`. Returns when the outage began.
    fn note_outage(&self, chat: &Address, began: Time, wait: Duration, reason: Phrase) -> Time {
        let forgotten_after = self.env.settings().delivery.failover_after + LONGEST_PAUSE;
        let mut outages = self.outages.lock();
        let earlier = outages.remove(chat).filter(|earlier| began < earlier.known_until + forgotten_after);
        if earlier.as_ref().is_none_or(|earlier| earlier.why != reason) {
            tracing::info!(%chat, %reason, "a delivery has to wait");
        }
        let since = earlier.map_or(began, |earlier| earlier.since);
        outages.insert(chat.clone(), Outage { since, known_until: self.env.now() + wait, why: reason });
        since
    }

    /// What to do, other than wait, about a chat that has been unreachable since then.
    fn fail_over(&self, item: &OutboxItem, since: Time) -> Option<Next> {
        let to = &item.delivery.to;
        // What is only for the page that asked must not hold up the rest.
        let is_for_one_page = to.is_console() && item.person.is_none();
        if is_for_one_page || (to.is_terminal() && *to != to.at_any_terminal()) {
            let kept =
                item.person.is_some() && [DeliveryKind::Answer, DeliveryKind::Approval].contains(&item.delivery.kind);
            return (self.env.since(since.max(item.addressed)) > TERMINAL_GRACE).then(|| {
                self.outages.lock().remove(to);
                if kept { Next::Move(to.at_any_terminal()) } else { Next::Done }
            });
        }
        // The first move needs only a long outage; later ones give each address its full time.
        let since = if item.tried.is_empty() { since } else { since.max(item.addressed) };
        let long_enough = self.env.since(since) >= self.env.settings().delivery.failover_after;
        (long_enough || to.is_terminal()).then(|| self.next_address(item).map(Next::Move))?
    }

    fn moved(&self, mut item: OutboxItem, to: Address) -> Vec<Change> {
        let from = std::mem::replace(&mut item.delivery.to, to);
        tracing::info!(%from, to = %item.delivery.to, "a message goes to another address");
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
