//! Reads an archive into an empty home: all of it, or nothing.

use std::{
    cell::Cell,
    fs,
    io::{self, Read},
    path::Path,
};

use anyhow::{Context, bail, ensure};
use bus::names::CLI;
use config::Home;
use flate2::read::GzDecoder;
use walkdir::{DirEntry, WalkDir};

use super::{FORMAT, MANIFEST, Manifest, moved, series};
use crate::supervisor::log_files::LogFiles;

const STAGE: &str = ".restoring";
const MAX_MANIFEST_BYTES: u64 = 64 << 10;
/// Of what lies between two files' contents. The tar reader holds a name in memory, however long it is.
const MAX_HEADER_BYTES: u64 = 1 << 20;

pub(crate) struct Restored {
    pub(crate) taken: domain::Time,
    /// What became of the paths in the config.
    pub(crate) notes: Vec<String>,
}

/// The caller holds the home's lock.
pub(crate) fn unpack(home: &Home, input: impl Read) -> anyhow::Result<Restored> {
    let stage = home.root().join(STAGE);
    // Left by a restore that was killed, if it is there at all.
    let _ = fs::remove_dir_all(&stage);
    let is_content = |entry: &DirEntry| !entry.file_type().is_dir() && !may_stay(home, entry.path());
    // A link to an empty folder is a place that was made ready, such as `state` on another disk.
    if let Some(entry) =
        WalkDir::new(home.root()).follow_links(true).min_depth(1).into_iter().flatten().find(is_content)
    {
        bail!("the home is not empty: it has {}; move it aside, or set LLMAGENT_HOME", entry.path().display());
    }
    crate::provision::create_folder(&stage)?;
    let outcome = extract(input, &stage).and_then(|manifest| {
        let notes = moved::repoint(home, &stage, &manifest.moved);
        move_into(&stage, home.root()).context("the home is incomplete; empty it and restore again")?;
        Ok(Restored { taken: manifest.taken, notes })
    });
    // Only leftovers are in it.
    let _ = fs::remove_dir_all(&stage);
    rustix::fs::syncfs(fs::File::open(home.root())?)?;
    outcome
}

/// Locks, the log and the home's own backups are in no archive, so none of them would be replaced.
fn may_stay(home: &Home, path: &Path) -> bool {
    path.starts_with(home.state(CLI)) && path.extension().is_some_and(|it| it == "lock")
        || LogFiles::of(home).paths().iter().any(|log| log == path)
        || path.file_name().and_then(|name| name.to_str()).is_some_and(series::is_archive)
}

fn extract(input: impl Read, stage: &Path) -> anyhow::Result<Manifest> {
    let allowance = Cell::new(MAX_HEADER_BYTES);
    let mut archive = tar::Archive::new(Rationed { source: GzDecoder::new(input), allowance: &allowance });
    let mut entries = archive.entries()?;
    let first = entries.next().and_then(Result::ok).filter(|entry| *entry.path_bytes() == *MANIFEST.as_bytes());
    let manifest = first.and_then(|entry| serde_json::from_reader::<_, Manifest>(entry.take(MAX_MANIFEST_BYTES)).ok());
    let manifest = manifest.context("it is not a file that `llmagent backup` wrote")?;
    ensure!(manifest.format <= FORMAT, "it is from llmagent {}, which is newer; upgrade first", manifest.version);

    let failed = "nothing was restored, because it is damaged or the disk is full";
    let mut folders = Vec::new();
    for entry in entries {
        let mut entry = entry.context(failed)?;
        if entry.header().entry_type().is_dir() {
            folders.push(entry);
        } else {
            ensure_room(stage, &entry)?;
            allowance.set(entry.size());
            ensure!(entry.unpack_in(stage).context(failed)?, "it names a path outside the home");
        }
        allowance.set(MAX_HEADER_BYTES);
    }
    // Last, and the deepest first, because a folder may be read-only.
    folders.sort_by(|a, b| b.path_bytes().cmp(&a.path_bytes()));
    for mut folder in folders {
        ensure!(folder.unpack_in(stage).context(failed)?, "it names a path outside the home");
    }
    // The checksum is at the very end.
    io::copy(&mut archive.into_inner(), &mut io::sink()).context(failed)?;
    Ok(manifest)
}

fn ensure_room(stage: &Path, entry: &tar::Entry<impl Read>) -> anyhow::Result<()> {
    let disk = rustix::fs::statvfs(stage)?;
    // Some file systems report no size at all.
    ensure!(
        disk.f_blocks == 0 || entry.size() <= disk.f_bfree.saturating_mul(disk.f_frsize),
        "nothing was restored, because {} takes {} MiB, which is more than the disk has free; make room",
        domain::text::shorten(&String::from_utf8_lossy(&entry.path_bytes()), 200),
        entry.size().div_ceil(1 << 20)
    );
    Ok(())
}

/// Fails once it has read its allowance, which its owner renews while the tar reader holds it.
struct Rationed<'a, R> {
    source: R,
    allowance: &'a Cell<u64>,
}

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let size = self.source.read(buffer)?;
        let excess = || io::Error::other(format!("a header or the padding is over {} MiB", MAX_HEADER_BYTES >> 20));
        self.allowance.set(self.allowance.get().checked_sub(size as u64).ok_or_else(excess)?);
        Ok(size)
    }
}

/// Under compose the home's folders exist already, and are volumes of their own.
fn move_into(from: &Path, to: &Path) -> io::Result<()> {
    let mut entries = fs::read_dir(from)?.collect::<io::Result<Vec<_>>>()?;
    // A home does not start without its config, so an interrupted restore cannot pass for a whole one.
    entries.sort_by_key(|entry| entry.file_name() == "config.yaml");
    for entry in entries {
        let source = entry.path();
        let target = to.join(entry.file_name());
        let kind = entry.file_type()?;
        if fs::rename(&source, &target).is_ok() {
            continue;
        }
        if kind.is_dir() {
            fs::create_dir_all(&target)?;
            move_into(&source, &target)?;
        } else if kind.is_symlink() {
            std::os::unix::fs::symlink(fs::read_link(&source)?, &target)?;
        } else {
            fs::copy(&source, &target)?;
            fs::File::open(&target)?.sync_all()?;
        }
    }
    Ok(())
}
