//! What the guard judges: where a call would send something, or what it would make last.

use std::{collections::BTreeSet, fmt};

use serde::{Deserialize, Serialize};
use url::Url;

use crate::{Phrase, phrase};

/// A question must be judged on a phone. What is longer is shown by its two ends, with its size.
const SHOWN_BYTES: usize = 600;

/// What a tool declares.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Sends {
    /// Its arguments stay on this machine, or in the owner's own accounts.
    Nowhere,
    /// To this host, whatever the arguments.
    Host(String),
    /// To the URL in the argument of this name.
    Url(String),
    /// To the person in the argument of this name.
    Person(String),
    /// To the MCP server of this name.
    Server(String),
    /// The tool tells for each call, by [`ToolCall::must_clear`](crate::tool::ToolCall::must_clear).
    Reported,
    #[default]
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Action {
    Open {
        url: Url,
    },
    /// Typing, uploading or logging in. `text` is set for typing.
    Enter {
        site: Destination,
        what: String,
        text: Option<String>,
    },
    /// `names` are all that `to` is called.
    Message {
        to: String,
        names: Vec<String>,
        text: String,
    },
    /// A change of a prompt file, a skill or a job's prompt, by lines.
    Order {
        of: String,
        added: Vec<String>,
        removed: Vec<String>,
    },
    /// A tool or a program, with all that it is given.
    Use {
        of: Destination,
        with: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Destination {
    /// With its port, unless that is the scheme's own.
    Host(String),
    Person(String),
    Server(String),
    Plugin(String),
    /// Something that can send anywhere, and that no config can trust.
    Anywhere(String),
}

pub fn web_address(text: &str) -> Option<Url> {
    read_address(text).ok()
}

/// A bare name is taken for https. `web_fetch` reads with this too, so it opens the very URL that was judged.
pub fn read_address(text: &str) -> Result<Url, url::ParseError> {
    let text = text.trim();
    Url::parse(&if text.contains("://") { text.into() } else { format!("https://{text}") })
}

impl Destination {
    pub fn of(url: &Url) -> Self {
        let host = url.host_str().unwrap_or_default();
        Self::Host(url.port().map_or(host.into(), |port| format!("{host}:{port}")))
    }

    /// Whether the config can list it, and no other with it.
    pub fn can_be_trusted(&self) -> bool {
        match self {
            // A bare ending such as `com` would cover all that is under it.
            Self::Host(host) => !host.contains(['*', '$']) && (host.contains(['.', ':']) || host == "localhost"),
            Self::Person(name) => !name.contains('$'),
            Self::Server(_) | Self::Plugin(_) => true,
            Self::Anywhere(_) => false,
        }
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Host(name) | Self::Person(name) | Self::Server(name) | Self::Plugin(name) | Self::Anywhere(name)) =
            self;
        f.write_str(name)
    }
}

impl Action {
    pub fn change(of: &str, old: &str, new: &str) -> Self {
        let only_in = |text: &str, other: &str| {
            let other: BTreeSet<_> = other.lines().map(str::trim).collect();
            text.lines()
                .map(str::trim)
                .filter(|line| !line.is_empty() && !other.contains(line))
                .map(Into::into)
                .collect()
        };
        Self::Order { of: of.into(), added: only_in(new, old), removed: only_in(old, new) }
    }

    /// None: a yes covers this one action.
    pub fn destination(&self) -> Option<Destination> {
        match self {
            Self::Open { url } => Some(Destination::of(url)),
            Self::Enter { site: destination, .. } | Self::Use { of: destination, .. } => Some(destination.clone()),
            Self::Message { to, .. } => Some(Destination::Person(to.clone())),
            Self::Order { .. } => None,
        }
    }

    pub fn about(&self) -> String {
        match self {
            Self::Order { of, .. } => of.clone(),
            _ => self.destination().map(|destination| destination.to_string()).unwrap_or_default(),
        }
    }

    /// What goes where. A lasting order is shown whole.
    pub fn words(&self) -> Phrase {
        let brief = |text: &str| crate::text::clip(text, SHOWN_BYTES);
        let to = self.about();
        match self {
            Self::Open { url } => {
                let readable = percent_encoding::percent_decode_str(url.as_str()).decode_utf8_lossy();
                phrase!("guard-open", to = to, what = brief(&readable.replace(char::is_control, " ")))
            }
            Self::Enter { what, .. } => phrase!("guard-enter", to = to, what = brief(what)),
            Self::Message { text, .. } => phrase!("guard-message", to = to, what = brief(text)),
            Self::Use { of: Destination::Anywhere(_), with } => phrase!("guard-anywhere", to = to, what = brief(with)),
            Self::Use { with, .. } => phrase!("guard-use", to = to, what = brief(with)),
            Self::Order { added, removed, .. } => {
                let marked = |mark, lines: &[String]| Vec::from_iter(lines.iter().map(|line| format!("{mark} {line}")));
                phrase!("guard-order", to = to, what = [marked('-', removed), marked('+', added)].concat().join("\n"))
            }
        }
    }
}
