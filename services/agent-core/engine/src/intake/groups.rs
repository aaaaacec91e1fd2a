//! Which of a group's messages are for the bot, and what comes with one that is.

use std::sync::Arc;

use domain::{Phrase, Settings, inbound::Inbound, session::SessionKey};

use super::{Intake, commands};
use crate::{
    burst::Piece,
    overheard::Before,
    people::Admission,
    records::{Actor, Change, Task},
};

impl Intake {
    /// A command that the bot has counts as a mention, and so does the rest of a burst that had one.
    pub(super) async fn admission(&self, settings: &Arc<Settings>, actor: &Actor, message: &mut Inbound) -> Admission {
        if actor.group && !message.mentioned && self.people.is_admitted(settings, actor) {
            if commands::is_for_a_bot(&message.text) && !self.has_command(settings, actor, &message.text).await {
                return Admission::Ignored("a command for another bot");
            }
            message.mentioned = commands::is_for_a_bot(&message.text)
                || !message.edited && self.overheard.continues_a_mention(actor, &Piece::of(message, self.env.now()));
        }
        self.people.admission_of_message(settings, actor, message)
    }

    pub(super) fn overhear(&self, settings: &Settings, actor: &Actor, message: &Inbound) -> Vec<Change> {
        tracing::info!(chat = %actor.chat, sender = %actor.sender, reason = "the bot is not mentioned", "ignored");
        // An edit may be no more than a reaction.
        if message.edited {
            Vec::new()
        } else {
            self.overheard.note(actor, message, self.env.now(), history_limit(settings, actor))
        }
    }

    /// The changes that make a message wait for the model, after whatever leads up to it in its group.
    pub(super) fn enqueue_chat(
        &self,
        settings: &Settings,
        actor: &Actor,
        session: &SessionKey,
        message: Box<Inbound>,
        mut skill: Option<String>,
    ) -> Result<Vec<Change>, Phrase> {
        let reminder = self.check_room(settings, actor, session)?;
        let piece = Piece::of(&message, self.env.now());
        let Before { mut lines, pieces, mut changes } = if actor.group {
            self.overheard.take(actor, piece, history_limit(settings, actor))
        } else {
            Before::default()
        };
        changes.extend(reminder);
        for message in pieces.into_iter().map(Box::new).chain([message]) {
            let task = Task::Chat { message, skill: skill.take(), earlier: std::mem::take(&mut lines) };
            changes.push(self.input(actor.clone(), session.clone(), task));
        }
        Ok(changes)
    }
}

fn history_limit(settings: &Settings, actor: &Actor) -> usize {
    settings.account(&actor.chat).map_or(0, |account| account.history_limit)
}
