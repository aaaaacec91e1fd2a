//! A prompt as a request body, with marks for the provider's cache.

use domain::{
    chat::{Message, Reply},
    model::Effort,
};
use serde_json::{Value, json};

use super::reply::is_thinking;
use crate::{
    Request,
    history::{CallIds, Picture, call_arguments, call_name, narrate, narrate_result, set_given},
    quirks::{Binding, Quirks, Thinking},
    schema,
    streamed::{items, text_of},
};

/// The API takes no smaller budget for thinking.
const LEAST_BUDGET: u64 = 1024;

pub(super) fn body(request: Request<'_>, quirks: Quirks) -> Value {
    let limit = quirks.reply_limit(request, Some(u64::MAX)).unwrap_or_default();
    let mut body = json!({"model": request.model.id, "stream": true, "max_tokens": limit});
    let effort = quirks.effort(request).filter(|_| quirks.thinking == Thinking::Adaptive);
    set_given(
        &mut body,
        [
            ("thinking", json!(thinking(request, quirks, limit))),
            ("output_config", json!(effort.map(|effort| json!({"effort": effort.max(Effort::Low)})))),
            ("temperature", json!(quirks.temperature(request))),
        ],
    );
    let tools = schema::expressible(&request.prompt.tools, quirks.dialect)
        .map(|(tool, schema)| json!({"name": tool.name, "description": tool.description, "input_schema": schema}));
    let mut tools: Vec<_> = tools.filter(|_| !quirks.no_tools).collect();
    let mut system = content(&request.prompt.system, Vec::new());
    let mut turns = turns(request, quirks);
    if quirks.cache_marks {
        // Four marks are allowed. The older of the two in the history is where the previous request ended.
        let newest = turns.iter_mut().rev().filter(|(role, _)| *role == "user").take(2).map(|(_, blocks)| blocks);
        for block in newest.chain([&mut tools, &mut system]).filter_map(|blocks| blocks.last_mut()) {
            block["cache_control"] = json!({"type": "ephemeral"});
        }
    }
    set_given(&mut body, [("tools", tools.into()), ("system", system.into())]);
    let message =
        |(role, blocks): (&str, Vec<_>)| Value::from_iter([("role", Value::from(role)), ("content", blocks.into())]);
    body["messages"] = turns.into_iter().map(message).collect();
    body
}

/// Most newer models refuse to be told not to think, so for no effort nothing is said.
fn thinking(request: Request<'_>, quirks: Quirks, limit: u64) -> Option<Value> {
    let effort = request.model.effort;
    match quirks.thinking {
        _ if quirks.skips_thinking => None,
        Thinking::Adaptive if quirks.binding == Binding::ServerDrops => {
            Some(json!({"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}))
        }
        Thinking::Adaptive => (effort != Some(Effort::None)).then(|| json!({"type": "adaptive"})),
        Thinking::Budget => {
            // It doubles with each level, and leaves a quarter of the reply for the answer.
            let budget = ((LEAST_BUDGET / 2) << effort? as u8).min(limit * 3 / 4);
            (budget >= LEAST_BUDGET).then(|| json!({"type": "enabled", "budget_tokens": budget}))
        }
        Thinking::NotAtAll => None,
    }
}

/// Roles alternate: neighbours with one role share a turn.
fn turns(request: Request<'_>, quirks: Quirks) -> Vec<(&'static str, Vec<Value>)> {
    let mut turns: Vec<(_, Vec<_>)> = Vec::new();
    let mut ids = CallIds::new(quirks.short_ids);
    for (index, message) in request.prompt.messages.iter().enumerate() {
        let (text, pictures) = request.with_pictures(message.text(), message.images());
        let (role, blocks) = match message {
            Message::User { .. } if text.trim().is_empty() && pictures.is_empty() => {
                ("user", content("(empty)", pictures))
            }
            Message::User { .. } => ("user", content(&text, pictures)),
            Message::Assistant(reply) if quirks.no_tools => ("assistant", content(&narrate(reply), pictures)),
            Message::Assistant(reply) => {
                let made = request.own_reasoning(reply).filter(|_| quirks.replays(request, index));
                ("assistant", assistant(reply, made.map_or(&[], items), &mut ids))
            }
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
fn content(text: &str, pictures: Vec<Picture<'_>>) -> Vec<Value> {
    let text = (!text.trim().is_empty()).then(|| json!({"type": "text", "text": text}));
    let image = |it: Picture<'_>| json!({"type": "image", "source": {"type": "base64", "media_type": it.mime, "data": it.base64()}});
    text.into_iter().chain(pictures.into_iter().map(image)).collect()
}

/// `made` is the start of the model's own reply, in its order, where each call is only a mark.
fn assistant(reply: &Reply, made: &[Value], ids: &mut CallIds) -> Vec<Value> {
    let mut calls = reply.calls.iter().map(|call| {
        let input = call_arguments(call).unwrap_or_default();
        json!({"type": "tool_use", "id": ids.for_call(&call.id), "name": call_name(call), "input": input})
    });
    let mut blocks = Vec::new();
    for block in made {
        match text_of(&block["type"]) {
            "tool_use" => blocks.extend(calls.next()),
            "text" => blocks.extend(content(text_of(&block["text"]), Vec::new())),
            _ => blocks.extend(is_thinking(block).then(|| block.clone())),
        }
    }
    if made.iter().all(|block| block["type"] != "text") {
        blocks.extend(content(&reply.text, Vec::new()));
    }
    blocks.extend(calls);
    // A message may not end in thinking.
    while blocks.pop_if(|last| is_thinking(last)).is_some() {}
    blocks
}
