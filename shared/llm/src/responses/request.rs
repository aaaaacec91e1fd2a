//! A prompt as a list of items.

use domain::chat::{Message, Reply};
use serde_json::{Value, json};

use crate::{
    Request,
    history::{CallIds, Picture, call_name, call_text, narrate, narrate_result, set_given},
    quirks::Quirks,
    schema,
    streamed::{items, text_of},
};

/// The API refuses a lower limit.
const LEAST_OUTPUT: u64 = 16;

pub(super) fn body(request: Request<'_>, quirks: Quirks) -> Value {
    let mut body = json!({"model": request.model.id, "stream": true, "store": false});
    let is_sealed = request.model.reasons && !quirks.no_sealed_reasoning;
    // Without `strict: false`, every argument would be required.
    let tools = schema::expressible(&request.prompt.tools, quirks.dialect).map(|(tool, parameters)| {
        json!({"type": "function", "name": tool.name, "description": tool.description, "parameters": parameters, "strict": false})
    });
    let tools: Vec<_> = tools.filter(|_| !quirks.no_tools).collect();
    let system = &request.prompt.system;
    set_given(
        &mut body,
        [
            ("include", json!(is_sealed.then_some(["reasoning.encrypted_content"]))),
            ("max_output_tokens", json!(quirks.reply_limit(request, None).map(|limit| limit.max(LEAST_OUTPUT)))),
            ("reasoning", json!(quirks.effort(request).map(|effort| json!({"effort": effort})))),
            ("temperature", json!(quirks.temperature(request))),
            ("tools", tools.into()),
            ("instructions", json!((!system.is_empty()).then_some(system))),
        ],
    );
    body["input"] = input(request, quirks).into();
    body
}

fn input(request: Request<'_>, quirks: Quirks) -> Vec<Value> {
    let mut input = Vec::new();
    let mut ids = CallIds::new(quirks.short_ids);
    for (index, message) in request.prompt.messages.iter().enumerate() {
        let (text, pictures) = request.with_pictures(message.text(), message.images());
        let user = |text: &str| json!({"role": "user", "content": content(text, &pictures)});
        match message {
            Message::User { .. } => input.push(user(&text)),
            Message::Assistant(reply) if quirks.no_tools => input.push(said(&narrate(reply))),
            Message::Assistant(reply) => {
                let made = request.own_reasoning(reply).map_or(&[][..], items);
                input.extend(assistant(reply, made, quirks.replays(request, index), &mut ids));
            }
            Message::Tool { .. } if quirks.no_tools => input.push(user(&narrate_result(&text))),
            Message::Tool { call_id, .. } => input.push(
                json!({"type": "function_call_output", "call_id": ids.for_result(call_id), "output": content(&text, &pictures)}),
            ),
        }
    }
    input
}

fn content(text: &str, pictures: &[Picture<'_>]) -> Value {
    if pictures.is_empty() {
        return text.into();
    }
    let text = (!text.is_empty()).then(|| json!({"type": "input_text", "text": text}));
    let picture = |picture: &Picture<'_>| json!({"type": "input_image", "image_url": picture.url(), "detail": "auto"});
    text.into_iter().chain(pictures.iter().map(picture)).collect()
}

fn said(text: &str) -> Value {
    json!({"role": "assistant", "content": text})
}

/// `made` is the model's own output in its order, where each call is only a mark. Another model's reply has none.
fn assistant(reply: &Reply, made: &[Value], replays: bool, ids: &mut CallIds) -> Vec<Value> {
    let mut calls = reply.calls.iter().map(|call| {
        json!({"type": "function_call", "call_id": ids.for_call(&call.id), "name": call_name(call), "arguments": call_text(call)})
    });
    // An item's id is refused without the reasoning before it, and nothing is stored under that of unsealed reasoning.
    let is_whole =
        replays && made.iter().all(|item| item["type"] != "reasoning" || item["encrypted_content"].is_string());
    let mut output = Vec::new();
    if !reply.text.is_empty() && made.iter().all(|item| item["type"] != "message") {
        output.push(said(&reply.text));
    }
    for item in made {
        let (mut again, kept) = match text_of(&item["type"]) {
            "reasoning" | "message" if is_whole => (item.clone(), None),
            "message" => {
                let words = |part: &Value| [text_of(&part["text"]), text_of(&part["refusal"])].concat();
                (said(&items(&item["content"]).iter().map(words).collect::<String>()), Some("phase"))
            }
            "function_call" => (calls.next().unwrap_or_default(), is_whole.then_some("id")),
            _ => continue,
        };
        if again.is_object() {
            set_given(&mut again, kept.map(|field| (field, item[field].clone())));
            output.push(again);
        }
    }
    output.extend(calls);
    // Reasoning is refused unless something follows it.
    while output.pop_if(|last| last["type"] == "reasoning").is_some() {}
    output
}
