//! Plain text with its styles beside it.

use std::ops::Range;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Styled {
    pub text: String,
    /// Well nested, never empty, and ordered by their starts.
    pub(super) spans: Vec<Span>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Span {
    pub(super) style: Style,
    pub(super) bytes: Range<usize>,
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

    /// Each style with its stretch in bytes.
    pub fn spans(&self) -> impl Iterator<Item = (&Style, &Range<usize>)> {
        self.spans.iter().map(|span| (&span.style, &span.bytes))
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
