//! The fake model's HTTP side.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    io,
    sync::Arc,
    time::Duration,
};

use axum::{
    Json, Router,
    body::Body,
    extract::{self, DefaultBodyLimit},
    http::{HeaderMap, StatusCode, Uri},
    response::{IntoResponse, Response},
    routing::{get, post},
    serve::ListenerExt,
};
use domain::settings::Api;
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::mpsc};

use super::{
    Answer, ModelRequest, State, gigachat, ollama, responses, rules,
    wire::{self, Step},
};

pub(super) type Shared = extract::State<Arc<State>>;
type Writes = mpsc::Sender<io::Result<Vec<u8>>>;

pub(super) async fn serve(listener: TcpListener, state: Arc<State>) {
    let routes = Router::new()
        .route("/v1/chat/completions", post(chat))
        .route("/v1/messages", post(chat))
        .route("/v1/responses", post(chat))
        .route("/api/chat", post(chat))
        .route("/giga/v1/chat/completions", post(chat))
        .route("/giga/v1/files", post(gigachat::upload))
        .route("/giga/oauth", post(gigachat::log_in))
        .route("/v1/embeddings", post(embeddings))
        .route("/v1/rerank", post(rerank))
        .route("/v1/models", get(models))
        .layer(DefaultBodyLimit::max(32 << 20));
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    axum::serve(listener, routes.with_state(state)).await.unwrap();
}

async fn chat(state: Shared, uri: Uri, headers: HeaderMap, raw: String) -> Response {
    let api = match uri.path() {
        "/v1/messages" => Api::AnthropicMessages,
        "/v1/responses" => Api::OpenaiResponses,
        "/api/chat" => Api::Ollama,
        "/giga/v1/chat/completions" => Api::Gigachat,
        _ => Api::OpenaiCompletions,
    };
    let mut request = read(&headers, raw, api);
    let retold = match api {
        Api::OpenaiResponses => responses::retell(&request.body),
        Api::Ollama => ollama::retell(&request.body),
        Api::Gigachat => gigachat::retell(&request.body, &state.gigachat.lock()),
        Api::OpenaiCompletions | Api::AnthropicMessages => Ok(request.body.clone()),
    };
    let verdict = retold.map(|body| request.body = body).and_then(|()| rules::check(&request));
    let answer = choose(&state, &request, verdict);
    state.requests.send_modify(|requests| requests.push(request.clone()));
    if let Some(hold) = answer.hold.clone().filter(|hold| hold.after.is_none()) {
        hold.released().await;
    }
    if answer.verbatim.is_some() {
        return verbatim(answer);
    } else if request.body["stream"] != true {
        return Json(wire::whole(&request, &answer)).into_response();
    }
    let (writes, mut written) = mpsc::channel(1);
    tokio::spawn(async move {
        tokio::select! {
            _ = stream(wire::steps(&request, &answer), &answer, &writes) => {}
            () = writes.closed() => {}
        }
    });
    let body = Body::from_stream(futures::stream::poll_fn(move |context| written.poll_recv(context)));
    ([("content-type", if api == Api::Ollama { "application/x-ndjson" } else { "text/event-stream" })], body)
        .into_response()
}

fn read(headers: &HeaderMap, raw: String, api: Api) -> ModelRequest {
    let anthropic = api == Api::AnthropicMessages;
    let headers = headers.iter().map(|(name, value)| (name.to_string(), value.to_str().unwrap_or_default().into()));
    ModelRequest {
        body: serde_json::from_str(&raw).unwrap_or_default(),
        raw,
        headers: headers.collect(),
        api,
        anthropic,
    }
}

fn wrong_key(state: &State, request: &ModelRequest) -> Option<Answer> {
    if request.api == Api::Gigachat {
        let is_known = state.gigachat.lock().knows(request.key());
        return (!is_known).then(|| Answer::fail(401, json!({"status": 401, "message": "Token has expired"})));
    }
    let refusal = format!("Incorrect API key provided: {}", request.key().unwrap_or_default());
    state.habits.lock().key.as_deref().filter(|key| request.key() != Some(key)).map(|_| Answer::fail(401, refusal))
}

fn choose(state: &State, request: &ModelRequest, verdict: rules::Verdict) -> Answer {
    let habits = state.habits.lock().clone();
    if let Some(refusal) = wrong_key(state, request) {
        return refusal;
    }
    if let Err(violation) = verdict {
        state.violations.lock().push(violation.clone());
        return Answer::fail(400, json!({"error": {"type": "invalid_request_error", "message": violation}}));
    }
    // No violation: a client can learn this only from the refusal.
    let reasons = request.model().starts_with("gpt-") && request.body["reasoning_effort"] != "none";
    if reasons && request.api == Api::OpenaiCompletions && request.body["tools"].is_array() {
        let refusal = "Function tools with reasoning_effort are not supported here; set reasoning_effort to 'none'.";
        return Answer::fail(400, refusal);
    }
    if let Some(window) = habits.window.or(ollama::window(request)).filter(|window| request.tokens() > *window) {
        return Answer::fail(400, wire::overflow(request, window));
    }
    let scripted = state.script.lock().pop_front();
    scripted.unwrap_or_else(|| match habits.brain {
        Some(brain) => brain(request),
        None => Answer::say(format!("echo: {}", request.last_user_text())),
    })
}

fn verbatim(answer: Answer) -> Response {
    let (status, body) = answer.verbatim.unwrap_or_default();
    let mut response = (StatusCode::from_u16(status).unwrap(), body).into_response();
    if let Some(seconds) = answer.retry_after {
        response.headers_mut().insert("retry-after", seconds.into());
    }
    response
}

async fn stream(steps: Vec<Step>, answer: &Answer, writes: &Writes) -> Option<()> {
    for step in steps {
        match step {
            Step::Send(event) => {
                // The cut falls inside a character wherever the event has a long one.
                let cut = event.bytes().position(|byte| byte >= 0x80).map_or(event.len() / 2, |lead| lead + 1);
                for half in [&event.as_bytes()[..cut], &event.as_bytes()[cut..]] {
                    writes.send(Ok(half.to_vec())).await.ok()?;
                }
            }
            Step::Pace if !answer.pace.is_zero() => tokio::time::sleep(answer.pace).await,
            Step::Pause => tokio::select! {
                () = answer.hold.clone()?.released() => {}
                () = keep_alive(writes) => return None,
            },
            Step::Ending if answer.breaks_off => {
                return writes.send(Err(io::ErrorKind::ConnectionReset.into())).await.ok();
            }
            Step::Pace | Step::Ending => {}
        }
    }
    Some(())
}

async fn keep_alive(writes: &Writes) {
    while writes.send(Ok(b": keep-alive\n\n".to_vec())).await.is_ok() {
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

async fn models(state: Shared, headers: HeaderMap) -> Response {
    let api = if headers.contains_key("anthropic-version") { Api::AnthropicMessages } else { Api::OpenaiCompletions };
    let request = read(&headers, String::new(), api);
    let list = json!({"object": "list", "data": [{"id": "fake", "object": "model"}]});
    wrong_key(&state, &request).map_or_else(|| Json(list).into_response(), verbatim)
}

async fn embeddings(state: Shared, headers: HeaderMap, raw: String) -> Response {
    let request = read(&headers, raw, Api::OpenaiCompletions);
    if let Some(refusal) = wrong_key(&state, &request) {
        return verbatim(refusal);
    }
    let input = &request.body["input"];
    let texts: Vec<_> = super::request::items(input).iter().chain([input]).filter_map(Value::as_str).collect();
    if texts.is_empty() || texts.len() > 2048 || texts.contains(&"") {
        return verbatim(Answer::fail(400, "input must be 1 to 2048 strings, none of them empty"));
    }
    state.embedded.lock().extend(texts.iter().map(|text| text.to_string()));
    let embedder = state.habits.lock().embedder.clone().unwrap_or_else(|| Arc::new(|text| Some(bag_of_words(text))));
    let item = |(index, text): (usize, &&str)| Some(json!({"index": index, "embedding": embedder(text)?}));
    // Only `index` promises the order.
    match texts.iter().enumerate().rev().map(item).collect::<Option<Vec<_>>>() {
        Some(data) => Json(json!({"object": "list", "data": data})).into_response(),
        None => verbatim(Answer::fail(503, "the embedding model is not loaded")),
    }
}

async fn rerank(state: Shared, headers: HeaderMap, raw: String) -> Response {
    let request = read(&headers, raw, Api::OpenaiCompletions);
    if let Some(refusal) = wrong_key(&state, &request) {
        return verbatim(refusal);
    }
    let documents: Option<Vec<_>> =
        super::request::items(&request.body["documents"]).iter().map(Value::as_str).collect();
    let Some(documents) = documents.filter(|all| !all.is_empty() && request.body["query"].is_string()) else {
        return verbatim(Answer::fail(400, "`query` must be a string, and `documents` a non-empty array of strings"));
    };
    let Some(reranker) = state.habits.lock().reranker.clone() else {
        return verbatim(Answer::fail(501, "This server does not support reranking."));
    };
    let mut scores: Vec<_> = documents.into_iter().map(&*reranker).enumerate().collect();
    scores.sort_by(|a, b| b.1.total_cmp(&a.1));
    scores.truncate(request.body["top_n"].as_u64().map_or(usize::MAX, |count| count as usize));
    let results: Vec<_> =
        scores.iter().map(|(index, score)| json!({"index": index, "relevance_score": score})).collect();
    Json(json!({"results": results})).into_response()
}

fn bag_of_words(text: &str) -> Vec<f32> {
    let mut vector = vec![0.0; 256];
    for word in text.to_lowercase().split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()) {
        let mut hasher = DefaultHasher::new();
        word.hash(&mut hasher);
        vector[hasher.finish() as usize % 256] += 1.0;
    }
    vector
}
