//! The pictures that sessions refer to, as they were shown to the model. A workspace copy may change; these do not.

use std::{
    collections::HashMap,
    io,
    path::{Path, PathBuf},
    time::Duration,
};

use domain::{chat::Image, tool::ToolError};
use ring::digest::{SHA256, digest};

#[derive(Clone)]
pub(crate) struct Pictures(PathBuf);

impl Pictures {
    pub(crate) fn new(state: &Path) -> Self {
        Self(state.join("pictures"))
    }

    pub(crate) async fn keep(&self, pictures: Vec<workspace::Picture>) -> Result<Vec<Image>, ToolError> {
        let mut images = Vec::new();
        for workspace::Picture { mime, bytes } in pictures {
            let id = hex::encode(&digest(&SHA256, &bytes).as_ref()[..16]);
            let path = self.0.join(&id);
            tokio::fs::create_dir_all(&self.0).await?;
            tokio::task::spawn_blocking(move || service::write_atomically(&path, &bytes)).await??;
            images.push(Image { id, mime });
        }
        Ok(images)
    }

    /// Those of them that are still kept.
    pub(crate) async fn load(&self, images: Vec<&Image>) -> HashMap<String, Vec<u8>> {
        let mut loaded = HashMap::new();
        for image in images.into_iter().filter(|image| domain::address::is_name(&image.id)) {
            if let Ok(bytes) = tokio::fs::read(self.0.join(&image.id)).await {
                loaded.insert(image.id.clone(), bytes);
            }
        }
        loaded
    }

    pub(crate) async fn remove(&self, ids: impl Iterator<Item = &String>) -> io::Result<()> {
        for id in ids.filter(|id| domain::address::is_name(id)) {
            match tokio::fs::remove_file(self.0.join(id)).await {
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }

    /// It blocks.
    pub(crate) fn remove_older_than(&self, age: Duration) -> io::Result<()> {
        for entry in std::fs::read_dir(&self.0).into_iter().flatten() {
            let entry = entry?;
            if entry.metadata()?.modified()?.elapsed().is_ok_and(|elapsed| elapsed > age) {
                std::fs::remove_file(entry.path())?;
            }
        }
        Ok(())
    }
}
