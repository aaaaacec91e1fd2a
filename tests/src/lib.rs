//! The harness, the fakes, the end-to-end stories and the benchmarks.
#![allow(clippy::unwrap_used, clippy::expect_used, reason = "a harness fails its test by panicking")]

pub mod abroad;
pub mod chaos;
pub mod collector;
pub mod discord;
pub mod dovecot;
mod home;
pub mod memory;
pub mod messenger;
pub mod model;
mod overlay;
mod paths;
pub mod process;
pub mod pty;
pub mod search;
pub mod slack;
mod small_disk;
mod stack;
pub mod stored_requests;
pub mod telegram;
pub mod vk;
mod wait;

pub use home::Home;
pub use overlay::{Overlay, merge};
pub use paths::{binaries, binary, outside_data, repository, skipped};
pub use process::{Output, Running, Signal};
pub use small_disk::SmallDisk;
pub use stack::{DISCORD_OWNER, NATS, Nats, OWNER, SLACK_OWNER, Stack, VK_OWNER};
pub use wait::{DEADLINE, Outcome, eventually, eventually_within, soon};
