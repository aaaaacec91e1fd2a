//! `/undo`: what each turn has done to the workspace's files, and the way back.
//!
//! A file tool notes its one path. A program's changes are the difference between a snapshot before it and one after.
//! Invariant: a path is put back only while it is exactly as the turn left it.

mod copies;
mod restore;
mod snapshot;
mod turns;

use std::{
    collections::HashSet,
    fs, io,
    path::{Path, PathBuf},
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use domain::{Phrase, Settings, Time, phrase, tool::Scope};
use parking_lot::Mutex;
use serde::{Serialize, de::DeserializeOwned};

use self::{
    copies::{Copies, Name, State},
    restore::Restore,
    snapshot::Snapshot,
    turns::{Change, KEPT_FOR, Turns, turn_of},
};
use crate::{
    MAX_FILE_BYTES, Toolkit, files, history,
    paths::{PathRules, folder_name, real},
};

/// In the core's state.
pub const UNDO_FOLDER: &str = "undo";
const SWEPT_EVERY: Duration = Duration::from_secs(60);
const TURNS: &str = "turns.json";
const SNAPSHOTS: &str = "snapshots";
const SET_ASIDE: &str = "set-aside";

pub(crate) struct Undo {
    folder: PathBuf,
    copies: Copies,
    /// Also guards the folder.
    open: Mutex<Open>,
}

#[derive(Default)]
struct Open {
    /// The snapshots before the commands that run, with the turns of those that are waited for.
    watches: Vec<(Option<String>, Weak<Snapshot>)>,
    swept: Option<Instant>,
}

/// A command that is about to run, or runs.
pub(crate) struct Watch {
    undo: Arc<Undo>,
    paths: PathRules,
    scope: Scope,
    began: Time,
    before: Arc<Snapshot>,
    is_background: bool,
}

impl Toolkit {
    /// Undoes the latest turn that changed files of this scope's workspace, or that was in this conversation.
    pub async fn undo(&self, settings: &Arc<Settings>, scope: &Scope) -> Result<Phrase, Phrase> {
        let undo = self.undo.clone();
        let asker = scope.clone();
        let zone = settings.timezone;
        let done = self.with_paths(settings, scope, move |paths| Ok(undo.undo(&paths.workspace, &asker, zone)));
        done.await.map_err(|error| error.0)?
    }

    /// Removes the copies that have outlived their time. It blocks.
    pub fn tidy(&self) {
        self.undo.change_turns(&mut self.undo.open.lock(), |_| {});
    }
}

impl Undo {
    pub(crate) fn new(state: &Path) -> Self {
        let folder = real(&state.join(UNDO_FOLDER)).unwrap_or_else(|_| state.join(UNDO_FOLDER));
        Self { copies: Copies(folder.join("copies")), folder, open: Mutex::default() }
    }

    /// Notes what `write` does to `path`, and to the folders that it makes above it.
    pub(crate) fn around<T>(&self, paths: &PathRules, scope: &Scope, path: &Path, write: impl FnOnce() -> T) -> T {
        let mut open = self.open.lock();
        let missing = path.ancestors().skip(1).take_while(|folder| !folder.exists());
        let touched: Vec<_> = missing.chain([path]).collect();
        let states =
            || touched.iter().map(|path| self.copies.take_state(path, MAX_FILE_BYTES as u64)).collect::<Vec<_>>();
        let before = states();
        let written = write();
        let changes =
            touched.iter().zip(before.into_iter().zip(states())).filter(|(_, (before, after))| before != after);
        self.change_turns(&mut open, |turns| {
            let turn = turns.of(scope, &paths.workspace, chrono::Utc::now());
            for (path, (before, after)) in changes {
                match path.ancestors().find(|folder| history::is_store_name(folder)) {
                    Some(store) => {
                        turn.add(Name(store.into()), Change { before: None, after: Some(State::History(None)) })
                    }
                    None => turn.add(Name(path.into()), Change { before, after }),
                }
            }
        });
        written
    }

    pub(crate) fn watch_program(self: &Arc<Self>, paths: PathRules, scope: &Scope, is_background: bool) -> Watch {
        let mut open = self.open.lock();
        let began = chrono::Utc::now();
        let before = Arc::new(self.snapshot(&paths));
        open.watches.push(((!is_background).then(|| turn_of(scope).into()), Arc::downgrade(&before)));
        if !is_background {
            self.change_turns(&mut open, |turns| turns.of(scope, &paths.workspace, began).running += 1);
        }
        Watch { undo: self.clone(), paths, scope: scope.clone(), began, before, is_background }
    }

    fn undo(&self, workspace: &Path, asker: &Scope, zone: domain::Zone) -> Result<Phrase, Phrase> {
        let _alone = files::CHANGING.lock();
        let mut open = self.open.lock();
        let mut turns: Turns = self.load(Path::new(TURNS));
        turns.trim();
        // In a group, the names of another chat's files are not told.
        let is_meant = |turn: &turns::Turn| {
            turn.conversation == asker.conversation || !asker.group && turn.workspaces.contains(workspace)
        };
        let turn = turns.0.into_iter().rfind(is_meant).ok_or_else(|| phrase!("undo-nothing"))?;
        if open.watches.iter().any(|(id, watch)| id.as_ref() == Some(&turn.id) && watch.strong_count() > 0) {
            return Err(phrase!("undo-busy"));
        }
        let at = turn.at.with_timezone(&zone);
        let set_aside = self.folder.join(SET_ASIDE).join(at.format("%Y-%m-%d_%H-%M-%S%.3f").to_string());
        let lines = Restore { copies: &self.copies, workspace, set_aside }.run(&turn);
        self.change_turns(&mut open, |turns| turns.0.retain(|other| other.id != turn.id));
        let heading = phrase!("undo-done", at = at.format("%Y-%m-%d %H:%M").to_string());
        Ok(Phrase::join([heading].into_iter().chain(lines), "\n- ")
            + Phrase::markdown("\n\n")
            + phrase!("undo-only-files"))
    }

    fn snapshot(&self, paths: &PathRules) -> Snapshot {
        let file = Path::new(SNAPSHOTS).join(folder_name(&paths.workspace.to_string_lossy()));
        let earlier = self.load(&file);
        let now = Snapshot::take(paths, &earlier, &self.copies);
        if now != earlier {
            self.save(&file, &now);
        }
        now
    }

    fn change_turns(&self, open: &mut Open, change: impl FnOnce(&mut Turns)) {
        let mut turns: Turns = self.load(Path::new(TURNS));
        change(&mut turns);
        turns.trim();
        if !turns.0.is_empty() || self.folder.exists() {
            self.save(Path::new(TURNS), &turns);
        }
        open.watches.retain(|(_, watch)| watch.strong_count() > 0);
        if open.swept.is_none_or(|at| at.elapsed() > SWEPT_EVERY) {
            open.swept = Some(Instant::now());
            self.sweep(open, &turns);
        }
    }

    fn sweep(&self, open: &Open, turns: &Turns) {
        let entries = |name| fs::read_dir(self.folder.join(name)).into_iter().flatten().flatten().map(|it| it.path());
        let is_old = |path: &PathBuf| {
            let changed = path.metadata().and_then(|facts| facts.modified());
            changed.is_ok_and(|at| chrono::Utc::now() - Time::from(at) > KEPT_FOR)
        };
        entries(SET_ASIDE).filter(is_old).for_each(|folder| fs::remove_dir_all(folder).unwrap_or_default());
        entries(SNAPSHOTS).filter(is_old).for_each(|file| fs::remove_file(file).unwrap_or_default());
        let stored = entries(SNAPSHOTS).map(|file| Arc::new(self.load::<Snapshot>(&file)));
        let mut wanted: HashSet<String> =
            turns.0.iter().flat_map(turns::Turn::copies).map(|(it, _)| it.into()).collect();
        for snapshot in stored.chain(open.watches.iter().filter_map(|(_, watch)| watch.upgrade())) {
            wanted.extend(snapshot.copies().map(String::from));
        }
        self.copies.keep_only(&wanted);
    }

    fn load<T: DeserializeOwned + Default>(&self, name: &Path) -> T {
        let read = fs::read(self.folder.join(name)).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?));
        read.unwrap_or_else(|error| {
            if error.kind() != io::ErrorKind::NotFound {
                tracing::warn!(kind = ?error.kind(), "a record for /undo cannot be read, and starts anew");
            }
            T::default()
        })
    }

    /// Not synced: it is written around each command, and a power cut costs only the way back.
    fn save(&self, name: &Path, value: &impl Serialize) {
        let file = self.folder.join(name);
        let save = || {
            let folder = file.parent().unwrap_or(&self.folder);
            fs::create_dir_all(folder)?;
            let draft = self.folder.join("draft");
            fs::write(&draft, serde_json::to_vec(value)?)?;
            fs::rename(draft, &file)
        };
        if let Err(error) = save() {
            tracing::warn!(%error, "a record for /undo cannot be saved");
        }
    }
}

impl Watch {
    /// The command has ended. It blocks.
    pub(crate) fn finish(self) {
        let before = &self.before;
        let mut open = self.undo.open.lock();
        let after = self.undo.snapshot(&self.paths);
        let unwatched = before.is_too_large || after.is_too_large;
        let mut changes = if unwatched { Vec::new() } else { before.changes_to(&after) };
        // Meanwhile another chat may have received a file, and another call may have changed one.
        changes.retain(|(name, change)| change.before.is_some() || !self.paths.is_received(&name.0));
        self.undo.change_turns(&mut open, |turns| {
            changes.retain(|(name, change)| !turns.explain(name, change, self.began));
            let turn = turns.of(&self.scope, &self.paths.workspace, self.began);
            turn.unwatched |= unwatched;
            if self.is_background {
                return turn.uncertain.extend(changes.into_iter().map(|(name, _)| name));
            }
            turn.running = turn.running.saturating_sub(1);
            changes.into_iter().for_each(|(name, change)| turn.add(name, change));
        });
    }
}
