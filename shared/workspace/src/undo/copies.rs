//! The state of one path, and the copies from which a file is put back.

use std::{
    collections::HashSet,
    ffi::OsString,
    fs, io,
    os::unix::{
        ffi::{OsStrExt, OsStringExt},
        fs::MetadataExt,
    },
    path::{Path, PathBuf},
};

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};
use serde::{Deserialize, Serialize};

use crate::{files::disk, sha256};

const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');

/// A path that JSON can hold, whatever its bytes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub(super) struct Name(pub(super) PathBuf);

impl From<String> for Name {
    fn from(text: String) -> Self {
        Self(OsString::from_vec(percent_decode_str(&text).collect()).into())
    }
}

impl From<Name> for String {
    fn from(name: Name) -> Self {
        percent_encode(name.0.as_os_str().as_bytes(), ESCAPED).to_string()
    }
}

/// Differs after any change of a file.
pub(super) type Stamp = (u64, u64, i64, i64);

pub(super) fn stamp(facts: &fs::Metadata) -> Stamp {
    (facts.ino(), facts.len(), facts.ctime(), facts.ctime_nsec())
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum State {
    File {
        hash: String,
        mode: u32,
        size: u64,
    },
    /// A file of which there is no copy.
    Uncopied(Stamp),
    Link(Name),
    Folder,
    /// A repository's store, with the stamp of its log.
    History(Option<Stamp>),
    /// A folder that a tool fills and can fill again.
    Cache,
}

impl State {
    pub(super) fn copy(&self) -> Option<(&str, u64)> {
        if let Self::File { hash, size, .. } = self { Some((hash, *size)) } else { None }
    }
}

/// Files by the hash of their content.
pub(super) struct Copies(pub(super) PathBuf);

impl Copies {
    /// None: there is nothing, or only something like a pipe. A file of up to `limit` bytes is copied.
    pub(super) fn take_state(&self, path: &Path, limit: u64) -> Option<State> {
        let facts = path.symlink_metadata().ok()?;
        if facts.is_dir() {
            return Some(State::Folder);
        }
        if facts.is_symlink() {
            return Some(State::Link(Name(path.read_link().ok()?)));
        }
        let copied = || {
            let bytes = disk::read(path, limit as usize)?;
            io::Result::Ok(State::File {
                hash: self.keep(&bytes)?,
                mode: facts.mode() & 0o777,
                size: bytes.len() as u64,
            })
        };
        facts.is_file().then(|| copied().unwrap_or(State::Uncopied(stamp(&facts))))
    }

    /// Not synced, since a whole workspace passes here. [`Self::read`] notices one that a power cut has damaged.
    fn keep(&self, bytes: &[u8]) -> io::Result<String> {
        let hash = sha256(bytes);
        let file = self.0.join(&hash);
        if file.metadata().map_or(true, |facts| facts.len() != bytes.len() as u64) {
            fs::create_dir_all(&self.0)?;
            fs::write(&file, bytes)?;
        }
        Ok(hash)
    }

    pub(super) fn read(&self, hash: &str) -> io::Result<Vec<u8>> {
        let bytes = fs::read(self.0.join(hash))?;
        if sha256(&bytes) == hash { Ok(bytes) } else { Err(io::Error::other("its copy is damaged")) }
    }

    pub(super) fn keep_only(&self, wanted: &HashSet<String>) {
        for entry in fs::read_dir(&self.0).into_iter().flatten().flatten() {
            if entry.file_name().to_str().is_none_or(|hash| !wanted.contains(hash)) {
                fs::remove_file(entry.path()).ok();
            }
        }
    }
}
