//! Writes the archive, while the services may be at work.

use std::{
    fs::File,
    io::{self, Seek, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, bail};
use bus::names::{BROWSER, CLI, CORE};
use config::Home;
use flate2::{Compression, write::GzEncoder};
use serde::Serialize;
use sqlx::{ConnectOptions, Connection, sqlite::SqliteConnectOptions};
use walkdir::{DirEntry, WalkDir};

use super::{FORMAT, MANIFEST, Manifest};
use crate::provision::{self, ENABLED_FILE, JOIN_FILE, nats};

#[derive(Default, Serialize)]
pub(crate) struct Packed {
    pub(crate) files: u64,
    pub(crate) databases: u64,
    pub(crate) bytes: u64,
}

/// `except` are the archive's own paths, in case it is written into the home.
pub(crate) async fn pack(home: &Home, output: impl Write, except: &[PathBuf]) -> anyhow::Result<Packed> {
    let root = home.root().canonicalize()?;
    let _alone = provision::wait_for_lock(home, "backup.lock").await?;
    // One place, so that a backup that was killed leaves only what the next one replaces.
    let scratch = home.state(CLI).join("backup.scratch");
    let mut entries = Vec::new();
    let is_wanted = |entry: &DirEntry| {
        entry.path().strip_prefix(&root).is_ok_and(is_kept) && !except.iter().any(|path| path == entry.path())
    };
    for entry in WalkDir::new(&root).min_depth(1).sort_by_file_name().into_iter().filter_entry(is_wanted) {
        match entry {
            Err(error) if error.io_error().is_some_and(is_gone) => {}
            entry => entries.push(entry?),
        }
    }
    // The databases are copied within moments of each other, and the core's last: it then knows of every event and
    // message that the others have seen.
    let (mut databases, files): (Vec<_>, Vec<_>) = entries.into_iter().partition(|entry| is_database(entry, &root));
    databases.sort_by_key(|entry| entry.path().starts_with(root.join("state").join(CORE)));
    let mut copies = Vec::new();
    for database in &databases {
        let copy = snapshot(database.path(), &scratch).await;
        copies.push(copy.with_context(|| format!("cannot copy {}", database.path().display()))?);
    }

    let mut archive = tar::Builder::new(GzEncoder::new(output, Compression::fast()));
    archive.follow_symlinks(false);
    append_manifest(&mut archive)?;
    let mut packed = Packed { databases: copies.len() as u64, ..Packed::default() };
    let databases = databases.iter().zip(copies.into_iter().map(Some));
    for (entry, copy) in files.iter().map(|entry| (entry, None)).chain(databases) {
        match append(&mut archive, entry, entry.path().strip_prefix(&root)?, copy, &home.state(CLI)) {
            Ok(Some(size)) => (packed.files, packed.bytes) = (packed.files + 1, packed.bytes + size),
            Ok(None) => {}
            Err(error) if is_gone(&error) => {}
            Err(error) => bail!("cannot back up {}: {error}", entry.path().display()),
        }
    }
    archive.into_inner()?.finish()?.flush()?;
    Ok(packed)
}

/// Left out is what the next start makes anew, what belongs to a running process, programs' caches, and Chromium's profile, of which
/// no sound copy can be taken while it runs.
fn is_kept(relative: &Path) -> bool {
    let parts: Vec<_> = relative.iter().map(|part| part.to_str().unwrap_or_default()).collect();
    match parts[..] {
        ["state", nats::NAME | BROWSER, ..] => false,
        ["state", CORE, "scratch", ..] => false,
        ["state", CLI, name, ..] => ["installation.json", "history"].contains(&name),
        ["state", _, JOIN_FILE | ENABLED_FILE] => false,
        ["state", _, name] => ![".sqlite-wal", ".sqlite-shm", ".snapshot"].iter().any(|end| name.ends_with(end)),
        _ => true,
    }
}

fn is_database(entry: &DirEntry, root: &Path) -> bool {
    let is_state = entry.depth() == 3 && entry.path().starts_with(root.join("state"));
    is_state && entry.file_type().is_file() && entry.path().extension().is_some_and(|it| it == "sqlite")
}

/// Files come and go in a home that is in use.
fn is_gone(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::NotFound
}

/// The database as of one instant, in a file that no longer has a name. Its service is not held up.
async fn snapshot(database: &Path, scratch: &Path) -> anyhow::Result<File> {
    // Left by a backup that was killed, if it is there at all.
    let _ = std::fs::remove_file(scratch);
    let mut connection = SqliteConnectOptions::new().filename(database).connect().await?;
    let copied = sqlx::query("VACUUM INTO ?").bind(scratch.to_string_lossy()).execute(&mut connection).await;
    let copy = File::open(scratch);
    let removed = std::fs::remove_file(scratch);
    connection.close().await?;
    copied?;
    Ok(removed.and(copy)?)
}

fn append_manifest(archive: &mut tar::Builder<impl Write>) -> io::Result<()> {
    let manifest = Manifest { format: FORMAT, version: env!("CARGO_PKG_VERSION").into(), taken: chrono::Utc::now() };
    let text = serde_json::to_vec(&manifest)?;
    let mut header = tar::Header::new_gnu();
    header.set_size(text.len() as u64);
    header.set_mode(0o600);
    header.set_mtime(manifest.taken.timestamp().unsigned_abs());
    archive.append_data(&mut header, MANIFEST, text.as_slice())
}

/// Returns a regular file's size.
fn append(
    archive: &mut tar::Builder<impl Write>,
    entry: &DirEntry,
    name: &Path,
    copy: Option<File>,
    scratch: &Path,
) -> io::Result<Option<u64>> {
    let kind = entry.file_type();
    if kind.is_dir() || kind.is_symlink() {
        archive.append_path_with_name(entry.path(), name)?;
    }
    // A socket or a pipe has no content.
    if !kind.is_file() {
        return Ok(None);
    }
    let mut header = tar::Header::new_gnu();
    header.set_metadata(&entry.metadata()?);
    let content = copy.map_or_else(|| still_copy(entry.path(), scratch), Ok)?;
    let size = content.metadata()?.len();
    header.set_size(size);
    archive.append_data(&mut header, name, content).map(|()| Some(size))
}

/// A file that grew or shrank after its size was written would wreck the rest of the archive.
fn still_copy(path: &Path, scratch: &Path) -> io::Result<File> {
    let mut copy = tempfile::tempfile_in(scratch)?;
    io::copy(&mut File::open(path)?, &mut copy)?;
    copy.rewind().map(|()| copy)
}
