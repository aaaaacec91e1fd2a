//! The plugin's `config` block.

use std::{path::PathBuf, time::Duration};

use domain::{Language, Secret};
use serde::{Deserialize, Deserializer, de::Error};
use serde_json::Value;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Config {
    #[serde(deserialize_with = "word")]
    pub(crate) host: String,
    #[serde(default, deserialize_with = "port")]
    port: Option<u16>,
    #[serde(deserialize_with = "word")]
    pub(crate) user: String,
    #[serde(deserialize_with = "secret")]
    pub(crate) password: Secret,
    #[serde(default)]
    pub(crate) starttls: bool,
    pub(crate) ca_file: Option<PathBuf>,
    #[serde(default = "inbox", alias = "folder")]
    pub(crate) mailbox: String,
    /// Unset: IDLE, where the server has it.
    #[serde(default, deserialize_with = "interval")]
    pub(crate) poll: Option<Duration>,
    #[serde(default = "yes")]
    pub(crate) notify: bool,
    #[serde(alias = "prompt", alias = "instructions")]
    pub(crate) instruction: Option<String>,
    pub(crate) to: Option<String>,
    pub(crate) agent: Option<String>,
    pub(crate) model: Option<String>,
    #[serde(default)]
    pub(crate) language: Language,
}

impl Config {
    pub(crate) fn port(&self) -> u16 {
        self.port.unwrap_or(if self.starttls { 143 } else { 993 })
    }

    /// What a cursor belongs to.
    pub(crate) fn identity(&self) -> String {
        format!("{}@{}/{}", self.user, self.host, self.mailbox).to_lowercase()
    }
}

fn inbox() -> String {
    "INBOX".into()
}

fn yes() -> bool {
    true
}

/// YAML reads a user of digits as a number, and a `${PORT}` as a string.
fn scalar<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::String(text) => Ok(text),
        Value::Number(number) => Ok(number.to_string()),
        _ => Err(D::Error::custom("wrong type, expected text")),
    }
}

fn word<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    scalar(deserializer).map(|text| text.trim().into())
}

fn secret<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Secret, D::Error> {
    scalar(deserializer).map(Secret::new)
}

fn port<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u16>, D::Error> {
    word(deserializer)?.parse().map(Some).map_err(|_| D::Error::custom("wrong value, expected a port, such as 993"))
}

fn interval<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    let length = humantime::parse_duration(&word(deserializer)?.to_lowercase()).ok();
    let length = length.filter(|length| (1..=86_400).contains(&length.as_secs()));
    length.map(Some).ok_or_else(|| D::Error::custom("wrong value, expected an interval from 1s to 24h, such as 5m"))
}
