//! Takes arrivals from JetStream, and acknowledges each once the journal has it.

use std::time::Duration;

use bus::Taken;
use engine::Engine;
use service::Service;
use tracing::Instrument;

const RETRY: Duration = Duration::from_millis(500);

pub(crate) async fn take_arrivals(service: &Service, engine: &Engine) {
    loop {
        let mut reconnects = service.bus.reconnects();
        let opened = tokio::select! {
            opened = service.bus.open_inbox() => opened,
            _ = reconnects.changed() => continue,
        };
        service.pulse.problem("inbox", opened.as_ref().err().map(|error| format!("cannot open the inbox: {error}")));
        let Ok(mut inbox) = opened else {
            tokio::time::sleep(RETRY).await;
            continue;
        };
        service.pulse.ready();
        loop {
            // After a reconnect, what follows a gap must not be taken before what fell into it.
            let taken = tokio::select! {
                biased;
                _ = reconnects.changed() => None,
                taken = inbox.next() => taken,
            };
            let Some(taken) = taken else { break };
            take(engine, taken).await;
        }
    }
}

async fn take(engine: &Engine, taken: Taken) {
    let span = tracing::info_span!("admit", source = taken.source, otel.kind = "consumer");
    bus::trace::adopt(&span, taken.trace.as_deref());
    let durable = engine.admit(&taken.source, taken.arrival.clone()).instrument(span).await;
    tokio::spawn(async move {
        durable.await;
        taken.acknowledge().await;
    });
}
