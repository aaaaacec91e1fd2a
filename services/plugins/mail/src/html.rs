//! The text and links of an HTML letter.
//!
//! Anyone can send one, so no tree is built: the work is linear however the tags nest. Letters use tables for layout,
//! which a Markdown table would only garble.

use std::cell::RefCell;

use html5ever::{
    tendril::StrTendril,
    tokenizer::{BufferQueue, Tag, TagKind, Token, TokenSink, TokenSinkResult, Tokenizer, states::RawKind},
};

const BLOCKS: &[&str] =
    &["br", "p", "div", "tr", "li", "ul", "ol", "table", "hr", "blockquote", "pre", "h1", "h2", "h3", "h4", "h5", "h6"];

pub(crate) fn to_text(html: &str) -> String {
    let input = BufferQueue::default();
    input.push_back(StrTendril::from(html));
    let tokenizer = Tokenizer::new(Sink::default(), Default::default());
    // The sink never asks for a pause, so this reads everything.
    let _ = tokenizer.feed(&input);
    tokenizer.end();
    let mut page = tokenizer.sink.0.into_inner();
    page.close_link();
    let lines = page.text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
    lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
}

#[derive(Default)]
struct Sink(RefCell<Page>);

#[derive(Default)]
struct Page {
    text: String,
    /// The open link's target, and where its label starts in `text`.
    link: Option<(String, usize)>,
    in_code: bool,
    in_pre: bool,
}

impl TokenSink for Sink {
    type Handle = ();

    fn process_token(&self, token: Token, _line: u64) -> TokenSinkResult<()> {
        let mut page = self.0.borrow_mut();
        match token {
            Token::TagToken(tag) if ["script", "style", "title"].contains(&&*tag.name) => {
                page.in_code = tag.kind == TagKind::StartTag && !tag.self_closing;
                if page.in_code {
                    return TokenSinkResult::RawData(RawKind::Rawtext);
                }
            }
            Token::TagToken(tag) => page.tag(&tag),
            Token::CharacterTokens(text) if !page.in_code => page.words(&text),
            _ => {}
        }
        TokenSinkResult::Continue
    }
}

impl Page {
    fn words(&mut self, text: &str) {
        // Mailers pad their previews with characters of no width.
        let visible = text
            .chars()
            .filter(|letter| !matches!(letter, '\u{200b}' | '\u{200c}' | '\u{34f}' | '\u{ad}' | '\u{feff}'));
        self.text.extend(visible.map(|letter| if letter == '\n' && !self.in_pre { ' ' } else { letter }));
    }

    fn tag(&mut self, tag: &Tag) {
        let attribute =
            |name: &str| tag.attrs.iter().find(|each| &*each.name.local == name).map(|each| each.value.trim());
        match &*tag.name {
            "a" => {
                self.close_link();
                let is_link =
                    |href: &&str| ["http", "mailto:", "tg:"].iter().any(|start| href.to_lowercase().starts_with(start));
                let target =
                    attribute("href").filter(is_link).map(|href| href.replace(['\n', '\t'], "").replace(' ', "%20"));
                self.link = target.map(|target| (target, self.text.len()));
            }
            "img" => self.words(&format!(" {} ", attribute("alt").unwrap_or_default())),
            "td" | "th" => self.text.push(' '),
            name if BLOCKS.contains(&name) => {
                self.in_pre = if name == "pre" { tag.kind == TagKind::StartTag } else { self.in_pre };
                self.text.push('\n');
            }
            _ => {}
        }
    }

    fn close_link(&mut self) {
        if let Some((target, _)) = self.link.take().filter(|(target, label)| self.text[*label..].trim() != target) {
            self.text.push_str(&format!(" <{target}> "));
        }
    }
}
