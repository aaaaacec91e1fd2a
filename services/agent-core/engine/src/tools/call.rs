//! The one place where every call is checked, approved, run and recorded.

use std::{sync::Arc, time::Duration};

use domain::{
    Settings,
    chat::{Call, Message},
    policy::Access,
    text::{clip, shorten},
    tool::{Approval, Arguments, Effect, File, ToolCall, ToolError, ToolOutput},
};
use serde_json::Value;
use tokio::time::Instant;
use tracing::Instrument;

use super::{Listed, Runner, own::LoadTools};
use crate::{
    approvals::MAX_SUMMARY_BYTES,
    history,
    ports::{Measure, Ran, Silence},
    records::About,
    turn::Run,
};

/// Built-in tools have limits of their own.
const MAX_PROVIDED_BYTES: usize = 64 << 10;
const DEFAULT_TIMEOUT_SECONDS: u64 = 60;
const MAX_TIMEOUT_SECONDS: u64 = 3600;
const UNKNOWN_OUTCOME: &str =
    "Its outcome is unknown, and it was not run again. Check whether it took effect before you repeat it.";

impl Run {
    pub(crate) async fn run_unanswered_calls(&mut self) {
        for (name, call) in history::unanswered(self.own_entries()) {
            let (id, began, mut about) = (format!("{}.{name}", self.turn.id), Instant::now(), About::default());
            // A name that the model made up is dialogue.
            let tool = if self.engine.tools().contains_key(&call.name) { call.name.as_str() } else { "other" };
            let span = span(tool, &id);
            let ran = self.run_call(&id, &call, &mut about).instrument(span.clone()).await;
            let Ran { output, images } = ran.unwrap_or_else(|error| ToolOutput::from(error).into());
            let (images, remark) = self
                .present(images)
                .await
                .unwrap_or_else(|why| (Vec::new(), format!("\n[The picture was not read: {why}]")));
            let (took, failed) = (began.elapsed(), output.failed);
            if failed {
                span.record("error.type", "tool_error");
            }
            self.engine.ports.telemetry.record(Measure::ToolCalled { tool, failed, took });
            about.millis = Some(took.as_millis() as u64);
            let text =
                Some(output.text + &remark).filter(|text| !text.trim().is_empty()).unwrap_or("(no output)".into());
            self.push(self.entry(Message::Tool { call_id: call.id, text, images, failed }, about));
            self.turn.call_in_flight = None;
            self.unsaved.extend(
                self.engine.facts.questions.remove_if(|question| question.about.starts_with(&format!("{id}/"))),
            );
            self.save_progress().await;
        }
    }

    async fn run_call(&mut self, id: &str, call: &Call, about: &mut About) -> Result<Ran, ToolError> {
        if self.turn.call_in_flight.as_deref() == Some(id) {
            return Err(ToolError(format!("The agent was restarted while this call ran. {UNKNOWN_OUTCOME}")));
        }
        let (settings, catalog, arguments) = (self.engine.settings(), self.engine.tools(), parse(&call.arguments)?);
        if call.name == LoadTools::NAME {
            return self.load_tools(&settings, LoadTools::parse(&arguments)?, about).map(Into::into);
        }
        let tool = catalog.get(&call.name).ok_or_else(|| self.refusal(&settings, "There is no such tool"))?;
        // The model may call a deferred tool by its name alone; from then on it has the schema.
        about.loaded.extend(tool.spec.deferrable.then(|| call.name.clone()));
        let asks = self.permit(&settings, tool, &arguments)?;
        if matches!(tool.runner, Runner::Provider(_)) {
            self.engine.ports.tools.check(&tool.spec, &arguments)?;
        }
        if asks {
            let summary = format!("{} {}", call.name, serde_json::to_string_pretty(&arguments)?);
            self.await_approval(
                format!("{id}/policy"),
                &call.name,
                Some((Approval { summary, ticket: String::new() }, vec![])),
            )
            .await?;
        }
        let own_question = format!("{id}/tool");
        let mut approved = self.await_approval(own_question.clone(), &call.name, None).await?;
        loop {
            let ran = self.invoke(tool, id, &arguments, approved.clone()).await?;
            match ran.output.approval {
                None => return Ok(ran),
                Some(_) if approved.is_some() => {
                    return Err(ToolError::new(
                        "Not done: things have changed since the owner approved it. Look again, then call anew.",
                    ));
                }
                Some(question) => {
                    self.turn.call_in_flight = None;
                    approved = self
                        .await_approval(own_question.clone(), &call.name, Some((question, ran.output.files)))
                        .await?;
                }
            }
        }
    }

    /// Whether an owner must approve the call first.
    fn permit(&self, settings: &Settings, tool: &Listed, arguments: &Value) -> Result<bool, ToolError> {
        let agent = self.agent(settings).map_err(|_| ToolError::new("This agent is no longer in the config."))?;
        let action = arguments.get("action").and_then(Value::as_str).map(str::trim);
        match tool.judge(settings, agent, &self.turn.actor, action).0 {
            Access::Denied => {
                Err(self.refusal(settings, &format!("The tool policy does not allow this use of {}", tool.spec.name)))
            }
            access => Ok(access == Access::Ask),
        }
    }

    fn refusal(&self, settings: &Settings, cause: &str) -> ToolError {
        let offered = self.offered_tools(settings).map(|(tools, _)| tools).unwrap_or_default();
        let names = offered.iter().map(|tool| tool.name.as_str()).collect::<Vec<_>>().join(", ");
        ToolError(format!("{cause}. Your tools here: {}.", if names.is_empty() { "none" } else { &names }))
    }

    /// Waits for the answer to the question `about`, asking it first if it is given and has not been asked.
    /// Returns its ticket after a yes, and None if there is no such question.
    async fn await_approval(
        &mut self,
        about: String,
        tool: &str,
        question: Option<(Approval, Vec<File>)>,
    ) -> Result<Option<String>, ToolError> {
        let id = match (self.engine.question_about(&about), question) {
            (Some(id), _) => id,
            (None, None) => return Ok(None),
            (None, Some((approval, _))) if approval.summary.len() > MAX_SUMMARY_BYTES => {
                let limit = MAX_SUMMARY_BYTES >> 10;
                return Err(ToolError(format!(
                    "This needs an owner's approval, and is too long to show (over {limit} KiB). Split it."
                )));
            }
            (None, Some((approval, files))) => {
                let (id, changes) = self.engine.ask(&self.turn, about, tool, approval, files);
                self.unsaved.extend(changes);
                self.save_progress().await;
                id
            }
        };
        match self.engine.answer_to(&id).await.map(|question| (question.answer, question.approval.ticket)) {
            Some((Some(true), ticket)) => Ok(Some(ticket)),
            Some((Some(false), _)) => {
                Err(ToolError::new("Not run: the owner denied it. Do not try another way round."))
            }
            _ => Err(ToolError::new("Not run: the approval expired with no answer, which counts as a refusal.")),
        }
    }

    async fn invoke(
        &mut self,
        tool: &Listed,
        id: &str,
        arguments: &Value,
        approved: Option<String>,
    ) -> Result<Ran, ToolError> {
        let (engine, settings) = (self.engine.clone(), self.engine.settings());
        // An approval may have taken long, and the rules may have changed meanwhile.
        self.permit(&settings, tool, arguments)?;
        let (name, scope) = (tool.spec.name.clone(), self.scope(&settings));
        let mut call =
            ToolCall { id: id.into(), name, arguments: arguments.clone(), scope, approved, files: Vec::new() };
        self.signs.progress(progress(&call.name, arguments));
        if tool.runner == Runner::Engine {
            return self.run_own(&settings, &call).await.map(Into::into);
        }
        for path in file_arguments(tool, arguments) {
            call.files.push(self.share(&settings, path).await?);
        }
        let mut _hold = None;
        if tool.spec.effect == Effect::Unknown {
            if engine.stopping.is_cancelled() {
                std::future::pending::<()>().await;
            }
            _hold = Some(engine.effects.token());
            self.turn.call_in_flight = Some(id.into());
            self.save().await;
        }
        match &tool.runner {
            Runner::Provider(provider) => self.run_provided(&settings, provider, tool, &call).await,
            _ => Ok(engine.ports.tools.run_built_in(&settings, &call).await),
        }
    }

    /// Sending a file is reading it.
    pub(super) async fn share(&self, settings: &Arc<Settings>, path: &str) -> Result<File, ToolError> {
        if !self.may_use(settings, "read") {
            return Err(ToolError::new(
                "Sending a file needs the `read` tool, which the tool policy does not allow here.",
            ));
        }
        self.engine.ports.workspaces.share(settings, &self.scope(settings), path).await
    }

    async fn run_provided(
        &self,
        settings: &Arc<Settings>,
        provider: &str,
        tool: &Listed,
        call: &ToolCall,
    ) -> Result<Ran, ToolError> {
        let seconds = tool.spec.timeout_seconds.unwrap_or(DEFAULT_TIMEOUT_SECONDS).clamp(1, MAX_TIMEOUT_SECONDS);
        let attempt = || self.engine.ports.tools.run_provided(settings, provider, call, Duration::from_secs(seconds));
        let (mut outcome, repeatable) = (attempt().await, tool.spec.effect != Effect::Unknown);
        if repeatable && matches!(outcome, Err(Silence::Lost)) {
            outcome = attempt().await.map_err(|_| Silence::Lost);
        }
        let caveat = if tool.spec.effect == Effect::ReadOnly { "You may try again." } else { UNKNOWN_OUTCOME };
        let mut ran = outcome.map_err(|silence| {
            ToolError(match silence {
                Silence::Absent => {
                    format!("Not run: the {provider} service is not running. Try later, or tell the person.")
                }
                Silence::Lost => format!("The {provider} service went away in the middle of this call. {caveat}"),
                Silence::TimedOut => format!("The call timed out after {seconds} s and was cancelled. {caveat}"),
            })
        })?;
        ran.output.text = clip(&ran.output.text, MAX_PROVIDED_BYTES);
        Ok(ran)
    }
}

fn parse(arguments: &str) -> Result<Value, ToolError> {
    match serde_json::from_str(if arguments.trim().is_empty() { "{}" } else { arguments }) {
        Ok(object @ Value::Object(_)) => Ok(object),
        Ok(Value::Null) => Ok(Value::Object(Default::default())),
        Ok(_) => Err(ToolError::new("The arguments must be one JSON object.")),
        Err(error) => Err(ToolError(format!("The arguments are not valid JSON ({error}). Send them again, whole."))),
    }
}

fn file_arguments<'a>(tool: &'a Listed, arguments: &'a Value) -> Vec<&'a str> {
    let properties = tool.spec.parameters.get("properties").and_then(Value::as_object).into_iter().flatten();
    let marked = properties.filter(|(_, schema)| schema.get("x-file") == Some(&Value::Bool(true)));
    marked.filter_map(|(name, _)| arguments.get(name)?.as_str()).filter(|path| !path.is_empty()).collect()
}

/// The tool, and the arguments that say most about what it is doing.
fn progress(tool: &str, arguments: &Value) -> String {
    let telling = ["action", "command", "path", "url", "query", "pattern", "target"];
    let words = telling.iter().filter_map(|key| arguments.get(key)?.as_str()).take(2);
    shorten(&words.fold(tool.to_owned(), |line, word| format!("{line} {word}")), 80)
}

fn span(tool: &str, id: &str) -> tracing::Span {
    tracing::info_span!(
        "tool",
        otel.name = format!("execute_tool {tool}"),
        gen_ai.operation.name = "execute_tool",
        gen_ai.tool.name = tool,
        gen_ai.tool.call.id = id,
        error.type = tracing::field::Empty,
    )
}
