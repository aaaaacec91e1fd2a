//! The crate's socket and its downloads, through the account's HTTP client and so through its proxy.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use channel::{
    Failure, http,
    socket::{self, Message, Stream},
};
use futures::{SinkExt, StreamExt, stream::SplitSink};
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;
use whatsapp_rust::wacore::net::{
    DisconnectReason, HttpClient, HttpRequest, HttpResponse, Transport, TransportEvent, TransportFactory,
    WHATSAPP_WEB_ORIGIN, WHATSAPP_WEB_WS_URL,
};

const FRAMES_AHEAD: usize = 64;
/// Encryption pads a file and signs it.
const MOST_BYTES: usize = bus::MAX_FILE_BYTES as usize + 1024;

#[derive(Clone)]
pub(crate) struct Network {
    client: http::Client,
    /// The crate tries again by itself, and tells nobody why.
    last_failure: Arc<Mutex<Option<Failure>>>,
}

impl Network {
    pub(crate) fn new(proxy: Option<&domain::Secret>) -> Result<Self, String> {
        Ok(Self { client: http::client(WHATSAPP_WEB_ORIGIN, proxy)?.0, last_failure: Arc::default() })
    }

    /// Of the latest request, if it failed.
    pub(crate) fn last_failure(&self) -> Option<Failure> {
        self.last_failure.lock().clone()
    }

    pub(crate) fn take_failure(&self) -> Option<Failure> {
        self.last_failure.lock().take()
    }

    fn noted<T>(&self, outcome: Result<T, Failure>) -> anyhow::Result<T> {
        *self.last_failure.lock() = outcome.as_ref().err().cloned();
        Ok(outcome?)
    }

    async fn exchange(&self, HttpRequest { url, method, headers, body }: HttpRequest) -> Result<HttpResponse, Failure> {
        let request = self.client.request(method.parse().unwrap_or_default(), url);
        let request = headers.into_iter().fold(request, |request, (name, value)| request.header(name, value));
        let request = match body {
            Some(body) => request.body(body),
            None => request.timeout(http::DOWNLOAD_TIMEOUT),
        };
        let response = request.send().await.map_err(http::failure)?;
        let status_code = response.status().as_u16();
        Ok(HttpResponse { status_code, body: http::read(response, MOST_BYTES, http::FILE_TOO_LARGE).await? })
    }

    async fn open(&self, url: &str) -> anyhow::Result<(Arc<dyn Transport>, async_channel::Receiver<TransportEvent>)> {
        let (sink, mut frames) = self.noted(socket::open(&self.client, url, Some(WHATSAPP_WEB_ORIGIN)).await)?.split();
        let (tell, events) = async_channel::bounded(FRAMES_AHEAD);
        tell.send(TransportEvent::Connected).await?;
        let reader = AbortOnDropHandle::new(tokio::spawn(async move {
            while let Some(Ok(frame)) = frames.next().await {
                if let Message::Binary(bytes) = frame
                    && tell.send(TransportEvent::DataReceived(bytes)).await.is_err()
                {
                    return;
                }
            }
            let _ = tell.send(TransportEvent::Disconnected(DisconnectReason::StreamEnded)).await;
        }));
        Ok((Arc::new(Wire { sink: sink.into(), reader }), events))
    }
}

#[async_trait]
impl HttpClient for Network {
    async fn execute(&self, request: HttpRequest) -> anyhow::Result<HttpResponse> {
        self.noted(self.exchange(request).await)
    }
}

#[async_trait]
impl TransportFactory for Network {
    async fn create_transport(&self) -> anyhow::Result<(Arc<dyn Transport>, async_channel::Receiver<TransportEvent>)> {
        self.open(WHATSAPP_WEB_WS_URL).await
    }
}

struct Wire {
    sink: tokio::sync::Mutex<SplitSink<Stream, Message>>,
    reader: AbortOnDropHandle<()>,
}

#[async_trait]
impl Transport for Wire {
    async fn send(&self, data: Bytes) -> anyhow::Result<()> {
        let sending = async { self.sink.lock().await.send(Message::Binary(data)).await };
        Ok(tokio::time::timeout(http::CALL_TIMEOUT, sending).await??)
    }

    async fn disconnect(&self) {
        self.reader.abort();
        let _ = tokio::time::timeout(http::POLL_GRACE, async { self.sink.lock().await.close().await }).await;
    }
}

#[cfg(test)]
mod tests {
    use axum::{
        extract::ws::WebSocketUpgrade,
        http::{HeaderMap, StatusCode},
        routing::get,
    };

    use super::*;

    #[tokio::test]
    async fn frames_go_both_ways_and_a_refusal_is_an_answer() {
        let echo = async |headers: HeaderMap, upgrade: WebSocketUpgrade| {
            assert_eq!(headers["origin"], WHATSAPP_WEB_ORIGIN);
            upgrade.on_upgrade(async |mut socket| {
                let frame = socket.recv().await.unwrap().unwrap();
                socket.send(frame).await.unwrap();
            })
        };
        let router = axum::Router::new().route("/ws", get(echo)).route("/gone", get((StatusCode::GONE, "late")));
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        tokio::spawn(async { axum::serve(listener, router).await });
        let client = http::client(&format!("http://{address}"), None).unwrap().0;
        let network = Network { client, last_failure: Arc::default() };

        let (wire, events) = network.open(&format!("ws://{address}/ws")).await.unwrap();
        wire.send("noise".into()).await.unwrap();
        let heard: Vec<_> = events.map(|event| format!("{event:?}")).collect().await;
        assert_eq!(heard, ["Connected", "DataReceived(b\"noise\")", "Disconnected(StreamEnded)"]);

        let gone = network.execute(HttpRequest::get(format!("http://{address}/gone"))).await.unwrap();
        assert_eq!((gone.status_code, &*gone.body, network.last_failure()), (410, &b"late"[..], None));
        assert!(network.open(&format!("ws://{address}/gone")).await.is_err());
        assert!(network.last_failure().unwrap().to_string().contains("410"));
    }
}
