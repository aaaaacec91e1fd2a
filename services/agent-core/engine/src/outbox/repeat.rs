//! A block on the phone is invisible to the server, so an important message that gets no sign is sent once more.

use std::sync::Arc;

use domain::{Time, outbound::DeliveryKind};
use serde::{Deserialize, Serialize};

use super::{Outbox, SEEN};
use crate::records::{Actor, Change, OutboxItem};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Repeat {
    due: Time,
    #[serde(rename = "parcel")]
    item: OutboxItem,
}

impl Outbox {
    pub(super) fn plan_repeat(&self, item: &OutboxItem, sent: Time) -> Option<Change> {
        let after = self.env.settings().delivery.repeat_after.filter(|_| item.important)?;
        // A quick press can come in before the channel's receipt.
        let visits = self.people.visits(item.person.as_ref()?);
        let seen = visits.iter().any(|visit| visit.at > sent && visit.address == item.delivery.to);
        (!seen).then(|| self.repeats.put(&item.delivery.id, Repeat { due: self.env.now() + after, item: item.clone() }))
    }

    pub(super) fn cancel_repeats(&self, reader: &Actor) -> Vec<Change> {
        // A script that runs `llmagent ask` has not read the phone.
        let may_be_a_script = reader.chat.is_terminal() && !reader.chat.is_console();
        let has_read =
            |item: &OutboxItem| !may_be_a_script || (!reader.chat.is_api() && item.delivery.to.same_peer(&reader.chat));
        self.repeats.remove_if(|repeat| repeat.item.person.as_ref() == Some(&reader.person) && has_read(&repeat.item))
    }

    pub(super) fn cancel_repeats_of(&self, unwanted: impl Fn(&OutboxItem) -> bool) -> Vec<Change> {
        self.repeats.remove_if(|repeat| unwanted(&repeat.item))
    }

    pub(super) async fn keep_repeating(self: Arc<Self>) {
        loop {
            let planned = self.repeats.next_put();
            let Some((id, next)) = self.repeats.filter(|_| true).into_iter().min_by_key(|(_, repeat)| repeat.due)
            else {
                planned.await;
                continue;
            };
            match self.env.until(next.due) {
                Some(_) => tokio::select! {
                    () = planned => {}
                    () = self.env.sleep_until(next.due) => {}
                },
                None => {
                    let again = self.repeated(&next.item).map(Change::from);
                    self.store.commit(self.repeats.remove(&id).into_iter().chain(again)).await;
                }
            }
        }
    }

    fn repeated(&self, first: &OutboxItem) -> Option<OutboxItem> {
        let delivery = &first.delivery;
        if delivery.kind == DeliveryKind::Approval && !self.approvals.can_be_answered_by(&delivery.buttons) {
            return None;
        }
        // It is for that chat alone, so that it cannot fail over to the address that has had it already.
        let mut again = self.to_chat(&self.untried_address(first)?, delivery.kind, first.words());
        again.delivery.files = delivery.files.clone();
        again.delivery.buttons = delivery.buttons.iter().filter(|button| button.command != SEEN).cloned().collect();
        Some(again)
    }
}
