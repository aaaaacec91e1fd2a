//! One person's view of one chat, the same in every fake messenger.

use std::sync::Arc;

use serde_json::Value;

use super::{Log, Record, Shown};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Upload {
    pub name: String,
    pub bytes: Vec<u8>,
    /// Sent as a picture, not as a document.
    pub photo: bool,
}

impl Upload {
    pub fn document(name: &str, bytes: impl Into<Vec<u8>>) -> Self {
        Self { name: name.into(), bytes: bytes.into(), photo: false }
    }

    pub fn photo(bytes: impl Into<Vec<u8>>) -> Self {
        Self { name: "photo.jpg".into(), bytes: bytes.into(), photo: true }
    }
}

/// Everything that a person can put in a message.
#[derive(Clone, Debug, Default)]
pub struct Writing {
    pub text: String,
    /// Several make an album.
    pub files: Vec<Upload>,
    pub voice: bool,
    /// The text begins with the bot's name.
    pub mention: bool,
    pub reply_to: Option<Shown>,
    /// The text was written by the user with this id.
    pub forwarded_from: Option<i64>,
    /// The id of the message that gets this text.
    pub edit_of: Option<i64>,
    /// More fields for the messenger's message object.
    pub extra: Value,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Place {
    pub(crate) bot: i64,
    pub(crate) chat: i64,
    pub(crate) topic: Option<i64>,
    pub(crate) user: i64,
}

pub(crate) trait UserSide: Send + Sync {
    fn open(&self, place: Place);
    fn write(&self, place: Place, writing: Writing) -> i64;
    fn press(&self, place: Place, message: &Shown, data: &str);

    /// A user's or a chat's id, as the messenger writes it.
    fn spell(&self, id: i64) -> String {
        id.to_string()
    }
}

/// Handles of one chat share what has been read, so make one whenever it is handy.
#[derive(Clone)]
pub struct Chat {
    record: Arc<Record>,
    side: Arc<dyn UserSide>,
    place: Place,
}

impl Chat {
    pub(crate) fn open(record: Arc<Record>, side: Arc<dyn UserSide>, place: Place) -> Self {
        side.open(place);
        Self { record, side, place }
    }

    pub fn id(&self) -> i64 {
        self.place.chat
    }

    /// As in an address.
    pub fn peer(&self) -> String {
        self.side.spell(self.place.chat)
    }

    /// The id of the person whose view this is.
    pub fn sender(&self) -> String {
        self.side.spell(self.place.user)
    }

    /// The same group, as another member.
    pub fn member(&self, user: i64) -> Self {
        Self { place: Place { user, ..self.place }, ..self.clone() }
    }

    pub fn topic(&self, topic: i64) -> Self {
        Self::open(self.record.clone(), self.side.clone(), Place { topic: Some(topic), ..self.place })
    }

    /// Returns the message's id.
    pub fn sends(&self, writing: Writing) -> i64 {
        let id = self.side.write(self.place, writing);
        self.record.changed.send_replace(());
        id
    }

    pub fn writes(&self, text: &str) -> i64 {
        self.sends(Writing { text: text.into(), ..Writing::default() })
    }

    /// Writes to the bot by its name, as one does in a group.
    pub fn mentions(&self, text: &str) -> i64 {
        self.sends(Writing { text: text.into(), mention: true, ..Writing::default() })
    }

    pub fn replies_to(&self, message: &Shown, text: &str) -> i64 {
        self.sends(Writing { text: text.into(), reply_to: Some(message.clone()), ..Writing::default() })
    }

    pub fn edits(&self, id: i64, text: &str) {
        self.sends(Writing { text: text.into(), edit_of: Some(id), ..Writing::default() });
    }

    pub fn sends_files(&self, caption: &str, files: impl Into<Vec<Upload>>) -> i64 {
        self.sends(Writing { text: caption.into(), files: files.into(), ..Writing::default() })
    }

    /// Presses the first button whose label or data holds `words`.
    pub fn presses(&self, message: &Shown, words: &str) {
        let button = message.buttons.iter().find(|(label, data)| label.contains(words) || data.contains(words));
        let Some((_, data)) = button else { panic!("no button says {words}: {:?}", message.buttons) };
        self.side.press(self.place, message, data);
        self.record.changed.send_replace(());
    }

    pub fn blocks_the_bot(&self) {
        self.record.change(|log| log.blocked.push((self.place.bot, self.place.chat)));
    }

    /// Writes, and returns the next reply's text.
    pub async fn asks(&self, text: &str) -> String {
        self.writes(text);
        self.next_reply().await
    }

    pub async fn next_reply(&self) -> String {
        self.next_message().await.text
    }

    /// The oldest finished message that has not been read yet. Previews do not count.
    pub async fn next_message(&self) -> Shown {
        let unread = |log: &mut Log| {
            let message = log.shown.iter_mut().find(|shown| self.holds(shown) && !shown.read && !shown.is_preview())?;
            message.read = true;
            Some(message.clone())
        };
        self.record.until(&format!("a reply in chat {}", self.place.chat), unread).await
    }

    /// The bot's messages that the chat shows now, previews included.
    pub fn shown(&self) -> Vec<Shown> {
        self.visible(&self.record.log.lock())
    }

    pub fn texts(&self) -> Vec<String> {
        self.shown().into_iter().map(|shown| shown.text).collect()
    }

    /// Waits until what the chat shows meets a condition.
    pub async fn until(&self, what: &str, condition: impl Fn(&[Shown]) -> bool) -> Vec<Shown> {
        self.record.until(what, |log| Some(self.visible(log)).filter(|shown| condition(shown))).await
    }

    /// Waits for any message, read or not, finished or not, that holds `words`.
    pub async fn sees(&self, words: &str) -> Shown {
        self.record.until(words, |log| self.visible(log).into_iter().find(|shown| shown.text.contains(words))).await
    }

    fn visible(&self, log: &Log) -> Vec<Shown> {
        log.shown.iter().filter(|shown| self.holds(shown)).cloned().collect()
    }

    fn holds(&self, shown: &Shown) -> bool {
        !shown.deleted && (shown.bot, shown.chat, shown.topic) == (self.place.bot, self.place.chat, self.place.topic)
    }
}
