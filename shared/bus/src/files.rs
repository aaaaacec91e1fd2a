//! Files lie on the core's disk, and travel to it and from it in parts, so that no two services need the same disk.
//!
//! A file's `object` is random, and nothing lists them. So a service can read only those that it was handed.

use std::time::{Duration, Instant};

use base64::{Engine, prelude::BASE64_STANDARD};
use domain::tool::File;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Bus, Error, Message, Request, names::CORE};

pub const MAX_FILE_BYTES: u64 = 100 << 20;
pub const PART_BYTES: usize = 512 << 10;
/// A transfer outlasts a restart of the bus or the core.
const KEEP_TRYING: Duration = Duration::from_secs(30);
const PAUSE: Duration = Duration::from_millis(100);

/// Base64 in JSON.
#[derive(Debug, Default, PartialEq)]
pub struct Bytes(pub Vec<u8>);

impl Serialize for Bytes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(&self.0))
    }
}

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        BASE64_STANDARD.decode(String::deserialize(deserializer)?).map(Self).map_err(serde::de::Error::custom)
    }
}

/// Writes a part of one of the sender's own files. A repeat changes nothing.
#[derive(Debug, Serialize, Deserialize)]
pub struct PutPart {
    /// The sender's name, a dot, and a random word.
    pub object: String,
    pub offset: u64,
    pub bytes: Bytes,
}

impl Message for PutPart {
    const SUBJECT: &'static str = "files.{from}.put";
    const SENDERS: &'static [&'static str] = &[];
}

impl Request for PutPart {
    /// False: there is no room, and the whole file is dropped.
    type Reply = bool;
    const TIMEOUT: Duration = Duration::from_secs(10);
}

#[derive(Debug, Serialize, Deserialize)]
pub struct GetPart {
    pub object: String,
    pub offset: u64,
}

impl Message for GetPart {
    const SUBJECT: &'static str = "files.{from}.get";
    const SENDERS: &'static [&'static str] = &[];
}

impl Request for GetPart {
    /// Fewer than [`PART_BYTES`] at the file's end. None: there is no such file.
    type Reply = Option<Bytes>;
    const TIMEOUT: Duration = Duration::from_secs(10);
}

/// The name of a new file of this process.
pub fn new_object(maker: &str) -> String {
    format!("{maker}.{}", crate::join::random_id())
}

impl Bus {
    /// Hands a file to the core, which keeps it until it has been used.
    pub async fn put_file(&self, name: &str, mime: &str, bytes: &[u8]) -> Result<File, Error> {
        let size = bytes.len() as u64;
        if size > MAX_FILE_BYTES {
            return Err(Error::FileTooLarge);
        }
        let object = new_object(self.name());
        // An empty file has one part too.
        for offset in (0..bytes.len().max(1)).step_by(PART_BYTES) {
            let part = Bytes(bytes[offset..bytes.len().min(offset + PART_BYTES)].into());
            if !self.insist(&PutPart { object: object.clone(), offset: offset as u64, bytes: part }).await? {
                return Err(Error::NoRoom);
            }
        }
        Ok(File { object, name: name.into(), mime: mime.into(), size })
    }

    /// Reads a file that came with a call or a delivery.
    pub async fn get_file(&self, file: &File) -> Result<Vec<u8>, Error> {
        let mut bytes = Vec::new();
        loop {
            let request = GetPart { object: file.object.clone(), offset: bytes.len() as u64 };
            let Bytes(part) = self.insist(&request).await?.ok_or(Error::FileGone)?;
            bytes.extend(&part);
            if part.len() < PART_BYTES {
                return Ok(bytes);
            }
        }
    }

    async fn insist<R: Request>(&self, request: &R) -> Result<R::Reply, Error> {
        let began = Instant::now();
        loop {
            match self.request(CORE, request).await {
                Err(Error::Absent(_) | Error::TimedOut(_)) if began.elapsed() < KEEP_TRYING => {}
                answer => return answer,
            }
            tokio::time::sleep(PAUSE).await;
        }
    }
}
