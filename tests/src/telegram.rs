//! A strict fake of the Telegram Bot API.
//!
//! ```text
//! let telegram = FakeTelegram::start().await;      // apiRoot: telegram.url(), botToken: TOKEN
//! let chat = telegram.user(1001);
//! assert_eq!(chat.asks("hello").await, "Hi!");
//! telegram.group(-100, 1001).topic(42).mentions("and here?");
//! telegram.fail("sendMessage", Fault::Flood(2), 1);
//! ```

mod methods;
mod people;

use std::{collections::HashMap, ops::Deref, path::PathBuf, sync::Arc, time::Duration};

use axum::{
    Json, Router,
    extract::{Path, Request, State},
    http::StatusCode,
    response::{Html, IntoResponse, Response},
    routing::{any, get},
};
use parking_lot::Mutex;
use serde_json::{Value, json};

pub use crate::messenger::{ALWAYS, Call, Chat, Fault, Shown, Upload, Writing};
use crate::messenger::{Listener, Place, Record, Server, cut_connection, number, read_params, structured};

/// The bot that every fake starts with.
pub const TOKEN: &str = "7000001:AAFakeTokenOfTheDefaultBot";

pub struct FakeTelegram {
    server: Server,
    api: Arc<Api>,
}

/// One bot, from its users' side.
#[derive(Clone)]
pub struct Bot {
    api: Arc<Api>,
    id: i64,
}

#[derive(Default)]
struct Api {
    record: Arc<Record>,
    world: Mutex<World>,
}

#[derive(Default)]
struct World {
    bots: HashMap<i64, BotState>,
    files: Vec<Vec<u8>>,
    /// Each chat, and each topic, that exists.
    places: Vec<(i64, Option<i64>)>,
    migrations: HashMap<i64, i64>,
    open_queries: Vec<String>,
    local_folder: Option<PathBuf>,
}

#[derive(Default)]
struct BotState {
    token: String,
    /// Updates that are not confirmed yet.
    pending: Vec<Value>,
    last_update: i64,
    allowed: Vec<Value>,
    polls: u64,
    webhook: String,
}

/// The body of a failed call.
type Refusal = Value;

fn refusal(code: u16, description: &str) -> Refusal {
    json!({"ok": false, "error_code": code, "description": description})
}

fn bot_id(token: &str) -> Option<i64> {
    token.split_once(':')?.0.parse().ok()
}

impl FakeTelegram {
    pub async fn start() -> Self {
        let api = Arc::new(Api::default());
        let router = Router::new().route("/{bot}/{method}", any(call)).route("/file/{bot}/{*path}", get(download));
        let server = Server { record: api.record.clone(), listener: Listener::start(router.with_state(api.clone())) };
        let telegram = Self { server, api };
        telegram.bot(TOKEN);
        telegram
    }

    /// The bot with this token, which is made if it is new. A token reads `123:letters`.
    pub fn bot(&self, token: &str) -> Bot {
        let id = bot_id(token).expect("a token starts with the bot's id and a colon");
        let fresh = || BotState { token: token.into(), last_update: 499, ..BotState::default() };
        self.api.world.lock().bots.entry(id).or_insert_with(fresh);
        Bot { api: self.api.clone(), id }
    }

    /// A direct chat with the default bot. Users with ids below 10,000 pressed Start long ago; the bot cannot
    /// write to any other before this is called.
    pub fn user(&self, id: i64) -> Chat {
        self.bot(TOKEN).user(id)
    }

    /// A group with the default bot in it, as one member sees it.
    pub fn group(&self, id: i64, member: i64) -> Chat {
        self.bot(TOKEN).group(id, member)
    }

    /// The group becomes a supergroup, and its old id stops working.
    pub fn migrate(&self, old: i64, new: i64) {
        let mut world = self.api.world.lock();
        world.migrations.insert(old, new);
        world.places.push((new, None));
    }

    /// Behaves like a server started with `--local`: `getFile` gives a path in `folder`, and nothing is downloaded.
    pub fn serve_locally(&self, folder: PathBuf) {
        self.api.world.lock().local_folder = Some(folder);
    }
}

impl Deref for FakeTelegram {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.server
    }
}

impl Bot {
    pub fn username(&self) -> String {
        people::username(self.id)
    }

    pub fn user(&self, id: i64) -> Chat {
        self.group(id, id)
    }

    pub fn group(&self, id: i64, member: i64) -> Chat {
        Chat::open(
            self.api.record.clone(),
            self.api.clone(),
            Place { bot: self.id, chat: id, topic: None, user: member },
        )
    }

    /// Queues an update of any kind, whatever the bot has asked for.
    pub fn push(&self, kind: &str, payload: Value) {
        self.with(|bot| bot.queue(kind, payload));
    }

    /// After a week of silence Telegram numbers its updates from anywhere.
    pub fn renumber_from(&self, update_id: i64) {
        self.with(|bot| bot.last_update = update_id - 1);
    }

    /// An empty address removes it.
    pub fn set_webhook(&self, url: &str) {
        self.with(|bot| bot.webhook = url.into());
    }

    /// How many updates the bot has not confirmed.
    pub fn unconfirmed(&self) -> usize {
        self.api.world.lock().bots[&self.id].pending.len()
    }

    /// Waits until the bot has confirmed every update.
    pub async fn all_confirmed(&self) {
        let confirmed = || (self.unconfirmed() == 0).then_some(());
        self.api.record.watch(Duration::from_secs(90), confirmed).await.expect("updates stay unconfirmed");
    }

    fn with(&self, change: impl FnOnce(&mut BotState)) {
        change(self.api.world.lock().bot(self.id));
        self.api.record.changed.send_replace(());
    }
}

impl World {
    fn bot(&mut self, id: i64) -> &mut BotState {
        self.bots.get_mut(&id).unwrap()
    }

    fn authorize(&self, segment: &str) -> Result<i64, Refusal> {
        let token = segment.strip_prefix("bot").unwrap_or_default();
        let id = bot_id(token).ok_or_else(|| refusal(404, "Not Found"))?;
        self.bots.get(&id).filter(|bot| bot.token == token).map(|_| id).ok_or_else(|| refusal(401, "Unauthorized"))
    }
}

impl BotState {
    fn queue(&mut self, kind: &str, payload: Value) {
        self.last_update += 1;
        self.pending.push(json!({"update_id": self.last_update, kind: payload}));
    }
}

impl Api {
    async fn answer(&self, bot: &str, method: &str, params: &Value, files: HashMap<String, Upload>) -> Value {
        let bot = self.world.lock().authorize(bot);
        let result = match (bot, method.to_lowercase().as_str()) {
            (Err(refusal), _) => Err(refusal),
            (Ok(bot), "getupdates") => self.get_updates(bot, params).await,
            (Ok(bot), method) => {
                let world = &mut *self.world.lock();
                self.record.change(|log| methods::Method { world, log, bot, params, files }.run(method))
            }
        };
        result.map_or_else(|refusal| refusal, |result| json!({"ok": true, "result": result}))
    }

    async fn get_updates(&self, id: i64, params: &Value) -> Result<Value, Refusal> {
        let this_poll = {
            let mut world = self.world.lock();
            let bot = world.bot(id);
            if !bot.webhook.is_empty() {
                return Err(refusal(409, "Conflict: can't use getUpdates method while webhook is active"));
            }
            let offset = number(&params["offset"]).unwrap_or(0);
            bot.pending.retain(|update| update["update_id"].as_i64() >= Some(offset));
            if let Some(Value::Array(allowed)) = structured(&params["allowed_updates"]) {
                bot.allowed = allowed;
            }
            bot.polls += 1;
            bot.polls
        };
        self.record.changed.send_replace(());
        let limit = number(&params["limit"]).unwrap_or(100).clamp(1, 100) as usize;
        let wait = Duration::from_secs(number(&params["timeout"]).unwrap_or(0).clamp(0, 50) as u64);
        let outcome = || {
            let bot = &self.world.lock().bots[&id];
            if bot.polls != this_poll {
                return Some(Err(refusal(409, "Conflict: terminated by other getUpdates request")));
            }
            (!bot.pending.is_empty()).then(|| Ok(bot.pending.iter().take(limit).cloned().collect()))
        };
        self.record.watch(wait, outcome).await.unwrap_or(Ok(json!([])))
    }
}

async fn call(State(api): State<Arc<Api>>, Path((bot, method)): Path<(String, String)>, request: Request) -> Response {
    let Some((params, files)) = read_params(request).await else {
        return respond(refusal(400, "Bad Request: can't parse the request body"));
    };
    let (call, fault) = api.record.begin(&method, &params);
    let answer = match fault {
        None | Some(Fault::DropAfter) => api.answer(&bot, &method, &params, files).await,
        Some(Fault::Error(code, description)) => refusal(code, description),
        Some(Fault::Flood(seconds)) => {
            let mut flood = refusal(429, &format!("Too Many Requests: retry after {seconds}"));
            flood["parameters"] = json!({"retry_after": seconds});
            flood
        }
        Some(Fault::BadGateway) => {
            return (StatusCode::BAD_GATEWAY, Html(format!("<h1>502 for /{bot}/{method}</h1>"))).into_response();
        }
        Some(Fault::Drop) => return cut_connection(),
        Some(Fault::Stall) => std::future::pending().await,
    };
    api.record.end(call, &answer);
    if matches!(fault, Some(Fault::DropAfter)) { cut_connection() } else { respond(answer) }
}

fn respond(answer: Value) -> Response {
    let status = answer["error_code"].as_u64().unwrap_or(200) as u16;
    (StatusCode::from_u16(status).unwrap(), Json(answer)).into_response()
}

/// Recorded, and made to fail, as the method `download`.
async fn download(State(api): State<Arc<Api>>, Path((bot, path)): Path<(String, String)>) -> Response {
    if api.record.begin("download", &json!({"path": path})).1.is_some() {
        return StatusCode::BAD_GATEWAY.into_response();
    }
    let world = api.world.lock();
    let served = world.authorize(&bot).is_ok() && world.local_folder.is_none();
    let index = path.strip_prefix("documents/file_").and_then(|index| index.parse::<usize>().ok());
    match index.and_then(|index| world.files.get(index)).filter(|_| served) {
        Some(bytes) => bytes.clone().into_response(),
        None => respond(refusal(404, "Not Found")),
    }
}
