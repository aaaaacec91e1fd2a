//! Styled text as a row of pieces, for a messenger that wants its styles as marks or as nested elements.

use linkify::{LinkFinder, LinkKind};

use super::styled::{Span, Style, Styled};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Piece<'a> {
    /// With all the text that it covers.
    Open(&'a Style, &'a str),
    Text(&'a str),
    /// A web address that stands in the text, outside code and links.
    Address(&'a str),
    Close(&'a Style, &'a str),
}

impl Styled {
    /// The texts and addresses add up to the whole text. The style that opened last closes first.
    pub fn pieces(&self) -> Vec<Piece<'_>> {
        let mut pieces = Vec::new();
        self.walk(0, self.text.len(), &mut &self.spans[..], false, &mut pieces);
        pieces
    }

    /// Takes from `spans` those that begin before `end`.
    fn walk<'a>(&'a self, mut at: usize, end: usize, spans: &mut &'a [Span], verbatim: bool, out: &mut Vec<Piece<'a>>) {
        while let Some((Span { style, bytes }, rest)) = spans.split_first().filter(|(span, _)| span.bytes.start < end) {
            *spans = rest;
            let (from, to) = (bytes.start.max(at), bytes.end.clamp(bytes.start.max(at), end));
            words(&self.text[at..from], verbatim, out);
            let is_verbatim = matches!(style, Style::Code | Style::CodeBlock { .. } | Style::Link(_));
            out.push(Piece::Open(style, &self.text[from..to]));
            self.walk(from, to, spans, verbatim || is_verbatim, out);
            out.push(Piece::Close(style, &self.text[from..to]));
            at = to;
        }
        words(&self.text[at..end], verbatim, out);
    }
}

fn words<'a>(text: &'a str, verbatim: bool, out: &mut Vec<Piece<'a>>) {
    let is_on_the_web = |link: &linkify::Link| ["http://", "https://"].iter().any(|it| link.as_str().starts_with(it));
    let mut at = 0;
    for link in LinkFinder::new().kinds(&[LinkKind::Url]).links(text).filter(|link| !verbatim && is_on_the_web(link)) {
        out.extend((link.start() > at).then(|| Piece::Text(&text[at..link.start()])));
        out.push(Piece::Address(link.as_str()));
        at = link.end();
    }
    out.extend((text.len() > at).then(|| Piece::Text(&text[at..])));
}
