//! The names and keys under which KeePassXC's databases know the bridge.

use std::{
    io::ErrorKind,
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow, ensure};
use domain::Secret;
use serde::{Deserialize, Serialize};

const FORMAT: u32 = 1;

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
    pub(crate) fn read(state: &Path) -> anyhow::Result<Self> {
        let path = state.join("associations.json");
        let text = match std::fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                return Ok(Self { path, format: FORMAT, known: Vec::new() });
            }
            read => read.with_context(|| format!("cannot read {}", path.display()))?,
        };
        let stored: Self = serde_json::from_str(&domain::text::tidy(&text)).map_err(|_| {
            anyhow!("{} is damaged; delete it, and KeePassXC will ask to connect again", path.display())
        })?;
        ensure!(stored.format <= FORMAT, "{} is from a later release; upgrade llmagent", path.display());
        Ok(Self { path, ..stored })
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
    fn an_association_outlasts_a_restart_and_a_file_that_cannot_be_used_says_why() {
        let state = tempfile::tempdir().unwrap();
        let association = Association { id: "дом".into(), key: Secret::new("key") };
        Associations::read(state.path()).unwrap().add(association.clone()).unwrap();
        assert_eq!(Associations::read(state.path()).unwrap().known, [association]);
        for (text, remedy) in [("{", "delete it"), (r#"{"format": 2, "known": []}"#, "upgrade")] {
            std::fs::write(state.path().join("associations.json"), text).unwrap();
            assert!(Associations::read(state.path()).unwrap_err().to_string().contains(remedy));
        }
    }
}
