//! Whether `network.proxy` can be reached. While it cannot, every other probe fails with a vaguer cause.

use config::Config;

use super::Finding;

const CHECK: &str = "network";

pub(super) async fn probe(config: &Config) -> Vec<Finding> {
    let network = &config.settings.network;
    let Some(proxy) = network.proxy_address() else { return Vec::new() };
    let reached = match netguard::reach_proxy(network, &proxy).await {
        Ok(_) => Finding::ok(CHECK, format!("the proxy {proxy} takes connections")),
        Err(error) => Finding::error(CHECK, error.to_string(), "start it, or correct network.proxy"),
    };
    let apart = config.bus.remote.iter().filter(|_| !netguard::is_public(&proxy.host));
    let apart = apart.map(|name| Finding::ok(CHECK, format!("{name} runs on another host, and does not use it")));
    [reached].into_iter().chain(apart).collect()
}
