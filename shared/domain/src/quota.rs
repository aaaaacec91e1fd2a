//! Limits on spending.

use std::ops::{Add, AddAssign, Neg};

use chrono::{Datelike, Days, Months, NaiveDate};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Quota {
    pub daily_tokens: Option<u64>,
    pub monthly_tokens: Option<u64>,
    pub daily_cost: Option<f64>,
    pub monthly_cost: Option<f64>,
}

impl Quota {
    pub fn limits(&self) -> impl Iterator<Item = Limit> + use<> {
        let all = [
            (Period::Day, Unit::Tokens, self.daily_tokens.map(|tokens| tokens as f64)),
            (Period::Month, Unit::Tokens, self.monthly_tokens.map(|tokens| tokens as f64)),
            (Period::Day, Unit::Dollars, self.daily_cost),
            (Period::Month, Unit::Dollars, self.monthly_cost),
        ];
        all.into_iter().filter_map(|(period, unit, amount)| Some(Limit { period, unit, amount: amount? }))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Limit {
    pub period: Period,
    pub unit: Unit,
    pub amount: f64,
}

impl Limit {
    /// Its key in the config.
    pub fn key(&self) -> &'static str {
        match (self.period, self.unit) {
            (Period::Day, Unit::Tokens) => "dailyTokens",
            (Period::Month, Unit::Tokens) => "monthlyTokens",
            (Period::Day, Unit::Dollars) => "dailyCost",
            (Period::Month, Unit::Dollars) => "monthlyCost",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Period {
    Day,
    Month,
}

impl Period {
    pub fn first_day(self, today: NaiveDate) -> NaiveDate {
        match self {
            Self::Day => today,
            Self::Month => today - Days::new(today.day0().into()),
        }
    }

    pub fn resets_on(self, today: NaiveDate) -> NaiveDate {
        match self {
            Self::Day => today + Days::new(1),
            Self::Month => self.first_day(today) + Months::new(1),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Unit {
    Tokens,
    Dollars,
}

/// One limit of one account, and how much of it is gone.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct QuotaStatus {
    pub account: String,
    #[serde(flatten)]
    pub limit: Limit,
    pub used: f64,
    pub resets_on: NaiveDate,
}

impl QuotaStatus {
    /// From 0 to 1, or above 1 after a call that took more than its estimate.
    pub fn share_used(&self) -> f64 {
        if self.limit.amount > 0.0 { self.used / self.limit.amount } else { 1.0 }
    }
}

/// Signed, because an estimate is booked first and corrected afterwards.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spend {
    pub tokens: i64,
    pub cost: f64,
}

impl Spend {
    pub fn amount(self, unit: Unit) -> f64 {
        match unit {
            Unit::Tokens => self.tokens as f64,
            Unit::Dollars => self.cost,
        }
    }
}

impl Add for Spend {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { tokens: self.tokens + other.tokens, cost: self.cost + other.cost }
    }
}

impl AddAssign for Spend {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Neg for Spend {
    type Output = Self;

    fn neg(self) -> Self {
        Self { tokens: -self.tokens, cost: -self.cost }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn periods_reset_on_the_next_day_and_the_next_first() {
        let date = |text: &str| text.parse::<NaiveDate>().unwrap();
        assert_eq!(Period::Day.resets_on(date("2026-12-31")), date("2027-01-01"));
        assert_eq!(Period::Month.resets_on(date("2027-01-31")), date("2027-02-01"));
        assert_eq!(Period::Month.first_day(date("2027-02-28")), date("2027-02-01"));
    }
}
