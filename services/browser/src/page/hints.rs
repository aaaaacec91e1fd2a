//! What an element's markup tells of its state and purpose, where it has no accessible state or name.

use super::dom::{Dom, DomNode};

/// The state of an element that has only a class to show that it is chosen.
pub(crate) const LOOKS_CHOSEN: &str = "looks chosen";
const CHOSEN: &[&str] =
    &["selected", "active", "checked", "ticked", "chosen", "picked", "pressed", "current", "on", "sel"];
const NEGATIONS: &[&str] = &["not", "no", "non", "un"];
const REMOVERS: &[&str] = &["close", "remove", "delete", "clear"];
const TOGGLES: &[&str] = &["switch", "toggle", "check", "checkbox", "radio"];
const NAMES: &[&str] = &["aria-label", "title", "alt", "data-original-title", "data-bs-original-title"];
/// How far up a wrapper or a surrounding text is looked for.
pub(super) const NEARBY: usize = 6;
const SIBLINGS_COMPARED: usize = 50;
const MAX_SURROUNDING_CHARS: usize = 60;

/// The words of each class: `tag--is-selected` has three. A class with a colon applies only in some state.
fn class_words<'a>(node: &DomNode<'a>) -> impl Iterator<Item = Vec<String>> {
    let words = |class: &str| {
        let spaced = class.chars().flat_map(|c| [c.is_uppercase().then_some('-'), Some(c.to_ascii_lowercase())]);
        spaced.flatten().collect::<String>().split(['-', '_']).map(String::from).collect()
    };
    node.classes().filter(|class| !class.contains(':')).map(words)
}

fn has_class_word(node: &DomNode<'_>, wanted: &[&str]) -> bool {
    class_words(node).flatten().any(|word| wanted.contains(&word.as_str()))
}

fn has_state_class(node: &DomNode<'_>, states: &[&str]) -> bool {
    class_words(node).any(|words| {
        words.last().is_some_and(|last| states.contains(&last.as_str()))
            && !words.iter().any(|word| NEGATIONS.contains(&word.as_str()))
    })
}

fn is_chosen(node: &DomNode<'_>) -> bool {
    let says = |name: &str| node.attribute(name).is_some_and(|value| value == "true");
    ["aria-checked", "aria-selected", "aria-pressed", "data-selected", "data-checked", "data-active"]
        .into_iter()
        .any(says)
        || node.attribute("data-state").is_some_and(|state| CHOSEN.contains(&state))
        || has_state_class(node, CHOSEN)
}

pub(super) fn removes(node: &DomNode<'_>) -> bool {
    has_class_word(node, REMOVERS)
}

pub(super) fn toggles(node: &DomNode<'_>) -> bool {
    has_class_word(node, TOGGLES)
}

/// The state may be on a wrapper of the same text, on a card that this text heads, or on a box that is drawn in it.
pub(super) fn looks(dom: &Dom<'_>, at: usize) -> Vec<String> {
    let span = dom.span(at);
    let speaks_for = |&outer: &usize| {
        let is_card = dom.nodes[outer].pointer && dom.nodes[outer].listens && dom.span(outer).start == span.start;
        outer == at || (!span.is_empty() && (dom.span(outer) == span || is_card))
    };
    let wrappers = || dom.upwards(at).take(NEARBY).filter(speaks_for).map(|outer| &dom.nodes[outer]);
    let disabled =
        |node: &DomNode<'_>| has_state_class(node, &["disabled"]) || node.attribute("aria-disabled") == Some("true");
    let mut boxes = dom.within(at).take(NEARBY).filter(|&inner| dom.nodes[inner].sized && dom.span(inner).is_empty());
    let chosen = wrappers().any(is_chosen) || (!span.is_empty() && boxes.any(|inner| is_chosen(&dom.nodes[inner])));
    let states = [(chosen, LOOKS_CHOSEN), (wrappers().any(disabled), "looks disabled")];
    states.into_iter().filter(|(holds, _)| *holds).map(|(_, state)| state.into()).collect()
}

/// A name that is not drawn, such as a tooltip.
pub(super) fn title<'a>(node: &DomNode<'a>) -> Option<&'a str> {
    NAMES.iter().filter_map(|name| node.attribute(name)).find(|name| !name.trim().is_empty())
}

/// Its own, or that of the icon in it.
pub(super) fn title_within<'a>(dom: &Dom<'a>, at: usize) -> Option<&'a str> {
    let of_drawing =
        |node: &DomNode<'a>| node.parent.filter(|&parent| dom.nodes[parent].tag == "title").map(|_| node.text);
    dom.nodes[dom.within(at)].iter().take(NEARBY).find_map(|inner| title(inner).or_else(|| of_drawing(inner)))
}

/// What sets it apart from its like, in words that only the model can weigh: `.old` on a day of another month.
pub(super) fn difference(dom: &Dom<'_>, at: usize) -> Option<String> {
    let node = &dom.nodes[at];
    let first = node.parent? + 1;
    let like = std::iter::once(first).chain(dom.later_siblings(first)).take(SIBLINGS_COMPARED).map(|at| &dom.nodes[at]);
    // The plainest sibling that has no class which this one lacks.
    let plainer = like.filter(|other| other.tag == node.tag && other.classes().all(|class| node.has_class(class)));
    let plainest = plainer.min_by_key(|other| other.classes().count()).unwrap_or(node);
    let classes = node.classes().filter(|class| !plainest.has_class(class)).map(|class| format!(".{class}"));
    let rules = node.attribute("style").unwrap_or_default().split(';').map(str::trim);
    let marks: Vec<_> = classes.chain(rules.filter(|rule| rule.starts_with("background")).map(String::from)).collect();
    (!marks.is_empty()).then(|| marks.join(" "))
}

/// `span.switch.on`
pub(super) fn markup(node: &DomNode<'_>) -> String {
    node.classes().fold(node.tag.to_lowercase(), |all, class| all + "." + class)
}

/// The text around an element, if it is short: the tag that a cross removes, or the row of a switch.
pub(super) fn surrounding<'d>(dom: &'d Dom<'_>, at: usize) -> Option<&'d str> {
    let outer = dom.upwards(at).take(NEARBY).find(|&outer| dom.span(outer).len() > dom.span(at).len())?;
    Some(dom.words(outer)).filter(|words| words.chars().nth(MAX_SURROUNDING_CHARS).is_none())
}
