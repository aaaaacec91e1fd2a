//! Who someone is, and where they can be reached.

use domain::{Address, Settings, Time, address::DEFAULT_ACCOUNT, tool::Scope};
use serde::{Deserialize, Serialize};

use crate::{
    Engine,
    records::{Actor, Change, Recipient, SessionKey},
};

/// A person's direct chats, the one they wrote in last first.
pub(crate) type Presence = Vec<Visit>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Visit {
    pub(crate) address: Address,
    pub(crate) at: Time,
    agent: String,
    conversation: String,
}

/// Those who are asked and alerted.
pub(crate) fn owners(settings: &Settings) -> Vec<String> {
    if settings.owners.is_empty() { vec![settings.person(&Address::terminal())] } else { settings.owners.clone() }
}

impl Actor {
    pub(crate) fn is_owner(&self, settings: &Settings) -> bool {
        self.sender.is_terminal() || settings.owners.contains(&settings.person(&self.sender))
    }

    /// Only an owner reads the answer, so what is personal to the owner may enter the prompt.
    pub(crate) fn is_private(&self, settings: &Settings) -> bool {
        !self.group && self.is_owner(settings)
    }

    pub(crate) fn session(&self, name: &str) -> SessionKey {
        let (agent, space, conversation) = (self.agent.clone(), self.space.clone(), self.conversation.clone());
        SessionKey { agent, space, conversation, name: name.into() }
    }

    pub(crate) fn scope(&self, settings: &Settings, session: &SessionKey, turn: &str) -> Scope {
        Scope {
            agent: self.agent.clone(),
            space: self.space.clone(),
            person: self.person.clone(),
            owner: self.is_owner(settings),
            chat: Some(self.chat.clone()),
            sender: Some(self.sender.clone()),
            group: self.group,
            conversation: self.conversation.clone(),
            session: session.to_string(),
            turn: turn.into(),
            unattended: self.unattended,
            ceiling: self.ceiling.clone(),
            timezone: settings.timezone.name().into(),
        }
    }
}

impl Engine {
    /// Notes that the person has just written in this direct chat.
    pub(crate) fn note_visit(&self, actor: &Actor) -> Vec<Change> {
        let former = self.former_name(&self.settings(), &actor.person);
        let former = former.filter(|_| self.facts.former_names.get(&actor.person).is_none());
        let address = if actor.chat.is_terminal() { Address::terminal() } else { actor.chat.clone() };
        let mut presence = self.presence(&actor.person);
        presence.retain(|visit| visit.address != address);
        presence.truncate(15);
        let (agent, conversation) = (actor.agent.clone(), actor.conversation.clone());
        presence.insert(0, Visit { address, at: self.now(), agent, conversation });
        let remembered = former.map(|former| self.facts.former_names.put(&actor.person, former));
        remembered.into_iter().chain([self.facts.presence.put(&actor.person, presence)]).collect()
    }

    /// Someone who is added to the addressbook goes on with the conversation that they had under a bare address,
    /// for as long as that address is theirs.
    pub(crate) fn former_name(&self, settings: &Settings, person: &str) -> Option<String> {
        let mut identities = settings.contact(person)?.addresses.iter().map(Address::identity);
        match self.facts.former_names.get(person) {
            Some(former) => identities.find(|identity| *identity == former),
            None if self.facts.presence.read(person, |_| ()).is_some() => None,
            None => identities.filter_map(|own| Some((self.presence(&own).first()?.at, own))).max().map(|(_, own)| own),
        }
    }

    pub(crate) fn presence(&self, person: &str) -> Presence {
        self.facts.presence.get(person).unwrap_or_default()
    }

    /// Where an answer goes: to the chat in which the person last carried on this very conversation.
    /// A group and a terminal get their own answers, and a terminal gets nobody else's.
    pub(crate) fn reply_address(&self, actor: &Actor) -> Address {
        if actor.group || actor.chat.is_terminal() {
            return actor.chat.clone();
        }
        let carries_on = |visit: &Visit| {
            visit.agent == actor.agent && visit.conversation == actor.conversation && !visit.address.is_terminal()
        };
        // A chat that they wrote in before this one is no better, whichever agent they talk to here now.
        let latest = |visit: &Visit| visit.address == actor.chat || carries_on(visit);
        self.presence(&actor.person).into_iter().find(latest).map_or_else(|| actor.chat.clone(), |v| v.address)
    }

    /// Where a message from `agent` finds a person: where they last wrote to it, else to anyone, else by preference.
    pub(crate) fn whereabouts(&self, settings: &Settings, person: &str, agent: &str) -> Option<Address> {
        let mut presence = self.presence(person);
        presence.retain(|visit| is_served(settings, &visit.address) && settings.person(&visit.address) == person);
        let latest = presence.iter().find(|visit| visit.agent == agent).or(presence.first());
        latest.map(|visit| visit.address.clone()).or_else(|| self.addresses(settings, person).into_iter().next())
    }

    /// A person's addresses in order of preference, each with an account that exists.
    pub(crate) fn addresses(&self, settings: &Settings, person: &str) -> Vec<Address> {
        let listed = settings.contact(person).map(|contact| contact.addresses.clone());
        let listed = listed.unwrap_or_else(|| person.parse().into_iter().collect());
        let complete = listed.into_iter().map(|address| self.with_account(settings, address));
        complete.filter(|address| is_served(settings, address)).collect()
    }

    /// Without an account: the one that the peer last wrote to, else `default`, else one that admits the peer.
    pub(crate) fn with_account(&self, settings: &Settings, mut address: Address) -> Address {
        if address.account.is_none() {
            let presence = self.presence(&settings.person(&address));
            let last = presence.into_iter().find(|v| v.address.same_peer(&address) && is_served(settings, &v.address));
            let configured = settings.channels.get(&address.channel).and_then(|channel| {
                let knows = |(_, account): &(&String, &domain::settings::Account)| {
                    account.allow_from.contains(&address.peer) || account.groups.contains_key(&address.peer)
                };
                let accounts = &channel.accounts;
                let default = accounts.get_key_value(DEFAULT_ACCOUNT);
                default.or(accounts.iter().find(knows)).or(accounts.first_key_value()).map(|(id, _)| id.clone())
            });
            address.account = last.and_then(|v| v.address.account).or(configured).or(Some(DEFAULT_ACCOUNT.into()));
        }
        address
    }

    /// Reads a contact's name or an address. The error says what can be written instead.
    pub(crate) fn recipient(&self, settings: &Settings, text: &str) -> Result<Recipient, String> {
        if let Some(contact) = settings.contact(text) {
            return Ok(Recipient::Person(contact.name.clone()));
        }
        let Ok(given) = text.parse::<Address>() else {
            return Err("the recipient is neither a contact nor an address such as telegram:1001".into());
        };
        let address = self.with_account(settings, given);
        if !is_served(settings, &address) {
            return Err(format!("there is no account {}/{} in the config", address.channel, address.account()));
        }
        let listed_group = settings.account(&address).is_some_and(|a| a.groups.contains_key(&address.peer));
        Ok(if listed_group || looks_like_group(&address) {
            Recipient::Group(address)
        } else {
            Recipient::Direct(address)
        })
    }
}

fn is_served(settings: &Settings, address: &Address) -> bool {
    address.is_terminal() || settings.account(address).is_some()
}

/// Telegram's group ids are negative, and VK's chats begin at two thousand million.
fn looks_like_group(address: &Address) -> bool {
    address.peer.parse::<i64>().is_ok_and(|id| id < 0 || (address.channel == "vk" && id >= 2_000_000_000))
}
