//! Channels and their accounts.

use bus::{
    names::{TELEGRAM, VK},
    slices,
};
use domain::{
    Address,
    address::DEFAULT_ACCOUNT,
    settings::{self, Group},
};

use super::Resolver;
use crate::{
    errors::within,
    file::{
        Admission, Channel, File, Link, Telegram, Vk,
        values::{Key, Url},
    },
};

/// An account of any channel, as written.
#[derive(Clone, Default)]
pub(crate) struct Account {
    token: Option<Key>,
    group_id: Option<u64>,
    api_root: Option<Url>,
    link: Link,
    pub(super) admission: Admission,
}

impl Account {
    /// The API root and the proxy, if it names either.
    pub(crate) fn route(&self) -> Option<serde_json::Value> {
        let route = (self.api_root.as_ref().map(|url| &url.0), self.link.proxy.as_ref().map(|proxy| &proxy.0));
        (route != (None, None)).then(|| serde_json::json!(route))
    }
}

pub(crate) fn listed(file: &File) -> Vec<(String, Channel<Account>)> {
    fn common<A: Clone + Default>(given: &Channel<A>, convert: fn(A) -> Account) -> Channel<Account> {
        let accounts = given.accounts.iter().map(|(name, account)| (name.clone(), convert(account.clone()))).collect();
        Channel { shared: convert(given.shared.clone()), accounts }
    }
    let bot = |Telegram { bot_token: token, api_root, link, admission }| Account {
        token,
        group_id: None,
        api_root,
        link,
        admission,
    };
    let community =
        |Vk { token, group_id, api_root, link, admission }| Account { token, group_id, api_root, link, admission };
    let plugin = |admission| Account { admission, ..Account::default() };
    let telegram = file.channels.telegram.iter().map(|given| (TELEGRAM.into(), common(given, bot)));
    let vk = file.channels.vk.iter().map(|given| (VK.into(), common(given, community)));
    telegram
        .chain(vk)
        .chain(file.channels.plugins.iter().map(|(name, given)| (name.clone(), common(given, plugin))))
        .collect()
}

/// The key of a messenger's token, and the usual root of its API.
fn messenger(channel: &str) -> Option<(&'static str, &'static str)> {
    match channel {
        TELEGRAM => Some(("botToken", "https://api.telegram.org")),
        VK => Some(("token", "https://api.vk.ru")),
        _ => None,
    }
}

impl Resolver<'_> {
    pub(super) fn channels(&mut self) {
        for (name, given) in listed(self.file) {
            let part = format!("channels.{name}");
            if messenger(&name).is_none() && bus::names::BUILT_IN.contains(&name.as_str()) {
                self.wrong(&part, "this name belongs to a built-in service, which takes no channel settings");
            } else if given.shared.admission.enabled == Some(false) {
                self.runs(&part, Some(false));
            } else {
                self.channel(&name, given);
            }
        }
    }

    fn channel(&mut self, name: &str, Channel { shared, mut accounts }: Channel<Account>) {
        let part = format!("channels.{name}");
        let has_own_token =
            messenger(name).is_some_and(|(key, _)| self.facts.lines.contains_key(&format!("{part}.{key}")));
        if accounts.is_empty() || has_own_token {
            accounts.entry(DEFAULT_ACCOUNT.into()).or_default();
        }
        let mut channel = settings::Channel { quota: shared.admission.quota.alone(), ..Default::default() };
        let mut slice =
            slices::Channel { language: self.settings.language, owners: self.owner_ids(name), ..Default::default() };
        for (id, own) in &accounts {
            let key = format!("{part}.accounts.{id}");
            if own.admission.enabled == Some(false) {
                self.runs(&key, Some(false));
                continue;
            }
            let link = match self.lacking(name, id) {
                Some(cause) => Err(cause),
                None => messenger(name).map(|usual| link(id, own, &shared, usual)).transpose(),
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
        if messenger(name).is_some() && slice.accounts.len() + slice.disabled.len() > 0 {
            self.service(name, &slice);
        }
    }

    /// A value that the account needs and lacks: one of its own, or one that it would inherit.
    fn lacking(&self, channel: &str, id: &str) -> Option<String> {
        let (shared, own) = (format!("channels.{channel}."), format!("channels.{channel}.accounts.{id}"));
        let inherits = |field: &str| {
            let only_default = messenger(channel).is_some_and(|(token, _)| token == field);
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

    fn owner_ids(&self, channel: &str) -> Vec<String> {
        let addresses = self.settings.owners.iter().flat_map(|owner| match self.settings.contact(owner) {
            Some(contact) => contact.addresses.clone(),
            None => owner.parse::<Address>().into_iter().collect(),
        });
        addresses.filter(|address| address.channel == channel).map(|address| address.peer).collect()
    }
}

fn link(id: &str, own: &Account, shared: &Account, (token_key, root): (&str, &str)) -> Result<slices::Account, String> {
    let token = own.token.as_ref().or(shared.token.as_ref().filter(|_| id == DEFAULT_ACCOUNT));
    Ok(slices::Account {
        token: token.ok_or_else(|| format!("`{token_key}` is not set"))?.0.clone(),
        api_root: own.api_root.as_ref().or(shared.api_root.as_ref()).map_or(root, |url| &url.0).into(),
        proxy: own.link.proxy.as_ref().or(shared.link.proxy.as_ref()).map(|proxy| proxy.0.clone()),
        streaming: own.link.streaming.or(shared.link.streaming).unwrap_or(true),
        group_id: own.group_id.or(shared.group_id),
    })
}
