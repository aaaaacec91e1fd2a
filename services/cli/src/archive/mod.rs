//! A home as one `.tar.gz`, which plain `tar` can also read.

mod contents;
mod database;
mod links;
mod moved;
mod pack;
mod record;
mod save;
pub(crate) mod schedule;
mod scratch;
mod series;
mod unpack;
mod walk;

pub(crate) use record::{Last, last};
pub(crate) use save::{Saved, Target, save};
use serde::{Deserialize, Serialize};
pub(crate) use unpack::unpack;

const FORMAT: u32 = 1;
/// The first entry of every archive.
const MANIFEST: &str = "llmagent-backup.json";

#[derive(Serialize, Deserialize)]
struct Manifest {
    format: u32,
    version: String,
    taken: domain::Time,
    #[serde(default)]
    moved: Vec<moved::Moved>,
}
