//! What one call may touch on disk.

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    fs, io,
    os::unix::fs::DirBuilderExt,
    path::{Component, Path, PathBuf},
};

use domain::{
    Settings,
    tool::{Scope, ToolError},
};
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use crate::{agent_of, history, sha256};

const INBOX: &str = "inbox";
/// What only an owner's direct chat may see.
const PERSONAL: &[&str] = &["USER.md", "MEMORY.md", "memory", INBOX];
/// These enter an owner's prompt, so a guest who could change them would act with an owner's rights.
const INSTRUCTIONS: &[&str] = &["SOUL.md", "AGENTS.md", "IDENTITY.md", "TOOLS.md", "HEARTBEAT.md", "skills", ".agents"];
/// These enter the prompt of an owner's direct chat.
const PERSONAL_ORDERS: &[&str] = &["USER.md", "MEMORY.md"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Access {
    Hidden,
    Read,
    Write,
}

/// Real paths, each with what may be done beneath it. The deepest rule decides, and of equals the last.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Rules(Vec<(PathBuf, Access)>);

impl Rules {
    pub(crate) fn set(&mut self, path: PathBuf, access: Access) {
        self.0.retain(|(other, _)| *other != path);
        let place = self.0.partition_point(|(other, _)| other.as_os_str().len() <= path.as_os_str().len());
        self.0.insert(place, (path, access));
    }

    /// Makes `path` readable, unless it is or lies in something that has a rule of its own.
    pub(crate) fn offer(&mut self, path: PathBuf) {
        if !self.0.iter().any(|(other, _)| path.starts_with(other)) {
            self.set(path, Access::Read);
        }
    }

    pub(crate) fn access(&self, path: &Path) -> Access {
        self.0.iter().rev().find(|(rule, _)| path.starts_with(rule)).map_or(Access::Hidden, |(_, access)| *access)
    }

    /// Parents come before their children.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (&Path, Access)> {
        self.0.iter().map(|(path, access)| (path.as_path(), *access))
    }

    /// Whether `path`, or something beneath it, may be written.
    pub(crate) fn writes_within(&self, path: &Path) -> bool {
        self.access(path) == Access::Write
            || self.iter().any(|(inner, it)| it == Access::Write && inner.starts_with(path))
    }

    /// Whether something beneath `folder` allows less than the folder does.
    pub(crate) fn narrows_within(&self, folder: &Path) -> bool {
        let access = self.access(folder);
        self.iter().any(|(path, inner)| inner < access && path.starts_with(folder))
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct PathRules {
    pub(crate) workspace: PathBuf,
    /// Where this conversation's received files go.
    pub(crate) inbox: PathBuf,
    /// Where they went while the person had another key.
    earlier_inboxes: Vec<PathBuf>,
    pub(crate) rules: Rules,
    /// Names in the workspace that are restricted in any spelling, whether or not they exist.
    guarded: Vec<(&'static str, Access)>,
    /// The folders with a link from which a rule was derived.
    with_links: Vec<PathBuf>,
    /// The folders whose version history is hidden.
    without_history: Vec<PathBuf>,
}

impl PathRules {
    pub(crate) fn new(
        settings: &Settings,
        scope: &Scope,
        home: &Path,
        state: &Path,
        shared_skills: &[PathBuf],
    ) -> Result<Self, ToolError> {
        let agent = agent_of(settings, scope)?;
        let named = settings.workspace(agent, &scope.space);
        let workspace =
            fs::DirBuilder::new().recursive(true).mode(0o700).create(named).and_then(|()| named.canonicalize());
        let workspace =
            workspace.map_err(|error| ToolError(format!("The workspace {} is unusable: {error}.", named.display())))?;

        let mut rules = Rules::default();
        let others = settings.agents.iter().map(|agent| &agent.workspace).chain(settings.spaces.values().flatten());
        others.flat_map(|path| real(path)).for_each(|path| rules.set(path, Access::Hidden));
        let mut secrets = vec![state.to_owned()];
        secrets.extend(["state", "agents", ".env", "config.yaml", "jobs.yaml"].map(|name| home.join(name)));
        secrets.extend(settings.agents.iter().map(|agent| agent.dir.clone()).filter(|dir| dir.is_absolute()));
        secrets.extend(settings.secret_files.iter().cloned());
        let secrets: Vec<_> = secrets.iter().flat_map(|path| real(path)).collect();
        let is_secret = |path: &PathBuf| secrets.iter().any(|secret| path.starts_with(secret));
        for path in agent.roots.iter().flat_map(|root| real(root)).chain([workspace.clone()]) {
            if !is_secret(&path) {
                rules.set(path, Access::Write);
            }
        }
        shared_skills.iter().filter(|path| !is_secret(path)).for_each(|path| rules.set(path.clone(), Access::Read));
        secrets.iter().cloned().chain(real(home)).for_each(|path| rules.set(path, Access::Hidden));
        if rules.access(&workspace) != Access::Write {
            return Err(ToolError(format!(
                "The workspace {} holds the agent's own secrets. Give it a folder of its own in config.yaml.",
                workspace.display()
            )));
        }

        let mut paths = Self { inbox: workspace.join(INBOX), workspace, rules, ..Self::default() };
        if !scope.owner {
            paths.guard(INSTRUCTIONS, Access::Read);
        }
        let only_inbox = !scope.owner && !agent.lends_tools_to_guests();
        if only_inbox {
            paths.rules = Rules::default();
        }
        if let Some(audience) = audience(scope) {
            paths.guard(PERSONAL, Access::Hidden);
            let earlier = scope.earlier_keys.iter().filter(|_| !scope.group);
            paths.earlier_inboxes = earlier.map(|key| paths.inbox.join(folder_name(key))).collect();
            paths.earlier_inboxes.retain(|folder| folder.exists());
            paths.inbox.push(audience);
            for inbox in paths.inboxes().cloned().collect::<Vec<_>>() {
                if real(&inbox).is_ok_and(|path| path == inbox) {
                    paths.rules.set(inbox, if only_inbox { Access::Read } else { Access::Write });
                }
            }
        }
        paths.hide_histories(audience(scope).is_some());
        Ok(paths)
    }

    pub(crate) fn inboxes(&self) -> impl Iterator<Item = &PathBuf> {
        std::iter::once(&self.inbox).chain(&self.earlier_inboxes)
    }

    pub(crate) fn is_received(&self, path: &Path) -> bool {
        path.starts_with(self.workspace.join(INBOX))
    }

    /// A repository may hold any file that is, or once was, beneath its folder.
    fn hide_histories(&mut self, personal_too: bool) {
        let hidden = self.rules.iter().filter(|(_, access)| *access == Access::Hidden).map(|(path, _)| path);
        let private = hidden.chain(personal_too.then_some(self.workspace.as_path()));
        let folders: BTreeSet<_> = private.flat_map(Path::ancestors).map(Path::to_owned).collect();
        for folder in folders {
            let mut stores = history::stores_of(&folder);
            if personal_too && folder == self.workspace {
                self.guarded.extend(history::NAMES.iter().map(|name| (*name, Access::Hidden)));
                stores.extend(history::copies_of(&folder, &stores));
                stores.extend(history::bare_stores_in(&folder));
            }
            if !personal_too && !folder.starts_with(&self.workspace) {
                // Another workspace may be a clone of this one, which does not make this one's history its own.
                stores.retain(|store| !real(store).is_ok_and(|store| store.starts_with(&self.workspace)));
            }
            for store in &stores {
                self.restrict(store, Access::Hidden);
            }
            self.without_history.extend((!stores.is_empty()).then_some(folder));
        }
    }

    /// Whether a repository around `folder` is hidden.
    pub(crate) fn hides_history_of(&self, folder: &Path) -> bool {
        self.without_history.iter().any(|around| folder.starts_with(around))
    }

    /// Allows no more than `access` to what `path` is or leads to.
    fn restrict(&mut self, path: &Path, access: Access) {
        let Some(target) = path.canonicalize().ok().filter(|target| *target != self.workspace) else { return };
        let now = self.rules.access(&target);
        if now > access && path.is_symlink() {
            self.with_links.extend(path.parent().and_then(|folder| folder.canonicalize().ok()));
        }
        // Also where nothing allows it yet, since a program is later offered the system's folders.
        if now > access || access == Access::Hidden {
            self.rules.set(target, access);
        }
    }

    /// No sandbox can protect a link itself, and a program that removed one would open its target to the next call.
    /// So the link's folder keeps its names, while what is in it stays as writable as it was.
    pub(crate) fn fix_links(&mut self) -> io::Result<()> {
        for folder in &self.with_links {
            if self.rules.access(folder) != Access::Write {
                continue;
            }
            for entry in fs::read_dir(folder)? {
                let path = entry?.path();
                if !path.is_symlink() && self.rules.access(&path) == Access::Write {
                    self.rules.set(path, Access::Write);
                }
            }
            self.rules.set(folder.clone(), Access::Read);
        }
        Ok(())
    }

    /// Makes read-only all that enters a prompt. Returns the names under which such a file could still be created.
    pub(crate) fn close_orders(&mut self) -> Vec<PathBuf> {
        let names = [INSTRUCTIONS, PERSONAL_ORDERS].concat();
        self.guard(&names, Access::Read);
        // A skill's folder may be a link to any other.
        let skills = ["skills", ".agents/skills"].map(|folder| fs::read_dir(self.workspace.join(folder)));
        let links = skills.into_iter().flatten().flatten().flatten().map(|entry| entry.path());
        links.filter(|path| path.is_symlink()).for_each(|path| self.restrict(&path, Access::Read));
        let spellings = names.into_iter().flat_map(crate::files::spellings).map(|name| self.workspace.join(name));
        spellings.filter(|path| path.symlink_metadata().is_err()).collect()
    }

    /// Whether what is written at this real path enters a prompt.
    pub(crate) fn is_order(&self, path: &Path) -> bool {
        let mut closed = self.clone();
        closed.close_orders();
        closed.access(path) != Access::Write
    }

    /// Restricts these names of the workspace, and whatever they link to.
    fn guard(&mut self, names: &[&'static str], access: Access) {
        self.guarded.extend(names.iter().map(|name| (*name, access)));
        let entries = fs::read_dir(&self.workspace).into_iter().flatten().flatten();
        let present = entries.filter(|entry| names.iter().any(|name| entry.file_name().eq_ignore_ascii_case(name)));
        present.for_each(|entry| self.restrict(&entry.path(), access));
    }

    /// A sandbox can protect only what exists. Empty stand-ins keep a guest's program from creating the rest.
    pub(crate) fn reserve_guarded_names(&mut self) -> io::Result<()> {
        let present =
            fs::read_dir(&self.workspace)?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
        // An empty `.git` would be a broken repository.
        for (name, access) in self.guarded.iter().filter(|(name, _)| !history::NAMES.contains(name)) {
            if present.iter().any(|other| other.eq_ignore_ascii_case(name)) {
                continue;
            }
            let path = self.workspace.join(name);
            match if name.ends_with(".md") { fs::File::create_new(&path).map(drop) } else { fs::create_dir(&path) } {
                Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
                _ => self.rules.set(path, *access),
            }
        }
        Ok(())
    }

    /// `path` must be real.
    pub(crate) fn access(&self, path: &Path) -> Access {
        let top = path.strip_prefix(&self.workspace).ok().and_then(|inside| inside.iter().next());
        let top = top.filter(|_| !self.inboxes().any(|inbox| path.starts_with(inbox)));
        let guarded = self.guarded.iter().find(|(name, _)| top.is_some_and(|top| top.eq_ignore_ascii_case(name)));
        self.rules.access(path).min(guarded.map_or(Access::Write, |(_, access)| *access))
    }

    /// The real path that the model means by `given`, if `needed` is allowed there. It need not exist.
    pub(crate) fn locate(&self, given: &str, needed: Access) -> Result<PathBuf, ToolError> {
        let user_home = given.strip_prefix("~/").zip(std::env::home_dir()).map(|(rest, home)| home.join(rest));
        let path = real(&as_on_disk(&user_home.unwrap_or_else(|| self.workspace.join(given)), needed));
        match path.as_ref().map_or(Access::Hidden, |path| self.access(path)) {
            access if access >= needed => Ok(path?),
            Access::Read => Err(ToolError(format!("{given} is read-only."))),
            _ => Err(ToolError(format!(
                "{given} is out of reach here. Use a path relative to the workspace, or in a folder of tools.fs.roots."
            ))),
        }
    }

    /// The workspace file that an invented absolute path ends with. Small models write `/home/user/notes.txt` for
    /// `notes.txt`, and do not try again. A path into the workspace's neighbours is no such slip.
    pub(crate) fn meant_by(&self, given: &str) -> Option<PathBuf> {
        let path = Path::new(given);
        if !path.is_absolute() || path.starts_with(self.workspace.parent()?) {
            return None;
        }
        let mut ends = given.match_indices('/').map(|(at, _)| &given[at + 1..]).take(16);
        ends.find_map(|end| self.locate(end, Access::Read).ok().filter(|found| found.is_file()))
    }

    /// `path` as the model should write it.
    pub(crate) fn show(&self, path: &Path) -> String {
        let shown = path.strip_prefix(&self.workspace).unwrap_or(path).to_string_lossy();
        if shown.is_empty() { ".".into() } else { shown.into() }
    }
}

/// A folder name for those who read this turn's answer. An owner's direct chat has none: it sees everything.
pub(crate) fn audience(scope: &Scope) -> Option<String> {
    (scope.group || !scope.owner)
        .then(|| folder_name(if scope.group { &scope.conversation } else { scope.filed_under() }))
}

/// Readable, and different for different keys.
pub(crate) fn folder_name(key: &str) -> String {
    let readable: String = key.chars().take(32).map(|c| if c.is_alphanumeric() { c } else { '_' }).collect();
    format!("{readable}-{}", &sha256(key.as_bytes())[..10])
}

/// One letter can be stored in two ways, and a blank in many. A name that is not there stands for one that looks the same.
fn as_on_disk(path: &Path, needed: Access) -> PathBuf {
    let looks = |name: &OsStr| match needed {
        // A write to `m2` must not replace `m²`.
        Access::Write => name.to_string_lossy().replace(char::is_whitespace, " ").nfc().collect::<String>(),
        _ => name.to_string_lossy().nfkc().collect(),
    };
    path.iter().fold(PathBuf::new(), |folder, name| {
        let exact = folder.join(name);
        let alike = || fs::read_dir(&folder).ok()?.flatten().find(|entry| looks(&entry.file_name()) == looks(name));
        exact.symlink_metadata().err().and_then(|_| alike()).map_or(exact, |entry| entry.path())
    })
}

/// `path` without links or dots, as far as it exists, and then the rest of it.
pub(crate) fn real(path: &Path) -> io::Result<PathBuf> {
    let path = std::path::absolute(path)?;
    let existing =
        path.ancestors().find_map(|start| Some((start.canonicalize().ok()?, path.strip_prefix(start).ok()?)));
    match existing {
        Some((start, rest)) if rest.components().all(|part| matches!(part, Component::Normal(_))) => {
            Ok(start.components().chain(rest.components()).collect())
        }
        _ => Err(io::ErrorKind::NotFound.into()),
    }
}
