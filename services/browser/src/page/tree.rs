//! Boils one document's accessibility tree down to lines.

use std::collections::HashMap;

use serde_json::Value;

use super::layout::Looks;
use crate::{
    cdp::{list, text},
    outline::{Document, Line, Node, mentions_captcha},
    secrets::Secrets,
};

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
/// Controls that may hold other controls.
const HOLDERS: &[&str] = &["combobox", "listbox", "treeitem", "menuitem"];
const LANDMARKS: &[&str] = &["alert", "alertdialog", "dialog", "menu", "navigation", "tablist"];
/// Worth a line only when they have a name.
const GROUPS: &[&str] = &["form", "group", "radiogroup", "region", "table"];
const MAX_NAME_CHARS: usize = 400;
const MAX_VALUE_CHARS: usize = 2000;
const TEXT_LINE_CHARS: usize = 1500;
const OPTIONS_SHOWN: usize = 25;
const MAX_DEPTH: usize = 6;

enum Step<'a> {
    Enter { node: &'a Value, depth: usize, named: bool },
    EndBlock,
}

pub(super) struct Reader<'a> {
    nodes: HashMap<&'a str, &'a Value>,
    document: &'a Document,
    looks: &'a Looks,
    secrets: &'a Secrets,
    lines: Vec<Line>,
    /// The run of text that is being gathered.
    text: Option<Line>,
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

impl<'a> Reader<'a> {
    pub(super) fn read(
        nodes: &'a [Value],
        document: &'a Document,
        looks: &'a Looks,
        secrets: &'a Secrets,
    ) -> Vec<Line> {
        let by_id = nodes.iter().map(|node| (text(&node["nodeId"]), node)).collect();
        let mut reader = Self { nodes: by_id, document, looks, secrets, lines: Vec::new(), text: None };
        // A page can nest deeper than a call stack.
        let mut steps = Vec::from_iter(nodes.first().map(|node| Step::Enter { node, depth: 0, named: false }));
        while let Some(step) = steps.pop() {
            match step {
                Step::EndBlock => reader.end_text(),
                Step::Enter { node, depth, named } => reader.enter(node, depth, named, &mut steps),
            }
        }
        reader.end_text();
        without_labels(reader.lines)
    }

    fn children(&self, node: &'a Value) -> Vec<&'a Value> {
        list(&node["childIds"]).iter().filter_map(|id| self.nodes.get(text(id)).copied()).collect()
    }

    /// `named`: the text here is already the name or value of a line above.
    fn enter(&mut self, node: &'a Value, mut depth: usize, mut named: bool, steps: &mut Vec<Step<'a>>) {
        let role = role(node);
        let name = text(&node["name"]["value"]);
        let id = node["backendDOMNodeId"].as_i64().unwrap_or_default();
        let clickable = self.looks.clickable.contains(&id);
        let line = Line { depth, node: Node { document: self.document.clone(), id }, ..Line::default() };
        match role {
            "StaticText" if !named => return self.gather(name, Line { control: clickable, ..line }),
            "StaticText" | "InlineTextBox" | "ListMarker" | "MenuListPopup" => return,
            "LineBreak" => return self.end_text(),
            "iframe" => return self.push(role, name, line),
            "image" | "img" if !named && (clickable || !name.is_empty()) => {
                return self.push("image", name, Line { control: clickable, ..line });
            }
            "heading" => {
                self.push(role, name, Line { control: clickable, ..line });
                named = true;
            }
            _ if CONTROLS.contains(&role) => {
                self.push(role, name, self.control(node, line));
                if !HOLDERS.contains(&role) || property(node, "editable").is_string() {
                    return;
                }
                depth += 1;
                named = role != "listbox";
            }
            _ if LANDMARKS.contains(&role) || (GROUPS.contains(&role) && !name.is_empty()) => {
                self.push(role, name, line);
                depth += 1;
            }
            _ => {}
        }
        match self.looks.display.get(&id).map_or("inline", String::as_str) {
            "table-cell" => self.text.iter_mut().for_each(|line| line.name.push_str(" | ")),
            display if display.starts_with("inline") => {}
            _ => {
                self.end_text();
                steps.push(Step::EndBlock);
            }
        }
        let depth = depth.min(MAX_DEPTH);
        steps.extend(self.children(node).into_iter().rev().map(|node| Step::Enter { node, depth, named }));
    }

    fn control(&self, node: &'a Value, mut line: Line) -> Line {
        for state in ["checked", "pressed", "selected", "expanded", "disabled", "readonly", "required", "invalid"] {
            match property(node, state) {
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

    fn gather(&mut self, words: &str, line: Line) {
        if self.text.as_ref().is_some_and(|run| run.control != line.control) {
            self.end_text();
        }
        self.text.get_or_insert(line).name.push_str(words);
    }

    fn end_text(&mut self) {
        let Some(run) = self.text.take() else { return };
        let words = self.secrets.brief(&run.name, usize::MAX);
        let role = if run.control { "clickable" } else { "text" };
        let mut rest = words.as_str();
        while !rest.is_empty() {
            let end = rest.char_indices().nth(TEXT_LINE_CHARS).map(|(end, _)| end);
            let (part, next) = rest.split_at(end.map_or(rest.len(), |end| rest[..end].rfind(' ').unwrap_or(end)));
            self.lines.push(Line {
                role: role.into(),
                name: part.into(),
                node: run.node.clone(),
                depth: run.depth,
                control: run.control,
                ..Line::default()
            });
            rest = next.trim_start();
        }
    }
}

/// Drops the text that only repeats the name of the line beside it.
fn without_labels(lines: Vec<Line>) -> Vec<Line> {
    let is_text = |line: &Line| matches!(line.role.as_str(), "text" | "clickable");
    let repeats = |at: usize| {
        let mut beside = [at.wrapping_sub(1), at + 1].into_iter().filter_map(|other| lines.get(other));
        is_text(&lines[at]) && beside.any(|other| !is_text(other) && other.name == lines[at].name)
    };
    (0..lines.len()).filter(|&at| !repeats(at)).map(|at| lines[at].clone()).collect()
}
