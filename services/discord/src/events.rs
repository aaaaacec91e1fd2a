//! From Discord's messages and interactions to the core's messages.

use channel::{Batch, Press};
use domain::{
    Time,
    inbound::{Attachment, AttachmentKind, Inbound, Peer, PeerKind, Quote},
};
use serde_json::Value;

/// An ordinary message and a reply. The other types are Discord's own notices.
const WRITTEN_TYPES: [u64; 2] = [0, 19];
const IS_VOICE_MESSAGE: u64 = 1 << 13;
const COMMAND: u64 = 2;
const COMPONENT: u64 = 3;

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(crate) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(crate) fn time(value: &Value) -> Option<Time> {
    text(value).parse().ok()
}

fn name(user: &Value) -> &str {
    user["global_name"].as_str().unwrap_or(text(&user["username"]))
}

pub(crate) fn is_a_persons(message: &Value) -> bool {
    let is_written = message["type"].as_u64().is_some_and(|kind| WRITTEN_TYPES.contains(&kind));
    is_written && message["author"]["bot"] != true && message["webhook_id"].is_null()
}

/// A direct chat has the id of its person, as in the addressbook, and not that of its channel.
fn origin(event: &Value, user: &Value) -> Option<Inbound> {
    let sender = user["id"].as_str()?.to_owned();
    let guild = event["guild_id"].as_str().map(String::from);
    let chat = match guild {
        Some(_) => Peer { kind: PeerKind::Group, id: event["channel_id"].as_str()?.into() },
        None => Peer { kind: PeerKind::Direct, id: sender.clone() },
    };
    Some(Inbound {
        id: event["id"].as_str()?.into(),
        roles: list(&event["member"]["roles"]).iter().map(|role| text(role).into()).collect(),
        sender_name: event["member"]["nick"].as_str().unwrap_or(name(user)).into(),
        chat,
        guild,
        sender,
        ..Inbound::default()
    })
}

pub(crate) fn message(message: &Value, bot: &str) -> Option<Inbound> {
    let mut inbound = origin(message, &message["author"]).filter(|_| is_a_persons(message))?;
    let written = text(&message["content"]).replace("<@!", "<@");
    let mention = format!("<@{bot}>");
    inbound.message_id = Some(inbound.id.clone());
    inbound.written = time(&message["timestamp"]);
    inbound.mentioned = written.contains(&mention);
    inbound.text = content(without_leading(&written, &mention), message);
    inbound.attachments = attachments(message).collect();
    for forwarded in list(&message["message_snapshots"]).iter().map(|snapshot| &snapshot["message"]) {
        inbound.forwards.push(quote(forwarded));
        inbound.attachments.extend(attachments(forwarded));
    }
    if let replied @ Value::Object(_) = &message["referenced_message"] {
        inbound.quote = Some(quote(replied));
        inbound.mentioned |= replied["author"]["id"] == bot;
        inbound.attachments.extend(attachments(replied).filter_map(Attachment::quoted));
    }
    (!inbound.is_empty()).then_some(inbound)
}

/// A message also counts as updated when its link gets a preview, and then it has no time of an edit.
pub(crate) fn edit(update: &Value, bot: &str) -> Option<Inbound> {
    let edited = time(&update["edited_timestamp"])?;
    let first = message(update, bot)?;
    let id = format!("{}:edit:{}", first.id, edited.timestamp_micros());
    Some(Inbound { id, edited: true, written: Some(edited), ..first })
}

/// A pressed button, or a command from the menu. Either must be answered, so both count as a press.
pub(crate) fn interaction(event: &Value, batch: &mut Batch) {
    let Some(origin) = origin(event, event["member"].get("user").unwrap_or(&event["user"])) else { return };
    let data = &event["data"];
    let command = match event["type"].as_u64() {
        Some(COMPONENT) => text(&data["custom_id"]).into(),
        Some(COMMAND) => {
            let words = list(&data["options"]).iter().map(|option| format!(" {}", text(&option["value"])));
            format!("/{}{}", text(&data["name"]), words.collect::<String>())
        }
        _ => return,
    };
    batch.presses.push(Press {
        id: format!("{}/{}", origin.id, text(&event["token"])),
        chat: origin.chat.id.clone(),
        sender: origin.sender.clone(),
        message: event["message"]["id"].as_str().map(Into::into),
    });
    batch.messages.push(Inbound { text: command, mentioned: true, ..origin });
}

/// A mention that is all of the text stays.
pub(crate) fn without_leading<'a>(text: &'a str, mention: &str) -> &'a str {
    let rest = text.strip_prefix(mention).map(|rest| rest.trim_start_matches([',', ':']).trim_start());
    rest.filter(|rest| !rest.is_empty()).unwrap_or(text)
}

/// A forward does not say who wrote it.
fn quote(message: &Value) -> Quote {
    let author = Some(name(&message["author"])).filter(|name| !name.is_empty()).unwrap_or("someone");
    Quote {
        author: author.into(),
        text: content(text(&message["content"]), message),
        written: time(&message["timestamp"]),
    }
}

/// The words with people's names in place of their ids, and a line for each thing that has no file.
fn content(words: &str, message: &Value) -> String {
    let named =
        |words: String, user: &Value| words.replace(&format!("<@{}>", text(&user["id"])), &format!("@{}", name(user)));
    let mut lines = vec![list(&message["mentions"]).iter().fold(words.into(), named)];
    lines
        .extend(list(&message["sticker_items"]).iter().map(|sticker| format!("[sticker: {}]", text(&sticker["name"]))));
    if let Some(question) = message["poll"]["question"]["text"].as_str() {
        lines.push(format!("[poll: {question}]"));
        lines.extend(
            list(&message["poll"]["answers"]).iter().map(|it| format!("- {}", text(&it["poll_media"]["text"]))),
        );
    }
    // Other bots write in these. A link's preview is of another type.
    for card in list(&message["embeds"]).iter().filter(|embed| embed["type"] == "rich") {
        lines.extend(["title", "description"].into_iter().filter_map(|part| card[part].as_str()).map(String::from));
        lines.extend(list(&card["fields"]).iter().map(|it| format!("{}: {}", text(&it["name"]), text(&it["value"]))));
    }
    lines.join("\n").trim_start_matches('\n').into()
}

fn attachments(message: &Value) -> impl Iterator<Item = Attachment> {
    let is_voice = message["flags"].as_u64().is_some_and(|flags| flags & IS_VOICE_MESSAGE != 0);
    list(&message["attachments"]).iter().map(move |file| {
        let mime = file["content_type"].as_str().and_then(|mime| mime.split(';').next());
        let mime = mime.unwrap_or("application/octet-stream");
        let kind = match mime.split('/').next() {
            _ if is_voice => AttachmentKind::Voice,
            Some("image") => AttachmentKind::Photo,
            Some("video") => AttachmentKind::Video,
            _ => AttachmentKind::Document,
        };
        // Discord keeps only ASCII in `filename`. What the file was called is then in `title`, without its extension.
        let stored = text(&file["filename"]);
        let extension = stored.rfind('.').map_or("", |dot| &stored[dot..]);
        let name =
            file["title"].as_str().map_or(stored.into(), |it| format!("{}{extension}", it.trim_end_matches(extension)));
        let reference = text(&file["url"]).into();
        Attachment { kind, name, mime: mime.into(), size: file["size"].as_u64(), reference, stored: None }
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn written(more: Value) -> Value {
        let mut message = json!({"id": "9", "type": 0, "channel_id": "5", "guild_id": "2", "content": "hi",
            "author": {"id": "7", "username": "ann"}, "member": {"nick": "Аня", "roles": ["3"]}});
        message.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        message
    }

    #[test]
    fn the_bots_name_is_taken_off_and_other_peoples_are_spelled_out() {
        let mentions = json!([{"id": "8", "username": "bob", "global_name": "Боб"}]);
        let read = message(&written(json!({"content": "<@!1>, ask <@8>", "mentions": mentions})), "1").unwrap();
        assert_eq!((&*read.text, read.mentioned, &*read.sender_name), ("ask @Боб", true, "Аня"));
        assert_eq!((read.guild.as_deref(), read.roles), (Some("2"), vec!["3".to_owned()]));
        assert!(!message(&written(json!({"content": "<@11> @everyone"})), "1").unwrap().mentioned);
    }

    #[test]
    fn bots_webhooks_notices_and_previews_of_links_are_not_passed_on() {
        for other in [json!({"author": {"id": "8", "bot": true}}), json!({"webhook_id": "4"}), json!({"type": 7})] {
            assert_eq!(message(&written(other), "1"), None);
        }
        assert_eq!(edit(&written(json!({"edited_timestamp": null})), "1"), None);
    }

    #[test]
    fn a_poll_a_sticker_and_a_forwarded_card_are_described() {
        let poll = json!({"question": {"text": "Когда?"}, "answers": [{"poll_media": {"text": "В среду"}}]});
        let card = json!({"type": "rich", "title": "Build", "fields": [{"name": "state", "value": "red"}]});
        let more = json!({"content": "", "poll": poll, "sticker_items": [{"name": "Wave"}],
            "message_snapshots": [{"message": {"content": "", "embeds": [card]}}]});
        let read = message(&written(more), "1").unwrap();
        assert_eq!(read.text, "[sticker: Wave]\n[poll: Когда?]\n- В среду");
        assert_eq!(read.forwards[0].text, "Build\nstate: red");
    }

    #[test]
    fn no_damaged_event_makes_it_panic_or_lose_its_sender() {
        let file = json!({"filename": "a.pdf", "title": "отчёт", "content_type": "application/pdf; x=1"});
        let sample = written(json!({"attachments": [file], "referenced_message": written(json!({}))})).to_string();
        for case in fuzz::cases(2000, &[&sample]) {
            let Ok(event) = case.text().parse::<Value>() else { continue };
            assert!(message(&event, "1").is_none_or(|read| event["author"]["id"] == read.sender));
        }
    }
}
