//! Opens real paths without following any link, so that a path cannot be redirected after it was judged.
//!
//! `cap-std` follows a link that stays inside its folder, and here that could lead a guest to `USER.md`. The kernel's
//! `openat2` would do, but the units' `RestrictSUIDSGID` forbids that call.

use std::{
    ffi::{OsStr, OsString},
    fs::File,
    io::{self, Read, Write},
    os::{fd::OwnedFd, unix::ffi::OsStrExt},
    path::Path,
};

use rustix::{
    fs::{self, AtFlags, FileType, Mode, OFlags},
    io::Errno,
};

/// Opening a named pipe must not wait for its writer.
pub(crate) const READING: OFlags = OFlags::NOFOLLOW.union(OFlags::NONBLOCK).union(OFlags::CLOEXEC);

pub(crate) struct Entry {
    pub(crate) name: OsString,
    pub(crate) kind: FileType,
    pub(crate) size: u64,
}

pub(crate) fn folder(path: &Path, create: bool) -> io::Result<OwnedFd> {
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    path.iter().skip(1).try_fold(fs::open("/", flags, Mode::empty())?, |parent, name| {
        match fs::openat(&parent, name, flags, Mode::empty()) {
            Err(Errno::NOENT) if create => match fs::mkdirat(&parent, name, Mode::from(0o777)) {
                Ok(()) | Err(Errno::EXIST) => Ok(fs::openat(&parent, name, flags, Mode::empty())?),
                Err(error) => Err(error.into()),
            },
            opened => Ok(opened?),
        }
    })
}

fn parent(path: &Path, create: bool) -> io::Result<(OwnedFd, &OsStr)> {
    let (above, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::IsADirectory)?;
    Ok((folder(above, create)?, name))
}

pub(crate) fn read(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let (parent, name) = parent(path, false)?;
    read_all(fs::openat(parent, name, READING, Mode::empty())?.into(), limit)
}

pub(crate) fn read_all(file: File, limit: usize) -> io::Result<Vec<u8>> {
    let facts = file.metadata()?;
    if !facts.is_file() {
        return Err(io::Error::other(if facts.is_dir() { "it is a folder" } else { "it is not a regular file" }));
    }
    if facts.len() > limit as u64 {
        let cause = format!("it has {}, and the limit is {}", size(facts.len()), size(limit as u64));
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, cause));
    }
    let mut bytes = Vec::with_capacity(facts.len() as usize + 1);
    file.take(limit as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Replaces the file whole or not at all, and keeps its mode.
pub(crate) fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    replace(path, bytes, None)
}

pub(crate) fn write_with_mode(path: &Path, bytes: &[u8], mode: u32) -> io::Result<()> {
    replace(path, bytes, Some(mode))
}

/// A folder must be empty.
pub(crate) fn remove(path: &Path, is_folder: bool) -> io::Result<()> {
    let (parent, name) = parent(path, false)?;
    Ok(fs::unlinkat(parent, name, if is_folder { AtFlags::REMOVEDIR } else { AtFlags::empty() })?)
}

pub(crate) fn link(path: &Path, target: &Path) -> io::Result<()> {
    let (parent, name) = parent(path, true)?;
    Ok(fs::symlinkat(target, parent, name)?)
}

fn replace(path: &Path, bytes: &[u8], mode: Option<u32>) -> io::Result<()> {
    let (parent, name) = parent(path, true)?;
    let old = fs::statat(&parent, name, AtFlags::SYMLINK_NOFOLLOW).ok().map(|old| old.st_mode);
    match old.map(FileType::from_raw_mode) {
        Some(FileType::Directory) => return Err(io::Error::other("it is a folder")),
        Some(FileType::RegularFile) | None => {}
        Some(_) => return Err(io::Error::other("it is not a regular file")),
    }
    let draft = format!(".llmagent-{:016x}", fastrand::u64(..));
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    let mut file = File::from(fs::openat(&parent, &draft, flags, Mode::from(0o666))?);
    let mut publish = || {
        if let Some(mode) = mode.or(old) {
            fs::fchmod(&file, Mode::from(mode & 0o777))?;
        }
        file.write_all(bytes)?;
        file.sync_data()?;
        io::Result::Ok(fs::renameat(&parent, &draft, &parent, name)?)
    };
    publish().inspect_err(|_| fs::unlinkat(&parent, &draft, AtFlags::empty()).unwrap_or_default())
}

/// Sorted by name.
pub(crate) fn list(path: &Path) -> io::Result<Vec<Entry>> {
    let folder = fs::openat(folder(path, false)?, ".", READING | OFlags::DIRECTORY, Mode::empty())?;
    let mut entries = Vec::new();
    for entry in fs::Dir::read_from(&folder)? {
        let name = OsStr::from_bytes(entry?.file_name().to_bytes()).to_owned();
        if name != "."
            && name != ".."
            && let Ok(facts) = fs::statat(&folder, &name, AtFlags::SYMLINK_NOFOLLOW)
        {
            entries.push(Entry { name, kind: FileType::from_raw_mode(facts.st_mode), size: facts.st_size as u64 });
        }
    }
    entries.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(entries)
}

pub(crate) fn size(bytes: u64) -> String {
    match bytes {
        ..1024 => format!("{bytes} B"),
        1024..1_048_576 => format!("{} KiB", bytes.div_ceil(1024)),
        _ => format!("{:.1} MiB", bytes as f64 / 1_048_576.0),
    }
}
