//! Channels and their accounts.

use std::collections::BTreeMap;

use bus::{
    services::{self, Messenger},
    slices,
};
use domain::{
    Address, Language,
    address::DEFAULT_ACCOUNT,
    settings::{self, Group},
};

use super::Resolver;
use crate::{
    errors::within,
    file::{Account, Admission, Channel},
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

    fn channel(&mut self, name: &str, Channel { shared, mut accounts }: Channel<Account>) {
        let part = format!("channels.{name}");
        let messenger = self.messenger(name);
        let has_own_token =
            messenger.is_some_and(|it| self.facts.lines.contains_key(&format!("{part}.{}", it.token_key)));
        if accounts.is_empty() || has_own_token {
            accounts.entry(DEFAULT_ACCOUNT.into()).or_default();
        }
        let group_ids = messenger.map_or(services::NEGATIVE_IDS, |messenger| messenger.group_chats);
        let mut channel = settings::Channel { quota: shared.admission.quota.alone(), group_ids, ..Default::default() };
        let mut slice = slices::Channel {
            language: self.settings.language,
            languages: self.languages(name),
            owners: self.owner_ids(name),
            ..Default::default()
        };
        for (id, own) in &accounts {
            let key = format!("{part}.accounts.{id}");
            if own.admission.enabled == Some(false) {
                self.runs(&key, Some(false));
                continue;
            }
            let link = match self.lacking(name, id) {
                Some(cause) => Err(cause),
                None => messenger.map(|messenger| link(id, own, &shared, messenger)).transpose(),
            };
            match link {
                Ok(link) => {
                    if let Some((twin, _)) =
                        slice.accounts.iter().find(|(_, other)| link.as_ref().is_some_and(|l| l.token == other.token))
                    {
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
    fn lacking(&self, channel: &str, id: &str) -> Option<String> {
        let (shared, own) = (format!("channels.{channel}."), format!("channels.{channel}.accounts.{id}"));
        let inherits = |field: &str| {
            let only_default = self.messenger(channel).is_some_and(|messenger| messenger.token_key == field);
            let overridden = self.facts.lines.contains_key(&format!("{own}.{field}"));
            field != "accounts" && !overridden && (!only_default || id == DEFAULT_ACCOUNT)
        };
        let needed = |key: &str| {
            within(key, &own) || key.strip_prefix(&shared).and_then(|rest| rest.split('.').next()).is_some_and(inherits)
        };
        self.facts.gaps.iter().find(|gap| needed(&gap.key)).map(|gap| gap.cause.clone())
    }

    fn admission(&self, channel: &str, own: &Admission, shared: &Admission) -> settings::Account {
        let groups = own.groups.as_ref().or(shared.groups.as_ref()).into_iter().flatten().map(|(id, group)| {
            let group = Group {
                disabled: group.enabled == Some(false),
                require_mention: group.require_mention.unwrap_or(true),
                allow_from: group.allow_from.as_ref().map(|entries| self.senders(channel, entries)),
            };
            (id.trim().to_owned(), group)
        });
        settings::Account {
            dm_policy: own.dm_policy.or(shared.dm_policy).unwrap_or_default(),
            allow_from: self
                .senders(channel, own.allow_from.as_deref().or(shared.allow_from.as_deref()).unwrap_or_default()),
            groups: groups.collect(),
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
    let Messenger { token_key, api_root, .. } = *messenger;
    let token = own.token.as_ref().or(shared.token.as_ref().filter(|_| id == DEFAULT_ACCOUNT));
    Ok(slices::Account {
        token: token.ok_or_else(|| format!("`{token_key}` is not set"))?.0.clone(),
        api_root: own.api_root.as_ref().or(shared.api_root.as_ref()).map_or(api_root, |url| &url.0).into(),
        proxy: own.proxy.as_ref().or(shared.proxy.as_ref()).map(|proxy| proxy.0.clone()),
        streaming: own.streaming.or(shared.streaming).unwrap_or(true),
        group_id: own.group_id.or(shared.group_id),
    })
}
