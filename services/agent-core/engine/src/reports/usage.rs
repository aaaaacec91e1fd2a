//! Tokens, cost and quotas.

use domain::{Settings, quota::Spend, settings::Language};
use serde_json::{Value, json};

use super::Sheet;
use crate::{
    Engine, budget,
    records::Actor,
    words::{count, dollars, say},
};

impl Engine {
    /// The whole installation for an owner in private; for anyone else, their own spending and the quotas on them.
    pub(crate) fn usage_report(
        &self,
        settings: &Settings,
        actor: Option<&Actor>,
        language: Language,
    ) -> (Sheet, Value) {
        let actor = actor.filter(|actor| !actor.is_private(settings));
        let mut totals = self.budget.totals(settings, self.now());
        totals.retain(|account, _| actor.is_none_or(|actor| *account == format!("person:{}", actor.person)));
        // Each call counts against exactly one person, and may against several agents.
        let persons = totals.iter().filter(|(account, _)| account.starts_with("person:")).map(|(_, spent)| *spent);
        let (today, month) = persons.fold(<(Spend, Spend)>::default(), |sum, spent| (sum.0 + spent.0, sum.1 + spent.1));
        let show =
            |spend: Spend| say!(language, "{} tokens, {}", "токенов: {}, {}", count(spend.tokens), dollars(spend.cost));
        let mut sheet = Sheet::titled(say!(language, "Usage, with days in {}", "Расход, дни по {}", settings.timezone));
        sheet.row(say!(language, "Today", "Сегодня"), show(today));
        sheet.row(say!(language, "This month", "За месяц"), show(month));
        let kinds = [
            ("agent:", say!(language, "Agents", "Агенты")),
            ("model:", say!(language, "Models", "Модели")),
            ("channel:", say!(language, "Channels", "Каналы")),
            ("person:", say!(language, "People", "Люди")),
        ];
        for (kind, label) in kinds.into_iter().filter(|_| actor.is_none()) {
            let mut named: Vec<_> =
                totals.iter().filter_map(|(account, spent)| Some((account.strip_prefix(kind)?, spent))).collect();
            named.sort_by_key(|(_, (_, month))| -month.tokens);
            let line = |(name, (today, month)): (&str, &(Spend, Spend))| {
                say!(
                    language,
                    "{name}: {} today; {} this month",
                    "{name}: сегодня {}; за месяц {}",
                    show(*today),
                    show(*month)
                )
            };
            sheet.rows(label, named.into_iter().take(20).map(line));
        }
        let standings = self.standings(actor.map(budget::accounts).as_deref());
        let quota = |standing: &budget::Standing| {
            let (account, key, amounts, resets) =
                (&standing.account, standing.limit.key(), standing.amounts(), standing.resets_on);
            say!(
                language,
                "{account} {key}: {amounts}, resets on {resets}",
                "{account} {key}: {amounts}, обновится {resets}"
            )
        };
        let none = standings.is_empty().then(|| say!(language, "none", "нет"));
        sheet.rows(say!(language, "Quotas", "Квоты"), standings.iter().map(quota).chain(none));
        let accounts =
            totals.iter().map(|(account, (today, month))| json!({"account": account, "today": today, "month": month}));
        (sheet, json!({"today": today, "month": month, "accounts": accounts.collect::<Vec<_>>(), "quotas": standings}))
    }
}
