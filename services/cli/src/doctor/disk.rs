//! Whether the services can write where they must: room, and rights.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::Metadata,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use config::{Config, Home};
use rustix::{fs::Access, io::Errno, process::geteuid};

use super::{Finding, files::children};

const CHECK: &str = "disk";
/// With less, a commit or a small file may fail.
const FULL_BYTES: u64 = 4 << 20;
/// A few files of the largest size, each of which is copied on its way.
const LOW_BYTES: u64 = 256 << 20;
const LEAST_FILES: u64 = 32;

pub(super) fn examine(home: &Home, config: Option<&Config>) -> Vec<Finding> {
    let state = home.root().join("state");
    let mut folders = children(&state);
    folders.retain(|folder| folder.is_dir());
    folders.insert(0, state.clone());
    let workspaces = config.iter().flat_map(|config| {
        let settings = &config.settings;
        settings.agents.iter().map(|agent| &agent.workspace).chain(settings.spaces.values().flatten())
    });
    let workspaces: BTreeSet<_> = workspaces.cloned().collect();

    let mut findings = Vec::new();
    let mut disks = BTreeMap::new();
    for folder in folders.iter().chain(&workspaces).filter_map(|folder| nearest(folder)) {
        folder.metadata().map(|facts| disks.entry(facts.dev()).or_insert(folder)).ok();
    }
    findings.extend(disks.into_values().filter_map(room));
    let links = children(&state).into_iter().chain([state]).filter(|path| path.is_symlink() && !path.exists());
    findings.extend(links.map(|link| {
        Finding::error(CHECK, format!("{} is a link to nothing", link.display()), "mount its disk, or correct the link")
    }));

    let Ok(user) = home.root().metadata() else { return findings };
    let remedy = |path: &Path| {
        format!("`chown -R {} {1} && chmod -R u+rwX {1}`, on a writable disk", user.uid(), path.display())
    };
    let closed = |path: &Path| format!("llmagent cannot write {}", path.display());
    let rewritten = |file: &PathBuf| {
        file.extension().and_then(|it| it.to_str()).is_some_and(|it| it.starts_with("sqlite") || it == "lock")
    };
    for folder in &folders {
        let files = children(folder).into_iter().filter(rewritten);
        let first = nearest(folder).map(PathBuf::from).into_iter().chain(files).find(|path| !may_write(&user, path));
        findings.extend(first.map(|path| Finding::error(CHECK, closed(&path), remedy(&path))));
    }
    for workspace in &workspaces {
        let Some(folder) = nearest(workspace).filter(|folder| !may_write(&user, folder)) else { continue };
        // One that exists can still be read. One that cannot be created stops the start.
        let level = if folder == workspace { Finding::warning } else { Finding::error };
        findings.push(level(CHECK, closed(workspace), remedy(workspace)));
    }
    let backups = config.map(|it| &it.file.backup).filter(|it| it.every.is_some()).map(|it| it.folder(home));
    let is_closed = |to: &PathBuf| nearest(to).is_some_and(|folder| !folder.is_dir() || !may_write(&user, folder));
    findings.extend(backups.filter(is_closed).map(|to| Finding::error(CHECK, closed(&to), "correct `backup.to`")));
    findings
}

/// The folder itself, or the one in which it would be created.
fn nearest(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|folder| folder.exists())
}

fn room(folder: &Path) -> Option<Finding> {
    // Some file systems report no size, or no number of files.
    let disk = rustix::fs::statvfs(folder).ok().filter(|disk| disk.f_blocks > 0)?;
    let free = disk.f_bavail.saturating_mul(disk.f_frsize);
    let said = |state: &str| format!("the disk of {} is {state}", folder.display());
    let remedy = "make room there; leave the databases in state/ alone";
    match free {
        _ if disk.f_files > 0 && disk.f_favail < LEAST_FILES => {
            Some(Finding::error(CHECK, said("full: it has room for no more files"), remedy))
        }
        ..FULL_BYTES => Some(Finding::error(CHECK, said(&format!("full: {} KiB are free", free >> 10)), remedy)),
        FULL_BYTES..LOW_BYTES => {
            Some(Finding::warning(CHECK, said(&format!("nearly full: {} MiB are free", free >> 20)), remedy))
        }
        _ => None,
    }
}

/// The services run as the owner of the `home`. Somebody else, such as root after `sudo`, can judge only by the mode.
fn may_write(home: &Metadata, path: &Path) -> bool {
    let ours = rustix::fs::access(path, Access::READ_OK | Access::WRITE_OK);
    if home.uid() == 0 || home.uid() == geteuid().as_raw() {
        return matches!(ours, Ok(()) | Err(Errno::NOENT));
    }
    let allows = |file: Metadata| {
        let shift = [(file.uid() == home.uid(), 6), (file.gid() == home.gid(), 3)].into_iter().find(|(is, _)| *is);
        (file.mode() >> shift.map_or(0, |(_, shift)| shift)) & 0o6 == 0o6
    };
    ours != Err(Errno::ROFS) && path.metadata().map_or(true, allows)
}
