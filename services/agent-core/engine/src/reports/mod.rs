//! What the agent says of itself, in the terminal and in a chat. It only reads.

mod can;
mod lists;
mod status;
mod why;

use std::sync::Arc;

use domain::Settings;
pub(crate) use lists::{sessions_sheet, transcript_text};
pub(crate) use why::why_sheet;

use crate::{
    approvals::Approvals,
    background::Commands,
    catalog::Catalog,
    env::Env,
    outbox::Outbox,
    people::People,
    ports::{JournalReader, Workspaces},
    queue::Queue,
    trust::Trust,
};

pub(crate) struct Reports {
    pub(crate) env: Env,
    pub(crate) queue: Arc<Queue>,
    pub(crate) people: Arc<People>,
    pub(crate) approvals: Arc<Approvals>,
    pub(crate) outbox: Arc<Outbox>,
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) commands: Arc<Commands>,
    pub(crate) journal: Arc<dyn JournalReader>,
    pub(crate) trust: Arc<Trust>,
    pub(crate) workspaces: Arc<dyn Workspaces>,
}

/// ` (tools.allow, config.yaml:12)`, for the first of these keys that stands in the file.
fn source(settings: &Settings, keys: &[String]) -> String {
    located(settings, keys).map(|(key, line)| format!(" ({key}, config.yaml:{line})")).unwrap_or_default()
}

fn located<'a>(settings: &Settings, keys: &'a [String]) -> Option<(&'a String, u32)> {
    keys.iter().find_map(|key| Some((key, *settings.lines.get(key)?)))
}
