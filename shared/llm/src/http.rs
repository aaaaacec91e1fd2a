//! Reaching a provider: addresses and headers.

use std::time::Duration;

use domain::{
    chat::Fault,
    settings::{Api, Provider},
};
use reqwest::{
    Response, Url,
    header::{HeaderMap, HeaderName, HeaderValue},
};
use tokio::time::{Instant, timeout_at};

use crate::{connections::Connections, events::Events, failure::ErrorResponse};

const DEFAULT_PATIENCE: Duration = Duration::from_secs(120);
/// Ollama sends nothing while it loads a model and reads the prompt, often on a CPU.
const OLLAMA_PATIENCE: Duration = Duration::from_secs(600);
const MAX_ERROR_BYTES: usize = 64 << 10;

impl Connections {
    pub(crate) async fn post(&self, provider: &Provider, path: &str, body: String) -> Result<Events, ErrorResponse> {
        let url = endpoint(provider, path)?;
        let usual = if provider.name == "ollama" { OLLAMA_PATIENCE } else { DEFAULT_PATIENCE };
        let patience = provider.timeout.unwrap_or(usual);
        let request = self.client(provider, &url)?.post(url).headers(headers(provider)?).body(body);
        let deadline = Instant::now() + patience;
        let response = timeout_at(deadline, request.send()).await.map_err(|_| ErrorResponse::silence(patience))??;
        if response.status().is_success() {
            return Ok(Events::new(response, patience));
        }
        let status = response.status().as_u16();
        let headers = response.headers().clone();
        Err(ErrorResponse::refusal(status, &headers, &error_body(response, deadline).await))
    }
}

/// Takes a base URL as people paste it: with a final slash, with the endpoint's own path, with or without `/v1`.
fn endpoint(provider: &Provider, path: &str) -> Result<Url, ErrorResponse> {
    let parsed = Url::parse(provider.base_url.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let mut url = parsed.ok_or_else(|| misconfigured("baseUrl is not an http or https URL"))?;
    let base = url.path().trim_end_matches('/').trim_end_matches("/chat/completions").trim_end_matches("/messages");
    let lacks_version = match provider.api {
        Api::OpenaiCompletions => base.is_empty(),
        Api::AnthropicMessages => !base.ends_with("/v1"),
    };
    url.set_path(&format!("{base}{}/{path}", if lacks_version { "/v1" } else { "" }));
    Ok(url)
}

fn headers(provider: &Provider) -> Result<HeaderMap, ErrorResponse> {
    let mut headers = HeaderMap::new();
    let mut set = |name: &str, value: &str| {
        let invalid = || misconfigured(&format!("header {name} holds a character that HTTP does not allow"));
        let mut value = HeaderValue::from_str(value.trim()).map_err(|_| invalid())?;
        value.set_sensitive(true);
        headers.insert(HeaderName::try_from(name.trim()).map_err(|_| invalid())?, value);
        Ok::<_, ErrorResponse>(())
    };
    set("content-type", "application/json")?;
    if provider.api == Api::AnthropicMessages {
        set("anthropic-version", "2023-06-01")?;
    }
    match (provider.api, provider.api_key.as_ref().map(|key| key.expose().trim())) {
        (_, None | Some("")) => {}
        (Api::OpenaiCompletions, Some(key)) => set("authorization", &format!("Bearer {key}"))?,
        (Api::AnthropicMessages, Some(key)) => set("x-api-key", key)?,
    }
    for (name, value) in &provider.headers {
        set(name, value.expose())?;
    }
    Ok(headers)
}

/// As much as arrives in time: the status alone is enough to classify by.
async fn error_body(mut response: Response, deadline: Instant) -> String {
    let mut body = Vec::new();
    while body.len() < MAX_ERROR_BYTES
        && let Ok(Ok(Some(chunk))) = timeout_at(deadline, response.chunk()).await
    {
        body.extend_from_slice(&chunk);
    }
    String::from_utf8_lossy(&body).into_owned()
}

pub(crate) fn misconfigured(problem: &str) -> ErrorResponse {
    ErrorResponse::new(Fault::Rejected, format!("the provider's {problem}; correct it in config.yaml"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_base_url_works_however_it_was_pasted() {
        for (api, base, path, expected) in [
            (Api::OpenaiCompletions, " http://h:1/v1/ ", "chat/completions", "http://h:1/v1/chat/completions"),
            (Api::OpenaiCompletions, "http://h:1", "embeddings", "http://h:1/v1/embeddings"),
            (Api::OpenaiCompletions, "https://h/v4/chat/completions", "embeddings", "https://h/v4/embeddings"),
            (Api::OpenaiCompletions, "https://h/d?version=1", "embeddings", "https://h/d/embeddings?version=1"),
            (Api::AnthropicMessages, "https://h/anthropic", "messages", "https://h/anthropic/v1/messages"),
            (Api::AnthropicMessages, "https://h/v1", "messages", "https://h/v1/messages"),
        ] {
            let provider = Provider { api, base_url: base.into(), ..Provider::default() };
            assert_eq!(endpoint(&provider, path).unwrap().as_str(), expected);
        }
        assert!(endpoint(&Provider { base_url: "localhost:1".into(), ..Provider::default() }, "").is_err());
    }
}
