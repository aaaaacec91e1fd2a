//! Between the core and whatever offers tools or notes, or listens to events.

use std::time::Duration;

use domain::{
    event::Event,
    tool::{Announcement, Note, Scope, ToolCall, ToolOutput},
};
use serde::{Deserialize, Serialize};

use crate::{Message, Request, names::CORE};

impl Message for Announcement {
    const SUBJECT: &'static str = "announce.{from}";
    const SENDERS: &'static [&'static str] = &[];
}

impl Request for Announcement {
    /// The tools that were left out, each with the reason.
    type Reply = Vec<String>;
    const TIMEOUT: Duration = Duration::from_secs(5);
}

impl Message for ToolCall {
    const SUBJECT: &'static str = "tool.{to}.call";
    const SENDERS: &'static [&'static str] = &[CORE];
}

impl Request for ToolCall {
    type Reply = ToolOutput;
    const TIMEOUT: Duration = Duration::from_secs(60);
}

/// Nobody waits for this call any more. As a request with an unknown id, it also shows whether anyone listens.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Cancel {
    pub id: String,
}

impl Message for Cancel {
    const SUBJECT: &'static str = "tool.{to}.cancel";
    const SENDERS: &'static [&'static str] = &[CORE];
}

impl Request for Cancel {
    type Reply = ();
    const TIMEOUT: Duration = Duration::from_secs(1);
}

/// Asks what a service has to add to a message. A late answer is ignored.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct GetNotes {
    pub scope: Scope,
    pub text: String,
}

impl Message for GetNotes {
    const SUBJECT: &'static str = "notes.{to}";
    const SENDERS: &'static [&'static str] = &[CORE];
}

impl Request for GetNotes {
    type Reply = Vec<Note>;
    const TIMEOUT: Duration = Duration::from_millis(500);
}

/// The next events for one listener. The core repeats them until they are answered.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Events {
    pub events: Vec<Event>,
}

impl Message for Events {
    const SUBJECT: &'static str = "event.{to}";
    const SENDERS: &'static [&'static str] = &[CORE];
}

impl Request for Events {
    type Reply = ();
    const TIMEOUT: Duration = Duration::from_secs(30);
}
