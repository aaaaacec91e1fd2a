//! Sber's GigaChat. It is like an early Chat Completions, behind a login, and pictures are uploaded beforehand.

mod account;
mod request;

use async_trait::async_trait;
use domain::settings::Provider;
use serde_json::{Value, json};

use crate::{
    Request,
    connections::Connections,
    failure::ErrorResponse,
    openai,
    protocol::{Headers, Protocol, under_version},
    quirks::Quirks,
    streamed::{Assembler, Draft, Progress, count_of},
};

#[derive(Default)]
pub(crate) struct GigaChat(account::Accounts);

#[async_trait]
impl Protocol for GigaChat {
    fn path(&self, base: &str) -> String {
        under_version(base, "chat/completions")
    }

    async fn body(&self, via: &Connections, request: Request<'_>, quirks: Quirks) -> Result<Value, ErrorResponse> {
        Ok(request::body(request, quirks, &self.0.upload_pictures(via, request).await?))
    }

    fn assembler(&self) -> Box<dyn Assembler> {
        Box::<Assembly>::default()
    }

    async fn headers(&self, via: &Connections, provider: &Provider, _: Quirks) -> Result<Headers, ErrorResponse> {
        self.0.headers(via, provider).await
    }

    async fn forget_login(&self, provider: &Provider) -> bool {
        self.0.forget_token(provider).await
    }
}

#[derive(Default)]
struct Assembly {
    chunks: Box<openai::Assembly>,
    /// It ties a call to its result.
    state: Option<Value>,
}

impl Assembler for Assembly {
    fn take(&mut self, event: &Value) -> Result<Progress, ErrorResponse> {
        let choice = &event["choices"][0];
        let states = ["delta", "message"].map(|holder| &choice[holder]["functions_state_id"]);
        self.state = states.into_iter().find(|state| state.is_string()).cloned().or(self.state.take());
        let mut event = event.clone();
        // Its `prompt_tokens` leaves out those that were cached.
        if let Some(usage) = event.get_mut("usage").filter(|usage| usage.is_object()) {
            let cached = count_of(&usage["precached_prompt_tokens"]);
            let input = count_of(&usage["prompt_tokens"]).saturating_add(cached);
            *usage = json!({"prompt_tokens": input, "cached_tokens": cached, "completion_tokens": usage["completion_tokens"]});
        }
        self.chunks.take(&event)
    }

    fn draft(&self) -> &Draft {
        self.chunks.draft()
    }

    fn finish(self: Box<Self>, model: &str) -> Draft {
        let mut draft = self.chunks.finish(model);
        draft.reasoning = self.state.map(|state| json!({"functions_state_id": state}));
        draft
    }
}
