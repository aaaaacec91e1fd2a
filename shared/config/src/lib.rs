//! The configuration file: its types, loading, checking and editing.
//!
//! A text becomes a [`Config`] in three steps: [`yaml`] reads it into a tree that remembers lines, `conform` holds
//! that tree against the schema of [`file::File`] and fills in variables, and `resolve` applies defaults and
//! inheritance. Each step reports all that it finds wrong, not just the first.

mod auth;
pub mod catalog;
mod conform;
pub mod edit;
mod errors;
pub mod file;
mod home;
mod register;
pub mod render;
mod resolve;
pub mod schema;
pub mod secrets;
mod source;
pub mod tools;
pub mod variables;
pub mod yaml;

use std::{
    collections::BTreeMap,
    io::Read,
    path::{Path, PathBuf},
    sync::Arc,
};

use bus::lifecycle::Slice;
pub use conform::{Facts, Gap};
use domain::{Secret, Settings, network::Network};
pub use errors::{Errors, Problem};
pub use home::{Home, NoHome, write_private};
pub use register::DAMAGED_REGISTER;
pub use resolve::models::{KNOWN_PROVIDERS, KnownProvider};
pub use source::{LAST_GOOD, Source, load_or_last_good};
use variables::Variables;

/// The most that is read of the config, `.env`, `jobs.yaml`, a secret's file, `network.caFile` or `auth-profiles.json`.
pub const MAX_FILE_BYTES: u64 = 1 << 20;
/// For the console's token and each hook's.
pub const MIN_WEB_TOKEN_CHARS: usize = 16;

/// A config that has passed every check.
#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    pub settings: Arc<Settings>,
    /// What does not stop the start but should be known, such as an account that lacks its token.
    pub warnings: Vec<String>,
    /// Those of the warnings whose cause is an unset variable.
    pub variable_warnings: Vec<String>,
    pub bus: BusConfig,
    pub ping: Option<Ping>,
    /// What the file itself says, with variables filled in and no defaults.
    pub file: file::File,
    pub facts: Facts,
    text: Secret,
    register: register::Register,
    telemetry: bus::slices::Telemetry,
    /// Of the services that make connections.
    networks: BTreeMap<String, Network>,
    slices: BTreeMap<String, Secret>,
    services: Vec<ServiceSpec>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct BusConfig {
    /// `host:port`. Unset: a free loopback port, then kept.
    pub listen: Option<String>,
    /// A NATS server that something else runs.
    pub url: Option<String>,
    /// `host:port` as other hosts reach the bus.
    pub advertise: Option<String>,
    pub tls: bool,
    /// The services that run on other hosts.
    pub remote: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Ping {
    pub url: Secret,
    pub every: std::time::Duration,
    pub network: Network,
}

/// A process that this config calls for.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ServiceSpec {
    pub name: String,
    pub is_plugin: bool,
    /// A plugin's own program and its arguments. Unset: `llmagent-<name>`.
    pub command: Option<Vec<String>>,
    pub env: BTreeMap<String, Secret>,
    /// It runs on another host.
    pub remote: bool,
}

impl ServiceSpec {
    /// Whether it brings messages in. A stack that runs for one command has no use for it.
    pub fn is_way_in(&self) -> bool {
        self.is_messenger() || self.name == bus::names::WEB
    }

    /// Whether it is one of the messengers that come with llmagent.
    pub fn is_messenger(&self) -> bool {
        !self.is_plugin && bus::services::row(&self.name).as_messenger().is_some()
    }
}

impl Config {
    /// The part that `service` receives. One that is not configured gets an empty object.
    pub fn slice(&self, service: &str) -> Slice {
        let config = self.slices.get(service).and_then(|json| serde_json::from_str(json.expose()).ok());
        let network = self.networks.get(service).cloned().unwrap_or_else(|| self.settings.network.trust_only());
        Slice { telemetry: self.telemetry.clone(), network, config: config.unwrap_or_else(|| serde_json::json!({})) }
    }

    /// The core first.
    pub fn services(&self) -> Vec<ServiceSpec> {
        self.services.clone()
    }

    /// Every file that went into this config, or would if it existed.
    pub fn files(&self, home: &Home) -> Vec<PathBuf> {
        let profiles = self.settings.agents.iter().map(|agent| agent.dir.join(auth::FILE));
        let own = [home.config_file(), home.env_file(), home.jobs_file()];
        own.into_iter()
            .chain(profiles)
            .chain(self.facts.secret_files.iter().cloned())
            .chain(self.ca_file(home))
            .collect()
    }

    pub fn ca_file(&self, home: &Home) -> Option<PathBuf> {
        self.file.network.ca_file.as_ref().map(|path| home.locate(path))
    }
}

pub fn load(home: &Home) -> Result<Config, Errors> {
    parse(home, &read_config(home)?)
}

/// Checks `text` as if it were the config of `home`.
pub fn parse(home: &Home, text: &str) -> Result<Config, Errors> {
    parse_with(home, text, &Variables::of(home))
}

/// Like [`parse`], with these variables in place of the environment and `.env`.
pub fn parse_with(home: &Home, text: &str, variables: &Variables) -> Result<Config, Errors> {
    let tidy = domain::text::tidy(text);
    let parse = || {
        let (value, facts, problems) = conform::conform(&yaml::parse(&tidy)?, home, variables);
        if !problems.is_empty() {
            return Err(Errors(problems));
        }
        let file = serde_json::from_value(value).map_err(|_| Problem::general("a value is out of range"))?;
        resolve::resolve(home, variables, text, file, facts)
    };
    parse().map_err(|Errors(problems)| Errors(yaml::foreign_comment(&tidy).into_iter().chain(problems).collect()))
}

/// The text of `config.yaml` as it is on disk.
pub fn read_config(home: &Home) -> Result<String, Errors> {
    let path = home.config_file();
    match read_text(&path) {
        Ok(Some(text)) => Ok(text),
        Ok(None) => {
            Err(Problem::general(format!("{} does not exist; `llmagent init` writes it", path.display())).into())
        }
        Err(cause) => Err(Problem::general(cause).into()),
    }
}

/// A small text file, or `None` if there is none. The error is a sentence that names the file.
pub fn read_text(path: &Path) -> Result<Option<String>, String> {
    let not_text = || format!("cannot read {}: it is not text; save it as UTF-8", path.display());
    read_bytes(path)?.map(|bytes| domain::text::decode(&bytes).ok_or_else(not_text)).transpose()
}

fn read_bytes(path: &Path) -> Result<Option<Vec<u8>>, String> {
    let fail = |cause: &dyn std::fmt::Display| format!("cannot read {}: {cause}", path.display());
    match std::fs::metadata(path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(None),
        Ok(metadata) if !metadata.is_file() => return Err(fail(&"it is not a regular file")),
        _ => {}
    }
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
    if read.map_err(|error| fail(&error))? as u64 > MAX_FILE_BYTES {
        return Err(fail(&"it is larger than the limit of 1 MiB"));
    }
    Ok(Some(bytes))
}
