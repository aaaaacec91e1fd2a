//! Opens what a backup reads, following only the links that the owner made.

use std::{
    ffi::OsStr,
    fs::File,
    io,
    os::{
        fd::{AsFd, BorrowedFd},
        unix::ffi::OsStrExt,
    },
    path::{Component, Path, PathBuf},
};

use config::Home;
use rustix::fs::{AtFlags, CWD, FileType, Mode, OFlags, openat, readlinkat, statat};

/// As in the kernel.
const MAX_LINKS: u32 = 40;

pub(super) struct Links {
    /// Real paths. An agent, and so a guest, may have made any link in them.
    workspaces: Vec<PathBuf>,
}

pub(super) enum Found {
    /// A file or a folder.
    Open(File),
    Link(PathBuf),
    /// A socket, a pipe or a device, which has no content.
    Special,
}

impl Links {
    pub(super) fn new(home: &Home, workspaces: &[PathBuf]) -> Self {
        let root = home.root().canonicalize().unwrap_or_default();
        let real = workspaces.iter().filter_map(|path| path.canonicalize().ok());
        // The home is closed to agents even inside a workspace.
        Self { workspaces: real.filter(|workspace| !root.starts_with(workspace)).collect() }
    }

    /// Like `canonicalize`, but it refuses a link that lies in a workspace.
    pub(super) fn resolve(&self, path: &Path) -> io::Result<PathBuf> {
        self.resolve_from("/".into(), path, &mut 0)
    }

    fn resolve_from(&self, mut real: PathBuf, path: &Path, followed: &mut u32) -> io::Result<PathBuf> {
        for part in path.components() {
            let next = real.join(part);
            match part {
                Component::CurDir => {}
                Component::ParentDir => drop(real.pop()),
                _ if !next.symlink_metadata()?.is_symlink() => real = next,
                _ if self.workspaces.iter().any(|workspace| real.starts_with(workspace)) => {
                    let why = "is a link in a workspace, which an agent may have made; name its target instead";
                    return Err(io::Error::other(format!("{} {why}", next.display())));
                }
                _ if *followed >= MAX_LINKS => return Err(rustix::io::Errno::LOOP.into()),
                _ => {
                    *followed += 1;
                    real = self.resolve_from(real, &next.read_link()?, followed)?;
                }
            }
        }
        Ok(real)
    }
}

/// Follows no link, not even one that has taken a folder's place since the path was resolved.
pub(super) fn open_real(real: &Path) -> io::Result<Found> {
    let passing = OFlags::PATH | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let mut folder = openat(CWD, "/", passing, Mode::empty())?;
    for part in real.parent().into_iter().flatten() {
        folder = openat(&folder, part, passing, Mode::empty())?;
    }
    open_in(folder.as_fd(), real.file_name().unwrap_or(".".as_ref()))
}

pub(super) fn open_in(folder: BorrowedFd, name: &OsStr) -> io::Result<Found> {
    Ok(match FileType::from_raw_mode(statat(folder, name, AtFlags::SYMLINK_NOFOLLOW)?.st_mode) {
        FileType::Symlink => Found::Link(OsStr::from_bytes(readlinkat(folder, name, [])?.as_bytes()).into()),
        FileType::RegularFile | FileType::Directory => {
            // By now it may be a link or a pipe.
            let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
            Found::Open(openat(folder, name, flags, Mode::empty())?.into())
        }
        _ => Found::Special,
    })
}
