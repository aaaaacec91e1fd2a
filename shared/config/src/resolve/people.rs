//! The addressbook, and who the owners are.

use std::collections::BTreeSet;

use domain::{Address, settings::Contact};

use super::Resolver;
use crate::{
    errors::{hint, shown},
    register::{Filing, Register},
};

impl Resolver<'_> {
    pub(super) fn contacts(&mut self) {
        for (name, given) in &self.file.addressbook {
            let key = format!("addressbook.{name}");
            if name.trim().is_empty() || name.contains(':') || self.settings.contact(name).is_some() {
                self.wrong(&key, "a contact needs a name of its own, whatever the case, with no colon in it");
            }
            let addresses: Vec<_> = given.addresses.iter().map(|address| self.spelled(address.0.clone())).collect();
            for (index, address) in addresses.iter().enumerate() {
                let holder = self.settings.person(address);
                if holder != address.identity() {
                    self.wrong(&format!("{key}.addresses.{index}"), format!("this address is already {holder}'s"));
                }
            }
            self.settings.contacts.push(Contact {
                name: name.trim().into(),
                addresses,
                note: given.note.clone(),
                language: given.language,
            });
        }
    }

    /// Returns the register as it is with this addressbook.
    pub(super) fn filing(&mut self) -> Register {
        let mut register = Register::read(self.home).unwrap_or_else(|cause| {
            self.warnings
                .push(format!("{cause}, so a contact who was renamed lacks their earlier data; restore a backup"));
            Register::default()
        });
        Filing { keys: self.settings.filed_as, merged: self.settings.merged } =
            register.update(&self.settings.contacts);
        register
    }

    pub(super) fn owners(&mut self) {
        let Some(listed) = &self.file.owners else {
            self.settings.likely_owner = self.only_listed_person();
            if let Some(person) = &self.settings.likely_owner {
                let line = format!("owners: {}", serde_json::json!([person]));
                self.warn("owners", format!("there is none, so {person} is a guest; if that is you, add `{line}`"));
            }
            return;
        };
        for (index, who) in listed.iter().enumerate() {
            let person = self.person(&format!("owners.{index}"), who).filter(|new| !self.settings.owners.contains(new));
            self.settings.owners.extend(person);
        }
    }

    /// Accounts that are off count too.
    fn only_listed_person(&self) -> Option<String> {
        if self.facts.gaps.iter().any(|gap| gap.key.contains(".allowFrom")) {
            return None;
        }
        let mut people = BTreeSet::new();
        for (channel, given) in &self.file.channels.0 {
            for account in given.accounts.values().chain([&given.shared]) {
                let senders = self.senders(channel, account.admission.allow_from.as_deref().unwrap_or_default());
                let addresses = senders.iter().filter(|id| *id != "*").map(|id| Address::new(channel, "default", id));
                people.extend(addresses.map(|address| self.settings.person(&address)));
            }
        }
        people.pop_first().filter(|_| people.is_empty())
    }

    /// The person whom `key` names by contact or by address.
    pub(super) fn person(&mut self, key: &str, who: &str) -> Option<String> {
        let by_name = self.settings.contact(who).map(|contact| contact.name.clone());
        let found = by_name.or_else(|| who.parse().ok().map(|address| self.settings.person(&self.spelled(address))));
        if found.is_none() {
            let mut message = format!("`{}` is neither a contact nor an address such as telegram:1001", shown(who));
            if !self.settings.contacts.is_empty() {
                message += &format!("; {}", hint(who, self.settings.contacts.iter().map(|contact| &contact.name)));
            }
            self.wrong(key, message);
        }
        found
    }

    /// The bare ids that an `allowFrom` list stands for.
    pub(super) fn senders(&self, channel: &str, entries: &[String]) -> Vec<String> {
        let ids = |entry: &String| match (self.settings.contact(entry), entry.split_once(':')) {
            (Some(contact), _) => {
                contact.addresses.iter().filter(|own| own.channel == channel).map(|own| own.peer.clone()).collect()
            }
            (None, Some((prefix, id))) if prefix.eq_ignore_ascii_case(channel) || prefix == "tg" => {
                vec![id.trim().into()]
            }
            _ => vec![entry.clone()],
        };
        entries.iter().flat_map(ids).map(|id| self.ids(channel).spell(&id)).collect()
    }
}
