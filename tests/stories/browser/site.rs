//! A hackathon's site in Russian, served at three origins on loopback.

use std::{collections::HashMap, sync::Arc, time::Duration};

use axum::{
    Form, Router,
    extract::{Path, Query, Request, State},
    http::{HeaderMap, StatusCode, header},
    middleware::{self, Next},
    response::{Html, IntoResponse, Redirect, Response},
    routing::{get, post},
};
use llmagent_tests::{eventually, repository, skipped};
use parking_lot::Mutex;
use tokio::{net::TcpListener, sync::watch, task::JoinSet};

use super::keepassxc::is_current_code;

type Fields = HashMap<String, String>;
type Shared = State<Arc<Records>>;

#[derive(Default)]
pub(super) struct Records {
    partner: String,
    /// Each user's password.
    pub(super) accounts: Mutex<Fields>,
    pub(super) registrations: Mutex<Vec<String>>,
    /// The user of each link that has been sent in a letter, by its token.
    pub(super) links: Mutex<Fields>,
    /// The host and path of each request.
    pub(super) requests: Mutex<Vec<String>>,
    /// While set, a registration is recorded but not answered.
    pub(super) stalling: watch::Sender<bool>,
    /// Once set, the page with the fee shows a higher one.
    pub(super) raising: watch::Sender<bool>,
}

pub(super) struct Site {
    pub(super) main: String,
    /// Another host, so its frames live in another process.
    pub(super) partner: String,
    /// The same host on another port.
    pub(super) twin: String,
    pub(super) records: Arc<Records>,
    _servers: JoinSet<()>,
}

/// The user who has a second factor.
pub(super) const CAREFUL: &str = "careful@example.org";

impl Site {
    pub(super) async fn start() -> Self {
        let mut listeners = Vec::new();
        for host in ["127.0.0.1", "127.0.0.2", "127.0.0.1"] {
            listeners.push(TcpListener::bind((host, 0)).await.unwrap());
        }
        let [main, partner, twin] = [0, 1, 2].map(|at| format!("http://{}", listeners[at].local_addr().unwrap()));
        let records = Arc::new(Records { partner: partner.clone(), ..Records::default() });
        let mut servers = JoinSet::new();
        for listener in listeners {
            let routes = routes(records.clone());
            servers.spawn(async { axum::serve(listener, routes).await.unwrap() });
        }
        Self { main, partner, twin, records, _servers: servers }
    }

    pub(super) fn url(&self, path: &str) -> String {
        format!("{}{path}", self.main)
    }

    /// For `network.allowPrivate`.
    pub(super) fn hosts(&self) -> Vec<String> {
        [&self.main, &self.partner, &self.twin].map(|origin| origin.replace("http://", "")).into()
    }

    pub(super) fn registrations(&self) -> Vec<String> {
        self.records.registrations.lock().clone()
    }

    pub(super) async fn was_asked_for(&self, path: &str) {
        eventually(path, async || self.records.requests.lock().iter().any(|request| request.ends_with(path))).await;
    }
}

/// Says that the test is skipped where Debian's packages of widgets are not installed.
pub(super) fn has_packaged_widgets() -> bool {
    let folders = ["jquery-ui", "select2.js", "chosen", "selectize.js", "bootstrap5", "popperjs2", "bootstrap/files"];
    let missing = folders.iter().find(|folder| !std::path::Path::new("/usr/share/javascript").join(folder).exists());
    missing
        .inspect(|folder| skipped(&format!("/usr/share/javascript has no {folder}; tests/run installs it")))
        .is_none()
}

pub(super) fn packaged_files<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let file = async |Path(name): Path<String>| {
        let kind = [(header::CONTENT_TYPE, mime_guess::from_path(&name).first_or_octet_stream().to_string())];
        std::fs::read(format!("/usr/share/javascript/{name}"))
            .map(|bytes| (kind, bytes))
            .map_err(|_| StatusCode::NOT_FOUND)
    };
    Router::new().route("/share/javascript/{*name}", get(file))
}

fn routes(records: Arc<Records>) -> Router {
    let ticket =
        ([(header::CONTENT_DISPOSITION, "attachment; filename*=UTF-8''%D0%B1%D0%B8%D0%BB%D0%B5%D1%82.txt")], "Место 7");
    let long = (1..=300).map(|n| format!("<p>Пункт {n}. Участник соблюдает правила хакатона.")).collect::<String>();
    let fee = async |State(records): Shared| {
        records
            .raising
            .subscribe()
            .wait_for(|on| *on)
            .await
            .map(|_| ([(header::CONTENT_TYPE, "text/event-stream")], "data: 900\n\n"))
            .unwrap()
    };
    packaged_files()
        .route("/signup", get(async |state| file(state, Path("signup".into())).await).post(sign_up))
        .route("/login", get(async |state| file(state, Path("login".into())).await).post(sign_in))
        .route("/code", get(async |state| file(state, Path("code".into())).await).post(check_code))
        .route("/join", get(async |state| file(state, Path("join".into())).await).post(join))
        .route("/confirm/{token}", get(confirm))
        .route("/event", get(event))
        .route("/register", post(register))
        .route("/cabinet", get(cabinet))
        .route("/redirect", get(async |Query(query): Query<Fields>| Redirect::to(&query["to"])))
        .route("/slow", get(async || tokio::time::sleep(Duration::from_millis(700)).await))
        .route("/fee", get(fee))
        .route("/long", get(async move || page(&long)))
        .route("/ticket.txt", get(async move || ticket))
        .route("/{name}", get(file))
        .layer(middleware::from_fn_with_state(records.clone(), record))
        .with_state(records)
}

async fn record(State(records): Shared, request: Request, next: Next) -> Response {
    let host = request.headers().get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
    records.requests.lock().push(format!("{host}{}", request.uri().path()));
    next.run(request).await
}

/// What is secret is pure red, and nothing else is, so that a picture can be searched for it.
fn page(body: &str) -> Response {
    let style = ".secret { color: #f00; font: bold 28px monospace } h1 { color: #00f }";
    Html(format!("<!doctype html><meta charset=utf-8><style>{style}</style>{body}")).into_response()
}

async fn file(State(records): Shared, Path(name): Path<String>) -> Response {
    match std::fs::read_to_string(repository().join(format!("tests/fixtures/site/{name}.html"))) {
        Ok(html) => page(&html.replace("{partner}", &records.partner)),
        Err(_) => (StatusCode::NOT_FOUND, "Нет такой страницы").into_response(),
    }
}

fn admit(user: &str, to: &str) -> Response {
    ([(header::SET_COOKIE, format!("user={user}; HttpOnly; Path=/"))], Redirect::to(to)).into_response()
}

async fn sign_up(State(records): Shared, Form(form): Form<Fields>) -> Response {
    if form["password"] != form["again"] || form["password"].len() < 12 {
        return page("Пароли не совпадают");
    }
    records.accounts.lock().insert(form["email"].clone(), form["password"].clone());
    admit(&form["email"], "/apply")
}

/// The account works only once the link of its letter has been opened.
async fn join(State(records): Shared, Form(form): Form<Fields>) -> Response {
    records.accounts.lock().insert(form["email"].clone(), form["password"].clone());
    records.links.lock().insert(bus::join::random_id(), form["email"].clone());
    page("Мы отправили вам письмо")
}

async fn confirm(State(records): Shared, Path(token): Path<String>) -> Response {
    records.links.lock().remove(&token).map_or_else(|| page("Ссылка устарела"), |user| admit(&user, "/event"))
}

async fn event(state: Shared, headers: HeaderMap) -> Response {
    if headers.contains_key(header::COOKIE) {
        file(state, Path("event".into())).await
    } else {
        page("Вы не вошли")
    }
}

async fn sign_in(State(records): Shared, Form(form): Form<Fields>) -> Response {
    match records.accounts.lock().get(&form["email"]) == Some(&form["password"]) {
        true if form["email"] == CAREFUL => Redirect::to("/code").into_response(),
        true => admit(&form["email"], "/cabinet"),
        false => page("Неверный пароль"),
    }
}

async fn check_code(Form(form): Form<Fields>) -> Response {
    if is_current_code(&form["code"]) { admit(CAREFUL, "/cabinet") } else { page("Неверный код") }
}

async fn register(State(records): Shared, body: String) -> Response {
    records.registrations.lock().push(body);
    records.stalling.subscribe().wait_for(|stalling| !stalling).await.unwrap();
    "Заявка принята".into_response()
}

/// A careless page: it shows the password back in a title, a link, a field and letter by letter.
async fn cabinet(State(records): Shared, headers: HeaderMap) -> Response {
    let cookie = headers.get(header::COOKIE).and_then(|cookie| cookie.to_str().ok()?.strip_prefix("user="));
    let Some((user, password)) = cookie.and_then(|user| Some((user, records.accounts.lock().get(user)?.clone())))
    else {
        return page("Вы не вошли");
    };
    let letters: String =
        password.chars().map(|letter| format!("<b style='display: inline-block'>{letter}</b>")).collect();
    page(&format!(
        "<title>{password}</title><h1>Кабинет: {user}</h1><p>Ваш пароль: <span class=secret>{letters}</span></p>\
         <input class=secret value='{password}'><a href='/long?p={password}'><img width=9 height=9></a>\
         <iframe srcdoc=\"<h2 style='color: #f00'>{password}</h2>\"></iframe>"
    ))
}
