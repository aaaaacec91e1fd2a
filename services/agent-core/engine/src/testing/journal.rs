//! The journal in memory. Records go through their stored form, as they do on a disk.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use async_trait::async_trait;
use chrono::NaiveDate;
use domain::{
    Time,
    event::Happening,
    quota::Spend,
    session::{Body, Entry, ModelCall, SessionKey, SessionRow},
};
use futures::{FutureExt, future::BoxFuture};
use indexmap::IndexMap;
use parking_lot::Mutex;
use serde::{Serialize, de::DeserializeOwned};
use tokio::sync::oneshot;

use super::{Port, TestClock};
use crate::{
    ports::{Clock, Fact, Journal, JournalError, JournalReader, Stored},
    records::{Change, Input, OutboxItem, Purpose, Turn},
};

pub(crate) struct Disk {
    clock: Arc<TestClock>,
    rows: Mutex<Rows>,
    /// Set while the disk is full.
    unwritten: Mutex<Option<Vec<Commit>>>,
}

type Commit = (Vec<Change>, oneshot::Sender<()>);

#[derive(Default)]
struct Rows {
    seen: HashSet<String>,
    wordings: BTreeMap<String, i64>,
    inputs: IndexMap<String, Input>,
    turns: IndexMap<String, Turn>,
    sessions: IndexMap<SessionKey, BTreeMap<u64, Entry>>,
    model_calls: Vec<ModelCall>,
    spending: BTreeMap<(String, NaiveDate), Spend>,
    outbox: IndexMap<String, OutboxRow>,
    facts: BTreeMap<(String, String), String>,
    events: Vec<Happening>,
    unreadable: Vec<String>,
}

struct OutboxRow {
    item: OutboxItem,
    settled: Option<Time>,
    failure: Option<String>,
}

impl Disk {
    pub(super) fn new(clock: Arc<TestClock>) -> Self {
        Self { clock, rows: Mutex::default(), unwritten: Mutex::default() }
    }

    /// Commits wait until there is room again.
    pub(crate) fn fill_up(&self) {
        *self.unwritten.lock() = Some(Vec::new());
    }

    pub(crate) fn make_room(&self) {
        let waiting = self.unwritten.lock().take();
        waiting.into_iter().flatten().for_each(|commit| self.write(commit));
    }

    pub(crate) fn events(&self) -> Vec<Happening> {
        self.rows.lock().events.clone()
    }

    pub(crate) fn entries(&self) -> Vec<Entry> {
        self.rows.lock().sessions.values().flat_map(BTreeMap::values).cloned().collect()
    }

    /// Makes every fact of this kind unreadable.
    pub(crate) fn damage(&self, kind: &str) {
        let mut rows = self.rows.lock();
        let damaged = rows.facts.iter_mut().filter(|((own, _), _)| own == kind).map(|(_, json)| *json = "{dam".into());
        assert!(damaged.count() > 0, "there is no {kind}");
    }

    /// The kinds that the engine has reported.
    pub(crate) fn unreadable(&self) -> Vec<String> {
        self.rows.lock().unreadable.clone()
    }

    pub(super) fn lose_unwritten(&self) {
        *self.unwritten.lock() = None;
    }

    fn write(&self, (changes, done): Commit) {
        let mut rows = self.rows.lock();
        changes.into_iter().for_each(|change| rows.apply(change, self.clock.now()));
        let _ = done.send(());
    }
}

fn as_stored<T: Serialize + DeserializeOwned>(record: &T) -> T {
    serde_json::from_str(&serde_json::to_string(record).unwrap()).unwrap()
}

impl Rows {
    fn apply(&mut self, change: Change, now: Time) {
        match change {
            Change::Seen(key) => drop(self.seen.insert(key)),
            Change::Wording { message, digest } => drop(self.wordings.insert(message, digest)),
            Change::OutboxWithdrawn(id) => drop(self.outbox.shift_remove(&id)),
            Change::Input(input) => drop(self.inputs.insert(input.id.clone(), as_stored(&*input))),
            Change::InputTaken(id) => drop(self.inputs.shift_remove(&id)),
            Change::Turn(turn) => drop(self.turns.insert(turn.id.clone(), as_stored(&*turn))),
            Change::Entry(session, entry) => {
                self.sessions.entry(session).or_default().entry(entry.seq).or_insert(as_stored(&*entry));
            }
            Change::ModelCall(_, call, _) => self.model_calls.push(as_stored(&*call)),
            Change::Spend { accounts, day, spend } => {
                accounts.into_iter().for_each(|account| *self.spending.entry((account, day)).or_default() += spend);
            }
            Change::Outbox(item) => {
                let row = OutboxRow { item: as_stored(&*item), settled: None, failure: None };
                self.outbox.insert(item.delivery.id, row);
            }
            Change::OutboxSettled { id, failure } => {
                self.outbox[&id].settled = Some(now);
                self.outbox[&id].failure = failure;
            }
            Change::Fact { kind, key, json: Some(json) } => drop(self.facts.insert((kind.into(), key), json)),
            Change::Fact { kind, key, json: None } => drop(self.facts.remove(&(kind.into(), key))),
            Change::Event(_, what) => self.events.push(as_stored(&what)),
            Change::SessionDeleted(session) => {
                self.sessions.shift_remove(&session);
                self.turns.retain(|_, turn| turn.session != session);
            }
        }
    }

    fn own_turns(&self) -> impl DoubleEndedIterator<Item = &Turn> {
        self.turns.values().filter(|turn| !matches!(turn.purpose, Purpose::Delegated { .. }))
    }

    fn log(&self, session: &SessionKey) -> impl DoubleEndedIterator<Item = &Entry> {
        self.sessions.get(session).into_iter().flat_map(BTreeMap::values)
    }
}

#[async_trait]
impl Journal for Port<Disk> {
    fn commit(&self, changes: Vec<Change>) -> BoxFuture<'static, ()> {
        let (done, written) = oneshot::channel();
        match &mut *self.part.unwritten.lock() {
            _ if self.killed.is_cancelled() => {}
            Some(unwritten) => unwritten.push((changes, done)),
            None => self.part.write((changes, done)),
        }
        async {
            if written.await.is_err() {
                std::future::pending::<()>().await;
            }
        }
        .boxed()
    }

    async fn load(&self) -> Result<Stored, JournalError> {
        let rows = self.part.rows.lock();
        Ok(Stored {
            facts: rows
                .facts
                .iter()
                .map(|((kind, key), json)| Fact { kind: kind.clone(), key: key.clone(), json: json.clone() })
                .collect(),
            spending: rows.spending.iter().map(|((account, day), spend)| (account.clone(), *day, *spend)).collect(),
            turns: rows.own_turns().filter(|turn| turn.ended.is_none()).cloned().collect(),
            inputs: rows.inputs.values().cloned().collect(),
            outbox: rows.outbox.values().filter(|row| row.settled.is_none()).map(|row| row.item.clone()).collect(),
        })
    }

    fn report_unreadable(&self, kind: &str) {
        self.part.rows.lock().unreadable.push(kind.into());
    }
}

#[async_trait]
impl JournalReader for Port<Disk> {
    fn has_seen(&self, key: &str) -> bool {
        let unwritten = self.part.unwritten.lock();
        let mut queued = unwritten.iter().flatten().flat_map(|(changes, _)| changes);
        self.part.rows.lock().seen.contains(key)
            || queued.any(|change| matches!(change, Change::Seen(own) if own == key))
    }

    async fn wording(&self, message: &str) -> Result<Option<i64>, JournalError> {
        Ok(self.part.rows.lock().wordings.get(message).copied())
    }

    async fn undelivered_of(&self, turn: &str) -> Result<Vec<(OutboxItem, String)>, JournalError> {
        let mut all = self.undelivered().await?;
        all.retain(|(item, _)| item.cause.as_ref().is_some_and(|cause| cause.is_of(turn)));
        Ok(all)
    }

    async fn window(&self, session: &SessionKey) -> Result<Vec<Entry>, JournalError> {
        let rows = self.part.rows.lock();
        let keep_from =
            |entry: &Entry| if let Body::Summary { keep_from, .. } = entry.body { Some(keep_from) } else { None };
        let from = rows.log(session).rev().find_map(keep_from).unwrap_or(0);
        Ok(rows.log(session).filter(|entry| entry.seq >= from).cloned().collect())
    }

    async fn entries(&self, session: &SessionKey, from: u64, limit: u64) -> Result<Vec<Entry>, JournalError> {
        Ok(self.part.rows.lock().log(session).filter(|entry| entry.seq >= from).take(limit as usize).cloned().collect())
    }

    async fn sessions(&self, conversation: Option<&str>) -> Result<Vec<SessionRow>, JournalError> {
        let row = |(id, (key, log)): (i64, (&SessionKey, &BTreeMap<u64, Entry>))| {
            let wanted =
                !key.name.starts_with(SessionKey::ONE_OFF) && conversation.is_none_or(|own| own == key.conversation);
            let last = log.values().next_back().filter(|_| wanted)?;
            Some(SessionRow { id, key: key.clone(), entries: last.seq + 1, updated: last.at })
        };
        let mut found: Vec<_> = (1..).zip(&self.part.rows.lock().sessions).filter_map(row).collect();
        found.sort_by_key(|row| std::cmp::Reverse(row.updated));
        Ok(found)
    }

    async fn mentions(&self, space: &str, texts: &[String]) -> Result<Vec<(SessionKey, String)>, JournalError> {
        let rows = self.part.rows.lock();
        let has_one = |entry: &&Entry| texts.iter().any(|text| serde_json::to_string(entry).unwrap().contains(text));
        let sessions = rows.sessions.iter().filter(|(key, _)| key.space == space);
        Ok(sessions
            .flat_map(|(key, log)| log.values().filter(has_one).map(|it| (key.clone(), it.turn.clone())))
            .collect())
    }

    async fn turns_of(&self, session: &SessionKey) -> Result<Vec<String>, JournalError> {
        Ok(self.part.rows.lock().turns.values().filter(|it| it.session == *session).map(|it| it.id.clone()).collect())
    }

    async fn turn(&self, id: &str) -> Result<Option<Turn>, JournalError> {
        Ok(self.part.rows.lock().turns.get(id).cloned())
    }

    async fn last_turn(&self, conversation: Option<&str>) -> Result<Option<Turn>, JournalError> {
        let is_quiet = |turn: &Turn| turn.ended.as_ref().is_some_and(|ending| ending.quiet);
        let wanted = |turn: &&Turn| conversation.is_none_or(|own| own == turn.session.conversation && !is_quiet(turn));
        Ok(self.part.rows.lock().own_turns().rfind(wanted).cloned())
    }

    async fn model_calls(&self, turn: &str, _: bool) -> Result<Vec<(ModelCall, Option<String>)>, JournalError> {
        let rows = self.part.rows.lock();
        Ok(rows.model_calls.iter().filter(|call| call.turn == turn).map(|call| (call.clone(), None)).collect())
    }

    async fn delivered_to(&self, person: &str, since: Time) -> Result<Vec<OutboxItem>, JournalError> {
        let rows = self.part.rows.lock();
        let delivered = rows.outbox.values().filter(|row| row.settled.is_some() && row.failure.is_none());
        let theirs = |item: &&OutboxItem| item.person.as_deref() == Some(person) && item.addressed >= since;
        Ok(delivered.map(|row| &row.item).filter(theirs).cloned().collect())
    }

    async fn undelivered(&self) -> Result<Vec<(OutboxItem, String)>, JournalError> {
        let rows = self.part.rows.lock();
        Ok(rows.outbox.values().filter_map(|row| Some((row.item.clone(), row.failure.clone()?))).collect())
    }
}
