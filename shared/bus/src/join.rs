//! The join file: all that a process needs to take part.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use domain::Secret;
use ring::hmac;
use serde::{Deserialize, Serialize};

use crate::{
    names::{CLI, CORE},
    services,
};

pub const FORMAT: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Join {
    pub format: u32,
    /// The process's name on the bus, and its NATS user.
    pub name: String,
    pub url: String,
    pub password: Secret,
    /// For each peer, the key that only the two of them hold.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub keys: BTreeMap<String, Secret>,
    /// The core and the CLI speak to everyone, so they derive their keys from this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub root: Option<Secret>,
    /// PEM. When set, the bus must speak TLS with a certificate that this signed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ca: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot use the join file {path}: {cause}; `llmagent provision` writes it")]
pub struct BadJoin {
    path: PathBuf,
    cause: String,
}

impl Join {
    /// The join file of `name`. Everything in it derives from the installation's `root`, so issuing is repeatable.
    pub fn issue(root: &Secret, name: &str, url: &str) -> Self {
        let service = services::row(name);
        let holds_root = service.administers();
        let peers = [CORE, CLI, name]
            .into_iter()
            .chain(service.asks.iter().copied())
            .chain(service.askers().map(|peer| peer as &str));
        Self {
            format: FORMAT,
            name: name.into(),
            url: url.into(),
            password: derive(root, &format!("password {name}")),
            keys: peers.filter(|_| !holds_root).map(|peer| (peer.into(), pair_key(root, name, peer))).collect(),
            root: holds_root.then(|| root.clone()),
            ca: None,
        }
    }

    pub fn read(path: &Path) -> Result<Self, BadJoin> {
        let bad = |cause: String| BadJoin { path: path.into(), cause };
        let text = std::fs::read_to_string(path).map_err(|error| bad(error.to_string()))?;
        let join: Self = serde_json::from_str(&domain::text::tidy(&text))
            .map_err(|error| bad(format!("line {} is damaged", error.line())))?;
        if join.format > FORMAT {
            return Err(bad(format!("its format {} is from a later release", join.format)));
        }
        Ok(join)
    }

    pub(crate) fn key_for(&self, peer: &str) -> Option<hmac::Key> {
        let derived = || self.root.as_ref().map(|root| pair_key(root, &self.name, peer));
        let key = self.keys.get(peer).cloned().or_else(derived)?;
        Some(hmac::Key::new(hmac::HMAC_SHA256, key.expose().as_bytes()))
    }
}

fn pair_key(root: &Secret, one: &str, other: &str) -> Secret {
    derive(root, &format!("pair {} {}", one.min(other), one.max(other)))
}

fn derive(root: &Secret, purpose: &str) -> Secret {
    let key = hmac::Key::new(hmac::HMAC_SHA256, root.expose().as_bytes());
    Secret::new(hex::encode(hmac::sign(&key, purpose.as_bytes())))
}

/// 122 random bits as 32 hex digits.
pub fn random_id() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}
