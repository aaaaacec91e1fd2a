//! A prompt as a request body. `messages` comes last, so that one request is a prefix of the next.

use domain::chat::{Call, Message, Reply};
use serde_json::{Value, json};

use crate::{
    Request,
    history::{CallIds, call_arguments, call_name, narrate, narrate_result},
    quirks::{Quirks, Replay},
    schema,
};

/// What Gemini takes in place of a signature on a call that it did not make.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";

pub(crate) fn body(request: Request<'_>, quirks: Quirks) -> Value {
    let mut body = json!({"model": request.model.id, "stream": true});
    if !quirks.no_stream_options {
        body["stream_options"] = json!({"include_usage": true});
    }
    if let Some(limit) = request.max_tokens() {
        body[if quirks.max_completion_tokens { "max_completion_tokens" } else { "max_tokens" }] = limit.into();
    }
    let tools = schema::expressible(&request.prompt.tools, quirks.dialect).map(|(tool, parameters)| {
        let mut function = json!({"name": tool.name, "description": tool.description});
        function["parameters"] = parameters;
        Value::from_iter([("type", "function".into()), ("function", function)])
    });
    let tools: Vec<_> = tools.collect();
    if !tools.is_empty() && !quirks.no_tools {
        if quirks.tools_without_reasoning {
            body["reasoning_effort"] = "none".into();
        }
        body["tools"] = tools.into();
    }
    body["messages"] = messages(request, quirks).into();
    body
}

fn messages(request: Request<'_>, quirks: Quirks) -> Vec<Value> {
    let mut out = Vec::new();
    if !request.prompt.system.is_empty() {
        out.push(json!({"role": "system", "content": request.prompt.system}));
    }
    let mut ids = CallIds::new(quirks.short_ids);
    // A tool message takes only text, and nothing may come between the results of one step.
    let mut tool_pictures = Vec::new();
    let mut history = request.prompt.messages.iter().peekable();
    while let Some(message) = history.next() {
        let (text, pictures) = request.with_pictures(message.text(), message.images());
        match message {
            Message::User { .. } => out.push(user(&text, pictures)),
            Message::Assistant(reply) => out.extend(assistant(request, reply, quirks, &mut ids)),
            Message::Tool { .. } if quirks.no_tools => out.push(user(&narrate_result(&text), pictures)),
            Message::Tool { call_id, .. } => {
                let content = if text.is_empty() { "(no output)" } else { &text };
                out.push(json!({"role": "tool", "tool_call_id": ids.for_result(call_id), "content": content}));
                tool_pictures.extend(pictures);
            }
        }
        if !tool_pictures.is_empty() && !matches!(history.peek(), Some(Message::Tool { .. })) {
            out.push(user("[Images from the tool results above]", std::mem::take(&mut tool_pictures)));
        }
    }
    out
}

fn user(text: &str, pictures: Vec<(&str, String)>) -> Value {
    if pictures.is_empty() {
        return json!({"role": "user", "content": text});
    }
    let text = (!text.is_empty()).then(|| json!({"type": "text", "text": text}));
    let part = |(mime, data)| json!({"type": "image_url", "image_url": {"url": format!("data:{mime};base64,{data}")}});
    json!({"role": "user", "content": text.into_iter().chain(pictures.into_iter().map(part)).collect::<Value>()})
}

fn assistant(request: Request<'_>, reply: &Reply, quirks: Quirks, ids: &mut CallIds) -> Option<Value> {
    if reply.text.is_empty() && reply.calls.is_empty() {
        return None;
    }
    let mut message = json!({"role": "assistant", "content": reply.text});
    if quirks.no_tools {
        message["content"] = narrate(reply).into();
    } else if !reply.calls.is_empty() {
        message["tool_calls"] = reply.calls.iter().map(|call| tool_call(request, call, quirks, ids)).collect();
    }
    if quirks.reasoning == Replay::Required {
        message["reasoning_content"] = "".into();
    }
    let reasoning = request.own_reasoning(reply).filter(|_| quirks.reasoning != Replay::Rejected);
    for (field, value) in reasoning.and_then(Value::as_object).into_iter().flatten() {
        message[field] = value.clone();
    }
    Some(message)
}

fn tool_call(request: Request<'_>, call: &Call, quirks: Quirks, ids: &mut CallIds) -> Value {
    let arguments = if call_arguments(call).is_some() { &call.arguments } else { "{}" };
    let function = json!({"name": call_name(call), "arguments": arguments});
    let mut out = json!({"id": ids.for_call(&call.id), "type": "function", "function": function});
    match call.opaque.as_ref().filter(|opaque| opaque["model"] == request.model.name()) {
        Some(opaque) => out["extra_content"] = opaque["extra_content"].clone(),
        None if quirks.signed_calls => out["extra_content"] = json!({"google": {"thought_signature": NO_SIGNATURE}}),
        None => {}
    }
    out
}
