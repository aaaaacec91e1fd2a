//! What a messenger must be able to do.

use std::time::Duration;

use async_trait::async_trait;
use bus::channels::{Check, Linking};
use domain::{
    Address, Phrase,
    inbound::{Attachment, Inbound},
    outbound::Button,
    phrase,
};

use crate::{
    config::Config,
    markdown::{MESSAGE_UNITS, Styled},
};

/// One account of a messenger. Each method is one attempt, within a time limit of its own.
///
/// Only `identity`, `poll` and `send` are required; the rest is for what a messenger can do beyond text.
#[async_trait]
pub trait Messenger: Send + Sync {
    fn manners(&self) -> Manners {
        Manners::default()
    }

    /// How much of `Manners::message_units` a text takes, for a messenger that needs its styles written into it.
    fn size(&self, text: &Styled) -> usize {
        text.text.encode_utf16().count()
    }

    /// The bot or community. It is no secret, and it stays when a token is renewed.
    fn identity(&self) -> String;

    /// Waits up to `wait` for what came after `cursor`. Passing a cursor confirms everything before it.
    ///
    /// `wait` is zero at first and after a failure. A poll that finds nothing is repeated at most four times a second.
    async fn poll(&self, cursor: Option<&str>, wait: Duration) -> Result<Batch, Failure>;

    /// Returns the new message's id. After [`Failure::Styles`] or [`Failure::Buttons`] it comes again without them.
    async fn send(&self, to: &Address, message: Outgoing<'_>) -> Result<String, Failure>;

    /// `key` is as in [`Outgoing`].
    async fn send_file(&self, _to: &Address, _file: Upload<'_>, _key: &str) -> Result<(), Failure> {
        Err(Failure::NoFiles)
    }

    /// An edit that changes nothing succeeds.
    async fn edit(&self, _to: &Address, _id: &str, _text: &Styled) -> Result<(), Failure> {
        Err(Failure::Refused("this channel cannot edit".into()))
    }

    async fn delete(&self, _to: &Address, _id: &str) -> Result<(), Failure> {
        Err(Failure::Refused("this channel cannot delete".into()))
    }

    async fn show_typing(&self, _to: &Address) -> Result<(), Failure> {
        Ok(())
    }

    /// Stops the button's spinner.
    async fn answer_press(&self, _press: &Press) -> Result<(), Failure> {
        Ok(())
    }

    async fn remove_buttons(&self, _press: &Press) -> Result<(), Failure> {
        Ok(())
    }

    async fn download(&self, _attachment: &Attachment) -> Result<Vec<u8>, Failure> {
        Err(Failure::NoFiles)
    }

    /// Tells the messenger what it keeps about the bot, such as the command menu. Polling does not wait for this.
    async fn introduce(&self, _config: &Config) -> Result<(), Failure> {
        Ok(())
    }

    /// Checks the account with calls that change nothing.
    async fn probe(&self, _owners: &[String]) -> Vec<Check> {
        Vec::new()
    }

    /// For an account that is a device of a phone: begins to link it, or tells how far that has come.
    async fn link(&self, _anew: bool) -> Result<Linking, Failure> {
        Err(Failure::Refused("it needs no login; its token is in the config".into()))
    }
}

impl dyn Messenger {
    /// Parts that each fit in a message, with `spare` units left.
    pub(crate) fn split(&self, text: &Styled, spare: usize) -> Vec<Styled> {
        text.split_by(self.manners().message_units.saturating_sub(spare).max(16), |part| self.size(part))
    }
}

/// 24 hexadecimal digits that stand for a text and do not give it away.
pub fn digest(text: &str) -> String {
    hex::encode(&ring::digest::digest(&ring::digest::SHA256, text.as_bytes()).as_ref()[..12])
}

#[derive(Clone, Copy, Debug)]
pub struct Manners {
    pub long_poll: Duration,
    /// Whether the cursor must be stored here, because the messenger does not remember what was confirmed.
    pub store_cursor: bool,
    /// The longest message, in UTF-16 units.
    pub message_units: usize,
    /// It has neither styles nor buttons, so links and the buttons' commands are written out in the text.
    pub plain: bool,
    /// Whether it can `edit` and `delete`, which previews need.
    pub edits: bool,
    /// Whether it can `send_file`.
    pub files: bool,
    /// Whether it has a fixed-width style, in which a table can be laid out.
    pub monospace: bool,
    /// The gap between messages or edits that a direct chat bears for long.
    pub direct_pace: Duration,
    pub group_pace: Duration,
    pub is_group: fn(peer: &str) -> bool,
}

/// Those of a messenger that has only plain text.
impl Default for Manners {
    fn default() -> Self {
        Self {
            long_poll: Duration::from_secs(30),
            store_cursor: true,
            message_units: MESSAGE_UNITS,
            plain: true,
            edits: false,
            files: false,
            monospace: false,
            direct_pace: Duration::from_secs(1),
            group_pace: Duration::from_secs(3),
            is_group: |_| false,
        }
    }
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
    #[error("this channel carries no files")]
    NoFiles,
    #[error("the file is no longer kept")]
    FileGone,
    /// This call will never work.
    #[error("{0}")]
    Refused(String),
}

impl Failure {
    /// Whether the same call may work later.
    pub fn may_pass(&self) -> bool {
        !matches!(
            self,
            Self::Styles | Self::Buttons | Self::TooLarge { .. } | Self::NoFiles | Self::FileGone | Self::Refused(_)
        )
    }

    /// For a person in a chat.
    pub(crate) fn in_words(&self) -> Phrase {
        match self {
            Self::TooLarge { mib } => phrase!("file-too-large", mib = mib),
            Self::FileGone => phrase!("file-gone"),
            Self::NoFiles => phrase!("file-no-channel"),
            _ => self.to_string().into(),
        }
    }
}
