//! A few workspace tools over files in memory, and the services that offer tools.

use std::{
    collections::{HashMap, VecDeque},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use domain::{
    Address, Phrase, Settings,
    chat::{Image, Recording},
    guard::{Destination, Sends},
    inbound::Attachment,
    settings::Agent,
    tool::{Announcement, Approval, Brings, Effect, File, Note, Scope, ToolCall, ToolError, ToolOutput, ToolSpec},
    workspace::{Background, Confinement, Route, Skill},
};
use parking_lot::Mutex;

use super::{HOME, Port};
use crate::ports::{Caller, NoAnswer, Outcome, PromptFile, Received, Tool, ToolResult, Tools, Workspaces};

#[derive(Default)]
pub(crate) struct Toolbox {
    files: Mutex<HashMap<PathBuf, String>>,
    /// The name of each call that has begun.
    begun: Mutex<Vec<String>>,
    announcements: Mutex<HashMap<String, Announcement>>,
    /// What the next calls of services come to. With none left, they succeed.
    outages: Mutex<VecDeque<NoAnswer>>,
    notes: Mutex<Option<Vec<Note>>>,
}

impl Toolbox {
    /// `path` is relative to the home, such as `workspace/SOUL.md`.
    pub(crate) fn write(&self, path: &str, text: &str) {
        self.files.lock().insert(Path::new(HOME).join(path), text.into());
    }

    pub(crate) fn begun(&self) -> Vec<String> {
        self.begun.lock().clone()
    }

    /// What the service announces from the next start on.
    pub(crate) fn offer(&self, service: &str, announcement: Announcement) {
        self.announcements.lock().insert(service.into(), announcement);
    }

    pub(crate) fn will_not_answer(&self, cause: NoAnswer) {
        self.outages.lock().push_back(cause);
    }

    /// Until this is called, no service answers in time.
    pub(crate) fn set_notes(&self, notes: Vec<Note>) {
        *self.notes.lock() = Some(notes);
    }

    pub(super) fn announcement_of(&self, service: &str) -> Announcement {
        let listener =
            || Announcement { events: vec!["wakeEnded".into(), "postponed".into()], ..Announcement::default() };
        self.announcements.lock().get(service).cloned().unwrap_or_else(listener)
    }

    /// `exec` knows the commands `sleep`, which takes an hour, and `ask`, which wants an approval. `web_fetch` knows
    /// `slowly`, with `seconds`. `background` is the seconds that a command goes on for, and `sessionId` sees one's end.
    async fn run(&self, settings: &Settings, call: &ToolCall) -> ToolOutput {
        let argument = |name: &str| call.arguments[name].as_str().unwrap_or_default();
        if argument("command") == "ask" && call.approved.as_deref() != Some("ticket") {
            let approval = Approval { summary: "run `ask`".into(), ticket: "ticket".into() };
            return ToolOutput { approval: Some(approval), ..ToolOutput::default() };
        }
        self.begun.lock().push(call.name.clone());
        let path =
            settings.workspace(settings.agent(&call.scope.agent).unwrap(), &call.scope.space).join(argument("path"));
        match (call.name.as_str(), argument("command")) {
            ("read", _) => {
                return self.files.lock().get(&path).map_or(ToolOutput::failure("No such file."), ToolOutput::text);
            }
            ("write", _) => drop(self.files.lock().insert(path, argument("content").into())),
            ("web_fetch", "slowly") => {
                tokio::time::sleep(Duration::from_secs(call.arguments["seconds"].as_u64().unwrap())).await;
                return ToolOutput::text(call.arguments["seconds"].to_string());
            }
            (_, "sleep") => tokio::time::sleep(Duration::from_secs(3600)).await,
            _ => {}
        }
        ToolOutput::text("done")
    }
}

fn specs() -> Vec<ToolSpec> {
    let tools = [
        ("read", Effect::ReadOnly),
        ("ls", Effect::ReadOnly),
        ("web_fetch", Effect::ReadOnly),
        ("write", Effect::Idempotent),
        ("exec", Effect::Unknown),
    ];
    let parameters = serde_json::json!({"type": "object"});
    let spec = |(name, effect): (&str, Effect)| ToolSpec {
        name: name.into(),
        parameters: parameters.clone(),
        effect,
        sends: if name == "web_fetch" { Sends::Url("url".into()) } else { Sends::Nowhere },
        brings: if name == "web_fetch" { Brings::Pages } else { Brings::Nothing },
        ..ToolSpec::default()
    };
    tools.map(spec).into()
}

#[async_trait]
impl Tool for Port<Toolbox> {
    async fn run(&self, call: &ToolCall, caller: &Caller<'_>) -> Result<Outcome, ToolError> {
        let mut result = ToolResult::from(self.while_alive(self.part.run(caller.settings, call)).await);
        if let Some(seconds) = call.arguments["background"].as_u64() {
            let port = Port::new(&self.part, &self.killed);
            let end =
                tokio::spawn(async move { port.while_alive(tokio::time::sleep(Duration::from_secs(seconds))).await });
            let end = Box::pin(async { end.await.map(|()| ("built".into(), Default::default())).unwrap() });
            result.started = Some(Background { id: format!("b{seconds}"), command: "make".into(), end });
        }
        result.seen_ended = call.arguments["sessionId"].as_str().map(Into::into);
        Ok(Outcome::Result(result))
    }
}

#[async_trait]
impl Tools for Port<Toolbox> {
    fn built_in(&self, _: &Settings) -> Vec<(ToolSpec, Arc<dyn Tool>)> {
        specs().into_iter().map(|spec| (spec, Port::new(&self.part, &self.killed) as _)).collect()
    }

    fn check(&self, _: &ToolSpec, _: &serde_json::Value) -> Result<(), ToolError> {
        Ok(())
    }

    async fn call_service(
        &self,
        _: &Arc<Settings>,
        _: &str,
        call: &ToolCall,
        _: Duration,
    ) -> Result<ToolResult, NoAnswer> {
        self.while_alive(async {
            self.part.begun.lock().push(call.name.clone());
            self.part.outages.lock().pop_front().map_or_else(|| Ok(ToolOutput::text("done").into()), Err)
        })
        .await
    }

    async fn notes(&self, _: &str, _: &Scope, _: &str) -> Option<Vec<Note>> {
        self.part.notes.lock().clone()
    }
}

#[async_trait]
impl Workspaces for Port<Toolbox> {
    async fn prompt_files(&self, workspace: &Path, names: &[&'static str]) -> Vec<PromptFile> {
        names.iter().map(|name| Ok(self.part.files.lock().get(&workspace.join(name)).cloned())).collect()
    }

    async fn profile(&self, scope: &Scope) -> PromptFile {
        Ok(self.part.files.lock().get(&Path::new(HOME).join("profiles").join(scope.filed_under())).cloned())
    }

    async fn skills(&self, _: &Arc<Settings>, _: &Agent, _: &str) -> Vec<Skill> {
        Vec::new()
    }

    async fn skill_body(&self, _: &Arc<Settings>, _: &Agent, _: &str, _: &str) -> Result<String, ToolError> {
        Err(ToolError::new("There is no such skill."))
    }

    /// A text or a recording holds the words of its `reference`. Any other file is a picture.
    async fn receive(&self, _: &Arc<Settings>, _: &Scope, _: &Address, file: &Attachment) -> Result<Received, Phrase> {
        let path = format!("inbox/{}", file.name);
        let mut received = Received { path, text: None, images: Vec::new(), unreadable: None, recording: None };
        match file.name.rsplit('.').next() {
            Some("txt") => received.text = Some(file.reference.clone()),
            Some("ogg") => {
                let bytes = file.reference.as_bytes().into();
                received.recording = Some(Recording { name: file.name.clone(), mime: "audio/ogg".into(), bytes });
            }
            _ => received.images.push(Image { id: "picture".into(), mime: "image/jpeg".into() }),
        }
        Ok(received)
    }

    async fn share(&self, _: &Arc<Settings>, _: &Scope, path: &str) -> Result<File, ToolError> {
        if path.starts_with("missing") {
            return Err(ToolError(format!("{path} does not exist.")));
        }
        Ok(File { name: path.into(), ..File::default() })
    }

    fn release_shared(&self, _: &str) {}

    async fn confinement(&self, _: &Settings, _: &Scope) -> Confinement {
        Confinement::new(Some("test".into()), Route::Closed, false)
    }

    async fn trust(&self, _: &Destination) -> Result<(), ToolError> {
        Err(ToolError::new("The file is read-only."))
    }

    async fn undo(&self, _: &Arc<Settings>, _: &Scope) -> Result<Phrase, Phrase> {
        Ok("Restored: a.txt".into())
    }
}
