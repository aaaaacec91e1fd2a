//! The terminal's requests to the scheduler, some of which the console makes too.

use std::time::Duration;

use domain::Time;
use serde::{Deserialize, Serialize};

use crate::names::{CLI, WEB};

/// A job as its author wrote it: the flags of `cron add`, or an entry of `jobs.yaml`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct JobSpec {
    pub name: String,
    pub cron: Option<String>,
    pub every: Option<String>,
    pub at: Option<String>,
    pub tz: Option<String>,
    pub from: Option<String>,
    pub until: Option<String>,
    pub count: Option<u32>,
    pub message: Option<String>,
    pub text: Option<String>,
    pub to: Option<String>,
    pub agent: Option<String>,
    pub model: Option<String>,
    pub tools: Option<Vec<String>>,
    pub silent: bool,
    pub disabled: bool,
}

/// What to change in a job. An empty text, or a `count` of 0, takes its key away.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct JobEdit {
    pub name: Option<String>,
    pub cron: Option<String>,
    pub every: Option<String>,
    pub at: Option<String>,
    pub tz: Option<String>,
    pub from: Option<String>,
    pub until: Option<String>,
    pub count: Option<u32>,
    pub message: Option<String>,
    pub text: Option<String>,
    pub to: Option<String>,
    pub agent: Option<String>,
    pub model: Option<String>,
    pub tools: Option<Vec<String>>,
    pub silent: Option<bool>,
    pub disabled: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct JobSummary {
    pub id: String,
    pub name: String,
    pub schedule: String,
    pub enabled: bool,
    pub next_run: Option<Time>,
    /// The zone in which its times are read and shown.
    pub timezone: String,
    /// `reminder`, `turn` or `heartbeat`.
    pub kind: String,
    /// The start of its reminder or prompt.
    pub text: String,
    /// `jobs.yaml`, `config.yaml`, `cli`, or the person who asked for it.
    pub source: String,
    /// It has been changed since, so it differs from its entry in `jobs.yaml`.
    #[serde(default)]
    pub edited: bool,
    pub to: Option<String>,
    pub agent: Option<String>,
    /// How many of its latest runs failed in a row.
    pub failures: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Jobs {
    /// The soonest first.
    pub jobs: Vec<JobSummary>,
    /// What is wrong with `jobs.yaml`.
    pub problem: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    pub id: String,
    pub job: String,
    pub name: String,
    pub due: Time,
    pub started: Time,
    pub ended: Option<Time>,
    pub outcome: RunOutcome,
    pub reason: String,
    /// For `why`.
    pub turn: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum RunOutcome {
    #[default]
    Running,
    Sent,
    Quiet,
    Failed,
    Refused,
    /// The scheduler was not running at the time.
    Missed,
    /// The run before it had not ended.
    Skipped,
    /// By `/stop`, or because its job or its creator was removed.
    Stopped,
    /// Its end was never reported.
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct AddJob {
    pub job: JobSpec,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct EditJob {
    /// An id or a name, here and below.
    pub job: String,
    pub edit: JobEdit,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ListJobs {
    /// Also the one-off jobs that are over.
    pub all: bool,
    pub limit: Option<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ChangeJob {
    pub job: String,
    pub change: Change,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Change {
    Enable,
    Disable,
    Remove,
}

/// Starts a run now, and leaves the schedule as it is.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RunJob {
    pub job: String,
}

/// The newest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ListRuns {
    pub job: Option<String>,
    pub limit: Option<u32>,
}

requests! {
    from &[CLI], within Duration::from_secs(15);
    AddJob => JobSummary, "admin.{to}.add-job";
    EditJob => JobSummary, "admin.{to}.edit-job";
}

requests! {
    from &[CLI, WEB], within Duration::from_secs(15);
    ListJobs => Jobs, "admin.{to}.list-jobs";
    ChangeJob => JobSummary, "admin.{to}.change-job";
    RunJob => Run, "admin.{to}.run-job";
    ListRuns => Vec<Run>, "admin.{to}.list-runs";
}
