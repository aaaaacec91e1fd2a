//! An HTTP proxy that applies a [`Guard`] to everything that a browser or a program sends through it, and passes it
//! on by the guard's way out.

use std::{
    collections::VecDeque,
    convert::Infallible,
    io,
    net::{Ipv4Addr, SocketAddr},
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use domain::network::{ProxyAddress, Scheme, parse_host};
use futures::FutureExt;
use http_body_util::{Either, Full};
use hyper::{
    HeaderMap, Method, Request, Response, StatusCode, Uri, body::Incoming, header, service::service_fn, upgrade,
};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
    sync::watch,
};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{Guard, Refusal, Route, Stream, Target, dial};

const ACCEPT_PAUSE: Duration = Duration::from_millis(250);
const REFUSALS_KEPT: usize = 64;

type Reply = Response<Either<Incoming, Full<Bytes>>>;

/// Dropping it closes the port and every connection.
#[derive(Debug)]
pub struct Proxy {
    address: SocketAddr,
    relay: Relay,
}

/// The same with no port: it serves only the connections that it is handed.
#[derive(Debug)]
pub struct Relay {
    shared: Arc<Shared>,
    _stop: DropGuard,
}

/// A request that did not go through.
#[derive(Clone, Debug)]
pub struct Refused {
    pub at: Instant,
    pub host: String,
    pub port: u16,
    pub refusal: Refusal,
}

#[derive(Debug)]
struct Shared {
    guard: watch::Receiver<Guard>,
    refusals: Mutex<VecDeque<Refused>>,
    stop: CancellationToken,
}

impl Proxy {
    /// A new guard applies at once, also to tunnels that are open.
    pub async fn start(guard: watch::Receiver<Guard>) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let address = listener.local_addr()?;
        let relay = Relay::new(guard);
        relay.shared.spawn(relay.shared.clone().accept(listener));
        Ok(Self { address, relay })
    }

    /// `http://127.0.0.1:PORT`. Chromium also needs the bypass list `<-loopback>`, or loopback goes around it.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The latest refusals from `since` on, oldest first.
    pub fn refusals(&self, since: Instant) -> Vec<Refused> {
        self.relay.refusals().into_iter().filter(|refused| refused.at >= since).collect()
    }
}

impl Relay {
    pub fn new(guard: watch::Receiver<Guard>) -> Self {
        let shared = Arc::new(Shared { guard, refusals: Mutex::default(), stop: CancellationToken::new() });
        Self { _stop: shared.stop.clone().drop_guard(), shared }
    }

    /// Call it within a runtime.
    pub fn serve(&self, client: TcpStream) {
        self.shared.serve(client);
    }

    /// The latest, oldest first.
    pub fn refusals(&self) -> Vec<Refused> {
        self.shared.refusals.lock().iter().cloned().collect()
    }
}

impl Shared {
    fn spawn(&self, work: impl Future<Output: Send> + Send + 'static) {
        tokio::spawn(self.stop.clone().run_until_cancelled_owned(work.map(drop)));
    }

    async fn accept(self: Arc<Self>, listener: TcpListener) {
        loop {
            let Ok((client, _)) = listener.accept().await else {
                // Out of descriptors, most likely. Trying again at once would spin.
                tokio::time::sleep(ACCEPT_PAUSE).await;
                continue;
            };
            self.serve(client);
        }
    }

    fn serve(self: &Arc<Self>, client: TcpStream) {
        client.set_nodelay(true).ok();
        let shared = self.clone();
        let service = service_fn(move |request| shared.clone().answer(request).map(Ok::<_, Infallible>));
        let mut server = hyper::server::conn::http1::Builder::new();
        self.spawn(server.preserve_header_case(true).serve_connection(TokioIo::new(client), service).with_upgrades());
    }

    /// Each request is judged alone, because a browser reuses one proxy connection for many hosts.
    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Reply {
        let uri = request.uri();
        let port = match (request.method(), uri.scheme_str()) {
            (&Method::CONNECT, _) => uri.port_u16(),
            (_, Some("http" | "ws")) => uri.port_u16().or(Some(80)),
            _ => None,
        };
        let (Some(host), Some(port)) = (uri.host().map(str::to_owned), port) else {
            return plain(StatusCode::BAD_REQUEST, "This is a proxy: send CONNECT or an absolute http URL.".into());
        };
        self.relay(request, &host, port).await.unwrap_or_else(|refusal| {
            let forbidden = !matches!(refusal, Refusal::Unresolved { .. } | Refusal::Unreachable { .. });
            let status = if forbidden { StatusCode::FORBIDDEN } else { StatusCode::BAD_GATEWAY };
            let reply = plain(status, refusal.to_string());
            let mut refusals = self.refusals.lock();
            if refusals.len() == REFUSALS_KEPT {
                refusals.pop_front();
            }
            refusals.push_back(Refused { at: Instant::now(), host, port, refusal });
            reply
        })
    }

    async fn relay(&self, mut request: Request<Incoming>, host: &str, port: u16) -> Result<Reply, Refusal> {
        let unreachable = |cause: String| Refusal::Unreachable { host: host.into(), cause };
        let guard = self.guard.borrow().clone();
        let found = guard.look_up(host, port).await;
        let route = guard.judge(host, port, &found)?;
        let forwarder = forwarder(&route, &request, host).cloned();
        let server = match &forwarder {
            Some(proxy) => dial::reach_proxy(guard.network(), proxy).await,
            None => dial::follow(guard.network(), &route).await,
        };
        let server = server.map_err(|error| unreachable(error.to_string()))?;
        let name = host.to_owned();
        let holds = move |guard: &Guard| guard.judge(&name, port, &found).as_ref() == Ok(&route);
        let client = upgrade::on(&mut request);
        if request.method() == Method::CONNECT {
            self.tunnel(client, async { Some(server) }, holds);
            return Ok(Response::new(Either::Right(Full::default())));
        }
        let reply = self.forward(request, server, forwarder.as_ref()).await;
        let mut reply = reply.map_err(|error| unreachable(error.to_string()))?;
        if reply.status() == StatusCode::SWITCHING_PROTOCOLS {
            self.tunnel(client, upgrade::on(&mut reply).map(|server| server.ok().map(TokioIo::new)), holds);
        }
        if let (Some(proxy), StatusCode::PROXY_AUTHENTICATION_REQUIRED) = (forwarder, reply.status()) {
            return Err(unreachable(format!("the proxy {proxy} answered 407; check its user and password")));
        }
        drop_hop_headers(reply.headers_mut());
        Ok(reply.map(Either::Left))
    }

    /// `server` is a connection to the site, or else to `forwarder`.
    async fn forward(
        &self,
        mut request: Request<Incoming>,
        server: Stream,
        forwarder: Option<&ProxyAddress>,
    ) -> hyper::Result<Response<Incoming>> {
        let mut client = hyper::client::conn::http1::Builder::new();
        let (mut sender, connection) = client.preserve_header_case(true).handshake(TokioIo::new(server)).await?;
        self.spawn(connection.with_upgrades());
        drop_hop_headers(request.headers_mut());
        match forwarder {
            Some(proxy) => {
                let login = dial::authorization(proxy).and_then(|value| header::HeaderValue::try_from(value).ok());
                request.headers_mut().extend(login.map(|login| (header::PROXY_AUTHORIZATION, login)));
            }
            None => *request.uri_mut() = request.uri().path_and_query().cloned().map(Uri::from).unwrap_or_default(),
        }
        sender.send_request(request).await
    }

    /// It lasts while each new guard `holds` its route.
    fn tunnel<S: AsyncRead + AsyncWrite + Unpin + Send>(
        &self,
        client: upgrade::OnUpgrade,
        server: impl Future<Output = Option<S>> + Send + 'static,
        holds: impl Fn(&Guard) -> bool + Send + Sync + 'static,
    ) {
        let mut guard = self.guard.clone();
        self.spawn(async move {
            let (Ok(client), Some(mut server)) = (client.await, server.await) else { return };
            let mut client = TokioIo::new(client);
            let withdrawn = guard.wait_for(|guard| !holds(guard)).map(|seen| seen.is_ok());
            tokio::select! {
                _ = tokio::io::copy_bidirectional(&mut client, &mut server) => {}
                true = withdrawn => {}
            }
        });
    }
}

/// The HTTP proxy that takes this request as it is, since many refuse a tunnel to port 80. A name that was checked by
/// its address needs the tunnel, or the proxy would look it up again.
fn forwarder<'a>(route: &'a Route, request: &Request<Incoming>, host: &str) -> Option<&'a ProxyAddress> {
    let is_plain = request.method() != Method::CONNECT && !request.headers().contains_key(header::UPGRADE);
    let is_literal = parse_host(host).is_some_and(|host| !matches!(host, url::Host::Domain(_)));
    let means_the_same = is_literal || matches!(route.target, Target::Name(..));
    let speaks_http = |proxy: &&ProxyAddress| matches!(proxy.scheme, Scheme::Http | Scheme::Https);
    route.proxy.as_ref().filter(speaks_http).filter(|_| is_plain && means_the_same)
}

fn drop_hop_headers(headers: &mut HeaderMap) {
    for name in ["proxy-connection", "proxy-authorization", "proxy-authenticate", "keep-alive"] {
        headers.remove(name);
    }
    if !headers.contains_key(header::UPGRADE) {
        headers.remove(header::CONNECTION);
    }
}

fn plain(status: StatusCode, text: String) -> Reply {
    let mut reply = Response::new(Either::Right(Full::from(text)));
    *reply.status_mut() = status;
    reply.headers_mut().insert(header::CONTENT_TYPE, header::HeaderValue::from_static("text/plain; charset=utf-8"));
    reply
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    async fn setup() -> (TcpListener, SocketAddr, watch::Sender<Guard>, Proxy, TcpStream) {
        let site = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = site.local_addr().unwrap();
        let (rules, guard) = watch::channel(Guard::new(&[address.to_string()]));
        let proxy = Proxy::start(guard).await.unwrap();
        let client = TcpStream::connect(proxy.address).await.unwrap();
        (site, address, rules, proxy, client)
    }

    async fn head(stream: &mut TcpStream) -> String {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            head.push(stream.read_u8().await.unwrap().into());
        }
        head
    }

    #[tokio::test]
    async fn each_request_on_one_connection_is_judged_alone() {
        let (site, address, _rules, proxy, mut client) = setup().await;
        let since = Instant::now();
        let unlisted = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let get = |to| format!("GET http://{to}/a?b HTTP/1.1\r\nHost: {to}\r\nProxy-Connection: keep-alive\r\n\r\n");
        client.write_all(get(address).as_bytes()).await.unwrap();
        let (mut server, _) = site.accept().await.unwrap();
        assert_eq!(head(&mut server).await, format!("GET /a?b HTTP/1.1\r\nHost: {address}\r\n\r\n"));
        server.write_all(b"HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n").await.unwrap();
        assert!(head(&mut client).await.starts_with("HTTP/1.1 204"));

        let unlisted = unlisted.local_addr().unwrap();
        client.write_all(get(unlisted).as_bytes()).await.unwrap();
        assert!(head(&mut client).await.starts_with("HTTP/1.1 403"));
        assert_eq!(proxy.refusals(since).iter().map(|refused| refused.port).collect::<Vec<_>>(), [unlisted.port()]);
    }

    #[tokio::test]
    async fn a_tunnel_ends_when_its_exception_is_withdrawn() {
        let (site, address, rules, _proxy, mut client) = setup().await;
        client.write_all(format!("CONNECT {address} HTTP/1.1\r\n\r\n").as_bytes()).await.unwrap();
        assert!(head(&mut client).await.starts_with("HTTP/1.1 200"));
        site.accept().await.unwrap().0.write_u8(7).await.unwrap();
        assert_eq!(client.read_u8().await.unwrap(), 7);

        let mut client = TcpStream::connect(client.peer_addr().unwrap()).await.unwrap();
        client.write_all(format!("CONNECT {address} HTTP/1.1\r\n\r\n").as_bytes()).await.unwrap();
        assert!(head(&mut client).await.starts_with("HTTP/1.1 200"));
        rules.send_replace(Guard::default());
        assert!(client.read_u8().await.is_err());
    }

    #[tokio::test]
    async fn a_websocket_passes_until_the_proxy_is_dropped() {
        let (site, address, _rules, proxy, mut client) = setup().await;
        let upgrade = "Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n";
        client.write_all(format!("GET http://{address}/ HTTP/1.1\r\nHost: a\r\n{upgrade}").as_bytes()).await.unwrap();
        let (mut server, _) = site.accept().await.unwrap();
        assert!(head(&mut server).await.ends_with(upgrade));
        server.write_all(format!("HTTP/1.1 101 Switching Protocols\r\n{upgrade}").as_bytes()).await.unwrap();
        assert!(head(&mut client).await.starts_with("HTTP/1.1 101"));
        client.write_u8(7).await.unwrap();
        assert_eq!(server.read_u8().await.unwrap(), 7);
        drop(proxy);
        assert!(client.read_u8().await.is_err());
    }
}
