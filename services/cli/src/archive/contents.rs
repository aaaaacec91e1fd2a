//! What belongs in a backup, and under which name.

use std::path::{Path, PathBuf};

use bus::names::{BROWSER, CLI, CORE, MEMORY, SCHEDULER};
use config::{Config, Home};

use super::{
    links::Links,
    moved::{self, Moved},
    scratch, series,
};
use crate::provision::{ENABLED_FILE, JOIN_FILE, nats};

/// In the archive, and so in a restored home: what the config named elsewhere.
const OUTSIDE: &str = "outside";

pub(super) struct Contents {
    root: PathBuf,
    /// What the config names, wherever it is. Files come before folders, and a folder before those inside it.
    pub(super) named: Vec<Named>,
    pub(super) moved: Vec<Moved>,
    pub(super) links: Links,
    /// Each as it was given and with its links resolved.
    excluded: Vec<PathBuf>,
    /// What the product uses and this backup cannot reach.
    pub(super) problems: Vec<String>,
    /// The same, where nothing of the user's is lost.
    pub(super) notes: Vec<String>,
}

pub(super) struct Named {
    pub(super) path: PathBuf,
    /// In the archive.
    pub(super) name: PathBuf,
}

impl Contents {
    /// `except` are the archive's own paths, in case it is written into what it holds.
    pub(super) fn of(home: &Home, except: &[PathBuf]) -> Self {
        let loaded = config::load_or_last_good(home);
        let config = loaded.as_ref().ok();
        let workspaces = workspaces(home, config);
        let agent_folders = config.iter().flat_map(|config| &config.settings.agents).map(|agent| agent.dir.clone());
        let mut folders: Vec<_> = workspaces.iter().cloned().chain(agent_folders).collect();
        folders.sort_by_cached_key(|path| (path.canonicalize().ok(), !path.starts_with(home.root())));
        let own_files = || vec![home.config_file(), home.env_file(), home.jobs_file()];
        let files = config.map_or_else(own_files, |config| config.files(home));

        let mut named = Vec::new();
        for path in folders.iter().chain(&files) {
            named.push(Named { name: name_for(home, path, &named), path: path.clone() });
        }
        named.rotate_left(folders.len());
        let excluded = config.iter().flat_map(|config| &config.file.backup.exclude).map(|path| home.locate(path));
        let excluded = excluded.flat_map(|path| path.canonicalize().into_iter().chain([path]));
        let mut contents = Self {
            moved: config.map(|config| moved::find(home, config, &named)).unwrap_or_default(),
            links: Links::new(home, &workspaces),
            excluded: excluded
                .chain(except.iter().cloned())
                .chain([home.state(CORE).join(workspace::UNDO_FOLDER)])
                .collect(),
            root: home.root().into(),
            named,
            problems: Vec::new(),
            notes: Vec::new(),
        };
        let states = home.root().join("state").read_dir().into_iter().flatten().flatten();
        for database in states.flat_map(|state| service::db::vanished(&state.path())) {
            contents.problems.push(format!("{}: this database has vanished; restore a backup", database.display()));
        }
        match &loaded {
            Ok(config) => contents.note_what_is_out_of_reach(home, config, &workspaces),
            Err(_) => contents.problems.push(
                "whatever the config names outside the home, because it has a mistake; run `llmagent config check`"
                    .into(),
            ),
        }
        contents
    }

    fn note_what_is_out_of_reach(&mut self, home: &Home, config: &Config, workspaces: &[PathBuf]) {
        for name in config.services().into_iter().filter(|spec| spec.remote).map(|spec| spec.name) {
            if self.is_excluded(&home.state(&name)) {
                continue;
            }
            let missing = format!("the state of {name}, which runs elsewhere");
            if [MEMORY, SCHEDULER].contains(&name.as_str()) {
                self.problems.push(format!("{missing}; copy it there, and add state/{name} to `backup.exclude`"));
            } else {
                self.notes.push(missing);
            }
        }
        for path in workspaces {
            if !path.starts_with(home.root()) && path.symlink_metadata().is_err() && !self.is_excluded(path) {
                self.problems.push(format!("{}: this workspace is not there; is its disk mounted?", path.display()));
            }
        }
    }

    /// Whether the product itself goes through a link of this name, besides those that the config names.
    pub(super) fn is_followed(&self, name: &Path) -> bool {
        let is_skill = |folder: &Path| self.root.join(folder).join("SKILL.md").exists();
        match parts(name)[..] {
            ["state" | "skills" | "agents"] | ["state" | "skills" | "agents", _] => true,
            ["state", _, _] | ["agents", _, "agent"] | ["skills", .., "SKILL.md"] => true,
            // The links inside a skill are its author's.
            ["skills", ..] => !name.ancestors().skip(1).any(is_skill) && !self.root.join(name).is_file(),
            _ => false,
        }
    }

    pub(super) fn is_excluded(&self, path: &Path) -> bool {
        let is_ours = |name: &str| series::is_archive(name) || scratch::is_temporary(name);
        self.excluded.iter().any(|excluded| path.starts_with(excluded))
            || path.file_name().and_then(|name| name.to_str()).is_some_and(is_ours)
    }
}

/// With those of agents that have left the config.
fn workspaces(home: &Home, config: Option<&Config>) -> Vec<PathBuf> {
    let entries = home.root().read_dir().into_iter().flatten().flatten();
    let is_usual = |name: &str| name == "workspace" || name.starts_with("workspace-");
    let usual = entries.filter(|entry| entry.file_name().to_str().is_some_and(is_usual)).map(|entry| entry.path());
    let configured = config.into_iter().map(|config| &config.settings).flat_map(|settings| {
        settings.agents.iter().map(|agent| &agent.workspace).chain(settings.spaces.values().flatten())
    });
    let mut all: Vec<_> = usual.chain(configured.cloned()).collect();
    all.sort();
    all.dedup();
    all
}

fn name_for(home: &Home, path: &Path, earlier: &[Named]) -> PathBuf {
    let within = |named: &Named| Some(named.name.join(path.strip_prefix(&named.path).ok()?).components().collect());
    if let Some(name) = path.strip_prefix(home.root()).ok().map(Into::into).or_else(|| earlier.iter().find_map(within))
    {
        return name;
    }
    let last = path.file_name().map_or("root".into(), |name| name.to_string_lossy());
    let mut name = Path::new(OUTSIDE).join(&*last);
    for number in 2.. {
        if home.root().join(&name).symlink_metadata().is_err() && earlier.iter().all(|other| other.name != name) {
            break;
        }
        name.set_file_name(format!("{last}-{number}"));
    }
    name
}

fn parts(name: &Path) -> Vec<&str> {
    name.iter().map(|part| part.to_str().unwrap_or_default()).collect()
}

/// Left out is what the next start makes anew, what belongs to a running process, logs, programs' caches, and
/// Chromium's own files, which hold nothing of the user's.
pub(super) fn is_kept(name: &Path) -> bool {
    match parts(name)[..] {
        ["state", BROWSER] | ["state", BROWSER, "sites.json" | "profiles"] => true,
        ["state", BROWSER, "profiles", _] | ["state", BROWSER, "profiles", _, "cookies.json"] => true,
        ["state", BROWSER, "profiles", _, "storage", ..] => true,
        ["state", nats::NAME | BROWSER | "lost+found", ..] | ["lost+found"] => false,
        ["state", CORE, "scratch", ..] => false,
        ["state", CLI, name, ..] => ["installation.json", "history"].contains(&name),
        ["state", _, JOIN_FILE | ENABLED_FILE | "lost+found"] => false,
        ["state", _, name] => ![".sqlite-wal", ".sqlite-shm", ".snapshot"].iter().any(|end| name.ends_with(end)),
        _ => true,
    }
}
