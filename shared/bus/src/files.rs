//! Bytes travel through the object store, so that no two services need the same disk.

use std::time::Duration;

use async_nats::jetstream::object_store::{self, ObjectStore};
use domain::tool::File;
use tokio::io::AsyncReadExt;

use crate::{Bus, Error};

pub(crate) const BUCKET: &str = "files";
pub const MAX_FILE_BYTES: u64 = 100 << 20;
const MAX_TOTAL_BYTES: i64 = 2 << 30;
/// Longer than the outbox keeps trying.
const KEPT: Duration = Duration::from_secs(4 * 24 * 3600);
const TRANSFER_TIMEOUT: Duration = Duration::from_secs(300);

impl Bus {
    pub async fn put_file(&self, name: &str, mime: &str, mut bytes: &[u8]) -> Result<File, Error> {
        let size = bytes.len() as u64;
        if size > MAX_FILE_BYTES {
            return Err(Error::Refused(format!("the file is larger than {} MiB", MAX_FILE_BYTES >> 20)));
        }
        let object = crate::join::random_id();
        self.files().await?.put(object.as_str(), &mut bytes).await.map_err(Error::transport)?;
        Ok(File { object, name: name.into(), mime: mime.into(), size })
    }

    /// [`Error::Refused`] means that the file is gone for good.
    pub async fn get_file(&self, file: &File) -> Result<Vec<u8>, Error> {
        let object = self.files().await?.get(&file.object).await.map_err(|error| match error.kind() {
            object_store::GetErrorKind::NotFound => Error::Refused("the file is no longer kept".into()),
            _ => Error::transport(error),
        })?;
        let mut bytes = Vec::new();
        let read = tokio::time::timeout(TRANSFER_TIMEOUT, object.take(MAX_FILE_BYTES).read_to_end(&mut bytes)).await;
        read.map_err(|_| Error::TimedOut("the object store".into()))?.map_err(Error::transport)?;
        Ok(bytes)
    }

    /// Only the core and the CLI may. What nobody deletes expires.
    pub async fn delete_file(&self, file: &File) -> Result<(), Error> {
        self.files().await?.delete(&file.object).await.map_err(Error::transport)
    }

    pub(crate) async fn ensure_files(&self) -> Result<(), Error> {
        if self.files().await.is_err() {
            let (bucket, max_bytes) = (BUCKET.into(), MAX_TOTAL_BYTES);
            let config = object_store::Config { bucket, max_age: KEPT, max_bytes, ..object_store::Config::default() };
            self.jetstream.create_object_store(config).await.map_err(Error::transport)?;
        }
        Ok(())
    }

    async fn files(&self) -> Result<ObjectStore, Error> {
        self.jetstream.get_object_store(BUCKET).await.map_err(Error::transport)
    }
}
