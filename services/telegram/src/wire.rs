//! The part of an update that is read here.
//!
//! teloxide's own types turn a message with one unknown entity or button into an empty one. These have no closed
//! lists and no required field, so whatever Telegram adds, the text gets through.

use serde::Deserialize;
use serde_json::{Map, Value};

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Update {
    pub(crate) update_id: i64,
    pub(crate) message: Option<Message>,
    pub(crate) edited_message: Option<Message>,
    pub(crate) callback_query: Option<CallbackQuery>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct CallbackQuery {
    pub(crate) id: String,
    pub(crate) from: Party,
    pub(crate) message: Option<Message>,
    pub(crate) data: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Message {
    pub(crate) message_id: i64,
    pub(crate) message_thread_id: Option<i64>,
    pub(crate) is_topic_message: bool,
    pub(crate) from: Party,
    pub(crate) sender_chat: Option<Party>,
    pub(crate) chat: Party,
    pub(crate) text: String,
    pub(crate) entities: Vec<Entity>,
    pub(crate) caption: String,
    pub(crate) caption_entities: Vec<Entity>,
    pub(crate) reply_to_message: Option<Box<Message>>,
    pub(crate) forward_origin: Option<Origin>,
    pub(crate) media_group_id: Option<String>,
    pub(crate) migrate_from_chat_id: Option<i64>,
    /// Files, places, contacts and the like.
    #[serde(flatten)]
    pub(crate) rest: Map<String, Value>,
}

/// A user or a chat.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Party {
    pub(crate) id: i64,
    pub(crate) first_name: String,
    pub(crate) last_name: String,
    pub(crate) title: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Entity {
    pub(crate) offset: usize,
    pub(crate) length: usize,
    pub(crate) url: Option<String>,
    pub(crate) user: Option<Party>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Origin {
    pub(crate) sender_user: Option<Party>,
    pub(crate) sender_chat: Option<Party>,
    pub(crate) chat: Option<Party>,
    pub(crate) sender_user_name: String,
}

impl Party {
    pub(crate) fn name(&self) -> String {
        format!("{}{} {}", self.title, self.first_name, self.last_name).trim().to_owned()
    }
}

impl Origin {
    pub(crate) fn author(&self) -> String {
        let party = [&self.sender_user, &self.sender_chat, &self.chat].into_iter().flatten().next();
        party.map_or_else(|| self.sender_user_name.clone(), Party::name)
    }
}

impl Message {
    /// An anonymous admin or a channel writes as a chat.
    pub(crate) fn author(&self) -> &Party {
        self.sender_chat.as_ref().unwrap_or(&self.from)
    }

    pub(crate) fn field(&self, name: &str) -> &Value {
        self.rest.get(name).unwrap_or(&Value::Null)
    }
}
