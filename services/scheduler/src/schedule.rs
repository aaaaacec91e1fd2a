//! When a job is due. Every time here is a whole second.

use bus::{scheduler::JobSpec, slices::ActiveHours};
use chrono::{DateTime, Days, NaiveDate, NaiveDateTime, NaiveTime, SubsecRound, TimeDelta, TimeZone};
use croner::{
    Cron,
    parser::{CronParser, FixedTimeRule, Seconds, Year},
};
use domain::{Time, Zone, text::shorten};
use serde::{Deserialize, Serialize};

/// Not `01/02/2027`, which is another day in each country.
const DATE_FORMS: [&str; 3] = ["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y"];
const LONGEST_INTERVAL: TimeDelta = TimeDelta::days(3653);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub(crate) enum Schedule {
    Cron {
        expression: String,
        zone: Zone,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        from: Option<Time>,
    },
    Every {
        seconds: i64,
        hours: Option<ActiveHours>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        from: Option<Time>,
    },
    /// Whole days from a given time, whose time of day stays through summer and winter.
    Days {
        days: u32,
        from: NaiveDateTime,
        zone: Zone,
    },
    At {
        time: Time,
    },
}

impl Schedule {
    pub(crate) fn of(spec: &JobSpec, zone: Zone, now: Time) -> Result<Self, String> {
        let from = spec.from.as_deref().map(|from| bound("from", from, NaiveTime::MIN, zone, now)).transpose()?;
        match (&spec.cron, &spec.every, &spec.at) {
            (Some(expression), None, None) => {
                let expression = expression.split_whitespace().collect::<Vec<_>>().join(" ");
                let first = crontab(&expression)?.find_next_occurrence(&now.with_timezone(&zone), false);
                first.map_err(|_| format!("`cron` {expression} names a day that never comes"))?;
                Ok(Self::Cron { expression, zone, from })
            }
            (None, Some(every), None) => {
                let wanted = "an interval from 1s to 10 years, such as 90s, 30m or 1h30m";
                let every = interval(every).ok_or_else(|| format!("`every` {} is not {wanted}", shorten(every, 40)))?;
                Ok(match from.zip(u32::try_from(every.num_days()).ok()) {
                    Some((from, days)) if every == TimeDelta::days(days.into()) => {
                        Self::Days { days, from: from.with_timezone(&zone).naive_local(), zone }
                    }
                    _ => Self::Every { seconds: every.num_seconds(), hours: None, from },
                })
            }
            (None, None, Some(_)) if spec.from.is_some() || spec.until.is_some() || spec.count.is_some() => {
                Err("`at` runs once, so `from`, `until` and `count` need `cron` or `every`".into())
            }
            (None, None, Some(at)) => {
                let wanted = "2027-03-01 10:00, 10:00, tomorrow 10:00, or a delay such as 40m";
                let time = instant(at, zone, now);
                Ok(Self::At {
                    time: time.ok_or_else(|| format!("`at` {} is not a time like {wanted}", shorten(at, 40)))?,
                })
            }
            _ => Err("give exactly one of `cron`, `every` and `at`".into()),
        }
    }

    pub(crate) fn repeats(&self) -> bool {
        !matches!(self, Self::At { .. })
    }

    /// No run comes before this.
    pub(crate) fn start(&self) -> Option<Time> {
        match self {
            Self::Cron { from, .. } | Self::Every { from, .. } => *from,
            Self::Days { from, zone, .. } => resolve(*from, *zone),
            Self::At { .. } => None,
        }
    }

    /// Its times of day stay the same, and are read in the new zone.
    pub(crate) fn move_to(&mut self, new: Zone) {
        if let Self::Cron { zone, .. } | Self::Days { zone, .. } = self {
            *zone = new;
        }
    }

    /// The first run of a job that starts `now`. A one-off time may lie before that.
    pub(crate) fn first(&self, now: Time) -> Option<Time> {
        match self {
            Self::At { time } => Some(*time),
            Self::Every { from: None, .. } => self.next(now.round_subsecs(0), now),
            Self::Every { .. } | Self::Days { .. } if self.start() == Some(now.trunc_subsecs(0)) => self.start(),
            Self::Cron { .. } | Self::Every { .. } | Self::Days { .. } => self.next(now, now),
        }
    }

    /// The first time later than `after`. An interval with no start of its own counts from `from`, so that it does not drift.
    pub(crate) fn next(&self, from: Time, after: Time) -> Option<Time> {
        let after = after.trunc_subsecs(0);
        match self {
            Self::Every { from: Some(start), .. } if after < *start => Some(*start),
            Self::Days { .. } => self.days_around(after).find(|&time| time > after),
            Self::Cron { expression, zone, from } => {
                let after = from.map_or(after, |from| after.max(from - TimeDelta::seconds(1)));
                let next = crontab(expression).ok()?.find_next_occurrence(&after.with_timezone(zone), false);
                next.ok().map(|time| time.to_utc())
            }
            Self::Every { seconds, hours, from: start } => {
                let from = start.unwrap_or(from);
                let steps = (after - from).num_seconds().max(0) / seconds + 1;
                let next = from + TimeDelta::seconds(steps * seconds);
                hours.as_ref().map_or(Some(next), |hours| first_active(hours, next))
            }
            Self::At { .. } => None,
        }
    }

    /// The last of the times from `due` up to `now`.
    pub(crate) fn latest(&self, due: Time, now: Time) -> Time {
        match self {
            Self::Days { .. } => self.days_around(now).filter(|&time| time <= now).fold(due, Time::max),
            Self::Cron { expression, zone, .. } => {
                let now = now.trunc_subsecs(0).with_timezone(zone);
                let latest = crontab(expression).ok().and_then(|cron| cron.find_previous_occurrence(&now, true).ok());
                latest.map_or(due, |time| time.to_utc().max(due))
            }
            Self::Every { seconds, .. } => due + TimeDelta::seconds((now - due).num_seconds() / seconds * seconds),
            Self::At { .. } => due,
        }
    }

    /// Of a schedule of whole days, a few runs in order, among them the last before `time` and the first after it.
    fn days_around(&self, time: Time) -> impl Iterator<Item = Time> {
        let runs = match *self {
            Self::Days { days, from, zone } => {
                let passed = (time.naive_utc() - from).num_days().max(0).cast_unsigned() / u64::from(days);
                let nth = |nth: u64| resolve(from.checked_add_days(Days::new(nth * u64::from(days)))?, zone);
                (passed.saturating_sub(1)..=passed + 2).filter_map(nth).collect()
            }
            _ => Vec::new(),
        };
        runs.into_iter()
    }

    pub(crate) fn is_active(&self, now: Time) -> bool {
        !matches!(self, Self::Every { hours: Some(hours), .. } if first_active(hours, now) != Some(now))
    }

    /// Whether two of its coming runs are closer than `gap`. A crontab line has at most 60 minutes to an hour.
    pub(crate) fn is_denser_than(&self, gap: TimeDelta, now: Time) -> bool {
        let times: Vec<_> = std::iter::successors(self.first(now), |&time| self.next(time, time)).take(125).collect();
        times.windows(2).any(|pair| pair[1] - pair[0] < gap)
    }

    pub(crate) fn describe(&self, zone: Zone) -> String {
        let rule = match self {
            Self::Cron { expression, zone, .. } => format!("cron {expression} ({zone})"),
            Self::Days { days, .. } => format!("every {days}d"),
            Self::Every { seconds, hours, .. } => {
                let every = humantime::format_duration(std::time::Duration::from_secs(seconds.unsigned_abs()));
                let hours = hours.as_ref().map(|ActiveHours { start, end, .. }| {
                    let end = end.map_or("24:00".into(), |end| end.format("%H:%M").to_string());
                    format!(", {}-{end}", start.format("%H:%M"))
                });
                format!("every {}{}", every.to_string().replace(' ', ""), hours.unwrap_or_default())
            }
            Self::At { time } => format!("at {}", time.with_timezone(&zone).to_rfc3339()),
        };
        rule + &self.start().map(|start| format!(" from {}", short(start, zone))).unwrap_or_default()
    }
}

pub(crate) fn short(time: Time, zone: Zone) -> String {
    time.with_timezone(&zone).format("%Y-%m-%d %H:%M").to_string()
}

/// The last moment at which a job may run. A day counts whole.
pub(crate) fn end_of(spec: &JobSpec, zone: Zone, now: Time) -> Result<Option<Time>, String> {
    let last_second = NaiveTime::MIN - TimeDelta::seconds(1);
    spec.until.as_deref().map(|until| bound("until", until, last_second, zone, now)).transpose()
}

/// A time as for `at`, or a day, which stands for `clock` on it.
fn bound(key: &str, text: &str, clock: NaiveTime, zone: Zone, now: Time) -> Result<Time, String> {
    let today = now.with_timezone(&zone).date_naive();
    let day = match text.to_lowercase().as_str() {
        "now" => return Ok(now.round_subsecs(0)),
        "today" => Some(today),
        "tomorrow" => today.succ_opt(),
        text => DATE_FORMS.iter().find_map(|form| NaiveDate::parse_from_str(text, form).ok()),
    };
    let day = day.filter(|day| (1970..=9999).contains(&chrono::Datelike::year(day)));
    let time = day.map_or_else(|| instant(text, zone, now), |day| resolve(day.and_time(clock), zone));
    time.ok_or_else(|| {
        format!("`{key}` {} is not like 2027-03-01, 2027-03-01 10:00, or a delay such as 7d", shorten(text, 40))
    })
}

/// A time for a person or a model to read.
pub(crate) fn local(time: Time, zone: Zone) -> String {
    format!("{} {zone}", time.with_timezone(&zone).format("%a %Y-%m-%d %H:%M:%S"))
}

fn crontab(expression: &str) -> Result<Cron, String> {
    let bad = |cause: String| {
        let wanted = "minute, hour, day, month and weekday, such as \"30 8 * * 1-5\"";
        format!("`cron` {} is wrong ({cause}); write {wanted}", shorten(expression, 60))
    };
    let starred = match expression.split(' ').collect::<Vec<_>>()[..] {
        _ if expression.len() > 500 => return Err(bad("it is longer than 500 bytes".into())),
        [nickname] if nickname.starts_with('@') => false,
        [_, _, day, _, weekday] => day.starts_with('*') || weekday.starts_with('*'),
        ref fields => return Err(bad(format!("it has {} fields", fields.len()))),
    };
    let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed).sloppy_ranges(true);
    let parser = parser.fixed_time_rule(FixedTimeRule::NoWildcard);
    // crontab lets either day field match only when neither starts with a star.
    parser.dom_and_dow(starred).build().parse(expression).map_err(|error| bad(error.to_string()))
}

fn interval(text: &str) -> Option<TimeDelta> {
    // To humantime a capital M is a month.
    let length = TimeDelta::from_std(humantime::parse_duration(&text.trim().to_lowercase()).ok()?).ok()?;
    (TimeDelta::seconds(1)..=LONGEST_INTERVAL).contains(&length).then_some(length)
}

fn instant(text: &str, zone: Zone, now: Time) -> Option<Time> {
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ").to_uppercase();
    if let Some(delay) = interval(text.trim_start_matches("IN ").trim_start_matches('+')) {
        return Some((now + delay).round_subsecs(0));
    }
    let today = now.with_timezone(&zone).date_naive();
    let on = |days, clock: &str| {
        let time = ["%H:%M", "%H:%M:%S"].iter().find_map(|form| NaiveTime::parse_from_str(clock, form).ok())?;
        resolve((today + Days::new(days)).and_time(time), zone)
    };
    match text.split_once(' ') {
        Some(("TODAY", clock)) => return on(0, clock),
        Some(("TOMORROW", clock)) => return on(1, clock),
        None if on(0, &text).is_some() => return on(0, &text).filter(|&time| time > now).or_else(|| on(1, &text)),
        _ => {}
    }
    let text = text.replace("UTC", "Z").replacen('T', " ", 1);
    let dates = DATE_FORMS.into_iter();
    let mut forms = dates.flat_map(|date| ["%H:%M:%S%.f", "%H:%M"].map(|clock| format!("{date} {clock}")));
    let time = forms.find_map(|form| match DateTime::parse_from_str(&text, &format!("{form} %#z")) {
        Ok(time) => Some(time.to_utc()),
        Err(_) => resolve(NaiveDateTime::parse_from_str(&text, &form).ok()?, zone),
    })?;
    // chrono would read the year 27 as the first century's.
    (1970..=9999).contains(&chrono::Datelike::year(&time)).then(|| time.round_subsecs(0))
}

/// A repeated local time is its first instance, and a skipped one is the end of the gap.
fn resolve(time: NaiveDateTime, zone: Zone) -> Option<Time> {
    let mut later = (0..=24 * 60).filter_map(|minutes| time.checked_add_signed(TimeDelta::minutes(minutes)));
    later.find_map(|time| zone.from_local_datetime(&time).earliest()).map(|time| time.to_utc())
}

/// `time` if it lies within the hours, else their next start.
fn first_active(hours: &ActiveHours, time: Time) -> Option<Time> {
    let zone = hours.timezone.parse().unwrap_or(Zone::UTC);
    let local = time.with_timezone(&zone).naive_local();
    let started = local.time() >= hours.start;
    let before_end = hours.end.is_none_or(|end| local.time() < end);
    let active = match hours.end {
        Some(end) if end == hours.start => return None,
        Some(end) if end < hours.start => started || before_end,
        _ => started && before_end,
    };
    if active {
        return Some(time);
    }
    let mut starts = (0..3).filter_map(|days| resolve((local.date() + Days::new(days)).and_time(hours.start), zone));
    starts.find(|&start| start > time)
}
