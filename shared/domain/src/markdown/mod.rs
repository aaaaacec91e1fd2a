//! Puts other people's text into Markdown, so that a reader sees it as it was written.

mod math;
mod meant;

pub use meant::{FileLine, as_meant, file_lines};

/// Markdown that shows `text` and gives it no style.
pub fn escape(text: &str) -> String {
    let mut page = String::with_capacity(text.len());
    push_text(&mut page, text);
    page
}

/// Like [`escape`], after what `page` holds. Only what a parser could act on is marked, so most text stays readable.
pub(crate) fn push_text(page: &mut String, text: &str) {
    let is_blank = |c: char| matches!(c, ' ' | '\t' | '\u{b}' | '\u{c}');
    // A list item's text may begin a block, just as a line may.
    let mut starts_line = matches!(page.rsplit('\n').next(), Some("" | "- "));
    let mut after_leading_number = false;
    let mut before = ' ';
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        let next = characters.peek().copied();
        // A parser drops blanks at both ends of a line, and every empty line but the first.
        let would_be_dropped = match character {
            '\r' => true,
            '\n' => page.ends_with("\n\n") || page.ends_with("&#10;"),
            _ => is_blank(character) && (starts_line || next == Some('\n')),
        };
        let is_mark = match character {
            '\\' | '`' | '*' | '[' | ']' | '<' | '~' | '|' => true,
            '_' => !(before.is_alphanumeric() && next.is_some_and(char::is_alphanumeric)),
            '&' => next != Some(' '),
            '#' | '>' | '-' | '+' | '=' | ':' => starts_line,
            '.' | ')' => after_leading_number && next.is_none_or(char::is_whitespace),
            _ => false,
        };
        if would_be_dropped {
            *page += &format!("&#{};", u32::from(character));
        } else {
            page.extend(is_mark.then_some('\\'));
            page.push(character);
        }
        after_leading_number = character.is_ascii_digit() && (starts_line || after_leading_number);
        starts_line = page.ends_with('\n');
        before = character;
    }
}

/// `text` as code within a line, which it cannot close.
pub fn code(text: &str) -> String {
    let text = text.replace(['\n', '\r'], " ");
    let fence = fence(&text, 1);
    // A parser takes one blank off each end.
    let edged = text.starts_with(['`', ' ']) || text.ends_with(['`', ' ']);
    let pad = if edged && !text.trim_matches(' ').is_empty() { " " } else { "" };
    if text.is_empty() { text } else { format!("{fence}{pad}{text}{pad}{fence}") }
}

/// A code block that its text can neither close nor disguise with invisible characters.
pub fn block(text: &str) -> String {
    let text = visible(text);
    let fence = fence(&text, 3);
    format!("{fence}\n{}\n{fence}", text.trim_end())
}

/// Spells out the characters that would hide or reorder a part of the text.
pub fn visible(text: &str) -> String {
    let hidden = |c: char| {
        (c.is_control() && c != '\n' && c != '\t')
            || matches!(c, '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{e0000}'..='\u{e007f}')
    };
    text.chars().map(|c| if hidden(c) { c.escape_unicode().to_string() } else { c.into() }).collect()
}

fn fence(text: &str, least: usize) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(least.max(longest_run + 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_cannot_leave_its_block_or_hide_a_part() {
        assert_eq!(block("a ``` b\u{202e}c\r"), "````\na ``` b\\u{202e}c\\u{d}\n````");
    }

    #[test]
    fn ordinary_text_stays_readable() {
        let text = "web_fetch at 10:00, 1.5 kg - tea & milk (#2)\n2027-03-01\n\nThat is all.";
        assert_eq!(escape(text), text);
        assert_eq!(escape("# *a* [b](c) _d_"), "\\# \\*a\\* \\[b\\](c) \\_d\\_");
    }
}
