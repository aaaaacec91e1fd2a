//! DOCX and PPTX, whose paragraphs, runs and tables have the same names.

use std::collections::HashMap;

use domain::Phrase;
use roxmltree::Node;

use super::{
    OBJECT,
    numbering::{Level, List},
    package::{Link, Package, all, attribute, child, name},
    picture,
};
use crate::documents::marks::{Mark, row};

/// Word's limit on a table's columns.
const MAX_COLUMNS: usize = 63;
/// The parts of a document that follow its body.
const APPENDED: &[&str] = &["footnotes", "endnotes", "comments", "header", "footer"];

pub(super) fn document(package: &Package, main: &str) -> Result<String, Phrase> {
    let links = package.links(main)?;
    let mut reader = Reader::default();
    for link in &links {
        match link.kind.as_str() {
            "styles" => package.xml_if_there(&link.target, |root| reader.take_styles(root))?,
            "numbering" => package.xml_if_there(&link.target, |root| reader.take_lists(root))?,
            _ => None,
        };
    }
    let mut text = reader.part(package, main)?;
    for link in APPENDED.iter().flat_map(|kind| links.iter().filter(move |link| link.kind == *kind)) {
        let part = reader.part(package, &link.target)?;
        let section = format!("[{}]\n{part}", link.kind);
        if !part.is_empty() && !text.contains(&section) {
            text += &section;
        }
    }
    Ok(text)
}

pub(super) fn slides(package: &Package, main: &str) -> Result<String, Phrase> {
    let links = package.links(main)?;
    // Each also has a plain `id`, which is a number.
    let part_of = |slide: Node| links.iter().find(|link| slide.attributes().any(|it| it.value() == link.id));
    let slides: Vec<_> = package.xml(main, |root| all(root, "sldId").filter_map(part_of).collect())?;
    let mut reader = Reader::default();
    let mut text = String::new();
    for (number, slide) in (1..).zip(&slides) {
        text += &format!("[Slide {number} of {}]\n{}", slides.len(), reader.part(package, &slide.target)?);
        for notes in package.links(&slide.target)?.iter().filter(|link| link.kind == "notesSlide") {
            let notes = reader.part(package, &notes.target)?;
            text.extend((!notes.is_empty()).then(|| format!("[Speaker's notes]\n{notes}")));
        }
    }
    Ok(text)
}

#[derive(Default)]
struct Reader {
    /// Of the part in hand.
    links: Vec<Link>,
    styles: HashMap<String, Style>,
    /// By the id of their definition, which several numberings may share and go on with.
    lists: HashMap<String, List>,
    /// By a numbering's id: its definition's, and where its levels start anew at their first use.
    numberings: HashMap<String, (String, HashMap<usize, u32>)>,
}

/// What a paragraph's properties, or those of its style, say of its beginning.
#[derive(Clone, Default)]
struct Style {
    heading: Option<usize>,
    numbering: Option<String>,
    depth: Option<usize>,
}

impl Style {
    fn of(properties: Node, inherited: Self) -> Self {
        let numbered = |key| value(child(properties, "numPr")?, key);
        Self {
            heading: value(properties, "outlineLvl").and_then(|level| level.parse().ok()).or(inherited.heading),
            numbering: numbered("numId").map(Into::into).or(inherited.numbering),
            depth: numbered("ilvl").and_then(|depth| depth.parse().ok()).or(inherited.depth),
        }
    }
}

fn value<'a>(node: Node<'a, '_>, property: &str) -> Option<&'a str> {
    attribute(child(node, property)?, "val")
}

fn is_on(properties: Node, property: &str) -> bool {
    child(properties, property).is_some_and(|it| !matches!(attribute(it, "val"), Some("0" | "false" | "off")))
}

impl Reader {
    fn take_styles(&mut self, root: Node) {
        for style in all(root, "style") {
            let base = value(style, "basedOn").and_then(|base| self.styles.get(base)).cloned().unwrap_or_default();
            let own = Style::of(child(style, "pPr").unwrap_or(style), base);
            self.styles.extend(attribute(style, "styleId").map(|id| (id.into(), own)));
        }
    }

    fn take_lists(&mut self, root: Node) {
        let depth = |node: Node| attribute(node, "ilvl")?.parse().ok();
        let level = |level: Node| {
            let digits = match value(level, "numFmt").unwrap_or_default() {
                "bullet" => None,
                "lowerLetter" => Some('a'),
                "upperLetter" => Some('A'),
                "lowerRoman" => Some('i'),
                "upperRoman" => Some('I'),
                "russianLower" => Some('а'),
                "russianUpper" => Some('А'),
                _ => Some('1'),
            };
            let start = value(level, "start").and_then(|start| start.parse().ok()).unwrap_or(1);
            Some((depth(level)?, Level { start, digits, pattern: value(level, "lvlText").unwrap_or_default().into() }))
        };
        for definition in all(root, "abstractNum") {
            let list = self.lists.entry(attribute(definition, "abstractNumId").unwrap_or_default().into()).or_default();
            list.levels.extend(all(definition, "lvl").filter_map(level));
        }
        for numbering in all(root, "num") {
            let start = |own: Node| Some((depth(own)?, value(own, "startOverride")?.parse().ok()?));
            let rule = (
                value(numbering, "abstractNumId").unwrap_or_default().into(),
                numbering.children().filter_map(start).collect(),
            );
            self.numberings.extend(attribute(numbering, "numId").map(|id| (id.into(), rule)));
        }
    }

    fn part(&mut self, package: &Package, part: &str) -> Result<String, Phrase> {
        self.links = package.links(part)?;
        package.xml(part, |root| self.text(root))
    }

    fn inside(&mut self, node: Node) -> String {
        node.children().map(|child| self.text(child)).collect()
    }

    fn text(&mut self, node: Node) -> String {
        let id = attribute(node, "id").unwrap_or_default();
        match name(node) {
            "t" | "delText" => node.text().unwrap_or_default().into(),
            "tab" => "\t".into(),
            "br" | "cr" => "\n".into(),
            "noBreakHyphen" => "-".into(),
            // A fallback repeats what stands beside it.
            "pPr" | "lstStyle" | "Fallback" | "moveFrom" => String::new(),
            "fld" if attribute(node, "type") == Some("slidenum") => String::new(),
            "p" => self.paragraph(node),
            "r" => self.run(node),
            "tbl" => self.table(node),
            "del" => Mark::Struck.put_on(&self.inside(node)),
            "sup" => Mark::Raised.put_on(&self.inside(node)),
            "sub" => Mark::Lowered.put_on(&self.inside(node)),
            "num" => format!("({})/", self.inside(node)),
            "den" => format!("({})", self.inside(node)),
            "hyperlink" => {
                let words = self.inside(node);
                self.linked(words, id)
            }
            kind @ ("footnoteReference" | "endnoteReference" | "commentReference") => {
                format!("[{} {id}]", kind.trim_end_matches("Reference"))
            }
            kind @ ("footnote" | "endnote" | "comment") => match self.inside(node).trim() {
                "" => String::new(),
                note => format!("[{kind} {id}] {note}\n"),
            },
            "pic" | "imagedata" => picture(all(node, "cNvPr").find_map(|it| attribute(it, "descr"))) + "\n",
            "chart" | "relIds" | "oleObj" | "altChunk" => OBJECT.into(),
            _ => self.inside(node),
        }
    }

    fn paragraph(&mut self, paragraph: Node) -> String {
        let properties = child(paragraph, "pPr").unwrap_or(paragraph);
        let named = value(properties, "pStyle").and_then(|id| self.styles.get(id)).cloned().unwrap_or_default();
        let Style { heading, numbering, depth } = Style::of(properties, named);
        let depth = depth.unwrap_or(0);
        let label = numbering.and_then(|id| {
            let (definition, starts) = self.numberings.get_mut(&id)?;
            Some(self.lists.get_mut(definition)?.next(depth, starts.remove(&depth)))
        });
        let heading = heading.filter(|level| *level < 6).map(|level| "#".repeat(level + 1) + " ");
        match self.inside(paragraph).trim() {
            "" => String::new(),
            words => format!("{}{}{words}\n", heading.unwrap_or_default(), label.unwrap_or_default()),
        }
    }

    fn run(&mut self, run: Node) -> String {
        let words = self.inside(run);
        let Some(looks) = child(run, "rPr") else { return words };
        let baseline = attribute(looks, "baseline").and_then(|share| share.trim_end_matches('%').parse().ok());
        let words = match (value(looks, "vertAlign"), baseline.unwrap_or(0)) {
            _ if is_on(looks, "vanish") => String::new(),
            (Some("superscript"), _) | (_, 1..) => Mark::Raised.put_on(&words),
            (Some("subscript"), _) | (_, ..=-1) => Mark::Lowered.put_on(&words),
            _ => words,
        };
        let is_struck = is_on(looks, "strike")
            || is_on(looks, "dstrike")
            || attribute(looks, "strike").is_some_and(|kind| kind != "noStrike");
        let words = if is_struck { Mark::Struck.put_on(&words) } else { words };
        self.linked(words, child(looks, "hlinkClick").and_then(|link| attribute(link, "id")).unwrap_or_default())
    }

    fn linked(&self, words: String, id: &str) -> String {
        match self.links.iter().find(|link| link.id == id && link.kind == "hyperlink" && !words.contains(&link.target))
        {
            Some(link) => format!("{words} ({})", link.target),
            None => words,
        }
    }

    /// A cell that spans rows is repeated in each.
    fn table(&mut self, table: Node) -> String {
        let is_own =
            |node: &Node, whole: Node| node.ancestors().skip(1).find(|it| name(*it) == name(whole)) == Some(whole);
        let count = |node: Option<Node>, key| value(node?, key)?.parse::<usize>().ok().map(|it| it.min(MAX_COLUMNS));
        let mut text = String::new();
        let mut above: Vec<String> = Vec::new();
        for line in all(table, "tr").filter(|line| is_own(line, table)) {
            let mut cells = vec![String::new(); count(child(line, "trPr"), "gridBefore").unwrap_or(0)];
            for cell in all(line, "tc").filter(|cell| is_own(cell, line)) {
                let looks = child(cell, "tcPr");
                let merged = looks.and_then(|looks| child(looks, "vMerge"));
                let goes_on =
                    merged.is_some_and(|it| attribute(it, "val") != Some("restart")) || cell.has_attribute("vMerge");
                cells.push(if goes_on {
                    above.get(cells.len()).cloned().unwrap_or_default()
                } else {
                    self.inside(cell)
                });
                cells.extend((1..count(looks, "gridSpan").unwrap_or(1)).map(|_| String::new()));
            }
            text += &row(&cells);
            above = cells;
        }
        text
    }
}
