//! Takes envelopes from the socket, and reads back what was written while there was none.

use std::time::Duration;

use channel::{
    Batch, Failure, http,
    socket::{self, Heard, Socket},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::{
    api::{Api, if_allowed},
    directory::Directory,
    events::{self, Own, list, seconds, text},
};

/// Of direct chats, and as many again of channels.
const CHATS_READ_BACK: usize = 50;
const MESSAGES_PER_CHAT: usize = 100;
const THREADS_PER_CHAT: usize = 10;
const OLDEST_SECONDS: i64 = 3 * 24 * 3600;
/// Events of different chats come slightly out of order. The core ignores what it has had already.
const OVERLAP_SECONDS: i64 = 10;
const SOCKET_MODE_OFF: &str = "Socket Mode is off; turn it on in the app's settings";

/// Times are Unix seconds.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Cursor {
    /// Every message from before this has been taken. None before the first connection.
    taken_until: Option<i64>,
    /// The time of the latest message that has been taken.
    latest: Option<i64>,
    /// The chats still to be read back, the next one last.
    unread: Vec<String>,
}

#[derive(Default)]
pub(crate) struct Intake {
    socket: Option<Socket>,
    /// The envelope that the last poll returned. The next poll shows that it is stored.
    unacknowledged: Option<String>,
    /// A socket whose end Slack has announced. While it stays open, no event is dropped, so nothing is read back.
    ending: Option<Socket>,
}

impl Intake {
    pub(crate) async fn poll(
        &mut self,
        directory: &Directory,
        cursor: Option<&str>,
        wait: Duration,
    ) -> Result<Batch, Failure> {
        let mut cursor: Cursor = cursor.and_then(|cursor| serde_json::from_str(cursor).ok()).unwrap_or_default();
        let own = directory.own().await?;
        let stored = self.unacknowledged.take();
        let batch = match (self.socket.take(), cursor.unread.pop()) {
            (None, _) => self.connect(&directory.api, &mut cursor).await?,
            (Some(socket), Some(chat)) => {
                self.socket = Some(socket);
                read_back(directory, own, &chat, cursor.taken_until.unwrap_or(0)).await?
            }
            (Some(mut socket), None) => {
                if let Some(envelope) = stored {
                    acknowledge(&mut socket, &envelope).await;
                }
                self.listen(socket, directory, own, &mut cursor, Instant::now() + wait).await?
            }
        };
        let written = batch.messages.iter().filter_map(|message| Some(message.written?.timestamp()));
        cursor.latest = cursor.latest.max(written.max());
        Ok(Batch { cursor: Some(json!(cursor).to_string()), ..batch })
    }

    /// The chats are listed once the socket is open, so that no message falls between the two.
    async fn connect(&mut self, api: &Api, cursor: &mut Cursor) -> Result<Batch, Failure> {
        let ending = self.ending.take();
        let opened = api.call("apps.connections.open", json!({})).await;
        let opened = opened.map_err(|it| if it.may_pass() { it } else { Failure::Denied(it.to_string()) })?;
        let mut socket = Socket::open(&api.client, text(&opened["url"])).await?;
        match socket.hear(Instant::now() + http::POLL_GRACE).await {
            Heard::Json(hello) if hello["num_connections"].as_u64() > Some(1 + u64::from(ending.is_some())) => {
                tracing::warn!(
                    "this app has another connection; if it is another program's, each gets only some of the messages"
                )
            }
            Heard::Json(hello) if hello["type"] == "hello" => {}
            Heard::Json(other) if other["reason"] == "link_disabled" => {
                return Err(Failure::Denied(SOCKET_MODE_OFF.into()));
            }
            Heard::Nothing => return Err(socket::silence()),
            _ => return Err(Failure::Unknown("Slack's socket sent no greeting".into())),
        }
        let now = chrono::Utc::now().timestamp();
        cursor.unread = if cursor.taken_until.is_some() && ending.is_none() { chats(api).await? } else { Vec::new() };
        cursor.taken_until = Some(cursor.taken_until.unwrap_or(now).max(now - OLDEST_SECONDS));
        self.socket = Some(socket);
        Ok(renewed())
    }

    /// If nothing comes by `until`, a ping shows whether the socket lives.
    async fn listen(
        &mut self,
        mut socket: Socket,
        directory: &Directory,
        own: &Own,
        cursor: &mut Cursor,
        until: Instant,
    ) -> Result<Batch, Failure> {
        let mut pong_due = None;
        let batch = loop {
            let envelope = match socket.hear(pong_due.unwrap_or(until)).await {
                Heard::Json(envelope) => envelope,
                Heard::Pong => {
                    // No earlier one can be on its way now, so the latest need not come again. It may have been ignored.
                    let settled =
                        cursor.latest.filter(|latest| latest + OVERLAP_SECONDS < chrono::Utc::now().timestamp());
                    cursor.taken_until = cursor.taken_until.max(settled.map(|latest| latest + 1));
                    break Batch::default();
                }
                Heard::Closed(_) => return Ok(renewed()),
                Heard::Nothing if pong_due.is_some() => return Err(socket::silence()),
                Heard::Nothing => {
                    socket.ping().await;
                    pong_due = Some(Instant::now() + http::POLL_GRACE);
                    continue;
                }
            };
            match (text(&envelope["type"]), text(&envelope["reason"])) {
                ("disconnect", "link_disabled") => return Err(Failure::Denied(SOCKET_MODE_OFF.into())),
                ("disconnect", reason) => {
                    self.ending = (reason == "warning").then_some(socket);
                    return Ok(renewed());
                }
                _ => {}
            }
            let batch = translate(directory, own, &envelope).await;
            let written = seconds(&envelope["payload"]["event"]["ts"]).map(|written| written - OVERLAP_SECONDS);
            cursor.taken_until = cursor.taken_until.max(written);
            match envelope["envelope_id"].as_str() {
                Some(id) if batch.messages.is_empty() => acknowledge(&mut socket, id).await,
                Some(id) => {
                    self.unacknowledged = Some(id.into());
                    break batch;
                }
                None => {}
            }
        };
        self.socket = Some(socket);
        Ok(batch)
    }
}

fn renewed() -> Batch {
    Batch { only_renewed: true, ..Batch::default() }
}

async fn acknowledge(socket: &mut Socket, envelope: &str) {
    socket.say(&json!({"envelope_id": envelope})).await;
}

async fn translate(directory: &Directory, own: &Own, envelope: &Value) -> Batch {
    let mut batch = Batch::default();
    let payload = &envelope["payload"];
    match text(&envelope["type"]) {
        "events_api" => {
            let (event, team) = (&payload["event"], payload["team_id"].as_str());
            if let Some(mut message) = events::message(event, text(&event["channel"]), team, own) {
                directory.complete(&mut message, text(&event["channel"]), own).await;
                batch.messages.push(message);
            }
        }
        "interactive" => events::press(payload, &mut batch),
        "slash_commands" => batch.messages.extend(events::command(payload)),
        _ => {}
    }
    batch
}

/// Those that the bot is in, the direct ones last.
async fn chats(api: &Api) -> Result<Vec<String>, Failure> {
    let mut chats = Vec::new();
    for types in ["public_channel,private_channel,mpim", "im"] {
        let asked = json!({"types": types, "exclude_archived": true, "limit": 200});
        let found = if_allowed(api.call("users.conversations", asked).await)?.unwrap_or_default();
        let mut found = list(&found["channels"]).to_vec();
        if found.len() > CHATS_READ_BACK {
            tracing::warn!(types, "only {CHATS_READ_BACK} chats are read back");
        }
        found.sort_by_key(|chat| std::cmp::Reverse(chat["updated"].as_u64()));
        chats.extend(found.iter().take(CHATS_READ_BACK).map(|chat| text(&chat["id"]).to_owned()));
    }
    Ok(chats)
}

/// A chat's history has no replies, but each thread's first message tells when the latest one came.
async fn read_back(directory: &Directory, own: &Own, chat: &str, since: i64) -> Result<Batch, Failure> {
    let read = async |method, params| {
        let found = if_allowed(directory.api.call(method, params).await)?.unwrap_or_default();
        Ok::<_, Failure>(list(&found["messages"]).to_vec())
    };
    let mut missed = read("conversations.history", json!({"channel": chat, "limit": MESSAGES_PER_CHAT})).await?;
    if missed.get(MESSAGES_PER_CHAT - 1).is_some_and(|oldest| seconds(&oldest["ts"]) >= Some(since)) {
        tracing::warn!(chat, "only the latest {MESSAGES_PER_CHAT} of the missed messages are read back");
    }
    let threads = missed.iter().filter(|first| seconds(&first["latest_reply"]) >= Some(since));
    for thread in threads.take(THREADS_PER_CHAT).map(|first| first["ts"].clone()).collect::<Vec<_>>() {
        let asked = json!({"channel": chat, "ts": thread, "oldest": since, "limit": MESSAGES_PER_CHAT});
        missed.extend(read("conversations.replies", asked).await?);
    }
    missed.retain(|message| seconds(&message["ts"]) >= Some(since));
    missed.sort_by(|a, b| text(&a["ts"]).cmp(text(&b["ts"])));
    missed.dedup_by(|a, b| a["ts"] == b["ts"]);
    let mut batch = Batch::default();
    for mut message in missed.iter().filter_map(|message| events::message(message, chat, None, own)) {
        directory.complete(&mut message, chat, own).await;
        batch.messages.push(message);
    }
    Ok(batch)
}
