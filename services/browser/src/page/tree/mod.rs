//! Boils one document's accessibility tree down to lines.

mod markup;

use std::collections::HashMap;

use serde_json::Value;

use super::{
    dom::Dom,
    hints,
    targets::{Extra, Target, Targets, Told},
};
use crate::{
    cdp::{list, text},
    outline::{Document, Line, Node, Piece, mentions_captcha},
    secrets::Secrets,
};

const STATES: [&str; 9] =
    ["checked", "pressed", "selected", "multiselectable", "expanded", "disabled", "readonly", "required", "invalid"];
const CONTROLS: &[&str] = &[
    "button",
    "checkbox",
    "combobox",
    "link",
    "listbox",
    "menuitem",
    "menuitemcheckbox",
    "menuitemradio",
    "option",
    "radio",
    "searchbox",
    "slider",
    "spinbutton",
    "switch",
    "tab",
    "textbox",
    "treeitem",
];
/// Controls whose inside is the browser's own.
const FIELDS: &[&str] = &["searchbox", "slider", "spinbutton", "textbox"];
const LANDMARKS: &[&str] = &["alert", "alertdialog", "dialog", "menu", "navigation", "tablist"];
/// Worth a line only when they have a name.
const GROUPS: &[&str] = &["form", "group", "radiogroup", "region", "table"];
const MAX_NAME_CHARS: usize = 400;
const MAX_VALUE_CHARS: usize = 2000;
const MAX_HINT_CHARS: usize = 120;
const TEXT_LINE_CHARS: usize = 1500;
const OPTIONS_SHOWN: usize = 25;
const MAX_DEPTH: usize = 6;

/// Where in the outline a node stands.
#[derive(Clone, Copy, Default)]
struct Within {
    depth: usize,
    /// The place of the element whose line has the text here as its name or value.
    named_by: Option<usize>,
}

enum Step<'a> {
    Enter(&'a Value, Within),
    Extra(usize, Extra, Within),
    EndBlock,
}

/// Text that is being gathered into one line.
struct Run {
    target: Option<usize>,
    line: Line,
    pieces: Vec<Piece>,
}

pub(super) struct Reader<'a> {
    nodes: HashMap<&'a str, &'a Value>,
    document: &'a Document,
    dom: &'a Dom<'a>,
    /// The place in `dom` of each node's id.
    places: HashMap<i64, usize>,
    targets: Targets,
    /// By the place of the nearest node that the accessibility tree has.
    extras: HashMap<usize, Vec<(usize, Extra)>>,
    secrets: &'a Secrets,
    lines: Vec<Line>,
    run: Option<Run>,
}

fn property<'a>(node: &'a Value, name: &str) -> &'a Value {
    let found = list(&node["properties"]).iter().find(|property| property["name"] == name);
    found.map_or(&Value::Null, |property| &property["value"]["value"])
}

fn role(node: &Value) -> &str {
    match text(&node["role"]["value"]) {
        _ if node["ignored"] == true => "",
        "DisclosureTriangle" | "DisclosureTriangleGrouped" | "ToggleButton" | "PopUpButton" => "button",
        "Date" | "DateTime" | "InputTime" | "ColorWell" => "textbox",
        "generic" if property(node, "editable").is_string() && property(node, "focusable") == true => "textbox",
        "Iframe" | "IframePresentational" => "iframe",
        role => role,
    }
}

fn told(node: &Value) -> Told {
    match role(node) {
        role if CONTROLS.contains(&role) => Told::Control,
        "StaticText" | "image" | "img" if !text(&node["name"]["value"]).trim().is_empty() => Told::Content,
        _ => Told::Nothing,
    }
}

/// The letters of an icon font mean nothing outside it.
fn is_icon(text: &str) -> bool {
    !text.trim().is_empty() && text.trim().chars().all(|c| ('\u{e000}'..='\u{f8ff}').contains(&c))
}

impl<'a> Reader<'a> {
    pub(super) fn read(
        nodes: &'a [Value],
        document: &'a Document,
        dom: &'a Dom<'a>,
        secrets: &'a Secrets,
    ) -> Vec<Line> {
        let places: HashMap<_, _> = dom.nodes.iter().enumerate().map(|(at, node)| (node.id, at)).collect();
        let mut known = vec![Told::Nothing; dom.nodes.len()];
        let mut hosts = vec![None; dom.nodes.len()];
        for node in nodes {
            if let Some(&at) = node["backendDOMNodeId"].as_i64().and_then(|id| places.get(&id)) {
                known[at] = told(node);
                hosts[at] = Some(at);
            }
        }
        for (at, node) in dom.nodes.iter().enumerate() {
            hosts[at] = hosts[at].or_else(|| hosts[node.parent?]);
        }
        let targets = Targets::find(dom, &known);
        let mut extras = HashMap::<_, Vec<_>>::new();
        for &(at, extra) in &targets.extras {
            extras.entry(hosts[at].unwrap_or_default()).or_default().push((at, extra));
        }
        let by_id = nodes.iter().map(|node| (text(&node["nodeId"]), node)).collect();
        let mut reader =
            Self { nodes: by_id, document, dom, places, targets, extras, secrets, lines: Vec::new(), run: None };
        // A page can nest deeper than a call stack.
        let mut steps = Vec::from_iter(nodes.first().map(|node| Step::Enter(node, Within::default())));
        while let Some(step) = steps.pop() {
            match step {
                Step::EndBlock => reader.end_text(),
                Step::Enter(node, within) => reader.enter(node, within, &mut steps),
                Step::Extra(at, extra, within) => reader.add_extra(at, extra, within),
            }
        }
        reader.end_text();
        without_labels(reader.lines)
    }

    fn children(&self, node: &'a Value) -> Vec<&'a Value> {
        list(&node["childIds"]).iter().filter_map(|id| self.nodes.get(text(id)).copied()).collect()
    }

    fn place(&self, node: &Value) -> Option<usize> {
        self.places.get(&node["backendDOMNodeId"].as_i64()?).copied()
    }

    fn line(&self, id: i64, within: Within) -> Line {
        Line {
            depth: within.depth.min(MAX_DEPTH),
            node: Node { document: self.document.clone(), id },
            ..Line::default()
        }
    }

    /// Inside a line that has a name, only what does something of its own is a target.
    fn target(&self, at: usize, within: Within) -> Option<usize> {
        let Target { at, distinct } = self.targets.of[at]?;
        match within.named_by {
            Some(named_by) => distinct.filter(|&distinct| distinct > named_by),
            None => Some(at),
        }
    }

    fn enter(&mut self, node: &'a Value, mut within: Within, steps: &mut Vec<Step<'a>>) {
        let role = role(node);
        let name = text(&node["name"]["value"]);
        let place = self.place(node);
        let target = place.and_then(|at| self.target(at, within));
        let named = within.named_by.is_some() || place.is_some_and(|at| self.targets.in_stand_in[at]);
        let line = self.line(node["backendDOMNodeId"].as_i64().unwrap_or_default(), within);
        let names = Some(place.unwrap_or(usize::MAX));
        match role {
            "StaticText" if (!named || target.is_some()) && (place.is_some() || !is_icon(name)) => {
                return self.gather(name, target, line);
            }
            "StaticText" | "InlineTextBox" | "ListMarker" | "MenuListPopup" => return,
            "LineBreak" => return self.end_text(),
            "iframe" => return self.push(role, name, line),
            "image" | "img" if (!named || target.is_some()) && !name.is_empty() => {
                return self.push("image", name, self.hinted(target, name, line));
            }
            "heading" if !named => {
                self.push(role, name, self.hinted(target, name, line));
                within.named_by = names;
            }
            _ if CONTROLS.contains(&role) => {
                let name = place.map_or(name, |at| self.name_of(at, role, name));
                self.push(role, name, self.hinted(place.filter(|_| role != "listbox"), name, self.control(node, line)));
                let is_input = place.is_some_and(|at| self.dom.nodes[at].input().is_some());
                if is_input || FIELDS.contains(&role) || property(node, "editable").is_string() {
                    return;
                }
                within = Within { depth: within.depth + 1, named_by: names.filter(|_| role != "listbox") };
            }
            _ if LANDMARKS.contains(&role) || (GROUPS.contains(&role) && !name.is_empty()) => {
                self.push(role, name, line);
                within.depth += 1;
            }
            _ => {}
        }
        match place.map_or("", |at| self.dom.nodes[at].display) {
            "table-cell" => {
                self.run.take_if(|run| run.line.name.trim().is_empty());
                self.run.iter_mut().filter(|run| run.target.is_none()).for_each(|run| run.line.name.push_str(" | "));
            }
            display if display.is_empty() || display.starts_with("inline") => {}
            _ => {
                self.end_text();
                steps.push(Step::EndBlock);
            }
        }
        let mut extras = place.and_then(|at| self.extras.remove(&at)).unwrap_or_default();
        let step = |(at, extra)| Step::Extra(at, extra, within);
        for child in self.children(node).into_iter().rev() {
            let before = self.place(child).map_or(extras.len(), |child| extras.partition_point(|(at, _)| *at < child));
            steps.extend(extras.drain(before..).rev().map(step));
            steps.push(Step::Enter(child, within));
        }
        steps.extend(extras.into_iter().rev().map(step));
    }

    fn control(&self, node: &'a Value, mut line: Line) -> Line {
        // Chromium calls an option selected as soon as a list highlights it.
        let markup = self.place(node).map(|at| &self.dom.nodes[at]);
        let is_unchosen = markup.is_some_and(|it| {
            it.attribute("role") == Some("option")
                && it.tag != "OPTION"
                && it.attribute("aria-selected") != Some("true")
        });
        for state in STATES {
            match property(node, state) {
                _ if state == "selected" && is_unchosen => {}
                value if value == true || value == "true" => line.states.push(state.into()),
                value if value == "mixed" => line.states.push("mixed".into()),
                _ => {}
            }
        }
        let value = match &node["value"]["value"] {
            Value::Number(number) => number.to_string(),
            Value::Null if text(&node["name"]["value"]).trim().is_empty() => text(property(node, "url")).into(),
            value => text(value).into(),
        };
        line.value = self.secrets.brief(&value, MAX_VALUE_CHARS);
        if let Some(popup) = self.children(node).into_iter().find(|child| role(child) == "MenuListPopup") {
            line.states.push(self.options(popup));
        }
        Line { control: true, ..line }
    }

    /// A native list's options, on the list's own line.
    fn options(&self, popup: &'a Value) -> String {
        let mut names = Vec::new();
        let mut nodes = vec![popup];
        while let Some(node) = nodes.pop() {
            match role(node) {
                "option" | "menuitem" => names.push(self.secrets.brief(text(&node["name"]["value"]), 80)),
                _ => nodes.extend(self.children(node).into_iter().rev()),
            }
        }
        names.retain(|name| !name.is_empty());
        if names.len() > OPTIONS_SHOWN {
            let more = names.split_off(OPTIONS_SHOWN).len();
            names.push(format!("{more} more"));
        }
        format!("options: {}", names.join(" | "))
    }

    fn push(&mut self, role: &str, name: &str, line: Line) {
        self.end_text();
        let name = self.secrets.brief(name, MAX_NAME_CHARS);
        // A link only talks about one, as in "protected by reCAPTCHA".
        let captcha = !matches!(role, "link" | "heading") && mentions_captcha(&name);
        self.lines.push(Line { role: role.into(), name, captcha, ..line });
    }

    fn gather(&mut self, words: &str, target: Option<usize>, line: Line) {
        let is_blank = words.trim().is_empty();
        if !is_blank && self.run.as_ref().is_some_and(|run| run.target != target) {
            self.end_text();
        }
        let piece = (!is_blank).then(|| Piece { words: self.secrets.brief(words, MAX_NAME_CHARS), id: line.node.id });
        if self.run.is_some() || !is_blank {
            let run = self.run.get_or_insert(Run { target, line, pieces: Vec::new() });
            run.line.name.push_str(words);
            run.pieces.extend(piece);
        }
    }

    fn end_text(&mut self) {
        let Some(Run { target, mut line, pieces }) = self.run.take() else { return };
        let words = self.secrets.brief(&std::mem::take(&mut line.name), usize::MAX);
        line.role = if target.is_some() { "clickable" } else { "text" }.into();
        line.pieces = pieces.into();
        if let Some(node) = target.map(|at| &self.dom.nodes[at]) {
            line.node.id = node.id;
            let title = hints::title(node).map(|title| self.secrets.brief(title, MAX_HINT_CHARS));
            line.states.extend(title.filter(|title| *title != words).map(|title| format!("title: {title}")));
        }
        let mut line = self.hinted(target, &words, line);
        let difference =
            target.filter(|_| !line.is(hints::LOOKS_CHOSEN)).and_then(|at| hints::difference(self.dom, at));
        line.states.extend(difference.map(|marks| self.secrets.brief(&marks, MAX_HINT_CHARS)));
        let mut rest = words.trim_end_matches([' ', '|']);
        while !rest.is_empty() {
            let end = rest.char_indices().nth(TEXT_LINE_CHARS).map(|(end, _)| end);
            let (part, next) = rest.split_at(end.map_or(rest.len(), |end| rest[..end].rfind(' ').unwrap_or(end)));
            self.lines.push(Line { name: part.into(), ..line.clone() });
            rest = next.trim_start();
        }
    }
}

/// Drops the text that only repeats the name of the line beside it, and the link that fills a tab or a menu's item.
fn without_labels(lines: Vec<Line>) -> Vec<Line> {
    let is_text = |line: &Line| matches!(line.role.as_str(), "text" | "clickable");
    let repeats = |at: usize| {
        let line = &lines[at];
        let mut beside = [at.wrapping_sub(1), at + 1].into_iter().filter_map(|other| lines.get(other));
        let says_it = |other: &Line| !is_text(other) && other.name == line.name && (other.control || !line.control);
        let is_its_link =
            |outer: &Line| line.role == "link" && outer.depth < line.depth && outer.control && says_it(outer);
        (is_text(line) && line.states.is_empty() && beside.any(says_it)) || lines[..at].last().is_some_and(is_its_link)
    };
    (0..lines.len()).filter(|&at| !repeats(at)).map(|at| lines[at].clone()).collect()
}
