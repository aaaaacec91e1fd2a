//! What an agent can really do for one person, and which line of the config says so.

use domain::{
    Settings,
    policy::{Access, Ground, Level},
    settings::{Agent, Language},
    workspace::Confinement,
};
use serde_json::{Value, json};

use super::{Sheet, located, source};
use crate::{Engine, admit::Admission, records::Actor, tools::Runner, words::say};

const TOOLS_PER_LINE: usize = 7;

struct Verdict {
    tool: String,
    provider: Option<String>,
    access: Access,
    reason: String,
    key: Option<(String, u32)>,
}

struct Reach<'a> {
    settings: &'a Settings,
    agent: &'a Agent,
    actor: &'a Actor,
    language: Language,
    verdicts: Vec<Verdict>,
}

impl Engine {
    pub(crate) async fn can_report(&self, settings: &Settings, actor: &Actor, language: Language) -> (Sheet, Value) {
        let (id, person, owner) = (&actor.agent, &actor.person, actor.is_owner(settings));
        let admitted = self.admission(settings, actor) == Admission::Admitted;
        let Some(agent) = settings.agent(id).filter(|_| admitted) else {
            let title = say!(
                language,
                "{person} is not admitted here, so nothing that they write reaches a model.",
                "{person} не допущен, и его сообщения не доходят до модели."
            );
            return (
                Sheet::titled(title),
                json!({"agent": id, "person": person, "owner": owner, "admitted": false, "tools": []}),
            );
        };
        let mut reach = Reach { settings, agent, actor, language, verdicts: Vec::new() };
        reach.verdicts = self.tools().values().map(|tool| reach.verdict(tool)).collect();
        let scope = actor.scope(settings, &self.current_session(actor), "");
        let confinement = self.ports.workspaces.confinement(settings, &scope).await;
        let role = if owner {
            say!(language, "an owner", "владелец")
        } else {
            say!(language, "a guest", "гость")
        };
        let mut sheet = Sheet::titled(say!(
            language,
            "What {id} can do for {person} ({role})",
            "Что {id} может для {person} ({role})"
        ));
        sheet.rows(say!(language, "Tools", "Можно"), reach.tool_lines(Access::Allowed));
        sheet.rows(
            say!(language, "Asks first", "С разрешения"),
            reach.tool_lines(Access::Ask).into_iter().chain(reach.action_lines(|r| &r.ask, "ask")),
        );
        sheet.rows(
            say!(language, "Cannot", "Нельзя"),
            reach.tool_lines(Access::Denied).into_iter().chain(reach.action_lines(|r| &r.deny, "deny")),
        );
        sheet.rows(say!(language, "Files", "Файлы"), reach.file_lines());
        sheet.rows(say!(language, "Programs", "Программы"), reach.program_lines(confinement));
        sheet.rows(say!(language, "Network", "Сеть"), reach.network_lines());
        let abilities = self.abilities(&reach);
        sheet.rows(say!(language, "Logins", "Логины"), abilities.clone());
        let contacts: Vec<_> =
            settings.contacts.iter().filter(|_| reach.has("message")).map(|contact| contact.name.clone()).collect();
        let listed = format!("{}{}", contacts.join(", "), source(settings, &["addressbook".into()]));
        sheet.rows(say!(language, "Contacts", "Контакты"), (!contacts.is_empty()).then_some(listed));
        let others = settings.agents.iter().filter(|other| owner && reach.has("delegate") && other.id != *id);
        let others: Vec<_> = others
            .filter(|other| crate::turn::may_delegate(settings, id, &other.id))
            .map(|other| other.id.clone())
            .collect();
        let listed = format!("{}{}", others.join(", "), source(settings, &["tools.agentToAgent".into()]));
        sheet.rows(say!(language, "Delegates to", "Поручает"), (!others.is_empty()).then_some(listed));
        let (files, runs) = (reach.has_files(), reach.has("exec") && !confinement.refused);
        let paths =
            [settings.workspace(agent, &actor.space)].into_iter().chain(agent.roots.iter().map(|root| root.as_path()));
        let json = json!({
            "agent": id, "space": actor.space, "person": person, "owner": owner, "admitted": true,
            "tools": reach.verdicts.iter().filter(|v| v.access != Access::Denied).map(Verdict::json).collect::<Vec<_>>(),
            "denied": reach.verdicts.iter().filter(|v| v.access == Access::Denied).map(Verdict::json).collect::<Vec<_>>(),
            "paths": paths.filter(|_| files).collect::<Vec<_>>(),
            "programs": agent.exec.allow.iter().filter(|_| runs).collect::<Vec<_>>(),
            "confinement": confinement,
            "network": {"public": reach.has_web(), "private": settings.allow_private.iter().filter(|_| reach.has_web()).collect::<Vec<_>>()},
            "logins": abilities, "contacts": contacts, "delegatesTo": others,
        });
        (sheet, json)
    }

    /// What providers say of themselves. It names an owner's things, so only an owner in private is told.
    fn abilities(&self, reach: &Reach<'_>) -> Vec<String> {
        let usable = |name: &String| {
            reach.verdicts.iter().any(|v| v.access != Access::Denied && v.provider.as_ref() == Some(name))
        };
        let providers =
            self.providers().into_iter().filter(|(name, _)| reach.actor.is_private(reach.settings) && usable(name));
        providers.filter_map(|(_, announcement)| announcement).flat_map(|announcement| announcement.abilities).collect()
    }
}

impl Verdict {
    fn json(&self) -> Value {
        let (key, line) = self.key.clone().unzip();
        json!({"name": self.tool, "provider": self.provider, "ask": self.access == Access::Ask, "reason": self.reason, "key": key, "line": line})
    }
}

impl Reach<'_> {
    /// Where a setting of this agent may stand, the most specific place first.
    fn keys(&self, level: Level, key: &str) -> Vec<String> {
        let own = [format!("{}.{key}", self.agent.key), format!("agents.defaults.{key}")];
        own.into_iter().filter(|_| level == Level::Agent).chain([key.to_owned()]).collect()
    }

    fn source(&self, key: &str) -> String {
        source(self.settings, &self.keys(Level::Agent, key))
    }

    fn verdict(&self, tool: &crate::tools::Listed) -> Verdict {
        let (language, (access, ground)) = (self.language, tool.judge(self.settings, self.agent, self.actor, None));
        let (reason, rule) = match ground {
            Ground::Owner => {
                (say!(language, "nothing restricts an owner here", "владельца здесь ничто не ограничивает"), None)
            }
            Ground::GuestDefault => (say!(language, "every guest has these", "есть у любого гостя"), None),
            Ground::NotForGuests => (say!(language, "not for guests", "не для гостей"), None),
            Ground::Ceiling => (say!(language, "not among this job's tools", "нет среди инструментов задания"), None),
            Ground::Deny(level, index) => (say!(language, "denied", "запрещено"), Some((level, "deny", Some(index)))),
            Ground::Allow(level, index) => {
                (say!(language, "allowed", "разрешено"), Some((level, "allow", Some(index))))
            }
            Ground::NotInAllow(level) => {
                (say!(language, "not in the list", "нет в списке"), Some((level, "allow", None)))
            }
            Ground::Ask(level, index) => (
                say!(language, "an owner approves each call", "каждый вызов одобряет владелец"),
                Some((level, "ask", Some(index))),
            ),
        };
        let key = rule.and_then(|(level, list, index)| {
            let keys = self.keys(level, &format!("tools.{list}"));
            let (key, line) = located(self.settings, &keys)?;
            let own_line = index.and_then(|index| self.settings.lines.get(&format!("{key}.{index}")));
            Some((key.clone(), own_line.copied().unwrap_or(line)))
        });
        let provider = if let Runner::Provider(name) = &tool.runner { Some(name.clone()) } else { None };
        Verdict { tool: tool.spec.name.clone(), provider, access, reason, key }
    }

    fn has(&self, tool: &str) -> bool {
        self.verdicts.iter().any(|verdict| verdict.tool == tool && verdict.access != Access::Denied)
    }

    fn has_files(&self) -> bool {
        ["read", "ls", "grep", "write", "edit"].iter().any(|tool| self.has(tool))
    }

    fn has_web(&self) -> bool {
        self.has("web_fetch") || self.has("browser")
    }

    /// The tools that one rule decides stand together.
    fn tool_lines(&self, access: Access) -> Vec<String> {
        let mut groups: Vec<(String, Vec<&str>)> = Vec::new();
        for verdict in self.verdicts.iter().filter(|verdict| verdict.access == access) {
            let place =
                verdict.key.as_ref().map(|(key, line)| format!(" ({key}, config.yaml:{line})")).unwrap_or_default();
            let ground = format!("{}{place}", verdict.reason);
            match groups.iter_mut().find(|(known, _)| *known == ground) {
                Some((_, tools)) => tools.push(&verdict.tool),
                None => groups.push((ground, vec![&verdict.tool])),
            }
        }
        let lines = |(ground, tools): (String, Vec<&str>)| match tools.chunks(TOOLS_PER_LINE).len() {
            1 => vec![format!("{} — {ground}", tools.join(", "))],
            _ => {
                let lists = tools.chunks(TOOLS_PER_LINE).map(|some| format!("  {}", some.join(", ")));
                [format!("{ground}:")].into_iter().chain(lists).collect()
            }
        };
        groups.into_iter().flat_map(lines).collect()
    }

    /// Rules on single actions, such as `browser:click`.
    fn action_lines(&self, list: fn(&domain::policy::ToolRules) -> &Vec<String>, name: &str) -> Vec<String> {
        let levels = [(Level::Agent, &self.agent.tools), (Level::Global, &self.settings.tools)];
        let entries = levels.into_iter().flat_map(|(level, rules)| list(rules).iter().map(move |entry| (level, entry)));
        let actions = entries.filter(|(_, entry)| entry.split_once(':').is_some_and(|(tool, _)| self.has(tool)));
        actions
            .map(|(level, entry)| {
                format!("{entry}{}", source(self.settings, &self.keys(level, &format!("tools.{name}"))))
            })
            .collect()
    }

    fn file_lines(&self) -> Vec<String> {
        let language = self.language;
        if !self.has_files() {
            return vec![say!(language, "none", "нет доступа")];
        }
        let mode = match self.has("write") || self.has("edit") {
            true => say!(language, "reads and writes", "читает и пишет"),
            false => say!(language, "reads", "читает"),
        };
        let space = format!("spaces.{}.workspace", self.actor.space);
        let keys: Vec<_> = [space].into_iter().chain(self.keys(Level::Agent, "workspace")).collect();
        let mut lines = vec![format!(
            "{mode} {}{}",
            self.settings.workspace(self.agent, &self.actor.space).display(),
            source(self.settings, &keys)
        )];
        lines.extend(
            self.agent.roots.iter().map(|root| format!("{mode} {}{}", root.display(), self.source("tools.fs.roots"))),
        );
        if !self.actor.is_private(self.settings) {
            lines.push(say!(language, "but not USER.md, MEMORY.md or memory/", "кроме USER.md, MEMORY.md и memory/"));
        }
        lines
    }

    fn program_lines(&self, confinement: Confinement) -> Vec<String> {
        let (language, exec, mode) = (self.language, &self.agent.exec, self.source("sandbox.mode"));
        if !self.has("exec") {
            return vec![say!(language, "none", "нет доступа")];
        }
        if confinement.refused {
            return vec![say!(
                language,
                "none: a sandbox is required, and none works here{mode}",
                "никакие: нужна песочница, а она здесь не работает{mode}"
            )];
        }
        let (allowed, seconds, from) = (exec.allow.join(", "), exec.timeout.as_secs(), self.source("tools.exec.allow"));
        let mut lines =
            vec![say!(language, "{allowed}{from}, for up to {seconds} s", "{allowed}{from}, не дольше {seconds} с")];
        if exec.ask_on_miss {
            lines.push(say!(
                language,
                "any other, once an owner approves{}",
                "любые другие с разрешения владельца{}",
                self.source("tools.exec.onMiss")
            ));
        }
        lines.push(match (confinement.sandbox, confinement.network) {
            (Some(sandbox), true) => {
                say!(language, "in a {sandbox} sandbox, with the network{mode}", "в песочнице {sandbox}, с сетью{mode}")
            }
            (Some(sandbox), false) => {
                say!(language, "in a {sandbox} sandbox, with no network{mode}", "в песочнице {sandbox}, без сети{mode}")
            }
            (None, _) => say!(
                language,
                "with NO sandbox: a program can read and change all that this user can{mode}",
                "БЕЗ песочницы: программе доступно всё, что доступно этому пользователю{mode}"
            ),
        });
        lines
    }

    fn network_lines(&self) -> Vec<String> {
        let (language, private) = (self.language, self.settings.allow_private.join(", "));
        let mut lines = Vec::new();
        if self.has_web() {
            lines.push(say!(language, "public addresses", "публичные адреса"));
            lines.push(match private.is_empty() {
                true => say!(language, "no private or loopback address", "без частных и локальных адресов"),
                false => say!(
                    language,
                    "and of private ones: {private}{}",
                    "а из частных: {private}{}",
                    source(self.settings, &["network.allowPrivate".into()])
                ),
            });
        }
        let search = self.settings.search.as_ref().filter(|_| self.has("web_search"));
        lines.extend(search.map(|search| {
            say!(
                language,
                "search by {:?}{}",
                "поиск через {:?}{}",
                search.engine,
                source(self.settings, &["tools.web.search".into()])
            )
        }));
        if lines.is_empty() {
            vec![say!(language, "no web tool", "нет веб-инструментов")]
        } else {
            lines
        }
    }
}
