//! Chunks, or one whole completion, as a reply.

use std::collections::HashMap;

use domain::chat::{Call, Usage};
use serde_json::{Map, Value, json};

use crate::{
    failure::ErrorResponse,
    streamed::{Assembler, Draft, Progress, append, arguments_of, items, text_of},
};

#[derive(Default)]
pub(crate) struct Assembly {
    draft: Draft,
    /// Where the latest call with each `index` stands in the draft.
    places: HashMap<Option<u64>, usize>,
    /// The message's reasoning fields, under the server's own names.
    reasoning: Map<String, Value>,
}

impl Assembler for Assembly {
    fn take(&mut self, event: &Value) -> Result<Progress, ErrorResponse> {
        let choice = &event["choices"][0];
        if let Some(reported) = [&event["usage"], &choice["usage"]].into_iter().find(|usage| usage.is_object()) {
            self.draft.usage = Some(usage(reported));
        }
        if let Some(reason) = choice["finish_reason"].as_str().filter(|reason| !reason.is_empty()) {
            self.draft.stop = Some(reason.into());
        }
        // A server may ignore `stream` and answer with the whole message.
        let is_whole = choice["message"].is_object() && !choice["delta"].is_object();
        let delta = &choice[if is_whole { "message" } else { "delta" }];
        self.draft.write(text_of(&delta["content"]));
        self.draft.write(text_of(&delta["refusal"]));
        for part in items(&delta["content"]).iter().filter(|part| part["type"] == "text") {
            self.draft.write(text_of(&part["text"]));
        }
        self.take_reasoning(delta);
        for piece in items(&delta["tool_calls"]) {
            self.take_call(piece, &piece["function"])?;
        }
        if delta["function_call"].is_object() && items(&delta["tool_calls"]).is_empty() {
            self.take_call(&Value::Null, &delta["function_call"])?;
        }
        Ok(if is_whole { Progress::Ended } else { Progress::Going })
    }

    fn draft(&self) -> &Draft {
        &self.draft
    }

    fn finish(mut self: Box<Self>, model: &str) -> Draft {
        // Beside either of the others, `reasoning` is only a copy.
        if self.reasoning.len() > 1 {
            self.reasoning.shift_remove("reasoning");
        }
        for opaque in self.draft.calls.iter_mut().filter_map(|call| call.opaque.as_mut()) {
            opaque["model"] = model.into();
        }
        self.draft.reasoning = (!self.reasoning.is_empty()).then_some(self.reasoning.into());
        self.draft
    }
}

impl Assembly {
    fn take_call(&mut self, piece: &Value, function: &Value) -> Result<(), ErrorResponse> {
        let index = piece["index"].as_u64();
        let id = text_of(&piece["id"]);
        let name = text_of(&function["name"]);
        let arguments = arguments_of(&function["arguments"]);
        // Some servers give every call the same index, or none. Then a name begins a new call, unless it is a repeat.
        let begins_another = |call: &Call| match (id, call.id.as_str()) {
            _ if name.is_empty() || call.name.is_empty() => false,
            ("", _) | (_, "") => arguments.starts_with('{') && serde_json::from_str::<Value>(&call.arguments).is_ok(),
            (new, old) => new != old,
        };
        let place = match self.places.get(&index) {
            Some(&place) if !begins_another(&self.draft.calls[place]) => place,
            _ => self.draft.add_call(Call::default())?,
        };
        self.places.insert(index, place);
        let call = &mut self.draft.calls[place];
        if call.id.is_empty() {
            call.id = id.into();
        }
        if call.name.is_empty() {
            call.name = name.into();
        }
        if piece["extra_content"].is_object() {
            call.opaque = Some(json!({"extra_content": piece["extra_content"]}));
        }
        self.draft.extend_call(place, &arguments);
        Ok(())
    }

    fn take_reasoning(&mut self, delta: &Value) {
        // The same words may come under several names.
        let details =
            items(&delta["reasoning_details"]).iter().flat_map(|it| [&it["text"], &it["summary"], &it["data"]]);
        let pieces = [&delta["reasoning_content"], &delta["reasoning"]].into_iter().chain(details);
        self.draft.written += pieces.map(|piece| text_of(piece).len()).max().unwrap_or(0);
        for field in ["reasoning_content", "reasoning"].into_iter().filter(|field| delta[field].is_string()) {
            append(self.reasoning.entry(field).or_insert(Value::Null), &delta[field]);
        }
        if let Some(pieces) = delta["reasoning_details"].as_array()
            && let Value::Array(details) = self.reasoning.entry("reasoning_details").or_insert(json!([]))
        {
            pieces.iter().for_each(|piece| merge_detail(details, piece));
        }
    }
}

/// Consecutive pieces of one text or summary are one detail, whose signature may come last.
fn merge_detail(details: &mut Vec<Value>, piece: &Value) {
    let field = text_of(&piece["type"]).strip_prefix("reasoning.").filter(|field| ["text", "summary"].contains(field));
    let continued = details.last_mut().filter(|last| last["type"] == piece["type"] && last["index"] == piece["index"]);
    let (Some(field), Some(last)) = (field, continued) else { return details.push(piece.clone()) };
    append(&mut last[field], &piece[field]);
    for (key, value) in piece.as_object().into_iter().flatten() {
        if key != field && !value.is_null() && value != "" {
            last[key] = value.clone();
        }
    }
}

fn usage(reported: &Value) -> Usage {
    let details = &reported["prompt_tokens_details"];
    let cached = [&details["cached_tokens"], &reported["prompt_cache_hit_tokens"], &reported["cached_tokens"]];
    let count = |field: &str| reported[field].as_u64().unwrap_or(0);
    Usage {
        input: count("prompt_tokens"),
        // Gemini and Grok count reasoning only in the total.
        output: count("completion_tokens").max(count("total_tokens").saturating_sub(count("prompt_tokens"))),
        cache_read: cached.into_iter().filter_map(Value::as_u64).max().unwrap_or(0),
        cache_write: details["cache_write_tokens"].as_u64().unwrap_or(0),
        charged: reported["cost"].as_f64().filter(|cost| *cost >= 0.0),
    }
}
