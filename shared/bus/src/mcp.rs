//! Requests to the MCP service, besides its tools.

use std::time::Duration;

use domain::{Secret, Time, tool::Effect};
use serde::{Deserialize, Serialize};

use crate::{Message, Request, names::CLI};

/// The answer waits a little for servers that are starting.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ListServers {}

impl Message for ListServers {
    const SUBJECT: &'static str = "admin.{to}.servers";
    const SENDERS: &'static [&'static str] = &[CLI];
}

impl Request for ListServers {
    type Reply = Vec<Server>;
    const TIMEOUT: Duration = Duration::from_secs(30);
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Server {
    pub name: String,
    pub state: State,
    /// As the config spells it.
    pub transport: String,
    /// The revision of MCP that was agreed on.
    pub protocol: Option<String>,
    pub pid: Option<u32>,
    pub restarts: u32,
    /// For a server that is down, those that it had last.
    pub tools: Vec<Tool>,
    /// Each with the reason.
    pub left_out: Vec<String>,
    pub last_error: Option<String>,
    pub last_error_at: Option<Time>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum State {
    #[default]
    Starting,
    Ready,
    NeedsLogin,
    Disabled,
    #[serde(other)]
    Down,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tool {
    /// As the model and the tool rules know it.
    pub name: String,
    /// As the server knows it.
    pub original: String,
    /// The start of its description.
    pub summary: String,
    pub effect: Effect,
}

/// Starts an OAuth login. The reply is the address for the user to open.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct BeginLogin {
    pub server: String,
    pub redirect_uri: String,
    /// Unset: the service registers itself with the server.
    pub client_id: Option<String>,
    pub client_secret: Option<Secret>,
    /// Empty: those that the server asks for.
    pub scopes: Vec<String>,
}

impl Message for BeginLogin {
    const SUBJECT: &'static str = "admin.{to}.begin-login";
    const SENDERS: &'static [&'static str] = &[CLI];
}

impl Request for BeginLogin {
    type Reply = String;
    const TIMEOUT: Duration = Duration::from_secs(90);
}

/// The service exchanges the code and keeps the tokens, which never cross the bus.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct FinishLogin {
    pub server: String,
    /// The whole address that the browser was sent to.
    pub callback: Secret,
}

impl Message for FinishLogin {
    const SUBJECT: &'static str = "admin.{to}.finish-login";
    const SENDERS: &'static [&'static str] = &[CLI];
}

impl Request for FinishLogin {
    type Reply = ();
    const TIMEOUT: Duration = Duration::from_secs(60);
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Logout {
    pub server: String,
}

impl Message for Logout {
    const SUBJECT: &'static str = "admin.{to}.logout";
    const SENDERS: &'static [&'static str] = &[CLI];
}

impl Request for Logout {
    /// Whether there was a login to forget.
    type Reply = bool;
    const TIMEOUT: Duration = Duration::from_secs(15);
}
