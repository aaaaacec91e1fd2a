//! A turn's last commit: its reply, its delivery and its end, all or nothing.

use domain::{
    Phrase, Settings,
    chat::Message,
    event::{Happening, WakeOutcome},
    inbound::{Wake, WakeKind},
    outbound::DeliveryKind,
    phrase,
    session::About,
};

use super::{Answer, Turns};
use crate::{
    error::TurnError,
    ports::Measure,
    progress::Progress,
    records::{Change, Ending, Purpose, Recipient, Task, Turn},
    silence::{is_silence, without_silence},
    state::TurnState,
    wakes,
};

/// A remark this short beside the token of silence is still "all is well".
const MAX_QUIET_CHARS: usize = 300;

impl Turns {
    pub(super) async fn end(&self, state: &mut TurnState, outcome: Result<Answer, TurnError>) -> Ending {
        let settings = self.env.settings();
        let actor = state.turn.actor.clone();
        let explain =
            |error: &TurnError, details| error.explain(&settings, details).in_language(actor.language(&settings));
        state.progress = Progress::default();
        self.tools.close_calls(state);
        log_outcome(state, &outcome);
        let text = match &outcome {
            Ok(answer) => answer.reply.text.clone(),
            Err(error) => explain(error, actor.is_private(&settings)),
        };
        let mut quiet = false;
        match state.turn.purpose.clone() {
            Purpose::Delegated { .. } => {}
            Purpose::Wake { source, wake, to } => {
                let (result, reason) = match &outcome {
                    Ok(_) => self.answer_wake(state, &source, &wake, &to, &text),
                    Err(error) => (WakeOutcome::Failed, explain(error, false)),
                };
                quiet = result == WakeOutcome::Quiet;
                state.stage(self.catalog.event(wakes::ended(&source, &wake, result, reason, Some(&state.turn.id))));
            }
            _ => state.stage(self.answer_person(&settings, &state.turn, outcome.is_ok(), &text)),
        }
        let name = outcome.as_ref().map_or_else(TurnError::name, |_| Ending::ANSWERED);
        // An answer is in the log already, but a delegate's is wanted without reading that.
        let kept = outcome.is_err() || matches!(state.turn.purpose, Purpose::Delegated { .. });
        let ending =
            Ending { at: self.env.now(), outcome: name.into(), text: if kept { text } else { String::new() }, quiet };
        state.turn.ended = Some(ending.clone());
        self.release_inputs(state);
        state.stage(self.catalog.event(Happening::TurnEnded { scope: Box::new(state.turn.scope(&settings)) }));
        self.report(&state.turn, name);
        state.save_progress().await;
        ending
    }

    fn answer_person(&self, settings: &Settings, turn: &Turn, answered: bool, text: &str) -> Vec<Change> {
        let actor = &turn.actor;
        let silent = answered && is_silence(text);
        // Whoever sent /stop has been answered; only another terminal still waits.
        let told =
            self.queue.stopped_from(&turn.id).is_some_and(|from| from == actor.chat || !actor.chat.is_terminal());
        let mut item = if (silent && actor.group) || (told && !answered) {
            self.outbox.retraction(&actor.chat, &turn.id)
        } else {
            let kind = if answered { DeliveryKind::Answer } else { DeliveryKind::Failure };
            self.outbox.to_actor(actor, kind, if silent { "✓" } else { text })
        };
        item.delivery.answers.clone_from(&turn.answers);
        let mut changes = Vec::new();
        if item.delivery.to == actor.chat {
            item.delivery.turn = Some(turn.id.clone());
            item.delivery.reply_to.clone_from(&turn.reply_to);
        } else {
            changes.push(self.outbox.retraction(&actor.chat, &turn.id).into());
        }
        changes.push(item.into());
        if answered && !silent && !matches!(turn.purpose, Purpose::Compact { .. }) {
            changes.extend(self.catalog.event(Happening::said_by_agent(turn.scope(settings), text)));
        }
        changes
    }

    /// Sends a wake's answer, if it has one to send. Returns what became of it, and why if it failed.
    fn answer_wake(
        &self,
        state: &mut TurnState,
        source: &str,
        wake: &Wake,
        to: &Recipient,
        answer: &str,
    ) -> (WakeOutcome, String) {
        let settings = self.env.settings();
        let Some(text) = worth_saying(wake, answer) else { return (WakeOutcome::Quiet, String::new()) };
        let Some(item) = self.outbox.to_recipient(to, &state.turn.actor.agent, text) else {
            return (WakeOutcome::Failed, phrase!("wake-no-address").in_language(state.turn.actor.language(&settings)));
        };
        // What speaks only when something matters is an alert.
        let item = if wake.quiet { self.outbox.important(item) } else { item };
        state.stage(self.outbox.send_and_log(&settings, item, wakes::occasion(source, wake)));
        (WakeOutcome::Sent, String::new())
    }

    /// A turn that ends early drops the messages that it holds, and still owes the log what was sent meanwhile.
    fn release_inputs(&self, state: &mut TurnState) {
        for input in std::mem::take(&mut state.held) {
            if let Task::Sent { occasion, text } = &input.task {
                self.context.log_sent(state, occasion, text);
            }
            state.stage(self.queue.forget_stop(&input.id));
            state.stage([Change::InputTaken(input.id)]);
        }
        state.stage(self.queue.forget_stop(&state.turn.id));
    }

    fn report(&self, turn: &Turn, outcome: &'static str) {
        let took = self.env.since(turn.started);
        if outcome != Ending::ANSWERED {
            tracing::Span::current().record("error.type", outcome);
        }
        tracing::info!(outcome, steps = turn.steps, millis = took.as_millis() as u64, "the turn ended");
        let actor = &turn.actor;
        self.env.telemetry.record(Measure::TurnEnded {
            agent: &actor.agent,
            channel: &actor.chat.channel,
            outcome,
            took,
        });
    }
}

/// Leaves the log such that the next turn understands what happened.
fn log_outcome(state: &mut TurnState, outcome: &Result<Answer, TurnError>) {
    match outcome {
        // What compaction reports is not part of the conversation.
        Ok(_) if matches!(state.turn.purpose, Purpose::Compact { .. }) => {}
        Ok(answer) => state.push(Message::Assistant(answer.reply.clone()), answer.about.clone()),
        Err(TurnError::Stopped) if state.own_entries().next().is_some() => {
            let context = "[The person stopped that turn. Do not take it up again unless asked.]".into();
            state.push(Message::user(""), About { context, ..About::default() });
        }
        Err(_) => {}
    }
}

fn worth_saying(wake: &Wake, answer: &str) -> Option<Phrase> {
    let (had_token, rest) = without_silence(answer);
    let nothing_to_say = had_token && rest.chars().count() <= if wake.quiet { MAX_QUIET_CHARS } else { 0 };
    match nothing_to_say {
        _ if wake.silent => None,
        true => (wake.kind == WakeKind::Heartbeat && !wake.quiet).then(|| phrase!("all-is-well")),
        false => Some(rest.into()),
    }
}
