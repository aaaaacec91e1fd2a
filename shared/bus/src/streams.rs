//! Reads what format 1 kept in JetStream: arrivals that the core had not taken, and the files that waited.

use async_nats::jetstream::{self, stream::LastRawMessageErrorKind};
use domain::inbound::Arrival;
use futures::TryStreamExt;
use tokio::io::AsyncReadExt;

use crate::{Bus, Error, wire};

const INBOX: &str = "INBOX";
const BUCKET: &str = "files";

/// Each is deleted only once its content is safe elsewhere, so a crash only repeats the move.
pub struct OldStreams {
    bus: Bus,
    jetstream: jetstream::Context,
    names: Vec<String>,
}

impl OldStreams {
    /// A server with no JetStream has none.
    pub async fn find(bus: &Bus) -> Self {
        let jetstream = jetstream::new(bus.nats.clone());
        let mut reconnects = bus.reconnects();
        let names = loop {
            tokio::select! {
                names = jetstream.stream_names().try_collect() => break names,
                Ok(()) = reconnects.changed() => {}
            }
        };
        let names = names.inspect_err(|error| tracing::info!(%error, "JetStream lists no streams"));
        Self { bus: bus.clone(), jetstream, names: names.unwrap_or_default() }
    }

    pub async fn move_files(&self, keep: impl AsyncFn(&str, Vec<u8>) -> Result<(), Error>) -> Result<(), Error> {
        if !self.names.contains(&format!("OBJ_{BUCKET}")) {
            return Ok(());
        }
        let store = self.jetstream.get_object_store(BUCKET).await.map_err(Error::transport)?;
        let listed = store.list().await.map_err(Error::transport)?;
        for info in listed.try_collect::<Vec<_>>().await.map_err(Error::transport)? {
            let mut bytes = Vec::new();
            let read = async {
                let mut object = store.get(&info.name).await.map_err(Error::transport)?;
                object.read_to_end(&mut bytes).await.map_err(Error::transport)
            };
            // One whose parts have expired never ends.
            match tokio::time::timeout(std::time::Duration::from_secs(20), read).await {
                Ok(Ok(_)) => keep(&info.name, bytes).await?,
                _ => tracing::warn!(object = info.name, "a file on the bus is not whole, and is left behind"),
            }
        }
        self.jetstream.delete_object_store(BUCKET).await.map_err(Error::transport)
    }

    /// `journal` gets each with its source, the oldest first.
    pub async fn move_arrivals(&self, journal: impl AsyncFn(&str, Arrival)) -> Result<(), Error> {
        if !self.names.iter().any(|name| name == INBOX) {
            return Ok(());
        }
        let stream = self.jetstream.get_stream(INBOX).await.map_err(Error::transport)?;
        let state = &stream.cached_info().state;
        for sequence in state.first_sequence.max(1)..=state.last_sequence {
            let stored = match stream.get_raw_message(sequence).await {
                Err(error) if error.kind() == LastRawMessageErrorKind::NoMessageFound => continue,
                stored => stored.map_err(Error::transport)?,
            };
            let message = async_nats::Message {
                subject: stored.subject,
                payload: stored.payload,
                headers: Some(stored.headers),
                reply: None,
                status: None,
                description: None,
                length: 0,
            };
            match wire::open(&self.bus.join, &message) {
                Ok(wire::Opened { sender, body, .. }) => journal(&sender, body).await,
                Err(reason) => tracing::warn!(subject = %message.subject, reason, "discarded an inbox message"),
            }
        }
        self.jetstream.delete_stream(INBOX).await.map(drop).map_err(Error::transport)
    }
}
