//! One call of one model: its quota, its retries and its record.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use domain::{
    chat::{Completion, Fault, ModelError, Prompt, SoFar},
    session::ModelCall,
    settings::{Model, Provider},
};
use tokio::time::Instant;
use tracing::{Instrument, field::Empty};

use super::{ModelGateway, meter::Meter};
use crate::{error::TurnError, history, ports::Measure, records::Change, state::TurnState};

const PAUSES: ExponentialBuilder =
    ExponentialBuilder::new().with_min_delay(Duration::from_millis(400)).with_max_times(4);
/// A provider that asks for a longer wait is given up on for this turn.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum CallPurpose {
    Answer,
    Summary,
    Image,
    Speech,
    Tidying,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Patience {
    /// There is another way to go on, such as a fallback, which is better than waiting.
    Short,
    Full,
}

impl CallPurpose {
    fn name(self) -> &'static str {
        match self {
            Self::Answer => ModelCall::ANSWER,
            Self::Summary => "summary",
            Self::Image => "image",
            Self::Speech => "speech",
            Self::Tidying => "tidying",
        }
    }
}

impl Patience {
    /// With the model at this place among so many.
    pub(crate) fn at(place: usize, models: usize) -> Self {
        if place + 1 < models { Self::Short } else { Self::Full }
    }

    fn attempts(self, fault: Fault) -> u32 {
        match (fault, self) {
            (Fault::Unavailable | Fault::RateLimited, Self::Full) => 5,
            (Fault::Unavailable, Self::Short) | (Fault::TimedOut, Self::Full) => 2,
            _ => 1,
        }
    }
}

impl ModelGateway {
    pub(crate) async fn call(
        &self,
        state: &mut TurnState,
        model: &Model,
        mut prompt: Prompt,
        purpose: CallPurpose,
        patience: Patience,
    ) -> Result<Completion, TurnError> {
        let settings = self.env.settings();
        let provider = settings.provider_for(state.agent(&settings)?, model);
        let provider = provider.ok_or_else(|| TurnError::UnknownModel(model.name()))?;
        let mut pauses = PAUSES.build();
        let mut attempts = 0;
        loop {
            attempts += 1;
            let error = match self.attempt(state, &provider, model, &mut prompt, purpose).await? {
                Ok(completion) => return Ok(completion),
                Err(error) => Box::new(error),
            };
            match pauses.next().map(|usual| error.retry_after.unwrap_or(usual)) {
                Some(pause) if attempts < patience.attempts(error.fault) && pause <= LONGEST_PAUSE => {
                    tokio::time::sleep(pause).await;
                }
                _ => return Err(TurnError::Model { model: model.name(), error }),
            }
        }
    }

    /// The outer error is the budget's.
    async fn attempt(
        &self,
        state: &mut TurnState,
        provider: &Provider,
        model: &Model,
        prompt: &mut Prompt,
        purpose: CallPurpose,
    ) -> Result<Result<Completion, ModelError>, TurnError> {
        let input = history::most_tokens(prompt);
        let wanted = prompt.max_tokens.unwrap_or(model.reply_room());
        let reservation =
            self.budget.reserve(&state.turn().actor, model, input, wanted).await.inspect_err(|refusal| {
                if let TurnError::Quota(quota) = refusal {
                    state.stage(self.budget.warn_of(quota));
                }
            })?;
        prompt.max_tokens = reservation.max_output.or(prompt.max_tokens);
        // What the turn has taken in is committed while the model thinks.
        if state.has_unsaved() {
            state.save();
        }
        let span = span(model);
        let began = Instant::now();
        let progress = &state.progress;
        let meter = Meter::new(reservation, model, input, wanted);
        let on_progress = |so_far: SoFar<'_>| {
            meter.note(so_far);
            if purpose == CallPurpose::Answer {
                progress.preview(so_far.text);
            }
        };
        let mut outcome = self.models.complete(provider, model, prompt, &on_progress).instrument(span.clone()).await;
        let (usage, estimated, mut changes) = meter.settle(&outcome);
        let call = ModelCall {
            turn: state.turn().id.clone(),
            at: self.env.now(),
            purpose: purpose.name().into(),
            provider: model.provider.clone(),
            model: model.id.clone(),
            cost: model.cost(&usage),
            context_window: model.context_window,
            millis: began.elapsed().as_millis() as u64,
            fault: outcome.as_ref().err().map(|error| error.fault),
            usage,
            estimated,
        };
        report(&span, &call);
        self.env.telemetry.record(Measure::ModelCalled { agent: &state.turn().actor.agent, call: &call });
        let request =
            std::mem::take(outcome.as_mut().map_or_else(|error| &mut error.request, |done| &mut done.request));
        changes.push(Change::ModelCall(state.turn().session.clone(), Box::new(call), request));
        // An answer is committed with what it cost; anything else must not wait for that.
        if purpose == CallPurpose::Answer && outcome.is_ok() {
            state.stage(changes);
        } else {
            self.store.commit(changes);
        }
        Ok(outcome)
    }
}

fn span(model: &Model) -> tracing::Span {
    tracing::info_span!(
        "model",
        otel.name = format!("chat {}", model.id),
        otel.kind = "client",
        gen_ai.operation.name = "chat",
        gen_ai.provider.name = model.provider,
        gen_ai.request.model = model.id,
        gen_ai.usage.input_tokens = Empty,
        gen_ai.usage.output_tokens = Empty,
        gen_ai.usage.cache_read.input_tokens = Empty,
        gen_ai.usage.cache_creation.input_tokens = Empty,
        error.type = Empty,
    )
}

fn report(span: &tracing::Span, call: &ModelCall) {
    let ModelCall { usage, millis, cost, purpose, .. } = call;
    let model = format_args!("{}/{}", call.provider, call.model);
    if let Some(fault) = call.fault {
        span.record("error.type", format!("{fault:?}"));
        return tracing::warn!(model, purpose, ?fault, millis, "a model call failed");
    }
    span.record("gen_ai.usage.input_tokens", usage.input as i64);
    span.record("gen_ai.usage.output_tokens", usage.output as i64);
    span.record("gen_ai.usage.cache_read.input_tokens", usage.cache_read as i64);
    span.record("gen_ai.usage.cache_creation.input_tokens", usage.cache_write as i64);
    let context_percent = usage.input * 100 / call.context_window.max(1);
    tracing::info!(
        model,
        purpose,
        input_tokens = usage.input,
        cached_tokens = usage.cache_read,
        output_tokens = usage.output,
        cost,
        context_percent,
        millis,
        "model call"
    );
}
