//! A verified TLS connection to a mail server.

use std::{fs::File, io::Read, sync::Arc};

use domain::{Phrase, network::Network, phrase};
use netguard::Stream;
use rustls::pki_types::{CertificateDer, ServerName, pem::PemObject};
use tokio_rustls::{TlsConnector, client::TlsStream};

use crate::{config::Server, error::Error};

/// A system's whole bundle takes about 200 kB.
const MAX_CA_BYTES: u64 = 4 << 20;

/// All that can fail before the server is called.
pub(crate) fn prepare(server: &Server, network: &Network) -> Result<(ServerName<'static>, TlsConnector), Error> {
    let name = ServerName::try_from(server.host.clone()).map_err(|_| Error::Setup(phrase!("mail-bad-host")))?;
    Ok((name, TlsConnector::from(Arc::new(trust(server, network)?))))
}

/// `start_tls` is the protocol's own way to ask for TLS, and `plain_port` where that is usual.
pub(crate) async fn secure<F: Future<Output = Result<Stream, Error>>>(
    server: &Server,
    network: &Network,
    plain_port: u16,
    start_tls: impl FnOnce(Stream) -> F,
) -> Result<TlsStream<Stream>, Error> {
    let Server { host, port, .. } = server;
    let (name, connector) = prepare(server, network)?;
    let unreachable =
        |error| Error::Connection(format!("cannot reach {host}:{port} ({error}); check `host` and `port`"));
    let mut stream = netguard::dial(network, host, *port).await.map_err(unreachable)?;
    if server.starttls {
        stream = start_tls(stream).await?;
    }
    connector.connect(name, stream).await.map_err(|error| {
        let remedy = format!("a private CA goes in `caFile`, and port {plain_port} needs `starttls: true`");
        Error::Connection(format!("TLS with {host}:{port} failed ({error}); {remedy}"))
    })
}

pub(crate) fn no_starttls(server: &Server) -> Error {
    Error::Setup(phrase!("mail-no-starttls", server = format!("{}:{}", server.host, server.port)))
}

#[allow(deprecated, reason = "the process has installed its one crypto provider")]
fn trust(server: &Server, network: &Network) -> Result<rustls::ClientConfig, Error> {
    let mut roots = rustls::RootCertStore::empty();
    match &server.ca_file {
        Some(path) => {
            let bad = |why: Phrase| Error::Setup(phrase!("mail-bad-ca", path = path.display().to_string(), why = why));
            let mut bytes = Vec::new();
            let read = File::open(path).and_then(|file| file.take(MAX_CA_BYTES + 1).read_to_end(&mut bytes));
            if read.map_err(|error| bad(error.to_string().into()))? as u64 > MAX_CA_BYTES {
                return Err(bad(phrase!("mail-ca-too-large", mib = (MAX_CA_BYTES >> 20))));
            }
            let pem = domain::text::read(&bytes).unwrap_or_default();
            roots.add_parsable_certificates(CertificateDer::pem_slice_iter(pem.as_bytes()).flatten());
            if roots.is_empty() {
                return Err(bad(phrase!("mail-ca-empty")));
            }
        }
        None => roots = netguard::trust::roots(network),
    }
    Ok(rustls::ClientConfig::builder().with_root_certificates(roots).with_no_client_auth())
}
