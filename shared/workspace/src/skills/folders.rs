//! Finds the skills in a folder, and notices changes by `stat` alone.

use std::{
    collections::HashMap,
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use parking_lot::Mutex;

use super::{
    front::{self, Front},
    is_skill_file, read_text,
};
use crate::{paths::real, sandbox};

const MAX_DEPTH: usize = 6;
const MAX_FOLDERS: usize = 2000;
/// File times are coarse, so a file this fresh could change again without a new stamp.
const SETTLING: Duration = Duration::from_millis(50);

pub(crate) struct SkillFolders {
    /// The home's `skills/`.
    pub(super) shared: PathBuf,
    skill_folders: Mutex<HashMap<PathBuf, Arc<SkillFolder>>>,
    programs: Mutex<(Option<Stamps>, HashMap<String, bool>)>,
}

pub(super) struct SkillFolder {
    pub(super) found: Vec<Found>,
    stamps: Stamps,
}

pub(super) struct Found {
    /// The folder's name as it is listed.
    pub(super) folder_name: String,
    /// The real path of its SKILL.md.
    pub(super) file: PathBuf,
    pub(super) location: String,
    pub(super) front: Result<Front, String>,
}

#[derive(Default)]
struct Stamps {
    seen: Vec<(PathBuf, Option<Stamp>)>,
    unsettled: bool,
}

type Stamp = (u64, u64, i64, i64);

fn stamp(facts: &fs::Metadata) -> Stamp {
    (facts.ino(), facts.len(), facts.ctime(), facts.ctime_nsec())
}

impl Stamps {
    fn watch(&mut self, path: &Path) {
        let facts = path.metadata().ok();
        let changed =
            facts.as_ref().map(|f| SystemTime::UNIX_EPOCH + Duration::new(f.ctime() as u64, f.ctime_nsec() as u32));
        self.unsettled |= changed.and_then(|at| at.elapsed().ok()).is_some_and(|age| age < SETTLING);
        self.seen.push((path.into(), facts.as_ref().map(stamp)));
    }

    fn hold(&self) -> bool {
        !self.unsettled && self.seen.iter().all(|(path, seen)| path.metadata().ok().as_ref().map(stamp) == *seen)
    }
}

impl SkillFolders {
    pub(crate) fn new(home: &Path) -> Self {
        Self { shared: home.join("skills"), skill_folders: Mutex::default(), programs: Mutex::default() }
    }

    /// A skill folder of a `workspace` follows no link out of it, since a program could have made the link.
    pub(super) fn skill_folder(&self, root: &Path, workspace: Option<&Path>) -> Arc<SkillFolder> {
        if let Some(skill_folder) =
            self.skill_folders.lock().get(root).filter(|skill_folder| skill_folder.stamps.hold())
        {
            return skill_folder.clone();
        }
        let skill_folder = Arc::new(scan(root, workspace.and_then(|workspace| real(workspace).ok()).as_deref(), 1));
        self.skill_folders.lock().insert(root.into(), skill_folder.clone());
        skill_folder
    }

    /// The real folders of the home's skills, which every agent may read.
    pub(crate) fn shared_folders(&self) -> Vec<PathBuf> {
        let skill_folder = self.skill_folder(&self.shared, None);
        let Ok(root) = real(&self.shared) else { return Vec::new() };
        let linked =
            skill_folder.found.iter().filter_map(|found| found.file.parent()).filter(|f| !f.starts_with(&root));
        linked.map(Path::to_owned).chain([root.clone()]).collect()
    }

    /// A test for whether a program is installed, which remembers its answers until a folder of `PATH` changes.
    pub(super) fn installed(&self) -> impl FnMut(&str) -> bool {
        let mut checked = false;
        move |name| {
            let (stamps, known) = &mut *self.programs.lock();
            if !std::mem::replace(&mut checked, true) && !stamps.as_ref().is_some_and(Stamps::hold) {
                let stamps = stamps.insert(Stamps::default());
                sandbox::search_folders().iter().for_each(|folder| stamps.watch(folder));
                known.clear();
            }
            *known.entry(name.into()).or_insert_with(|| sandbox::find_program(name).is_some())
        }
    }
}

/// A SKILL.md counts from `least_depth` folders down.
pub(super) fn scan(root: &Path, workspace: Option<&Path>, least_depth: usize) -> SkillFolder {
    let mut skill_folder = SkillFolder { found: Vec::new(), stamps: Stamps::default() };
    let mut pending = vec![(root.to_owned(), 0)];
    let mut visited = Vec::new();
    while let Some((folder, depth)) = pending.pop() {
        skill_folder.stamps.watch(&folder);
        let Some(actual) = folder.canonicalize().ok().filter(|actual| !visited.contains(actual)) else { continue };
        let folder_name = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let refusal = if visited.len() == MAX_FOLDERS {
            pending.clear();
            Some(format!("the search for skills stops here, after {MAX_FOLDERS} folders"))
        } else {
            let leaves = workspace.is_some_and(|workspace| !actual.starts_with(workspace));
            leaves.then(|| "it is a link out of the workspace; link it into the home's skills/ instead".to_owned())
        };
        if let Some(why) = refusal {
            let location = folder.to_string_lossy().into();
            skill_folder.found.push(Found { folder_name, file: folder.join("SKILL.md"), location, front: Err(why) });
            continue;
        }
        let mut names: Vec<_> = fs::read_dir(&actual).into_iter().flatten().flatten().map(|e| e.file_name()).collect();
        names.sort();
        if let Some(name) = names.iter().find(|name| depth >= least_depth && is_skill_file(name)) {
            // The file's stamp also changes when its folder goes, so the folder needs none.
            skill_folder.stamps.seen.pop();
            skill_folder.stamps.watch(&folder.join(name));
            let file = actual.join(name);
            let location = workspace.and_then(|workspace| file.strip_prefix(workspace).ok()).unwrap_or(&file);
            let location = location.to_string_lossy().into();
            let front = read_text(&file).and_then(|t| front::parse(&t));
            skill_folder.found.push(Found { folder_name, file, location, front });
        } else if depth < MAX_DEPTH {
            let wanted =
                names.iter().rev().filter(|name| !name.to_string_lossy().starts_with('.') && *name != "node_modules");
            pending.extend(
                wanted.map(|name| folder.join(name)).filter(|path| path.is_dir()).map(|path| (path, depth + 1)),
            );
        }
        visited.push(actual);
    }
    skill_folder
}
