//! Tells the memory of changes in the profiles, `MEMORY.md` and `memory/`, since it may not see the workspaces itself.

mod change;

use std::{
    collections::{BTreeMap, BTreeSet},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use bus::{
    Bus,
    memory::{GetIndexed, Indexed},
    names::MEMORY,
};
use chrono::Utc;
use domain::{
    Settings, Time,
    event::Happening,
    memory::{MEMORY_FILE, USER_FILE},
};
use engine::{ports::Journal, records::Change};
use notify::{RecursiveMode, Watcher};
use tokio::sync::{Mutex, Notify};

use crate::{journal::Sqlite, profiles::Profiles};

const SENT: &str = "note-file";
/// An editor's save is several events.
const SETTLE: Duration = Duration::from_millis(100);
const MAX_FILES: usize = 20_000;

pub(crate) struct NoteFiles {
    config: config::Source,
    journal: Arc<Sqlite>,
    toolkit: Arc<workspace::Toolkit>,
    profiles: Profiles,
    pulse: service::Pulse,
    sending: Mutex<()>,
}

/// A file's size and time of writing.
type Stamp = (u64, Option<Time>);
/// No file has it.
const UNKNOWN: Stamp = (u64::MAX, None);

impl NoteFiles {
    pub(crate) fn new(
        config: config::Source,
        journal: Arc<Sqlite>,
        toolkit: Arc<workspace::Toolkit>,
        profiles: Profiles,
        pulse: service::Pulse,
    ) -> Self {
        Self { config, journal, toolkit, profiles, pulse, sending: Mutex::default() }
    }

    pub(crate) async fn keep_following(self: Arc<Self>) {
        let mut config = self.config.current();
        let touched = Arc::new(Notify::new());
        let mut watcher =
            watcher(touched.clone()).inspect_err(|error| tracing::warn!(%error, "cannot watch note files")).ok();
        loop {
            let settings = config.borrow_and_update().settings.clone();
            if let Some(watcher) = &mut watcher {
                // A folder that is missing now shows up as an event in its workspace. Watching twice does no harm.
                for (_, workspace) in workspaces(&settings) {
                    let _ = watcher.watch(&workspace, RecursiveMode::NonRecursive);
                    let _ = watcher.watch(&workspace.join("memory"), RecursiveMode::Recursive);
                }
            }
            self.send_changes().await;
            tokio::select! {
                Ok(()) = config.changed() => {}
                () = touched.notified() => tokio::time::sleep(SETTLE).await,
            }
        }
    }

    /// Journals an event for each file that differs from what was last sent.
    pub(crate) async fn send_changes(&self) {
        self.send(std::future::ready(None)).await;
    }

    /// Also sends what the memory lacks, and withdraws what it should not have. Either side may have lost its
    /// database, or be back on an older one.
    pub(crate) async fn compare_with_index(self: Arc<Self>, bus: Bus) {
        let indexed = async {
            let answer = bus.request(MEMORY, &GetIndexed {}).await;
            answer.inspect_err(|error| tracing::warn!(%error, "the index of note files was not compared")).ok()
        };
        self.send(indexed).await;
    }

    async fn send(&self, indexed: impl Future<Output = Option<Indexed>>) {
        let _one_at_a_time = self.sending.lock().await;
        let settings = self.config.current().borrow().settings.clone();
        if !settings.tool_services.contains_key(MEMORY) {
            return;
        }
        let sending = async {
            let indexed = indexed.await;
            let sent = self.journal.facts::<Stamp>(SENT).await?;
            let (toolkit, profiles) = (self.toolkit.clone(), self.profiles.clone());
            let (changes, problems) =
                tokio::task::spawn_blocking(move || changes(&settings, &toolkit, &profiles, sent, indexed)).await?;
            self.journal.commit(changes).await;
            anyhow::ensure!(problems.is_empty(), "{}", problems.join("; "));
            Ok(())
        };
        self.pulse
            .problem("note files", sending.await.err().map(|error| format!("note files are not indexed: {error}")));
    }
}

fn watcher(touched: Arc<Notify>) -> notify::Result<notify::RecommendedWatcher> {
    let on_event = move |event: notify::Result<notify::Event>| {
        let is_note = |path: &PathBuf| path.iter().any(holds_notes);
        if event.map_or(true, |event| event.need_rescan() || event.paths.iter().any(is_note)) {
            touched.notify_one();
        }
    };
    // Changes only, since every turn reads files in these folders.
    Watcher::new(on_event, notify::Config::default().with_event_kinds(notify::EventKindMask::CORE))
}

/// Each space with each workspace in which it is used.
fn workspaces(settings: &Settings) -> BTreeSet<(String, PathBuf)> {
    let own = settings.agents.iter().map(|agent| (agent, &agent.space));
    let bound =
        settings.bindings.iter().filter_map(|binding| settings.agent(&binding.agent).zip(binding.space.as_ref()));
    let used = own.chain(bound).map(|(agent, space)| (space.clone(), settings.workspace(agent, space).to_owned()));
    used.chain(settings.spaces.iter().filter_map(|(space, workspace)| Some((space.clone(), workspace.clone()?))))
        .collect()
}

/// Each with its [`times`].
fn note_files(workspace: &Path) -> impl Iterator<Item = (String, Stamp, Time)> {
    let is_note = |entry: &walkdir::DirEntry| entry.depth() != 1 || holds_notes(entry.file_name());
    let entries = walkdir::WalkDir::new(workspace).max_depth(5).into_iter().filter_entry(is_note).flatten();
    let markdown = entries.filter(|entry| {
        entry.file_type().is_file() && entry.path().extension().is_some_and(|e| e.eq_ignore_ascii_case("md"))
    });
    markdown.filter_map(move |entry| {
        let (stamp, changed) = times(entry.path())?;
        Some((entry.path().strip_prefix(workspace).ok()?.to_str()?.to_owned(), stamp, changed))
    })
}

fn holds_notes(name: &std::ffi::OsStr) -> bool {
    name == "memory" || [MEMORY_FILE, USER_FILE].iter().any(|file| name.eq_ignore_ascii_case(file))
}

/// With the time of its last change, which unlike the time of writing cannot be set back.
fn times(file: &Path) -> Option<(Stamp, Time)> {
    let metadata = file.metadata().ok()?;
    let changed = Time::from_timestamp(metadata.ctime(), metadata.ctime_nsec() as u32).unwrap_or_default();
    Some(((metadata.len(), metadata.modified().ok().map(Time::from)), changed))
}

/// The changes to journal, and what could not be read.
fn changes(
    settings: &Settings,
    toolkit: &workspace::Toolkit,
    profiles: &Profiles,
    mut sent: BTreeMap<String, Stamp>,
    indexed: Option<Indexed>,
) -> (Vec<Change>, Vec<String>) {
    let indexed = indexed.map(|indexed| (BTreeSet::from_iter(indexed.files), indexed.until));
    for key in indexed.iter().flat_map(|(files, _)| files) {
        sent.entry(key.clone()).or_insert(UNKNOWN);
    }
    let index_lacks = |key: &str, (size, _): Stamp, changed: Time| {
        indexed.as_ref().is_some_and(|(files, until)| if files.contains(key) { changed >= *until } else { size > 0 })
    };
    let mut changes = Vec::new();
    let mut problems = Vec::new();
    let mut found = BTreeSet::new();
    let mut tell = |space: &str, path: &str, text, origin, stamp: Option<Stamp>| {
        let modified = stamp.and_then(|(_, modified)| modified);
        changes.push(Change::Event(
            Utc::now(),
            Happening::NoteFile { space: space.into(), path: path.into(), text, modified, origin },
        ));
        let json = stamp.map(|stamp| serde_json::json!(stamp).to_string());
        changes.push(Change::Fact { kind: SENT, key: format!("{space}/{path}"), json });
    };
    for (space, workspace) in workspaces(settings) {
        let keys = toolkit.keys(settings, &workspace);
        let mut files = note_files(&workspace);
        for (path, stamp, changed) in files.by_ref().take(MAX_FILES) {
            // Two agents of one space may each have a MEMORY.md.
            let name = if found.insert(format!("{space}/{path}")) {
                path.clone()
            } else {
                workspace.join(&path).display().to_string()
            };
            let key = format!("{space}/{name}");
            if sent.remove(&key) != Some(stamp) || index_lacks(&key, stamp, changed) {
                match workspace::workspace_text(&workspace, &path, &keys) {
                    Ok(text) => tell(&space, &name, text, toolkit.origin_of(&workspace.join(&path)), Some(stamp)),
                    Err(problem) => problems.push(problem),
                }
            }
        }
        if files.next().is_some() {
            let folder = workspace.join("memory");
            problems.insert(0, format!("{} has over {MAX_FILES} of them; merge or move some", folder.display()));
        }
    }
    for (space, name, path) in profiles.all() {
        let Some((stamp, changed)) = times(&path) else { continue };
        let key = format!("{space}/{name}");
        if sent.remove(&key) != Some(stamp) || index_lacks(&key, stamp, changed) {
            match Profiles::text(&path) {
                Ok(text) => tell(&space, &name, text, Default::default(), Some(stamp)),
                Err(problem) => problems.push(problem),
            }
        }
    }
    sent.keys()
        .filter_map(|key| key.split_once('/'))
        .for_each(|(space, path)| tell(space, path, None, Default::default(), None));
    problems.truncate(5);
    (changes, problems)
}
