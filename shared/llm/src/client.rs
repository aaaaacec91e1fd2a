//! One attempt at a completion or an embedding.

use std::{collections::HashMap, sync::Arc};

use domain::{
    chat::{Completion, Fault, ModelError, Prompt},
    settings::{Api, Model, Provider},
};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{
    anthropic,
    connections::Connections,
    events::Events,
    failure::{self, ErrorResponse},
    openai,
    quirks::Quirks,
    streamed::{Assembler, Progress},
};

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub provider: &'a Provider,
    pub model: &'a Model,
    pub prompt: &'a Prompt,
    /// By `Image::id`.
    pub images: &'a HashMap<String, Vec<u8>>,
}

/// Clones share connections, and what has been learnt about each model.
#[derive(Clone, Default)]
pub struct Client {
    connections: Arc<Connections>,
    /// By base URL and model name.
    quirks: Arc<Mutex<HashMap<(String, String), Quirks>>>,
}

impl Client {
    /// Asks the model once; dropping the future cancels the request. `on_text` gets all the visible text so far.
    ///
    /// A request that the server refuses for its spelling is respelt and sent again, which costs no tokens.
    pub async fn complete(
        &self,
        request: Request<'_>,
        on_text: &(dyn Fn(&str) + Send + Sync),
    ) -> Result<Completion, ModelError> {
        let Request { provider, model, .. } = request;
        usable(provider)?;
        let key = (provider.base_url.clone(), model.name());
        let known = self.quirks.lock().get(&key).copied();
        let mut quirks = known.unwrap_or_else(|| Quirks::expected(provider, model));
        let mut tried = Vec::new();
        loop {
            let body = match provider.api {
                Api::OpenaiCompletions => openai::body(request, quirks),
                Api::AnthropicMessages => anthropic::body(request, quirks),
            }
            .to_string();
            let failure = match self.stream(request, body.clone(), on_text).await {
                Ok(completion) => {
                    if !tried.is_empty() {
                        tracing::info!(model = model.name(), ?quirks, "adapted requests to the server's refusal");
                        self.quirks.lock().insert(key, quirks);
                    }
                    return Ok(Completion { request: body, ..completion });
                }
                Err(failure) => failure,
            };
            tried.push(quirks);
            match quirks.adapted_to(&failure).filter(|adapted| !tried.contains(adapted)) {
                Some(adapted) => quirks = adapted,
                None => return Err(failure.into_error(provider, body)),
            }
        }
    }

    /// One vector for each text, in order.
    pub async fn embed(&self, provider: &Provider, model: &str, texts: &[String]) -> Result<Vec<Vec<f32>>, ModelError> {
        usable(provider)?;
        if texts.is_empty() {
            return Ok(Vec::new());
        }
        let body = json!({"model": model, "encoding_format": "float", "input": texts}).to_string();
        self.vectors(provider, body.clone(), texts.len()).await.map_err(|failure| failure.into_error(provider, body))
    }

    async fn stream(
        &self,
        request: Request<'_>,
        body: String,
        on_text: &(dyn Fn(&str) + Send + Sync),
    ) -> Result<Completion, ErrorResponse> {
        let (path, mut assembler): (_, Box<dyn Assembler>) = match request.provider.api {
            Api::OpenaiCompletions => ("chat/completions", Box::new(openai::Assembly::default())),
            Api::AnthropicMessages => ("messages", Box::new(anthropic::Assembly::default())),
        };
        let mut events = self.connections.post(request.provider, path, body).await?;
        read_reply(&mut events, assembler.as_mut(), on_text).await?;
        events.release();
        let previewed = assembler.draft().text.so_far().len();
        let completion = assembler.finish(&request.model.name())?;
        if completion.reply.text.len() > previewed {
            on_text(&completion.reply.text);
        }
        Ok(completion)
    }

    async fn vectors(&self, provider: &Provider, body: String, count: usize) -> Result<Vec<Vec<f32>>, ErrorResponse> {
        if provider.api == Api::AnthropicMessages {
            return Err(ErrorResponse::new(
                Fault::Rejected,
                "this API has no embeddings; use an OpenAI-compatible provider",
            ));
        }
        let mut events = self.connections.post(provider, "embeddings", body).await?;
        let answer = events.next().await?.unwrap_or_default();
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

pub(crate) async fn read_reply(
    events: &mut Events,
    assembler: &mut dyn Assembler,
    on_text: &(dyn Fn(&str) + Send + Sync),
) -> Result<(), ErrorResponse> {
    let mut previewed = 0;
    loop {
        let event = match events.next().await {
            Ok(Some(event)) => event,
            Ok(None) if events.said_done() => return Ok(()),
            // Only the usage can be missing by now, and a repeat would be paid for again.
            _ if assembler.draft().stop.is_some() => return Ok(()),
            Ok(None) => return Err(ErrorResponse::new(Fault::Unavailable, "the reply broke off before its end")),
            Err(failure) => return Err(failure),
        };
        failure::check(&event)?;
        let progress = assembler.take(&event)?;
        let text = assembler.draft().text.so_far();
        if text.len() != previewed {
            previewed = text.len();
            on_text(text);
        }
        if progress == Progress::Ended {
            return Ok(());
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
