//! Requests to the browser, besides its tool.

use std::time::Duration;

use domain::{Secret, tool::Scope};
use serde::{Deserialize, Serialize};

use crate::{Message, Request, names::CORE};

/// Asks for a guarded CDP endpoint for an approved skill's script.
#[derive(Debug, Serialize, Deserialize)]
pub struct Lend {
    pub scope: Scope,
    /// How long the script may run.
    pub seconds: u64,
}

impl Message for Lend {
    const SUBJECT: &'static str = "admin.{to}.lend";
    const SENDERS: &'static [&'static str] = &[CORE];
}

impl Request for Lend {
    /// A `ws://` URL.
    type Reply = Secret;
    const TIMEOUT: Duration = Duration::from_secs(60);
}

/// Has the service start a browser on an empty profile, and stop it. A refusal says why it does not start.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ProbeBrowser {}

requests! {
    from &[crate::names::CLI], within Duration::from_secs(60);
    ProbeBrowser => (), "admin.{to}.probe";
}
