//! A nested one-off turn, whose result returns to the turn that asked for it.

use domain::{
    Phrase, Settings,
    chat::Message,
    phrase,
    session::{About, Entry, SessionKey},
    tool::ToolOutput,
};
use futures::{FutureExt, future::BoxFuture};
use tracing::Instrument;

use super::{Turns, span};
use crate::{
    error::TurnError,
    format::stamp,
    ports::{Delegation, ToolResult},
    records::{Actor, Ending, Purpose, Turn},
    runner::OpenCall,
    state::TurnState,
    tools::DELEGATE,
};

const MAX_DEPTH: u32 = 3;

impl Turns {
    /// A delegate that was stopped for repeating itself ends this turn too, which would only set it going again.
    pub(super) async fn delegate_for_call(
        &self,
        state: &mut TurnState,
        call: &OpenCall,
        task: Delegation,
    ) -> (ToolResult, Result<(), TurnError>) {
        let ended = self.delegate(state, &call.id, task).instrument(call.span.clone()).await;
        let went_on = match &ended {
            Ok(ending) if ending.outcome == TurnError::REPEATING => Err(TurnError::Repeating { tool: DELEGATE.into() }),
            _ => Ok(()),
        };
        let origin = ended.as_ref().map(|ending| ending.origin.clone()).unwrap_or_default();
        let result = ended.and_then(answer).map_or_else(|why| ToolOutput::failure(why.to_string()), ToolOutput::text);
        (ToolOutput { origin, ..result }.into(), went_on)
    }

    pub(super) async fn delegate_for_command(
        &self,
        state: &mut TurnState,
        agent: String,
        work: &str,
    ) -> Result<String, TurnError> {
        self.context.log_held(state).await;
        // The files and quotes that came with the command belong to the task.
        let context = state.own_entries().find_map(Entry::message).map_or("", |(_, about)| &about.context);
        let task = Delegation { agent: Some(agent), task: format!("{context}\n{work}") };
        let id = format!("{}.0", state.turn().id);
        let ending = self.delegate(state, &id, task).await.map_err(TurnError::Declined)?;
        state.bring_with_answer(ending.origin.clone());
        answer(ending).map_err(TurnError::Declined)
    }

    /// `id` names the nested turn, so after a crash the same call finds it, finished or not, and goes on with it.
    fn delegate<'a>(
        &'a self,
        state: &'a mut TurnState,
        id: &'a str,
        Delegation { agent, task }: Delegation,
    ) -> BoxFuture<'a, Result<Ending, Phrase>> {
        async move {
            let actor = self.delegate_actor(&self.env.settings(), &state.turn().actor, agent.as_deref())?;
            let mut nested = match self.store.journal().turn(id).await? {
                Some(turn) => state.open_delegate(turn).await,
                None => self.begin_delegate(state, id, actor, task).await?,
            };
            Ok(match nested.turn().ended.clone() {
                Some(ending) => ending,
                None => {
                    let span = span(nested.turn());
                    let whole = async {
                        let outcome = self.converse(&mut nested).await;
                        self.end(&mut nested, outcome).await
                    };
                    whole.instrument(span).await
                }
            })
        }
        .boxed()
    }

    async fn begin_delegate(
        &self,
        state: &mut TurnState,
        id: &str,
        actor: Actor,
        task: String,
    ) -> Result<TurnState, Phrase> {
        let depth = if let Purpose::Delegated { depth, .. } = state.turn().purpose { depth + 1 } else { 1 };
        if depth > MAX_DEPTH {
            return Err(phrase!("delegate-too-deep", limit = MAX_DEPTH));
        }
        let turn = Turn {
            id: id.into(),
            session: actor.session(&format!("{}{id}", SessionKey::ONE_OFF)),
            purpose: Purpose::Delegated { parent: state.turn().id.clone(), depth },
            started: self.env.now(),
            first_seq: 0,
            steps: 0,
            answers: Vec::new(),
            delegates: Vec::new(),
            said: Vec::new(),
            sent_files: Vec::new(),
            call_in_flight: None,
            actor,
            ..state.turn().clone()
        };
        state.note_delegate(id);
        state.save();
        let mut nested = state.open_delegate(turn).await;
        if !nested.log().is_empty() {
            // It began earlier, and its record cannot be read. Beginning again might repeat its effects.
            return Err(phrase!("internal-error"));
        }
        let context = format!("[{}]", stamp(&self.env.settings(), self.env.now()));
        nested.push(
            Message::user(task),
            About { context, origin: Some(state.turn().origin.clone()), ..About::default() },
        );
        nested.save();
        Ok(nested)
    }

    /// The person stays the same, so their rights and their ceiling do; and whoever paid so far pays for this too.
    fn delegate_actor(&self, settings: &Settings, asker: &Actor, agent: Option<&str>) -> Result<Actor, Phrase> {
        let mut actor = asker.clone();
        let Some(name) =
            agent.map(str::trim).filter(|name| !name.is_empty() && !name.eq_ignore_ascii_case(&asker.agent))
        else {
            return Ok(actor);
        };
        let target = settings.named_agent(name)?;
        if !settings.may_delegate(&asker.agent, &target.id) {
            return Err(phrase!("delegate-not-enabled", name = name));
        }
        if !asker.is_owner(settings) {
            return Err(phrase!("delegate-owners-only"));
        }
        if !self.catalog.registry().may_use(settings, asker, DELEGATE) {
            return Err(phrase!("delegate-denied", agent = asker.agent));
        }
        actor.payers.push(format!("agent:{}", asker.agent));
        actor.switch_to(target);
        Ok(actor)
    }
}

fn answer(ending: Ending) -> Result<String, Phrase> {
    if ending.is_answer() { Ok(ending.text) } else { Err(ending.text.into()) }
}
