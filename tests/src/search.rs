//! Strict fakes of Brave's and Perplexity's search APIs. Each finds one page, titled with the query.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use axum::{
    Json, Router,
    extract::{Query, State},
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use serde_json::{Value, json};

pub const KEY: &str = "the-search-key";
/// Brave answers this query with no `web` section.
pub const FINDS_NOTHING: &str = "nothing";
/// Brave answers this query as when the month's quota is spent.
pub const OVER_QUOTA: &str = "spent";

/// Brave's first search meets the limit of one request a second.
pub fn router() -> Router {
    let routes = Router::new().route("/res/v1/web/search", get(brave)).route("/search", post(perplexity));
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
