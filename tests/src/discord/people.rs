//! What people do, as the events that Discord makes of it.

use serde_json::{Value, json};

use super::{Api, Channel, World, objects};
use crate::messenger::{Place, Shown, Upload, UserSide, Writing, merged, number};

const IS_VOICE_MESSAGE: u64 = 1 << 13;

impl World {
    fn channel_at(&mut self, place: Place) -> i64 {
        match self.channels.get(&place.chat) {
            Some(_) => place.topic.unwrap_or(place.chat),
            None => self.direct_channel(place.bot, place.chat),
        }
    }

    pub(super) fn message(&mut self, id: i64) -> Option<&mut Value> {
        self.messages.iter_mut().rfind(|message| number(&message["id"]) == Some(id))
    }

    pub(super) fn command(&mut self, place: Place, id: i64, name: &str, words: &str) {
        let command = self.commands.iter().find(|command| command["name"] == name).expect("the menu has that command");
        let options =
            (!words.is_empty()).then(|| json!({"type": 3, "name": command["options"][0]["name"], "value": words}));
        let data = json!({"id": command["id"], "type": 1, "name": name, "options": Vec::from_iter(options)});
        self.interact(place, id, json!({"type": 2, "data": data}));
    }

    fn interact(&mut self, place: Place, id: i64, own: Value) {
        let channel = self.channel_at(place);
        let who = match self.channels[&channel] {
            Channel::Direct { .. } => json!({"user": objects::user(place.user)}),
            _ => json!({"member": self.member(place.user)}),
        };
        let event = json!({"id": id.to_string(), "token": format!("secret-key-{id}"), "application_id": place.bot.to_string(),
            "version": 1, "channel_id": channel.to_string(), "channel": self.channel(channel), "entitlements": [],
            "app_permissions": "0", "authorizing_integration_owners": {}, "attachment_size_limit": 10 << 20});
        self.interactions.push(id.to_string());
        self.dispatch("INTERACTION_CREATE", &merged(merged(event, &who), &own));
    }
}

impl UserSide for Api {
    fn open(&self, place: Place) {
        let mut world = self.world.lock();
        if place.chat != place.user {
            world.channels.insert(place.chat, Channel::Text);
            world.channels.extend(place.topic.map(|thread| (thread, Channel::Thread { parent: place.chat })));
        }
        world.channel_at(place);
    }

    fn write(&self, place: Place, mut writing: Writing) -> i64 {
        let world = &mut *self.world.lock();
        if let Some(id) = writing.edit_of {
            let message = world.message(id).unwrap();
            (message["content"], message["edited_timestamp"]) = (writing.text.into(), objects::now().into());
            let message = message.clone();
            world.dispatch("MESSAGE_UPDATE", &message);
            return id;
        }
        let id = self.record.log.lock().next_id();
        let mut message = objects::message(id, world.channel_at(place), place.user, &writing.text);
        if writing.voice {
            writing.files.push(Upload::document("voice-message.ogg", "OggS"));
            message["flags"] = IS_VOICE_MESSAGE.into();
        }
        message["attachments"] = writing.files.into_iter().map(|file| world.attachment(file)).collect();
        if writing.mention {
            message["content"] = format!("<@{}> {}", place.bot, writing.text).into();
            message["mentions"] = json!([objects::user(place.bot)]);
        }
        if writing.forwarded_from.is_some() {
            let mut copy = message.clone();
            let left_out = ["id", "channel_id", "author", "pinned", "mention_everyone", "tts"];
            copy.as_object_mut().unwrap().retain(|key, _| !left_out.contains(&key.as_str()));
            let reference = json!({"type": 1, "channel_id": "1", "message_id": "1"});
            let forward = json!({"content": "", "attachments": [], "flags": 1 << 14, "message_reference": reference,
                "message_snapshots": [{"message": copy}]});
            message = merged(message, &forward);
        }
        if let Some(quoted) = writing.reply_to {
            message = objects::as_reply(message, world.message(quoted.id).unwrap());
        }
        let message = merged(message, &writing.extra);
        world.dispatch("MESSAGE_CREATE", &message);
        world.messages.push(message);
        id
    }

    fn press(&self, place: Place, message: &Shown, data: &str) {
        let mut world = self.world.lock();
        let id = self.record.log.lock().next_id();
        let press =
            json!({"type": 3, "data": {"component_type": 2, "custom_id": data}, "message": world.message(message.id)});
        world.interact(place, id, press);
    }
}
