//! A prompt as a request body. A message has at most one call or one picture.

use domain::chat::{Image, Message};
use serde_json::{Value, json};

use super::account::Uploaded;
use crate::{
    Request,
    history::{call_arguments, call_name, narrate, narrate_result, set_given},
    openai,
    quirks::Quirks,
};

pub(super) fn body(request: Request<'_>, quirks: Quirks, uploaded: &Uploaded) -> Value {
    let mut body = json!({"model": request.model.id, "stream": true});
    let functions: Vec<_> = openai::tools(request, quirks).iter_mut().map(|tool| tool["function"].take()).collect();
    set_given(
        &mut body,
        [
            ("max_tokens", json!(quirks.reply_limit(request, None))),
            ("reasoning_effort", json!(quirks.effort(request))),
            ("temperature", json!(quirks.temperature(request))),
            ("function_call", json!((!functions.is_empty()).then_some("auto"))),
            ("functions", functions.into()),
        ],
    );
    body["messages"] = messages(request, quirks, uploaded).into();
    body
}

fn messages(request: Request<'_>, quirks: Quirks, uploaded: &Uploaded) -> Vec<Value> {
    let system = &request.prompt.system;
    let mut out = Vec::from_iter((!system.is_empty()).then(|| json!({"role": "system", "content": system})));
    // The calls of the latest reply that still wait for their results, as messages.
    let mut calls = Vec::new().into_iter();
    for message in &request.prompt.messages {
        match message {
            Message::User { text, images } => out.extend(user(text, images, uploaded)),
            Message::Assistant(reply) if quirks.no_tools || reply.calls.is_empty() => {
                out.push(json!({"role": "assistant", "content": narrate(reply)}));
            }
            Message::Assistant(reply) => {
                let state = request.own_reasoning(reply).map(|made| &made["functions_state_id"]);
                let one = |(nth, call)| {
                    let function =
                        json!({"name": call_name(call), "arguments": call_arguments(call).unwrap_or_default()});
                    let text = if nth == 0 { reply.text.as_str() } else { "" };
                    let mut out = json!({"role": "assistant", "content": text, "function_call": function});
                    set_given(&mut out, [("functions_state_id", json!(state))]);
                    out
                };
                calls = reply.calls.iter().enumerate().map(one).collect::<Vec<_>>().into_iter();
            }
            Message::Tool { text, images, failed, .. } => {
                let Some(call) = calls.next() else {
                    out.extend(user(&narrate_result(text), images, uploaded));
                    continue;
                };
                // The API takes only JSON here.
                let content = json!({if *failed { "error" } else { "result" }: text}).to_string();
                let result = json!({"role": "function", "name": call["function_call"]["name"], "content": content});
                out.extend([call, result]);
                if !images.is_empty() {
                    out.extend(user("[Images from the result above]", images, uploaded));
                }
            }
        }
    }
    out
}

fn user(text: &str, images: &[Image], uploaded: &Uploaded) -> Vec<Value> {
    let ids: Vec<_> = images.iter().filter_map(|image| uploaded.get(&image.id)).collect();
    let text = crate::history::with_missing(text, images.len() - ids.len());
    let with = |text: &str, id| json!({"role": "user", "content": text, "attachments": [id]});
    match ids.split_last() {
        Some((last, earlier)) => earlier.iter().map(|id| with("[A picture]", id)).chain([with(&text, last)]).collect(),
        None => vec![json!({"role": "user", "content": text})],
    }
}
