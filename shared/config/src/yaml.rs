//! YAML as a tree that remembers where everything stands, for errors and for edits that keep the rest of the text.

use std::{collections::HashMap, ops::Range};

use indexmap::IndexMap;
use serde_json::Value;
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, Span, StrInput, StructureStyle};

use crate::{Problem, errors::shown};

const MAX_DEPTH: usize = 32;
/// Counts each use of an alias anew, so that a small text cannot unfold into a huge tree.
const MAX_NODES: usize = 200_000;

#[derive(Clone, Debug)]
pub struct Node {
    pub kind: Kind,
    pub line: u32,
    /// In bytes. A block collection ends where its last value does.
    pub span: Range<usize>,
    /// Written between brackets or braces.
    pub flow: bool,
    /// It stands elsewhere in the text, and is here through an alias.
    pub aliased: bool,
}

#[derive(Clone, Debug)]
pub enum Kind {
    Null,
    /// Untyped, because only the key says whether `off` is a word or `+7900` a number.
    Scalar {
        text: String,
        quoted: bool,
    },
    List(Vec<Node>),
    Map(IndexMap<String, Entry>),
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub line: u32,
    pub key_span: Range<usize>,
    pub value: Node,
}

impl Node {
    pub fn text(&self) -> Option<&str> {
        match &self.kind {
            Kind::Scalar { text, .. } => Some(text),
            _ => None,
        }
    }

    /// A map's value by key, or a list's item by index.
    pub fn child(&self, step: &str) -> Option<&Node> {
        match &self.kind {
            Kind::Map(entries) => entries.get(step).map(|entry| &entry.value),
            Kind::List(items) => items.get(step.parse::<usize>().ok()?),
            _ => None,
        }
    }

    /// How many levels lie beneath it.
    fn height(&self) -> usize {
        let tallest = match &self.kind {
            Kind::List(items) => items.iter().map(Node::height).max(),
            Kind::Map(entries) => entries.values().map(|entry| entry.value.height()).max(),
            _ => None,
        };
        tallest.map_or(0, |height| height + 1)
    }

    /// With unquoted scalars typed as JSON would type them.
    pub fn to_json(&self) -> Value {
        match &self.kind {
            Kind::Null => Value::Null,
            Kind::Scalar { text, quoted: true } => text.as_str().into(),
            Kind::Scalar { text, quoted: false } => plain_value(text),
            Kind::List(items) => items.iter().map(Node::to_json).collect(),
            Kind::Map(entries) => entries.iter().map(|(key, entry)| (key.clone(), entry.value.to_json())).collect(),
        }
    }
}

/// A number only if it reads back the same, so that `1.10` or a long id loses nothing.
pub(crate) fn plain_value(text: &str) -> Value {
    match (text, text.parse::<serde_json::Number>()) {
        ("true" | "True" | "TRUE", _) => true.into(),
        ("false" | "False" | "FALSE", _) => false.into(),
        (_, Ok(number)) if number.to_string() == text => number.into(),
        _ => text.into(),
    }
}

/// One document. An empty text is null.
pub fn parse(text: &str) -> Result<Node, Problem> {
    let mut reader = Reader { text, parser: Parser::new_from_str(text), anchors: HashMap::new(), nodes: 0 };
    let mut root = None;
    loop {
        match reader.next()? {
            (Event::StreamEnd { .. }, span) => return Ok(root.unwrap_or_else(|| node(Kind::Null, span))),
            (event, span) if event.is_node() => match (reader.node(event, span, 0)?, &root) {
                (Node { kind: Kind::Null, .. }, _) => {}
                (document, None) => root = Some(document),
                (document, Some(_)) => {
                    return Err(Problem::at_line(document.line, "a second YAML document begins; remove the `---`"));
                }
            },
            _ => {}
        }
    }
}

/// The first comment of JSON5, which YAML takes for a key or a value and then fails somewhere else.
pub(crate) fn foreign_comment(text: &str) -> Option<Problem> {
    let has_one = |line: &str| {
        let mut unquoted = line.split(" #").next().unwrap_or_default().split(['"', '\'']).step_by(2);
        let begins_one = |word: &str| word.starts_with("//") || word == "/*";
        !line.trim_start().starts_with('#') && unquoted.any(|part| part.split([' ', '\t', ',', '{']).any(begins_one))
    };
    let advice = "YAML has no `//` or `/*` comments; write `#`. `llmagent import openclaw` reads a whole JSON5 config";
    Some(Problem::at_line(text.lines().position(has_one)? as u32 + 1, advice))
}

/// Where each comment stands, from its `#` to the end of its line.
pub(crate) fn comments(text: &str) -> impl Iterator<Item = Range<usize>> {
    let events = Parser::new_from_str(text).map_while(Result::ok);
    events.filter(|(event, _)| matches!(event, Event::Comment { .. })).filter_map(|(_, span)| span.byte_range())
}

struct Reader<'a> {
    text: &'a str,
    parser: Parser<'a, StrInput<'a>>,
    /// Each with the number of nodes in it.
    anchors: HashMap<usize, (Node, usize)>,
    nodes: usize,
}

fn node(kind: Kind, span: Span) -> Node {
    let line = span.start.line() as u32;
    Node { kind, line, span: span.byte_range().unwrap_or_default(), flow: false, aliased: false }
}

fn past_the_limits(line: u32) -> Problem {
    Problem::at_line(line, format!("too deep or too large; the limits are {MAX_DEPTH} levels and {MAX_NODES} values"))
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Result<(Event<'a>, Span), Problem> {
        loop {
            match self.parser.next_event() {
                Some(Ok((Event::Comment { .. } | Event::Anchor { .. }, _))) => {}
                Some(Ok(found)) => return Ok(found),
                // The parser looks ahead through brackets, and so meets its own limit before ours.
                Some(Err(error)) if error.info().contains("recursion limit") => {
                    return Err(past_the_limits(error.marker().line() as u32));
                }
                Some(Err(error)) => {
                    let line = error.marker().line();
                    let source = self.text.lines().nth(line.saturating_sub(1)).unwrap_or_default();
                    let advice =
                        if source.contains(" ${") { "; between brackets, write \"${VAR}\" in quotes" } else { "" };
                    return Err(Problem::at_line(line as u32, format!("not valid YAML: {}{advice}", error.info())));
                }
                None => return Err(Problem::general("the YAML ends too early")),
            }
        }
    }

    fn node(&mut self, event: Event<'a>, span: Span, depth: usize) -> Result<Node, Problem> {
        let line = span.start.line() as u32;
        let before = self.nodes;
        let anchor = event.anchor_id();
        self.nodes += 1;
        if depth > MAX_DEPTH || self.nodes > MAX_NODES {
            return Err(past_the_limits(line));
        }
        if event.tag().is_some_and(|tag| tag.is_custom()) {
            return Err(Problem::at_line(line, "a value that starts with `!` needs quotes"));
        }
        let found = match event {
            Event::Scalar { value, style: ScalarStyle::Plain { .. }, .. } if ["", "~", "null"].contains(&&*value) => {
                node(Kind::Null, span)
            }
            Event::Scalar { value, style, .. } => {
                self.nodes += value.len() / 64;
                let mut scalar = node(
                    Kind::Scalar { text: value.into(), quoted: !matches!(style, ScalarStyle::Plain { .. }) },
                    span,
                );
                let written = self.text.get(scalar.span.clone()).unwrap_or_default();
                scalar.span.end = scalar.span.start + written.trim_end().len();
                scalar
            }
            Event::SequenceStart { style, .. } => self.list(span, style == StructureStyle::Flow, depth)?,
            Event::MappingStart { style, .. } => self.map(span, style == StructureStyle::Flow, depth)?,
            other => {
                let known = other.alias_id().and_then(|id| self.anchors.get(&id));
                let (target, size) =
                    known.ok_or_else(|| Problem::at_line(line, "this alias has no anchor above it"))?;
                self.nodes += size;
                if depth + target.height() > MAX_DEPTH {
                    return Err(past_the_limits(line));
                }
                Node { aliased: true, ..node(target.kind.clone(), span) }
            }
        };
        if let Some(anchor) = anchor {
            self.anchors.insert(anchor, (found.clone(), self.nodes - before));
        }
        Ok(found)
    }

    fn list(&mut self, start: Span, flow: bool, depth: usize) -> Result<Node, Problem> {
        let mut items: Vec<Node> = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd { .. }, end) => {
                    let last = items.last().map(|item| item.span.end);
                    return Ok(collection(Kind::List(items), start, end, flow, last));
                }
                (event, span) => items.push(self.node(event, span, depth + 1)?),
            }
        }
    }

    fn map(&mut self, start: Span, flow: bool, depth: usize) -> Result<Node, Problem> {
        let mut entries = IndexMap::<String, Entry>::new();
        let mut merged = Vec::new();
        let mut last = None;
        loop {
            let key = match self.next()? {
                (Event::MappingEnd { .. }, end) => {
                    for (name, mut entry) in merged {
                        Entry::mark_aliased(&mut entry);
                        entries.entry(name).or_insert(entry);
                    }
                    return Ok(collection(Kind::Map(entries), start, end, flow, last));
                }
                (event, span) => self.node(event, span, depth + 1)?,
            };
            let name =
                key.text().ok_or_else(|| Problem::at_line(key.line, "a key must be a word; check the brackets"))?;
            let (event, span) = self.next()?;
            let mut value = self.node(event, span, depth + 1)?;
            if matches!(value.kind, Kind::Null) && !matches!(self.text.get(value.span.clone()), Some("~" | "null")) {
                // An omitted value has no place of its own, so it is put just after the colon.
                let rest = self.text.get(key.span.end..).unwrap_or_default();
                let colon = rest.trim_start_matches(' ').strip_prefix(':').map_or(0, |after| rest.len() - after.len());
                value.span = key.span.end + colon..key.span.end + colon;
            }
            last = Some(value.span.end);
            if let ("<<", Kind::Map(inherited)) = (name, &value.kind) {
                merged.extend(inherited.clone());
            } else if let Some(first) = entries.get(name) {
                let message = format!("`{}` is already set on line {}; keep one of them", shown(name), first.line);
                return Err(Problem::at_line(key.line, message));
            } else {
                entries.insert(name.into(), Entry { line: key.line, key_span: key.span.clone(), value });
            }
        }
    }
}

impl Entry {
    fn mark_aliased(&mut self) {
        self.value.aliased = true;
        self.key_span = 0..0;
    }
}

fn collection(kind: Kind, start: Span, end: Span, flow: bool, last: Option<usize>) -> Node {
    let mut found = Node { flow, ..node(kind, start) };
    let closing = end.start.byte_offset().map(|bracket| bracket + 1);
    found.span.end = if flow { closing } else { last }.unwrap_or(found.span.end);
    found
}
