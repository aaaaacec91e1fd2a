//! A service's small files, and the room for them.

use std::{
    io::{self, Write},
    os::unix::fs::OpenOptionsExt as _,
    path::Path,
};

use atomic_write_file::{AtomicWriteFile, unix::OpenOptionsExt as _};

/// Replaces a file in one step that survives a power cut. Only its owner may read it.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = AtomicWriteFile::options().preserve_mode(false).mode(0o600).open(path)?;
    file.write_all(bytes)?;
    file.commit()
}

/// In bytes, as a process that is not root finds it.
#[derive(Clone, Copy, Debug)]
pub struct Room {
    pub free: u64,
    total: u64,
}

impl Room {
    /// Under 512 MiB, or a tenth of a small disk.
    pub fn is_low(&self) -> bool {
        self.free < (self.total / 10).min(512 << 20)
    }
}

/// A disk that has run out of inodes has no room, however many bytes are left.
pub fn room_on_disk(path: &Path) -> io::Result<Room> {
    let disk = rustix::fs::statvfs(path)?;
    let has_inodes = disk.f_files == 0 || disk.f_favail > 0;
    let free = if has_inodes { disk.f_bavail.saturating_mul(disk.f_frsize) } else { 0 };
    Ok(Room { free, total: disk.f_blocks.saturating_mul(disk.f_frsize) })
}
