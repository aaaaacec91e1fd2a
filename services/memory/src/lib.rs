//! Notes, their search and automatic recall.

mod admin;
mod audience;
mod embedder;
mod events;
mod language;
mod markdown;
mod recall;
mod search;
mod store;
#[cfg(test)]
mod tests;
mod tools;

use std::sync::Arc;

use bus::slices;
use service::{Provider, Service};
use tokio::sync::watch;

use crate::{embedder::Embedder, store::Store};

pub fn main() -> std::process::ExitCode {
    service::run("memory", serve)
}

async fn serve(service: Service) -> anyhow::Result<()> {
    let (store, config) = tokio::try_join!(Store::open(&service.state), service.config())?;
    let memory = Arc::new(Memory { store, config, embedder: Embedder::default() });
    admin::serve(&service, &memory).await?;
    service::db::tell_of_loss(&service, store::DATABASE);
    if !service.private {
        let memory = memory.clone();
        tokio::spawn(async move { memory.store.check_index().await });
    }
    tokio::spawn(embedder::keep_up(memory.clone(), service.pulse.clone()));
    let provider = Provider::new(memory.clone())
        .tool::<tools::Save>()
        .tool::<tools::Search>()
        .tool::<tools::Forget>()
        .notes(async |memory, request| memory.recall(&request.scope, &request.text).await)
        .events(&["message", "noteFile"], async |memory, events| memory.take(events).await);
    provider.serve(service).await?;
    memory.store.close().await;
    Ok(())
}

struct Memory {
    store: Store,
    config: watch::Receiver<Arc<slices::Memory>>,
    embedder: Embedder,
}

impl Memory {
    fn config(&self) -> Arc<slices::Memory> {
        self.config.borrow().clone()
    }

    fn zone(&self) -> chrono_tz::Tz {
        self.config.borrow().timezone.parse().unwrap_or_default()
    }
}
