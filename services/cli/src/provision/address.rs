//! Where the bus listens, and whose bus answers there.

use std::{
    net::{IpAddr, Ipv4Addr, TcpListener},
    os::unix::ffi::OsStrExt,
    time::Duration,
};

use anyhow::Context;
use bus::{join::Join, names::CLI};
use config::{Config, Home};
use domain::Secret;
use ring::hmac;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};

use super::{Installation, JOIN_FILE};

const NATS_PORT: u16 = 4222;
/// Below the ports that the kernel hands to outgoing connections, one of which could otherwise take ours.
const PORTS: std::ops::Range<u16> = 20_000..32_000;

pub(super) struct Address {
    pub(super) listen: String,
    /// For the processes of this home.
    pub(super) url: String,
    pub(super) tls: bool,
    /// Whether the server runs from this home.
    pub(super) ours: bool,
}

/// The bus's host name on a container network, where compose supervises everything.
pub(crate) fn container_host() -> Option<String> {
    std::env::var("LLMAGENT_BUS_HOST").ok().filter(|host| !host.is_empty())
}

pub(super) async fn choose(config: &Config, server_name: &str, kept: &mut Option<u16>) -> anyhow::Result<Address> {
    if let Some(url) = &config.bus.url {
        return Ok(Address { listen: format!("127.0.0.1:{NATS_PORT}"), url: url.clone(), tls: false, ours: false });
    }
    let (host, port) = match (&config.bus.listen, container_host()) {
        (Some(listen), _) => split(listen).map(|(host, port)| (host, port.unwrap_or(NATS_PORT)))?,
        (None, Some(host)) => {
            let listen = format!("0.0.0.0:{NATS_PORT}");
            let url = url("nats", &host, NATS_PORT);
            return Ok(Address { listen, url, tls: false, ours: true });
        }
        (None, None) => ("127.0.0.1".into(), *kept.insert(usable_port(*kept, server_name).await?)),
    };
    let ip = host.parse::<IpAddr>().ok();
    // Passwords and dialogue never cross a network in the clear.
    let tls = config.bus.tls || !ip.map_or(host == "localhost", |ip| ip.is_loopback());
    let near = if ip.is_some_and(|ip| ip.is_unspecified()) { "127.0.0.1".into() } else { host.clone() };
    let url = url(if tls { "tls" } else { "nats" }, &container_host().unwrap_or(near), port);
    Ok(Address { listen: with_port(&host, port), url, tls, ours: true })
}

/// How other hosts reach the bus, if the config tells.
pub(super) fn advertised(config: &Config) -> Option<String> {
    let (listen_host, listen_port) = split(config.bus.listen.as_ref()?).ok()?;
    let (host, port) = config.bus.advertise.as_deref().map_or(Ok((listen_host, None)), split).ok()?;
    let is_anywhere = host.parse::<IpAddr>().is_ok_and(|ip| ip.is_unspecified());
    (!is_anywhere).then(|| url("tls", &host, port.or(listen_port).unwrap_or(NATS_PORT)))
}

async fn usable_port(kept: Option<u16>, server_name: &str) -> anyhow::Result<u16> {
    let is_free = |port: &u16| TcpListener::bind((Ipv4Addr::LOCALHOST, *port)).is_ok();
    if let Some(port) = kept {
        // A server that is just starting or stopping holds its port for a moment without a word.
        for _ in 0..3 {
            if is_free(&port) || greeting(&url("nats", "127.0.0.1", port)).await.as_deref() == Some(server_name) {
                return Ok(port);
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        tracing::warn!(port, "another program has taken the bus's port; moving to a free one");
    }
    (0..200).map(|_| fastrand::u16(PORTS)).find(is_free).context("no loopback port is free; set `bus.listen`")
}

/// Differs even between a home and its copy, so that neither takes the other's bus for its own.
pub(super) fn server_name(home: &Home, root: &Secret) -> String {
    let path = home.root().canonicalize().unwrap_or_else(|_| home.root().into());
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, root.expose().as_bytes()), path.as_os_str().as_bytes());
    format!("llmagent-{}", hex::encode(&tag.as_ref()[..8]))
}

/// Whether a server with this home's config answers at the address in the terminal's join file.
pub(crate) async fn is_served(home: &Home) -> bool {
    let (Ok(join), Ok(Some(installation))) = (Join::read(&home.state(CLI).join(JOIN_FILE)), Installation::read(home))
    else {
        return false;
    };
    greeting(&join.url).await == Some(server_name(home, &installation.root))
}

/// The name with which a NATS server greets a connection.
async fn greeting(url: &str) -> Option<String> {
    let (host, port) = split(url).ok()?;
    let read = async {
        let stream = tokio::net::TcpStream::connect((host, port.unwrap_or(NATS_PORT))).await.ok()?;
        let line = BufReader::new(stream.take(16 << 10)).lines().next_line().await.ok()??;
        let info: serde_json::Value = serde_json::from_str(line.strip_prefix("INFO ")?).ok()?;
        info["server_name"].as_str().map(String::from)
    };
    tokio::time::timeout(Duration::from_secs(2), read).await.ok()?
}

/// The host, without brackets, and the port of `[scheme://]host[:port]`.
pub(super) fn split(address: &str) -> anyhow::Result<(String, Option<u16>)> {
    let address = address.trim();
    if address.parse::<IpAddr>().is_ok() {
        return Ok((address.into(), None));
    }
    let bare = address.split_once("://").map_or(address, |(_, rest)| rest);
    let parsed = url::Url::parse(&format!("nats://{bare}")).ok();
    let parts = parsed.and_then(|url| Some((url.host_str()?.trim_matches(['[', ']']).to_lowercase(), url.port())));
    parts.with_context(|| format!("`{address}` is not a host with an optional port, such as home.example.org:4333"))
}

fn url(scheme: &str, host: &str, port: u16) -> String {
    format!("{scheme}://{}", with_port(host, port))
}

fn with_port(host: &str, port: u16) -> String {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_read_in_every_usual_form() {
        for (text, host, port) in [
            (" Home.Example.org ", "home.example.org", None),
            ("tls://home.example.org:4333", "home.example.org", Some(4333)),
            ("[::1]:80", "::1", Some(80)),
            ("::1", "::1", None),
        ] {
            assert_eq!(split(text).unwrap(), (host.into(), port));
        }
        for text in ["", "a b", "host:port"] {
            assert!(split(text).is_err(), "{text}");
        }
    }
}
