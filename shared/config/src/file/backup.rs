//! Backups.

use std::{path::PathBuf, time::Duration};

use super::values::Period;
use crate::Home;

sections! {
    pub struct Backup {
        /// Make one this often, such as `1d`. Default: off.
        pub every: Option<Period>,
        /// How many of those stay. The last whole one always does. Default: 7.
        #[schemars(range(min = 1, max = 10_000))]
        pub keep: Option<usize>,
        /// The folder for them. Default: `backups`, in the home.
        pub to: Option<String>,
        /// Files and folders that every backup leaves out, manual ones too.
        pub exclude: Vec<String>,
    }
}

impl Backup {
    /// `None`: no backup is made by itself.
    pub fn period(&self) -> Option<Duration> {
        self.every.as_ref().map(|every| every.0).filter(|every| !every.is_zero())
    }

    pub fn kept(&self) -> usize {
        self.keep.unwrap_or(7)
    }

    pub fn folder(&self, home: &Home) -> PathBuf {
        home.locate(self.to.as_deref().unwrap_or("backups"))
    }
}
