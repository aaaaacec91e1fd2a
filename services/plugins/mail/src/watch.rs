//! Notices new letters, and sees each through to the end of its turn.

use std::{sync::Arc, time::Duration};

use backon::{BackoffBuilder, ExponentialBuilder};
use chrono::{TimeDelta, Utc};
use domain::event::WakeOutcome;
use service::{Event, Happening};
use tokio::time::{Instant, sleep};

use crate::{
    Mail,
    config::Config,
    cursor::Cursor,
    imap::{Error, Mailbox},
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

impl Mail {
    /// Never returns. It starts afresh whenever the config changes.
    pub(crate) async fn watch(&self) {
        let mut configs = self.config.clone();
        loop {
            let config = configs.borrow_and_update().clone();
            self.service.pulse.problem("mailbox", None);
            tokio::select! {
                () = self.keep_connected(&config), if config.notify && !self.service.private => {}
                Ok(()) = configs.changed() => {}
                else => std::future::pending().await,
            }
        }
    }

    async fn keep_connected(&self, config: &Config) {
        let doubling = ExponentialBuilder::new().with_max_delay(LONGEST_BACKOFF).without_max_times();
        let mut pauses = doubling.build();
        loop {
            let began = Instant::now();
            let Err(error) = self.follow_mailbox(config).await;
            let problem = config.password.scrub(&format!("{error:#}"));
            self.service.pulse.problem("mailbox", Some(problem.clone()));
            if let Some(Error::Setup(_)) = error.downcast_ref() {
                if let Err(error) = self.alert_once("setup", Alert::Setup(&problem)).await {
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

    async fn follow_mailbox(&self, config: &Config) -> anyhow::Result<std::convert::Infallible> {
        let mut mailbox = Mailbox::open(config, &service::network()).await?;
        self.tell_of_damage(config).await?;
        if self.cursor.lock().alerted.iter().any(|topic| topic == "setup") {
            let id = format!("mended-{}", Utc::now().timestamp_millis());
            self.service.wake(Alert::Mended.wake(id, config.language)).await?;
        }
        let idles = config.poll.is_none() && mailbox.can_idle().await?;
        self.update(|cursor| {
            cursor.attach(&config.identity(), mailbox.validity, mailbox.last_uid, Utc::now());
            cursor.alerted.retain(|topic| topic != "setup");
        })?;
        loop {
            self.queue_new_letters(&mut mailbox, config).await?;
            self.hand_over(&mut mailbox, config).await?;
            self.service.pulse.problem("mailbox", None);
            self.service.pulse.worked("checked the mailbox");
            let now = Utc::now();
            let retry = self.cursor.lock().next_retry(now).and_then(|time| (time - now).to_std().ok());
            let pause = if idles { IDLE_RENEWAL } else { config.poll.unwrap_or(DEFAULT_POLL) };
            let pause = async {
                let _ = tokio::time::timeout(retry.unwrap_or(pause).min(pause), self.turn_ended.notified()).await;
            };
            if idles { mailbox.idle(pause).await? } else { pause.await }
        }
    }

    /// The file is replaced only after this, so a crash does not lose the alert.
    async fn tell_of_damage(&self, config: &Config) -> anyhow::Result<()> {
        if self.cursor.lock().was_damaged {
            let id = format!("damage-{}", Utc::now().timestamp_millis());
            self.service.wake(Alert::PlaceLost.wake(id, config.language)).await?;
            let kept = Cursor::set_aside(&self.service.state).is_ok();
            tracing::warn!(kept, "cursor.json is damaged; watching the mailbox from now on");
            self.cursor.lock().was_damaged = false;
        }
        Ok(())
    }

    async fn queue_new_letters(&self, mailbox: &mut Mailbox, config: &Config) -> anyhow::Result<()> {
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
        let mut new = Vec::new();
        for uids in uids.chunks(MAX_BURST) {
            let letters = mailbox.headers(uids).await?.into_iter().filter(|letter| cursor.is_new(letter.received));
            new.extend(letters.map(|letter| (letter.uid, letter.received)));
        }
        let passed_over = new.len().saturating_sub(MAX_BURST);
        if passed_over > 0 {
            let id = format!("flood-{}-{last_uid}", mailbox.validity);
            self.service.wake(Alert::Flood(passed_over).wake(id, config.language)).await?;
        }
        self.update(|cursor| {
            new[passed_over..].iter().for_each(|&(uid, received)| cursor.queue(uid, received, Utc::now()));
            cursor.last_uid = last_uid;
        })
    }

    async fn hand_over(&self, mailbox: &mut Mailbox, config: &Config) -> anyhow::Result<()> {
        loop {
            let Some((uid, id)) = self.cursor.lock().ready(Utc::now()) else { return Ok(()) };
            match mailbox.letter(uid).await {
                Ok(Some(letter)) => {
                    self.service.wake(wakes::judge(id.clone(), &reader::render(&letter).await?, config)).await?;
                    self.update(|cursor| cursor.handed(&id, Utc::now()))?;
                }
                Ok(None) => self.update(|cursor| cursor.done(&id)).map(drop)?,
                // One letter that the server cannot give must not hold up the rest.
                Err(error @ Error::Refused(_)) => self.count_failure(&id, &error.to_string()).await?,
                Err(error) => return Err(error.into()),
            }
        }
    }

    pub(crate) async fn take_events(self: Arc<Self>, events: Vec<Event>) -> anyhow::Result<()> {
        for event in events {
            let Happening::WakeEnded { wake, outcome, reason, .. } = event.what else { continue };
            if matches!(outcome, WakeOutcome::Failed | WakeOutcome::Refused) {
                self.count_failure(&wake, &reason).await?;
            } else if self.update(|cursor| cursor.done(&wake))? {
                self.service.pulse.problem("turns", None);
                self.update(|cursor| cursor.alerted.retain(|topic| topic != "turns"))?;
            }
        }
        self.turn_ended.notify_one();
        Ok(())
    }

    async fn count_failure(&self, wake: &str, reason: &str) -> anyhow::Result<()> {
        let Some(failures) = self.update(|cursor| cursor.failed(wake, Utc::now()))? else { return Ok(()) };
        self.service.pulse.problem("turns", Some(format!("a letter waits for another try: {reason}")));
        if failures >= FAILURES_TO_ALERT {
            self.alert_once("turns", Alert::Unjudged(reason.trim_end_matches('.'))).await?;
        }
        Ok(())
    }

    async fn alert_once(&self, topic: &str, alert: Alert<'_>) -> anyhow::Result<()> {
        if self.cursor.lock().alerted.iter().any(|told| told == topic) {
            return Ok(());
        }
        let wake = alert.wake(format!("{topic}-{}", Utc::now().timestamp_millis()), self.config.borrow().language);
        self.service.wake(wake).await?;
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
