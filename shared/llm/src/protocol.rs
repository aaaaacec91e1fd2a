//! What differs between the APIs.

use std::time::Duration;

use async_trait::async_trait;
use domain::settings::Provider;
use serde_json::Value;

use crate::{Request, connections::Connections, failure::ErrorResponse, quirks::Quirks, streamed::Assembler};

pub(crate) type Headers = Vec<(&'static str, String)>;

/// For an API that may be silent while its model loads, reads or reasons.
pub(crate) const LONG_PATIENCE: Duration = Duration::from_secs(600);

#[async_trait]
pub(crate) trait Protocol: Send + Sync {
    /// The path for a completion, from the path of `baseUrl`.
    fn path(&self, base: &str) -> String;

    /// The history is its last field, so that one request is a prefix of the next.
    async fn body(&self, via: &Connections, request: Request<'_>, quirks: Quirks) -> Result<Value, ErrorResponse>;

    fn assembler(&self) -> Box<dyn Assembler>;

    async fn headers(&self, _: &Connections, provider: &Provider, _: Quirks) -> Result<Headers, ErrorResponse> {
        Ok(key_of(provider).map(|key| ("authorization", format!("Bearer {key}"))).into_iter().collect())
    }

    /// After a 401. Whether the next [`Self::headers`] may be different.
    async fn forget_login(&self, _: &Provider) -> bool {
        false
    }

    /// None: it has no embeddings.
    fn embeddings_path(&self, base: &str) -> Option<String> {
        Some(under_version(base, "embeddings"))
    }

    /// The longest wait for a piece of a reply, unless the provider has a `timeout`.
    fn patience(&self) -> Duration {
        Duration::from_secs(120)
    }
}

pub(crate) fn key_of(provider: &Provider) -> Option<&str> {
    provider.api_key.as_ref().map(|key| key.expose().trim()).filter(|key| !key.is_empty())
}

/// A bare host gets `/v1`.
pub(crate) fn under_version(base: &str, path: &str) -> String {
    format!("{}/{path}", if base.is_empty() { "/v1" } else { base })
}
