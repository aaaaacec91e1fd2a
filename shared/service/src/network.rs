//! The way out of this process, as the core last told it.

use domain::network::Network;
use parking_lot::Mutex;

static CURRENT: Mutex<Option<Network>> = Mutex::new(None);

/// The config's `network`. It is known once [`crate::Service::config`] has returned, whose receiver also changes
/// whenever this does.
pub fn network() -> Network {
    CURRENT.lock().clone().unwrap_or_default()
}

pub(crate) fn adopt(network: &Network) {
    *CURRENT.lock() = Some(network.clone());
}
