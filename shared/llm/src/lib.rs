//! Streamed clients for OpenAI-compatible and Anthropic models.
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
mod history;
mod http;
mod openai;
mod quirks;
pub mod schema;
mod streamed;
mod visible;

pub use client::{Client, Request};
