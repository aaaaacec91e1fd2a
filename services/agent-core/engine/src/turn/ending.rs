//! A turn's last commit: its reply, its delivery and its end, all or nothing.

use domain::{
    Phrase, Settings,
    chat::Message,
    event::{Happening, WakeFailure, WakeOutcome},
    inbound::{RunResult, Wake},
    outbound::DeliveryKind,
    phrase,
    session::{About, Entry},
};

use super::{Answer, Turns};
use crate::{
    error::TurnError,
    occasion::Occasion,
    ports::Measure,
    progress::Progress,
    records::{Cause, Change, Ending, OutboxItem, Purpose, Recipient, Task, Turn},
    silence::is_silence,
    state::TurnState,
    tools::MESSAGE,
    wake_answers::{self, Verdict},
    wake_texts::{self, End},
};

impl Turns {
    pub(super) async fn end(&self, state: &mut TurnState, outcome: Result<Answer, TurnError>) -> Ending {
        let settings = self.env.settings();
        let actor = state.turn().actor.clone();
        let language = actor.language(&settings);
        state.progress = Progress::default();
        self.tools.close_calls(state);
        log_outcome(state, &outcome);
        let words = match &outcome {
            Ok(answer) => Phrase::by_model(&answer.shown),
            Err(error) => error.explain(&settings, actor.is_private(&settings)),
        };
        let text = words.in_language(language);
        let mut quiet = false;
        match state.turn().purpose.clone() {
            Purpose::Delegated { .. } => {}
            Purpose::Tidy(_) => quiet = true,
            Purpose::Wake { source, wake, to } => {
                let end = match &outcome {
                    Ok(answer) => self.answer_wake(state, &source, &wake, &to, answer),
                    Err(error) => End {
                        outcome: WakeOutcome::Failed,
                        failure: matches!(error, TurnError::Stopped).then_some(WakeFailure::Stopped),
                        reason: error.explain(&settings, false).in_language(language),
                        result: None,
                    },
                };
                if end.outcome == WakeOutcome::Failed && end.failure.is_none() {
                    state.stage(self.outbox.about_failed_hook(&source, &wake.name, end.reason.as_str().into()));
                }
                quiet = end.outcome == WakeOutcome::Quiet;
                state.stage(self.catalog.event(wake_texts::ended(&source, &wake, end, Some(&state.turn().id))));
            }
            _ => state.stage(self.answer_person(&settings, state.turn(), &outcome, words)),
        }
        let name = outcome.as_ref().map_or_else(TurnError::name, |_| Ending::ANSWERED);
        // An answer is in the log already, but a delegate's is wanted without reading that.
        let kept = outcome.is_err() || matches!(state.turn().purpose, Purpose::Delegated { .. });
        let (text, origin) = if kept { (text, state.turn().origin.clone()) } else { Default::default() };
        let ending = Ending { at: self.env.now(), outcome: name.into(), text, quiet, origin };
        state.set_ending(ending.clone());
        self.release_inputs(state);
        state.stage(self.tidy_times.after_turn(state.turn()));
        state.stage(self.catalog.event(Happening::TurnEnded { scope: Box::new(state.turn().scope(&settings)) }));
        self.report(state.turn(), name);
        state.save_progress().await;
        self.workspaces.release_shared(&state.turn().id);
        ending
    }

    fn answer_person(
        &self,
        settings: &Settings,
        turn: &Turn,
        outcome: &Result<Answer, TurnError>,
        words: Phrase,
    ) -> Vec<Change> {
        let actor = &turn.actor;
        let answer = outcome.as_ref().ok().map(|answer| answer.shown.as_str());
        let files = outcome.as_ref().map(|answer| answer.files.clone()).unwrap_or_default();
        let silent = answer.is_some_and(is_silence);
        let needs_no_tick = actor.group || !turn.said.is_empty() || turn.answers.is_empty();
        // Whoever sent /stop has been answered; only another terminal still waits.
        let told =
            self.queue.stopped_from(&turn.id).is_some_and(|from| from == actor.chat || !actor.chat.is_terminal());
        let mut item =
            if (silent && needs_no_tick && files.is_empty()) || (told && matches!(outcome, Err(TurnError::Stopped))) {
                self.outbox.retraction(&actor.chat, &turn.id)
            } else {
                let kind = if answer.is_some() { DeliveryKind::Answer } else { DeliveryKind::Failure };
                let mut item = self.outbox.to_actor(actor, kind, if silent { "✓".into() } else { words });
                item.delivery.files = files;
                OutboxItem { cause: Cause::result(actor, Some(&turn.id)), ..item }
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
        if let Some(text) =
            answer.filter(|text| !silent && !text.is_empty() && !matches!(turn.purpose, Purpose::Compact { .. }))
        {
            changes.extend(self.catalog.event(Happening::said_by_agent(turn.scope(settings), text)));
        }
        changes
    }

    /// Sends a wake's answer, if it has one to send.
    fn answer_wake(&self, state: &mut TurnState, source: &str, wake: &Wake, to: &Recipient, answer: &Answer) -> End {
        let settings = self.env.settings();
        let written = messages_written(state);
        let sent: Vec<_> = written.iter().filter(|text| state.turn().has_said(text)).cloned().collect();
        let Verdict { send, result } =
            wake_answers::judge(wake, &answer.shown, !answer.files.is_empty(), (&written, &sent), self.env.now());
        let outcome = if send.is_none() && sent.is_empty() { WakeOutcome::Quiet } else { WakeOutcome::Sent };
        let origin = state.turn().origin.clone();
        let result = result.map(|result| RunResult { origin: origin.clone(), ..result });
        let end = End { result, ..End::new(outcome, String::new()) };
        let Some(text) = send else { return end };
        let Some(item) = self.outbox.to_recipient(to, &state.turn().actor.agent, text) else {
            return End::new(
                WakeOutcome::Failed,
                phrase!("wake-no-address").in_language(state.turn().actor.language(&settings)),
            );
        };
        // What speaks only when something matters is an alert.
        let mut item = if wake.quiet { self.outbox.important(item) } else { item };
        item.delivery.files.clone_from(&answer.files);
        item.cause = Cause::result(&state.turn().actor, Some(&state.turn().id));
        state.stage(self.outbox.send_and_log(
            &settings,
            item,
            Occasion { origin, ..wake_texts::occasion(source, wake) },
        ));
        end
    }

    /// A turn that ends early drops the messages that it holds, and still owes the log what was sent meanwhile.
    fn release_inputs(&self, state: &mut TurnState) {
        for input in state.release_held() {
            if let Task::Sent { occasion, text } = &input.task {
                self.context.log_sent(state, occasion, text, &input.origin);
            }
            state.stage(self.queue.forget_stop(&input.id));
            state.stage([Change::InputTaken(input.id)]);
        }
        state.stage(self.queue.forget_stop(&state.turn().id));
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
        Ok(_) if matches!(state.turn().purpose, Purpose::Compact { .. }) => {}
        Ok(answer) => state.push(Message::Assistant(answer.reply.clone()), answer.about.clone()),
        Err(TurnError::Stopped) if state.own_entries().next().is_some() => {
            let context = "[The person stopped that turn. Do not take it up again unless asked.]".into();
            state.push(Message::user(""), About { context, ..About::default() });
        }
        Err(_) => {}
    }
}

/// What a wake's turn has given the `message` tool.
fn messages_written(state: &TurnState) -> Vec<String> {
    let replies = state.own_entries().filter_map(Entry::message).filter_map(|(message, _)| match message {
        Message::Assistant(reply) => Some(reply),
        _ => None,
    });
    let calls = replies.flat_map(|reply| &reply.calls).filter(|call| call.name == MESSAGE);
    let arguments = calls.filter_map(|call| serde_json::from_str::<serde_json::Value>(&call.arguments).ok());
    let texts = arguments.filter_map(|arguments| arguments["message"].as_str().map(|text| text.trim().to_owned()));
    let mut written: Vec<_> = texts.filter(|text| !text.is_empty()).collect();
    written.dedup();
    written
}
