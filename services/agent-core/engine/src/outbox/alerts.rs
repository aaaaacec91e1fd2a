//! What the core tells the owners unasked.

use domain::{Phrase, outbound::DeliveryKind, phrase};

use super::Outbox;
use crate::{format::verbatim, records::Change};

pub(super) const CONFIG_MISTAKE: &str = "config-problem";

impl Outbox {
    pub(crate) fn alert(&self, text: &Phrase) -> Vec<Change> {
        const OCCASION: &str = "[No person wrote this: the system sent the next message in your name.]";
        let settings = self.env.settings();
        let items = self.to_owners(settings.default_agent(), DeliveryKind::Notice, text);
        items.into_iter().flat_map(|item| self.send_and_log(&settings, self.important(item), OCCASION.into())).collect()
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
        let mut changes = self.alert(&(phrase!("config-mistake") + "\n" + verbatim(mistake)));
        changes.push(self.alerted.put(CONFIG_MISTAKE, mistake.into()));
        self.store.commit(changes);
    }
}
