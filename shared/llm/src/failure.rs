//! Naming a failure by its status and its words.

use std::{error::Error, time::Duration};

use domain::{
    Secret,
    chat::{Fault, ModelError},
    settings::Provider,
    text::shorten,
};
use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::protocol::Headers;

const OVERFLOW: &[&str] = &[
    "context_length_exceeded",
    "exceed_context_size",
    "context window",
    "context size",
    "context limit",
    "maximum context length",
    "than the context length",
    "exceeds the context length",
    "prompt is too long",
    "input is too long",
    "maximum prompt length",
    "exceeds the maximum number of tokens",
    "reduce the length of the messages",
    "context_window_exceeded",
    "maximum model length",
    "prompt exceeds max length",
    "prompt too long",
    "number of input tokens must be no more than",
    "text length is",
    "exceeded model token limit",
    "range of input length should be",
    "tokens limit exceeded",
    "model's context length",
    "exceeds the maximum allowed length",
    "context length of only",
    "tokens + `max_new_tokens`",
    "prompt token count of",
    "too many tokens",
    "too many input tokens",
];
const NO_CREDIT: &[&str] =
    &["insufficient_quota", "insufficient balance", "insufficient credits", "credit balance", "billing_error"];
const BAD_KEY: &[&str] = &["invalid_api_key", "authentication_error", "api key not valid", "api_key_invalid"];
/// A 403 for the place or the content, which no other key would mend.
const BLOCKED: &[&str] = &["unsupported_country", "region", "moderation", "flagged", "request not allowed"];
/// Local servers answer 500 to requests that will never work.
const HOPELESS: &[&str] = &[
    "not supported",
    "does not support",
    "unsupported",
    "too large to process",
    "requires more system memory",
    "requires --jinja",
    "invalid_request_error",
];

#[derive(Debug)]
pub(crate) struct ErrorResponse {
    pub(crate) fault: Fault,
    pub(crate) status: Option<u16>,
    detail: String,
    /// All that the server said, in lower case. Empty when it said nothing.
    pub(crate) words: String,
    retry_after: Option<Duration>,
}

impl ErrorResponse {
    pub(crate) fn new(fault: Fault, detail: impl Into<String>) -> Self {
        Self { fault, status: None, detail: detail.into(), words: String::new(), retry_after: None }
    }

    pub(crate) fn silence(waited: Duration) -> Self {
        let detail = format!("no answer for {waited:?}; for a slow model, raise the provider's timeout");
        Self::new(Fault::TimedOut, detail)
    }

    pub(crate) fn refusal(status: u16, headers: &HeaderMap, body: &str) -> Self {
        let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
        let seconds = |name, unit: f64| Duration::try_from_secs_f64(header(name)?.parse::<f64>().ok()? * unit).ok();
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        let detail = match message(&json) {
            Some(message) => message,
            None if (300..400).contains(&status) => "the server redirects; put its final address in baseUrl".into(),
            None if body.trim().is_empty() => format!("HTTP {status} with no explanation"),
            None => body.into(),
        };
        let words = body.to_lowercase();
        let fault = match (classify(Some(status), &words), header("x-should-retry")) {
            (Fault::Unavailable, Some("false")) => Fault::Rejected,
            (Fault::Rejected, Some("true")) => Fault::Unavailable,
            (fault, _) => fault,
        };
        let retry_after =
            seconds("retry-after-ms", 0.001).or_else(|| seconds("retry-after", 1.0)).or_else(|| stated_wait(&words));
        Self { fault, status: Some(status), detail, words, retry_after }
    }

    pub(crate) fn names_responses_api(&self) -> bool {
        self.words.contains("v1/responses")
    }

    /// Relays and local servers each have their own way to say it.
    pub(crate) fn lacks_route(&self) -> bool {
        matches!(self.status, Some(403..=405 | 501))
            || ["endpoint", "not implemented", "unknown url"].iter().any(|words| self.words.contains(words))
    }

    /// A login's refusal is about the key or the scope, whatever its status.
    pub(crate) fn at_login(self) -> Self {
        let fault = if self.fault == Fault::Rejected && self.status.is_some() { Fault::Auth } else { self.fault };
        Self { fault, detail: format!("at authUrl: {}", self.detail), words: String::new(), ..self }
    }

    /// A token from a login is as secret as the key, and the provider's settings do not have it.
    pub(crate) fn without_bearer(self, headers: &Headers) -> Self {
        let tokens = headers.iter().filter_map(|(_, value)| value.strip_prefix("Bearer ")).map(Secret::new);
        Self { detail: scrubbed(self.detail, tokens), ..self }
    }

    pub(crate) fn into_error(self, provider: &Provider, request: String) -> ModelError {
        let secrets = provider.api_key.iter().chain(&provider.proxy).chain(provider.headers.values());
        let detail = shorten(&scrubbed(self.detail, secrets.cloned()), 400);
        ModelError { fault: self.fault, status: self.status, detail, retry_after: self.retry_after, request }
    }
}

/// A placeholder key such as "x" would garble every word, so it stays.
fn scrubbed(text: String, secrets: impl Iterator<Item = Secret>) -> String {
    secrets.filter(|secret| secret.expose().len() >= 6).fold(text, |text, secret| secret.scrub(&text))
}

impl From<reqwest::Error> for ErrorResponse {
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        let first: &dyn Error = &error;
        let cause = std::iter::successors(Some(first), |error| (*error).source()).last().unwrap_or(first);
        Self::new(Fault::Unavailable, format!("cannot reach the server: {cause}"))
    }
}

/// Fails on an error that came with HTTP 200, as the body or as an event.
pub(crate) fn check(event: &Value) -> Result<(), ErrorResponse> {
    let holds_error = |holder: &&Value| holder["error"].is_object() || holder["error"].is_string();
    let (holder, error) = match [event, &event["choices"][0], &event["response"]].into_iter().find(holds_error) {
        Some(holder) => (holder, &holder["error"]),
        None if event["type"] == "error" || event["type"] == "response.failed" => (event, event),
        None => return Ok(()),
    };
    let code = error["code"].as_u64().or_else(|| error["code"].as_str()?.parse().ok());
    let status = code.and_then(|code| u16::try_from(code).ok()).filter(|code| (400..600).contains(code));
    let words = error.to_string().to_lowercase();
    let detail = message(holder).unwrap_or_else(|| error.to_string());
    Err(ErrorResponse { fault: classify(status, &words), status, detail, retry_after: stated_wait(&words), words })
}

fn classify(status: Option<u16>, words: &str) -> Fault {
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| words.contains(phrase));
    match status {
        Some(402) => Fault::Billing,
        _ if says(NO_CREDIT) => Fault::Billing,
        Some(429) => Fault::RateLimited,
        Some(401) => Fault::Auth,
        _ if says(OVERFLOW) => Fault::Overflow,
        Some(413) if says(&["token"]) => Fault::Overflow,
        Some(413) => Fault::TooLarge,
        _ if says(&["request_too_large"]) => Fault::TooLarge,
        _ if says(BAD_KEY) => Fault::Auth,
        Some(403) if says(BLOCKED) => Fault::Rejected,
        Some(403) => Fault::Auth,
        Some(408 | 504 | 524) => Fault::TimedOut,
        None if says(&["rate_limit", "rate limit"]) => Fault::RateLimited,
        None if says(&["invalid_prompt", "invalid_image"]) => Fault::Rejected,
        None | Some(500) if says(HOPELESS) => Fault::Rejected,
        Some(501 | 505) => Fault::Rejected,
        None | Some(409 | 425 | 500..) => Fault::Unavailable,
        Some(_) => Fault::Rejected,
    }
}

fn message(body: &Value) -> Option<String> {
    // Gemini wraps its error in an array.
    let body = body.get(0).unwrap_or(body);
    let places = [&body["error"]["message"], &body["error"], &body["message"], &body["detail"]];
    let message = places.into_iter().find_map(Value::as_str)?;
    // OpenRouter keeps the upstream provider's words apart.
    let upstream = body["error"]["metadata"]["raw"].as_str();
    Some(upstream.map_or_else(|| message.to_owned(), |upstream| format!("{message}: {upstream}")))
}

/// The wait in "Please try again in 1.5s".
fn stated_wait(words: &str) -> Option<Duration> {
    let (_, rest) = ["try again in ", "retry in "].iter().find_map(|lead| words.split_once(lead))?;
    let (number, unit) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != '.')?);
    let units = [("ms", 0.001), ("s", 1.0), ("m", 60.0), ("h", 3600.0)];
    let (_, scale) = units.into_iter().find(|(name, _)| unit.trim_start().starts_with(name))?;
    Duration::try_from_secs_f64(number.parse::<f64>().ok()? * scale).ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn status_and_words_together_name_the_fault() {
        for (status, words, fault) in [
            (400, "request (9 tokens) exceeds the available context size", Fault::Overflow),
            (400, "prompt is too long: 9 tokens > 8 maximum", Fault::Overflow),
            (400, "number of input tokens must be no more than 8192, got 9000", Fault::Overflow),
            (400, "text length is 90000, which is outside the range (0, 32768]", Fault::Overflow),
            (400, "Your request exceeded model token limit: 8192", Fault::Overflow),
            (400, "Range of input length should be [1, 30720]", Fault::Overflow),
            (413, "Request too large on tokens per minute (TPM): Limit 6000", Fault::Overflow),
            (413, "request_too_large: Request exceeds the maximum allowed number of bytes", Fault::TooLarge),
            (413, "<h1>413 Request Entity Too Large</h1>", Fault::TooLarge),
            (400, "Your credit balance is too low", Fault::Billing),
            (400, "API key not valid", Fault::Auth),
            (403, "unsupported_country_region_territory", Fault::Rejected),
            (404, "no such model", Fault::Rejected),
            (429, "insufficient_quota", Fault::Billing),
            (429, "too many tokens; reduce the length of the messages", Fault::RateLimited),
            (500, "image input is not supported", Fault::Rejected),
            (500, "input is too large to process", Fault::Rejected),
            (500, "oops", Fault::Unavailable),
            (529, "overloaded_error", Fault::Unavailable),
            (504, "<html>", Fault::TimedOut),
        ] {
            assert_eq!(ErrorResponse::refusal(status, &HeaderMap::new(), words).fault, fault, "{status} {words}");
        }
    }

    #[test]
    fn an_error_inside_a_stream_is_classified_too() {
        let fault = |event| check(&event).unwrap_err().fault;
        assert_eq!(fault(json!({"error": {"code": 402, "message": "pay"}})), Fault::Billing);
        assert_eq!(fault(json!({"type": "error", "error": {"type": "overloaded_error"}})), Fault::Unavailable);
        assert_eq!(fault(json!({"choices": [{"error": {"type": "rate_limit_error"}}]})), Fault::RateLimited);
        assert_eq!(fault(json!({"type": "error", "code": "context_length_exceeded"})), Fault::Overflow);
        assert_eq!(fault(json!({"response": {"error": {"code": "server_error"}}})), Fault::Unavailable);
        assert!(check(&json!({"error": null, "choices": []})).is_ok());
    }

    #[test]
    fn a_wait_is_read_from_the_words_when_no_header_gives_it() {
        assert_eq!(stated_wait("please try again in 1.5s."), Some(Duration::from_millis(1500)));
        assert_eq!(stated_wait("try again in 250ms"), Some(Duration::from_millis(250)));
        assert_eq!(stated_wait("try again in a while"), None);
    }
}
