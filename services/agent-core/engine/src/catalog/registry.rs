//! The tools as they are at one moment, and what of them a turn may use.

use std::{collections::BTreeMap, sync::Arc};

use domain::{
    Settings,
    address::is_name,
    policy::{Access, EXEC, Ground, PROCESS, Policy, Subject},
    session::Entry,
    settings::Security,
    text::clip,
    tool::{Arguments, Instructions, ToolSpec},
};

use crate::{
    history::spec_bytes,
    ports::{Tool, Tools, Workspaces},
    records::Actor,
    tools::{IndexTool, LoadTools, MESSAGE, READ, ServiceTool},
};

/// When the deferrable tools of a turn take more than this, it gets their index instead.
const DEFER_OVER_BYTES: usize = 6 << 10;
const MAX_INSTRUCTIONS_BYTES: usize = 8 << 10;
const MAX_SPEC_BYTES: usize = 64 << 10;

/// Sorted by name, as every request lists them.
#[derive(Default)]
pub(crate) struct Registry(BTreeMap<String, Registered>);

pub(crate) struct Registered {
    pub(crate) spec: Arc<ToolSpec>,
    pub(crate) tool: Arc<dyn Tool>,
    /// Unset: it runs in the core.
    pub(crate) service: Option<String>,
    /// Shared with the other tools that they are about.
    instructions: Option<Arc<str>>,
    bytes: usize,
}

/// The tools of one request.
pub(crate) struct Offered {
    pub(crate) specs: Vec<Arc<ToolSpec>>,
    pub(crate) bytes: usize,
}

impl Registered {
    fn new(spec: Arc<ToolSpec>, tool: Arc<dyn Tool>, service: Option<&str>) -> Self {
        Self { bytes: spec_bytes(&spec), spec, tool, service: service.map(Into::into), instructions: None }
    }

    /// It gives access to nothing by itself, so no rule is about it.
    fn is_index(&self) -> bool {
        self.spec.name == LoadTools::NAME
    }

    /// `action` is the call's argument of that name; without it, the question is whether to offer the tool at all.
    pub(crate) fn judge(&self, settings: &Settings, actor: &Actor, action: Option<&str>) -> (Access, Ground) {
        let Some(agent) = settings.agent(&actor.agent) else { return (Access::Denied, Ground::Ceiling) };
        if self.is_index() {
            return (Access::Allowed, Ground::GuestDefault);
        }
        if agent.exec.security == Security::Deny && [EXEC, PROCESS].contains(&self.spec.name.as_str()) {
            return (Access::Denied, Ground::NoPrograms);
        }
        let service = self.service.as_ref().and_then(|name| settings.tool_services.get(name));
        let policy = Policy {
            global: &settings.tools,
            agent: &agent.tools,
            owner: actor.is_owner(settings),
            ceiling: actor.ceiling.as_deref(),
        };
        let plugin = service.is_some_and(|service| service.outside_tools);
        policy.judge(Subject { name: &self.spec.name, owners_only: self.spec.owners_only, action, plugin })
    }

    fn is_usable(&self, settings: &Settings, actor: &Actor) -> bool {
        self.judge(settings, actor, None).0 != Access::Denied
    }
}

impl Registry {
    pub(super) fn of(in_the_core: impl Iterator<Item = (ToolSpec, Arc<dyn Tool>)>) -> Self {
        let all = in_the_core.chain([(LoadTools::spec(), Arc::new(IndexTool) as _)]);
        Self(all.map(|(spec, tool)| (spec.name.clone(), Registered::new(spec.into(), tool, None))).collect())
    }

    /// The error says why the tool is left out.
    pub(super) fn add_of_service(
        &mut self,
        service: &str,
        mut spec: ToolSpec,
        tools: &Arc<dyn Tools>,
        workspaces: &Arc<dyn Workspaces>,
    ) -> Result<(), &'static str> {
        if spec.parameters.is_null() {
            spec.parameters = serde_json::json!({"type": "object", "properties": {}});
        }
        let spec = Arc::new(spec);
        let tool = ServiceTool {
            service: service.into(),
            spec: spec.clone(),
            tools: tools.clone(),
            workspaces: workspaces.clone(),
        };
        let registered = Registered::new(spec.clone(), Arc::new(tool), Some(service));
        if !is_name(&spec.name) {
            return Err("a name has 1 to 64 letters, digits, `_` or `-`");
        }
        if self.0.contains_key(&spec.name) {
            return Err("another tool has that name");
        }
        if !spec.parameters.is_object() {
            return Err("its parameters are not a JSON Schema object");
        }
        if registered.bytes > MAX_SPEC_BYTES {
            return Err("its description and schema are over 64 KiB");
        }
        self.0.insert(spec.name.clone(), registered);
        Ok(())
    }

    /// They count only for the service's own tools.
    pub(super) fn add_instructions(&mut self, service: &str, Instructions { tools, text }: Instructions) {
        let text: Arc<str> = clip(&text, MAX_INSTRUCTIONS_BYTES).into();
        for name in tools {
            if let Some(tool) = self.0.get_mut(&name).filter(|tool| tool.service.as_deref() == Some(service)) {
                tool.instructions = Some(text.clone());
            }
        }
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Registered> {
        self.0.get(name)
    }

    /// Those that the policy is about.
    pub(crate) fn all(&self) -> impl Iterator<Item = &Registered> {
        self.0.values().filter(|tool| !tool.is_index())
    }

    pub(crate) fn may_use(&self, settings: &Settings, actor: &Actor, name: &str) -> bool {
        self.get(name).is_some_and(|tool| tool.is_usable(settings, actor))
    }

    /// Whether a reply may carry files: by the rights to `read` and to `message`. An owner needs no `message` in an
    /// `allow` list for that, since a reply reaches nobody else.
    pub(crate) fn may_attach(&self, settings: &Settings, actor: &Actor) -> bool {
        let judged = |name| self.get(name).map(|tool| tool.judge(settings, actor, None));
        let may_send = match judged(MESSAGE) {
            Some((_, Ground::NotInAllow(_))) => actor.is_private(settings),
            other => matches!(other, Some((Access::Allowed, _))),
        };
        may_send && matches!(judged(READ), Some((Access::Allowed, _)))
    }

    pub(crate) fn usable(&self, settings: &Settings, actor: &Actor) -> Vec<&Registered> {
        self.all().filter(|tool| tool.is_usable(settings, actor)).collect()
    }

    /// `log` tells which deferred tools have been loaded.
    pub(crate) fn offered(&self, settings: &Settings, actor: &Actor, log: &[Entry]) -> Offered {
        let mut tools = self.usable(settings, actor);
        let loaded: Vec<_> = log.iter().filter_map(Entry::message).flat_map(|(_, about)| &about.loaded).collect();
        if actor.is_narrowed(settings) {
            tools.retain(|tool| match tool.spec.name.as_str() {
                // A summary may stand for the message that brought a file.
                READ => loaded.contains(&&tool.spec.name) || log.iter().any(|entry| entry.message().is_none()),
                name => name != MESSAGE || !actor.unattended,
            });
        }
        let deferrable: Vec<_> = tools.iter().copied().filter(|tool| tool.spec.deferrable).collect();
        let mut index = None;
        if deferrable.iter().map(|tool| tool.bytes).sum::<usize>() > DEFER_OVER_BYTES {
            tools.retain(|tool| !tool.spec.deferrable || loaded.contains(&&tool.spec.name));
            index = Some(LoadTools::spec_with_index(deferrable.iter().map(|tool| tool.spec.name.as_str())));
        }
        let mut bytes = tools.iter().map(|tool| tool.bytes).chain(index.iter().map(spec_bytes)).sum();
        let mut given = Vec::<&Arc<str>>::new();
        let mut specs = Vec::from_iter(index.map(Arc::new));
        for Registered { spec, instructions, .. } in tools {
            let Some(text) = instructions.as_ref().filter(|text| !given.iter().any(|it| Arc::ptr_eq(it, text))) else {
                specs.push(spec.clone());
                continue;
            };
            given.push(text);
            bytes += text.len();
            specs.push(Arc::new(ToolSpec {
                description: format!("{}\n\n{text}", spec.description),
                ..(**spec).clone()
            }));
        }
        specs.sort_by(|one, other| one.name.cmp(&other.name));
        Offered { specs, bytes }
    }
}
