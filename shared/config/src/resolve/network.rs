//! The way out, and how much of it each service is told.

use std::{collections::BTreeMap, path::Path};

use bus::names::{BROWSER, CORE, MCP};
use domain::{guard::Destination, network::Network};

use super::Resolver;
use crate::file;

impl Resolver<'_> {
    /// After the providers and the agents.
    pub(super) fn network(&mut self) {
        let given = &self.file.network;
        let authorities = given.ca_file.as_ref().map(|path| self.authorities(&self.home.locate(path)));
        let network = Network {
            proxy: given.proxy.as_ref().map(|proxy| proxy.0.clone()),
            no_proxy: given.no_proxy.iter().map(|hosts| hosts.0.clone()).collect(),
            authorities: authorities.unwrap_or_default().into(),
        };
        self.settings.providers.values_mut().for_each(|provider| provider.network = network.clone());
        self.settings.network = network;
        let file::Guard { mode, trust_hosts, trust_people } = &self.file.guard;
        let hosts = trust_hosts.iter().map(|host| Destination::Host(host.0.clone()));
        let people = trust_people.iter().map(|name| Destination::Person(name.trim().to_lowercase()));
        self.settings.guard.trusted.splice(..0, hosts.chain(people));
        self.settings.guard.is_off = *mode == Some(file::GuardMode::Off);
    }

    fn authorities(&mut self, path: &Path) -> Vec<String> {
        let settings = &mut self.settings;
        let folders = settings.agents.iter().flat_map(|agent| agent.roots.iter().chain([&agent.workspace]));
        // An agent that could write the file would choose whom every connection trusts.
        if folders.chain(settings.spaces.values().flatten()).any(|folder| path.starts_with(folder)) {
            settings.secret_files.push(path.into());
        }
        let unusable = |cause: &str| format!("{} cannot be used: {cause}", path.display());
        let found = match crate::read_bytes(path) {
            Ok(Some(file)) => netguard::trust::read_authorities(&file).map_err(|cause| unusable(&cause)),
            Ok(None) => Err(unusable("it does not exist; put the certificate there, or correct the path")),
            Err(cause) => Err(format!("{cause}; name a file that holds only the authority's certificates")),
        };
        found.map_err(|message| self.wrong("network.caFile", message)).unwrap_or_default()
    }

    /// A proxy on this machine or its private network means nothing on another host, or something else.
    pub(super) fn network_of(&self, service: &str) -> Network {
        let network = &self.settings.network;
        let is_remote = self.file.bus.remote.iter().any(|remote| remote.0 == service);
        let is_near = network.proxy_address().is_some_and(|proxy| !netguard::is_public(&proxy.host));
        Network { proxy: network.proxy.clone().filter(|_| !(is_remote && is_near)), ..network.clone() }
    }

    /// The proxy's password goes only to those that connect by it. Memory has it with its provider.
    pub(super) fn networks(&self) -> BTreeMap<String, Network> {
        let connects = |spec: &&crate::ServiceSpec| {
            spec.is_plugin || spec.is_messenger() || [CORE, BROWSER, MCP].contains(&spec.name.as_str())
        };
        self.services.iter().filter(connects).map(|spec| (spec.name.clone(), self.network_of(&spec.name))).collect()
    }
}
