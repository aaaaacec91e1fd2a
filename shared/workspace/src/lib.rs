//! Confined files, sandboxed programs, the web, documents and skills.
//!
//! Invariant: one table, `paths::PathRules`, says what a call may touch. File tools and both sandboxes derive from it.

mod child;
mod documents;
mod exec;
mod files;
mod history;
mod paths;
mod sandbox;
mod skills;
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
};
use tokio::sync::{OnceCell, Semaphore};

use crate::paths::PathRules;
pub use crate::{
    child::run_child_if_asked,
    files::{Blob, MAX_FILE_BYTES, Received, workspace_text},
    sandbox::Backend,
    skills::Skill,
};

pub struct Toolkit {
    home: PathBuf,
    state: PathBuf,
    /// A program whose `main` starts with [`run_child_if_asked`].
    child: PathBuf,
    backends: Vec<Backend>,
    backend: OnceCell<Option<Backend>>,
    parsers: Semaphore,
    skill_folders: Arc<skills::SkillFolders>,
    approved: Arc<skills::Approvals>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outcome {
    pub output: ToolOutput,
    pub pictures: Vec<Picture>,
}

/// A PNG or JPEG that is small enough for any model.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Picture {
    pub mime: String,
    pub bytes: Vec<u8>,
}

/// Lends the agent's browser to a skill's script.
#[async_trait]
pub trait BrowserLender: Send + Sync {
    /// A DevTools URL that works for `seconds`.
    async fn lend(&self, scope: &Scope, seconds: u64) -> Result<Secret, ToolError>;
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
            backend: OnceCell::new(),
            parsers: Semaphore::new(documents::AT_ONCE),
            skill_folders: Arc::default(),
            approved: Arc::new(skills::Approvals::new(state)),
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
            web::Fetch::spec(),
        ];
        specs.extend(settings.search.is_some().then(web::Search::spec));
        specs
    }

    /// Runs a call that the policy allows. Dropping the future ends any program that it started.
    pub async fn call(&self, settings: &Arc<Settings>, call: &ToolCall, browser: &dyn BrowserLender) -> Outcome {
        self.dispatch(settings, call, browser).await.unwrap_or_else(|error| ToolOutput::from(error).into())
    }

    async fn dispatch(
        &self,
        settings: &Arc<Settings>,
        call: &ToolCall,
        browser: &dyn BrowserLender,
    ) -> Result<Outcome, ToolError> {
        let arguments = &call.arguments;
        let scope = &call.scope;
        let on_files: fn(&serde_json::Value, &PathRules) -> Result<String, ToolError> = match call.name.as_str() {
            files::Read::NAME => return self.read(settings, scope, files::Read::parse(arguments)?).await,
            exec::Exec::NAME => return self.exec(settings, call, browser).await.map(Outcome::from),
            web::Fetch::NAME => return self.fetch(settings, web::Fetch::parse(arguments)?).await,
            web::Search::NAME => {
                return self.search(settings, scope, web::Search::parse(arguments)?).await.map(Outcome::text);
            }
            files::Write::NAME => |arguments, paths| files::Write::parse(arguments)?.run(paths),
            files::Edit::NAME => |arguments, paths| files::Edit::parse(arguments)?.run(paths),
            files::Ls::NAME => |arguments, paths| files::Ls::parse(arguments)?.run(paths),
            files::Grep::NAME => |arguments, paths| files::Grep::parse(arguments)?.run(paths),
            other => return Err(ToolError(format!("There is no tool named {other}."))),
        };
        let arguments = arguments.clone();
        self.with_paths(settings, scope, move |paths| on_files(&arguments, &paths)).await.map(Outcome::text)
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
            work(PathRules::new(&settings, &scope, &home, &state, &skill_folders.shared_folders(&home))?)
        })
        .await?
    }
}

impl Outcome {
    fn text(text: String) -> Self {
        ToolOutput::text(text).into()
    }
}

impl From<ToolOutput> for Outcome {
    fn from(output: ToolOutput) -> Self {
        Self { output, pictures: Vec::new() }
    }
}

fn agent_of<'a>(settings: &'a Settings, scope: &Scope) -> Result<&'a Agent, ToolError> {
    settings.agent(&scope.agent).ok_or_else(|| ToolError(format!("The agent {} is no longer configured.", scope.agent)))
}

fn sha256(bytes: &[u8]) -> String {
    hex::encode(ring::digest::digest(&ring::digest::SHA256, bytes))
}
