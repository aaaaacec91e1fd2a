//! Reaches an owner past the journal and the queues, with news of a fault that may have stopped both.

use std::time::Duration;

use domain::{
    Address, Phrase, Settings,
    outbound::{DeliveryKind, Receipt},
};

use super::{Outbox, alerts::OCCASION};

const PATIENCE: Duration = Duration::from_secs(8);

impl Outbox {
    /// Whether it has arrived at one of the person's addresses. Each is tried once.
    pub(crate) async fn tell_at_once(&self, person: &str, id: &str, text: &Phrase) -> bool {
        let settings = self.env.settings();
        for address in self.ways_to(&settings, person) {
            let mut item = self.to_chat(&address, DeliveryKind::Notice, text.clone());
            item.delivery.id = id.into();
            item.person = Some(person.into());
            if let Ok(Some(Receipt::Delivered)) =
                tokio::time::timeout(PATIENCE, self.channels.deliver(&item.delivery)).await
            {
                let changes = self.send_and_log(&settings, item, OCCASION.into());
                self.store.commit(changes.into_iter().filter(|change| change.input().is_some()));
                return true;
            }
        }
        false
    }

    /// Where they last wrote, their other addresses, and then each of those through every other account.
    fn ways_to(&self, settings: &Settings, person: &str) -> Vec<Address> {
        let own = self.people.addresses(settings, person);
        let through_others = own.iter().flat_map(|address| {
            let accounts = settings.channels.get(&address.channel).into_iter().flat_map(|it| it.accounts.keys());
            accounts.map(|account| Address::new(&address.channel, account, &address.peer))
        });
        let latest = self.people.best_address(settings, person, settings.default_agent());
        let mut ways = Vec::new();
        for address in latest.into_iter().chain(own.clone()).chain(through_others) {
            if !address.is_terminal() && !ways.contains(&address) {
                ways.push(address);
            }
        }
        // Chats that are known to be out of reach cost the most time.
        ways.sort_by_key(|address| self.outages.lock().contains_key(address));
        ways
    }
}
