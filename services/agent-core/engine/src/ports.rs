//! What the engine needs from the world.

use std::{path::Path, sync::Arc, time::Duration};

use async_trait::async_trait;
use chrono::NaiveDate;
use domain::{
    Address, Phrase, Settings, Time,
    chat::{Completion, Image, ModelError, OnProgress, Prompt, Recording},
    inbound::Attachment,
    memory::{TidyInput, TidyWork},
    outbound::{Delivery, Live, Receipt},
    quota::Spend,
    session::{Entry, ModelCall, SessionKey, SessionRow},
    settings::{Agent, Model, Provider},
    tool::{File, Note, Scope, ToolCall, ToolError, ToolOutput, ToolSpec},
    workspace::{Background, Confinement, Skill},
};
use futures::future::BoxFuture;
use serde_json::Value;

use crate::records::{Change, Input, OutboxItem, Turn};

pub struct Ports {
    pub clock: Arc<dyn Clock>,
    pub journal: Arc<dyn Journal>,
    pub models: Arc<dyn Models>,
    pub tools: Arc<dyn Tools>,
    pub workspaces: Arc<dyn Workspaces>,
    pub memory: Arc<dyn Memory>,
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

impl From<JournalError> for Phrase {
    fn from(error: JournalError) -> Self {
        domain::phrase!("journal-unreadable", cause = error.0)
    }
}

/// What the engine keeps in memory.
#[derive(Default)]
pub struct Stored {
    pub facts: Vec<Fact>,
    /// Since the start of last month.
    pub spending: Vec<(String, NaiveDate, Spend)>,
    /// Unfinished, and not delegated.
    pub turns: Vec<Turn>,
    /// Oldest first.
    pub inputs: Vec<Input>,
    pub outbox: Vec<OutboxItem>,
}

/// A row of one of the parts' small tables.
pub struct Fact {
    pub kind: String,
    pub key: String,
    pub json: String,
}

#[async_trait]
pub trait Journal: JournalReader {
    /// Queues one transaction behind all earlier ones. It cannot fail: with the disk full, it waits for room.
    fn commit(&self, changes: Vec<Change>) -> BoxFuture<'static, ()>;
    async fn load(&self) -> Result<Stored, JournalError>;
    /// For a fact, which only the engine can parse.
    fn report_unreadable(&self, kind: &str);
}

/// A row that cannot be read is reported and left as it is, and the rest is returned. A session's entry gives way to a
/// mark, so that its place stays taken.
#[async_trait]
pub trait JournalReader: Send + Sync {
    /// Whether a [`Change::Seen`] with this key is written or queued.
    fn has_seen(&self, key: &str) -> bool;
    /// The digest of the latest [`Change::Wording`] of this message that is written.
    async fn wording(&self, message: &str) -> Result<Option<i64>, JournalError>;
    /// The entries that the latest summary does not stand for, with that summary among them.
    async fn window(&self, session: &SessionKey) -> Result<Vec<Entry>, JournalError>;
    async fn entries(&self, session: &SessionKey, from: u64, limit: u64) -> Result<Vec<Entry>, JournalError>;
    /// The latest first, without those of jobs and delegates.
    async fn sessions(&self, conversation: Option<&str>) -> Result<Vec<SessionRow>, JournalError>;
    /// The entries of a space whose stored form has one of these texts, each as its session and its turn.
    async fn mentions(&self, space: &str, texts: &[String]) -> Result<Vec<(SessionKey, String)>, JournalError>;
    /// The ids of its turns.
    async fn turns_of(&self, session: &SessionKey) -> Result<Vec<String>, JournalError>;
    async fn turn(&self, id: &str) -> Result<Option<Turn>, JournalError>;
    /// The latest that was not delegated: anywhere, or in this conversation, which a quiet wake is no part of.
    async fn last_turn(&self, conversation: Option<&str>) -> Result<Option<Turn>, JournalError>;
    /// Each with its exact request, if that is wanted and still kept.
    async fn model_calls(&self, turn: &str, requests: bool) -> Result<Vec<(ModelCall, Option<String>)>, JournalError>;
    async fn delivered_to(&self, person: &str, since: Time) -> Result<Vec<OutboxItem>, JournalError>;
    /// The messages lately given up on, with the reason.
    async fn undelivered(&self) -> Result<Vec<(OutboxItem, String)>, JournalError>;
    /// The same, of one turn and its delegates.
    async fn undelivered_of(&self, turn: &str) -> Result<Vec<(OutboxItem, String)>, JournalError>;
}

#[async_trait]
pub trait Models: Send + Sync {
    /// One attempt.
    async fn complete(
        &self,
        provider: &Provider,
        model: &Model,
        prompt: &Prompt,
        on_progress: OnProgress<'_>,
    ) -> Result<Completion, ModelError>;
}

/// Every tool, whether the engine, the core's process or a service runs it.
#[async_trait]
pub trait Tool: Send + Sync {
    /// Comes before any owner is asked. A tool that parses its arguments before it acts needs no check.
    fn check(&self, _arguments: &Value) -> Result<(), ToolError> {
        Ok(())
    }

    /// The policy has allowed the call. Dropping the future cancels it.
    async fn run(&self, call: &ToolCall, caller: &Caller<'_>) -> Result<Outcome, ToolError>;
}

/// The turn that calls a tool.
pub struct Caller<'a> {
    pub settings: &'a Arc<Settings>,
    /// The names of the skills whose instructions the turn has been given.
    pub skills_read: Vec<String>,
    pub(crate) turn: &'a Turn,
    /// All that the policy lets this turn use.
    pub(crate) tools: Vec<Arc<ToolSpec>>,
}

#[expect(clippy::large_enum_variant, reason = "nearly every outcome is the large one")]
pub enum Outcome {
    Result(ToolResult),
    /// The turn's loop is to run a nested turn, whose answer is the result.
    Delegate(Delegation),
}

/// A tool's output once its files are in the workspace.
#[derive(Default)]
pub struct ToolResult {
    pub output: ToolOutput,
    pub images: Vec<Image>,
    /// Committed together with the result.
    pub changes: Vec<Change>,
    /// The tools whose schemas the model gets from now on.
    pub loaded: Vec<String>,
    pub said: Option<Said>,
    /// With an approval that may also be answered "always": the ticket for that.
    pub always: Option<String>,
    /// The skill whose instructions these are.
    pub skill: Option<String>,
    pub started: Option<Background>,
    /// The background command whose end this tells of.
    pub seen_ended: Option<String>,
    /// No model that had read outside text had a hand in it, though it has an origin or comes from a program.
    pub is_unshaped: bool,
    /// What a program tried, and the guard did not let it.
    pub refused: Vec<domain::guard::Action>,
}

/// What has gone to whoever the turn's answer is for.
pub struct Said {
    pub(crate) text: String,
    pub(crate) paths: Vec<String>,
}

pub struct Delegation {
    /// Unset: the same agent.
    pub(crate) agent: Option<String>,
    pub(crate) task: String,
}

impl From<ToolOutput> for ToolResult {
    fn from(output: ToolOutput) -> Self {
        Self { output, ..Self::default() }
    }
}

impl From<ToolOutput> for Outcome {
    fn from(output: ToolOutput) -> Self {
        Self::Result(output.into())
    }
}

/// Why a service gave no output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoAnswer {
    /// The call reached nobody.
    Absent,
    /// The service or the bus went away in mid-call.
    Lost,
    TimedOut,
}

#[async_trait]
pub trait Tools: Send + Sync {
    /// The tools that run in the core's process, besides the engine's own.
    fn built_in(&self, settings: &Settings) -> Vec<(ToolSpec, Arc<dyn Tool>)>;
    /// Whether the arguments fit a service's schema.
    fn check(&self, spec: &ToolSpec, arguments: &Value) -> Result<(), ToolError>;
    /// One attempt. Dropping the future cancels the call.
    async fn call_service(
        &self,
        settings: &Arc<Settings>,
        service: &str,
        call: &ToolCall,
        limit: Duration,
    ) -> Result<ToolResult, NoAnswer>;
    /// None: the service is down or slow.
    async fn notes(&self, service: &str, scope: &Scope, text: &str) -> Option<Vec<Note>>;
}

/// An attachment, saved in the workspace.
pub struct Received {
    pub path: String,
    pub text: Option<String>,
    pub images: Vec<Image>,
    pub unreadable: Option<Phrase>,
    pub recording: Option<Recording>,
}

/// The text of a file such as `SOUL.md`, None if there is no such file, or why it cannot be read.
pub type PromptFile = Result<Option<String>, String>;

#[async_trait]
pub trait Workspaces: Send + Sync {
    /// One for each name.
    async fn prompt_files(&self, workspace: &Path, names: &[&'static str]) -> Vec<PromptFile>;
    /// Of a person whose profile is not `USER.md`.
    async fn profile(&self, scope: &Scope) -> PromptFile;
    async fn skills(&self, settings: &Arc<Settings>, agent: &Agent, space: &str) -> Vec<Skill>;
    async fn skill_body(
        &self,
        settings: &Arc<Settings>,
        agent: &Agent,
        space: &str,
        name: &str,
    ) -> Result<String, ToolError>;
    /// Downloads an attachment of a message in `chat`.
    async fn receive(
        &self,
        settings: &Arc<Settings>,
        scope: &Scope,
        chat: &Address,
        attachment: &Attachment,
    ) -> Result<Received, Phrase>;
    /// Makes a workspace file ready to be handed to another service.
    async fn share(&self, settings: &Arc<Settings>, scope: &Scope, path: &str) -> Result<File, ToolError>;
    /// The turn's call has ended and is committed. What was shared for it stays only if a waiting message names it.
    fn release_shared(&self, turn: &str);
    async fn confinement(&self, settings: &Settings, scope: &Scope) -> Confinement;
    /// Adds it to what the guard trusts, in the config.
    async fn trust(&self, destination: &domain::guard::Destination) -> Result<(), ToolError>;
    /// Puts back the files that the latest turn has changed. Returns what to tell the owner.
    async fn undo(&self, settings: &Arc<Settings>, scope: &Scope) -> Result<Phrase, Phrase>;
}

/// The memory service, besides its tools and its notes. An error is for a person.
#[async_trait]
pub trait Memory: Send + Sync {
    /// `/memory`, with the words after it.
    async fn command(&self, scope: &Scope, words: &str) -> Result<Phrase, Phrase>;
    /// At most `bytes` of the scope's session. None: there is nothing to tidy.
    async fn tidy_work(&self, scope: &Scope, since: Time, bytes: usize) -> Result<Option<TidyWork>, Phrase>;
    /// Returns what was done.
    async fn tidy(&self, scope: &Scope, shown: TidyInput, answer: String) -> Result<Phrase, Phrase>;
}

#[async_trait]
pub trait Channels: Send + Sync {
    /// One attempt. None: the channel's process is not there.
    async fn deliver(&self, delivery: &Delivery) -> Option<Receipt>;
    async fn show(&self, live: Live);
}

/// A number worth watching. None of them holds dialogue.
pub enum Measure<'a> {
    Arrived {
        channel: &'a str,
        admitted: bool,
    },
    TurnEnded {
        agent: &'a str,
        channel: &'a str,
        outcome: &'static str,
        took: Duration,
    },
    ModelCalled {
        agent: &'a str,
        call: &'a ModelCall,
    },
    /// No model of the agent gave a turn its next reply.
    ModelsFailed {
        agent: &'a str,
    },
    ToolCalled {
        tool: &'a str,
        failed: bool,
        took: Duration,
    },
    DeliveryTried {
        channel: &'a str,
        outcome: &'static str,
        waited: Duration,
    },
}

pub trait Telemetry: Send + Sync {
    /// The current span, in a form that can be journalled.
    fn trace(&self) -> Option<String>;
    /// Makes a new span the child of a journalled one.
    fn adopt(&self, span: &tracing::Span, parent: Option<&str>);
    fn record(&self, measure: Measure<'_>);
}
