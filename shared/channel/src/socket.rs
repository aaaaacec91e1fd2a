//! A WebSocket that is opened by an account's HTTP client, and so goes through its proxy.

use futures::{SinkExt, StreamExt};
use reqwest012::{Client, StatusCode, Upgraded, header};
use tokio::time::{Instant, timeout, timeout_at};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{
        handshake::{client::generate_key, derive_accept_key},
        protocol::{Role, WebSocketConfig},
    },
};

pub use tokio_tungstenite::tungstenite::Message;

use crate::{http, messenger::Failure};

pub type Stream = WebSocketStream<Upgraded>;

/// `origin` is for a server that expects a browser.
pub async fn open(client: &Client, url: &str, origin: Option<&str>) -> Result<Stream, Failure> {
    let key = generate_key();
    let url = url.strip_prefix("ws").map_or_else(|| url.into(), |rest| format!("http{rest}"));
    let request = origin.into_iter().fold(client.get(url), |request, origin| request.header(header::ORIGIN, origin));
    let request = request
        .header(header::CONNECTION, "Upgrade")
        .header(header::UPGRADE, "websocket")
        .header(header::SEC_WEBSOCKET_VERSION, "13")
        .header(header::SEC_WEBSOCKET_KEY, &key);
    let response = timeout(http::POLL_GRACE, request.send()).await.map_err(|_| silence())?.map_err(http::failure)?;
    let status = response.status();
    let accepts = response.headers().get(header::SEC_WEBSOCKET_ACCEPT);
    if status != StatusCode::SWITCHING_PROTOCOLS || accepts.is_none_or(|it| *it != derive_accept_key(key.as_bytes())) {
        return Err(Failure::Unreachable(format!("its WebSocket was refused with status {status}; check proxy")));
    }
    let limit = Some(http::MAX_ANSWER_BYTES);
    let config = WebSocketConfig::default().max_message_size(limit).max_frame_size(limit).read_buffer_size(8 << 10);
    let connection = response.upgrade().await.map_err(http::failure)?;
    Ok(WebSocketStream::from_raw_socket(connection, Role::Client, Some(config)).await)
}

/// The server owed an answer and gave none.
pub fn silence() -> Failure {
    Failure::Unknown("no answer came in time".into())
}

/// A WebSocket that carries JSON.
pub struct Socket(Stream);

#[derive(Debug)]
pub enum Heard {
    Json(serde_json::Value),
    Pong,
    /// By the deadline.
    Nothing,
    /// With the server's code, if it gave one.
    Closed(Option<u16>),
}

impl Socket {
    pub async fn open(client: &Client, url: &str) -> Result<Self, Failure> {
        open(client, url, None).await.map(Self)
    }

    /// If it fails, [`Self::hear`] tells: the connection is closed, or the answer does not come.
    pub async fn say(&mut self, message: &serde_json::Value) {
        self.send(Message::text(message.to_string())).await;
    }

    pub async fn ping(&mut self) {
        self.send(Message::Ping(Default::default())).await;
    }

    async fn send(&mut self, message: Message) {
        if !matches!(timeout(http::POLL_GRACE, self.0.send(message)).await, Ok(Ok(()))) {
            tracing::debug!("a WebSocket takes nothing");
        }
    }

    /// What has come already is heard even after the deadline. The server's pings are answered meanwhile.
    pub async fn hear(&mut self, deadline: Instant) -> Heard {
        loop {
            return match timeout_at(deadline, self.0.next()).await {
                Err(_) => Heard::Nothing,
                Ok(Some(Ok(Message::Text(text)))) => Heard::Json(serde_json::from_str(&text).unwrap_or_else(|_| {
                    tracing::warn!(bytes = text.len(), "skipped a WebSocket message that is not JSON");
                    serde_json::Value::Null
                })),
                Ok(Some(Ok(Message::Pong(_)))) => Heard::Pong,
                Ok(Some(Ok(Message::Close(frame)))) => Heard::Closed(frame.map(|frame| frame.code.into())),
                Ok(Some(Ok(_))) => continue,
                Ok(Some(Err(_)) | None) => Heard::Closed(None),
            };
        }
    }
}
