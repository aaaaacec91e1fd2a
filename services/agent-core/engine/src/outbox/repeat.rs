//! A block on the phone is invisible to the server, so an important message that gets no sign is sent once more.

use std::sync::Arc;

use domain::{Time, outbound::DeliveryKind};
use serde::{Deserialize, Serialize};

use crate::{
    Engine,
    records::{Actor, Change, Parcel},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Repeat {
    due: Time,
    parcel: Parcel,
}

impl Engine {
    pub(super) fn plan_repeat(&self, parcel: &Parcel, sent: Time) -> Option<Change> {
        let after = self.settings().delivery.repeat_after.filter(|_| parcel.important)?;
        // A quick press can come in before the channel's receipt.
        if self
            .presence(parcel.person.as_ref()?)
            .iter()
            .any(|visit| visit.at > sent && visit.address == parcel.delivery.to)
        {
            return None;
        }
        Some(self.facts.repeats.put(&parcel.delivery.id, Repeat { due: self.now() + after, parcel: parcel.clone() }))
    }

    /// Any word from a person shows where they are, and that nothing needs repeating to them.
    pub(crate) fn heard_from(&self, actor: &Actor) -> Vec<Change> {
        if actor.group {
            return Vec::new();
        }
        // A script that runs `llmagent ask` has not read the phone.
        let has_read = |repeat: &Repeat| !actor.chat.is_terminal() || repeat.parcel.delivery.to.is_terminal();
        let theirs = |repeat: &Repeat| repeat.parcel.person.as_ref() == Some(&actor.person) && has_read(repeat);
        let mut changes = self.facts.repeats.remove_if(theirs);
        changes.extend(self.note_visit(actor));
        self.stir(&actor.chat);
        changes
    }

    pub(crate) async fn repeat_unheeded(self: Arc<Self>) {
        loop {
            let changed = self.facts.repeats.changed.notified();
            match self.facts.repeats.filter(|_| true).into_iter().min_by_key(|(_, repeat)| repeat.due) {
                None => changed.await,
                Some((id, repeat)) => match (repeat.due - self.now()).to_std() {
                    Ok(wait) if !wait.is_zero() => drop(tokio::time::timeout(wait, changed).await),
                    _ => {
                        let again = self.repeated(repeat.parcel).map(Change::from);
                        self.commit(self.facts.repeats.remove(&id).into_iter().chain(again).collect()).await;
                    }
                },
            }
        }
    }

    fn repeated(&self, first: Parcel) -> Option<Parcel> {
        let delivery = &first.delivery;
        if delivery.kind == DeliveryKind::Approval && !self.is_still_asked(&delivery.buttons) {
            return None;
        }
        // An address that it has failed over from gets nothing when it returns.
        let untried = |next: &domain::Address| !first.tried.iter().any(|tried| tried.same_peer(next));
        let to = self.next_address(&self.settings(), &first).filter(untried)?;
        // With no person, it cannot fail over to the address that has had it already.
        let mut again = self.parcel(to, None, delivery.kind, delivery.text.clone());
        again.delivery.files = delivery.files.clone();
        again.delivery.buttons = delivery.buttons.iter().filter(|b| b.command != super::SEEN).cloned().collect();
        Some(again)
    }
}
