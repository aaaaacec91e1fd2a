//! Hands the journal's events to each listener: in order, at least once, and never in a turn's way.

use std::{collections::HashMap, sync::Arc, time::Duration};

use bus::{Request, tools::Events};
use domain::event::{Event, Happening};
use engine::{
    Engine,
    ports::{Journal, JournalError},
    records::Change,
};
use parking_lot::Mutex;
use service::Pulse;
use tokio::sync::{Notify, watch};
use tokio_util::task::AbortOnDropHandle;

use crate::{journal::Sqlite, services::Services};

const CURSOR: &str = "cursor";
/// The turn that wrote an event gets its answer out first, and its events then go together.
const GATHER: Duration = Duration::from_millis(10);
/// Few enough for a slow plugin to get through within the request's time limit.
const EVENTS_AT_ONCE: u32 = 64;
/// Each batch costs a sync of the disk on both sides, which would set the pace of an import.
const MEMORY_EVENTS_AT_ONCE: u32 = 1024;
const RETRY: Duration = Duration::from_secs(10);
const CATCH_UP: Duration = Duration::from_secs(10);

pub(crate) struct Listeners {
    engine: Arc<Engine>,
    journal: Arc<Sqlite>,
    services: Arc<Services>,
    pulse: Pulse,
    senders: Mutex<HashMap<String, AbortOnDropHandle<()>>>,
    /// The last event that each has taken or had no use for.
    cursors: watch::Sender<HashMap<String, i64>>,
    announced: Notify,
}

impl Listeners {
    pub(crate) fn new(engine: Arc<Engine>, journal: Arc<Sqlite>, services: Arc<Services>, pulse: Pulse) -> Self {
        Self {
            engine,
            journal,
            services,
            pulse,
            senders: Mutex::default(),
            cursors: Default::default(),
            announced: Notify::new(),
        }
    }

    fn advance(&self, listener: &str, id: i64) {
        self.cursors.send_modify(|cursors| cursors.extend([(listener.to_owned(), id)]));
    }

    /// Call after each announcement and each change of the config.
    pub(crate) fn follow_offers(self: &Arc<Self>) {
        let mut listeners = self.engine.offers();
        listeners.retain(|(_, offer)| offer.as_ref().is_some_and(|offer| !offer.events.is_empty()));
        let mut senders = self.senders.lock();
        senders.retain(|name, _| listeners.iter().any(|(listener, _)| listener == name));
        for (name, _) in listeners {
            senders
                .entry(name.clone())
                .or_insert_with(|| AbortOnDropHandle::new(tokio::spawn(self.clone().forward_events(name))));
        }
        self.announced.notify_waiters();
    }

    pub(crate) async fn caught_up(&self, listener: &str) -> bool {
        let Ok(newest) = self.journal.newest_event().await else { return false };
        let mut cursors = self.cursors.subscribe();
        let there = cursors.wait_for(|cursors| cursors.get(listener).copied().unwrap_or(0) >= newest);
        tokio::time::timeout(CATCH_UP, there).await.is_ok()
    }

    async fn forward_events(self: Arc<Self>, listener: String) {
        let mut written = self.journal.events_written();
        let topic = format!("events for {listener}");
        loop {
            let announced = self.announced.notified();
            written.mark_unchanged();
            match self.hand_over(&listener).await {
                Ok(true) => self.pulse.problem(&topic, None),
                Ok(false) => {
                    let _ = written.changed().await;
                    tokio::time::sleep(GATHER).await;
                }
                Err(error) => {
                    let absent = matches!(error.downcast_ref(), Some(bus::Error::Absent(_)));
                    self.pulse.problem(&topic, (!absent).then(|| format!("{topic} are waiting: {error}")));
                    let _ = tokio::time::timeout(RETRY, announced).await;
                }
            }
        }
    }

    /// Whether there were any new events.
    async fn hand_over(&self, listener: &str) -> anyhow::Result<bool> {
        let most = if listener == bus::names::MEMORY { MEMORY_EVENTS_AT_ONCE } else { EVENTS_AT_ONCE };
        let (mut events, last) = self.journal.events_after(self.cursor(listener).await?, most).await?;
        let Some(last) = last else { return Ok(false) };
        let offer = self.engine.offers().into_iter().find(|(name, _)| name == listener).and_then(|(_, offer)| offer);
        events.retain(|event| offer.as_ref().is_some_and(|offer| is_for(event, listener, &offer.events)));
        let moved = !events.is_empty() || last % 256 < 2;
        if !events.is_empty() {
            let Some(taken) = self.services.ask(listener, &Events { events }, Events::TIMEOUT).await else {
                return Ok(true);
            };
            taken?;
        }
        self.advance(listener, last);
        // Passing over events again after a restart costs nothing, so that is rarely worth a commit.
        if moved {
            self.journal
                .commit(vec![Change::Fact { kind: CURSOR, key: listener.into(), json: Some(last.to_string()) }])
                .await;
        }
        Ok(true)
    }

    async fn cursor(&self, listener: &str) -> Result<i64, JournalError> {
        if let Some(cursor) = self.cursors.borrow().get(listener) {
            return Ok(*cursor);
        }
        let stored = self.journal.facts::<i64>(CURSOR).await?.remove(listener).unwrap_or(0);
        self.advance(listener, stored);
        Ok(stored)
    }

    /// The last event that every listener is past. One that has never announced itself may still want them all.
    pub(crate) fn events_taken(&self) -> i64 {
        let offers = self.engine.offers();
        let cursors = self.cursors.borrow();
        let listeners = offers.iter().filter(|(_, offer)| offer.as_ref().is_none_or(|offer| !offer.events.is_empty()));
        listeners.map(|(name, _)| cursors.get(name).copied().unwrap_or(0)).min().unwrap_or(i64::MAX)
    }
}

fn is_for(event: &Event, listener: &str, kinds: &[String]) -> bool {
    let addressed = match &event.what {
        Happening::WakeEnded { source, .. } | Happening::Postponed { source, .. } => source == listener,
        Happening::NoteFile { .. } => listener == bus::names::MEMORY,
        _ => true,
    };
    addressed && kinds.iter().any(|kind| kind == event.what.kind())
}
