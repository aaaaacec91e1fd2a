//! OpenAI's Responses API. Nothing is stored there, so each request holds the whole history.

mod reply;
mod request;

use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value;

use crate::{
    Request,
    connections::Connections,
    failure::ErrorResponse,
    protocol::{LONG_PATIENCE, Protocol, under_version},
    quirks::Quirks,
    streamed::Assembler,
};

pub(crate) struct Responses;

#[async_trait]
impl Protocol for Responses {
    fn path(&self, base: &str) -> String {
        under_version(base, "responses")
    }

    async fn body(&self, _: &Connections, request: Request<'_>, quirks: Quirks) -> Result<Value, ErrorResponse> {
        Ok(request::body(request, quirks))
    }

    fn assembler(&self) -> Box<dyn Assembler> {
        Box::<reply::Assembly>::default()
    }

    fn patience(&self) -> Duration {
        LONG_PATIENCE
    }
}
