//! Writes what the processes of one home need to find and trust each other.

mod address;
pub(crate) mod nats;
mod tls;

use std::{
    collections::BTreeSet,
    fs::{DirBuilder, File},
    io::Write,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

pub(crate) use address::{container_host, is_served};
use anyhow::{Context, bail};
use bus::{
    join::{Join, random_id},
    names::CLI,
    services::SERVICES,
};
use config::{Config, Home};
use domain::Secret;
use serde::{Deserialize, Serialize};

const FORMAT: u32 = 1;
pub(crate) const JOIN_FILE: &str = "join.json";
/// In the state folder of each service that is to run on this host. systemd's units start only where it is.
pub(crate) const ENABLED_FILE: &str = "enabled";

/// The bus as provisioned.
#[derive(Clone, PartialEq)]
pub(crate) struct Provisioned {
    pub(crate) url: String,
    pub(crate) tls: bool,
    pub(crate) config_file: PathBuf,
    /// Unset: NATS runs elsewhere.
    pub(crate) server: Option<PathBuf>,
}

/// What must stay the same from one start to the next.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Installation {
    format: u32,
    /// Every password and key derives from this.
    root: Secret,
    port: Option<u16>,
    certificates: Option<tls::Certificates>,
    server: Option<nats::Server>,
}

impl Installation {
    fn file(home: &Home) -> PathBuf {
        home.state(CLI).join("installation.json")
    }

    fn read(home: &Home) -> anyhow::Result<Option<Self>> {
        let path = Self::file(home);
        let text = match std::fs::read_to_string(&path) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(None),
            text => text.with_context(|| format!("cannot read {}", path.display()))?,
        };
        match serde_json::from_str::<Self>(&text) {
            Ok(found) if found.format > FORMAT => bail!("{} is from a later release; upgrade llmagent", path.display()),
            Ok(found) if !found.root.expose().is_empty() => Ok(Some(found)),
            _ => bail!("{} is damaged; delete it, and export again any join file that is in use", path.display()),
        }
    }
}

/// The join file of a service that runs on another host, or on this one as another user.
pub(crate) fn export(home: &Home, config: &Config, bus: &Provisioned, service: &str) -> anyhow::Result<Join> {
    let local = Join::read(&home.state(service).join(JOIN_FILE))?;
    if !bus.tls {
        return Ok(local);
    }
    let url = address::advertised(config).context("set `bus.advertise` to this host's name, as other hosts know it")?;
    Ok(Join { url, ..local })
}

/// Changes only what is out of date, so it is cheap at every start.
pub(crate) async fn provision(home: &Home, config: &Config) -> anyhow::Result<Provisioned> {
    home.prepare(config)?;
    // Two first starts at once must not each invent a root.
    let _alone = wait_for_lock(home, "provision.lock").await?;
    let fresh = || Installation { root: Secret::new(random_id() + &random_id()), ..Installation::default() };
    let mut installation = Installation { format: FORMAT, ..Installation::read(home)?.unwrap_or_else(fresh) };
    let name = address::server_name(home, &installation.root);
    let address = address::choose(config, &name, &mut installation.port).await?;
    if address.tls {
        let urls = address::advertised(config).into_iter().chain([address.url.clone()]);
        let hosts = urls.map(|url| Ok(address::split(&url)?.0)).collect::<anyhow::Result<_>>()?;
        installation.certificates = Some(tls::certify(installation.certificates.take(), hosts)?);
    }
    if address.ours {
        installation.server = Some(nats::find(installation.server.take())?);
    }
    // First, because all the rest derives from it.
    write_private(&Installation::file(home), &serde_json::to_string_pretty(&installation)?)?;

    let certificates = installation.certificates.as_ref().filter(|_| address.tls);
    let configured = config.services().into_iter().map(|spec| spec.name);
    // The server has a user of its own, for its container's health check.
    let names: BTreeSet<_> =
        SERVICES.iter().map(|it| it.name).chain([nats::NAME]).map(String::from).chain(configured).collect();
    let ca = certificates.map(|certificates| certificates.ca.clone());
    let issue = |name: &String| Join { ca: ca.clone(), ..Join::issue(&installation.root, name, &address.url) };
    let joins: Vec<Join> = names.iter().map(issue).collect();
    for join in &joins {
        write_derived(&home.state(&join.name).join(JOIN_FILE), &serde_json::to_string_pretty(join)?)?;
    }
    let server = installation.server.as_ref().filter(|_| address.ours);
    let local = config.services().into_iter().filter(|spec| !spec.remote).map(|spec| spec.name);
    mark_enabled(home, &local.chain(server.map(|_| nats::NAME.into())).collect())?;
    let settings = nats::Settings { name: &name, listen: &address.listen, certificates, users: &joins };
    let config_file = nats::configure(&home.state(nats::NAME), &settings)?;
    Ok(Provisioned { url: address.url, tls: address.tls, config_file, server: server.map(|it| it.path.clone()) })
}

fn mark_enabled(home: &Home, names: &BTreeSet<String>) -> anyhow::Result<()> {
    for folder in home.root().join("state").read_dir()? {
        let folder = folder?;
        let marker = folder.path().join(ENABLED_FILE);
        if folder.file_name().to_str().is_some_and(|name| names.contains(name)) {
            write_derived(&marker, "")?;
        } else if marker.exists() {
            std::fs::remove_file(marker)?;
        }
    }
    Ok(())
}

pub(crate) async fn wait_for_lock(home: &Home, name: &str) -> anyhow::Result<File> {
    let lock = lock_file(home, name)?;
    while let Err(std::fs::TryLockError::WouldBlock) = lock.try_lock() {
        tokio::time::sleep(std::time::Duration::from_millis(10)).await;
    }
    Ok(lock)
}

/// An empty file in the terminal's state folder, to be locked.
pub(crate) fn lock_file(home: &Home, name: &str) -> anyhow::Result<File> {
    let path = home.state(CLI).join(name);
    create_folder(&home.state(CLI))?;
    File::options().create(true).append(true).open(&path).with_context(|| format!("cannot open {}", path.display()))
}

pub(crate) fn create_folder(path: &Path) -> anyhow::Result<()> {
    let created = DirBuilder::new().recursive(true).mode(0o700).create(path);
    created.with_context(|| format!("cannot create {}", path.display()))
}

/// Replaces a file in one step that survives a power cut, readable only by its owner, unless it holds `text` already.
pub(crate) fn write_private(path: &Path, text: &str) -> anyhow::Result<()> {
    replace(path, text, |_| service::write_atomically(path, text.as_bytes()))
}

/// Like [`write_private`], without waiting for the disk: the next start writes the file again if it is lost.
fn write_derived(path: &Path, text: &str) -> anyhow::Result<()> {
    replace(path, text, |folder| {
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(text.as_bytes())?;
        Ok(file.persist(path).map(drop)?)
    })
}

fn replace(path: &Path, text: &str, write_in: impl FnOnce(&Path) -> std::io::Result<()>) -> anyhow::Result<()> {
    if std::fs::read(path).is_ok_and(|old| old == text.as_bytes()) {
        return Ok(());
    }
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    create_folder(folder)?;
    write_in(folder).with_context(|| format!("cannot write {}", path.display()))
}
