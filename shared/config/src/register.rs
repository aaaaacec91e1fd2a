//! Remembers under which key each person's data is filed, so that it follows their addresses and not their name.

use std::collections::BTreeMap;

use domain::{Address, settings::Contact};
use serde::{Deserialize, Serialize};

use crate::Home;

const FILE: &str = "people.json";
/// In the core's state: a register that could not be read, and was begun anew.
pub const DAMAGED_REGISTER: &str = "people.json.damaged";

/// Everyone who has ever been in the addressbook. Only the core writes it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Register(Vec<Entry>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Entry {
    /// Their first name in the addressbook, with a number if somebody else had that before.
    key: String,
    name: String,
    /// As `channel:peer`.
    addresses: Vec<String>,
    /// They are no longer in the addressbook, so their name may go to somebody else.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    left: bool,
}

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Filing {
    /// By person, where the key is not their name.
    pub(crate) keys: BTreeMap<String, String>,
    /// From the key of a contact who has become part of another, to that one.
    pub(crate) merged: BTreeMap<String, String>,
}

impl Register {
    pub(crate) fn read(home: &Home) -> Result<Self, String> {
        let path = home.state(bus::names::CORE).join(FILE);
        let Some(text) = crate::read_text(&path)? else { return Ok(Self::default()) };
        serde_json::from_str(&text).map_err(|_| format!("{} is damaged", path.display()))
    }

    pub(crate) fn write(&self, home: &Home) -> std::io::Result<()> {
        let path = home.state(bus::names::CORE).join(FILE);
        match Self::read(home) {
            Ok(stored) if stored == *self => return Ok(()),
            Ok(_) => {}
            Err(_) => std::fs::rename(&path, path.with_file_name(DAMAGED_REGISTER))?,
        }
        crate::write_private(&path, &serde_json::to_string_pretty(self)?)
    }

    /// Gives each contact an entry. An address decides before a name does, and a name alone means a new phone.
    pub(crate) fn update(&mut self, contacts: &[Contact]) -> Filing {
        let shares =
            |entry: &Entry, contact: &Contact| identities(contact).iter().any(|it| entry.addresses.contains(it));
        let is_named = |entry: &Entry, contact: &Contact| entry.name.to_lowercase() == contact.name.to_lowercase();
        let is_same = |entry: &Entry, contact: &Contact| is_named(entry, contact) && shares(entry, contact);
        let has_new_phone = |entry: &Entry, contact: &Contact| is_named(entry, contact) && !entry.left;
        type Rule<'a> = &'a dyn Fn(&Entry, &Contact) -> bool;
        let rules: [Rule; 3] = [&is_same, &shares, &has_new_phone];
        let mut places = vec![None; contacts.len()];
        for fits in rules {
            for (index, contact) in contacts.iter().enumerate() {
                let is_free = |place: &usize| !places.contains(&Some(*place));
                let found = (0..self.0.len()).filter(is_free).find(|&place| fits(&self.0[place], contact));
                places[index] = places[index].or(found);
            }
        }
        let mut filing = Filing::default();
        for (_, entry) in self.0.iter_mut().enumerate().filter(|(place, _)| !places.contains(&Some(*place))) {
            entry.left = true;
            match contacts.iter().find(|contact| shares(entry, contact)) {
                Some(contact) => filing.merged.extend([(entry.key.clone(), contact.name.clone())]),
                None => filing.keys.extend(entry.addresses.iter().map(|own| (own.clone(), entry.key.clone()))),
            }
        }
        for (contact, place) in contacts.iter().zip(places) {
            let key = place.map_or_else(|| self.unused_key(&contact.name), |place| self.0[place].key.clone());
            filing.keys.extend((key != contact.name).then(|| (contact.name.clone(), key.clone())));
            let entry = Entry { key, name: contact.name.clone(), addresses: identities(contact), left: false };
            match place {
                Some(place) => self.0[place] = entry,
                None => self.0.push(entry),
            }
        }
        filing
    }

    fn unused_key(&self, name: &str) -> String {
        let mut keys = std::iter::once(name.to_owned()).chain((2..).map(|number| format!("{name}#{number}")));
        keys.find(|key| self.0.iter().all(|entry| entry.key != *key)).unwrap_or_default()
    }
}

fn identities(contact: &Contact) -> Vec<String> {
    contact.addresses.iter().map(Address::identity).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `anna=1,2 boris=3` are two contacts with these Telegram ids.
    fn contacts(book: &str) -> Vec<Contact> {
        let contact = |entry: &str| {
            let (name, ids) = entry.split_once('=').unwrap();
            let addresses = ids.split(',').map(|id| Address::new("telegram", "default", id)).collect();
            Contact { name: name.into(), addresses, ..Contact::default() }
        };
        book.split_whitespace().map(contact).collect()
    }

    fn after(books: &[&str]) -> Filing {
        let mut register = Register::default();
        books.iter().map(|book| register.update(&contacts(book))).fold(Filing::default(), |_, last| last)
    }

    fn keys(books: &[&str]) -> String {
        after(books).keys.iter().map(|(person, key)| format!("{person}>{key}")).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn data_follows_the_address_through_any_change_of_name() {
        assert_eq!(keys(&["me=1", "sam=1,2", "Samuel=2"]), "Samuel>me");
        assert_eq!(keys(&["anna=1 boris=2", "anna=2 boris=1"]), "anna>boris boris>anna");
        assert_eq!(keys(&["anna=1", ""]), "telegram:1>anna");
        assert_eq!(keys(&["anna=1", "", "anna=1"]), "");
        assert_eq!(after(&["anna=1 work=2", "anna=1,2"]).merged, [("work".into(), "anna".into())].into());
    }

    #[test]
    fn nobody_gets_the_data_of_someone_who_is_still_there() {
        assert_eq!(keys(&["anna=1", "mum=1 anna=2"]), "anna>anna#2 mum>anna");
        assert_eq!(after(&["anna=1,2", "anna=1 son=2"]), Filing::default());
        assert_eq!(after(&["anna=1,2", "anna=1"]), Filing::default());
        assert_eq!(after(&["anna=1", "anna=9"]), Filing::default(), "a new phone");
        assert_eq!(keys(&["anna=1", "", "anna=9"]), "anna>anna#2 telegram:1>anna");
    }

    #[test]
    fn no_two_contacts_ever_share_a_key_and_a_second_look_changes_nothing() {
        let mut rng = fastrand::Rng::with_seed(17);
        for _ in 0..300 {
            let mut register = Register::default();
            for _ in 0..6 {
                let mut ids = [1, 2, 3, 4, 5, 6];
                rng.shuffle(&mut ids);
                let entries = ["a", "b", "c"].into_iter().zip(ids.chunks(2)).filter(|_| rng.u8(..4) > 0);
                let book: String = entries.map(|(name, ids)| format!("{name}={},{} ", ids[0], ids[1] + 6)).collect();
                let book = contacts(&book);
                let filing = register.update(&book);
                let key = |contact: &Contact| filing.keys.get(&contact.name).unwrap_or(&contact.name).clone();
                assert_eq!(book.iter().map(key).collect::<std::collections::BTreeSet<_>>().len(), book.len());
                let mut again = register.clone();
                assert_eq!((again.update(&book), again), (filing, register.clone()));
            }
        }
    }
}
