//! What is going on in each chat right now.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    time::SystemTime,
};

use domain::Address;
use parking_lot::Mutex;
use tokio::{sync::watch, time::Instant};

use crate::{drafts::Drafts, file_failures::FileFailures, messenger::Failure};

/// A sign of life comes at most moments after its turn's end.
const QUIET_TURNS_KEPT: usize = 512;
/// A stop matters only to a request that is under way.
const STOPS_KEPT: usize = 512;
/// Idle chats are forgotten once there are more than this.
const CHATS_KEPT: usize = 256;

#[derive(Default)]
pub(crate) struct Chats {
    open: Mutex<HashMap<Address, Arc<Chat>>>,
    /// Keyed without the topic: a pause is for the whole chat. Its end is also kept as a date, which counts the
    /// machine's sleep.
    pauses: Mutex<HashMap<Address, (Instant, SystemTime)>>,
    quiet_turns: Mutex<VecDeque<(Address, String)>>,
    /// The ids of the deliveries of which nothing more may be sent.
    stopped: watch::Sender<VecDeque<String>>,
    pub(crate) file_failures: FileFailures,
}

#[derive(Default)]
pub(crate) struct Chat {
    /// Held by whoever sends, edits or deletes here.
    pub(crate) sending: tokio::sync::Mutex<()>,
    pub(crate) drafts: Mutex<Drafts>,
}

impl Chats {
    pub(crate) fn get(&self, to: &Address) -> Arc<Chat> {
        let mut open = self.open.lock();
        if open.len() > CHATS_KEPT {
            open.retain(|_, chat| Arc::strong_count(chat) > 1);
        }
        open.entry(to.clone()).or_default().clone()
    }

    pub(crate) fn busy(&self) -> usize {
        self.open.lock().values().filter(|chat| Arc::strong_count(chat) > 1).count()
    }

    /// Pauses the chat if a call's outcome asks for that.
    pub(crate) fn note_flood_wait<T>(&self, to: &Address, outcome: Result<T, Failure>) -> Result<T, Failure> {
        if let Err(Failure::Flood(wait)) = outcome {
            self.pauses
                .lock()
                .insert(Address { topic: None, ..to.clone() }, (Instant::now() + wait, SystemTime::now() + wait));
        }
        outcome
    }

    pub(crate) fn paused_until(&self, to: &Address) -> Option<Instant> {
        let mut pauses = self.pauses.lock();
        pauses.retain(|_, (until, date)| *until > Instant::now() && *date > SystemTime::now());
        pauses.get(&Address { topic: None, ..to.clone() }).map(|(until, _)| *until)
    }

    pub(crate) fn stop_delivery(&self, id: &str) {
        self.stopped.send_modify(|stopped| {
            stopped.push_front(id.into());
            stopped.truncate(STOPS_KEPT);
        });
    }

    /// Resolves once the delivery has been stopped.
    pub(crate) async fn stop_of(&self, id: &str) {
        let _ = self.stopped.subscribe().wait_for(|stopped| stopped.iter().any(|own| own == id)).await;
    }

    /// From now on the turn shows no sign of life in this chat.
    pub(crate) fn stop_progress(&self, to: &Address, turn: &str) {
        let mut turns = self.quiet_turns.lock();
        turns.push_front((to.clone(), turn.into()));
        turns.truncate(QUIET_TURNS_KEPT);
    }

    pub(crate) fn is_quiet(&self, to: &Address, turn: &str) -> bool {
        self.quiet_turns.lock().iter().any(|quiet| quiet.1 == turn && quiet.0 == *to)
    }
}
