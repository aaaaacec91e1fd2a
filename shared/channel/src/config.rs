//! A channel's part of the config. The core writes it for Telegram and VK; for a plugin it is the plugin's `config`.

use std::collections::BTreeMap;

use domain::settings::Language;
use serde::Deserialize;
use serde_json::Value;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Config {
    pub language: Language,
    /// The owners' ids on this channel.
    pub owners: Vec<String>,
    /// Each in the shape that its messenger reads.
    pub(crate) accounts: BTreeMap<String, Value>,
    /// The accounts that cannot run, each with the reason.
    pub(crate) disabled: BTreeMap<String, String>,
}
