//! Ollama's own API, which unlike its imitation of OpenAI's is told the window.

use std::time::Duration;

use async_trait::async_trait;
use domain::{
    chat::{Call, Message, Usage},
    model::Effort,
};
use serde_json::{Value, json};

use crate::{
    Request,
    connections::Connections,
    failure::ErrorResponse,
    history::{Picture, call_arguments, call_name, name_of_call, narrate, narrate_result, set_given},
    openai,
    protocol::{LONG_PATIENCE, Protocol},
    quirks::Quirks,
    streamed::{Assembler, Draft, Progress, arguments_of, count_of, items, text_of},
};

pub(crate) struct Ollama;

#[async_trait]
impl Protocol for Ollama {
    fn path(&self, base: &str) -> String {
        format!("{}/api/chat", root(base))
    }

    async fn body(&self, _: &Connections, request: Request<'_>, quirks: Quirks) -> Result<Value, ErrorResponse> {
        let mut options = json!({"num_ctx": request.model.context_window});
        // With no limit, a small model that loops writes until the window is full.
        let limit = quirks.reply_limit(request, Some(u64::MAX));
        set_given(&mut options, [("num_predict", json!(limit)), ("temperature", json!(quirks.temperature(request)))]);
        // With these two off, a prompt that does not fit is an error. Otherwise its start is dropped in silence.
        let mut body =
            json!({"model": request.model.id, "stream": true, "truncate": false, "shift": false, "options": options});
        let think = quirks.effort(request).map(|effort| match effort {
            Effort::None => json!(false),
            effort => json!(effort.clamp(Effort::Low, Effort::High)),
        });
        set_given(&mut body, [("think", json!(think)), ("tools", openai::tools(request, quirks).into())]);
        body["messages"] = messages(request, quirks).into();
        Ok(body)
    }

    fn assembler(&self) -> Box<dyn Assembler> {
        Box::<Assembly>::default()
    }

    fn embeddings_path(&self, base: &str) -> Option<String> {
        Some(format!("{}/v1/embeddings", root(base)))
    }

    fn patience(&self) -> Duration {
        LONG_PATIENCE
    }
}

fn root(base: &str) -> &str {
    base.trim_end_matches("/v1").trim_end_matches("/api")
}

fn messages(request: Request<'_>, quirks: Quirks) -> Vec<Value> {
    let system = &request.prompt.system;
    let system = (!system.is_empty()).then(|| json!({"role": "system", "content": system}));
    let one = |(index, message): (usize, &Message)| {
        let (text, pictures) = request.with_pictures(message.text(), message.images());
        let mut out = match message {
            Message::User { .. } => json!({"role": "user", "content": text}),
            Message::Assistant(reply) if quirks.no_tools => json!({"role": "assistant", "content": narrate(reply)}),
            Message::Assistant(reply) => {
                let call = |call: &Call| json!({"function": {"name": call_name(call), "arguments": call_arguments(call).unwrap_or_default()}});
                let thought = request.own_reasoning(reply).filter(|_| quirks.replays(request, index));
                let thought = thought.map(|thought| thought["reasoning"].clone()).unwrap_or_default();
                let mut out = json!({"role": "assistant", "content": text});
                set_given(&mut out, [("thinking", thought), ("tool_calls", reply.calls.iter().map(call).collect())]);
                out
            }
            Message::Tool { .. } if quirks.no_tools => json!({"role": "user", "content": narrate_result(&text)}),
            Message::Tool { .. } => json!({"role": "tool", "content": text, "tool_name": name_of_call(request, index)}),
        };
        set_given(&mut out, [("images", pictures.iter().map(Picture::base64).collect())]);
        out
    };
    system.into_iter().chain(request.prompt.messages.iter().enumerate().map(one)).collect()
}

#[derive(Default)]
struct Assembly {
    draft: Draft,
    thinking: String,
}

impl Assembler for Assembly {
    fn take(&mut self, event: &Value) -> Result<Progress, ErrorResponse> {
        let message = &event["message"];
        self.draft.write(text_of(&message["content"]));
        self.draft.written += text_of(&message["thinking"]).len();
        self.thinking += text_of(&message["thinking"]);
        for call in items(&message["tool_calls"]) {
            let (id, name) = (text_of(&call["id"]).into(), text_of(&call["function"]["name"]).into());
            let arguments = arguments_of(&call["function"]["arguments"]);
            self.draft.add_call(Call { id, name, arguments, opaque: None })?;
        }
        if event["done"] != true {
            return Ok(Progress::Going);
        }
        let (input, output) = (count_of(&event["prompt_eval_count"]), count_of(&event["eval_count"]));
        self.draft.usage = Some(Usage { input, output, ..Usage::default() });
        self.draft.stop = Some(text_of(&event["done_reason"]).into());
        Ok(Progress::Ended)
    }

    fn draft(&self) -> &Draft {
        &self.draft
    }

    fn finish(self: Box<Self>, _: &str) -> Draft {
        let Self { mut draft, thinking } = *self;
        // Under the name that Ollama's other API has for it.
        draft.reasoning = (!thinking.is_empty()).then(|| json!({"reasoning": thinking}));
        draft
    }
}
