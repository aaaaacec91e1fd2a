//! Commands that outlive their call, and `process`.

use std::time::Duration;

use domain::{
    guard::{self, Destination, Sends},
    settings::ExecRules,
    text::{clip, shorten},
    tool::{Arguments, Brings, Effect, Scope, ToolCall, ToolError},
    workspace::Background,
};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::time::Instant;

use super::program::{Finished, Keeper, Program};
use crate::{Outcome, sandbox::Control};

const HOUR: Duration = Duration::from_secs(3600);
/// Each end wakes a turn, which may start the next.
const MAX_STARTS_IN_AN_HOUR: usize = 30;
const POLL_WAIT: Duration = Duration::from_secs(5);
const MAX_INPUT_BYTES: usize = 64 << 10;
/// Of its output, this much comes with the news of its end.
const MAX_REPORT_BYTES: usize = 8 << 10;

/// Manage background commands. poll gives new output, log all of it.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Process {
    action: Action,
    session_id: Option<String>,
    /// For write.
    data: Option<String>,
    /// OpenClaw's skills close the input so.
    #[schemars(skip)]
    eof: Option<bool>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    List,
    Poll,
    Log,
    Write,
    Kill,
}

impl Arguments for Process {
    const NAME: &'static str = domain::policy::PROCESS;
    const EFFECT: Effect = Effect::Unknown;
    const INSTEAD: &'static [(&'static str, &'static str)] =
        &[("id", "use `sessionId`"), ("timeout", "a poll waits 5 s, and the command's end wakes you")];
    const BRINGS: Brings = Brings::Nothing;

    fn sends() -> Sends {
        Sends::Reported
    }
}

/// Those that run, and for an hour those that have ended.
#[derive(Default)]
pub(crate) struct Processes(Mutex<Vec<Entry>>);

#[derive(Clone)]
struct Entry {
    id: String,
    command: String,
    scope: Scope,
    started: Instant,
    last_seen_running: Instant,
    program: Program,
    /// It was started before any outside text was read, so it has all its hosts and can write the prompt files.
    is_unguarded: bool,
}

impl Entry {
    fn is_running(&self) -> bool {
        self.program.finished().is_none()
    }

    /// In a group, a guest must not type into an owner's program.
    fn is_for(&self, asker: &Scope) -> bool {
        let own = &self.scope;
        (&own.agent, &own.space, &own.conversation, own.group)
            == (&asker.agent, &asker.space, &asker.conversation, asker.group)
            && (asker.owner || asker.is_same_person(own))
    }

    fn line(&self) -> String {
        let running = || format!("Running for {} s.", self.started.elapsed().as_secs());
        format!(
            "{} `{}`: {}",
            self.id,
            shorten(&self.command, 200),
            self.program.finished().map_or_else(running, |end| end.note)
        )
    }
}

impl Processes {
    pub(super) fn check_room(&self, scope: &Scope, rules: &ExecRules) -> Result<(), ToolError> {
        let mut entries = self.0.lock();
        entries
            .iter_mut()
            .filter(|entry| entry.is_running())
            .for_each(|entry| entry.last_seen_running = Instant::now());
        entries.retain(|entry| entry.last_seen_running.elapsed() < HOUR);
        let own = || entries.iter().filter(|entry| entry.scope.agent == scope.agent);
        if own().filter(|entry| entry.is_running()).count() >= rules.max_background {
            return Err(ToolError(format!(
                "Not started: tools.exec.maxBackground allows {} at once. Wait for one, or kill it with `process`.",
                rules.max_background
            )));
        }
        if own().filter(|entry| entry.started.elapsed() < HOUR).count() >= MAX_STARTS_IN_AN_HOUR {
            return Err(ToolError(format!(
                "Not started: at most {MAX_STARTS_IN_AN_HOUR} go to the background in an hour."
            )));
        }
        Ok(())
    }

    pub(super) fn add(
        &self,
        scope: &Scope,
        command: &str,
        is_unguarded: bool,
        program: Program,
        keeper: Keeper,
    ) -> Outcome {
        let id = format!("{:08x}", fastrand::u32(..));
        let now = Instant::now();
        let entry = Entry {
            id: id.clone(),
            command: command.into(),
            scope: scope.clone(),
            started: now,
            last_seen_running: now,
            program,
            is_unguarded,
        };
        self.0.lock().push(entry.clone());
        let end = Box::pin(async move {
            let _runs_meanwhile = keeper;
            let finished = entry.program.wait().await;
            let report = finished.report(&clip(&entry.program.output(), MAX_REPORT_BYTES)).output;
            (report.text, report.origin)
        });
        let told = serde_json::json!({"status": "running", "sessionId": id});
        let text = format!("{told}\nYou will be woken when it ends, so you need not wait for it.");
        Outcome { started: Some(Background { id, command: command.into(), end }), ..Outcome::text(text) }
    }

    pub(crate) async fn call(&self, call: &ToolCall, process: Process) -> Result<Outcome, ToolError> {
        let scope = &call.scope;
        let own: Vec<_> = self.0.lock().iter().filter(|entry| entry.is_for(scope)).cloned().collect();
        let list = || own.iter().map(Entry::line).reduce(|all, line| format!("{all}\n{line}"));
        let list = || list().unwrap_or("No command is in the background.".into());
        if process.action == Action::List {
            return Ok(Outcome::text(list()));
        }
        let meant = |entry: &&Entry| process.session_id.as_ref().map_or(own.len() == 1, |id| id.trim() == entry.id);
        let unknown =
            || ToolError(format!("Give the `sessionId` of one of these. None outlasts a restart.\n{}", list()));
        let Entry { id, program, started, is_unguarded, .. } = own.iter().find(meant).ok_or_else(unknown)?;
        let output = match process.action {
            Action::Write => {
                let of = Destination::Anywhere(format!("process {id}"));
                let input = process.data.clone().filter(|_| *is_unguarded).map(|with| guard::Action::Use { of, with });
                return match call.must_clear(Vec::from_iter(input)) {
                    Some(first) => Ok(first.into()),
                    None => write(program, process.data, process.eof == Some(true)).await,
                };
            }
            Action::List | Action::Log => program.output(),
            Action::Poll => {
                tokio::time::timeout(POLL_WAIT, program.wait_for_news()).await.ok();
                program.take_unread()
            }
            Action::Kill => {
                program.send(Control::Stop).await;
                program.wait().await;
                program.take_unread()
            }
        };
        Ok(match program.finished() {
            Some(end) => Outcome { seen_ended: Some(id.clone()), ..Finished { failed: false, ..end }.report(&output) },
            None => Outcome::text(format!("{}\n[Running for {} s.]", output.trim_end(), started.elapsed().as_secs()))
                .with_mark(program.mark.clone()),
        })
    }
}

async fn write(program: &Program, data: Option<String>, is_last: bool) -> Result<Outcome, ToolError> {
    let data = data.unwrap_or_default();
    if data.len() > MAX_INPUT_BYTES || data.is_empty() && !is_last {
        return Err(ToolError(format!(
            "Give `data` of at most {} KiB, or `eof: true` to close the input.",
            MAX_INPUT_BYTES >> 10
        )));
    }
    let remark =
        if is_last || data.ends_with('\n') { "" } else { " It had no line break; `eof: true` closes the input." };
    if !program.send(Control::Write(data)).await {
        return Err(ToolError::new("It has ended. `log` gives its output."));
    }
    if is_last {
        program.send(Control::CloseInput).await;
    }
    Ok(Outcome::text(format!("Written.{remark}")))
}
