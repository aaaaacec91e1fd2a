//! Answers a fake's calls and WebSockets, with the faults that are armed.

use std::{sync::Arc, time::Duration};

use axum::{
    extract::ws::{Message, WebSocket, WebSocketUpgrade},
    http::StatusCode,
    response::{Html, IntoResponse, Response},
};
use serde_json::Value;

use super::{Call, Fault, Record, cut_connection};

/// The server's side of one WebSocket.
pub(crate) trait Speaker: Send + 'static {
    fn hear(&mut self, frame: Value);
    /// What is to be sent now. It is asked after every change.
    fn due(&mut self) -> Vec<Message>;
}

impl Record {
    /// `answer` words the faults that are the API's own, and returns the body for the record too.
    pub(crate) async fn serve(
        &self,
        method: &str,
        params: &Value,
        answer: impl FnOnce(Option<Fault>) -> (Value, Response),
    ) -> Response {
        let (call, fault) = self.begin(method, params);
        let (body, response) = match fault {
            Some(Fault::BadGateway) => return (StatusCode::BAD_GATEWAY, Html("<h1>502</h1>")).into_response(),
            Some(Fault::Drop) => return cut_connection(),
            Some(Fault::Stall) => std::future::pending().await,
            Some(Fault::DropAfter) => (answer(None).0, cut_connection()),
            fault => answer(fault),
        };
        self.end(call, &body);
        response
    }

    /// Notes what went over a WebSocket, which no fault strikes.
    pub(crate) fn note(&self, method: &str, params: Value, answer: Option<Value>) {
        let call = Call { at: std::time::Instant::now(), method: method.into(), params, answer, answer_lost: false };
        self.change(|log| log.calls.push(call));
    }

    /// An event on its way to the bot counts as a `poll` that it answers.
    pub(crate) fn push(&self, event: &Value) -> Message {
        self.note("poll", Value::Null, Some(event.clone()));
        Message::text(event.to_string())
    }
}

/// The connection is recorded, and made to fail, as the method `poll`.
pub(crate) async fn speak<S: Speaker>(
    record: Arc<Record>,
    upgrade: WebSocketUpgrade,
    speaker: impl FnOnce() -> S + Send + 'static,
) -> Response {
    let outages = record.log.lock().outages;
    let shared = record.clone();
    let accept = |_| (Value::Null, upgrade.on_upgrade(move |socket| carry(shared, outages, socket, speaker())));
    record.serve("poll", &Value::Null, accept).await
}

async fn carry(record: Arc<Record>, outages: usize, mut socket: WebSocket, mut speaker: impl Speaker) {
    let mut changes = record.changed.subscribe();
    while record.log.lock().outages == outages {
        for frame in speaker.due() {
            let closes = matches!(frame, Message::Close(_));
            if socket.send(frame).await.is_err() || closes {
                drop(speaker);
                // Unread bytes would make the kernel reset the connection, and the closing frame be lost.
                let drain = async { while let Some(Ok(_)) = socket.recv().await {} };
                let _ = tokio::time::timeout(Duration::from_secs(1), drain).await;
                return;
            }
        }
        tokio::select! {
            _ = changes.changed() => {}
            heard = socket.recv() => match heard {
                Some(Ok(Message::Text(text))) => speaker.hear(serde_json::from_str(&text).unwrap_or_default()),
                Some(Ok(Message::Close(_)) | Err(_)) | None => return,
                Some(Ok(_)) => {}
            },
        }
    }
}
