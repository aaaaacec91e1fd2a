//! The rule: public addresses, and the private ones that the owner has listed.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use domain::network::{HostPattern, Network, ProxyAddress, Scheme, Way, is_local_name, parse_host};
use ipnet::IpNet;
use url::Host;

use crate::{dial::look_up, private_kind};

const LOOKUP_TIMEOUT: Duration = Duration::from_secs(10);
/// Where lookups are blocked, each connection waits this long before the proxy is given the name.
const BRIEF_LOOKUP_TIMEOUT: Duration = Duration::from_secs(3);
const HTTPS_PORT: u16 = 443;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Guard {
    exceptions: Arc<[Exception]>,
    /// If set, no other host is reached, or even looked up.
    only: Option<Arc<[HostPattern]>>,
    network: Network,
}

/// How a host is reached.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Route {
    pub proxy: Option<ProxyAddress>,
    pub target: Target,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    /// Never empty. Connect to these, not to the name.
    Addresses(Vec<SocketAddr>),
    /// For the proxy to look up, with the port.
    Name(String, u16),
}

/// Why a host was not reached, in words for the model.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error(
        "{host} is a {kind} address ({}), which is off limits. The owner can allow it by adding \"{host}:{}\" to \
         network.allowPrivate.", address.ip(), address.port()
    )]
    Private { host: String, address: SocketAddr, kind: &'static str },
    #[error(
        "{host}:{port} is not among the hosts that this command may reach. The owner can add it to tools.exec.hosts, \
         or to the `hosts` of the skill's entry."
    )]
    NotListed { host: String, port: u16 },
    #[error("The name {host} could not be resolved. Check its spelling.")]
    Unresolved { host: String },
    #[error(
        "The name {host} has no address here, so it cannot be checked. The proxy is trusted with it only for a public \
         https site on port 443, or if the owner adds \"{host}\" to network.allowPrivate."
    )]
    Unchecked { host: String },
    #[error("{host} could not be reached: {cause}.")]
    Unreachable { host: String, cause: String },
}

impl Guard {
    /// Each entry is `host`, `host:port` or a CIDR range. One that is none of these allows nothing.
    pub fn new(allow_private: &[String]) -> Self {
        let exceptions = allow_private.iter().filter_map(|entry| Exception::parse(entry)).collect();
        Self { exceptions, ..Self::default() }
    }

    /// Each entry is a [`HostPattern`]. A private address must still be an exception.
    pub fn only(self, hosts: &[String]) -> Self {
        Self { only: Some(hosts.iter().filter_map(|entry| HostPattern::parse(entry)).collect()), ..self }
    }

    pub fn through(self, network: Network) -> Self {
        Self { network, ..self }
    }

    pub fn network(&self) -> &Network {
        &self.network
    }

    /// Whether `address`, which `host` resolved to, may be reached. It does no I/O.
    pub fn check(&self, host: &str, address: SocketAddr) -> Result<(), Refusal> {
        match private_kind(address.ip()) {
            Some(kind) if !self.exceptions.iter().any(|exception| exception.covers(host, address)) => {
                Err(Refusal::Private { host: host.into(), address, kind })
            }
            _ => Ok(()),
        }
    }

    /// Looks `host` up, and judges it.
    pub async fn route(&self, host: &str, port: u16) -> Result<Route, Refusal> {
        self.judge(host, port, &self.look_up(host, port).await)
    }

    /// Empty if the name has no address here, or if the route is the same whatever address it has.
    pub(crate) async fn look_up(&self, host: &str, port: u16) -> Vec<SocketAddr> {
        let Some(parsed) = parse_host(host).filter(|_| self.is_listed(host, port)) else { return Vec::new() };
        let limit = match self.proxy(host, port).ok().and_then(|proxy| self.name_for(proxy.as_ref(), host, port)) {
            Some(name) if self.lists(&name, port) => return Vec::new(),
            Some(_) => BRIEF_LOOKUP_TIMEOUT,
            None => LOOKUP_TIMEOUT,
        };
        tokio::time::timeout(limit, look_up(&parsed, port)).await.ok().and_then(Result::ok).unwrap_or_default()
    }

    /// How to reach `host`, which has the addresses `found` on this machine. It does no I/O.
    ///
    /// A proxy is given the checked addresses, because its own lookup could lead into the network where it stands. It
    /// is given the name if the owner has listed that, or for https, where the wrong server fails the certificate check.
    pub fn judge(&self, host: &str, port: u16, found: &[SocketAddr]) -> Result<Route, Refusal> {
        if !self.is_listed(host, port) {
            return Err(Refusal::NotListed { host: host.into(), port });
        }
        let proxy = self.proxy(host, port)?;
        let allowed: Vec<_> = found.iter().copied().filter(|address| self.check(host, *address).is_ok()).collect();
        if let (Some(first), []) = (found.first(), &allowed[..]) {
            self.check(host, *first)?;
        }
        if let Some(name) = self.name_for(proxy.as_ref(), host, port).filter(|_| allowed.len() == found.len()) {
            return Ok(Route { proxy, target: Target::Name(name, port) });
        }
        if allowed.is_empty() {
            let host = host.into();
            let could_ask = proxy.is_some_and(|proxy| proxy.scheme != Scheme::Socks5);
            return Err(if could_ask { Refusal::Unchecked { host } } else { Refusal::Unresolved { host } });
        }
        // At the proxy, a loopback address would mean the proxy's own machine.
        let (here, elsewhere): (Vec<_>, Vec<_>) = allowed.iter().partition(|address| address.ip().is_loopback());
        Ok(match proxy {
            Some(_) if elsewhere.is_empty() => Route { proxy: None, target: Target::Addresses(here) },
            Some(_) => Route { proxy, target: Target::Addresses(elsewhere) },
            None => Route { proxy, target: Target::Addresses(allowed) },
        })
    }

    fn is_listed(&self, host: &str, port: u16) -> bool {
        let matches = |pattern: &HostPattern| parse_host(host).is_some_and(|host| pattern.matches(&host, port));
        self.only.as_ref().is_none_or(|only| only.iter().any(matches))
    }

    fn proxy(&self, host: &str, port: u16) -> Result<Option<ProxyAddress>, Refusal> {
        let Way::Through(proxy) = self.network.way(None, host, port) else { return Ok(None) };
        let parsed = ProxyAddress::parse(proxy.expose());
        parsed.map(Some).map_err(|error| Refusal::Unreachable { host: host.into(), cause: error.to_string() })
    }

    /// The name, if `proxy` may look it up itself.
    fn name_for(&self, proxy: Option<&ProxyAddress>, host: &str, port: u16) -> Option<String> {
        proxy.filter(|proxy| proxy.scheme != Scheme::Socks5)?;
        let Host::Domain(name) = parse_host(host)? else { return None };
        (self.lists(&name, port) || port == HTTPS_PORT && !is_local_name(&name)).then_some(name)
    }

    fn lists(&self, name: &str, port: u16) -> bool {
        self.exceptions.iter().any(|exception| exception.names(name, port))
    }
}

/// Whether this can be an entry of `network.allowPrivate`.
pub fn is_valid_exception(entry: &str) -> bool {
    Exception::parse(entry).is_some()
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Exception {
    hosts: Hosts,
    port: Option<u16>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Hosts {
    Name(String),
    Range(IpNet),
}

impl Exception {
    fn parse(entry: &str) -> Option<Self> {
        let entry = entry.trim();
        if let Some(hosts) = entry.parse().ok().map(Hosts::Range).or_else(|| Hosts::one(entry)) {
            return Some(Self { hosts, port: None });
        }
        let (host, port) = entry.rsplit_once(':')?;
        Some(Self { hosts: Hosts::one(host)?, port: Some(port.parse().ok()?) })
    }

    fn covers(&self, host: &str, address: SocketAddr) -> bool {
        self.port.is_none_or(|port| port == address.port())
            && match &self.hosts {
                Hosts::Range(range) => range.contains(&address.ip().to_canonical()),
                Hosts::Name(_) => Hosts::one(host).as_ref() == Some(&self.hosts),
            }
    }

    fn names(&self, name: &str, port: u16) -> bool {
        self.port.is_none_or(|own| own == port) && matches!(&self.hosts, Hosts::Name(own) if own == name)
    }
}

impl Hosts {
    fn one(host: &str) -> Option<Self> {
        Some(match parse_host(host)? {
            Host::Domain(name) => Self::Name(name),
            Host::Ipv4(address) => Self::Range(IpNet::V4(address.into())),
            Host::Ipv6(address) => Self::Range(IpNet::V6(address.into())),
        })
    }
}

#[cfg(test)]
mod tests {
    use domain::Secret;

    use super::*;

    #[test]
    fn an_exception_covers_only_what_it_names() {
        let entries = ["127.0.0.1:8443", " NAS.local ", "10.8.0.0/16", "[::1]:81", "роутер.дом:80", "not a host"];
        let guard = Guard::new(&entries.map(String::from));
        let allows = |host, address: &str| guard.check(host, address.parse().unwrap()).is_ok();
        assert!(allows("localhost", "127.0.0.1:8443") && !allows("localhost", "127.0.0.1:8444"));
        assert!(allows("nas.local.", "192.168.1.5:80") && !allows("other.local", "192.168.1.5:80"));
        assert!(allows("a", "10.8.3.4:22") && !allows("a", "10.9.3.4:22"));
        assert!(allows("[::1]", "[::1]:81") && !allows("[::1]", "[::1]:80"));
        assert!(allows("РОУТЕР.дом", "192.168.0.1:80"));
        assert!(!is_valid_exception("not a host") && !is_valid_exception("a:http") && !is_valid_exception(""));
    }

    fn behind(proxy: &str, allow_private: &[&str]) -> Guard {
        let network = Network { proxy: Some(Secret::new(proxy)), no_proxy: vec!["*.ru".into()], ..Network::default() };
        Guard::new(&allow_private.iter().map(|entry| (*entry).into()).collect::<Vec<_>>()).through(network)
    }

    fn verdict(guard: &Guard, host: &str, port: u16, found: &str) -> String {
        let found: Vec<_> = found.split_whitespace().map(|it| SocketAddr::new(it.parse().unwrap(), port)).collect();
        match guard.judge(host, port, &found) {
            Ok(Route { proxy: Some(_), target: Target::Name(name, _) }) => format!("proxy {name}"),
            Ok(Route { proxy, target: Target::Addresses(addresses) }) => {
                let addresses: Vec<_> = addresses.iter().map(|address| address.ip().to_string()).collect();
                format!("{} {}", if proxy.is_some() { "proxy" } else { "direct" }, addresses.join(" "))
            }
            Ok(route) => panic!("{route:?}"),
            Err(refusal) => format!("{refusal:?}").split(' ').next().unwrap().into(),
        }
    }

    #[test]
    fn a_proxy_gets_a_name_only_for_public_https_or_if_it_is_listed_wherever_the_proxy_stands() {
        for proxy in ["socks5h://127.0.0.1:1080", "http://192.168.1.1:3128", "https://proxy.example"] {
            let guard = behind(proxy, &["wiki.corp", "127.0.0.1:8443"]);
            for (host, port, found, expected) in [
                ("169.254.169.254", 443, "169.254.169.254", "Private"),
                ("192.168.1.1", 80, "192.168.1.1", "Private"),
                ("inside.example", 443, "10.0.0.5", "Private"),
                ("localhost", 443, "127.0.0.1", "Private"),
                ("8.8.8.8", 443, "8.8.8.8", "proxy 8.8.8.8"),
                ("Site.example.", 443, "8.8.8.8", "proxy site.example"),
                ("blocked.example", 443, "", "proxy blocked.example"),
                ("mixed.example", 443, "10.0.0.5 8.8.8.8", "proxy 8.8.8.8"),
                ("site.example", 80, "8.8.8.8", "proxy 8.8.8.8"),
                ("blocked.example", 80, "", "Unchecked"),
                ("blocked.example", 8443, "", "Unchecked"),
                ("router", 443, "", "Unchecked"),
                ("metadata.google.internal", 443, "", "Unchecked"),
                ("wiki.corp", 80, "", "proxy wiki.corp"),
                ("mine.example", 8443, "127.0.0.1", "direct 127.0.0.1"),
                ("vk.ru", 443, "8.8.8.8", "direct 8.8.8.8"),
                ("vk.ru", 443, "", "Unresolved"),
                ("vk.ru", 443, "10.0.0.5", "Private"),
            ] {
                assert_eq!(verdict(&guard, host, port, found), expected, "{proxy} {host}:{port}");
            }
        }
        let guard = behind("socks5://192.168.1.1", &[]);
        assert_eq!(verdict(&guard, "site.example", 443, "8.8.8.8"), "proxy 8.8.8.8");
        assert_eq!(verdict(&guard, "blocked.example", 443, ""), "Unresolved");
    }

    #[test]
    fn a_list_of_hosts_shuts_out_the_rest_and_opens_no_private_address_by_a_wildcard() {
        let hosts = ["github.com", "*.pypi.org", "nas.local", "127.0.0.1:8443"].map(String::from);
        let guard = Guard::new(&[&hosts[..], &["10.0.0.0/8".into()]].concat()).only(&hosts);
        for (host, port, found, expected) in [
            ("api.github.com", 443, "8.8.8.8", "direct 8.8.8.8"),
            ("files.pypi.org", 443, "8.8.8.8", "direct 8.8.8.8"),
            ("nas.local", 80, "192.168.1.5", "direct 192.168.1.5"),
            ("127.0.0.1", 8443, "127.0.0.1", "direct 127.0.0.1"),
            ("notgithub.com", 443, "8.8.8.8", "NotListed"),
            ("8.8.8.8", 443, "8.8.8.8", "NotListed"),
            ("127.0.0.1", 8444, "127.0.0.1", "NotListed"),
            ("10.0.0.5", 80, "10.0.0.5", "NotListed"),
            ("files.pypi.org", 80, "169.254.169.254", "Private"),
            ("x.github.com", 80, "192.168.1.1", "Private"),
        ] {
            assert_eq!(verdict(&guard, host, port, found), expected, "{host}:{port}");
        }
    }

    #[test]
    fn no_route_holds_a_private_address_or_a_name_that_has_one() {
        let mut rng = fastrand::Rng::with_seed(18);
        let guards = [behind("socks5h://127.0.0.1", &[]), behind("socks5://127.0.0.1", &[]), Guard::default()];
        for _ in 0..5000 {
            let port = [80, 443][rng.usize(..2)];
            let address = |_| SocketAddr::from(([[10, 127, 8, 169][rng.usize(..4)], 254, rng.u8(..), 1], port));
            let found: Vec<_> = (0..3).map(address).collect();
            let found = &found[..rng.usize(..=3)];
            let all_public = |addresses: &[SocketAddr]| addresses.iter().all(|it| private_kind(it.ip()).is_none());
            match guards[rng.usize(..3)].judge("site.example", port, found).map(|route| route.target) {
                Ok(Target::Addresses(addresses)) => assert!(!addresses.is_empty() && all_public(&addresses)),
                Ok(Target::Name(..)) => assert!(port == 443 && all_public(found)),
                Err(_) => assert!(found.iter().all(|it| private_kind(it.ip()).is_some())),
            }
        }
    }

    #[tokio::test]
    async fn odd_spellings_of_loopback_are_refused_with_the_remedy() {
        for host in ["127.1", "0x7f000001", "2130706433", "0177.0.0.1", "[::1]", "::1", "[::ffff:7f00:1]", "localhost"]
        {
            let refusal = Guard::default().route(host, 80).await.unwrap_err();
            assert!(refusal.to_string().contains("network.allowPrivate"), "{host}: {refusal}");
        }
    }
}
