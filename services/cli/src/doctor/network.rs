//! Whether the bus can start, or be reached.

use std::{io::ErrorKind, sync::Arc, time::Duration};

use bus::{join::Join, names::CLI};
use config::{Config, Home};
use tokio::net::{TcpListener, TcpStream};

use super::{Finding, files::children};
use crate::provision;

const CHECK: &str = "bus";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// Only what is wrong.
pub(super) async fn examine(home: &Home, config: &Config, probe: bool) -> Vec<Finding> {
    // In a container, the server and its port are in another. That it is not installed is found with the programs.
    let is_elsewhere = provision::container_host().is_some();
    let finding = match &config.bus.url {
        Some(url) if probe => unreachable(url).await,
        None if is_elsewhere || provision::nats::locate().is_err() => return Vec::new(),
        _ => None,
    };
    let faults = [finding, provision_a_copy(home, config).await, port(home, config).await.filter(|_| !is_elsewhere)];
    faults.into_iter().flatten().collect()
}

/// Does what a start does, in a folder that is then thrown away.
async fn provision_a_copy(home: &Home, config: &Config) -> Option<Finding> {
    // A disk that is full, or closed to this user, is reported by its own check.
    let folder = tempfile::tempdir().ok()?;
    let copy = Home::new(folder.path().into());
    provision::create_folder(&copy.state(CLI)).ok()?;
    for file in children(&home.state(CLI)).iter().filter(|file| file.extension().is_some_and(|it| it == "json")) {
        std::fs::copy(file, copy.state(CLI).join(file.file_name()?)).ok()?;
    }
    // Workspaces would be created in their real places.
    let mut config = config.clone();
    let settings = Arc::make_mut(&mut config.settings);
    settings.agents.clear();
    settings.spaces.clear();
    let error = provision::provision(&copy, &config).await.err()?;
    if error.downcast_ref().is_some_and(|error: &std::io::Error| error.kind() == ErrorKind::StorageFull) {
        return None;
    }
    let cause = format!("{error:#}").replace(&*copy.root().to_string_lossy(), &home.root().to_string_lossy());
    Some(Finding::error(CHECK, format!("it cannot be set up: {cause}"), "mend that, and start llmagent again"))
}

/// A port that llmagent has chosen itself is replaced when it is taken.
async fn port(home: &Home, config: &Config) -> Option<Finding> {
    let listen = config.bus.listen.as_ref()?;
    let error = TcpListener::bind(listen).await.err()?;
    let (cause, remedy) = match error.kind() {
        _ if is_ours(home, listen).await => return None,
        ErrorKind::AddrInUse => ("another program holds the port".into(), "stop that program, or change bus.listen"),
        _ => (error.to_string(), "give bus.listen an address of this machine, and a port above 1023"),
    };
    Some(Finding::error(CHECK, format!("it cannot listen on {listen}: {cause}"), remedy))
}

/// Whether this home's server answers on the port of `listen`, and not on one from before a change of the config.
async fn is_ours(home: &Home, listen: &str) -> bool {
    let port = |address: &str| address.rsplit(':').next().map(String::from);
    let join = Join::read(&home.state(CLI).join(provision::JOIN_FILE));
    join.is_ok_and(|join| port(&join.url) == port(listen)) && provision::is_served(home).await
}

async fn unreachable(url: &str) -> Option<Finding> {
    let url = url::Url::parse(url).ok()?;
    let address = format!("{}:{}", url.host_str()?, url.port().unwrap_or(4222));
    let connected = tokio::time::timeout(CONNECT_TIMEOUT, TcpStream::connect(&address)).await;
    let error = connected.unwrap_or_else(|_| Err(ErrorKind::TimedOut.into())).err()?;
    Some(Finding::error(
        CHECK,
        format!("{address} cannot be reached: {error}"),
        "start that server, or correct bus.url",
    ))
}
