//! What a chat lies in: the channel that it is a thread of, and its guild or team. And a member's roles there.
//!
//! Only a message says so, and a job or a waiting answer has none. So it is remembered.

use domain::{
    Address, Settings,
    inbound::{Inbound, Peer, PeerKind},
};
use serde::{Deserialize, Serialize};

use super::People;
use crate::records::{Actor, Change};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Surroundings {
    pub(super) parent: Option<Peer>,
    pub(super) guild: Option<String>,
    pub(super) team: Option<String>,
}

impl Surroundings {
    /// Those under which `groups` may list the chat, the nearest first.
    pub(super) fn ids(&self) -> impl Iterator<Item = &str> {
        self.parent.iter().map(|parent| parent.id.as_str()).chain(self.guild.as_deref())
    }
}

impl People {
    pub(super) fn surroundings(&self, chat: &Address) -> Surroundings {
        self.surroundings.get(&chat.identity()).unwrap_or_default()
    }

    /// As of their last message in that guild.
    pub(super) fn roles(&self, sender: &Address, guild: Option<&str>) -> Vec<String> {
        guild.and_then(|guild| self.roles.get(&member_key(sender, guild))).unwrap_or_default()
    }

    /// For a message that is admitted, so that a stranger leaves no trace.
    pub(crate) fn note_sender(&self, actor: &Actor, message: &Inbound) -> Option<Change> {
        let Some(guild) = &message.guild else {
            let seen = Surroundings { team: message.team.clone(), ..Surroundings::default() };
            let is_new = !actor.group && seen != self.surroundings(&actor.chat);
            return is_new.then(|| self.surroundings.put(&actor.chat.identity(), seen));
        };
        let is_new = message.roles != self.roles(&actor.sender, Some(guild));
        is_new.then(|| self.roles.put(&member_key(&actor.sender, guild), message.roles.clone()))
    }

    /// A group that is not admitted leaves no trace.
    pub(crate) fn note_surroundings(&self, settings: &Settings, channel: &str, message: &Inbound) -> Option<Change> {
        let chat = Address::new(channel, &message.account, &message.chat.id);
        let seen =
            Surroundings { parent: message.parent.clone(), guild: message.guild.clone(), team: message.team.clone() };
        let groups = &settings.account(&chat)?.groups;
        let is_listed = seen.ids().chain([chat.peer.as_str(), "*"]).any(|id| groups.contains_key(id));
        let is_new = message.chat.kind == PeerKind::Group && is_listed && seen != self.surroundings(&chat);
        is_new.then(|| self.surroundings.put(&chat.identity(), seen))
    }
}

fn member_key(sender: &Address, guild: &str) -> String {
    format!("{} {guild}", sender.identity())
}
