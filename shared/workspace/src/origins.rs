//! Which files hold outside text.
//!
//! A received file does by lying in the inbox. Any other is marked when it is written by a turn that has outside text in
//! view, or by a program that has had the network or has opened a marked file. A marked folder stands for all in it.

use std::{
    collections::{BTreeMap, HashMap},
    fs, io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use domain::origin::{Kind, Origin};
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use serde::{Deserialize, Serialize};

use crate::{
    Toolkit,
    files::disk,
    paths::{Access, PathRules, Rules},
};

const FORMAT: u32 = 1;
/// Past this, the marks of files that are gone are forgotten.
const MANY_MARKS: usize = 5000;
/// A folder with more entries is marked whole, rather than looked through after each command.
const MAX_ENTRIES: usize = 200_000;
/// File times lag behind the clock by up to a tick of the kernel's.
const TICK: Duration = Duration::from_millis(10);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Mark {
    pub(crate) origin: Origin,
    /// A model that may have been misled had a hand in it, so its links and its code are that model's.
    pub(crate) is_shaped: bool,
    /// By which it is found again after a move. Zero: it has gone.
    inode: u64,
}

impl Mark {
    pub(crate) fn new(origin: Origin, is_shaped: bool) -> Self {
        Self { origin, is_shaped, inode: 0 }
    }

    pub(crate) fn add(&mut self, other: &Self) {
        self.origin.add(&other.origin);
        self.is_shaped |= other.is_shaped;
    }
}

/// A program whose changes have yet to be marked.
#[derive(Clone, Serialize, Deserialize)]
struct Run {
    since: SystemTime,
    folders: Vec<PathBuf>,
    /// The worst that they may turn out to be.
    mark: Mark,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Stored {
    format: u32,
    /// On disk, relative to the home where they lie in it, so that they hold for a restored copy too.
    marks: BTreeMap<String, Mark>,
    runs: BTreeMap<u64, Run>,
    /// The record could not be read, so nothing is known of the files from before this.
    lost_at: Option<SystemTime>,
}

pub(crate) struct Origins {
    home: PathBuf,
    file: PathBuf,
    stored: Mutex<Option<Stored>>,
}

impl Toolkit {
    /// Of a file that does not lie in an inbox. It blocks.
    pub fn origin_of(&self, path: &Path) -> Origin {
        self.origins.marked(&path.canonicalize().unwrap_or_else(|_| path.into())).origin
    }
}

impl Origins {
    pub(crate) fn new(home: &Path, state: &Path) -> Self {
        let home = home.canonicalize().unwrap_or_else(|_| home.into());
        Self { home, file: state.join("file-origins.json"), stored: Mutex::default() }
    }

    /// `path` must be real.
    pub(crate) fn of(&self, paths: &PathRules, path: &Path) -> Mark {
        let mut mark = self.marked(path);
        if paths.is_received(path) {
            mark.origin.add(&Origin::of(Kind::File, &paths.show(path)));
        }
        mark
    }

    fn marked(&self, path: &Path) -> Mark {
        let stored = self.open();
        let mut sum = Mark::default();
        path.ancestors().filter_map(|path| stored.marks.get(&self.key(path))).for_each(|mark| sum.add(mark));
        let is_newer = |since| path.symlink_metadata().is_ok_and(|facts| changed(&facts) >= since);
        stored.runs.values().filter(|run| is_newer(run.since)).for_each(|run| sum.add(&run.mark));
        if stored.lost_at.is_some_and(|at| !is_newer(at)) {
            sum.add(&Mark::new(Origin::of(Kind::Unknown, ""), false));
        }
        sum
    }

    /// Those that a program under these rules could open, with its inbox.
    pub(crate) fn within(&self, rules: &Rules, inbox: &Path) -> Vec<(PathBuf, Mark)> {
        let stored = self.open();
        let marks = stored.marks.iter().map(|(key, mark)| (self.home.join(key), mark.clone()));
        let inbox = (inbox.into(), Mark::new(Origin::of(Kind::File, "inbox"), false));
        let is_there = |path: &Path| rules.access(path) != Access::Hidden && path.exists();
        marks.chain([inbox]).filter(|(path, _)| is_there(path)).collect()
    }

    /// Comes before the file is written, so that it is never there without its mark.
    pub(crate) fn mark(&self, path: &Path, mark: &Mark) -> io::Result<()> {
        let mut stored = self.open();
        let own = stored.marks.entry(self.key(path)).or_default();
        own.add(mark);
        own.inode = path.symlink_metadata().map_or(0, |facts| facts.ino());
        self.save(&mut stored)
    }

    /// Until [`Self::end`], whatever changes counts as having this mark. After a crash, it gets it.
    pub(crate) fn begin(&self, folders: Vec<PathBuf>, mark: Mark) -> io::Result<u64> {
        let mut stored = self.open();
        let id = fastrand::u64(..);
        // After this wait, all that the program writes is later than `since`.
        let since = SystemTime::now();
        std::thread::sleep(TICK);
        stored.runs.insert(id, Run { since, folders, mark });
        self.save(&mut stored).map(|()| id)
    }

    pub(crate) fn end(&self, id: u64, mark: Mark) -> io::Result<()> {
        let mut stored = self.open();
        if let Some(run) = stored.runs.remove(&id) {
            self.settle(&mut stored, &Run { mark, ..run });
        }
        self.save(&mut stored)
    }

    /// Marks what the run has changed, and follows the marked files that it has moved.
    fn settle(&self, stored: &mut Stored, run: &Run) {
        let mut moved = HashMap::new();
        for (key, mark) in stored.marks.iter_mut().filter(|(_, mark)| mark.inode != 0) {
            match self.home.join(key).symlink_metadata() {
                Ok(facts) => mark.inode = facts.ino(),
                Err(_) => drop(moved.insert(std::mem::take(&mut mark.inode), mark.clone())),
            }
        }
        let is_marking = !run.mark.origin.is_empty();
        for folder in run.folders.iter().filter(|_| is_marking || !moved.is_empty()) {
            let mut put = |path: &Path, inode, mark: &Mark| {
                let own = stored.marks.entry(self.key(path)).or_default();
                own.add(mark);
                own.inode = inode;
            };
            let mut walk = walkdir::WalkDir::new(folder).min_depth(1).into_iter();
            for seen in 0.. {
                let Some(found) = walk.next() else { break };
                if seen == MAX_ENTRIES {
                    if is_marking {
                        put(folder, 0, &run.mark);
                    }
                    break;
                }
                let Ok((facts, found)) = found.and_then(|found| Ok((found.metadata()?, found))) else { continue };
                moved.get(&facts.ino()).into_iter().for_each(|mark| put(found.path(), facts.ino(), mark));
                let is_new_folder = facts.is_dir() && facts.created().is_ok_and(|at| at >= run.since);
                if is_marking && (is_new_folder || (!facts.is_dir() && changed(&facts) >= run.since)) {
                    put(found.path(), facts.ino(), &run.mark);
                    if is_new_folder {
                        walk.skip_current_dir();
                    }
                }
            }
        }
    }

    fn key(&self, path: &Path) -> String {
        path.strip_prefix(&self.home).unwrap_or(path).to_string_lossy().into()
    }

    fn open(&self) -> MappedMutexGuard<'_, Stored> {
        MutexGuard::map(self.stored.lock(), |stored| stored.get_or_insert_with(|| self.load()))
    }

    fn load(&self) -> Stored {
        let read = fs::read(&self.file).and_then(|bytes| Ok(serde_json::from_slice::<Stored>(&bytes)?));
        let mut stored = read.unwrap_or_else(|error| {
            let is_lost = error.kind() != io::ErrorKind::NotFound;
            if is_lost {
                tracing::warn!("the origins of files cannot be read, so all count as outside text");
            }
            Stored { lost_at: is_lost.then(SystemTime::now), ..Stored::default() }
        });
        std::mem::take(&mut stored.runs).values().for_each(|run| self.settle(&mut stored, run));
        stored
    }

    fn save(&self, stored: &mut Stored) -> io::Result<()> {
        if stored.marks.len() > MANY_MARKS {
            stored.marks.retain(|key, mark| mark.inode != 0 || self.home.join(key).exists());
        }
        stored.format = FORMAT;
        disk::write(&crate::paths::real(&self.file)?, &serde_json::to_vec(stored)?)
    }
}

/// Unlike the time of writing, a program cannot set it back.
fn changed(facts: &fs::Metadata) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::new(facts.ctime().unsigned_abs(), facts.ctime_nsec() as u32)
}
