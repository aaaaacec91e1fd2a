//! Money: what has been spent, and what a model call may still take.

use std::collections::{BTreeMap, HashMap};

use chrono::NaiveDate;
use domain::{
    Address, Settings,
    chat::Usage,
    quota::{Limit, Period, Quota, Spend, Unit},
    routing::Binding,
    settings::Model,
};
use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::Notify;

use crate::{
    Engine,
    records::{Actor, Change},
    words::{count, dollars, say},
};

/// A reply with less room than this is not worth its prompt.
const LEAST_OUTPUT: u64 = 128;
const WARN_AT: f64 = 0.8;

/// An account is `agent:…`, `channel:…`, `account:…` or `binding:…`, which may have a quota, or `person:…` or `model:…`.
pub(crate) struct Budget {
    books: Mutex<Books>,
    released: Notify,
}

#[derive(Default)]
struct Books {
    spent: BTreeMap<(String, NaiveDate), Spend>,
    /// The most that the calls in flight can take, and their number.
    reserved: HashMap<String, (Spend, u32)>,
}

/// One limit of one account, and how much of it is gone.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Standing {
    pub account: String,
    #[serde(flatten)]
    pub limit: Limit,
    pub used: f64,
    pub resets_on: NaiveDate,
}

impl Standing {
    pub(crate) fn amounts(&self) -> String {
        let show = |amount: f64| if self.limit.unit == Unit::Dollars { dollars(amount) } else { count(amount as i64) };
        format!("{} / {}", show(self.used), show(self.limit.amount))
    }
}

impl Books {
    fn spent(&self, account: &str, period: Period, today: NaiveDate) -> Spend {
        let days = (account.to_owned(), period.first_day(today))..=(account.to_owned(), today);
        self.spent.range(days).fold(Spend::default(), |sum, (_, spend)| sum + *spend)
    }

    fn standings(&self, quotas: &[(String, Quota)], today: NaiveDate) -> Vec<Standing> {
        let limits = quotas.iter().flat_map(|(account, quota)| quota.limits().map(move |limit| (account, limit)));
        let standing = |(account, limit): (&String, Limit)| Standing {
            account: account.clone(),
            used: self.spent(account, limit.period, today).amount(limit.unit),
            resets_on: limit.period.resets_on(today),
            limit,
        };
        limits.map(standing).collect()
    }
}

impl Budget {
    pub(crate) fn new(rows: Vec<(String, NaiveDate, Spend)>) -> Self {
        let spent = rows.into_iter().map(|(account, day, spend)| ((account, day), spend)).collect();
        Self { books: Mutex::new(Books { spent, ..Books::default() }), released: Notify::new() }
    }

    /// Today's and this month's spending of every account that has any this month.
    pub(crate) fn totals(&self, settings: &Settings, now: domain::Time) -> BTreeMap<String, (Spend, Spend)> {
        let (books, today) = (self.books.lock(), today(settings, now));
        let active = books.spent.keys().filter(|(_, day)| *day >= Period::Month.first_day(today));
        let totals = |a: &String| (books.spent(a, Period::Day, today), books.spent(a, Period::Month, today));
        active.map(|(account, _)| (account.clone(), totals(account))).collect()
    }
}

pub(crate) fn payers(chat: &Address, binding: Option<&Binding>) -> Vec<String> {
    let account = (!chat.is_terminal()).then(|| format!("account:{}/{}", chat.channel, chat.account()));
    let binding = binding.map(|binding| format!("binding:{}", binding.matches));
    [Some(format!("channel:{}", chat.channel)), account, binding].into_iter().flatten().collect()
}

pub(crate) fn accounts(actor: &Actor) -> Vec<String> {
    let own = [format!("agent:{}", actor.agent), format!("person:{}", actor.person)];
    let unique: std::collections::BTreeSet<_> = own.into_iter().chain(actor.payers.iter().cloned()).collect();
    unique.into_iter().collect()
}

/// The quotas of these accounts, or of all.
fn quotas(settings: &Settings, of: Option<&[String]>) -> Vec<(String, Quota)> {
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

fn today(settings: &Settings, now: domain::Time) -> NaiveDate {
    now.with_timezone(&settings.timezone).date_naive()
}

/// The price of a call at its worst: all input written to the cache, or none read from it.
fn at_most(model: &Model, input: u64, output: u64) -> Spend {
    let cost = |cache_write| model.cost(&Usage { input, output, cache_write, ..Usage::default() });
    Spend { tokens: (input + output) as i64, cost: cost(0).max(cost(input)) }
}

/// Room for one model call. Dropped unsettled, as by `/stop`, it charges the input, which the provider has had.
pub(crate) struct Reservation<'a> {
    engine: &'a Engine,
    accounts: Vec<String>,
    day: NaiveDate,
    held: Spend,
    input: Spend,
    /// What the journal has been told already, so that a crash in mid-call leaves the input counted.
    booked: Spend,
    /// Set when a quota applies.
    pub(crate) max_output: Option<u64>,
}

impl Engine {
    pub fn standings(&self, accounts: Option<&[String]>) -> Vec<Standing> {
        let settings = self.settings();
        self.budget.books.lock().standings(&quotas(&settings, accounts), today(&settings, self.now()))
    }

    /// Waits while only other calls in flight are in the way. The error is the limit that has no room.
    pub(crate) async fn reserve(
        &self,
        actor: &Actor,
        model: &Model,
        input: u64,
        wanted_output: u64,
    ) -> Result<Reservation<'_>, Standing> {
        let mut accounts = accounts(actor);
        accounts.push(format!("model:{}", model.name()));
        loop {
            let released = self.budget.released.notified();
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
    ) -> Result<Option<Reservation<'_>>, Standing> {
        let settings = self.settings();
        let (mut books, day) = (self.budget.books.lock(), today(&settings, self.now()));
        let standings = books.standings(&quotas(&settings, Some(accounts)), day);
        let (prompt, per_token) = (at_most(model, input, 0), at_most(model, 0, 1));
        let mut output = wanted;
        for standing in &standings {
            let unit = standing.limit.unit;
            let (reserved, in_flight) = books.reserved.get(&standing.account).copied().unwrap_or_default();
            let room = |taken: f64| match standing.limit.amount - taken - prompt.amount(unit) {
                left if left <= 0.0 => 0,
                left => (left / per_token.amount(unit)) as u64,
            };
            if room(standing.used) < wanted.min(LEAST_OUTPUT) {
                return Err(standing.clone());
            }
            if in_flight > 0 && room(standing.used + reserved.amount(unit)) < wanted {
                return Ok(None);
            }
            output = output.min(room(standing.used));
        }
        let held = at_most(model, input, output);
        for account in accounts {
            let (reserved, in_flight) = books.reserved.entry(account.clone()).or_default();
            (*reserved, *in_flight) = (*reserved + held, *in_flight + 1);
        }
        let (limited, accounts) = (!standings.is_empty(), accounts.to_vec());
        if limited {
            self.commit(vec![Change::Spend { accounts: accounts.clone(), day, spend: prompt }]);
        }
        let booked = if limited { prompt } else { Spend::default() };
        Ok(Some(Reservation {
            engine: self,
            accounts,
            day,
            held,
            input: prompt,
            booked,
            max_output: limited.then_some(output),
        }))
    }

    /// Tells the owners, once in each period, of every limit that is nearly used up or has refused a call.
    pub(crate) fn warn_of(&self, standing: &Standing) -> Vec<Change> {
        let (account, key) = (&standing.account, standing.limit.key());
        // One large prompt can be refused early, which must not use up the warning that the quota is nearly gone.
        let stage = if standing.used >= standing.limit.amount * WARN_AT { "warned" } else { "refused" };
        let (mark, period) =
            (format!("{stage}/{account}/{key}"), format!("{} {}", standing.resets_on, standing.limit.amount));
        if self.facts.marks.get(&mark).as_ref() == Some(&period) {
            return Vec::new();
        }
        let (settings, amounts, resets) = (self.settings(), standing.amounts(), standing.resets_on);
        let percent = (standing.used / standing.limit.amount.max(f64::MIN_POSITIVE) * 100.0).min(100.0).floor();
        let text = say!(
            settings.language,
            "The quota {key} of `{account}` is running out: {percent}% is used ({amounts}). It resets on {resets}.",
            "Квота {key} у `{account}` заканчивается: израсходовано {percent}% ({amounts}). Она обновится {resets}."
        );
        let mut changes = self.alert(&settings, &text);
        changes.push(self.facts.marks.put(&mark, period));
        changes
    }
}

impl Reservation<'_> {
    /// Replaces the reservation with what the call really took.
    pub(crate) fn settle(mut self, spend: Spend) -> Vec<Change> {
        self.release(spend)
    }

    fn release(&mut self, spend: Spend) -> Vec<Change> {
        let (engine, accounts) = (self.engine, std::mem::take(&mut self.accounts));
        let mut books = engine.budget.books.lock();
        for account in &accounts {
            *books.spent.entry((account.clone(), self.day)).or_default() += spend;
            match books.reserved.get_mut(account) {
                Some((reserved, in_flight @ 2..)) => (*reserved, *in_flight) = (*reserved + -self.held, *in_flight - 1),
                _ => drop(books.reserved.remove(account)),
            }
        }
        drop(books);
        engine.budget.released.notify_waiters();
        let mut standings = engine.standings(Some(&accounts));
        standings.retain(|standing| standing.used >= standing.limit.amount * WARN_AT);
        let mut changes = vec![Change::Spend { accounts, day: self.day, spend: spend + -self.booked }];
        changes.extend(standings.iter().flat_map(|standing| engine.warn_of(standing)));
        changes
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        if !self.accounts.is_empty() {
            let changes = self.release(self.input);
            self.engine.commit(changes);
        }
    }
}
