//! What the core hands to a channel, and what the channel answers.

use serde::{Deserialize, Serialize};

use crate::{Address, tool::File};

/// One message for one chat. The core repeats the request, with the same `id`, until it has a receipt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Delivery {
    pub id: String,
    pub to: Address,
    #[serde(default)]
    pub kind: DeliveryKind,
    /// Markdown, of any length.
    #[serde(default)]
    pub text: String,
    #[serde(default)]
    pub files: Vec<File>,
    /// One row, under the last part.
    #[serde(default)]
    pub buttons: Vec<Button>,
    /// The turn whose preview this message replaces. A notice has one only if it is that turn's own words.
    #[serde(default)]
    pub turn: Option<String>,
    /// The channel's id of the message to quote.
    #[serde(default)]
    pub reply_to: Option<String>,
    /// The ids of the inbound messages that this one finally answers.
    #[serde(default)]
    pub answers: Vec<String>,
    /// Of a retraction: the id of a delivery to this chat whose remaining parts must not be sent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stops: Option<String>,
}

impl Delivery {
    /// A message that belongs to no turn.
    pub fn notice(id: &str, to: Address, text: String) -> Self {
        let (files, buttons, answers) = Default::default();
        Self {
            id: id.into(),
            to,
            kind: DeliveryKind::Notice,
            text,
            files,
            buttons,
            turn: None,
            reply_to: None,
            answers,
            stops: None,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum DeliveryKind {
    Answer,
    /// Stands in place of an answer, and says why there is none.
    Failure,
    /// A question to an owner, with buttons.
    Approval,
    /// Nothing to show: only remove the preview of `turn`, if there is one.
    Retract,
    /// Anything else: a remark during a turn, a reminder, a message from someone.
    #[default]
    #[serde(other)]
    Notice,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Button {
    pub label: String,
    /// At most 64 bytes. A press arrives as a message with this text.
    pub command: String,
}

/// A reason holds no secret and no dialogue.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "outcome", rename_all = "camelCase")]
pub enum Receipt {
    Delivered,
    /// All was sent but a file, and the chat has a line in its place.
    FileLeftOut {
        reason: String,
    },
    RetryAfter {
        seconds: u64,
    },
    /// What is missing was certainly not sent.
    Unreachable {
        reason: String,
    },
    /// A send may have arrived.
    Unknown {
        reason: String,
    },
    /// Trying again will not help.
    Refused {
        reason: String,
    },
}

/// A sign of life during a turn. It may be lost, and it may come after the turn's answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Live {
    pub to: Address,
    pub turn: String,
    #[serde(flatten)]
    pub sign: Sign,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "sign", rename_all = "camelCase")]
pub enum Sign {
    /// Repeated every four seconds while the turn works.
    Typing,
    /// All of the current step's Markdown so far. It starts again with each step and each retry.
    Text { text: String },
    /// One plain line on the tool at work.
    Progress { text: String },
}
