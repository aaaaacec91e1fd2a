//! Events, or one whole response, as a reply.

use domain::chat::{Call, Usage};
use serde_json::{Value, json};

use crate::{
    failure::ErrorResponse,
    streamed::{Assembler, Draft, Progress, arguments_of, count_of, items, text_of},
};

#[derive(Default)]
pub(super) struct Assembly {
    draft: Draft,
    /// The finished items, as they go back. A call is only a mark of its place.
    output: Vec<Value>,
    /// How many were finished, of any type.
    finished: usize,
    /// The text of the item in hand has come in pieces.
    has_streamed: bool,
}

impl Assembler for Assembly {
    fn take(&mut self, event: &Value) -> Result<Progress, ErrorResponse> {
        match text_of(&event["type"]) {
            "response.output_item.added" => self.draft.is_thinking = event["item"]["type"] == "reasoning",
            "response.output_text.delta" | "response.refusal.delta" => self.write(text_of(&event["delta"])),
            // A reasoning item is whole only here.
            "response.output_item.done" => self.finish_item(&event["item"])?,
            "response.completed" | "response.incomplete" => return self.end(&event["response"]),
            "" if event["object"] == "response" => return self.end(event),
            _ => self.draft.written += text_of(&event["delta"]).len(),
        }
        Ok(Progress::Going)
    }

    fn draft(&self) -> &Draft {
        &self.draft
    }

    fn finish(self: Box<Self>, _: &str) -> Draft {
        let Self { mut draft, output, .. } = *self;
        let says_more = output.iter().any(|item| item["type"] == "reasoning" || item["phase"].is_string());
        draft.reasoning = says_more.then(|| output.into());
        draft
    }
}

impl Assembly {
    fn write(&mut self, text: &str) {
        let follows_another = self.output.iter().any(|item| item["type"] == "message");
        if !std::mem::replace(&mut self.has_streamed, true) && follows_another {
            self.draft.write("\n\n");
        }
        self.draft.write(text);
    }

    fn finish_item(&mut self, item: &Value) -> Result<(), ErrorResponse> {
        match text_of(&item["type"]) {
            "reasoning" => self.output.push(item.clone()),
            "message" => {
                let unseen = if self.has_streamed { &[] } else { items(&item["content"]) };
                unseen.iter().for_each(|part| self.write(part["text"].as_str().unwrap_or(text_of(&part["refusal"]))));
                self.output.push(item.clone());
            }
            "function_call" => {
                let (id, name) = (text_of(&item["call_id"]).into(), text_of(&item["name"]).into());
                self.draft.add_call(Call { id, name, arguments: arguments_of(&item["arguments"]), opaque: None })?;
                self.output.push(json!({"type": "function_call", "id": item["id"]}));
            }
            _ => {}
        }
        (self.finished, self.has_streamed, self.draft.is_thinking) = (self.finished + 1, false, false);
        Ok(())
    }

    fn end(&mut self, response: &Value) -> Result<Progress, ErrorResponse> {
        items(&response["output"]).iter().skip(self.finished).try_for_each(|item| self.finish_item(item))?;
        let (usage, details) = (&response["usage"], &response["usage"]["input_tokens_details"]);
        self.draft.usage = Some(Usage {
            input: count_of(&usage["input_tokens"]),
            output: count_of(&usage["output_tokens"]),
            cache_read: count_of(&details["cached_tokens"]),
            cache_write: count_of(&details["cache_write_tokens"]),
            charged: usage["cost"].as_f64(),
        });
        self.draft.stop = Some(match text_of(&response["incomplete_details"]["reason"]) {
            "content_filter" => "content_filter".into(),
            _ if response["status"] == "incomplete" => "length".into(),
            reason => reason.into(),
        });
        Ok(Progress::Ended)
    }
}
