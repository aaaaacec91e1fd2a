//! Ids, messages, routing, policy and quotas: pure, with no I/O.

pub mod address;
pub mod admin;
pub mod chat;
pub mod commands;
pub mod event;
pub mod guard;
pub mod ids;
pub mod inbound;
mod language;
pub mod markdown;
pub mod memory;
pub mod model;
pub mod network;
pub mod origin;
pub mod outbound;
pub mod panics;
pub mod phrase;
pub mod policy;
pub mod quota;
pub mod routing;
pub mod secret;
pub mod session;
pub mod settings;
pub mod terms;
pub mod text;
pub mod tool;
pub mod workspace;
mod zone;

pub use address::Address;
pub use language::{Language, UnknownLanguage};
pub use phrase::Phrase;
pub use secret::Secret;
pub use settings::Settings;
pub use zone::{UnknownZone, Zone, ZoneOffset};

/// An instant. Zones matter only where a time is read or shown.
pub type Time = chrono::DateTime<chrono::Utc>;
