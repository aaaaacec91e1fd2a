//! What events and addresses leave out: a thread's channel, a person's direct channel, the bot's role.

use channel::{Failure, Inbound, Peer, PeerKind, Recent};
use serde_json::{Value, json};

use crate::{
    api::{Api, Method, if_allowed},
    events::{self, list, text},
};

const THREAD_TYPES: [u64; 3] = [10, 11, 12];

pub(crate) struct Directory {
    pub(crate) api: Api,
    /// By peer, which is a user or a channel: their ids look alike.
    channels: Recent<String>,
    rooms: Recent<Room>,
    members: Recent<Value>,
    /// By guild.
    own_roles: Recent<Option<String>>,
}

#[derive(Clone)]
pub(crate) struct Room {
    pub(crate) guild: Option<String>,
    /// Of a thread.
    parent: Option<String>,
}

impl Directory {
    pub(crate) fn new(api: Api) -> Self {
        let (channels, rooms, members, own_roles) = Default::default();
        Self { api, channels, rooms, members, own_roles }
    }

    /// The channel in which a peer is written to.
    pub(crate) async fn channel(&self, peer: &str) -> Result<String, Failure> {
        // It becomes part of a path.
        peer.parse::<u64>().map_err(|_| Failure::Refused(format!("{peer} is no Discord id; an id is a number")))?;
        let ask = async {
            if self.room(peer).await?.is_some() {
                return Ok(peer.into());
            }
            match self.api.call(Method::Post, "users/@me/channels", &json!({"recipient_id": peer})).await {
                Err(Failure::Refused(why)) => {
                    Err(Failure::Refused(format!("{peer} is neither a channel that the bot sees nor a user. {why}")))
                }
                opened => Ok(text(&opened?["id"]).into()),
            }
        };
        self.channels.get_or(peer, ask).await
    }

    /// None: the bot sees no such channel. That is not kept, since the owner may be about to let it in.
    pub(crate) async fn room(&self, channel: &str) -> Result<Option<Room>, Failure> {
        if let Some(known) = self.rooms.get(channel) {
            return Ok(Some(known));
        }
        let room = if_allowed(self.api.get(&format!("channels/{channel}")).await)?.map(|found| {
            let is_thread = found["type"].as_u64().is_some_and(|kind| THREAD_TYPES.contains(&kind));
            let parent = found["parent_id"].as_str().filter(|_| is_thread).map(Into::into);
            Room { guild: found["guild_id"].as_str().map(Into::into), parent }
        });
        Ok(room.inspect(|room| self.rooms.put(channel, room.clone())))
    }

    /// Null for someone who has left.
    pub(crate) async fn member(&self, guild: &str, user: &str) -> Result<Value, Failure> {
        let path = format!("guilds/{guild}/members/{user}");
        self.members.get_or(&path, async { Ok(if_allowed(self.api.get(&path).await)?.unwrap_or_default()) }).await
    }

    /// Adds to a message what its `event` does not say.
    pub(crate) async fn complete(&self, message: &mut Inbound, event: &Value, bot: &str) -> Result<(), Failure> {
        let channel = text(&event["channel_id"]);
        self.channels.put(&message.chat.id, channel.into());
        let Some(guild) = message.guild.clone() else { return Ok(()) };
        let parent = self.room(channel).await?.and_then(|room| room.parent);
        message.parent = parent.map(|id| Peer { kind: PeerKind::Group, id });
        // The bot's role has the bot's name, and the list of completions offers both.
        let named = list(&event["mention_roles"]);
        if !named.is_empty()
            && let Some(role) = self.own_role(&guild, bot).await?.filter(|role| named.contains(&json!(role)))
        {
            message.mentioned = true;
            message.text = events::without_leading(&message.text, &format!("<@&{role}>")).into();
        }
        Ok(())
    }

    async fn own_role(&self, guild: &str, bot: &str) -> Result<Option<String>, Failure> {
        let ask = async {
            let roles = if_allowed(self.api.get(&format!("guilds/{guild}/roles")).await)?.unwrap_or_default();
            Ok(list(&roles).iter().find(|role| role["tags"]["bot_id"] == bot).map(|role| text(&role["id"]).into()))
        };
        self.own_roles.get_or(guild, ask).await
    }
}
