//! Notes and their history, search, automatic recall, forgetting and tidying.

mod admin;
mod audience;
mod command;
mod core;
mod dates;
mod embedder;
mod events;
mod failures;
mod forgetting;
mod markdown;
mod notes;
mod recall;
mod search;
mod store;
#[cfg(test)]
mod tests;
mod tidy;
mod tools;

use std::sync::Arc;

use bus::slices;
use service::{Provider, Service};
use tokio::sync::watch;

use crate::{core::Core, embedder::Embedder, search::Reranker, store::Store};

pub fn main() -> std::process::ExitCode {
    service::run("memory", serve)
}

async fn serve(service: Service) -> anyhow::Result<()> {
    let (store, config) = tokio::try_join!(Store::open(&service.state), service.config())?;
    let (embedder, reranker) = (Embedder::default(), Reranker::new(service.pulse.clone()));
    let memory = Arc::new(Memory { store, config, embedder, reranker, core: Arc::new(service.bus.clone()) });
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
        .events(&["message", "noteFile", "sessionDeleted"], async |memory, events| memory.take(events).await);
    provider.serve(service).await?;
    memory.store.close().await;
    Ok(())
}

struct Memory {
    store: Store,
    config: watch::Receiver<Arc<slices::Memory>>,
    embedder: Embedder,
    reranker: Reranker,
    core: Arc<dyn Core>,
}

impl Memory {
    fn config(&self) -> Arc<slices::Memory> {
        self.config.borrow().clone()
    }

    fn zone(&self) -> domain::Zone {
        self.config.borrow().timezone.parse().unwrap_or_default()
    }
}
