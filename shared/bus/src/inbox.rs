//! The durable queue into the core.

use async_nats::jetstream::{
    self,
    consumer::{AckPolicy, push},
    stream::{self, DiscardPolicy, RetentionPolicy},
};
use domain::inbound::Arrival;
use futures::StreamExt;

use crate::{Bus, Error, Message, names::CORE, wire};

const STREAM: &str = "INBOX";
const CONSUMER: &str = "core";
const MAX_BYTES: i64 = 256 << 20;

impl Message for Arrival {
    const SUBJECT: &'static str = "inbox.{from}.{account}";
    const SENDERS: &'static [&'static str] = &[];

    fn account(&self) -> &str {
        match self {
            Self::Message(message) => &message.account,
            Self::Wake(_) => "wake",
        }
    }
}

impl Bus {
    /// Returns once JetStream has stored the arrival. After an error, submit it again: the core ignores repeats.
    pub async fn submit(&self, arrival: &Arrival) -> Result<(), Error> {
        self.submit_all(std::slice::from_ref(arrival)).await
    }

    /// Like [`Self::submit`] for several, in order, in one round trip.
    pub async fn submit_all(&self, arrivals: &[Arrival]) -> Result<(), Error> {
        let mut stored = Vec::new();
        for arrival in arrivals {
            let wire::Sealed { subject, headers, payload } = wire::seal(&self.join, CORE, arrival)?;
            stored
                .push(self.jetstream.publish_with_headers(subject, headers, payload).await.map_err(Error::transport)?);
        }
        for confirmation in stored {
            confirmation.await.map_err(Error::transport)?;
        }
        Ok(())
    }

    /// Creates the inbox and the core's bucket where they are missing. Only the core and the CLI may.
    pub async fn ensure_streams(&self) -> Result<(), Error> {
        let config = stream::Config {
            name: STREAM.into(),
            subjects: vec!["inbox.>".into()],
            retention: RetentionPolicy::WorkQueue,
            // A full inbox refuses, so the messenger keeps the message.
            discard: DiscardPolicy::New,
            max_bytes: MAX_BYTES,
            ..stream::Config::default()
        };
        self.jetstream.get_or_create_stream(config).await.map_err(Error::transport)?;
        self.bucket_of(CORE).await.map(drop)
    }

    /// Starts from the oldest arrival that is not acknowledged. Open it again after each reconnect.
    ///
    /// The consumer is made anew, because an old one would hold back what it had handed out until a time-out,
    /// and let later messages overtake.
    pub async fn open_inbox(&self) -> Result<Inbox, Error> {
        self.ensure_streams().await?;
        let deliver_subject = self.nats.new_inbox();
        let messages = self.nats.subscribe(deliver_subject.clone()).await.map_err(Error::transport)?;
        // There is none at the first start; any other failure shows in the next call.
        let _ = self.jetstream.delete_consumer_from_stream(CONSUMER, STREAM).await;
        let config = push::Config {
            durable_name: Some(CONSUMER.into()),
            deliver_subject,
            ack_policy: AckPolicy::Explicit,
            max_ack_pending: 512,
            ..push::Config::default()
        };
        self.jetstream.create_consumer_on_stream(config, STREAM).await.map_err(Error::transport)?;
        Ok(Inbox { bus: self.clone(), messages })
    }
}

pub struct Inbox {
    bus: Bus,
    messages: async_nats::Subscriber,
}

/// An arrival that JetStream keeps until it is acknowledged.
pub struct Taken {
    pub source: String,
    pub arrival: Arrival,
    pub trace: Option<String>,
    message: jetstream::Message,
}

impl Inbox {
    pub async fn next(&mut self) -> Option<Taken> {
        loop {
            let message =
                jetstream::Message { message: self.messages.next().await?, context: self.bus.jetstream.clone() };
            match wire::open(&self.bus.join, &message) {
                Ok(wire::Opened { sender, body, trace }) => {
                    return Some(Taken { source: sender, arrival: body, trace, message });
                }
                Err(reason) => {
                    tracing::warn!(subject = %message.subject, reason, "discarded an inbox message");
                    acknowledge(&message).await;
                }
            }
        }
    }
}

impl Taken {
    pub async fn acknowledge(self) {
        acknowledge(&self.message).await;
    }
}

async fn acknowledge(message: &jetstream::Message) {
    if let Err(error) = message.ack().await {
        tracing::warn!(%error, "an inbox message was not acknowledged, and will come again");
    }
}
