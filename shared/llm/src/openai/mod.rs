//! OpenAI's Chat Completions, and the servers that imitate it.

mod reply;
mod request;

use async_trait::async_trait;
pub(crate) use reply::Assembly;
pub(crate) use request::tools;
use serde_json::Value;

use crate::{
    Request,
    connections::Connections,
    failure::ErrorResponse,
    protocol::{Protocol, under_version},
    quirks::Quirks,
    streamed::Assembler,
};

pub(crate) struct Completions;

#[async_trait]
impl Protocol for Completions {
    fn path(&self, base: &str) -> String {
        under_version(base, "chat/completions")
    }

    async fn body(&self, _: &Connections, request: Request<'_>, quirks: Quirks) -> Result<Value, ErrorResponse> {
        Ok(request::body(request, quirks))
    }

    fn assembler(&self) -> Box<dyn Assembler> {
        Box::<Assembly>::default()
    }
}
