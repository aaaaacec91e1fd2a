//! A strict fake of VK's API, its Bots Long Poll server and its upload and file servers.
//!
//! ```text
//! let vk = FakeVk::start().await;      // apiRoot: vk.url(), token: TOKEN, groupId: GROUP
//! assert_eq!(vk.user(2002).asks("hello").await, "Hi!");
//! vk.group(2_000_000_001, 2002).mentions("and here?");
//! vk.fail("messages.send", Fault::Error(10, "Internal server error"), 1);
//! ```
//!
//! Polls, uploads and downloads are recorded, and made to fail, as the methods `poll`, `upload` and `download`.

mod methods;
mod people;

use std::{collections::HashMap, ops::Deref, sync::Arc, time::Duration};

use axum::{
    Json, Router,
    extract::{Path, Request, State},
    http::StatusCode,
    response::{Html, IntoResponse, Response},
    routing::{any, get, post},
};
use parking_lot::Mutex;
use serde_json::{Value, json};

pub use crate::messenger::{ALWAYS, Call, Chat, Fault, Shown, Upload, Writing};
use crate::messenger::{Listener, Place, Record, Server, cut_connection, number, read_params};

/// The community that every fake starts with.
pub const GROUP: i64 = 123;
pub const TOKEN: &str = "vk1.a.FakeTokenOfTheDefaultCommunity";

pub struct FakeVk {
    server: Server,
    api: Arc<Api>,
}

/// One community, from its users' and its administrator's side.
#[derive(Clone)]
pub struct Community {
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
    url: String,
    communities: HashMap<i64, CommunityState>,
    files: Vec<Upload>,
    chats: Vec<i64>,
    /// By community, peer and `random_id`.
    sent: HashMap<(i64, i64, i64), i64>,
    formats: HashMap<i64, Value>,
    open_presses: Vec<String>,
}

#[derive(Default)]
struct CommunityState {
    token: String,
    /// An event's `ts` is its place here.
    events: Vec<Value>,
    /// Events before this are forgotten.
    oldest: usize,
    key: u64,
    /// Keys up to this one belong to a lost state.
    lost_key: Option<u64>,
    long_poll_off: bool,
    buttons_off: bool,
}

impl FakeVk {
    pub async fn start() -> Self {
        let api = Arc::new(Api::default());
        let router = Router::new()
            .route("/method/{name}", any(call))
            .route("/poll/{community}", get(poll))
            .route("/upload/{field}", post(upload))
            .route("/files/{index}", get(download));
        let server = Server { record: api.record.clone(), listener: Listener::start(router.with_state(api.clone())) };
        api.world.lock().url = server.url();
        let vk = Self { server, api };
        vk.community(GROUP, TOKEN);
        vk
    }

    /// The community with this id, which is made if it is new.
    pub fn community(&self, id: i64, token: &str) -> Community {
        let fresh = || CommunityState { token: token.into(), ..CommunityState::default() };
        self.api.world.lock().communities.entry(id).or_insert_with(fresh);
        Community { api: self.api.clone(), id }
    }

    pub fn default_community(&self) -> Community {
        self.community(GROUP, TOKEN)
    }

    /// A dialog with the default community. Users with ids below 10,000 allowed its messages long ago; it cannot
    /// write to any other before this is called.
    pub fn user(&self, id: i64) -> Chat {
        self.default_community().user(id)
    }

    /// A group chat with the default community in it, as one member sees it. Its id is above 2,000,000,000.
    pub fn group(&self, peer: i64, member: i64) -> Chat {
        self.default_community().group(peer, member)
    }
}

impl Deref for FakeVk {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.server
    }
}

impl Community {
    pub fn user(&self, id: i64) -> Chat {
        self.group(id, id)
    }

    pub fn group(&self, peer: i64, member: i64) -> Chat {
        let place = Place { bot: self.id, chat: peer, topic: None, user: member };
        Chat::open(self.api.record.clone(), self.api.clone(), place)
    }

    pub fn push(&self, kind: &str, object: Value) {
        self.with(|community| community.queue(self.id, kind, object));
    }

    /// Polls from before now get `failed: 1`.
    pub fn lose_history(&self) {
        self.with(|community| {
            community.queue(self.id, "message_read", json!({}));
            community.oldest = community.events.len();
        });
    }

    /// Polls get `failed: 2`.
    pub fn expire_key(&self) {
        self.with(|community| community.key += 1);
    }

    /// Polls get `failed: 3`.
    pub fn lose_state(&self) {
        self.with(|community| (community.lost_key, community.key) = (Some(community.key), community.key + 1));
    }

    pub fn set_long_poll(&self, on: bool) {
        self.with(|community| community.long_poll_off = !on);
    }

    /// The setting "Bot abilities", without which a keyboard is refused.
    pub fn set_bot_abilities(&self, on: bool) {
        self.with(|community| community.buttons_off = !on);
    }

    fn with(&self, change: impl FnOnce(&mut CommunityState)) {
        change(self.api.world.lock().community(self.id));
        self.api.record.changed.send_replace(());
    }
}

impl World {
    fn community(&mut self, id: i64) -> &mut CommunityState {
        self.communities.get_mut(&id).unwrap()
    }
}

impl CommunityState {
    fn queue(&mut self, id: i64, kind: &str, object: Value) {
        let event_id = format!("event{}", self.events.len());
        self.events.push(json!({"type": kind, "event_id": event_id, "v": "5.199", "group_id": id, "object": object}));
    }

    fn key(&self) -> String {
        format!("secret-key-{}", self.key)
    }

    fn events_after(&self, params: &Value) -> Option<Value> {
        let key = params["key"].as_str().and_then(|key| key.strip_prefix("secret-key-")?.parse::<u64>().ok());
        let ts = number(&params["ts"]).and_then(|ts| usize::try_from(ts).ok());
        if params["act"] != "a_check" || key != Some(self.key) {
            return Some(json!({"failed": if key.is_some() && key <= self.lost_key { 3 } else { 2 }}));
        }
        match ts.filter(|&ts| ts >= self.oldest).and_then(|ts| self.events.get(ts..)) {
            None => Some(json!({"failed": 1, "ts": self.events.len()})),
            Some([]) => None,
            Some(events) => Some(json!({"ts": self.events.len().to_string(), "updates": events})),
        }
    }
}

/// VK's errors come with status 200, and echo the request.
fn refusal(code: u16, message: &str) -> Value {
    json!({"error": {"error_code": code, "error_msg": message, "request_params": [{"key": "v", "value": "5.199"}]}})
}

async fn serve(api: &Api, method: &str, params: &Value, answer: impl Future<Output = Value>) -> Response {
    let (call, fault) = api.record.begin(method, params);
    let answer = match fault {
        None | Some(Fault::DropAfter) => answer.await,
        Some(Fault::Error(code, message)) => refusal(code, message),
        Some(Fault::Flood(_)) => refusal(6, "Too many requests per second"),
        Some(Fault::BadGateway) => return (StatusCode::BAD_GATEWAY, Html("<h1>502 Bad Gateway</h1>")).into_response(),
        Some(Fault::Drop) => return cut_connection(),
        Some(Fault::Stall) => std::future::pending().await,
    };
    api.record.end(call, &answer);
    if matches!(fault, Some(Fault::DropAfter)) { cut_connection() } else { Json(answer).into_response() }
}

async fn call(State(api): State<Arc<Api>>, Path(name): Path<String>, request: Request) -> Response {
    // VK reads no JSON body.
    let is_json = request.headers().get("content-type").is_some_and(|kind| kind == "application/json");
    let params = read_params(request).await.filter(|_| !is_json).unwrap_or_default().0;
    let answer = async {
        let world = &mut *api.world.lock();
        let result = api.record.change(|log| methods::run(world, log, &name, &params));
        result.map_or_else(|(code, message)| refusal(code, message), |response| json!({"response": response}))
    };
    serve(&api, &name, &params, answer).await
}

async fn poll(State(api): State<Arc<Api>>, Path(id): Path<i64>, request: Request) -> Response {
    let params = read_params(request).await.unwrap_or_default().0;
    let wait = Duration::from_secs(number(&params["wait"]).unwrap_or(25).clamp(0, 90) as u64);
    let answer = async {
        let events = api.record.watch(wait, || api.world.lock().community(id).events_after(&params)).await;
        events.unwrap_or_else(|| json!({"ts": params["ts"], "updates": []}))
    };
    serve(&api, "poll", &params, answer).await
}

async fn upload(State(api): State<Arc<Api>>, Path(field): Path<String>, request: Request) -> Response {
    let file = read_params(request).await.unwrap_or_default().1.remove(&field);
    let answer = async {
        let files = &mut api.world.lock().files;
        let receipt = files.len().to_string();
        let photo = field == "photo";
        match file {
            Some(file) if photo && !infer::is_image(&file.bytes) => json!({"server": 1, "photo": "[]", "hash": "h"}),
            Some(file) if [".exe", ".mp3"].iter().any(|banned| file.name.ends_with(banned)) => {
                json!({"error": "wrong_file", "error_descr": "wrong_file"})
            }
            Some(file) if !file.bytes.is_empty() => {
                files.push(Upload { photo, ..file });
                if photo { json!({"server": 1, "photo": receipt, "hash": "h"}) } else { json!({"file": receipt}) }
            }
            _ => json!({"error": "no_file", "error_descr": "no_file"}),
        }
    };
    serve(&api, "upload", &json!({}), answer).await
}

async fn download(State(api): State<Arc<Api>>, Path(index): Path<usize>) -> Response {
    if api.record.begin("download", &json!({"index": index})).1.is_some() {
        return StatusCode::BAD_GATEWAY.into_response();
    }
    api.world.lock().files.get(index).map(|file| file.bytes.clone()).ok_or(StatusCode::NOT_FOUND).into_response()
}
