//! Which services run, and the slice of each.

use std::time::Duration;

use bus::{
    names::{BROWSER, MCP, MEMORY, SCHEDULER, VAULT},
    services::{self, Role, SERVICES},
    slices::{self, McpTransport},
};
use domain::{
    Address, Secret,
    address::{DEFAULT_ACCOUNT, TERMINAL, TERMINAL_PEER},
    settings::{Tidying, ToolService},
};
use serde::Serialize;

use domain::guard::Destination;

use super::{Resolver, secrets};
use crate::{
    BusConfig, ServiceSpec,
    errors::hint,
    file::{self, Transport, values},
};

impl Resolver<'_> {
    pub(super) fn services(&mut self) {
        self.memory();
        self.scheduler();
        self.mcp();
        self.browser();
        self.plugins();
        self.web();
    }

    pub(super) fn service(&mut self, name: &str, slice: &impl Serialize) {
        let remote = self.file.bus.remote.iter().any(|remote| remote.0 == name);
        self.services.push(ServiceSpec { name: name.into(), remote, ..ServiceSpec::default() });
        self.slices.extend(serde_json::to_string(slice).map(|json| (name.into(), Secret::new(json))));
    }

    fn tool_service(&mut self, name: &str, slice: &impl Serialize) {
        self.service(name, slice);
        let row = services::row(name);
        let outside_tools = !matches!(row.role, Role::OwnTools);
        let rights = ToolService { outside_tools, acts_for_people: row.acts_for_people, wake_tools: Vec::new() };
        self.settings.tool_services.insert(name.into(), rights);
    }

    fn memory(&mut self) {
        if self.file.memory.enabled == Some(false) {
            self.runs(MEMORY, Some(false));
            return;
        }
        let embeddings = self.served_model("memory.embeddings", &self.file.memory.embeddings.model);
        let reranker = self.served_model("memory.rerank", &self.file.memory.rerank.model);
        self.settings.tidying = self.tidying();
        let settings = &self.settings;
        let terminal = settings.person(&Address::new(TERMINAL, DEFAULT_ACCOUNT, TERMINAL_PEER));
        let unlisted = (!settings.owners.contains(&terminal)).then(|| terminal.clone());
        let contacts =
            settings.contacts.iter().flat_map(|c| c.addresses.iter().map(|own| (own.identity(), c.name.clone())));
        let unlisted_heirs = settings.filed_as.keys().filter(|person| settings.contact(person).is_none());
        let contacts =
            contacts.chain(settings.merged.clone()).chain(unlisted_heirs.map(|own| (own.clone(), own.clone())));
        let slice = slices::Memory {
            filed_as: settings.filed_as.clone(),
            timezone: settings.timezone.name().into(),
            default_space: settings
                .agent(settings.default_agent())
                .map(|agent| agent.space.clone())
                .unwrap_or_default(),
            spaces: settings.space_names().into_iter().cloned().collect(),
            owners: settings.owners.iter().cloned().chain(unlisted).collect(),
            terminal,
            contacts: contacts.collect(),
            embeddings,
            reranker,
        };
        self.tool_service(MEMORY, &slice);
    }

    fn tidying(&mut self) -> Option<Tidying> {
        let file::Tidy { enabled, after, model } = &self.file.memory.tidy;
        self.lack("memory.tidy");
        let after = after.as_ref().map(|after| after.0);
        let is_on = enabled.unwrap_or(after.is_some() || model.is_some());
        let model = model.as_ref().and_then(|name| self.model("memory.tidy.model", name));
        is_on.then(|| Tidying { after: after.unwrap_or(Duration::from_secs(30 * 60)), model })
    }

    /// A model that the memory calls by itself.
    fn served_model(&mut self, part: &str, name: &Option<String>) -> Option<slices::ServedModel> {
        let key = format!("{part}.model");
        self.lack(part);
        let name = self.model(&key, name.as_ref()?)?;
        let (provider, model) = name.split_once('/')?;
        let mut provider = self.settings.providers.get(provider)?.clone();
        provider.network = self.network_of(MEMORY);
        let own_key =
            self.settings.agent(self.settings.default_agent()).and_then(|agent| agent.keys.get(&provider.name));
        if let (Some(_), Some(key)) = (&provider.missing_key, own_key) {
            (provider.api_key, provider.missing_key) = (Some(key.clone()), None);
        }
        if provider.disabled.is_some() || provider.missing_key.is_some() {
            self.warn(&key, format!("the provider {} is off, so memory searches without this model", provider.name));
            return None;
        }
        Some(slices::ServedModel { provider, model: model.into() })
    }

    fn scheduler(&mut self) {
        let heartbeats = self.heartbeats();
        if self.file.scheduler.enabled == Some(false) {
            if !heartbeats.is_empty() {
                self.warn("scheduler.enabled", "the scheduler is off, so no heartbeat runs");
            }
            return;
        }
        let contacts = &self.settings.contacts;
        let jobs = crate::read_text(&self.home.jobs_file());
        let slice = slices::Scheduler {
            timezone: self.settings.timezone.name().into(),
            language: self.settings.language_of(&self.settings.owners_to_tell()[0]),
            languages: contacts.iter().map(|it| (it.name.clone(), self.settings.language_of(&it.name))).collect(),
            agents: self.settings.agents.iter().map(|agent| agent.id.clone()).collect(),
            default_agent: self.settings.default_agent().into(),
            contacts: contacts.iter().map(|contact| contact.name.clone()).collect(),
            people: self.settings.people_by_key(),
            heartbeats,
            jobs_file_problem: jobs.clone().err(),
            jobs_file: domain::text::tidy(&jobs.ok().flatten().unwrap_or_default()),
        };
        self.warnings.extend(slice.jobs_file_problem.clone());
        self.tool_service(SCHEDULER, &slice);
    }

    fn mcp(&mut self) {
        let mut slice = slices::Mcp::default();
        let file = self.file;
        for (part, name, given) in file.mcp_servers() {
            if slice.servers.contains_key(name) || slice.disabled.contains_key(name) {
                self.wrong(&part, "`mcp.servers` has a server of this name too; keep one of them");
            } else if !self.runs(&part, if given.disabled { Some(false) } else { given.enabled }) {
                slice.disabled.extend(self.lack(&part).map(|cause| (name.clone(), cause)));
            } else if let Some(key) = asks_for_input(given) {
                self.wrong(
                    &format!("{part}.{key}"),
                    "nothing asks for `${input:…}` here; write ${NAME}, and set it in .env",
                );
            } else if let Some(transport) = self.transport(given) {
                let server = slices::McpServer {
                    transport,
                    timeout: given.timeout.as_ref().map_or(Duration::from_secs(60), |wait| wait.0),
                    trust_annotations: given.trust_annotations,
                    only_tools: given.tools.clone(),
                    disabled_tools: given.disabled_tools.clone(),
                };
                slice.servers.insert(name.clone(), server);
                self.settings.guard.trusted.extend(given.trust.then(|| Destination::Server(name.clone())));
            } else {
                self.wrong(&part, "give either `command` (transport stdio) or `url` (streamable-http or sse)");
            }
        }
        if slice != slices::Mcp::default() {
            self.tool_service(MCP, &slice);
        }
    }

    fn transport(&self, given: &file::McpServer) -> Option<McpTransport> {
        let headers = secrets(&given.headers);
        match (&given.command, given.url.as_ref().map(|url| url.0.clone()), given.transport) {
            (Some(command), None, None | Some(Transport::Stdio)) => {
                let (command, first_args) = self.split_command(command);
                Some(McpTransport::Stdio {
                    command: self.program(&command),
                    args: first_args.into_iter().chain(given.args.iter().map(|arg| arg.0.clone())).collect(),
                    env: secrets(&given.env),
                    cwd: given.cwd.as_ref().map(|path| self.path(path)),
                })
            }
            (None, Some(url), None | Some(Transport::StreamableHttp)) => {
                Some(McpTransport::StreamableHttp { url, headers })
            }
            (None, Some(url), Some(Transport::Sse)) => Some(McpTransport::Sse { url, headers }),
            _ => None,
        }
    }

    fn browser(&mut self) {
        let file = self.file;
        let vault = file.keepassxc.as_ref().filter(|given| self.runs("keepassxc", given.enabled));
        if let Some(given) = file.browser.as_ref().filter(|given| self.runs(BROWSER, given.enabled)) {
            let slice = slices::Browser {
                executable: given.executable.as_ref().map(|program| self.program(program)),
                headless: given.headless.unwrap_or(true),
                cdp_url: given.cdp_url.as_ref().map(|url| url.0.clone()),
                args: given.args.clone(),
                idle_timeout: given.idle_timeout.as_ref().map(|span| span.0),
                max_tabs: given.max_tabs,
                allow_private: self.settings.allow_private.clone(),
                vault: vault.is_some(),
            };
            self.tool_service(BROWSER, &slice);
        }
        if let Some(given) = vault {
            self.service(VAULT, &slices::Vault { socket: given.socket.as_ref().map(|path| self.path(path)) });
        }
    }

    fn plugins(&mut self) {
        for (name, given) in &self.file.plugins {
            let part = format!("plugins.{name}");
            if services::built_in(name).is_some_and(services::Service::is_reserved) {
                self.wrong(&part, "this name belongs to a built-in service; choose another");
            } else if self.runs(&part, given.enabled) {
                self.service(name, &given.config);
                let rights =
                    ToolService { outside_tools: true, acts_for_people: false, wake_tools: given.tools.clone() };
                self.settings.tool_services.insert(name.clone(), rights);
                self.settings.guard.trusted.extend(given.trust.then(|| Destination::Plugin(name.clone())));
                let program = given.command.as_ref().map(|program| self.program(program));
                let program = program.or_else(|| (!given.args.is_empty()).then(|| services::binary(name)));
                let args = given.args.iter().map(|arg| arg.0.expose().to_owned());
                if let Some(spec) = self.services.last_mut() {
                    spec.command = program.map(|program| std::iter::once(program).chain(args).collect());
                    spec.is_plugin = true;
                    spec.env = secrets(&given.env);
                }
            }
        }
    }

    pub(super) fn bus(&mut self) -> BusConfig {
        let given = &self.file.bus;
        if given.listen.is_some() && given.url.is_some() {
            self.wrong(
                "bus.url",
                "give either `listen`, for a bus that llmagent runs, or `url`, for one that it does not",
            );
        }
        let url = given.url.as_ref().map(|url| if url.contains("://") { url.clone() } else { format!("nats://{url}") });
        if url.as_ref().is_some_and(|url| values::url(url, &["nats", "tls"]).is_err()) {
            self.wrong("bus.url", "expected a URL such as nats://host:4222");
        }
        let movable = SERVICES.iter().filter(|service| !service.administers()).map(|service| service.name);
        let movable: Vec<_> =
            movable.chain(self.file.plugins.keys().chain(self.file.channels.0.keys()).map(String::as_str)).collect();
        for (index, name) in given.remote.iter().enumerate().filter(|(_, name)| !movable.contains(&name.0.as_str())) {
            let message = format!("`{}` is no service that can run elsewhere; {}", name.0, hint(&name.0, &movable));
            self.wrong(&format!("bus.remote.{index}"), message);
        }
        BusConfig {
            listen: given.listen.as_ref().map(|address| address.0.clone()),
            url,
            advertise: given.advertise.clone(),
            tls: given.tls,
            remote: given.remote.iter().map(|name| name.0.clone()).collect(),
        }
    }

    pub(super) fn telemetry(&mut self) -> slices::Telemetry {
        let given = &self.file.telemetry;
        let scraped = self.file.web.is_some();
        match self.lack("telemetry") {
            Some(_) => slices::Telemetry { scraped, ..slices::Telemetry::default() },
            None => slices::Telemetry {
                endpoint: given.endpoint.as_ref().map(|url| url.0.clone()),
                headers: secrets(&given.headers),
                scraped,
            },
        }
    }

    fn path(&self, path: &str) -> String {
        self.home.locate(path).display().to_string()
    }

    /// Some clients write a whole command line, but a path may have blanks in it too.
    fn split_command(&self, command: &str) -> (String, Vec<Secret>) {
        let is_program = |word: &str, args: &[String]| {
            !word.contains('/')
                || self.home.locate(word).is_file()
                || args.first().is_some_and(|it| it.starts_with("--"))
        };
        match shell_words::split(command).as_deref() {
            Ok([word, args @ ..]) if is_program(word, args) => (word.clone(), args.iter().map(Secret::new).collect()),
            _ => (command.into(), Vec::new()),
        }
    }

    /// A bare name is left for the PATH of whoever runs it.
    fn program(&self, program: &str) -> String {
        if program.contains('/') { self.path(program) } else { program.into() }
    }
}

/// The key that holds one of VS Code's prompts, which would otherwise be sent as if it were the token.
fn asks_for_input(server: &file::McpServer) -> Option<&'static str> {
    let mut values = (server.args.iter().map(|value| ("args", value.0.expose())))
        .chain(server.env.values().map(|value| ("env", value.0.expose())))
        .chain(server.headers.values().map(|value| ("headers", value.0.expose())))
        .chain(server.command.iter().map(|value| ("command", value.as_str())))
        .chain(server.url.iter().map(|value| ("url", value.0.expose())));
    values.find(|(_, value)| value.contains("${input:")).map(|(key, _)| key)
}
