//! Writes values as YAML that a person would have written: short things on one line, quotes only where needed.

use serde_json::Value;

const WIDTH: usize = 100;

/// On one line.
pub fn inline(value: &Value) -> String {
    match value {
        Value::String(text) => word(text),
        Value::Array(items) => format!("[{}]", items.iter().map(inline).collect::<Vec<_>>().join(", ")),
        Value::Object(map) => {
            let pairs: Vec<_> = map.iter().map(|(key, value)| format!("{}: {}", word(key), inline(value))).collect();
            format!("{{{}}}", pairs.join(", "))
        }
        other => other.to_string(),
    }
}

/// `key: value`, as whole lines that start at `indent`.
pub fn entry(key: &str, value: &Value, indent: usize) -> String {
    let head = format!("{:indent$}{}:", "", word(key));
    let nested =
        |inner: &Value| inner.is_object() || inner.as_array().is_some_and(|items| items.iter().any(Value::is_object));
    let flat = match value {
        Value::Object(map) => map.is_empty() || indent > 0 && !map.values().any(nested),
        other => !nested(other),
    };
    if !value.is_object() && !value.is_array() || flat && head.len() + inline(value).len() < WIDTH {
        format!("{head} {}\n", inline(value))
    } else {
        format!("{head}\n{}", block(value, indent + 2))
    }
}

/// `- value`, as whole lines that start at `indent`.
pub fn item(value: &Value, indent: usize) -> String {
    let line = inline(value);
    let body = if value.is_object() && indent + line.len() >= WIDTH { block(value, indent + 2) } else { line + "\n" };
    format!("{:indent$}- {}", "", body.trim_start())
}

/// As whole lines that start at `indent`.
pub fn block(value: &Value, indent: usize) -> String {
    match value {
        Value::Object(map) if !map.is_empty() => map.iter().map(|(key, value)| entry(key, value, indent)).collect(),
        Value::Array(items) if !items.is_empty() => items.iter().map(|value| item(value, indent)).collect(),
        other => format!("{:indent$}{}\n", "", inline(other)),
    }
}

/// Unquoted only if no YAML reader could take it for anything but this text.
fn word(text: &str) -> String {
    let url = text.contains("://") && !text.ends_with(':');
    let duration = text.ends_with(['s', 'm', 'h', 'd']) && humantime::parse_duration(text).is_ok();
    let plain = (text.starts_with(|c: char| c.is_alphabetic() || c == '/') || text.starts_with("~/") || duration)
        && text.chars().all(|c| c.is_alphanumeric() || "-_./~".contains(c) || c == ':' && url)
        && !["true", "false", "null", "yes", "no", "on", "off", "y", "n"].contains(&text.to_lowercase().as_str());
    if plain {
        return text.into();
    }
    let escape = |c: char| match c {
        '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
            format!("\\u{:04x}", c as u32)
        }
        c => c.into(),
    };
    Value::from(text).to_string().chars().map(escape).collect()
}

/// Removes from maps what says nothing: nulls, and the maps that held only such.
pub fn prune(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(prune),
        Value::Object(map) => map.retain(|_, inner| {
            let held_something = inner.as_object().is_some_and(|map| !map.is_empty());
            prune(inner);
            !(inner.is_null() || held_something && inner.as_object().is_some_and(|map| map.is_empty()))
        }),
        _ => {}
    }
}

/// A whole config for a person to go on editing: pruned, in the reference's order, each section under its description.
pub fn commented(mut document: Value) -> String {
    prune(&mut document);
    let mut text = String::from("# Saving this file applies it. `llmagent config schema` describes every key.\n");
    for (name, shape) in crate::schema::Shape::root().fields() {
        if let Some(value) =
            document.get(name).filter(|value| value.as_object().is_none_or(|map| !map.is_empty()) || name == "browser")
        {
            let meaning = shape.text("description").and_then(|text| text.split(". ").next()).unwrap_or_default();
            text += &format!("\n# {}.\n{}", meaning.trim_end_matches('.'), entry(name, value, 0));
        }
    }
    text
}
