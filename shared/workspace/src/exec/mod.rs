//! `exec`: a line of bash, in the sandbox.

mod allowlist;
mod background;
mod guard;
mod output;
mod prepare;
mod program;
mod rights;
mod scratch;
mod skill_use;

use std::{path::PathBuf, sync::Arc, time::Duration};

use domain::{
    Settings,
    guard::{Action, Destination, Sends},
    settings::Agent,
    tool::{Arguments, Brings, Effect, Guarded, Scope, ToolCall, ToolError, ToolOutput},
    workspace::Confinement,
};
use schemars::JsonSchema;
use serde::Deserialize;

pub(crate) use self::background::{Process, Processes};
use self::{
    guard::Tracker,
    prepare::Prepared,
    program::{Program, Terms},
    rights::{Rights, Verdict},
};
use crate::{
    Backend, Caller, Outcome, Toolkit, agent_of,
    keys::Keys,
    origins::Origins,
    paths::{Access, PathRules},
    sandbox::Network,
    skills::{Approvals, SkillFolders},
};

const MAX_COMMAND_BYTES: usize = 100 << 10;
/// A shorter value that is not called a key, such as a region or a flag, would be blotted out of unrelated output.
const SHORTEST_SECRET: usize = 8;

/// Run a bash line in the workspace.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Exec {
    command: String,
    #[serde(alias = "cwd")]
    workdir: Option<String>,
    #[serde(alias = "timeout")]
    timeout_seconds: Option<u64>,
    /// For long work. Its end wakes you.
    background: Option<bool>,
    hosts: Option<Vec<String>>,
}

impl Arguments for Exec {
    const NAME: &'static str = domain::policy::EXEC;
    const EFFECT: Effect = Effect::Unknown;
    const INSTEAD: &'static [(&'static str, &'static str)] = &[
        ("cmd", "use `command`"),
        ("args", "put them in `command`"),
        ("dir", "use `workdir`"),
        ("directory", "use `workdir`"),
        ("folder", "use `workdir`"),
        ("env", "write NAME=value before the program"),
        ("pty", "there is no terminal; set `background`, and `process` can write to it"),
        ("yieldMs", "the call waits for the program, unless you set `background`"),
    ];
    const BRINGS: Brings = Brings::Nothing;

    fn sends() -> Sends {
        Sends::Reported
    }
}

impl Exec {
    fn is_background(&self) -> bool {
        self.background == Some(true)
    }
}

/// Everything that the decision needs, owned, because it is made on another thread.
struct Request {
    exec: Exec,
    settings: Arc<Settings>,
    agent: Agent,
    scope: Scope,
    ticket: Option<String>,
    skills_read: Vec<String>,
    skill_folders: Arc<SkillFolders>,
    approvals: Arc<Approvals>,
    state: PathBuf,
    child: PathBuf,
    backend: Option<Backend>,
    confinement: Confinement,
    guard: Option<Guarded>,
    origins: Arc<Origins>,
}

/// A command that may run.
struct Cleared {
    rights: Rights,
    prepared: Prepared,
    paths: PathRules,
    tracker: Tracker,
}

impl Toolkit {
    pub(crate) async fn exec(
        &self,
        settings: &Arc<Settings>,
        call: &ToolCall,
        caller: &Caller<'_>,
        keys: &Keys,
    ) -> Result<Outcome, ToolError> {
        let request = self.request(settings, call, caller).await?;
        let scope = &call.scope;
        let rules = request.agent.exec.clone();
        let command = request.exec.command.clone();
        let is_background = request.exec.is_background();
        let most = if is_background { rules.background_timeout } else { rules.timeout };
        let asked = request.exec.timeout_seconds.filter(|seconds| *seconds > 0).map(Duration::from_secs);
        let time = asked.map_or(most, |asked| asked.min(most));
        let check_room = || if is_background { self.processes.check_room(scope, &rules) } else { Ok(()) };
        check_room()?;
        if let Some(first) = call.must_clear(request.actions()?) {
            return Ok(first.into());
        }
        let is_unguarded = !request.is_exposed();
        let Cleared { rights, prepared, paths, tracker } =
            match self.with_paths(settings, scope, move |paths| request.decide(paths)).await? {
                Verdict::Run(cleared) => cleared,
                Verdict::Ask(approval, always) => {
                    return Ok(Outcome {
                        always,
                        ..ToolOutput { approval: Some(approval), ..ToolOutput::default() }.into()
                    });
                }
            };

        let Prepared { mut launch, mut variables, wants_browser, hints } = prepared;
        let lent = Action::Use { of: Destination::Anywhere("browser".into()), with: command.clone() };
        if let Some(first) = call.must_clear(Vec::from_iter(wants_browser.then_some(lent))) {
            return Ok(first.into());
        }
        let mut notes = rights.notes;
        if !rights.always.is_empty()
            && let Err(ToolError(why)) = caller.core.allow_programs(&scope.agent, &rights.always).await
        {
            notes.push(format!(
                "Tell the owner that it ran only this once, since the config could not be changed: {why}"
            ));
        }
        variables.retain(|value| value.expose().len() >= SHORTEST_SECRET);
        if wants_browser {
            let url = caller.core.lend_browser(scope, time.as_secs().max(1)).await?;
            if let (Network::Guarded(hosts), Ok(url)) = (&mut launch.network, url::Url::parse(url.expose())) {
                let host = format!("{}:{}", url.host_str().unwrap_or_default(), url.port().unwrap_or_default());
                hosts
                    .only
                    .iter_mut()
                    .chain(&mut hosts.trusted)
                    .chain([&mut hosts.private])
                    .for_each(|list| list.push(host.clone()));
            }
            launch.environment.insert("LLMAGENT_CDP_URL".into(), url.expose().into());
            variables.push(url);
        }
        // Another session may have taken the last place meanwhile.
        check_room()?;
        let undo = self.undo.clone();
        let own = scope.clone();
        let watch = move || undo.watch_program(paths, &own, is_background);
        let terms = Terms { rules, time, is_background, keys: keys.with(&variables), notes, hints };
        let (program, keeper) = Program::start(self.child.clone(), launch, terms, watch, tracker);
        if is_background {
            return Ok(self.processes.add(scope, &command, is_unguarded, program, keeper));
        }
        let end = program.wait().await;
        let refused = |host: &String| Action::Use { of: Destination::Host(host.clone()), with: command.clone() };
        Ok(Outcome { refused: end.untrusted.iter().map(refused).collect(), ..end.report(&program.output()) })
    }

    async fn request(
        &self,
        settings: &Arc<Settings>,
        call: &ToolCall,
        caller: &Caller<'_>,
    ) -> Result<Request, ToolError> {
        let exec = Exec::parse(&call.arguments)?;
        if exec.command.len() > MAX_COMMAND_BYTES || exec.command.contains('\0') {
            return Err(ToolError(format!("A command is text of at most {} KiB.", MAX_COMMAND_BYTES >> 10)));
        }
        if exec.command.trim().is_empty() {
            return Err(ToolError::new("The command is empty."));
        }
        let (backend, confinement) = self.choose_backend(settings, &call.scope).await;
        if confinement.refused {
            return Err(ToolError::new(
                "No kernel sandbox works on this machine, so no program can run. The owner can install bubblewrap, use \
                 a kernel with Landlock, or run programs unconfined with sandbox.mode: off.",
            ));
        }
        Ok(Request {
            exec,
            settings: settings.clone(),
            agent: agent_of(settings, &call.scope)?.clone(),
            scope: call.scope.clone(),
            ticket: call.approved.clone(),
            skills_read: caller.skills_read.into(),
            skill_folders: self.skill_folders.clone(),
            approvals: self.approved.clone(),
            state: self.state.clone(),
            child: self.child.clone(),
            backend,
            confinement,
            guard: call.guard.clone(),
            origins: self.origins.clone(),
        })
    }
}

impl Request {
    fn decide(self, paths: PathRules) -> Result<Verdict<Cleared>, ToolError> {
        let workdir = self.exec.workdir.as_deref().unwrap_or(".");
        let folder = paths.locate(workdir, Access::Read)?;
        if !folder.is_dir() {
            return Err(ToolError(format!("The workdir {workdir} is not a folder.")));
        }
        let skills = self.skill_folders.skills(&self.settings, &self.agent, &self.scope.space);
        let rights = match self.rights(&skills, &folder)? {
            Verdict::Run(rights) => rights,
            Verdict::Ask(approval, always) => return Ok(Verdict::Ask(approval, always)),
        };
        let mut prepared = self.prepare(&rights, paths.clone(), folder)?;
        let tracker = Tracker::new(&self, &rights, &paths, &mut prepared.launch);
        Ok(Verdict::Run(Cleared { rights, prepared, paths, tracker }))
    }
}
