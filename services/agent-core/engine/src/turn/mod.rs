//! One turn, from its first message to its last word.

mod delegate;
mod ending;
mod gathering;
mod tidy;
mod words;

use std::sync::Arc;

use domain::panics;
use tracing::Instrument;

use self::words::Answer;
use crate::{
    catalog::Catalog,
    context::Context,
    crashes::{self, Crashes},
    env::Env,
    error::TurnError,
    gateway::ModelGateway,
    history,
    outbox::Outbox,
    ports::{Memory, Outcome, Workspaces},
    progress::ProgressSender,
    queue::{Queue, Work},
    records::{Input, Purpose, Turn},
    runner::ToolRunner,
    state::TurnState,
    store::Store,
    tidying::TidyTimes,
};

/// Runs turns. It has no state: each turn's is in its [`TurnState`].
pub(crate) struct Turns {
    pub(crate) env: Env,
    pub(crate) store: Arc<Store>,
    pub(crate) queue: Arc<Queue>,
    pub(crate) crashes: Arc<Crashes>,
    pub(crate) outbox: Arc<Outbox>,
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) progress: ProgressSender,
    pub(crate) gateway: Arc<ModelGateway>,
    pub(crate) workspaces: Arc<dyn Workspaces>,
    pub(crate) memory: Arc<dyn Memory>,
    pub(crate) tidy_times: Arc<TidyTimes>,
    pub(crate) context: Context,
    pub(crate) tools: ToolRunner,
}

impl Turns {
    pub(crate) async fn run(&self, Work { turn, input, stop }: Work) {
        let mut state = TurnState::open(self.env.clone(), self.store.clone(), turn, input).await;
        if state.held().iter().any(Input::is_aside) {
            self.context.log_held(&mut state).await;
            return state.save_without_turn().await;
        }
        let span = span(state.turn());
        self.env.telemetry.adopt(&span, state.turn().trace.as_deref());
        let whole = async {
            state.progress = self.progress.start(state.turn());
            let outcome = match stop.run_until_cancelled(panics::contain(self.work(&mut state))).await {
                Some(Some(outcome)) => outcome,
                Some(None) => Err(TurnError::Internal),
                None => Err(state.agent(&self.env.settings()).err().unwrap_or(TurnError::Stopped)),
            };
            self.queue.begin_ending(&state.turn().session);
            self.end(&mut state, outcome).await;
        };
        whole.instrument(span).await;
        state.close();
    }

    /// The loop. Each reply and each result is journalled before the next step, so a resumed turn enters it the same way.
    async fn converse(&self, state: &mut TurnState) -> Result<Answer, TurnError> {
        state.check_readable()?;
        loop {
            self.run_calls(state).await?;
            self.gather_messages(state).await;
            self.context.take_in(state).await?;
            self.drop_the_forgotten(state);
            self.check_limits(state)?;
            let Some(completion) = self.ask_model(state).await? else { continue };
            let answer = self.accept(state, completion).await?;
            if answer.reply.calls.is_empty() {
                // The last reply is committed with its delivery.
                return Ok(answer);
            }
            state.count_step();
            self.say_on_the_way(state, answer);
            state.save_progress().await;
        }
    }

    async fn run_calls(&self, state: &mut TurnState) -> Result<(), TurnError> {
        loop {
            self.tools.run_reads_together(state).await?;
            let Some(call) = self.tools.open_calls(state).next() else { return Ok(()) };
            self.tools.check_repeats(state, &call)?;
            let (result, went_on) = match self.tools.run(state, &call).await {
                Outcome::Result(result) => (result, Ok(())),
                Outcome::Delegate(task) => self.delegate_for_call(state, &call, task).await,
            };
            self.tools.record(state, call, result).await;
            went_on?;
        }
    }

    async fn work(&self, state: &mut TurnState) -> Result<Answer, TurnError> {
        if crashes::is_culprit(state.turn()) {
            return Err(TurnError::Crashed);
        }
        if let Some((isolation, mark)) = self.crashes.isolate_crash_suspect(state.turn()).await {
            state.isolate_until_progress(isolation);
            self.store.commit([mark]).await;
        }
        // Reading a file may be what crashes the core, and only a turn in the journal has its crashes counted.
        if state.held().iter().filter_map(|input| input.task.message()).any(|message| !message.attachments.is_empty()) {
            state.save().await;
        }
        let text = match state.turn().purpose.clone() {
            Purpose::Chat | Purpose::Wake { .. } | Purpose::Delegated { .. } => return self.converse(state).await,
            Purpose::Delegate { agent, work } => self.delegate_for_command(state, agent, &work).await?,
            Purpose::Compact { focus } => {
                self.context.log_held(state).await;
                self.drop_the_forgotten(state);
                state.save();
                let report = self.context.compact_all(state, &focus).await?;
                report.in_language(state.turn().actor.language(&self.env.settings()))
            }
            Purpose::Tidy(tidying) => {
                self.context.log_held(state).await;
                state.save();
                self.tidy(state, tidying).await?.in_language(state.turn().actor.language(&self.env.settings()))
            }
        };
        Ok(self.answer_with(state, text).await)
    }

    /// The log takes note of it only after this turn.
    fn drop_the_forgotten(&self, state: &mut TurnState) {
        for entry in self.queue.forgotten_in(&state.root().session) {
            state.forget(&entry);
        }
    }

    fn check_limits(&self, state: &TurnState) -> Result<(), TurnError> {
        if let Some(tool) = history::repeated_failure(state.own_entries()) {
            return Err(TurnError::Looping { tool });
        }
        let limit = state.agent(&self.env.settings())?.max_steps;
        if state.turn().steps >= limit { Err(TurnError::OutOfSteps { limit }) } else { Ok(()) }
    }
}

fn span(turn: &Turn) -> tracing::Span {
    tracing::info_span!(
        "turn",
        id = turn.id,
        otel.name = format!("invoke_agent {}", turn.actor.agent),
        gen_ai.operation.name = "invoke_agent",
        gen_ai.agent.name = turn.actor.agent,
        error.type = tracing::field::Empty,
    )
}
