//! Cuts styled text into messages, each valid by itself.

use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;

use super::styled::{Span, Style, Styled};

/// Telegram drops every style past this many.
pub(super) const STYLES_PER_MESSAGE: usize = 100;
/// Telegram refuses a message whose links add up to about 9,500.
pub(super) const LINK_BYTES_PER_MESSAGE: usize = 8000;

impl Styled {
    /// Parts of at most `units` UTF-16 units, none blank. Only blanks at the cuts are left out.
    ///
    /// A cut falls between paragraphs, lines or words where it can. A style that lies across it goes on in the next part.
    pub fn split(&self, units: usize) -> Vec<Styled> {
        self.split_by(units, |_| 0)
    }

    /// Each part is also cut until its `size`, which counts marks and escapes too, is within `units`. One that stays
    /// larger with an eighth of the text, as a huge link does, is left to the messenger to refuse.
    pub fn split_by(&self, units: usize, size: impl Fn(&Styled) -> usize) -> Vec<Styled> {
        let mut parts = Vec::new();
        let mut start = 0;
        loop {
            let rest = &self.text[start..];
            let blank = &rest[..rest.len() - rest.trim_start().len()];
            if blank.len() == rest.len() {
                return parts;
            }
            // A line keeps its indentation, which matters in code.
            start += blank.rfind('\n').map_or(if start == 0 { 0 } else { blank.len() }, |line_end| line_end + 1);
            let mut room = units;
            let (part, end) = loop {
                let end = self.cut(start, self.styles_end(start..self.units_end(start, room)));
                let part = self.slice(start..start + self.text[start..end].trim_end().len());
                let size = size(&part);
                if size <= units || room <= units / 8 {
                    break (part, end);
                }
                room = (room * units / size).max(units / 8);
            };
            parts.extend(Some(part).filter(|part| !part.text.is_empty()));
            start = end;
        }
    }

    fn units_end(&self, start: usize, limit: usize) -> usize {
        let mut units = 0;
        let beyond = self.text[start..].char_indices().find(|&(at, c)| {
            units += c.len_utf16();
            units > limit && at > 0
        });
        beyond.map_or(self.text.len(), |(at, _)| start + at)
    }

    fn styles_end(&self, room: Range<usize>) -> usize {
        let mut link_bytes = 0;
        let beyond = self.within(room.clone()).enumerate().find(|(index, span)| {
            if let Style::Link(url) = &span.style {
                link_bytes += url.as_str().len();
            }
            (*index >= STYLES_PER_MESSAGE || link_bytes > LINK_BYTES_PER_MESSAGE) && span.bytes.start > room.start
        });
        beyond.map_or(room.end, |(_, span)| span.bytes.start)
    }

    fn cut(&self, start: usize, limit: usize) -> usize {
        if limit == self.text.len() {
            return limit;
        }
        let room = &self.text[start..limit];
        let late = |at: &usize| *at > room.len() / 2;
        let between_words = ["\n\n", "\n", " "].into_iter().find_map(|gap| room.rfind(gap).filter(late));
        // Only the next character tells whether the room ends between two graphemes.
        let ahead = &self.text[start..self.text.ceil_char_boundary(limit + 1)];
        let between_graphemes = || ahead.grapheme_indices(true).next_back().map(|(at, _)| at).filter(|&at| at > 0);
        start + between_words.or_else(between_graphemes).unwrap_or(room.len())
    }

    fn within(&self, bytes: Range<usize>) -> impl Iterator<Item = &Span> {
        let begun = self.spans.iter().take_while(move |span| span.bytes.start < bytes.end);
        begun.filter(move |span| span.bytes.end > bytes.start)
    }

    fn slice(&self, bytes: Range<usize>) -> Styled {
        let local = |at: usize| at.clamp(bytes.start, bytes.end) - bytes.start;
        let span =
            |span: &Span| Span { style: span.style.clone(), bytes: local(span.bytes.start)..local(span.bytes.end) };
        Styled { text: self.text[bytes.clone()].into(), spans: self.within(bytes.clone()).map(span).collect() }
    }
}
