//! The way out: which connections go through a proxy, and whom they trust besides the system's roots.

mod hosts;
mod proxy;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use hosts::{HostPattern, is_local_name, is_loopback, parse_host};
pub use proxy::{BadProxy, ProxyAddress, Scheme};
use serde::{Deserialize, Serialize};

use crate::Secret;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Network {
    pub proxy: Option<Secret>,
    /// Each is a [`HostPattern`].
    pub no_proxy: Vec<String>,
    /// The certificates of `network.caFile`, each as DER in base64. Services may not see the file.
    pub authorities: Arc<[String]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way<'a> {
    Direct,
    Through(&'a Secret),
    /// The config does not say. A client that obeys `HTTPS_PROXY` does so, and any other goes directly.
    Unstated,
}

impl Network {
    pub fn is_empty(&self) -> bool {
        self.proxy.is_none() && self.no_proxy.is_empty() && self.authorities.is_empty()
    }

    /// The rule for every connection. `own` is the proxy of its provider, account or search service.
    ///
    /// It judges the host as it is written, since a lookup may be blocked or forged.
    pub fn way<'a>(&'a self, own: Option<&'a Secret>, host: &str, port: u16) -> Way<'a> {
        if let Some(own) = own {
            return Way::Through(own);
        }
        let is_exempt = |host: url::Host| {
            let mut patterns = self.no_proxy.iter().filter_map(|entry| HostPattern::parse(entry));
            is_loopback(&host) || patterns.any(|pattern| pattern.matches(&host, port))
        };
        match &self.proxy {
            _ if parse_host(host).is_some_and(is_exempt) => Way::Direct,
            Some(proxy) => Way::Through(proxy),
            None => Way::Unstated,
        }
    }

    /// [`Self::way`] to the host of `url`.
    pub fn way_to<'a>(&'a self, own: Option<&'a Secret>, url: &url::Url) -> Way<'a> {
        self.way(own, url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default())
    }

    /// The shared proxy, which displays without its user and password.
    pub fn proxy_address(&self) -> Option<ProxyAddress> {
        ProxyAddress::parse(self.proxy.as_ref()?.expose()).ok()
    }

    /// For whoever must not use the proxy, or need not know it.
    pub fn trust_only(&self) -> Self {
        Self { authorities: self.authorities.clone(), ..Self::default() }
    }
}
