//! Decides what each owner has yet to hear: a fault once it has lasted, and its end once that has.

use std::collections::{BTreeMap, BTreeSet};

use chrono::TimeDelta;
use domain::{Phrase, Time, phrase, text::shorten};
use serde::{Deserialize, Serialize};

/// Longer than a restart, and with the rounds still within a minute.
pub(super) const LASTING: TimeDelta = TimeDelta::seconds(19);
/// A fault that comes back within this time is called over only after [`CALM_AFTER_RELAPSE`].
const RELAPSE_WITHIN: TimeDelta = TimeDelta::hours(1);
const CALM_AFTER_RELAPSE: TimeDelta = TimeDelta::minutes(10);
const LONGEST_PAUSE: TimeDelta = TimeDelta::minutes(5);

pub(super) struct Finding {
    /// The same for as long as it is the same fault. It begins with the service's name.
    pub(super) key: String,
    what: Phrase,
    cause: String,
    /// Its finder has seen it last already.
    has_lasted: bool,
}

impl Finding {
    pub(super) fn new(key: &str, what: Phrase, cause: String) -> Self {
        Self { key: key.into(), what, cause: shorten(&cause, 500), has_lasted: false }
    }

    pub(super) fn lasting(self) -> Self {
        Self { has_lasted: true, ..self }
    }
}

#[derive(Serialize, Deserialize)]
struct Alert {
    what: Phrase,
    since: Time,
    /// Those who have heard of it, and not yet of its end.
    told: BTreeSet<String>,
    is_relapse: bool,
    gone_since: Option<Time>,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Alerts {
    open: BTreeMap<String, Alert>,
    /// When each was last called over.
    ended: BTreeMap<String, Time>,
    /// By owner: since when they cannot be reached, and when to try again.
    #[serde(skip)]
    unreachable: BTreeMap<String, (Time, Time)>,
}

/// One message for one owner.
pub(super) struct News {
    pub(super) owner: String,
    /// The same at each attempt, so that a channel can tell a repeat.
    pub(super) id: String,
    pub(super) text: Phrase,
    began: Vec<String>,
    ended: Vec<String>,
}

impl Alerts {
    /// After a restart. What nobody was told of must be seen to last anew.
    pub(super) fn resume(&mut self, now: Time) {
        self.open.retain(|_, alert| !alert.told.is_empty());
        self.open.values_mut().for_each(|alert| alert.gone_since = alert.gone_since.map(|_| now));
    }

    pub(super) fn update(&mut self, findings: Vec<Finding>, owners: &[String], now: Time) -> Vec<News> {
        self.ended.retain(|_, at| now - *at < RELAPSE_WITHIN);
        for (key, alert) in &mut self.open {
            alert.told.retain(|told| owners.contains(told));
            let is_gone = findings.iter().all(|finding| finding.key != *key);
            alert.gone_since = is_gone.then(|| alert.gone_since.unwrap_or(now));
        }
        self.open.retain(|_, alert| alert.gone_since.is_none() || !alert.told.is_empty());
        for Finding { key, what, .. } in &findings {
            let is_relapse = self.ended.contains_key(key);
            let new = || Alert { what: what.clone(), since: now, told: BTreeSet::new(), is_relapse, gone_since: None };
            self.open.entry(key.clone()).or_insert_with(new);
        }
        let news: Vec<_> = owners.iter().filter_map(|owner| self.news_for(owner, &findings, now)).collect();
        self.unreachable.retain(|owner, _| news.iter().any(|news| news.owner == *owner));
        let may_try = |news: &News| self.unreachable.get(&news.owner).is_none_or(|(_, next)| *next <= now);
        news.into_iter().filter(may_try).collect()
    }

    fn news_for(&self, owner: &str, findings: &[Finding], now: Time) -> Option<News> {
        let (mut lines, mut began, mut ended) = (Vec::new(), Vec::new(), Vec::new());
        let mut id = String::new();
        for (key, alert) in &self.open {
            let calm = if alert.is_relapse { CALM_AFTER_RELAPSE } else { LASTING };
            let is_told = alert.told.contains(owner);
            match findings.iter().find(|finding| finding.key == *key) {
                Some(finding) if !is_told && (finding.has_lasted || now - alert.since >= LASTING) => {
                    let cause = if finding.cause.is_empty() { String::new() } else { format!("\n{}", finding.cause) };
                    lines.push(phrase!("fault-began", what = alert.what) + cause);
                    began.push(key.clone());
                }
                None if is_told && alert.gone_since.is_some_and(|gone| now - gone >= calm) => {
                    lines.push(phrase!("fault-ended", what = alert.what));
                    ended.push(key.clone());
                }
                _ => continue,
            }
            id += &format!("{key} {} {is_told}\n", alert.since);
        }
        let id = hex::encode(&ring::digest::digest(&ring::digest::SHA256, id.as_bytes()).as_ref()[..16]);
        (!lines.is_empty()).then(|| News { owner: owner.into(), id, text: Phrase::join(lines, "\n\n"), began, ended })
    }

    /// An attempt whose outcome is unknown may have arrived, so the pauses between them grow.
    pub(super) fn note_attempt(&mut self, news: &News, heard: bool, now: Time) {
        if !heard {
            let since = self.unreachable.get(&news.owner).map_or(now, |(since, _)| *since);
            self.unreachable.insert(news.owner.clone(), (since, now + ((now - since) / 2).min(LONGEST_PAUSE)));
            return;
        }
        self.unreachable.remove(&news.owner);
        for (key, alert) in &mut self.open {
            if news.began.contains(key) {
                alert.told.insert(news.owner.clone());
            } else if news.ended.contains(key) {
                alert.told.remove(&news.owner);
                self.ended.insert(key.clone(), now);
            }
        }
        self.open.retain(|key, alert| !news.ended.contains(key) || !alert.told.is_empty());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Rounds ten seconds apart, in which `x` stands for the fault and `.` for none. Returns each message with its round.
    fn heard(alerts: &mut Alerts, rounds: &str, reachable: impl Fn(usize) -> bool) -> Vec<(usize, String)> {
        let mut heard = Vec::new();
        for (round, state) in rounds.chars().enumerate() {
            let now = Time::UNIX_EPOCH + TimeDelta::seconds(10 * round as i64);
            let finding = Finding::new("vk", phrase!("fault-down", name = "vk"), format!("cause {round}"));
            for news in alerts.update(Vec::from_iter((state == 'x').then_some(finding)), &["me".into()], now) {
                alerts.note_attempt(&news, reachable(round), now);
                heard.extend(reachable(round).then(|| (round, news.text.to_string())));
            }
        }
        heard
    }

    fn rounds_of(rounds: &str) -> Vec<usize> {
        heard(&mut Alerts::default(), rounds, |_| true).into_iter().map(|(round, _)| round).collect()
    }

    #[test]
    fn a_lasting_fault_is_told_once_with_its_cause_and_its_end_once() {
        let heard = heard(&mut Alerts::default(), "xxxxxxxx......", |_| true);
        assert_eq!(heard, [(2, "⚠ vk is not running\ncause 2".into()), (10, "✓ Over now: vk is not running".into())]);
    }

    #[test]
    fn a_restart_is_no_news_and_neither_is_a_short_respite() {
        assert_eq!(rounds_of("xx.xx.x..xx...."), [0; 0]);
        assert_eq!(rounds_of("xxx..xx.xxx..x"), [2]);
    }

    #[test]
    fn a_fault_that_keeps_coming_back_is_not_called_over_each_time() {
        assert_eq!(rounds_of(&"xxxx....".repeat(20)), [2, 6, 10]);
    }

    #[test]
    fn an_owner_out_of_reach_hears_later_or_if_it_has_passed_not_at_all() {
        assert_eq!(heard(&mut Alerts::default(), "xxxxxxxxxx", |round| round > 4).len(), 1);
        assert_eq!(heard(&mut Alerts::default(), "xxxxx.....", |round| round > 4), []);
    }

    #[test]
    fn a_restart_of_the_core_neither_repeats_the_alert_nor_loses_its_end() {
        let mut alerts = Alerts::default();
        assert_eq!(heard(&mut alerts, "xxxx", |_| true).len(), 1);
        let mut alerts: Alerts = serde_json::from_str(&serde_json::to_string(&alerts).unwrap()).unwrap();
        alerts.resume(Time::UNIX_EPOCH);
        assert_eq!(heard(&mut alerts, "xxxx...", |_| true), [(6, "✓ Over now: vk is not running".into())]);
    }
}
