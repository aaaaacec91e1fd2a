//! The service's small JSON files, each with the number of its format.

use std::{
    io::{ErrorKind, Write},
    path::Path,
};

use anyhow::{Context, ensure};
use atomic_write_file::AtomicWriteFile;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

const FORMAT: u64 = 1;

/// A missing file is empty. A damaged one is set aside, as all that it held can be had again by signing in.
pub(crate) fn read<T: DeserializeOwned + Default>(path: &Path) -> anyhow::Result<T> {
    let Some(items) = items(path)? else { return Ok(T::default()) };
    T::deserialize(items).or_else(|_| {
        tracing::warn!(path = %path.display(), "this file is damaged, and is set aside");
        std::fs::rename(path, path.with_extension("damaged"))?;
        Ok(T::default())
    })
}

/// None: there is no file.
pub(crate) fn items(path: &Path) -> anyhow::Result<Option<Value>> {
    let bytes = match std::fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        read => read.with_context(|| format!("cannot read {}", path.display()))?,
    };
    let stored: Value = serde_json::from_slice(&bytes).unwrap_or_default();
    ensure!(stored["format"].as_u64() <= Some(FORMAT), "{} is from a later release; upgrade llmagent", path.display());
    Ok(Some(stored["items"].clone()))
}

pub(crate) fn write(path: &Path, items: &impl Serialize) -> std::io::Result<()> {
    let mut file = AtomicWriteFile::open(path)?;
    file.write_all(json!({"format": FORMAT, "items": items}).to_string().as_bytes())?;
    file.commit()
}

#[cfg(test)]
mod tests {
    use std::{fs::Permissions, os::unix::fs::PermissionsExt};

    use super::*;

    #[test]
    fn a_file_keeps_its_mode_when_it_is_written_again() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.json");
        write(&path, &[7]).unwrap();
        std::fs::set_permissions(&path, Permissions::from_mode(0o600)).unwrap();
        write(&path, &[8]).unwrap();
        assert_eq!(read::<Vec<u8>>(&path).unwrap(), [8]);
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }

    #[test]
    fn a_damaged_file_is_set_aside_and_a_later_format_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.json");
        let items = |path| read::<Vec<u8>>(path);
        write(&path, &[7]).unwrap();
        assert_eq!(items(&path).unwrap(), [7]);
        std::fs::write(&path, "{\"form").unwrap();
        assert!(items(&path).unwrap().is_empty() && path.with_extension("damaged").exists());
        std::fs::write(&path, r#"{"format": 2}"#).unwrap();
        assert!(items(&path).unwrap_err().to_string().contains("later release"));
    }
}
