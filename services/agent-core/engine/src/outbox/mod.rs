//! The one way out. `compose` makes items, `deliver` sends them, `repeat` sends important ones again, and `unsent`
//! deals with those that will not arrive.

mod alerts;
mod at_once;
mod compose;
mod deliver;
mod repeat;
mod unsent;

use std::{
    collections::HashMap,
    sync::{Arc, atomic::AtomicI64},
};

use domain::Address;
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::{
    approvals::Approvals,
    env::Env,
    people::People,
    ports::Channels,
    records::{Actor, Change, OutboxItem},
    store::{Commits, Store},
    table::{Facts, Table},
};

/// The command of the button on an important message.
const SEEN: &str = "/seen";

pub(crate) struct Outbox {
    env: Env,
    store: Arc<Store>,
    people: Arc<People>,
    approvals: Arc<Approvals>,
    channels: Arc<dyn Channels>,
    awake: Mutex<deliver::Awake>,
    last_order: AtomicI64,
    /// A queue exists exactly as long as its task runs.
    queues: Mutex<HashMap<deliver::QueueKey, deliver::ChatQueue>>,
    /// The chats whose latest attempt failed.
    outages: Mutex<HashMap<Address, deliver::Outage>>,
    /// Their items may have a better address now.
    someone_wrote: Notify,
    /// Items have left their queues unsent.
    withdrawn: Notify,
    /// By chat, asker and job.
    told: Table<unsent::Told>,
    /// By the id of the delivery.
    repeats: Table<repeat::Repeat>,
    /// What the owners have been alerted to, and need not hear again.
    alerted: Table<String>,
}

impl Outbox {
    pub(crate) fn new(
        env: Env,
        facts: &Facts<'_>,
        store: Arc<Store>,
        people: Arc<People>,
        approvals: Arc<Approvals>,
        channels: Arc<dyn Channels>,
    ) -> Self {
        Self {
            awake: Mutex::new(deliver::Awake::new(env.now())),
            env,
            store,
            people,
            approvals,
            channels,
            last_order: AtomicI64::default(),
            queues: Mutex::default(),
            outages: Mutex::default(),
            someone_wrote: Notify::new(),
            withdrawn: Notify::new(),
            told: facts.table("told-undelivered"),
            repeats: facts.table("repeat"),
            alerted: facts.marks(&[alerts::CONFIG_MISTAKE, alerts::NO_OWNER]),
        }
    }

    /// Sends what the last run left, and from then on what each commit holds.
    pub(crate) fn start(self: &Arc<Self>, unsent: Vec<OutboxItem>, commits: Commits) {
        unsent.into_iter().for_each(|item| self.enqueue(item));
        let outbox = self.clone();
        tokio::spawn(commits.for_each_message(move |item| outbox.enqueue(item)));
        if !self.env.one_command {
            tokio::spawn(self.clone().keep_repeating());
            self.store.commit(self.tell_how_to_become_owner(false));
        }
    }

    /// Any word from a person in a direct chat shows where they are, and that nothing needs repeating to them.
    pub(crate) fn heard_from(&self, actor: &Actor) -> Vec<Change> {
        let mut changes = self.cancel_repeats(actor);
        changes.extend(self.tell_how_to_become_owner(false));
        self.forget_past_outage(&actor.chat);
        self.someone_wrote.notify_waiters();
        changes
    }

    /// Whom the item is for, as they are called now: its name for them may have passed to somebody else.
    pub(crate) fn reader_of(&self, item: &OutboxItem) -> Option<String> {
        let settings = self.env.settings();
        let (named, holder) = (item.person.clone()?, settings.person(&item.delivery.to));
        Some(if settings.contact(&holder).is_some() { holder } else { named })
    }

    /// The person's next messenger address after the item's present one; one not tried yet, if there is any.
    fn next_address(&self, item: &OutboxItem) -> Option<Address> {
        let person = &self.reader_of(item)?;
        let here = &item.delivery.to;
        let mut others = self.people.addresses(&self.env.settings(), person);
        if here.is_terminal() {
            let visited = self.people.visits(person).into_iter().map(|visit| visit.address);
            let known: Vec<_> = visited.filter(|visited| others.iter().any(|own| own.same_peer(visited))).collect();
            others.splice(0..0, known);
        }
        others.retain(|address| !address.is_terminal() && !address.same_peer(here));
        others.into_iter().min_by_key(|address| item.tried.iter().filter(|tried| tried.same_peer(address)).count())
    }

    fn untried_address(&self, item: &OutboxItem) -> Option<Address> {
        self.next_address(item).filter(|next| !item.has_tried(next))
    }
}
