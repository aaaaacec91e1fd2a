//! An account's groups: Telegram's and WhatsApp's, Slack's channels, and Discord's servers with their channels.

use domain::{
    inbound::{Peer, PeerKind},
    routing::{Binding, Match, Origin},
};
use serde_json::{Map, Value, json};

use crate::{
    Import,
    addresses::{DISCORD, SLACK},
    channels::{ANYONE, Account},
    part::Part,
    policy::Limits,
};

const GROUP_POLICIES: &[&str] = &["open", "allowlist", "disabled"];

/// One entry, with the keys that it inherits.
struct Listed {
    id: String,
    guild: Option<String>,
    rules: Part,
}

struct Group {
    enabled: bool,
    mention: bool,
    senders: Vec<String>,
    limits: Limits,
    /// The one that answers outside any topic.
    agent: Option<usize>,
}

impl Import {
    pub(crate) fn groups(
        &mut self,
        account: &Account,
        given: &mut Part,
        direct_senders: &[String],
    ) -> Map<String, Value> {
        let Account { messenger, what, .. } = account;
        let policy = given.take("groupPolicy").one_of(GROUP_POLICIES);
        // In Discord and Slack, a channel that names no users admits all its members.
        let (mut listed, users, senders) = match *messenger {
            DISCORD => (servers(given.take("guilds")), "users", vec![ANYONE.into()]),
            SLACK => (entries(given.take("channels")), "users", vec![ANYONE.into()]),
            _ => {
                let senders = self.senders(*messenger, what, given.take("groupAllowFrom"));
                (entries(given.take("groups")), "allowFrom", senders.unwrap_or_else(|| direct_senders.into()))
            }
        };
        if listed.is_empty() && policy == Some("open") {
            listed.push(Listed { id: ANYONE.into(), guild: None, rules: Part::default() });
        }
        let mention = given.take("requireMention").flag();
        let mut groups = Map::new();
        // An entry that goes by a name may be what keeps its chat out of a wider one.
        let has_names = listed.iter().any(|it| it.id != ANYONE && messenger.id(&it.id).is_none());
        for Listed { id, guild, mut rules } in listed {
            let Some(chat) = messenger.id(&id).or((id == ANYONE).then(|| ANYONE.into())) else {
                rules.value();
                self.left(format!("group {id}"), "only an id can be matched");
                continue;
            };
            let around = Origin { guild, ..account.origin.clone() };
            let is_wide = chat == ANYONE || around.guild.as_ref() == Some(&chat);
            let hides_names = has_names && is_wide && users == "users";
            if hides_names {
                self.changed(
                    format!("group {chat}"),
                    "it is off, since it would also admit the channels that are listed by name",
                );
            }
            let policy = rules.take("groupPolicy").one_of(GROUP_POLICIES).or(policy);
            let usual = if self.needs_a_role(&chat, &mut rules) {
                Vec::new()
            } else if policy == Some("open") {
                vec![ANYONE.into()]
            } else {
                senders.clone()
            };
            let agent = self.route(&around, PeerKind::Group, &chat);
            let switches = [rules.take("enabled").flag(), rules.take("allow").flag()];
            let mut group = Group {
                enabled: !switches.contains(&Some(false))
                    && policy != Some("disabled")
                    && agent.is_some()
                    && !hides_names,
                mention: rules.take("requireMention").flag().or(mention) != Some(false),
                senders: self.senders(*messenger, what, rules.take(users)).unwrap_or(usual),
                limits: chat_limits(&mut rules),
                agent,
            };
            for (topic, given) in rules.take("topics").entries() {
                self.topic(account, &format!("{chat}:topic:{topic}"), given, &mut group);
            }
            self.restrict(&around, &chat, is_wide, &group);
            groups.insert(chat, json!({"enabled": (!group.enabled).then_some(false), "requireMention": group.mention, "allowFrom": group.senders}));
        }
        if *messenger == SLACK && groups.get(ANYONE).is_some_and(|any| any["enabled"] != false) {
            self.changed(
                what,
                "`*` admits a group's direct chat too, as it does any private channel that the bot is invited to",
            );
        }
        groups
    }

    fn needs_a_role(&mut self, chat: &str, rules: &mut Part) -> bool {
        let needs = rules.take("roles").texts().is_some_and(|roles| !roles.is_empty());
        if needs {
            self.changed(
                format!("group {chat}"),
                "a role admits nobody here, so only its `users` are let in; add the others to its allowFrom",
            );
        }
        needs
    }

    /// Topics have no rules of their own here, so a topic's restriction holds for its whole group.
    fn topic(&mut self, account: &Account, id: &str, mut given: Part, group: &mut Group) {
        let before = (group.enabled, group.mention, group.senders.clone());
        group.enabled &= given.take("enabled").flag() != Some(false)
            && given.take("groupPolicy").one_of(GROUP_POLICIES) != Some("disabled");
        group.mention |= given.take("requireMention").flag() == Some(true);
        if let Some(own) = self.senders(account.messenger, &format!("topic {id}"), given.take("allowFrom")) {
            group.senders = crate::policy::intersection(&group.senders, &own);
        }
        group.limits.add(chat_limits(&mut given));
        if before != (group.enabled, group.mention, group.senders.clone()) {
            self.changed(
                format!("topic {id}"),
                "a topic has no admission rules of its own, so its stricter ones hold for the whole group",
            );
        }
        if let Some(agent) = given.take("agentId").read(|id| self.agent(id.as_str()?)).filter(|_| !id.contains(ANYONE))
        {
            let peer = Some(Peer { kind: PeerKind::Group, id: id.into() });
            let matches = Match {
                channel: account.origin.channel.clone(),
                account: Some(account.origin.account.clone()),
                peer,
                ..Match::default()
            };
            self.changed(format!("topic {id}"), format!("its agentId is now a binding to {}", self.agents[agent].id));
            self.bindings.insert(0, Binding { agent: self.agents[agent].id.clone(), matches, ..Binding::default() });
        }
    }

    /// Tools are granted to agents here, not to chats: whoever may answer in the group takes on its limits.
    fn restrict(&mut self, around: &Origin, chat: &str, is_wide: bool, group: &Group) {
        if group.limits.is_empty() || !group.enabled {
            return;
        }
        let is_inside = |place: &Match| match &place.peer {
            Some(peer) => peer.kind == PeerKind::Group && (is_wide || peer.id.split(":topic:").next() == Some(chat)),
            None => {
                place.team.is_some() || place.guild.is_some() && (around.guild.is_none() || place.guild == around.guild)
            }
        };
        let bound = self.bindings.iter().filter(|it| it.matches.channel == around.channel && is_inside(&it.matches));
        for index in bound.filter_map(|binding| self.agent(&binding.agent)).chain(group.agent).collect::<Vec<_>>() {
            self.agents[index].limits.add(group.limits.clone());
            self.changed(
                format!("tools of the group {chat}"),
                format!("a group has no tool rules of its own, so they hold for {} everywhere", self.agents[index].id),
            );
        }
    }
}

/// Each inherits from the entry `*`.
fn entries(given: Part) -> Vec<Listed> {
    let any = given.peek()[ANYONE].clone();
    given.entries().into_iter().map(|(id, own)| Listed { id, guild: None, rules: own.over(&any) }).collect()
}

/// A server that lists channels admits only those, unless one of them is `*`.
fn servers(given: Part) -> Vec<Listed> {
    let mut listed = Vec::new();
    let has_any_server = !given.peek()[ANYONE].is_null();
    for (id, mut server) in given.entries() {
        let guild = DISCORD.id(&id);
        let channels = server.take("channels").entries();
        server.take("slug").value();
        if channels.is_empty() {
            listed.push(Listed { id, guild, rules: server });
            continue;
        }
        let inherited = server.value();
        // Or the server `*` would admit the rest of this one.
        if has_any_server && id != ANYONE && channels.iter().all(|(channel, _)| channel != ANYONE) {
            listed.push(Listed {
                id: id.clone(),
                guild: guild.clone(),
                rules: Part::unwatched(json!({"enabled": false})),
            });
        }
        for (channel, rules) in channels {
            let id = if channel == ANYONE { id.clone() } else { channel };
            listed.push(Listed { id, guild: guild.clone(), rules: rules.over(&inherited) });
        }
    }
    listed
}

fn chat_limits(given: &mut Part) -> Limits {
    let mut limits = Limits::read(&mut given.take("tools"));
    given.take("toolsBySender").entries().into_iter().for_each(|(_, mut rules)| limits.add(Limits::read(&mut rules)));
    limits
}
