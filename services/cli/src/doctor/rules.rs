//! What a valid config says and its writer probably did not mean.

use std::collections::BTreeSet;

use bus::{
    names::BROWSER,
    services::{self, Messenger},
};
use config::Config;
use domain::{
    Settings,
    address::TERMINAL,
    inbound::PeerKind,
    policy::{Access, GROUPS, Ground, Level, Policy, Subject},
    quota::Quota,
    routing::Match,
    settings::{Account, Agent, DmPolicy},
};

use super::{Finding, at, slice};

pub(super) fn examine(config: &Config) -> Vec<Finding> {
    let warned = config.warnings.iter().map(|warning| {
        let (check, remedy) = match config.variable_warnings.contains(warning) {
            true => ("variables", "set it in .env, or remove what needs it"),
            false => ("config", "supply what is missing, or remove that part"),
        };
        Finding::warning(check, warning, remedy)
    });
    let mut findings: Vec<_> = warned.collect();
    for (channel, accounts) in &config.settings.channels {
        for (id, account) in &accounts.accounts {
            findings.extend(admission(channel, id, account));
        }
    }
    findings.extend(owner(&config.settings));
    findings.extend(agents(config));
    findings.extend(bindings(config));
    findings.extend(side_effects(config));
    findings.extend(unusable_browser(config));
    findings
}

/// Where one key undoes what another asks for. An edit of the config shows these at once.
pub(crate) fn side_effects(config: &Config) -> Vec<Finding> {
    let settings = &config.settings;
    let tools = settings.agents.iter().filter_map(|agent| cancelled_tools(settings, agent));
    tools.chain(first_owner(settings)).chain(prices(settings)).collect()
}

/// Of a plugin's ids and chats nothing is known.
fn messenger(config: &Config, channel: &str) -> Option<&'static Messenger> {
    services::row(channel).as_messenger().filter(|_| !config.file.plugins.contains_key(channel))
}

fn admission(channel: &str, id: &str, account: &Account) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut warn = |message: String, remedy: &str| {
        findings.push(Finding::warning("admission", format!("{channel}/{id} {message}"), remedy))
    };
    let anyone = |senders: &[String]| senders.iter().any(|sender| sender == "*");
    match account.dm_policy {
        DmPolicy::Disabled => {}
        policy if policy == DmPolicy::Open || anyone(&account.allow_from) => {
            warn(
                "is open: anyone may write to it and spend your tokens".into(),
                "use `dmPolicy: pairing` with no `*` in allowFrom, or set a quota",
            );
        }
        DmPolicy::Allowlist if account.allow_from.is_empty() => {
            warn(
                "has an empty allowlist, so it answers nobody".into(),
                "add your id to allowFrom, or use `dmPolicy: pairing`",
            );
        }
        _ => {}
    }
    for (chat, group) in account.groups.iter().filter(|(_, group)| !group.disabled) {
        let senders = group.allow_from.as_ref().unwrap_or(&account.allow_from);
        if senders.is_empty() {
            warn(format!("has an empty allowlist for the group {chat}"), "list the senders in the group's allowFrom");
        } else if chat == "*" && anyone(senders) {
            warn("is open in groups: anyone may add it to one and use it".into(), "list the groups, or their senders");
        }
    }
    findings
}

fn is_in_a_chat(settings: &Settings, person: &str) -> bool {
    match settings.contact(person) {
        Some(contact) => contact.addresses.iter().any(|address| !address.is_terminal()),
        None => !person.starts_with(&format!("{TERMINAL}:")),
    }
}

fn first_owner(settings: &Settings) -> Option<Finding> {
    let first = settings.owners.first().filter(|first| !is_in_a_chat(settings, first))?;
    let other = settings.owners.iter().find(|other| is_in_a_chat(settings, other))?;
    let message = format!("jobs write to the first owner, {first}, who has only the terminal");
    let remedy = format!("if {other} is you too, list both addresses under one name in `addressbook`");
    Some(Finding::warning("owner", message, remedy))
}

fn cancelled_tools(settings: &Settings, agent: &Agent) -> Option<Finding> {
    let policy = Policy { global: &settings.tools, agent: &agent.tools, owner: true, ceiling: None };
    let is_cancelled = |name: &&str| {
        let (_, ground) = policy.judge(Subject { plugin: true, ..Subject::named(name) });
        // What a pattern or an action covers is known only while the tools' services run.
        !name.contains(['*', '?', ':']) && ground == Ground::NotInAllow(Level::Global)
    };
    let members = |entry: &str| GROUPS.iter().find(|(group, _)| *group == entry).map(|(_, members)| members.to_vec());
    let named = agent.tools.allow.iter().flat_map(|entry| members(entry).unwrap_or_else(|| vec![entry.as_str()]));
    let cancelled = named.filter(is_cancelled).collect::<Vec<_>>().join(", ");
    let message = format!("{} does not get {cancelled}, which the global tools.allow leaves out", agent.id);
    (!cancelled.is_empty()).then(|| Finding::warning("agents", message, "add what it needs there, or set that to []"))
}

fn owner(settings: &Settings) -> Option<Finding> {
    (!settings.channels.is_empty() && !settings.owners.iter().any(|owner| is_in_a_chat(settings, owner))).then(|| {
        let message = "no owner is known in any chat: everyone there is a guest, and approvals and alerts reach nobody";
        Finding::warning("owner", message, "list yourself in `owners`, or run `llmagent pairing approve CODE --owner`")
    })
}

fn agents(config: &Config) -> Vec<Finding> {
    let settings = &config.settings;
    let mut findings = Vec::new();
    let real = |path: &std::path::Path| path.canonicalize().unwrap_or_else(|_| path.into());
    let workspace = |agent: &Agent| real(settings.workspace(agent, &agent.space));
    for (index, agent) in settings.agents.iter().enumerate() {
        let earlier = || settings.agents[..index].iter();
        if let Some(other) = earlier().find(|other| workspace(other) == workspace(agent) && other.space != agent.space)
        {
            let message = format!(
                "{} and {} share a workspace but not a memory, so its notes leak between the two",
                other.id, agent.id
            );
            let remedy = format!("give {} its own workspace, or `space: {}`", agent.id, other.space);
            findings.push(Finding::warning("agents", at(config, &agent.key, message), remedy));
        }
        if let Some(other) = earlier().find(|other| real(&other.dir) == real(&agent.dir)) {
            let message = format!("{} and {} share an agentDir, and so each other's keys", other.id, agent.id);
            findings.push(Finding::error(
                "agents",
                at(config, &agent.key, message),
                "remove `agentDir` from one of them",
            ));
        }
        let remedy = "set the provider's variables in .env, or choose another model";
        findings.extend(settings.why_no_model(agent).map(|why| Finding::error("models", why, remedy)));
    }
    for provider in settings.providers.values() {
        let remedy = format!("correct models.providers.{}", provider.name);
        findings.extend(llm::check(provider).err().map(|mistake| Finding::error("models", mistake, remedy)));
    }
    findings
}

fn bindings(config: &Config) -> Vec<Finding> {
    let all = &config.settings.bindings;
    let dead = all.iter().enumerate().filter_map(|(index, binding)| {
        let own = &binding.matches;
        // Only a rule for a peer, guild or team competes with one for the whole channel on the same tier.
        let narrow = own.peer.is_some() || own.guild.is_some() || own.team.is_some();
        let covers = |other: &Match| other == own || narrow && *other == Match { account: None, ..own.clone() };
        let shadow = all[..index].iter().position(|earlier| covers(&earlier.matches));
        let why = shadow.map(|first| format!("bindings.{first} comes first and takes the same messages"));
        let message = format!("`{own}` can never match: {}", why.or_else(|| dead_binding(config, own).pop())?);
        Some(Finding::warning(
            "bindings",
            at(config, &format!("bindings.{index}"), message),
            "correct it, or remove it with `llmagent agents unbind`",
        ))
    });
    dead.collect()
}

/// Why no admitted message can match. An account that is only off for now counts as present.
pub(crate) fn dead_binding(config: &Config, place: &Match) -> Vec<String> {
    let name = place.channel.as_str();
    let Some(channel) = config.settings.channels.get(name) else {
        let known = name == TERMINAL
            || (name == bus::names::WEB && config.file.web.is_some())
            || config.file.plugins.contains_key(name);
        return Vec::from_iter((!known).then(|| format!("there is no channel {name}")));
    };
    let named = |id: &String| place.account.as_ref().is_none_or(|wanted| wanted == id);
    if slice::<bus::slices::Channel>(config, name).disabled.keys().any(named) {
        return Vec::new();
    }
    let accounts: Vec<_> = channel.accounts.iter().filter(|(id, _)| named(id)).map(|(_, account)| account).collect();
    let messenger = messenger(config, name);
    // An id does not tell which guild or channel a chat lies in, so there any entry may admit it.
    let nested = messenger.is_some_and(|it| it.has_guilds);
    let any_group = |account: &Account, is_it: &dyn Fn(&str) -> bool| {
        account.groups.iter().any(|(id, group)| !group.disabled && (nested || is_it(id)))
    };
    let admits = |account: &&Account| match &place.peer {
        Some(peer) if peer.kind == PeerKind::Group => {
            let chat = peer.id.split(":topic:").next().unwrap_or_default();
            any_group(account, &|id| id == "*" || chat == "*" || id == chat || id == peer.id)
        }
        Some(_) => account.dm_policy != DmPolicy::Disabled,
        None => place.guild.is_none() || any_group(account, &|_| true),
    };
    let wants_guild = place.guild.is_some() || !place.roles.is_empty();
    let reasons = [
        (accounts.is_empty(), format!("{name} has no such account")),
        (
            !accounts.is_empty() && !accounts.iter().any(admits),
            "that chat is not admitted by `groups` or `dmPolicy`".into(),
        ),
        (wants_guild && messenger.is_some_and(|it| !it.has_guilds), format!("{name} has no guilds or roles")),
        (place.team.is_some() && messenger.is_some_and(|it| !it.has_teams), format!("{name} has no teams")),
    ];
    reasons.into_iter().filter(|(holds, _)| *holds).map(|(_, reason)| reason).collect()
}

fn unusable_browser(config: &Config) -> Option<Finding> {
    config.services().iter().find(|service| service.name == BROWSER)?;
    let remedy = |agent: &Agent| {
        let policy = Policy { global: &config.settings.tools, agent: &agent.tools, owner: true, ceiling: None };
        let list = |level, name| match level {
            Level::Global => format!("tools.{name}"),
            Level::Agent => format!("{}.tools.{name}", agent.key),
        };
        match policy.judge(Subject::named(BROWSER)) {
            (Access::Denied, Ground::Deny(level, _)) => Some(format!("take it out of {}", list(level, "deny"))),
            (Access::Denied, Ground::NotInAllow(level)) => Some(format!("add `browser` to {}", list(level, "allow"))),
            _ => None,
        }
    };
    let remedies: BTreeSet<_> = config.settings.agents.iter().map(remedy).collect::<Option<_>>()?;
    let message = at(config, BROWSER, "the browser is enabled, but no agent is allowed to use it");
    let remedy = format!("{}, or set `browser.enabled: false`", Vec::from_iter(remedies).join(", or "));
    Some(Finding::warning("browser", message, remedy))
}

fn prices(settings: &Settings) -> Vec<Finding> {
    let in_dollars = |quota: &Quota| quota.daily_cost.is_some() || quota.monthly_cost.is_some();
    let channel_quota = settings
        .channels
        .values()
        .any(|it| in_dollars(&it.quota) || it.accounts.values().any(|account| in_dollars(&account.quota)));
    let limited = |agent: &&Agent| {
        channel_quota
            || in_dollars(&agent.quota)
            || settings.bindings.iter().any(|it| it.agent == agent.id && in_dollars(&it.quota))
    };
    let used: BTreeSet<_> = settings.agents.iter().filter(limited).flat_map(|agent| agent.all_models()).collect();
    let unpriced = used.into_iter().filter_map(|name| settings.model(name)).filter(|model| !model.has_known_cost());
    let finding = |model: domain::settings::Model| {
        let message = format!("{} has no price, so it is refused wherever a cost quota applies", model.name());
        Finding::warning("prices", message, "list the model under its provider with `cost: {input: ..., output: ...}`")
    };
    unpriced.map(finding).collect()
}
