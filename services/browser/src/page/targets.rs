//! Finds what a person could click and the accessibility tree does not call a control.

use std::collections::{HashMap, HashSet};

use super::{
    dom::{Dom, DomNode},
    hints::{self, NEARBY},
};

/// A listener on more text than this belongs to a whole application, and says nothing of any one part.
const MAX_WIDGET_BYTES: usize = 600;
const MAX_TITLE_BYTES: usize = 80;
const LISTS: &[&str] = &["TABLE", "TBODY", "TR", "UL", "OL"];
/// So many like things in a row are choices, as stars are; fewer are the parts of one, as a track and its knob are.
const MIN_ROW: usize = 3;
const WEEK: usize = 7;

/// What the accessibility tree has of a node.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Told {
    Nothing,
    /// Text, or a picture with a name.
    Content,
    Control,
}

/// The element that a click on some node is meant for.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Target {
    pub(super) at: usize,
    /// The nearest element that plainly does something of its own, even inside a control.
    pub(super) distinct: Option<usize>,
}

/// A line for something that the accessibility tree lacks.
#[derive(Clone, Copy)]
pub(super) enum Extra {
    /// It has no text: an icon, or a drawn switch.
    Bare,
    /// It is drawn in place of this hidden checkbox or radio button.
    StandIn { input: usize },
    /// A hidden native list, which holds the choices of the widget that is drawn after it.
    Selection { label: Option<usize> },
}

pub(super) struct Targets {
    /// By a node's place.
    pub(super) of: Vec<Option<Target>>,
    /// In the document's order.
    pub(super) extras: Vec<(usize, Extra)>,
    /// The nodes whose text is the name of a stand-in.
    pub(super) in_stand_in: Vec<bool>,
    /// The elements around a text that has hidden links beside it.
    pub(super) menus: HashSet<usize>,
}

impl Targets {
    pub(super) fn find(dom: &Dom<'_>, told: &[Told]) -> Self {
        let labels = labels(dom);
        let mut extras = hidden_fields(dom, told, &labels);
        let mut in_stand_in = vec![false; dom.nodes.len()];
        for (at, _) in extras.iter().filter(|(_, extra)| matches!(extra, Extra::StandIn { .. })) {
            in_stand_in[dom.within(*at)].fill(true);
        }
        // A label only leads to its field, which has a line already.
        let mut passive: HashSet<usize> =
            labels.iter().filter(|(field, _)| told[**field] == Told::Control).map(|(_, label)| *label).collect();
        passive.extend(extras.iter().map(|(at, _)| *at));
        let menus = menus(dom);
        let of = targets(dom, &passive, &menus);
        extras.extend(bare(dom, told, &of).filter(|&at| !in_stand_in[at]).map(|at| (at, Extra::Bare)));
        extras.sort_by_key(|(at, _)| *at);
        Self { of, extras, in_stand_in, menus }
    }
}

fn targets(dom: &Dom<'_>, passive: &HashSet<usize>, menus: &HashSet<usize>) -> Vec<Option<Target>> {
    let is_form = dom.holding(|_, node| {
        node.visible
            && (matches!(node.tag, "H1" | "TEXTAREA") || matches!(node.input(), Some("text" | "email" | "password")))
    });
    let with_own_text: HashSet<_> = dom.nodes.iter().filter(|n| n.is_visible_text()).filter_map(|n| n.parent).collect();
    let weeks: HashSet<_> = (0..dom.nodes.len()).filter(|&at| is_week(dom, at)).collect();
    let mut in_label = vec![false; dom.nodes.len()];
    let mut of: Vec<Option<Target>> = Vec::with_capacity(dom.nodes.len());
    for (at, node) in dom.nodes.iter().enumerate() {
        let outer = node.parent.and_then(|parent| of[parent]);
        let parent = node.parent.map(|parent| &dom.nodes[parent]);
        let is_widget = LISTS.contains(&node.tag) || (!is_form[at] && dom.span(at).len() <= MAX_WIDGET_BYTES);
        let is_distinct = (node.listens && (is_widget || node.pointer || with_own_text.contains(&at)))
            || (node.pointer && hints::removes(node));
        let begins = (node.pointer && !parent.is_some_and(|parent| parent.pointer))
            || takes_focus(dom, at)
            || (node.parent.is_some_and(|parent| weeks.contains(&parent)) && !dom.span(at).is_empty())
            || menus.contains(&at);
        // One listener often serves many cells or tags. Only a word that is stressed within a text is not one of them.
        let stands_apart =
            node.display != "inline" || node.spaced || !node.parent.is_some_and(|p| with_own_text.contains(&p));
        in_label[at] = passive.contains(&at) || node.parent.is_some_and(|parent| in_label[parent]);
        of.push(match node.tag {
            // A secret that is split over several lines could not be scrubbed.
            "" if dom.shows_secret(at) => None,
            "" => outer,
            "HTML" | "BODY" => None,
            _ if passive.contains(&at) => None,
            _ if is_distinct => Some(Target { at, distinct: Some(at) }),
            _ if in_label[at] => outer,
            _ if begins || (outer.is_some() && stands_apart) => {
                Some(Target { at, distinct: outer.and_then(|outer| outer.distinct) })
            }
            _ => outer,
        });
    }
    of
}

/// A negative index on a text is for scripts alone, except in a grid, where the arrow keys move the focus.
fn takes_focus(dom: &Dom<'_>, at: usize) -> bool {
    let node = &dom.nodes[at];
    let for_people =
        |index: &str| !index.starts_with('-') || dom.span(at).is_empty() || node.attribute("role") == Some("gridcell");
    node.attribute("tabindex").is_some_and(for_people) && dom.span(at).len() <= MAX_TITLE_BYTES
}

/// A row of seven cells with days in their order. Calendars often show no other sign that they can be clicked.
fn is_week(dom: &Dom<'_>, at: usize) -> bool {
    if dom.nodes[at].tag != "TR" || dom.span(at).len() > "31 ".len() * WEEK {
        return false;
    }
    let days: Option<Vec<u8>> = dom.words(at).split(' ').map(|day| day.parse().ok().filter(|&day| day <= 31)).collect();
    let cells = dom.within(at).filter(|&cell| dom.nodes[cell].parent == Some(at) && dom.nodes[cell].tag == "TD");
    cells.count() == WEEK && days.is_some_and(|days| days.is_sorted_by(|day, next| *next == day + 1 || *next == 1))
}

/// The targets that would have no line.
fn bare(dom: &Dom<'_>, told: &[Told], of: &[Option<Target>]) -> impl Iterator<Item = usize> {
    let has_line = dom.holding(|at, node| told[at] != Told::Nothing || node.tag == "IFRAME");
    let mut hidden = vec![false; dom.nodes.len()];
    let mut rows = HashMap::<_, usize>::new();
    for (at, node) in dom.nodes.iter().enumerate() {
        let hides = |outer: usize| hidden[outer] || dom.nodes[outer].attribute("aria-hidden") == Some("true");
        hidden[at] = node.parent.is_some_and(|outer| hides(outer) || dom.nodes[outer].tag == "svg" && !node.listens);
        *rows.entry((node.parent, node.tag)).or_default() += usize::from(node.sized);
    }
    let is_bare = |at: usize, node: &DomNode<'_>| {
        let Some(target) = of[at].filter(|target| target.at == at) else { return false };
        let Some(parent) = node.parent else { return false };
        let by_itself = target.distinct == Some(at)
            || of[parent].is_none()
            || (node.pointer && !dom.nodes[parent].pointer)
            || takes_focus(dom, at);
        let as_a_part = match has_line[parent] {
            true => hints::toggles(node),
            false => rows[&(node.parent, node.tag)] >= MIN_ROW,
        };
        let is_drawn = node.sized && !node.tag.starts_with("::") && !matches!(node.tag, "INPUT" | "SELECT");
        is_drawn && !has_line[at] && !hidden[at] && (by_itself || as_a_part)
    };
    let found: Vec<_> = dom.nodes.iter().enumerate().map(|(at, node)| is_bare(at, node)).collect();
    (0..found.len()).filter(move |&at| found[at])
}

/// The first visible label of each field.
fn labels(dom: &Dom<'_>) -> HashMap<usize, usize> {
    let all = || dom.nodes.iter().enumerate();
    let ids: HashMap<_, _> = all().rev().filter_map(|(at, node)| Some((node.attribute("id")?, at))).collect();
    let is_field = |node: &DomNode<'_>| {
        matches!(node.tag, "SELECT" | "TEXTAREA" | "BUTTON") || node.input().is_some_and(|kind| kind != "hidden")
    };
    let field_of = |(at, label): (usize, &DomNode<'_>)| match label.attribute("for") {
        Some(id) => Some((*ids.get(id)?, at)),
        None => Some((dom.within(at).find(|&inner| is_field(&dom.nodes[inner]))?, at)),
    };
    all().rev().filter(|(_, node)| node.tag == "LABEL" && node.visible).filter_map(field_of).collect()
}

fn hidden_fields(dom: &Dom<'_>, told: &[Told], labels: &HashMap<usize, usize>) -> Vec<(usize, Extra)> {
    let is_box = |node: &DomNode<'_>| matches!(node.input(), Some("checkbox" | "radio"));
    let has_drawn_box = dom.holding(|at, node| {
        told[at] == Told::Control
            && (is_box(node) || matches!(node.attribute("role"), Some("checkbox" | "radio" | "switch")))
    });
    let reacts = |&at: &usize| {
        let node = &dom.nodes[at];
        node.sized && (node.pointer || node.listens) && !matches!(node.tag, "BODY" | "FORM")
    };
    let extra = |(at, node): (usize, &DomNode<'_>)| {
        let next = || dom.later_siblings(at).next();
        let label = labels.get(&at).copied();
        if node.tag == "SELECT" && next().is_some_and(|next| dom.nodes[next].sized) {
            return Some((at, Extra::Selection { label }));
        }
        let is_alone =
            |&outer: &usize| dom.within(outer).filter(|&at| dom.nodes[at].input().is_some()).nth(1).is_none();
        let wrapper = || node.parent.filter(reacts).filter(is_alone);
        let drawn = is_box(node).then(|| label.or_else(wrapper).or_else(|| next().filter(reacts)))??;
        (!has_drawn_box[drawn] && told[drawn] != Told::Control).then_some((drawn, Extra::StandIn { input: at }))
    };
    dom.nodes.iter().enumerate().filter(|(at, _)| told[*at] == Told::Nothing).filter_map(extra).collect()
}

/// A menu that opens under the mouse is a short text with hidden links beside it.
fn menus(dom: &Dom<'_>) -> HashSet<usize> {
    let shows = dom.holding(|_, node| node.visible);
    let has_items = dom.holding(|_, node| {
        !node.visible
            && (matches!(node.tag, "A" | "BUTTON") || node.listens && node.tag != "INPUT" && node.tag != "SELECT")
    });
    let holders = dom.nodes.iter().enumerate().filter(|(at, _)| has_items[*at] && !shows[*at]);
    let holders: HashSet<_> = holders.filter_map(|(_, node)| node.parent).filter(|&holder| shows[holder]).collect();
    let mut menus = HashSet::new();
    for text in (0..dom.nodes.len()).filter(|&at| dom.nodes[at].is_visible_text()) {
        let span = dom.span(text);
        let around = dom.upwards(text).skip(1).take(NEARBY).take_while(|&outer| dom.span(outer) == span);
        let around: Vec<_> = around.filter(|&outer| !matches!(dom.nodes[outer].tag, "BODY" | "HTML" | "")).collect();
        if let Some(last) = around.iter().position(|outer| holders.contains(outer))
            && span.len() <= MAX_TITLE_BYTES
        {
            menus.extend(&around[..=last]);
        }
    }
    menus
}
