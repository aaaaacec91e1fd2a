//! A page as the model reads it: one line for each thing, with refs that stay the same while the document does.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

const PAGE_BYTES: usize = 12_000;
const CAPTCHA_WORDS: &[&str] = &["captcha", "капч", "не робот", "not a robot", "you are human", "cloudflare security"];

/// One document in one frame.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Document {
    pub(crate) session: String,
    pub(crate) frame: String,
    /// Changes when the frame navigates. Node ids alone repeat from one process to the next.
    pub(crate) loader: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Node {
    pub(crate) document: Document,
    pub(crate) id: i64,
}

/// One text node of a line.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Piece {
    pub(crate) words: String,
    pub(crate) id: i64,
}

/// Its texts are scrubbed already.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Line {
    pub(crate) depth: usize,
    pub(crate) role: String,
    pub(crate) name: String,
    pub(crate) states: Vec<String>,
    pub(crate) value: String,
    pub(crate) node: Node,
    /// The model can act on it, so it gets a ref.
    pub(crate) control: bool,
    pub(crate) reference: Option<u32>,
    /// It is a CAPTCHA, or lies in one's frame.
    pub(crate) captcha: bool,
    /// What a line of text is made of, so that a click can aim at one part.
    pub(crate) pieces: Arc<[Piece]>,
}

pub(crate) fn mentions_captcha(text: &str) -> bool {
    let text = text.to_lowercase();
    CAPTCHA_WORDS.iter().any(|word| text.contains(word))
}

impl Line {
    /// `button "Send"`
    pub(crate) fn label(&self) -> String {
        format!("{} {}", self.role, serde_json::Value::from(self.name.as_str()))
    }

    pub(crate) fn is(&self, state: &str) -> bool {
        self.states.iter().any(|own| own == state)
    }

    pub(crate) fn render(&self) -> String {
        let mut line = "  ".repeat(self.depth) + &self.label();
        line.extend(self.reference.map(|number| format!(" [ref=e{number}]")));
        line.extend(self.states.iter().map(|state| format!(" [{state}]")));
        line.extend((!self.value.is_empty()).then(|| format!(": {}", self.value)));
        line
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Snapshot {
    pub(crate) document: Document,
    pub(crate) url: String,
    pub(crate) title: String,
    pub(crate) lines: Vec<Line>,
}

impl Snapshot {
    pub(crate) fn rendered(&self) -> Vec<String> {
        self.lines.iter().map(Line::render).collect()
    }
}

/// What is remembered of a tab between actions.
#[derive(Default)]
pub(crate) struct Memory {
    document: Document,
    numbers: HashMap<Node, u32>,
    /// Each ref with its line as last seen.
    pub(crate) refs: HashMap<u32, Line>,
    /// The lines of the last report. Unset: this document has not been shown.
    pub(crate) shown: Option<Vec<String>>,
    /// The fields that hold a value from the vault, whatever has been done to it since.
    pub(crate) filled: HashSet<Node>,
    /// Of the model's last screenshot.
    pub(crate) view: Option<crate::page::View>,
}

impl Memory {
    /// `given` counts the refs of all tabs.
    pub(crate) fn number(&mut self, snapshot: &mut Snapshot, given: &mut u32) {
        if self.document != snapshot.document {
            *self = Self { document: snapshot.document.clone(), ..Self::default() };
        }
        for line in snapshot.lines.iter_mut().filter(|line| line.control) {
            let number = *self.numbers.entry(line.node.clone()).or_insert_with(|| {
                *given += 1;
                *given
            });
            line.reference = Some(number);
            if self.filled.contains(&line.node) && !line.value.is_empty() {
                line.value = crate::secrets::MARK.into();
            }
            self.refs.insert(number, line.clone());
        }
    }
}

/// Never empty.
pub(crate) fn pages(lines: &[String]) -> Vec<String> {
    let mut pages = Vec::new();
    let mut page = String::new();
    for line in lines {
        if !page.is_empty() && page.len() + line.len() >= PAGE_BYTES {
            pages.push(std::mem::take(&mut page));
        }
        page.extend([if page.is_empty() { "" } else { "\n" }, line]);
    }
    pages.push(page);
    pages
}

/// The lines of `these` that `those` lack, counting repeats.
pub(crate) fn missing_from(those: &[String], these: &[String]) -> Vec<String> {
    let mut counts = HashMap::<&str, usize>::new();
    those.iter().for_each(|line| *counts.entry(line).or_default() += 1);
    let mut matched = |line: &str| counts.get_mut(line).filter(|count| **count > 0).map(|count| *count -= 1).is_some();
    these.iter().filter(|line| !matched(line)).cloned().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn snapshot(loader: &str, ids: &[i64]) -> Snapshot {
        let document = Document { loader: loader.into(), ..Document::default() };
        let line = |&id| {
            let node = Node { document: document.clone(), id };
            Line { role: "textbox".into(), name: "Name".into(), control: true, node, ..Line::default() }
        };
        Snapshot { lines: ids.iter().map(line).collect(), document, ..Snapshot::default() }
    }

    #[test]
    fn a_ref_stays_with_its_element_and_is_never_given_again() {
        let mut memory = Memory::default();
        let mut given = 0;
        let mut refs = |mut snapshot: Snapshot| {
            memory.number(&mut snapshot, &mut given);
            snapshot.rendered().join(" ").replace("textbox \"Name\" ", "")
        };
        assert_eq!(refs(snapshot("a", &[7, 8])), "[ref=e1] [ref=e2]");
        assert_eq!(refs(snapshot("a", &[9, 8])), "[ref=e3] [ref=e2]");
        assert_eq!(refs(snapshot("b", &[8])), "[ref=e4]");
    }

    #[test]
    fn pages_lose_no_line_and_stay_within_their_size() {
        let mut rng = fastrand::Rng::with_seed(3);
        for _ in 0..50 {
            let lines: Vec<_> = (0..rng.usize(0..60)).map(|_| "ж".repeat(rng.usize(1..1500))).collect();
            let pages = pages(&lines);
            assert_eq!(pages.join("\n"), lines.join("\n"));
            assert!(pages.iter().all(|page| page.len() <= PAGE_BYTES));
        }
    }

    #[test]
    fn a_repeated_line_counts_as_new() {
        let lines = |text: &str| text.split(' ').map(String::from).collect::<Vec<_>>();
        assert_eq!(missing_from(&lines("a b"), &lines("a a c b")), lines("a c"));
    }
}
