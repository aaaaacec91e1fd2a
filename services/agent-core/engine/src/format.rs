//! Times, numbers and other people's text, as the product's own messages show them.

use domain::{Phrase, Settings, Time, phrase};

pub(crate) fn local(settings: &Settings, time: Time) -> String {
    time.with_timezone(&settings.timezone).format("%Y-%m-%d %H:%M").to_string()
}

/// A time for the model, with the weekday and the zone.
pub(crate) fn stamp(settings: &Settings, time: Time) -> String {
    format!("{} {}", time.with_timezone(&settings.timezone).format("%a %Y-%m-%d %H:%M"), settings.timezone)
}

/// Text that Markdown shows as it is.
pub(crate) fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    let mut characters = text.chars().peekable();
    let mut before = ' ';
    while let Some(character) = characters.next() {
        let inside_word = before.is_alphanumeric() && characters.peek().is_some_and(|next| next.is_alphanumeric());
        if "\\`*[]<~|&".contains(character) || (character == '_' && !inside_word) {
            escaped.push('\\');
        }
        escaped.push(character);
        before = character;
    }
    escaped
}

/// A code block that its text can neither close nor disguise with invisible characters.
pub(crate) fn verbatim(text: &str) -> String {
    let hidden = |c: char| {
        (c.is_control() && c != '\n' && c != '\t')
            || matches!(c, '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{e0000}'..='\u{e007f}')
    };
    let text: String =
        text.chars().map(|c| if hidden(c) { c.escape_unicode().to_string() } else { c.into() }).collect();
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(3.max(longest_run + 1));
    format!("{fence}\n{}\n{fence}", text.trim_end())
}

/// `1 234 567`
pub(crate) fn count(number: impl Into<i128>) -> String {
    let digits = number.into().max(0).to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(" ")
}

pub(crate) fn dollars(amount: f64) -> String {
    if amount > 0.0 && amount < 0.1 { format!("${amount:.4}") } else { format!("${:.2}", amount.max(0.0)) }
}

pub(crate) fn duration(millis: u64) -> Phrase {
    match millis {
        ..1000 => phrase!("milliseconds", count = millis),
        _ => phrase!("seconds", count = format!("{:.1}", millis as f64 / 1000.0)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_cannot_leave_its_block_or_hide_a_part() {
        assert_eq!(verbatim("a ``` b\u{202e}c\r"), "````\na ``` b\\u{202e}c\\u{d}\n````");
    }

    #[test]
    fn names_stay_readable_and_markup_stays_text() {
        assert_eq!(escape("web_fetch *a* [b](c) _d_"), "web_fetch \\*a\\* \\[b\\](c) \\_d\\_");
        assert_eq!(count(1_234_567), "1 234 567");
    }
}
