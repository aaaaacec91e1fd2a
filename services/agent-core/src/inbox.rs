//! Takes arrivals from their senders, and acknowledges each once the journal has it.

use std::sync::Arc;

use bus::{OldStreams, Taken};
use engine::Engine;
use service::Service;
use tokio::sync::Semaphore;
use tracing::Instrument;

/// While the disk is slow or full, no more than this is held in memory. The rest waits with its senders.
const MAX_UNWRITTEN: usize = 512;

pub(crate) async fn take_arrivals(service: &Service, engine: &Engine, old: OldStreams) -> anyhow::Result<()> {
    // First, so that nothing falls between the old stream's last message and its deletion.
    let mut inbox = service.bus.open_inbox().await?;
    old.move_arrivals(async |source, arrival| engine.admit(source, arrival).await.await).await?;
    service.pulse.ready();
    let unwritten = Arc::new(Semaphore::new(MAX_UNWRITTEN));
    loop {
        let Some(Taken { source, arrivals, trace, acknowledgement }) = inbox.next().await else { return Ok(()) };
        // Its sender repeats it. One with no arrivals only asks whether the core is there.
        let place = unwritten.clone().try_acquire_owned();
        if place.is_err() && !arrivals.is_empty() {
            continue;
        }
        let mut last = None;
        for arrival in arrivals {
            let span = tracing::info_span!("admit", source, otel.kind = "consumer");
            bus::trace::adopt(&span, trace.as_deref());
            last = Some(engine.admit(&source, arrival).instrument(span).await);
        }
        tokio::spawn(async move {
            // Commits are written in order.
            if let Some(durable) = last {
                durable.await;
            }
            acknowledgement.send().await;
            drop(place);
        });
    }
}
