//! The home folder that programs get instead of the user's, for caches and their own settings.

use std::{
    fs, io,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use crate::paths::folder_name;

const KEPT_UNUSED: Duration = Duration::from_secs(30 * 24 * 3600);
/// Without an identity `git commit` fails. A repository's own settings outrank this one.
const GIT_CONFIG: &str = "[user]\n\tname = llmagent\n\temail = llmagent@localhost\n";

/// The real path of the scratch home for `key`. Making a new one clears away those long unused.
pub(super) fn home(state: &Path, key: &str) -> io::Result<PathBuf> {
    let all = state.join("scratch");
    let home = all.join(folder_name(key));
    fs::create_dir_all(&all)?;
    match fs::create_dir(&home) {
        Ok(()) => {
            fs::File::create_new(home.join(".gitconfig"))
                .and_then(|mut f| io::Write::write_all(&mut f, GIT_CONFIG.as_bytes()))?;
            prune(&all);
        }
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
            fs::File::open(&home)?.set_modified(SystemTime::now())?
        }
        Err(error) => return Err(error),
    }
    home.canonicalize()
}

fn prune(all: &Path) {
    for entry in fs::read_dir(all).into_iter().flatten().flatten() {
        let unused = entry.metadata().and_then(|facts| facts.modified()).ok().and_then(|at| at.elapsed().ok());
        if unused.is_some_and(|unused| unused > KEPT_UNUSED)
            && let Err(error) = fs::remove_dir_all(entry.path())
        {
            tracing::debug!(%error, "an unused scratch home stays");
        }
    }
}
