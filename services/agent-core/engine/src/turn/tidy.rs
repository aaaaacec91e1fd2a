//! The turn that tidies the memory: one model call, between the memory's question and its use of the answer.

use domain::{
    Phrase,
    chat::{Message, Prompt},
    phrase,
    tool::Scope,
};

use super::Turns;
use crate::{
    error::TurnError,
    gateway::{CallPurpose, Patience, models_of},
    history,
    records::Tidying,
    state::TurnState,
};

impl Turns {
    /// Returns what was done. After a failure, the same lines come again with the session's next tidying.
    pub(super) async fn tidy(&self, state: &mut TurnState, tidying: Tidying) -> Result<Phrase, TurnError> {
        let settings = self.env.settings();
        let scope = Scope { session: tidying.of.to_string(), ..state.turn().scope(&settings) };
        let model = models_of(&settings, state)?.swap_remove(0);
        let bytes = history::bytes(model.context_window - model.reply_room()) * 3 / 4;
        let work = self.memory.tidy_work(&scope, tidying.since, bytes).await.map_err(TurnError::Declined)?;
        let Some(work) = work else { return Ok(phrase!("memory-nothing-to-tidy")) };
        let messages = vec![Message::user(work.text)];
        let prompt = Prompt { system: work.instructions, messages, max_tokens: model.max_tokens, ..Prompt::default() };
        let reply = self.gateway.call(state, &model, prompt, CallPurpose::Tidying, Patience::Full).await?.reply;
        let report = self.memory.tidy(&scope, work.shown, reply.text).await.map_err(TurnError::Declined)?;
        state.stage(self.tidy_times.at_once(&state.turn().actor, tidying).filter(|_| work.has_more));
        Ok(report)
    }
}
