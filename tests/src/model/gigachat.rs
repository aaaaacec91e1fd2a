//! GigaChat: its login, its uploads and its chat.

use std::collections::HashSet;

use axum::{
    Json,
    body::Bytes,
    http::{HeaderMap, StatusCode},
};
use serde_json::{Value, json};

use super::{
    Answer, ModelRequest,
    request::items,
    rules::{only_fields, require},
    server::Shared,
    wire::{Step, usage, words},
};

type Reply = (StatusCode, Json<Value>);

#[derive(Default)]
pub(super) struct Account {
    logins: usize,
    tokens: HashSet<String>,
    files: HashSet<String>,
}

impl Account {
    pub(super) fn knows(&self, token: Option<&str>) -> bool {
        token.is_some_and(|token| self.tokens.contains(token))
    }

    pub(super) fn expire(&mut self) -> usize {
        self.tokens.clear();
        self.logins
    }
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

pub(super) async fn log_in(state: Shared, headers: HeaderMap, form: String) -> Reply {
    let is_form = header(&headers, "content-type").contains("urlencoded") && form.starts_with("scope=GIGACHAT_API_");
    if !is_form || header(&headers, "rquid").len() != 36 {
        return (StatusCode::BAD_REQUEST, Json(json!({"code": 1, "message": "scope data format invalid"})));
    }
    let key = header(&headers, "authorization").strip_prefix("Basic ");
    if key.is_none() || state.habits.lock().key.as_deref().is_some_and(|wanted| Some(wanted) != key) {
        return (StatusCode::UNAUTHORIZED, Json(json!({"code": 6, "message": "credentials doesn't match db data"})));
    }
    let mut account = state.gigachat.lock();
    account.logins += 1;
    let token = format!("token-{}", account.logins);
    account.tokens.insert(token.clone());
    (
        StatusCode::OK,
        Json(json!({"access_token": token, "expires_at": chrono::Utc::now().timestamp_millis() + 1_800_000})),
    )
}

pub(super) async fn upload(state: Shared, headers: HeaderMap, form: Bytes) -> Reply {
    let mut account = state.gigachat.lock();
    if !account.knows(header(&headers, "authorization").strip_prefix("Bearer ")) {
        return (StatusCode::UNAUTHORIZED, Json(json!({"status": 401, "message": "Token has expired"})));
    }
    if !["name=\"file\"; filename=", "name=\"purpose\""]
        .iter()
        .all(|part| String::from_utf8_lossy(&form).contains(part))
    {
        return (StatusCode::BAD_REQUEST, Json(json!({"status": 400, "message": "file and purpose are required"})));
    }
    let id = format!("file-{}", account.files.len());
    account.files.insert(id.clone());
    let file = json!({"id": id, "object": "file", "bytes": form.len(), "created_at": 1, "filename": "a", "purpose": "general"});
    (StatusCode::OK, Json(file))
}

pub(super) fn retell(body: &Value, account: &Account) -> Result<Value, String> {
    only_fields(body, "model messages stream functions function_call max_tokens temperature reasoning_effort")?;
    let mut messages = Vec::new();
    for (index, message) in items(&body["messages"]).iter().enumerate() {
        let (role, text) = (&message["role"], message["content"].as_str().ok_or("invalid JSON syntax")?);
        require(role != "tool" && (role != "system" || index == 0), format!("the role {role} at {index}"))?;
        let mut retold = json!({"role": role, "content": text});
        if let Some(call) = message.get("function_call") {
            require(call["arguments"].is_object(), "invalid JSON syntax")?;
            let function = json!({"name": call["name"], "arguments": call["arguments"].to_string()});
            retold["tool_calls"] = json!([{"id": format!("call_{index}"), "function": function}]);
        } else if role == "function" {
            require(serde_json::from_str::<Value>(text).is_ok(), "invalid function result json string")?;
            (retold["role"], retold["tool_call_id"]) = ("tool".into(), format!("call_{}", index - 1).into());
        } else if let [file, more @ ..] = items(&message["attachments"]) {
            require(more.is_empty() && file.as_str().is_some_and(|id| account.files.contains(id)), "bad attachments")?;
            retold["content"] = json!([{"text": text}, {"image_url": {"url": "data:image/png;base64,"}}]);
        }
        messages.push(retold);
    }
    let tools = body["functions"].as_array().map(|all| all.iter().map(|it| json!({"function": it})).collect::<Value>());
    Ok(json!({"model": body["model"], "stream": body["stream"], "tools": tools, "messages": messages}))
}

/// It makes one call at a time.
pub(super) fn steps(request: &ModelRequest, answer: &Answer) -> Vec<Step> {
    let data = |delta: Value, finish: Option<&str>, usage: Value| {
        let choice = json!({"index": 0, "delta": delta, "finish_reason": finish});
        let chunk = json!({"object": "chat.completion", "created": 1, "model": request.model(), "choices": [choice], "usage": usage});
        Step::Send(format!("data: {chunk}\n\n"))
    };
    let mut steps = words(answer, |word| data(json!({"role": "assistant", "content": word}), None, Value::Null));
    let mut last = json!({"content": ""});
    let mut finish = if answer.cut_short { "length" } else { "stop" };
    if let Some((name, arguments)) = answer.calls.first() {
        last["function_call"] = json!({"name": name, "arguments": serde_json::from_str::<Value>(arguments).unwrap()});
        (last["functions_state_id"], finish) = ("state-1".into(), "function_call");
    }
    let (input, output, cached) = usage(request, answer);
    let usage = json!({"prompt_tokens": input - cached, "completion_tokens": output, "total_tokens": input - cached + output,
        "precached_prompt_tokens": cached});
    steps.extend([Step::Ending, data(last, Some(finish), usage), Step::Send("data: [DONE]\n\n".into())]);
    steps
}
