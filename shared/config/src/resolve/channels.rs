//! Channels and their accounts.

use std::collections::BTreeMap;

use bus::{
    services::{self, Messenger},
    slices,
};
use domain::{
    Address, Language,
    address::DEFAULT_ACCOUNT,
    ids::Ids,
    settings::{self, DmPolicy, Group},
};

use super::Resolver;
use crate::{
    Gap,
    errors::{shown, within},
    file::{Account, Admission, Channel, values::Key},
};

impl Resolver<'_> {
    pub(super) fn channels(&mut self) {
        for (name, given) in &self.file.channels.0 {
            let part = format!("channels.{name}");
            if services::built_in(name).is_some_and(services::Service::is_reserved) {
                self.wrong(&part, "this name belongs to a built-in service, which takes no channel settings");
            } else if given.shared.admission.enabled == Some(false) {
                self.runs(&part, Some(false));
            } else {
                self.channel(name, given.clone());
            }
        }
    }

    /// None for a plugin, also for one that has a built-in messenger's name.
    fn messenger(&self, channel: &str) -> Option<&'static Messenger> {
        services::row(channel).as_messenger().filter(|_| !self.file.plugins.contains_key(channel))
    }

    pub(super) fn ids(&self, channel: &str) -> Ids {
        self.messenger(channel).map(|messenger| messenger.ids).unwrap_or_default()
    }

    /// With its peer as the messenger writes it.
    pub(super) fn spelled(&self, address: Address) -> Address {
        Address { peer: self.ids(&address.channel).spell(&address.peer), ..address }
    }

    fn token_key(&self, channel: &str) -> Option<&'static str> {
        Some(self.messenger(channel)?.token.as_ref()?.key)
    }

    fn channel(&mut self, name: &str, Channel { shared, mut accounts }: Channel<Account>) {
        let part = format!("channels.{name}");
        let messenger = self.messenger(name);
        let has_own_token =
            self.token_key(name).is_some_and(|key| self.facts.lines.contains_key(&format!("{part}.{key}")));
        if accounts.is_empty() || has_own_token {
            accounts.entry(DEFAULT_ACCOUNT.into()).or_default();
        }
        let ids = self.ids(name);
        let mut channel = settings::Channel { quota: shared.admission.quota.alone(), ids, ..Default::default() };
        let mut slice = slices::Channel {
            language: self.settings.language,
            languages: self.languages(name),
            owners: self.owner_ids(name),
            ..Default::default()
        };
        self.check_senders(name, &part, &shared.admission);
        for (id, own) in &accounts {
            let key = format!("{part}.accounts.{id}");
            self.check_senders(name, &key, &own.admission);
            if own.admission.enabled == Some(false) {
                self.runs(&key, Some(false));
                continue;
            }
            if let Some(gap) = self.lacking(name, id) {
                self.warn_of_gap(&key, &gap, &format!("the account {name}/{id}"));
                slice.disabled.insert(id.clone(), gap.cause);
                continue;
            }
            match messenger.map(|messenger| link(id, own, &shared, messenger)).transpose() {
                Ok(link) => {
                    let is_twin = |other: &slices::Account| {
                        link.as_ref().is_some_and(|link| link.device.is_none() && link.token == other.token)
                    };
                    if let Some((twin, _)) = slice.accounts.iter().find(|(_, other)| is_twin(other)) {
                        self.wrong(&key, format!("it has the same token as the account {twin}; each needs its own"));
                    }
                    slice.accounts.extend(link.map(|link| (id.clone(), link)));
                    channel.accounts.insert(id.clone(), self.admission(name, &own.admission, &shared.admission));
                }
                Err(cause) => {
                    self.warn(&key, format!("{cause}, so the account {name}/{id} is off"));
                    slice.disabled.insert(id.clone(), cause);
                }
            }
        }
        self.settings.channels.insert(name.into(), channel);
        if messenger.is_some() && slice.accounts.len() + slice.disabled.len() > 0 {
            self.service(name, &slice);
        }
    }

    /// A value that the account needs and lacks: one of its own, or one that it would inherit.
    fn lacking(&self, channel: &str, id: &str) -> Option<Gap> {
        let shared = format!("channels.{channel}.");
        let own = format!("channels.{channel}.accounts.{id}");
        let inherits = |field: &str| {
            let only_default = self.token_key(channel) == Some(field) || field == "appToken";
            let overridden = self.facts.lines.contains_key(&format!("{own}.{field}"));
            field != "accounts" && !overridden && (!only_default || id == DEFAULT_ACCOUNT)
        };
        let needed = |key: &str| {
            within(key, &own) || key.strip_prefix(&shared).and_then(|rest| rest.split('.').next()).is_some_and(inherits)
        };
        self.facts.gaps.iter().find(|gap| needed(&gap.key)).cloned()
    }

    fn check_senders(&mut self, channel: &str, key: &str, given: &Admission) {
        let ids = self.ids(channel);
        let in_groups =
            given.groups.iter().flatten().map(|(id, group)| (format!("{key}.groups.{id}"), &group.allow_from));
        for (key, entries) in in_groups.chain([(key.into(), &given.allow_from)]) {
            for (index, entry) in entries.iter().flatten().enumerate() {
                let is_id = |id: &String| id == "*" || ids.is_sender(id);
                let key = format!("{key}.allowFrom.{index}");
                if !self.senders(channel, std::slice::from_ref(entry)).iter().any(is_id)
                    && self.facts.gap_in(&key).is_none()
                {
                    let id = ids.about_senders();
                    let remedy = format!("write {id}, which /whoami shows, or a contact who has a {channel} address");
                    let entry = entry.strip_prefix('@').map_or(shown(entry), |name| format!("@{}", shown(name)));
                    self.warn(&key, format!("`{entry}` in allowFrom matches no sender; {remedy}"));
                }
            }
        }
    }

    fn admission(&self, channel: &str, own: &Admission, shared: &Admission) -> settings::Account {
        let groups = own.groups.as_ref().or(shared.groups.as_ref()).into_iter().flatten().map(|(id, group)| {
            let group = Group {
                disabled: group.enabled == Some(false),
                require_mention: group.require_mention.unwrap_or(true),
                allow_from: group.allow_from.as_ref().map(|entries| self.senders(channel, entries)),
            };
            (self.ids(channel).spell(id), group)
        });
        // Whoever writes to a person's own number must not get a pairing code for an answer.
        let usual = self.messenger(channel).filter(|it| it.is_device()).map(|_| DmPolicy::Allowlist);
        settings::Account {
            dm_policy: own.dm_policy.or(shared.dm_policy).or(usual).unwrap_or_default(),
            allow_from: self
                .senders(channel, own.allow_from.as_deref().or(shared.allow_from.as_deref()).unwrap_or_default()),
            groups: groups.collect(),
            history_limit: own.history_limit.or(shared.history_limit).unwrap_or(0),
            quota: own.quota.alone(),
        }
    }

    fn languages(&self, channel: &str) -> BTreeMap<String, Language> {
        let contacts =
            self.settings.contacts.iter().filter_map(|contact| Some((&contact.addresses, contact.language?)));
        let addresses = contacts.flat_map(|(addresses, language)| addresses.iter().map(move |own| (own, language)));
        addresses
            .filter(|(own, _)| own.channel == channel)
            .map(|(own, language)| (own.peer.clone(), language))
            .collect()
    }

    fn owner_ids(&self, channel: &str) -> Vec<String> {
        let addresses = self.settings.owners.iter().flat_map(|owner| match self.settings.contact(owner) {
            Some(contact) => contact.addresses.clone(),
            None => owner.parse::<Address>().into_iter().collect(),
        });
        addresses.filter(|address| address.channel == channel).map(|address| address.peer).collect()
    }
}

fn link(id: &str, own: &Account, shared: &Account, messenger: &Messenger) -> Result<slices::Account, String> {
    let account = slices::Account {
        proxy: own.proxy.as_ref().or(shared.proxy.as_ref()).map(|proxy| proxy.0.clone()),
        // On a phone, every edit and every deleted preview leaves a mark.
        streaming: own.streaming.or(shared.streaming).unwrap_or(!messenger.is_device()),
        group_id: own.group_id.or(shared.group_id),
        ..Default::default()
    };
    let Some(token) = &messenger.token else { return Ok(slices::Account { device: Some(id.into()), ..account }) };
    let secret = |name: &str, own: &Option<Key>, shared: &Option<Key>| {
        let given = own.as_ref().or(shared.as_ref().filter(|_| id == DEFAULT_ACCOUNT));
        given.map(|key| key.0.clone()).ok_or_else(|| format!("`{name}` is not set"))
    };
    let app_token = messenger.own_key.filter(|key| *key == "appToken");
    Ok(slices::Account {
        token: secret(token.key, &own.token, &shared.token)?,
        app_token: app_token.map(|key| secret(key, &own.app_token, &shared.app_token)).transpose()?,
        api_root: own.api_root.as_ref().or(shared.api_root.as_ref()).map_or(token.api_root, |url| &url.0).into(),
        ..account
    })
}
