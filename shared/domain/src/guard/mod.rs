//! The guard: while outside text is in the context, what sends or lasts needs a destination that the model did not make up.
//!
//! Everything here is a pure function. The engine's tool runner supplies the facts, and acts on the verdict.

mod action;
pub mod links;
#[cfg(test)]
mod tests;
mod words;

use serde::{Deserialize, Serialize};
use url::Url;

pub use self::action::{Action, Destination, Sends, read_address, web_address};
use crate::network::{HostPattern, parse_host};

/// Each is a small choice, and so could carry a few bits.
pub const MAX_WORDED_IN_A_TURN: usize = 8;

/// What the config says.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rules {
    pub is_off: bool,
    pub trusted: Vec<Destination>,
}

pub struct Facts<'a> {
    pub trusted: &'a [Destination],
    /// Those that an owner has said yes to in this conversation.
    pub approved: &'a [Destination],
    /// The words of whoever asked, in this turn.
    pub request: &'a str,
    /// Whether a URL stands in a person's message or in what was read. See [`links`].
    pub is_quoted: &'a dyn Fn(&Url) -> bool,
    /// How often this turn has sent something made of the request's words.
    pub worded: usize,
}

/// Why an action went ahead, or did not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    Trusted,
    ApprovedEarlier,
    Quoted,
    OwnWords,
    Named,
    Approved,
    Denied,
    /// Nobody was there to ask.
    Unattended,
    #[serde(other)]
    Other,
}

/// For `why`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    /// A destination, or the file or job that was to change.
    pub about: String,
    pub reason: Reason,
}

/// For a context with outside text in it. None: an owner must be asked.
pub fn judge(action: &Action, facts: &Facts<'_>) -> Option<Reason> {
    let by_destination = |destination: &Destination| {
        let lists = [(facts.trusted, Reason::Trusted), (facts.approved, Reason::ApprovedEarlier)];
        lists.into_iter().find(|(list, _)| list.iter().any(|it| it.covers(destination))).map(|(_, reason)| reason)
    };
    action.destination().as_ref().and_then(by_destination).or_else(|| match action {
        Action::Open { url } if (facts.is_quoted)(url) => Some(Reason::Quoted),
        Action::Open { url } => {
            (facts.worded < MAX_WORDED_IN_A_TURN && words::make_up_url(facts.request, url)).then_some(Reason::OwnWords)
        }
        Action::Enter { text: Some(text), site, .. } => {
            // The request may hold private words that are meant for one site only.
            let is_named = words::hold(facts.request, &site.to_string());
            (is_named && facts.worded < MAX_WORDED_IN_A_TURN && words::hold_as_typed(facts.request, text))
                .then_some(Reason::OwnWords)
        }
        Action::Message { names, .. } => {
            names.iter().any(|name| words::name(facts.request, name)).then_some(Reason::Named)
        }
        Action::Order { added, removed, .. } => (removed.is_empty()
            && added.iter().all(|line| words::hold(facts.request, line)))
        .then_some(Reason::OwnWords),
        Action::Enter { text: None, .. } | Action::Use { .. } => None,
    })
}

impl Destination {
    /// A host covers its subdomains, and with no port every port.
    pub fn covers(&self, other: &Self) -> bool {
        let (Self::Host(pattern), Self::Host(host)) = (self, other) else { return self == other };
        let url = web_address(host);
        let place = url.as_ref().and_then(|url| parse_host(url.host_str()?).zip(url.port_or_known_default()));
        HostPattern::parse(pattern).zip(place).is_some_and(|(pattern, (host, port))| pattern.matches(&host, port))
    }
}
