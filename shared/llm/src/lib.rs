//! Streamed clients for the APIs of models. Each API is a module that implements `Protocol`.
//!
//! [`Client::complete`] makes one attempt and names a failure by what the caller does next. Retries and fallbacks are
//! the caller's, because each attempt is charged to a quota.

mod anthropic;
mod client;
mod connections;
#[cfg(test)]
mod damaged_streams;
mod events;
mod failure;
mod gigachat;
mod history;
mod http;
mod ollama;
mod openai;
mod protocol;
mod quirks;
mod responses;
pub mod schema;
mod speech;
mod streamed;
mod text_calls;
mod visible;

pub use client::{Client, Request};

/// What would fail every request to this provider, for `doctor`. Nothing is contacted.
pub fn check(provider: &domain::settings::Provider) -> Result<(), String> {
    let wrong = provider.headers.iter().find(|(name, value)| {
        reqwest::header::HeaderName::try_from(name.trim()).is_err()
            || reqwest::header::HeaderValue::from_str(value.expose().trim()).is_err()
    });
    wrong.map_or(Ok(()), |(name, _)| {
        Err(format!("the header `{name}` of {} holds a character that HTTP does not allow", provider.name))
    })
}
