//! Between the core and the channels.

use std::time::Duration;

use domain::{
    Language, Time,
    inbound::Attachment,
    outbound::{Delivery, Live, Receipt},
    tool::File,
};
use serde::{Deserialize, Serialize};

use crate::{
    Message, Request,
    names::{CLI, CORE},
};

impl Message for Delivery {
    const SUBJECT: &'static str = "channel.{to}.{account}.deliver";
    const SENDERS: &'static [&'static str] = &[CORE];

    fn account(&self) -> &str {
        self.to.account()
    }
}

impl Request for Delivery {
    type Reply = Receipt;
    /// After this the core asks again, with the same id, while the channel may still be sending.
    const TIMEOUT: Duration = Duration::from_secs(120);
}

impl Message for Live {
    const SUBJECT: &'static str = "live.{to}.{account}";
    const SENDERS: &'static [&'static str] = &[CORE];

    fn account(&self) -> &str {
        self.to.account()
    }
}

/// Asks a channel to download an attachment and hand it to the core. A refusal's words are shown to the sender.
#[derive(Debug, Serialize, Deserialize)]
pub struct Fetch {
    pub account: String,
    pub attachment: Attachment,
    /// The sender's.
    #[serde(default)]
    pub language: Language,
}

impl Message for Fetch {
    const SUBJECT: &'static str = "channel.{to}.{account}.fetch";
    const SENDERS: &'static [&'static str] = &[CORE];

    fn account(&self) -> &str {
        &self.account
    }
}

impl Request for Fetch {
    type Reply = File;
    const TIMEOUT: Duration = Duration::from_secs(180);
}

/// Asks a channel how each of its accounts is doing.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct GetAccounts {
    /// Also ask the messenger, which takes a few calls.
    pub probe: bool,
}

impl Message for GetAccounts {
    const SUBJECT: &'static str = "admin.{to}.accounts";
    const SENDERS: &'static [&'static str] = &[CLI, CORE];
}

impl Request for GetAccounts {
    type Reply = Vec<AccountStatus>;
    const TIMEOUT: Duration = Duration::from_secs(30);
}

/// Begins to link an account to a phone, or asks how far that has come.
#[derive(Debug, Serialize, Deserialize)]
pub struct Link {
    pub account: String,
    /// Forget the phone that it is linked to.
    #[serde(default)]
    pub anew: bool,
}

impl Message for Link {
    const SUBJECT: &'static str = "admin.{to}.link";
    const SENDERS: &'static [&'static str] = &[CLI];
}

impl Request for Link {
    type Reply = Linking;
    const TIMEOUT: Duration = Duration::from_secs(30);
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "camelCase")]
pub enum Linking {
    Connecting,
    /// The phone must scan this as a QR code. It changes every 20 seconds or so.
    Scan {
        code: String,
    },
    Linked {
        number: String,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AccountStatus {
    pub account: String,
    pub polling: bool,
    /// When a poll last completed. Only this tells that messages can come in.
    pub last_poll: Option<Time>,
    pub problem: Option<String>,
    /// What a probe found.
    pub checks: Vec<Check>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Check {
    pub name: String,
    pub ok: bool,
    /// What was found, or what is wrong and its remedy.
    pub detail: String,
}

impl Check {
    pub fn new(name: &str, finding: Result<String, String>) -> Self {
        Self { name: name.into(), ok: finding.is_ok(), detail: finding.unwrap_or_else(|problem| problem) }
    }
}
