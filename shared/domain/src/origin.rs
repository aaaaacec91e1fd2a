//! Where outside text came from: anything that no owner wrote, and all that was made with it in view.

use serde::{Deserialize, Serialize};

use crate::{Phrase, phrase, text::shorten};

/// Enough for a question, and more than one, so that leaving a person out never hides the rest.
const MOST_SOURCES: usize = 4;

/// The latest sources, the newest last. Empty: only owners and the agent had a hand in it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Origin(Vec<Source>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Source {
    pub kind: Kind,
    /// A host, a path, a tool or a person. It may be empty.
    #[serde(default)]
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Page,
    Search,
    Letter,
    File,
    Forward,
    /// One that had the network.
    Program,
    /// An MCP server's or a plugin's.
    Tool,
    Hook,
    /// One who is no owner.
    Person,
    #[serde(other)]
    Unknown,
}

impl Origin {
    pub fn of(kind: Kind, name: &str) -> Self {
        // A person's name is compared, so it stays whole.
        Self(vec![Source { kind, name: if kind == Kind::Person { name.into() } else { shorten(name, 60) } }])
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add(&mut self, later: &Self) {
        for source in &later.0 {
            if source.name.is_empty() && self.0.iter().any(|known| known.kind == source.kind) {
                continue;
            }
            self.0.retain(|known| known != source);
            self.0.push(source.clone());
        }
        self.0.drain(..self.0.len().saturating_sub(MOST_SOURCES));
    }

    /// Nobody is misled by their own words.
    pub fn for_person(&self, person: &str) -> Self {
        Self(self.0.iter().filter(|source| source.kind != Kind::Person || source.name != person).cloned().collect())
    }

    /// The newest first.
    pub fn words(&self) -> Phrase {
        let words = |Source { kind, name }: &Source| {
            let kind = phrase!("origin", kind = format!("{kind:?}").to_lowercase());
            if name.is_empty() { kind } else { kind + format!(" {name}") }
        };
        Phrase::join(self.0.iter().rev().map(words), ", ")
    }
}

impl<'a> FromIterator<&'a Origin> for Origin {
    fn from_iter<T: IntoIterator<Item = &'a Origin>>(all: T) -> Self {
        let mut sum = Self::default();
        all.into_iter().for_each(|origin| sum.add(origin));
        sum
    }
}
