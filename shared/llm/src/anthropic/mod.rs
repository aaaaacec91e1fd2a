//! Anthropic's Messages API.

mod reply;
mod request;

use async_trait::async_trait;
use domain::settings::Provider;
use serde_json::Value;

use crate::{
    Request,
    connections::Connections,
    failure::ErrorResponse,
    protocol::{Headers, Protocol, key_of},
    quirks::{Binding, Quirks},
    streamed::Assembler,
};

pub(crate) struct Messages;

#[async_trait]
impl Protocol for Messages {
    fn path(&self, base: &str) -> String {
        format!("{}/v1/messages", base.trim_end_matches("/v1"))
    }

    async fn body(&self, _: &Connections, request: Request<'_>, quirks: Quirks) -> Result<Value, ErrorResponse> {
        Ok(request::body(request, quirks))
    }

    fn assembler(&self) -> Box<dyn Assembler> {
        Box::<reply::Assembly>::default()
    }

    async fn headers(&self, _: &Connections, provider: &Provider, quirks: Quirks) -> Result<Headers, ErrorResponse> {
        let mut headers = vec![("anthropic-version", "2023-06-01".into())];
        headers.extend(key_of(provider).map(|key| ("x-api-key", key.into())));
        if quirks.binding == Binding::ServerDrops {
            headers.push(("anthropic-beta", "thinking-binding-controls-2026-08-01".into()));
        }
        Ok(headers)
    }

    fn embeddings_path(&self, _: &str) -> Option<String> {
        None
    }
}
