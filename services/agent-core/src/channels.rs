//! Hands deliveries and signs of life to the channels.

use std::time::Duration;

use async_trait::async_trait;
use bus::{Bus, Error, lifecycle::GetHealth};
use domain::outbound::{Delivery, Live, Receipt};

/// How often a channel that is slow to answer is checked for having died.
const CHECK_EVERY: Duration = Duration::from_secs(1);
/// A terminal only has to print.
const TERMINAL_TIMEOUT: Duration = Duration::from_secs(15);

pub(crate) struct Channels(pub(crate) Bus);

#[async_trait]
impl engine::ports::Channels for Channels {
    async fn deliver(&self, delivery: &Delivery) -> Option<Receipt> {
        let (bus, channel) = (&self.0, &delivery.to.channel);
        let limit = if delivery.to.is_terminal() { TERMINAL_TIMEOUT } else { <Delivery as bus::Request>::TIMEOUT };
        let answer = tokio::select! {
            biased;
            answer = bus.request_within(channel, delivery, limit) => answer,
            () = gone(bus, channel) => Err(Error::Transport(format!("{channel} went away during a send"))),
        };
        match answer {
            Ok(receipt) => Some(receipt),
            Err(Error::Absent(_)) => None,
            Err(error @ Error::TooLarge(_)) => Some(Receipt::Refused { reason: error.to_string() }),
            Err(error) => Some(Receipt::Unknown { reason: error.to_string() }),
        }
    }

    async fn show(&self, live: Live) {
        // A sign is of no use later, so none is buffered.
        if self.0.is_connected()
            && let Err(error) = self.0.publish(&live.to.channel, &live).await
        {
            tracing::debug!(%error, "a sign of life was lost");
        }
    }
}

/// Resolves when a request just sent to `service` can no longer be answered, so that nobody waits out its time limit.
pub(crate) async fn gone(bus: &Bus, service: &str) {
    let (sent, mut reconnects, mut has_health) =
        (std::time::Instant::now(), bus.reconnects(), bus::names::BUILT_IN.contains(&service));
    let died = async {
        loop {
            tokio::time::sleep(CHECK_EVERY).await;
            if service == bus::names::CLI {
                continue;
            }
            // Ages are compared, because the service may run on a host with another clock.
            let waited = sent.elapsed();
            match bus.request(service, &GetHealth {}).await {
                Ok(health) if health.uptime < waited => return,
                Ok(_) => has_health = true,
                Err(Error::Absent(_)) if has_health => return,
                Err(_) => {}
            }
        }
    };
    tokio::select! {
        () = died => {}
        // The reply may have been buffered through the gap.
        _ = reconnects.changed() => tokio::time::sleep(CHECK_EVERY * 2).await,
    }
}
