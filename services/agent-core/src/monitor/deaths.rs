//! Notices a service that keeps dying, although it is up again whenever anyone looks.

use chrono::TimeDelta;
use domain::{Time, phrase};
use serde::{Deserialize, Serialize};

use super::alerts::{Finding, LASTING};

const TOO_MANY: usize = 3;
const COUNTED_FOR: TimeDelta = TimeDelta::minutes(5);
/// Longer than the supervisor's longest pause.
const RECOVERED_AFTER: TimeDelta = TimeDelta::seconds(35);
/// A service and its supervisor may both report one death.
const SAME_DEATH: TimeDelta = TimeDelta::milliseconds(500);

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Deaths {
    /// Of the process that last answered, by its own clock.
    started: Option<Time>,
    /// That process's end has been reported, so the next start tells nothing new.
    end_is_known: bool,
    times: Vec<Time>,
    cause: String,
}

impl Deaths {
    pub(super) fn note_start(&mut self, started: Time, now: Time) {
        let before = self.started.replace(started);
        if before != Some(started) && !std::mem::take(&mut self.end_is_known) && before.is_some() {
            self.count(now);
        }
    }

    /// With no cause, it was asked to end.
    pub(super) fn note_end(&mut self, cause: Option<String>, now: Time) {
        self.end_is_known = true;
        let Some(cause) = cause else { return self.cause.clear() };
        if self.count(now) {
            self.cause = domain::text::shorten(&cause, 500);
        }
    }

    /// Whether it is a new one.
    fn count(&mut self, now: Time) -> bool {
        self.times.retain(|at| now - *at < COUNTED_FOR);
        let is_new = self.times.last().is_none_or(|last| now - *last > SAME_DEATH);
        self.times.extend(is_new.then_some(now));
        is_new
    }

    pub(super) fn last_cause(&self) -> String {
        self.cause.clone()
    }

    pub(super) fn finding(&self, name: &str, now: Time) -> Option<Finding> {
        let (first, last) = (*self.times.first()?, *self.times.last()?);
        let is_dying = self.times.len() >= TOO_MANY && last - first >= LASTING && now - last < RECOVERED_AFTER;
        is_dying.then(|| Finding::new(name, phrase!("fault-dying", name = name), self.last_cause()).lasting())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(seconds: i64) -> Time {
        Time::UNIX_EPOCH + TimeDelta::seconds(seconds)
    }

    #[test]
    fn restarts_that_nobody_asked_for_count_whether_or_not_they_are_reported() {
        let (mut unreported, mut reported, mut asked) = (Deaths::default(), Deaths::default(), Deaths::default());
        for second in [0, 10, 20, 30] {
            unreported.note_start(at(second), at(second));
            reported.note_end(Some("its own words".into()), at(second));
            reported.note_end(Some("it ended with 1".into()), at(second));
            reported.note_start(at(second), at(second + 1));
            asked.note_end(None, at(second));
            asked.note_start(at(second), at(second));
        }
        assert_eq!((unreported.times.len(), reported.times.len(), asked.times.len()), (3, 4, 0));
        assert_eq!(reported.last_cause(), "its own words");
        assert!(unreported.finding("vk", at(40)).is_some() && unreported.finding("vk", at(70)).is_none());
    }

    #[test]
    fn a_few_deaths_in_one_moment_are_not_yet_a_pattern() {
        let mut deaths = Deaths::default();
        (0..6).for_each(|second| deaths.note_end(Some(String::new()), at(second)));
        assert!(deaths.finding("vk", at(10)).is_none());
    }
}
