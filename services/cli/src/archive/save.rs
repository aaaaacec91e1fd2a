//! Makes one backup, puts it in its place, and records how that went.

use std::{
    fs::File,
    io::BufWriter,
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use bus::names::CLI;
use config::Home;
use domain::Time;
use serde::Serialize;

use super::{
    pack::pack,
    record,
    scratch::{self, Scratch},
    series::{self, Series},
    walk::Packed,
};
use crate::provision;

pub(crate) enum Target<'a> {
    Stdout,
    File(&'a Path),
    Series(&'a Series),
}

#[derive(Serialize)]
pub(crate) struct Saved {
    pub(crate) file: PathBuf,
    #[serde(flatten)]
    pub(crate) packed: Packed,
}

/// One backup at a time. `None`: the state folder cannot be written, which is no reason to go without a backup.
pub(super) async fn lock(home: &Home) -> Option<File> {
    provision::wait_for_lock(home, "backup.lock").await.ok()
}

/// An error means that nothing was saved.
pub(crate) async fn save(home: &Home, target: Target<'_>) -> anyhow::Result<Saved> {
    let _alone = lock(home).await;
    let at = chrono::Utc::now();
    let mut outcome = write(home, target, at).await;
    let recorded = record::update(home, |last| {
        last.at = at;
        (last.file, last.problems) = match &outcome {
            Ok(saved) => (Some(saved.file.to_string_lossy().as_ref().into()), saved.packed.problems.clone()),
            Err(error) => (None, vec![format!("{error:#}")]),
        };
        last.last_whole = last.problems.is_empty().then_some(at).or(last.last_whole);
    });
    if let (Ok(saved), Err(error)) = (&mut outcome, recorded) {
        saved.packed.notes.push(format!("its record for `llmagent status`: {error:#}"));
    }
    outcome
}

async fn write(home: &Home, target: Target<'_>, at: Time) -> anyhow::Result<Saved> {
    let mut scratch = Scratch { folders: vec![home.state(CLI)], tag: series::tag(home) };
    let [whole, partial] = match target {
        Target::Stdout => {
            scratch.folders.push(std::env::temp_dir());
            let packed = pack(home, BufWriter::new(std::io::stdout()), &[], &scratch).await;
            return Ok(Saved { file: "-".into(), packed: packed.context("cannot write to stdout")? });
        }
        Target::File(file) => places_for(file).with_context(|| format!("cannot write {}", file.display()))?,
        Target::Series(series) => series.places_for(at)?,
    };
    let folder = whole.parent().unwrap_or(&whole);
    scratch.folders.push(folder.into());
    let writing = async {
        let draft = scratch::create(folder, &scratch.tag)?;
        let packed = pack(home, BufWriter::new(draft.as_file()), &[whole.clone(), partial.clone()], &scratch).await?;
        let file = if packed.problems.is_empty() { whole.clone() } else { partial.clone() };
        draft.as_file().sync_all()?;
        draft.persist(&file).map_err(|failure| failure.error)?;
        File::open(folder)?.sync_all()?;
        std::io::Result::Ok(Saved { file, packed })
    };
    writing.await.with_context(|| format!("cannot write {}", whole.display()))
}

/// For a whole backup, and for a partial one, which must not replace an earlier backup.
fn places_for(file: &Path) -> anyhow::Result<[PathBuf; 2]> {
    let file = std::path::absolute(file)?;
    ensure!(!file.exists() || file.is_file(), "it is not a file; name one, or `-` for stdout");
    let name = file.file_name().context("it names no file")?;
    let file = file.parent().unwrap_or(&file).canonicalize()?.join(name);
    let name = name.to_string_lossy();
    let beside = file.with_file_name(format!("{}.partial.tar.gz", name.trim_end_matches(".tar.gz")));
    let holds_something = file.metadata().is_ok_and(|file| file.len() > 0);
    Ok([file.clone(), if holds_something { beside } else { file }])
}
