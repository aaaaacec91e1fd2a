//! Where version control keeps the past of a folder's files.

use std::{
    fs,
    path::{Path, PathBuf},
};

use crate::files::disk;

pub(crate) const NAMES: &[&str] = &[".git", ".hg", ".jj", ".sl", ".svn", ".bzr", ".pijul", "_darcs", ".fslckout"];
const PROGRAMS: &[&str] = &["git", "hg", "jj", "sl", "svn", "bzr", "brz", "pijul", "darcs", "fossil"];
/// Files in a store whose lines name further stores, each with the folder that a relative name starts from.
const POINTERS: &[(&str, &str)] = &[
    ("commondir", ""),
    ("objects/info/alternates", "objects"),
    ("info/alternates", ""),
    ("sharedpath", ""),
    ("repo", ""),
    ("repo/store/git_target", "repo/store"),
    ("store/git_target", "store"),
];
const MAX_POINTER_BYTES: usize = 1 << 20;

pub(crate) fn is_its_program(program: &Path) -> bool {
    program.file_name().is_some_and(|name| PROGRAMS.iter().any(|known| name == *known))
}

pub(crate) fn is_store_name(path: &Path) -> bool {
    NAMES.iter().any(|name| path.ends_with(name))
}

/// The stores in `folder`, and all that they name elsewhere. They exist, and some may be links.
pub(crate) fn stores_of(folder: &Path) -> Vec<PathBuf> {
    let mut stores: Vec<_> = NAMES.iter().map(|name| folder.join(name)).filter(|store| store.exists()).collect();
    let mut followed = Vec::new();
    let mut next = 0;
    while let Some(store) = stores.get(next) {
        next += 1;
        if let Some(store) = store.canonicalize().ok().filter(|store| !followed.contains(store)) {
            stores.extend(named_by(&store, folder).into_iter().filter(|named| is_store(named)));
            followed.push(store);
        }
    }
    stores
}

/// One that is used with `--git-dir` has any name, and nothing points to it.
pub(crate) fn bare_stores_in(folder: &Path) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).filter(|path| is_git_store(path))
}

/// The worktrees of these stores of `folder`, and their clones directly in it. Each has the files and the history again.
pub(crate) fn copies_of(folder: &Path, stores: &[PathBuf]) -> Vec<PathBuf> {
    let children = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let own: Vec<_> = stores.iter().filter_map(|store| store.canonicalize().ok()).collect();
    let records = own.iter().flat_map(|store| children(&store.join("worktrees")).collect::<Vec<_>>());
    let worktrees =
        records.filter_map(|record| Some(record.join(lines(&record.join("gitdir")).first()?).parent()?.into()));
    let is_copy = |copy: &PathBuf| {
        stores_of(copy).iter().any(|store| store.canonicalize().is_ok_and(|store| own.contains(&store)))
    };
    let clones = children(folder).filter(|child| !own.is_empty() && child.join(".git").exists());
    let is_apart = |copy: &PathBuf| copy.canonicalize().is_ok_and(|copy| !folder.starts_with(copy));
    worktrees.chain(clones).filter(|copy| is_apart(copy) && is_copy(copy)).collect()
}

fn named_by(store: &Path, folder: &Path) -> Vec<PathBuf> {
    if store.is_file() {
        return lines(store)
            .iter()
            .filter_map(|line| Some(folder.join(line.strip_prefix("gitdir:")?.trim())))
            .collect();
    }
    let pointed = POINTERS.iter().flat_map(|(pointer, start)| {
        lines(&store.join(pointer)).into_iter().map(move |line| store.join(start).join(line))
    });
    // A remote on this machine has the same history.
    let remotes = lines(&store.join("config")).into_iter().filter_map(|line| {
        let (_, url) = line.split_once('=').filter(|(key, _)| matches!(key.trim(), "url" | "pushurl"))?;
        Some(folder.join(url.trim().trim_matches('"').trim_start_matches("file://")))
    });
    pointed.chain(remotes.flat_map(|remote| [remote.join(".git"), remote])).collect()
}

fn lines(file: &Path) -> Vec<String> {
    let bytes = file.canonicalize().and_then(|file| disk::read(&file, MAX_POINTER_BYTES)).unwrap_or_default();
    String::from_utf8_lossy(&bytes).lines().map(str::trim).filter(|line| !line.is_empty()).map(Into::into).collect()
}

/// A pointer to anything else hides nothing.
fn is_store(path: &Path) -> bool {
    is_git_store(path) || ["commondir", "pack", "requires", "op_store"].iter().any(|mark| path.join(mark).exists())
}

pub(crate) fn is_git_store(path: &Path) -> bool {
    ["HEAD", "objects", "refs"].iter().all(|part| path.join(part).exists())
}
