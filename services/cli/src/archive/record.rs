//! What is known of the last backup.

use std::path::PathBuf;

use bus::names::CLI;
use config::Home;
use domain::Time;
use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Last {
    /// When the last one began, manual or not, whatever came of it.
    pub(crate) at: Time,
    /// `-` for stdout. Unset: nothing was saved.
    pub(crate) file: Option<PathBuf>,
    /// Why nothing was saved, or what is missing. Empty: it is whole.
    pub(crate) problems: Vec<String>,
    pub(crate) last_whole: Option<Time>,
    pub(crate) schedule: Progress,
}

/// Of the backups that `backup.every` makes. A manual one changes nothing here.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Progress {
    /// The last one that saved anything.
    pub(crate) saved: Option<Time>,
    /// Until one is whole again.
    pub(crate) failing: Option<Failing>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Failing {
    pub(crate) since: Time,
    pub(crate) why: String,
}

fn file(home: &Home) -> PathBuf {
    home.state(CLI).join("last-backup.json")
}

/// `None`: this home has had no backup, or the record cannot be read.
pub(crate) fn last(home: &Home) -> Option<Last> {
    serde_json::from_str(&config::read_text(&file(home)).ok()??).ok()
}

/// The caller holds the backups' lock.
pub(super) fn update(home: &Home, change: impl FnOnce(&mut Last)) -> anyhow::Result<()> {
    let mut record = last(home).unwrap_or_default();
    change(&mut record);
    Ok(config::write_private(&file(home), &serde_json::to_string_pretty(&record)?)?)
}
