//! Events, or one whole message, as a reply.

use std::collections::HashMap;

use domain::chat::{Call, Usage};
use serde_json::{Value, json};

use crate::{
    failure::ErrorResponse,
    streamed::{Assembler, Draft, Progress, append, items, text_of},
};

#[derive(Default)]
pub(super) struct Assembly {
    draft: Draft,
    /// The reply in its order: thinking exactly as it came, text, and a mark for each call.
    blocks: Vec<Value>,
    /// By the server's index.
    places: HashMap<u64, Place>,
}

#[derive(Clone, Copy)]
enum Place {
    Call(usize),
    Block(usize),
}

impl Assembler for Assembly {
    fn take(&mut self, event: &Value) -> Result<Progress, ErrorResponse> {
        let index = event["index"].as_u64().unwrap_or(0);
        match text_of(&event["type"]) {
            "message_start" => self.take_usage(&event["message"]["usage"]),
            "content_block_start" => self.start_block(index, &event["content_block"])?,
            "content_block_delta" => self.extend_block(index, &event["delta"]),
            "content_block_stop" => self.draft.is_thinking = false,
            "message_delta" => self.take_ending(&event["delta"], &event["usage"]),
            "message_stop" => return Ok(Progress::Ended),
            "message" => {
                for (index, block) in (0..).zip(items(&event["content"])) {
                    self.start_block(index, block)?;
                }
                self.take_ending(event, &event["usage"]);
                return Ok(Progress::Ended);
            }
            _ => {}
        }
        Ok(Progress::Going)
    }

    fn draft(&self) -> &Draft {
        &self.draft
    }

    fn finish(self: Box<Self>, _: &str) -> Draft {
        let Self { mut draft, mut blocks, .. } = *self;
        // What follows the last thinking is rebuilt from the reply, unless it mixes text and calls.
        let thought = blocks.iter().rposition(is_thinking).map_or(0, |last| last + 1);
        let has_late_text = blocks.iter().skip(thought + 1).any(|block| block["type"] == "text");
        if blocks[..thought].iter().all(is_thinking) && !has_late_text {
            blocks.truncate(thought);
        }
        draft.reasoning = (thought > 0).then(|| blocks.into());
        draft
    }
}

pub(super) fn is_thinking(block: &Value) -> bool {
    block["type"] == "thinking" || block["type"] == "redacted_thinking"
}

impl Assembly {
    fn start_block(&mut self, index: u64, block: &Value) -> Result<(), ErrorResponse> {
        self.draft.is_thinking = is_thinking(block);
        let mut place = Place::Block(self.blocks.len());
        let kept = match text_of(&block["type"]) {
            "text" => {
                if self.blocks.last().is_some_and(|last| last["type"] != "text") {
                    self.draft.write("\n\n");
                }
                self.draft.write(text_of(&block["text"]));
                json!({"type": "text", "text": text_of(&block["text"])})
            }
            "tool_use" => {
                let given = block["input"].as_object().is_some_and(|input| !input.is_empty());
                let arguments = if given { block["input"].to_string() } else { String::new() };
                let id = text_of(&block["id"]).into();
                let name = text_of(&block["name"]).into();
                place = Place::Call(self.draft.add_call(Call { id, name, arguments, opaque: None })?);
                json!({"type": "tool_use"})
            }
            _ if is_thinking(block) => block.clone(),
            _ => return Ok(()),
        };
        self.blocks.push(kept);
        self.places.insert(index, place);
        Ok(())
    }

    fn extend_block(&mut self, index: u64, delta: &Value) {
        let field = text_of(&delta["type"]).trim_end_matches("_delta");
        match field {
            "text" => self.draft.write(text_of(&delta[field])),
            "thinking" => self.draft.written += text_of(&delta[field]).len(),
            _ => {}
        }
        match (field, self.places.get(&index)) {
            ("input_json", Some(&Place::Call(place))) => self.draft.extend_call(place, text_of(&delta["partial_json"])),
            ("text" | "thinking" | "signature", Some(&Place::Block(place))) => {
                append(&mut self.blocks[place][field], &delta[field]);
            }
            _ => {}
        }
    }

    fn take_ending(&mut self, ending: &Value, usage: &Value) {
        self.take_usage(usage);
        if let Some(reason) = ending["stop_reason"].as_str() {
            self.draft.stop = Some(reason.into());
        }
    }

    /// Counts are cumulative, each report may leave some out, and `input_tokens` excludes the cached ones.
    fn take_usage(&mut self, reported: &Value) {
        let known = self.draft.usage.unwrap_or_default();
        let count = |field: &str, known| reported[field].as_u64().filter(|count| *count > 0).unwrap_or(known);
        let fresh =
            count("input_tokens", known.input.saturating_sub(known.cache_read).saturating_sub(known.cache_write));
        let cache_read = count("cache_read_input_tokens", known.cache_read);
        let cache_write = count("cache_creation_input_tokens", known.cache_write);
        let input = fresh.saturating_add(cache_read).saturating_add(cache_write);
        let output = count("output_tokens", known.output);
        self.draft.usage = Some(Usage { input, output, cache_read, cache_write, charged: reported["cost"].as_f64() });
    }
}
