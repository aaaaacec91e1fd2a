//! Puts files and folders into the archive. What cannot be read is named, and only a failure to write is an error.

use std::{
    collections::{BTreeSet, HashMap},
    ffi::{OsStr, OsString},
    fmt::Display,
    fs::{File, Metadata},
    io::{self, Read, Write},
    os::{
        fd::AsFd,
        unix::{ffi::OsStrExt, fs::MetadataExt},
    },
    path::{Path, PathBuf},
};

use serde::Serialize;

use super::{
    contents::{self, Contents},
    database::{self, Database},
    links::{self, Found},
    scratch::Scratch,
};

/// Each level holds a descriptor.
const MAX_DEPTH: usize = 200;
const MAX_PROBLEMS: usize = 100;

#[derive(Default, Serialize)]
pub(crate) struct Packed {
    pub(crate) files: u64,
    pub(crate) databases: u64,
    pub(crate) bytes: u64,
    /// What is missing from the archive, or not sound in it, with the cause.
    pub(crate) problems: Vec<String>,
    /// What is missing and no loss.
    pub(crate) notes: Vec<String>,
}

pub(super) struct Walk<'a, W: Write> {
    archive: &'a mut tar::Builder<W>,
    contents: &'a Contents,
    scratch: &'a Scratch,
    packed: Packed,
    unlisted_problems: u64,
    /// The names that were asked for one by one.
    taken: BTreeSet<PathBuf>,
    /// Each folder's name and whether it is added, by its device and inode. One that is met again becomes a link, so a loop ends.
    folders: HashMap<(u64, u64), (PathBuf, bool)>,
}

impl<'a, W: Write> Walk<'a, W> {
    pub(super) fn new(archive: &'a mut tar::Builder<W>, contents: &'a Contents, scratch: &'a Scratch) -> Self {
        let packed = Packed { problems: contents.problems.clone(), notes: contents.notes.clone(), ..Packed::default() };
        Self {
            archive,
            contents,
            scratch,
            packed,
            unlisted_problems: 0,
            taken: BTreeSet::new(),
            folders: HashMap::new(),
        }
    }

    pub(super) fn finish(mut self) -> Packed {
        self.packed.problems.extend((self.unlisted_problems > 0).then(|| format!("{} more", self.unlisted_problems)));
        self.packed
    }

    /// Keeps a folder for the name under which it will be added, in case a link leads to it earlier.
    pub(super) fn reserve(&mut self, path: &Path, name: &Path) {
        self.folders.extend(path.metadata().map(|facts| ((facts.dev(), facts.ino()), (name.into(), false))));
    }

    /// Whatever `path` leads to, under `name`, unless that name is in the archive already.
    pub(super) fn add(&mut self, path: &Path, name: &Path) -> io::Result<()> {
        if self.taken.contains(name) || !contents::is_kept(name) {
            return Ok(());
        }
        self.follow(path, name)?;
        // A name that is taken makes a folder of each name above it.
        if path.symlink_metadata().is_ok() {
            self.taken.insert(name.into());
        }
        Ok(())
    }

    /// One that could not be copied is saved as it is, for a tool that recovers databases.
    pub(super) fn add_database(&mut self, Database { real, name, copy, .. }: Database) -> io::Result<()> {
        match copy.and_then(|copy| Ok((real.metadata()?, copy.metadata()?.len(), copy))) {
            Ok((original, size, copy)) => {
                self.packed.databases += 1;
                self.put_file(&name, &original, copy, size)?;
            }
            Err(error) => {
                self.problem(&real, format!("only its raw bytes could be tried, because: {}", error.root_cause()));
                self.follow(&real, &name)?;
                self.follow(&database::log_of(&real), &database::log_of(&name))?;
            }
        }
        self.taken.insert(name);
        Ok(())
    }

    fn follow(&mut self, path: &Path, name: &Path) -> io::Result<()> {
        if self.contents.is_excluded(path) {
            return Ok(());
        }
        match self.contents.links.resolve(path).and_then(|real| Ok((links::open_real(&real)?, real))) {
            Ok((Found::Open(file), real)) if !self.contents.is_excluded(&real) => return self.put(&file, &real, name),
            Ok(_) => {}
            Err(error) if is_gone(&error) && path.is_symlink() => {
                self.problem(path, "this link leads nowhere; is its disk mounted?");
            }
            Err(error) => self.failed(path, &error),
        }
        Ok(())
    }

    fn put(&mut self, file: &File, real: &Path, name: &Path) -> io::Result<()> {
        let failure = match file.metadata() {
            Ok(facts) if facts.is_dir() => return self.put_folder(file, &facts, real, name),
            Ok(facts) if facts.is_file() => match self.scratch.still_copy(file) {
                Ok((content, size)) => return self.put_file(name, &facts, content, size),
                Err(error) => error,
            },
            Ok(_) => return Ok(()),
            Err(error) => error,
        };
        self.failed(real, &failure);
        Ok(())
    }

    fn put_folder(&mut self, folder: &File, facts: &Metadata, real: &Path, name: &Path) -> io::Result<()> {
        let depth = name.iter().count();
        let is_above_taken = self.is_above_taken(name);
        let (first, is_added) = self.folders.entry((facts.dev(), facts.ino())).or_insert((name.into(), false));
        if first == name && std::mem::replace(is_added, true) {
            return Ok(());
        }
        if first != name && depth > 0 && !is_above_taken {
            let target: PathBuf = std::iter::repeat_n(OsStr::new(".."), depth - 1).chain(first.iter()).collect();
            return self.put_link(name, if target.as_os_str().is_empty() { ".".as_ref() } else { &target });
        }
        if depth > 0 {
            self.archive.append_data(&mut header(facts, 0), name, io::empty())?;
        }
        let too_deep = || io::Error::other(format!("it is more than {MAX_DEPTH} folders deep"));
        let entries = if depth > MAX_DEPTH { Err(too_deep()) } else { list(folder) };
        for entry in entries.inspect_err(|error| self.failed(real, error)).unwrap_or_default() {
            let (real, name) = (real.join(&entry), name.join(&entry));
            if self.taken.contains(&name) || !contents::is_kept(&name) || self.contents.is_excluded(&real) {
                continue;
            }
            match links::open_in(folder.as_fd(), &entry) {
                Ok(Found::Open(file)) => self.put(&file, &real, &name)?,
                Ok(Found::Link(_)) if self.contents.is_followed(&name) => self.follow(&real, &name)?,
                // It is a folder now, with only what the config names in it.
                Ok(Found::Link(_)) if self.is_above_taken(&name) => {}
                Ok(Found::Link(target)) => self.put_link(&name, &target)?,
                Ok(Found::Special) => {}
                Err(error) => self.failed(&real, &error),
            }
        }
        Ok(())
    }

    fn is_above_taken(&self, name: &Path) -> bool {
        self.taken.range(name.to_owned()..).next().is_some_and(|taken| taken.starts_with(name))
    }

    fn put_file(&mut self, name: &Path, facts: &Metadata, content: impl Read, size: u64) -> io::Result<()> {
        (self.packed.files, self.packed.bytes) = (self.packed.files + 1, self.packed.bytes + size);
        self.archive.append_data(&mut header(facts, size), name, content)
    }

    fn put_link(&mut self, name: &Path, target: &Path) -> io::Result<()> {
        let mut header = tar::Header::new_gnu();
        header.set_entry_type(tar::EntryType::Symlink);
        header.set_mode(0o777);
        header.set_size(0);
        header.set_mtime(chrono::Utc::now().timestamp().unsigned_abs());
        self.archive.append_link(&mut header, name, target)
    }

    fn failed(&mut self, path: &Path, error: &io::Error) {
        if !is_gone(error) {
            self.problem(path, error);
        }
    }

    fn problem(&mut self, path: &Path, cause: impl Display) {
        if self.packed.problems.len() < MAX_PROBLEMS {
            // An agent or a guest may have chosen the name.
            let path = domain::text::shorten(&path.to_string_lossy().replace(char::is_control, "?"), 500);
            self.packed.problems.push(format!("{path}: {cause}"));
        } else {
            self.unlisted_problems += 1;
        }
    }
}

/// Files come and go in a home that is in use.
fn is_gone(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::NotFound
}

fn list(folder: &File) -> io::Result<BTreeSet<OsString>> {
    let name = |entry: rustix::fs::DirEntry| OsStr::from_bytes(entry.file_name().to_bytes()).to_owned();
    let mut names =
        rustix::fs::Dir::read_from(folder)?.map(|entry| entry.map(name)).collect::<Result<BTreeSet<_>, _>>()?;
    names.retain(|name| name != "." && name != "..");
    Ok(names)
}

fn header(facts: &Metadata, size: u64) -> tar::Header {
    let mut header = tar::Header::new_gnu();
    header.set_metadata(facts);
    header.set_size(size);
    header
}
