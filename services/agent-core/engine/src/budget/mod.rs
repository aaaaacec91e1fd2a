//! Money: what has been spent, and what a model call may still take.
//!
//! An account is `agent:…`, `channel:…`, `account:…` or `binding:…`, which may have a quota, or `person:…` or `model:…`.

mod usage;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use chrono::NaiveDate;
use domain::{
    Settings,
    chat::Usage,
    phrase,
    quota::{Limit, Period, Quota, QuotaStatus, Spend, Unit},
    settings::Model,
};
use parking_lot::Mutex;
use tokio::sync::Notify;
pub(crate) use usage::usage_sheet;

use crate::{
    env::Env,
    error::TurnError,
    format::{count, dollars},
    outbox::Outbox,
    records::{Actor, Change},
    store::Store,
    table::{Facts, Table},
};

/// A reply with less room than this is not worth its prompt.
const LEAST_OUTPUT: u64 = 128;
const WARN_AT: f64 = 0.8;
const WARNED: &str = "warned/";
const REFUSED: &str = "refused/";

pub(crate) struct Budget {
    env: Env,
    store: Arc<Store>,
    outbox: Arc<Outbox>,
    totals: Mutex<Totals>,
    released: Notify,
    /// For each limit, the period in which the owners were last told of it.
    told: Table<String>,
}

#[derive(Default)]
struct Totals {
    spent: BTreeMap<(String, NaiveDate), Spend>,
    in_flight: HashMap<String, InFlight>,
}

#[derive(Clone, Copy, Default)]
struct InFlight {
    calls: u32,
    at_most: Spend,
}

/// Room for one model call. Dropped unsettled, as by `/stop`, it charges what has been `taken`.
pub(crate) struct Reservation<'a> {
    budget: &'a Budget,
    accounts: Vec<String>,
    day: NaiveDate,
    held: Spend,
    /// At first the input, which the provider has had.
    pub(crate) taken: Spend,
    /// What the journal has been told already, so that a crash in mid-call leaves the input counted.
    booked: Spend,
    /// Set when a quota applies.
    pub(crate) max_output: Option<u64>,
}

impl Budget {
    pub(crate) fn new(
        env: Env,
        facts: &Facts<'_>,
        spending: Vec<(String, NaiveDate, Spend)>,
        store: Arc<Store>,
        outbox: Arc<Outbox>,
    ) -> Self {
        let spent = spending.into_iter().map(|(account, day, spend)| ((account, day), spend)).collect();
        let totals = Mutex::new(Totals { spent, ..Totals::default() });
        Self { env, store, outbox, totals, released: Notify::new(), told: facts.marks(&[WARNED, REFUSED]) }
    }

    /// Of these accounts, or of all.
    pub(crate) fn quotas(&self, accounts: Option<&[String]>) -> Vec<QuotaStatus> {
        self.totals.lock().against(&configured(&self.env.settings(), accounts), self.today())
    }

    /// Waits while only other calls in flight are in the way.
    pub(crate) async fn reserve(
        &self,
        actor: &Actor,
        model: &Model,
        input: u64,
        wanted_output: u64,
    ) -> Result<Reservation<'_>, TurnError> {
        let mut accounts = accounts(actor);
        accounts.push(format!("model:{}", model.name()));
        loop {
            let released = self.released.notified();
            if let Some(reservation) = self.try_reserve(&accounts, model, input, wanted_output)? {
                return Ok(reservation);
            }
            released.await;
        }
    }

    fn try_reserve(
        &self,
        accounts: &[String],
        model: &Model,
        input: u64,
        wanted: u64,
    ) -> Result<Option<Reservation<'_>>, TurnError> {
        let day = self.today();
        let mut totals = self.totals.lock();
        let quotas = totals.against(&configured(&self.env.settings(), Some(accounts)), day);
        let prompt = at_most(model, input, 0);
        let per_token = at_most(model, 0, 1);
        let mut output = wanted;
        for quota in &quotas {
            let unit = quota.limit.unit;
            if unit == Unit::Dollars && !model.has_known_cost() {
                return Err(TurnError::Unpriced { model: Box::new(model.clone()), account: quota.account.clone() });
            }
            let others = totals.in_flight.get(&quota.account).copied().unwrap_or_default();
            let room = |taken: f64| match quota.limit.amount - taken - prompt.amount(unit) {
                left if left <= 0.0 => 0,
                left => (left / per_token.amount(unit)) as u64,
            };
            if room(quota.used) < wanted.min(LEAST_OUTPUT) {
                return Err(TurnError::Quota(quota.clone()));
            }
            if others.calls > 0 && room(quota.used + others.at_most.amount(unit)) < wanted {
                return Ok(None);
            }
            output = output.min(room(quota.used));
        }
        let held = at_most(model, input, output);
        for account in accounts {
            let in_flight = totals.in_flight.entry(account.clone()).or_default();
            in_flight.calls += 1;
            in_flight.at_most += held;
        }
        let limited = !quotas.is_empty();
        if limited {
            self.store.commit([Change::Spend { accounts: accounts.to_vec(), day, spend: prompt }]);
        }
        Ok(Some(Reservation {
            budget: self,
            accounts: accounts.to_vec(),
            day,
            held,
            taken: prompt,
            booked: if limited { prompt } else { Spend::default() },
            max_output: limited.then_some(output),
        }))
    }

    /// Tells the owners, once in each period, of a limit that is nearly used up or has refused a call.
    pub(crate) fn warn_of(&self, quota: &QuotaStatus) -> Vec<Change> {
        // One large prompt can be refused early, which must not use up the warning that the quota is nearly gone.
        let stage = if quota.share_used() >= WARN_AT { WARNED } else { REFUSED };
        let mark = format!("{stage}{}/{}", quota.account, quota.limit.key());
        let period = format!("{} {}", quota.resets_on, quota.limit.amount);
        if self.told.get(&mark).as_ref() == Some(&period) {
            return Vec::new();
        }
        let mut changes = self.outbox.alert(&phrase!(
            "quota-running-out",
            key = quota.limit.key(),
            account = quota.account,
            percent = ((quota.share_used().min(1.0) * 100.0) as u64),
            amounts = amounts(quota),
            day = quota.resets_on
        ));
        changes.push(self.told.put(&mark, period));
        changes
    }

    fn today(&self) -> NaiveDate {
        self.env.now().with_timezone(&self.env.settings().timezone).date_naive()
    }
}

impl Totals {
    fn spent(&self, account: &str, period: Period, today: NaiveDate) -> Spend {
        let days = (account.to_owned(), period.first_day(today))..=(account.to_owned(), today);
        self.spent.range(days).fold(Spend::default(), |sum, (_, spend)| sum + *spend)
    }

    fn against(&self, quotas: &[(String, Quota)], today: NaiveDate) -> Vec<QuotaStatus> {
        let limits = quotas.iter().flat_map(|(account, quota)| quota.limits().map(move |limit| (account, limit)));
        let status = |(account, limit): (&String, Limit)| QuotaStatus {
            account: account.clone(),
            used: self.spent(account, limit.period, today).amount(limit.unit),
            resets_on: limit.period.resets_on(today),
            limit,
        };
        limits.map(status).collect()
    }
}

impl Reservation<'_> {
    /// Replaces the reservation with what the call really took. Call it once.
    pub(crate) fn settle(&mut self, spend: Spend) -> Vec<Change> {
        let accounts = std::mem::take(&mut self.accounts);
        let mut totals = self.budget.totals.lock();
        for account in &accounts {
            *totals.spent.entry((account.clone(), self.day)).or_default() += spend;
            match totals.in_flight.get_mut(account) {
                Some(in_flight) if in_flight.calls > 1 => {
                    in_flight.calls -= 1;
                    in_flight.at_most += -self.held;
                }
                _ => drop(totals.in_flight.remove(account)),
            }
        }
        drop(totals);
        self.budget.released.notify_waiters();
        let nearly_gone = self.budget.quotas(Some(&accounts)).into_iter().filter(|quota| quota.share_used() >= WARN_AT);
        let mut changes = vec![Change::Spend { accounts, day: self.day, spend: spend + -self.booked }];
        changes.extend(nearly_gone.flat_map(|quota| self.budget.warn_of(&quota)));
        changes
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        if !self.accounts.is_empty() {
            self.budget.store.commit(self.settle(self.taken));
        }
    }
}

fn accounts(actor: &Actor) -> Vec<String> {
    let own = [format!("agent:{}", actor.agent), format!("person:{}", actor.person)];
    let unique: BTreeSet<_> = own.into_iter().chain(actor.payers.iter().cloned()).collect();
    unique.into_iter().collect()
}

/// The config's quotas of these accounts, or of all.
fn configured(settings: &Settings, of: Option<&[String]>) -> Vec<(String, Quota)> {
    let mut all = Vec::new();
    let mut add = |quota: Quota, account: std::fmt::Arguments<'_>| {
        if quota != Quota::default() {
            all.push((account.to_string(), quota));
        }
    };
    settings.agents.iter().for_each(|agent| add(agent.quota, format_args!("agent:{}", agent.id)));
    settings.bindings.iter().for_each(|binding| add(binding.quota, format_args!("binding:{}", binding.matches)));
    for (name, channel) in &settings.channels {
        add(channel.quota, format_args!("channel:{name}"));
        channel.accounts.iter().for_each(|(id, account)| add(account.quota, format_args!("account:{name}/{id}")));
    }
    all.retain(|(account, _)| of.is_none_or(|accounts| accounts.contains(account)));
    all
}

/// The price of a call at its worst: all input written to the cache, or none read from it.
fn at_most(model: &Model, input: u64, output: u64) -> Spend {
    let cost = |cache_write| model.cost(&Usage { input, output, cache_write, ..Usage::default() });
    Spend { tokens: (input + output) as i64, cost: cost(0).max(cost(input)) }
}

/// `used / limit`
fn amounts(quota: &QuotaStatus) -> String {
    let show = |amount: f64| if quota.limit.unit == Unit::Dollars { dollars(amount) } else { count(amount as i64) };
    format!("{} / {}", show(quota.used), show(quota.limit.amount))
}
