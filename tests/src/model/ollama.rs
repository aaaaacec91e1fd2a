//! Ollama's own API.

use domain::settings::Api;
use serde_json::{Value, json};

use super::{
    Answer, ModelRequest,
    request::items,
    rules::require,
    wire::{Step, cut, usage, words},
};

/// Without `num_ctx`, on a machine with little memory.
const USUAL_WINDOW: u64 = 4096;

pub(super) fn retell(body: &Value) -> Result<Value, String> {
    let think = &body["think"];
    require(think.as_str().is_none_or(|level| ["low", "medium", "high"].contains(&level)), "invalid think value")?;
    let (mut made, mut answered) = (0, 0);
    let mut messages = Vec::new();
    for message in items(&body["messages"]) {
        let mut retold = json!({"role": message["role"], "content": message.get("content").unwrap_or(&"".into())});
        require(retold["content"].is_string(), "cannot unmarshal into ChatRequest.messages.content of type string")?;
        let call = |call: &Value| {
            made += 1;
            let Value::Object(_) = &call["function"]["arguments"] else { return Err("arguments must be an object") };
            let function =
                json!({"name": call["function"]["name"], "arguments": call["function"]["arguments"].to_string()});
            Ok(json!({"id": format!("call_{made}"), "function": function}))
        };
        retold["tool_calls"] = items(&message["tool_calls"]).iter().map(call).collect::<Result<_, _>>()?;
        if message["role"] == "tool" {
            answered += 1;
            retold["tool_call_id"] = format!("call_{answered}").into();
        } else if message["images"].is_array() {
            let picture = |data: &Value| json!({"image_url": {"url": format!("data:image/png;base64,{}", data.as_str().unwrap_or_default())}});
            let text = json!({"type": "text", "text": retold["content"]});
            retold["content"] = std::iter::once(text).chain(items(&message["images"]).iter().map(picture)).collect();
        }
        messages.push(retold);
    }
    let tools = body.get("tools").filter(|tools| !items(tools).is_empty());
    Ok(json!({"model": body["model"], "stream": body["stream"] != false, "tools": tools, "messages": messages}))
}

/// The real one drops the start of a longer prompt unless it is told not to. This one always says so.
pub(super) fn window(request: &ModelRequest) -> Option<u64> {
    (request.api == Api::Ollama).then(|| request.sent()["options"]["num_ctx"].as_u64().unwrap_or(USUAL_WINDOW))
}

pub(super) fn steps(request: &ModelRequest, answer: &Answer) -> Vec<Step> {
    let chunk = |field: &str, value: Value| {
        let mut message = json!({"role": "assistant", "content": ""});
        message[field] = value;
        json!({"model": request.model(), "created_at": "2027-01-01T00:00:00Z", "message": message, "done": false})
    };
    let line = |chunk: Value| Step::Send(format!("{chunk}\n"));
    let thoughts = answer.reasoning.iter().flat_map(|text| cut(text));
    let mut steps: Vec<_> = thoughts.map(|text| line(chunk("thinking", text.into()))).collect();
    steps.extend(words(answer, |word| line(chunk("content", word.into()))));
    for (name, arguments) in &answer.calls {
        let function = json!({"name": name, "arguments": serde_json::from_str::<Value>(arguments).unwrap()});
        steps.push(line(chunk("tool_calls", json!([{"function": function}]))));
    }
    let (input, output, _) = usage(request, answer);
    let mut last = chunk("content", "".into());
    (last["done"], last["done_reason"]) = (true.into(), if answer.cut_short { "length" } else { "stop" }.into());
    (last["prompt_eval_count"], last["eval_count"]) = (input.into(), output.into());
    steps.extend([Step::Ending, line(last)]);
    steps
}
