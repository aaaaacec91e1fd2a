//! Bindings, people and addresses.

use domain::{
    Address,
    address::DEFAULT_ACCOUNT,
    inbound::{Peer, PeerKind},
    routing::{self, Binding, Match, Origin},
};
use serde_json::{Map, Value, json};

use crate::{
    Import,
    addresses::{Messenger, address},
    name,
    part::Part,
    some,
};

/// A name that a contact may have and none has yet, whatever the case.
fn free_name(contacts: &Map<String, Value>, wanted: &str) -> String {
    let wanted = Some(wanted.trim()).filter(|name| !name.is_empty()).unwrap_or("contact").replace([':', '$'], "-");
    let mut names = std::iter::once(wanted.clone()).chain((2..).map(|number| format!("{wanted}-{number}")));
    names.find(|name| contacts.keys().all(|taken| taken.to_lowercase() != name.to_lowercase())).unwrap_or_default()
}

impl Import {
    pub(crate) fn bindings(&mut self, given: Part) {
        for mut entry in given.list() {
            let what = entry.key.clone();
            match self.binding(&mut entry) {
                Ok(binding) if self.bindings.iter().any(|earlier| earlier.matches == binding.matches) => {
                    self.left(what, "an earlier binding takes the same messages");
                }
                Ok(binding) => {
                    self.carried(what, format!("{} answers on {}", binding.agent, binding.matches));
                    self.bindings.push(binding);
                }
                Err(why) => {
                    entry.value();
                    self.left(what, why);
                }
            }
        }
    }

    fn binding(&mut self, given: &mut Part) -> Result<Binding, String> {
        let channel = given.peek()["match"]["channel"].as_str().unwrap_or_default().trim().to_lowercase();
        if given.take("type").text().is_some_and(|kind| kind != "route") {
            return Err("it is not a route".into());
        }
        let messenger = Messenger::named(&channel).ok_or(format!("llmagent has no channel `{channel}`"))?;
        let id = name(&given.take("agentId").text().unwrap_or_default());
        let agent = self.agent(&id).or((id == "main").then_some(0)).ok_or(format!("there is no agent {id}"))?;
        let mut place = given.take("match");
        place.take("channel").value();
        let peer = place.take("peer").value();
        let read_peer = || {
            Some(Peer {
                kind: serde_json::from_value(peer["kind"].as_str()?.to_lowercase().into()).ok()?,
                id: crate::part::text(&peer["id"])
                    .map(|id| messenger.id(&id).unwrap_or_else(|| crate::literal(&id)))?,
            })
        };
        let peer = if peer.is_null() {
            None
        } else {
            Some(
                read_peer()
                    .filter(|peer| !peer.id.is_empty())
                    .ok_or("its peer lacks a kind or an id, so OpenClaw skips it too")?,
            )
        };
        let account = place.take("accountId").text().unwrap_or_else(|| {
            self.changed(
                given.key.clone(),
                "`accountId: default` is spelled out, because here a binding without one covers every account",
            );
            DEFAULT_ACCOUNT.into()
        });
        let guild = place.take("guildId").text();
        let team = place.take("teamId").text();
        let roles = place.take("roles").texts().unwrap_or_default();
        let matches = Match { channel, account: (account != "*").then(|| name(&account)), peer, guild, team, roles };
        Ok(Binding { agent: self.agents[agent].id.clone(), matches, ..Binding::default() })
    }

    pub(crate) fn written_bindings(&self) -> Value {
        let written = |Binding { agent, matches, .. }: &Binding| {
            json!({"agentId": agent, "match": {"channel": matches.channel, "accountId": matches.account.as_deref().unwrap_or("*"),
                "peer": matches.peer, "guildId": matches.guild, "teamId": matches.team, "roles": some(matches.roles.clone())}})
        };
        json!(some(self.bindings.iter().map(written).collect()))
    }

    /// The agent that OpenClaw gave this chat to. `None` if it refused the chat. An id of `*` stands for any other.
    pub(crate) fn route(&self, around: &Origin, kind: PeerKind, id: &str) -> Option<usize> {
        let origin = Origin { peer: Some(Peer { kind, id: id.into() }), ..around.clone() };
        match routing::route(&self.bindings, &origin) {
            Some((index, _)) => self.agent(&self.bindings[index].agent),
            None => (!self.explicit).then_some(0),
        }
    }

    /// Comes after the channels, which say who is admitted.
    pub(crate) fn people(&mut self, session: &mut Part, owners: Part) {
        match session.take("dmScope").one_of(&["main", "per-peer", "per-channel-peer", "per-account-channel-peer"]) {
            Some(scope) => self.config["session"]["dmScope"] = scope.into(),
            None => self.changed("sessions", "each person has a session of their own, where OpenClaw gave all senders one; `session.dmScope: main` brings that back"),
        }
        let mut contacts = Map::new();
        let mut linked = Vec::new();
        for (person, links) in session.take("identityLinks").entries() {
            let mut addresses = self.addresses(&format!("contact {person}"), links);
            addresses.retain(|address| !linked.contains(address));
            linked.extend(addresses.clone());
            self.carried(format!("contact {person}"), format!("{} addresses", addresses.len()));
            contacts.insert(free_name(&contacts, &person), json!({"addresses": addresses}));
        }
        let names_none = owners.peek().as_array().map_or(!owners.is_set(), Vec::is_empty);
        self.owners = self.addresses("owners", owners);
        if let Some(only) = self.only_admitted(&contacts).filter(|_| names_none && !self.lost_senders) {
            self.changed("owner", format!("OpenClaw names none; {only} is the only person let in, and so becomes one"));
            self.owners.push(only);
        }
        let mut owners: Vec<_> = self.owners.iter().map(Address::to_string).collect();
        if let [only] = &owners[..] {
            // As in OpenClaw, the terminal goes on with the owner's conversation.
            let known = contacts
                .iter()
                .find(|(_, contact)| contact["addresses"].as_array().is_some_and(|own| own.contains(&json!(only))));
            let person = known.map_or_else(|| free_name(&contacts, "me"), |(person, _)| person.clone());
            let contact = contacts.entry(&person).or_insert(json!({"addresses": [only]}));
            contact["addresses"].as_array_mut().into_iter().for_each(|addresses| addresses.push("cli:local".into()));
            self.carried("owner", format!("{only}, as the contact {person}"));
            owners = vec![person];
        } else if owners.is_empty() {
            self.changed("owners", "OpenClaw names none, so in chats everyone is a guest: web, reminders and their own memory, plus the agent's own `tools.allow`");
            self.plan
                .report
                .ask("Make yourself an owner: `llmagent config set owners '[\"telegram:YOUR_ID\"]'`.".into());
        } else {
            self.carried("owners", owners.join(", "));
        }
        self.config["owners"] = owners.into();
        self.config["addressbook"] = contacts.into();
    }

    /// They had every tool in OpenClaw, and would be a guest here.
    fn only_admitted(&self, contacts: &Map<String, Value>) -> Option<Address> {
        let mut admitted: Vec<_> = self.plan.grants.iter().map(|(sender, _)| sender.identity()).collect();
        for (channel, given) in
            self.config["channels"].as_object().into_iter().flatten().filter(|it| it.1["enabled"] != false)
        {
            let accounts = given["accounts"].as_object().into_iter().flat_map(Map::values);
            let open = accounts.filter(|account| account["dmPolicy"] != "disabled" && account["enabled"] != false);
            let listed = open.flat_map(|account| account["allowFrom"].as_array()).flatten().filter_map(Value::as_str);
            admitted.extend(listed.map(|id| format!("{channel}:{id}")));
        }
        let first = admitted.first()?;
        let mut linked = contacts.values().filter_map(|contact| contact["addresses"].as_array());
        let same = linked.find(|own| own.contains(&json!(first))).cloned().unwrap_or_else(|| vec![json!(first)]);
        address(None, None, first).filter(|_| admitted.iter().all(|other| same.contains(&json!(other))))
    }

    fn addresses(&mut self, what: &str, given: Part) -> Vec<Address> {
        let found = |entry: String| {
            let found = address(None, None, &entry).filter(|address| address.topic.is_none());
            found.or_else(|| {
                self.left(format!("{what}: {entry}"), "it is no id in a messenger that llmagent has");
                None
            })
        };
        given.texts().into_iter().flatten().filter_map(found).collect()
    }
}
