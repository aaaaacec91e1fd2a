//! Where a message comes from or goes to.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

pub const DEFAULT_ACCOUNT: &str = "default";
/// The channel of `llmagent chat` and `ask`. Each open terminal is one account of it.
pub const TERMINAL: &str = "cli";
pub const TERMINAL_PEER: &str = "local";
/// The channel of `llmagent-web`. The browsers share its default account, and each call of its API is one of its own.
pub const WEB: &str = "web";

/// `channel[/account]:peer[:topic:N]`
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Address {
    pub channel: String,
    pub account: Option<String>,
    pub peer: String,
    pub topic: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not an address; write channel[/account]:peer[:topic:N], such as telegram:1001")]
pub struct BadAddress(String);

impl Address {
    pub fn new(channel: &str, account: &str, peer: &str) -> Self {
        Self { channel: channel.into(), account: Some(account.into()), peer: peer.into(), topic: None }
    }

    /// Whichever `llmagent chat` is open.
    pub fn terminal() -> Self {
        Self::new(TERMINAL, DEFAULT_ACCOUNT, TERMINAL_PEER)
    }

    /// Whichever chat page of the console is open.
    pub fn console() -> Self {
        Self::new(WEB, DEFAULT_ACCOUNT, TERMINAL_PEER)
    }

    /// The default account of its channel, which every open terminal of that kind serves.
    pub fn at_any_terminal(&self) -> Self {
        Self::new(&self.channel, DEFAULT_ACCOUNT, &self.peer)
    }

    pub fn account(&self) -> &str {
        self.account.as_deref().unwrap_or(DEFAULT_ACCOUNT)
    }

    /// An owner is at it with no messenger between: on the command line, in the console, or through its API.
    pub fn is_terminal(&self) -> bool {
        self.channel == TERMINAL || self.is_web()
    }

    pub fn is_web(&self) -> bool {
        self.channel == WEB && self.peer == TERMINAL_PEER
    }

    pub fn is_api(&self) -> bool {
        self.is_web() && !self.is_console()
    }

    /// A person reads there, and no script.
    pub fn is_console(&self) -> bool {
        self.is_web() && self.account() == DEFAULT_ACCOUNT
    }

    /// Whether both name the same peer, through whichever account.
    pub fn same_peer(&self, other: &Self) -> bool {
        self.channel == other.channel && self.peer == other.peer
    }

    /// `channel:peer`: what identifies a person who is in no addressbook.
    pub fn identity(&self) -> String {
        format!("{}:{}", self.channel, self.peer)
    }
}

/// Whether `name` can be a channel, account, agent, space or plugin: it must fit in a bus subject and a file name.
pub fn is_name(name: &str) -> bool {
    (1..=64).contains(&name.len()) && name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-' || b == b'_')
}

impl FromStr for Address {
    type Err = BadAddress;

    fn from_str(text: &str) -> Result<Self, BadAddress> {
        let bad = || BadAddress(crate::text::shorten(text, 80));
        let (origin, rest) = text.split_once(':').ok_or_else(bad)?;
        let (channel, account) = origin.split_once('/').map_or((origin, None), |(c, a)| (c, Some(a.trim())));
        let (peer, topic) = rest.split_once(":topic:").map_or((rest, None), |(p, t)| (p, Some(t.trim())));
        let channel = channel.trim().to_lowercase();
        // No id has a blank, but a phone number is often typed with some.
        let number =
            crate::ids::phone(peer).filter(|_| peer.contains('+') && peer.trim().contains(char::is_whitespace));
        let peer = number.as_deref().unwrap_or(peer.trim());
        let is_id = |id: &str| (1..=256).contains(&id.len()) && !id.contains(char::is_whitespace);
        if !is_name(&channel) || !account.is_none_or(is_name) || !is_id(peer) || !topic.is_none_or(is_id) {
            return Err(bad());
        }
        Ok(Self { channel, account: account.map(str::to_lowercase), peer: peer.into(), topic: topic.map(Into::into) })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.channel)?;
        if let Some(account) = &self.account {
            write!(f, "/{account}")?;
        }
        write!(f, ":{}", self.peer)?;
        self.topic.iter().try_for_each(|topic| write!(f, ":topic:{topic}"))
    }
}

impl TryFrom<String> for Address {
    type Error = BadAddress;

    fn try_from(text: String) -> Result<Self, BadAddress> {
        text.parse()
    }
}

impl From<Address> for String {
    fn from(address: Address) -> Self {
        address.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_survives_a_round_trip() {
        for text in ["telegram:1001", "telegram/family:1003", "telegram/default:-100:topic:42", "cli:local"] {
            assert_eq!(text.parse::<Address>().unwrap().to_string(), text);
        }
    }

    #[test]
    fn case_and_blanks_are_forgiven_and_nonsense_is_not() {
        assert_eq!(" Telegram/Family: 7 ".parse::<Address>().unwrap(), Address::new("telegram", "family", "7"));
        assert_eq!("whatsapp:+7 900 123-45-67".parse::<Address>().unwrap().peer, "+79001234567");
        for text in ["", "anna", "telegram:", ":1", "tele.gram:1", "telegram/*:1", "telegram:1 2"] {
            assert!(text.parse::<Address>().is_err(), "{text}");
        }
    }
}
