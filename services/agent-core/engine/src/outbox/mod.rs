//! The one way out. This file makes parcels; `lane` delivers them, and `repeat` sends important ones again.

mod lane;
mod repeat;

use std::sync::atomic::{AtomicI64, Ordering};

use domain::{
    Address, Settings,
    outbound::{Button, Delivery, DeliveryKind},
};
pub use lane::Queue;
pub(crate) use repeat::Repeat;

use crate::{
    Engine, people,
    records::{Actor, Change, Parcel, Recipient, Task},
    words::say,
};

/// The command of the button on an important message.
pub(crate) const SEEN: &str = "/seen";

#[derive(Default)]
pub(crate) struct Outbox {
    lanes: lane::Lanes,
    last_order: AtomicI64,
}

impl Engine {
    pub(crate) fn parcel(&self, to: Address, person: Option<&str>, kind: DeliveryKind, text: String) -> Parcel {
        let now = self.now();
        self.outbox.last_order.fetch_max(now.timestamp_micros(), Ordering::Relaxed);
        let (files, buttons, answers) = Default::default();
        Parcel {
            order: self.outbox.last_order.fetch_add(1, Ordering::Relaxed) + 1,
            delivery: Delivery {
                id: crate::new_id(),
                to,
                kind,
                text,
                files,
                buttons,
                turn: None,
                reply_to: None,
                answers,
            },
            person: person.map(Into::into),
            important: false,
            created: now,
            addressed: now,
            tried: Vec::new(),
            trace: self.ports.telemetry.trace(),
        }
    }

    /// A parcel for the conversation in which the actor is waiting.
    pub(crate) fn parcel_for(&self, actor: &Actor, kind: DeliveryKind, text: String) -> Parcel {
        self.parcel(self.reply_address(actor), (!actor.group).then_some(&actor.person), kind, text)
    }

    /// The immediate answer to one message, in its own chat. Once a terminal has closed, nobody wants it.
    pub(crate) fn reply(&self, actor: &Actor, kind: DeliveryKind, text: String, message: &str) -> Parcel {
        let person = (!actor.group && !actor.chat.is_terminal()).then_some(actor.person.as_str());
        let mut parcel = self.parcel(actor.chat.clone(), person, kind, text);
        parcel.delivery.answers = vec![message.into()];
        parcel
    }

    /// Removes what a turn has shown in a chat that gets no answer in its place.
    pub(crate) fn retraction(&self, chat: &Address, turn: &str) -> Parcel {
        let mut parcel = self.parcel(chat.clone(), None, DeliveryKind::Retract, String::new());
        parcel.delivery.turn = Some(turn.into());
        parcel
    }

    /// None: the person has no address that any account serves.
    pub(crate) fn parcel_to(&self, settings: &Settings, to: &Recipient, agent: &str, text: String) -> Option<Parcel> {
        let (address, person) = match to {
            Recipient::Person(person) => (self.whereabouts(settings, person, agent)?, Some(person.clone())),
            Recipient::Direct(address) => (address.clone(), Some(settings.person(address))),
            Recipient::Group(address) => (address.clone(), None),
        };
        Some(self.parcel(address, person.as_deref(), DeliveryKind::Notice, text))
    }

    /// With no owner in reach of a messenger, the message waits for the terminal.
    pub(crate) fn to_owners(&self, settings: &Settings, agent: &str, kind: DeliveryKind, text: &str) -> Vec<Parcel> {
        let owners = people::owners(settings).into_iter().map(Recipient::Person);
        let mut parcels: Vec<_> = owners.filter_map(|to| self.parcel_to(settings, &to, agent, text.into())).collect();
        if parcels.is_empty() {
            parcels.push(self.parcel(Address::terminal(), None, kind, text.into()));
        }
        parcels.iter_mut().for_each(|parcel| parcel.delivery.kind = kind);
        parcels
    }

    pub(crate) fn alert(&self, settings: &Settings, text: &str) -> Vec<Change> {
        let parcels = self.to_owners(settings, settings.default_agent(), DeliveryKind::Notice, text);
        let occasion = "[No person wrote this: the system sent the next message in your name.]";
        let send = |parcel| self.send_and_log(settings, self.important(settings, parcel), occasion.into());
        parcels.into_iter().flat_map(send).collect()
    }

    /// Tells the owners that the config has a mistake, once for each mistake. None: it is mended.
    pub fn report_config(&self, problem: Option<&str>) {
        const MARK: &str = "config-problem";
        if self.private || self.facts.marks.get(MARK).as_deref() == problem {
            return;
        }
        let Some(problem) = problem else {
            self.commit(self.facts.marks.remove(MARK).into_iter().collect());
            return;
        };
        let (settings, shown) = (self.settings(), crate::words::verbatim(problem));
        let text = say!(
            settings.language,
            "The config has a mistake, so I keep running on the last good one.\n{shown}",
            "В конфигурации ошибка, поэтому я работаю на последней исправной.\n{shown}"
        );
        let mut changes = self.alert(&settings, &text);
        changes.push(self.facts.marks.put(MARK, problem.into()));
        self.commit(changes);
    }

    /// Where a repeat is possible, the parcel gets a button with which the person can prevent it.
    pub(crate) fn important(&self, settings: &Settings, mut parcel: Parcel) -> Parcel {
        parcel.important = settings.delivery.repeat_after.is_some() && self.next_address(settings, &parcel).is_some();
        if parcel.important && parcel.delivery.buttons.is_empty() {
            let label = say!(settings.language, "Got it", "Понятно");
            parcel.delivery.buttons.push(Button { label, command: SEEN.into() });
        }
        parcel
    }

    /// Sends a parcel and enters it in the session where its reader will answer, so that the answer makes sense.
    /// `occasion` tells the model there how it came to be sent.
    pub(crate) fn send_and_log(&self, settings: &Settings, parcel: Parcel, occasion: String) -> Vec<Change> {
        let to = &parcel.delivery.to;
        let reader = self.actor_at(settings, to, to, parcel.person.is_none() && !to.is_terminal());
        let (session, mut text) = (self.current_session(&reader), parcel.delivery.text.clone());
        text.extend(parcel.delivery.files.iter().map(|file| format!("\n[sent the file {}]", file.name)));
        vec![self.input(reader, session, Task::Sent { occasion, text }), parcel.into()]
    }

    /// The person's next messenger address after the parcel's present one; one not tried yet, if there is any.
    fn next_address(&self, settings: &Settings, parcel: &Parcel) -> Option<Address> {
        let (person, here) = (parcel.person.as_ref()?, &parcel.delivery.to);
        let mut others = self.addresses(settings, person);
        if here.is_terminal() {
            let visited = self.presence(person).into_iter().map(|visit| visit.address);
            let known: Vec<_> = visited.filter(|v| others.iter().any(|own| own.same_peer(v))).collect();
            others.splice(0..0, known);
        }
        others.retain(|address| !address.is_terminal() && !address.same_peer(here));
        let times_tried = |address: &Address| parcel.tried.iter().filter(|tried| tried.same_peer(address)).count();
        others.into_iter().min_by_key(times_tried)
    }
}
