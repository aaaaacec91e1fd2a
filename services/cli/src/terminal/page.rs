//! A model's Markdown on a terminal: styled, wrapped at words, and redrawn as it grows.

use channel::markdown::{Style, Styled, render};
use textwrap::{Options, WordSplitter, core::display_width};

use crate::output::harmless;

/// The lines that stand on the screen, with the cursor at the end of the last.
#[derive(Default)]
pub(super) struct Page(Vec<String>);

#[derive(Clone, Copy)]
pub(super) struct Size {
    columns: usize,
    rows: usize,
}

impl Size {
    pub(super) fn of_stdout() -> Self {
        let size =
            rustix::termios::tcgetwinsize(std::io::stdout()).ok().filter(|size| size.ws_col > 0 && size.ws_row > 0);
        size.map_or(Self { columns: 80, rows: 24 }, |size| Self {
            columns: size.ws_col.into(),
            rows: size.ws_row.into(),
        })
    }
}

impl Page {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// What to write so that the screen shows `lines` instead.
    pub(super) fn change_to(&mut self, lines: Vec<String>, size: Size) -> String {
        let (old, new) = (self.0.join("\n"), lines.join("\n"));
        let same = self.0.iter().zip(&lines).take_while(|(old, new)| old == new).count();
        let same = same.min(self.0.len().saturating_sub(1)).min(lines.len().saturating_sub(1));
        let rows: usize = self.0[same..].iter().map(|line| display_width(line).div_ceil(size.columns).max(1)).sum();
        let rest = lines[same..].join("\n");
        self.0 = lines;
        match new.strip_prefix(&old) {
            Some(added) => added.into(),
            // What has scrolled away cannot be erased.
            None if rows > size.rows => format!("\n{rest}"),
            None if rows > 1 => format!("\r\x1b[{}A\x1b[J{rest}", rows - 1),
            None => format!("\r\x1b[J{rest}"),
        }
    }
}

/// Code is not wrapped, so that it can be copied.
pub(super) fn lines(markdown: &str, size: Size) -> Vec<String> {
    let page = render(&domain::markdown::as_meant(markdown), true);
    let mut lines = Vec::new();
    let mut start = 0;
    for line in page.text.trim_end().split('\n') {
        let is_code =
            page.spans().any(|(style, bytes)| matches!(style, Style::CodeBlock { .. }) && bytes.contains(&start));
        let styled = styled(&page, start, line);
        if is_code {
            lines.push(styled.replace('\t', "    "));
        } else {
            let indent = " ".repeat(marker_width(line).min(size.columns / 2));
            let options = Options::new(size.columns).break_words(false).word_splitter(WordSplitter::NoHyphenation);
            lines.extend(textwrap::wrap(&styled, options.subsequent_indent(&indent)).into_iter().map(String::from));
        }
        start += line.len() + 1;
    }
    lines.retain(|_| !page.text.is_empty());
    lines
}

/// Of a list item's indent and bullet or number.
fn marker_width(line: &str) -> usize {
    let item = line.trim_start();
    let words =
        item.strip_prefix("• ").or_else(|| item.trim_start_matches(|c: char| c.is_ascii_digit()).strip_prefix(". "));
    display_width(&line[..line.len() - words.unwrap_or(item).len()])
}

/// Each word opens and closes its own styles, so that any line can be drawn by itself. `line` begins at `start`.
fn styled(page: &Styled, start: usize, line: &str) -> String {
    let spans: Vec<_> =
        page.spans().filter(|(_, bytes)| bytes.start < start + line.len() && bytes.end > start).collect();
    let mut text = String::new();
    let mut open = String::new();
    for (at, character) in line.char_indices().map(|(at, character)| (start + at, character)).chain([(usize::MAX, ' ')])
    {
        let here = spans.iter().filter(|(_, bytes)| character != ' ' && bytes.contains(&at));
        let wanted: String = here.map(|(style, _)| code(style)).collect();
        if wanted != open {
            text += if open.is_empty() { "" } else { "\x1b[0m" };
            text += &wanted;
            open = wanted;
        }
        for (style, bytes) in &spans {
            if let Style::Link(url) = style
                && bytes.end == at.min(start + line.len())
            {
                text += &format!(" ({url})");
            }
        }
        // Markdown can spell a control character as an entity.
        text.extend((at != usize::MAX).then(|| harmless(character.encode_utf8(&mut [0; 4]))));
    }
    text
}

fn code(style: &Style) -> &'static str {
    match style {
        Style::Bold => "\x1b[1m",
        Style::Italic | Style::Quote => "\x1b[3m",
        Style::Link(_) => "\x1b[4m",
        Style::Strike => "\x1b[9m",
        Style::Code | Style::CodeBlock { .. } => "\x1b[36m",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NARROW: Size = Size { columns: 16, rows: 3 };

    #[test]
    fn words_wrap_under_their_bullet_and_no_text_steers_the_terminal() {
        let shown = lines(
            "- **Один** два три четыре\n\n[a](https://example.org/) &#27;[2J\n```\na very long line of code\n```",
            NARROW,
        );
        assert_eq!(shown[..2], ["• \x1b[1mОдин\x1b[0m два три", "  четыре"]);
        assert_eq!(shown[3..6], ["\x1b[4ma\x1b[0m", "(https://example.org/)", "␛[2J"]);
        assert_eq!(display_width(&shown[7]), "a very long line of code".len());
    }

    #[test]
    fn a_page_grows_at_its_end_and_redraws_only_what_has_changed() {
        let mut page = Page::default();
        let mut show = |text: &str| page.change_to(text.lines().map(Into::into).collect(), NARROW);
        assert_eq!([show("a"), show("ab\nc\nd")], ["a", "b\nc\nd"]);
        assert_eq!([show("ab\nx\nd\ne"), show("y")], ["\r\x1b[1A\x1b[Jx\nd\ne", "\ny"]);
    }
}
