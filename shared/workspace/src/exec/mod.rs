//! `exec`: whether a command may run, and with what.

mod command;
mod scratch;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use domain::{
    Secret, Settings,
    settings::{Agent, SandboxMode},
    tool::{Approval, Arguments, Effect, Scope, ToolCall, ToolError, ToolOutput},
};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    Backend, BrowserLender, Toolkit, agent_of, history,
    paths::{Access, PathRules, audience},
    sandbox::{self, Ended, Launch},
    sha256,
    skills::{Approvals, Script, Skill},
};

/// A shorter value, such as a region or a flag, would be blotted out of unrelated output.
const SHORTEST_SECRET: usize = 8;

/// Run an allowed program in the workspace. No shell: no pipes, && or redirection.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Exec {
    command: String,
    #[serde(alias = "cwd")]
    workdir: Option<String>,
    #[serde(alias = "timeout")]
    timeout_seconds: Option<u64>,
}

impl Arguments for Exec {
    const NAME: &'static str = "exec";
    const EFFECT: Effect = Effect::Unknown;
    const INSTEAD: &'static [(&'static str, &'static str)] = &[
        ("cmd", "use `command`"),
        ("args", "put them in `command`"),
        ("dir", "use `workdir`"),
        ("directory", "use `workdir`"),
        ("folder", "use `workdir`"),
        ("env", "variables cannot be set"),
        ("background", "a program ends with its call"),
        ("yieldMs", "the call waits for the program, up to `timeoutSeconds`"),
    ];
}

/// A command that may run.
struct Cleared {
    launch: Launch,
    skill: Option<Skill>,
    /// The sandbox cannot let it create files directly in its folder.
    folder_is_fixed: bool,
    /// It works on repositories, and the one around its folder is hidden.
    lacks_history: bool,
}

enum Verdict {
    Run(Box<Cleared>),
    Ask(Approval),
}

/// Everything that the decision needs, owned, because it is made on another thread.
struct Request {
    exec: Exec,
    agent: Agent,
    scope: Scope,
    ticket: Option<String>,
    skills: Vec<Skill>,
    approvals: Arc<Approvals>,
    state: PathBuf,
    backend: Option<Backend>,
    network: bool,
}

impl Toolkit {
    pub(crate) async fn exec(
        &self,
        settings: &Arc<Settings>,
        call: &ToolCall,
        browser: &dyn BrowserLender,
    ) -> Result<ToolOutput, ToolError> {
        let exec = Exec::parse(&call.arguments)?;
        let scope = &call.scope;
        let agent = agent_of(settings, scope)?;
        let (backend, confinement) = self.choose_backend(settings, scope).await;
        if confinement.refused {
            return Err(ToolError::new(
                "sandbox.mode requires a kernel sandbox, and none works on this machine, so no program can run. \
                 The owner can install bubblewrap, or use a kernel with Landlock.",
            ));
        }
        let asked = exec.timeout_seconds.filter(|seconds| *seconds > 0).map(Duration::from_secs);
        let time = asked.map_or(agent.exec.timeout, |asked| asked.min(agent.exec.timeout));
        let request = Request {
            exec,
            agent: agent.clone(),
            scope: scope.clone(),
            ticket: call.approved.clone(),
            skills: self.skills(settings, agent, &scope.space),
            approvals: self.approved.clone(),
            state: self.state.clone(),
            backend,
            network: confinement.network,
        };
        let mut cleared = match self.with_paths(settings, scope, |paths| request.decide(paths)).await? {
            Verdict::Run(cleared) => cleared,
            Verdict::Ask(approval) => return Ok(ToolOutput { approval: Some(approval), ..ToolOutput::default() }),
        };

        let mut secrets = cleared.skill.as_ref().map(|skill| skill.variables(settings)).unwrap_or_default();
        if cleared.skill.as_ref().is_some_and(|skill| skill.browser) {
            secrets.insert("LLMAGENT_CDP_URL".into(), browser.lend(scope, time.as_secs().max(1)).await?);
        }
        cleared.launch.environment.extend(secrets.iter().map(|(name, value)| (name.clone(), value.expose().into())));
        let launched = self.launch(&cleared.launch, time, agent.exec.max_output_bytes).await;
        let (ended, text) =
            launched.map_err(|error| ToolError(format!("The program could not be started: {error}.")))?;
        Ok(report(&cleared, ended, scrub(text, &secrets), time, agent))
    }
}

impl Request {
    fn decide(self, mut paths: PathRules) -> Result<Verdict, ToolError> {
        let mut words = command::split(&self.exec.command)?;
        let workdir = self.exec.workdir.as_deref().unwrap_or(".");
        let folder = paths.locate(workdir, Access::Read)?;
        if !folder.is_dir() {
            return Err(ToolError(format!("The workdir {workdir} is not a folder.")));
        }
        let mut program = command::locate(&words[0], &folder);
        let script = Script::find(&self.skills, &words, &folder)?;
        let allow = &self.agent.exec.allow;
        let allowed = command::is_allowed(allow, &words[0], program.as_deref());
        if script.is_none() && !allowed && !self.agent.exec.ask_on_miss {
            let listed = if allow.is_empty() { "nothing".into() } else { allow.join(", ") };
            return Err(ToolError(format!("{} is not in tools.exec.allow, which allows: {listed}.", words[0])));
        }
        if script.as_ref().is_some_and(|script| script.skill.browser && !self.network) {
            return Err(ToolError::new("This skill needs the browser, and sandbox.mode gives programs no network."));
        }
        let shown = format!("{}\nin {}", shell_words::join(&words), folder.display());
        if let Some(interpreter) = script.as_ref().and_then(|script| script.missing_interpreter(&words)) {
            program = sandbox::find_program(&interpreter[0]);
            words.splice(..0, interpreter);
        }
        let program = program.ok_or_else(|| ToolError(format!("The program {} is not installed.", words[0])))?;

        let question = match &script {
            Some(script) if self.approvals.covers(script)? => None,
            Some(script) => Some((script.question(&shown), script.hash.as_str())),
            None if allowed => None,
            None => Some((shown, "")),
        };
        if let Some((summary, pinned)) = question {
            let ticket = sha256(format!("{pinned}\n{summary}").as_bytes());
            if self.ticket.as_ref() != Some(&ticket) {
                return Ok(Verdict::Ask(Approval { summary, ticket }));
            }
            script.iter().try_for_each(|script| self.approvals.record(script))?;
        }

        let skill = script.map(|script| script.skill.clone());
        let home = self.home(skill.as_ref()).map_err(|error| ToolError(format!("No scratch folder: {error}.")))?;
        if !self.scope.owner && self.backend.is_some() {
            paths.reserve_guarded_names()?;
        }
        let was_writable = paths.rules.access(&folder) == Access::Write;
        if self.backend.is_some() {
            paths.fix_links()?;
        }
        let lacks_history =
            self.backend.is_some() && history::is_its_program(&program) && paths.hides_history_of(&folder);
        let mut rules = paths.rules;
        rules.set(home.clone(), Access::Write);
        // A link in the workspace, which a program can make, must not open its target to the next one.
        let installed = !words[0].contains('/') || allow.iter().any(|entry| Path::new(entry) == program);
        sandbox::offer_system(&mut rules, installed.then_some(&program));
        let folder_is_fixed = (self.backend == Some(Backend::Landlock) && rules.narrows_within(&folder))
            || (was_writable && rules.access(&folder) != Access::Write);
        let environment = self.environment(&home);
        let arguments = words.split_off(1);
        let launch =
            Launch { program, arguments, folder, environment, backend: self.backend, network: self.network, rules };
        Ok(Verdict::Run(Box::new(Cleared { launch, skill, folder_is_fixed, lacks_history })))
    }

    /// Files in a home can make a program run code, so no guest shares an owner's and no program shares a skill's.
    fn home(&self, skill: Option<&Skill>) -> std::io::Result<PathBuf> {
        let mut key = vec![self.agent.id.clone(), self.scope.space.clone()];
        key.extend(audience(&self.scope));
        key.extend(self.agent.sandbox.per_session.then(|| self.scope.session.clone()));
        key.extend(skill.map(|skill| skill.folder.to_string_lossy().into()));
        scratch::home(&self.state, &key.join("\n"))
    }

    fn environment(&self, scratch: &Path) -> BTreeMap<String, String> {
        let user_home = std::env::home_dir().filter(|_| self.agent.sandbox.mode == Some(SandboxMode::Off));
        let fixed = [
            ("PATH", sandbox::search_path()),
            ("HOME", user_home.as_deref().unwrap_or(scratch).to_string_lossy().into()),
            ("TZ", self.scope.timezone.clone()),
            ("LANG", "C.UTF-8".into()),
            ("TERM", "dumb".into()),
            ("GIT_TERMINAL_PROMPT", "0".into()),
            // Python would otherwise write into a skill's folder, and so undo its approval.
            ("PYTHONDONTWRITEBYTECODE", "1".into()),
        ];
        fixed.into_iter().filter(|(_, value)| !value.is_empty()).map(|(name, value)| (name.into(), value)).collect()
    }
}

fn scrub(text: String, secrets: &BTreeMap<String, Secret>) -> String {
    let secrets = secrets.values().filter(|secret| secret.expose().len() >= SHORTEST_SECRET);
    secrets.fold(text, |text, secret| secret.scrub(&text))
}

fn report(cleared: &Cleared, ended: Ended, output: String, time: Duration, agent: &Agent) -> ToolOutput {
    let output = output.trim_end();
    let mut note = match ended {
        Ended::Exit(0) => return ToolOutput::text(if output.is_empty() { "(done, no output)" } else { output }),
        Ended::Exit(code) => format!("Exit status {code}."),
        Ended::TimedOut => format!(
            "Timed out after {time:?}, and was stopped with everything that it started. tools.exec.timeout allows {:?}.",
            agent.exec.timeout
        ),
    };
    if !cleared.launch.network {
        note.push_str(" The sandbox has no network.");
    }
    if cleared.lacks_history {
        note.push_str(" The repository around this folder is hidden in this chat, because it may hold private files.");
    }
    if cleared.folder_is_fixed {
        note.push_str(" In this sandbox, programs can create files only in subfolders of this workdir.");
    }
    ToolOutput::failure(format!("{output}\n[{note}]").trim_start())
}
