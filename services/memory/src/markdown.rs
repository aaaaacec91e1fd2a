//! Splits Markdown into notes, and long text into pieces.

use chrono::NaiveDate;
use domain::text::{head, shorten};
use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag};

use crate::dates;

/// Short enough to be about one thing, and for a small embedding model.
pub(crate) const PIECE_BYTES: usize = 1600;
const TITLE_CHARS: usize = 80;

/// A paragraph, a list item, a table or a block of code, as it is written.
#[derive(Debug, PartialEq)]
pub(crate) struct Block<'a> {
    pub(crate) text: &'a str,
    /// The headings above it, and the line that introduces its list.
    pub(crate) topic: String,
    /// From the nearest heading with a date in it.
    pub(crate) date: Option<NaiveDate>,
}

struct Heading {
    level: HeadingLevel,
    title: String,
    date: Option<NaiveDate>,
}

pub(crate) fn blocks(markdown: &str) -> Vec<Block<'_>> {
    let options = Options::ENABLE_TABLES | Options::ENABLE_YAML_STYLE_METADATA_BLOCKS;
    let mut blocks = Vec::new();
    let mut depth = 0;
    let mut headings: Vec<Heading> = Vec::new();
    let mut lead: Option<String> = None;
    // A list that was pasted from a page has no-break spaces around its marks. Each stand-in has as many bytes.
    let spaced = markdown.replace("\n\u{a0}", "\n\n ").replace('\u{a0}', "  ");
    for (event, range) in Parser::new_ext(&spaced, options).into_offset_iter() {
        let tag = match event {
            Event::Start(tag) => tag,
            Event::End(_) => {
                depth -= 1;
                continue;
            }
            _ => continue,
        };
        depth += 1;
        let written = markdown[markdown.ceil_char_boundary(range.start)..markdown.ceil_char_boundary(range.end)].trim();
        let text = match (depth, tag) {
            (1, Tag::Heading { level, .. }) => {
                let title = written.lines().next().unwrap_or_default().trim_matches(['#', ' ', '\t']);
                headings.retain(|above| above.level < level);
                headings.push(Heading { level, title: shorten(title, TITLE_CHARS), date: dates::written(title) });
                lead = None;
                continue;
            }
            (1, Tag::List(_)) => continue,
            (1, _) => {
                lead = None;
                written
            }
            (2, Tag::Item) => written.split_once(char::is_whitespace).map_or("", |(_marker, item)| item),
            _ => continue,
        };
        let date = headings.iter().rev().find_map(|heading| heading.date);
        let titles = headings.iter().map(|heading| heading.title.as_str());
        let topic = titles.chain(lead.as_deref()).collect::<Vec<_>>().join(" > ");
        let worded = pieces(text, PIECE_BYTES).into_iter().filter(|piece| piece.contains(char::is_alphanumeric));
        blocks.extend(worded.map(|text| Block { text, topic: topic.clone(), date }));
        if depth == 1 {
            lead = text.strip_suffix(':').map(|lead| shorten(lead, TITLE_CHARS));
        }
    }
    blocks
}

/// `text` in pieces of at most `bytes`, cut at the strongest break in the second half of each.
pub(crate) fn pieces(text: &str, bytes: usize) -> Vec<&str> {
    let mut pieces = Vec::new();
    let mut rest = text.trim();
    while rest.len() > bytes {
        let head = head(rest, bytes);
        let after = |mark: &&str| head.rfind(mark).filter(|&at| at > bytes / 2).map(|at| at + mark.len());
        let cut = ["\n\n", "\n", ". ", "! ", "? ", " "].iter().find_map(after).unwrap_or(head.len());
        pieces.push(rest[..cut].trim_end());
        rest = rest[cut..].trim_start();
    }
    pieces.extend((!rest.is_empty()).then_some(rest));
    pieces
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_item_with_no_break_spaces_around_its_mark_is_still_one_of_its_own() {
        let texts: Vec<_> =
            blocks("- один\n\u{a0}- два\u{a0}раза\n-\u{a0}три\n").iter().map(|block| block.text).collect();
        assert_eq!(texts, ["один", "два\u{a0}раза", "три"]);
    }

    #[test]
    fn each_item_and_paragraph_is_a_note_under_its_headings() {
        let text =
            "# Дом\n\n## 2026-03-08\nКупить:\n- хлеб\n  - чёрный\n1. соль\n\n---\n# Work\n```\n# no heading\n```\n";
        let found: Vec<_> = blocks(text).into_iter().map(|block| (block.text, block.topic, block.date)).collect();
        let day = NaiveDate::from_ymd_opt(2026, 3, 8);
        let expected = [
            ("Купить:", "Дом > 2026-03-08".to_owned(), day),
            ("хлеб\n  - чёрный", "Дом > 2026-03-08 > Купить".to_owned(), day),
            ("соль", "Дом > 2026-03-08 > Купить".to_owned(), day),
            ("```\n# no heading\n```", "Work".to_owned(), None),
        ];
        assert_eq!(found, expected);
    }

    #[test]
    fn pieces_fit_and_lose_only_blanks() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let parts = ["ж", "a", "😀", " ", ". ", "\n", "\n\n"];
            let text: String = (0..random.usize(..300)).map(|_| parts[random.usize(..parts.len())]).collect();
            let bytes = random.usize(4..60);
            let pieces = pieces(&text, bytes);
            assert!(pieces.iter().all(|piece| (1..=bytes).contains(&piece.len())));
            assert_eq!(pieces.concat().replace([' ', '\n'], ""), text.replace([' ', '\n'], ""));
        }
    }
}
