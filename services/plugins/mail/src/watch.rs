//! Notices one account's new letters, and sees each through to the end of its turn.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use chrono::{TimeDelta, Utc};
use domain::{Phrase, event::WakeOutcome};
use parking_lot::Mutex;
use service::{Event, Happening, Service};
use tokio::{
    sync::Notify,
    time::{Instant, sleep},
};

use crate::{
    config::Account,
    cursor::Cursor,
    error::{Error, means_busy},
    imap::{MAX_LETTER_BYTES, Mailbox},
    reader,
    wakes::{self, Alert},
};

/// Routers forget a quiet connection long before the 29 minutes that IMAP allows.
const IDLE_RENEWAL: Duration = Duration::from_secs(4 * 60);
const DEFAULT_POLL: Duration = Duration::from_secs(60);
const LONGEST_BACKOFF: Duration = Duration::from_secs(5 * 60);
/// Providers lock an account that keeps offering a wrong password.
const SETUP_RETRY: Duration = Duration::from_secs(15 * 60);
const MAX_BURST: usize = 100;
const FAILURES_TO_ALERT: usize = 2;
/// Some servers say that they are busy of a letter that they will never give.
const BUSY_FAILURES_TO_ALERT: usize = 5;

pub(crate) struct Watcher {
    service: Service,
    name: String,
    cursor: Mutex<Cursor>,
    turn_ended: Notify,
}

impl Watcher {
    pub(crate) fn load(service: &Service, name: &str) -> anyhow::Result<Self> {
        let cursor = Mutex::new(Cursor::load(&service.state, name)?);
        Ok(Self { service: service.clone(), name: name.into(), cursor, turn_ended: Notify::new() })
    }

    pub(crate) fn clear_problems(&self) {
        for topic in ["mailbox", "letters", "turns"] {
            self.service.pulse.problem(&format!("{topic} {}", self.name), None);
        }
    }

    fn problem(&self, account: &Account, topic: &str, problem: Option<String>) {
        self.service.pulse.problem(&format!("{topic} {}", self.name), problem.map(|text| account.labelled(&text)));
    }

    /// Never returns.
    pub(crate) async fn keep_connected(&self, account: &Account) {
        let doubling = ExponentialBuilder::new().with_max_delay(LONGEST_BACKOFF).without_max_times();
        let mut pauses = doubling.build();
        loop {
            let began = Instant::now();
            let Err(error) = self.follow_mailbox(account).await;
            let problem = account.imap.password.scrub(&format!("{error:#}"));
            self.problem(account, "mailbox", Some(problem));
            if let Some(Error::Setup(why)) = error.downcast_ref() {
                if let Err(error) = self.alert_once(account, "setup", Alert::Setup(why)).await {
                    tracing::warn!("the owner was not alerted: {error:#}");
                }
                sleep(SETUP_RETRY).await;
                continue;
            }
            if began.elapsed() > LONGEST_BACKOFF {
                pauses = doubling.build();
            }
            sleep(pauses.next().unwrap_or(LONGEST_BACKOFF)).await;
        }
    }

    async fn follow_mailbox(&self, account: &Account) -> anyhow::Result<std::convert::Infallible> {
        let mut mailbox = Mailbox::open(account, &service::network()).await?;
        self.tell_of_damage(account).await?;
        if self.cursor.lock().alerted.iter().any(|topic| topic == "setup") {
            let id = format!("mended-{}", Utc::now().timestamp_millis());
            self.service.wake(Alert::Mended.wake(&id, account)).await?;
        }
        let idles = account.poll.is_none() && mailbox.can_idle().await?;
        self.update(|cursor| {
            cursor.attach(&account.identity(), mailbox.validity, mailbox.last_uid, Utc::now());
            cursor.alerted.retain(|topic| topic != "setup");
        })?;
        loop {
            self.queue_new_letters(&mut mailbox, account).await?;
            self.hand_over(&mut mailbox, account).await?;
            self.report_withheld(account)?;
            self.problem(account, "mailbox", None);
            self.service.pulse.worked("checked the mailbox");
            let now = Utc::now();
            let retry = self.cursor.lock().next_retry(now).and_then(|time| (time - now).to_std().ok());
            let pause = if idles { IDLE_RENEWAL } else { account.poll.unwrap_or(DEFAULT_POLL) };
            let pause = async {
                let _ = tokio::time::timeout(retry.unwrap_or(pause).min(pause), self.turn_ended.notified()).await;
            };
            if idles { mailbox.idle(pause).await? } else { pause.await }
        }
    }

    /// The file is replaced only after this, so a crash does not lose the alert.
    async fn tell_of_damage(&self, account: &Account) -> anyhow::Result<()> {
        if self.cursor.lock().was_damaged {
            let id = format!("damage-{}", Utc::now().timestamp_millis());
            self.service.wake(Alert::PlaceLost.wake(&id, account)).await?;
            let kept = self.cursor.lock().set_aside(&self.service.state).is_ok();
            tracing::warn!(kept, account = self.name, "its cursor is damaged; watching the mailbox from now on");
            self.cursor.lock().was_damaged = false;
        }
        Ok(())
    }

    async fn queue_new_letters(&self, mailbox: &mut Mailbox, account: &Account) -> anyhow::Result<()> {
        mailbox.refresh().await?;
        let cursor = self.cursor.lock().clone();
        let criteria = match cursor.last_uid {
            0 => format!("SINCE {}", (cursor.old_until - TimeDelta::days(1)).format("%d-%b-%Y")),
            last => format!("UID {}:*", last.saturating_add(1)),
        };
        let mut uids = mailbox.search(&criteria, &[]).await?;
        // `N:*` always includes the last letter, even below N.
        uids.retain(|&uid| uid > cursor.last_uid);
        let Some(&last_uid) = uids.last() else { return Ok(()) };
        let dated = mailbox.dates(&uids).await?.into_iter().map(|letter| (letter.uid, letter.received));
        let new: Vec<_> = dated.filter(|&(_, received)| cursor.is_new(received)).collect();
        let passed_over = new.len().saturating_sub(MAX_BURST);
        if passed_over > 0 {
            let id = format!("flood-{}-{last_uid}", mailbox.validity);
            self.service.wake(Alert::Flood(passed_over).wake(&id, account)).await?;
        }
        self.update(|cursor| {
            new[passed_over..].iter().for_each(|&(uid, received)| cursor.queue(uid, received, Utc::now()));
            cursor.last_uid = last_uid;
        })
    }

    async fn hand_over(&self, mailbox: &mut Mailbox, account: &Account) -> anyhow::Result<()> {
        loop {
            let Some((uid, id)) = self.cursor.lock().ready(Utc::now()) else { return Ok(()) };
            match mailbox.letter(uid, MAX_LETTER_BYTES).await {
                Ok(Some(letter)) => {
                    let text = reader::render(&letter, account.label()).await?;
                    self.service.wake(wakes::judge(id.clone(), &text, account)).await?;
                    self.update(|cursor| cursor.handed(&id, Utc::now()))?;
                }
                Ok(None) => self.update(|cursor| cursor.done(&id)).map(drop)?,
                Err(Error::Refused(words)) => self.put_off(account, uid, &id, words).await?,
                Err(error) => return Err(error.into()),
            }
        }
    }

    /// One letter that the server does not give must not hold up the rest.
    async fn put_off(&self, account: &Account, uid: u32, wake: &str, why: Phrase) -> anyhow::Result<()> {
        let enough = if means_busy(&why.to_string()) { BUSY_FAILURES_TO_ALERT } else { FAILURES_TO_ALERT };
        if self.update(|cursor| cursor.failed(wake, Some(why.to_string()), Utc::now()))? >= Some(enough) {
            self.alert_once(account, "letters", Alert::Withheld(uid, &why)).await?;
        }
        Ok(())
    }

    fn report_withheld(&self, account: &Account) -> anyhow::Result<()> {
        let cursor = self.cursor.lock().clone();
        let problem = cursor.withheld().next().map(|(uid, why)| {
            let others = cursor.withheld().count() - 1;
            let others = if others > 0 { format!(" and {others} more") } else { String::new() };
            format!("the server does not give letter {uid}{others} ({why}); it is tried again later")
        });
        if problem.is_none() {
            self.update(|cursor| cursor.alerted.retain(|topic| topic != "letters"))?;
        }
        self.problem(account, "letters", problem);
        Ok(())
    }

    /// The events of other accounts' wakes change nothing here.
    pub(crate) async fn take_events(&self, account: &Account, events: &[Event]) -> anyhow::Result<()> {
        for event in events {
            let Happening::WakeEnded { wake, outcome, reason, .. } = &event.what else { continue };
            if matches!(outcome, WakeOutcome::Failed | WakeOutcome::Refused) {
                self.count_failure(account, wake, reason).await?;
            } else if self.update(|cursor| cursor.done(wake))? {
                self.problem(account, "turns", None);
                self.update(|cursor| cursor.alerted.retain(|topic| topic != "turns"))?;
            }
        }
        self.turn_ended.notify_one();
        Ok(())
    }

    async fn count_failure(&self, account: &Account, wake: &str, reason: &str) -> anyhow::Result<()> {
        let Some(failures) = self.update(|cursor| cursor.failed(wake, None, Utc::now()))? else { return Ok(()) };
        self.problem(account, "turns", Some(format!("a letter waits for another try: {reason}")));
        if failures >= FAILURES_TO_ALERT {
            self.alert_once(account, "turns", Alert::Unjudged(reason.trim_end_matches('.'))).await?;
        }
        Ok(())
    }

    async fn alert_once(&self, account: &Account, topic: &str, alert: Alert<'_>) -> anyhow::Result<()> {
        if self.cursor.lock().alerted.iter().any(|told| told == topic) {
            return Ok(());
        }
        self.service.wake(alert.wake(&format!("{topic}-{}", Utc::now().timestamp_millis()), account)).await?;
        self.update(|cursor| cursor.alerted.push(topic.into()))
    }

    /// The change takes effect only once it is on disk.
    fn update<T>(&self, change: impl FnOnce(&mut Cursor) -> T) -> anyhow::Result<T> {
        let mut stored = self.cursor.lock();
        let mut cursor = stored.clone();
        let result = change(&mut cursor);
        if cursor != *stored {
            cursor.save(&self.service.state)?;
            *stored = cursor;
        }
        Ok(result)
    }
}
