//! The rules as mounts in new namespaces.

use std::{collections::BTreeSet, io, path::Path, process::Command};

use super::{Launch, Network, system};
use crate::paths::Access;

/// Ends with the program; its arguments go after it.
pub(super) fn command(launch: &Launch) -> io::Result<Command> {
    // Only the system's own copy: one in a folder of the user's could have been put there by a program.
    let places = ["/usr/bin/bwrap", "/usr/local/bin/bwrap", "/run/current-system/sw/bin/bwrap"].map(Path::new);
    let in_store = || {
        let on_path = launch.environment.get("PATH").into_iter().flat_map(std::env::split_paths);
        on_path.flat_map(|folder| folder.join("bwrap").canonicalize()).find(|path| path.starts_with("/nix/store"))
    };
    let program = places.into_iter().find(|path| path.exists()).map(Path::to_owned).or_else(in_store);
    let mut command = Command::new(program.ok_or_else(|| io::Error::other("bubblewrap is not installed"))?);
    command.args(["--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]);
    command.args(matches!(launch.network, Network::Open).then_some("--share-net"));
    command.args(["--proc", "/proc", "--dev", "/dev"]);
    // On the disk, since what lies in a tmpfs would be memory that no cap counts.
    if let Some(folder) = &launch.temporary {
        command.arg("--bind").arg(folder).arg("/tmp");
    }

    let rules = &launch.rules;
    let around = |path: &Path| path.parent().map_or(Access::Hidden, |parent| rules.access(parent));
    let mut pinned = BTreeSet::new();
    let mut masks = Vec::new();
    for (path, access) in rules.iter().filter(|(path, access)| *access != around(path) && path.exists()) {
        // A mount point cannot be renamed. Otherwise a program could move a hidden folder out from under its rule.
        let above = path.ancestors().skip(1).take_while(|folder| around(folder) == Access::Write);
        for folder in above.filter(|folder| rules.access(folder) == Access::Write).collect::<Vec<_>>().into_iter().rev()
        {
            if pinned.insert(folder) {
                command.arg("--bind").args([folder, folder]);
            }
        }
        match access {
            Access::Write => command.arg("--bind").args([path, path]),
            Access::Read => command.arg("--ro-bind").args([path, path]),
            Access::Hidden if path.is_dir() => {
                masks.push(path);
                command.arg("--tmpfs").arg(path)
            }
            Access::Hidden => command.args(["--ro-bind", "/dev/null"]).arg(path),
        };
    }
    // The rules name real paths, and programs use the usual ones, such as `/bin` for `/usr/bin`.
    let mut links: Vec<std::path::PathBuf> = Vec::new();
    for usual in system::system_paths().chain(system::search_folders()).chain([launch.program.clone()]) {
        if let Ok(target) = usual.canonicalize()
            && target != usual
            && rules.access(&target) != Access::Hidden
            && around(&usual) == Access::Hidden
            && !links.iter().any(|link| usual.starts_with(link))
        {
            command.arg("--symlink").args([&target, &usual]);
            links.push(usual);
        }
    }
    // Writing to a place that is not real must fail, rather than seem to work and vanish.
    for folder in masks.into_iter().chain([Path::new("/")]) {
        command.arg("--remount-ro").arg(folder);
    }
    command.arg("--chdir").arg(&launch.folder).arg("--").arg(&launch.program);
    Ok(command)
}
