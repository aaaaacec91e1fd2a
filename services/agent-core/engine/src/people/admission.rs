//! Who may talk: the config's lists, and the strangers whom an owner has let in.

use chrono::TimeDelta;
use domain::{
    Address, Settings, Time,
    admin::replies::Grant,
    inbound::Inbound,
    settings::{DmPolicy, Group},
};
use serde::{Deserialize, Serialize};

use super::{People, guests::plain_name};
use crate::{
    ids::random_code,
    records::{Actor, Change},
};

const CODE_VALID_FOR: TimeDelta = TimeDelta::hours(1);
const DENIED_FOR: TimeDelta = TimeDelta::days(1);
/// Per account.
const MAX_PENDING: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Admission {
    Admitted,
    MayPair,
    /// An admitted member of a group talks to the others.
    NotAddressed,
    /// With the reason, for the log.
    Ignored(&'static str),
}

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

impl Pairing {
    fn is_pending(&self, now: Time) -> bool {
        !self.denied && self.expires > now
    }
}

impl People {
    pub(crate) fn admission_of_message(&self, settings: &Settings, actor: &Actor, message: &Inbound) -> Admission {
        // Once journalled, such an address could not be read back.
        if [&actor.chat, &actor.sender].iter().any(|own| own.to_string().parse::<Address>().is_err()) {
            return Admission::Ignored("an id is empty, has a blank or is over 256 bytes");
        }
        let needs_mention = actor.group && self.group_rules(settings, &actor.chat).is_some_and(|it| it.require_mention);
        match self.admission(settings, actor) {
            Admission::Admitted if needs_mention && !message.mentioned => Admission::NotAddressed,
            other => other,
        }
    }

    pub(crate) fn is_admitted(&self, settings: &Settings, actor: &Actor) -> bool {
        self.admission(settings, actor) == Admission::Admitted
    }

    /// Whether work that was taken on earlier may go on. An owner's ends only with the group that it was asked for in.
    pub(crate) fn may_go_on(&self, settings: &Settings, actor: &Actor) -> bool {
        let group = actor.wake.as_ref().map_or(actor.group && !actor.unattended, |wake| wake.made_in_group);
        (actor.is_owner(settings) && !group) || self.is_admitted(settings, &Actor { group, ..actor.clone() })
    }

    fn admission(&self, settings: &Settings, actor: &Actor) -> Admission {
        if actor.sender.is_terminal() {
            return Admission::Admitted;
        }
        let Some(account) = settings.account(&actor.chat) else {
            return Admission::Ignored("the account is not in the config");
        };
        let listed = |ids: &[String]| ids.iter().any(|id| id == "*" || *id == actor.sender.peer);
        if actor.group {
            return match self.group_rules(settings, &actor.chat) {
                None => Admission::Ignored("the group is not in `groups`"),
                Some(group) if listed(group.allow_from.as_ref().unwrap_or(&account.allow_from)) => Admission::Admitted,
                Some(_) => Admission::Ignored("the sender is not in `allowFrom`"),
            };
        }
        match account.dm_policy {
            DmPolicy::Disabled => Admission::Ignored("`dmPolicy` is disabled"),
            DmPolicy::Open => Admission::Admitted,
            _ if listed(&account.allow_from) => Admission::Admitted,
            DmPolicy::Allowlist => Admission::Ignored("the sender is not in `allowFrom`"),
            DmPolicy::Pairing if self.grants.has(&grant_key(&actor.sender, &actor.route.agent)) => Admission::Admitted,
            DmPolicy::Pairing => Admission::MayPair,
        }
    }

    fn group_rules<'a>(&self, settings: &'a Settings, chat: &Address) -> Option<&'a Group> {
        let groups = &settings.account(chat)?.groups;
        let (configured, around) = (self.as_configured(settings, chat), self.surroundings(chat));
        let mut ids = [&*chat.peer, &configured.peer].into_iter().chain(around.ids()).chain(["*"]);
        let rules = ids.find_map(|id| groups.get(id));
        rules.filter(|group| !group.disabled)
    }

    /// A group keeps its rules, its bindings and its history when the messenger gives it a new id.
    pub(super) fn as_configured(&self, settings: &Settings, chat: &Address) -> Address {
        let listed = settings.account(chat).is_some_and(|account| account.groups.contains_key(&chat.peer));
        let former = self.former_ids.get(&chat.identity()).filter(|_| !listed);
        Address { peer: former.unwrap_or_else(|| chat.peer.clone()), ..chat.clone() }
    }

    pub(crate) fn note_new_group_id(&self, settings: &Settings, channel: &str, message: &Inbound) -> Option<Change> {
        let former = Address::new(channel, &message.account, message.migrated_from.as_ref()?);
        self.group_rules(settings, &former)?;
        tracing::info!(%former, now = message.chat.id, "a group has a new id");
        Some(self.former_ids.put(&format!("{channel}:{}", message.chat.id), former.peer))
    }

    /// Returns the stranger's code. None: they have had one, or too many are pending.
    pub(crate) fn begin_pairing(&self, stranger: &Actor) -> Option<(String, Vec<Change>)> {
        let now = self.env.now();
        let address = &stranger.sender;
        let same_account = |other: &Address| other.channel == address.channel && other.account == address.account;
        let here = self.pairings.filter(|other| other.expires > now && same_account(&other.address));
        if here.iter().any(|(_, other)| other.address == *address && other.agent == stranger.route.agent) {
            return None;
        }
        if here.iter().filter(|(_, other)| other.is_pending(now)).count() >= MAX_PENDING {
            tracing::info!(sender = %address, "ignored: too many pairing requests are pending");
            return None;
        }
        let pairing = Pairing {
            address: address.clone(),
            name: stranger.name.clone(),
            agent: stranger.route.agent.clone(),
            expires: now + CODE_VALID_FOR,
            denied: false,
        };
        let code = random_code(8);
        let mut changes = self.pairings.remove_if(|pairing| pairing.expires <= now);
        changes.push(self.pairings.put(&code, pairing));
        Some((code, changes))
    }

    /// None: no such code is pending.
    pub(crate) fn settle_pairing(&self, code: &str, yes: bool) -> Option<(Pairing, Vec<Change>)> {
        let pairing = self.pairings.get(code).filter(|pairing| pairing.is_pending(self.env.now()))?;
        let changes = if yes {
            self.pairings
                .remove(code)
                .into_iter()
                .chain([self.grant(&pairing.address, &pairing.agent, &pairing.name)])
                .collect()
        } else {
            let denied = Pairing { denied: true, expires: self.env.now() + DENIED_FOR, ..pairing.clone() };
            vec![self.pairings.put(code, denied)]
        };
        Some((pairing, changes))
    }

    /// With their codes.
    pub(crate) fn pending_pairings(&self) -> Vec<(String, Pairing)> {
        self.pairings.filter(|pairing| pairing.is_pending(self.env.now()))
    }

    pub(crate) fn grant(&self, address: &Address, agent: &str, name: &str) -> Change {
        let grant =
            Grant { address: address.clone(), agent: agent.into(), granted: self.env.now(), name: plain_name(name) };
        self.grants.put(&grant_key(address, agent), grant)
    }

    pub(crate) fn grants(&self) -> Vec<Grant> {
        self.grants.filter(|_| true).into_iter().map(|(_, grant)| grant).collect()
    }

    /// One change for each grant. With no agent named, it takes all of the sender's.
    pub(crate) fn revoke(&self, address: &Address, agent: Option<&str>) -> Vec<Change> {
        let meant = |own: &str| agent.is_none_or(|agent| agent.eq_ignore_ascii_case(own));
        self.grants.remove_if(|grant| grant.address.same_peer(address) && meant(&grant.agent))
    }
}

fn grant_key(sender: &Address, agent: &str) -> String {
    format!("{agent}/{}", sender.identity())
}
