//! What follows when a message will not arrive: it was given up on, or its work was stopped.

use chrono::TimeDelta;
use domain::{
    Address, Phrase, Time,
    event::{Happening, WakeFailure, WakeOutcome},
    outbound::DeliveryKind,
    phrase,
    text::shorten,
};
use serde::{Deserialize, Serialize};

use super::Outbox;
use crate::records::{Cause, Change, OutboxItem, Recipient};

/// A job that keeps writing to a chat that refuses it is reported this often.
const TOLD_AGAIN_AFTER: TimeDelta = TimeDelta::days(1);
const EXCERPT_CHARS: usize = 60;

/// Somebody has been told that a chat takes no messages.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Told {
    chat: Address,
    at: Time,
}

impl Outbox {
    /// Takes messages out of the outbox, and has their channels send no more of one that is under way.
    /// A terminal's stay, because it waits for them.
    pub(crate) fn withdraw(&self, unwanted: impl Fn(&OutboxItem, &Cause) -> bool) -> Vec<Change> {
        let unwanted = |item: &OutboxItem| {
            !item.delivery.to.is_terminal() && item.cause.as_ref().is_some_and(|cause| unwanted(item, cause))
        };
        let mut changes = self.cancel_repeats_of(unwanted);
        for item in self.take(unwanted) {
            let mut retraction = self.to_chat(&item.delivery.to, DeliveryKind::Retract, "");
            retraction.delivery.turn.clone_from(&item.delivery.turn);
            retraction.delivery.stops = Some(item.delivery.id.clone());
            let stopped = self.correct_wake(&item, WakeFailure::Stopped, &phrase!("stopped"));
            changes.extend(stopped.filter(|_| item.cause.as_ref().is_some_and(|cause| cause.is_result)));
            changes.extend([Change::OutboxWithdrawn(item.delivery.id), retraction.into()]);
        }
        changes
    }

    /// The unsent questions that `command` would answer.
    pub(crate) fn withdraw_questions(&self, command: &str) -> Vec<Change> {
        let asks = |item: &OutboxItem| item.delivery.buttons.iter().any(|button| button.command == command);
        self.take(asks).into_iter().map(|item| Change::OutboxWithdrawn(item.delivery.id)).collect()
    }

    fn take(&self, unwanted: impl Fn(&OutboxItem) -> bool + Copy) -> Vec<OutboxItem> {
        // In the direction in which items move, so that none slips through in between.
        let mut items = self.store.take_unwritten(unwanted);
        for queue in self.queues.lock().values_mut() {
            items.extend(queue.extract_if(.., |_, item| unwanted(item)).map(|(_, item)| item));
        }
        self.withdrawn.notify_waiters();
        items
    }

    /// Corrects the record of a job's run, and tells whoever asked. `reader_knows`: the chat itself shows what is missing.
    pub(super) fn report_failure(&self, item: &OutboxItem, reason: &str, reader_knows: bool) -> Vec<Change> {
        // An owner's question is not for the eyes of whoever caused it, and it expires by itself.
        let Some(cause) = item.cause.as_ref().filter(|_| item.delivery.kind != DeliveryKind::Approval) else {
            return Vec::new();
        };
        let why = phrase!("not-delivered", to = item.delivery.to, why = reason.trim_end_matches('.'));
        let mut changes = Vec::from_iter(self.correct_wake(item, WakeFailure::Undelivered, &why));
        let asker = &cause.actor;
        let asker_reads = item.person.as_ref() == Some(&asker.person) || item.delivery.to.same_peer(&asker.chat);
        if !(reader_knows && asker_reads) {
            changes.extend(self.tell_asker(item, cause, why));
        }
        changes
    }

    /// From now on a failure in this chat is news again.
    pub(super) fn forget_failures(&self, chat: &Address) -> Vec<Change> {
        self.told.remove_if(|told| told.chat.same_peer(chat))
    }

    /// The notice has no cause of its own, so nobody is told if it fails too.
    fn tell_asker(&self, item: &OutboxItem, Cause { actor, is_result, .. }: &Cause, why: Phrase) -> Vec<Change> {
        const OCCASION: &str = "[No person wrote this: the system sent the next message, because a delivery failed.]";
        let (settings, now, chat) = (self.env.settings(), self.env.now(), &item.delivery.to);
        let mut changes = self.told.remove_if(|told| now - told.at > TOLD_AGAIN_AFTER);
        // A message that a person has just asked for is always worth a notice.
        if actor.unattended || *is_result {
            let key = format!("{chat} {} {}", actor.person, actor.route.rule);
            if self.told.has(&key) {
                return changes;
            }
            changes.push(self.told.put(&key, Told { chat: chat.clone(), at: now }));
        }
        let files = item.delivery.files.iter().map(|file| file.name.as_str());
        let words = shorten(&files.fold(item.plain_text().to_owned(), |all, name| all + " " + name), EXCERPT_CHARS);
        let notice = match &actor.wake {
            Some(wake) => phrase!("job-message-failed", name = shorten(&wake.name, 100), words = words, why = why),
            None => phrase!("message-failed", words = words, why = why),
        };
        let asked_in_a_group = actor.group && !actor.unattended && !actor.chat.same_peer(chat);
        let to = if asked_in_a_group {
            Recipient::Group(actor.chat.clone())
        } else if actor.sender.is_terminal() && settings.contact(&actor.person).is_none() {
            // The command may have ended, and a terminal that is nobody's address has no other.
            Recipient::Person(settings.owners_to_tell().remove(0))
        } else {
            Recipient::Person(actor.person.clone())
        };
        if let Some(notice) = self.to_recipient(&to, &actor.agent, notice) {
            changes.extend(self.send_and_log(&settings, notice, OCCASION.into()));
        }
        changes
    }

    /// A wake is reported as sent once its message is in the outbox, so its source needs a second report.
    fn correct_wake(&self, item: &OutboxItem, failure: WakeFailure, why: &Phrase) -> Option<Change> {
        let Cause { actor, turn, is_result } = item.cause.as_deref()?;
        // What a turn sends on its way may fail before the turn ends, which only the keeper of a job expects to hear.
        let wake = actor.wake.as_ref().filter(|wake| *is_result || wake.job.is_some())?;
        let corrected = Happening::WakeEnded {
            source: wake.source.clone(),
            wake: wake.id.clone(),
            outcome: WakeOutcome::Failed,
            failure: Some(failure),
            reason: why.in_language(actor.language(&self.env.settings())),
            turn: turn.clone(),
            result: None,
        };
        Some(Change::Event(self.env.now(), corrected))
    }
}
