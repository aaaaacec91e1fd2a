//! Confined files, sandboxed programs, the web, documents and skills.
//!
//! Invariant: one table, `paths::PathRules`, says what a call may touch. File tools and both sandboxes derive from it.

mod child;
mod documents;
mod exec;
mod files;
mod history;
mod keys;
mod origins;
mod paths;
mod sandbox;
mod shell;
mod skills;
mod undo;
mod web;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use async_trait::async_trait;
use domain::{
    Secret, Settings,
    settings::Agent,
    tool::{Arguments, Scope, ToolCall, ToolError, ToolOutput, ToolSpec},
    workspace::Background,
};
use tokio::sync::{OnceCell, Semaphore};

use crate::paths::PathRules;
pub use crate::{
    child::run_child_if_asked,
    files::{Blob, EntryChange, MAX_FILE_BYTES, Received, Refusal, prompt_file_path, workspace_text},
    keys::Keys,
    sandbox::Backend,
    skills::{Asks, Hint, Skill},
    undo::UNDO_FOLDER,
};

pub struct Toolkit {
    home: PathBuf,
    state: PathBuf,
    /// A program whose `main` starts with [`run_child_if_asked`].
    child: PathBuf,
    backends: Vec<Backend>,
    probed: OnceCell<sandbox::Probed>,
    parsers: Semaphore,
    skill_folders: Arc<skills::SkillFolders>,
    approved: Arc<skills::Approvals>,
    processes: exec::Processes,
    undo: Arc<undo::Undo>,
    origins: Arc<origins::Origins>,
}

#[derive(Default)]
pub struct Outcome {
    pub output: ToolOutput,
    pub pictures: Vec<Picture>,
    /// With an approval that may also be answered "always": the ticket for that.
    pub always: Option<String>,
    /// The skill whose instructions were read.
    pub skill: Option<String>,
    pub started: Option<Background>,
    /// The background command whose end this result tells of.
    pub seen_ended: Option<String>,
    /// No model that had read outside text had a hand in the output, so its links were not made up.
    pub is_unshaped: bool,
    /// The hosts that the guard has kept a program from.
    pub refused: Vec<domain::guard::Action>,
}

/// A PNG or JPEG that is small enough for any model.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Picture {
    pub mime: String,
    pub bytes: Vec<u8>,
}

/// The turn that makes a call.
pub struct Caller<'a> {
    /// The names of the skills whose instructions it has been given.
    pub skills_read: &'a [String],
    pub core: &'a dyn Core,
}

/// What only the core can do for a command.
#[async_trait]
pub trait Core: Send + Sync {
    /// A DevTools URL into the agent's browser that works for `seconds`.
    async fn lend_browser(&self, scope: &Scope, seconds: u64) -> Result<Secret, ToolError>;
    /// Adds to the allowlist in the config, on an owner's "always".
    async fn allow_programs(&self, agent: &str, programs: &[String]) -> Result<(), ToolError>;
}

impl Toolkit {
    /// Touches nothing: the sandbox is probed when it is first needed.
    pub fn new(home: &Path, state: &Path) -> Self {
        Self {
            home: home.into(),
            state: state.into(),
            // Unlike the path that the core was started from, this survives an upgrade in place.
            child: "/proc/self/exe".into(),
            backends: vec![Backend::Bubblewrap, Backend::Landlock],
            probed: OnceCell::new(),
            parsers: Semaphore::new(documents::AT_ONCE),
            skill_folders: Arc::new(skills::SkillFolders::new(home)),
            approved: Arc::new(skills::Approvals::new(state)),
            processes: exec::Processes::default(),
            undo: Arc::new(undo::Undo::new(state)),
            origins: Arc::new(origins::Origins::new(home, state)),
        }
    }

    /// For a process whose own `main` does not call [`run_child_if_asked`].
    pub fn with_child(self, program: impl Into<PathBuf>) -> Self {
        Self { child: program.into(), ..self }
    }

    /// The sandboxes to try, best first.
    pub fn with_backends(self, backends: &[Backend]) -> Self {
        Self { backends: backends.into(), ..self }
    }

    pub fn specs(settings: &Settings) -> Vec<ToolSpec> {
        let mut specs = vec![
            files::Read::spec(),
            files::Write::spec(),
            files::Edit::spec(),
            files::Ls::spec(),
            files::Grep::spec(),
            exec::Exec::spec(),
            exec::Process::spec(),
            web::Fetch::spec(),
        ];
        specs.extend(settings.search.is_some().then(web::Search::spec));
        specs
    }

    /// Runs a call that the policy allows. Dropping the future ends any program that it started.
    pub async fn call(&self, settings: &Arc<Settings>, call: &ToolCall, caller: &Caller<'_>) -> Outcome {
        let folders = self.skill_folders.clone();
        let own = settings.clone();
        let scope = call.scope.clone();
        let keys = move || own.agent(&scope.agent).map(|agent| folders.keys(&own, own.workspace(agent, &scope.space)));
        let keys = match tokio::task::spawn_blocking(keys).await {
            Ok(keys) => keys.unwrap_or_default(),
            Err(error) => return ToolOutput::from(ToolError::from(error)).into(),
        };
        let outcome = self.dispatch(settings, call, caller, &keys).await;
        let mut outcome = outcome.unwrap_or_else(|error| ToolOutput::from(error).into());
        // A command may have left a key in a file, or sent it to a page.
        outcome.output.text = keys.hide(outcome.output.text);
        outcome
    }

    async fn dispatch(
        &self,
        settings: &Arc<Settings>,
        call: &ToolCall,
        caller: &Caller<'_>,
        keys: &Keys,
    ) -> Result<Outcome, ToolError> {
        let arguments = &call.arguments;
        let scope = &call.scope;
        let on_files: fn(&serde_json::Value, &files::Writer<'_>) -> Result<Outcome, ToolError> = match call
            .name
            .as_str()
        {
            files::Read::NAME => return self.read(settings, scope, files::Read::parse(arguments)?).await,
            exec::Exec::NAME => return self.exec(settings, call, caller, keys).await,
            exec::Process::NAME => return self.processes.call(call, exec::Process::parse(arguments)?).await,
            web::Fetch::NAME => return self.fetch(settings, web::Fetch::parse(arguments)?).await,
            web::Search::NAME => {
                return self.search(settings, scope, web::Search::parse(arguments)?).await.map(Outcome::text);
            }
            files::Write::NAME => |arguments, writer| files::Write::parse(arguments)?.run(writer),
            files::Edit::NAME => |arguments, writer| files::Edit::parse(arguments)?.run(writer),
            files::Ls::NAME => |arguments, writer| files::Ls::parse(arguments)?.run(writer.paths, writer.origins),
            files::Grep::NAME => |arguments, writer| files::Grep::parse(arguments)?.run(writer.paths, writer.origins),
            other => return Err(ToolError(format!("There is no tool named {other}."))),
        };
        let call = call.clone();
        let keys = keys.clone();
        let undo = self.undo.clone();
        let origins = self.origins.clone();
        let work = move |paths| {
            on_files(
                &call.arguments,
                &files::Writer { paths: &paths, call: &call, keys: &keys, undo: &undo, origins: &origins },
            )
        };
        self.with_paths(settings, scope, work).await
    }

    /// Finds the scope's skills when it is called, which may block.
    fn skills_of(&self, settings: &Arc<Settings>, scope: &Scope) -> impl FnOnce() -> Vec<Skill> + Send + 'static {
        let folders = self.skill_folders.clone();
        let settings = settings.clone();
        let scope = scope.clone();
        move || {
            settings.agent(&scope.agent).map(|agent| folders.skills(&settings, agent, &scope.space)).unwrap_or_default()
        }
    }

    /// Does disk work off the core's only thread.
    async fn with_paths<T: Send + 'static>(
        &self,
        settings: &Arc<Settings>,
        scope: &Scope,
        work: impl FnOnce(PathRules) -> Result<T, ToolError> + Send + 'static,
    ) -> Result<T, ToolError> {
        let settings = settings.clone();
        let scope = scope.clone();
        let skill_folders = self.skill_folders.clone();
        let home = self.home.clone();
        let state = self.state.clone();
        tokio::task::spawn_blocking(move || {
            work(PathRules::new(&settings, &scope, &home, &state, &skill_folders.shared_folders())?)
        })
        .await?
    }
}

impl Outcome {
    fn text(text: String) -> Self {
        ToolOutput::text(text).into()
    }

    /// For text that comes from files or from a program.
    fn with_mark(mut self, mark: origins::Mark) -> Self {
        self.output.origin = mark.origin;
        Self { is_unshaped: !mark.is_shaped, ..self }
    }
}

impl From<ToolOutput> for Outcome {
    fn from(output: ToolOutput) -> Self {
        Self { output, ..Self::default() }
    }
}

fn agent_of<'a>(settings: &'a Settings, scope: &Scope) -> Result<&'a Agent, ToolError> {
    settings.agent(&scope.agent).ok_or_else(|| ToolError(format!("The agent {} is no longer configured.", scope.agent)))
}

fn sha256(bytes: &[u8]) -> String {
    hex::encode(ring::digest::digest(&ring::digest::SHA256, bytes))
}
