//! The config's text while it is edited. Only the bytes of what changes are touched, so comments and `${VAR}` stay.

use std::ops::Range;

use serde_json::Value;

use super::place::{Place, find};
use crate::{
    Problem, render, secrets,
    yaml::{self, Kind, Node},
};

#[derive(Clone, Debug)]
pub struct Draft {
    text: String,
    bom: bool,
    crlf: bool,
}

/// Replaces a range of the text.
type Splice = (Range<usize>, String);

impl Draft {
    pub fn new(text: &str) -> Self {
        Self { text: domain::text::tidy(text), bom: text.starts_with('\u{feff}'), crlf: text.contains("\r\n") }
    }

    /// With the line ends and the byte order mark that it came with.
    pub fn text(&self) -> String {
        let mark = if self.bom { "\u{feff}" } else { "" };
        format!("{mark}{}", if self.crlf { self.text.replace('\n', "\r\n") } else { self.text.clone() })
    }

    /// `key` in its main spelling, with list items by index.
    pub fn key(&self, key: &str) -> Result<String, Problem> {
        Ok(find(&yaml::parse(&self.text)?, key)?.key)
    }

    /// The value as written, with any secret in it hidden.
    pub fn get(&self, key: &str) -> Result<Option<Value>, Problem> {
        let tree = yaml::parse(&self.text)?;
        let whole = secrets::hidden(&tree);
        let place = find(&tree, key)?;
        Ok(whole.pointer(&pointer(&place.written)).and_then(|value| place.within(value.clone())))
    }

    /// The value as written, secrets and all.
    pub fn expose(&self, key: &str) -> Result<Option<Value>, Problem> {
        let tree = yaml::parse(&self.text)?;
        let place = find(&tree, key)?;
        Ok(place.within(place.node.to_json()))
    }

    /// Reads what a person typed as the value of `key`: YAML, or for a key that takes text, just that text.
    pub fn value_for(&self, key: &str, typed: &str) -> Result<Value, Problem> {
        let takes_text = find(&yaml::parse(&self.text)?, key)?.shape.kind() == "string";
        match yaml::parse(typed) {
            _ if typed.trim() == "null" => Ok(Value::Null),
            Ok(node) if !takes_text || crate::conform::secret_file(&node).is_some() => Ok(node.to_json()),
            Ok(node) if node.span == (0..typed.len()) && matches!(node.kind, Kind::Scalar { .. }) => Ok(node.to_json()),
            Ok(Node { kind: Kind::List(_), flow: true, span, .. }) if span == (0..typed.len()) => {
                Err(Problem { key: key.into(), line: None, message: "expected one value, not a list".into() })
            }
            _ if takes_text => Ok(typed.into()),
            failed => {
                failed.map(|node| node.to_json()).map_err(|problem| Problem { key: key.into(), line: None, ..problem })
            }
        }
    }

    /// Null removes the key.
    pub fn set(&mut self, key: &str, value: &Value) -> Result<(), Problem> {
        if value.is_null() {
            return self.remove(key);
        }
        let tree = yaml::parse(&self.text)?;
        let place = find(&tree, key)?;
        let new = place.with(value);
        if new == place.node.to_json() {
            return Ok(());
        }
        let layout = Layout { text: &self.text, json: tree.flow };
        let splice = match (place.rest.first(), &place.node.kind) {
            (Some((step, false)), Kind::Map(_)) | (Some((step, true)), Kind::List(_)) if !place.node.aliased => {
                let added = new.as_array().and_then(|items| items.last()).unwrap_or(&new[step]);
                layout.append(place.node, step, added)
            }
            _ => layout.replace(&place, &new),
        };
        let gone = if place.rest.is_empty() { place.node.span.clone() } else { 0..0 };
        let edited = splice.and_then(|splice| layout.apply(splice, gone));
        self.commit(&place.key, edited, expected(&tree, &place.written, new))
    }

    /// Adds an item at the end of a list, which need not exist yet.
    pub fn push(&mut self, key: &str, value: &Value) -> Result<(), Problem> {
        let next = find(&yaml::parse(&self.text)?, key)?.items();
        self.set(&format!("{key}.{next}"), value)
    }

    /// Removing what is not there changes nothing.
    pub fn remove(&mut self, key: &str) -> Result<(), Problem> {
        let tree = yaml::parse(&self.text)?;
        let place = find(&tree, key)?;
        if !place.rest.is_empty() && place.within(place.node.to_json()).is_none() {
            return Ok(());
        }
        let (Some(parent), Some((step, above)), true) =
            (place.parent, place.written.split_last(), place.rest.is_empty())
        else {
            return Err(by_hand(&place.key));
        };
        let mut remaining = parent.to_json();
        let index = step.parse::<usize>().unwrap_or_default();
        let layout = Layout { text: &self.text, json: tree.flow };
        let edited = match &mut remaining {
            Value::Array(items) => {
                items.remove(index);
                layout.without(parent, index)
            }
            Value::Object(map) => {
                let index = map.keys().position(|name| name == step).unwrap_or_default();
                map.shift_remove(step);
                layout.without(parent, index)
            }
            _ => None,
        };
        // A block with nothing left in it reads as null, which means the same.
        let emptied = !parent.flow && layout.members(parent).len() == 1;
        self.commit(&place.key, edited, expected(&tree, above, if emptied { Value::Null } else { remaining }))
    }

    /// Takes the new text only if it reads as exactly what was meant.
    fn commit(&mut self, key: &str, edited: Option<String>, expected: Value) -> Result<(), Problem> {
        let checked = edited.filter(|text| yaml::parse(text).is_ok_and(|tree| tree.to_json() == expected));
        self.text = checked.ok_or_else(|| by_hand(key))?;
        Ok(())
    }
}

fn by_hand(key: &str) -> Problem {
    let message =
        "cannot be changed alone as the file is written (an anchor, an alias or a shorthand); edit the file".into();
    Problem { key: key.into(), line: None, message }
}

fn pointer(written: &[String]) -> String {
    written.iter().map(|step| format!("/{}", step.replace('~', "~0").replace('/', "~1"))).collect()
}

fn expected(tree: &Node, written: &[String], new: Value) -> Value {
    let mut whole = tree.to_json();
    if let Some(value) = whole.pointer_mut(&pointer(written)) {
        *value = new;
    }
    whole
}

struct Layout<'a> {
    text: &'a str,
    /// The whole file is in braces, and may be read as JSON by whatever wrote it.
    json: bool,
}

impl Layout<'_> {
    fn inline(&self, value: &Value) -> String {
        if self.json { value.to_string() } else { render::inline(value) }
    }

    fn line_start(&self, at: usize) -> usize {
        self.text.get(..at).and_then(|before| before.rfind('\n')).map_or(0, |newline| newline + 1)
    }

    /// Before the newline.
    fn line_end(&self, at: usize) -> usize {
        self.text.get(at..).and_then(|after| after.find('\n')).map_or(self.text.len(), |newline| at + newline)
    }

    /// The new text. A comment that the splice would take moves above it, unless it starts within `gone`.
    fn apply(&self, (range, new): Splice, gone: Range<usize>) -> Option<String> {
        let (above, line) = self.text.get(..range.start)?.split_at(self.line_start(range.start));
        let indent = line.len() - line.trim_start_matches(' ').len();
        let moved: String = yaml::comments(self.text)
            .filter(|comment| range.contains(&comment.start) && !gone.contains(&comment.start))
            .filter_map(|comment| self.text.get(comment))
            .filter(|comment| !new.lines().any(|line| line.ends_with(comment)))
            .map(|comment| format!("{:indent$}{comment}\n", ""))
            .collect();
        Some([above, &moved, line, &new, self.text.get(range.end..)?].concat())
    }

    /// Each entry from its key, or each item from its dash, to the end of its value.
    fn members(&self, node: &Node) -> Vec<Range<usize>> {
        let dash = |item: &Node| {
            self.text.get(..item.span.start).and_then(|before| {
                let ends_in_dash = |line: &str| line.trim_start().starts_with('-');
                let mut starts = std::iter::successors(Some(self.line_start(before.len())), |start| {
                    start.checked_sub(1).map(|end| self.line_start(end))
                });
                starts
                    .find(|start| ends_in_dash(&before[*start..]))
                    .and_then(|start| Some(start + before[start..].find('-')?))
            })
        };
        match &node.kind {
            Kind::Map(entries) => {
                let own = entries.values().filter(|entry| !entry.key_span.is_empty());
                own.map(|entry| entry.key_span.start..entry.value.span.end).collect()
            }
            Kind::List(items) if node.flow => items.iter().map(|item| item.span.clone()).collect(),
            Kind::List(items) => items.iter().filter_map(|item| Some(dash(item)?..item.span.end)).collect(),
            _ => Vec::new(),
        }
    }

    fn append(&self, node: &Node, key: &str, value: &Value) -> Option<Splice> {
        let last = self.members(node).pop();
        let is_map = matches!(node.kind, Kind::Map(_));
        if node.flow {
            let label = if is_map { format!("{}: ", self.inline(&key.into())) } else { String::new() };
            let (at, comma) = last.map_or((node.span.start + 1, ""), |last| (last.end, ", "));
            return Some((at..at, format!("{comma}{label}{}", self.inline(value))));
        }
        let start = last?.start;
        let indent = start - self.line_start(start);
        let at = self.line_end(node.span.end);
        let lines = if is_map { render::entry(key, value, indent) } else { render::item(value, indent) };
        Some((at..at, format!("\n{}", lines.trim_end())))
    }

    fn replace(&self, place: &Place<'_>, new: &Value) -> Option<Splice> {
        let old = place.node.span.clone();
        let Some(parent) = place.parent else {
            let gap = if self.text.is_empty() || self.text.ends_with('\n') { "" } else { "\n" };
            let end = self.text.len();
            return matches!(place.node.kind, Kind::Null)
                .then(|| (end..end, format!("{gap}{}", render::block(new, 0))));
        };
        let Kind::Map(entries) = &parent.kind else { return Some((old, self.inline(new))) };
        let name = place.written.last()?;
        let key = entries.get(name)?.key_span.clone();
        if key.is_empty() {
            return self.append(parent, name, new);
        }
        let colon = key.end + self.text.get(key.end..)?.find(':')? + 1;
        let on_one_line = old.end <= self.line_end(colon);
        // What follows the key on its line is a comment if the value is below, and a comment stays.
        let beside = self.text.get(if on_one_line { old.end } else { colon }..self.line_end(colon))?;
        let comment = if beside.trim_start().starts_with('#') { beside } else { "" };
        let lines = render::entry("k", new, key.start - self.line_start(key.start));
        match lines.trim_end().split_once('\n') {
            Some((_, below)) if !parent.flow && (!place.node.flow || self.members(place.node).is_empty()) => {
                Some((colon..if on_one_line { self.line_end(colon) } else { old.end }, format!("{comment}\n{below}")))
            }
            _ if on_one_line && !old.is_empty() => Some((old, self.inline(new))),
            _ => Some((
                colon..old.end,
                format!(" {}{}", self.inline(new), if on_one_line || parent.flow { "" } else { comment }),
            )),
        }
    }

    /// The text without one member of `node`, and without the comments within and beside that member.
    fn without(&self, node: &Node, index: usize) -> Option<String> {
        let members = self.members(node);
        let own = members.get(index)?;
        let next = members.get(index + 1);
        let first_on_line = self.text.get(self.line_start(own.start)..own.start)?.trim().is_empty();
        let beside = self.text.get(own.end..self.line_end(own.end))?.split('#').next()?.trim();
        // JSON allows no comma after what would become the last member.
        let last_on_line = !node.flow || beside == "," || beside.is_empty() && next.is_none() && !self.json;
        let range = match (next, index.checked_sub(1)) {
            _ if first_on_line && last_on_line => {
                self.line_start(own.start)..(self.line_end(own.end) + 1).min(self.text.len())
            }
            (Some(next), _) => own.start..next.start,
            (None, Some(before)) => members[before].end..own.end,
            (None, None) if node.flow => node.span.start + 1..node.span.end - 1,
            (None, None) => own.clone(),
        };
        self.apply((range, String::new()), own.start..self.line_end(own.end))
    }
}
