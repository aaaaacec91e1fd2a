//! Every subject and message type, and the typed client.
//!
//! No subject is spelled outside this crate. Messages are JSON, and fields are only ever added, because services
//! restart and upgrade one at a time.

/// Ties each request to its senders, its reply and its subject.
macro_rules! requests {
    (from $senders:expr, within $timeout:expr; $($request:ty => $reply:ty, $subject:literal;)*) => {$(
        impl crate::Message for $request {
            const SUBJECT: &'static str = $subject;
            const SENDERS: &'static [&'static str] = $senders;
        }

        impl crate::Request for $request {
            type Reply = $reply;
            const TIMEOUT: Duration = $timeout;
        }
    )*};
}

pub mod access;
pub mod browser;
pub mod channels;
mod client;
pub mod console;
pub mod core;
pub mod files;
mod inbox;
pub mod join;
pub mod lifecycle;
pub mod mcp;
pub mod memory;
pub mod scheduler;
pub mod services;
pub mod slices;
mod streams;
pub mod ticket;
pub mod tools;
pub mod trace;
pub mod vault;
mod wire;

use std::time::Duration;

pub use client::{Bus, Received, Responder, Subscription};
pub use files::MAX_FILE_BYTES;
pub use inbox::{Acknowledgement, Arrivals, Inbox, Taken};
use serde::{Serialize, de::DeserializeOwned};
pub use streams::OldStreams;

/// The services that others address by name.
pub mod names {
    pub const CORE: &str = "agent-core";
    pub const CLI: &str = domain::address::TERMINAL;
    pub const MEMORY: &str = "memory";
    pub const SCHEDULER: &str = "scheduler";
    pub const MCP: &str = "mcp";
    pub const BROWSER: &str = "browser";
    pub const VAULT: &str = "keepassxc-bridge";
    pub const WEB: &str = domain::address::WEB;
}

/// The server's `max_payload`. Anything that may be larger travels as a file or in pages.
pub const MAX_PAYLOAD_BYTES: usize = 8 << 20;

/// Ties a type to its subject and to those who may send it.
pub trait Message: Serialize + DeserializeOwned + Send + 'static {
    /// `{to}`, `{from}` and `{account}` each stand for one token.
    const SUBJECT: &'static str;
    /// Empty: anyone who can prove their name.
    const SENDERS: &'static [&'static str];

    fn account(&self) -> &str {
        domain::address::DEFAULT_ACCOUNT
    }
}

/// A message that is answered.
pub trait Request: Message {
    type Reply: Serialize + DeserializeOwned + Send + 'static;
    const TIMEOUT: Duration;
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Nobody received the request, so it had no effect.
    #[error("{0} is not running")]
    Absent(String),
    /// The request may have had its effect.
    #[error("{0} did not answer in time")]
    TimedOut(String),
    /// The receiver's own words.
    #[error("{0}")]
    Refused(String),
    #[error("the message has {0} bytes, and the bus carries at most {MAX_PAYLOAD_BYTES}")]
    TooLarge(usize),
    #[error("the file is no longer kept")]
    FileGone,
    #[error("the file is larger than {} MiB", MAX_FILE_BYTES >> 20)]
    FileTooLarge,
    #[error("there is no room for the file on the core's disk")]
    NoRoom,
    #[error("the bus failed: {0}")]
    Transport(String),
}

impl Error {
    fn transport(error: impl std::fmt::Display) -> Self {
        Self::Transport(error.to_string())
    }
}

impl From<Error> for domain::Phrase {
    fn from(error: Error) -> Self {
        match error {
            Error::Absent(name) => domain::phrase!("service-absent", name = name),
            Error::TimedOut(name) => domain::phrase!("service-late", name = name),
            Error::FileGone => domain::phrase!("file-gone"),
            Error::FileTooLarge => domain::phrase!("file-too-large", mib = MAX_FILE_BYTES >> 20),
            Error::NoRoom => domain::phrase!("file-no-room"),
            other => other.to_string().into(),
        }
    }
}
