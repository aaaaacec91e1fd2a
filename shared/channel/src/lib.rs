//! What every channel does: polling that never gives up, splitting, previews, receipts and health.
//!
//! A channel service implements [`Messenger`], which only translates, and calls [`serve`].

mod chats;
mod config;
mod core_watch;
mod deliver;
mod drafts;
mod file_failures;
pub mod http;
mod hub;
mod ledger;
pub mod markdown;
mod messenger;
mod poller;
mod preview;
mod recent;
pub mod socket;
mod supervise;

pub use async_trait::async_trait;
pub use bus::channels::{Check, Linking};
pub use config::Config;
pub use domain::{
    Address, Secret,
    inbound::{Attachment, Inbound, Peer, PeerKind},
};
pub use messenger::{Batch, Failure, Manners, Messenger, Outgoing, Press, Upload, digest};
pub use recent::Recent;
pub use supervise::serve;
