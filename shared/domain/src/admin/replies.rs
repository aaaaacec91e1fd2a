//! What the core answers the terminal. `--json` prints these, so a field is only ever added.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Address, Time,
    quota::{QuotaStatus, Spend},
    session::{Entry, ModelCall, PromptPart, Route, SessionKey, SessionRow},
    tool::Note,
    workspace::Confinement,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Status {
    /// Those that run.
    pub turns: usize,
    /// The messages that wait for a turn.
    pub waiting: usize,
    pub approvals: usize,
    pub outbox: Vec<AccountQueue>,
    pub undelivered: Vec<Undelivered>,
    #[serde(default)]
    pub background: Vec<BackgroundCommand>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BackgroundCommand {
    pub id: String,
    pub command: String,
    pub agent: String,
    pub person: String,
    pub started: Time,
}

/// What waits to be sent through one account.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AccountQueue {
    pub channel: String,
    pub account: String,
    pub waiting: usize,
    pub oldest: Time,
    pub problem: Option<String>,
}

/// A message that was given up on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Undelivered {
    pub to: Address,
    pub created: Time,
    pub reason: String,
}

/// All that the journal has on one turn.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Why {
    pub turn: String,
    pub started: Time,
    pub millis: u64,
    /// `running`, `answered`, or a word for what went wrong.
    pub outcome: String,
    pub person: String,
    pub owner: bool,
    pub chat: Address,
    /// The service whose job or event started it.
    pub woken_by: Option<String>,
    pub agent: String,
    pub space: String,
    pub session: String,
    pub route: Route,
    pub asked: Vec<String>,
    pub answer: Option<String>,
    pub failure: Option<String>,
    pub prompt: Vec<PromptPart>,
    pub notes: Vec<Note>,
    /// The services that gave no notes in time.
    pub unheard: Vec<String>,
    pub skills: Vec<String>,
    pub model_calls: Vec<ModelCallMade>,
    pub tool_calls: Vec<ToolCallMade>,
    pub delegates: Vec<Why>,
    /// With the delegates', as is the cost.
    pub tokens: Tokens,
    pub cost: f64,
    /// The one that the answer came from.
    pub request: Option<Value>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ModelCallMade {
    #[serde(flatten)]
    pub call: ModelCall,
    /// Its exact body, while that is kept.
    pub request: Option<Value>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ToolCallMade {
    pub name: String,
    /// A string, if the model did not write JSON.
    pub arguments: Value,
    pub result: String,
    pub failed: bool,
    pub millis: u64,
    /// When it ended.
    pub at: Time,
    #[serde(default)]
    pub guard: Vec<crate::guard::Decision>,
    /// The outside text that its result brought.
    #[serde(default)]
    pub origin: crate::origin::Origin,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Tokens {
    pub input: u64,
    pub cached: u64,
    pub output: u64,
}

/// What an agent can do for one person.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Can {
    pub agent: String,
    pub space: String,
    pub person: String,
    pub owner: bool,
    pub admitted: bool,
    pub tools: Vec<ToolRight>,
    pub denied: Vec<ToolRight>,
    pub paths: Vec<PathBuf>,
    pub programs: Vec<String>,
    pub confinement: Option<Confinement>,
    pub network: Network,
    pub logins: Vec<String>,
    pub contacts: Vec<String>,
    pub delegates_to: Vec<String>,
    /// What the guard trusts. Unset: it is off.
    pub trusted: Option<Vec<crate::guard::Destination>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ToolRight {
    pub name: String,
    /// Unset: the core runs it.
    #[serde(rename = "provider")]
    pub service: Option<String>,
    pub ask: bool,
    pub reason: String,
    /// The key of the config that decides, and its line.
    pub key: Option<String>,
    pub line: Option<u32>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Network {
    pub public: bool,
    pub private: Vec<String>,
    /// Without its user and password.
    pub proxy: Option<String>,
    /// The only hosts that programs reach, besides those of a skill.
    #[serde(rename = "programHosts")]
    pub program_hosts: Option<Vec<String>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Usage {
    pub today: Spend,
    pub month: Spend,
    pub accounts: Vec<AccountUsage>,
    pub quotas: Vec<QuotaStatus>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AccountUsage {
    pub account: String,
    pub today: Spend,
    pub month: Spend,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Contact {
    pub name: String,
    pub addresses: Vec<Address>,
    pub note: String,
    pub owner: bool,
    pub last_address: Option<Address>,
    pub last_wrote: Option<Time>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Skill {
    pub name: String,
    pub description: String,
    pub location: String,
    /// Why it cannot be used.
    pub inactive: Option<String>,
    pub user_invocable: bool,
    pub model_invocable: bool,
    pub active: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Transcript {
    pub session: SessionRow,
    pub entries: Vec<Entry>,
    /// Where the next page begins.
    pub next: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Chat {
    pub session: SessionKey,
    /// The console can write in it. The others are guests', groups' and other spaces'.
    pub is_own: bool,
    /// Without what only the model reads.
    pub entries: Vec<Entry>,
    /// Set while there are entries before these.
    pub earlier: Option<u64>,
    /// The turn that works in it now.
    pub running: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rights {
    pub can: Can,
    pub title: String,
    /// Each label with its lines.
    pub rows: Vec<(String, Vec<String>)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pairings {
    pub pending: Vec<PendingPairing>,
    pub grants: Vec<Grant>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PendingPairing {
    pub code: String,
    pub address: Address,
    pub name: String,
    pub agent: String,
    pub expires: Time,
}

/// A paired sender's right to talk to one agent. The journal stores it in this form.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Grant {
    pub address: Address,
    pub agent: String,
    pub granted: Time,
    /// As their messenger gives it. Empty: not known yet.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub name: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Paired {
    pub address: Address,
    pub agent: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Revoked {
    /// How many grants.
    pub revoked: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Approval {
    pub id: String,
    pub tool: String,
    pub agent: String,
    pub person: String,
    pub summary: String,
    pub expires: Time,
    /// It can be approved from now on.
    #[serde(default)]
    pub always: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Decided {
    pub approved: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Offer {
    /// The service's.
    pub name: String,
    pub tools: Vec<String>,
    pub notes: bool,
    pub events: Vec<String>,
}
