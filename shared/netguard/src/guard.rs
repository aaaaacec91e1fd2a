//! The rule: public addresses, and the private ones that the owner has listed.

use std::{
    net::{IpAddr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use ipnet::IpNet;
use url::Host;

use crate::private_kind;

const LOOKUP_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Guard {
    exceptions: Arc<[Exception]>,
}

/// Why a host was not reached, in words for the model.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error(
        "{host} is a {kind} address ({}), which is off limits. The owner can allow it by adding \"{host}:{}\" to \
         network.allowPrivate.", address.ip(), address.port()
    )]
    Private { host: String, address: SocketAddr, kind: &'static str },
    #[error("The name {host} could not be resolved. Check its spelling.")]
    Unresolved { host: String },
    #[error("{host} could not be reached: {cause}.")]
    Unreachable { host: String, cause: String },
}

impl Guard {
    /// Each entry is `host`, `host:port` or a CIDR range. One that is none of these allows nothing.
    pub fn new(allow_private: &[String]) -> Self {
        Self { exceptions: allow_private.iter().filter_map(|entry| Exception::parse(entry)).collect() }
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

    /// The addresses of `host` that may be reached; never empty. Connect to these, not to the name.
    pub async fn resolve(&self, host: &str, port: u16) -> Result<Vec<SocketAddr>, Refusal> {
        let unresolved = || Refusal::Unresolved { host: host.into() };
        let found = match parse_host(host).ok_or_else(unresolved)? {
            Target::Range(literal) => vec![SocketAddr::new(literal.addr(), port)],
            Target::Name(name) => {
                let lookup = tokio::time::timeout(LOOKUP_TIMEOUT, tokio::net::lookup_host((name, port))).await;
                lookup.map_err(|_| unresolved())?.map_err(|_| unresolved())?.collect()
            }
        };
        let allowed: Vec<_> = found.iter().copied().filter(|address| self.check(host, *address).is_ok()).collect();
        if allowed.is_empty() {
            self.check(host, *found.first().ok_or_else(unresolved)?)?;
        }
        Ok(allowed)
    }
}

/// Whether this can be an entry of `network.allowPrivate`.
pub fn is_valid_exception(entry: &str) -> bool {
    Exception::parse(entry).is_some()
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Exception {
    target: Target,
    port: Option<u16>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Target {
    Name(String),
    Range(IpNet),
}

impl Exception {
    fn parse(entry: &str) -> Option<Self> {
        let entry = entry.trim();
        if let Some(target) = entry.parse().ok().map(Target::Range).or_else(|| parse_host(entry)) {
            return Some(Self { target, port: None });
        }
        let (host, port) = entry.rsplit_once(':')?;
        Some(Self { target: parse_host(host)?, port: Some(port.parse().ok()?) })
    }

    fn covers(&self, host: &str, address: SocketAddr) -> bool {
        self.port.is_none_or(|port| port == address.port())
            && match &self.target {
                Target::Range(range) => range.contains(&address.ip().to_canonical()),
                Target::Name(_) => parse_host(host).as_ref() == Some(&self.target),
            }
    }
}

/// Reads a host as a browser does, so `0x7f.1` is an address and `LocalHost.` is `localhost`.
fn parse_host(host: &str) -> Option<Target> {
    let literal = |address: IpAddr| Target::Range(address.into());
    host.parse().ok().map(literal).or_else(|| {
        Some(match Host::parse(host).ok()? {
            Host::Domain(name) => Target::Name(name.trim_end_matches('.').into()),
            Host::Ipv4(address) => literal(address.into()),
            Host::Ipv6(address) => literal(address.into()),
        })
    })
}

#[cfg(test)]
mod tests {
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

    #[tokio::test]
    async fn odd_spellings_of_loopback_are_refused_with_the_remedy() {
        for host in ["127.1", "0x7f000001", "2130706433", "0177.0.0.1", "[::1]", "::1", "[::ffff:7f00:1]", "localhost"]
        {
            let refusal = Guard::default().resolve(host, 80).await.unwrap_err();
            assert!(refusal.to_string().contains("network.allowPrivate"), "{host}: {refusal}");
        }
    }
}
