//! The tools of MCP servers, offered to the agent as if they were built in.
//!
//! Each server has a task of its own that keeps it connected, so one that is dead, hung or noisy affects no other.

mod catalog;
mod connection;
mod digest;
mod hub;
mod oauth;
mod output;
mod resources;
mod server;
mod store;
mod transport;

use std::{sync::Arc, time::Duration};

use bus::{
    mcp::{BeginLogin, FinishLogin, ListServers, Logout},
    slices::McpTransport,
};
use service::{Provider, Service};

use crate::{hub::Hub, store::Store, transport::http};

/// How long the first announcement waits for servers whose tools are not known from an earlier run.
const FIRST_LIST_PATIENCE: Duration = Duration::from_secs(12);

pub fn main() -> std::process::ExitCode {
    service::run(bus::names::MCP, serve)
}

/// For `doctor`: what would fail before the server is even started or called.
pub fn check(transport: &McpTransport) -> anyhow::Result<()> {
    match transport {
        McpTransport::Stdio { cwd, .. } => transport::stdio::folder(cwd.as_deref()).map(drop),
        McpTransport::StreamableHttp { url, headers } | McpTransport::Sse { url, headers } => {
            http::client(&http::parse(url)?, headers).map(drop)
        }
    }
}

async fn serve(service: Service) -> anyhow::Result<()> {
    let mut config = service.config::<bus::slices::Mcp>().await?;
    let hub = Arc::new(Hub::new(service.clone(), Store::open(&service.state).await?));
    service::db::tell_of_loss(&service, store::DATABASE);
    let first = config.borrow_and_update().clone();
    hub.apply(&first).await;
    answer_commands(&service, &hub).await?;
    let known = hub.settle(FIRST_LIST_PATIENCE, |status| status.listing.is_some());
    service.stopping.run_until_cancelled(known).await;
    hub.publish();
    let provider = Provider::new(hub.clone()).offering(hub.offers());
    let provider = provider.other_tools(async |hub: Arc<Hub>, call| hub.call(call).await);
    let outcome = tokio::select! {
        outcome = provider.serve(service) => outcome,
        () = hub.follow(config) => Ok(()),
    };
    hub.stop().await;
    outcome
}

async fn answer_commands(service: &Service, hub: &Arc<Hub>) -> Result<(), bus::Error> {
    answer(service, hub, async |hub: Arc<Hub>, ListServers {}| Ok(hub.list().await)).await?;
    answer(service, hub, async |hub: Arc<Hub>, request: BeginLogin| {
        hub.server(&request.server)?.begin_login(request).await
    })
    .await?;
    answer(service, hub, async |hub: Arc<Hub>, FinishLogin { server, callback }| {
        hub.server(&server)?.finish_login(&callback).await
    })
    .await?;
    answer(service, hub, async |hub: Arc<Hub>, Logout { server }| hub.server(&server)?.logout().await).await
}

async fn answer<R: bus::Request, F: Future<Output = anyhow::Result<R::Reply>> + Send + 'static>(
    service: &Service,
    hub: &Arc<Hub>,
    handler: impl Fn(Arc<Hub>, R) -> F + Send + 'static,
) -> Result<(), bus::Error> {
    let hub = hub.clone();
    let reply = move |request, _| {
        let work = handler(hub.clone(), request);
        async move { work.await.map_err(|error| format!("{error:#}")) }
    };
    service.bus.serve(reply).await
}
