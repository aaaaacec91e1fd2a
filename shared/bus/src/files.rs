//! Bytes travel through the object store, so that no two services need the same disk.
//!
//! A service can reach only its own bucket. The core moves files between that and the one which it shares with the
//! terminal.

use std::time::Duration;

use async_nats::jetstream::object_store::{self, GetErrorKind, ObjectStore};
use domain::tool::File;
use ring::digest::{SHA256, digest};
use tokio::io::AsyncReadExt;

use crate::{Bus, Error, services};

pub const MAX_FILE_BYTES: u64 = 100 << 20;
const TRANSFER_TIMEOUT: Duration = Duration::from_secs(300);

pub(crate) fn bucket_name(service: &str) -> String {
    if services::row(service).administers() { "files".into() } else { format!("files-{service}") }
}

/// One service's files.
pub struct Bucket {
    name: String,
    store: ObjectStore,
}

impl Bus {
    /// Stores a file in this process's bucket, for the core to take.
    pub async fn put_file(&self, name: &str, mime: &str, bytes: &[u8]) -> Result<File, Error> {
        self.existing_bucket(self.name()).await?.put(name, mime, bytes).await
    }

    /// Reads a file of this process's bucket.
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
        let store = self.jetstream.create_object_store(config).await.map_err(Error::transport)?;
        Ok(Bucket { name: bucket_name(service), store })
    }

    async fn existing_bucket(&self, service: &str) -> Result<Bucket, Error> {
        let name = bucket_name(service);
        Ok(Bucket { store: self.jetstream.get_object_store(&name).await.map_err(Error::transport)?, name })
    }
}

impl Bucket {
    pub async fn put(&self, name: &str, mime: &str, mut bytes: &[u8]) -> Result<File, Error> {
        let size = bytes.len() as u64;
        if size > MAX_FILE_BYTES {
            return Err(Error::FileTooLarge);
        }
        let object = crate::join::random_id();
        self.store.put(object.as_str(), &mut bytes).await.map_err(Error::transport)?;
        Ok(File { object, name: name.into(), mime: mime.into(), size })
    }

    pub async fn get(&self, file: &File) -> Result<Vec<u8>, Error> {
        let object = self.store.get(&file.object).await.map_err(|error| match error.kind() {
            GetErrorKind::NotFound | GetErrorKind::InvalidName | GetErrorKind::BucketLink => Error::FileGone,
            _ => Error::transport(error),
        })?;
        // An object can be a link into another bucket, which the core has followed with its own rights.
        if object.info.bucket != self.name {
            return Err(Error::FileGone);
        }
        let mut bytes = Vec::new();
        let mut limited = object.take(MAX_FILE_BYTES + 1);
        let read = tokio::time::timeout(TRANSFER_TIMEOUT, limited.read_to_end(&mut bytes)).await;
        let size = read.map_err(|_| Error::TimedOut("object store".into()))?.map_err(Error::transport)?;
        if size as u64 > MAX_FILE_BYTES { Err(Error::FileTooLarge) } else { Ok(bytes) }
    }

    /// Copies a file for one `purpose`, unless an earlier attempt at that has left a copy that will last.
    pub async fn copy_to(&self, other: &Self, file: &File, purpose: &str) -> Result<File, Error> {
        // A copy is used only within the hour in which it was made, and so has another hour to live.
        let hour = chrono::Utc::now().timestamp() / 3600;
        let object = hex::encode(digest(&SHA256, format!("{} {hour} {purpose}", file.object).as_bytes()));
        if !other.store.info(&object).await.is_ok_and(|info| !info.deleted) {
            other.store.put(object.as_str(), &mut &self.get(file).await?[..]).await.map_err(Error::transport)?;
        }
        Ok(File { object, ..file.clone() })
    }

    /// Frees the room early. What this fails to delete expires.
    pub async fn discard(&self, files: &[File]) {
        for file in files {
            let _ = self.store.delete(&file.object).await;
        }
    }
}
