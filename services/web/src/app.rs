//! What every request can reach.

use std::{sync::Arc, time::Duration};

use bus::{Request, names::CORE, slices::Web};
use domain::{
    address::TERMINAL_PEER,
    inbound::{Arrival, Attachment, Inbound, Peer, PeerKind},
};
use service::Service;
use tokio::sync::watch;

use crate::{
    door::HookCalls,
    files::Files,
    gate::{Attempts, SpentTickets},
    pages::Doctor,
    scrollback::Scrollback,
};

/// A core that is restarting is back within this.
const SUBMIT_TIMEOUT: Duration = Duration::from_secs(15);

pub(crate) struct App {
    pub(crate) service: Service,
    pub(crate) configs: watch::Receiver<Arc<Web>>,
    pub(crate) attempts: Attempts,
    pub(crate) hook_calls: HookCalls,
    pub(crate) spent: SpentTickets,
    pub(crate) scrollback: Scrollback,
    pub(crate) files: Files,
    pub(crate) doctor: Doctor,
}

impl App {
    pub(crate) fn new(configs: watch::Receiver<Arc<Web>>, service: Service) -> Self {
        Self {
            attempts: Attempts::default(),
            hook_calls: HookCalls::default(),
            spent: SpentTickets::open(&service.state),
            scrollback: Scrollback::default(),
            files: Files::new(&service.state),
            doctor: Doctor::default(),
            configs,
            service,
        }
    }

    pub(crate) fn config(&self) -> Arc<Web> {
        self.configs.borrow().clone()
    }

    pub(crate) async fn ask<R: Request>(&self, service: &str, request: &R) -> Result<R::Reply, bus::Error> {
        self.service.bus.request(service, request).await
    }

    pub(crate) async fn ask_core<R: Request>(&self, request: &R) -> Result<R::Reply, bus::Error> {
        self.ask(CORE, request).await
    }

    /// Hands a file to the core, for a message that is about to name it.
    pub(crate) async fn attach(&self, name: String, mime: String, bytes: &[u8]) -> Result<Attachment, bus::Error> {
        let stored = self.service.bus.put_file(&name, &mime, bytes).await?;
        Ok(Attachment { name, mime, size: Some(stored.size), stored: Some(stored), ..Attachment::default() })
    }

    /// Returns once the core's journal has it.
    pub(crate) async fn submit(&self, arrival: Arrival) -> Result<(), bus::Error> {
        let taken = tokio::time::timeout(SUBMIT_TIMEOUT, self.service.bus.submit(&arrival)).await;
        taken.unwrap_or_else(|_| Err(bus::Error::TimedOut(CORE.into())))
    }
}

/// An empty message of the owner's, whose answer comes to `account`.
pub(crate) fn message(account: &str) -> Inbound {
    Inbound {
        id: bus::join::random_id(),
        account: account.into(),
        chat: Peer { kind: PeerKind::Direct, id: TERMINAL_PEER.into() },
        sender: TERMINAL_PEER.into(),
        ..Inbound::default()
    }
}
