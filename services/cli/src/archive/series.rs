//! The archives that one home makes by itself: their names, and which of them stay.

use std::{os::unix::ffi::OsStrExt, path::PathBuf};

use anyhow::Context;
use bus::{join::Join, names::CLI};
use chrono::NaiveDateTime;
use config::Home;
use domain::Time;

use crate::provision::{self, JOIN_FILE};

const STAMP: &str = "%Y%m%dT%H%M%SZ";

pub(crate) struct Series {
    pub(super) folder: PathBuf,
    pub(super) tag: String,
}

/// Differs between homes, also between a home and its copy, so that they can share a folder.
pub(super) fn tag(home: &Home) -> String {
    let mut digest = ring::digest::Context::new(&ring::digest::SHA256);
    digest.update(home.root().canonicalize().unwrap_or_default().as_os_str().as_bytes());
    if let Ok(join) = Join::read(&home.state(CLI).join(JOIN_FILE)) {
        digest.update(join.password.expose().as_bytes());
    }
    hex::encode(&digest.finish().as_ref()[..4])
}

/// Whether any home's series has such a name.
pub(super) fn is_archive(name: &str) -> bool {
    Archive::named(name).is_some()
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Archive {
    at: Time,
    is_whole: bool,
    tag: String,
}

impl Archive {
    fn name(&self) -> String {
        let partial = if self.is_whole { "" } else { ".partial" };
        format!("llmagent-{}-{}{partial}.tar.gz", self.at.format(STAMP), self.tag)
    }

    fn named(name: &str) -> Option<Self> {
        let (stamp, rest) = name.strip_prefix("llmagent-")?.split_once('-')?;
        let at = NaiveDateTime::parse_from_str(stamp, STAMP).ok()?.and_utc();
        let archive = Self { at, is_whole: !rest.contains("partial"), tag: rest.get(..8)?.into() };
        (archive.name() == name).then_some(archive)
    }
}

impl Series {
    /// For a whole backup, and for a partial one.
    pub(super) fn places_for(&self, at: Time) -> anyhow::Result<[PathBuf; 2]> {
        provision::create_folder(&self.folder)?;
        Ok([true, false].map(|is_whole| self.folder.join(Archive { at, is_whole, tag: self.tag.clone() }.name())))
    }

    pub(super) fn prune(&self, keep: usize) -> anyhow::Result<()> {
        let entries = self.folder.read_dir().with_context(|| format!("cannot list {}", self.folder.display()))?;
        let archives = entries.flatten().filter_map(|entry| Archive::named(entry.file_name().to_str()?));
        let own = archives.filter(|archive| archive.tag == self.tag).collect();
        for path in surplus(own, keep, chrono::Utc::now()).iter().map(|archive| self.folder.join(archive.name())) {
            std::fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))?;
        }
        Ok(())
    }
}

/// All but the newest `keep` and the last whole one.
fn surplus(mut archives: Vec<Archive>, keep: usize, now: Time) -> Vec<Archive> {
    // Those from a clock that ran ahead must not push out the ones that are really new.
    archives.retain(|archive| archive.at <= now);
    archives.sort_by(|a, b| b.cmp(a));
    let last_whole = archives.iter().find(|archive| archive.is_whole).cloned();
    archives.into_iter().skip(keep).filter(|archive| Some(archive) != last_whole.as_ref()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn archive(day: i64, is_whole: bool) -> Archive {
        Archive { at: Time::from_timestamp(day * 86_400, 0).unwrap(), is_whole, tag: "0123abcd".into() }
    }

    #[test]
    fn the_newest_and_the_last_whole_one_stay_whatever_the_history() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let keep = random.usize(1..5);
            let from_the_future = archive(1000, true);
            let (mut kept, mut made) = (vec![from_the_future.clone()], Vec::new());
            for day in 0..20 {
                let new = archive(day, random.u8(..4) == 0);
                kept.push(new.clone());
                let gone = surplus(kept.clone(), keep, new.at);
                kept.retain(|archive| !gone.contains(archive));
                made.push(new);
                let mut due = made.iter().rev().take(keep).chain(made.iter().rfind(|it| it.is_whole));
                assert!(due.all(|archive| kept.contains(archive)) && kept.len() <= keep + 2, "seed {seed}");
            }
        }
    }

    #[test]
    fn only_its_own_names_are_known() {
        for archive in [archive(20_000, true), archive(20_000, false)] {
            assert_eq!(Archive::named(&archive.name()), Some(archive));
        }
        let renamed = archive(1, true).name().replace(".tar", "-before-the-move.tar");
        for name in ["llmagent-2027-01-31.tar.gz", "llmagent-20270131T000000Z-.tar.gz", "llmagent-", &renamed] {
            assert!(!is_archive(name), "{name}");
        }
    }
}
