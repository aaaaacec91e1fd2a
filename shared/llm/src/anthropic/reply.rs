//! Events, or one whole message, as a reply.

use std::collections::HashMap;

use domain::chat::{Call, Completion, Usage};
use serde_json::Value;

use crate::{
    failure::ErrorResponse,
    streamed::{Assembler, Draft, Progress, append, items, text_of},
};

#[derive(Default)]
pub(crate) struct Assembly {
    draft: Draft,
    /// By the server's index.
    blocks: HashMap<u64, Block>,
    /// Exactly as received, with signatures.
    thinking: Vec<Value>,
}

/// A block's place among the calls or the thinking.
enum Block {
    Call(usize),
    Thinking(usize),
}

impl Assembler for Assembly {
    fn take(&mut self, event: &Value) -> Result<Progress, ErrorResponse> {
        let index = event["index"].as_u64().unwrap_or(0);
        match text_of(&event["type"]) {
            "message_start" => self.take_usage(&event["message"]["usage"]),
            "content_block_start" => self.start_block(index, &event["content_block"])?,
            "content_block_delta" => self.extend_block(index, &event["delta"]),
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

    fn finish(self: Box<Self>, model: &str) -> Result<Completion, ErrorResponse> {
        self.draft.finish(model, (!self.thinking.is_empty()).then_some(self.thinking.into()))
    }
}

impl Assembly {
    fn start_block(&mut self, index: u64, block: &Value) -> Result<(), ErrorResponse> {
        match text_of(&block["type"]) {
            "text" => self.draft.text.push(text_of(&block["text"])),
            "tool_use" => {
                let given = block["input"].as_object().is_some_and(|input| !input.is_empty());
                let arguments = if given { block["input"].to_string() } else { String::new() };
                let id = text_of(&block["id"]).into();
                let name = text_of(&block["name"]).into();
                let place = self.draft.add_call(Call { id, name, arguments, opaque: None })?;
                self.blocks.insert(index, Block::Call(place));
            }
            "thinking" | "redacted_thinking" => {
                self.blocks.insert(index, Block::Thinking(self.thinking.len()));
                self.thinking.push(block.clone());
            }
            _ => {}
        }
        Ok(())
    }

    fn extend_block(&mut self, index: u64, delta: &Value) {
        match (text_of(&delta["type"]), self.blocks.get(&index)) {
            ("text_delta", _) => self.draft.text.push(text_of(&delta["text"])),
            ("input_json_delta", Some(&Block::Call(place))) => {
                self.draft.calls[place].arguments.push_str(text_of(&delta["partial_json"]));
            }
            (kind @ ("thinking_delta" | "signature_delta"), Some(&Block::Thinking(place))) => {
                let field = kind.trim_end_matches("_delta");
                append(&mut self.thinking[place][field], &delta[field]);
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
