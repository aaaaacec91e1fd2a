//! HTTP clients that follow the rule of [`Network::way`]. They are for addresses from the config, so they have no guard.

use domain::{
    Secret,
    network::{BadProxy, Network, ProxyAddress, Way},
};
use reqwest::{Certificate, ClientBuilder};
use url::Url;

/// A client for the server at `root`. `own` is the proxy of its provider, account or search service.
pub fn client(network: &Network, own: Option<&Secret>, root: &Url) -> Result<ClientBuilder, BadProxy> {
    let builder = reqwest::Client::builder().tls_certs_merge(certificates(network));
    Ok(match chooser(network, own, root)? {
        Some(choose) => builder.proxy(reqwest::Proxy::custom(choose)),
        None => builder,
    })
}

/// Gives the proxy of each request, since a redirect or an upload may lead to another host than `root`.
///
/// None: the client is left to `HTTPS_PROXY` and its kin.
pub fn chooser(
    network: &Network,
    own: Option<&Secret>,
    root: &Url,
) -> Result<Option<impl Fn(&Url) -> Option<Url> + Send + Sync + use<>>, BadProxy> {
    if network.way_to(own, root) == Way::Unstated {
        return Ok(None);
    }
    let proxy = own.or(network.proxy.as_ref()).map(|proxy| ProxyAddress::parse(proxy.expose())?.url()).transpose()?;
    let (network, own) = (network.clone(), own.cloned());
    Ok(Some(move |url: &Url| proxy.clone().filter(|_| network.way_to(own.as_ref(), url) != Way::Direct)))
}

/// Whether the server at `root`, or the proxy on the way, speaks TLS. If not, the system's roots need not be loaded.
pub fn needs_tls(network: &Network, own: Option<&Secret>, root: &Url) -> bool {
    let is_secure = |proxy: &Secret| Url::parse(proxy.expose()).is_ok_and(|proxy| proxy.scheme() == "https");
    root.scheme() == "https" || matches!(network.way_to(own, root), Way::Through(proxy) if is_secure(proxy))
}

/// Those of `network.caFile`.
pub fn certificates(network: &Network) -> Vec<Certificate> {
    crate::trust::authorities(network).filter_map(|der| Certificate::from_der(&der).ok()).collect()
}
