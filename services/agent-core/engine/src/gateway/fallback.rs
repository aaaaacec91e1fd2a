//! Gets a turn's next reply from its model, or else from a fallback.

use std::time::Duration;

use async_trait::async_trait;
use domain::{
    chat::{Completion, Fault, Prompt},
    outbound::DeliveryKind,
    phrase,
    session::{Entry, SessionKey},
    settings::Model,
};
use tokio::time::Instant;

use super::{CallPurpose, ModelGateway, Patience, models_of};
use crate::{
    error::TurnError,
    history,
    ports::Measure,
    state::{Notice, TurnState},
};

const COOLDOWN: Duration = Duration::from_secs(30);
const LONGEST_COOLDOWN: Duration = Duration::from_secs(3600);
const MAX_OVERFLOWS: u32 = 3;

/// Each model needs a request of its own, since windows differ.
#[async_trait]
pub(crate) trait Prompts: Sync {
    async fn prompt(&self, state: &mut TurnState, attempt: Attempt<'_>) -> Result<Prompt, TurnError>;
}

#[derive(Clone, Copy)]
pub(crate) struct Attempt<'a> {
    pub(crate) model: &'a Model,
    pub(crate) patience: Patience,
    /// The history gets no more tokens than this, whatever the window.
    pub(crate) limit: Option<u64>,
    /// The most that the request may have.
    pub(crate) pictures: usize,
}

#[derive(Clone, PartialEq)]
pub(super) struct Announced {
    primary: String,
    fallback: String,
}

impl ModelGateway {
    pub(crate) async fn answer(&self, state: &mut TurnState, prompts: &dyn Prompts) -> Result<Completion, TurnError> {
        let models = models_of(&self.env.settings(), state)?;
        let mut first_error = None;
        for (index, model) in self.in_order_of_health(&models).into_iter().enumerate() {
            match self.answer_within_window(state, prompts, model, Patience::at(index, models.len())).await {
                Ok(completion) => {
                    self.announce(state, &models[0], model);
                    return Ok(completion);
                }
                Err(error) if error.is_about_one_model() => {
                    self.note_failure(model, &error);
                    first_error.get_or_insert(error);
                }
                Err(error) => return Err(error),
            }
        }
        self.env.telemetry.record(Measure::ModelsFailed { agent: &state.turn().actor.agent });
        Err(first_error.unwrap_or(TurnError::Internal))
    }

    /// A provider's overflow error outranks our estimate: history then gets half of what it had.
    /// A request of too many bytes first loses pictures, the oldest first.
    /// A picture that the last model refuses is left out, or it would fail every later turn of the session.
    async fn answer_within_window(
        &self,
        state: &mut TurnState,
        prompts: &dyn Prompts,
        model: &Model,
        patience: Patience,
    ) -> Result<Completion, TurnError> {
        let mut attempt = Attempt { model, patience, limit: None, pictures: history::most_pictures(model) };
        let mut overflows = 0;
        loop {
            let prompt = prompts.prompt(state, attempt).await?;
            let history_tokens = history::size(&prompt.messages);
            let pictures: usize = prompt.messages.iter().map(|message| message.images().len()).sum();
            let outcome = self.call(state, model, prompt, CallPurpose::Answer, patience).await;
            match outcome.as_ref().err().and_then(TurnError::fault) {
                Some(Fault::Rejected) if pictures > 0 && patience == Patience::Full => {
                    tracing::warn!(model = model.name(), "a refused request is sent again without its pictures");
                    attempt.pictures = 0;
                }
                Some(Fault::TooLarge) if pictures > 0 => {
                    attempt.pictures = pictures / 2;
                    self.tell_of_lost_pictures(state, attempt);
                }
                Some(Fault::Overflow | Fault::TooLarge) if overflows < MAX_OVERFLOWS => {
                    attempt.limit = Some(history_tokens / 2);
                    overflows += 1;
                }
                _ => return outcome,
            }
        }
    }

    fn tell_of_lost_pictures(&self, state: &mut TurnState, Attempt { model, pictures, .. }: Attempt<'_>) {
        let own: usize = state.own_entries().filter_map(Entry::message).map(|(it, _)| it.images().len()).sum();
        if own > pictures && state.should_tell(Notice::PicturesLeftOut) {
            let text = phrase!("pictures-too-heavy", model = model.name());
            state.stage([self.outbox.to_actor(&state.turn().actor, DeliveryKind::Notice, text)]);
        }
    }

    fn in_order_of_health<'a>(&self, models: &'a [Model]) -> Vec<&'a Model> {
        let cooldowns = self.cooldowns.lock();
        let mut order = Vec::from_iter(models);
        order.sort_by_key(|model| cooldowns.get(&model.name()).is_some_and(|until| *until > Instant::now()));
        order
    }

    /// A refusal of one request says nothing about the next.
    fn note_failure(&self, model: &Model, failure: &TurnError) {
        if let TurnError::Model { error, .. } = failure
            && failure.is_outage()
        {
            let cooldown = error.retry_after.unwrap_or(COOLDOWN).min(LONGEST_COOLDOWN);
            self.cooldowns.lock().insert(model.name(), Instant::now() + cooldown);
        }
    }

    /// Says once that a fallback answers, and once that the primary is back.
    fn announce(&self, state: &mut TurnState, primary: &Model, used: &Model) {
        if state.turn().actor.unattended {
            return;
        }
        // A conversation's delegates count as one, since none of them ever runs again.
        let mut session = state.turn().session.clone();
        if session.is_one_off() {
            session.name = SessionKey::ONE_OFF.into();
        }
        let now = (used != primary).then(|| Announced { primary: primary.name(), fallback: used.name() });
        let before = match now.clone() {
            Some(now) => self.announced.lock().insert(session, now),
            None => self.announced.lock().remove(&session),
        };
        if now == before.filter(|before| before.primary == primary.name()) {
            return;
        }
        let text = match now {
            Some(now) => phrase!("fallback-answers", primary = now.primary, fallback = now.fallback),
            None => phrase!("primary-is-back", primary = primary.name()),
        };
        state.stage([self.outbox.to_actor(&state.turn().actor, DeliveryKind::Notice, text)]);
    }
}
