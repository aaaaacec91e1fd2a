//! The ways to a server. Streamable HTTP is rmcp's own; the other two are a [`Duplex`].

pub(crate) mod http;
pub(crate) mod oauth_client;
pub(crate) mod sessions;
pub(crate) mod sse;
pub(crate) mod stdio;

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use futures::{StreamExt, future::BoxFuture, stream::BoxStream};
use rmcp::{
    RoleClient,
    model::{ClientJsonRpcMessage, ServerJsonRpcMessage},
    transport::Transport,
};

pub(crate) const MAX_MESSAGE_BYTES: usize = 16 << 20;

/// Whether a message past the limit ended the session, which rmcp sees only as closed.
#[derive(Clone, Default)]
pub(crate) struct Overflow(Arc<AtomicBool>);

impl Overflow {
    pub(crate) fn set(&self, happened: bool) {
        self.0.store(happened, Relaxed);
    }

    pub(crate) fn happened(&self) -> bool {
        self.0.load(Relaxed)
    }
}

/// A way to send one message's JSON, and the messages that come back.
pub(crate) struct Duplex {
    send: Box<dyn Fn(Vec<u8>) -> BoxFuture<'static, io::Result<()>> + Send>,
    incoming: BoxStream<'static, ServerJsonRpcMessage>,
}

impl Transport<RoleClient> for Duplex {
    type Error = io::Error;

    fn send(&mut self, message: ClientJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let sending = serde_json::to_vec(&message).map(&self.send);
        async move { sending?.await }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        self.incoming.next().await
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
