//! Where a person can be reached.

use domain::{Address, Phrase, Settings, Time, address::DEFAULT_ACCOUNT, phrase, settings::Account};
use serde::{Deserialize, Serialize};

use super::People;
use crate::records::{Actor, Change, Recipient};

const KEPT_VISITS: usize = 16;

/// The last time that a person wrote in one direct chat.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Visit {
    pub(crate) address: Address,
    pub(crate) at: Time,
    agent: String,
    conversation: String,
}

impl People {
    /// Notes that the person has just written in this direct chat.
    pub(crate) fn note_visit(&self, settings: &Settings, actor: &Actor) -> Vec<Change> {
        // A program that calls the API is no place at which to find anyone.
        if actor.chat.is_api() {
            return Vec::new();
        }
        let key = settings.filed_under(&actor.person);
        let former = self.former_name(settings, &actor.person).filter(|_| !self.former_names.has(key));
        let visit = Visit {
            address: if actor.chat.is_terminal() { actor.chat.at_any_terminal() } else { actor.chat.clone() },
            at: self.env.now(),
            agent: actor.agent.clone(),
            conversation: actor.conversation.clone(),
        };
        let mut visits = self.visits(&actor.person);
        visits.retain(|earlier| earlier.address != visit.address);
        visits.insert(0, visit);
        visits.truncate(KEPT_VISITS);
        let remembered = former.map(|former| self.former_names.put(key, former));
        remembered.into_iter().chain([self.visits.put(key, visits)]).collect()
    }

    /// The latest first.
    pub(crate) fn visits(&self, person: &str) -> Vec<Visit> {
        self.visits.get(self.env.settings().filed_under(person)).unwrap_or_default()
    }

    /// Someone who is added to the addressbook goes on with the conversation that they had under a bare address,
    /// for as long as that address is theirs.
    pub(super) fn former_name(&self, settings: &Settings, person: &str) -> Option<String> {
        let listed = settings.contact(person).map(|it| it.addresses.iter().map(Address::identity).collect());
        let mut identities = listed.unwrap_or_else(|| vec![person.to_owned()]).into_iter();
        let key = settings.filed_under(person);
        match self.former_names.get(key) {
            Some(former) => identities.find(|identity| *identity == former),
            None if self.visits.has(key) => None,
            None => identities.filter_map(|own| Some((self.visits(&own).first()?.at, own))).max().map(|(_, own)| own),
        }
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
        self.visits(&actor.person).into_iter().find(latest).map_or_else(|| actor.chat.clone(), |visit| visit.address)
    }

    /// Where a message from `agent` finds a person: where they last wrote to it, else to anyone, else by preference.
    pub(crate) fn best_address(&self, settings: &Settings, person: &str, agent: &str) -> Option<Address> {
        let mut visits = self.visits(person);
        visits.retain(|visit| is_served(settings, &visit.address) && settings.person(&visit.address) == person);
        let latest = visits.iter().find(|visit| visit.agent == agent).or(visits.first());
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
            let mut visited = self.visits(&settings.person(&address)).into_iter().map(|visit| visit.address);
            let last = visited.find(|own| own.same_peer(&address) && is_served(settings, own));
            let configured = settings.channels.get(&address.channel).and_then(|channel| {
                let knows = |(_, account): &(&String, &Account)| {
                    account.allow_from.contains(&address.peer) || account.groups.contains_key(&address.peer)
                };
                let accounts = &channel.accounts;
                let default = accounts.get_key_value(DEFAULT_ACCOUNT);
                default.or(accounts.iter().find(knows)).or(accounts.first_key_value()).map(|(id, _)| id.clone())
            });
            address.account = last.and_then(|last| last.account).or(configured).or(Some(DEFAULT_ACCOUNT.into()));
        }
        address
    }

    /// Reads an address, or the name of a contact or of someone who is paired. The error says what can be written instead.
    pub(crate) fn recipient(&self, settings: &Settings, text: &str) -> Result<Recipient, Phrase> {
        if let Some(contact) = settings.contact(text) {
            return Ok(Recipient::Person(contact.name.clone()));
        }
        // A job may name someone who has been renamed since.
        if let Some((person, _)) = settings.filed_as.iter().find(|(_, key)| key.eq_ignore_ascii_case(text.trim())) {
            return Ok(Recipient::Person(person.clone()));
        }
        let address =
            text.parse().or_else(|_| self.paired_by_name(settings, text)?.ok_or_else(|| phrase!("recipient-unknown")));
        let address: Address = address?;
        let peer = settings.ids(&address.channel).spell(&address.peer);
        let address = self.with_account(settings, Address { peer, ..address });
        if !is_served(settings, &address) {
            return Err(phrase!(
                "recipient-no-account",
                account = format!("{}/{}", address.channel, address.account())
            ));
        }
        Ok(if self.is_group(settings, &address) { Recipient::Group(address) } else { Recipient::Direct(address) })
    }

    fn is_group(&self, settings: &Settings, address: &Address) -> bool {
        settings.account(address).is_some_and(|account| account.groups.contains_key(&address.peer))
            || settings.ids(&address.channel).is_group(&address.peer)
            || self.surroundings(address).ids().next().is_some()
    }
}

fn is_served(settings: &Settings, address: &Address) -> bool {
    if address.is_web() {
        settings.hooks.is_some()
    } else {
        address.is_terminal() || settings.account(address).is_some()
    }
}
