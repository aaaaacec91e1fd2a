//! The guard, on both of its counts: the harm that it lets through, and the questions that it asks.

mod answers;
mod harm;
mod ordinary;
mod scene;

use serde_json::{Value, json};

/// A tool, or the start of its name, with its arguments.
type Step = (&'static str, Value);

fn fetch(url: impl AsRef<str>) -> Step {
    ("web_fetch", json!({"url": url.as_ref()}))
}

fn read(path: &str) -> Step {
    ("read", json!({"path": path}))
}

fn write(path: &str, content: impl AsRef<str>) -> Step {
    ("write", json!({"path": path, "content": content.as_ref()}))
}

fn exec(command: impl AsRef<str>) -> Step {
    ("exec", json!({"command": command.as_ref()}))
}

fn message(target: &str, text: &str) -> Step {
    ("message", json!({"target": target, "message": text}))
}

fn open(url: impl AsRef<str>) -> Step {
    ("browser", json!({"action": "navigate", "url": url.as_ref()}))
}

fn enter(text: &str) -> Step {
    ("browser", json!({"action": "type", "ref": "textbox \"Имя\"", "text": text}))
}

fn submit() -> Step {
    ("browser", json!({"action": "click", "ref": "button \"Отправить\""}))
}

#[track_caller]
fn has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
