//! ODT and ODP.

use std::collections::HashMap;

use domain::Phrase;
use roxmltree::Node;

use super::{
    OBJECT,
    numbering::{Level, List},
    package::{Package, all, attribute, child, name},
    picture,
};
use crate::documents::marks::{Mark, row};

/// Of a cell or a blank.
const MAX_REPEATS: usize = 64;
/// The key of the list that numbers the headings.
const OUTLINE: &str = "";

pub(super) fn read(package: &Package) -> Result<String, Phrase> {
    let mut reader = Reader::default();
    let margins = package.xml_if_there("styles.xml", |root| {
        reader.take_styles(root);
        let margins = all(root, "master-page").flat_map(|page| page.children());
        let margins =
            margins.filter(|margin| name(*margin).starts_with("header") || name(*margin).starts_with("footer"));
        let texts = margins.map(|margin| (name(margin), reader.inside(margin))).filter(|(_, text)| !text.is_empty());
        texts.map(|(kind, text)| format!("[{kind}]\n{text}")).collect::<String>()
    })?;
    let body = package.xml("content.xml", |root| {
        reader.take_styles(root);
        child(root, "body").map(|body| reader.inside(body))
    })?;
    Ok(body.into_iter().chain(margins).collect())
}

#[derive(Default)]
struct Reader {
    /// By the name of a style, as is the next.
    marks: HashMap<String, Vec<Mark>>,
    lists: HashMap<String, List>,
    /// The style of each list that is open.
    open_lists: Vec<String>,
}

fn number(node: Node, key: &str) -> Option<usize> {
    attribute(node, key)?.parse().ok()
}

impl Reader {
    fn take_styles(&mut self, root: Node) {
        for style in root.descendants() {
            let own = attribute(style, "name").unwrap_or_default();
            match name(style) {
                "list-style" => drop(self.lists.insert(own.into(), list(style))),
                "outline-style" => drop(self.lists.insert(OUTLINE.into(), list(style))),
                "style" => self.marks.extend(child(style, "text-properties").map(|looks| (own.into(), marks(looks)))),
                _ => {}
            }
        }
    }

    fn inside(&mut self, node: Node) -> String {
        node.children().map(|child| self.text(child)).collect()
    }

    fn marked(&mut self, node: Node) -> String {
        let words = self.inside(node);
        let marks = attribute(node, "style-name").and_then(|style| self.marks.get(style));
        marks.into_iter().flatten().fold(words, |words, mark| mark.put_on(&words))
    }

    fn text(&mut self, node: Node) -> String {
        match name(node) {
            "" if node.is_text() && node.ancestors().any(|it| matches!(name(it), "p" | "h")) => {
                node.text().unwrap_or_default().replace('\n', " ")
            }
            "s" => " ".repeat(number(node, "c").unwrap_or(1).min(MAX_REPEATS)),
            "tab" => "\t".into(),
            "line-break" => "\n".into(),
            // Deleted text is kept apart from the place where it stood.
            "tracked-changes" | "note-citation" | "page-number" | "creator" | "date-time" | "binary-data" => {
                String::new()
            }
            "date" if node.parent().is_some_and(|it| name(it) == "annotation") => String::new(),
            "title" | "desc" if node.parent().is_some_and(|it| name(it) == "frame") => String::new(),
            "p" | "h" => self.paragraph(node),
            "span" => self.marked(node),
            "a" => match (self.inside(node), attribute(node, "href").filter(|it| !it.starts_with('#'))) {
                (words, Some(address)) if !words.contains(address) => format!("{words} ({address})"),
                (words, _) => words,
            },
            "list" => self.list(node),
            "table" => self.table(node),
            "note" => format!(" [footnote: {}]", self.inside(node).trim()),
            "annotation" => format!(" [comment: {}]", self.inside(node).trim()),
            "page" => {
                let slides = |from: &mut dyn Iterator<Item = Node>| from.filter(|it| name(*it) == "page").count();
                let place = slides(&mut node.prev_siblings());
                format!("[Slide {place} of {}]\n{}", place + slides(&mut node.next_siblings()) - 1, self.inside(node))
            }
            "notes" => match self.inside(node) {
                notes if notes.is_empty() => notes,
                notes => format!("[Speaker's notes]\n{notes}"),
            },
            // One that follows a table or an object only shows that again.
            "image" if node.prev_sibling_element().is_none() => {
                picture(node.next_siblings().find(|it| matches!(name(*it), "title" | "desc")).and_then(|it| it.text()))
                    + "\n"
            }
            "object" | "object-ole" => OBJECT.into(),
            _ => self.inside(node),
        }
    }

    fn paragraph(&mut self, paragraph: Node) -> String {
        let mut start = String::new();
        if let Some(level) = number(paragraph, "outline-level").filter(|level| (1..=10).contains(level)) {
            let is_numbered = self.open_lists.is_empty() && attribute(paragraph, "is-list-header") != Some("true");
            let outline = self.lists.get_mut(OUTLINE).filter(|_| is_numbered);
            start = format!("{} {}", "#".repeat(level), outline.map(|it| it.next(level - 1, None)).unwrap_or_default());
        }
        match self.marked(paragraph).trim() {
            "" => String::new(),
            words => format!("{start}{words}\n"),
        }
    }

    fn list(&mut self, list: Node) -> String {
        let depth = self.open_lists.len();
        let style = attribute(list, "style-name").map(Into::into).or(self.open_lists.last().cloned());
        let style = style.unwrap_or_else(|| "-".into());
        let goes_on =
            attribute(list, "continue-numbering") == Some("true") || attribute(list, "continue-list").is_some();
        if depth == 0 && !goes_on {
            self.lists.entry(style.clone()).or_default().start_again();
        }
        self.open_lists.push(style.clone());
        let mut text = String::new();
        for item in list.children().filter(Node::is_element) {
            // An item that only holds a deeper list has no number of its own.
            if name(item) == "list-item" && item.first_element_child().is_some_and(|first| name(first) != "list") {
                let from = attribute(item, "start-value").and_then(|from| from.parse().ok());
                text += &self.lists.entry(style.clone()).or_default().next(depth, from);
            }
            text += &self.inside(item);
        }
        self.open_lists.pop();
        text
    }

    /// A cell that spans rows is repeated in each.
    fn table(&mut self, table: Node) -> String {
        let is_own = |line: &Node| line.ancestors().find(|it| name(*it) == "table") == Some(table);
        let mut text = String::new();
        let mut spanning: HashMap<usize, (String, usize)> = HashMap::new();
        for (place, line) in all(table, "table-row").filter(is_own).enumerate() {
            let mut cells = Vec::new();
            for cell in line.children().filter(Node::is_element) {
                let from_above = spanning.get(&cells.len()).filter(|(_, until)| place < *until);
                let words = from_above.map(|(words, _)| words.clone()).unwrap_or_else(|| self.inside(cell));
                if let Some(rows) = number(cell, "number-rows-spanned") {
                    spanning.insert(cells.len(), (words.clone(), place.saturating_add(rows)));
                }
                cells.extend(vec![words; number(cell, "number-columns-repeated").unwrap_or(1).min(MAX_REPEATS)]);
            }
            text += &row(&cells);
        }
        text
    }
}

fn marks(looks: Node) -> Vec<Mark> {
    let position = match attribute(looks, "text-position").unwrap_or("0") {
        level if level.starts_with('0') => None,
        low if low.starts_with("sub") || low.starts_with('-') => Some(Mark::Lowered),
        _ => Some(Mark::Raised),
    };
    let struck = attribute(looks, "text-line-through-style").filter(|style| *style != "none").map(|_| Mark::Struck);
    position.into_iter().chain(struck).collect()
}

fn list(style: Node) -> List {
    let level = |level: Node| {
        let own = number(level, "level").filter(|own| (1..=10).contains(own))?;
        let [before, format, after] =
            ["num-prefix", "num-format", "num-suffix"].map(|key| attribute(level, key).unwrap_or_default());
        let shown = if format.is_empty() { 0 } else { number(level, "display-levels").unwrap_or(1).min(own) };
        let counts: Vec<_> = (own + 1 - shown..=own).map(|level| format!("%{level}")).collect();
        let digits = format.chars().next().or((name(level) == "outline-level-style").then_some('1'));
        let start = attribute(level, "start-value").and_then(|start| start.parse().ok()).unwrap_or(1);
        Some((own - 1, Level { start, digits, pattern: format!("{before}{}{after}", counts.join(".")) }))
    };
    let mut list = List::default();
    list.levels.extend(style.children().filter_map(level));
    list
}
