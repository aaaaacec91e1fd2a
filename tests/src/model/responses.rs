//! OpenAI's Responses API, with nothing stored.

use serde_json::{Value, json};

use super::{
    Answer, ModelRequest,
    request::items,
    rules::{only_fields, require},
    wire::{Step, call_id, cut, usage, words},
};

pub(super) fn retell(body: &Value) -> Result<Value, String> {
    only_fields(body, "model input instructions tools stream store include reasoning max_output_tokens temperature")?;
    require(body["max_output_tokens"].as_u64().is_none_or(|limit| limit >= 16), "max_output_tokens is below 16")?;
    let mut messages = Vec::from_iter(body.get("instructions").map(|text| json!({"role": "system", "content": text})));
    let input = items(&body["input"]);
    for (index, item) in input.iter().enumerate() {
        match item["type"].as_str().unwrap_or("message") {
            "reasoning" => {
                let is_own = item["encrypted_content"].as_str().is_some_and(|it| it.starts_with(&seal(body, "")));
                require(is_own && item["summary"].is_array(), "The encrypted content could not be verified.")?;
                let next = input.get(index + 1).is_some_and(|next| next["id"].is_string());
                require(next, "Item of type 'reasoning' was provided without its required following item.")?;
            }
            "message" if item["role"] == "assistant" => {
                let parts = items(&item["content"]);
                require(parts.iter().all(|part| part["type"] == "output_text"), "Supported values are: 'output_text'")?;
                let text: String =
                    parts.iter().map(|it| &it["text"]).chain([&item["content"]]).filter_map(Value::as_str).collect();
                messages.push(json!({"role": "assistant", "content": text}));
            }
            "message" => messages.push(json!({"role": item["role"], "content": content(&item["content"])?})),
            "function_call" => {
                if messages.last().is_none_or(|last| last["role"] != "assistant") {
                    messages.push(json!({"role": "assistant"}));
                }
                let calls = &mut messages.last_mut().unwrap()["tool_calls"];
                let call =
                    json!({"id": item["call_id"], "function": {"name": item["name"], "arguments": item["arguments"]}});
                *calls = items(calls).iter().cloned().chain([call]).collect();
            }
            "function_call_output" => {
                let output = content(&item["output"])?;
                let text = output.get(0).map_or(&output, |first| &first["text"]);
                messages.push(json!({"role": "tool", "tool_call_id": item["call_id"], "content": text}));
            }
            other => return Err(format!("Invalid value: '{other}'.")),
        }
    }
    let tools = body["tools"].as_array().map(|all| all.iter().map(|tool| json!({"function": tool})).collect::<Value>());
    Ok(json!({"model": body["model"], "stream": body["stream"], "tools": tools, "messages": messages}))
}

fn content(given: &Value) -> Result<Value, String> {
    let part = |part: &Value| match part["type"].as_str() {
        Some("input_text") => Ok(json!({"type": "text", "text": part["text"]})),
        Some("input_image") => Ok(json!({"type": "image_url", "image_url": {"url": part["image_url"]}})),
        _ => Err("Supported values are: 'input_text', 'input_image'".to_owned()),
    };
    if given.is_string() { Ok(given.clone()) } else { items(given).iter().map(part).collect() }
}

fn seal(body: &Value, thought: &str) -> String {
    format!("sealed for {}: {thought}", body["model"].as_str().unwrap_or_default())
}

pub(super) fn steps(request: &ModelRequest, answer: &Answer) -> Vec<Step> {
    let number = std::cell::Cell::new(0);
    let event = |kind: &str, mut event: Value| {
        (event["type"], event["sequence_number"]) = (format!("response.{kind}").into(), number.get().into());
        number.set(number.get() + 1);
        Step::Send(format!("event: response.{kind}\ndata: {event}\n\n"))
    };
    let part = |text: &str| json!({"type": "output_text", "text": text, "annotations": []});
    let is_sealed = items(&request.sent()["include"]).contains(&"reasoning.encrypted_content".into());
    let thought = answer.reasoning.iter().map(|thought| {
        let sealed = is_sealed.then(|| seal(&request.body, thought));
        json!({"type": "reasoning", "id": format!("rs_{}", call_id()), "summary": [], "encrypted_content": sealed})
    });
    let phase = if answer.calls.is_empty() { "final_answer" } else { "commentary" };
    let said = (!answer.text.is_empty()).then(|| {
        json!({"type": "message", "id": format!("msg_{}", call_id()), "role": "assistant", "status": "completed",
            "phase": phase, "content": [part(&answer.text)]})
    });
    let calls = answer.calls.iter().map(|(name, arguments)| {
        json!({"type": "function_call", "id": format!("fc_{}", call_id()), "call_id": call_id(), "name": name, "arguments": arguments})
    });
    let output: Vec<_> = thought.chain(said).chain(calls).collect();
    let mut response = json!({"id": "resp_1", "object": "response", "created_at": 1, "model": request.model(), "output": [],
        "status": "in_progress", "parallel_tool_calls": true, "tool_choice": "auto", "tools": []});
    let mut steps = vec![event("created", json!({"response": response}))];
    for (index, item) in output.iter().enumerate() {
        let about = |kind: &str, mut fields: Value| {
            (fields["item_id"], fields["output_index"]) = (item["id"].clone(), index.into());
            event(kind, fields)
        };
        let mut begun = item.clone();
        for (field, empty) in [("content", json!([])), ("arguments", json!("")), ("encrypted_content", Value::Null)] {
            begun.get_mut(field).into_iter().for_each(|value| *value = empty.clone());
        }
        steps.push(event("output_item.added", json!({"output_index": index, "item": begun})));
        if item["type"] == "message" {
            steps.push(about("content_part.added", json!({"content_index": 0, "part": part("")})));
            steps.extend(words(answer, |word| {
                about("output_text.delta", json!({"content_index": 0, "delta": word, "logprobs": []}))
            }));
        }
        let pieces = cut(item["arguments"].as_str().unwrap_or_default());
        steps.extend(pieces.into_iter().map(|piece| about("function_call_arguments.delta", json!({"delta": piece}))));
        steps.push(event("output_item.done", json!({"output_index": index, "item": item})));
    }
    let (input, written, cached) = usage(request, answer);
    let status = if answer.cut_short { "incomplete" } else { "completed" };
    (response["status"], response["output"]) = (status.into(), output.into());
    response["incomplete_details"] = json!(answer.cut_short.then(|| json!({"reason": "max_output_tokens"})));
    response["usage"] = json!({"input_tokens": input, "output_tokens": written, "total_tokens": input + written,
        "input_tokens_details": {"cached_tokens": cached, "cache_write_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}});
    steps.extend([Step::Ending, event(status, json!({"response": response}))]);
    steps
}
