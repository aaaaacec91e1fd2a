//! Times and numbers, as the product's own messages show them.

use domain::{Phrase, Settings, Time, phrase};

pub(crate) fn local(settings: &Settings, time: Time) -> String {
    time.with_timezone(&settings.timezone).format("%Y-%m-%d %H:%M").to_string()
}

/// A time for the model, with the weekday and the zone.
pub(crate) fn stamp(settings: &Settings, time: Time) -> String {
    format!("{} {}", time.with_timezone(&settings.timezone).format("%a %Y-%m-%d %H:%M"), settings.timezone)
}

/// `1 234 567`
pub(crate) fn count(number: impl Into<i128>) -> String {
    let digits = number.into().max(0).to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(" ")
}

pub(crate) fn dollars(amount: f64) -> String {
    if amount > 0.0 && amount < 0.1 { format!("${amount:.4}") } else { format!("${:.2}", amount.max(0.0)) }
}

pub(crate) fn duration(millis: u64) -> Phrase {
    match millis {
        ..1000 => phrase!("milliseconds", count = millis),
        _ => phrase!("seconds", count = format!("{:.1}", millis as f64 / 1000.0)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digits_are_grouped_from_the_right() {
        assert_eq!(count(1_234_567), "1 234 567");
    }
}
