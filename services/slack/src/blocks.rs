//! Styled text as Block Kit's rich text, in which words are never read as markup or as a mention.

use channel::markdown::{Piece, Style, Styled};
use domain::{outbound::Button, text::shorten};
use serde_json::{Value, json};

const LABEL_CHARS: usize = 75;
const SECTION: &str = "rich_text_section";
const CODE: &str = "rich_text_preformatted";
const QUOTE: &str = "rich_text_quote";

/// For the field `text`, which notifications show. Slack reads a mention only between angle brackets.
pub(crate) fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

pub(crate) fn of(text: &Styled, buttons: &[Button]) -> Value {
    let button = |(index, button): (usize, &Button)| {
        let label = json!({"type": "plain_text", "text": shorten(&button.label, LABEL_CHARS), "emoji": false});
        json!({"type": "button", "text": label, "value": button.command, "action_id": format!("button-{index}")})
    };
    let actions = json!({"type": "actions", "elements": buttons.iter().enumerate().map(button).collect::<Value>()});
    let words = json!({"type": "rich_text", "elements": parts(text)});
    [words].into_iter().chain((!buttons.is_empty()).then_some(actions)).collect()
}

/// Sections, code blocks and quotes stand side by side: none can hold another.
fn parts(text: &Styled) -> Vec<Value> {
    let mut runs: Vec<(&str, &str, Value)> = Vec::new();
    let mut open: Vec<&Style> = Vec::new();
    for piece in text.pieces() {
        match piece {
            Piece::Open(style, _) => open.push(style),
            Piece::Close(..) => drop(open.pop()),
            Piece::Text(words) => runs.push((part_of(&open), words, element(&open, None))),
            Piece::Address(address) => runs.push((part_of(&open), address, element(&open, Some(address)))),
        }
    }
    let part = |same: &[(&str, &str, Value)]| {
        let kind = same[0].0;
        let elements = same.iter().enumerate().filter_map(|(index, (_, words, element))| {
            // A part begins on a line of its own anyway.
            let words = if index == 0 && kind != CODE { words.trim_start_matches('\n') } else { words };
            let words = if index + 1 == same.len() { words.trim_end_matches('\n') } else { words };
            let mut element = element.clone();
            element["text"] = words.into();
            (!words.is_empty()).then_some(element)
        });
        let elements: Vec<_> = elements.collect();
        (!elements.is_empty()).then(|| json!({"type": kind, "elements": elements}))
    };
    runs.chunk_by(|a, b| a.0 == b.0).filter_map(part).collect()
}

fn part_of(open: &[&Style]) -> &'static str {
    let part = |style: &&Style| match style {
        Style::CodeBlock { .. } => Some(CODE),
        Style::Quote => Some(QUOTE),
        _ => None,
    };
    open.iter().rev().find_map(part).unwrap_or(SECTION)
}

/// All but its text.
fn element(open: &[&Style], address: Option<&str>) -> Value {
    let mut element = address.map_or(json!({"type": "text"}), |url| json!({"type": "link", "url": url}));
    for style in open {
        match style {
            Style::Bold => element["style"]["bold"] = true.into(),
            Style::Italic => element["style"]["italic"] = true.into(),
            Style::Strike => element["style"]["strike"] = true.into(),
            Style::Code => element["style"]["code"] = true.into(),
            Style::Link(url) => (element["type"], element["url"]) = ("link".into(), url.as_str().into()),
            Style::CodeBlock { .. } | Style::Quote => {}
        }
    }
    element
}

#[cfg(test)]
mod tests {
    use channel::markdown::render;

    use super::*;

    #[test]
    fn styles_code_and_quotes_become_elements_and_a_mention_stays_text() {
        let text =
            render("**a [b](https://example.org)** <!channel> https://example.org/c\n\n```\nd\n```\n\n> e", true);
        let section = json!([
            {"type": "text", "style": {"bold": true}, "text": "a "},
            {"type": "link", "style": {"bold": true}, "url": "https://example.org/", "text": "b"},
            {"type": "text", "text": " <!channel> "},
            {"type": "link", "url": "https://example.org/c", "text": "https://example.org/c"},
        ]);
        let alone = |kind, text| json!({"type": kind, "elements": [{"type": "text", "text": text}]});
        assert_eq!(parts(&text), [json!({"type": SECTION, "elements": section}), alone(CODE, "d"), alone(QUOTE, "e")]);
    }

    #[test]
    fn no_word_is_lost_and_no_element_is_empty() {
        let sample = "# T\n\n- **a** *b* `c` [d](https://example.org) http://a.b/c\n\n> q\n> ```\n> x\n> ```\n\n|a|b|\n|-|-|\n|1|2|";
        for case in fuzz::cases(1500, &[sample]) {
            for text in render(&case.text(), true).split(40) {
                let parts = parts(&text);
                let elements = parts.iter().flat_map(|part| part["elements"].as_array().unwrap());
                let words: Vec<_> = elements.map(|element| element["text"].as_str().unwrap()).collect();
                assert!(!words.is_empty() && !words.contains(&""));
                assert_eq!(words.concat().replace('\n', ""), text.text.replace('\n', ""));
            }
        }
    }
}
