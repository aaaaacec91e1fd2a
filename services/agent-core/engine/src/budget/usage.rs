//! Tokens, cost and quotas, as a report.

use std::collections::BTreeSet;

use domain::{
    Phrase, Settings,
    admin::replies::{AccountUsage, Usage},
    phrase,
    quota::{Period, QuotaStatus, Spend},
};

use super::{Budget, accounts, amounts};
use crate::{
    format::{count, dollars},
    records::Actor,
    sheet::Sheet,
};

const MAX_LINES_OF_A_KIND: usize = 20;

impl Budget {
    /// The whole installation's; or with a `spender`, their own spending and the quotas on them.
    pub(crate) fn usage(&self, spender: Option<&Actor>) -> Usage {
        let today = self.today();
        let quotas = self.quotas(spender.map(accounts).as_deref());
        let totals = self.totals.lock();
        let this_month = totals.spent.keys().filter(|(_, day)| *day >= Period::Month.first_day(today));
        let mut active: BTreeSet<_> = this_month.map(|(account, _)| account).collect();
        active.retain(|account| spender.is_none_or(|spender| **account == format!("person:{}", spender.person)));
        let usage = |account: &String| AccountUsage {
            account: account.clone(),
            today: totals.spent(account, Period::Day, today),
            month: totals.spent(account, Period::Month, today),
        };
        let accounts: Vec<_> = active.into_iter().map(usage).collect();
        // Each call counts against exactly one person, and may against several agents.
        let sum = |period: fn(&AccountUsage) -> Spend| {
            let persons = accounts.iter().filter(|usage| usage.account.starts_with("person:"));
            persons.fold(Spend::default(), |sum, usage| sum + period(usage))
        };
        Usage { today: sum(|usage| usage.today), month: sum(|usage| usage.month), accounts, quotas }
    }

    /// Only an owner in private sees what others spend.
    pub(crate) fn sheet_for(&self, settings: &Settings, reader: &Actor) -> Sheet {
        let everything = reader.is_private(settings);
        let mut usage = self.usage((!everything).then_some(reader));
        usage.accounts.retain(|_| everything);
        usage_sheet(settings, &usage)
    }
}

pub(crate) fn usage_sheet(settings: &Settings, usage: &Usage) -> Sheet {
    let mut sheet = Sheet::titled(phrase!("usage-title", zone = settings.timezone));
    sheet.row(phrase!("usage-today"), spend(usage.today));
    sheet.row(phrase!("usage-month"), spend(usage.month));
    for (kind, label) in [
        ("agent:", phrase!("usage-agents")),
        ("model:", phrase!("usage-models")),
        ("channel:", phrase!("usage-channels")),
        ("person:", phrase!("usage-people")),
    ] {
        let mut named: Vec<_> =
            usage.accounts.iter().filter_map(|it| Some((it.account.strip_prefix(kind)?, it))).collect();
        named.sort_by_key(|(_, spent)| -spent.month.tokens);
        let line = |(name, spent): (&str, &AccountUsage)| {
            phrase!("usage-account", name = name, today = spend(spent.today), month = spend(spent.month))
        };
        sheet.rows(label, named.into_iter().take(MAX_LINES_OF_A_KIND).map(line));
    }
    let none = usage.quotas.is_empty().then(|| phrase!("usage-no-quota"));
    sheet.rows(phrase!("usage-quotas"), usage.quotas.iter().map(quota).chain(none));
    sheet
}

fn spend(spend: Spend) -> Phrase {
    phrase!("usage-spend", tokens = count(spend.tokens), cost = dollars(spend.cost))
}

fn quota(quota: &QuotaStatus) -> Phrase {
    phrase!(
        "usage-quota",
        account = quota.account,
        key = quota.limit.key(),
        amounts = amounts(quota),
        day = quota.resets_on
    )
}
