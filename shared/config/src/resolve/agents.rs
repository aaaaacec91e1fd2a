//! Agents, spaces, heartbeats and bindings.

use std::{path::PathBuf, time::Duration};

use bus::slices::{ActiveHours, Heartbeat};
use domain::{
    inbound::{Peer, PeerKind},
    policy::{GROUPS, ToolRules},
    routing::{Binding, Match},
    settings::Agent,
};

use super::Resolver;
use crate::{
    Gap, auth,
    errors::hint,
    file::{self, values},
};

/// An own `allow` replaces the inherited one, while `deny` and `ask` add up, so that no restriction is lost.
pub(super) fn rules(own: &file::Rules, inherited: &file::Rules) -> ToolRules {
    ToolRules {
        allow: own.allow.clone().or(inherited.allow.clone()).unwrap_or_default(),
        deny: [&own.deny[..], &inherited.deny].concat(),
        ask: [&own.ask[..], &inherited.ask].concat(),
    }
}

const DEFAULTS: &str = "agents.defaults";

impl Resolver<'_> {
    pub(super) fn agents(&mut self) {
        let file = self.file;
        for (name, space) in &file.spaces {
            self.settings.spaces.insert(name.clone(), space.workspace.as_ref().map(|path| self.home.locate(path)));
        }
        self.check_groups("tools", &file.tools.rules);
        self.check_groups("agents.defaults.tools", &file.agents.defaults.tools);
        if file.agents.list.is_empty() {
            self.agent("main", DEFAULTS, &file::Agent::default(), true);
        }
        let default = file.agents.list.iter().position(|agent| agent.default).unwrap_or(0);
        for (index, given) in file.agents.list.iter().enumerate() {
            let key = format!("agents.list.{index}");
            if given.default && index != default {
                self.wrong(&format!("{key}.default"), "another agent is already the default; keep one");
            }
            match &given.id {
                None => self.wrong(&key, "add `id`, the agent's name"),
                Some(id) if self.settings.agent(&id.0).is_some() => {
                    self.wrong(&format!("{key}.id"), format!("there is already an agent `{}`", id.0));
                }
                Some(id) => self.agent(&id.0, &key, given, index == default),
            }
        }
    }

    fn agent(&mut self, id: &str, key: &str, given: &file::Agent, default: bool) {
        let own = &given.traits;
        let usual = &self.file.agents.defaults;
        let at = |field: &str, is_own: bool| format!("{}.{field}", if is_own { key } else { DEFAULTS });
        self.check_groups(&format!("{key}.tools"), &own.tools);
        let workspace = own.workspace.as_ref().or(usual.workspace.as_ref().filter(|_| default));
        let image_model = own.image_model.as_ref().or(usual.image_model.as_ref());
        let audio_model = own.audio_model.as_ref().or(usual.audio_model.as_ref());
        let space = own.space.as_ref().or(usual.space.as_ref());
        let mut agent = Agent {
            id: id.into(),
            key: key.into(),
            default,
            workspace: workspace.map_or_else(|| self.home.workspace(id), |path| self.home.locate(path)),
            dir: given.agent_dir.as_ref().map_or_else(|| self.home.agent_dir(id), |path| self.home.locate(path)),
            space: space.map_or_else(|| id.into(), |space| self.space(&at("space", own.space.is_some()), &space.0)),
            models: self.models(&at("model", own.model.is_some()), own.model.as_ref().or(usual.model.as_ref())),
            image_model: image_model.and_then(|name| self.model(&at("imageModel", own.image_model.is_some()), name)),
            audio_model: audio_model.and_then(|name| self.model(&at("audioModel", own.audio_model.is_some()), name)),
            delegates: own.subagents.allow_agents.clone().or(usual.subagents.allow_agents.clone()),
            max_steps: own.max_steps.or(usual.max_steps).unwrap_or(40),
            tools: rules(&own.tools, &usual.tools),
            exec: self.exec(key, &own.tools.exec, self.sandbox(&own.sandbox)),
            roots: self.roots(key, own.tools.fs.roots.as_ref().or(usual.tools.fs.roots.as_ref())),
            sandbox: self.sandbox(&own.sandbox),
            skills: own.skills.clone().or(usual.skills.clone()),
            quota: own.quota.over(&usual.quota),
            ..Agent::default()
        };
        if self.home.root().starts_with(&agent.workspace) {
            let message = "this folder holds the config and .env, which the agent could then read; name a folder beside or inside it";
            self.wrong(&at("workspace", own.workspace.is_some()), message);
        }
        self.keys(&mut agent);
        self.settings.agents.push(agent);
    }

    fn keys(&mut self, agent: &mut Agent) {
        match auth::read(&agent.dir, self.variables) {
            Ok(profiles) => {
                agent.keys = profiles.keys;
                self.warnings.extend(profiles.skipped);
            }
            Err(cause) => {
                self.warnings.push(format!("{cause}, so the agent {} has no keys of its own", agent.id));
                self.facts.gaps.push(Gap { key: agent.key.clone(), cause, variable: None });
            }
        }
        for (name, _) in agent.all_models().filter_map(|model| model.split_once('/')) {
            let missing = self.settings.providers.get(name).and_then(|provider| provider.missing_key.clone());
            let reported = self.facts.gap_in(&format!("models.providers.{name}")).is_some();
            if let Some(variable) = missing.filter(|_| !reported && !agent.keys.contains_key(name)) {
                self.warn_of_variable(
                    "",
                    format!("the variable {variable} is not set, so the provider {name} is off; set it in .env"),
                );
            }
        }
    }

    fn models(&mut self, key: &str, choice: Option<&file::ModelChoice>) -> Vec<String> {
        let inherited = self.file.agents.defaults.model.as_ref().and_then(|usual| usual.primary.as_ref());
        let Some((choice, primary)) = choice.and_then(|choice| Some((choice, choice.primary.as_ref().or(inherited)?)))
        else {
            self.wrong(key, "no model is set; run `llmagent config set agents.defaults.model PROVIDER/MODEL`");
            return Vec::new();
        };
        let mut models = Vec::from_iter(self.model(key, primary));
        for (index, name) in choice.fallbacks.iter().enumerate() {
            let fallback = self.model(&format!("{key}.fallbacks.{index}"), name).filter(|new| !models.contains(new));
            models.extend(fallback);
        }
        models
    }

    fn roots(&mut self, key: &str, own: Option<&Vec<String>>) -> Vec<PathBuf> {
        let global: Vec<_> =
            self.file.tools.rules.fs.roots.iter().flatten().map(|path| self.home.locate(path)).collect();
        let Some(own) = own else { return global };
        let inside = |root: &PathBuf| global.iter().any(|outer| root.starts_with(outer));
        let kept: Vec<_> = own.iter().map(|path| self.home.locate(path)).filter(inside).collect();
        if kept.len() < own.len() {
            self.warn(
                &format!("{key}.tools.fs.roots"),
                "an agent can only narrow tools.fs.roots; add the folder there too",
            );
        }
        kept
    }

    /// A misspelt group in `deny` would deny nothing.
    fn check_groups(&mut self, key: &str, rules: &file::Rules) {
        let known = || GROUPS.iter().map(|(name, _)| *name);
        for (list, entries) in
            [("allow", rules.allow.as_deref().unwrap_or_default()), ("deny", &rules.deny), ("ask", &rules.ask)]
        {
            for (index, entry) in entries.iter().map(|entry| entry.to_lowercase()).enumerate() {
                if entry.starts_with("group:") && !known().any(|name| name == entry) {
                    self.wrong(&format!("{key}.{list}.{index}"), format!("unknown group; {}", hint(&entry, known())));
                }
            }
        }
    }

    /// A misspelt space would silently be an empty memory, so it must be listed or be an agent's.
    fn space(&mut self, key: &str, name: &str) -> String {
        let list = &self.file.agents.list;
        let agents = list
            .iter()
            .filter_map(|agent| Some(agent.id.as_ref()?.0.as_str()))
            .chain(list.is_empty().then_some("main"));
        let known: Vec<_> = self.file.spaces.keys().map(String::as_str).chain(agents).collect();
        if !known.contains(&name) {
            self.wrong(key, format!("`{name}` is not listed under `spaces`; {}", hint(name, known)));
        }
        name.into()
    }

    pub(super) fn heartbeats(&mut self) -> Vec<Heartbeat> {
        let file = self.file;
        let none = file::Heartbeat::default();
        let mut found = Vec::new();
        for (index, agent) in self.settings.agents.clone().into_iter().enumerate() {
            let own = file.agents.list.get(index).and_then(|given| given.traits.heartbeat.as_ref());
            let usual = file.agents.defaults.heartbeat.as_ref();
            let Some(own) = own.or(usual) else { continue };
            let key = format!("{}.heartbeat", if Some(own) == usual { DEFAULTS } else { &agent.key });
            let usual = usual.unwrap_or(&none);
            let to = own.to.clone().or(usual.to.clone());
            let model = own.model.as_ref().or(usual.model.as_ref());
            to.iter().for_each(|who| drop(self.person(&format!("{key}.to"), who)));
            let clock = |clock: &Option<values::Clock>| clock.as_ref().and_then(|clock| clock.0);
            found.push(Heartbeat {
                agent: agent.id,
                every: own
                    .every
                    .as_ref()
                    .or(usual.every.as_ref())
                    .map_or(Duration::from_secs(30 * 60), |every| every.0),
                to,
                suppress_ok: own.suppress_ok.or(usual.suppress_ok).unwrap_or(true),
                active_hours: own.active_hours.as_ref().or(usual.active_hours.as_ref()).map(|hours| ActiveHours {
                    start: clock(&hours.start).unwrap_or_default(),
                    end: clock(&hours.end),
                    timezone: hours.timezone.as_ref().map_or(self.settings.timezone, |zone| zone.0).name().into(),
                }),
                prompt: own.prompt.clone().or(usual.prompt.clone()),
                model: model.and_then(|name| self.model(&format!("{key}.model"), name)),
            });
        }
        found.retain(|heartbeat| !heartbeat.every.is_zero());
        found
    }

    pub(super) fn bindings(&mut self) {
        for (index, given) in self.file.bindings.iter().enumerate() {
            let key = format!("bindings.{index}");
            let (Some(agent), Some(channel)) = (&given.agent_id, &given.r#match.channel) else {
                self.wrong(&key, "a binding needs `agentId` and `match.channel`");
                continue;
            };
            if self.settings.agent(&agent.0).is_none() {
                let nearest = hint(&agent.0, self.settings.agents.iter().map(|agent| &agent.id));
                self.wrong(&format!("{key}.agentId"), format!("there is no agent `{}`; {nearest}", agent.0));
            }
            let binding = Binding {
                agent: agent.0.clone(),
                matches: self.matches(&format!("{key}.match"), &channel.0, &given.r#match),
                space: given.space.as_ref().map(|space| self.space(&format!("{key}.space"), &space.0)),
                quota: given.quota.alone(),
            };
            self.settings.bindings.push(binding);
        }
    }

    fn matches(&mut self, key: &str, channel: &str, given: &file::Match) -> Match {
        let peer = given.peer.as_ref().map(|peer| {
            if peer.kind.is_none() || peer.id.is_empty() {
                self.wrong(&format!("{key}.peer"), "a peer needs `kind` (direct or group) and `id`");
            }
            let direct = matches!(peer.kind, Some(file::PeerKind::Direct | file::PeerKind::Dm));
            Peer {
                kind: if direct { PeerKind::Direct } else { PeerKind::Group },
                id: self.ids(channel).spell(&peer.id),
            }
        });
        Match {
            channel: channel.into(),
            account: given
                .account_id
                .as_ref()
                .filter(|id| !["", "*"].contains(&id.as_str()))
                .map(|id| id.to_lowercase()),
            peer,
            guild: given.guild_id.clone(),
            team: given.team_id.clone(),
            roles: given.roles.clone(),
        }
    }
}
