//! A strict fake of Slack's Web API and Socket Mode.
//!
//! ```text
//! let slack = FakeSlack::start().await;      // apiRoot: slack.url(), botToken: TOKEN, appToken: app_token(TOKEN)
//! assert_eq!(slack.user(1001).asks("hello").await, "Hi!");        // the user U1001
//! let channel = slack.group(-42, 1001);                           // C000000042
//! channel.topic(channel.writes("news")).mentions("and in its thread?");
//! ```

mod blocks;
mod methods;
mod people;
mod socket;

use std::{ops::Deref, sync::Arc};

use axum::{
    Router,
    body::Bytes,
    extract::{Path, State},
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Redirect, Response},
    routing::{any, get, post},
};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::messenger::{Chat, Listener, Place, Record, Server, Upload};

/// The bot token of the app that every fake starts with.
pub const TOKEN: &str = "xoxb-1-the-secret-of-the-default-bot";
pub const BOT: i64 = 800_001;
pub const TEAM: &str = "T000000700";

/// The token for Socket Mode of the app that has this bot token.
pub fn app_token(bot_token: &str) -> String {
    let app: u32 = bot_token.bytes().map(u32::from).sum();
    format!("xapp-1-A{app:09}-1-secret-key")
}

/// A user's id, or for a negative number a channel's.
pub fn spell(id: i64) -> String {
    if id < 0 { format!("C{:09}", -id) } else { format!("U{id:03}") }
}

pub struct FakeSlack {
    server: Server,
    api: Arc<Api>,
}

#[derive(Default)]
struct Api {
    record: Arc<Record>,
    world: Mutex<World>,
}

#[derive(Default)]
struct World {
    url: String,
    /// A bot's id is [`BOT`] plus its place here.
    apps: Vec<App>,
    /// Each as bot and chat.
    chats: Vec<(i64, i64)>,
    /// Everybody's, each with its channel, the oldest first.
    messages: Vec<(String, Value)>,
    files: Vec<Upload>,
    revoked_scopes: Vec<String>,
}

#[derive(Default)]
struct App {
    token: String,
    /// Each lets one connection in.
    tickets: Vec<String>,
    /// The number of the connection that is open. Any earlier one is told to go.
    connection: Option<u64>,
    connections: u64,
    must_be_warned: bool,
    envelopes: Vec<socket::Envelope>,
}

impl FakeSlack {
    pub async fn start() -> Self {
        let api = Arc::new(Api::default());
        let router = Router::new()
            .route("/api/{method}", any(methods::call))
            .route("/link/{ticket}", get(socket::connect))
            .route("/upload/{index}", post(upload))
            .route("/files-pri/{index}", get(download))
            .route("/signin", get(async || axum::response::Html("Sign in")));
        let server = Server { record: api.record.clone(), listener: Listener::start(router.with_state(api.clone())) };
        let app = App { token: TOKEN.into(), ..App::default() };
        *api.world.lock() = World { url: server.url(), apps: vec![app], ..World::default() };
        Self { server, api }
    }

    /// A direct chat with the default bot. Users with ids below 10,000 are in the workspace anyway.
    pub fn user(&self, id: i64) -> Chat {
        self.group(id, id)
    }

    /// A channel that the bot is in, as one member sees it. Its id is negative, and a `topic` is a message's thread.
    pub fn group(&self, id: i64, member: i64) -> Chat {
        self.chat(Place { bot: BOT, chat: id, topic: None, user: member })
    }

    /// A direct chat with the bot of a further app.
    pub fn user_of(&self, token: &str, id: i64) -> Chat {
        self.change(|world| world.apps.push(App { token: token.into(), ..App::default() }));
        let bot = self.api.world.lock().bot(|app| app.token == token).unwrap();
        self.chat(Place { bot, chat: id, topic: None, user: id })
    }

    fn chat(&self, place: Place) -> Chat {
        Chat::open(self.api.record.clone(), self.api.clone(), place)
    }

    /// As Slack does every few hours, some seconds before it closes the connection.
    pub fn warn_of_the_end(&self) {
        self.change(|world| world.apps.iter_mut().for_each(|app| app.must_be_warned = true));
    }

    /// With no warning. What happens before the app is back is not sent to it.
    pub fn ask_to_reconnect(&self) {
        self.change(|world| world.apps.iter_mut().for_each(|app| app.connection = None));
    }

    pub fn revoke_scope(&self, scope: &str) {
        self.change(|world| world.revoked_scopes.push(scope.into()));
    }

    /// The person types `/llmagent WORDS` in a direct chat.
    pub fn types_command(&self, user: i64, words: &str) {
        let place = Place { bot: BOT, chat: user, topic: None, user };
        let id = self.api.record.log.lock().next_id();
        self.change(|world| world.command(place, id, words));
    }

    /// Envelopes that the default app has been sent and has not acknowledged.
    pub fn unacknowledged(&self) -> usize {
        self.api.world.lock().apps[0].envelopes.len()
    }

    fn change(&self, change: impl FnOnce(&mut World)) {
        change(&mut self.api.world.lock());
        self.api.record.changed.send_replace(());
    }
}

impl Deref for FakeSlack {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.server
    }
}

impl World {
    fn bot(&self, is_it: impl Fn(&App) -> bool) -> Option<i64> {
        Some(BOT + self.apps.iter().position(is_it)? as i64)
    }

    fn app(&mut self, bot: i64) -> &mut App {
        &mut self.apps[(bot - BOT) as usize]
    }

    fn has_scope(&self, scope: &str) -> bool {
        !self.revoked_scopes.iter().any(|revoked| revoked == scope)
    }
}

fn channel_id(bot: i64, chat: i64) -> String {
    if chat < 0 { spell(chat) } else { format!("D{}{chat:08}", bot - BOT) }
}

fn bearer(headers: &HeaderMap) -> &str {
    headers.get("authorization").and_then(|it| it.to_str().ok()?.strip_prefix("Bearer ")).unwrap_or_default()
}

async fn upload(State(api): State<Arc<Api>>, Path(index): Path<usize>, bytes: Bytes) -> Response {
    let keep = |_| {
        api.world.lock().files[index].bytes = bytes.to_vec();
        (Value::Null, format!("OK - {}", bytes.len()).into_response())
    };
    api.record.serve("upload", &json!({"index": index}), keep).await
}

/// Without a token that may read files, it leads to the page for signing in.
async fn download(State(api): State<Arc<Api>>, Path(index): Path<usize>, headers: HeaderMap) -> Response {
    let file = |_| {
        let world = api.world.lock();
        let response = match world.bot(|app| app.token == bearer(&headers)).filter(|_| world.has_scope("files:read")) {
            Some(_) => {
                world.files.get(index).map(|file| file.bytes.clone()).ok_or(StatusCode::NOT_FOUND).into_response()
            }
            None => Redirect::to("/signin").into_response(),
        };
        (Value::Null, response)
    };
    api.record.serve("download", &json!({"index": index}), file).await
}
