//! An answer in each API's spelling, cut as awkwardly as real servers cut it.

use std::sync::atomic::{AtomicU64, Ordering};

use domain::settings::Api;
use serde_json::{Value, json};

use super::{Answer, ModelRequest};

pub(super) enum Step {
    Send(String),
    /// Where a slow answer waits.
    Pace,
    /// Where a paused answer waits.
    Pause,
    /// What follows is the stream's ending.
    Ending,
}

pub(super) fn steps(request: &ModelRequest, answer: &Answer) -> Vec<Step> {
    match request.api {
        Api::OpenaiCompletions => openai(request, answer),
        Api::AnthropicMessages => anthropic(request, answer),
        Api::OpenaiResponses => super::responses::steps(request, answer),
        Api::Ollama => super::ollama::steps(request, answer),
        Api::Gigachat => super::gigachat::steps(request, answer),
    }
}

/// For a request that did not ask for a stream.
pub(super) fn whole(request: &ModelRequest, answer: &Answer) -> Value {
    let (input, output, _) = usage(request, answer);
    let stop = stop_reason(request, answer);
    if request.anthropic {
        let content = json!([{"type": "text", "text": answer.text}]);
        let usage = json!({"input_tokens": input, "output_tokens": output});
        return json!({"type": "message", "role": "assistant", "content": content, "stop_reason": stop, "usage": usage});
    }
    let choice = json!({"index": 0, "message": {"role": "assistant", "content": answer.text}, "finish_reason": stop});
    json!({"choices": [choice], "usage": {"prompt_tokens": input, "completion_tokens": output}})
}

pub(super) fn overflow(request: &ModelRequest, window: u64) -> Value {
    let tokens = request.tokens();
    if request.anthropic {
        let message = format!("prompt is too long: {tokens} tokens > {window} maximum");
        return json!({"type": "error", "error": {"type": "invalid_request_error", "message": message}});
    }
    if request.api == Api::Ollama {
        return json!({"error": "the input length exceeds the context length"});
    }
    let message = format!("This model's maximum context length is {window} tokens. You sent {tokens} tokens.");
    json!({"error": {"message": message, "type": "invalid_request_error", "code": "context_length_exceeded"}})
}

/// It holds only for this model and this text.
pub(super) fn signature(request: &ModelRequest, thinking: &str) -> String {
    format!("signed-{}-{}", request.model(), thinking.len())
}

fn openai(request: &ModelRequest, answer: &Answer) -> Vec<Step> {
    let data = |mut chunk: Value| {
        (chunk["id"], chunk["object"]) = ("chatcmpl-1".into(), "chat.completion.chunk".into());
        (chunk["created"], chunk["model"]) = (1.into(), request.model().into());
        Step::Send(format!("data: {chunk}\n\n"))
    };
    let delta = |delta: Value| data(json!({"choices": [{"index": 0, "delta": delta}], "usage": null}));
    let mut steps = vec![Step::Send(": keep-alive\n\n".into()), delta(json!({"role": "assistant", "content": null}))];
    steps.extend(
        answer.reasoning.iter().flat_map(|text| cut(text)).map(|text| delta(json!({"reasoning_content": text}))),
    );
    steps.extend(words(answer, |word| delta(json!({"content": word}))));
    // Calls are interleaved, and only a call's first piece names it.
    let mut pieces = Vec::new();
    for (index, (name, arguments)) in answer.calls.iter().enumerate() {
        let function = json!({"name": name, "arguments": ""});
        let first = json!({"index": index, "id": call_id(), "type": "function", "function": function});
        let rest = cut(arguments).into_iter().map(|text| json!({"index": index, "function": {"arguments": text}}));
        pieces.extend(std::iter::once(first).chain(rest).enumerate());
    }
    pieces.sort_by_key(|(turn, _)| *turn);
    steps.extend(pieces.into_iter().map(|(_, piece)| delta(json!({"tool_calls": [piece]}))));
    steps.push(Step::Ending);
    steps.push(data(json!({"choices": [{"index": 0, "delta": {}, "finish_reason": stop_reason(request, answer)}]})));
    if request.body["stream_options"]["include_usage"] == true {
        let (input, output, cached) = usage(request, answer);
        let details = json!({"cached_tokens": cached});
        let usage = json!({"prompt_tokens": input, "completion_tokens": output, "total_tokens": input + output,
            "prompt_tokens_details": details});
        steps.push(data(json!({"choices": [], "usage": usage})));
    }
    steps.push(Step::Send("data: [DONE]\n\n".into()));
    steps
}

fn anthropic(request: &ModelRequest, answer: &Answer) -> Vec<Step> {
    let event = |kind: &str, mut value: Value| {
        value["type"] = kind.into();
        Step::Send(format!("event: {kind}\r\ndata: {value}\r\n\r\n"))
    };
    let delta = |index: usize, kind: &str, field: &str, text: &str| {
        event("content_block_delta", json!({"index": index, "delta": {"type": kind, field: text}}))
    };
    let mut blocks: Vec<(Value, Vec<Step>)> = Vec::new();
    if let Some(thinking) = &answer.reasoning {
        let pieces = cut(thinking).into_iter().map(|text| delta(0, "thinking_delta", "thinking", text));
        let signed = delta(0, "signature_delta", "signature", &signature(request, thinking));
        blocks.push((json!({"type": "thinking", "thinking": "", "signature": ""}), pieces.chain([signed]).collect()));
    }
    let index = blocks.len();
    blocks.push((json!({"type": "text", "text": ""}), words(answer, |word| delta(index, "text_delta", "text", word))));
    for (name, arguments) in &answer.calls {
        let pieces =
            cut(arguments).into_iter().map(|text| delta(blocks.len(), "input_json_delta", "partial_json", text));
        blocks.push((json!({"type": "tool_use", "id": call_id(), "name": name, "input": {}}), pieces.collect()));
    }
    let (input, output, cached) = usage(request, answer);
    let opening = json!({"input_tokens": input - cached, "cache_read_input_tokens": cached, "output_tokens": 1});
    let message = json!({"id": "msg_1", "type": "message", "role": "assistant", "model": request.model(), "content": [],
        "usage": opening});
    let mut steps = vec![event("message_start", json!({"message": message})), event("ping", json!({}))];
    for (index, (block, deltas)) in blocks.into_iter().enumerate() {
        steps.push(event("content_block_start", json!({"index": index, "content_block": block})));
        steps.extend(deltas);
        steps.push(event("content_block_stop", json!({"index": index})));
    }
    let ending = json!({"delta": {"stop_reason": stop_reason(request, answer)}, "usage": {"output_tokens": output}});
    steps.extend([Step::Ending, event("message_delta", ending), event("message_stop", json!({}))]);
    steps
}

pub(super) fn words(answer: &Answer, send: impl Fn(&str) -> Step) -> Vec<Step> {
    let pause = answer.hold.as_ref().and_then(|hold| hold.after);
    let (start, rest) = answer.text.split_at(pause.unwrap_or(answer.text.len()));
    let paced = |text: &str| text.split_inclusive(' ').flat_map(|word| [Step::Pace, send(word)]).collect::<Vec<_>>();
    paced(start).into_iter().chain(pause.map(|_| Step::Pause)).chain(paced(rest)).collect()
}

/// About eight pieces, with more cuts in the middle of the first escapes.
pub(super) fn cut(text: &str) -> Vec<&str> {
    let even = (0..=8).map(|eighth| text.floor_char_boundary(text.len() * eighth / 8));
    let mut cuts: Vec<_> = even.chain(text.match_indices('\\').take(4).map(|(at, _)| at + 1)).collect();
    cuts.sort_unstable();
    cuts.dedup();
    cuts.windows(2).map(|pair| &text[pair[0]..pair[1]]).collect()
}

pub(super) fn call_id() -> String {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    format!("call_{}", NEXT.fetch_add(1, Ordering::Relaxed))
}

fn stop_reason(request: &ModelRequest, answer: &Answer) -> &'static str {
    let (openai, anthropic) = match (answer.cut_short, answer.calls.is_empty()) {
        (true, _) => ("length", "max_tokens"),
        (false, true) => ("stop", "end_turn"),
        (false, false) => ("tool_calls", "tool_use"),
    };
    if request.anthropic { anthropic } else { openai }
}

pub(super) fn usage(request: &ModelRequest, answer: &Answer) -> (u64, u64, u64) {
    let written = answer.text.len() + answer.calls.iter().map(|(name, text)| name.len() + text.len()).sum::<usize>();
    answer.usage.unwrap_or((request.tokens(), written.div_ceil(4).max(1) as u64, 0))
}
