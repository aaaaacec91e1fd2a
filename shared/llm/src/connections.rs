//! The HTTP clients, one for each way to a provider.

use std::{collections::HashMap, net::IpAddr, time::Duration};

use domain::{Secret, settings::Provider};
use parking_lot::Mutex;
use reqwest::Url;

use crate::{failure::ErrorResponse, http::misconfigured};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Default)]
pub(crate) struct Connections(Mutex<HashMap<Route, reqwest::Client>>);

#[derive(Clone, PartialEq, Eq, Hash)]
struct Route {
    proxy: Option<Secret>,
    /// Loading the system's roots costs time and memory that a local model does not need.
    tls: bool,
    /// `HTTPS_PROXY` and its kin do not apply to this machine.
    loopback: bool,
}

impl Connections {
    pub(crate) fn client(&self, provider: &Provider, url: &Url) -> Result<reqwest::Client, ErrorResponse> {
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let proxy = provider.proxy.clone();
        let route = Route {
            tls: url.scheme() == "https" || proxy.as_ref().is_some_and(|proxy| proxy.expose().starts_with("https:")),
            loopback: host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback()),
            proxy,
        };
        let mut clients = self.0.lock();
        if let Some(client) = clients.get(&route) {
            return Ok(client.clone());
        }
        let client = route.client()?;
        clients.insert(route, client.clone());
        Ok(client)
    }
}

impl Route {
    fn client(&self) -> Result<reqwest::Client, ErrorResponse> {
        // This fails only when the process has a provider already.
        #[allow(deprecated, reason = "ring is the one provider in the build")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("llmagent/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_TIMEOUT)
            // A redirect would carry `x-api-key` and the dialogue to another host.
            .redirect(reqwest::redirect::Policy::none());
        if !self.tls {
            builder = builder.tls_certs_only([]);
        }
        if let Some(proxy) = &self.proxy {
            let known = |url: &Url| matches!(url.scheme(), "http" | "https" | "socks5" | "socks5h");
            let url = Url::parse(proxy.expose().trim()).ok().filter(known);
            let proxy = url.and_then(|url| reqwest::Proxy::all(url).ok());
            builder = builder.proxy(proxy.ok_or_else(|| misconfigured("proxy is not an http or socks5h URL"))?);
        } else if self.loopback {
            builder = builder.no_proxy();
        }
        Ok(builder.build()?)
    }
}
