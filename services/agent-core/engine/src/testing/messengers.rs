//! Every channel at once.

use std::{
    collections::HashMap,
    sync::atomic::{AtomicU64, Ordering},
    time::Duration,
};

use async_trait::async_trait;
use domain::{
    Address,
    outbound::{Delivery, DeliveryKind, Live, Receipt},
};
use parking_lot::Mutex;
use tokio::sync::watch;

use super::Port;
use crate::ports::Channels;

#[derive(Default)]
pub(crate) struct Messengers {
    delivered: watch::Sender<Vec<Delivery>>,
    /// How many messages of each chat a test has read.
    read: Mutex<HashMap<Address, usize>>,
    /// By address.
    attempts: Mutex<HashMap<String, usize>>,
    /// How long the message with this text takes to send.
    slow: Mutex<HashMap<String, Duration>>,
    /// What is answered in place of sending, by channel or by full address.
    faults: Mutex<HashMap<String, Receipt>>,
    progress: Mutex<Vec<Live>>,
    last_id: AtomicU64,
}

impl Messengers {
    pub(crate) fn go_down(&self, channel: &str) {
        self.answer(channel, Receipt::Unreachable { reason: "it is blocked".into() });
    }

    pub(crate) fn answer(&self, channel: &str, receipt: Receipt) {
        self.faults.lock().insert(channel.into(), receipt);
    }

    pub(crate) fn come_back(&self, channel: &str) {
        self.faults.lock().remove(channel);
    }

    pub(crate) fn take_for(&self, text: &str, time: Duration) {
        self.slow.lock().insert(text.into(), time);
    }

    /// Without the retractions.
    pub(crate) fn attempts(&self, address: &str) -> usize {
        self.attempts.lock().get(address).copied().unwrap_or(0)
    }

    /// With the retractions, which nobody sees.
    pub(crate) fn delivered(&self) -> Vec<Delivery> {
        self.delivered.borrow().clone()
    }

    pub(crate) fn progress(&self) -> Vec<Live> {
        self.progress.lock().clone()
    }

    pub(super) fn next_id(&self) -> String {
        self.last_id.fetch_add(1, Ordering::Relaxed).to_string()
    }

    pub(crate) fn delivered_to(&self, chat: &Address) -> Vec<Delivery> {
        let shows = |message: &&Delivery| message.to == *chat && message.kind != DeliveryKind::Retract;
        self.delivered.borrow().iter().filter(shows).cloned().collect()
    }

    pub(super) async fn next_for(&self, chat: &Address) -> Delivery {
        let mut delivered = self.delivered.subscribe();
        let place = self.read.lock().get(chat).copied().unwrap_or(0);
        loop {
            if let Some(message) = self.delivered_to(chat).into_iter().nth(place) {
                self.read.lock().insert(chat.clone(), place + 1);
                return message;
            }
            delivered.changed().await.unwrap();
        }
    }

    /// Like a real channel, it sends nothing again for an id that it has sent to that chat.
    fn take(&self, delivery: &Delivery) -> Receipt {
        let address = delivery.to.to_string();
        *self.attempts.lock().entry(address.clone()).or_default() +=
            usize::from(delivery.kind != DeliveryKind::Retract);
        if let Some(fault) =
            [&address, &delivery.to.channel].into_iter().find_map(|key| self.faults.lock().get(key).cloned())
        {
            return fault;
        }
        if !self.delivered.borrow().iter().any(|sent| sent.id == delivery.id && sent.to == delivery.to) {
            self.delivered.send_modify(|delivered| delivered.push(delivery.clone()));
        }
        Receipt::Delivered
    }
}

#[async_trait]
impl Channels for Port<Messengers> {
    async fn deliver(&self, delivery: &Delivery) -> Option<Receipt> {
        let slow = self.part.slow.lock().get(&delivery.text).copied();
        if let Some(time) = slow {
            tokio::time::sleep(time).await;
        }
        self.while_alive(async { Some(self.part.take(delivery)) }).await
    }

    async fn show(&self, live: Live) {
        self.while_alive(async { self.part.progress.lock().push(live) }).await;
    }
}
