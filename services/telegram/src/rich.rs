//! The words of a rich message, which has blocks and no `text`.

use serde_json::Value;

/// The fields that hold words, in reading order. They also fit a kind of block or style that Telegram adds later.
const WORDS: &[&str] =
    &["summary", "text", "alternative_text", "expression", "blocks", "items", "cells", "caption", "credit"];

pub(crate) fn text(node: &Value) -> String {
    match node {
        Value::String(words) => words.clone(),
        Value::Array(pieces) => pieces.iter().map(text).collect(),
        Value::Object(fields) => {
            let parts = WORDS.iter().filter_map(|&name| Some(field(name, fields.get(name)?)));
            let label = node["label"].as_str().map(|label| format!("{label} ")).unwrap_or_default();
            let link = node["url"].as_str().map(|url| format!(" ({url})")).unwrap_or_default();
            let mark = if node["type"] == "strikethrough" { "~~" } else { "" };
            format!("{label}{mark}{}{mark}{link}", parts.collect::<Vec<_>>().join("\n"))
        }
        _ => String::new(),
    }
}

fn field(name: &str, value: &Value) -> String {
    match name {
        "blocks" | "items" => join(value, text, "\n"),
        "cells" => join(value, |row| join(row, text, " | "), "\n"),
        _ => text(value),
    }
}

fn join(list: &Value, spell: fn(&Value) -> String, separator: &str) -> String {
    list.as_array().into_iter().flatten().map(spell).collect::<Vec<_>>().join(separator)
}
