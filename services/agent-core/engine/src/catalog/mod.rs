//! What the services offer, and every tool in one registry.

mod registry;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use domain::{
    Settings, Time,
    event::Happening,
    text::shorten,
    tool::{Announcement, ToolSpec},
};
use parking_lot::RwLock;
pub(crate) use registry::{Registered, Registry};
use tokio::time::Instant;

use crate::{
    env::Env,
    ports::{Tool, Tools, Workspaces},
    records::{Actor, Change},
    store::Store,
    table::{Facts, Table},
};

/// At the very first start, a message may arrive before the services have announced themselves.
const FIRST_ANNOUNCEMENTS: Duration = Duration::from_secs(1);

pub(crate) struct Catalog {
    env: Env,
    store: Arc<Store>,
    tools: Arc<dyn Tools>,
    workspaces: Arc<dyn Workspaces>,
    own_tools: Vec<(ToolSpec, Arc<dyn Tool>)>,
    /// By service. They are stored, so that the prompt stays the same while a service is down.
    offers: Table<Announcement>,
    registry: RwLock<Arc<Registry>>,
    announcements_due: Instant,
}

impl Catalog {
    pub(crate) fn new(
        env: Env,
        facts: &Facts<'_>,
        store: Arc<Store>,
        tools: Arc<dyn Tools>,
        workspaces: Arc<dyn Workspaces>,
        own_tools: Vec<(ToolSpec, Arc<dyn Tool>)>,
    ) -> Self {
        let catalog = Self {
            env,
            store,
            tools,
            workspaces,
            own_tools,
            offers: facts.table("provider"),
            registry: RwLock::default(),
            announcements_due: Instant::now() + FIRST_ANNOUNCEMENTS,
        };
        catalog.rebuild();
        catalog
    }

    pub(crate) fn registry(&self) -> Arc<Registry> {
        self.registry.read().clone()
    }

    /// The enabled services, each with what it last announced.
    pub(crate) fn offers(&self) -> Vec<(String, Option<Announcement>)> {
        self.env.settings().tool_services.keys().map(|name| (name.clone(), self.offers.get(name))).collect()
    }

    /// Returns the tools that were left out, each with the reason.
    pub(crate) async fn announce(&self, service: &str, announcement: Announcement) -> Vec<String> {
        let announcement = Announcement { instance: String::new(), ..announcement };
        let changed = self.offers.read(service, |known| *known != announcement).unwrap_or(true);
        let change = changed.then(|| self.offers.put(service, announcement));
        let mut left_out = self.rebuild();
        if change.is_some() {
            self.store.commit(change).await;
        }
        left_out.remove(service).unwrap_or_default()
    }

    /// Returns what was left out, by service.
    pub(crate) fn rebuild(&self) -> BTreeMap<String, Vec<String>> {
        let settings = self.env.settings();
        let mut registry = Registry::of(self.own_tools.iter().cloned().chain(self.tools.built_in(&settings)));
        let mut offers = self.offers();
        // Our own services come first, so that no plugin can take a name of theirs.
        offers.sort_by_key(|(service, _)| settings.tool_services.get(service).is_none_or(|it| it.outside_tools));
        let mut left_out = BTreeMap::<_, Vec<_>>::new();
        for (service, offer) in offers {
            let Announcement { tools, instructions, .. } = offer.unwrap_or_default();
            for spec in tools {
                let name = shorten(&spec.name, 80);
                if let Err(problem) = registry.add_of_service(&service, spec, &self.tools, &self.workspaces) {
                    left_out.entry(service.clone()).or_default().push(format!("{name}: {problem}"));
                }
            }
            instructions.into_iter().for_each(|instructions| registry.add_instructions(&service, instructions));
        }
        *self.registry.write() = Arc::new(registry);
        left_out
    }

    /// The services to ask for notes. One adds none to a turn that may use none of its tools.
    pub(crate) async fn note_givers(&self, settings: &Settings, actor: &Actor) -> Vec<String> {
        self.await_announcements(settings).await;
        let registry = self.registry();
        let may_hear = |offer: &Announcement| {
            offer.tools.is_empty() || offer.tools.iter().any(|tool| registry.may_use(settings, actor, &tool.name))
        };
        let gives_notes = |name: &&String| self.offers.read(name, |offer| offer.notes && may_hear(offer)) == Some(true);
        settings.tool_services.keys().filter(gives_notes).cloned().collect()
    }

    async fn await_announcements(&self, settings: &Settings) {
        while Instant::now() < self.announcements_due {
            let announced = self.offers.next_put();
            if settings.tool_services.keys().all(|name| self.offers.has(name)) {
                return;
            }
            let _ = tokio::time::timeout_at(self.announcements_due, announced).await;
        }
    }

    /// The change that tells listeners of `what`, unless nobody could want it.
    pub(crate) fn event(&self, what: Happening) -> Option<Change> {
        self.event_at(self.env.now(), what)
    }

    pub(crate) fn event_at(&self, at: Time, what: Happening) -> Option<Change> {
        let listens = |offer: &Announcement| offer.events.iter().any(|kind| kind == what.kind());
        let wanted =
            self.env.settings().tool_services.keys().any(|name| self.offers.read(name, listens) != Some(false));
        wanted.then_some(Change::Event(at, what))
    }
}
