//! A prompt as a request body, with marks for the provider's cache.

use domain::chat::{Message, Reply};
use serde_json::{Value, json};

use crate::{
    Request,
    history::{CallIds, call_arguments, call_name, narrate, narrate_result},
    quirks::{Quirks, Replay},
    schema,
    streamed::items,
};

pub(crate) fn body(request: Request<'_>, quirks: Quirks) -> Value {
    let limit = match quirks.short_replies {
        true => request.max_tokens().unwrap_or(u64::MAX).min(4096),
        false => request.max_tokens().unwrap_or(8192),
    };
    let mut body = json!({"model": request.model.id, "stream": true, "max_tokens": limit});
    let tools = schema::expressible(&request.prompt.tools, quirks.dialect)
        .map(|(tool, schema)| json!({"name": tool.name, "description": tool.description, "input_schema": schema}));
    let mut tools: Vec<_> = tools.filter(|_| !quirks.no_tools).collect();
    let mut system = content(&request.prompt.system, Vec::new());
    let mut turns = turns(request, quirks);
    if !quirks.no_cache_marks {
        // Four marks are allowed. The older of the two in the history is where the previous request ended.
        let newest = turns.iter_mut().rev().filter(|(role, _)| *role == "user").take(2).map(|(_, blocks)| blocks);
        for block in newest.chain([&mut tools, &mut system]).filter_map(|blocks| blocks.last_mut()) {
            block["cache_control"] = json!({"type": "ephemeral"});
        }
    }
    for (field, blocks) in [("tools", tools), ("system", system)] {
        if !blocks.is_empty() {
            body[field] = blocks.into();
        }
    }
    let message =
        |(role, blocks): (&str, Vec<_>)| Value::from_iter([("role", Value::from(role)), ("content", blocks.into())]);
    body["messages"] = turns.into_iter().map(message).collect();
    body
}

/// Roles alternate: neighbours with one role share a turn.
fn turns(request: Request<'_>, quirks: Quirks) -> Vec<(&'static str, Vec<Value>)> {
    let mut turns: Vec<(_, Vec<_>)> = Vec::new();
    let mut ids = CallIds::new(quirks.short_ids);
    for message in &request.prompt.messages {
        let (text, pictures) = request.with_pictures(message.text(), message.images());
        let (role, blocks) = match message {
            Message::User { .. } if text.trim().is_empty() && pictures.is_empty() => {
                ("user", content("(empty)", pictures))
            }
            Message::User { .. } => ("user", content(&text, pictures)),
            Message::Assistant(reply) if quirks.no_tools => ("assistant", content(&narrate(reply), pictures)),
            Message::Assistant(reply) => ("assistant", assistant(request, reply, quirks, &mut ids)),
            Message::Tool { .. } if quirks.no_tools => ("user", content(&narrate_result(&text), pictures)),
            Message::Tool { call_id, failed, .. } => {
                let content = content(if text.trim().is_empty() { "(no output)" } else { &text }, pictures);
                let id = ids.for_result(call_id);
                (
                    "user",
                    vec![json!({"type": "tool_result", "tool_use_id": id, "is_error": failed, "content": content})],
                )
            }
        };
        match turns.last_mut() {
            Some((last, earlier)) if *last == role => earlier.extend(blocks),
            _ if blocks.is_empty() => {}
            _ => turns.push((role, blocks)),
        }
    }
    turns
}

/// A blank text block is refused, so none is made.
fn content(text: &str, pictures: Vec<(&str, String)>) -> Vec<Value> {
    let text = (!text.trim().is_empty()).then(|| json!({"type": "text", "text": text}));
    let image = |(mime, data)| json!({"type": "image", "source": {"type": "base64", "media_type": mime, "data": data}});
    text.into_iter().chain(pictures.into_iter().map(image)).collect()
}

fn assistant(request: Request<'_>, reply: &Reply, quirks: Quirks, ids: &mut CallIds) -> Vec<Value> {
    let mut blocks = content(&reply.text, Vec::new());
    blocks.extend(reply.calls.iter().map(|call| {
        let input = call_arguments(call).unwrap_or_default();
        json!({"type": "tool_use", "id": ids.for_call(&call.id), "name": call_name(call), "input": input})
    }));
    match request.own_reasoning(reply) {
        Some(thinking) if !blocks.is_empty() && quirks.reasoning != Replay::Rejected => {
            [items(thinking), &blocks].concat()
        }
        _ => blocks,
    }
}
