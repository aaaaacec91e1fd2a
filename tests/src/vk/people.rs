//! What people do, as the events that VK makes of it.

use serde_json::{Value, json};

use super::{Api, World};
use crate::messenger::{Place, Shown, Upload, UserSide, Writing, merged};

/// In a group chat a message's own id is zero, and only its number in the conversation tells it apart.
fn message(number: i64, from: i64, peer: i64, text: &str) -> Value {
    json!({
        "id": if peer > 2_000_000_000 { 0 } else { number + 9000 },
        "conversation_message_id": number,
        "date": chrono::Utc::now().timestamp(),
        "from_id": from,
        "peer_id": peer,
        "text": text,
    })
}

pub(super) fn whole_message(number: i64, from: i64, peer: i64, text: &str) -> Value {
    merged(message(number, from, peer, text), &json!({"out": u8::from(from < 0), "version": number}))
}

pub(super) fn dialog(last: &Value) -> Value {
    let kind = if last["peer_id"].as_i64() > Some(2_000_000_000) { "chat" } else { "user" };
    let conversation = json!({
        "peer": {"id": last["peer_id"], "type": kind}, "in_read": 0, "out_read": 0, "version": 1,
        "last_message_id": last["id"], "last_conversation_message_id": last["conversation_message_id"],
    });
    json!({"conversation": conversation, "last_message": last})
}

impl World {
    /// A stored file as a photo or a document.
    pub(super) fn describe(&self, index: usize, owner: i64) -> Value {
        let file = &self.files[index];
        let url = format!("{}/files/{index}", self.url);
        let details = if file.photo {
            let thumbnail = json!({"type": "s", "width": 75, "height": 50, "url": format!("{}/files/x", self.url)});
            let sizes = json!([{"type": "y", "width": 807, "height": 538, "url": url}, thumbnail]);
            json!({"album_id": -3, "has_tags": false, "sizes": sizes})
        } else {
            let extension = file.name.rsplit_once('.').map_or("", |(_, extension)| extension);
            json!({"title": file.name, "ext": extension, "size": file.bytes.len(), "type": 1, "url": url})
        };
        merged(json!({"id": index, "owner_id": owner, "date": 1}), &details)
    }

    fn attach(&mut self, file: Upload, owner: i64) -> Value {
        let kind = if file.photo { "photo" } else { "doc" };
        self.files.push(file);
        json!({"type": kind, kind: self.describe(self.files.len() - 1, owner)})
    }
}

impl UserSide for Api {
    fn open(&self, place: Place) {
        assert!(place.topic.is_none(), "VK has no topics");
        self.world.lock().chats.push(place.chat);
    }

    fn write(&self, Place { bot, chat, user, .. }: Place, writing: Writing) -> i64 {
        let world = &mut *self.world.lock();
        let number = writing.edit_of.unwrap_or_else(|| self.record.log.lock().next_id());
        let text = if writing.mention { format!("[club{bot}|@assistant] {}", writing.text) } else { writing.text };
        let mut written = whole_message(number, user, chat, &text);
        let mut attachments: Vec<_> = writing.files.into_iter().map(|file| world.attach(file, user)).collect();
        if writing.voice {
            let link = world.attach(Upload::document("voice.ogg", "OggS"), user)["doc"]["url"].clone();
            let note =
                json!({"id": 1, "owner_id": user, "duration": 2, "waveform": [], "link_ogg": link, "link_mp3": link});
            attachments.push(json!({"type": "audio_message", "audio_message": note}));
        }
        written["attachments"] = attachments.into();
        if let Some(quoted) = &writing.reply_to {
            written["reply_message"] = message(quoted.id, -bot, chat, &quoted.text);
        }
        if let Some(author) = writing.forwarded_from {
            (written["text"], written["fwd_messages"]) = (json!(""), json!([message(1, author, author, &text)]));
        }
        let written = merged(written, &writing.extra);
        let client = json!({"button_actions": ["text", "callback"], "keyboard": true, "inline_keyboard": true});
        match writing.edit_of {
            Some(_) => world.community(bot).queue(bot, "message_edit", written),
            None => world.community(bot).queue(bot, "message_new", json!({"message": written, "client_info": client})),
        }
        number
    }

    fn press(&self, Place { bot, chat, user, .. }: Place, message: &Shown, data: &str) {
        let mut world = self.world.lock();
        let id = format!("press{}", self.record.log.lock().next_id());
        world.open_presses.push(id.clone());
        let payload: Value = data.parse().unwrap();
        let event = json!({
            "user_id": user, "peer_id": chat, "event_id": id, "payload": payload, "conversation_message_id": message.id,
        });
        world.community(bot).queue(bot, "message_event", event);
    }
}
