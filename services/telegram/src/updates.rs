//! From Telegram's updates to the core's messages.

use channel::{Batch, Press};
use domain::{
    Time,
    inbound::{Attachment, AttachmentKind, Inbound, Peer, PeerKind, Quote},
};
use serde::Deserialize;
use serde_json::Value;
use teloxide::types::UserId;

use crate::{
    content::{content, item_replied_to, text_of, words},
    rich,
    wire::{Author, CallbackQuery, File, Message, Update},
};

/// Each kind of file, with the name and type it has when Telegram gives none. An animation also has `document`.
const FILES: &[(&str, AttachmentKind, &str, &str)] = &[
    ("photo", AttachmentKind::Photo, "photo.jpg", "image/jpeg"),
    ("voice", AttachmentKind::Voice, "voice.ogg", "audio/ogg"),
    ("video_note", AttachmentKind::Voice, "video-note.mp4", "video/mp4"),
    ("video", AttachmentKind::Video, "video.mp4", "video/mp4"),
    ("animation", AttachmentKind::Video, "animation.mp4", "video/mp4"),
    ("audio", AttachmentKind::Document, "audio.mp3", "audio/mpeg"),
    ("document", AttachmentKind::Document, "document", "application/octet-stream"),
];
/// What a person may send and a bot cannot open. It is named, so that the person gets an answer.
const UNREADABLE: &[&str] = &["story", "paid_media", "passport_data"];

pub(crate) struct Me<'a> {
    pub(crate) id: UserId,
    /// May be empty if no update [`may_name_a_bot`].
    pub(crate) username: &'a str,
}

pub(crate) fn may_name_a_bot(update: &Value) -> bool {
    let texts =
        ["message", "edited_message"].map(|kind| ["text", "caption", "rich_message"].map(|field| &update[kind][field]));
    texts.as_flattened().iter().any(|text| rich::text(text).contains('@'))
}

pub(crate) fn translate(updates: &[Value], me: &Me) -> Batch {
    let last = updates.iter().rev().find_map(|update| update["update_id"].as_i64());
    let mut batch = Batch { cursor: last.map(|id| (id + 1).to_string()), ..Batch::default() };
    for raw in updates {
        match Update::deserialize(raw) {
            Ok(Update { message: Some(message), .. }) => batch.messages.extend(inbound(&message, me)),
            // A live location is edited every few seconds, and has no words.
            Ok(Update { edited_message: Some(message), update_id, .. }) if !words(&message).is_empty() => {
                let edit =
                    |first: Inbound| Inbound { id: format!("{}:{}", first.id, update_id.0), edited: true, ..first };
                batch.messages.extend(inbound(&message, me).map(edit));
            }
            Ok(Update { callback_query: Some(query), .. }) => press(query, me, &mut batch),
            Ok(_) => tracing::debug!("skipped an update of another kind"),
            Err(_) => tracing::warn!(id = raw["update_id"].as_i64(), "skipped an update that cannot be read"),
        }
    }
    batch
}

fn press(CallbackQuery { id, from, message, data }: CallbackQuery, me: &Me, batch: &mut Batch) {
    let Some(message) = message else { return };
    let origin = origin(&message, Author::from(&from));
    let chat = origin.chat.id.clone();
    let sender = origin.sender.clone();
    batch.messages.push(Inbound { id: format!("{}:press:{id}", me.id), text: data, mentioned: true, ..origin });
    batch.presses.push(Press { id: id.0, chat, sender, message: Some(message.message_id.to_string()) });
}

fn origin(message: &Message, sender: Author) -> Inbound {
    let kind = if message.chat.id < 0 { PeerKind::Group } else { PeerKind::Direct };
    Inbound {
        chat: Peer { kind, id: message.chat.id.to_string() },
        // A plain thread of replies has a thread id too.
        topic: message.message_thread_id.filter(|_| message.is_topic_message).map(|topic| topic.to_string()),
        sender: sender.id,
        sender_name: sender.name,
        ..Inbound::default()
    }
}

/// `None` for a service message, such as a pin or a join.
fn inbound(message: &Message, me: &Me) -> Option<Inbound> {
    let mut inbound = Inbound {
        // Update ids start anew after a quiet week, and message ids with another bot.
        id: format!("{}:{}:{}", me.id, message.chat.id, message.message_id),
        message_id: Some(message.message_id.to_string()),
        written: time(message.edit_date.or(message.date)),
        album: message.media_group_id.clone(),
        migrated_from: message.migrate_from_chat_id.map(|id| id.to_string()),
        attachments: attachment(message).into_iter().collect(),
        ..origin(message, message.author())
    };
    let text = content(message);
    if text.is_empty() && inbound.attachments.is_empty() && inbound.migrated_from.is_none() {
        return None;
    }
    match &message.forward_origin {
        // Somebody else's words are never the sender's command.
        Some(origin) => inbound.forwards.push(Quote { author: origin.author(), text, written: time(origin.date) }),
        None => (inbound.text, inbound.mentioned) = address(&text, me.username),
    }
    let mut named = message.entities.iter().chain(&message.caption_entities).filter_map(|entity| entity.user.as_ref());
    inbound.mentioned |= named.any(|user| user.id == me.id);
    // In a topic, a message that replies to nothing replies to the topic's creation.
    let replied = message.reply_to_message.as_deref().filter(|replied| replied.field("forum_topic_created").is_null());
    inbound.mentioned |= replied.and_then(|replied| replied.from.as_ref()).is_some_and(|user| user.id == me.id);
    let replied = replied.or(message.external_reply.as_deref());
    inbound.quote = quote(message, replied);
    inbound.attachments.extend(replied.and_then(attachment).and_then(Attachment::quoted));
    Some(inbound)
}

fn quote(message: &Message, replied: Option<&Message>) -> Option<Quote> {
    let excerpt = text_of(message.field("quote"), "entities");
    let Some(replied) = replied else {
        let story = message.rest.contains_key("reply_to_story").then(|| "[a story, which bots cannot see]".into());
        return excerpt.or(story).map(|text| Quote { text, ..Quote::default() });
    };
    let text = excerpt.or_else(|| item_replied_to(message, replied)).unwrap_or_else(|| content(replied));
    let file = || {
        attachment(replied).map_or("[a message whose text bots are not given]".into(), |it| format!("[{}]", it.name))
    };
    let author = replied.forward_origin.as_ref().map_or_else(|| replied.author().name, |origin| origin.author());
    Some(Quote { author, text: if text.is_empty() { file() } else { text }, written: None })
}

fn time(seconds: Option<i64>) -> Option<Time> {
    Time::from_timestamp(seconds.filter(|seconds| *seconds > 0)?, 0)
}

/// The text without the bot's name at its start or after its command, and whether it names the bot.
fn address(text: &str, username: &str) -> (String, bool) {
    let in_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let after_name = |at: usize| {
        let rest = text[at + 1..].trim_start_matches(in_name);
        (!username.is_empty() && text[at + 1..text.len() - rest.len()].eq_ignore_ascii_case(username)).then_some(rest)
    };
    if let Some(command) = text.strip_prefix('/') {
        let end = text.len() - command.trim_start_matches(in_name).len();
        if text[end..].starts_with('@') {
            return after_name(end).map_or((text.into(), false), |rest| (format!("{}{rest}", &text[..end]), true));
        }
    }
    let mut names = text.match_indices('@').filter(|(at, _)| !text[..*at].ends_with(in_name));
    match names.find_map(|(at, _)| Some((at, after_name(at)?.trim_start_matches([',', ':']).trim_start()))) {
        Some((0, rest)) if !rest.is_empty() => (rest.into(), true),
        found => (text.into(), found.is_some()),
    }
}

fn attachment(message: &Message) -> Option<Attachment> {
    let Some(&(field, kind, name, mime)) = FILES.iter().find(|file| message.rest.contains_key(file.0)) else {
        let name = UNREADABLE.iter().find(|kind| message.rest.contains_key(**kind))?;
        return Some(Attachment { kind: AttachmentKind::Other, name: (*name).into(), ..Attachment::default() });
    };
    let file = message.field(field);
    let largest = file.as_array().and_then(|sizes| sizes.iter().max_by_key(|size| size["width"].as_u64()));
    let Ok(file) = File::deserialize(largest.unwrap_or(file)) else {
        return Some(Attachment { kind, name: name.into(), mime: mime.into(), ..Attachment::default() });
    };
    Some(Attachment {
        kind,
        size: file.size(),
        name: file.file_name.unwrap_or_else(|| name.into()),
        mime: file.mime_type.unwrap_or_else(|| mime.into()),
        reference: file.meta.id.0,
        stored: None,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const ME: Me = Me { id: UserId(7), username: "my_bot" };

    fn read(mut message: Value) -> Option<Inbound> {
        message["message_id"] = json!(1);
        message["chat"] = json!({"id": -5});
        message["from"] = json!({"id": 9, "is_bot": false, "first_name": "Bob"});
        translate(&[json!({"update_id": 1, "message": message})], &ME).messages.pop()
    }

    #[test]
    fn the_bots_name_is_recognised_and_taken_off() {
        for (written, text, mentioned) in [
            ("/new@My_Bot now", "/new now", true),
            ("/new@other_bot", "/new@other_bot", false),
            ("/status", "/status", false),
            ("@my_bot, привет", "привет", true),
            ("@my_bot /stop", "/stop", true),
            ("@my_bot", "@my_bot", true),
            ("спроси @my_bot!", "спроси @my_bot!", true),
            ("@my_bot2 hi", "@my_bot2 hi", false),
            ("me@my_bot.org @", "me@my_bot.org @", false),
        ] {
            assert_eq!(address(written, ME.username), (text.into(), mentioned), "{written}");
        }
    }

    #[test]
    fn an_unknown_entity_costs_nothing_and_a_hidden_link_is_shown() {
        let entities = json!([
            {"type": "date_time", "offset": 0, "length": 2, "unix_time": 1},
            {"type": "text_link", "offset": 3, "length": 3, "url": "https://example.org"},
        ]);
        assert_eq!(
            read(json!({"text": "😀 тут!", "entities": entities})).unwrap().text,
            "😀 тут (https://example.org)!"
        );
    }

    #[test]
    fn a_rich_message_is_read_as_text() {
        let link = json!({"type": "url", "text": {"type": "bold", "text": "план"}, "url": "https://example.org"});
        let blocks = json!([
            {"type": "paragraph", "text": ["Вот ", link]},
            {"type": "list", "items": [{"label": "1.", "blocks": [{"type": "paragraph", "text": "чай"}]}]},
            {"type": "table", "cells": [[{"text": "a"}, {}], [{"text": "c"}, {"text": "d"}]]},
        ]);
        let inbound = read(json!({"rich_message": {"blocks": blocks}})).unwrap();
        assert_eq!(inbound.text, "Вот план (https://example.org)\n1. чай\na | \nc | d");
        assert_eq!(read(json!({"rich_message": {"blocks": [{"type": "photo"}]}})).unwrap().text, "[rich message]");
    }

    #[test]
    fn a_forwarded_command_is_only_quoted() {
        let origin = json!({"type": "hidden_user", "sender_user_name": "Ann"});
        let inbound = read(json!({"text": "/approve", "forward_origin": origin})).unwrap();
        assert_eq!((inbound.text.as_str(), inbound.mentioned), ("", false));
        assert_eq!(inbound.forwards, [Quote { author: "Ann".into(), text: "/approve".into(), written: None }]);
    }

    #[test]
    fn what_is_struck_polled_or_ticked_is_told() {
        let entities = json!([{"type": "strikethrough", "offset": 3, "length": 4}]);
        assert_eq!(read(json!({"text": "😀 5100 3900", "entities": entities})).unwrap().text, "😀 ~~5100~~ 3900");
        let poll = json!({"question": "Когда?", "options": [{"text": "В среду", "voter_count": 2}]});
        assert_eq!(read(json!({"poll": poll})).unwrap().text, "[poll: Когда?]\n- В среду (votes: 2)");
        let tasks = json!([{"id": 1, "text": "чай", "completion_date": 5}, {"id": 2, "text": "хлеб"}]);
        let list = json!({"checklist": {"title": "Купить", "tasks": tasks}});
        assert_eq!(read(list.clone()).unwrap().text, "[checklist: Купить]\n- [x] чай\n- [ ] хлеб");
        let reply = read(json!({"text": "какой?", "reply_to_message": list, "reply_to_checklist_task_id": 2}));
        assert_eq!(reply.unwrap().quote.unwrap().text, "хлеб");
    }

    #[test]
    fn a_reply_from_another_chat_brings_its_author_and_its_file() {
        let origin = json!({"type": "channel", "chat": {"id": -8, "title": "Новости"}, "date": 1});
        let other = json!({"origin": origin, "voice": {"file_id": "a", "file_unique_id": "b"}});
        let inbound = read(json!({"text": "о чём?", "date": 60, "external_reply": other})).unwrap();
        assert_eq!(inbound.quote.unwrap().author, "Новости");
        assert_eq!((inbound.attachments[0].kind, inbound.written), (AttachmentKind::Document, time(Some(60))));
    }

    #[test]
    fn a_thread_of_replies_is_no_topic() {
        assert_eq!(read(json!({"text": "a", "message_thread_id": 4})).unwrap().topic, None);
    }

    #[test]
    fn a_place_is_described_and_a_service_message_is_not_passed_on() {
        let place = read(json!({"location": {"latitude": 55.75, "longitude": 37.62}}));
        assert_eq!(place.unwrap().text, "[location: 55.75, 37.62]");
        assert_eq!(read(json!({"pinned_message": {"message_id": 3}})), None);
    }

    #[test]
    fn a_venue_and_a_contact_are_described() {
        let location = json!({"latitude": 55.0, "longitude": 37.62});
        let venue = json!({"title": "Кафе", "address": "Арбат 1", "location": location});
        assert_eq!(
            read(json!({"venue": venue, "location": location})).unwrap().text,
            "[venue: Кафе, Арбат 1, 55.0, 37.62]"
        );
        let contact = json!({"first_name": "Ann", "last_name": "Lee", "phone_number": "+7900"});
        assert_eq!(read(json!({"contact": contact})).unwrap().text, "[contact: Ann, Lee, +7900]");
    }

    #[test]
    fn a_file_needs_no_size_and_no_type() {
        let inbound = read(json!({"voice": {"file_id": "a", "file_unique_id": "b"}})).unwrap();
        let file = &inbound.attachments[0];
        assert_eq!((file.reference.as_str(), file.mime.as_str(), file.size), ("a", "audio/ogg", None));
    }

    #[test]
    fn a_new_kind_of_chat_or_origin_loses_nothing() {
        let club = json!({"id": -8, "type": "club", "title": "Club"});
        let inbound = read(json!({"text": "/stop", "sender_chat": club, "forward_origin": {"type": "new"}})).unwrap();
        assert_eq!((inbound.sender.as_str(), inbound.sender_name.as_str()), ("-8", "Club"));
        assert_eq!(inbound.forwards, [Quote { author: String::new(), text: "/stop".into(), written: None }]);
    }

    #[test]
    fn an_unreadable_update_is_confirmed_and_spares_its_neighbours() {
        let good = json!({"update_id": 5, "message": {"chat": {"id": 1}, "text": "hi"}});
        let batch = translate(&[good, json!({"update_id": 6, "message": 1}), json!({"update_id": 7, "new": {}})], &ME);
        assert_eq!((batch.messages.len(), batch.cursor.as_deref()), (1, Some("8")));
    }
}
