//! Writes the archive while the services may be at work, in an order that loses nothing that passes between them.
//!
//! A sender keeps an item until the core has journalled it, so senders are copied before the journal: the item is then in
//! one of them, or in both, and the core ignores a repeat. What the journal refers to or has handed on, such as files and
//! notes, is copied after it.

use std::{
    collections::BTreeSet,
    io::{self, Write},
    path::{Path, PathBuf},
};

use bus::names::{CORE, MEMORY, SCHEDULER};
use config::Home;
use flate2::{Compression, write::GzEncoder};

use super::{
    FORMAT, MANIFEST, Manifest,
    contents::{self, Contents},
    database::Database,
    scratch::Scratch,
    walk::{Packed, Walk},
};

const STATE: &str = "state";
const MAX_ATTEMPTS: u32 = 3;

pub(super) async fn pack(home: &Home, output: impl Write, except: &[PathBuf], scratch: &Scratch) -> io::Result<Packed> {
    let mut contents = Contents::of(home, except);
    let mut archive = tar::Builder::new(GzEncoder::new(output, Compression::fast()));
    let (version, moved) = (env!("CARGO_PKG_VERSION").into(), std::mem::take(&mut contents.moved));
    append_manifest(&mut archive, &Manifest { format: FORMAT, version, taken: chrono::Utc::now(), moved })?;

    let mut walk = Walk::new(&mut archive, &contents, scratch);
    walk.reserve(&home.root().join(STATE), STATE.as_ref());
    walk.reserve(home.root(), "".as_ref());
    let state = State { home, contents: &contents, scratch };
    let around_the_core = [SCHEDULER, CORE, MEMORY].map(|service| Path::new(STATE).join(service));
    for sender in state.entries(STATE.as_ref()).iter().filter(|name| !around_the_core.contains(name)) {
        let databases = state.copy_databases(sender).await;
        add_databases(&mut walk, databases).await?;
        walk.add(&home.root().join(sender), sender)?;
    }
    let [scheduler, core, memory] = &around_the_core;
    let mut databases = state.copy_together(scheduler, core).await;
    // Before any of it is compressed, because a file goes once it is delivered.
    let files = core.join("files");
    walk.add(&home.root().join(&files), &files)?;
    databases.extend(state.copy_databases(memory).await);
    add_databases(&mut walk, databases).await?;
    // A folder that has several names is stored under the first, so the product's own come before the rest of the home.
    walk.add(&home.root().join(STATE), STATE.as_ref())?;
    for named in &contents.named {
        walk.add(&named.path, &named.name)?;
    }
    walk.add(home.root(), "".as_ref())?;
    let packed = walk.finish();
    archive.into_inner()?.finish()?.flush()?;
    Ok(packed)
}

async fn add_databases(walk: &mut Walk<'_, impl Write>, mut databases: Vec<Database>) -> io::Result<()> {
    close(&mut databases).await;
    databases.into_iter().try_for_each(|database| walk.add_database(database))
}

async fn close(databases: &mut [Database]) {
    for database in databases {
        database.close().await;
    }
}

struct State<'a> {
    home: &'a Home,
    contents: &'a Contents,
    scratch: &'a Scratch,
}

impl State<'_> {
    /// What cannot be listed here is named when the walk gets to it.
    fn entries(&self, folder: &Path) -> BTreeSet<PathBuf> {
        let entries = self.home.root().join(folder).read_dir().into_iter().flatten().flatten();
        let is_wanted =
            |name: &PathBuf| contents::is_kept(name) && !self.contents.is_excluded(&self.home.root().join(name));
        entries.map(|entry| folder.join(entry.file_name())).filter(is_wanted).collect()
    }

    async fn copy_databases(&self, folder: &Path) -> Vec<Database> {
        let mut databases = Vec::new();
        for name in self.entries(folder).into_iter().filter(|name| name.extension().is_some_and(|it| it == "sqlite")) {
            let real = self.contents.links.resolve(&self.home.root().join(&name));
            if let Some(real) = real.ok().filter(|real| real.is_file() && !self.contents.is_excluded(real)) {
                databases.push(Database::copy(real, name, self.scratch).await);
            }
        }
        databases
    }

    /// The scheduler also takes from the core: new jobs, and the ends of its runs. So the two are copied again if it has
    /// changed in between.
    async fn copy_together(&self, scheduler: &Path, core: &Path) -> Vec<Database> {
        let mut attempts = 1;
        loop {
            let mut databases = self.copy_databases(scheduler).await;
            let journal = self.copy_databases(core).await;
            let mut has_changed = false;
            for database in &mut databases {
                has_changed |= database.has_changed().await;
            }
            databases.extend(journal);
            if !has_changed || attempts == MAX_ATTEMPTS {
                return databases;
            }
            close(&mut databases).await;
            attempts += 1;
        }
    }
}

fn append_manifest(archive: &mut tar::Builder<impl Write>, manifest: &Manifest) -> io::Result<()> {
    let text = serde_json::to_vec(manifest)?;
    let mut header = tar::Header::new_gnu();
    header.set_size(text.len() as u64);
    header.set_mode(0o600);
    header.set_mtime(manifest.taken.timestamp().unsigned_abs());
    archive.append_data(&mut header, MANIFEST, text.as_slice())
}
