//! What the model gets to see: `inputs` and `attachments` write the log, `system` and this file build a request from
//! it, and `compact` keeps it within the window.

mod attachments;
mod compact;
mod inputs;
mod system;

use std::sync::Arc;

use async_trait::async_trait;
use domain::{Phrase, chat::Prompt, outbound::DeliveryKind, phrase, session::PromptPart};

use crate::{
    catalog::Catalog,
    env::Env,
    error::TurnError,
    gateway::{Attempt, ModelGateway, Prompts},
    history::{self, tokens},
    outbox::Outbox,
    people::People,
    ports::{Tools, Workspaces},
    state::{Notice, TurnState},
    tidying::TidyTimes,
};

/// Compaction starts when history takes this share of its room.
const COMPACT_AT: f64 = 0.85;
const LEAST_ROOM: u64 = 100;

pub(crate) struct Context {
    pub(crate) env: Env,
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) people: Arc<People>,
    pub(crate) outbox: Arc<Outbox>,
    pub(crate) gateway: Arc<ModelGateway>,
    pub(crate) tidy_times: Arc<TidyTimes>,
    pub(crate) tools: Arc<dyn Tools>,
    pub(crate) workspaces: Arc<dyn Workspaces>,
}

impl Context {
    /// A remark for the person who is waiting, if one is.
    fn notify(&self, state: &mut TurnState, text: Phrase) {
        if !state.turn().actor.unattended {
            state.stage([self.outbox.to_actor(&state.turn().actor, DeliveryKind::Notice, text)]);
        }
    }
}

#[async_trait]
impl Prompts for Context {
    async fn prompt(&self, state: &mut TurnState, attempt: Attempt<'_>) -> Result<Prompt, TurnError> {
        let Attempt { model, limit, pictures, .. } = attempt;
        let settings = self.env.settings();
        let tools = self.catalog.registry().offered(&settings, &state.turn().actor, state.log());
        let agent = state.agent(&settings)?;
        let (system, mut parts) = system::text(self, &settings, agent, state.turn(), &tools.specs).await;
        let fixed = tokens(system.len() + tools.bytes);
        let window = model.context_window - model.reply_room();
        let room = window.saturating_sub(fixed);
        if room < LEAST_ROOM {
            return Err(TurnError::PromptTooLarge { model: model.name(), tokens: fixed, window: model.context_window });
        }
        let room = limit.map_or(room, |limit| limit.clamp(LEAST_ROOM, room));
        let mut view = history::project(state.log(), &state.turn().id, pictures);
        let size = history::size(&view.messages);
        let full = size as f64 > room as f64 * COMPACT_AT;
        if full || limit.is_some() || history::counted_tokens(state.log()) as f64 > window as f64 * COMPACT_AT {
            self.compact_to_fit(state, attempt, if full { room / 3 } else { size / 3 }, room / 4).await?;
            view = history::project(state.log(), &state.turn().id, pictures);
        }
        let requests = view.requests();
        let messages = history::fit(view, room);
        let is_whole = |request: &String| messages.iter().any(|message| message.text().starts_with(request));
        if !requests.iter().all(is_whole) && state.should_tell(Notice::MessageCut) {
            self.notify(state, phrase!("message-cut", model = model.name()));
        }
        parts.push(PromptPart { name: format!("tools ({})", tools.specs.len()), tokens: tokens(tools.bytes) });
        parts.push(PromptPart { name: format!("messages ({})", messages.len()), tokens: history::size(&messages) });
        state.note_prompt(parts);
        Ok(Prompt { system, tools: tools.specs, messages, max_tokens: model.max_tokens, recording: None })
    }
}
