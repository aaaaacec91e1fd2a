//! A turn's last commit: its reply, its delivery and its end, all or nothing.

use domain::{
    Settings,
    chat::Message,
    event::{Happening, WakeOutcome},
    outbound::DeliveryKind,
    tool::Effect,
};

use super::{Failure, Run};
use crate::{
    history,
    ports::Measure,
    records::{About, Change, Ending, Entry, Purpose},
    wake,
};

pub(super) const ANSWERED: &str = "answered";

impl Run {
    pub(super) async fn end(&mut self, outcome: Result<Entry, Failure>) {
        let (engine, settings) = (self.engine.clone(), self.engine.settings());
        self.signs = Default::default();
        let text = match &outcome {
            Ok(reply) => self.log_answer(reply),
            Err(failure) => self.log_failure(&settings, failure),
        };
        let name = outcome.as_ref().map_or_else(Failure::name, |_| ANSWERED);
        let mut quiet = false;
        match self.turn.purpose.clone() {
            Purpose::Delegated { .. } => {}
            Purpose::Wake { source, wake, to } => {
                let (mut changes, outcome, reason) = match &outcome {
                    Ok(_) => engine.deliver_wake_answer(&settings, &self.turn.actor.agent, &source, &wake, &to, &text),
                    Err(failure) => (Vec::new(), WakeOutcome::Failed, failure.explain(&settings, false)),
                };
                quiet = outcome == WakeOutcome::Quiet;
                changes.extend(engine.wake_ended(&source, &wake, outcome, reason, Some(&self.turn.id)));
                self.unsaved.extend(changes);
            }
            _ => self.answer_person(&settings, &outcome, &text),
        }
        let kept = outcome.is_err() || matches!(self.turn.purpose, Purpose::Delegated { .. });
        let text = if kept { text } else { String::new() };
        self.turn.ended = Some(Ending { at: self.engine.now(), outcome: name.into(), text, quiet });
        self.tidy_up(&settings);
        self.report(name);
        self.save_progress().await;
    }

    fn log_answer(&mut self, reply: &Entry) -> String {
        // What compaction reports is not part of the conversation.
        if !matches!(self.turn.purpose, Purpose::Compact { .. }) {
            self.push(reply.clone());
        }
        reply.message().map(|(message, _)| message.text().to_owned()).unwrap_or_default()
    }

    /// Leaves the log such that the next turn understands what happened.
    fn log_failure(&mut self, settings: &Settings, failure: &Failure) -> String {
        for (index, call) in history::unanswered(self.own_entries()).into_iter().enumerate() {
            let started = index == 0 && self.may_have_acted(&call.1.name);
            let text =
                if started { "Interrupted while it ran; its outcome is unknown." } else { "Not run: the turn ended." };
            let result = Message::Tool { call_id: call.1.id, text: text.into(), images: Vec::new(), failed: true };
            self.push(self.entry(result, About::default()));
        }
        if matches!(failure, Failure::Stopped) && self.own_entries().next().is_some() {
            let context = "[The person stopped that turn. Do not take it up again unless asked.]".into();
            self.push(self.entry(Message::user(""), About { context, ..About::default() }));
        }
        failure.explain(settings, self.turn.actor.is_private(settings))
    }

    /// Of the call in hand. Only one that must not be repeated is marked in the journal before it starts.
    fn may_have_acted(&self, tool: &str) -> bool {
        let idempotent = self.engine.tools().get(tool).is_some_and(|tool| tool.spec.effect == Effect::Idempotent);
        let unapproved = self.engine.open_questions().iter().any(|(_, question)| question.turn == self.turn.id);
        self.turn.call_in_flight.is_some() || (idempotent && !unapproved)
    }

    fn answer_person(&mut self, settings: &Settings, outcome: &Result<Entry, Failure>, text: &str) {
        let (engine, actor) = (&self.engine, &self.turn.actor);
        let kind = if outcome.is_ok() { DeliveryKind::Answer } else { DeliveryKind::Failure };
        let silent = outcome.is_ok() && wake::is_silence(text);
        // Whoever sent /stop has been answered; only another terminal still waits.
        let told =
            engine.facts.stops.get(&self.turn.id).is_some_and(|from| from == actor.chat || !actor.chat.is_terminal());
        let mut parcel = if (silent && actor.group) || (told && outcome.is_err()) {
            engine.retraction(&actor.chat, &self.turn.id)
        } else {
            engine.parcel_for(actor, kind, if silent { "✓".into() } else { text.into() })
        };
        parcel.delivery.answers = self.turn.answers.clone();
        if parcel.delivery.to == actor.chat {
            (parcel.delivery.turn, parcel.delivery.reply_to) = (Some(self.turn.id.clone()), self.turn.reply_to.clone());
        } else {
            self.unsaved.push(engine.retraction(&actor.chat, &self.turn.id).into());
        }
        self.unsaved.push(parcel.into());
        if outcome.is_ok() && !silent && !matches!(self.turn.purpose, Purpose::Compact { .. }) {
            let (scope, author, text) = (Box::new(self.scope(settings)), actor.agent.clone(), text.into());
            self.unsaved.extend(engine.event(Happening::Message {
                scope,
                from_agent: true,
                author,
                text,
                attachments: vec![],
            }));
        }
    }

    fn tidy_up(&mut self, settings: &Settings) {
        let (engine, id) = (self.engine.clone(), self.turn.id.clone());
        self.turn.call_in_flight = None;
        self.log_held_notices();
        for input in std::mem::take(&mut self.held) {
            self.unsaved.extend(engine.facts.stops.remove(&input.id));
            self.unsaved.push(Change::InputTaken(input.id));
        }
        self.unsaved.extend(engine.facts.stops.remove(&id));
        self.unsaved.extend(engine.facts.questions.remove_if(|question| question.turn.starts_with(&id)));
        self.unsaved.extend(engine.event(Happening::TurnEnded { scope: Box::new(self.scope(settings)) }));
    }

    fn report(&self, outcome: &'static str) {
        let (actor, took) = (&self.turn.actor, (self.engine.now() - self.turn.started).to_std().unwrap_or_default());
        if outcome != ANSWERED {
            tracing::Span::current().record("error.type", outcome);
        }
        tracing::info!(outcome, steps = self.turn.steps, millis = took.as_millis() as u64, "the turn ended");
        let (agent, channel) = (actor.agent.as_str(), actor.chat.channel.as_str());
        self.engine.ports.telemetry.record(Measure::TurnEnded { agent, channel, outcome, took });
    }
}
