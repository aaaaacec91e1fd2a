//! The installation's own certificate authority, for a bus that other hosts join.

use std::collections::BTreeSet;

use domain::Secret;
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair};
use serde::{Deserialize, Serialize};

/// All in PEM. They do not expire: only this installation's join files trust the authority.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Certificates {
    pub(super) ca: String,
    ca_key: Secret,
    pub(super) hosts: BTreeSet<String>,
    pub(super) server: String,
    pub(super) server_key: Secret,
}

/// A server certificate for `hosts`. The authority stays the same, so join files given out earlier stay good.
pub(super) fn certify(old: Option<Certificates>, hosts: BTreeSet<String>) -> anyhow::Result<Certificates> {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    authority.distinguished_name.push(DnType::CommonName, "llmagent bus authority");
    let (ca, ca_key) = match old {
        Some(old) if old.hosts == hosts => return Ok(old),
        Some(old) => (old.ca, KeyPair::from_pem(old.ca_key.expose())?),
        None => {
            let key = KeyPair::generate()?;
            (authority.self_signed(&key)?.pem(), key)
        }
    };
    let mut server = CertificateParams::new(Vec::from_iter(hosts.iter().cloned()))?;
    server.distinguished_name.push(DnType::CommonName, "llmagent bus");
    let key = KeyPair::generate()?;
    let server = server.signed_by(&key, &Issuer::new(authority, &ca_key))?.pem();
    let ca_key = Secret::new(ca_key.serialize_pem());
    let server_key = Secret::new(key.serialize_pem());
    Ok(Certificates { ca, ca_key, hosts, server, server_key })
}
