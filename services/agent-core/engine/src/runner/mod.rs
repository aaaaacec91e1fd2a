//! The one place where every tool call is checked, approved, run and recorded.

mod guard;
mod together;

use std::sync::Arc;

use domain::{
    Settings,
    chat::{Call, Message},
    guard::{Action, Decision, web_address},
    origin::{Kind, Origin},
    policy::Access,
    session::About,
    text::shorten,
    tool::{Approval, Effect, File, ToolCall, ToolError, ToolOutput, coerce},
};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::Instant;
use tracing::{Instrument, Span};

use crate::{
    approvals::{Approvals, Question, Verdict},
    background::Commands,
    catalog::{Catalog, Registered},
    decisions::{ApprovalRequest, Decisions},
    env::Env,
    error::TurnError,
    gateway::{ModelGateway, Shown},
    history,
    people::People,
    ports::{Caller, Measure, Outcome, ToolResult, Workspaces},
    records::Turn,
    state::TurnState,
    tools::{UNKNOWN_OUTCOME, share},
    trust::Trust,
};

/// An owner must see all of what they approve, so a longer call is refused.
const MAX_SUMMARY_BYTES: usize = 32 << 10;
const MAX_ACTIONS: usize = 16;
const CALL_IN_TEXT: &str = "Your reply had a tool call in its text. Nothing was run or shown. Make the call again, with no \
words around it. If it was only an example, answer again with it in single backticks.";
const ENDS_WITH_THE_TURN: &str = "\n[But the agent was started for this one question, and stops with your answer. So poll the command until it ends.]";

pub(crate) struct ToolRunner {
    pub(crate) env: Env,
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) approvals: Arc<Approvals>,
    pub(crate) decisions: Arc<Decisions>,
    pub(crate) commands: Arc<Commands>,
    pub(crate) people: Arc<People>,
    pub(crate) trust: Arc<Trust>,
    pub(crate) gateway: Arc<ModelGateway>,
    pub(crate) workspaces: Arc<dyn Workspaces>,
}

/// A call of the model's that has no result yet.
pub(crate) struct OpenCall {
    /// Unique, and the same after a crash.
    pub(crate) id: String,
    pub(crate) span: Span,
    call: Call,
    began: Instant,
    course: Mutex<Course>,
}

/// What has happened to a call, for its result's entry.
#[derive(Default)]
struct Course {
    decisions: Vec<Decision>,
    /// The outside text that the tool brings by its nature. Even its error may hold some.
    brings: Origin,
    only_reads: bool,
}

/// What has been allowed for a call so far.
#[derive(Default)]
struct Leave {
    ticket: Option<String>,
    cleared: Vec<Action>,
}

impl OpenCall {
    fn begin(&self, tool: &Registered, arguments: &Value) {
        let name = |kind| match kind {
            Kind::Tool => Some(tool.spec.name.clone()),
            _ => Some(web_address(arguments["url"].as_str()?)?.host_str()?.into()),
        };
        let mut course = self.course.lock();
        course.brings =
            tool.spec.brings.kind().map(|kind| Origin::of(kind, &name(kind).unwrap_or_default())).unwrap_or_default();
        course.only_reads = tool.spec.effect == Effect::ReadOnly;
    }

    fn to_tool_call(&self, caller: &Caller<'_>, arguments: Value) -> ToolCall {
        let scope = caller.turn.scope(caller.settings);
        ToolCall { id: self.id.clone(), name: self.call.name.clone(), arguments, scope, ..ToolCall::default() }
    }
}

/// Who wants an owner's yes. One call may need several.
#[derive(Clone, Copy)]
enum Asker {
    Policy,
    Tool,
    /// With the fingerprint of the action.
    Guard(i64),
}

impl ToolRunner {
    /// In the order in which their results must be recorded.
    pub(crate) fn open_calls(&self, state: &TurnState) -> impl Iterator<Item = OpenCall> + use<'_> {
        let turn = state.turn().id.clone();
        history::unanswered(state.own_entries()).into_iter().map(move |(place, call)| {
            let id = format!("{turn}.{place}");
            OpenCall {
                span: span(self.loggable_name(&call), &id),
                id,
                call,
                began: Instant::now(),
                course: Mutex::default(),
            }
        })
    }

    /// Comes before each call, because one reply may hold many that are the same.
    pub(crate) fn check_repeats(&self, state: &TurnState, open: &OpenCall) -> Result<(), TurnError> {
        let registry = self.catalog.registry();
        let effect_of = |name: &str| registry.get(name).map_or(Effect::Unknown, |tool| tool.spec.effect);
        if history::is_repeated_too_often(state.own_entries(), &open.call, effect_of) {
            return Err(TurnError::Repeating { tool: shorten(&open.call.name, 64) });
        }
        Ok(())
    }

    pub(crate) async fn run(&self, state: &mut TurnState, open: &OpenCall) -> Outcome {
        let outcome = self.check_and_run(state, open).instrument(open.span.clone()).await;
        outcome.unwrap_or_else(|error| ToolOutput::from(error).into())
    }

    async fn check_and_run(&self, state: &mut TurnState, open: &OpenCall) -> Result<Outcome, ToolError> {
        if state.turn().call_in_flight.as_ref() == Some(&open.id) {
            return Err(ToolError(format!("The agent was restarted while this call ran. {UNKNOWN_OUTCOME}")));
        }
        if open.call.name == Call::IN_TEXT {
            return Err(ToolError::new(CALL_IN_TEXT));
        }
        let registry = self.catalog.registry();
        let tool = registry.get(&open.call.name).ok_or_else(|| self.refusal(state, "There is no such tool"))?;
        let (arguments, access) = self.check(state, tool, &open.call)?;
        if state.turn().actor.unattended && sets_a_heartbeat(&open.call.name, &arguments) {
            return Err(ToolError::new("A job cannot set up or change a heartbeat. Suggest it to the person instead."));
        }
        if access == Access::Ask {
            let summary = format!("{} {}", open.call.name, serde_json::to_string_pretty(&arguments)?);
            let question = Question { approval: Approval { summary, ticket: String::new() }, always: None };
            self.get_approval(state, open, Asker::Policy, question, Vec::new()).await?;
        } else if let Some(action) = guard::declared_action(tool, &arguments) {
            self.clear(state, open, tool, &action).await?;
        }
        self.run_with_leave(state, open, tool, &arguments).await
    }

    /// A tool may answer with what the guard must clear, or with a question of its own. It is then called again.
    async fn run_with_leave(
        &self,
        state: &mut TurnState,
        open: &OpenCall,
        tool: &Registered,
        arguments: &Value,
    ) -> Result<Outcome, ToolError> {
        let (mut leave, is_unattended) = (Leave::default(), state.turn().actor.unattended);
        // After a crash, the tool's own question may be waiting already.
        if let Some(id) = self.approvals.id_by_key(&approval_key(open, Asker::Tool)) {
            leave.ticket = Some(self.await_yes(&id).await?);
        }
        loop {
            match self.invoke(state, open, tool, arguments, &leave).await? {
                Outcome::Result(ToolResult { output: ToolOutput { actions, .. }, .. }) if !actions.is_empty() => {
                    state.end_effect();
                    if leave.cleared.len() + actions.len() > MAX_ACTIONS {
                        return Err(ToolError(format!("Not done: one call may send to at most {MAX_ACTIONS} places.")));
                    }
                    for action in actions {
                        self.clear(state, open, tool, &action).await?;
                        leave.cleared.push(action);
                    }
                }
                Outcome::Result(ToolResult {
                    output: ToolOutput { approval: Some(approval), files, .. },
                    always,
                    ..
                }) => {
                    if leave.ticket.is_some() {
                        return Err(ToolError::new(
                            "Not done: things have changed since the owner approved it. Look again, then call anew.",
                        ));
                    }
                    state.end_effect();
                    leave.ticket =
                        Some(self.get_approval(state, open, Asker::Tool, Question { approval, always }, files).await?);
                }
                outcome => {
                    if let Outcome::Result(ToolResult { refused, .. }) = &outcome {
                        refused.iter().filter(|_| is_unattended).for_each(|action| self.tell_of(state, open, action));
                    }
                    return Ok(outcome);
                }
            }
        }
    }

    fn check(&self, state: &TurnState, tool: &Registered, call: &Call) -> Result<(Value, Access), ToolError> {
        let mut arguments = parse(&call.arguments)?;
        coerce(&mut arguments, &tool.spec.parameters);
        let access = self.check_policy(state, tool, &arguments)?;
        tool.tool.check(&arguments)?;
        Ok((arguments, access))
    }

    fn check_policy(&self, state: &TurnState, tool: &Registered, arguments: &Value) -> Result<Access, ToolError> {
        let settings = self.env.settings();
        state.agent(&settings).map_err(|_| ToolError::new("This agent is no longer in the config."))?;
        let action = arguments.get("action").and_then(Value::as_str).map(str::trim);
        match tool.judge(&settings, &state.turn().actor, action).0 {
            Access::Denied => {
                Err(self.refusal(state, &format!("The tool policy does not allow this use of {}", tool.spec.name)))
            }
            access => Ok(access),
        }
    }

    fn refusal(&self, state: &TurnState, cause: &str) -> ToolError {
        let offered = self.catalog.registry().offered(&self.env.settings(), &state.turn().actor, state.log());
        let names = offered.specs.iter().map(|tool| tool.name.as_str()).collect::<Vec<_>>().join(", ");
        ToolError(format!("{cause}. Your tools here: {}.", if names.is_empty() { "none" } else { &names }))
    }

    /// Asks an owner, unless that was done before a crash. Returns the ticket.
    async fn get_approval(
        &self,
        state: &mut TurnState,
        open: &OpenCall,
        asker: Asker,
        question: Question,
        files: Vec<File>,
    ) -> Result<String, ToolError> {
        let key = approval_key(open, asker);
        if let Some(id) = self.approvals.id_by_key(&key) {
            return self.await_yes(&id).await;
        }
        if question.approval.summary.len() > MAX_SUMMARY_BYTES {
            let limit = MAX_SUMMARY_BYTES >> 10;
            return Err(ToolError(format!(
                "This needs an owner's approval, and is too long to show (over {limit} KiB). Split it."
            )));
        }
        let request = ApprovalRequest { key: &key, tool: &open.call.name, question, files };
        let (id, changes) = self.decisions.ask_about_call(&self.env.settings(), state.turn(), request);
        state.stage(changes);
        state.save_progress().await;
        self.await_yes(&id).await
    }

    async fn await_yes(&self, id: &str) -> Result<String, ToolError> {
        match self.approvals.verdict(id).await {
            Verdict::Approved(ticket) => Ok(ticket),
            Verdict::Denied => Err(ToolError::new("Not run: the owner denied it. Do not try another way round.")),
            Verdict::Expired => {
                Err(ToolError::new("Not run: the approval expired with no answer, which counts as a refusal."))
            }
        }
    }

    async fn invoke(
        &self,
        state: &mut TurnState,
        open: &OpenCall,
        tool: &Registered,
        arguments: &Value,
        leave: &Leave,
    ) -> Result<Outcome, ToolError> {
        // An approval may have taken long, and the rules may have changed meanwhile.
        self.check_policy(state, tool, arguments)?;
        state.progress.working_on(progress_line(&open.call.name, arguments));
        let settings = self.env.settings();
        let turn = state.turn().clone();
        let caller = self.caller(&settings, &turn, state.skills_read());
        let (approved, guard) = (leave.ticket.clone(), self.guarded(&settings, state, &leave.cleared));
        let mut call = ToolCall { approved, guard, ..open.to_tool_call(&caller, arguments.clone()) };
        for path in file_arguments(tool, arguments) {
            call.files.push(share(&*self.workspaces, &caller, path).await?);
        }
        open.begin(tool, arguments);
        if tool.spec.effect != Effect::Unknown {
            return tool.tool.run(&call, &caller).await;
        }
        // A call that must not be repeated does not begin during a stop, holds one up, and is journalled first.
        if self.env.stopping.is_cancelled() {
            std::future::pending::<()>().await;
        }
        let _running = self.env.effects.token();
        state.begin_effect(&open.id);
        state.save().await;
        tool.tool.run(&call, &caller).await
    }

    fn caller<'a>(&self, settings: &'a Arc<Settings>, turn: &'a Turn, skills_read: Vec<String>) -> Caller<'a> {
        let tools = self.catalog.registry().usable(settings, &turn.actor).iter().map(|it| it.spec.clone()).collect();
        Caller { settings, skills_read, turn, tools }
    }

    /// Commits the call's result.
    pub(crate) async fn record(&self, state: &mut TurnState, open: OpenCall, result: ToolResult) {
        let ToolResult {
            output: ToolOutput { text, failed, mut origin, .. },
            is_unshaped,
            images,
            changes,
            mut loaded,
            said,
            skill,
            started,
            seen_ended,
            ..
        } = result;
        let shown = self.gateway.show(state, images).await.unwrap_or_else(|why| Shown {
            images: Vec::new(),
            description: format!("\n[The picture was not read: {why}]"),
        });
        let took = open.began.elapsed();
        if failed {
            open.span.record("error.type", "tool_error");
        }
        self.env.telemetry.record(Measure::ToolCalled { tool: self.loggable_name(&open.call), failed, took });
        // The model may call a deferred tool by its name alone; from then on it has the schema.
        if self.catalog.registry().get(&open.call.name).is_some_and(|tool| tool.spec.deferrable) {
            loaded.push(open.call.name);
        }
        let warning = if started.is_some() && self.env.one_command { ENDS_WITH_THE_TURN } else { "" };
        let text = Some(text + warning + &shown.description)
            .filter(|text| !text.trim().is_empty())
            .unwrap_or("(no output)".into());
        let Course { decisions: guard, brings, only_reads } = open.course.into_inner();
        // An error often repeats what the model gave.
        let is_unshaped = !failed && (is_unshaped || !brings.is_empty() || (only_reads && origin.is_empty()));
        origin.add(&brings);
        let (millis, origin, unshaped_from) = (Some(took.as_millis() as u64), Some(origin), is_unshaped.then_some(0));
        let about = About { millis, loaded, skill, origin, unshaped_from, guard, ..About::default() };
        state.stage(changes);
        state.stage(started.map(|command| self.commands.add(state.root(), command)));
        state.stage(seen_ended.into_iter().flat_map(|id| self.commands.settle(&id)));
        said.into_iter().for_each(|said| state.note_said(said));
        state.push(Message::Tool { call_id: open.call.id, text, images: shown.images, failed }, about);
        state.end_effect();
        state.stage(self.approvals.forget_call(&open.id));
        state.save_progress().await;
        self.workspaces.release_shared(&state.turn().id);
    }

    /// At the end of a turn: a call that still has no result gets one that says so, and no approval waits any more.
    pub(crate) fn close_calls(&self, state: &mut TurnState) {
        for (index, (_, call)) in history::unanswered(state.own_entries()).into_iter().enumerate() {
            let begun = index == 0 && self.may_have_acted(state, &call);
            let text =
                if begun { "Interrupted while it ran; its outcome is unknown." } else { "Not run: the turn ended." };
            let result = Message::Tool { call_id: call.id, text: text.into(), images: Vec::new(), failed: true };
            state.push(result, About::default());
        }
        state.end_effect();
        state.stage(self.approvals.forget_turn(&state.turn().id));
    }

    /// Of the call in hand. Only one that must not be repeated is marked in the journal before it starts.
    fn may_have_acted(&self, state: &TurnState, call: &Call) -> bool {
        let idempotent = self.catalog.registry().get(&call.name).is_some_and(|it| it.spec.effect == Effect::Idempotent);
        state.turn().call_in_flight.is_some() || (idempotent && !self.approvals.holds_up(&state.turn().id))
    }

    /// A name that the model made up is dialogue.
    fn loggable_name<'a>(&self, call: &'a Call) -> &'a str {
        if self.catalog.registry().get(&call.name).is_some() { &call.name } else { "other" }
    }
}

/// A heartbeat is a job that the config declares. Its key may stand in the path or anywhere in the value.
fn sets_a_heartbeat(tool: &str, arguments: &Value) -> bool {
    tool == "config_set" && arguments.to_string().to_lowercase().contains("heartbeat")
}

fn approval_key(open: &OpenCall, asker: Asker) -> String {
    match asker {
        Asker::Policy => format!("{}/policy", open.id),
        Asker::Tool => format!("{}/tool", open.id),
        Asker::Guard(action) => format!("{}/guard/{action}", open.id),
    }
}

fn parse(arguments: &str) -> Result<Value, ToolError> {
    match serde_json::from_str(if arguments.trim().is_empty() { "{}" } else { arguments }) {
        Ok(object @ Value::Object(_)) => Ok(object),
        // Some servers encode them twice.
        Ok(Value::String(inner)) if inner.trim_start().starts_with('{') => parse(&inner),
        Ok(Value::Null) => Ok(Value::Object(Default::default())),
        Ok(_) => Err(ToolError::new("The arguments must be one JSON object.")),
        Err(error) => Err(ToolError(format!("The arguments are not valid JSON ({error}). Send them again, whole."))),
    }
}

fn file_arguments<'a>(tool: &'a Registered, arguments: &'a Value) -> Vec<&'a str> {
    let properties = tool.spec.parameters.get("properties").and_then(Value::as_object).into_iter().flatten();
    let marked = properties.filter(|(_, schema)| schema.get("x-file") == Some(&Value::Bool(true)));
    marked.filter_map(|(name, _)| arguments.get(name)?.as_str()).filter(|path| !path.is_empty()).collect()
}

/// The tool, and the arguments that say most about what it is doing.
fn progress_line(tool: &str, arguments: &Value) -> String {
    let telling = ["action", "command", "path", "url", "query", "pattern", "target"];
    let words = telling.iter().filter_map(|key| arguments.get(key)?.as_str()).take(2);
    shorten(&words.fold(tool.to_owned(), |line, word| format!("{line} {word}")), 80)
}

fn span(tool: &str, id: &str) -> Span {
    tracing::info_span!(
        "tool",
        otel.name = format!("execute_tool {tool}"),
        gen_ai.operation.name = "execute_tool",
        gen_ai.tool.name = tool,
        gen_ai.tool.call.id = id,
        error.type = tracing::field::Empty,
    )
}
