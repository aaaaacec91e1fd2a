//! What an agent can really do for one person, and which line of the config says so.

use domain::{
    Phrase, Settings,
    admin::replies::{Can, Network, ToolRight},
    guard::Destination,
    phrase,
    policy::{Access, Ground, Level, NARROWED_GUEST_TOOLS, ToolRules},
    settings::{Agent, Caps, Security},
    workspace::{Confinement, Route},
};

use super::{Reports, located, source};
use crate::{catalog::Registered, records::Actor, sheet::Sheet, tools::DELEGATE};

const TOOLS_PER_LINE: usize = 7;

/// The policy's word on one tool.
struct Ruling {
    tool: String,
    service: Option<String>,
    access: Access,
    reason: Phrase,
    key: Option<(String, u32)>,
}

/// One person's, with one agent.
struct Rights<'a> {
    settings: &'a Settings,
    agent: &'a Agent,
    actor: &'a Actor,
    rulings: Vec<Ruling>,
}

impl Reports {
    pub(crate) async fn can(&self, settings: &Settings, actor: &Actor) -> (Sheet, Can) {
        let who = Can {
            agent: actor.agent.clone(),
            space: actor.space.clone(),
            person: actor.person.clone(),
            owner: actor.is_owner(settings),
            ..Can::default()
        };
        let Some(agent) = settings.agent(&actor.agent).filter(|_| self.people.is_admitted(settings, actor)) else {
            return (Sheet::titled(phrase!("can-not-admitted", person = actor.person)), who);
        };
        let mut rights = Rights { settings, agent, actor, rulings: Vec::new() };
        rights.rulings = self.catalog.registry().all().map(|tool| rights.ruling(tool)).collect();
        let scope = actor.scope(settings, &self.people.current_session(actor), "");
        let confinement = self.workspaces.confinement(settings, &scope).await;
        let can = Can { logins: self.abilities(&rights), ..rights.data(who, &confinement) };
        let mut sheet = rights.sheet(&can, &confinement);
        let approved = self.trust.approved(&self.people.current_session(actor));
        sheet.rows(phrase!("can-guard"), rights.guard_lines(&can, &approved));
        (sheet, can)
    }

    /// What services say of themselves. It names an owner's things, so only an owner in private is told.
    fn abilities(&self, rights: &Rights<'_>) -> Vec<String> {
        let usable = |name: &String| rights.usable().any(|ruling| ruling.service.as_ref() == Some(name));
        let mut offers = self.catalog.offers();
        offers.retain(|(name, _)| rights.actor.is_private(rights.settings) && usable(name));
        offers.into_iter().filter_map(|(_, offer)| offer).flat_map(|offer| offer.abilities).collect()
    }
}

impl From<&Ruling> for ToolRight {
    fn from(ruling: &Ruling) -> Self {
        let (key, line) = ruling.key.clone().unzip();
        Self {
            name: ruling.tool.clone(),
            service: ruling.service.clone(),
            ask: ruling.access == Access::Ask,
            reason: ruling.reason.to_string(),
            key,
            line,
        }
    }
}

impl Rights<'_> {
    fn data(&self, who: Can, confinement: &Confinement) -> Can {
        let Self { settings, agent, actor, .. } = self;
        let paths = [settings.workspace(agent, &actor.space).to_owned()].into_iter().chain(agent.roots.clone());
        let others = settings.agents.iter().map(|other| other.id.clone()).filter(|other| *other != agent.id);
        let delegates = who.owner && self.has(DELEGATE);
        let programs = if agent.exec.security == Security::Full { vec!["*".into()] } else { agent.exec.allow.clone() };
        Can {
            admitted: true,
            tools: self.usable().map(Into::into).collect(),
            denied: self.rulings.iter().filter(|ruling| ruling.access == Access::Denied).map(Into::into).collect(),
            paths: paths.filter(|_| self.has_files()).collect(),
            programs: programs.into_iter().filter(|_| self.has("exec") && !confinement.refused).collect(),
            confinement: Some(confinement.clone()),
            network: Network {
                public: self.has_web(),
                private: settings.allow_private.iter().filter(|_| self.has_web()).cloned().collect(),
                proxy: settings.network.proxy_address().map(|proxy| proxy.to_string()),
                program_hosts: agent.exec.hosts.clone(),
            },
            contacts: settings.contacts.iter().filter(|_| self.has("message")).map(|it| it.name.clone()).collect(),
            delegates_to: others.filter(|other| delegates && settings.may_delegate(&agent.id, other)).collect(),
            trusted: (!settings.guard.is_off)
                .then(|| settings.guard.trusted.iter().filter(|_| who.owner).cloned().collect()),
            ..who
        }
    }

    fn sheet(&self, can: &Can, confinement: &Confinement) -> Sheet {
        let mut sheet = Sheet::titled(match can.owner {
            true => phrase!("can-title-owner", agent = can.agent, person = can.person),
            false => phrase!("can-title-guest", agent = can.agent, person = can.person),
        });
        let listed = |names: &[String], key: &str| {
            (!names.is_empty()).then(|| names.join(", ") + &source(self.settings, &[key.into()]))
        };
        sheet.rows(phrase!("can-tools"), self.tool_lines(Access::Allowed));
        sheet
            .rows(phrase!("can-asks"), [self.tool_lines(Access::Ask), self.action_lines(|it| &it.ask, "ask")].concat());
        sheet.rows(
            phrase!("can-cannot"),
            [self.tool_lines(Access::Denied), self.action_lines(|it| &it.deny, "deny")].concat(),
        );
        sheet.rows(phrase!("can-files"), self.file_lines());
        sheet.rows(phrase!("can-programs"), self.program_lines(confinement));
        sheet.rows(phrase!("can-network"), self.network_lines());
        sheet.rows(phrase!("can-logins"), can.logins.clone());
        sheet.rows(phrase!("can-contacts"), listed(&can.contacts, "addressbook"));
        let own_list = self.keys(Level::Agent, "subagents.allowAgents");
        let delegation = located(self.settings, &own_list).map_or("tools.agentToAgent".into(), |(key, _)| key.clone());
        sheet.rows(phrase!("can-delegates"), listed(&can.delegates_to, &delegation));
        sheet
    }

    /// Where a setting of this agent may stand, the most specific place first.
    fn keys(&self, level: Level, key: &str) -> Vec<String> {
        let own = [format!("{}.{key}", self.agent.key), format!("agents.defaults.{key}")];
        own.into_iter().filter(|_| level == Level::Agent).chain([key.to_owned()]).collect()
    }

    fn source(&self, key: &str) -> String {
        source(self.settings, &self.keys(Level::Agent, key))
    }

    fn ruling(&self, tool: &Registered) -> Ruling {
        let (access, ground) = tool.judge(self.settings, self.actor, None);
        let (reason, rule) = match ground {
            Ground::Owner => (phrase!("can-as-owner"), None),
            Ground::GuestDefault => (phrase!("can-as-guest"), None),
            Ground::GuestNarrowed => (phrase!("can-as-guest-in-part"), None),
            Ground::NotForGuests => (phrase!("can-not-for-guests"), None),
            Ground::Ceiling => (phrase!("can-not-in-job"), None),
            Ground::NoPrograms => (phrase!("can-denied"), Some((Level::Agent, "exec.security", None))),
            Ground::Deny(level, index) => (phrase!("can-denied"), Some((level, "deny", Some(index)))),
            Ground::Allow(level, index) => (phrase!("can-allowed"), Some((level, "allow", Some(index)))),
            Ground::NotInAllow(level) => (phrase!("can-not-listed"), Some((level, "allow", None))),
            Ground::Ask(level, index) => {
                let reason = if access == Access::Ask { phrase!("can-ask") } else { phrase!("can-ask-for-input") };
                (reason, Some((level, "ask", Some(index))))
            }
        };
        let key = rule.and_then(|(level, list, index)| {
            let keys = self.keys(level, &format!("tools.{list}"));
            let (key, line) = located(self.settings, &keys)?;
            let own_line = index.and_then(|index| self.settings.lines.get(&format!("{key}.{index}")));
            Some((key.clone(), own_line.copied().unwrap_or(line)))
        });
        Ruling { tool: tool.spec.name.clone(), service: tool.service.clone(), access, reason, key }
    }

    fn usable(&self) -> impl Iterator<Item = &Ruling> {
        self.rulings.iter().filter(|ruling| ruling.access != Access::Denied)
    }

    fn has(&self, tool: &str) -> bool {
        let in_part = self.actor.is_narrowed(self.settings) && NARROWED_GUEST_TOOLS.contains(&tool);
        !in_part && self.usable().any(|ruling| ruling.tool == tool)
    }

    fn has_files(&self) -> bool {
        ["read", "ls", "grep", "write", "edit"].iter().any(|tool| self.has(tool))
    }

    fn has_web(&self) -> bool {
        self.has("web_fetch") || self.has("browser")
    }

    /// The tools that one rule decides stand together.
    fn tool_lines(&self, access: Access) -> Vec<Phrase> {
        let mut groups: Vec<(Phrase, Vec<&str>)> = Vec::new();
        for ruling in self.rulings.iter().filter(|ruling| ruling.access == access) {
            let place = ruling.key.as_ref().map(|(key, line)| format!(" ({key}, config.yaml:{line})"));
            let ground = ruling.reason.clone() + place.unwrap_or_default();
            match groups.iter_mut().find(|(known, _)| *known == ground) {
                Some((_, tools)) => tools.push(&ruling.tool),
                None => groups.push((ground, vec![&ruling.tool])),
            }
        }
        let lines = |(ground, tools): (Phrase, Vec<&str>)| match tools.len() {
            ..=TOOLS_PER_LINE => vec![Phrase::from(tools.join(", ")) + " — " + ground],
            _ => {
                let lists = tools.chunks(TOOLS_PER_LINE).map(|some| format!("  {}", some.join(", ")).into());
                [ground + ":"].into_iter().chain(lists).collect()
            }
        };
        groups.into_iter().flat_map(lines).collect()
    }

    /// Rules on single actions, such as `browser:click`.
    fn action_lines(&self, list: fn(&ToolRules) -> &Vec<String>, name: &str) -> Vec<Phrase> {
        let levels = [(Level::Agent, &self.agent.tools), (Level::Global, &self.settings.tools)];
        let entries = levels.into_iter().flat_map(|(level, rules)| list(rules).iter().map(move |entry| (level, entry)));
        let actions = entries.filter(|(_, entry)| entry.split_once(':').is_some_and(|(tool, _)| self.has(tool)));
        let line =
            |(level, entry)| format!("{entry}{}", source(self.settings, &self.keys(level, &format!("tools.{name}"))));
        actions.map(line).map(Phrase::from).collect()
    }

    fn file_lines(&self) -> Vec<Phrase> {
        if !self.has_files() {
            return vec![phrase!("can-none")];
        }
        let mode = if self.has("write") || self.has("edit") { phrase!("can-write") } else { phrase!("can-read") };
        let line = |path: &std::path::Path, source: String| mode.clone() + format!(" {}{source}", path.display());
        let space = format!("spaces.{}.workspace", self.actor.space);
        let keys: Vec<_> = [space].into_iter().chain(self.keys(Level::Agent, "workspace")).collect();
        let mut lines =
            vec![line(self.settings.workspace(self.agent, &self.actor.space), source(self.settings, &keys))];
        lines.extend(self.agent.roots.iter().map(|root| line(root, self.source("tools.fs.roots"))));
        lines.extend((!self.actor.is_private(self.settings)).then(|| phrase!("can-not-personal")));
        lines
    }

    fn program_lines(&self, confinement: &Confinement) -> Vec<Phrase> {
        let exec = &self.agent.exec;
        if !self.has("exec") {
            return vec![phrase!("can-none")];
        }
        if confinement.refused {
            return vec![phrase!("can-no-sandbox-works") + self.source("sandbox.mode")];
        }
        let programs = match exec.security {
            Security::Full => phrase!("can-any-line") + self.source("tools.exec.security"),
            _ => Phrase::from(exec.allow.join(", ")) + self.source("tools.exec.allow"),
        };
        let mut lines = vec![phrase!("can-for-up-to", programs = programs, seconds = exec.timeout.as_secs())];
        let asks = exec.ask_on_miss && !exec.runs_any_line();
        lines.extend(asks.then(|| phrase!("can-any-program") + self.source("tools.exec.onMiss")));
        lines.push(phrase!("can-skills-programs"));
        let confined =
            confinement.sandbox.as_ref().map_or(phrase!("can-unconfined"), |it| phrase!("can-sandbox", sandbox = it));
        lines.push(confined + self.source("sandbox.mode"));
        lines.push(self.programs_network(confinement));
        let size = |bytes| bytesize::ByteSize(bytes).to_string();
        let Caps { memory, processes, file_size } = exec.caps;
        lines.push(phrase!("can-caps", memory = size(memory), processes = processes, file = size(file_size)));
        let minutes = exec.background_timeout.as_secs().div_ceil(60);
        lines.push(phrase!("can-background", count = exec.max_background, minutes = minutes));
        lines
    }

    fn programs_network(&self, confinement: &Confinement) -> Phrase {
        let private = &self.settings.allow_private;
        match (confinement.route, &self.agent.exec.hosts) {
            (Route::Closed, _) => phrase!("can-programs-offline") + self.source("sandbox.mode"),
            (Route::CannotGuard, _) => phrase!("can-programs-unguardable"),
            (Route::Open, _) if confinement.sandbox.is_none() => phrase!("can-programs-open"),
            (Route::Open, _) => phrase!("can-programs-open") + self.source("sandbox.network"),
            (Route::Guarded, Some(hosts)) if hosts.is_empty() => {
                phrase!("can-programs-offline") + self.source("tools.exec.hosts")
            }
            (Route::Guarded, Some(hosts)) => {
                phrase!("can-programs-hosts", hosts = hosts.join(", ")) + self.source("tools.exec.hosts")
            }
            (Route::Guarded, None) if private.is_empty() => phrase!("can-programs-public"),
            (Route::Guarded, None) => {
                phrase!("can-programs-private", hosts = private.join(", ")) + self.source("network.allowPrivate")
            }
        }
    }

    fn guard_lines(&self, can: &Can, approved: &[Destination]) -> Vec<Phrase> {
        let Some(trusted) = &can.trusted else {
            return vec![phrase!("can-guard-off") + source(self.settings, &["guard.mode".into()])];
        };
        let names =
            |all: &[Destination]| all.iter().map(ToString::to_string).reduce(|all, one| format!("{all}, {one}"));
        let trusted = names(trusted).map(|names| phrase!("can-guard-trusts", names = names));
        let approved = names(approved).map(|names| phrase!("can-guard-approved", names = names));
        [phrase!("can-guard-on")].into_iter().chain(trusted).chain(approved).collect()
    }

    fn network_lines(&self) -> Vec<Phrase> {
        let source = |key: &str| source(self.settings, &[key.into()]);
        let mut lines = Vec::new();
        if self.has_web() {
            lines.push(phrase!("can-public"));
            lines.push(match self.settings.allow_private.as_slice() {
                [] => phrase!("can-no-private"),
                hosts => phrase!("can-private", hosts = hosts.join(", ")) + source("network.allowPrivate"),
            });
        }
        if let Some(search) = self.settings.search.as_ref().filter(|_| self.has("web_search")) {
            lines.push(phrase!("can-search", engine = format!("{:?}", search.engine)) + source("tools.web.search"));
        }
        if lines.is_empty() {
            lines.push(phrase!("can-no-web"));
        }
        let network = &self.settings.network;
        if let Some(proxy) = network.proxy_address() {
            lines.push(phrase!("can-proxy", proxy = proxy.to_string()) + source("network.proxy"));
            let direct = phrase!("can-no-proxy", hosts = network.no_proxy.join(", ")) + source("network.noProxy");
            lines.extend((!network.no_proxy.is_empty()).then_some(direct));
        }
        lines
    }
}
