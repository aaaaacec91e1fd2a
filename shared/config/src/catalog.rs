//! The keys with their descriptions, for people and for models: one level at a time, or as the whole reference.

use std::fmt::{self, Write};

use serde::Serialize;

use crate::{
    Problem,
    edit::place::steps,
    errors::{hint, join, shown},
    schema::Shape,
};

#[derive(Clone, Debug, Serialize)]
pub struct Key {
    /// `<name>` stands for a name of the user's choice, and `<n>` for a list item.
    pub key: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub description: String,
    /// The level below; their own `keys` are left empty.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub keys: Vec<Key>,
}

/// The key at `path`, which may be empty, with the keys just below it.
pub fn describe(path: &str) -> Result<Key, Problem> {
    let mut key = String::new();
    let mut shape = Shape::root();
    for step in steps(path) {
        // `agents.list.model` can only mean an item's `model`.
        if let Some((any, item)) =
            member(shape).filter(|(_, item)| shape.kind() == "array" && item.child(&step).is_some())
        {
            (key, shape) = (join(&key, any), item);
        }
        let Some((name, inner)) = shape.child(&step) else {
            let message = format!("unknown key; {}", hint(&step, shape.fields().map(|(name, _)| name)));
            return Err(Problem { key: join(&key, shown(&step)), line: None, message });
        };
        (key, shape) = (join(&key, name), inner);
    }
    let keys = below(&key, shape).into_iter().map(|(key, shape)| entry(key, shape)).collect();
    Ok(Key { keys, ..entry(key, shape) })
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines = std::iter::once(self).filter(|own| !own.key.is_empty()).chain(&self.keys);
        lines.try_for_each(|key| writeln!(f, "{} ({}): {}", key.key, key.kind, key.description))
    }
}

/// The page `docs/config-reference.md`.
pub fn reference() -> String {
    let mut page = String::from(
        "# Config reference\n\nEvery key of `config.yaml`; [config.md](config.md) explains how the file is read. \
         `<name>` is a name that you choose, and `<n>` a list item.\n\n\
         This page is generated from the types: `llmagent config schema --markdown > docs/config-reference.md`.\n",
    );
    for (section, shape) in Shape::root().fields() {
        write!(page, "\n## {section}\n\n| Key | Type | Meaning |\n|---|---|---|\n").ok();
        rows(&mut page, section.into(), shape);
    }
    page
}

fn rows(page: &mut String, key: String, shape: Shape) {
    let row = entry(key.clone(), shape);
    writeln!(page, "| `{key}` | {} | {} |", row.kind, row.description).ok();
    // What is inherited is described once, where it is inherited from.
    let inherited = |inner: &str| {
        let as_default = inner
            .strip_prefix("agents.list.<n>.")
            .is_some_and(|name| describe(&format!("agents.defaults.{name}")).is_ok());
        as_default || inner.contains(".accounts.<name>.")
    };
    let is_told_elsewhere = shape.text("x-like").is_some();
    for (inner, shape) in below(&key, shape).into_iter().filter(|(inner, _)| !inherited(inner) && !is_told_elsewhere) {
        rows(page, inner, shape);
    }
}

/// The sections that a list or a map of names holds.
fn member(shape: Shape) -> Option<(&'static str, Shape)> {
    let found = if shape.kind() == "array" {
        Some(("<n>", shape.item()))
    } else {
        shape.named().map(|inner| ("<name>", inner))
    };
    found.filter(|(_, inner)| inner.fields().next().is_some())
}

fn below(key: &str, shape: Shape) -> Vec<(String, Shape)> {
    let mut found: Vec<_> = shape.fields().map(|(name, field)| (join(key, name), field)).collect();
    match member(shape) {
        Some((any, inner)) if found.is_empty() => return below(&join(key, any), inner),
        Some((any, inner)) => found.push((join(key, any), inner)),
        None => {}
    }
    found
}

fn entry(key: String, shape: Shape) -> Key {
    let also = shape.spellings().join("` or `");
    let also = if also.is_empty() { also } else { format!(" Also spelled `{also}`.") };
    Key {
        key,
        kind: kind(shape),
        description: format!("{}{also}", shape.text("description").unwrap_or_default()),
        keys: Vec::new(),
    }
}

fn kind(shape: Shape) -> String {
    match (shape.kind(), shape.text("format")) {
        _ if !shape.choices().is_empty() => shape.choices().join(", "),
        ("array", _) => format!("list: {}", kind(shape.item())),
        ("object", _) if shape.fields().next().is_none() => {
            format!("map: {}", shape.named().map_or("any".into(), kind))
        }
        ("object", _) => shape.text("x-short").map_or("section".into(), |main| format!("section, or just its {main}")),
        ("string", None | Some("private")) => "text".into(),
        ("string", Some(format)) => format.trim_start_matches("private ").into(),
        ("", _) => "any".into(),
        (other, _) => other.into(),
    }
}
