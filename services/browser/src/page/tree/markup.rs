//! The lines, names and states that come from a document's markup and not from its accessibility tree.

use super::{MAX_HINT_CHARS, MAX_VALUE_CHARS, Reader, Within, is_icon};
use crate::{
    outline::Line,
    page::{hints, targets::Extra},
};

impl<'a> Reader<'a> {
    pub(super) fn add_extra(&mut self, at: usize, extra: Extra, within: Within) {
        let dom = self.dom;
        let node = &dom.nodes[at];
        let mut line = self.line(node.id, within);
        let drawn = Some(dom.words(at)).filter(|words| !words.is_empty() && !is_icon(words));
        match extra {
            Extra::Bare if self.target(at, within) == Some(at) => {
                let name = hints::title_within(dom, at).or(drawn).unwrap_or_default();
                let name = if hints::toggles(node) { self.name_of(at, "switch", name) } else { name };
                line.states.push(self.secrets.brief(&hints::markup(node), MAX_HINT_CHARS));
                self.push("clickable", name, self.hinted(Some(at), name, line));
            }
            Extra::Bare => {}
            Extra::StandIn { input } => {
                let input = &dom.nodes[input];
                let name = drawn.or(hints::title(node)).or(hints::title(input)).unwrap_or_default();
                let role = input.input().unwrap_or_default();
                let name = self.name_of(at, role, name);
                let states = [("checked", input.checked), ("disabled", input.attribute("disabled").is_some())];
                line.states.extend(states.into_iter().filter(|(_, holds)| *holds).map(|(state, _)| state.into()));
                self.push(role, name, Line { control: true, ..line });
            }
            Extra::Selection { label } => {
                let chosen = dom.within(at).filter(|&option| dom.nodes[option].checked);
                let text_of = |option| dom.within(option).map(|inner| dom.nodes[inner].text).collect::<String>();
                line.value = self.secrets.brief(&chosen.map(text_of).collect::<Vec<_>>().join(", "), MAX_VALUE_CHARS);
                // A label that holds the widget has the widget's text too.
                let label = label.and_then(|label| dom.within(label).find(|&at| dom.nodes[at].is_visible_text()));
                let name = label.map(|label| dom.words(label)).or(hints::title(node)).or(node.attribute("name"));
                self.push("selection", name.unwrap_or_default(), line);
            }
        }
    }

    /// Makes the line a control, with what the markup of its target adds to its accessible states.
    pub(super) fn hinted(&self, target: Option<usize>, name: &str, mut line: Line) -> Line {
        let Some(at) = target else { return line };
        let node = &self.dom.nodes[at];
        let has_state = ["aria-checked", "aria-pressed"].iter().any(|state| node.attribute(state).is_some())
            || matches!(node.tag, "INPUT" | "SELECT" | "TEXTAREA" | "OPTION")
            || matches!(node.attribute("role"), Some("option" | "tab" | "combobox" | "listbox"))
            || line.states.iter().any(|state| matches!(state.as_str(), "selected" | "disabled" | "expanded"));
        line.states.extend((!has_state).then(|| hints::looks(self.dom, at)).into_iter().flatten());
        line.states.extend(self.targets.menus.contains(&at).then(|| "has menu".into()));
        line.states.extend(self.surrounding(at, name));
        Line { control: true, ..line }
    }

    /// For a line whose name does not tell it from its like.
    fn surrounding(&self, at: usize, name: &str) -> Option<String> {
        let words = hints::surrounding(self.dom, at).filter(|_| !name.contains(char::is_alphanumeric))?;
        Some(format!("in: {}", self.secrets.brief(words, MAX_HINT_CHARS)))
    }

    /// A control with no name of its own: a box is named by the text beside it, and a link or button by its icon.
    pub(super) fn name_of(&self, at: usize, role: &str, own: &'a str) -> &'a str {
        let other = match role {
            _ if !own.trim().is_empty() && !is_icon(own) => None,
            "checkbox" | "radio" | "switch" => hints::surrounding(self.dom, at),
            "link" | "button" => hints::title_within(self.dom, at),
            _ => None,
        };
        other.unwrap_or(own)
    }
}
