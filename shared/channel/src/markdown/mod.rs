//! Markdown becomes plain text with styles beside it, so nothing needs escaping and any cut leaves valid parts.

mod render;
mod split;
#[cfg(test)]
mod tests;

use std::ops::Range;

pub use render::render;

/// The longest message, in UTF-16 units, in Telegram and in VK.
pub const MESSAGE_UNITS: usize = 4096;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Styled {
    pub text: String,
    /// Well nested, never empty, and ordered by their starts.
    spans: Vec<Span>,
}

#[derive(Clone, Debug, PartialEq)]
struct Span {
    style: Style,
    bytes: Range<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Style {
    Bold,
    Italic,
    Strike,
    Code,
    CodeBlock { language: Option<String> },
    Link(url::Url),
    Quote,
}

impl Styled {
    pub fn plain(text: &str) -> Self {
        Self { text: text.into(), spans: Vec::new() }
    }

    /// Each style with its stretch in UTF-16 units, as messengers count.
    pub fn styles(&self) -> impl Iterator<Item = (&Style, Range<usize>)> {
        let units = |bytes: usize| self.text[..bytes].encode_utf16().count();
        self.spans.iter().map(move |span| (&span.style, units(span.bytes.start)..units(span.bytes.end)))
    }

    /// The text for when no style can be shown: each link's address follows its words.
    pub(crate) fn spelled_out(&self) -> String {
        let mut text = self.text.clone();
        for span in self.spans.iter().rev() {
            if let Style::Link(url) = &span.style {
                text.insert_str(span.bytes.end, &format!(" ({url})"));
            }
        }
        text
    }
}

/// Closes the bold or code that an unfinished text has just opened, so that a preview shows no bare marks.
pub(crate) fn close_open_marks(unfinished: &str) -> String {
    let mut text = unfinished.trim_end().trim_end_matches(['*', '`']).trim_end().to_owned();
    if text.matches("```").count() % 2 == 1 {
        return text;
    }
    let line = text.lines().last().unwrap_or_default().to_owned();
    text.extend(["`", "**"].into_iter().filter(|mark| line.matches(mark).count() % 2 == 1));
    text
}
