//! A prompt as a request body.

use domain::{
    chat::{Call, Message, Reply},
    model::Effort,
};
use serde_json::{Value, json};

use crate::{
    Request,
    history::{CallIds, Picture, call_name, call_text, narrate, narrate_result, set_given},
    quirks::Quirks,
    schema,
};

/// What Gemini takes in place of a signature on a call that it did not make.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";

pub(super) fn body(request: Request<'_>, quirks: Quirks) -> Value {
    let mut body = json!({"model": request.model.id, "stream": true});
    let tools = tools(request, quirks);
    let may_reason = tools.is_empty() || !quirks.tools_without_reasoning;
    let limit = if quirks.max_completion_tokens { "max_completion_tokens" } else { "max_tokens" };
    set_given(
        &mut body,
        [
            ("stream_options", json!((!quirks.no_stream_options).then(|| json!({"include_usage": true})))),
            (limit, json!(quirks.reply_limit(request, None))),
            ("reasoning_effort", json!(if may_reason { quirks.effort(request) } else { Some(Effort::None) })),
            ("temperature", json!(quirks.temperature(request))),
            // At the top of the body, it marks the end of the history.
            ("cache_control", json!(quirks.cache_marks.then(|| json!({"type": "ephemeral"})))),
            ("tools", tools.into()),
        ],
    );
    body["messages"] = messages(request, quirks).into();
    body
}

pub(crate) fn tools(request: Request<'_>, quirks: Quirks) -> Vec<Value> {
    let tools = schema::expressible(&request.prompt.tools, quirks.dialect).map(|(tool, parameters)| {
        let mut function = json!({"name": tool.name, "description": tool.description});
        function["parameters"] = parameters;
        Value::from_iter([("type", "function".into()), ("function", function)])
    });
    tools.filter(|_| !quirks.no_tools).collect()
}

fn messages(request: Request<'_>, quirks: Quirks) -> Vec<Value> {
    let mut out = Vec::new();
    if !request.prompt.system.is_empty() {
        out.push(json!({"role": "system", "content": request.prompt.system}));
    }
    let mut ids = CallIds::new(quirks.short_ids);
    // A tool message takes only text, and nothing may come between the results of one step.
    let mut tool_pictures = Vec::new();
    let mut history = request.prompt.messages.iter().enumerate().peekable();
    while let Some((index, message)) = history.next() {
        let (text, pictures) = request.with_pictures(message.text(), message.images());
        match message {
            Message::User { .. } => out.push(user(&text, pictures)),
            Message::Assistant(reply) => out.extend(assistant(request, index, reply, quirks, &mut ids)),
            Message::Tool { .. } if quirks.no_tools => out.push(user(&narrate_result(&text), pictures)),
            Message::Tool { call_id, .. } => {
                let content = if text.is_empty() { "(no output)" } else { &text };
                out.push(json!({"role": "tool", "tool_call_id": ids.for_result(call_id), "content": content}));
                tool_pictures.extend(pictures);
            }
        }
        if !tool_pictures.is_empty() && !matches!(history.peek(), Some((_, Message::Tool { .. }))) {
            out.push(user("[Images from the tool results above]", std::mem::take(&mut tool_pictures)));
        }
    }
    out
}

fn user(text: &str, pictures: Vec<Picture<'_>>) -> Value {
    if pictures.is_empty() {
        return json!({"role": "user", "content": text});
    }
    let text = (!text.is_empty()).then(|| json!({"type": "text", "text": text}));
    let part = |picture: Picture<'_>| json!({"type": "image_url", "image_url": {"url": picture.url()}});
    json!({"role": "user", "content": text.into_iter().chain(pictures.into_iter().map(part)).collect::<Value>()})
}

fn assistant(request: Request<'_>, index: usize, reply: &Reply, quirks: Quirks, ids: &mut CallIds) -> Option<Value> {
    if reply.text.is_empty() && reply.calls.is_empty() {
        return None;
    }
    let mut message = json!({"role": "assistant", "content": reply.text});
    if quirks.no_tools {
        message["content"] = narrate(reply).into();
    } else if !reply.calls.is_empty() {
        message["tool_calls"] = reply.calls.iter().map(|call| tool_call(request, call, quirks, ids)).collect();
    }
    if quirks.needs_reasoning {
        message["reasoning_content"] = "".into();
    }
    let reasoning = request.own_reasoning(reply).filter(|_| quirks.replays(request, index));
    for (field, value) in reasoning.and_then(Value::as_object).into_iter().flatten() {
        message[field] = value.clone();
    }
    Some(message)
}

fn tool_call(request: Request<'_>, call: &Call, quirks: Quirks, ids: &mut CallIds) -> Value {
    let function = json!({"name": call_name(call), "arguments": call_text(call)});
    let mut out = json!({"id": ids.for_call(&call.id), "type": "function", "function": function});
    match call.opaque.as_ref().filter(|opaque| opaque["model"] == request.model.name()) {
        Some(opaque) => out["extra_content"] = opaque["extra_content"].clone(),
        None if quirks.signed_calls => out["extra_content"] = json!({"google": {"thought_signature": NO_SIGNATURE}}),
        None => {}
    }
    out
}
