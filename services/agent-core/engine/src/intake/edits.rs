//! Tells a real edit from one that changes no word, which a messenger also reports for a reaction or a link's preview.

use domain::{chat::Message, inbound::Inbound, session::Entry};

use super::{Intake, commands};
use crate::{
    ids::fingerprint,
    ports::JournalError,
    records::{Actor, Change},
};

/// The change that records what the message says now. None: its channel gives it no id that an edit could name.
pub(super) fn note_wording(actor: &Actor, message: &Inbound) -> Option<Change> {
    Some(Change::Wording { message: key(actor, message)?, digest: fingerprint(&message.text) })
}

impl Intake {
    /// Whether a message has words that the core has not had. If the journal cannot tell, a repeat is preferred to a loss.
    pub(super) async fn is_news(&self, actor: &Actor, message: &Inbound) -> bool {
        if !message.edited {
            return true;
        }
        let changed = self.has_changed(actor, message).await;
        changed.inspect_err(|error| tracing::error!(%error, "an edit is taken for new")).unwrap_or(true)
    }

    async fn has_changed(&self, actor: &Actor, message: &Inbound) -> Result<bool, JournalError> {
        if message.text.trim().is_empty() {
            return Ok(false);
        }
        // The earlier wording may still be on its way to the disk.
        self.store.commit([]).await;
        let journal = self.store.journal();
        if let Some(key) = key(actor, message)
            && let Some(known) = journal.wording(&key).await?
        {
            return Ok(known != fingerprint(&message.text));
        }
        // With no wording on record, the session shows whether these words have been taken. It holds no command.
        let log = journal.window(&self.people.current_session(actor)).await?;
        let is_this = |said: &Message| matches!(said, Message::User { text, .. } if text.trim() == message.text.trim());
        let logged = log.iter().filter_map(Entry::message).any(|(said, _)| is_this(said));
        Ok(!logged && commands::parse(&message.text).is_none())
    }
}

fn key(actor: &Actor, message: &Inbound) -> Option<String> {
    let chat = &actor.chat;
    Some(format!("{}/{}:{} {}", chat.channel, chat.account(), chat.peer, message.message_id.as_ref()?))
}
