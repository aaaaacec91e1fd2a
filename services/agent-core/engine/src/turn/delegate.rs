//! A nested one-off run, whose result returns to the turn that asked for it.

use domain::{Settings, chat::Message, policy::glob, tool::ToolError};
use futures::{FutureExt, future::BoxFuture};
use tracing::Instrument;

use super::{Failure, Run, ending::ANSWERED};
use crate::{
    admit::unknown_agent,
    records::{About, Actor, Entry, Purpose, SessionKey, Turn},
    words::say,
};

const MAX_DEPTH: u32 = 3;

pub(crate) fn may_delegate(settings: &Settings, from: &str, to: &str) -> bool {
    let listed = |allow: &[String], id| allow.is_empty() || allow.iter().any(|pattern| glob(pattern, id));
    settings.agent_to_agent.as_ref().is_some_and(|allow| listed(allow, from) && listed(allow, to))
}

impl Run {
    pub(super) async fn delegate_on_request(&mut self, agent: &str, work: &str) -> Result<Entry, Failure> {
        self.take_held().await;
        // The files and quotes that came with the command belong to the task.
        let context = self.own_entries().find_map(Entry::message).map(|(_, about)| about.context.clone());
        let (id, work) = (format!("{}.0", self.turn.id), format!("{}\n{work}", context.unwrap_or_default()));
        let result = self.delegate(&id, Some(agent), &work).await.map_err(|error| Failure::Declined(error.0))?;
        Ok(self.entry(Message::assistant(result), About::default()))
    }

    /// `id` names the nested turn, so after a crash the same call finds it, finished or not, and goes on with it.
    pub(crate) fn delegate<'a>(
        &'a mut self,
        id: &'a str,
        agent: Option<&'a str>,
        work: &'a str,
    ) -> BoxFuture<'a, Result<String, ToolError>> {
        async move {
            let settings = self.engine.settings();
            let actor = self.delegate_actor(&settings, agent).map_err(ToolError)?;
            let mut nested = match self.engine.ports.journal.turn(id).await? {
                Some(turn) => Run::open(self.engine.clone(), turn, Vec::new()).await,
                None => self.begin_nested(&settings, id, actor, work).await?,
            };
            if nested.turn.ended.is_none() {
                nested.signs = self.signs.for_delegate();
                nested.ancestors = self.ancestors.iter().chain([&self.turn]).cloned().collect();
                let span = nested.span();
                let whole = async {
                    let outcome = nested.converse().await;
                    nested.end(outcome).await;
                };
                whole.instrument(span).await;
            }
            let ended = nested.turn.ended.ok_or_else(|| ToolError::new("The delegate did not finish."))?;
            if ended.outcome == ANSWERED { Ok(ended.text) } else { Err(ToolError(ended.text)) }
        }
        .boxed()
    }

    async fn begin_nested(
        &mut self,
        settings: &Settings,
        id: &str,
        actor: Actor,
        work: &str,
    ) -> Result<Run, ToolError> {
        let depth = if let Purpose::Delegated { depth, .. } = self.turn.purpose { depth + 1 } else { 1 };
        if depth > MAX_DEPTH {
            return Err(ToolError(format!("Delegation stops at a depth of {MAX_DEPTH}. Do the task yourself.")));
        }
        let turn = Turn {
            id: id.into(),
            session: actor.session(&format!("{}{id}", SessionKey::ONE_OFF)),
            purpose: Purpose::Delegated { parent: self.turn.id.clone(), depth },
            started: self.engine.now(),
            first_seq: 0,
            steps: 0,
            answers: Vec::new(),
            delegates: Vec::new(),
            call_in_flight: None,
            actor,
            ..self.turn.clone()
        };
        self.turn.delegates.push(id.into());
        self.save();
        let mut nested = Run::open(self.engine.clone(), turn, Vec::new()).await;
        let context = format!("[{}]", super::intake::stamp(settings, self.engine.now()));
        nested.push(nested.entry(Message::user(work), About { context, ..About::default() }));
        nested.save();
        Ok(nested)
    }

    /// The person stays the same, so their rights and their ceiling do; and whoever paid so far pays for this too.
    fn delegate_actor(&self, settings: &Settings, agent: Option<&str>) -> Result<Actor, String> {
        let (mut actor, language) = (self.turn.actor.clone(), settings.language);
        let Some(name) =
            agent.map(str::trim).filter(|name| !name.is_empty() && !name.eq_ignore_ascii_case(&actor.agent))
        else {
            return Ok(actor);
        };
        let target = settings.agent(name).ok_or_else(|| unknown_agent(settings, name))?;
        if !may_delegate(settings, &actor.agent, &target.id) {
            return Err(say!(
                language,
                "Delegating to the agent {name} is not allowed. `tools.agentToAgent` must be enabled, and allow both agents.",
                "Поручать агенту {name} нельзя. Нужно включить `tools.agentToAgent` и разрешить в нём обоих агентов."
            ));
        }
        if !actor.is_owner(settings) {
            return Err(say!(
                language,
                "Only an owner may delegate to another agent.",
                "Поручать другому агенту может только владелец."
            ));
        }
        if !self.may_use(settings, crate::tools::DELEGATE) {
            let own = &actor.agent;
            return Err(say!(
                language,
                "The tool policy of {own} does not allow `delegate`, so it reaches no other agent.",
                "Политика инструментов {own} не разрешает `delegate`, поэтому другие агенты ему недоступны."
            ));
        }
        actor.payers.push(format!("agent:{}", actor.agent));
        (actor.agent, actor.space, actor.model) = (target.id.clone(), target.space.clone(), None);
        Ok(actor)
    }
}
