//! What Slack's clients show of a message's text and blocks, or why Slack refuses them.

use regex::Regex;
use serde_json::Value;

use crate::messenger::Shown;

const INVALID: &str = "invalid_blocks";

fn items(list: &Value) -> Result<&[Value], &'static str> {
    list.as_array().filter(|list| !list.is_empty()).map(Vec::as_slice).ok_or(INVALID)
}

fn text(value: &Value, most: usize) -> Result<String, &'static str> {
    value.as_str().filter(|text| (1..=most).contains(&text.chars().count())).map(Into::into).ok_or(INVALID)
}

/// A name that would notify somebody is a style `ping`.
pub(super) fn show(message: &Value) -> Result<Shown, &'static str> {
    let fallback = message["text"].as_str().unwrap_or_default();
    let pings = Regex::new("<[!@][^>]+>").unwrap();
    let styles = pings.find_iter(fallback).map(|name| ("ping".into(), name.as_str().into())).collect();
    let mut shown = Shown { styles, ..Shown::default() };
    let blocks = message["blocks"].as_array().map_or(&[][..], Vec::as_slice);
    if blocks.is_empty() {
        shown.text = fallback.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&");
        return if shown.text.is_empty() { Err("no_text") } else { Ok(shown) };
    }
    for block in blocks {
        match block["type"].as_str() {
            Some("rich_text") => items(&block["elements"])?.iter().try_for_each(|part| read_part(part, &mut shown))?,
            Some("actions") => read_buttons(items(&block["elements"])?, &mut shown)?,
            _ => return Err(INVALID),
        }
    }
    if shown.text.chars().count() > 12_000 { Err("msg_blocks_too_long") } else { Ok(shown) }
}

fn read_part(part: &Value, shown: &mut Shown) -> Result<(), &'static str> {
    let kind = part["type"].as_str().and_then(|kind| kind.strip_prefix("rich_text_"));
    kind.filter(|kind| ["section", "preformatted", "quote"].contains(kind)).ok_or(INVALID)?;
    shown.text += if shown.text.is_empty() { "" } else { "\n" };
    for element in items(&part["elements"])? {
        let words = text(&element["text"], usize::MAX)?;
        match element["type"].as_str() {
            Some("text") => {}
            Some("link") => shown.styles.push(("link".into(), text(&element["url"], 3000)?)),
            _ => return Err(INVALID),
        }
        for (style, _) in element["style"].as_object().into_iter().flatten() {
            ["bold", "italic", "strike", "code"].contains(&style.as_str()).then_some(()).ok_or(INVALID)?;
            shown.styles.push((style.clone(), words.clone()));
        }
        shown.text += &words;
    }
    Ok(())
}

fn read_buttons(buttons: &[Value], shown: &mut Shown) -> Result<(), &'static str> {
    for (index, button) in buttons.iter().enumerate() {
        let is_repeated = buttons[..index].iter().any(|other| other["action_id"] == button["action_id"]);
        if index >= 25 || is_repeated || button["text"]["type"] != "plain_text" {
            return Err(INVALID);
        }
        shown.buttons.push((text(&button["text"]["text"], 75)?, text(&button["value"], 2000)?));
    }
    Ok(())
}
