//! Styled text as Discord's Markdown. Whatever is not a style is escaped.

use channel::markdown::{Piece, Style, Styled};

/// Keeps two marks apart that Discord would read as one.
const GAP: char = '\u{200b}';

pub(crate) fn write(text: &Styled) -> String {
    let mut page = Page::default();
    text.pieces().into_iter().for_each(|piece| page.take(piece));
    page.text
}

#[derive(Default)]
struct Page {
    text: String,
    in_quote: bool,
    in_code: bool,
    /// Where the latest closing star ends.
    closed_at: Option<usize>,
}

impl Page {
    fn take(&mut self, piece: Piece) {
        match piece {
            Piece::Text(text) if self.in_code => self.put(&text.replace("``", &format!("`{GAP}`{GAP}"))),
            Piece::Text(text) => text.chars().for_each(|c| self.put_escaped(c)),
            // The brackets end the address where it ends, and Discord fetches no preview of it.
            Piece::Address(address) => self.put(&format!("<{address}>")),
            Piece::Open(style, inside) => self.open(style, inside),
            Piece::Close(style, inside) => self.close(style, inside),
        }
    }

    fn open(&mut self, style: &Style, inside: &str) {
        self.in_code |= matches!(style, Style::Code | Style::CodeBlock { .. });
        if matches!(style, Style::Bold | Style::Italic) && self.closed_at == Some(self.text.len()) {
            self.text.push(GAP);
        }
        match style {
            Style::Bold => self.put("**"),
            Style::Italic => self.put("*"),
            Style::Strike => self.put("~~"),
            Style::Code => self.put(if inside.contains('`') { "`` " } else { "`" }),
            Style::CodeBlock { language } => self.put(&format!("```{}\n", language.as_deref().unwrap_or_default())),
            Style::Link(url) if inside == url.as_str() => {
                self.put("<");
                self.in_code = true;
            }
            Style::Link(_) if can_mask(inside) => self.put("["),
            Style::Link(_) => {}
            Style::Quote => {
                self.put(if self.is_at_line_start() { "> " } else { "\n> " });
                self.in_quote = true;
            }
        }
    }

    fn close(&mut self, style: &Style, inside: &str) {
        self.in_code = false;
        match style {
            Style::Bold => self.put("**"),
            Style::Italic => self.put("*"),
            Style::Strike => self.put("~~"),
            Style::Code => self.put(if inside.contains('`') { " ``" } else { "`" }),
            Style::CodeBlock { .. } => self.put("\n```"),
            Style::Link(url) if inside == url.as_str() => self.put(">"),
            Style::Link(url) if can_mask(inside) => self.put(&format!("](<{url}>)")),
            Style::Link(url) => self.put(&format!(" (<{url}>)")),
            Style::Quote => self.in_quote = false,
        }
        self.closed_at = matches!(style, Style::Bold | Style::Italic).then_some(self.text.len());
    }

    fn put_escaped(&mut self, c: char) {
        if "\\*_~|`[]<".contains(c) || "#>-+".contains(c) && self.is_at_line_start() {
            self.text.push('\\');
        }
        self.put(c.encode_utf8(&mut [0; 4]));
    }

    fn put(&mut self, text: &str) {
        self.text += &if self.in_quote { text.replace('\n', "\n> ") } else { text.into() };
    }

    fn is_at_line_start(&self) -> bool {
        let before = self.text.trim_end_matches(' ');
        let before = if self.in_quote { before.strip_suffix('>').unwrap_or(before) } else { before };
        before.is_empty() || before.ends_with('\n')
    }
}

/// Discord shows no link whose words are themselves an address.
fn can_mask(words: &str) -> bool {
    !words.contains("://")
}

#[cfg(test)]
mod tests {
    use channel::markdown::render;

    use super::*;

    fn written(markdown: &str) -> String {
        write(&render(markdown, true))
    }

    #[test]
    fn styles_become_marks() {
        let source = "# План\n\n*a* ~~b~~ `c_d` [e](https://example.org/a_b)\n\n> f\n> g\n\n```sh\nls *\n```";
        let marked = "**План**\n\n*a* ~~b~~ `c_d` [e](<https://example.org/a_b>)\n\n> f\n> g\n\n```sh\nls *\n```";
        assert_eq!(written(source).trim_end(), marked);
        assert_eq!(written("*а*__б__"), "*а*\u{200b}**б**");
    }

    #[test]
    fn text_stays_text_and_an_address_stays_whole() {
        let text = Styled::plain("# a_b ||c|| <@7> <t:1>\n- see https://example.org/a_b_c.");
        assert_eq!(write(&text), "\\# a\\_b \\|\\|c\\|\\| \\<@7> \\<t:1>\n\\- see <https://example.org/a_b_c>.");
        assert_eq!(
            written("[https://bank.example](https://other.example)"),
            "https://bank.example (<https://other.example/>)"
        );
    }

    #[test]
    fn code_cannot_end_its_own_fence() {
        assert_eq!(written("``a`b``"), "`` a`b ``");
        assert_eq!(written("````\n```\n@x\n````").matches("```").count(), 2);
    }

    #[test]
    fn any_plain_line_reads_back_as_itself() {
        const PIECES: &[&str] = &[
            "a", "я", " ", "*", "**", "_", "__", "~~", "`", "```", "|", "\\", "#", ">", "-", "+", "[", "]", "(", ")",
            "<",
        ];
        for seed in fuzz::seeds(3000) {
            let mut rng = fastrand::Rng::with_seed(seed);
            let text: String = (0..rng.usize(1..12)).map(|_| PIECES[rng.usize(..PIECES.len())]).collect();
            let read = render(&write(&Styled::plain(text.trim())), true);
            assert_eq!((&*read.text, read.spans().count()), (text.trim(), 0), "seed {seed}");
        }
    }

    #[test]
    fn parts_fit_with_their_escapes_and_lose_nothing() {
        let text = Styled::plain("_*_ ".repeat(2000).trim());
        let parts = text.split_by(2000, |part| write(part).len());
        assert!(parts.len() <= 9 && parts.iter().all(|part| write(part).len() <= 2000), "{}", parts.len());
        assert_eq!(parts.iter().map(|part| &*part.text).collect::<Vec<_>>().join(" "), text.text);
    }
}
