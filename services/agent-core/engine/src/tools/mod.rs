//! Every tool in one catalog, whoever runs it, and what of it a turn is offered.

mod call;
mod own;

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
    time::Duration,
};

use domain::{
    Settings,
    policy::{Access, Ground, Policy, Subject},
    settings::Agent,
    tool::{Announcement, Arguments, ToolSpec},
};
pub(crate) use own::DELEGATE;
use parking_lot::RwLock;
use tokio::time::Instant;

use crate::{
    Engine,
    records::{Actor, Entry},
    turn::{Failure, Run},
};

/// When the deferrable tools of a turn take more than this, it gets their index instead.
const DEFER_OVER_BYTES: usize = 6 << 10;
const MAX_SPEC_BYTES: usize = 64 << 10;
/// At the very first start, a message may arrive before the providers have announced themselves.
const FIRST_ANNOUNCEMENTS: Duration = Duration::from_secs(1);
/// Their tools are not in `group:plugins`.
const OWN_SERVICES: &[&str] = &["memory", "scheduler", "browser"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Runner {
    Engine,
    BuiltIn,
    Provider(String),
}

#[derive(Debug)]
pub(crate) struct Listed {
    pub(crate) spec: Arc<ToolSpec>,
    pub(crate) runner: Runner,
    bytes: usize,
}

#[derive(Default)]
pub(crate) struct Catalog {
    /// Sorted by name, as every request lists them.
    tools: RwLock<Arc<BTreeMap<String, Listed>>>,
    announcements_due: OnceLock<Instant>,
}

pub(crate) fn spec_bytes(spec: &ToolSpec) -> usize {
    const WRAPPING: usize = 70;
    spec.name.len() + spec.description.len() + spec.parameters.to_string().len() + WRAPPING
}

impl Listed {
    pub(crate) fn judge(
        &self,
        settings: &Settings,
        agent: &Agent,
        actor: &Actor,
        action: Option<&str>,
    ) -> (Access, Ground) {
        let (owner, ceiling) = (actor.is_owner(settings), actor.ceiling.as_deref());
        let plugin = matches!(&self.runner, Runner::Provider(name) if !OWN_SERVICES.contains(&name.as_str()));
        Policy { global: &settings.tools, agent: &agent.tools, owner, ceiling }.judge(Subject {
            spec: &self.spec,
            action,
            plugin,
        })
    }
}

impl Engine {
    pub(crate) fn tools(&self) -> Arc<BTreeMap<String, Listed>> {
        self.catalog.tools.read().clone()
    }

    /// Stores what a provider offers, so that the prompt stays the same while it is down.
    /// Returns the tools that were left out, each with the reason.
    pub async fn announce(&self, provider: &str, announcement: Announcement) -> Vec<String> {
        let announcement = Announcement { instance: String::new(), ..announcement };
        let changed = self.facts.providers.read(provider, |known| *known != announcement).unwrap_or(true);
        let change = changed.then(|| self.facts.providers.put(provider, announcement));
        let mut left_out = self.rebuild_catalog();
        if let Some(change) = change {
            self.commit(vec![change]).await;
        }
        left_out.remove(provider).unwrap_or_default()
    }

    /// The enabled providers, each with what it last announced.
    pub fn providers(&self) -> Vec<(String, Option<Announcement>)> {
        self.settings().tool_services.keys().map(|name| (name.clone(), self.facts.providers.get(name))).collect()
    }

    /// Returns what was left out, by provider. Our own services come first, so that no plugin can take a name of theirs.
    pub(crate) fn rebuild_catalog(&self) -> BTreeMap<String, Vec<String>> {
        self.catalog.announcements_due.get_or_init(|| Instant::now() + FIRST_ANNOUNCEMENTS);
        let listed = |spec: ToolSpec, runner| {
            (spec.name.clone(), Listed { bytes: spec_bytes(&spec), spec: spec.into(), runner })
        };
        let built_in =
            self.ports.tools.built_in(&self.settings()).into_iter().map(|spec| listed(spec, Runner::BuiltIn));
        let mut tools: BTreeMap<_, _> = own::specs().map(|spec| listed(spec, Runner::Engine)).chain(built_in).collect();
        let (mut providers, mut left_out) = (self.providers(), BTreeMap::<_, Vec<_>>::new());
        providers.sort_by_key(|(name, _)| !OWN_SERVICES.contains(&name.as_str()));
        for (provider, announcement) in providers {
            for mut spec in announcement.into_iter().flat_map(|announcement| announcement.tools) {
                if spec.parameters.is_null() {
                    spec.parameters = serde_json::json!({"type": "object", "properties": {}});
                }
                let (name, tool) = listed(spec, Runner::Provider(provider.clone()));
                let problem = match () {
                    _ if !domain::address::is_name(&name) => "a name has 1 to 64 letters, digits, `_` or `-`",
                    _ if tools.contains_key(&name) || name == own::LoadTools::NAME => "another tool has that name",
                    _ if !tool.spec.parameters.is_object() => "its parameters are not a JSON Schema object",
                    _ if tool.bytes > MAX_SPEC_BYTES => "its description and schema are over 64 KiB",
                    _ => {
                        tools.insert(name, tool);
                        continue;
                    }
                };
                left_out
                    .entry(provider.clone())
                    .or_default()
                    .push(format!("{}: {problem}", domain::text::shorten(&name, 80)));
            }
        }
        *self.catalog.tools.write() = Arc::new(tools);
        left_out
    }

    pub(crate) async fn await_announcements(&self, settings: &Settings) {
        let Some(&due) = self.catalog.announcements_due.get() else { return };
        while Instant::now() < due {
            let changed = self.facts.providers.changed.notified();
            if settings.tool_services.keys().all(|name| self.facts.providers.read(name, |_| ()).is_some()) {
                return;
            }
            let _ = tokio::time::timeout_at(due, changed).await;
        }
    }
}

impl Run {
    pub(crate) fn may_use(&self, settings: &Settings, tool: &str) -> bool {
        let allowed =
            |(tool, agent): (&Listed, &Agent)| tool.judge(settings, agent, &self.turn.actor, None).0 != Access::Denied;
        self.engine.tools().get(tool).zip(self.agent(settings).ok()).is_some_and(allowed)
    }

    /// A provider none of whose tools this turn may use adds no notes to it either.
    pub(crate) fn may_hear(&self, settings: &Settings, offer: &Announcement) -> bool {
        offer.tools.is_empty() || offer.tools.iter().any(|tool| self.may_use(settings, &tool.name))
    }

    fn usable<'a>(
        &self,
        settings: &Settings,
        catalog: &'a BTreeMap<String, Listed>,
    ) -> Result<Vec<&'a Listed>, Failure> {
        let agent = self.agent(settings)?;
        Ok(catalog
            .values()
            .filter(|tool| tool.judge(settings, agent, &self.turn.actor, None).0 != Access::Denied)
            .collect())
    }

    /// The tools of the next request, and their size in bytes.
    pub(crate) fn offered_tools(&self, settings: &Settings) -> Result<(Vec<Arc<ToolSpec>>, usize), Failure> {
        let catalog = self.engine.tools();
        let mut tools = self.usable(settings, &catalog)?;
        let deferrable: Vec<_> = tools.iter().copied().filter(|tool| tool.spec.deferrable).collect();
        let mut index = None;
        if deferrable.iter().map(|tool| tool.bytes).sum::<usize>() > DEFER_OVER_BYTES {
            let loaded: Vec<_> =
                self.log.iter().filter_map(Entry::message).flat_map(|(_, about)| &about.loaded).collect();
            tools.retain(|tool| !tool.spec.deferrable || loaded.contains(&&tool.spec.name));
            index = Some(own::LoadTools::spec_with_index(deferrable.iter().map(|tool| tool.spec.name.as_str())));
        }
        let bytes = tools.iter().map(|tool| tool.bytes).chain(index.iter().map(spec_bytes)).sum();
        let mut specs: Vec<_> = tools.into_iter().map(|tool| tool.spec.clone()).chain(index.map(Arc::new)).collect();
        specs.sort_by(|one, other| one.name.cmp(&other.name));
        Ok((specs, bytes))
    }
}
