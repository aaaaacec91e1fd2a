//! Delivery: in order within a chat, one attempt at a time, and on to the person's next address when a chat is dark.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use chrono::TimeDelta;
use domain::{
    Address, Time,
    outbound::{DeliveryKind, Receipt},
};
use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::Notify;
use tracing::Instrument;

use crate::{
    Engine,
    ports::Measure,
    records::{Change, Parcel},
};

/// A parcel is given up on after this long.
const DEADLINE: TimeDelta = TimeDelta::days(3);
const FIRST_PAUSE: Duration = Duration::from_millis(20);
/// After a failure at the messenger, as opposed to a channel that is still starting.
const LEAST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(4);
/// A terminal that was waiting gets this long to rejoin a restarted bus.
const TERMINAL_GRACE: TimeDelta = TimeDelta::seconds(10);

/// Retractions have a lane of their own, so that one for a dark chat keeps no message from failing over.
type LaneKey = (Address, bool);
/// By order and id.
type Lane = BTreeMap<(i64, String), Parcel>;

#[derive(Default)]
pub(super) struct Lanes {
    lanes: Mutex<HashMap<LaneKey, Lane>>,
    /// The chats whose latest attempt failed.
    dark: Mutex<HashMap<Address, Darkness>>,
    /// Someone has written, so their parcels may have a better address.
    stirred: Notify,
}

struct Darkness {
    since: Time,
    /// When the next attempt is due at the latest. Long after that, nobody knows whether the chat is still dark.
    known_until: Time,
    why: String,
}

/// What waits for one account.
#[derive(Debug, Serialize)]
pub struct Queue {
    pub channel: String,
    pub account: String,
    pub waiting: usize,
    pub oldest: Time,
    pub problem: Option<String>,
}

enum Next {
    Settle(Option<String>),
    Move(Address),
    Wait(Duration),
}

impl Engine {
    /// Takes a parcel that is in the journal.
    pub(crate) fn post(self: &Arc<Self>, parcel: Parcel) {
        self.outbox.last_order.fetch_max(parcel.order, Ordering::Relaxed);
        let key = (parcel.delivery.to.clone(), parcel.delivery.kind == DeliveryKind::Retract);
        let mut lanes = self.outbox.lanes.lanes.lock();
        if !lanes.contains_key(&key) && (!self.private || key.0.is_terminal()) {
            tokio::spawn(self.clone().drive(key.clone()));
        }
        lanes.entry(key).or_default().insert((parcel.order, parcel.delivery.id.clone()), parcel);
    }

    /// Someone has written in this chat. Unless a message is stuck there now, its earlier failures are history.
    pub(super) fn stir(&self, chat: &Address) {
        if !self.outbox.lanes.lanes.lock().contains_key(&(chat.clone(), false)) {
            self.outbox.lanes.dark.lock().remove(chat);
        }
        self.outbox.lanes.stirred.notify_waiters();
    }

    pub fn queues(&self) -> Vec<Queue> {
        let (lanes, dark) = (self.outbox.lanes.lanes.lock(), self.outbox.lanes.dark.lock());
        let mut queues = BTreeMap::new();
        for parcel in lanes.iter().filter(|((_, retractions), _)| !retractions).flat_map(|(_, lane)| lane.values()) {
            let to = &parcel.delivery.to;
            let (channel, account) = (to.channel.clone(), to.account().to_owned());
            let empty = Queue { channel, account, waiting: 0, oldest: parcel.created, problem: None };
            let queue = queues.entry((&to.channel, to.account())).or_insert(empty);
            (queue.waiting, queue.oldest) = (queue.waiting + 1, queue.oldest.min(parcel.created));
            queue.problem = queue.problem.take().or_else(|| dark.get(to).map(|dark| dark.why.clone()));
        }
        queues.into_values().collect()
    }

    async fn drive(self: Arc<Self>, key: LaneKey) {
        let mut pause = FIRST_PAUSE;
        while let Some(parcel) = self.head(&key) {
            let began = self.now();
            let next = match self.followed_to(&parcel) {
                Some(address) => Next::Move(address),
                None => self.attempt(&parcel, &mut pause).await,
            };
            let changes = match next {
                Next::Wait(wait) => {
                    self.wait_unless_followed(&parcel, wait).await;
                    continue;
                }
                Next::Settle(failure) => self.settled(&parcel, failure, began),
                Next::Move(address) => self.moved(parcel.clone(), address),
            };
            if let Some(lane) = self.outbox.lanes.lanes.lock().get_mut(&key) {
                lane.remove(&(parcel.order, parcel.delivery.id));
            }
            pause = FIRST_PAUSE;
            self.commit(changes);
        }
    }

    /// A lane exists exactly as long as its task runs.
    fn head(&self, key: &LaneKey) -> Option<Parcel> {
        let mut lanes = self.outbox.lanes.lanes.lock();
        let head = lanes.get(key)?.values().next().cloned();
        if head.is_none() {
            lanes.remove(key);
        }
        head
    }

    async fn wait_unless_followed(&self, parcel: &Parcel, wait: Duration) {
        let followed = async {
            loop {
                let stirred = self.outbox.lanes.stirred.notified();
                if self.followed_to(parcel).is_some() {
                    return;
                }
                stirred.await;
            }
        };
        let _ = tokio::time::timeout(wait, followed).await;
    }

    /// Where the person has written since this parcel got stuck.
    fn followed_to(&self, parcel: &Parcel) -> Option<Address> {
        let here = &parcel.delivery.to;
        self.outbox.lanes.dark.lock().get(here)?;
        let latest = self.presence(parcel.person.as_ref()?).into_iter().find(|visit| !visit.address.is_terminal())?;
        (latest.at > parcel.addressed && !latest.address.same_peer(here)).then_some(latest.address)
    }

    async fn attempt(&self, parcel: &Parcel, pause: &mut Duration) -> Next {
        let (to, began) = (&parcel.delivery.to, self.now());
        let span = tracing::info_span!("deliver", channel = to.channel, otel.kind = "producer");
        self.ports.telemetry.adopt(&span, parcel.trace.as_deref());
        let receipt = self.effects.track_future(self.ports.channels.deliver(&parcel.delivery)).instrument(span).await;
        let (channel, waited) = (to.channel.as_str(), (self.now() - parcel.created).to_std().unwrap_or_default());
        let count = |outcome| self.ports.telemetry.record(Measure::DeliveryTried { channel, outcome, waited });
        *pause = (*pause * 2).clamp(if receipt.is_some() { LEAST_PAUSE } else { FIRST_PAUSE }, LONGEST_PAUSE);
        let (outcome, reason) = match receipt {
            Some(Receipt::Delivered) => {
                count("delivered");
                // A channel takes a retraction even for a dark chat, and carries it out later.
                if parcel.delivery.kind != DeliveryKind::Retract {
                    self.outbox.lanes.dark.lock().remove(to);
                }
                return Next::Settle(None);
            }
            Some(Receipt::RetryAfter { seconds }) if began - parcel.created < DEADLINE => {
                count("retry_after");
                // The chat is as good as dark until the wait is over.
                let wait = Duration::from_secs(seconds.clamp(1, 3600));
                let dark_since = self.darken(to, began, wait, "the messenger asks to wait");
                return self.way_round(parcel, dark_since - wait).unwrap_or(Next::Wait(wait));
            }
            Some(Receipt::Refused { reason }) => {
                count("refused");
                let untried = |next: &Address| !parcel.tried.iter().any(|tried| tried.same_peer(next));
                let next = self.next_address(&self.settings(), parcel).filter(untried);
                return next.map_or(Next::Settle(Some(reason)), Next::Move);
            }
            Some(Receipt::RetryAfter { .. }) => ("retry_after", "the messenger keeps asking to wait".into()),
            Some(Receipt::Unknown { reason }) => ("unknown", reason),
            Some(Receipt::Unreachable { reason }) => ("unreachable", reason),
            None if to.is_terminal() => ("unreachable", "no `llmagent chat` is open".into()),
            None => ("unreachable", format!("the {channel} service is not running")),
        };
        count(outcome);
        let dark_since = self.darken(to, began, *pause, &reason);
        match self.way_round(parcel, dark_since) {
            _ if began - parcel.created > DEADLINE => Next::Settle(Some(reason)),
            Some(next) => next,
            None => Next::Wait(*pause),
        }
    }

    /// Notes a failed attempt, after which the next comes within `wait`. Returns since when the chat has been dark.
    fn darken(&self, chat: &Address, began: Time, wait: Duration, reason: &str) -> Time {
        let forgotten_after = self.settings().delivery.failover_after + LONGEST_PAUSE;
        let mut dark = self.outbox.lanes.dark.lock();
        let earlier = dark.remove(chat).filter(|earlier| began < earlier.known_until + forgotten_after);
        if earlier.as_ref().is_none_or(|earlier| earlier.why != reason) {
            tracing::info!(%chat, reason, "a delivery has to wait");
        }
        let since = earlier.map_or(began, |earlier| earlier.since);
        dark.insert(chat.clone(), Darkness { since, known_until: self.now() + wait, why: reason.into() });
        since
    }

    /// What to do, other than wait, about a chat that has been dark since then.
    fn way_round(&self, parcel: &Parcel, dark_since: Time) -> Option<Next> {
        let (settings, to, now) = (self.settings(), &parcel.delivery.to, self.now());
        if to.is_terminal() && *to != Address::terminal() {
            let kept = parcel.person.is_some()
                && [DeliveryKind::Answer, DeliveryKind::Approval].contains(&parcel.delivery.kind);
            return (now - dark_since.max(parcel.addressed) > TERMINAL_GRACE).then(|| {
                self.outbox.lanes.dark.lock().remove(to);
                if kept { Next::Move(Address::terminal()) } else { Next::Settle(None) }
            });
        }
        // The first move needs only the chat to have been dark for long; later ones give each address its full time.
        let since = if parcel.tried.is_empty() { dark_since } else { dark_since.max(parcel.addressed) };
        let long_enough = (now - since).to_std().is_ok_and(|dark| dark >= settings.delivery.failover_after);
        (long_enough || to.is_terminal()).then(|| self.next_address(&settings, parcel).map(Next::Move))?
    }

    fn settled(&self, parcel: &Parcel, failure: Option<String>, sent: Time) -> Vec<Change> {
        if let Some(reason) = &failure {
            tracing::error!(chat = %parcel.delivery.to, id = parcel.delivery.id, reason, "gave up on a message");
        }
        let repeat = failure.is_none().then(|| self.plan_repeat(parcel, sent)).flatten();
        [Some(Change::ParcelSettled { id: parcel.delivery.id.clone(), failure }), repeat]
            .into_iter()
            .flatten()
            .collect()
    }

    fn moved(&self, mut parcel: Parcel, to: Address) -> Vec<Change> {
        let from = std::mem::replace(&mut parcel.delivery.to, to);
        tracing::info!(%from, to = %parcel.delivery.to, "a message goes to the person's other address");
        let preview = parcel.delivery.turn.take().filter(|_| !from.is_terminal());
        let retraction = preview.map(|turn| self.retraction(&from, &turn).into());
        (parcel.delivery.reply_to, parcel.addressed) = (None, self.now());
        if parcel.tried.len() >= 16 {
            parcel.tried.remove(0);
        }
        parcel.tried.push(from);
        [Some(parcel.into()), retraction].into_iter().flatten().collect()
    }
}
