//! What the core tells the owners unasked.

use domain::{Phrase, outbound::DeliveryKind, phrase};

use super::Outbox;
use crate::records::{Change, Recipient};

pub(super) const CONFIG_MISTAKE: &str = "config-problem";
pub(super) const NO_OWNER: &str = "no-owner";
pub(super) const OCCASION: &str = "[No person wrote this: the system sent the next message in your name.]";

impl Outbox {
    pub(crate) fn alert(&self, text: &Phrase) -> Vec<Change> {
        let settings = self.env.settings();
        let items = self.to_owners(settings.default_agent(), DeliveryKind::Notice, text);
        items.into_iter().flat_map(|item| self.send_and_log(&settings, self.important(item), OCCASION.into())).collect()
    }

    /// With no `owners`, the one person who may write is likely to expect an owner's rights. They hear once what to
    /// add, as soon as they are known to have a chat, or miss something that was meant for an owner.
    pub(crate) fn tell_how_to_become_owner(&self, misses_something: bool) -> Vec<Change> {
        let settings = self.env.settings();
        let is_due = |person: &&String| {
            !self.alerted.has(NO_OWNER) && (misses_something || !self.people.visits(person).is_empty())
        };
        let Some(person) = settings.likely_owner.as_ref().filter(is_due) else { return Vec::new() };
        let text = phrase!("no-owner") + "\n" + Phrase::block(&format!("owners: {}", serde_json::json!([person])));
        let item = self.to_recipient(&Recipient::Person(person.clone()), settings.default_agent(), text);
        item.map_or_else(Vec::new, |item| vec![item.into(), self.alerted.put(NO_OWNER, person.clone())])
    }

    pub(crate) async fn alert_once(&self, key: String, text: &Phrase) {
        let changes = if self.store.journal().has_seen(&key) { Vec::new() } else { self.alert(text) };
        self.store.commit(changes.into_iter().chain([Change::Seen(key)])).await;
    }

    /// Tells the owners that the config has a mistake, once for each mistake. None: it is mended.
    pub(crate) fn report_config(&self, mistake: Option<&str>) {
        if self.env.one_command || self.alerted.get(CONFIG_MISTAKE).as_deref() == mistake {
            return;
        }
        let Some(mistake) = mistake else {
            self.store.commit(self.alerted.remove(CONFIG_MISTAKE));
            return;
        };
        let mut changes = self.alert(&(phrase!("config-mistake") + "\n" + Phrase::block(mistake)));
        changes.push(self.alerted.put(CONFIG_MISTAKE, mistake.into()));
        self.store.commit(changes);
    }
}
