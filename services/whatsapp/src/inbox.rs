//! Holds back the crate's acknowledgement of a message until the core has stored it.

use std::sync::{Arc, OnceLock, Weak};

use async_trait::async_trait;
use channel::Inbound;
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use whatsapp_rust::{
    Client, InboundDurabilityHook,
    prelude::{Event, EventHandler, InboundMessage},
};

use crate::events::{self, Own};

#[derive(Clone, Default)]
pub(crate) struct Inbox(Arc<Shared>);

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    filled: Notify,
}

#[derive(Default)]
struct State {
    /// False in a stack that runs for one command, where nothing is polled.
    is_polled: bool,
    waiting: Vec<(Vec<Inbound>, oneshot::Sender<()>)>,
    /// Of what the last poll returned.
    handed_over: Vec<oneshot::Sender<()>>,
}

impl Inbox {
    /// A new poll shows that what the last one returned is stored.
    pub(crate) fn confirm(&self) {
        let mut state = self.0.state.lock();
        state.is_polled = true;
        state.handed_over.drain(..).for_each(|stored| _ = stored.send(()));
    }

    /// Waits for messages. If it is cancelled, they stay.
    pub(crate) async fn take(&self) -> Vec<Inbound> {
        while self.0.state.lock().waiting.is_empty() {
            self.0.filled.notified().await;
        }
        let mut state = self.0.state.lock();
        let (messages, stored): (Vec<_>, Vec<_>) = state.waiting.drain(..).unzip();
        state.handed_over.extend(stored);
        messages.concat()
    }

    /// What has not been confirmed comes again at the next connection.
    pub(crate) fn close(&self) {
        *self.0.state.lock() = State::default();
    }
}

#[async_trait]
impl InboundDurabilityHook for Inbox {
    async fn on_messages(&self, client: Arc<Client>, batch: &[InboundMessage]) -> anyhow::Result<()> {
        let own = Own { number: client.pn(), hidden: client.lid() };
        let mut messages = Vec::new();
        for InboundMessage { message, info, .. } in batch {
            let known = client.get_lid_pn_entry(&info.source.sender).await?;
            messages.extend(events::translate(message, info, known.as_ref().map(|entry| &*entry.phone_number), &own));
        }
        if messages.is_empty() {
            return Ok(());
        }
        let (stored, is_stored) = oneshot::channel();
        {
            let mut state = self.0.state.lock();
            anyhow::ensure!(state.is_polled, "nothing takes messages now");
            state.waiting.push((messages, stored));
        }
        self.0.filled.notify_one();
        Ok(is_stored.await?)
    }
}

/// Takes the messages that the crate had to ask the phone for. They pass by the hook, and are acknowledged already.
#[derive(Clone)]
pub(crate) struct Recovered {
    pub(crate) inbox: Inbox,
    pub(crate) client: Arc<OnceLock<Weak<Client>>>,
}

impl EventHandler for Recovered {
    fn handle_event(&self, event: Arc<Event>) {
        let Event::Messages(batch) = &*event else { return };
        let Some(client) = self.client.get().and_then(Weak::upgrade).filter(|_| !batch.hook_committed) else { return };
        let (inbox, messages) = (self.inbox.clone(), batch.messages.clone());
        tokio::spawn(async move {
            if inbox.on_messages(client, &messages).await.is_err() {
                tracing::warn!("a message that the phone sent again was not stored");
            }
        });
    }
}
