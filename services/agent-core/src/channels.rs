//! Hands deliveries and signs of life to the channels.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use bus::{Error, Request, names::CORE};
use domain::outbound::{Delivery, Live, Receipt};

use crate::services::Services;

/// A terminal only has to print.
const TERMINAL_TIMEOUT: Duration = Duration::from_secs(15);

pub(crate) struct Channels(pub(crate) Arc<Services>);

#[async_trait]
impl engine::ports::Channels for Channels {
    async fn deliver(&self, delivery: &Delivery) -> Option<Receipt> {
        if delivery.files.is_empty() || delivery.to.is_terminal() {
            return self.send(delivery).await;
        }
        let unreachable = |error: Error| Some(Receipt::Unreachable { reason: error.to_string() });
        self.send_with_files(delivery).await.unwrap_or_else(unreachable)
    }

    async fn show(&self, live: Live) {
        // A sign is of no use later, so none is buffered.
        if self.0.bus.is_connected()
            && let Err(error) = self.0.bus.publish(&live.to.channel, &live).await
        {
            tracing::debug!(%error, "a sign of life was lost");
        }
    }
}

impl Channels {
    async fn send(&self, delivery: &Delivery) -> Option<Receipt> {
        let channel = &delivery.to.channel;
        let limit = if delivery.to.is_terminal() { TERMINAL_TIMEOUT } else { Delivery::TIMEOUT };
        match self.0.ask(channel, delivery, limit).await {
            Some(Ok(receipt)) => Some(receipt),
            Some(Err(Error::Absent(_))) => None,
            Some(Err(error @ Error::TooLarge(_))) => Some(Receipt::Refused { reason: error.to_string() }),
            Some(Err(error)) => Some(Receipt::Unknown { reason: error.to_string() }),
            None => Some(Receipt::Unknown { reason: format!("{channel} went away during a send") }),
        }
    }

    async fn send_with_files(&self, delivery: &Delivery) -> Result<Option<Receipt>, Error> {
        let ours = self.0.bus.bucket_of(CORE).await?;
        let theirs = self.0.bus.bucket_of(&delivery.to.channel).await?;
        let mut copy = delivery.clone();
        for file in &mut copy.files {
            match ours.copy_to(&theirs, file).await {
                Ok(copied) => *file = copied,
                // The channel will not find it either, and tells the person so.
                Err(Error::Refused(_)) => {}
                Err(error) => return Err(error),
            }
        }
        let receipt = self.send(&copy).await;
        // With no answer, the channel may still be reading them.
        if !matches!(receipt, Some(Receipt::Unknown { .. })) {
            theirs.discard(&copy.files).await;
        }
        Ok(receipt)
    }
}
