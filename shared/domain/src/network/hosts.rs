//! Hosts as a browser reads them, and the patterns of `network.noProxy`.

use std::net::IpAddr;

use ipnet::IpNet;
use url::Host;

use crate::policy::glob;

/// The endings that routers, clouds and the standards give to names which no public DNS knows.
const LOCAL_ENDINGS: &[&str] =
    &["localhost", "local", "localdomain", "lan", "home", "corp", "internal", "intranet", "private", "arpa"];

/// `0x7f.1` is an address, `LocalHost.` is `localhost`, and a name in Cyrillic becomes its `xn--` form.
pub fn parse_host(text: &str) -> Option<Host> {
    Some(match text.parse().map(Host::Ipv6).or_else(|_| Host::parse(text)).ok()? {
        Host::Domain(name) => Host::Domain(name.trim_end_matches('.').into()),
        address => address,
    })
}

fn address_of(host: &Host) -> Option<IpAddr> {
    match host {
        Host::Domain(_) => None,
        Host::Ipv4(address) => Some((*address).into()),
        Host::Ipv6(address) => Some(address.to_canonical()),
    }
}

/// Whether it means this machine. At a proxy it would mean another.
pub fn is_loopback(host: &Host) -> bool {
    match host {
        Host::Domain(name) => is_within(name, "localhost"),
        _ => address_of(host).is_some_and(|address| address.is_loopback() || address.is_unspecified()),
    }
}

/// Whether only a private network can give this name a meaning, as with `router` or `nas.lan`.
pub fn is_local_name(name: &str) -> bool {
    name.rsplit_once('.').is_none_or(|(_, ending)| LOCAL_ENDINGS.contains(&ending))
}

fn is_within(name: &str, domain: &str) -> bool {
    name.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostPattern {
    hosts: Hosts,
    port: Option<u16>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Hosts {
    /// With every name under it.
    Domain(String),
    Glob(String),
    Range(IpNet),
}

impl HostPattern {
    /// A name, `.name`, a glob, an address or a CIDR range, with or without `:port`.
    pub fn parse(entry: &str) -> Option<Self> {
        let entry = entry.trim();
        if let Some(hosts) = Hosts::parse(entry) {
            return Some(Self { hosts, port: None });
        }
        let (hosts, port) = entry.rsplit_once(':')?;
        Some(Self { hosts: Hosts::parse(hosts)?, port: Some(port.parse().ok()?) })
    }

    pub fn matches(&self, host: &Host, port: u16) -> bool {
        self.port.is_none_or(|own| own == port)
            && match &self.hosts {
                Hosts::Domain(domain) => matches!(host, Host::Domain(name) if is_within(name, domain)),
                Hosts::Glob(pattern) => glob(pattern, &host.to_string()),
                Hosts::Range(range) => address_of(host).is_some_and(|address| range.contains(&address)),
            }
    }
}

impl Hosts {
    fn parse(text: &str) -> Option<Self> {
        if let Ok(range) = text.parse() {
            return Some(Self::Range(range));
        }
        let text = text.strip_prefix('.').unwrap_or(text);
        if text.contains('*') {
            let labels: Option<Vec<_>> = text.trim_end_matches('.').split('.').map(label).collect();
            return Some(Self::Glob(labels?.join(".")));
        }
        match parse_host(text)? {
            Host::Domain(name) => name.split('.').all(|part| label(part).is_some()).then_some(Self::Domain(name)),
            host => address_of(&host).map(|address| Self::Range(address.into())),
        }
    }
}

/// One label as a URL has it. Punycode keeps no order of letters, so `*` cannot stand inside such a label.
fn label(text: &str) -> Option<String> {
    if !text.is_ascii() && !text.contains('*') {
        return label(&parse_host(text)?.to_string());
    }
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "-_*".contains(c));
    (is_plain && !text.is_empty()).then(|| text.to_ascii_lowercase())
}
