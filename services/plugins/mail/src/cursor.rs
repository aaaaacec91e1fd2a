//! How far the mailbox has been read, and which letters the agent has yet to judge. It holds nothing of a letter.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use chrono::TimeDelta;
use domain::{Time, address::DEFAULT_ACCOUNT};
use serde::{Deserialize, Serialize};

const FORMAT: u32 = 1;
/// The wait after each failed turn. It adds up to about three days, which outlasts a spent daily quota.
const RETRY_MINUTES: [i64; 11] = [1, 5, 30, 120, 360, 360, 720, 720, 720, 720, 720];
const TURNS_AT_ONCE: usize = 3;
/// A turn that takes longer no longer holds up other letters.
const SLOW_TURN: TimeDelta = TimeDelta::minutes(10);
const FORGOTTEN_AFTER: TimeDelta = TimeDelta::days(7);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Cursor {
    format: u32,
    mailbox: String,
    validity: u32,
    /// Makes wake ids unique to this numbering of this mailbox.
    epoch: i64,
    pub(crate) last_uid: u32,
    /// A letter received by then is old mail, even under a new UID.
    pub(crate) old_until: Time,
    newest: Time,
    waiting: Vec<Waiting>,
    /// What the owner has been alerted to, and need not hear again.
    pub(crate) alerted: Vec<String>,
    /// It stands in for a file that cannot be read, so the letters since the last check are unknown.
    #[serde(skip)]
    pub(crate) was_damaged: bool,
    /// Sets its file and its wakes apart from other accounts'. Empty for the default account.
    #[serde(skip)]
    suffix: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Waiting {
    uid: u32,
    /// By this it is found again if the server renumbers the mailbox.
    received: Option<Time>,
    failures: usize,
    not_before: Time,
    handed_at: Option<Time>,
    /// Why its last try failed, if that was because the server did not give it.
    #[serde(skip_serializing_if = "Option::is_none")]
    withheld: Option<String>,
}

impl Cursor {
    pub(crate) fn load(state: &Path, account: &str) -> anyhow::Result<Self> {
        let suffix = if account == DEFAULT_ACCOUNT { String::new() } else { format!("-{account}") };
        let blank = Self { suffix, ..Self::default() };
        let path = blank.path(state);
        let bytes = match std::fs::read(&path) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(blank),
            bytes => bytes.with_context(|| format!("cannot read {}", path.display()))?,
        };
        let stored: serde_json::Value = serde_json::from_slice(&bytes).unwrap_or_default();
        let is_known = stored["format"].as_u64() <= Some(FORMAT.into());
        ensure!(is_known, "{} is from a later release; upgrade llmagent", path.display());
        let cursor = Self::deserialize(stored).ok().filter(|cursor| cursor.format > 0);
        Ok(Self { was_damaged: cursor.is_none(), suffix: blank.suffix, ..cursor.unwrap_or_default() })
    }

    fn path(&self, state: &Path) -> PathBuf {
        state.join(format!("cursor{}.json", self.suffix))
    }

    pub(crate) fn set_aside(&self, state: &Path) -> std::io::Result<()> {
        let path = self.path(state);
        std::fs::rename(&path, path.with_extension("damaged"))
    }

    pub(crate) fn save(&self, state: &Path) -> anyhow::Result<()> {
        let path = self.path(state);
        let json = serde_json::to_vec(&Self { format: FORMAT, ..self.clone() })?;
        service::write_atomically(&path, &json).with_context(|| format!("cannot write {}", path.display()))
    }

    /// A mailbox seen for the first time starts at its end. One that the server has renumbered goes on by date.
    pub(crate) fn attach(&mut self, mailbox: &str, validity: u32, last_uid: u32, now: Time) {
        let epoch = now.timestamp_millis();
        if self.mailbox != mailbox {
            // The server's clock may be behind ours.
            let old_until = now - TimeDelta::days(1);
            let suffix = std::mem::take(&mut self.suffix);
            *self = Self {
                mailbox: mailbox.into(),
                suffix,
                validity,
                epoch,
                last_uid,
                old_until,
                newest: now,
                ..Self::default()
            };
        } else if self.validity != validity {
            tracing::warn!("the server has renumbered the mailbox; going on by date");
            let unjudged = self.waiting.drain(..).map(|letter| letter.received.unwrap_or(self.newest)).min();
            let old_until = unjudged.map_or(self.newest, |first| first - TimeDelta::seconds(1));
            (self.validity, self.epoch, self.last_uid, self.old_until) = (validity, epoch, 0, old_until);
        }
        self.waiting.retain(|letter| letter.handed_at.is_none_or(|at| now - at < FORGOTTEN_AFTER));
    }

    pub(crate) fn is_new(&self, received: Option<Time>) -> bool {
        received.is_none_or(|time| time > self.old_until)
    }

    pub(crate) fn queue(&mut self, uid: u32, received: Option<Time>, now: Time) {
        let received = received.unwrap_or(now).min(now);
        self.newest = self.newest.max(received);
        self.waiting.push(Waiting { uid, received: Some(received), ..Waiting::default() });
    }

    /// The next letter for the agent, and the id of its wake, which stays the same across a crash.
    pub(crate) fn ready(&self, now: Time) -> Option<(u32, String)> {
        let busy = self.waiting.iter().filter(|letter| letter.handed_at.is_some_and(|at| now - at < SLOW_TURN)).count();
        let letter = self.waiting.iter().find(|letter| letter.handed_at.is_none() && letter.not_before <= now)?;
        (busy < TURNS_AT_ONCE).then(|| (letter.uid, self.wake_id(letter)))
    }

    pub(crate) fn next_retry(&self, now: Time) -> Option<Time> {
        self.waiting.iter().map(|letter| letter.not_before).filter(|&time| time > now).min()
    }

    pub(crate) fn handed(&mut self, wake: &str, now: Time) {
        if let Some(index) = self.position(wake) {
            (self.waiting[index].handed_at, self.waiting[index].withheld) = (Some(now), None);
        }
    }

    /// The letters that the server did not give at their last try, each with the reason.
    pub(crate) fn withheld(&self) -> impl Iterator<Item = (u32, &str)> {
        self.waiting.iter().filter_map(|letter| Some((letter.uid, letter.withheld.as_deref()?)))
    }

    /// Returns whether that wake was awaited.
    pub(crate) fn done(&mut self, wake: &str) -> bool {
        self.position(wake).map(|index| self.waiting.remove(index)).is_some()
    }

    /// Returns how often that letter has failed now.
    pub(crate) fn failed(&mut self, wake: &str, withheld: Option<String>, now: Time) -> Option<usize> {
        let Waiting { uid, received, failures, .. } = self.waiting.remove(self.position(wake)?);
        match RETRY_MINUTES.get(failures) {
            Some(&minutes) => {
                let not_before = now + TimeDelta::minutes(minutes);
                self.waiting.push(Waiting {
                    uid,
                    received,
                    failures: failures + 1,
                    not_before,
                    handed_at: None,
                    withheld,
                });
            }
            None => tracing::warn!(uid, "gave up on a letter after three days"),
        }
        Some(failures + 1)
    }

    fn position(&self, wake: &str) -> Option<usize> {
        self.waiting.iter().position(|letter| self.wake_id(letter) == wake)
    }

    fn wake_id(&self, letter: &Waiting) -> String {
        format!("{}-{}-{}{}", self.epoch, letter.uid, letter.failures, self.suffix)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(minute: i64) -> Time {
        Time::UNIX_EPOCH + TimeDelta::days(20_000) + TimeDelta::minutes(minute)
    }

    fn with_letters(uids: &[u32]) -> Cursor {
        let mut cursor = Cursor::default();
        cursor.attach("me", 1, 10, at(0));
        uids.iter().for_each(|&uid| cursor.queue(uid, Some(at(1)), at(1)));
        cursor
    }

    #[test]
    fn a_letter_whose_turn_failed_is_tried_again_later_under_a_new_id() {
        let mut cursor = with_letters(&[11]);
        let (_, first) = cursor.ready(at(1)).unwrap();
        cursor.handed(&first, at(1));
        assert_eq!(cursor.failed(&first, None, at(2)), Some(1));
        assert_eq!(cursor.failed(&first, None, at(2)), None, "a repeated event counts once");
        assert_eq!((cursor.ready(at(2)), cursor.next_retry(at(2))), (None, Some(at(3))));
        let (uid, second) = cursor.ready(at(3)).unwrap();
        assert!(uid == 11 && second != first && cursor.done(&second));
        assert_eq!(cursor.ready(at(9999)), None);
    }

    #[test]
    fn two_accounts_that_begin_at_one_instant_share_no_wake() {
        let wakes = ["default", "work"].map(|account| {
            let mut cursor = Cursor::load(Path::new("no-such-folder"), account).unwrap();
            cursor.attach(account, 1, 10, at(0));
            cursor.queue(11, None, at(1));
            cursor.ready(at(1)).unwrap().1
        });
        assert_ne!(wakes[0], wakes[1]);
    }

    #[test]
    fn a_burst_is_judged_three_at_a_time() {
        let mut cursor = with_letters(&[11, 12, 13, 14]);
        let mut wakes = Vec::new();
        while let Some((_, wake)) = cursor.ready(at(1)) {
            cursor.handed(&wake, at(1));
            wakes.push(wake);
        }
        assert_eq!(wakes.len(), 3);
        cursor.done(&wakes[1]);
        assert_eq!(cursor.ready(at(1)).unwrap().0, 14);
    }

    #[test]
    fn a_renumbered_mailbox_goes_on_from_the_first_letter_that_is_not_judged() {
        let mut cursor = with_letters(&[11]);
        cursor.queue(12, Some(at(5)), at(5));
        let new_after_renumbering = |mut cursor: Cursor| {
            cursor.attach("me", 2, 500, at(60));
            assert_eq!((cursor.last_uid, cursor.ready(at(60))), (0, None));
            [0, 1, 5, 6].into_iter().filter(|&minute| cursor.is_new(Some(at(minute)))).collect::<Vec<_>>()
        };
        assert_eq!(new_after_renumbering(cursor.clone()), [1, 5, 6]);
        for expected in [&[5, 6][..], &[6]] {
            cursor.done(&cursor.ready(at(5)).unwrap().1);
            assert_eq!(new_after_renumbering(cursor.clone()), expected);
        }
    }
}
