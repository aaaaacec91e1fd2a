//! The DevTools protocol, over a launched Chromium's pipe or an attached one's WebSocket.
//!
//! chromiumoxide's `Browser` and `Page` are not used: they need a debugging port, which any local program could open,
//! and they do not reach into frames of other processes. Replies and events are handed over in the order of arrival.
//!
//! Commands, replies and events are chromiumoxide's generated types. Those fail to parse when a value is not in the
//! revision of the protocol that they were made from, so a message that differs among Chromiums is read as JSON.

mod event;
mod transport;

use std::{collections::HashMap, time::Duration};

use chromiumoxide::{
    Command, Connection,
    cdp::browser_protocol::target::EventDetachedFromTarget,
    error::CdpError,
    types::{CallId, Message, MethodId},
};
use serde_json::{Value, json};
use tokio::{
    process::{ChildStdin, ChildStdout},
    sync::{mpsc, oneshot},
};
use tokio_util::sync::CancellationToken;

pub(crate) use self::event::{BROWSER, Event};
use self::transport::Transport;

const CALL_TIMEOUT: Duration = Duration::from_secs(45);

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("The browser stopped.")]
    Closed,
    #[error("The page does not respond. Wait, or close its tab.")]
    Silent,
    #[error("The browser refused: {}.", .0.message)]
    Refused(chromiumoxide::types::Error),
    /// The parser's own message is left out, as it may quote a page.
    #[error("The browser's reply to {0} cannot be read. Its version may be too new or too old.")]
    Unreadable(MethodId),
}

/// A field that should be a string, or nothing.
pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A field that should be a list, or nothing.
pub(crate) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

type Answer = Box<dyn FnOnce(Result<Value, Error>) + Send>;
type Listener = Box<dyn FnMut(&Event) -> bool + Send>;

enum Order {
    Call { session: String, method: String, params: Value, answer: Answer },
    Listen(Listener),
}

/// Cheap to clone.
#[derive(Clone)]
pub(crate) struct Cdp {
    orders: mpsc::UnboundedSender<Order>,
    /// Cancelled when the connection ends, and ends it when cancelled.
    pub(crate) closed: CancellationToken,
}

impl Cdp {
    pub(crate) fn over_pipe(input: ChildStdin, output: ChildStdout) -> Self {
        Self::start(Transport::pipe(input, output))
    }

    pub(crate) async fn over_socket(url: &str) -> Result<Self, CdpError> {
        Ok(Self::start(Transport::Socket(Box::new(Connection::connect(url).await?))))
    }

    fn start(transport: Transport) -> Self {
        let (orders, taken) = mpsc::unbounded_channel();
        let closed = CancellationToken::new();
        let ending = closed.clone().drop_guard();
        tokio::spawn(closed.clone().run_until_cancelled_owned(async move {
            pump(transport, taken).await;
            drop(ending);
        }));
        Self { orders, closed }
    }

    pub(crate) async fn call<C: Command>(&self, session: &str, command: C) -> Result<C::Response, Error> {
        let method = command.identifier();
        C::response_from_value(self.call_for_json(session, command).await?).map_err(|_| Error::Unreadable(method))
    }

    pub(crate) async fn call_for_json(&self, session: &str, command: impl Command) -> Result<Value, Error> {
        self.call_by_name(session, &command.identifier(), json!(command)).await
    }

    pub(crate) async fn call_by_name(&self, session: &str, method: &str, params: Value) -> Result<Value, Error> {
        let (answer, answered) = oneshot::channel();
        self.submit(session, method, params, |result| drop(answer.send(result)));
        tokio::time::timeout(CALL_TIMEOUT, answered).await.map_err(|_| Error::Silent)?.map_err(|_| Error::Closed)?
    }

    /// For a command whose target may be gone by now.
    pub(crate) fn tell(&self, session: &str, command: impl Command) {
        self.submit(session, &command.identifier(), json!(command), drop);
    }

    /// `answer` is dropped if the connection ends first.
    pub(crate) fn submit(
        &self,
        session: &str,
        method: &str,
        params: Value,
        answer: impl FnOnce(Result<Value, Error>) + Send + 'static,
    ) {
        let call = Order::Call { session: session.into(), method: method.into(), params, answer: Box::new(answer) };
        self.orders.send(call).ok();
    }

    /// `listener` sees every event, until it returns false.
    pub(crate) fn listen(&self, listener: impl FnMut(&Event) -> bool + Send + 'static) {
        self.orders.send(Order::Listen(Box::new(listener))).ok();
    }
}

async fn pump(mut transport: Transport, mut orders: mpsc::UnboundedReceiver<Order>) -> Option<()> {
    let mut waiting = HashMap::<CallId, (String, Answer)>::new();
    let mut listeners = Vec::<Listener>::new();
    loop {
        tokio::select! {
            biased;
            order = orders.recv() => match order? {
                Order::Listen(listener) => listeners.push(listener),
                Order::Call { session, method, params, answer } => {
                    waiting.insert(transport.send(&session, method, params).await?, (session, answer));
                }
            },
            message = transport.receive() => match message? {
                Message::Response(response) => {
                    if let Some((_, answer)) = waiting.remove(&response.id) {
                        answer(response.error.map_or(Ok(response.result.unwrap_or_default()), |e| Err(Error::Refused(e))));
                    }
                }
                Message::Event(event) => {
                    listeners.retain_mut(|listener| listener(&event));
                    if let Some(detached) = event.parse::<EventDetachedFromTarget>() {
                        // Chromium never answers these.
                        for (_, (_, answer)) in waiting.extract_if(|_, (session, _)| session == detached.session_id.inner()) {
                            let message = "the page is gone".into();
                            answer(Err(Error::Refused(chromiumoxide::types::Error { code: -32001, message })));
                        }
                    }
                }
            },
        }
    }
}
