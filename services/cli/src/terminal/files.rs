//! Files on their way from and to the terminal.

use std::{
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
};

use anyhow::Context;
use bus::Bus;
use domain::{
    inbound::{Attachment, AttachmentKind},
    tool::File,
};
use workspace::MAX_FILE_BYTES;

use crate::input;

/// Leaves room for a number within a file name's 255 bytes.
const MAX_NAME_BYTES: usize = 200;

/// Read before anything is started, so that a wrong path is refused at once.
pub(crate) struct Upload {
    name: String,
    bytes: Vec<u8>,
}

impl Upload {
    pub(crate) fn read(path: &Path) -> anyhow::Result<Self> {
        let read = std::fs::File::open(path).and_then(|file| input::up_to(MAX_FILE_BYTES, file));
        let too_large = || format!("{} is larger than {} MiB; send a part of it", path.display(), MAX_FILE_BYTES >> 20);
        let bytes = read.with_context(|| format!("cannot read {}", path.display()))?.with_context(too_large)?;
        Ok(Self { name: path.file_name().unwrap_or_default().to_string_lossy().into(), bytes })
    }

    pub(crate) async fn store(self, bus: &Bus) -> anyhow::Result<Attachment> {
        let by_name = mime_guess::from_path(&self.name).first_raw().unwrap_or("application/octet-stream");
        let mime = infer::get(&self.bytes).map_or(by_name, |kind| kind.mime_type());
        let stored = bus.put_file(&self.name, mime, &self.bytes).await;
        let stored = stored.with_context(|| format!("cannot send {}", self.name))?;
        let kind = if infer::is_image(&self.bytes) { AttachmentKind::Photo } else { AttachmentKind::Document };
        let size = Some(stored.size);
        let reference = stored.object.clone();
        Ok(Attachment { kind, name: self.name, mime: mime.into(), size, reference, stored: Some(stored) })
    }
}

pub(super) async fn save(bus: &Bus, file: &File, folder: &Path) -> anyhow::Result<PathBuf> {
    let bytes = bus.get_file(file).await?;
    crate::provision::create_folder(folder)?;
    Ok(write_new(folder, &file.name, &bytes)?)
}

/// The name is the sender's, so it may neither leave the folder nor replace a file.
fn write_new(folder: &Path, name: &str, bytes: &[u8]) -> std::io::Result<PathBuf> {
    let name = name.replace(|character: char| character == '/' || character.is_control(), "_");
    let name = name.trim_start_matches('.');
    let name = &name[name.ceil_char_boundary(name.len().saturating_sub(MAX_NAME_BYTES))..];
    let mut number = u32::from(name.is_empty());
    loop {
        let path = folder.join(if number == 0 { name.into() } else { format!("{number}-{name}") });
        match std::fs::File::create_new(&path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => number += 1,
            file => return file?.write_all(bytes).map(|()| path),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_delivered_file_stays_in_its_folder_and_replaces_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let long = format!("{}.pdf", "ж".repeat(300));
        let names = ["отчёт.pdf", "отчёт.pdf", "../../.bashrc", "/etc/passwd", "..", "", "a\0b", &long];
        for name in names {
            assert_eq!(write_new(folder.path(), name, b"x").unwrap().parent(), Some(folder.path()));
        }
        assert_eq!(folder.path().read_dir().unwrap().count(), names.len());
    }
}
