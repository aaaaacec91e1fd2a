//! A channel's part of the config. The core writes it for a built-in messenger; for a plugin it is the plugin's `config`.

use std::collections::BTreeMap;

use domain::Language;
use serde::Deserialize;
use serde_json::Value;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Config {
    pub language: Language,
    /// By id, for those who have a language of their own.
    pub languages: BTreeMap<String, Language>,
    /// The owners' ids on this channel.
    pub owners: Vec<String>,
    /// Each in the shape that its messenger reads.
    pub(crate) accounts: BTreeMap<String, Value>,
    /// The accounts that cannot run, each with the reason.
    pub(crate) disabled: BTreeMap<String, String>,
}

impl Config {
    pub fn language_of(&self, peer: &str) -> Language {
        self.languages.get(peer).copied().unwrap_or(self.language)
    }
}
