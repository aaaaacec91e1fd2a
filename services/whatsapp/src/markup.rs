//! Styled text in WhatsApp's marks. They hold for one line, and there is no escape.

use channel::markdown::{Piece, Style, Styled};
use domain::outbound::Button;

/// Invisible. A mark after it is inside a word, where WhatsApp reads none.
const JOINER: char = '\u{2060}';

/// A linked device can send no buttons, so their commands are written out.
pub(crate) fn write(text: &Styled, buttons: &[Button]) -> String {
    let mut page = String::new();
    let mut open: Vec<&Style> = Vec::new();
    for piece in text.pieces() {
        match piece {
            Piece::Open(style, _) => {
                page += if *style == Style::Quote { "> " } else { mark(style) };
                open.push(style);
            }
            Piece::Close(style, inside) => {
                open.pop();
                match style {
                    Style::Link(url) if inside != url.as_str() => page += &format!(" ({url})"),
                    _ => page += mark(style),
                }
            }
            Piece::Address(address) => page += address,
            Piece::Text(words) if open.iter().any(|it| matches!(it, Style::Code | Style::CodeBlock { .. })) => {
                page += words
            }
            Piece::Text(words) => put(&mut page, words, &open),
        }
    }
    page.extend(buttons.iter().map(|button| format!("\n{}: {}", button.label, button.command)));
    page
}

fn mark(style: &Style) -> &'static str {
    match style {
        Style::Bold => "*",
        Style::Italic => "_",
        Style::Strike => "~",
        Style::Code => "`",
        Style::CodeBlock { .. } => "```",
        Style::Link(_) | Style::Quote => "",
    }
}

fn put(page: &mut String, words: &str, open: &[&Style]) {
    for (at, c) in words.char_indices() {
        let rest_of_line = || words[at + 1..].split('\n').next().unwrap_or_default();
        if "*_~`".contains(c) && !page.ends_with(char::is_alphanumeric) && rest_of_line().contains(c) {
            page.push(JOINER);
        }
        if c == '\n' {
            page.extend(open.iter().rev().map(|style| mark(style)));
            *page += if open.contains(&&Style::Quote) { "\n> " } else { "\n" };
            page.extend(open.iter().map(|style| mark(style)));
        } else {
            page.push(c);
        }
    }
}

#[cfg(test)]
mod tests {
    use channel::markdown::render;

    use super::*;

    #[test]
    fn styles_become_marks_on_each_line_and_links_and_buttons_are_written_out() {
        let text = render("**a\nb** *c* `d*e*` [f](https://example.org/g_h_)\n\n> i\n> j", true);
        let button = Button { label: "Да".into(), command: "/approve 7".into() };
        assert_eq!(
            write(&text, &[button]),
            "*a*\n*b* _c_ `d*e*` f (https://example.org/g_h_)\n\n> i\n> j\nДа: /approve 7"
        );
    }

    #[test]
    fn only_a_mark_that_would_open_a_style_is_made_harmless() {
        let written = |text| write(&Styled::plain(text), &[]);
        assert_eq!(written("rm *x* now"), "rm \u{2060}*x* now");
        ["snake_case_name", "2 * 3", "https://example.org/_a_"]
            .into_iter()
            .for_each(|text| assert_eq!(written(text), text));
    }
}
