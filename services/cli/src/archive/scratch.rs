//! Where a backup keeps the copies that it is about to pack.

use std::{
    fs::File,
    io::{self, Read, Seek},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

const PREFIX: &str = ".llmagent-unfinished-";
const MAX_BYTES_IN_MEMORY: u64 = 1 << 20;

pub(super) fn is_temporary(name: &str) -> bool {
    name.starts_with(PREFIX)
}

/// A private file that goes when it is dropped. Its name is always the same, so that a backup which was killed leaves
/// only what the next one replaces.
pub(super) fn create(folder: &Path, name: &str) -> io::Result<tempfile::NamedTempFile> {
    let create = |path: &Path| {
        let _ = std::fs::remove_file(path);
        File::options().read(true).write(true).create_new(true).mode(0o600).open(path)
    };
    tempfile::Builder::new().prefix(PREFIX).suffix(name).rand_bytes(0).make_in(folder, create)
}

pub(super) struct Scratch {
    /// In order of preference. With the archive's own among them, a home on a full disk can still be saved.
    pub(super) folders: Vec<PathBuf>,
    /// Differs between homes, which may share a folder.
    pub(super) tag: String,
}

impl Scratch {
    /// An empty file on a disk that would not be filled by `size` bytes.
    pub(super) fn with_room_for(&self, size: u64) -> io::Result<tempfile::NamedTempFile> {
        let mut failure = io::Error::other(format!("no disk has room for a copy of {} MiB", size.div_ceil(1 << 20)));
        for folder in &self.folders {
            let Ok(disk) = rustix::fs::statvfs(folder) else { continue };
            // Some file systems report no size at all.
            if disk.f_blocks == 0 || size.saturating_add(size / 4) < disk.f_bavail.saturating_mul(disk.f_frsize) {
                match create(folder, &format!("{}.copy", self.tag)) {
                    Ok(file) => return Ok(file),
                    Err(error) => failure = error,
                }
            }
        }
        Err(failure)
    }

    /// The content and its size. A file that failed or shrank after its size was written would wreck the archive.
    pub(super) fn still_copy(&self, file: &File) -> io::Result<(Box<dyn Read>, u64)> {
        let size = file.metadata()?.len();
        if size <= MAX_BYTES_IN_MEMORY {
            let mut bytes = Vec::new();
            let size = file.take(2 * MAX_BYTES_IN_MEMORY).read_to_end(&mut bytes)?;
            return Ok((Box::new(io::Cursor::new(bytes)), size as u64));
        }
        let mut copy = self.with_room_for(size)?.into_file();
        let size = io::copy(&mut file.take(size), &mut copy)?;
        copy.rewind()?;
        Ok((Box::new(copy), size))
    }
}
