//! Those who were let in by pairing: their names, and what they leave for an owner.

use domain::{Address, Phrase, Settings, admin::replies::Grant, phrase, text::shorten};

use super::People;
use crate::records::{Actor, Change};

const MAX_NAME_CHARS: usize = 40;

/// A stranger chose it, and it enters an owner's prompt.
pub(super) fn plain_name(name: &str) -> String {
    shorten(&name.replace(|c: char| !c.is_alphanumeric() && c != '-', " "), MAX_NAME_CHARS)
}

impl People {
    /// A grant that was imported, or made before names were kept, gets its name with the next message.
    pub(crate) fn learn_name(&self, actor: &Actor) -> Vec<Change> {
        let name = plain_name(&actor.name);
        let nameless =
            self.grants.filter(|it| it.name.is_empty() && !name.is_empty() && it.address.same_peer(&actor.sender));
        nameless.into_iter().map(|(key, grant)| self.grants.put(&key, Grant { name: name.clone(), ..grant })).collect()
    }

    /// Each with their address. Contacts are left out.
    pub(crate) fn paired_names(&self, settings: &Settings) -> Vec<String> {
        self.paired(settings).iter().map(|it| format!("{} ({})", it.name, it.address.identity())).collect()
    }

    /// By the whole name or one word of it. None: nobody is called so.
    pub(super) fn paired_by_name(&self, settings: &Settings, name: &str) -> Result<Option<Address>, Phrase> {
        let name = name.trim().to_lowercase();
        let mut found = self.paired(settings);
        found.retain(|it| it.name.to_lowercase() == name || it.name.to_lowercase().split(' ').any(|word| word == name));
        if found.len() > 1 { Err(phrase!("recipient-ambiguous")) } else { Ok(found.pop().map(|it| it.address)) }
    }

    fn paired(&self, settings: &Settings) -> Vec<Grant> {
        let mut grants = self.grants();
        grants.retain(|it| !it.name.is_empty() && settings.contact(&settings.person(&it.address)).is_none());
        grants.sort_by_key(|it| it.address.identity());
        grants.dedup_by_key(|it| it.address.identity());
        grants
    }

    /// None: they have left `limit` today.
    pub(crate) fn count_left_message(&self, guest: &str, limit: u32) -> Option<Vec<Change>> {
        let today = self.env.now().with_timezone(&self.env.settings().timezone).date_naive();
        let count = self.left_messages.get(guest).filter(|(day, _)| *day == today).map_or(0, |(_, count)| count);
        (count < limit).then(|| {
            let past = self.left_messages.remove_if(|(day, _)| *day != today);
            past.into_iter().chain([self.left_messages.put(guest, (today, count + 1))]).collect()
        })
    }
}
