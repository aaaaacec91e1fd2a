//! Numbers and times as the reader writes them.

use chrono::{Datelike, NaiveDate, TimeDelta, Utc};
use domain::Time;
use maud::{Markup, html};

use super::View;

impl View {
    fn decimal(&self, number: f64, places: usize) -> String {
        format!("{number:.places$}").replace('.', &say!(self, "decimal-mark"))
    }

    pub(super) fn count(&self, number: impl TryInto<u64>) -> String {
        match number.try_into().unwrap_or_default() {
            number @ ..10_000 => number.to_string(),
            number @ ..1_000_000 => say!(self, "thousands", number = self.decimal(number as f64 / 1e3, 1)),
            number => say!(self, "millions", number = self.decimal(number as f64 / 1e6, 2)),
        }
    }

    pub(super) fn dollars(&self, amount: f64) -> String {
        let is_small = (0.00005..0.1).contains(&amount);
        format!("${}", self.decimal(amount.abs(), if is_small { 4 } else { 2 }))
    }

    pub(super) fn bytes(&self, size: u64) -> String {
        match size {
            ..0x10_0000 => say!(self, "kibibytes", number = size.div_ceil(1 << 10)),
            _ => say!(self, "mebibytes", number = self.decimal(size as f64 / f64::from(1 << 20), 1)),
        }
    }

    pub(super) fn took(&self, millis: u64) -> String {
        match millis {
            ..1000 => say!(self, "milliseconds", number = millis),
            1000..120_000 => say!(self, "seconds", number = self.decimal(millis as f64 / 1e3, 1)),
            _ => self.span(TimeDelta::milliseconds(millis as i64)),
        }
    }

    /// Never finer than a minute, so that a page that is kept current stays still.
    pub(super) fn span(&self, span: TimeDelta) -> String {
        match span.num_minutes() {
            ..1 => say!(self, "under-a-minute"),
            minutes @ 1..120 => say!(self, "minutes", number = minutes),
            120..2880 => say!(self, "hours", number = span.num_hours()),
            _ => say!(self, "days", number = span.num_days()),
        }
    }

    pub(super) fn today(&self) -> NaiveDate {
        Utc::now().with_timezone(&self.zone).date_naive()
    }

    pub(super) fn day(&self, day: NaiveDate) -> String {
        let words = say!(self, "day", day = day.day(), month = day.month());
        if day.year() == self.today().year() { words } else { format!("{words} {}", day.year()) }
    }

    /// Today's has no date.
    pub(super) fn time(&self, time: Time) -> Markup {
        let local = time.with_timezone(&self.zone);
        html! {
            time datetime=(local.format("%FT%T%:z")) title=(local.format("%F %T %Z")) {
                @if local.date_naive() != self.today() { (self.day(local.date_naive())) ", " }
                (local.format("%H:%M"))
            }
        }
    }
}

pub(super) fn percent(part: f64, whole: f64) -> String {
    if whole > 0.0 { format!("{:.0}%", 100.0 * part / whole) } else { "–".into() }
}
