//! Makes the items of the outbox. None is sent until its maker commits it.

use std::sync::atomic::Ordering;

use domain::{
    Address, Language, Phrase, Settings,
    outbound::{Button, Delivery, DeliveryKind},
    phrase,
};

use super::{Outbox, SEEN};
use crate::occasion::Occasion;
use crate::{
    ids::new_id,
    records::{Actor, Cause, Change, Input, OutboxItem, Recipient, Task, Turn},
};

impl Outbox {
    /// With a `person`, it may go to their other addresses.
    fn item(
        &self,
        to: Address,
        person: Option<&str>,
        kind: DeliveryKind,
        text: Phrase,
        language: Language,
    ) -> OutboxItem {
        let now = self.env.now();
        self.last_order.fetch_max(now.timestamp_micros(), Ordering::Relaxed);
        let markdown = text.to_markdown(language);
        OutboxItem {
            plain: Some(text.in_language(language)).filter(|plain| *plain != markdown),
            order: self.last_order.fetch_add(1, Ordering::Relaxed) + 1,
            delivery: Delivery {
                id: new_id(),
                to,
                kind,
                text: markdown,
                files: Vec::new(),
                buttons: Vec::new(),
                turn: None,
                reply_to: None,
                answers: Vec::new(),
                stops: None,
            },
            person: person.map(Into::into),
            important: false,
            created: now,
            addressed: now,
            tried: Vec::new(),
            cause: None,
            unknown: Vec::new(),
            trace: self.env.telemetry.trace(),
        }
    }

    /// For this chat and no other.
    pub(crate) fn to_chat(&self, chat: &Address, kind: DeliveryKind, text: impl Into<Phrase>) -> OutboxItem {
        let settings = self.env.settings();
        self.item(chat.clone(), None, kind, text.into(), settings.language_of(&settings.person(chat)))
    }

    /// For the conversation in which the actor is waiting.
    pub(crate) fn to_actor(&self, actor: &Actor, kind: DeliveryKind, text: impl Into<Phrase>) -> OutboxItem {
        let person = (!actor.group).then_some(actor.person.as_str());
        self.item(self.people.reply_address(actor), person, kind, text.into(), actor.language(&self.env.settings()))
    }

    /// A turn's own words before its end. They take the place of its preview.
    pub(crate) fn on_the_way(&self, turn: &Turn, words: Phrase) -> OutboxItem {
        let mut item = self.to_actor(&turn.actor, DeliveryKind::Notice, words);
        item.delivery.turn = (item.delivery.to == turn.actor.chat).then(|| turn.id.clone());
        OutboxItem { cause: Cause::on_the_way(turn), ..item }
    }

    /// The immediate answer to one message, in its own chat. Once a terminal has closed, nobody wants it.
    pub(crate) fn reply(&self, actor: &Actor, kind: DeliveryKind, text: Phrase, message: &str) -> OutboxItem {
        let person = (!actor.group && !actor.chat.is_terminal()).then_some(actor.person.as_str());
        let mut item = self.item(actor.chat.clone(), person, kind, text, actor.language(&self.env.settings()));
        item.delivery.answers = vec![message.into()];
        item
    }

    /// Removes what a turn has shown in a chat that gets no answer in its place.
    pub(crate) fn retraction(&self, chat: &Address, turn: &str) -> OutboxItem {
        let mut item = self.to_chat(chat, DeliveryKind::Retract, "");
        item.delivery.turn = Some(turn.into());
        item
    }

    /// From `agent`. None: the person has no address that any account serves.
    pub(crate) fn to_recipient(&self, to: &Recipient, agent: &str, text: impl Into<Phrase>) -> Option<OutboxItem> {
        let settings = self.env.settings();
        let (address, person) = match to {
            Recipient::Person(person) => (self.people.best_address(&settings, person, agent)?, Some(person.clone())),
            Recipient::Direct(address) => (address.clone(), Some(settings.person(address))),
            Recipient::Group(address) => (address.clone(), None),
        };
        let language = person.as_ref().map_or(settings.language, |person| settings.language_of(person));
        Some(self.item(address, person.as_deref(), DeliveryKind::Notice, text.into(), language))
    }

    /// With no owner in reach of a messenger, the message waits for the terminal.
    pub(crate) fn to_owners(&self, agent: &str, kind: DeliveryKind, text: &Phrase) -> Vec<OutboxItem> {
        let owners = self.env.settings().owners_to_tell().into_iter().map(Recipient::Person);
        let mut items: Vec<_> = owners.filter_map(|to| self.to_recipient(&to, agent, text.clone())).collect();
        if items.is_empty() {
            items.push(self.to_chat(&Address::terminal(), kind, text.clone()));
        }
        items.iter_mut().for_each(|item| item.delivery.kind = kind);
        items
    }

    /// A hook's caller has had its answer long ago, and its source listens for no end.
    pub(crate) fn about_failed_hook(&self, source: &str, hook: &str, why: Phrase) -> Vec<Change> {
        if source != domain::address::WEB {
            return Vec::new();
        }
        let notice = phrase!("hook-failed", name = hook, why = why);
        self.to_owners(self.env.settings().default_agent(), DeliveryKind::Notice, &notice)
            .into_iter()
            .map(Into::into)
            .collect()
    }

    /// Its label is in the language of the item's reader.
    pub(crate) fn add_button(&self, item: &mut OutboxItem, label: &Phrase, command: String) {
        let settings = self.env.settings();
        let reader = item.person.clone().unwrap_or_else(|| settings.person(&item.delivery.to));
        item.delivery.buttons.push(Button { label: label.in_language(settings.language_of(&reader)), command });
    }

    /// Where a repeat is possible, the item gets a button with which the person can prevent it.
    pub(crate) fn important(&self, mut item: OutboxItem) -> OutboxItem {
        item.important = self.env.settings().delivery.repeat_after.is_some() && self.next_address(&item).is_some();
        if item.important && item.delivery.buttons.is_empty() {
            self.add_button(&mut item, &phrase!("seen-button"), SEEN.into());
        }
        item
    }

    /// Sends an item and enters it in the session where its reader will answer, so that the answer makes sense.
    /// `occasion` tells the model there how it came to be sent.
    pub(crate) fn send_and_log(&self, settings: &Settings, item: OutboxItem, occasion: Occasion) -> Vec<Change> {
        let mut text = item.plain_text().to_owned();
        text.extend(item.delivery.files.iter().map(|file| format!("\n[sent the file {}]", file.name)));
        self.send_and_log_as(settings, item, occasion, text)
    }

    /// The same, with `text` in the session in place of the item's own words.
    pub(crate) fn send_and_log_as(
        &self,
        settings: &Settings,
        item: OutboxItem,
        occasion: Occasion,
        text: String,
    ) -> Vec<Change> {
        let to = &item.delivery.to;
        let reader = self.people.actor_at(settings, to, to, item.person.is_none() && !to.is_terminal());
        let session = self.people.current_session(&reader);
        let task = Task::Sent { occasion: occasion.text, text };
        let input =
            Input { origin: occasion.origin, ..Input::new(reader, session, task, self.env.now(), item.trace.clone()) };
        vec![input.into(), item.into()]
    }
}
