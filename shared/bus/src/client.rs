//! The typed client.

use std::{marker::PhantomData, sync::Arc, time::Duration};

use async_nats::{ConnectOptions, Event, RequestErrorKind, Subject};
use futures::StreamExt;
use rustls::pki_types::{CertificateDer, pem::PemObject};
use tokio::sync::watch;
use tracing::Instrument;

use crate::{
    Error, Message, Request,
    join::Join,
    wire::{self, Answer},
};

/// Cheap to clone. It reconnects for ever, and subscriptions survive that.
#[derive(Clone)]
pub struct Bus {
    pub(crate) nats: async_nats::Client,
    pub(crate) join: Arc<Join>,
    connections: watch::Receiver<u64>,
}

impl Bus {
    /// Waits until the bus accepts this process, however long that takes.
    pub async fn connect(join: Join) -> Result<Self, Error> {
        let (count, mut connections) = watch::channel(0);
        let mut options = ConnectOptions::with_user_and_password(join.name.clone(), join.password.expose().into())
            .name(&join.name)
            .custom_inbox_prefix(crate::access::reply_prefix(&join.name))
            .ignore_discovered_servers()
            // Longer than the core's round of health checks, which then spares a bus at rest these pings.
            .ping_interval(Duration::from_secs(12))
            .retry_on_initial_connect()
            .reconnect_delay_callback(reconnect_delay)
            .event_callback(move |event| {
                report(&event, *count.borrow());
                if matches!(event, Event::Connected) {
                    count.send_modify(|count| *count += 1);
                }
                async {}
            });
        if let Some(ca) = &join.ca {
            options = options.require_tls(true).tls_client_config(trusting(ca)?);
        }
        let nats = options.connect(&join.url).await.map_err(Error::transport)?;
        connections.wait_for(|&count| count > 0).await.map_err(Error::transport)?;
        Ok(Self { nats, join: Arc::new(join), connections })
    }

    pub fn name(&self) -> &str {
        &self.join.name
    }

    pub fn is_connected(&self) -> bool {
        self.nats.connection_state() == async_nats::connection::State::Connected
    }

    /// Changes with each later reconnect. What was in flight at that moment may be lost.
    pub fn reconnects(&self) -> watch::Receiver<u64> {
        let mut connections = self.connections.clone();
        connections.mark_unchanged();
        connections
    }

    pub async fn request<R: Request>(&self, to: &str, request: &R) -> Result<R::Reply, Error> {
        self.request_within(to, request, R::TIMEOUT).await
    }

    pub async fn request_within<R: Request>(&self, to: &str, request: &R, limit: Duration) -> Result<R::Reply, Error> {
        // A buffered request would go out after its caller had given up.
        if !self.is_connected() {
            return Err(Error::Absent("the bus".into()));
        }
        let sealed = wire::seal(&self.join, to, request)?;
        let request = async_nats::Request::new().headers(sealed.headers).payload(sealed.payload).timeout(Some(limit));
        let reply = self.nats.send_request(sealed.subject, request).await.map_err(|error| match error.kind() {
            RequestErrorKind::NoResponders => Error::Absent(to.into()),
            RequestErrorKind::TimedOut => Error::TimedOut(to.into()),
            _ => Error::transport(error),
        })?;
        match wire::decode(&reply.payload).map_err(|cause| Error::Transport(format!("{to}'s reply: {cause}")))? {
            Answer::Ok(reply) => Ok(reply),
            Answer::Error(reason) => Err(Error::Refused(reason)),
        }
    }

    /// Sends with no confirmation.
    pub async fn publish<M: Message>(&self, to: &str, message: &M) -> Result<(), Error> {
        let sealed = wire::seal(&self.join, to, message)?;
        self.nats.publish_with_headers(sealed.subject, sealed.headers, sealed.payload).await.map_err(Error::transport)
    }

    /// Returns once everything sent so far has left this process.
    pub async fn flush(&self) -> Result<(), Error> {
        self.nats.flush().await.map_err(Error::transport)
    }

    /// This process's messages of one type, for every account.
    pub async fn subscribe<M: Message>(&self) -> Result<Subscription<M>, Error> {
        self.subscribe_account("*").await
    }

    /// When two processes listen for the same thing, only one of them gets each message.
    pub async fn subscribe_account<M: Message>(&self, account: &str) -> Result<Subscription<M>, Error> {
        let subject = wire::subject::<M>("*", self.name(), account);
        let messages = self.nats.queue_subscribe(subject, self.name().into()).await.map_err(Error::transport)?;
        Ok(Subscription { bus: self.clone(), messages, kind: PhantomData })
    }

    /// Answers each request in a task of its own, within the sender's trace, for as long as the process runs.
    /// The handler gets the request and its proven sender; an `Err` reaches the sender as [`Error::Refused`].
    pub async fn serve<R, F>(&self, handler: impl Fn(R, String) -> F + Send + 'static) -> Result<(), Error>
    where
        R: Request,
        F: Future<Output = Result<R::Reply, String>> + Send + 'static,
    {
        let mut requests = self.subscribe::<R>().await?;
        tokio::spawn(async move {
            while let Some(Received { sender, body, trace, responder }) = requests.next().await {
                // Untraced requests, such as health checks, would each start a trace of their own.
                let span = trace.as_ref().map_or_else(tracing::Span::none, |_| {
                    tracing::info_span!("serve", otel.name = format!("serve {}", R::SUBJECT), otel.kind = "server")
                });
                crate::trace::adopt(&span, trace.as_deref());
                let work = domain::panics::contain(handler(body, sender).instrument(span));
                tokio::spawn(async move {
                    responder.reply(work.await.unwrap_or_else(|| Err("the service failed; see its log".into()))).await;
                });
            }
        });
        Ok(())
    }
}

pub struct Subscription<M> {
    bus: Bus,
    messages: async_nats::Subscriber,
    kind: PhantomData<fn() -> M>,
}

pub struct Received<M> {
    pub sender: String,
    pub body: M,
    /// For [`crate::trace::adopt`].
    pub trace: Option<String>,
    pub responder: Responder<M>,
}

pub struct Responder<M> {
    nats: async_nats::Client,
    to: Option<Subject>,
    kind: PhantomData<fn() -> M>,
}

impl<M: Message> Subscription<M> {
    /// The next message that proves its sender. The others are logged and told why.
    pub async fn next(&mut self) -> Option<Received<M>> {
        loop {
            let message = self.messages.next().await?;
            let responder = Responder { nats: self.bus.nats.clone(), to: message.reply.clone(), kind: PhantomData };
            match wire::open(&self.bus.join, &message) {
                Ok(wire::Opened { sender, body, trace }) => return Some(Received { sender, body, trace, responder }),
                Err(reason) => {
                    tracing::warn!(subject = %message.subject, reason, "refused a bus message");
                    responder.send(Answer::<()>::Error(reason)).await;
                }
            }
        }
    }
}

impl<R: Request> Responder<R> {
    pub async fn reply(self, result: Result<R::Reply, String>) {
        self.send(result.map_or_else(Answer::Error, Answer::Ok)).await;
    }
}

impl<M> Responder<M> {
    async fn send(self, answer: Answer<impl serde::Serialize>) {
        let Some(to) = self.to else { return };
        let payload = wire::encode(&answer).or_else(|error| wire::encode(&Answer::<()>::Error(error.to_string())));
        if let Err(error) = self.nats.publish(to, payload.unwrap_or_default()).await {
            tracing::warn!(%error, "could not send a reply");
        }
    }
}

/// Eager at first, because services start together with the bus.
fn reconnect_delay(attempts: usize) -> Duration {
    Duration::from_millis(match attempts {
        0..=1 => 0,
        2..=40 => 5,
        41..=80 => 100,
        _ => 1000,
    })
}

fn report(event: &Event, connections: u64) {
    match event {
        Event::Connected if connections > 0 => tracing::info!("rejoined the bus"),
        Event::Disconnected => tracing::warn!("lost the bus; reconnecting"),
        // A denied subject shows as a time-out everywhere else.
        Event::ServerError(_) | Event::SlowConsumer(_) => tracing::warn!(%event, "the bus complains"),
        _ => tracing::debug!(%event),
    }
}

#[allow(deprecated, reason = "the process has installed its one crypto provider")]
fn trusting(ca: &str) -> Result<rustls::ClientConfig, Error> {
    let mut roots = rustls::RootCertStore::empty();
    for certificate in CertificateDer::pem_slice_iter(ca.as_bytes()) {
        roots.add(certificate.map_err(Error::transport)?).map_err(Error::transport)?;
    }
    Ok(rustls::ClientConfig::builder().with_root_certificates(roots).with_no_client_auth())
}
