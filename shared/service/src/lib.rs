//! What every process does, and what one with tools adds.
//!
//! [`run`] joins the bus and hands over a [`Service`]. A plugin then needs only a [`Provider`] and its [`Tool`]s.

#[cfg(feature = "sqlite")]
pub mod db;
mod disk;
mod health;
mod network;
mod process;
mod provider;
mod slice;
pub mod telemetry;
pub mod watchdog;

pub use disk::{Room, room_on_disk, write_atomically};
pub use domain::{
    event::{Event, Happening},
    guard::Sends,
    inbound::{Wake, WakeKind},
    tool::{Arguments, Brings, Effect, Note, Scope, ToolCall, ToolError, ToolOutput},
};
pub use health::Pulse;
pub use network::network;
pub use process::{RESTART_STATUS, Service, install_crypto, run};
pub use provider::{Offer, Provider, Tool};
pub use slice::read_config;
