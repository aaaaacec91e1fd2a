//! Strict fakes of the search services. Each finds one page, titled with the query.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use axum::{
    Form, Json, Router,
    extract::{Query, State},
    http::{HeaderMap, StatusCode},
    response::{Html, IntoResponse, Response},
    routing::{get, post},
};
use serde_json::{Value, json};

pub const KEY: &str = "the-search-key";
/// Brave answers this query with no `web` section.
pub const FINDS_NOTHING: &str = "nothing";
/// Brave answers this query as when the month's quota is spent, and DuckDuckGo with a challenge.
pub const OVER_QUOTA: &str = "spent";

/// Brave's first search meets the limit of one request a second.
pub fn router() -> Router {
    let routes = Router::new().route("/res/v1/web/search", get(brave)).route("/search", post(perplexity).get(searxng));
    let routes = routes.route("/html/", post(duckduckgo)).route("/tavily/search", post(tavily));
    let routes = routes.route("/html-only/search", get(async || StatusCode::FORBIDDEN));
    routes.with_state(Arc::new(AtomicBool::new(true)))
}

async fn brave(
    State(busy): State<Arc<AtomicBool>>,
    headers: HeaderMap,
    Query(query): Query<HashMap<String, String>>,
) -> Response {
    let refuse = |code: &str, detail: &str| {
        let error = json!({"type": "ErrorResponse", "error": {"status": 422, "code": code, "detail": detail}});
        (StatusCode::UNPROCESSABLE_ENTITY, Json(error)).into_response()
    };
    let limited = |left| {
        let headers =
            [("x-ratelimit-limit", "1, 2000"), ("x-ratelimit-remaining", left), ("x-ratelimit-reset", "1, 9000")];
        (StatusCode::TOO_MANY_REQUESTS, headers).into_response()
    };
    let token = headers.get("x-subscription-token").map_or("", |token| token.to_str().unwrap());
    let count = query.get("count").map_or(Ok(20), |count| count.parse());
    let decorated = query.get("text_decorations").is_none_or(|value| value != "false");
    match query.get("q").map_or("", String::as_str) {
        _ if token != KEY => refuse("SUBSCRIPTION_TOKEN_INVALID", token),
        q if q.is_empty() || q.chars().count() > 400 || q.split_whitespace().count() > 50 => refuse("VALIDATION", "q"),
        _ if !matches!(count, Ok(1..=20)) => refuse("VALIDATION", "count"),
        OVER_QUOTA => limited("0, 0"),
        _ if busy.swap(false, Ordering::SeqCst) => limited("0, 1500"),
        FINDS_NOTHING => Json(json!({"type": "search"})).into_response(),
        q => {
            let description = if decorated { "<strong>Ясно</strong>" } else { "Ясно" };
            let hit = json!({"title": q, "url": "https://a.example/", "description": description});
            Json(json!({"type": "search", "web": {"results": [hit]}})).into_response()
        }
    }
}

async fn perplexity(headers: HeaderMap, Json(body): Json<Value>) -> Response {
    if headers.get("authorization").is_none_or(|value| *value != format!("Bearer {KEY}")) {
        return StatusCode::UNAUTHORIZED.into_response();
    }
    if !body["query"].is_string() || !matches!(body["max_results"].as_u64(), None | Some(1..=20)) {
        return StatusCode::UNPROCESSABLE_ENTITY.into_response();
    }
    let hit = json!({"title": body["query"], "url": "https://a.example/", "snippet": "Ясно", "date": null});
    Json(json!({"id": "1", "results": [hit]})).into_response()
}

fn snippet(is_russian: bool) -> &'static str {
    if is_russian { "Ясно" } else { "Clear" }
}

async fn tavily(headers: HeaderMap, Json(body): Json<Value>) -> Response {
    if headers.get("authorization").is_none_or(|value| *value != format!("Bearer {KEY}")) {
        return StatusCode::UNAUTHORIZED.into_response();
    }
    if !body["query"].is_string() || !matches!(body["country"].as_str(), None | Some("russia")) {
        return StatusCode::BAD_REQUEST.into_response();
    }
    let content = snippet(body["country"] == "russia");
    Json(json!({"results": [{"title": body["query"], "url": "https://a.example/", "content": content}]}))
        .into_response()
}

async fn searxng(Query(query): Query<HashMap<String, String>>) -> Response {
    if query.get("format").is_none_or(|format| format != "json") {
        return Html("<html></html>").into_response();
    }
    let content = snippet(query.get("language").is_some_and(|code| code == "ru"));
    let hit = json!({"title": query["q"], "url": "https://a.example/", "content": content, "publishedDate": null});
    Json(json!({"results": [hit], "unresponsive_engines": [["google", "timeout"]]})).into_response()
}

async fn duckduckgo(Form(form): Form<HashMap<String, String>>) -> Response {
    if form["q"] == OVER_QUOTA {
        return (StatusCode::ACCEPTED, Html("<form id=challenge-form></form>")).into_response();
    }
    let result = |class: &str, title: &str| {
        format!(
            "<div class='result {class}'><h2><a class=result__a \
            href='//duckduckgo.com/l/?uddg=https%3A%2F%2Fa.example%2F&amp;rut=1'>{title}</a></h2>\
            <a class=result__snippet><b>{}</b></a></div>",
            snippet(form.get("kl").is_some_and(|region| region == "ru-ru"))
        )
    };
    Html(result("result--ad", "Buy now") + &result("web-result", &form["q"])).into_response()
}
