//! What a launcher watches for the guard: which files with outside text the program opens, and which names it creates.

use std::{
    collections::{BTreeSet, HashMap},
    fs, io,
    mem::MaybeUninit,
    os::fd::OwnedFd,
    path::PathBuf,
};

use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use serde::{Deserialize, Serialize};

/// With more, all count as opened.
const MAX_WATCHES: usize = 8000;
const SET_ASIDE: &str = "refused";

/// A file or a folder that holds outside text.
#[derive(Serialize, Deserialize)]
pub(crate) struct Watched {
    pub(crate) path: PathBuf,
    /// Once it is opened, the program has only the trusted hosts.
    pub(crate) narrows: bool,
}

pub(super) struct Openings {
    /// None: nothing is watched, or it cannot be.
    events: Option<OwnedFd>,
    /// The places in the launch's list, by watch.
    places: HashMap<i32, Vec<usize>>,
    narrows: Vec<bool>,
    opened: BTreeSet<usize>,
}

impl Openings {
    pub(super) fn watch(watched: &[Watched]) -> Self {
        let mut places = HashMap::<_, Vec<_>>::new();
        let mut watch_all = || -> io::Result<OwnedFd> {
            let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
            let flags = WatchFlags::OPEN | WatchFlags::ATTRIB | WatchFlags::MOVED_FROM | WatchFlags::DONT_FOLLOW;
            let within = |(place, it): (usize, &Watched)| {
                let found = walkdir::WalkDir::new(&it.path).into_iter().flatten();
                found.filter(|it| it.depth() == 0 || it.file_type().is_dir()).map(move |it| (place, it.into_path()))
            };
            // Listed first, since listing a folder opens it.
            let all: Vec<_> = watched.iter().enumerate().flat_map(within).take(MAX_WATCHES + 1).collect();
            if all.len() > MAX_WATCHES {
                return Err(io::ErrorKind::QuotaExceeded.into());
            }
            for (place, path) in all {
                places.entry(inotify::add_watch(&events, &path, flags)?).or_default().push(place);
            }
            Ok(events)
        };
        let events = (!watched.is_empty()).then(&mut watch_all).and_then(Result::ok);
        let opened = (0..watched.len()).filter(|_| events.is_none()).collect();
        Self { events, places, narrows: watched.iter().map(|it| it.narrows).collect(), opened }
    }

    /// The places of those that have been opened so far.
    pub(super) fn opened(&mut self) -> &BTreeSet<usize> {
        let mut buffer = [MaybeUninit::uninit(); 4096];
        if let Some(events) = &self.events {
            let mut reader = inotify::Reader::new(events, &mut buffer);
            while let Ok(event) = reader.next() {
                match self.places.get(&event.wd()) {
                    Some(places) => self.opened.extend(places),
                    // Events were lost.
                    None => self.opened.extend(0..self.narrows.len()),
                }
            }
        }
        &self.opened
    }

    pub(super) fn must_narrow(&mut self) -> bool {
        self.opened();
        self.opened.iter().any(|&place| self.narrows[place])
    }
}

/// No sandbox can forbid one name that does not exist yet, so it is renamed. Returns what to tell the model.
pub(super) fn set_aside(forbidden: &[PathBuf]) -> impl Iterator<Item = String> {
    forbidden.iter().filter(|path| path.symlink_metadata().is_ok()).map(|path| {
        let names = (1..).map(|number| path.with_added_extension(format!("{SET_ASIDE}-{number}")));
        if !names.take(100).any(|free| free.symlink_metadata().is_err() && fs::rename(path, free).is_ok()) {
            fs::remove_file(path).or_else(|_| fs::remove_dir_all(path)).ok();
        }
        let name = path.file_name().unwrap_or_default().display();
        format!("{name} was renamed: after outside text a program cannot create it. Use `write`, which asks the owner.")
    })
}
