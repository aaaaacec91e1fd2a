//! The part of the config that each service receives.

use std::{collections::BTreeMap, time::Duration};

use chrono::NaiveTime;
use domain::{Language, Secret, settings::Provider};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Telemetry {
    /// The root of an OTLP/HTTP receiver. Unset: the `OTEL_*` variables decide.
    pub endpoint: Option<String>,
    pub headers: BTreeMap<String, Secret>,
    /// The console serves `/metrics`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub scraped: bool,
}

/// For each built-in messenger.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Channel {
    pub language: Language,
    /// By id, for those who have a language of their own.
    pub languages: BTreeMap<String, Language>,
    pub accounts: BTreeMap<String, Account>,
    /// The accounts that cannot run, each with the reason.
    pub disabled: BTreeMap<String, String>,
    /// The owners' ids on this channel.
    pub owners: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Account {
    pub token: Secret,
    /// With no slash at its end.
    pub api_root: String,
    pub proxy: Option<Secret>,
    pub streaming: bool,
    /// VK's community.
    pub group_id: Option<u64>,
    /// Slack's token for Socket Mode.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub app_token: Option<Secret>,
    /// The name under which a linked device keeps its session. It has no token and no `api_root`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub device: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Memory {
    pub timezone: String,
    /// The default agent's.
    pub default_space: String,
    pub spaces: Vec<String>,
    /// Persons, the first owner first. The last is the terminal's user, if not listed before.
    pub owners: Vec<String>,
    /// The person who types in the terminal.
    pub terminal: String,
    /// For each `channel:peer` in the addressbook, its contact: what was stored under the one belongs to the other.
    pub contacts: BTreeMap<String, String>,
    /// By person, the key of their data, where that is not their name.
    pub filed_as: BTreeMap<String, String>,
    pub embeddings: Option<ServedModel>,
    pub reranker: Option<ServedModel>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ServedModel {
    pub provider: Provider,
    pub model: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Scheduler {
    pub timezone: String,
    /// The first owner's, who gets the alerts.
    pub language: Language,
    /// By contact.
    pub languages: BTreeMap<String, Language>,
    pub agents: Vec<String>,
    pub default_agent: String,
    pub contacts: Vec<String>,
    /// What each person is called now, by the key of their data.
    pub people: BTreeMap<String, String>,
    pub heartbeats: Vec<Heartbeat>,
    /// The text of `jobs.yaml`, empty if there is none. The scheduler may not see the home.
    pub jobs_file: String,
    /// Why `jobs.yaml` cannot be read. The jobs of its last good text go on.
    pub jobs_file_problem: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Heartbeat {
    pub agent: String,
    pub every: Duration,
    pub to: Option<String>,
    pub suppress_ok: bool,
    pub active_hours: Option<ActiveHours>,
    pub prompt: Option<String>,
    pub model: Option<String>,
}

/// From `start` until just before `end`, over midnight if `end` is earlier. Equal ends mean never.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ActiveHours {
    pub start: NaiveTime,
    /// Unset: `24:00`.
    pub end: Option<NaiveTime>,
    pub timezone: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Mcp {
    pub servers: BTreeMap<String, McpServer>,
    /// The servers that cannot run, each with the reason.
    pub disabled: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct McpServer {
    pub transport: McpTransport,
    /// For one call.
    pub timeout: Duration,
    /// Believe what the server says of its tools' effects.
    pub trust_annotations: bool,
    /// Globs of the server's own names, here and below. Unset: all.
    #[serde(default)]
    pub only_tools: Option<Vec<String>>,
    #[serde(default)]
    pub disabled_tools: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum McpTransport {
    Stdio { command: String, args: Vec<Secret>, env: BTreeMap<String, Secret>, cwd: Option<String> },
    StreamableHttp { url: Secret, headers: BTreeMap<String, Secret> },
    Sse { url: Secret, headers: BTreeMap<String, Secret> },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Browser {
    /// Unset: the first Chromium on the `PATH`.
    pub executable: Option<String>,
    pub headless: bool,
    pub cdp_url: Option<Secret>,
    /// More of Chromium's own flags.
    pub args: Vec<String>,
    /// Unset: the service's default.
    pub idle_timeout: Option<Duration>,
    /// Unset: the service's default.
    pub max_tabs: Option<usize>,
    pub allow_private: Vec<String>,
    /// Whether KeePassXC is enabled.
    pub vault: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Vault {
    /// Unset: where KeePassXC puts it.
    pub socket: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Web {
    pub listen: String,
    /// As browsers reach it behind a proxy, with no slash at its end.
    pub url: Option<String>,
    pub token: Secret,
    pub hooks: BTreeMap<String, Hook>,
    /// Of the console's user.
    pub language: Language,
    pub timezone: String,
    /// The default one first, here and in `spaces`.
    pub agents: Vec<String>,
    pub spaces: Vec<String>,
    pub contacts: Vec<String>,
    /// The names of the services that the config calls for.
    pub services: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Hook {
    pub token: Secret,
    pub prompt: String,
    pub to: Option<String>,
    pub agent: Option<String>,
    pub tools: Vec<String>,
}
