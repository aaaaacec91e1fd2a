//! The time after `--since`.

use chrono::{DateTime, Local, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, TimeZone, Utc};
use config::file::values::Span;
use domain::Time;

use crate::output::Usage;

/// A time without an offset is in `zone`, or else in the host's.
pub(super) fn parse(typed: &str, zone: Option<domain::Zone>) -> Result<Time, Usage> {
    let found = match zone {
        Some(zone) => before(Utc::now().with_timezone(&zone), typed),
        None => before(Local::now(), typed),
    };
    found.ok_or_else(|| Usage("--since takes a time such as 10m, 09:30, yesterday or \"2027-01-31 09:30\"".into()))
}

fn before<Z: TimeZone>(now: DateTime<Z>, typed: &str) -> Option<Time> {
    let typed = typed.trim().to_lowercase();
    if let Ok(exact) = typed.parse::<Time>() {
        return Some(exact);
    }
    if let Ok(Span(span)) = serde_json::from_value(typed.trim_start_matches('-').trim_end_matches("ago").into()) {
        return Some(now.to_utc() - span);
    }
    let today = now.date_naive();
    let clock = |text: &str| text.trim().parse::<NaiveTime>().ok();
    let day = |text: &str| match text {
        "today" => Some(today),
        "yesterday" => today.pred_opt(),
        text => text.parse::<NaiveDate>().ok(),
    };
    let local = if typed == "now" {
        now.naive_local()
    } else if let Some(time) = clock(&typed) {
        (if time <= now.time() { today } else { today.pred_opt()? }).and_time(time)
    } else if let Some(day) = day(&typed) {
        day.into()
    } else {
        let (date, time) = typed.split_once(' ').or_else(|| typed.split_once('t'))?;
        day(date)?.and_time(clock(time)?)
    };
    let placed = |local: NaiveDateTime| now.timezone().from_local_datetime(&local).earliest();
    // The clocks may have skipped it.
    Some(placed(local).or_else(|| placed(local.checked_sub_signed(TimeDelta::hours(1))?))?.to_utc())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(typed: &str) -> Option<String> {
        let berlin: domain::Zone = "Europe/Berlin".parse().unwrap();
        let now = berlin.with_ymd_and_hms(2027, 3, 30, 12, 0, 0).unwrap();
        before(now, typed).map(|time| time.format("%d %T").to_string())
    }

    #[test]
    fn a_time_is_read_in_every_usual_form() {
        for (typed, utc) in [
            ("10m", "30 09:50:00"),
            (" 2 hours ago", "30 08:00:00"),
            ("-1D", "29 10:00:00"),
            ("09:30", "30 07:30:00"),
            ("23:00:05", "29 21:00:05"),
            ("Today", "29 22:00:00"),
            ("yesterday 8:00", "29 06:00:00"),
            ("2027-03-01", "28 23:00:00"),
            ("2027-03-01T09:30", "01 08:30:00"),
            ("2027-03-28 02:30", "28 00:30:00"),
            ("2027-03-01T09:30:00.5Z", "01 09:30:00"),
            ("2027-03-01 09:30:00+03:00", "01 06:30:00"),
        ] {
            assert_eq!(parsed(typed).as_deref(), Some(utc), "{typed}");
        }
    }

    #[test]
    fn anything_else_is_refused() {
        for typed in ["", "5", "off", "25:00", "2027-02-30", "9999999999999y", "вчера", "today at noon"] {
            assert_eq!(parsed(typed), None, "{typed}");
        }
    }
}
