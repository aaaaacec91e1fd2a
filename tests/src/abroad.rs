//! Servers that only a proxy can reach: names under `.test`, over TLS from a throwaway CA, all on loopback.

use std::{
    net::SocketAddr,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicU16, Ordering::Relaxed},
    },
};

use parking_lot::Mutex;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional},
    net::{TcpListener, TcpStream},
};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{ServerConfig, pki_types::PrivateKeyDer},
};

use crate::{Home, Running, eventually, skipped};

/// It has characters that a URL must escape.
pub const PASSWORD: &str = "s3cret/p@ss";
const LOGIN: &str = "me:s3cret%2Fp%40ss";
const BASIC: &str = "Basic bWU6czNjcmV0L3BAc3M=";
const NAMES: &str = "model.test telegram.test search.test page.test ping.test mcp.test mail.test alias.test";

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    pub fn new(name: &str) -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, name);
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    pub fn pem(&self) -> String {
        self.0.pem()
    }

    pub fn der(&self) -> Vec<u8> {
        self.0.der().to_vec()
    }

    /// Serves what is at the plain URL `backend` over TLS as `name`, and returns that URL. It sends no CA with it.
    pub async fn front(&self, name: &str, backend: &str) -> String {
        let rest = backend.trim_start_matches("http://");
        let (backend, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let backend: SocketAddr = backend.parse().unwrap();
        let key = KeyPair::generate().unwrap();
        let certificate = CertificateParams::new([name.to_owned()]).unwrap().signed_by(&key, &self.0).unwrap();
        service::install_crypto();
        let key = PrivateKeyDer::Pkcs8(key.serialize_der().into());
        #[allow(deprecated, reason = "the process has installed its one crypto provider")]
        let config = ServerConfig::builder().with_no_client_auth().with_single_cert(vec![certificate.into()], key);
        let acceptor = TlsAcceptor::from(Arc::new(config.unwrap()));
        let port = listen(move |client| {
            let accepting = acceptor.accept(client);
            async move {
                let mut client = accepting.await?;
                copy_bidirectional(&mut client, &mut TcpStream::connect(backend).await?).await.map(drop)
            }
        });
        format!("https://{name}:{}{path}", port.await)
    }
}

async fn listen<F>(serve: impl Fn(TcpStream) -> F + Send + 'static) -> u16
where
    F: Future<Output = std::io::Result<()>> + Send + 'static,
{
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(serve(client));
        }
    });
    port
}

pub fn port_of(url: &str) -> u16 {
    url.rsplit(':').next().unwrap().split('/').next().unwrap().parse().unwrap()
}

/// A real microsocks, with a hosts file of its own in which the names lead to loopback.
pub struct Socks {
    port: u16,
    hosts: PathBuf,
}

impl Socks {
    /// Says that the test is skipped where bubblewrap cannot mount that file.
    pub async fn prepare(home: &Home) -> Option<Self> {
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let socks = Self { port, hosts: home.write("../hosts", format!("127.0.0.1 {NAMES}\n")) };
        let works = socks.command(home).arg("true").output().await.is_ok_and(|output| output.status.success());
        if !works {
            skipped("bubblewrap cannot give the proxy a hosts file of its own");
        }
        works.then_some(socks)
    }

    fn command(&self, home: &Home) -> tokio::process::Command {
        let mut command = home.program("bwrap");
        command.args(["--die-with-parent", "--dev-bind", "/", "/", "--ro-bind"]).arg(&self.hosts).arg("/etc/hosts");
        command
    }

    pub async fn start(&self, home: &Home) -> Running {
        let mut command = self.command(home);
        command.args(["microsocks", "-i", "127.0.0.1", "-p", &self.port.to_string(), "-u", "me", "-P", PASSWORD]);
        let running = home.background(&mut command);
        eventually("microsocks listens", async || self.listens().await).await;
        running
    }

    pub async fn listens(&self) -> bool {
        TcpStream::connect(("127.0.0.1", self.port)).await.is_ok()
    }

    pub fn url(&self) -> String {
        format!("socks5h://{LOGIN}@127.0.0.1:{}", self.port)
    }
}

/// An HTTP proxy that wants a login, and takes each of the names to the same port on loopback.
#[derive(Clone, Default)]
pub struct HttpProxy {
    port: u16,
    https_port: Arc<AtomicU16>,
    asked: Arc<Mutex<Vec<String>>>,
}

impl HttpProxy {
    pub async fn start() -> Self {
        let proxy = Self::default();
        let serving = proxy.clone();
        Self { port: listen(move |client| serving.clone().serve(client)).await, ..proxy }
    }

    pub fn url(&self) -> String {
        format!("http://{LOGIN}@127.0.0.1:{}", self.port)
    }

    /// The same proxy, spoken to over TLS.
    pub async fn secure_url(&self, authority: &Authority) -> String {
        let front = authority.front("127.0.0.1", &format!("http://127.0.0.1:{}", self.port)).await;
        front.replace("//", &format!("//{LOGIN}@"))
    }

    /// Port 443 leads to the port of `url`.
    pub fn serve_at_443(&self, url: &str) {
        self.https_port.store(port_of(url), Relaxed);
    }

    /// Each as `CONNECT host:port` or `GET url`.
    pub fn asked(&self) -> Vec<String> {
        self.asked.lock().clone()
    }

    async fn serve(self, mut client: TcpStream) -> std::io::Result<()> {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            head.push(client.read_u8().await?.into());
        }
        if !head.contains(BASIC) {
            return client.write_all(b"HTTP/1.1 407 Proxy Authentication Required\r\ncontent-length: 0\r\n\r\n").await;
        }
        let request = head.split(" HTTP/").next().unwrap();
        self.asked.lock().push(request.into());
        let host = request.split([' ', '/']).find_map(|part| part.split_once(':').filter(|it| it.0 != "http"));
        let port = match host.filter(|(name, _)| NAMES.split(' ').any(|known| known == *name)) {
            None => return client.write_all(b"HTTP/1.1 502 Bad Gateway\r\ncontent-length: 0\r\n\r\n").await,
            Some((_, "443")) => self.https_port.load(Relaxed),
            Some((_, port)) => port.parse().unwrap(),
        };
        let mut server = TcpStream::connect(("127.0.0.1", port)).await?;
        match request.starts_with("CONNECT") {
            true => client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n").await?,
            false => server.write_all(head.as_bytes()).await?,
        }
        copy_bidirectional(&mut client, &mut server).await.map(drop)
    }
}
