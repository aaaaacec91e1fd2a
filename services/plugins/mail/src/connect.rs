//! A verified TLS connection to the mail server, logged in.

use std::{fs::File, io::Read, sync::Arc};

use async_imap::Client;
use domain::network::Network;
use netguard::Stream;
use rustls::pki_types::{CertificateDer, ServerName, pem::PemObject};
use tokio_rustls::{TlsConnector, client::TlsStream};

use crate::{config::Config, imap::Error};

/// A system's whole bundle takes about 200 kB.
const MAX_CA_BYTES: u64 = 4 << 20;

pub(crate) type Session = async_imap::Session<TlsStream<Stream>>;

/// All that can fail before the server is called.
pub(crate) fn prepare(config: &Config, network: &Network) -> Result<(ServerName<'static>, TlsConnector), Error> {
    let name = ServerName::try_from(config.host.clone());
    let name = name.map_err(|_| Error::Setup("`host` must be a bare name, such as imap.example.org".into()))?;
    Ok((name, TlsConnector::from(Arc::new(trust(config, network)?))))
}

pub(crate) async fn log_in(config: &Config, network: &Network) -> Result<Session, Error> {
    let host = config.host.as_str();
    let port = config.port();
    let (name, connector) = prepare(config, network)?;
    let unreachable =
        |error| Error::Connection(format!("cannot reach {host}:{port} ({error}); check `host` and `port`"));
    let mut stream = netguard::dial(network, host, port).await.map_err(unreachable)?;
    if config.starttls {
        let mut plain = Client::new(stream);
        plain.read_response().await?;
        let upgrade = plain.run_command_and_check_ok("STARTTLS", None).await;
        upgrade.map_err(|_| Error::Setup(format!("{host}:{port} has no STARTTLS; remove `starttls`")))?;
        stream = plain.into_inner();
    }
    let stream = connector.connect(name, stream).await.map_err(|error| {
        let remedy = "a private CA goes in `caFile`, and port 143 needs `starttls: true`";
        Error::Connection(format!("TLS with {host}:{port} failed ({error}); {remedy}"))
    })?;
    let mut client = Client::new(stream);
    if !config.starttls {
        client.read_response().await?;
    }
    client.login(&config.user, config.password.expose()).await.map_err(|(error, _)| match Error::from(error) {
        Error::Refused(_) => Error::Setup(format!(
            "{host} refused the login; check `user` and `password`, and whether the provider wants an app password"
        )),
        error => error,
    })
}

#[allow(deprecated, reason = "the process has installed its one crypto provider")]
fn trust(config: &Config, network: &Network) -> Result<rustls::ClientConfig, Error> {
    let mut roots = rustls::RootCertStore::empty();
    match &config.ca_file {
        Some(path) => {
            let bad = |cause: String| Error::Setup(format!("`caFile` {} cannot be used: {cause}", path.display()));
            let mut bytes = Vec::new();
            let read = File::open(path).and_then(|file| file.take(MAX_CA_BYTES + 1).read_to_end(&mut bytes));
            if read.map_err(|error| bad(error.to_string()))? as u64 > MAX_CA_BYTES {
                return Err(bad(format!("it is over {} MiB; name the CA's own PEM file", MAX_CA_BYTES >> 20)));
            }
            let pem = domain::text::read(&bytes).unwrap_or_default();
            roots.add_parsable_certificates(CertificateDer::pem_slice_iter(pem.as_bytes()).flatten());
            if roots.is_empty() {
                return Err(bad("it holds no PEM certificate".into()));
            }
        }
        None => roots = netguard::trust::roots(network),
    }
    Ok(rustls::ClientConfig::builder().with_root_certificates(roots).with_no_client_auth())
}
