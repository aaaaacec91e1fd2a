//! Between the core and the channels.

use std::time::Duration;

use domain::{
    inbound::Attachment,
    outbound::{Delivery, Live, Receipt},
    tool::File,
};
use serde::{Deserialize, Serialize};

use crate::{Message, Request, names::CORE};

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

/// Asks a channel to download an attachment into the object store. A refusal's words are shown to the sender.
#[derive(Debug, Serialize, Deserialize)]
pub struct Fetch {
    pub account: String,
    pub attachment: Attachment,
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
