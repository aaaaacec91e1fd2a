//! One model call: its quota, its retries and its record.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use domain::{
    Settings,
    chat::{Completion, Fault, ModelError, Prompt, Usage},
    quota::Spend,
    settings::{Model, Provider},
};
use parking_lot::Mutex;
use tokio::time::Instant;
use tracing::{Instrument, field::Empty};

use super::{Failure, Run, request::output_room};
use crate::{
    history,
    ports::Measure,
    records::{Change, ModelCall, SessionKey},
};

/// How long a model that has failed goes to the back of the line.
const COOLDOWN: Duration = Duration::from_secs(30);
const FIRST_PAUSE: Duration = Duration::from_millis(400);
/// A provider that asks for a longer wait is given up on for this turn.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Errand {
    Answer,
    Summary,
    Image,
}

/// What recent calls have shown. It need not survive a restart.
#[derive(Default)]
pub(crate) struct ModelHealth {
    resting_until: Mutex<HashMap<String, Instant>>,
    /// For a session whose primary model is out: that model, and the one that the person was told of.
    stand_ins: Mutex<HashMap<SessionKey, (String, String)>>,
    /// Held by the one suspect of a crash whose go it is.
    pub(super) trial: Arc<tokio::sync::Mutex<()>>,
}

impl ModelHealth {
    pub(super) fn in_order_of_health<'a>(&self, models: &'a [Model]) -> VecDeque<&'a Model> {
        let (resting, mut order) = (self.resting_until.lock(), Vec::from_iter(models));
        order.sort_by_key(|model| resting.get(&model.name()).is_some_and(|until| *until > Instant::now()));
        order.into()
    }

    /// A refusal of one request says nothing about the next.
    pub(super) fn note(&self, model: &Model, failure: &Failure) {
        if let Failure::Model { error, .. } = failure
            && !matches!(error.fault, Fault::Rejected | Fault::Overflow)
        {
            let rest = error.retry_after.unwrap_or(COOLDOWN).min(Duration::from_secs(3600));
            self.resting_until.lock().insert(model.name(), Instant::now() + rest);
        }
    }

    /// Returns the stand-in that answered for this primary before.
    pub(super) fn swap_stand_in(&self, session: &SessionKey, primary: &str, now: Option<String>) -> Option<String> {
        let mut stand_ins = self.stand_ins.lock();
        let before = match now {
            Some(now) => stand_ins.insert(session.clone(), (primary.into(), now)),
            None => stand_ins.remove(session),
        };
        before.filter(|(of, _)| of == primary).map(|(_, stand_in)| stand_in)
    }
}

/// How long to wait before attempt number `attempts + 1`, if it is worth making.
fn retry_pause(error: &ModelError, attempts: u32, has_fallback: bool) -> Option<Duration> {
    let most = match (error.fault, has_fallback) {
        (Fault::Unavailable | Fault::RateLimited, false) => 5,
        (Fault::Unavailable, true) | (Fault::TimedOut, false) => 2,
        _ => 1,
    };
    let pause = error.retry_after.unwrap_or(FIRST_PAUSE * 2u32.pow(attempts - 1));
    (attempts < most && pause <= LONGEST_PAUSE).then_some(pause)
}

impl Run {
    pub(super) async fn call_model(
        &mut self,
        model: &Model,
        mut prompt: Prompt,
        errand: Errand,
        has_fallback: bool,
    ) -> Result<Completion, Failure> {
        let provider = self.provider(&self.engine.settings(), model)?;
        let mut attempts = 0;
        loop {
            attempts += 1;
            let error = match self.attempt(&provider, model, &mut prompt, errand).await? {
                Ok(completion) => return Ok(completion),
                Err(error) => Box::new(error),
            };
            match retry_pause(&error, attempts, has_fallback) {
                Some(pause) => tokio::time::sleep(pause).await,
                None => return Err(Failure::Model { model: model.name(), error }),
            }
        }
    }

    fn provider(&self, settings: &Settings, model: &Model) -> Result<Provider, Failure> {
        let mut provider = settings.providers.get(&model.provider).ok_or(Failure::UnknownModel(model.name()))?.clone();
        if let Some(key) = self.agent(settings)?.keys.get(&model.provider) {
            (provider.api_key, provider.missing_key) = (Some(key.clone()), None);
        }
        Ok(provider)
    }

    async fn attempt(
        &mut self,
        provider: &Provider,
        model: &Model,
        prompt: &mut Prompt,
        errand: Errand,
    ) -> Result<Result<Completion, ModelError>, Failure> {
        let (engine, input) = (self.engine.clone(), history::most_tokens(prompt));
        let wanted = prompt.max_tokens.unwrap_or(output_room(model));
        let reservation = engine.reserve(&self.turn.actor, model, input, wanted).await.map_err(|standing| {
            self.unsaved.extend(engine.warn_of(&standing));
            Failure::Quota(standing)
        })?;
        prompt.max_tokens = reservation.max_output.or(prompt.max_tokens);
        let (span, began, signs) = (span(model), Instant::now(), self.signs.writer());
        let on_text =
            move |text: &str| signs.iter().filter(|_| errand == Errand::Answer).for_each(|signs| signs.text(text));
        let asking = engine.ports.models.complete(provider, model, prompt, &on_text).instrument(span.clone());
        // What the turn has taken in is committed while the model thinks.
        if !self.unsaved.is_empty() {
            self.save();
        }
        let mut outcome = asking.await;
        let (usage, estimated) = usage(&outcome, input);
        let call = ModelCall {
            turn: self.turn.id.clone(),
            at: self.engine.now(),
            purpose: ["answer", "summary", "image"][errand as usize].into(),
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
        engine.ports.telemetry.record(Measure::ModelCalled { agent: &self.turn.actor.agent, call: &call });
        let mut changes = reservation.settle(Spend { tokens: (usage.input + usage.output) as i64, cost: call.cost });
        let request =
            std::mem::take(outcome.as_mut().map_or_else(|error| &mut error.request, |done| &mut done.request));
        changes.push(Change::ModelCall(self.turn.session.clone(), Box::new(call), request));
        // An answer is committed with what it cost; anything else must not wait for that.
        if errand != Errand::Answer || outcome.is_err() {
            engine.commit(changes);
        } else {
            self.unsaved.extend(changes);
        }
        Ok(outcome)
    }
}

/// What the call took, and whether that is our estimate. A request that was refused took nothing.
fn usage(outcome: &Result<Completion, ModelError>, input: u64) -> (Usage, bool) {
    match outcome {
        Ok(Completion { usage: Some(usage), .. }) => (*usage, false),
        Ok(Completion { reply, .. }) => {
            let written = reply.text.len() + reply.calls.iter().map(|call| call.arguments.len()).sum::<usize>();
            (Usage { input, output: history::tokens(written), ..Usage::default() }, true)
        }
        Err(error) if error.fault == Fault::TimedOut => (Usage { input, ..Usage::default() }, true),
        Err(_) => (Usage::default(), false),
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
    let (input_tokens, cached_tokens, output_tokens) = (usage.input, usage.cache_read, usage.output);
    tracing::info!(
        model,
        purpose,
        input_tokens,
        cached_tokens,
        output_tokens,
        cost,
        context_percent,
        millis,
        "model call"
    );
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_passing_faults_are_retried_and_a_fallback_is_preferred_to_waiting() {
        let error =
            |fault, retry_after| ModelError { fault, status: None, detail: "".into(), retry_after, request: "".into() };
        assert_eq!(retry_pause(&error(Fault::Unavailable, None), 3, false), Some(FIRST_PAUSE * 4));
        assert_eq!(retry_pause(&error(Fault::Unavailable, None), 5, false), None);
        assert_eq!(retry_pause(&error(Fault::Auth, None), 1, false), None);
        assert_eq!(retry_pause(&error(Fault::RateLimited, None), 1, true), None);
        let wait = Duration::from_secs(7);
        assert_eq!(retry_pause(&error(Fault::RateLimited, Some(wait)), 1, false), Some(wait));
        assert_eq!(retry_pause(&error(Fault::RateLimited, Some(wait * 100)), 1, false), None);
    }
}
