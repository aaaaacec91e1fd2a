//! Whether a request is meant for this console, and whether another site's page made it.

use std::net::IpAddr;

use axum::http::HeaderMap;
use bus::slices::Web;
use url::{Host, Url};

use super::{host, text};

fn url_at(authority: &str) -> Option<Url> {
    Url::parse(&format!("http://{authority}")).ok().filter(|url| url.username().is_empty() && url.path() == "/")
}

fn public(config: &Web) -> Option<Url> {
    Url::parse(config.url.as_ref()?).ok()
}

/// A stranger can point a name of their own at this machine, but neither an address nor a name without a dot.
pub(super) fn is_our_host(config: &Web, authority: &str) -> bool {
    let Some(asked) = url_at(authority) else { return false };
    let is_named = || [public(config), url_at(&config.listen)].iter().flatten().any(|own| own.host() == asked.host());
    !matches!(asked.host(), Some(Host::Domain(name)) if name.contains('.')) || is_named()
}

/// A link from elsewhere may open a page. Nothing else from elsewhere counts, another port of this host included.
pub(super) fn is_from_elsewhere(config: &Web, headers: &HeaderMap) -> bool {
    let is_ours = |origin: &str| {
        origin.split_once("://").is_some_and(|(_, authority)| authority.eq_ignore_ascii_case(host(headers)))
            || public(config).is_some_and(|url| url.origin().ascii_serialization() == origin)
    };
    let is_foreign = ["cross-site", "same-site"].contains(&text(headers, "sec-fetch-site"));
    (headers.contains_key("origin") && !is_ours(text(headers, "origin")))
        || (is_foreign && text(headers, "sec-fetch-dest") != "document")
}

/// Behind a proxy of the owner's, whoever that proxy says it is.
pub(crate) fn caller(config: &Web, headers: &HeaderMap, peer: IpAddr) -> IpAddr {
    let is_near = peer.is_loopback() || matches!(peer, IpAddr::V4(peer) if peer.is_private());
    let named = text(headers, "x-forwarded-for").rsplit(',').next().and_then(|last| last.trim().parse().ok());
    named.filter(|_| is_near && config.url.is_some()).unwrap_or(peer)
}

pub(super) fn is_over_tls(config: &Web, headers: &HeaderMap) -> bool {
    let is_asked = |url: &Url| url_at(host(headers)).is_some_and(|asked| asked.host() == url.host());
    text(headers, "x-forwarded-proto") == "https"
        || text(headers, "origin").starts_with("https:")
        || public(config).is_some_and(|url| url.scheme() == "https" && is_asked(&url))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn config() -> Web {
        Web { listen: "box.lan:8787".into(), url: Some("https://agent.example.org".into()), ..Web::default() }
    }

    fn headers(pairs: &[(&'static str, &str)]) -> HeaderMap {
        let all = [("host", "127.0.0.1:8787")].iter().chain(pairs);
        let mut map = HeaderMap::new();
        all.for_each(|(name, value)| drop(map.insert(*name, value.parse().unwrap())));
        map
    }

    #[test]
    fn only_addresses_bare_names_and_the_configs_names_are_hosts() {
        for ours in ["127.0.0.1:8787", "localhost:9000", "[::1]:8787", "web:8787", "Agent.Example.org", "box.lan:8787"]
        {
            assert!(is_our_host(&config(), ours), "{ours}");
        }
        for other in
            ["", "example.org", "localhost.example.org", "127.0.0.1.example.org", "a.example@localhost", "evil."]
        {
            assert!(!is_our_host(&config(), other), "{other}");
        }
    }

    #[test]
    fn another_site_or_port_may_link_to_a_page_and_do_nothing_else() {
        let is_refused = |pairs: &[(&'static str, &str)]| is_from_elsewhere(&config(), &headers(pairs));
        assert!(!is_refused(&[]));
        assert!(!is_refused(&[("origin", "http://127.0.0.1:8787")]));
        assert!(!is_refused(&[("origin", "https://agent.example.org")]));
        assert!(!is_refused(&[("sec-fetch-site", "cross-site"), ("sec-fetch-dest", "document")]));
        for origin in ["null", "", "http://127.0.0.1:3000", "http://agent.example.org", "https://example.org"] {
            assert!(is_refused(&[("origin", origin), ("sec-fetch-dest", "document")]), "{origin}");
        }
        assert!(is_refused(&[("sec-fetch-site", "same-site"), ("sec-fetch-dest", "image")]));
    }

    #[test]
    fn only_a_proxy_nearby_is_believed_about_who_calls() {
        let forwarded = headers(&[("x-forwarded-for", "192.0.2.1, 192.0.2.2")]);
        let who = |config: &Web, peer: &str| caller(config, &forwarded, peer.parse().unwrap()).to_string();
        assert_eq!(who(&config(), "127.0.0.1"), "192.0.2.2");
        assert_eq!(who(&config(), "198.51.100.7"), "198.51.100.7");
        assert_eq!(who(&Web::default(), "127.0.0.1"), "127.0.0.1");
    }

    #[test]
    fn a_cookie_is_kept_to_tls_behind_the_proxy_and_not_through_a_tunnel() {
        assert!(is_over_tls(&config(), &headers(&[("host", "agent.example.org")])));
        assert!(!is_over_tls(&config(), &headers(&[])));
    }
}
