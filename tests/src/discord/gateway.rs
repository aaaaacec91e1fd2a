//! Sessions, and the events that they keep for a resume.

use std::sync::Arc;

use axum::{
    extract::{
        State,
        ws::{CloseFrame, Message, WebSocketUpgrade},
    },
    response::Response,
};
use serde_json::{Value, json};

use super::{Api, Channel, GUILD, World, objects};
use crate::messenger::{Speaker, merged, number, speak};

const GUILD_MESSAGES: u64 = 1 << 9;
const DIRECT_MESSAGES: u64 = 1 << 12;
const MESSAGE_CONTENT: u64 = 1 << 15;

pub(super) struct Session {
    id: String,
    bot: i64,
    intents: u64,
    /// An event's number is its place here, from 1.
    events: Vec<Value>,
    /// Only the latest connection gets the events.
    connections: usize,
    pub(super) must_reconnect: bool,
}

impl Session {
    fn add(&mut self, kind: &str, data: Value) {
        self.events.push(json!({"op": 0, "s": self.events.len() + 1, "t": kind, "d": data}));
    }
}

impl World {
    pub(super) fn gateway_url(&self) -> String {
        self.url.replace("http", "ws")
    }

    /// A bot with no session never hears of it.
    pub(super) fn dispatch(&mut self, kind: &str, event: &Value) {
        let channel = self.channels[&number(&event["channel_id"]).unwrap()];
        let is_message = kind.starts_with("MESSAGE");
        let mut event = event.clone();
        if !matches!(channel, Channel::Direct { .. }) {
            event["guild_id"] = GUILD.to_string().into();
            if is_message {
                event["member"] = self.member(number(&event["author"]["id"]).unwrap());
                event["member"].as_object_mut().unwrap().remove("user");
            }
        }
        for session in &mut self.sessions {
            let (is_its, intent) = match channel {
                Channel::Direct { bot, .. } => (bot == session.bot, DIRECT_MESSAGES),
                _ => (true, GUILD_MESSAGES),
            };
            let hidden = is_message && intent == GUILD_MESSAGES && session.intents & MESSAGE_CONTENT == 0;
            if is_its && (!is_message || session.intents & intent != 0) {
                session.add(
                    kind,
                    merged(event.clone(), &hidden.then(|| json!({"content": "", "attachments": []})).into()),
                );
            }
        }
    }

    fn begin_session(&mut self, bot: i64, intents: u64) -> String {
        self.sessions_started += 1;
        let id = format!("session{}", self.sessions_started);
        let mut session =
            Session { id: id.clone(), bot, intents, events: Vec::new(), connections: 0, must_reconnect: false };
        let ready = json!({"v": 10, "session_id": id, "resume_gateway_url": self.gateway_url(), "user": objects::user(bot),
            "application": {"id": bot.to_string(), "flags": 0}, "guilds": [{"id": GUILD.to_string(), "unavailable": true}]});
        session.add("READY", ready);
        let of_kind = |wanted: fn(&Channel) -> bool| -> Vec<_> {
            self.channels.iter().filter(|(_, kind)| wanted(kind)).map(|(id, _)| self.channel(*id)).collect()
        };
        let contents = json!({"roles": objects::roles(bot), "members": [self.member(bot)], "member_count": 1, "unavailable": false,
            "channels": of_kind(|it| *it == Channel::Text), "threads": of_kind(|it| matches!(it, Channel::Thread { .. }))});
        session.add("GUILD_CREATE", merged(objects::guild(), &contents));
        self.sessions.push(session);
        id
    }
}

pub(super) async fn connect(State(api): State<Arc<Api>>, upgrade: WebSocketUpgrade) -> Response {
    let hello = say(&json!({"op": 10, "d": {"heartbeat_interval": 41_250}}));
    speak(api.record.clone(), upgrade, || Connection { api, waiting: vec![hello], session: None, sent: 0 }).await
}

struct Connection {
    api: Arc<Api>,
    waiting: Vec<Message>,
    /// Its id, and which of its connections this is.
    session: Option<(String, usize)>,
    sent: usize,
}

fn say(frame: &Value) -> Message {
    Message::text(frame.to_string())
}

fn close(code: u16) -> Message {
    Message::Close(Some(CloseFrame { code, reason: "".into() }))
}

impl Connection {
    fn identify(&mut self, data: &Value) -> Result<(), Message> {
        let mut world = self.api.world.lock();
        let bot = world.bot(data["token"].as_str().unwrap_or_default()).ok_or(close(4004))?;
        let intents = data["intents"].as_u64().filter(|_| data["properties"].is_object()).ok_or(close(4013))?;
        if world.lacks_intent && intents & MESSAGE_CONTENT != 0 {
            return Err(close(4014));
        }
        self.session = Some((world.begin_session(bot, intents), 0));
        Ok(())
    }

    fn resume(&mut self, data: &Value) -> Result<(), Message> {
        let mut world = self.api.world.lock();
        let bot = world.bot(data["token"].as_str().unwrap_or_default()).ok_or(close(4004))?;
        let session = world.sessions.iter_mut().find(|session| session.bot == bot && data["session_id"] == session.id);
        let session = session.ok_or(say(&json!({"op": 9, "d": false})))?;
        self.sent = data["seq"]
            .as_u64()
            .map(|seq| seq as usize)
            .filter(|seq| *seq <= session.events.len())
            .ok_or(close(4007))?;
        session.connections += 1;
        session.must_reconnect = false;
        // An earlier resume's mark is not replayed.
        session.events.iter_mut().filter(|event| event["t"] == "RESUMED").for_each(|event| *event = Value::Null);
        session.add("RESUMED", json!({}));
        self.session = Some((session.id.clone(), session.connections));
        Ok(())
    }
}

impl Speaker for Connection {
    fn hear(&mut self, frame: Value) {
        let (name, outcome) = match (frame["op"].as_u64(), &self.session) {
            (Some(1), _) => return self.waiting.push(say(&json!({"op": 11}))),
            (Some(2 | 6), Some(_)) => ("twice", Err(close(4005))),
            (Some(2), _) => ("identify", self.identify(&frame["d"])),
            (Some(6), _) => ("resume", self.resume(&frame["d"])),
            _ => ("unknown", Err(close(4001))),
        };
        self.api.record.note(name, Value::Null, None);
        self.waiting.extend(outcome.err());
    }

    fn due(&mut self) -> Vec<Message> {
        let mut due = std::mem::take(&mut self.waiting);
        let Some((id, connection)) = &self.session else { return due };
        let world = self.api.world.lock();
        match world.sessions.iter().find(|session| session.id == *id) {
            None => due.push(close(4009)),
            Some(session) if session.connections != *connection => due.push(close(4000)),
            Some(session) if session.must_reconnect => due.extend([say(&json!({"op": 7, "d": null})), close(4000)]),
            Some(session) => {
                let events = session.events[self.sent..].iter().filter(|event| !event.is_null());
                due.extend(events.map(|event| self.api.record.push(event)));
                self.sent = session.events.len();
            }
        }
        due
    }
}
