//! How a stranger becomes a guest: a code, and an owner's yes.

use chrono::TimeDelta;
use domain::{
    Address, Settings, Time,
    outbound::{Button, DeliveryKind},
};
use serde::{Deserialize, Serialize};

use crate::{
    Engine,
    records::{Actor, Change},
    words::say,
};

const VALID_FOR: TimeDelta = TimeDelta::hours(1);
const DENIED_FOR: TimeDelta = TimeDelta::days(1);
/// Per account.
const MAX_PENDING: usize = 3;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Pairing {
    pub(crate) address: Address,
    pub(crate) name: String,
    pub(crate) agent: String,
    pub(crate) expires: Time,
    /// Kept until it expires, so that the stranger cannot ask again at once.
    #[serde(default)]
    denied: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Grant {
    pub(crate) address: Address,
    pub(crate) agent: String,
    pub(crate) granted: Time,
}

impl Pairing {
    fn is_pending(&self, now: Time) -> bool {
        !self.denied && self.expires > now
    }
}

fn grant_key(sender: &Address, agent: &str) -> String {
    format!("{agent}/{}", sender.identity())
}

impl Engine {
    pub(crate) fn is_paired(&self, sender: &Address, agent: &str) -> bool {
        self.facts.grants.get(&grant_key(sender, agent)).is_some()
    }

    pub(crate) fn pending_pairings(&self) -> Vec<(String, Pairing)> {
        self.facts.pairings.filter(|pairing| pairing.is_pending(self.now()))
    }

    /// A stranger gets one code and the owners one notice. The stranger's words go nowhere.
    pub(crate) fn offer_pairing(&self, settings: &Settings, actor: &Actor) -> Vec<Change> {
        let (address, agent) = (&actor.sender, &actor.route.agent);
        let mut here = self.facts.pairings.filter(|pairing| pairing.expires > self.now());
        here.retain(|(_, other)| other.address.channel == address.channel && other.address.account == address.account);
        if here.iter().any(|(_, other)| other.address == *address && other.agent == *agent) {
            return Vec::new();
        }
        if here.iter().filter(|(_, other)| other.is_pending(self.now())).count() >= MAX_PENDING {
            tracing::info!(sender = %address, "ignored: too many pairing requests are pending");
            return Vec::new();
        }
        let mut changes = self.facts.pairings.remove_if(|pairing| pairing.expires <= self.now());
        let (code, language) = (crate::random_code(8), settings.language);
        let expires = self.now() + VALID_FOR;
        let pairing = Pairing {
            address: address.clone(),
            name: actor.name.clone(),
            agent: agent.clone(),
            expires,
            denied: false,
        };
        changes.push(self.facts.pairings.put(&code, pairing));
        let invitation = say!(
            language,
            "I don't know you yet. Give my owner this pairing code, valid for an hour: `{code}`",
            "Мы пока не знакомы. Передайте моему владельцу этот код, он действует час: `{code}`"
        );
        changes.push(self.parcel(actor.chat.clone(), None, DeliveryKind::Answer, invitation).into());
        let name = crate::words::escape(&actor.name);
        let notice = say!(
            language,
            "{name} (`{address}`) wants to talk to the agent {agent}. To allow it: `/approve {code}`, or \
             `llmagent pairing approve {code}`.",
            "{name} (`{address}`) хочет поговорить с агентом {agent}. Разрешить: `/approve {code}` или \
             `llmagent pairing approve {code}`."
        );
        for mut parcel in self.to_owners(settings, agent, DeliveryKind::Notice, &notice) {
            let label = say!(language, "Allow", "Разрешить");
            parcel.delivery.buttons = vec![Button { label, command: format!("/approve {code}") }];
            changes.push(parcel.into());
        }
        changes
    }

    /// None: no such code is pending.
    pub(crate) fn settle_pairing(&self, settings: &Settings, code: &str, yes: bool) -> Option<(Pairing, Vec<Change>)> {
        let code = code.trim().to_uppercase();
        let pairing = self.facts.pairings.get(&code).filter(|pairing| pairing.is_pending(self.now()))?;
        if !yes {
            let denied = Pairing { denied: true, expires: self.now() + DENIED_FOR, ..pairing.clone() };
            return Some((pairing, vec![self.facts.pairings.put(&code, denied)]));
        }
        let mut changes = Vec::from_iter(self.facts.pairings.remove(&code));
        changes.push(self.grant(&pairing.address, &pairing.agent));
        let welcome = say!(settings.language, "You are in. Write to me again.", "Доступ открыт. Напишите мне ещё раз.");
        changes.push(self.parcel(pairing.address.clone(), None, DeliveryKind::Notice, welcome).into());
        Some((pairing, changes))
    }

    pub(crate) fn grant(&self, address: &Address, agent: &str) -> Change {
        let grant = Grant { address: address.clone(), agent: agent.into(), granted: self.now() };
        self.facts.grants.put(&grant_key(address, agent), grant)
    }
}
