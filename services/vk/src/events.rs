//! From VK's events to the core's messages.

use channel::{Batch, Press};
use domain::{
    Time,
    inbound::{Attachment, AttachmentKind, Inbound, Peer, PeerKind, Quote},
};
use serde_json::Value;

/// VK forwards at most 100 messages at once, but each may hold as many again.
const MAX_FORWARDS: usize = 200;
/// Each kind of attachment that has no file for a bot, with the fields that tell what it is.
const DESCRIBED: &[(&str, &[&str])] = &[
    ("sticker", &[]),
    ("gift", &[]),
    ("poll", &["/question"]),
    ("audio", &["/artist", "/title"]),
    ("market", &["/title", "/price/text", "/description"]),
    ("article", &["/title", "/subtitle", "/url"]),
];

pub(crate) fn is_group(peer: i64) -> bool {
    peer > 2_000_000_000
}

pub(crate) fn translate(events: &[Value], community: u64) -> Batch {
    let mut batch = Batch::default();
    for event in events {
        let object = &event["object"];
        let message = object.get("message").unwrap_or(object);
        match text(&event["type"]) {
            "message_new" => batch.messages.extend(inbound(message, community)),
            "message_edit" => {
                let id = format!("{community}:edit:{}", text(&event["event_id"]));
                batch.messages.extend(inbound(message, community).map(|first| Inbound { id, edited: true, ..first }));
            }
            "message_event" => press(object, community, &mut batch),
            kind => tracing::debug!(kind, "skipped an event"),
        }
    }
    batch
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn name(id: &Value) -> String {
    match id.as_i64().unwrap_or(0) {
        community @ ..0 => format!("club{}", community.unsigned_abs()),
        user => format!("id{user}"),
    }
}

/// `None` for what a community wrote, this one included.
fn origin(peer: &Value, sender: &Value) -> Option<Inbound> {
    let kind = if is_group(peer.as_i64()?) { PeerKind::Group } else { PeerKind::Direct };
    let user = sender.as_i64().filter(|&id| id > 0)?;
    let chat = Peer { kind, id: peer.to_string() };
    Some(Inbound { chat, sender: user.to_string(), sender_name: name(sender), ..Inbound::default() })
}

/// The schema gives a payload as JSON text, and events have it as an object.
fn command(payload: &Value) -> Option<String> {
    let parsed = payload.as_str().and_then(|text| serde_json::from_str::<Value>(text).ok());
    Some(parsed.as_ref().unwrap_or(payload)["command"].as_str()?.to_owned())
}

fn press(event: &Value, community: u64, batch: &mut Batch) {
    let Some(origin) = origin(&event["peer_id"], &event["user_id"]) else { return };
    let Some(command) = command(&event["payload"]) else { return };
    let id = text(&event["event_id"]);
    let message = event["conversation_message_id"].as_i64().map(|id| id.to_string());
    batch.presses.push(Press { id: id.into(), chat: origin.chat.id.clone(), sender: origin.sender.clone(), message });
    batch.messages.push(Inbound { id: format!("{community}:press:{id}"), text: command, mentioned: true, ..origin });
}

fn inbound(message: &Value, community: u64) -> Option<Inbound> {
    let origin = origin(&message["peer_id"], &message["from_id"]).filter(|_| message["out"] != 1)?;
    // In a group chat the message's own id may be zero.
    let number = message["conversation_message_id"].to_string();
    let mut inbound =
        Inbound { id: format!("{community}:{}:{number}", origin.chat.id), message_id: Some(number), ..origin };
    inbound.written = time(&message["update_time"]).or(time(&message["date"]));
    (inbound.text, inbound.mentioned) = address(&content(message), community);
    if command(&message["payload"]).is_some_and(|command| command == "start") {
        inbound.text = "/start".into();
    }
    gather(message, &mut inbound);
    if let Some(replied) = message.get("reply_message") {
        inbound.quote = Some(quote(replied));
        inbound.mentioned |= replied["from_id"].as_i64().is_some_and(|id| id < 0 && id.unsigned_abs() == community);
        inbound
            .attachments
            .extend(list(&replied["attachments"]).iter().filter_map(attachment).filter_map(Attachment::quoted));
    }
    let is_empty = inbound.text.is_empty() && inbound.attachments.is_empty() && inbound.forwards.is_empty();
    (!is_empty).then_some(inbound)
}

fn quote(message: &Value) -> Quote {
    Quote { author: name(&message["from_id"]), text: content(message), written: time(&message["date"]) }
}

fn time(seconds: &Value) -> Option<Time> {
    Time::from_timestamp(seconds.as_i64().filter(|seconds| *seconds > 0)?, 0)
}

/// Takes the files of a message, and the messages and posts that it forwards with theirs.
fn gather(message: &Value, inbound: &mut Inbound) {
    let attachments = list(&message["attachments"]);
    inbound.attachments.extend(attachments.iter().filter_map(attachment));
    let posts = attachments.iter().filter_map(|attachment| attachment.get("wall").or(attachment.get("wall_reply")));
    for forwarded in list(&message["fwd_messages"]).iter().chain(posts).chain(list(&message["copy_history"])) {
        if inbound.forwards.len() >= MAX_FORWARDS {
            inbound.forwards.truncate(MAX_FORWARDS);
            return inbound.forwards.push(Quote { text: "[more messages left out]".into(), ..Quote::default() });
        }
        inbound.forwards.push(quote(forwarded));
        gather(forwarded, inbound);
    }
}

/// The text without the community's name at its start, and whether it names the community.
fn address(text: &str, community: u64) -> (String, bool) {
    let Some(at) = ["club", "public"].iter().find_map(|kind| text.find(&format!("[{kind}{community}|"))) else {
        return (text.into(), false);
    };
    let rest = text.split_once(']').map_or("", |(_, rest)| rest.trim_start_matches([',', ':']).trim_start());
    (if at == 0 && !rest.is_empty() { rest } else { text }.into(), true)
}

/// The text, and a line for each thing that has no file.
fn content(message: &Value) -> String {
    let words = text(&message["text"]);
    let mut lines = vec![words.to_owned()];
    lines.extend(list(&message["attachments"]).iter().filter_map(|attachment| describe(attachment, words)));
    lines.extend((message["is_cropped"] == true).then(|| "[VK has left out some of its attachments]".into()));
    let place = message["geo"].get("coordinates");
    lines.extend(place.map(|place| format!("[location: {}, {}]", place["latitude"], place["longitude"])));
    lines.extend(message["geo"]["place"]["title"].as_str().map(|title| format!("[place: {title}]")));
    lines.join("\n").trim_start_matches('\n').into()
}

fn describe(attachment: &Value, words: &str) -> Option<String> {
    let kind = text(&attachment["type"]);
    let body = &attachment[kind];
    if kind == "link" {
        return Some(text(&body["url"])).filter(|url| !words.contains(url)).map(Into::into);
    }
    let (_, fields) = DESCRIBED.iter().find(|(described, _)| *described == kind)?;
    let details: Vec<_> =
        fields.iter().filter_map(|field| body.pointer(field)?.as_str()).filter(|it| !it.is_empty()).collect();
    let answers = list(&body["answers"])
        .iter()
        .map(|it| format!("\n- {} (votes: {})", text(&it["text"]), it["votes"].as_u64().unwrap_or(0)));
    let colon = if details.is_empty() { "" } else { ": " };
    Some(format!("[{kind}{colon}{}]{}", details.join(", "), answers.collect::<String>()))
}

fn attachment(attachment: &Value) -> Option<Attachment> {
    let label = text(&attachment["type"]);
    let body = &attachment[label];
    let (kind, name, url) = match label {
        "link" | "wall" | "wall_reply" => return None,
        _ if DESCRIBED.iter().any(|(described, _)| *described == label) => return None,
        "graffiti" => (AttachmentKind::Photo, "graffiti.png".into(), text(&body["url"])),
        "photo" => {
            let largest = list(&body["sizes"]).iter().max_by_key(|size| size["width"].as_u64());
            (AttachmentKind::Photo, "photo.jpg".into(), text(&largest.unwrap_or(&body["orig_photo"])["url"]))
        }
        "doc" => {
            let title = text(&body["title"]);
            let extension = format!(".{}", text(&body["ext"]));
            let named = extension == "." || title.to_lowercase().ends_with(&extension.to_lowercase());
            (AttachmentKind::Document, format!("{title}{}", if named { "" } else { &extension }), text(&body["url"]))
        }
        "audio_message" => (AttachmentKind::Voice, "voice.ogg".into(), text(&body["link_ogg"])),
        "video" => (AttachmentKind::Video, "video.mp4".into(), ""),
        _ => (AttachmentKind::Other, label.into(), ""),
    };
    let mime = mime_guess::from_path(&name).first_or_octet_stream().to_string();
    Some(Attachment { kind, name, mime, size: body["size"].as_u64(), reference: url.into(), stored: None })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(kind: &str, mut message: Value) -> Option<Inbound> {
        (message["peer_id"], message["conversation_message_id"]) = (json!(2_000_000_001), json!(4));
        translate(&[json!({"type": kind, "event_id": "e", "object": {"message": message}})], 123).messages.pop()
    }

    #[test]
    fn the_communitys_name_is_recognised_and_taken_off() {
        assert_eq!(address("[club123|@bot], привет", 123), ("привет".into(), true));
        assert_eq!(address("эй, [club123|бот]", 123), ("эй, [club123|бот]".into(), true));
        assert_eq!(address("[club1234|другой] привет", 123), ("[club1234|другой] привет".into(), false));
    }

    #[test]
    fn the_bots_own_edits_and_service_messages_are_not_passed_on() {
        assert_eq!(read("message_edit", json!({"from_id": -123, "text": "preview"})), None);
        assert_eq!(
            read("message_new", json!({"from_id": 5, "text": "", "action": {"type": "chat_pin_message"}})),
            None
        );
    }

    #[test]
    fn a_poll_and_goods_are_described_and_an_unknown_attachment_is_named() {
        let poll =
            json!({"type": "poll", "poll": {"question": "Когда?", "answers": [{"text": "В среду", "votes": 2}]}});
        let goods = json!({"type": "market", "market": {"title": "Чай", "price": {"text": "300 ₽"}}});
        let attachments = json!([poll, goods, {"type": "podcasts"}]);
        let inbound = read("message_new", json!({"from_id": 5, "date": 60, "attachments": attachments})).unwrap();
        assert_eq!(inbound.text, "[poll: Когда?]\n- В среду (votes: 2)\n[market: Чай, 300 ₽]");
        assert_eq!((&*inbound.attachments[0].name, inbound.written), ("podcasts", time(&json!(60))));
    }

    #[test]
    fn the_start_button_is_the_start_command() {
        let pressed = json!({"from_id": 5, "text": "Начать", "payload": r#"{"command":"start"}"#});
        assert_eq!(read("message_new", pressed).unwrap().text, "/start");
    }

    #[test]
    fn nested_forwards_and_posts_are_flattened_with_their_files() {
        let document = json!({"type": "doc", "doc": {"title": "отчёт", "ext": "pdf", "url": "https://example.org/1"}});
        let inner = json!({"from_id": 7, "text": "inner", "attachments": [document]});
        let post = json!({"type": "wall", "wall": {"from_id": -9, "text": "post"}});
        let forwards = json!([{"from_id": 6, "text": "outer", "fwd_messages": [inner]}]);
        let inbound =
            read("message_new", json!({"from_id": 5, "fwd_messages": forwards, "attachments": [post]})).unwrap();
        let quotes: Vec<_> = inbound.forwards.iter().map(|quote| (&*quote.author, &*quote.text)).collect();
        assert_eq!(quotes, [("id6", "outer"), ("id7", "inner"), ("club9", "post")]);
        assert_eq!((&*inbound.attachments[0].name, &*inbound.attachments[0].mime), ("отчёт.pdf", "application/pdf"));
    }
}
