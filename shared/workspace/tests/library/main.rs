//! The workspace tools on real files, real programs under both sandboxes, and loopback servers.
#![cfg(test)]

mod arguments;
mod background;
mod caps;
mod connections;
mod documents;
mod files;
mod history;
mod origins;
mod programs;
mod shell;
mod skills;
mod undo;
mod web;

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use domain::{
    Secret, Settings,
    settings::{Agent, ExecRules, Search, SearchEngine, Security},
    tool::{Guarded, Scope, ToolCall, ToolError, ToolOutput},
};
use llmagent_workspace::{Backend, Caller, Core, Outcome, Toolkit};
use parking_lot::Mutex;
use serde_json::{Value, json};

const CHILD: &str = env!("CARGO_BIN_EXE_workspace-child");
const SECRET: &str = "the-owners-secret";

/// A home with two agents, and an owner's direct chat with the first.
struct Bench {
    folder: tempfile::TempDir,
    home: PathBuf,
    toolkit: Toolkit,
    settings: Settings,
    scope: Scope,
    /// As the engine keeps them for a turn.
    skills_read: Mutex<Vec<String>>,
    always_allowed: Mutex<Vec<String>>,
}

#[async_trait::async_trait]
impl Core for Bench {
    async fn lend_browser(&self, _: &Scope, seconds: u64) -> Result<Secret, ToolError> {
        Ok(Secret::new(format!("ws://lent/{seconds}")))
    }

    async fn allow_programs(&self, _: &str, programs: &[String]) -> Result<(), ToolError> {
        self.always_allowed.lock().extend_from_slice(programs);
        Ok(())
    }
}

impl Bench {
    fn new() -> Self {
        Self::with(&[Backend::Bubblewrap, Backend::Landlock])
    }

    fn with(backends: &[Backend]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let home = folder.path().canonicalize().unwrap().join("deep/home");
        let allow = ["git", "go", "make", "sh", "cat"].map(String::from).into();
        let timeout = Duration::from_secs(180);
        let exec = ExecRules {
            allow,
            timeout,
            max_output_bytes: 4000,
            max_background: 2,
            background_timeout: timeout,
            ..ExecRules::default()
        };
        let agent = |id: &str, workspace: &str| Agent {
            id: id.into(),
            workspace: home.join(workspace),
            dir: home.join("agents").join(id),
            exec: exec.clone(),
            ..Agent::default()
        };
        let agents = vec![agent("main", "workspace"), agent("family", "workspace-family")];
        for path in [".env", "config.yaml", "state/agent-core/journal", "agents/main/keys", "workspace-family/diary"] {
            put(&home.join(path), SECRET);
        }
        let toolkit = Toolkit::new(&home, &home.join("state/agent-core")).with_child(CHILD).with_backends(backends);
        let scope = Scope { agent: "main".into(), person: "me".into(), owner: true, ..Scope::default() };
        let settings = Settings { agents, ..Settings::default() };
        Self { folder, home, toolkit, settings, scope, skills_read: Mutex::default(), always_allowed: Mutex::default() }
    }

    /// One for each sandbox that works on this machine.
    async fn each_sandbox() -> Vec<Self> {
        let mut working = Vec::new();
        for backend in [Backend::Bubblewrap, Backend::Landlock] {
            let bench = Self::with(&[backend]);
            match bench.toolkit.confinement(&bench.settings, &bench.scope).await.sandbox {
                Some(_) => working.push(bench),
                None => llmagent_tests::skipped(&format!("{} does not work on this machine", backend.name())),
            }
        }
        assert!(!working.is_empty(), "these tests need bubblewrap or Landlock");
        working
    }

    fn agent(&mut self) -> &mut Agent {
        &mut self.settings.agents[0]
    }

    fn path(&self, name: &str) -> PathBuf {
        self.settings.agents[0].workspace.join(name)
    }

    fn put(&self, name: &str, content: impl AsRef<[u8]>) {
        put(&self.path(name), content);
    }

    fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Of an agent that lends its tools to guests.
    fn become_guest(&mut self, person: &str) {
        (self.scope.owner, self.scope.person) = (false, person.into());
        self.agent().tools.allow = vec!["*".into()];
    }

    async fn call_approved(&self, name: &str, arguments: Value, approved: Option<String>) -> Outcome {
        let guard = Some(Guarded { is_exposed: !self.scope.origin.is_empty(), ..Guarded::default() });
        let call = ToolCall {
            name: name.into(),
            arguments,
            scope: self.scope.clone(),
            approved,
            guard,
            ..ToolCall::default()
        };
        let skills_read = self.skills_read.lock().clone();
        let caller = Caller { skills_read: &skills_read, core: self };
        let outcome = self.toolkit.call(&Arc::new(self.settings.clone()), &call, &caller).await;
        self.skills_read.lock().extend(outcome.skill.clone());
        outcome
    }

    async fn call(&self, name: &str, arguments: Value) -> Outcome {
        self.call_approved(name, arguments, None).await
    }

    async fn ok(&self, name: &str, arguments: Value) -> String {
        let output = self.call(name, arguments.clone()).await.output;
        assert!(!output.failed && output.approval.is_none(), "{name} {arguments}: {output:?}");
        output.text
    }

    async fn fails(&self, name: &str, arguments: Value) -> String {
        let output = self.call(name, arguments.clone()).await.output;
        assert!(output.failed && !output.text.contains(SECRET), "{name} {arguments}: {output:?}");
        output.text
    }

    async fn exec(&self, command: &str) -> ToolOutput {
        self.call("exec", json!({"command": command})).await.output
    }

    /// Returns the question, and what the command gave after a yes.
    async fn approve(&self, command: &str) -> (String, ToolOutput) {
        let asked = self.exec(command).await;
        let question = asked.approval.clone().unwrap_or_else(|| panic!("{command}: {asked:?}"));
        (question.summary, self.call_approved("exec", json!({"command": command}), Some(question.ticket)).await.output)
    }

    fn next_turn(&mut self) {
        self.scope.turn += "t";
        self.skills_read.lock().clear();
    }

    fn with_full_shell(mut self) -> Self {
        self.agent().exec.security = Security::Full;
        self
    }

    async fn receive(&self, name: &str, mime: &str, bytes: &[u8]) -> llmagent_workspace::Received {
        self.toolkit.receive(&Arc::new(self.settings.clone()), &self.scope, name, mime, bytes.into()).await.unwrap()
    }
}

fn put(path: &Path, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

fn fixture(name: &str) -> Vec<u8> {
    fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures").join(name)).unwrap()
}

async fn until(what: &str, condition: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < deadline, "never happened: {what}");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

#[track_caller]
fn has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

#[test]
fn the_tools_cost_the_prompt_little() {
    let search = Search { engine: SearchEngine::Brave, api_key: Secret::default(), base_url: None, proxy: None };
    let settings = Settings { search: Some(search), ..Settings::default() };
    let specs = Toolkit::specs(&settings);
    let sent = specs.iter().map(|s| json!({"name": s.name, "description": s.description, "parameters": s.parameters}));
    assert!(sent.map(|spec| spec.to_string().len()).sum::<usize>() < 2900);
    assert_eq!((specs.len(), Toolkit::specs(&Settings::default()).len()), (9, 8));
}
