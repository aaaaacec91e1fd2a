//! The HTTP clients, one for each way to a provider.

use std::{collections::HashMap, time::Duration};

use domain::{
    Secret,
    network::{Network, Way},
    settings::Provider,
};
use parking_lot::Mutex;
use reqwest::Url;

use crate::{failure::ErrorResponse, http::misconfigured};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Default)]
pub(crate) struct Connections(Mutex<HashMap<Route, reqwest::Client>>);

#[derive(Clone, PartialEq, Eq, Hash)]
struct Route {
    proxy: Option<Secret>,
    network: Network,
    /// Loading the system's roots costs time and memory that a local model does not need.
    tls: bool,
    /// Such a client is left to `HTTPS_PROXY` and its kin, which must not apply to this machine.
    unstated: bool,
}

impl Connections {
    pub(crate) fn client(&self, provider: &Provider, url: &Url) -> Result<reqwest::Client, ErrorResponse> {
        let (proxy, network) = (provider.proxy.clone(), provider.network.clone());
        let route = Route {
            tls: netguard::http::needs_tls(&network, proxy.as_ref(), url),
            unstated: network.way_to(proxy.as_ref(), url) == Way::Unstated,
            proxy,
            network,
        };
        let mut clients = self.0.lock();
        if let Some(client) = clients.get(&route) {
            return Ok(client.clone());
        }
        let client = route.client(url)?;
        clients.retain(|other, _| other.network == route.network);
        clients.insert(route, client.clone());
        Ok(client)
    }
}

impl Route {
    fn client(&self, url: &Url) -> Result<reqwest::Client, ErrorResponse> {
        // This fails only when the process has a provider already.
        #[allow(deprecated, reason = "ring is the one provider in the build")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut builder = netguard::http::client(&self.network, self.proxy.as_ref(), url)
            .map_err(|_| misconfigured("proxy is not an http or socks5h URL"))?
            .user_agent(concat!("llmagent/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_TIMEOUT)
            // A redirect would carry `x-api-key` and the dialogue to another host.
            .redirect(reqwest::redirect::Policy::none());
        if !self.tls {
            builder = builder.tls_certs_only([]);
        }
        Ok(builder.build()?)
    }
}
