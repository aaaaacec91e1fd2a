//! Whom TLS trusts: the system's roots, and besides them the authorities of `network.caFile`.

use std::{io, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use domain::network::Network;
use parking_lot::Mutex;
use rustls::{ClientConfig, RootCertStore, pki_types::CertificateDer};

const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
const END: &str = "-----END CERTIFICATE-----";

/// The certificates of a PEM bundle or of one DER file, as [`Network::authorities`] holds them.
///
/// The error is a cause with its remedy. Files that were joined with `cat` may have a byte order mark in the middle,
/// or no line end between two certificates, which a strict reader of PEM refuses.
pub fn read_authorities(file: &[u8]) -> Result<Vec<String>, String> {
    let is_certificate = |der: &[u8]| RootCertStore::empty().add(der.into()).is_ok();
    if is_certificate(file) {
        return Ok(vec![BASE64_STANDARD.encode(file)]);
    }
    let text = domain::text::read(file).unwrap_or_default();
    let read = |(block, number): (&str, usize)| {
        let body = block.split_once(END).map(|(body, _)| body.split_whitespace().collect::<String>());
        let body = body.filter(|body| BASE64_STANDARD.decode(body).is_ok_and(|der| is_certificate(&der)));
        body.ok_or_else(|| format!("its certificate number {number} is damaged; download it again"))
    };
    let found: Vec<_> = text.split(BEGIN).skip(1).zip(1..).map(read).collect::<Result<_, _>>()?;
    if found.is_empty() {
        return Err("it holds no certificate; give the authority's own file, as PEM or DER (.pem, .crt, .cer)".into());
    }
    Ok(found)
}

/// As DER.
pub fn authorities(network: &Network) -> impl Iterator<Item = Vec<u8>> {
    network.authorities.iter().filter_map(|text| BASE64_STANDARD.decode(text).ok())
}

/// All that is trusted, as one file for a program. It reads the system's files.
pub fn bundle(network: &Network) -> String {
    let system = rustls_native_certs::load_native_certs().certs.into_iter().map(|der| der.to_vec());
    let pem = |der: Vec<u8>| {
        let lines: Vec<_> = der.chunks(48).map(|line| BASE64_STANDARD.encode(line)).collect();
        format!("{BEGIN}\n{}\n{END}\n", lines.join("\n"))
    };
    system.chain(authorities(network)).map(pem).collect()
}

/// It reads the system's files.
pub fn roots(network: &Network) -> RootCertStore {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    roots.add_parsable_certificates(authorities(network).map(CertificateDer::from));
    roots
}

/// The last one is kept, for callers that make a client for each connection.
pub async fn tls(network: &Network) -> io::Result<Arc<ClientConfig>> {
    static LAST: Mutex<Option<(Network, Arc<ClientConfig>)>> = Mutex::new(None);
    let network = network.trust_only();
    if let Some((_, config)) = LAST.lock().as_ref().filter(|(known, _)| *known == network) {
        return Ok(config.clone());
    }
    let (roots, network) = tokio::task::spawn_blocking(|| (roots(&network), network)).await?;
    #[allow(deprecated, reason = "ring is the one provider that every TLS client of the workspace uses")]
    let builder = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let builder = builder.with_safe_default_protocol_versions().map_err(io::Error::other)?;
    let config = Arc::new(builder.with_root_certificates(roots).with_no_client_auth());
    *LAST.lock() = Some((network, config.clone()));
    Ok(config)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_read_as_people_download_and_join_it() {
        let [one, two] = ["a", "b"].map(|name| rcgen::generate_simple_self_signed([name.into()]).unwrap().cert);
        let both = [&one, &two].map(|it| BASE64_STANDARD.encode(it.der()));
        assert_eq!(read_authorities(one.der()).unwrap(), both[..1]);
        let windows = |pem: String| format!("\u{feff}{}", pem.trim().replace('\n', "\r\n"));
        let joined = windows(one.pem()) + &windows(two.pem());
        let wide = joined.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
        let commented = [b"# \xcc\xe8\xed\n", one.pem().as_bytes(), two.pem().as_bytes()].concat();
        for file in [joined.as_bytes(), &wide, &commented] {
            assert_eq!(read_authorities(file).unwrap(), both);
        }
        let cut = one.pem() + &two.pem()[..200];
        assert!(read_authorities(cut.as_bytes()).unwrap_err().contains("number 2 is damaged"));
        for file in [&b""[..], b"<html>Not found</html>", &one.der()[..100]] {
            assert!(read_authorities(file).unwrap_err().contains("holds no certificate"));
        }
    }
}
