//! The plugin's `config` block.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use domain::{Language, Secret, address::DEFAULT_ACCOUNT};
use serde::{Deserialize, Deserializer, de::Error};
use serde_json::Value;

const MAX_ACCOUNTS: usize = 20;

#[derive(Clone, Debug)]
pub(crate) struct Config {
    /// At least one. That of the block's own keys comes first.
    pub(crate) accounts: Vec<Account>,
}

/// One folder of one login.
#[derive(Clone, Debug)]
pub(crate) struct Account {
    pub(crate) name: String,
    /// There are others, so whatever speaks of this one has to name it.
    pub(crate) has_siblings: bool,
    pub(crate) imap: Server,
    pub(crate) smtp: Option<Smtp>,
    pub(crate) mailbox: String,
    /// Unset: IDLE, where the server has it.
    pub(crate) poll: Option<Duration>,
    pub(crate) notify: bool,
    pub(crate) instruction: Option<String>,
    pub(crate) to: Option<String>,
    pub(crate) agent: Option<String>,
    pub(crate) model: Option<String>,
    /// Unset: that of whoever reads the alert.
    pub(crate) language: Option<Language>,
}

#[derive(Clone, Debug)]
pub(crate) struct Server {
    pub(crate) host: String,
    pub(crate) port: u16,
    pub(crate) starttls: bool,
    pub(crate) user: String,
    pub(crate) password: Secret,
    pub(crate) ca_file: Option<PathBuf>,
}

#[derive(Clone, Debug)]
pub(crate) struct Smtp {
    pub(crate) server: Server,
    pub(crate) from: lettre::message::Mailbox,
}

impl Account {
    /// What a cursor belongs to.
    pub(crate) fn identity(&self) -> String {
        format!("{}@{}/{}", self.imap.user, self.imap.host, self.mailbox).to_lowercase()
    }

    /// Its name, where that tells anything.
    pub(crate) fn label(&self) -> Option<&str> {
        self.has_siblings.then_some(&self.name)
    }

    pub(crate) fn labelled(&self, text: &str) -> String {
        self.label().map_or_else(|| text.into(), |name| format!("{name}: {text}"))
    }
}

/// The block as it is written, and each entry of its `accounts`.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Block {
    host: Option<Text>,
    port: Option<Port>,
    user: Option<Text>,
    password: Option<Text>,
    starttls: Option<bool>,
    ca_file: Option<PathBuf>,
    smtp: Option<SmtpBlock>,
    #[serde(alias = "folder")]
    mailbox: Option<Text>,
    poll: Option<Interval>,
    notify: Option<bool>,
    #[serde(alias = "prompt", alias = "instructions")]
    instruction: Option<String>,
    to: Option<String>,
    agent: Option<String>,
    model: Option<String>,
    language: Option<Language>,
    accounts: BTreeMap<String, Block>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct SmtpBlock {
    host: Text,
    port: Option<Port>,
    starttls: Option<bool>,
    user: Option<Text>,
    password: Option<Text>,
    from: Option<String>,
}

impl<'de> Deserialize<'de> for Config {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Block::deserialize(deserializer)?.into_config().map_err(D::Error::custom)
    }
}

impl Block {
    /// The errors are worded as serde's, which is how they reach the owner whole.
    fn into_config(mut self) -> Result<Config, String> {
        let named = std::mem::take(&mut self.accounts);
        let has_own = named.is_empty() || (self.host.is_some() && self.user.is_some());
        let mut accounts = Vec::<Account>::new();
        for (name, block) in named {
            let name = name.to_lowercase();
            if !domain::address::is_name(&name) || !block.accounts.is_empty() {
                return Err("wrong value, expected `accounts` by names of Latin letters, digits, - and _".into());
            }
            let account = block.over(&self).into_account(&name).map_err(|why| format!("{why} in `accounts.{name}`"))?;
            if let Some(twin) = accounts.iter().find(|it| it.name == name || it.identity() == account.identity()) {
                return Err(format!("wrong value, expected `accounts.{name}` to differ from `{}`", twin.name));
            }
            accounts.push(account);
        }
        if has_own {
            let own = self.into_account(DEFAULT_ACCOUNT)?;
            if accounts.iter().all(|named| named.name != own.name && named.identity() != own.identity()) {
                accounts.insert(0, own);
            }
        }
        if accounts.len() > MAX_ACCOUNTS {
            return Err(format!("wrong value, expected at most {MAX_ACCOUNTS} accounts"));
        }
        let has_siblings = accounts.len() > 1;
        accounts.iter_mut().for_each(|account| account.has_siblings = has_siblings);
        Ok(Config { accounts })
    }

    /// Takes from `shared` what it lacks. A password never passes to another server or user.
    fn over(self, shared: &Self) -> Self {
        let differs = |own: &Option<Text>, shared: &Option<Text>| own.is_some() && shared.is_some() && own != shared;
        let mut shared = shared.clone();
        if differs(&self.host, &shared.host) {
            (shared.port, shared.starttls, shared.ca_file, shared.smtp) = (None, None, None, None);
            (shared.user, shared.password) = (None, None);
        } else if differs(&self.user, &shared.user) {
            shared.password = None;
            shared.smtp = shared.smtp.map(|smtp| SmtpBlock { user: None, password: None, from: None, ..smtp });
        }
        Self {
            host: self.host.or(shared.host),
            port: self.port.or(shared.port),
            user: self.user.or(shared.user),
            password: self.password.or(shared.password),
            starttls: self.starttls.or(shared.starttls),
            ca_file: self.ca_file.or(shared.ca_file),
            smtp: self.smtp.or(shared.smtp),
            mailbox: self.mailbox.or(shared.mailbox),
            poll: self.poll.or(shared.poll),
            notify: self.notify.or(shared.notify),
            instruction: self.instruction.or(shared.instruction),
            to: self.to.or(shared.to),
            agent: self.agent.or(shared.agent),
            model: self.model.or(shared.model),
            language: self.language.or(shared.language),
            accounts: BTreeMap::new(),
        }
    }

    fn into_account(self, name: &str) -> Result<Account, String> {
        let required = |key: &str, value: Option<Text>| value.ok_or_else(|| format!("missing field `{key}`"));
        let starttls = self.starttls.unwrap_or(false);
        let imap = Server {
            host: required("host", self.host)?.word(),
            port: self.port.map_or(if starttls { 143 } else { 993 }, |port| port.0),
            starttls,
            user: required("user", self.user)?.word(),
            password: Secret::new(required("password", self.password)?.0),
            ca_file: self.ca_file,
        };
        Ok(Account {
            name: name.into(),
            has_siblings: false,
            smtp: self.smtp.map(|smtp| smtp.beside(&imap)).transpose()?,
            imap,
            mailbox: self.mailbox.map_or_else(|| "INBOX".into(), |name| name.0),
            poll: self.poll.map(|poll| poll.0),
            notify: self.notify.unwrap_or(true),
            instruction: self.instruction,
            to: self.to,
            agent: self.agent,
            model: self.model,
            language: self.language,
        })
    }
}

impl SmtpBlock {
    fn beside(self, imap: &Server) -> Result<Smtp, String> {
        let starttls = self.starttls.unwrap_or(match self.port {
            Some(Port(25 | 587)) => true,
            Some(Port(465)) | None => false,
            Some(_) => imap.starttls,
        });
        let server = Server {
            host: self.host.word(),
            port: self.port.map_or(if starttls { 587 } else { 465 }, |port| port.0),
            starttls,
            user: self.user.map_or_else(|| imap.user.clone(), Text::word),
            password: self.password.map_or_else(|| imap.password.clone(), |password| Secret::new(password.0)),
            ca_file: imap.ca_file.clone(),
        };
        let login = [&imap.user, &server.user].into_iter().find(|user| user.contains('@')).cloned();
        let by_host = || format!("{}@{}", server.user, server.host.trim_start_matches("smtp."));
        let from = self.from.or(login).unwrap_or_else(by_host).trim().parse();
        Ok(Smtp { from: from.map_err(|_| "wrong value, expected `smtp.from` like Me <me@example.org>")?, server })
    }
}

/// YAML reads a user of digits as a number, and a `${PORT}` as a string.
#[derive(Clone, PartialEq)]
struct Text(String);

impl Text {
    fn word(self) -> String {
        self.0.trim().into()
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::String(text) => Ok(Self(text)),
            Value::Number(number) => Ok(Self(number.to_string())),
            _ => Err(D::Error::custom("wrong type, expected text")),
        }
    }
}

#[derive(Clone, Copy)]
struct Port(u16);

impl<'de> Deserialize<'de> for Port {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let port = Text::deserialize(deserializer)?.word().parse();
        port.map(Self).map_err(|_| D::Error::custom("wrong value, expected a port, such as 993"))
    }
}

#[derive(Clone, Copy)]
struct Interval(Duration);

impl<'de> Deserialize<'de> for Interval {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let length = humantime::parse_duration(&Text::deserialize(deserializer)?.word().to_lowercase()).ok();
        let length = length.filter(|length| (1..=86_400).contains(&length.as_secs()));
        length.map(Self).ok_or_else(|| D::Error::custom("wrong value, expected an interval from 1s to 24h, such as 5m"))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(accounts: Value) -> Result<Vec<Account>, String> {
        let block = json!({
            "host": "imap.example.org", "user": "me@example.org", "password": 1234, "instruction": "Bills",
            "smtp": {"host": "smtp.example.org", "port": "587"}, "accounts": accounts,
        });
        service::read_config::<Config>(&block).map(|config| config.accounts)
    }

    #[test]
    fn an_account_shares_the_blocks_keys_and_sending_uses_its_login() {
        let work = json!({"host": "mx.example.com", "user": "w", "password": "p"});
        let [own, lists, work] = &read(json!({"Lists": {"mailbox": "Lists"}, "work": work})).unwrap()[..] else {
            panic!("not three accounts")
        };
        assert_eq!([own, lists, work].map(|it| it.label().unwrap()), ["default", "lists", "work"]);
        assert_eq!(lists.identity(), "me@example.org@imap.example.org/lists");
        let Smtp { server, from } = own.smtp.as_ref().unwrap();
        assert_eq!((server.starttls, server.password.expose(), &*from.to_string()), (true, "1234", "me@example.org"));
        assert_eq!((work.smtp.is_none(), work.instruction.as_deref()), (true, Some("Bills")));
    }

    #[test]
    fn a_password_passes_to_no_other_server_or_user() {
        for account in [json!({"host": "mx.example.com", "user": "me@example.org"}), json!({"user": "anna"})] {
            assert!(read(json!({"a": account})).unwrap_err().ends_with("missing field `password` in `accounts.a`"));
        }
    }

    #[test]
    fn no_folder_is_watched_twice() {
        assert_eq!(read(json!({"home": {}})).unwrap().iter().map(|it| &it.name).collect::<Vec<_>>(), ["home"]);
        assert!(read(json!({"a": {}, "b": {}})).unwrap_err().contains("`accounts.b` to differ from `a`"));
    }
}
