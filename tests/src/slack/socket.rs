//! Socket Mode: envelopes, and their repeats until they are acknowledged.

use std::sync::Arc;

use axum::{
    extract::{
        Path, State,
        ws::{Message, WebSocketUpgrade},
    },
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};

use super::{Api, TEAM, World};
use crate::messenger::{Speaker, speak};

pub(super) struct Envelope {
    body: Value,
    /// The connection that it last went over.
    sent_over: Option<u64>,
}

impl World {
    /// An app with no connection never hears of it.
    pub(super) fn send(&mut self, bot: i64, kind: &str, payload: Value) {
        let id = format!("envelope-{:x}", fastrand::u64(..));
        let body = json!({"envelope_id": id, "type": kind, "payload": payload, "accepts_response_payload": false, "retry_attempt": 0});
        let app = self.app(bot);
        app.envelopes.extend(app.connection.map(|_| Envelope { body, sent_over: None }));
    }

    pub(super) fn send_event(&mut self, bot: i64, event: Value) {
        let id = format!("Ev{:X}", fastrand::u64(..));
        self.send(
            bot,
            "events_api",
            json!({"type": "event_callback", "team_id": TEAM, "event_id": id, "event": event}),
        );
    }
}

pub(super) async fn connect(
    State(api): State<Arc<Api>>,
    Path(ticket): Path<String>,
    upgrade: WebSocketUpgrade,
) -> Response {
    let Some(bot) = api.world.lock().bot(|app| app.tickets.contains(&ticket)) else {
        return StatusCode::UNAUTHORIZED.into_response();
    };
    let open = |api: Arc<Api>| {
        move || {
            let mut world = api.world.lock();
            let app = world.app(bot);
            app.tickets.retain(|other| *other != ticket);
            app.connections += 1;
            let number = *app.connection.insert(app.connections);
            drop(world);
            Connection { api, bot, number, greeted: false }
        }
    };
    speak(api.record.clone(), upgrade, open(api.clone())).await
}

struct Connection {
    api: Arc<Api>,
    bot: i64,
    number: u64,
    greeted: bool,
}

impl Speaker for Connection {
    /// Recorded as `ack` and the envelope's type.
    fn hear(&mut self, frame: Value) {
        let mut world = self.api.world.lock();
        let envelopes = &mut world.app(self.bot).envelopes;
        for envelope in envelopes.extract_if(.., |it| it.body["envelope_id"] == frame["envelope_id"]) {
            self.api.record.note(&format!("ack {}", envelope.body["type"].as_str().unwrap()), frame.clone(), None);
        }
    }

    fn due(&mut self) -> Vec<Message> {
        let say = |frame: Value| Message::text(frame.to_string());
        let mut world = self.api.world.lock();
        let app = world.app(self.bot);
        if app.connection != Some(self.number) {
            return vec![say(json!({"type": "disconnect", "reason": "refresh_requested"})), Message::Close(None)];
        }
        let greets = !std::mem::replace(&mut self.greeted, true);
        let mut due = Vec::from_iter(greets.then(|| say(json!({"type": "hello", "num_connections": 1}))));
        due.extend(
            std::mem::take(&mut app.must_be_warned).then(|| say(json!({"type": "disconnect", "reason": "warning"}))),
        );
        for envelope in app.envelopes.iter_mut().filter(|envelope| envelope.sent_over != Some(self.number)) {
            if envelope.sent_over.replace(self.number).is_some() {
                (envelope.body["retry_attempt"], envelope.body["retry_reason"]) = (1.into(), "timeout".into());
            }
            due.push(self.api.record.push(&envelope.body));
        }
        due
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.api.world.lock().app(self.bot).connection.take_if(|open| *open == self.number);
    }
}
