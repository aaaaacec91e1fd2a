//! The values that a tab's forms hold, remembered after their step has left the page.

use std::collections::{HashMap, HashSet};

use domain::text::shorten;

use crate::{
    arguments::{Action, Call},
    outline::{Line, Node, Snapshot},
    page::LOOKS_CHOSEN,
};

const MAX_ENTRIES: usize = 1000;
const MAX_LABEL_CHARS: usize = 120;
const MAX_VALUE_CHARS: usize = 2000;
const TICKED: &str = "✓";
const UNTICKED: &str = "✗";
/// The action's name: all that is known of an element with no state is that it was clicked.
const CLICKED: &str = "click";

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Text,
    Box,
    /// One of several: a radio button, an option, a day or a tag.
    Choice,
}

#[derive(Clone)]
struct Entry {
    node: Node,
    kind: Kind,
    /// The page's address.
    url: String,
    /// The text that stands before it.
    section: String,
    name: String,
    /// Empty: it holds nothing.
    value: String,
    /// It was on the page at the last look.
    present: bool,
    /// It is no value of the form if it leaves in mid-step: a list's search box, or the day that a calendar opened on.
    passing: bool,
    /// It left while the rest of its step stayed, so it may or may not be sent.
    withdrawn: bool,
}

/// An action whose outcome has not been seen yet.
#[derive(Clone)]
struct Input {
    node: Node,
    name: String,
    /// What was typed, selected or attached. Nothing for a click.
    value: Option<String>,
    /// The element itself shows the outcome, for as long as it is there.
    shows: bool,
}

#[derive(Clone, Default)]
pub(crate) struct Entered {
    entries: Vec<Entry>,
    /// How many of the oldest were forgotten.
    dropped: usize,
    input: Option<Input>,
    /// The address, and the section of each control, at the last look.
    url: String,
    sections: HashMap<Node, String>,
    /// The agent has entered something since it last opened an address.
    begun: bool,
    /// The last action was a click on a point, which names no field.
    pointed: bool,
    /// The last action was one that an owner confirmed, as a submit is.
    confirmed: bool,
    has_fields: bool,
    has_controls: bool,
}

fn without_query(url: &str) -> &str {
    url.split(['?', '#']).next().unwrap_or_default()
}

/// A link or a button with a number is a day, an hour or a seat.
fn is_choice(line: &Line) -> bool {
    match line.role.as_str() {
        "radio" | "option" | "menuitemradio" | "clickable" | "text" | "image" => true,
        "link" => line.name.starts_with(|c: char| c.is_ascii_digit()) && line.name.len() <= "18:30".len(),
        "button" => line.name.contains(|c: char| c.is_ascii_digit()),
        _ => false,
    }
}

/// Nothing if the line cannot hold a value.
fn held_by(line: &Line) -> Option<(Kind, &str)> {
    let chosen = ["checked", "selected", "pressed", LOOKS_CHOSEN].iter().any(|state| line.is(state));
    let tick = if chosen { TICKED } else { "" };
    match line.role.as_str() {
        "textbox" | "searchbox" | "spinbutton" | "slider" | "combobox" | "selection" => Some((Kind::Text, &line.value)),
        "checkbox" | "switch" | "menuitemcheckbox" => Some((Kind::Box, tick)),
        "clickable" if line.name.is_empty() => Some((Kind::Box, tick)),
        _ if line.control && is_choice(line) => Some((Kind::Choice, tick)),
        "button" => Some((Kind::Choice, tick)),
        _ => None,
    }
}

impl Entry {
    fn page(&self) -> &str {
        without_query(&self.url)
    }

    fn is_like(&self, other: &Self) -> bool {
        (self.kind, self.page(), &self.section, &self.name) == (other.kind, other.page(), &other.section, &other.name)
    }

    /// Whether the page has given its element to another question, as React does from step to step. A name may also
    /// grow by a hint, or hold the value.
    fn is_reused_for(&self, field: &Self, after_input: bool) -> bool {
        let is_renamed = !self.name.starts_with(&field.name)
            && !field.name.starts_with(&self.name)
            && !self.name.contains(&self.value);
        let has_moved = self.page() != field.page() || self.section != field.section;
        !self.value.is_empty() && (is_renamed || (has_moved && !after_input && self.value != field.value))
    }

    fn line(&self) -> Option<String> {
        let Self { section, name, value, .. } = self;
        let label = if name.is_empty() { section } else { name };
        match self.kind {
            // A box has an entry only if it was ticked at some time.
            Kind::Box => Some(format!("{label}: {}", if value.is_empty() { UNTICKED } else { TICKED })),
            _ if value.is_empty() => None,
            Kind::Choice if !section.is_empty() => Some(format!("{section} › {name}: {value}")),
            _ if self.withdrawn => Some(format!("{label}: {value} (no longer on the page)")),
            _ => Some(format!("{label}: {value}")),
        }
    }
}

impl Entered {
    /// An action has been done, and the page not yet read.
    pub(crate) fn acted(&mut self, call: &Call, line: Option<&Line>) {
        let value = match call.action {
            Action::Type => call.text.clone(),
            Action::Select => Some(call.choices().join(", ")),
            Action::Upload => call.path.clone(),
            Action::Click | Action::Press => None,
            _ => return,
        };
        self.confirmed = call.confirm == Some(true) && value.is_none();
        self.pointed = call.point().is_some();
        let chooses = |line: &Line| {
            call.action == Action::Click && (is_choice(line) || matches!(held_by(line), Some((Kind::Box, _))))
        };
        let line = line.filter(|line| line.role != "searchbox" && (value.is_some() || chooses(line)));
        self.input = line.map(|line| Input {
            node: line.node.clone(),
            name: shorten(&line.name, MAX_LABEL_CHARS),
            value,
            shows: match call.action {
                Action::Click => !matches!(line.role.as_str(), "clickable" | "text" | "image" | "link" | "button"),
                action => action == Action::Type,
            },
        });
    }

    /// Something was entered that no snapshot shows.
    pub(crate) fn begin(&mut self) {
        self.begun = true;
    }

    /// What was entered on another site, or on the page that is opened anew, is no part of what follows. A reload
    /// keeps the steps that differ in their query.
    pub(crate) fn leave_for(&mut self, url: &url::Url) {
        let same_site = |page: &str| url::Url::parse(page).is_ok_and(|page| page.host() == url.host());
        if !same_site(&self.url) {
            *self = Self::default();
        }
        let is_reload = self.url == url.as_str();
        self.entries
            .retain(|entry| entry.page() != without_query(url.as_str()) || (is_reload && entry.url != url.as_str()));
        self.input = None;
        self.begun = false;
    }

    pub(crate) fn observe(&mut self, snapshot: &Snapshot) {
        let (fields, sections) = fields(snapshot);
        let on_page: HashSet<_> = fields.iter().map(|field| field.node.clone()).collect();
        self.has_fields = fields.iter().any(|field| field.kind != Kind::Choice && !field.passing);
        self.has_controls = snapshot.lines.iter().any(|line| line.control && line.role != "link");
        let order: HashMap<_, _> = fields.iter().enumerate().map(|(at, field)| (field.node.clone(), at)).collect();
        let input = self.input.take();
        let is_new_step = fields.iter().any(|it| it.kind != Kind::Choice && !self.sections.contains_key(&it.node));
        // A choice that ended its step, and whose element now asks the next question, has left the page.
        let mut staying = on_page.clone();
        for (input, field) in input.iter().filter_map(|input| Some((input, fields.get(*order.get(&input.node)?)?))) {
            let asks_anew = field.name != input.name || self.sections.get(&field.node) != Some(&field.section);
            if input.shows && field.kind == Kind::Choice && field.value.is_empty() && asks_anew {
                staying.remove(&input.node);
            }
        }
        let mut changed = false;
        for field in fields {
            changed |= self.update(field, &on_page, input.as_ref());
        }
        self.begun |= std::mem::take(&mut self.pointed) && changed;
        if let Some(input) = input {
            self.begun |= changed || input.value.is_some();
            self.note(input, &staying, changed, without_query(&snapshot.url) == without_query(&self.url));
        }
        if !is_new_step {
            self.note_leavers(&on_page);
        }
        self.entries.iter_mut().for_each(|entry| entry.present = on_page.contains(&entry.node));
        // Each step reads as its page does, whatever the order in which it was filled.
        let step = self.entries.iter().rposition(|entry| !entry.present).map_or(0, |before| before + 1);
        self.entries[step..].sort_by_key(|entry| order.get(&entry.node));
        let excess = self.entries.len().saturating_sub(MAX_ENTRIES);
        self.dropped += self.entries.drain(..excess).count();
        (self.url, self.sections) = (snapshot.url.clone(), sections);
    }

    /// For what has left the page while a filled field of its step is still there.
    fn note_leavers(&mut self, on_page: &HashSet<Node>) {
        if self.entries.iter().any(|it| it.kind == Kind::Text && !it.passing && on_page.contains(&it.node)) {
            self.entries.retain_mut(|entry| {
                let has_left = entry.present && !on_page.contains(&entry.node);
                entry.withdrawn |= has_left && entry.kind == Kind::Text;
                !(has_left && entry.passing)
            });
        }
    }

    /// Returns whether a value has changed. A page may draw a field anew, but a later step may also have its like.
    fn update(&mut self, mut field: Entry, on_page: &HashSet<Node>, input: Option<&Input>) -> bool {
        for entry in &mut self.entries {
            if entry.node == field.node && entry.is_reused_for(&field, input.is_some()) {
                (entry.node, entry.present) = (Node::default(), false);
            }
        }
        let redrawn = |entry: &Entry| {
            entry.is_like(&field)
                && !on_page.contains(&entry.node)
                && (entry.value == field.value || (input.is_some() && entry.present))
        };
        let known = self.entries.iter().position(|entry| entry.node == field.node && entry.kind == field.kind);
        match known.or_else(|| self.entries.iter().position(redrawn)) {
            Some(at) => {
                let changed = field.value != self.entries[at].value;
                field.passing &= field.kind == Kind::Text || (self.entries[at].passing && !changed);
                self.entries[at] = field;
                changed
            }
            None if field.value.is_empty() => false,
            None => {
                let was_there =
                    self.sections.contains_key(&field.node) || input.is_some_and(|input| input.name == field.name);
                field.passing &= field.kind == Kind::Text || !was_there;
                self.entries.push(field);
                was_there
            }
        }
    }

    /// Keeps an input that no field shows: its step has gone already, or its widget has no state that can be read.
    fn note(&mut self, input: Input, on_page: &HashSet<Node>, changed: bool, same_page: bool) {
        let Input { node, name, value, shows } = input;
        // No element's, so that no later look takes the entry back.
        let own = Node { id: -node.id, ..node.clone() };
        self.entries.retain(|entry| value.is_none() || entry.node != own);
        if on_page.contains(&node) && (shows || changed) {
            return;
        }
        let section = self.sections.get(&node).cloned().unwrap_or_default();
        let is_ticked_box = |entry: &Entry| entry.node == node && entry.kind == Kind::Box && !entry.value.is_empty();
        let was_ticked_box = self.entries.iter().any(is_ticked_box);
        // A list that closes at a click is not seen again, and what was chosen in it before is chosen no more.
        self.entries.retain(|entry| {
            let rival = entry.kind == Kind::Choice && entry.present && entry.section == section && !was_ticked_box;
            on_page.contains(&entry.node) || (entry.node != node && !(rival && value.is_none()))
        });
        let (kind, value) = match value {
            Some(value) => (Kind::Text, shorten(&value, MAX_VALUE_CHARS)),
            // A field tells the outcome, or it only opened something.
            None if changed || self.opened(&node, on_page) => return,
            None if was_ticked_box => (Kind::Box, String::new()),
            None => (Kind::Choice, if shows { TICKED } else { CLICKED }.into()),
        };
        self.begun |= same_page || shows;
        let (url, present, passing, withdrawn) = (self.url.clone(), false, false, false);
        self.entries.push(Entry { node: own, kind, url, section, name, value, present, passing, withdrawn });
    }

    fn opened(&self, node: &Node, on_page: &HashSet<Node>) -> bool {
        on_page.contains(node) && on_page.iter().any(|other| !self.sections.contains_key(other))
    }

    /// Something was entered, and the page still offers a way to go on with it.
    pub(crate) fn is_unfinished(&self) -> bool {
        self.begun && (self.has_fields || (self.has_controls && !self.confirmed))
    }

    /// For an owner. The address of a page is given where the values are not all from the present one.
    pub(crate) fn lines(&self) -> Vec<String> {
        let mut lines = Vec::from_iter((self.dropped > 0).then(|| format!("… +{}", self.dropped)));
        let mut page = without_query(&self.url);
        for (entry, line) in self.entries.iter().filter_map(|entry| Some((entry, entry.line()?))) {
            if entry.page() != page {
                page = entry.page();
                lines.push(format!("— {page}"));
            }
            lines.push(line);
        }
        lines
    }
}

/// Each line that can hold a value, and the text before each line.
fn fields(snapshot: &Snapshot) -> (Vec<Entry>, HashMap<Node, String>) {
    let (mut fields, mut sections) = (Vec::new(), HashMap::new());
    let mut section = String::new();
    // The depth of a drawn list whose choices the `selection` before it has given already.
    let mut repeating = None;
    for (at, line) in snapshot.lines.iter().enumerate() {
        let follows_selection = line.role == "combobox" && at > 0 && snapshot.lines[at - 1].role == "selection";
        repeating = repeating.filter(|&depth| line.depth > depth).or(follows_selection.then_some(line.depth));
        let name = shorten(&line.name, MAX_LABEL_CHARS);
        if let Some((kind, value)) = held_by(line) {
            let value = if repeating.is_some() { "" } else { value };
            let around = line.states.iter().find_map(|state| state.strip_prefix("in: ")).filter(|_| name.is_empty());
            // The text before a drawn box may belong to another, so one with no name goes by its markup.
            let around = around.or(line
                .states
                .first()
                .filter(|_| line.role == "clickable" && name.is_empty())
                .map(String::as_str));
            let section = around.map_or_else(|| section.clone(), String::from);
            sections.insert(line.node.clone(), section.clone());
            let (node, url, name, value) = (line.node.clone(), snapshot.url.clone(), name.clone(), value.into());
            let passing = line.role == "searchbox" || (kind == Kind::Choice && line.role != "radio");
            fields.push(Entry { node, kind, url, section, name, value, present: true, passing, withdrawn: false });
        }
        if (!line.control || line.role == "listbox") && !name.is_empty() {
            section = name;
        }
    }
    (fields, sections)
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use service::Arguments;

    use super::*;

    /// `id role name`, then `=value` or `+` for a chosen one.
    fn line(spec: &str) -> Line {
        let (spec, value) = spec.split_once('=').unwrap_or((spec, ""));
        let words: Vec<_> = spec.trim_end_matches('+').splitn(3, ' ').collect();
        Line {
            node: Node { id: words[0].parse().unwrap(), ..Node::default() },
            role: words[1].into(),
            name: words[2].into(),
            value: value.into(),
            states: Vec::from_iter(spec.ends_with('+').then(|| "checked".into())),
            control: words[1] != "text",
            ..Line::default()
        }
    }

    impl Entered {
        fn sees(&mut self, lines: &[&str]) -> &mut Self {
            let lines = lines.iter().map(|spec| line(spec)).collect();
            self.observe(&Snapshot { url: "https://a.org/form?step".into(), lines, ..Snapshot::default() });
            self
        }

        fn does(&mut self, call: serde_json::Value, on: &str) -> &mut Self {
            self.acted(&Call::parse(&call).unwrap(), Some(&line(on)));
            self
        }

        fn clicks(&mut self, on: &str) -> &mut Self {
            self.does(json!({"action": "click"}), on)
        }
    }

    #[test]
    fn like_fields_of_two_steps_are_both_kept_and_a_redrawn_one_only_once() {
        let mut form = Entered::default();
        form.sees(&["1 textbox Name=Anna", "2 checkbox Ads+"]).clicks("2 checkbox Ads+");
        form.sees(&["3 textbox Name=Anna", "4 checkbox Ads"]).clicks("9 button Next");
        form.sees(&["5 textbox Name"]).sees(&["5 textbox Name=Boris"]).sees(&["6 button Send"]);
        assert_eq!(form.lines(), ["Name: Anna", "Ads: ✗", "Name: Boris"]);
    }

    #[test]
    fn a_choice_that_ends_its_step_or_closes_its_list_replaces_the_one_before() {
        let mut form = Entered::default();
        form.sees(&["1 text Day", "2 clickable 11+", "3 clickable 12"]).clicks("3 clickable 12");
        form.sees(&["4 text Lunch?", "5 radio Yes", "6 radio No"]).clicks("5 radio Yes");
        form.sees(&["7 text Hotel?", "8 radio Yes", "9 radio No"]).clicks("9 radio No");
        form.sees(&["10 combobox City=Tver"]).does(json!({"action": "select", "values": ["Omsk"]}), "10 combobox City");
        form.sees(&["11 button Send"]);
        assert_eq!(form.lines(), ["Day › 12: click", "Lunch? › Yes: ✓", "Hotel? › No: ✓", "City: Omsk"]);
    }

    #[test]
    fn steps_that_share_their_elements_are_all_kept() {
        let mut form = Entered::default();
        form.sees(&["1 textbox Name=Anna"]).sees(&["1 textbox City"]).sees(&["1 textbox City=Omsk"]);
        form.sees(&["1 textbox Name=Anna"]).sees(&["1 textbox City=Omsk"]);
        form.sees(&["2 text Lunch?", "3 radio Yes"]).clicks("3 radio Yes").sees(&["2 text Hotel?", "3 radio Yes"]);
        assert_eq!(form.lines(), ["Name: Anna", "City: Omsk", "Lunch? › Yes: ✓"]);
    }

    #[test]
    fn a_calendars_old_day_is_dropped_a_removed_row_is_marked_and_a_search_field_counts() {
        let mut form = Entered::default();
        let (old, new, city) = ("1 textbox Day=03-11", "1 textbox Day=04-12", "2 searchbox City=Kazan");
        form.sees(&[old, city, "3 textbox Guest=Boris"]).sees(&[old, city]);
        form.sees(&[old, city, "4 link 11+"]).sees(&[old, city, "5 link 12"]).clicks("5 link 12").sees(&[new, city]);
        assert_eq!(form.lines(), ["Day: 04-12", "City: Kazan", "Guest: Boris (no longer on the page)"]);
    }

    #[test]
    fn a_reload_keeps_the_earlier_steps_and_a_point_can_begin_a_form() {
        let mut form = Entered::default();
        form.sees(&["1 textbox Seat"]).acted(&Call::parse(&json!({"action": "click", "x": 5, "y": 5})).unwrap(), None);
        assert!(form.sees(&["1 textbox Seat=7"]).is_unfinished());
        let second = "https://a.org/form?step=2";
        form.observe(&Snapshot { url: second.into(), lines: vec![line("2 textbox Age=30")], ..Snapshot::default() });
        form.leave_for(&second.parse().unwrap());
        assert_eq!(form.lines(), ["Seat: 7"]);
    }

    #[test]
    fn an_input_that_a_field_refuses_is_not_shown() {
        let mut form = Entered::default();
        let page = ["1 textbox Age", "2 checkbox Rules"];
        form.sees(&page).does(json!({"action": "type", "text": "ten"}), page[0]).sees(&page);
        assert!(form.clicks(page[1]).sees(&page).lines().is_empty());
    }

    #[test]
    fn a_form_is_unfinished_from_the_first_input_until_it_is_sent_or_left() {
        let begun = || {
            let mut form = Entered::default();
            assert!(!form.sees(&["1 textbox Name=given"]).is_unfinished());
            form.does(json!({"action": "type", "text": "Anna"}), "1 textbox Name").sees(&["1 textbox Name=Anna"]);
            assert!(form.clicks("2 button Next").sees(&["3 button Send"]).is_unfinished());
            form
        };
        let send = json!({"action": "click", "confirm": true});
        assert!(!begun().does(send.clone(), "3 button Send").sees(&["4 button Print"]).is_unfinished());
        assert!(begun().does(send, "3 button Send").sees(&["4 textbox Code"]).is_unfinished());
        for (url, kept) in [("https://a.org/rules", 1), ("https://a.org/form", 0), ("https://b.org/", 0)] {
            let mut form = begun();
            form.leave_for(&url.parse().unwrap());
            assert_eq!((form.is_unfinished(), form.lines().len()), (false, kept), "{url}");
        }
    }
}
