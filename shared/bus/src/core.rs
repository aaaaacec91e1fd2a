//! The terminal's requests to the core.

use std::time::Duration;

use domain::admin::{Query, Report};
use serde::{Deserialize, Serialize};

use crate::{Message, Request, names::CLI};

impl Message for Query {
    const SUBJECT: &'static str = "admin.{to}.query";
    const SENDERS: &'static [&'static str] = &[CLI];
}

impl Request for Query {
    type Reply = Report;
    const TIMEOUT: Duration = Duration::from_secs(30);
}

/// Answered once `listener` has taken every event so far, note files on disk included; or after some seconds,
/// with `false`.
#[derive(Debug, Serialize, Deserialize)]
pub struct CatchUp {
    pub listener: String,
}

impl Message for CatchUp {
    const SUBJECT: &'static str = "admin.{to}.catch-up";
    const SENDERS: &'static [&'static str] = &[CLI];
}

impl Request for CatchUp {
    type Reply = bool;
    const TIMEOUT: Duration = Duration::from_secs(15);
}

/// Answered once the files as they are now have been applied; refused with their errors.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Reload {}

impl Message for Reload {
    const SUBJECT: &'static str = "admin.{to}.reload";
    const SENDERS: &'static [&'static str] = &[CLI];
}

impl Request for Reload {
    type Reply = ();
    const TIMEOUT: Duration = Duration::from_secs(10);
}
