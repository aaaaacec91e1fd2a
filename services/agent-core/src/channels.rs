//! Hands deliveries and progress to the channels.

use std::{collections::HashSet, sync::Arc, time::Duration};

use async_trait::async_trait;
use bus::{Error, Request, lifecycle::GetHealth};
use domain::outbound::{Delivery, Live, Receipt};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::{files::Files, services::Services};

/// A terminal only has to print.
const TERMINAL_TIMEOUT: Duration = Duration::from_secs(15);
/// However short `failoverAfter` is, a channel on a busy machine gets this long.
const LEAST_SILENCE: Duration = Duration::from_secs(4);
const CHECK_EVERY: Duration = Duration::from_secs(1);

pub(crate) struct Channels {
    services: Arc<Services>,
    files: Arc<Files>,
    config: config::Source,
    /// They get no delivery until they answer again: one that woke up would send what has gone elsewhere meanwhile.
    hung: Mutex<HashSet<String>>,
}

#[async_trait]
impl engine::ports::Channels for Channels {
    async fn deliver(&self, delivery: &Delivery) -> Option<Receipt> {
        let channel = &delivery.to.channel;
        let hangs = || format!("{channel} hangs");
        if self.hung.lock().contains(channel) && self.is_silent(channel).await {
            return Some(Receipt::Unreachable { reason: hangs() });
        }
        self.hung.lock().remove(channel);
        let receipt = tokio::select! {
            receipt = self.send(delivery) => receipt,
            () = self.silent_for_too_long(channel), if !delivery.to.is_terminal() => {
                self.hung.lock().insert(channel.clone());
                Some(Receipt::Unknown { reason: hangs() })
            }
        };
        if !delivery.files.is_empty() {
            self.files.sweep_soon();
        }
        receipt
    }

    async fn show(&self, live: Live) {
        // Progress is of no use later, so none is buffered.
        if self.services.bus.is_connected()
            && let Err(error) = self.services.bus.publish(&live.to.channel, &live).await
        {
            tracing::debug!(%error, "a note of progress was lost");
        }
    }
}

impl Channels {
    pub(crate) fn new(services: Arc<Services>, files: Arc<Files>, config: config::Source) -> Self {
        Self { services, files, config, hung: Mutex::default() }
    }

    async fn send(&self, delivery: &Delivery) -> Option<Receipt> {
        let channel = &delivery.to.channel;
        let limit = if delivery.to.is_terminal() { TERMINAL_TIMEOUT } else { Delivery::TIMEOUT };
        match self.services.ask(channel, delivery, limit).await {
            Some(Ok(receipt)) => Some(receipt),
            Some(Err(Error::Absent(_))) => None,
            Some(Err(error @ Error::TooLarge(_))) => Some(Receipt::Refused { reason: error.to_string() }),
            Some(Err(error)) => Some(Receipt::Unknown { reason: error.to_string() }),
            None => Some(Receipt::Unknown { reason: format!("{channel} went away during a send") }),
        }
    }

    /// A slow send does not count: the channel answers for its health meanwhile.
    async fn silent_for_too_long(&self, channel: &str) {
        let limit = self.config.current().borrow().settings.delivery.failover_after.max(LEAST_SILENCE);
        let mut heard = Instant::now();
        while heard.elapsed() < limit {
            tokio::time::sleep(CHECK_EVERY).await;
            if !self.is_silent(channel).await {
                heard = Instant::now();
            }
        }
    }

    async fn is_silent(&self, channel: &str) -> bool {
        matches!(self.services.bus.request(channel, &GetHealth {}).await, Err(Error::TimedOut(_)))
    }
}
