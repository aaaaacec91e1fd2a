//! Keeps the agent's requests away from private addresses.
//!
//! Invariant: a connection goes to the very address that was checked, so a name cannot change its answer in between.

mod guard;
mod proxy;
mod ranges;

pub use guard::{Guard, Refusal, is_valid_exception};
pub use proxy::{Proxy, Refused};
pub use ranges::private_kind;
