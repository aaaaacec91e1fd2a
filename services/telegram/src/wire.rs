//! The part of an update that is read here.
//!
//! A part is read by teloxide's type unless that type holds a closed list: of entities, buttons, chats or origins.
//! One new item in such a list would lose the message or leave it empty, so those parts are declared here.

use serde::Deserialize;
use serde_json::{Map, Value};
use teloxide::types::{CallbackQueryId, ChatId, Contact, FileMeta, Location, ThreadId, UpdateId, User, Venue};

#[derive(Deserialize)]
pub(crate) struct Update {
    pub(crate) update_id: UpdateId,
    pub(crate) message: Option<Message>,
    pub(crate) edited_message: Option<Message>,
    pub(crate) callback_query: Option<CallbackQuery>,
}

#[derive(Deserialize)]
pub(crate) struct CallbackQuery {
    pub(crate) id: CallbackQueryId,
    pub(crate) from: User,
    pub(crate) message: Option<Message>,
    #[serde(default)]
    pub(crate) data: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Message {
    pub(crate) message_id: i64,
    pub(crate) date: Option<i64>,
    pub(crate) edit_date: Option<i64>,
    pub(crate) message_thread_id: Option<ThreadId>,
    pub(crate) is_topic_message: bool,
    pub(crate) from: Option<User>,
    pub(crate) sender_chat: Option<Chat>,
    pub(crate) chat: Chat,
    pub(crate) text: String,
    pub(crate) entities: Vec<Entity>,
    pub(crate) caption: String,
    pub(crate) caption_entities: Vec<Entity>,
    pub(crate) reply_to_message: Option<Box<Message>>,
    /// A message of another chat or topic. It has no text, and its `origin` in place of a sender.
    pub(crate) external_reply: Option<Box<Message>>,
    #[serde(alias = "origin")]
    pub(crate) forward_origin: Option<Origin>,
    pub(crate) media_group_id: Option<String>,
    pub(crate) migrate_from_chat_id: Option<ChatId>,
    pub(crate) venue: Option<Venue>,
    pub(crate) location: Option<Location>,
    pub(crate) contact: Option<Contact>,
    /// Files, stickers, polls and the like.
    #[serde(flatten)]
    pub(crate) rest: Map<String, Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Chat {
    pub(crate) id: i64,
    title: String,
    first_name: String,
    last_name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Entity {
    #[serde(rename = "type")]
    pub(crate) kind: String,
    pub(crate) offset: usize,
    pub(crate) length: usize,
    pub(crate) url: Option<String>,
    pub(crate) user: Option<User>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Origin {
    pub(crate) date: Option<i64>,
    sender_user: Option<User>,
    sender_chat: Option<Chat>,
    chat: Option<Chat>,
    sender_user_name: String,
}

/// A file of any kind. teloxide's type for each kind refuses a MIME type that is malformed, and most a missing one.
#[derive(Deserialize)]
pub(crate) struct File {
    #[serde(flatten)]
    pub(crate) meta: FileMeta,
    pub(crate) file_name: Option<String>,
    pub(crate) mime_type: Option<String>,
}

/// A user, or a chat that writes as one.
#[derive(Default)]
pub(crate) struct Author {
    pub(crate) id: String,
    pub(crate) name: String,
}

impl From<&User> for Author {
    fn from(user: &User) -> Self {
        Self { id: user.id.to_string(), name: user.full_name().trim().into() }
    }
}

impl From<&Chat> for Author {
    fn from(Chat { id, title, first_name, last_name }: &Chat) -> Self {
        Self { id: id.to_string(), name: format!("{title}{first_name} {last_name}").trim().into() }
    }
}

impl Origin {
    pub(crate) fn author(&self) -> String {
        let chat = || self.sender_chat.as_ref().or(self.chat.as_ref()).map(Author::from);
        let author = self.sender_user.as_ref().map(Author::from).or_else(chat);
        author.map_or_else(|| self.sender_user_name.clone(), |author| author.name)
    }
}

impl Message {
    /// An anonymous admin or a channel writes as a chat.
    pub(crate) fn author(&self) -> Author {
        self.sender_chat.as_ref().map(Author::from).or_else(|| self.from.as_ref().map(Author::from)).unwrap_or_default()
    }

    pub(crate) fn field(&self, name: &str) -> &Value {
        self.rest.get(name).unwrap_or(&Value::Null)
    }
}

impl File {
    /// teloxide reads a missing size as the largest number.
    pub(crate) fn size(&self) -> Option<u64> {
        (self.meta.size != u32::MAX).then_some(self.meta.size.into())
    }
}
