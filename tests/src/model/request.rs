//! A recorded request, read the same way whichever API it came by.

use std::collections::BTreeMap;

use domain::settings::Api;
use serde_json::Value;

#[derive(Clone, Debug)]
pub struct ModelRequest {
    /// The body, byte for byte.
    pub raw: String,
    /// As it was sent to Chat Completions or to Anthropic. That of another API is retold as Chat Completions.
    pub body: Value,
    pub api: Api,
    /// By lower-case name.
    pub headers: BTreeMap<String, String>,
    pub anthropic: bool,
}

impl ModelRequest {
    pub fn model(&self) -> &str {
        self.body["model"].as_str().unwrap_or_default()
    }

    /// In its own API's spelling.
    pub fn sent(&self) -> Value {
        serde_json::from_str(&self.raw).unwrap_or_default()
    }

    pub fn key(&self) -> Option<&str> {
        match self.anthropic {
            true => self.headers.get("x-api-key").map(String::as_str),
            false => self.headers.get("authorization")?.strip_prefix("Bearer "),
        }
    }

    pub fn system(&self) -> String {
        if self.anthropic { text(&self.body["system"]) } else { self.texts("system").join("\n") }
    }

    /// In the API's own spelling.
    pub fn messages(&self) -> &[Value] {
        items(&self.body["messages"])
    }

    pub fn tool_names(&self) -> Vec<&str> {
        self.tools().map(|(name, _)| name).collect()
    }

    pub fn has_tool(&self, name: &str) -> bool {
        self.tool_schema(name).is_some()
    }

    pub fn tool_schema(&self, name: &str) -> Option<&Value> {
        self.tools().find(|(own, _)| *own == name).map(|(_, schema)| schema)
    }

    pub fn user_texts(&self) -> Vec<String> {
        self.texts("user")
    }

    pub fn last_user_text(&self) -> String {
        self.user_texts().pop().unwrap_or_default()
    }

    pub fn assistant_texts(&self) -> Vec<String> {
        self.texts("assistant")
    }

    /// Oldest first, over the whole history.
    pub fn tool_results(&self) -> Vec<String> {
        self.messages().iter().flat_map(results).map(|result| text(&result["content"])).collect()
    }

    pub fn last_tool_result(&self) -> String {
        self.tool_results().pop().expect("the request holds no tool result")
    }

    /// Whether the newest message is a tool's, so that a brain can tell a second step from a new question.
    pub fn follows_tool(&self) -> bool {
        let mut since_reply = self.messages().iter().rev().take_while(|message| message["role"] != "assistant");
        since_reply.any(|message| !results(message).is_empty())
    }

    /// The media type of each picture.
    pub fn images(&self) -> Vec<&str> {
        self.pictures().map(|(mime, _)| mime).collect()
    }

    /// Whether the system text, a message or a tool holds this text.
    pub fn contains(&self, text: &str) -> bool {
        let quoted = Value::from(text).to_string();
        self.raw.contains(&quoted[1..quoted.len() - 1])
    }

    /// One for every four bytes, and 500 for a picture.
    pub fn tokens(&self) -> u64 {
        let encoded: usize = self.pictures().map(|(_, data)| data.len()).sum();
        (self.raw.len().saturating_sub(encoded).div_ceil(4) + 500 * self.pictures().count()) as u64
    }

    pub(super) fn tools(&self) -> impl Iterator<Item = (&str, &Value)> {
        items(&self.body["tools"]).iter().map(|tool| match self.anthropic {
            true => (tool["name"].as_str().unwrap_or_default(), &tool["input_schema"]),
            false => (tool["function"]["name"].as_str().unwrap_or_default(), &tool["function"]["parameters"]),
        })
    }

    /// Every content part, those inside tool results too.
    pub(super) fn parts(&self) -> impl Iterator<Item = &Value> {
        let outer = self.messages().iter().flat_map(|message| items(&message["content"]));
        outer.flat_map(|part| std::iter::once(part).chain(items(&part["content"])))
    }

    fn pictures(&self) -> impl Iterator<Item = (&str, &str)> {
        self.parts().filter_map(|part| match part["image_url"]["url"].as_str() {
            Some(url) => url.strip_prefix("data:")?.split_once(";base64,"),
            None => Some((part["source"]["media_type"].as_str()?, part["source"]["data"].as_str()?)),
        })
    }

    fn texts(&self, role: &str) -> Vec<String> {
        let own = self.messages().iter().filter(|message| message["role"] == role);
        own.map(|message| text(&message["content"])).filter(|text| !text.is_empty()).collect()
    }
}

pub(super) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// The tool results that a message is, or holds.
pub(super) fn results(message: &Value) -> Vec<&Value> {
    match message["role"] == "tool" {
        true => vec![message],
        false => items(&message["content"]).iter().filter(|part| part["type"] == "tool_result").collect(),
    }
}

fn text(content: &Value) -> String {
    let parts = items(content).iter().filter_map(|part| part["text"].as_str());
    content.as_str().into_iter().chain(parts).collect::<Vec<_>>().join("\n")
}
