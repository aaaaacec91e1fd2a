//! The origins that have been given a password. The passwords themselves are never stored here.

use std::{collections::BTreeSet, path::PathBuf};

use parking_lot::Mutex;

use crate::stored;

pub(crate) struct Sites {
    path: PathBuf,
    all: Mutex<BTreeSet<String>>,
    /// Those whose passwords this process has not learnt yet.
    forgotten: Mutex<BTreeSet<String>>,
}

impl Sites {
    pub(crate) fn open(path: PathBuf) -> anyhow::Result<Self> {
        let all: BTreeSet<String> = stored::read(&path)?;
        Ok(Self { path, forgotten: Mutex::new(all.clone()), all: Mutex::new(all) })
    }

    pub(crate) fn add(&self, origin: &str) -> std::io::Result<()> {
        let mut all = self.all.lock();
        all.insert(origin.into());
        stored::write(&self.path, &*all)
    }

    pub(crate) fn any_forgotten(&self) -> bool {
        !self.forgotten.lock().is_empty()
    }

    pub(crate) fn is_forgotten(&self, origin: &str) -> bool {
        self.forgotten.lock().contains(origin)
    }

    pub(crate) fn recalled(&self, origin: &str) {
        self.forgotten.lock().remove(origin);
    }
}
