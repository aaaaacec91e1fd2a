//! The way out: it connects by the rule of [`domain::network`], and keeps the agent's requests from private addresses.
//!
//! Invariant: a guarded connection goes to the very address that was checked, so a name cannot change its answer in
//! between. [`Guard::judge`] has the two cases in which a proxy is given the name.

mod dial;
mod guard;
pub mod http;
mod proxy;
mod ranges;
pub mod trust;

pub use dial::{Stream, dial, reach_proxy};
pub use guard::{Guard, Refusal, Route, Target, is_valid_exception};
pub use proxy::{Proxy, Refused, Relay};
pub use ranges::{is_public, private_kind};
