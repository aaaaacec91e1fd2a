//! What every channel does: polling that never gives up, splitting, previews, receipts and health.
//!
//! A channel service implements [`Messenger`], which only translates, and calls [`serve`].

mod chats;
mod deliver;
pub mod http;
mod hub;
mod ledger;
pub mod markdown;
mod messenger;
mod poller;
mod preview;
mod supervise;

pub use messenger::{Batch, Failure, Manners, Messenger, Outgoing, Press, Upload};
pub use supervise::serve;
