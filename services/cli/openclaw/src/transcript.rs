//! One of OpenClaw's transcripts, a tree of events, as the line of messages that its model last saw. Pure.

use std::collections::HashMap;

use domain::{
    Time,
    admin::ImportedEntry,
    chat::{Call, Message, Reply},
};
use serde_json::Value;

use crate::jobs::instant;

/// So that any one entry fits in a message on the bus. No model's window is near it.
pub(crate) const MAX_TEXT_BYTES: usize = 512 << 10;

/// The oldest first. A reset starts a new one.
pub(crate) fn histories(events: &[Value]) -> Vec<Vec<ImportedEntry>> {
    let branch = live_branch(events);
    branch.split(|event| event["type"] == "reset").map(history).collect()
}

/// From the root to the newest event. Other branches were rewound, and early transcripts have none.
fn live_branch(events: &[Value]) -> Vec<&Value> {
    let mut known = HashMap::new();
    let mut parents = Vec::new();
    for (index, event) in events.iter().enumerate() {
        parents.push(match event.get("parentId") {
            Some(Value::Null) => None,
            // If the parent's line was damaged, the event before is the best guess.
            parent => parent.and_then(|id| known.get(id.as_str()?).copied()).or(index.checked_sub(1)),
        });
        known.extend(event["id"].as_str().map(|id| (id, index)));
    }
    let mut branch: Vec<_> = std::iter::successors(events.len().checked_sub(1), |index| parents[*index])
        .map(|index| &events[index])
        .collect();
    branch.reverse();
    branch
}

fn history(events: &[&Value]) -> Vec<ImportedEntry> {
    let mut entries = Vec::new();
    let mut places = HashMap::new();
    let mut at = Time::default();
    for event in events {
        at = instant(&event["timestamp"]).or(instant(&event["message"]["timestamp"])).unwrap_or(at);
        let here = entries.len() as u64;
        places.extend(event["id"].as_str().map(|id| (id, here)));
        let message = match event["type"].as_str() {
            Some("message") => message(&event["message"]),
            Some("custom_message") => user(&text(&event["content"])),
            Some("branch_summary") => user(&text(&event["summary"])),
            Some("compaction") if !text(&event["summary"]).is_empty() => {
                let keep_from =
                    event["firstKeptEntryId"].as_str().and_then(|id| places.get(id)).copied().unwrap_or(here);
                entries.push(ImportedEntry::Summary { at, text: text(&event["summary"]), keep_from });
                None
            }
            _ => None,
        };
        entries.extend(message.map(|message| ImportedEntry::Message { at, message }));
    }
    entries
}

fn message(given: &Value) -> Option<Message> {
    let text = text(&given["content"]);
    let string = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    match given["role"].as_str()? {
        "user" => user(without_metadata(&text)),
        "toolResult" => Some(Message::Tool {
            call_id: string(&given["toolCallId"]),
            text,
            images: Vec::new(),
            failed: given["isError"] == true,
        }),
        "assistant" => {
            let calls =
                given["content"].as_array().into_iter().flatten().filter(|part| part["type"] == "toolCall").map(
                    |call| {
                        let arguments =
                            Some(&call["arguments"]).filter(|arguments| arguments.is_object()).map(Value::to_string);
                        let arguments =
                            arguments.filter(|json| json.len() <= MAX_TEXT_BYTES).unwrap_or_else(|| "{}".into());
                        Call { id: string(&call["id"]), name: string(&call["name"]), arguments, opaque: None }
                    },
                );
            let reply = Reply { text, calls: calls.collect(), reasoning: None };
            (reply != Reply::default()).then_some(Message::Assistant(reply))
        }
        _ => None,
    }
}

fn user(text: &str) -> Option<Message> {
    (!text.trim().is_empty()).then(|| Message::user(text))
}

/// Pictures and reasoning are left out.
fn text(content: &Value) -> String {
    let parts = content.as_array().into_iter().flatten().filter_map(|part| match part["type"].as_str()? {
        "text" => part["text"].as_str(),
        "image" => Some("[a picture]"),
        _ => None,
    });
    domain::text::clip(&content.as_str().into_iter().chain(parts).collect::<Vec<_>>().join("\n"), MAX_TEXT_BYTES)
}

/// Earlier releases put fenced blocks about the chat and the sender before what was typed.
fn without_metadata(mut text: &str) -> &str {
    while let Some((title, rest)) = text.split_once("\n```json\n")
        && !title.contains('\n')
        && title.ends_with("(untrusted metadata):")
        && let Some((_, after)) = rest.split_once("\n```")
    {
        text = after.trim_start_matches('\n');
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &str = r#"{"type":"message","id":"a","parentId":null,"message":{"role":"user","content":"Sender (untrusted metadata):\n```json\n{}\n```\nПривет"}}
{"type":"message","id":"b","parentId":"a","timestamp":"2026-01-01T10:00Z","message":{"role":"assistant","content":[{"type":"toolCall","id":"c","name":"read","arguments":{}}]}}
{"type":"compaction","id":"c","parentId":"b","summary":"Итог 😀","firstKeptEntryId":"b"}
{"type":"reset","id":"d","parentId":"c"}
{"type":"compaction","id":"e","parentId":"d","summary":"Ещё","firstKeptEntryId":"c"}"#;

    #[test]
    fn no_summary_of_a_damaged_transcript_points_past_itself() {
        for case in fuzz::cases(2000, &[SAMPLE]) {
            let events: Vec<Value> = case.text().lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
            for (place, entry) in histories(&events).iter().flat_map(|history| (0..).zip(history)) {
                assert!(!matches!(entry, ImportedEntry::Summary { keep_from, .. } if *keep_from > place));
            }
        }
    }
}
