//! Between the browser and the KeePassXC bridge. A password travels only in a reply, and only to the browser.

use std::time::Duration;

use domain::Secret;
use serde::{Deserialize, Serialize};

use crate::{
    Message, Request,
    names::{BROWSER, CLI, CORE},
};

/// How long the bridge waits for the owner to answer a question that KeePassXC asks on the desktop.
pub const PATIENCE: Duration = Duration::from_secs(60);
const TIMEOUT: Duration = Duration::from_secs(PATIENCE.as_secs() + 5);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Login {
    pub id: String,
    pub title: String,
    pub user: String,
    pub password: Secret,
    /// The current one-time code, if the entry has one.
    pub totp: Option<Secret>,
    /// False when the entry may be meant for another host, port or scheme, which KeePassXC also matches.
    pub exact: bool,
}

/// Asks for the entries of a site.
#[derive(Debug, Serialize, Deserialize)]
pub struct FindLogins {
    /// `scheme://host[:port]`, as the browser itself knows it.
    pub origin: String,
}

impl Message for FindLogins {
    const SUBJECT: &'static str = "vault.{to}.find";
    const SENDERS: &'static [&'static str] = &[BROWSER];
}

impl Request for FindLogins {
    type Reply = Vec<Login>;
    const TIMEOUT: Duration = TIMEOUT;
}

/// Stores an entry with a new password. If the user has one for this site already, that is returned unchanged.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CreateLogin {
    pub origin: String,
    pub user: String,
    /// The most characters that the site's field takes.
    pub max_length: Option<usize>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Created {
    pub login: Login,
    pub existed: bool,
}

impl Message for CreateLogin {
    const SUBJECT: &'static str = "vault.{to}.create";
    const SENDERS: &'static [&'static str] = &[BROWSER];
}

impl Request for CreateLogin {
    type Reply = Created;
    const TIMEOUT: Duration = TIMEOUT;
}

/// Asks how the bridge finds KeePassXC now. It reads no entry, and opens no window on the desktop.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ProbeVault {}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct VaultState {
    pub reachable: bool,
    pub unlocked: bool,
    /// Only an unlocked database can confirm this.
    pub associated: bool,
    /// What is wrong, with its remedy. Unset when all three hold.
    pub problem: Option<String>,
}

impl Message for ProbeVault {
    const SUBJECT: &'static str = "admin.{to}.vault";
    const SENDERS: &'static [&'static str] = &[CLI, CORE];
}

impl Request for ProbeVault {
    type Reply = VaultState;
    const TIMEOUT: Duration = Duration::from_secs(10);
}
