//! The configured servers together: following the config, offering their tools, routing calls.

use std::{
    collections::{BTreeMap, HashMap, hash_map::Entry},
    sync::Arc,
    time::Duration,
};

use anyhow::bail;
use bus::{
    mcp::{self, State},
    slices::{Mcp, McpTransport},
};
use domain::{phrase, text::shorten};
use futures::future::join_all;
use parking_lot::Mutex;
use service::{Arguments, Offer, Service, ToolCall, ToolError, ToolOutput};
use tokio::{
    sync::{Notify, watch},
    task::JoinHandle,
};

use crate::{
    catalog::{self, Catalog},
    output,
    resources::Resources,
    server::{Server, Status},
    store::Store,
};

const LIST_PATIENCE: Duration = Duration::from_secs(15);

pub(crate) struct Hub {
    service: Service,
    store: Store,
    roster: Mutex<Roster>,
    offers: watch::Sender<Offer>,
    changed: Arc<Notify>,
}

#[derive(Default)]
struct Roster {
    servers: BTreeMap<String, Arc<Server>>,
    tasks: HashMap<String, JoinHandle<()>>,
    /// Each with the reason.
    disabled: BTreeMap<String, String>,
    /// For each offered name, its server and what a call does there.
    routes: HashMap<String, (String, Route)>,
}

#[derive(Clone)]
enum Route {
    /// By the server's own name for it.
    Tool(String),
    Resources,
    Connect,
}

impl Hub {
    pub(crate) fn new(service: Service, store: Store) -> Self {
        Self { service, store, roster: Mutex::default(), offers: watch::Sender::default(), changed: Arc::default() }
    }

    pub(crate) fn offers(&self) -> watch::Receiver<Offer> {
        self.offers.subscribe()
    }

    pub(crate) async fn follow(&self, mut config: watch::Receiver<Arc<Mcp>>) {
        loop {
            tokio::select! {
                () = self.changed.notified() => {}
                Ok(()) = config.changed() => {
                    let latest = config.borrow_and_update().clone();
                    self.apply(&latest).await;
                }
            }
            self.publish();
        }
    }

    /// A server whose settings are unchanged keeps running. Any other is stopped before its successor starts.
    pub(crate) async fn apply(&self, config: &Mcp) {
        let outdated =
            |server: &Arc<Server>| config.servers.get(&server.name) != Some(&server.config) || server.is_rerouted();
        self.retire(self.servers().into_iter().filter(outdated)).await;
        for (name, settings) in &config.servers {
            if self.roster.lock().tasks.contains_key(name) {
                continue;
            }
            let rows = self.store.rows(name, &settings.transport);
            let server = Arc::new(Server::new(name, settings.clone(), rows, self.changed.clone()).await);
            let mut roster = self.roster.lock();
            roster.tasks.insert(name.clone(), tokio::spawn(server.clone().keep_connected()));
            roster.servers.insert(name.clone(), server);
        }
        let mut roster = self.roster.lock();
        roster.servers.retain(|name, _| config.servers.contains_key(name));
        roster.disabled = config.disabled.clone();
    }

    pub(crate) async fn stop(&self) {
        self.retire(self.servers()).await;
    }

    /// Waits, within `patience`, until each server has started, has failed, or is `good_enough`.
    pub(crate) async fn settle(&self, patience: Duration, good_enough: fn(&Status) -> bool) {
        let each = self.servers().into_iter().map(async |server| {
            let _ = server.status.subscribe().wait_for(|it| it.state != State::Starting || good_enough(it)).await;
        });
        let _ = tokio::time::timeout(patience, join_all(each)).await;
    }

    /// Brings the offered tools and the service's health up to date.
    pub(crate) fn publish(&self) {
        let mut offer = Offer::default();
        let mut tools = Vec::new();
        let mut unstarted: Vec<_> = self.roster.lock().disabled.keys().cloned().collect();
        let mut names = unstarted.clone();
        let mut problems = Vec::new();
        let mut refusing = Vec::new();
        for (server, status, catalog) in self.survey() {
            let name = &server.name;
            refusing.extend((status.state == State::NeedsLogin).then(|| name.clone()));
            if status.state != State::Ready && status.last_error.is_some() {
                problems.push(format!("{name} is not connected"));
            } else if !catalog.left_out.is_empty() {
                problems.push(format!("{name} has {} tool(s) left out", catalog.left_out.len()));
            }
            offer.abilities.push(format!("MCP server {name}: {} tools (mcp.servers.{name})", catalog.tools.len()));
            offer.instructions.extend(catalog.instructions);
            tools.extend(catalog.tools.into_iter().map(|(spec, original)| (spec, name.clone(), Route::Tool(original))));
            tools.extend(catalog.resources.map(|spec| (spec, name.clone(), Route::Resources)));
            unstarted.extend(status.listing.is_none().then(|| name.clone()));
            names.push(name.clone());
        }
        let names: Vec<_> = names.iter().map(String::as_str).collect();
        tools.extend(unstarted.into_iter().map(|name| (catalog::stand_in(&name, &names), name, Route::Connect)));
        let mut routes = HashMap::new();
        for (spec, server, route) in tools {
            if let Entry::Vacant(entry) = routes.entry(spec.name.clone()) {
                entry.insert((server, route));
                offer.tools.push(spec);
            }
        }
        self.roster.lock().routes = routes;
        self.offers.send_if_modified(|current| std::mem::replace(current, offer.clone()) != offer);
        let problem = (!problems.is_empty()).then(|| format!("{}; see `llmagent mcp list`", problems.join(", ")));
        self.service.pulse.problem("servers", problem);
        let cause = refusing.first().map(|name| format!("run `llmagent mcp login {name}`, or correct its headers"));
        self.service.pulse.fault("logins", phrase!("fault-mcp-login", name = refusing.join(", ")), cause);
    }

    pub(crate) async fn call(&self, call: ToolCall) -> Result<ToolOutput, ToolError> {
        let route = self.roster.lock().routes.get(&call.name).cloned();
        let (name, route) = route.ok_or_else(|| ToolError(format!("There is no tool {} any more.", call.name)))?;
        let server = self.server(&name).map_err(|error| ToolError(format!("Nothing was done: {error}.")))?;
        let result = match route {
            Route::Tool(original) => server.call(&original, &call.arguments).await?,
            Route::Resources => server.resources(&Resources::parse(&call.arguments)?).await?,
            Route::Connect => {
                server.connected().await?;
                return Ok(ToolOutput::text(format!(
                    "The MCP server {name} has started, and its tools are being added."
                )));
            }
        };
        Ok(output::convert(&self.service.bus, &server.name, &call.name, &result).await)
    }

    pub(crate) async fn list(&self) -> Vec<mcp::Server> {
        self.settle(LIST_PATIENCE, |_| false).await;
        let mut listed: Vec<_> = self.survey().into_iter().map(report).collect();
        listed.extend(self.roster.lock().disabled.iter().map(|(name, reason)| mcp::Server {
            name: name.clone(),
            state: State::Disabled,
            last_error: Some(reason.clone()),
            ..mcp::Server::default()
        }));
        listed
    }

    pub(crate) fn server(&self, name: &str) -> anyhow::Result<Arc<Server>> {
        let roster = self.roster.lock();
        let any_case = || roster.servers.values().find(|server| server.name.eq_ignore_ascii_case(name.trim()));
        match (roster.servers.get(name).or_else(any_case), roster.disabled.get(name)) {
            (Some(server), _) => Ok(server.clone()),
            (None, Some(reason)) => bail!("the MCP server {name} is disabled: {reason}"),
            (None, None) => bail!("there is no MCP server {name}; `llmagent mcp list` shows those in the config"),
        }
    }

    fn servers(&self) -> Vec<Arc<Server>> {
        self.roster.lock().servers.values().cloned().collect()
    }

    fn survey(&self) -> Vec<(Arc<Server>, Status, Catalog)> {
        let servers = self.servers();
        let names: Vec<_> = servers.iter().map(|server| server.name.as_str()).collect();
        let look = |server: &Arc<Server>| {
            let status = server.status.borrow().clone();
            let catalog =
                Catalog::of(&server.name, &server.config, &status.listing.clone().unwrap_or_default(), &names);
            (server.clone(), status, catalog)
        };
        servers.iter().map(look).collect()
    }

    async fn retire(&self, servers: impl IntoIterator<Item = Arc<Server>>) {
        let stop = |server: Arc<Server>| {
            server.stopping.cancel();
            self.roster.lock().tasks.remove(&server.name)
        };
        join_all(servers.into_iter().filter_map(stop)).await;
    }
}

fn report((server, status, catalog): (Arc<Server>, Status, Catalog)) -> mcp::Server {
    let transport = match server.config.transport {
        McpTransport::Stdio { .. } => "stdio",
        McpTransport::StreamableHttp { .. } => "streamable-http",
        McpTransport::Sse { .. } => "sse",
    };
    let tools = catalog.tools.into_iter().map(|(spec, original)| mcp::Tool {
        summary: shorten(&spec.description, 80),
        name: spec.name,
        original,
        effect: spec.effect,
    });
    let (last_error, last_error_at) = status.last_error.unzip();
    mcp::Server {
        name: server.name.clone(),
        state: status.state,
        transport: transport.into(),
        protocol: status.protocol,
        pid: status.pid,
        restarts: status.restarts,
        tools: tools.collect(),
        left_out: catalog.left_out,
        last_error,
        last_error_at,
    }
}
