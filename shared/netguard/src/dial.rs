//! Opens a connection, directly or through a proxy. A proxy that fails is never gone round.

use std::{
    fmt::Debug,
    io,
    net::{IpAddr, SocketAddr},
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use domain::network::{Network, ProxyAddress, Scheme, Way, parse_host};
use futures::future::select_ok;
use rustls::pki_types::ServerName;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::{TcpStream, lookup_host},
    time::timeout,
};
use tokio_socks::{TargetAddr, tcp::Socks5Stream};
use url::Host;

use crate::{Route, Target};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
const PROXY_TIMEOUT: Duration = Duration::from_secs(10);
/// How long one address of a host is tried before the next joins in.
const HEAD_START: Duration = Duration::from_millis(250);
const MAX_HEAD_BYTES: usize = 16 << 10;

pub trait Duplex: AsyncRead + AsyncWrite + Debug + Send + Sync + Unpin {}

impl<T: AsyncRead + AsyncWrite + Debug + Send + Sync + Unpin> Duplex for T {}

pub type Stream = Box<dyn Duplex>;

/// To a host from the config, so with no guard.
pub async fn dial(network: &Network, host: &str, port: u16) -> io::Result<Stream> {
    let proxy = match network.way(None, host, port) {
        Way::Through(proxy) => Some(ProxyAddress::parse(proxy.expose()).map_err(io::Error::other)?),
        Way::Direct | Way::Unstated => None,
    };
    let target = match parse_host(host).ok_or_else(|| io::Error::other("it is no host name"))? {
        Host::Domain(name) if proxy.as_ref().is_some_and(|it| it.scheme != Scheme::Socks5) => Target::Name(name, port),
        host => Target::Addresses(look_up(&host, port).await?),
    };
    follow(network, &Route { proxy, target }).await
}

pub(crate) async fn follow(network: &Network, route: &Route) -> io::Result<Stream> {
    let connecting = async {
        match (&route.proxy, &route.target) {
            (None, Target::Addresses(addresses)) => race(addresses, directly).await,
            (None, Target::Name(..)) => Err(io::Error::other("its address was not checked")),
            (Some(proxy), Target::Addresses(addresses)) => {
                race(addresses, |address| tunnel(network, proxy, TargetAddr::Ip(address))).await
            }
            (Some(proxy), Target::Name(name, port)) => {
                tunnel(network, proxy, TargetAddr::Domain(name.into(), *port)).await
            }
        }
    };
    timeout(CONNECT_TIMEOUT, connecting).await?
}

/// A connection to the proxy itself. The error names it, without its login.
pub async fn reach_proxy(network: &Network, proxy: &ProxyAddress) -> io::Result<Stream> {
    let connecting = async {
        let stream = race(&look_up(&proxy.host, proxy.port).await?, directly).await?;
        if proxy.scheme != Scheme::Https {
            return Ok(stream);
        }
        let name = ServerName::try_from(proxy.host.to_string().replace(['[', ']'], "")).map_err(io::Error::other)?;
        let connector = tokio_rustls::TlsConnector::from(crate::trust::tls(network).await?);
        io::Result::Ok(Box::new(connector.connect(name, stream).await?) as Stream)
    };
    let reached = timeout(PROXY_TIMEOUT, connecting).await.unwrap_or_else(|_| Err(io::ErrorKind::TimedOut.into()));
    reached.map_err(|error| io::Error::other(format!("the proxy {proxy} cannot be reached: {error}")))
}

pub(crate) async fn look_up(host: &Host, port: u16) -> io::Result<Vec<SocketAddr>> {
    Ok(match host {
        Host::Domain(name) => lookup_host((name.as_str(), port)).await?.collect(),
        Host::Ipv4(address) => vec![(IpAddr::from(*address), port).into()],
        Host::Ipv6(address) => vec![(IpAddr::from(*address), port).into()],
    })
}

/// The value of `Proxy-Authorization`.
pub(crate) fn authorization(proxy: &ProxyAddress) -> Option<String> {
    let (user, password) = proxy.login.as_ref()?;
    Some(format!("Basic {}", BASE64_STANDARD.encode(format!("{}:{}", user.expose(), password.expose()))))
}

async fn directly(address: SocketAddr) -> io::Result<Stream> {
    let stream = TcpStream::connect(address).await?;
    stream.set_nodelay(true)?;
    Ok(Box::new(stream))
}

/// Races the addresses, so that a dead IPv6 route costs a moment rather than a time-out.
async fn race<F>(addresses: &[SocketAddr], connect: impl Fn(SocketAddr) -> F) -> io::Result<Stream>
where
    F: Future<Output = io::Result<Stream>>,
{
    let mut attempts = Vec::new();
    for (address, place) in addresses.iter().zip(0..) {
        let connecting = connect(*address);
        attempts.push(Box::pin(async move {
            if place > 0 {
                tokio::time::sleep(HEAD_START * place).await;
            }
            connecting.await
        }));
    }
    if attempts.is_empty() {
        return Err(io::Error::other("its name has no address"));
    }
    Ok(select_ok(attempts).await?.0)
}

async fn tunnel(network: &Network, proxy: &ProxyAddress, to: TargetAddr<'_>) -> io::Result<Stream> {
    let stream = reach_proxy(network, proxy).await?;
    let opened = match proxy.scheme {
        Scheme::Http | Scheme::Https => ask_over_http(stream, proxy, to).await.map_err(|error| error.to_string()),
        Scheme::Socks5 | Scheme::Socks5h => ask_over_socks(stream, proxy, to).await.map_err(|error| error.to_string()),
    };
    opened.map_err(|cause| io::Error::other(format!("the proxy {proxy} made no connection: {cause}")))
}

async fn ask_over_socks(stream: Stream, proxy: &ProxyAddress, to: TargetAddr<'_>) -> tokio_socks::Result<Stream> {
    let opened = match &proxy.login {
        Some((user, password)) => {
            Socks5Stream::connect_with_password_and_socket(stream, to, user.expose(), password.expose()).await
        }
        None => Socks5Stream::connect_with_socket(stream, to).await,
    };
    Ok(opened?.into_inner())
}

/// The answer is read byte by byte: a mail server speaks first, and hyper-util's tunnel would swallow its greeting.
async fn ask_over_http(mut stream: Stream, proxy: &ProxyAddress, to: TargetAddr<'_>) -> io::Result<Stream> {
    let to = match to {
        TargetAddr::Ip(address) => address.to_string(),
        TargetAddr::Domain(name, port) => format!("{name}:{port}"),
    };
    let login = authorization(proxy).map(|value| format!("Proxy-Authorization: {value}\r\n")).unwrap_or_default();
    stream.write_all(format!("CONNECT {to} HTTP/1.1\r\nHost: {to}\r\n{login}\r\n").as_bytes()).await?;
    stream.flush().await?;
    let not_http = || io::Error::other("it does not answer as an HTTP proxy; check the scheme");
    let mut head = Vec::new();
    while !head.ends_with(b"\n\r\n") && !head.ends_with(b"\n\n") {
        head.push(stream.read_u8().await.map_err(|_| not_http())?);
        if head.len() > MAX_HEAD_BYTES {
            return Err(not_http());
        }
    }
    let head = String::from_utf8_lossy(&head);
    let status = head.strip_prefix("HTTP/").and_then(|rest| rest.split_whitespace().nth(1)?.parse::<u16>().ok());
    match status.ok_or_else(not_http)? {
        200..=299 => Ok(stream),
        407 => Err(io::Error::other("it answered 407; check its user and password")),
        status => Err(io::Error::other(format!("it answered {status}"))),
    }
}

#[cfg(test)]
mod tests {
    use domain::Secret;
    use tokio::net::TcpListener;

    use super::*;

    /// What dialling gives when an HTTP proxy answers with `answer`.
    async fn dialled(answer: Vec<u8>) -> io::Result<Stream> {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let proxy = Secret::new(format!("http://me:hunter2@{}", listener.local_addr().unwrap()));
        tokio::spawn(async move {
            let (mut client, _) = listener.accept().await.unwrap();
            client.readable().await.unwrap();
            client.write_all(&answer).await.ok();
            client.read_to_end(&mut Vec::new()).await.ok();
        });
        dial(&Network { proxy: Some(proxy), ..Network::default() }, "mail.test", 143).await
    }

    #[tokio::test]
    async fn a_greeting_that_comes_with_the_proxys_answer_is_kept_and_a_refusal_is_explained() {
        let mut stream = dialled(b"HTTP/1.0 200 OK\r\nVia: a\r\n\r\n* OK".into()).await.unwrap();
        assert_eq!(stream.read_u8().await.unwrap(), b'*');
        for (answer, cause) in [
            (b"HTTP/1.1 407 Who\r\n\r\n".to_vec(), "check its user and password"),
            (b"HTTP/1.1 403 No\r\n\r\n".to_vec(), "it answered 403"),
            (vec![b'x'; MAX_HEAD_BYTES * 2], "check the scheme"),
        ] {
            let error = dialled(answer).await.unwrap_err().to_string();
            assert!(error.contains(cause) && !error.contains("hunter2"), "{error}");
        }
    }
}
