//! What the real APIs refuse with 400.

use std::collections::HashSet;

use serde_json::Value;

use super::request::{ModelRequest, items, results};

pub(super) type Verdict = Result<(), String>;

pub(super) fn check(request: &ModelRequest) -> Verdict {
    require(!request.model().is_empty(), "model is required")?;
    require(!request.messages().is_empty(), "messages must not be empty")?;
    check_tools(request)?;
    check_pairing(request)?;
    for mime in request.images() {
        require(["image/png", "image/jpeg", "image/gif", "image/webp"].contains(&mime), format!("bad image: {mime}"))?;
    }
    if request.anthropic { check_anthropic(request) } else { request.messages().iter().try_for_each(check_openai) }
}

pub(super) fn require(holds: bool, complaint: impl Into<String>) -> Verdict {
    if holds { Ok(()) } else { Err(complaint.into()) }
}

pub(super) fn only_fields(body: &Value, known: &str) -> Verdict {
    let unknown = body.as_object().into_iter().flatten().find(|(name, _)| known.split(' ').all(|it| it != *name));
    unknown.map_or(Ok(()), |(name, _)| Err(format!("Unknown parameter: '{name}'.")))
}

fn is_name(name: &str) -> bool {
    (1..=64).contains(&name.len()) && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

fn check_tools(request: &ModelRequest) -> Verdict {
    require(request.body["tools"] != Value::Array(Vec::new()), "tools must not be an empty array")?;
    let mut names = HashSet::new();
    for (name, schema) in request.tools() {
        require(is_name(name), format!("the tool name {name:?} does not match ^[a-zA-Z0-9_-]{{1,64}}$"))?;
        require(names.insert(name), format!("the tool name {name} is not unique"))?;
        let plain = ["anyOf", "oneOf", "allOf", "enum", "not"].iter().all(|keyword| schema[keyword].is_null());
        require(schema["type"] == "object" && plain, format!("{name}: the schema must be a plain object"))?;
        check_schema(schema).map_err(|problem| format!("{name}: {problem}"))?;
    }
    require(request.anthropic || names.len() <= 128, "at most 128 tools are allowed")
}

fn check_schema(schema: &Value) -> Verdict {
    require(schema["type"] != "array" || schema["items"].is_object(), "array schema missing items")?;
    require(schema["type"] != "object" || schema["properties"].is_object(), "object schema missing properties")?;
    require(schema["required"].is_null() || schema["required"].is_array(), "required must be an array")?;
    let properties = schema["properties"].as_object().into_iter().flat_map(|properties| properties.values());
    let branches = ["anyOf", "oneOf", "allOf"].into_iter().flat_map(|keyword| items(&schema[keyword]));
    properties.chain(branches).chain(schema.get("items")).try_for_each(check_schema)
}

fn check_pairing(request: &ModelRequest) -> Verdict {
    let mut waiting = HashSet::new();
    let mut ids = HashSet::new();
    for message in request.messages() {
        for result in results(message) {
            let id = result["tool_call_id"].as_str().or(result["tool_use_id"].as_str()).unwrap_or_default();
            require(waiting.remove(id), format!("the tool result {id:?} follows no call"))?;
        }
        require(message["role"] == "tool" || waiting.is_empty(), format!("the calls {waiting:?} have no results"))?;
        let uses = items(&message["content"]).iter().filter(|part| part["type"] == "tool_use");
        for call in uses.chain(items(&message["tool_calls"])) {
            let id = call["id"].as_str();
            let name = call["name"].as_str().or(call["function"]["name"].as_str());
            let id = id.filter(|id| is_name(id) && id.len() <= 40 && ids.insert(*id));
            waiting.insert(id.ok_or(format!("the call id {} is malformed or repeated", call["id"]))?);
            require(name.is_some_and(is_name), format!("the called name {name:?} is malformed"))?;
            let written = call["function"]["arguments"].as_str().and_then(|text| serde_json::from_str(text).ok());
            require(written.as_ref().unwrap_or(&call["input"]).is_object(), "a call's arguments must be an object")?;
        }
    }
    require(waiting.is_empty(), format!("the calls {waiting:?} have no results"))
}

fn check_openai(message: &Value) -> Verdict {
    let content = &message["content"];
    match message["role"].as_str() {
        Some("user") => require(content.is_string() || !items(content).is_empty(), "a user message needs content"),
        Some("system" | "tool") => require(content.is_string(), "system and tool messages carry only text"),
        Some("assistant") => {
            let says = content.as_str().is_some_and(|text| !text.is_empty());
            require(says || !items(&message["tool_calls"]).is_empty(), "an assistant message must not be empty")
        }
        other => Err(format!("unknown role {other:?}")),
    }
}

fn check_anthropic(request: &ModelRequest) -> Verdict {
    require(request.headers.contains_key("anthropic-version"), "the anthropic-version header is required")?;
    let (body, limit) = (&request.body, request.body["max_tokens"].as_u64());
    only_fields(body, "model messages max_tokens system tools stream thinking output_config temperature metadata")?;
    require(limit > Some(0), "max_tokens is required")?;
    let budget = body["thinking"]["budget_tokens"].as_u64();
    require(budget.is_none_or(|it| it >= 1024 && Some(it) < limit), "budget_tokens must be from 1024 to max_tokens")?;
    require(request.raw.matches("\"cache_control\":").count() <= 4, "at most 4 blocks may have cache_control")?;
    for (message, role) in request.messages().iter().zip(["user", "assistant"].into_iter().cycle()) {
        require(message["role"] == role, "roles must alternate, starting with user")?;
        require(message["content"].is_string() || !items(&message["content"]).is_empty(), "content must not be empty")?;
        let first = items(&message["content"]).iter().take_while(|part| part["type"] == "tool_result").count();
        require(first == results(message).len(), "tool_result blocks must come first")?;
    }
    for part in request.parts().chain(items(&request.body["system"])) {
        require(part["text"].as_str().is_none_or(|text| !text.trim().is_empty()), "text blocks must not be blank")?;
        if let Some(thinking) = part["thinking"].as_str() {
            require(part["signature"] == super::wire::signature(request, thinking), "invalid signature")?;
        }
    }
    Ok(())
}
