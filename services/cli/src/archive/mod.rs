//! A home as one `.tar.gz`, which plain `tar` can also read.

mod pack;
mod unpack;

pub(crate) use pack::pack;
use serde::{Deserialize, Serialize};
pub(crate) use unpack::unpack;

const FORMAT: u32 = 1;
/// The first entry of every archive.
const MANIFEST: &str = "llmagent-backup.json";

#[derive(Serialize, Deserialize)]
pub(crate) struct Manifest {
    format: u32,
    pub(crate) version: String,
    pub(crate) taken: domain::Time,
}
