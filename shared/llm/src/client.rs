//! One attempt at a completion, an embedding or a reranking.

use std::{collections::HashMap, sync::Arc};

use domain::{
    chat::{Completion, Fault, ModelError, OnProgress, Prompt},
    settings::{Api, Model, Provider},
};
use parking_lot::Mutex;
use reqwest::Url;
use serde_json::{Map, Value, json};

use crate::{
    anthropic::Messages,
    connections::Connections,
    events::Events,
    failure::{self, ErrorResponse},
    gigachat::GigaChat,
    http,
    ollama::Ollama,
    openai::Completions,
    protocol::{Protocol, under_version},
    quirks::Quirks,
    responses::Responses,
    speech,
    streamed::read_reply,
};

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub provider: &'a Provider,
    pub model: &'a Model,
    pub prompt: &'a Prompt,
    /// By `Image::id`.
    pub images: &'a HashMap<String, Vec<u8>>,
}

/// Clones share connections, logins, and what has been learnt about each model.
#[derive(Clone, Default)]
pub struct Client {
    connections: Arc<Connections>,
    gigachat: Arc<GigaChat>,
    quirks: Arc<Mutex<HashMap<ServedModel, Quirks>>>,
}

/// The base URL, the API and the model's name.
type ServedModel = (String, Api, String);

impl Client {
    /// Asks the model once; dropping the future cancels the request.
    ///
    /// A request that the server refuses for its spelling is respelt and sent again, which costs no tokens.
    pub async fn complete(&self, request: Request<'_>, on_progress: OnProgress<'_>) -> Result<Completion, ModelError> {
        let Request { provider, model, .. } = request;
        usable(provider)?;
        if let Some(recording) = &request.prompt.recording {
            let heard = speech::transcribe(&self.connections, request, recording).await;
            return heard.map_err(|failure| failure.into_error(provider, String::new()));
        }
        let key = (provider.base_url.clone(), provider.api, model.name());
        let known = self.quirks.lock().get(&key).copied();
        let mut quirks = known.unwrap_or_else(|| Quirks::expected(provider, model));
        let mut tried = Vec::new();
        let mut advice = None;
        loop {
            if quirks.would_be_cut(request) {
                let detail =
                    "this server lacks Ollama's own API; set `api: openai-completions` and its real contextWindow";
                return Err(ErrorResponse::new(Fault::Overflow, detail).into_error(provider, String::new()));
            }
            let body = self.protocol(quirks.api).body(&self.connections, request, quirks).await;
            let body = body.map_err(|failure| failure.into_error(provider, String::new()))?;
            let body = with_extras(body, &model.extra_body).to_string();
            let failure = match self.stream(request, quirks, &body, on_progress).await {
                Ok(completion) => {
                    if !tried.is_empty() {
                        tracing::info!(model = model.name(), ?quirks, "adapted requests to the server's refusal");
                        self.quirks.lock().insert(key, quirks.lasting());
                    }
                    return Ok(Completion { request: body, ..completion });
                }
                Err(failure) => failure,
            };
            tried.push(quirks);
            match quirks.adapted_to(&failure, request).filter(|adapted| !tried.contains(adapted)) {
                Some(adapted) => quirks = adapted,
                None if failure.fault == Fault::Rejected => {
                    return Err(advice.unwrap_or(failure).into_error(provider, body));
                }
                None => return Err(failure.into_error(provider, body)),
            }
            // That says more than a refusal of what is tried in its place.
            advice = advice.or(failure.names_responses_api().then_some(failure));
        }
    }

    /// One vector for each text, in order.
    pub async fn embed(&self, provider: &Provider, model: &str, texts: &[String]) -> Result<Vec<Vec<f32>>, ModelError> {
        usable(provider)?;
        if texts.is_empty() {
            return Ok(Vec::new());
        }
        let body = json!({"model": model, "encoding_format": "float", "input": texts}).to_string();
        self.vectors(provider, &body, texts.len()).await.map_err(|failure| failure.into_error(provider, body))
    }

    /// How well each document answers the query, on the server's own scale.
    pub async fn rerank(
        &self,
        provider: &Provider,
        model: &str,
        query: &str,
        documents: &[String],
    ) -> Result<Vec<f32>, ModelError> {
        usable(provider)?;
        let body =
            json!({"model": model, "query": query, "documents": documents, "top_n": documents.len()}).to_string();
        self.scores(provider, &body, documents.len()).await.map_err(|failure| failure.into_error(provider, body))
    }

    pub(crate) fn protocol(&self, api: Api) -> &dyn Protocol {
        match api {
            Api::OpenaiCompletions => &Completions,
            Api::OpenaiResponses => &Responses,
            Api::AnthropicMessages => &Messages,
            Api::Ollama => &Ollama,
            Api::Gigachat => &*self.gigachat,
        }
    }

    async fn stream(
        &self,
        request: Request<'_>,
        quirks: Quirks,
        body: &str,
        on_progress: OnProgress<'_>,
    ) -> Result<Completion, ErrorResponse> {
        let protocol = self.protocol(quirks.api);
        let url = http::endpoint(request.provider, |base| protocol.path(base))?;
        let mut events = self.post(request.provider, quirks, url, body).await?;
        let mut assembler = protocol.assembler();
        read_reply(&mut events, assembler.as_mut(), on_progress).await?;
        events.release();
        assembler.finish(&request.model.name()).complete(&request.model.name(), &request.prompt.tools)
    }

    /// A login that has expired is renewed once.
    async fn post(&self, provider: &Provider, quirks: Quirks, url: Url, body: &str) -> Result<Events, ErrorResponse> {
        let protocol = self.protocol(quirks.api);
        let attempt = async || {
            let mut headers = protocol.headers(&self.connections, provider, quirks).await?;
            headers.push(("content-type", "application/json".into()));
            let request = self.connections.post(provider, url.clone(), &headers)?.body(body.to_owned());
            let sent = http::send(request, provider.timeout.unwrap_or(protocol.patience())).await;
            sent.map_err(|failure| failure.without_bearer(&headers))
        };
        match attempt().await {
            Err(failure) if failure.status == Some(401) && protocol.forget_login(provider).await => attempt().await,
            outcome => outcome,
        }
    }

    async fn scores(&self, provider: &Provider, body: &str, count: usize) -> Result<Vec<f32>, ErrorResponse> {
        let url = http::endpoint(provider, |base| under_version(base, "rerank"))?;
        let answer = self.post(provider, Quirks::of(provider.api), url, body).await?.only().await?;
        failure::check(&answer)?;
        let results = answer["results"].as_array().map_or(&[][..], Vec::as_slice);
        let score = |index| Some(results.iter().find(|it| it["index"] == index)?["relevance_score"].as_f64()? as f32);
        let scores: Option<_> = (0..count).map(score).collect();
        scores
            .ok_or_else(|| ErrorResponse::new(Fault::Rejected, "the server did not answer with a score for each text"))
    }

    async fn vectors(&self, provider: &Provider, body: &str, count: usize) -> Result<Vec<Vec<f32>>, ErrorResponse> {
        let protocol = self.protocol(provider.api);
        if protocol.embeddings_path("").is_none() {
            let detail = "this API has no embeddings; use an OpenAI-compatible provider";
            return Err(ErrorResponse::new(Fault::Rejected, detail));
        }
        let url = http::endpoint(provider, |base| protocol.embeddings_path(base).unwrap_or_default())?;
        let mut events = self.post(provider, Quirks::of(provider.api), url, body).await?;
        let answer = events.only().await?;
        failure::check(&answer)?;
        let mut items: Vec<&Value> = answer["data"].as_array().into_iter().flatten().collect();
        items.sort_by_key(|item| item["index"].as_u64());
        let vector = |item: &Value| -> Option<Vec<f32>> {
            let numbers = item["embedding"].as_array().filter(|numbers| !numbers.is_empty())?;
            numbers.iter().map(|number| Some(number.as_f64()? as f32)).collect()
        };
        let vectors: Option<Vec<_>> = items.into_iter().map(vector).collect();
        vectors
            .filter(|vectors| vectors.len() == count && vectors.iter().all(|each| each.len() == vectors[0].len()))
            .ok_or_else(|| {
                ErrorResponse::new(Fault::Rejected, "the server did not answer with one vector for each text")
            })
    }
}

/// The history stays last.
fn with_extras(mut body: Value, extras: &Map<String, Value>) -> Value {
    if let Some(fields) = body.as_object_mut().filter(|_| !extras.is_empty()) {
        let history = fields.keys().next_back().cloned().and_then(|last| fields.shift_remove_entry(&last));
        merge(fields, extras);
        fields.extend(history);
    }
    body
}

/// A `null` takes a field out.
fn merge(fields: &mut Map<String, Value>, extras: &Map<String, Value>) {
    for (name, extra) in extras {
        match (fields.get_mut(name), extra) {
            (_, Value::Null) => drop(fields.shift_remove(name)),
            (Some(Value::Object(own)), Value::Object(extra)) => merge(own, extra),
            _ => drop(fields.insert(name.clone(), extra.clone())),
        }
    }
}

fn usable(provider: &Provider) -> Result<(), ModelError> {
    let reason = match (&provider.disabled, &provider.missing_key) {
        (Some(reason), _) => format!("the provider {} is disabled: {reason}", provider.name),
        (None, Some(variable)) => format!("the provider {} has no key: set {variable} in .env", provider.name),
        (None, None) => return Ok(()),
    };
    Err(ErrorResponse::new(Fault::Auth, reason).into_error(provider, String::new()))
}
