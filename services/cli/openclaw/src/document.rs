//! `openclaw.json`: JSON5, with `$include`.

use std::path::Path;

use anyhow::{Context, bail, ensure};
use serde_json::Value;

const MAX_INCLUDE_DEPTH: usize = 10;
const MAX_INCLUDES: usize = 1000;
const MAX_CONFIG_BYTES: u64 = 2 << 20;
const MAX_NESTING: usize = 100;

pub(crate) fn read(path: &Path) -> anyhow::Result<Value> {
    ensure!(
        path.exists(),
        "{} does not exist; name OpenClaw's folder, as in `llmagent import openclaw ~/.openclaw`",
        path.display()
    );
    let document = Includes::default().file(path, 0)?;
    ensure!(document.is_object(), "{} does not hold an object", path.display());
    Ok(document)
}

/// `None` if there is no such file.
pub(crate) fn bytes(path: &Path, limit: u64) -> anyhow::Result<Option<Vec<u8>>> {
    let Ok(metadata) = path.metadata() else { return Ok(None) };
    ensure!(
        metadata.is_file() && metadata.len() <= limit,
        "{} is not a file of at most {} MiB",
        path.display(),
        limit >> 20
    );
    std::fs::read(path).map(Some).with_context(|| format!("cannot read {}", path.display()))
}

pub(crate) fn text(path: &Path, limit: u64) -> anyhow::Result<Option<String>> {
    let not_text = || format!("{} is not text", path.display());
    bytes(path, limit)?.map(|bytes| domain::text::read(&bytes).with_context(not_text)).transpose()
}

/// Null if there is no such file. An error gives the line, but not its text.
pub(crate) fn json(path: &Path, limit: u64) -> anyhow::Result<Value> {
    let Some(text) = text(path, limit)? else { return Ok(Value::Null) };
    serde_json::from_str(&text).or_else(|_| {
        // Unlike the JSON parser, this one recurses without a limit.
        ensure!(nesting(&text) <= MAX_NESTING, "{} nests more than {MAX_NESTING} levels deep", path.display());
        json5::from_str(&text).map_err(|error| {
            let line = error.position().map(|at| format!(" at line {}", at.line + 1)).unwrap_or_default();
            anyhow::anyhow!("{} is not valid JSON5{line}; mend it, or let `openclaw doctor` do so", path.display())
        })
    })
}

/// How deep the brackets of a JSON5 text go, apart from those in strings and comments.
fn nesting(text: &str) -> usize {
    let mut chars = text.chars().peekable();
    let mut depth = 0usize;
    let mut deepest = 0;
    while let Some(c) = chars.next() {
        match c {
            '[' | '{' => depth += 1,
            ']' | '}' => depth = depth.saturating_sub(1),
            '"' | '\'' => {
                while let Some(inner) = chars.next().filter(|inner| *inner != c) {
                    chars.next_if(|_| inner == '\\');
                }
            }
            '/' if chars.next_if_eq(&'*').is_some() => {
                while chars.next().is_some_and(|inner| inner != '*' || chars.next_if_eq(&'/').is_none()) {}
            }
            '/' => while chars.next_if(|inner| !matches!(inner, '\n' | '\r' | '\u{2028}' | '\u{2029}')).is_some() {},
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}

#[derive(Default)]
struct Includes {
    files: usize,
}

impl Includes {
    fn file(&mut self, path: &Path, depth: usize) -> anyhow::Result<Value> {
        self.files += 1;
        if depth > MAX_INCLUDE_DEPTH || self.files > MAX_INCLUDES {
            bail!("$include goes in a circle or too deep at {}", path.display());
        }
        ensure!(path.exists(), "the included file {} does not exist", path.display());
        self.expand(json(path, MAX_CONFIG_BYTES)?, path.parent().unwrap_or(path), depth)
    }

    fn expand(&mut self, value: Value, folder: &Path, depth: usize) -> anyhow::Result<Value> {
        let mut map = match value {
            Value::Array(items) => return items.into_iter().map(|item| self.expand(item, folder, depth)).collect(),
            Value::Object(map) => map,
            other => return Ok(other),
        };
        let mut merged = Value::Null;
        let named = map.shift_remove("$include").map(|named| named.as_array().cloned().unwrap_or_else(|| vec![named]));
        for path in named.iter().flatten() {
            let path = folder.join(path.as_str().context("$include takes a path or a list of paths")?);
            merge(&mut merged, self.file(&path, depth + 1)?);
        }
        if named.is_none() || !map.is_empty() {
            let siblings = map.into_iter().map(|(key, inner)| Ok((key, self.expand(inner, folder, depth)?)));
            merge(&mut merged, siblings.collect::<anyhow::Result<Value>>()?);
        }
        Ok(merged)
    }
}

/// As OpenClaw merges: maps by key, and lists end to end.
fn merge(into: &mut Value, from: Value) {
    match (into, from) {
        (Value::Object(into), Value::Object(from)) => {
            from.into_iter().for_each(|(key, value)| merge(into.entry(key).or_insert(Value::Null), value))
        }
        (Value::Array(into), Value::Array(from)) => into.extend(from),
        (into, from) => *into = from,
    }
}
