//! A strict fake of Discord's REST API and gateway.
//!
//! ```text
//! let discord = FakeDiscord::start().await;        // apiRoot: discord.url(), token: TOKEN
//! assert_eq!(discord.user(1001).asks("hello").await, "Hi!");
//! discord.give_role(1003, 31);
//! discord.group(5001, 1003).topic(5002).mentions("and in a thread?");
//! discord.fail("create_message", Fault::Flood(2), 1);
//! ```

mod gateway;
mod markup;
mod methods;
mod objects;
mod people;

use std::{collections::HashMap, ops::Deref, sync::Arc, time::Instant};

use axum::{
    Router,
    extract::{Path, Request, State},
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::{MethodFilter, get, on},
};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::messenger::{Chat, Listener, Place, Record, Server};

/// The bot that every fake starts with.
pub const TOKEN: &str = "ODAwMDAx.Gfake0.the-secret-part-of-the-default-bot";
pub const BOT: i64 = 800_001;
/// The server that every bot is in, and that has the channels.
pub const GUILD: i64 = 700;

/// Each by verb, path and name, as in Discord's OpenAPI description. A call is recorded under that name, or as
/// `upload` if it has a file.
pub const OPERATIONS: &[(&str, &str, &str)] = &[
    ("GET", "/gateway/bot", "get_bot_gateway"),
    ("GET", "/applications/@me", "get_my_application"),
    ("GET", "/oauth2/applications/@me", "get_my_oauth2_application"),
    ("PUT", "/applications/{application_id}/commands", "bulk_set_application_commands"),
    ("GET", "/users/@me", "get_my_user"),
    ("GET", "/users/@me/guilds", "list_my_guilds"),
    ("POST", "/users/@me/channels", "create_dm"),
    ("GET", "/guilds/{guild_id}/roles", "list_guild_roles"),
    ("GET", "/guilds/{guild_id}/members/{user_id}", "get_guild_member"),
    ("GET", "/channels/{channel_id}", "get_channel"),
    ("POST", "/channels/{channel_id}/typing", "trigger_typing_indicator"),
    ("GET", "/channels/{channel_id}/messages", "list_messages"),
    ("POST", "/channels/{channel_id}/messages", "create_message"),
    ("PATCH", "/channels/{channel_id}/messages/{message_id}", "update_message"),
    ("DELETE", "/channels/{channel_id}/messages/{message_id}", "delete_message"),
    ("POST", "/interactions/{interaction_id}/{interaction_token}/callback", "create_interaction_response"),
];

pub struct FakeDiscord {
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
    tokens: Vec<String>,
    channels: HashMap<i64, Channel>,
    /// Everybody's, as REST gives them, the oldest first.
    messages: Vec<Value>,
    /// By user.
    roles: HashMap<i64, Vec<String>>,
    files: Vec<Vec<u8>>,
    sessions: Vec<gateway::Session>,
    sessions_started: u64,
    lacks_intent: bool,
    /// The ids of messages, by bot and nonce.
    nonces: HashMap<(i64, String), Value>,
    /// By bot and channel: when the present window began, and the messages in it.
    buckets: HashMap<(i64, i64), (Instant, u64)>,
    /// The ids of those that have not been answered.
    interactions: Vec<String>,
    commands: Vec<Value>,
}

#[derive(Clone, Copy, PartialEq)]
enum Channel {
    Direct { bot: i64, user: i64 },
    Text,
    Thread { parent: i64 },
}

impl FakeDiscord {
    pub async fn start() -> Self {
        let api = Arc::new(Api::default());
        let mut router = Router::new().route("/", get(gateway::connect)).route("/attachments/{index}", get(download));
        for &(verb, path, name) in OPERATIONS {
            let verb = MethodFilter::try_from(verb.parse::<axum::http::Method>().unwrap()).unwrap();
            let call = move |State(api), Path(ids), request: Request| methods::call(api, name, ids, request);
            router = router.route(&format!("/api/v10{path}"), on(verb, call));
        }
        let server = Server { record: api.record.clone(), listener: Listener::start(router.with_state(api.clone())) };
        *api.world.lock() = World { url: server.url(), tokens: vec![TOKEN.into()], ..World::default() };
        Self { server, api }
    }

    /// A direct chat with the default bot. Users with ids below 10,000 share a server with it; it cannot write to any
    /// other before this is called.
    pub fn user(&self, id: i64) -> Chat {
        self.group(id, id)
    }

    /// A channel of [`GUILD`], as one member sees it. Its `topic` is a thread, whose id must be no other channel's.
    pub fn group(&self, id: i64, member: i64) -> Chat {
        self.chat(Place { bot: BOT, chat: id, topic: None, user: member })
    }

    /// A direct chat with a further bot.
    pub fn user_of(&self, token: &str, id: i64) -> Chat {
        let mut world = self.api.world.lock();
        world.tokens.push(token.into());
        let bot = world.bot(token).unwrap();
        drop(world);
        self.chat(Place { bot, chat: id, topic: None, user: id })
    }

    fn chat(&self, place: Place) -> Chat {
        Chat::open(self.api.record.clone(), self.api.clone(), place)
    }

    pub fn give_role(&self, user: i64, role: i64) {
        self.change(|world| world.roles.entry(user).or_default().push(role.to_string()));
    }

    /// The switch in the Developer Portal.
    pub fn allow_message_content(&self, allowed: bool) {
        self.change(|world| world.lacks_intent = !allowed);
    }

    /// As some minutes after a connection has broken: no session can be resumed, and its events are gone.
    pub fn forget_sessions(&self) {
        self.change(|world| world.sessions.clear());
    }

    pub fn ask_to_reconnect(&self) {
        self.change(|world| world.sessions.iter_mut().for_each(|session| session.must_reconnect = true));
    }

    /// The person picks a command from the bot's menu, in a direct chat.
    pub fn picks_command(&self, user: i64, name: &str, words: &str) {
        let place = Place { bot: BOT, chat: user, topic: None, user };
        let id = self.api.record.log.lock().next_id();
        self.change(|world| world.command(place, id, name, words));
    }

    fn change(&self, change: impl FnOnce(&mut World)) {
        change(&mut self.api.world.lock());
        self.api.record.changed.send_replace(());
    }
}

impl Deref for FakeDiscord {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.server
    }
}

impl World {
    fn bot(&self, token: &str) -> Option<i64> {
        Some(BOT + self.tokens.iter().position(|own| own == token)? as i64)
    }

    fn direct_channel(&mut self, bot: i64, user: i64) -> i64 {
        let id = bot * 1_000_000_000 + user;
        self.channels.insert(id, Channel::Direct { bot, user });
        id
    }
}

/// Recorded, and made to fail, as the method `download`.
async fn download(State(api): State<Arc<Api>>, Path(index): Path<usize>) -> Response {
    let file = |_| api.world.lock().files.get(index).cloned().ok_or(StatusCode::NOT_FOUND).into_response();
    api.record.serve("download", &json!({"index": index}), |fault| (Value::Null, file(fault))).await
}
