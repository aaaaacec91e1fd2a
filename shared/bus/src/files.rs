//! Bytes travel through the object store, so that no two services need the same disk.
//!
//! A service can reach only its own bucket. The core moves files between that and the one which it shares with the
//! terminal.

use std::time::Duration;

use async_nats::jetstream::object_store::{self, ObjectStore};
use domain::tool::File;
use tokio::io::AsyncReadExt;

use crate::{Bus, Error, services};

pub const MAX_FILE_BYTES: u64 = 100 << 20;
const TRANSFER_TIMEOUT: Duration = Duration::from_secs(300);

pub(crate) fn bucket_name(service: &str) -> String {
    if services::row(service).administers() { "files".into() } else { format!("files-{service}") }
}

/// One service's files.
pub struct Bucket(ObjectStore);

impl Bus {
    /// Stores a file in this process's bucket, for the core to take.
    pub async fn put_file(&self, name: &str, mime: &str, bytes: &[u8]) -> Result<File, Error> {
        self.existing_bucket(self.name()).await?.put(name, mime, bytes).await
    }

    /// Reads a file of this process's bucket. [`Error::Refused`] means that it is gone for good.
    pub async fn get_file(&self, file: &File) -> Result<Vec<u8>, Error> {
        self.existing_bucket(self.name()).await?.get(file).await
    }

    /// Only the core and the terminal may. The bucket is made when it is first needed.
    pub async fn bucket_of(&self, service: &str) -> Result<Bucket, Error> {
        if let Ok(bucket) = self.existing_bucket(service).await {
            return Ok(bucket);
        }
        // The core's files wait for longer than the outbox keeps trying. A service's are needed for one request.
        let (hours, max_bytes) = if services::row(service).administers() { (4 * 24, 2 << 30) } else { (2, 1 << 30) };
        let max_age = Duration::from_secs(hours * 3600);
        let config = object_store::Config { bucket: bucket_name(service), max_age, max_bytes, ..Default::default() };
        self.jetstream.create_object_store(config).await.map(Bucket).map_err(Error::transport)
    }

    async fn existing_bucket(&self, service: &str) -> Result<Bucket, Error> {
        self.jetstream.get_object_store(bucket_name(service)).await.map(Bucket).map_err(Error::transport)
    }
}

impl Bucket {
    pub async fn put(&self, name: &str, mime: &str, mut bytes: &[u8]) -> Result<File, Error> {
        let size = bytes.len() as u64;
        if size > MAX_FILE_BYTES {
            return Err(too_large());
        }
        let object = crate::join::random_id();
        self.0.put(object.as_str(), &mut bytes).await.map_err(Error::transport)?;
        Ok(File { object, name: name.into(), mime: mime.into(), size })
    }

    /// [`Error::Refused`] means that the file will never be had.
    pub async fn get(&self, file: &File) -> Result<Vec<u8>, Error> {
        let gone = || Error::Refused("the file is no longer kept".into());
        let refused =
            |kind| matches!(kind, object_store::InfoErrorKind::NotFound | object_store::InfoErrorKind::InvalidName);
        let info = self.0.info(&file.object).await;
        let info = info.map_err(|error| if refused(error.kind()) { gone() } else { Error::transport(error) })?;
        // An object can be a link into another bucket, which the core would follow with its own rights.
        if info.deleted || info.options.is_some_and(|options| options.link.is_some()) {
            return Err(gone());
        }
        let object = self.0.get(&file.object).await.map_err(Error::transport)?;
        let mut bytes = Vec::new();
        let mut limited = object.take(MAX_FILE_BYTES + 1);
        let read = tokio::time::timeout(TRANSFER_TIMEOUT, limited.read_to_end(&mut bytes)).await;
        let size = read.map_err(|_| Error::TimedOut("the object store".into()))?.map_err(Error::transport)?;
        if size as u64 > MAX_FILE_BYTES { Err(too_large()) } else { Ok(bytes) }
    }

    pub async fn copy_to(&self, other: &Self, file: &File) -> Result<File, Error> {
        other.put(&file.name, &file.mime, &self.get(file).await?).await
    }

    /// Frees the room early. What this fails to delete expires.
    pub async fn discard(&self, files: &[File]) {
        for file in files {
            let _ = self.0.delete(&file.object).await;
        }
    }
}

fn too_large() -> Error {
    Error::Refused(format!("the file is larger than {} MiB", MAX_FILE_BYTES >> 20))
}
