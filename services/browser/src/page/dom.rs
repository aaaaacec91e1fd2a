//! One document's nodes in the order of its flat tree, with what the accessibility tree leaves out of them.

use std::{collections::HashSet, ops::Range};

use serde_json::Value;

use super::layout::{Layout, index};
use crate::{
    cdp::list,
    secrets::{MARK, Secrets},
};

/// The computed styles that [`Dom::read`] expects, in this order.
pub(super) const STYLES: [&str; 5] = ["display", "cursor", "visibility", "padding-left", "margin-right"];
const ELEMENT: u64 = 1;
const TEXT: u64 = 3;

#[derive(Default)]
pub(super) struct DomNode<'a> {
    pub(super) id: i64,
    pub(super) parent: Option<usize>,
    /// The place after its last descendant.
    pub(super) end: usize,
    /// In capitals for HTML. Empty for all but elements.
    pub(super) tag: &'a str,
    attributes: Vec<(&'a str, &'a str)>,
    /// Of a text node, drawn or not.
    pub(super) text: &'a str,
    pub(super) display: &'a str,
    pub(super) visible: bool,
    /// It is visible, and large enough to aim at.
    pub(super) sized: bool,
    pub(super) pointer: bool,
    /// It has room around it, as a tag has and a stressed word has not.
    pub(super) spaced: bool,
    /// It has a listener for the mouse's buttons, or is a link, a label or a field.
    pub(super) listens: bool,
    /// A ticked box, or a selected option.
    pub(super) checked: bool,
    /// Where its text begins in [`Dom::drawn`].
    offset: usize,
}

#[derive(Default)]
pub(super) struct Dom<'a> {
    /// A parent comes before its children.
    pub(super) nodes: Vec<DomNode<'a>>,
    /// All visible text, with a space after each piece.
    drawn: String,
    secrets: Vec<Range<usize>>,
}

impl<'a> DomNode<'a> {
    pub(super) fn attribute(&self, name: &str) -> Option<&'a str> {
        self.attributes.iter().find(|(known, _)| *known == name).map(|(_, value)| *value)
    }

    pub(super) fn classes(&self) -> impl Iterator<Item = &'a str> {
        self.attribute("class").unwrap_or_default().split_whitespace()
    }

    pub(super) fn has_class(&self, class: &str) -> bool {
        self.classes().any(|own| own == class)
    }

    /// The `type` of an `input`.
    pub(super) fn input(&self) -> Option<&'a str> {
        (self.tag == "INPUT").then(|| self.attribute("type").unwrap_or("text"))
    }

    pub(super) fn is_visible_text(&self) -> bool {
        self.visible && !self.text.is_empty()
    }
}

impl<'a> Dom<'a> {
    /// Empty if the frame came after the layout was taken.
    pub(super) fn read(layout: &'a Layout, frame: &str, secrets: &Secrets) -> Self {
        let Some(document) = layout.document(frame) else { return Self::default() };
        let all = &document["nodes"];
        let flagged = |name: &str| list(&all[name]["index"]).iter().map(index).collect::<HashSet<_>>();
        let (listening, checked) = (flagged("isClickable"), &flagged("inputChecked") | &flagged("optionSelected"));
        let [parents, kinds, names, values, attributes] =
            ["parentIndex", "nodeType", "nodeName", "nodeValue", "attributes"].map(|name| &all[name]);
        let node = |(at, id): (usize, &Value)| DomNode {
            id: id.as_i64().unwrap_or_default(),
            parent: Some(index(&parents[at])).filter(|&parent| parent < at),
            end: at + 1,
            tag: if kinds[at] == ELEMENT { layout.string(&names[at]) } else { "" },
            text: if kinds[at] == TEXT { layout.string(&values[at]).trim() } else { "" },
            attributes: Vec::from_iter(
                list(&attributes[at]).chunks_exact(2).map(|pair| (layout.string(&pair[0]), layout.string(&pair[1]))),
            ),
            listens: listening.contains(&at),
            checked: checked.contains(&at),
            ..DomNode::default()
        };
        let mut nodes: Vec<_> = list(&all["backendNodeId"]).iter().enumerate().map(node).collect();
        let [places, styles, bounds] = ["nodeIndex", "styles", "bounds"].map(|name| list(&document["layout"][name]));
        for ((at, styles), bounds) in places.iter().zip(styles).zip(bounds) {
            let Some(node) = nodes.get_mut(index(at)) else { continue };
            let [display, cursor, visibility, padding, margin] = std::array::from_fn(|at| layout.string(&styles[at]));
            node.display = display;
            node.visible = visibility == "visible";
            node.sized |= node.visible && [2, 3].iter().all(|&side| bounds[side].as_f64() > Some(1.0));
            node.pointer = cursor == "pointer";
            node.spaced = padding != "0px" || margin != "0px";
        }
        let mut drawn = String::new();
        for node in &mut nodes {
            node.offset = drawn.len();
            drawn.extend(node.is_visible_text().then_some([node.text, " "]).into_iter().flatten());
        }
        for at in (0..nodes.len()).rev() {
            if let Some(parent) = nodes[at].parent {
                nodes[parent].end = nodes[parent].end.max(nodes[at].end);
            }
        }
        Self { secrets: secrets.find(&drawn), nodes, drawn }
    }

    pub(super) fn span(&self, at: usize) -> Range<usize> {
        self.nodes[at].offset..self.nodes.get(self.nodes[at].end).map_or(self.drawn.len(), |next| next.offset)
    }

    /// Whether it draws a secret, or a part of one.
    pub(super) fn shows_secret(&self, at: usize) -> bool {
        let span = self.span(at);
        !span.is_empty() && self.secrets.iter().any(|secret| secret.start < span.end && span.start < secret.end)
    }

    /// The visible text in it. A part of a secret could not be scrubbed later, so it is never given out.
    pub(super) fn words(&self, at: usize) -> &str {
        if self.shows_secret(at) { MARK } else { self.drawn[self.span(at)].trim_end() }
    }

    /// It, and then its ancestors.
    pub(super) fn upwards(&self, at: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(at), |&at| self.nodes[at].parent)
    }

    /// It, and then its descendants.
    pub(super) fn within(&self, at: usize) -> Range<usize> {
        at..self.nodes[at].end
    }

    /// The elements that follow it under the same parent.
    pub(super) fn later_siblings(&self, at: usize) -> impl Iterator<Item = usize> {
        let parent = self.nodes[at].parent;
        let next = move |&at: &usize| {
            let next = self.nodes[at].end;
            self.nodes.get(next).is_some_and(|node| node.parent == parent).then_some(next)
        };
        std::iter::successors(Some(at), next).skip(1).filter(|&at| !self.nodes[at].tag.is_empty())
    }

    /// For each node, whether it or a descendant passes the test.
    pub(super) fn holding(&self, test: impl Fn(usize, &DomNode<'a>) -> bool) -> Vec<bool> {
        let mut holds = vec![false; self.nodes.len()];
        for (at, node) in self.nodes.iter().enumerate().rev() {
            holds[at] = holds[at] || test(at, node);
            if let Some(parent) = node.parent {
                holds[parent] |= holds[at];
            }
        }
        holds
    }
}
