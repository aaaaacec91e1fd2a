//! What people do, as the events that Slack makes of it.

use serde_json::{Value, json};

use super::{Api, TEAM, World, channel_id, spell};
use crate::messenger::{Place, Shown, Upload, UserSide, Writing, merged};

/// A message's id is its microseconds.
pub(super) fn new_ts(id: i64) -> String {
    format!("{}.{id:06}", chrono::Utc::now().timestamp())
}

pub(super) fn id_of(ts: &Value) -> Option<i64> {
    ts.as_str()?.split_once('.')?.1.parse().ok()
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

impl World {
    pub(super) fn message(&mut self, id: i64) -> Option<&mut Value> {
        self.messages.iter_mut().map(|(_, message)| message).rfind(|message| id_of(&message["ts"]) == Some(id))
    }

    /// Keeps a new message, in the thread of `first` if there is one, and tells the app.
    pub(super) fn post(&mut self, bot: i64, chat: i64, first: Option<i64>, mut message: Value) -> Value {
        if let Some(first) = first.and_then(|first| self.message(first)) {
            (message["thread_ts"], message["parent_user_id"]) = (first["ts"].clone(), first["user"].clone());
            let mut users = first["reply_users"].as_array().cloned().unwrap_or_default();
            users.extend((!users.contains(&message["user"])).then(|| message["user"].clone()));
            let count = first["reply_count"].as_u64().unwrap_or(0) + 1;
            let thread = json!({"thread_ts": first["ts"], "reply_count": count, "reply_users_count": users.len(),
                "reply_users": users, "latest_reply": message["ts"], "subscribed": false});
            *first = merged(first.take(), &thread);
        }
        self.messages.push((channel_id(bot, chat), message.clone()));
        self.announce(bot, chat, message.clone());
        message
    }

    pub(super) fn announce_edit(&mut self, bot: i64, chat: i64, ts: &str, message: &Value) {
        self.announce(
            bot,
            chat,
            json!({"type": "message", "subtype": "message_changed", "hidden": true, "ts": ts, "message": message}),
        );
    }

    fn announce(&mut self, bot: i64, chat: i64, event: Value) {
        let kind = if chat < 0 { "channel" } else { "im" };
        let place = json!({"channel": channel_id(bot, chat), "channel_type": kind, "event_ts": event["ts"]});
        self.send_event(bot, merged(event, &place));
    }

    pub(super) fn file(&self, index: usize) -> Value {
        let Upload { name, bytes, .. } = &self.files[index];
        let (mime, url) =
            (mime_guess::from_path(name).first_or_octet_stream(), format!("{}/files-pri/{index}", self.url));
        json!({"id": format!("F{index:09}"), "name": name, "mimetype": mime.as_ref(), "size": bytes.len(), "url_private": url,
            "url_private_download": url})
    }

    fn keep(&mut self, file: Upload) -> Value {
        self.files.push(file);
        self.file(self.files.len() - 1)
    }

    pub(super) fn command(&mut self, place: Place, id: i64, words: &str) {
        let payload = json!({"command": "/llmagent", "text": escape(words), "team_id": TEAM, "user_id": spell(place.user),
            "user_name": format!("user{}", place.user), "channel_id": channel_id(place.bot, place.chat), "trigger_id": new_ts(id)});
        self.send(place.bot, "slash_commands", payload);
    }
}

impl UserSide for Api {
    fn open(&self, place: Place) {
        let chats = &mut self.world.lock().chats;
        chats.extend(Some((place.bot, place.chat)).filter(|chat| !chats.contains(chat)));
    }

    fn write(&self, place: Place, writing: Writing) -> i64 {
        let world = &mut *self.world.lock();
        let id = self.record.log.lock().next_id();
        let (ts, user, text) = (new_ts(id), spell(place.user), escape(&writing.text));
        if let Some(edited) = writing.edit_of {
            let message = world.message(edited).unwrap();
            (message["text"], message["edited"]) = (text.into(), json!({"user": user, "ts": ts}));
            let message = message.clone();
            world.announce_edit(place.bot, place.chat, &ts, &message);
            return edited;
        }
        let text = if writing.mention { format!("<@{}> {text}", spell(place.bot)) } else { text };
        let mut message = json!({"type": "message", "user": user, "team": TEAM, "ts": ts, "text": text});
        let mut files: Vec<_> = writing.files.into_iter().map(|file| world.keep(file)).collect();
        if writing.voice {
            files.push(merged(
                world.keep(Upload::document("audio_message.m4a", "sound")),
                &json!({"subtype": "slack_audio"}),
            ));
        }
        if let Some(author) = writing.forwarded_from {
            let shared = json!({"id": 1, "is_share": true, "is_msg_unfurl": true, "author_id": spell(author), "ts": ts,
                "author_name": format!("User {author}"), "text": text, "files": files});
            message = merged(message, &json!({"text": "", "attachments": [shared]}));
        } else if !files.is_empty() {
            message = merged(message, &json!({"subtype": "file_share", "files": files}));
        }
        let first = place.topic.or(writing.reply_to.map(|quoted| quoted.id));
        world.post(place.bot, place.chat, first, merged(message, &writing.extra));
        id
    }

    fn press(&self, place: Place, message: &Shown, data: &str) {
        let mut world = self.world.lock();
        let action = json!({"type": "button", "value": data, "action_ts": new_ts(self.record.log.lock().next_id())});
        let payload = json!({"type": "block_actions", "user": {"id": spell(place.user)}, "team": {"id": TEAM},
            "channel": {"id": channel_id(place.bot, place.chat)}, "message": world.message(message.id), "actions": [action]});
        world.send(place.bot, "interactive", payload);
    }

    fn spell(&self, id: i64) -> String {
        spell(id)
    }
}
