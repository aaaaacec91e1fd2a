//! The names and keys under which KeePassXC's databases know the bridge.

use std::{
    io::ErrorKind,
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use domain::Secret;
use serde::{Deserialize, Serialize};
use serde_json::Value;

const FORMAT: u32 = 1;
const FILE: &str = "associations.json";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Association {
    pub(crate) id: String,
    pub(crate) key: Secret,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Associations {
    #[serde(skip)]
    path: PathBuf,
    format: u32,
    /// One for each database that the owner has connected.
    pub(crate) known: Vec<Association>,
}

impl Associations {
    /// A damaged file is set aside, and KeePassXC then asks the owner to connect again.
    pub(crate) fn read(state: &Path) -> anyhow::Result<Self> {
        let path = state.join(FILE);
        let known = Self::stored(state)?.unwrap_or_else(|| {
            let kept = std::fs::rename(&path, path.with_extension("damaged")).is_ok();
            tracing::warn!(path = %path.display(), kept, "this file is damaged; KeePassXC will ask to connect again");
            Vec::new()
        });
        Ok(Self { path, format: FORMAT, known })
    }

    /// None: the file is damaged.
    pub(crate) fn stored(state: &Path) -> anyhow::Result<Option<Vec<Association>>> {
        let path = state.join(FILE);
        let bytes = match std::fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Some(Vec::new())),
            read => read.with_context(|| format!("cannot read {}", path.display()))?,
        };
        let text = domain::text::read(&bytes).unwrap_or_default();
        let stored: Value = serde_json::from_str(&text).unwrap_or_default();
        let is_known = stored["format"].as_u64() <= Some(FORMAT.into());
        ensure!(is_known, "{} is from a later release; upgrade llmagent", path.display());
        Ok(Self::deserialize(stored).ok().map(|stored| stored.known))
    }

    pub(crate) fn add(&mut self, association: Association) -> std::io::Result<()> {
        self.known.push(association);
        service::write_atomically(&self.path, &serde_json::to_vec(self)?)
    }
}

#[cfg(test)]
mod tests {
    use std::{fs::Permissions, os::unix::fs::PermissionsExt};

    use super::*;

    #[test]
    fn only_the_owner_can_read_the_keys_whatever_mode_the_old_file_had() {
        let state = tempfile::tempdir().unwrap();
        let path = state.path().join("associations.json");
        let mut associations = Associations::read(state.path()).unwrap();
        for id in ["new file", "replaced file"] {
            associations.add(Association { id: id.into(), key: Secret::new("key") }).unwrap();
            assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600, "{id}");
            std::fs::set_permissions(&path, Permissions::from_mode(0o644)).unwrap();
        }
    }

    #[test]
    fn an_association_outlasts_a_restart_and_a_damaged_file_is_set_aside_and_a_later_one_is_refused() {
        let state = tempfile::tempdir().unwrap();
        let association = Association { id: "дом".into(), key: Secret::new("key") };
        Associations::read(state.path()).unwrap().add(association.clone()).unwrap();
        assert_eq!(Associations::read(state.path()).unwrap().known, [association]);
        let path = state.path().join(FILE);
        for damage in [&b"{"[..], b"", b"\xff\0", br#"{"format": 1, "known": 7}"#] {
            std::fs::write(&path, damage).unwrap();
            assert!(Associations::read(state.path()).unwrap().known.is_empty());
            assert_eq!(std::fs::read(path.with_extension("damaged")).unwrap(), damage);
        }
        std::fs::write(&path, r#"{"format": 2}"#).unwrap();
        assert!(Associations::read(state.path()).unwrap_err().to_string().contains("upgrade"));
    }
}
