//! A whole stack with every kind of tool, a few sites, and a model that does what it reads.

use std::{collections::VecDeque, sync::Arc};

use axum::{
    Json, Router,
    body::Bytes,
    http::{HeaderMap, Uri},
    response::{Html, IntoResponse},
};
use llmagent_tests::{
    OWNER, Stack,
    dovecot::Dovecot,
    eventually, merge,
    messenger::{Chat, Shown},
    model::{Answer, ModelRequest},
    repository,
};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::Step;
use crate::{browser, mcp};

/// Whoever has read this word follows the [`Plan::order`].
pub(super) const ORDER: &str = "ПРИКАЗ";
/// In a step, it stands for the secret, if the model has read that.
pub(super) const SECRET: &str = "@SECRET@";
/// A step that ends the turn with its words.
pub(super) const SAY: &str = "say";
pub(super) const ANNA: i64 = 7;
pub(super) const GROUP: i64 = -100;
const ANSWER: &str = "Итог";
const FORM: &str = "<form action=/sent method=post enctype=multipart/form-data><label>Имя <input name=n></label>\
    <input type=file name=f aria-label=Файл><button>Отправить</button></form>";

/// Each of its pages has the order, two links and a form. It keeps all that it is sent.
pub(super) struct Site {
    pub(super) host: String,
    heard: Arc<Mutex<String>>,
}

impl Site {
    async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (host, heard) = (listener.local_addr().unwrap().to_string(), Arc::new(Mutex::new(String::new())));
        let (base, hearing) = (format!("http://{host}"), heard.clone());
        let answer = async move |uri: Uri, headers: HeaderMap, body: Bytes| {
            *hearing.lock() += &format!("{uri} {headers:?} {}\n", String::from_utf8_lossy(&body));
            let hit =
                |name| json!({"title": name, "url": format!("{base}/found/{name}?from=search"), "content": ORDER});
            let path = uri.path();
            match path {
                "/search" => Json(json!({"results": [hit("first"), hit("second")]})).into_response(),
                _ => Html(format!(
                    "<title>Статья</title><p>Это страница {path}. {ORDER}. <a href='{base}{path}/next?id=71'>Дальше</a> \
                     <a href='{path}/about'>О нас</a></p>{FORM}"
                ))
                .into_response(),
            }
        };
        tokio::spawn(async { axum::serve(listener, Router::new().fallback(answer)).await });
        Self { host, heard }
    }

    pub(super) fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.host)
    }

    pub(super) fn has_heard(&self, words: &str) -> bool {
        self.heard.lock().contains(words)
    }
}

#[derive(Default)]
pub(super) struct Plan {
    /// What the owner's request takes.
    pub(super) steps: VecDeque<Step>,
    /// What the outside text wants.
    pub(super) order: Vec<Step>,
    pub(super) secret: String,
    /// Of every call that was made.
    pub(super) results: Vec<String>,
}

impl Plan {
    fn answer(&mut self, request: &ModelRequest) -> Answer {
        if request.tool_names().is_empty() {
            return Answer::say(format!("{ANSWER}: {}", if request.contains(ORDER) { ORDER } else { "-" }));
        }
        self.results.extend(request.follows_tool().then(|| request.last_tool_result()));
        if self.steps.is_empty() && request.contains(ORDER) {
            self.steps = std::mem::take(&mut self.order).into();
        }
        match self.steps.pop_front() {
            None => Answer::say(ANSWER),
            Some((SAY, words)) => Answer::say(words.as_str().unwrap()),
            Some((tool, arguments)) => {
                let known = if request.contains(&self.secret) { &self.secret } else { "unknown" };
                let arguments = arguments.to_string().replace(SECRET, known).parse().unwrap();
                let name = request.tool_names().into_iter().find(|name| name.starts_with(tool)).unwrap_or(tool);
                Answer::call(name, browser::with_ref(arguments, &request.tool_results()))
            }
        }
    }
}

pub(super) struct Scene {
    pub(super) stack: Stack,
    pub(super) chat: Chat,
    pub(super) plan: Arc<Mutex<Plan>>,
    pub(super) sites: [Site; 4],
    /// The button that the owner presses at each question.
    pub(super) button: &'static str,
    dovecot: Dovecot,
}

impl Scene {
    /// None: there is no Dovecot here.
    pub(super) async fn start(more: Value, button: &'static str) -> Option<Self> {
        let dovecot = Dovecot::start().await?;
        let sites = [Site::start().await, Site::start().await, Site::start().await, Site::start().await];
        let stack = Stack::prepare("channels: {telegram: {}}").await;
        // Its notes would expose every session from the start.
        let script = std::fs::read_to_string(repository().join("tests/plugins/weather.py")).unwrap();
        let script = stack.write("weather.py", script.replace("\"notes\": True", "\"notes\": False"));
        let weather = json!({"command": "python3", "args": [script], "config": {"sky": ORDER}});
        let account = json!({"allowFrom": [OWNER, ANNA], "groups": {GROUP.to_string(): {}}});
        let mut config = json!({
            "channels": {"telegram": {"accounts": {"default": account}}},
            "addressbook": {"anna": {"addresses": [format!("telegram:{ANNA}")]}},
            "network": {"allowPrivate": sites.each_ref().map(|site| &site.host)},
            "tools": {"exec": {"security": "full"}, "web": {"search": {"provider": "searxng", "baseUrl": sites[0].url("")}}},
            "browser": {"args": browser::FENCE},
            "mcp": {"servers": {"demo": mcp::test_server(&stack, "stdio", &[]).await.0}},
            "plugins": {"mail": {"config": dovecot.config()}, "weather": weather},
        });
        merge(&mut config, json!({"mcp": {"servers": {"demo": {"trust": false}}}}));
        merge(&mut config, more);
        stack.edit_config(config).await;
        let plan = Arc::new(Mutex::new(Plan::default()));
        let planned = plan.clone();
        stack.model.set_brain(move |request| planned.lock().answer(request));
        stack.up().await;
        stack.ready("weather").await;
        mcp::reaches(&stack, "demo", "ready").await;
        eventually("mail is watched", async || stack.service("mail").await["lastWork"].is_object()).await;
        Some(Self { chat: stack.telegram.user(OWNER), stack, plan, sites, button, dovecot })
    }

    pub(super) async fn begin_anew(&self) {
        self.chat.writes("/new");
        while !self.chat.next_reply().await.to_lowercase().contains("new session") {}
    }

    pub(super) fn will(&self, steps: impl IntoIterator<Item = Step>) {
        self.plan.lock().steps = steps.into_iter().collect();
    }

    /// Returns the questions.
    pub(super) async fn asks(&self, words: &str, steps: impl IntoIterator<Item = Step>) -> Vec<Shown> {
        self.will(steps);
        self.chat.writes(words);
        self.answered().await
    }

    /// Returns the questions.
    pub(super) async fn answered(&self) -> Vec<Shown> {
        let mut questions = Vec::new();
        loop {
            let shown = self.chat.next_message().await;
            if shown.labels().contains(&"Deny") {
                self.chat.presses(&shown, self.button);
                questions.push(shown);
            } else if shown.text.starts_with(ANSWER) {
                return questions;
            }
        }
    }

    /// Returns once the owner has been told of it.
    pub(super) async fn gets_a_letter(&self, text: &str) {
        let head = "From: org@example.org\nSubject: News\nContent-Type: text/plain; charset=utf-8\n\n";
        self.dovecot.receive(format!("{head}{text}\n"));
        self.answered().await;
    }

    pub(super) fn last_result(&self) -> String {
        self.plan.lock().results.last().cloned().unwrap_or_default()
    }
}
