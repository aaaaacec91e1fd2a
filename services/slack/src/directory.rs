//! What events and addresses leave out: who the bot is, people's names and direct channels, a thread's first message.

use std::time::Duration;

use channel::{Failure, Inbound, PeerKind, Recent};
use domain::ids::Ids;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use crate::{
    api::Api,
    events::{self, Own, list, text},
};

/// Slack wants an envelope acknowledged within three seconds, and a message is whole without what is looked up.
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(2);
const MOST_NAMES_PER_MESSAGE: usize = 10;

pub(crate) struct Directory {
    pub(crate) api: Api,
    own: OnceCell<Own>,
    /// By user.
    direct_channels: Recent<String>,
    names: Recent<String>,
    /// The threads in which the bot has written, each as `channel:ts`.
    joined: Recent<()>,
}

impl Directory {
    pub(crate) fn new(api: Api) -> Self {
        let (own, direct_channels, names, joined) = Default::default();
        Self { api, own, direct_channels, names, joined }
    }

    pub(crate) async fn own(&self) -> Result<&Own, Failure> {
        let ask = async || {
            let found = self.api.call("auth.test", json!({})).await?;
            Ok(Own {
                user: text(&found["user_id"]).into(),
                bot: text(&found["bot_id"]).into(),
                team: text(&found["team_id"]).into(),
            })
        };
        self.own.get_or_try_init(ask).await
    }

    /// The channel in which a peer is written to.
    pub(crate) async fn channel(&self, peer: &str) -> Result<String, Failure> {
        if !Ids::Lettered.is_sender(peer) {
            return Ok(peer.into());
        }
        let open = async {
            Ok(text(&self.api.call("conversations.open", json!({"users": peer})).await?["channel"]["id"]).into())
        };
        self.direct_channels.get_or(peer, open).await
    }

    pub(crate) fn note_joined(&self, channel: &str, thread: &str) {
        self.joined.put(&format!("{channel}:{thread}"), ());
    }

    /// Adds to a message written in `channel` what its event does not say.
    pub(crate) async fn complete(&self, message: &mut Inbound, channel: &str, own: &Own) {
        if message.chat.kind == PeerKind::Direct {
            self.direct_channels.put(&message.sender, channel.into());
        }
        let looking = async {
            self.quote_thread(message, channel, own).await;
            self.spell_names(message).await;
        };
        if tokio::time::timeout(LOOKUP_TIMEOUT, looking).await.is_err() {
            tracing::warn!("a message is passed on without its names or its thread's start, which came too slowly");
        }
    }

    /// A thread has a history of its own, so its first message comes as a quote until the bot has answered there.
    /// From then on the thread is a talk with the bot.
    async fn quote_thread(&self, message: &mut Inbound, channel: &str, own: &Own) {
        let Some(thread) = &message.topic else { return };
        let key = format!("{channel}:{thread}");
        if self.joined.get(&key).is_none() {
            let Some(found) =
                self.look_up("conversations.replies", json!({"channel": channel, "ts": thread, "limit": 1})).await
            else {
                return;
            };
            let first = &found["messages"][0];
            if !list(&first["reply_users"]).iter().any(|id| *id == own.user || *id == own.bot) {
                return events::quote_start(first, message);
            }
            self.joined.put(&key, ());
        }
        message.mentioned = true;
    }

    async fn spell_names(&self, message: &mut Inbound) {
        message.sender_name = self.name(&message.sender).await;
        if let Some(quote) = message.quote.as_mut().filter(|quote| Ids::Lettered.is_sender(&quote.author)) {
            quote.author = self.name(&quote.author).await;
        }
        let words =
            message.text.split('@').skip(1).filter_map(|rest| rest.split(|c: char| !c.is_ascii_alphanumeric()).next());
        let is_id = |word: &&str| Ids::Lettered.is_sender(word) && word.contains(|c: char| c.is_ascii_digit());
        for id in words.filter(is_id).take(MOST_NAMES_PER_MESSAGE).map(String::from).collect::<Vec<_>>() {
            let name = self.name(&id).await;
            message.text = message.text.replacen(&format!("@{id}"), &format!("@{name}"), 1);
        }
    }

    /// The id, if there is no name to be had.
    async fn name(&self, user: &str) -> String {
        let ask = async {
            let found = self.look_up("users.info", json!({"user": user})).await.ok_or(())?;
            let names =
                [&found["user"]["profile"]["display_name"], &found["user"]["real_name"], &found["user"]["name"]];
            names.into_iter().map(text).find(|name| !name.is_empty()).map(String::from).ok_or(())
        };
        self.names.get_or(user, ask).await.unwrap_or_else(|()| user.into())
    }

    async fn look_up(&self, method: &str, params: Value) -> Option<Value> {
        self.api.call(method, params).await.inspect_err(|failure| tracing::debug!(method, %failure, "no answer")).ok()
    }
}
