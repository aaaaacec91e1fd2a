//! What a message says, in words: its text, and a description of whatever else it holds that is no file.

use serde::Deserialize;
use serde_json::Value;
use teloxide::types::{Contact, Location, Venue};

use crate::{
    rich,
    wire::{Entity, Message},
};

/// Each kind that has no file, with the fields that tell what it is.
const DESCRIBED: &[(&str, &[&str])] = &[
    ("sticker", &["emoji"]),
    ("dice", &["emoji", "value"]),
    ("poll", &["question", "description", "explanation"]),
    ("checklist", &["title"]),
    ("game", &["title", "description"]),
    ("invoice", &["title", "description"]),
    ("giveaway", &["prize_description"]),
    ("giveaway_winners", &["prize_description"]),
    ("audio", &["performer", "title"]),
];

/// The text or caption.
pub(crate) fn words(message: &Message) -> String {
    if let Some(blocks) = message.rest.get("rich_message") {
        // One that has only pictures gets an answer too.
        return Some(rich::text(blocks)).filter(|text| !text.trim().is_empty()).unwrap_or("[rich message]".into());
    }
    match message.text.is_empty() {
        true => spelled(&message.caption, &message.caption_entities),
        false => spelled(&message.text, &message.entities),
    }
}

/// The words of an object that has `text`, and its entities under that name.
pub(crate) fn text_of(object: &Value, entities: &str) -> Option<String> {
    Some(spelled(object["text"].as_str()?, &Vec::deserialize(&object[entities]).unwrap_or_default()))
}

/// With `~~` around what is struck out, `>` before a quotation, and each hidden link's address after its words.
fn spelled(text: &str, entities: &[Entity]) -> String {
    let mut spelled = String::new();
    let mut units = 0;
    for c in text.chars() {
        for entity in entities {
            let is_line_start = spelled.ends_with('\n')
                && (entity.offset..entity.offset.saturating_add(entity.length)).contains(&units);
            match entity.kind.as_str() {
                "strikethrough" if entity.offset == units => spelled += "~~",
                "blockquote" | "expandable_blockquote" if entity.offset == units || is_line_start => spelled += "> ",
                _ => {}
            }
        }
        spelled.push(c);
        units += c.len_utf16();
        for entity in entities.iter().filter(|entity| entity.offset.saturating_add(entity.length) == units) {
            spelled.extend(entity.url.as_ref().map(|url| format!(" ({url})")));
            spelled.extend((entity.kind == "strikethrough").then_some("~~"));
        }
    }
    spelled
}

/// Its words come first, where a command is looked for.
pub(crate) fn content(message: &Message) -> String {
    let described = DESCRIBED.iter().filter_map(|(kind, fields)| {
        let spell = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
        let object = message.rest.get(*kind)?;
        let details: Vec<_> = fields.iter().filter_map(|field| object.get(field)).map(spell).collect();
        match details.join(", ") {
            details if details.is_empty() => (*kind != "audio").then(|| format!("[{kind}]")),
            details => Some(format!("[{kind}: {details}]")),
        }
    });
    let lines = [words(message)].into_iter().chain(place_or_contact(message)).chain(described).chain(items(message));
    lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
}

fn place_or_contact(message: &Message) -> Option<String> {
    let point = |Location { latitude, longitude, .. }: &Location| format!("{latitude:?}, {longitude:?}");
    if let Some(Venue { title, address, location, .. }) = &message.venue {
        return Some(format!("[venue: {title}, {address}, {}]", point(location)));
    }
    if let Some(location) = &message.location {
        return Some(format!("[location: {}]", point(location)));
    }
    let Contact { first_name, last_name, phone_number, vcard, .. } = message.contact.as_ref()?;
    let last_name = last_name.as_ref().map(|name| format!(", {name}")).unwrap_or_default();
    let card = vcard.as_ref().map(|card| format!("\n{card}")).unwrap_or_default();
    Some(format!("[contact: {first_name}{last_name}, {phone_number}]{card}"))
}

/// A line for each option of a poll, task of a checklist, and button that leads to a page.
fn items(message: &Message) -> Vec<String> {
    let options = list(&message.field("poll")["options"]).iter().filter_map(|option| {
        Some(format!("- {} (votes: {})", option["text"].as_str()?, option["voter_count"].as_u64().unwrap_or(0)))
    });
    let tasks = list(&message.field("checklist")["tasks"]).iter().filter_map(|task| {
        let is_done = task["completion_date"].as_i64() > Some(0);
        Some(format!("- [{}] {}", if is_done { 'x' } else { ' ' }, text_of(task, "text_entities")?))
    });
    let buttons = list(&message.field("reply_markup")["inline_keyboard"]).iter().flat_map(list);
    let links = buttons
        .filter_map(|button| Some(format!("[button: {} ({})]", button["text"].as_str()?, button["url"].as_str()?)));
    options.chain(tasks).chain(links).collect()
}

/// The one task or option of `replied` that `message` answers.
pub(crate) fn item_replied_to(message: &Message, replied: &Message) -> Option<String> {
    let find = |items: &Value, key: &str, id: &str| {
        let item = list(items).iter().find(|item| !item[key].is_null() && item[key] == *message.field(id))?;
        text_of(item, "text_entities")
    };
    find(&replied.field("checklist")["tasks"], "id", "reply_to_checklist_task_id")
        .or_else(|| find(&replied.field("poll")["options"], "persistent_id", "reply_to_poll_option_id"))
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
