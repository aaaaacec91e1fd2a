//! Takes messages from the gateway, and reads the chats back when Discord has forgotten the session.

use std::time::Duration;

use channel::{Batch, Failure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::{
    api::{Api, if_allowed},
    directory::Directory,
    events::{self, list, text},
    gateway::{Connection, NO_INTENT, Next, Session},
    probe,
};

/// Of direct chats, and as many again of a guild's channels. A bot cannot list its direct chats.
const CHATS_KEPT: usize = 50;
const MESSAGES_PER_CHAT: usize = 100;
const OLDEST_SECONDS: i64 = 3 * 24 * 3600;
/// Events of different chats come slightly out of order. The core ignores what it has had already.
const OVERLAP_SECONDS: i64 = 10;
/// Discord resets the token of a bot that starts more sessions in a day than it may.
const SESSIONS_IN_RESERVE: u64 = 100;

/// All that a restart needs. Times are Unix seconds.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Cursor {
    session: Option<Session>,
    bot: String,
    /// Every message from before this has been taken.
    taken_until: i64,
    /// The time of the latest message that has been taken.
    latest: i64,
    /// The channels that had a message last come first.
    direct: Vec<String>,
    in_guilds: Vec<String>,
    /// The channels still to be read back, from `unread_since` on.
    unread: Vec<String>,
    unread_since: i64,
}

#[derive(Default)]
pub(crate) struct Intake {
    /// Put back only while it is in step with the cursor, so any failure leads to a resume.
    connection: Option<Connection>,
    lacks_intent: bool,
}

impl Intake {
    pub(crate) async fn poll(
        &mut self,
        directory: &Directory,
        cursor: Option<&str>,
        wait: Duration,
    ) -> Result<Batch, Failure> {
        let mut cursor: Cursor = cursor.and_then(|cursor| serde_json::from_str(cursor).ok()).unwrap_or_default();
        let outcome = match (&mut self.connection, cursor.unread.pop()) {
            (Some(connection), Some(chat)) => {
                connection.keep_alive().await;
                read_back(directory, &cursor, &chat).await
            }
            (_, chat) => {
                cursor.unread.extend(chat);
                self.listen(directory, &mut cursor, Instant::now() + wait).await
            }
        };
        self.lacks_intent |= outcome.as_ref().is_err_and(|failure| *failure == Failure::Denied(NO_INTENT.into()));
        let batch = outcome?;
        let written = batch.messages.iter().filter_map(|message| Some(message.written?.timestamp()));
        cursor.latest = written.fold(cursor.latest, i64::max);
        Ok(Batch { cursor: Some(json!(cursor).to_string()), ..batch })
    }

    async fn listen(&mut self, directory: &Directory, cursor: &mut Cursor, until: Instant) -> Result<Batch, Failure> {
        let mut connection = match self.connection.take() {
            Some(connection) => connection,
            None => self.connect(&directory.api, cursor.session.as_ref()).await?,
        };
        let renewed = || Batch { only_renewed: true, ..Batch::default() };
        let batch = loop {
            match connection.next(until).await? {
                Next::Alive => {
                    // No earlier one can be on its way now, so the latest need not come again. It may have been ignored.
                    if cursor.unread.is_empty() && cursor.latest + OVERLAP_SECONDS < chrono::Utc::now().timestamp() {
                        cursor.taken_until = cursor.taken_until.max(cursor.latest + 1);
                    }
                    break Batch::default();
                }
                Next::Ended { can_resume } => {
                    cursor.session.take_if(|_| !can_resume);
                    return Ok(renewed());
                }
                Next::Event { seq, kind, data } if kind == "READY" => {
                    cursor.begin_session(seq, &data);
                    break renewed();
                }
                Next::Event { seq, kind, data } => {
                    cursor.session.iter_mut().for_each(|session| session.seq = seq);
                    if kind == "MESSAGE_CREATE" {
                        cursor.note_message(&data);
                    }
                    let batch = translate(directory, &cursor.bot, &kind, data).await?;
                    if !batch.messages.is_empty() {
                        break batch;
                    }
                }
            }
        };
        self.connection = Some(connection);
        Ok(batch)
    }

    async fn connect(&mut self, api: &Api, session: Option<&Session>) -> Result<Connection, Failure> {
        // Each try with the intent off would use up one of the day's sessions.
        if self.lacks_intent && !probe::has_intent(&api.get("applications/@me").await.map_err(for_the_operator)?) {
            return Err(Failure::Denied(NO_INTENT.into()));
        }
        self.lacks_intent = false;
        if let Some(session) = session {
            match Connection::open(&api.client, &session.url, &api.token, Some(session)).await {
                Ok(connection) => return Ok(connection),
                Err(failure) => tracing::debug!(%failure, "the session's own gateway is out of reach"),
            }
        }
        let gateway = api.get("gateway/bot").await.map_err(for_the_operator)?;
        let left = gateway["session_start_limit"]["remaining"].as_u64();
        if session.is_none() && left.is_some_and(|left| left < SESSIONS_IN_RESERVE) {
            return Err(Failure::Denied(
                "the bot has nearly used up its sessions for the day; it passes by itself".into(),
            ));
        }
        Connection::open(&api.client, text(&gateway["url"]), &api.token, session).await
    }
}

fn for_the_operator(failure: Failure) -> Failure {
    if failure.may_pass() { failure } else { Failure::Denied(format!("{failure}; check apiRoot and token")) }
}

impl Cursor {
    fn begin_session(&mut self, seq: u64, ready: &Value) {
        let now = chrono::Utc::now().timestamp();
        let (id, url) = (text(&ready["session_id"]).into(), text(&ready["resume_gateway_url"]).into());
        self.session = Some(Session { id, url, seq });
        self.bot = text(&ready["user"]["id"]).into();
        if self.unread.is_empty() {
            self.unread_since = self.taken_until.max(now - OLDEST_SECONDS);
        }
        // They are read from the end.
        self.unread = self.direct.iter().chain(&self.in_guilds).rev().cloned().collect();
    }

    fn note_message(&mut self, message: &Value) {
        let chats = if message["guild_id"].is_string() { &mut self.in_guilds } else { &mut self.direct };
        let chat = text(&message["channel_id"]);
        chats.retain(|other| other != chat);
        chats.insert(0, chat.into());
        chats.truncate(CHATS_KEPT);
        self.taken_until = self.taken_until.max(written_at(message) - OVERLAP_SECONDS);
    }
}

fn written_at(message: &Value) -> i64 {
    events::time(&message["timestamp"]).map_or(0, |time| time.timestamp())
}

async fn translate(directory: &Directory, bot: &str, kind: &str, data: Value) -> Result<Batch, Failure> {
    let mut batch = Batch::default();
    match kind {
        "MESSAGE_CREATE" => batch.messages.extend(events::message(&data, bot)),
        "MESSAGE_UPDATE" => batch.messages.extend(events::edit(&data, bot)),
        "INTERACTION_CREATE" => events::interaction(&data, &mut batch),
        _ => {}
    }
    for message in &mut batch.messages {
        directory.complete(message, &data, bot).await?;
    }
    Ok(batch)
}

async fn read_back(directory: &Directory, cursor: &Cursor, chat: &str) -> Result<Batch, Failure> {
    let mut batch = Batch::default();
    let latest = directory.api.get(&format!("channels/{chat}/messages?limit={MESSAGES_PER_CHAT}")).await;
    let latest = if_allowed(latest)?.unwrap_or_default();
    let missed: Vec<_> = list(&latest).iter().rev().filter(|it| written_at(it) >= cursor.unread_since).collect();
    if missed.len() == MESSAGES_PER_CHAT {
        tracing::warn!(chat, "only the latest {MESSAGES_PER_CHAT} of the missed messages are read back");
    }
    for message in missed.into_iter().filter(|message| events::is_a_persons(message)) {
        // Outside an event, a message names neither its guild nor its author's roles.
        let Some(room) = directory.room(chat).await? else { break };
        let mut message = message.clone();
        if let Some(guild) = room.guild {
            message["member"] = directory.member(&guild, text(&message["author"]["id"])).await?;
            message["guild_id"] = guild.into();
        }
        batch.messages.extend(translate(directory, &cursor.bot, "MESSAGE_CREATE", message).await?.messages);
    }
    Ok(batch)
}
