//! What a messenger must be able to do.

use std::time::Duration;

use async_trait::async_trait;
use bus::{channels::Check, slices};
use domain::{
    Address,
    inbound::{Attachment, Inbound},
    outbound::Button,
    settings::Language,
};

use crate::markdown::Styled;

/// One account of a messenger. Each method is one attempt, within a time limit of its own.
#[async_trait]
pub trait Messenger: Send + Sync {
    fn manners(&self) -> Manners;

    /// The bot or community. It is no secret, and it stays when a token is renewed.
    fn identity(&self) -> String;

    /// Waits up to `wait` for what came after `cursor`. Passing a cursor confirms everything before it.
    async fn poll(&self, cursor: Option<&str>, wait: Duration) -> Result<Batch, Failure>;

    /// Returns the new message's id.
    async fn send(&self, to: &Address, message: Outgoing<'_>) -> Result<String, Failure>;

    /// `key` is as in [`Outgoing`].
    async fn send_file(&self, to: &Address, file: Upload<'_>, key: &str) -> Result<(), Failure>;

    /// An edit that changes nothing succeeds.
    async fn edit(&self, to: &Address, id: &str, text: &Styled) -> Result<(), Failure>;

    async fn delete(&self, to: &Address, id: &str) -> Result<(), Failure>;

    async fn show_typing(&self, to: &Address) -> Result<(), Failure>;

    /// Stops the button's spinner.
    async fn answer_press(&self, press: &Press) -> Result<(), Failure>;

    async fn remove_buttons(&self, press: &Press) -> Result<(), Failure>;

    async fn download(&self, attachment: &Attachment) -> Result<Vec<u8>, Failure>;

    /// Tells the messenger what it keeps about the bot, such as the command menu. Polling does not wait for this.
    async fn introduce(&self, _config: &slices::Channel) -> Result<(), Failure> {
        Ok(())
    }

    /// Checks the account with calls that change nothing.
    async fn probe(&self, owners: &[String]) -> Vec<Check>;
}

#[derive(Clone, Copy, Debug)]
pub struct Manners {
    pub long_poll: Duration,
    /// Whether the cursor must be stored here, because the messenger does not remember what was confirmed.
    pub store_cursor: bool,
    /// Whether it has a fixed-width style, in which a table can be laid out.
    pub monospace: bool,
    /// The gap between messages or edits that a direct chat bears for long.
    pub direct_pace: Duration,
    pub group_pace: Duration,
    pub is_group: fn(peer: &str) -> bool,
}

impl Manners {
    pub(crate) fn pace(&self, to: &Address) -> Duration {
        if (self.is_group)(&to.peer) { self.group_pace } else { self.direct_pace }
    }
}

#[derive(Debug, Default)]
pub struct Batch {
    /// Their `account` is filled in later.
    pub messages: Vec<Inbound>,
    /// Each also has its message in `messages`.
    pub presses: Vec<Press>,
    /// For the next poll, once the messages are stored.
    pub cursor: Option<String>,
    /// The poll only renewed its session, which does not show that messages can come in.
    pub only_renewed: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Press {
    /// The messenger's id of the press.
    pub id: String,
    pub chat: String,
    pub sender: String,
    /// The message that bears the button.
    pub message: Option<String>,
}

#[derive(Clone, Copy)]
pub struct Outgoing<'a> {
    /// Fits in one message.
    pub text: &'a Styled,
    pub buttons: &'a [Button],
    pub reply_to: Option<&'a str>,
    /// The same in every attempt to send this message, for a messenger that can ignore a repeat.
    pub key: &'a str,
    /// With no notification.
    pub silent: bool,
}

#[derive(Clone, Copy)]
pub struct Upload<'a> {
    pub name: &'a str,
    pub bytes: &'a [u8],
    /// Shown as a picture, not attached as a document.
    pub picture: bool,
}

/// Named by what the caller does next. No text here holds a secret or dialogue.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Failure {
    #[error("the messenger asks to wait {} s", .0.as_secs())]
    Flood(Duration),
    /// The call certainly had no effect.
    #[error("{0}")]
    Unreachable(String),
    /// The call may have had its effect.
    #[error("{0}")]
    Unknown(String),
    /// Nothing works until the operator mends the token or the account's settings.
    #[error("{0}")]
    Denied(String),
    /// Somebody else takes this account's messages.
    #[error("{0}")]
    Conflict(String),
    #[error("the messenger refuses the formatting")]
    Styles,
    #[error("the messenger refuses the buttons")]
    Buttons,
    #[error("the file is larger than {mib} MiB")]
    TooLarge { mib: u64 },
    /// This call will never work.
    #[error("{0}")]
    Refused(String),
}

impl Failure {
    /// Whether the same call may work later.
    pub fn may_pass(&self) -> bool {
        !matches!(self, Self::Styles | Self::Buttons | Self::TooLarge { .. } | Self::Refused(_))
    }

    /// For a person in a chat.
    pub(crate) fn in_words(&self, language: Language) -> String {
        match (self, language) {
            (Self::TooLarge { mib }, Language::Ru) => format!("файл больше {mib} МиБ"),
            _ => self.to_string(),
        }
    }
}
