//! What only the console asks of the core.

use std::time::Duration;

use chrono::NaiveDate;
use domain::{
    Address, Time,
    admin::{self, replies},
    session::SessionKey,
};
use serde::{Deserialize, Serialize};

use crate::{
    channels::AccountStatus,
    lifecycle::{Family, Health},
    names::WEB,
};

/// The services that the config calls for, the core first.
#[derive(Debug, Serialize, Deserialize)]
pub struct ListServices {}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ServiceState {
    pub name: String,
    /// It need not answer for its health.
    pub is_plugin: bool,
    /// Unset: it did not answer.
    pub health: Option<Health>,
    /// Of a messenger.
    pub accounts: Vec<AccountStatus>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct RestartService {
    pub name: String,
}

/// The measures of every service, each sample with that service as its `job`.
#[derive(Debug, Serialize, Deserialize)]
pub struct GetMetrics {}

/// What `llmagent doctor` finds, from where the core runs.
#[derive(Debug, Serialize, Deserialize)]
pub struct Examine {}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Finding {
    /// `ok`, `warning` or `error`.
    pub level: String,
    pub check: String,
    pub message: String,
    pub remedy: String,
}

/// One page of the turns, the latest first.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ListTurns {
    /// The `position` of the last one on the page before.
    pub before: Option<i64>,
}

impl ListTurns {
    pub const PAGE: usize = 40;
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TurnRow {
    pub position: i64,
    pub id: String,
    pub started: Time,
    /// Unset: it runs.
    pub ended: Option<Time>,
    pub outcome: String,
    pub agent: String,
    pub person: String,
    pub chat: Address,
    /// The name of the job or hook that started it.
    pub wake: Option<String>,
    /// The start of its first message.
    pub asked: String,
    pub cost: f64,
}

/// The latest messages that have all these words, in any case.
#[derive(Debug, Serialize, Deserialize)]
pub struct FindMessages {
    pub words: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FoundMessage {
    pub session: i64,
    pub key: SessionKey,
    pub seq: u64,
    pub at: Time,
    pub excerpt: String,
}

/// From this day on.
#[derive(Debug, Serialize, Deserialize)]
pub struct GetSpending {
    pub since: NaiveDate,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Spending {
    /// As the quotas count it.
    pub days: Vec<SpentOn>,
    /// From the calls whose sessions are still there.
    pub caching: Vec<Caching>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SpentOn {
    pub day: NaiveDate,
    /// Such as `agent:main`. Each call counts against exactly one `model:`.
    pub account: String,
    pub tokens: i64,
    pub cost: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Caching {
    pub model: String,
    pub input: i64,
    pub cached: i64,
}

requests! {
    from &[WEB], within Duration::from_secs(30);
    admin::GetChat => replies::Chat, "console.{from}.chat";
    admin::GetRights => replies::Rights, "console.{from}.rights";
    ListServices => Vec<ServiceState>, "console.{from}.services";
    RestartService => (), "console.{from}.restart";
    GetMetrics => Vec<Family>, "console.{from}.metrics";
    ListTurns => Vec<TurnRow>, "console.{from}.turns";
    FindMessages => Vec<FoundMessage>, "console.{from}.find";
    GetSpending => Spending, "console.{from}.spending";
}

requests! {
    from &[WEB], within Duration::from_secs(150);
    Examine => Vec<Finding>, "console.{from}.examine";
}
