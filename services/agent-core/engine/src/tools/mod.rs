//! The tools that act on the agent itself, and the one that stands for a service's tool.

mod index;
mod message;
mod service;

use std::sync::Arc;

use async_trait::async_trait;
use domain::{
    Language,
    guard::Sends,
    tool::{Arguments, Brings, Effect, File, ToolCall, ToolError, ToolOutput, ToolSpec},
};
use schemars::JsonSchema;
use serde::Deserialize;

pub(crate) use self::{
    index::{IndexTool, LoadTools},
    message::{MAX_FILES, MESSAGE},
    service::{ServiceTool, UNKNOWN_OUTCOME},
};
use crate::{
    budget::Budget,
    outbox::Outbox,
    people::People,
    ports::{Caller, Delegation, Outcome, Tool, Workspaces},
};

pub(crate) const DELEGATE: &str = Delegate::NAME;
/// The workspace's tool, without which a turn sees no file and no skill.
pub(crate) const READ: &str = "read";

pub(crate) fn own(
    people: Arc<People>,
    outbox: Arc<Outbox>,
    budget: Arc<Budget>,
    workspaces: Arc<dyn Workspaces>,
) -> Vec<(ToolSpec, Arc<dyn Tool>)> {
    vec![
        (message::Send::spec(), Arc::new(message::MessageTool { people, outbox, workspaces })),
        (Delegate::spec(), Arc::new(DelegateTool)),
        (ShowBudget::spec(), Arc::new(BudgetTool(budget))),
    ]
}

/// Sending a file is reading it.
pub(crate) async fn share(workspaces: &dyn Workspaces, caller: &Caller<'_>, path: &str) -> Result<File, ToolError> {
    if !caller.tools.iter().any(|tool| tool.name == READ) {
        return Err(ToolError::new("Sending a file needs the `read` tool, which the tool policy does not allow here."));
    }
    workspaces.share(caller.settings, &caller.turn.scope(caller.settings), path).await
}

/// Have a task done in a fresh context and get its result. State it in full.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Delegate {
    task: String,
    agent_id: Option<String>,
}

impl Arguments for Delegate {
    const NAME: &'static str = "delegate";
    const EFFECT: Effect = Effect::Idempotent;
    const BRINGS: Brings = Brings::Nothing;

    fn sends() -> Sends {
        Sends::Nowhere
    }
}

struct DelegateTool;

#[async_trait]
impl Tool for DelegateTool {
    async fn run(&self, call: &ToolCall, _: &Caller<'_>) -> Result<Outcome, ToolError> {
        let Delegate { task, agent_id } = Delegate::parse(&call.arguments)?;
        if task.trim().is_empty() {
            return Err(ToolError::new(
                "`task` is empty. State it in full: a delegate sees nothing of this conversation.",
            ));
        }
        Ok(Outcome::Delegate(Delegation { agent: agent_id, task }))
    }
}

/// Tokens and money spent, and the quotas left.
#[derive(Deserialize, JsonSchema)]
struct ShowBudget {}

impl Arguments for ShowBudget {
    const NAME: &'static str = "budget";
    const EFFECT: Effect = Effect::ReadOnly;
    const BRINGS: Brings = Brings::Nothing;

    fn sends() -> Sends {
        Sends::Nowhere
    }
}

struct BudgetTool(Arc<Budget>);

#[async_trait]
impl Tool for BudgetTool {
    async fn run(&self, call: &ToolCall, caller: &Caller<'_>) -> Result<Outcome, ToolError> {
        ShowBudget::parse(&call.arguments)?;
        Ok(ToolOutput::text(self.0.sheet_for(caller.settings, &caller.turn.actor).plain(Language::ENGLISH)).into())
    }
}
