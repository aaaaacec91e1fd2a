//! From what the file says to what the agent uses: defaults, inheritance and the checks between sections.

mod agents;
mod backup;
mod channels;
pub(crate) mod models;
mod network;
mod people;
mod programs;
mod services;
mod web;
mod zone;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use domain::{
    Secret, Settings,
    settings::{DeliveryRules, Search, SearchEngine, SkillEntry},
};
use indexmap::IndexMap;

use crate::{
    Config, Errors, Facts, Gap, Home, Ping, Problem, ServiceSpec,
    errors::within,
    file::{File, values},
    variables::Variables,
};

/// The parts that a missing value switches off. Anywhere else it is an error, since a rule with a hole is no rule.
const PARTS: &[&str] = &[
    "models.providers",
    "channels",
    "tools.web.search",
    "skills.entries",
    "memory",
    "browser",
    "keepassxc",
    "mcp.servers",
    "mcpServers",
    "plugins",
    "monitor",
    "telemetry",
];

struct Resolver<'a> {
    home: &'a Home,
    variables: &'a Variables,
    file: &'a File,
    facts: Facts,
    settings: Settings,
    /// As JSON.
    slices: BTreeMap<String, Secret>,
    services: Vec<ServiceSpec>,
    problems: Vec<Problem>,
    warnings: Vec<String>,
    variable_warnings: Vec<String>,
}

pub(crate) fn resolve(
    home: &Home,
    variables: &Variables,
    text: &str,
    file: File,
    facts: Facts,
) -> Result<Config, Errors> {
    let holes = facts.gaps.iter().filter(|gap| !PARTS.iter().any(|part| within(&gap.key, part)));
    let holes: Vec<_> = holes.map(|gap| facts.problem(&gap.key, format!("{}; set it in .env", gap.cause))).collect();
    if !holes.is_empty() {
        return Err(Errors(holes));
    }
    let mut resolver = Resolver {
        home,
        variables,
        file: &file,
        settings: basics(&file, &facts, variables),
        facts,
        slices: BTreeMap::new(),
        services: vec![ServiceSpec { name: bus::names::CORE.into(), ..ServiceSpec::default() }],
        problems: Vec::new(),
        warnings: variables.warnings.clone(),
        variable_warnings: Vec::new(),
    };
    resolver.providers();
    resolver.contacts();
    let register = resolver.filing();
    resolver.owners();
    resolver.agents();
    resolver.network();
    resolver.bindings();
    resolver.channels();
    resolver.search();
    resolver.skills();
    resolver.backup();
    resolver.services();
    let bus = resolver.bus();
    let ping = resolver.ping();
    let telemetry = resolver.telemetry();
    let networks = resolver.networks();
    let Resolver { facts, settings, slices, services, mut problems, warnings, variable_warnings, .. } = resolver;
    if !problems.is_empty() {
        problems.sort_by(|a, b| (a.line, &a.key).cmp(&(b.line, &b.key)));
        problems.dedup();
        return Err(Errors(problems));
    }
    let settings = Arc::new(settings);
    let text = Secret::new(text);
    Ok(Config {
        settings,
        warnings,
        variable_warnings,
        bus,
        ping,
        file,
        facts,
        text,
        register,
        telemetry,
        networks,
        slices,
        services,
    })
}

/// The settings that depend on no other section.
fn basics(file: &File, facts: &Facts, variables: &Variables) -> Settings {
    let tools = &file.tools;
    let delivery = &file.delivery;
    Settings {
        timezone: file.timezone.as_ref().map(|zone| zone.0).or_else(|| zone::of_host(variables)).unwrap_or_default(),
        language: file.language.unwrap_or_default(),
        dm_scope: file.session.dm_scope.unwrap_or_default(),
        delivery: DeliveryRules {
            failover_after: seconds_or(&delivery.failover_after, 60),
            repeat_after: delivery.repeat_after.as_ref().map(|period| period.0).filter(|period| !period.is_zero()),
        },
        tools: agents::rules(&tools.rules, &Default::default()),
        approval_timeout: seconds_or(&tools.approval_timeout, 30 * 60),
        agent_to_agent: tools.agent_to_agent.enabled.then(|| tools.agent_to_agent.allow.clone()),
        allow_private: file.network.allow_private.iter().map(|network| network.0.clone()).collect(),
        owner_files_total: file.files.owner_total.as_ref().map(|size| size.0),
        guest_files_total: file.files.guest_total.as_ref().map(|size| size.0),
        lines: facts.lines.clone(),
        secret_files: facts.secret_files.clone(),
        truthy: facts.truthy.clone(),
        environment: variables.values.clone(),
        ..Settings::default()
    }
}

fn seconds_or(given: &Option<values::Span>, seconds: u64) -> Duration {
    given.as_ref().map_or(Duration::from_secs(seconds), |span| span.0)
}

fn secrets(map: &IndexMap<String, values::Private>) -> BTreeMap<String, Secret> {
    map.iter().map(|(name, value)| (name.clone(), value.0.clone())).collect()
}

impl Resolver<'_> {
    fn wrong(&mut self, key: &str, message: impl Into<String>) {
        self.problems.push(self.facts.problem(key, message));
    }

    fn warn(&mut self, key: &str, message: impl Into<String>) {
        let warning = self.facts.problem(key, message).to_string();
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    fn warn_of_variable(&mut self, key: &str, message: String) {
        self.variable_warnings.push(self.facts.problem(key, &message).to_string());
        self.warn(key, message);
    }

    fn warn_of_gap(&mut self, key: &str, gap: &Gap, off: &str) {
        let message = format!("{}, so {off} is off", gap.cause);
        if gap.variable.is_some() { self.warn_of_variable(key, message) } else { self.warn(key, message) }
    }

    /// Whether `part` is to run: it is enabled, and lacks nothing. What a disabled part lacks is nobody's concern.
    fn runs(&mut self, part: &str, enabled: Option<bool>) -> bool {
        if enabled == Some(false) {
            self.facts.gaps.retain(|gap| !within(&gap.key, part));
        }
        enabled != Some(false) && self.lack(part).is_none()
    }

    /// What `part` lacks, if anything. That is also reported.
    fn lack(&mut self, part: &str) -> Option<String> {
        let gaps: Vec<_> = self.facts.gaps.iter().filter(|gap| within(&gap.key, part)).cloned().collect();
        gaps.iter().for_each(|gap| self.warn_of_gap(&gap.key, gap, part));
        gaps.into_iter().next().map(|gap| gap.cause)
    }

    fn search(&mut self) {
        const PART: &str = "tools.web.search";
        let given = &self.file.tools.web.search;
        if self.lack(PART).is_some() {
            return;
        }
        if given.provider == Some(SearchEngine::Searxng) && given.base_url.is_none() {
            return self.wrong(PART, "searxng needs `baseUrl`, such as http://127.0.0.1:8888");
        }
        let engines = given.provider.map_or(vec![SearchEngine::Brave, SearchEngine::Perplexity], |engine| vec![engine]);
        self.settings.search = engines.iter().find_map(|&engine| {
            let own = given.api_key.as_ref().map(|key| key.0.clone());
            let usual = || engine.key_variable().map_or(Some(""), |name| self.variables.get(name)).map(Secret::new);
            Some(Search {
                engine,
                api_key: own.or_else(usual)?,
                base_url: given.base_url.as_ref().map(|url| url.0.clone()),
                proxy: given.proxy.as_ref().map(|proxy| proxy.0.clone()),
            })
        });
        if let (None, Some(variable)) = (&self.settings.search, given.provider.and_then(SearchEngine::key_variable)) {
            self.warn(PART, format!("web search is off; set {variable} in .env"));
        }
    }

    fn ping(&mut self) -> Option<Ping> {
        let given = &self.file.monitor;
        let url = given.ping_url.as_ref().map(|url| url.0.clone());
        let is_whole = self.lack("monitor").is_none();
        is_whole.then_some(Ping {
            url: url?,
            every: seconds_or(&given.every, 300),
            network: self.settings.network.clone(),
        })
    }

    fn skills(&mut self) {
        for (name, skill) in &self.file.skills.entries {
            let disabled = !self.runs(&format!("skills.entries.{name}"), skill.enabled);
            let api_key = skill.api_key.as_ref().map(|key| key.0.clone());
            let hosts = skill.hosts.iter().map(|hosts| hosts.0.clone()).collect();
            let entry = SkillEntry { disabled, api_key, env: secrets(&skill.env), hosts };
            self.settings.skills.insert(name.clone(), entry);
        }
    }
}
