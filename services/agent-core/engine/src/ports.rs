//! What the engine needs from the world.

use std::{path::Path, sync::Arc, time::Duration};

use async_trait::async_trait;
use chrono::NaiveDate;
use domain::{
    Address, Settings, Time,
    chat::{Completion, Image, ModelError, Prompt},
    inbound::Attachment,
    outbound::{Delivery, Live, Receipt},
    quota::Spend,
    settings::{Agent, Model, Provider},
    tool::{File, Note, Scope, ToolCall, ToolError, ToolOutput, ToolSpec},
    workspace::{Confinement, Skill},
};
use futures::future::BoxFuture;

use crate::records::{Change, Entry, Input, ModelCall, Parcel, SessionKey, SessionRow, Turn};

pub struct Ports {
    pub clock: Arc<dyn Clock>,
    pub journal: Arc<dyn Journal>,
    pub models: Arc<dyn Models>,
    pub tools: Arc<dyn Tools>,
    pub workspaces: Arc<dyn Workspaces>,
    pub channels: Arc<dyn Channels>,
    pub telemetry: Arc<dyn Telemetry>,
}

/// The date and the time of day. Waits and durations follow tokio's clock, which a test can pause.
pub trait Clock: Send + Sync {
    fn now(&self) -> Time;
}

/// Holds no dialogue.
#[derive(Debug, thiserror::Error)]
#[error("cannot read the journal: {0}")]
pub struct JournalError(pub String);

/// What the engine keeps in memory.
#[derive(Default)]
pub struct Stored {
    /// Kind, key and JSON.
    pub facts: Vec<(String, String, String)>,
    /// Since the start of last month.
    pub spending: Vec<(String, NaiveDate, Spend)>,
    /// Unfinished, and not delegated.
    pub turns: Vec<Turn>,
    /// Oldest first.
    pub inputs: Vec<Input>,
    pub parcels: Vec<Parcel>,
}

#[async_trait]
pub trait Journal: Send + Sync {
    /// Queues one transaction behind all earlier ones. It cannot fail: with the disk full, it waits for room.
    fn commit(&self, changes: Vec<Change>) -> BoxFuture<'static, ()>;
    async fn load(&self) -> Result<Stored, JournalError>;
    /// Whether a [`Change::Seen`] with this key is written or queued.
    fn has_seen(&self, key: &str) -> bool;
    /// The entries that the latest summary does not stand for, with that summary among them.
    async fn window(&self, session: &SessionKey) -> Result<Vec<Entry>, JournalError>;
    async fn entries(&self, session: &SessionKey, from: u64, limit: u64) -> Result<Vec<Entry>, JournalError>;
    /// The latest first, without those of jobs and delegates.
    async fn sessions(&self, conversation: Option<&str>) -> Result<Vec<SessionRow>, JournalError>;
    async fn turn(&self, id: &str) -> Result<Option<Turn>, JournalError>;
    /// The latest that was not delegated: anywhere, or in this conversation, which a quiet wake is no part of.
    async fn last_turn(&self, conversation: Option<&str>) -> Result<Option<Turn>, JournalError>;
    /// Each with its exact request, if that is wanted and still kept.
    async fn model_calls(&self, turn: &str, requests: bool) -> Result<Vec<(ModelCall, Option<String>)>, JournalError>;
    async fn delivered_to(&self, person: &str, since: Time) -> Result<Vec<Parcel>, JournalError>;
    /// The parcels lately given up on, with the reason.
    async fn undelivered(&self) -> Result<Vec<(Parcel, String)>, JournalError>;
}

#[async_trait]
pub trait Models: Send + Sync {
    /// One attempt. `on_text` gets all of the reply's text so far.
    async fn complete(
        &self,
        provider: &Provider,
        model: &Model,
        prompt: &Prompt,
        on_text: &(dyn for<'t> Fn(&'t str) + Send + Sync),
    ) -> Result<Completion, ModelError>;
}

/// A tool's output once its files are in the workspace.
#[derive(Default)]
pub struct Ran {
    pub output: ToolOutput,
    pub images: Vec<Image>,
}

impl From<ToolOutput> for Ran {
    fn from(output: ToolOutput) -> Self {
        Self { output, images: Vec::new() }
    }
}

/// Why a provider gave no output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Silence {
    /// The call reached nobody.
    Absent,
    /// The provider or the bus went away in mid-call.
    Lost,
    TimedOut,
}

#[async_trait]
pub trait Tools: Send + Sync {
    /// The tools that run in this process.
    fn built_in(&self, settings: &Settings) -> Vec<ToolSpec>;
    /// Whether the arguments fit a provider's schema.
    fn check(&self, spec: &ToolSpec, arguments: &serde_json::Value) -> Result<(), ToolError>;
    async fn run_built_in(&self, settings: &Arc<Settings>, call: &ToolCall) -> Ran;
    /// Dropping the future cancels the call.
    async fn run_provided(
        &self,
        settings: &Arc<Settings>,
        provider: &str,
        call: &ToolCall,
        limit: Duration,
    ) -> Result<Ran, Silence>;
    /// None: the provider is down or slow.
    async fn notes(&self, provider: &str, scope: &Scope, text: &str) -> Option<Vec<Note>>;
}

/// An attachment, saved in the workspace.
pub struct Received {
    pub path: String,
    pub text: Option<String>,
    pub images: Vec<Image>,
    pub unreadable: Option<String>,
}

#[async_trait]
pub trait Workspaces: Send + Sync {
    /// A prompt file, or None if there is none.
    fn text(&self, workspace: &Path, name: &str) -> Result<Option<String>, String>;
    fn skills(&self, settings: &Settings, agent: &Agent, space: &str) -> Vec<Skill>;
    fn skill_body(&self, settings: &Settings, agent: &Agent, space: &str, name: &str) -> Result<String, ToolError>;
    /// Downloads an attachment of a message in `chat`.
    async fn receive(
        &self,
        settings: &Arc<Settings>,
        scope: &Scope,
        chat: &Address,
        attachment: &Attachment,
    ) -> Result<Received, ToolError>;
    /// Makes a workspace file available to other services.
    async fn share(&self, settings: &Arc<Settings>, scope: &Scope, path: &str) -> Result<File, ToolError>;
    async fn confinement(&self, settings: &Settings, scope: &Scope) -> Confinement;
}

#[async_trait]
pub trait Channels: Send + Sync {
    /// One attempt. None: the channel's process is not there.
    async fn deliver(&self, delivery: &Delivery) -> Option<Receipt>;
    async fn show(&self, live: Live);
}

/// A number worth watching. None of them holds dialogue.
pub enum Measure<'a> {
    Arrived { channel: &'a str, admitted: bool },
    TurnEnded { agent: &'a str, channel: &'a str, outcome: &'static str, took: Duration },
    ModelCalled { agent: &'a str, call: &'a ModelCall },
    ToolCalled { tool: &'a str, failed: bool, took: Duration },
    DeliveryTried { channel: &'a str, outcome: &'static str, waited: Duration },
}

pub trait Telemetry: Send + Sync {
    /// The current span, in a form that can be journalled.
    fn trace(&self) -> Option<String>;
    /// Makes a new span the child of a journalled one.
    fn adopt(&self, span: &tracing::Span, parent: Option<&str>);
    fn record(&self, measure: Measure<'_>);
}
