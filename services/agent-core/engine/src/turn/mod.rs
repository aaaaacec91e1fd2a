//! One turn, from its first message to its last word.

mod compact;
mod delegate;
mod ending;
mod failure;
mod intake;
mod model;
mod recent;
mod request;
mod signs;

use std::{panic::AssertUnwindSafe, sync::Arc};

pub(crate) use delegate::may_delegate;
use domain::{Settings, chat::Message, outbound::DeliveryKind, settings::Agent, tool::Scope};
pub(crate) use failure::Failure;
use futures::FutureExt;
pub(crate) use model::ModelHealth;
pub(crate) use recent::RecentLogs;
use tokio::sync::OwnedMutexGuard;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::{
    Durable, Engine, history,
    records::{About, Actor, Body, Change, Entry, Input, Purpose, Task, Turn},
    recovery::{MAX_CRASHES, ON_TRIAL},
};

pub(crate) enum Start {
    Begin(Box<Input>),
    /// With its own input, if it had not taken that in yet.
    Resume(Box<Turn>, Vec<Input>),
}

impl Start {
    pub(crate) fn identity(&self) -> (&str, &Actor) {
        match self {
            Self::Begin(input) => (&input.id, &input.actor),
            Self::Resume(turn, _) => (&turn.id, &turn.actor),
        }
    }
}

/// A turn at work. It outlives the future that drives it, so a stop at any await leaves it whole.
pub(crate) struct Run {
    pub(crate) engine: Arc<Engine>,
    pub(crate) turn: Turn,
    /// The session since its latest summary.
    pub(crate) log: Vec<Entry>,
    /// Inputs that belong to this turn and are not in the log yet.
    held: Vec<Input>,
    /// Goes into the next commit.
    pub(crate) unsaved: Vec<Change>,
    pub(crate) signs: signs::Signs,
    /// Compaction has failed, and is not tried again in this turn.
    uncompactable: bool,
    trial: Option<OwnedMutexGuard<()>>,
    /// The turns that wait for this delegate. Its progress is theirs too.
    ancestors: Vec<Turn>,
}

pub(crate) async fn run(engine: &Arc<Engine>, start: Start, stop: CancellationToken) {
    let (turn, held) = match start {
        Start::Resume(turn, held) => (*turn, held),
        Start::Begin(input) => (begin(&input), vec![*input]),
    };
    let mut run = Run::open(engine.clone(), turn, held).await;
    if run.held.iter().any(|input| matches!(input.task, Task::Sent { .. })) {
        run.take_held().await;
        return run.flush().await;
    }
    let span = run.span();
    engine.ports.telemetry.adopt(&span, run.turn.trace.as_deref());
    let whole = async {
        run.signs = signs::Signs::start(engine, &run.turn);
        let stopped_already = engine.facts.stops.get(&run.turn.id).is_some();
        let outcome = match stop.run_until_cancelled(AssertUnwindSafe(run.work(stopped_already)).catch_unwind()).await {
            Some(Ok(outcome)) => outcome,
            Some(Err(_panic)) => Err(Failure::Internal),
            None => Err(Failure::Stopped),
        };
        engine.sessions.begin_ending(&run.turn.session);
        run.end(outcome).await;
    };
    whole.instrument(span).await;
    engine.recent_logs.keep(run.turn.session, run.log);
}

impl Run {
    /// The loop. Each reply and each result is journalled before the next step, so a resumed turn enters it the same way.
    async fn converse(&mut self) -> Result<Entry, Failure> {
        loop {
            self.run_unanswered_calls().await;
            self.take_messages().await?;
            self.check_headway()?;
            let reply = self.ask_model().await?;
            if reply.message().is_some_and(|(message, _)| message.calls().is_empty()) {
                // The last reply is committed with its delivery.
                return Ok(reply);
            }
            self.turn.steps += 1;
            self.push(reply);
            self.save_progress().await;
        }
    }

    async fn work(&mut self, stopped_already: bool) -> Result<Entry, Failure> {
        if stopped_already {
            return Err(Failure::Stopped);
        }
        self.stand_trial().await?;
        // Reading a file may be what crashes the core, and only a turn in the journal has its crashes counted.
        if self.held.iter().filter_map(|input| input.task.message()).any(|message| !message.attachments.is_empty()) {
            self.save().await;
        }
        match self.turn.purpose.clone() {
            Purpose::Compact { focus } => self.compact_on_request(&focus).await,
            Purpose::Delegate { agent, work } => self.delegate_on_request(&agent, &work).await,
            Purpose::Chat | Purpose::Wake { .. } | Purpose::Delegated { .. } => self.converse().await,
        }
    }

    /// Turns that were there at several crashes take their next step one by one, until the culprit shows.
    async fn stand_trial(&mut self) -> Result<(), Failure> {
        if self.turn.lone_crashes >= MAX_CRASHES {
            return Err(Failure::Crashed);
        }
        if self.turn.crashes >= MAX_CRASHES {
            self.trial = Some(self.engine.model_health.trial.clone().lock_owned().await);
            self.engine.commit(vec![self.engine.facts.marks.put(ON_TRIAL, self.turn.id.clone())]).await;
        }
        Ok(())
    }

    fn check_headway(&self) -> Result<(), Failure> {
        if let Some(tool) = history::repeated_failure(self.own_entries()) {
            return Err(Failure::Looping { tool });
        }
        let limit = self.agent(&self.engine.settings())?.max_steps;
        if self.turn.steps >= limit { Err(Failure::OutOfSteps { limit }) } else { Ok(()) }
    }

    /// Nothing may be written to a session whose log is unknown, so this waits until it can be read.
    async fn open(engine: Arc<Engine>, mut turn: Turn, held: Vec<Input>) -> Self {
        let log = loop {
            if let Some(log) = engine.recent_logs.take(&turn.session) {
                break log;
            }
            match engine.ports.journal.window(&turn.session).await {
                Ok(log) => break log,
                Err(error) => tracing::error!(%error, session = %turn.session, "a turn waits for its session"),
            }
            tokio::time::sleep(std::time::Duration::from_secs(5)).await;
        };
        if !held.is_empty() {
            turn.first_seq = log.last().map_or(0, |entry| entry.seq + 1);
        }
        let signs = signs::Signs::default();
        Self {
            engine,
            turn,
            log,
            held,
            unsaved: Vec::new(),
            signs,
            uncompactable: false,
            trial: None,
            ancestors: Vec::new(),
        }
    }

    fn span(&self) -> tracing::Span {
        tracing::info_span!(
            "turn",
            id = self.turn.id,
            otel.name = format!("invoke_agent {}", self.turn.actor.agent),
            gen_ai.operation.name = "invoke_agent",
            gen_ai.agent.name = self.turn.actor.agent,
            error.type = tracing::field::Empty,
        )
    }

    pub(crate) fn agent<'a>(&self, settings: &'a Settings) -> Result<&'a Agent, Failure> {
        settings.agent(&self.turn.actor.agent).ok_or(Failure::AgentGone)
    }

    pub(crate) fn scope(&self, settings: &Settings) -> Scope {
        self.turn.actor.scope(settings, &self.turn.session, &self.turn.id)
    }

    pub(crate) fn own_entries(&self) -> impl DoubleEndedIterator<Item = &Entry> {
        self.log.iter().filter(|entry| entry.turn == self.turn.id)
    }

    /// An entry that [`Self::push`] will give its place.
    pub(crate) fn entry(&self, message: Message, about: About) -> Entry {
        Entry { seq: 0, at: self.engine.now(), turn: self.turn.id.clone(), body: Body::Message { message, about } }
    }

    pub(crate) fn push(&mut self, mut entry: Entry) {
        entry.seq = self.log.last().map_or(0, |last| last.seq + 1);
        self.unsaved.push(Change::Entry(self.turn.session.clone(), Box::new(entry.clone())));
        self.log.push(entry);
    }

    /// A remark for the person who is waiting, if one is.
    fn notify(&mut self, text: String) {
        if !self.turn.actor.unattended {
            let parcel = self.engine.parcel_for(&self.turn.actor, DeliveryKind::Notice, text);
            self.unsaved.push(parcel.into());
        }
    }

    fn flush(&mut self) -> Durable {
        self.engine.commit(std::mem::take(&mut self.unsaved))
    }

    /// Commits the turn as it stands.
    pub(crate) fn save(&mut self) -> Durable {
        self.unsaved.push(Change::Turn(Box::new(self.turn.clone())));
        self.flush()
    }

    pub(crate) fn save_progress(&mut self) -> Durable {
        (self.turn.crashes, self.turn.lone_crashes) = (0, 0);
        for suspect in self.ancestors.extract_if(.., |turn| turn.crashes > 0) {
            self.unsaved.push(Change::Turn(Box::new(Turn { crashes: 0, lone_crashes: 0, ..suspect })));
        }
        if self.trial.take().is_some() {
            self.unsaved.extend(self.engine.facts.marks.remove(ON_TRIAL));
        }
        self.save()
    }
}

fn begin(input: &Input) -> Turn {
    let purpose = match input.task.clone() {
        Task::Chat { .. } | Task::Sent { .. } => Purpose::Chat,
        Task::Compact { focus, .. } => Purpose::Compact { focus },
        Task::Delegate { agent, work, .. } => Purpose::Delegate { agent, work },
        Task::Wake { source, wake, to } => Purpose::Wake { source, wake, to },
    };
    let message = input.task.message();
    Turn {
        id: input.id.clone(),
        session: input.session.clone(),
        actor: input.actor.clone(),
        purpose,
        started: input.at,
        trace: input.trace.clone(),
        first_seq: 0,
        answers: message.iter().map(|message| message.id.clone()).collect(),
        reply_to: message.filter(|_| input.actor.group).and_then(|message| message.message_id.clone()),
        steps: 0,
        call_in_flight: None,
        crashes: 0,
        lone_crashes: 0,
        prompt: Vec::new(),
        delegates: Vec::new(),
        ended: None,
    }
}
