//! Notices that a database has vanished, and remembers that until an owner has been told.
//!
//! Two empty files beside it hold this: `<name>.made` from its first opening on, and `<name>.lost` until the telling.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use bus::{lifecycle::Alert, names::CORE};
use domain::{Time, phrase};

use super::{log_of, path_of};
use crate::Service;

pub(super) const MADE: &str = "made";
const LOST: &str = "lost";
const RETRY: Duration = Duration::from_secs(2);

/// A database was begun anew in place of one that had vanished, and no owner knows yet.
pub struct Loss {
    database: PathBuf,
    noticed: SystemTime,
}

impl Loss {
    pub fn of(state: &Path, name: &str) -> Option<Self> {
        let database = path_of(state, name);
        let noticed = database.with_extension(LOST).metadata().and_then(|file| file.modified()).ok()?;
        Some(Self { database, noticed })
    }

    pub fn alert(&self) -> Alert {
        let path = self.database.display().to_string();
        let id = format!("lost {path} {}", Time::from(self.noticed).timestamp_millis());
        Alert { id, text: phrase!("database-lost", path = path) }
    }

    /// Call it once the alert is stored.
    pub fn told(self) {
        if let Err(error) = fs::remove_file(self.database.with_extension(LOST)) {
            tracing::warn!(%error, "the loss of a database will be told again");
        }
    }
}

/// Alerts the owners, in the background, if [`super::open`] has left a [`Loss`]. A stack that runs for one
/// command reaches no chat, so there it waits for the next start.
pub fn tell_of_loss(service: &Service, name: &str) {
    let Some(loss) = Loss::of(&service.state, name).filter(|_| !service.private) else { return };
    let bus = service.bus.clone();
    tokio::spawn(async move {
        while bus.request(CORE, &loss.alert()).await.is_err() {
            tokio::time::sleep(RETRY).await;
        }
        loss.told();
    });
}

/// The databases that were made in this folder, and are not there.
pub fn vanished(state: &Path) -> Vec<PathBuf> {
    let files = state.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let marks = files.filter(|file| file.extension().is_some_and(|extension| extension == MADE));
    marks.filter_map(|mark| Some(path_of(state, mark.file_stem()?.to_str()?))).filter(|path| !path.exists()).collect()
}

pub(super) fn is_marked(database: &Path) -> bool {
    database.with_extension(MADE).exists()
}

/// Release 0.1 left no mark, but may have left a log.
pub(super) fn was_made(database: &Path) -> bool {
    is_marked(database) || log_of(database).exists()
}

pub(super) fn mark_as_made(database: &Path) {
    // A full disk is no reason to refuse a whole database. The next start tries again.
    if !is_marked(database)
        && let Err(error) = File::create(database.with_extension(MADE))
    {
        tracing::warn!(%error, path = %database.display(), "the loss of this database would go unnoticed");
    }
}

/// It comes before the new database, so that no crash hides the loss.
pub(super) fn record(database: &Path) -> io::Result<()> {
    tracing::warn!(path = %database.display(), "this database has vanished, and is begun anew");
    File::create(database.with_extension(LOST))?.sync_all()
}
