//! Sends a request to a provider: its address, its headers, and its refusal.

use std::time::Duration;

use domain::{chat::Fault, settings::Provider};
use reqwest::{
    RequestBuilder, Response, Url,
    header::{HeaderMap, HeaderName, HeaderValue},
};
use tokio::time::{Instant, timeout_at};

use crate::{connections::Connections, events::Events, failure::ErrorResponse, protocol::Headers};

const MAX_ERROR_BYTES: usize = 64 << 10;
/// People paste these as a part of `baseUrl`.
const ENDPOINTS: &[&str] = &["/chat/completions", "/responses", "/messages", "/api/chat", "/audio/transcriptions"];
/// A list, to which the config's own adds.
const BETAS: &str = "anthropic-beta";

impl Connections {
    /// The config's headers replace those of `ours` with the same name.
    pub(crate) fn post(&self, provider: &Provider, url: Url, ours: &Headers) -> Result<RequestBuilder, ErrorResponse> {
        let mut headers = HeaderMap::new();
        let theirs = provider.headers.iter().map(|(name, value)| (name.as_str(), value.expose()));
        for (name, value) in ours.iter().map(|(name, value)| (*name, value.as_str())).chain(theirs) {
            let invalid = || misconfigured(&format!("header {name} holds a character that HTTP does not allow"));
            let name = HeaderName::try_from(name.trim()).map_err(|_| invalid())?;
            let before = headers.get(&name).filter(|_| name == BETAS).and_then(|value| value.to_str().ok());
            let value = before.map_or_else(|| value.trim().into(), |before| format!("{before},{}", value.trim()));
            let mut value = HeaderValue::from_str(&value).map_err(|_| invalid())?;
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        Ok(self.client(provider, &url)?.post(url).headers(headers))
    }
}

pub(crate) async fn send(request: RequestBuilder, patience: Duration) -> Result<Events, ErrorResponse> {
    let deadline = Instant::now() + patience;
    let response = timeout_at(deadline, request.send()).await.map_err(|_| ErrorResponse::silence(patience))??;
    if response.status().is_success() {
        return Ok(Events::new(response, patience));
    }
    let status = response.status().as_u16();
    let headers = response.headers().clone();
    Err(ErrorResponse::refusal(status, &headers, &error_body(response, deadline).await))
}

/// `path` gets the path of `baseUrl`, with no final slash and no endpoint.
pub(crate) fn endpoint(provider: &Provider, path: impl FnOnce(&str) -> String) -> Result<Url, ErrorResponse> {
    let mut url = web_url(&provider.base_url, "baseUrl")?;
    let base = ENDPOINTS.iter().fold(url.path().trim_end_matches('/'), |base, end| base.trim_end_matches(end));
    url.set_path(&path(base));
    Ok(url)
}

pub(crate) fn web_url(text: &str, key: &str) -> Result<Url, ErrorResponse> {
    let parsed = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    parsed.ok_or_else(|| misconfigured(&format!("{key} is not an http or https URL")))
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
    use domain::settings::Api;

    use super::*;

    #[test]
    fn a_base_url_works_however_it_was_pasted() {
        let client = crate::Client::default();
        for (api, base, expected) in [
            (Api::OpenaiCompletions, " http://h:1/v1/ ", "http://h:1/v1/chat/completions"),
            (Api::OpenaiCompletions, "http://h:1", "http://h:1/v1/chat/completions"),
            (Api::OpenaiCompletions, "https://h/d?version=1", "https://h/d/chat/completions?version=1"),
            (Api::OpenaiResponses, "https://h/v4/chat/completions", "https://h/v4/responses"),
            (Api::AnthropicMessages, "https://h/anthropic", "https://h/anthropic/v1/messages"),
            (Api::AnthropicMessages, "https://h/v1", "https://h/v1/messages"),
            (Api::Ollama, "http://h:1/v1", "http://h:1/api/chat"),
            (Api::Ollama, "http://h/ollama/api/", "http://h/ollama/api/chat"),
            (Api::Gigachat, "https://h/api/v1", "https://h/api/v1/chat/completions"),
        ] {
            let provider = Provider { base_url: base.into(), ..Provider::default() };
            assert_eq!(endpoint(&provider, |base| client.protocol(api).path(base)).unwrap().as_str(), expected);
        }
        assert!(web_url("localhost:1", "baseUrl").is_err());
    }
}
