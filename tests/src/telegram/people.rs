//! What people do, as the updates that Telegram makes of it.

use serde_json::{Value, json};

use super::{Api, World};
use crate::messenger::{Place, Shown, Upload, UserSide, Writing, merged};

pub(super) fn username(bot: i64) -> String {
    format!("fake{bot}_bot")
}

pub(super) fn bot_user(id: i64) -> Value {
    json!({"id": id, "is_bot": true, "first_name": "Assistant", "username": username(id)})
}

fn user(id: i64) -> Value {
    json!({"id": id, "is_bot": false, "first_name": "User", "last_name": id.to_string()})
}

fn envelope(id: i64, from: Value, chat: i64, topic: Option<i64>) -> Value {
    let chat = match chat {
        ..0 => json!({"id": chat, "type": "supergroup", "title": "Group"}),
        _ => json!({"id": chat, "type": "private", "first_name": "User"}),
    };
    let message = json!({"message_id": id, "from": from, "chat": chat, "date": chrono::Utc::now().timestamp()});
    merged(message, &topic.map(|topic| json!({"message_thread_id": topic, "is_topic_message": true})).into())
}

pub(super) fn bot_message(shown: &Shown) -> Value {
    let message = envelope(shown.id, bot_user(shown.bot), shown.chat, shown.topic);
    merged(message, &(!shown.text.is_empty()).then(|| json!({"text": shown.text})).into())
}

/// The commands and mentions that Telegram finds in a text.
fn entities(text: &str) -> Vec<Value> {
    let mut offset = 0;
    let entity = |word: &str| {
        let start = offset;
        offset += word.encode_utf16().count() + 1;
        let kind = [('/', "bot_command"), ('@', "mention")].into_iter().find(|(sign, _)| word.starts_with(*sign))?.1;
        let length = word.trim_end_matches([',', ':', '!', '?', '.']).encode_utf16().count();
        Some(json!({"type": kind, "offset": start, "length": length}))
    };
    text.split([' ', '\n']).filter_map(entity).collect()
}

impl World {
    fn store(&mut self, bytes: Vec<u8>) -> Value {
        let id = format!("file_{}", self.files.len());
        let file = json!({"file_id": id, "file_unique_id": id, "file_size": bytes.len()});
        self.files.push(bytes);
        file
    }

    pub(super) fn media(&mut self, upload: Upload) -> Value {
        if upload.photo {
            let thumbnail = merged(self.store(b"thumbnail".into()), &json!({"width": 90, "height": 60}));
            return json!({"photo": [thumbnail, merged(self.store(upload.bytes), &json!({"width": 900, "height": 600}))]});
        }
        let mime = mime_guess::from_path(&upload.name).first_or_octet_stream().to_string();
        json!({"document": merged(self.store(upload.bytes), &json!({"file_name": upload.name, "mime_type": mime}))})
    }

    fn announce(&mut self, bot: i64, kind: &str, payload: Value) {
        let bot = self.bot(bot);
        if bot.allowed.is_empty() || bot.allowed.contains(&kind.into()) {
            bot.queue(kind, payload);
        }
    }
}

impl UserSide for Api {
    fn open(&self, place: Place) {
        self.world.lock().places.extend([(place.chat, None), (place.chat, place.topic)]);
    }

    fn write(&self, place: Place, writing: Writing) -> i64 {
        let world = &mut *self.world.lock();
        let now = chrono::Utc::now().timestamp();
        let text = if writing.mention { format!("@{} {}", username(place.bot), writing.text) } else { writing.text };
        let mut contents: Vec<Value> = writing.files.into_iter().map(|upload| world.media(upload)).collect();
        if writing.voice {
            let voice = merged(world.store(b"OggS".into()), &json!({"duration": 2, "mime_type": "audio/ogg"}));
            contents.push(json!({"voice": voice}));
        }
        let (words, marks) = if contents.is_empty() { ("text", "entities") } else { ("caption", "caption_entities") };
        contents.resize(contents.len().max(1), json!({}));
        if !text.is_empty() {
            contents[0][words] = text.as_str().into();
        }
        if !entities(&text).is_empty() {
            contents[0][marks] = entities(&text).into();
        }
        let ids: Vec<i64> =
            contents.iter().map(|_| writing.edit_of.unwrap_or_else(|| self.record.log.lock().next_id())).collect();
        for (&id, content) in ids.iter().zip(&contents) {
            let mut message = merged(envelope(id, user(place.user), place.chat, place.topic), content);
            if ids.len() > 1 {
                message["media_group_id"] = format!("album{}", ids[0]).into();
            }
            if let Some(quoted) = &writing.reply_to {
                message["reply_to_message"] = bot_message(quoted);
            } else if let Some(topic) = place.topic {
                // In a topic, a message that replies to nothing replies to the topic's creation.
                let created = json!({"forum_topic_created": {"name": "Topic", "icon_color": 7322096}});
                message["reply_to_message"] =
                    merged(envelope(topic, bot_user(place.bot), place.chat, place.topic), &created);
            }
            if let Some(author) = writing.forwarded_from {
                message["forward_origin"] = json!({"type": "user", "date": now, "sender_user": user(author)});
            }
            if writing.edit_of.is_some() {
                message["edit_date"] = now.into();
            }
            let kind = if writing.edit_of.is_some() { "edited_message" } else { "message" };
            world.announce(place.bot, kind, merged(message, &writing.extra));
        }
        ids[0]
    }

    fn press(&self, place: Place, message: &Shown, data: &str) {
        let mut world = self.world.lock();
        let id = format!("query{}", self.record.log.lock().next_id());
        world.open_queries.push(id.clone());
        let query = json!({
            "id": id, "from": user(place.user), "chat_instance": "1", "data": data, "message": bot_message(message),
        });
        world.announce(place.bot, "callback_query", query);
    }
}
