//! What the models have cost, by day, agent and model, and against the quotas.

use std::collections::BTreeMap;

use axum::{extract::Query, response::Response};
use bus::console::{GetSpending, Spending};
use chrono::{Days, NaiveDate};
use domain::{
    admin::GetUsage,
    quota::{Period, QuotaStatus, Spend, Unit},
};
use maud::{Markup, html};
use serde::Deserialize;

use super::{
    View,
    figures::percent,
    frame::Section,
    parts::{Tone, bar, card, choice, empty, heading, tile},
};

const DAYS: usize = 30;
/// The last colour is for all the other models.
const COLOURS: usize = 5;
const MODEL: &str = "model:";

#[derive(Deserialize)]
pub(crate) struct Wanted {
    unit: Option<Unit>,
}

struct Charts<'a> {
    view: &'a View,
    spending: Spending,
    since: NaiveDate,
    unit: Unit,
}

pub(crate) async fn page(view: View, Query(Wanted { unit }): Query<Wanted>) -> Response {
    view.show(Section::Spending, content(&view, unit).await)
}

async fn content(view: &View, unit: Option<Unit>) -> Result<Markup, bus::Error> {
    let request = GetSpending { since: view.today() - Days::new(DAYS as u64 - 1) };
    let (spending, usage) = tokio::try_join!(view.app.ask_core(&request), view.app.ask_core(&GetUsage {}))?;
    let usage = usage.data;
    let unit = unit.unwrap_or(if spending.days.iter().any(|it| it.cost > 0.0) { Unit::Dollars } else { Unit::Tokens });
    let charts = Charts { view, spending, since: request.since, unit };
    let period = charts.totals(MODEL).into_iter().fold(Spend::default(), |sum, (_, spend)| sum + spend);
    let spent = |label: String, spend: Spend| {
        tile(&label, &view.dollars(spend.cost), &say!(view, "tokens", number = view.count(spend.tokens)))
    };
    let (dollars, tokens) = (say!(view, "spending-in-dollars"), say!(view, "spending-in-tokens"));
    let chosen = if unit == Unit::Dollars { "dollars" } else { "tokens" };
    let units = choice(&say!(view, "spending-unit"), "unit", &[("dollars", &dollars), ("tokens", &tokens)], chosen);
    Ok(html! {
        (heading(&say!(view, "section-spending"), html! { form { (units) } }))
        div.tiles {
            (spent(say!(view, "spending-today"), usage.today))
            (spent(say!(view, "spending-month"), usage.month))
            (spent(say!(view, "spending-period", number = DAYS), period))
            (tile(&say!(view, "spending-cached"), &charts.cached_share(None), &say!(view, "spending-cached-of")))
        }
        @if charts.spending.days.is_empty() {
            (empty(&say!(view, "spending-empty"), &say!(view, "spending-empty-next")))
        } @else {
            (card(&say!(view, "spending-by-day"), charts.by_day()))
            div.columns {
                div { (card(&say!(view, "spending-by-model"), charts.by(MODEL))) }
                div { (card(&say!(view, "spending-by-agent"), charts.by("agent:"))) }
            }
        }
        (card(&say!(view, "spending-quotas"), quotas(view, &usage.quotas)))
    })
}

fn amount(view: &View, unit: Unit, amount: f64) -> String {
    if unit == Unit::Dollars { view.dollars(amount) } else { view.count(amount as u64) }
}

fn colour(rank: usize) -> String {
    format!("colour-{}", rank.min(COLOURS - 1))
}

impl Charts<'_> {
    /// Of the accounts of one kind, by their names. The largest first.
    fn totals(&self, kind: &str) -> Vec<(&str, Spend)> {
        let mut totals = BTreeMap::<_, Spend>::new();
        for it in &self.spending.days {
            if let Some(name) = it.account.strip_prefix(kind) {
                *totals.entry(name).or_default() += Spend { tokens: it.tokens, cost: it.cost };
            }
        }
        let mut totals = Vec::from_iter(totals);
        totals.sort_by(|(_, a), (_, b)| b.amount(self.unit).total_cmp(&a.amount(self.unit)));
        totals
    }

    fn cached_share(&self, model: Option<&str>) -> String {
        let calls = self.spending.caching.iter().filter(|it| model.is_none_or(|model| it.model == model));
        percent(calls.clone().map(|it| it.cached as f64).sum(), calls.map(|it| it.input as f64).sum())
    }

    fn by(&self, kind: &str) -> Markup {
        let (view, totals) = (self.view, self.totals(kind));
        let largest = totals.first().map_or(0.0, |(_, spend)| spend.amount(self.unit)).max(f64::MIN_POSITIVE);
        html! {
            @for (rank, (name, spend)) in totals.iter().enumerate() {
                div.measure {
                    span { (name) @if self.spending.caching.iter().any(|it| kind == MODEL && it.model == *name) { small { (say!(view, "why-cached", share = self.cached_share(Some(name)))) } } }
                    (bar(if kind == MODEL { colour(rank) } else { "plain".into() }, 0.0, spend.amount(self.unit) / largest))
                    span { (amount(view, self.unit, spend.amount(self.unit))) }
                }
            }
        }
    }

    fn by_day(&self) -> Markup {
        let (view, models) = (self.view, self.totals(MODEL));
        let mut days: BTreeMap<_, _> = self.since.iter_days().take(DAYS).map(|day| (day, [0.0; COLOURS])).collect();
        for it in &self.spending.days {
            let rank = models.iter().position(|(name, _)| it.account.strip_prefix(MODEL) == Some(name));
            if let Some((day, rank)) = days.get_mut(&it.day).zip(rank) {
                day[rank.min(COLOURS - 1)] += Spend { tokens: it.tokens, cost: it.cost }.amount(self.unit).max(0.0);
            }
        }
        let sum = |parts: &[f64]| parts.iter().sum::<f64>();
        let top = days.values().map(|parts| sum(parts)).fold(f64::MIN_POSITIVE, f64::max);
        let words =
            |day: &NaiveDate, parts: &[f64]| format!("{}: {}", view.day(*day), amount(view, self.unit, sum(parts)));
        let spoken: Vec<_> =
            days.iter().filter(|(_, parts)| sum(*parts) > 0.0).map(|(day, parts)| words(day, parts)).collect();
        html! {
            small { (amount(view, self.unit, top)) }
            svg.chart viewBox={ "0 0 " (DAYS * 10) " 100" } preserveAspectRatio="none" role="img" aria-label=(spoken.join("; ")) {
                @for (index, (day, parts)) in days.iter().enumerate() {
                    g {
                        title { (words(day, parts)) }
                        @for (rank, part) in parts.iter().enumerate().filter(|(_, part)| **part > 0.0) {
                            rect class=(colour(rank)) x=(index * 10 + 1) width="8" height=(format!("{:.2}", 100.0 * part / top))
                                y=(format!("{:.2}", 100.0 - 100.0 * sum(&parts[..=rank]) / top)) {}
                        }
                    }
                }
            }
            div.axis { @for day in [0, DAYS / 2, DAYS - 1] { small { (view.day(self.since + Days::new(day as u64))) } } }
            div.legend {
                @for (rank, (name, _)) in models.iter().enumerate().take(COLOURS) {
                    small class=(colour(rank)) { (name) @if rank == COLOURS - 1 && models.len() > COLOURS { ", …" } }
                }
            }
        }
    }
}

fn quotas(view: &View, quotas: &[QuotaStatus]) -> Markup {
    html! {
        @if quotas.is_empty() { (empty(&say!(view, "spending-no-quotas"), &say!(view, "spending-no-quotas-next"))) }
        @for quota in quotas {
            @let tone = match quota.share_used() { 1.0.. => Tone::Bad, 0.8.. => Tone::Warning, _ => Tone::Good };
            @let period = if quota.limit.period == Period::Day { "day" } else { "month" };
            div.measure.quota {
                span { (quota.account) small { (say!(view, "spending-resets", period = period, day = view.day(quota.resets_on))) } }
                (bar(tone, 0.0, quota.share_used()))
                span { (amount(view, quota.limit.unit, quota.used)) " / " (amount(view, quota.limit.unit, quota.limit.amount)) }
            }
        }
    }
}
