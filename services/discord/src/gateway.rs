//! One connection to the gateway: its greeting, its heartbeats and its ends.

use std::time::Duration;

use channel::{
    Failure, http,
    socket::{self, Heard, Socket},
};
use domain::Secret;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::api::BAD_TOKEN;

/// Guilds, their messages, direct messages, and the content of messages.
const INTENTS: u32 = 1 | 1 << 9 | 1 << 12 | 1 << 15;
pub(crate) const NO_INTENT: &str = "the bot lacks the Message Content intent; in the Developer Portal, open its Bot \
    page and turn on Message Content Intent under Privileged Gateway Intents";

const DISPATCH: u64 = 0;
const HEARTBEAT: u64 = 1;
const IDENTIFY: u64 = 2;
const RESUME: u64 = 6;
const RECONNECT: u64 = 7;
const INVALID_SESSION: u64 = 9;
const HELLO: u64 = 10;
const HEARTBEAT_ACK: u64 = 11;

/// What resuming needs. Discord keeps a session's events for some minutes after its connection has broken.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Session {
    pub(crate) id: String,
    pub(crate) url: String,
    /// The number of the last event that has been taken.
    pub(crate) seq: u64,
}

pub(crate) enum Next {
    Event {
        seq: u64,
        kind: String,
        data: Value,
    },
    /// A heartbeat has been answered.
    Alive,
    Ended {
        can_resume: bool,
    },
}

pub(crate) struct Connection {
    socket: Socket,
    interval: Duration,
    beat_due: Instant,
    /// When an answer that Discord owes is too late.
    owed: Option<Instant>,
    seq: Option<u64>,
    has_session: bool,
}

impl Connection {
    /// Resumes `session`, or else asks for a new one.
    pub(crate) async fn open(
        client: &http::Client,
        url: &str,
        token: &Secret,
        session: Option<&Session>,
    ) -> Result<Self, Failure> {
        let mut socket = Socket::open(client, &format!("{}/?v=10&encoding=json", url.trim_end_matches('/'))).await?;
        let interval = match socket.hear(Instant::now() + http::POLL_GRACE).await {
            Heard::Json(frame) if frame["op"] == HELLO => frame["d"]["heartbeat_interval"].as_u64(),
            Heard::Nothing => return Err(socket::silence()),
            _ => None,
        };
        let interval = interval.ok_or_else(|| Failure::Unknown("Discord's gateway sent no greeting".into()))?;
        let interval = Duration::from_millis(interval.clamp(100, 600_000));
        let token = token.expose();
        let device = json!({"os": std::env::consts::OS, "browser": "llmagent", "device": "llmagent"});
        let first = match session {
            Some(Session { id, seq, .. }) => json!({"op": RESUME, "d": {"token": token, "session_id": id, "seq": seq}}),
            None => json!({"op": IDENTIFY, "d": {"token": token, "intents": INTENTS, "properties": device}}),
        };
        socket.say(&first).await;
        let now = Instant::now();
        let seq = session.map(|session| session.seq);
        Ok(Self {
            socket,
            interval,
            beat_due: now + interval,
            owed: Some(now + http::POLL_GRACE),
            seq,
            has_session: false,
        })
    }

    /// If nothing comes by `until`, a heartbeat shows whether the connection lives.
    pub(crate) async fn next(&mut self, until: Instant) -> Result<Next, Failure> {
        loop {
            if self.owed.is_none() && Instant::now() >= until.min(self.beat_due) {
                self.beat().await;
            }
            let mut frame = match self.socket.hear(self.owed.unwrap_or(until.min(self.beat_due))).await {
                Heard::Json(frame) => frame,
                Heard::Nothing if self.owed.is_some() => return Err(socket::silence()),
                Heard::Nothing | Heard::Pong => continue,
                Heard::Closed(code) => return self.closed(code),
            };
            match frame["op"].as_u64() {
                Some(DISPATCH) => return Ok(self.event(frame["d"].take(), &frame)),
                Some(HEARTBEAT) => self.beat().await,
                Some(RECONNECT) => return Ok(Next::Ended { can_resume: true }),
                Some(INVALID_SESSION) => return Ok(Next::Ended { can_resume: frame["d"] == true }),
                Some(HEARTBEAT_ACK) if self.has_session => {
                    self.owed = None;
                    return Ok(Next::Alive);
                }
                _ => {}
            }
        }
    }

    /// For the time in which nothing is read.
    pub(crate) async fn keep_alive(&mut self) {
        if Instant::now() >= self.beat_due {
            self.beat().await;
        }
    }

    async fn beat(&mut self) {
        self.socket.say(&json!({"op": HEARTBEAT, "d": self.seq})).await;
        self.beat_due = Instant::now() + self.interval;
        self.owed = Some(Instant::now() + http::POLL_GRACE);
    }

    fn event(&mut self, data: Value, frame: &Value) -> Next {
        let kind = frame["t"].as_str().unwrap_or_default().to_owned();
        self.seq = frame["s"].as_u64().or(self.seq);
        if ["READY", "RESUMED"].contains(&kind.as_str()) {
            (self.has_session, self.owed) = (true, None);
        }
        Next::Event { seq: self.seq.unwrap_or(0), kind, data }
    }

    fn closed(&self, code: Option<u16>) -> Result<Next, Failure> {
        match code {
            Some(4004) => Err(Failure::Denied(BAD_TOKEN.into())),
            Some(4014) => Err(Failure::Denied(NO_INTENT.into())),
            Some(code @ 4010..=4013) => {
                Err(Failure::Denied(format!("Discord's gateway refuses this client (code {code}); update llmagent")))
            }
            Some(4003 | 4007 | 4009) => Ok(Next::Ended { can_resume: false }),
            _ if self.has_session => Ok(Next::Ended { can_resume: true }),
            _ => Err(Failure::Unknown("Discord's gateway closed the connection at once".into())),
        }
    }
}
