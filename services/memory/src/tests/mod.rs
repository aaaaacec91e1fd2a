//! The memory as the core and the terminal use it, on a real database.

mod corrections;
mod damage;
mod forgetting;
mod ranking;
mod scopes;
mod tidying;

use std::sync::{
    Arc,
    atomic::{AtomicI64, Ordering},
};

use bus::{
    memory::{ChangeNoteFile, Command, Content, Import, Imported, NoteFileChange, Record, View, Withhold},
    slices,
};
use domain::{
    event::{Event, Happening},
    memory::Showing,
    tool::Scope,
};
use serde_json::{Value, json};
use service::{Tool, ToolCall};

use crate::{Memory, audience::Readable, core::Core, search::Reranker, store::Store, tools};

struct Fixture {
    memory: Memory,
    config: tokio::sync::watch::Sender<Arc<slices::Memory>>,
    core: Arc<NoFiles>,
    folder: tempfile::TempDir,
}

/// A core whose files have changed meanwhile. The stories have the real one.
#[derive(Default)]
struct NoFiles {
    showings: parking_lot::Mutex<Vec<Showing>>,
    /// A test that holds this keeps `withhold` from answering.
    pause: tokio::sync::Mutex<()>,
    asked_to_withhold: tokio::sync::Notify,
}

#[async_trait::async_trait]
impl Core for NoFiles {
    async fn showings(&self, _: bus::memory::FindShowings) -> anyhow::Result<Vec<Showing>> {
        Ok(self.showings.lock().clone())
    }

    async fn withhold(&self, _: Withhold) -> anyhow::Result<()> {
        self.asked_to_withhold.notify_one();
        drop(self.pause.lock().await);
        Ok(())
    }

    async fn change_file(&self, _: ChangeNoteFile) -> anyhow::Result<NoteFileChange> {
        Ok(NoteFileChange::Missing)
    }
}

fn unique() -> i64 {
    static LAST: AtomicI64 = AtomicI64::new(1);
    LAST.fetch_add(1, Ordering::Relaxed)
}

/// A new turn, in a new session, of a direct chat. `me` is the owner.
fn turn_of(person: &str) -> Scope {
    let space = "main".into();
    let session = format!("s{}", unique());
    let turn = format!("t{}", unique());
    let owner = person == "me";
    let conversation = person.into();
    Scope { space, person: person.into(), owner, conversation, session, turn, ..Scope::default() }
}

fn in_group(group: &str, person: &str) -> Scope {
    Scope { group: true, conversation: group.into(), ..turn_of(person) }
}

fn event(what: Happening) -> Event {
    Event { id: unique(), at: chrono::Utc::now(), what }
}

fn line(scope: &Scope, from_agent: bool, text: &str) -> Event {
    let author = if from_agent { "main".into() } else { scope.person.clone() };
    let scope = Box::new(scope.clone());
    event(Happening::Message { scope, from_agent, author, text: text.into(), attachments: Vec::new() })
}

fn note_file(path: &str, text: Option<&str>) -> Event {
    event(Happening::NoteFile {
        space: "main".into(),
        path: path.into(),
        text: text.map(Into::into),
        modified: None,
        origin: Default::default(),
    })
}

fn id_in(result: &str) -> String {
    result.split_once("aved as ").unwrap().1[..12].into()
}

impl Fixture {
    async fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let config = json!({"timezone": "Europe/Moscow", "defaultSpace": "main", "spaces": ["main", "work"],
            "owners": ["me"], "terminal": "me"});
        let config = tokio::sync::watch::Sender::new(serde_json::from_value(config).unwrap());
        let store = Store::open(folder.path()).await.unwrap();
        let (core, reranker) = (Arc::<NoFiles>::default(), Reranker::new(service::Pulse::new("memory")));
        let memory =
            Memory { store, config: config.subscribe(), embedder: Default::default(), reranker, core: core.clone() };
        Self { memory, config, core, folder }
    }

    async fn call<T: Tool<Memory>>(&self, scope: &Scope, arguments: Value) -> Result<String, String> {
        let call = ToolCall { scope: scope.clone(), ..ToolCall::default() };
        T::parse(&arguments).unwrap().call(&self.memory, &call).await.map(|output| output.text).map_err(|error| error.0)
    }

    /// Returns the id.
    async fn save(&self, scope: &Scope, text: &str) -> String {
        let said = self.call::<tools::Save>(scope, json!({"text": text})).await.unwrap();
        id_in(&said)
    }

    async fn command(&self, scope: &Scope, words: &str) -> Result<String, String> {
        let answer = self.memory.command(Command { scope: scope.clone(), words: words.into() }).await.unwrap();
        answer.map(|answer| answer.to_string()).map_err(|refusal| refusal.to_string())
    }

    async fn forget(&self, scope: &Scope, id: &str) -> Result<String, String> {
        self.call::<tools::Forget>(scope, json!({"id": id})).await
    }

    async fn take(&self, events: impl Into<Vec<Event>>) {
        self.memory.take(events.into()).await.unwrap();
    }

    async fn import(&self, records: Vec<Record>) -> Imported {
        self.memory.import(Import { view: View::default(), content: Content::Records(records) }).await.unwrap()
    }

    async fn search(&self, scope: &Scope, question: &str) -> Vec<String> {
        let found = self.memory.search(&Readable::of_turn(scope, &self.memory.config()), question, 10).await.unwrap();
        found.into_iter().map(|found| found.entry.text).collect()
    }

    async fn recall(&self, scope: &Scope, message: &str) -> Vec<String> {
        self.memory.recall(scope, message).await.unwrap().into_iter().map(|note| note.text).collect()
    }

    fn files_hold(&self, text: &str) -> bool {
        let files = std::fs::read_dir(self.folder.path()).unwrap();
        let mut contents = files.map(|file| std::fs::read(file.unwrap().path()).unwrap());
        contents.any(|bytes| String::from_utf8_lossy(&bytes).contains(text))
    }
}
