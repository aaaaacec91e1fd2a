//! The process behind `backup.every`, the same under each supervisor.

use std::time::Duration;

use anyhow::Context;
use bus::{
    Bus,
    join::Join,
    lifecycle::Alert,
    names::{CLI, CORE},
};
use config::{Config, Home};
use domain::{Phrase, Time, phrase};

use super::{
    Target, last,
    record::{self, Failing, Progress},
    save::{lock, save},
    series::{self, Series},
};
use crate::provision::JOIN_FILE;

/// The services start at the same moment, and messages wait for them.
const FIRST_PAUSE: Duration = Duration::from_secs(2);
/// A timer stands still while the machine sleeps, so the clock and the config are read this often.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const RETRY_BACKUP: Duration = Duration::from_secs(3600);
const RETRY_ALERT: Duration = Duration::from_secs(5);

/// Returns once the config asks for no backups.
pub(crate) async fn run(home: &Home) -> anyhow::Result<()> {
    // The record may be on a disk that is full, so this copy is the one that counts.
    let mut progress = last(home).map(|last| last.schedule).unwrap_or_default();
    let mut failed = None;
    // The last run may have ended before it could tell. If it did tell, the core knows the id.
    let mut untold: Vec<Alert> = progress.failing.iter().map(failure_alert).collect();
    let mut pause = FIRST_PAUSE;
    while config::load_or_last_good(home)?.file.backup.period().is_some() {
        tokio::time::sleep(pause).await;
        let config = config::load_or_last_good(home)?;
        let Some(every) = config.file.backup.period() else { break };
        let now = chrono::Utc::now();
        if time_left(progress.saved, failed, every, now).is_zero() {
            let (is_saved, trouble) = back_up(home, &config).await;
            (progress.saved, failed) = if is_saved { (Some(now), None) } else { (progress.saved, Some(now)) };
            untold.extend(note(&mut progress, trouble, now));
            let _alone = lock(home).await;
            if let Err(error) = record::update(home, |last| last.schedule = progress.clone()) {
                tracing::warn!("the backup is not recorded: {error:#}");
            }
        }
        match tell(home, &untold).await {
            Ok(()) => untold.clear(),
            Err(error) => tracing::debug!("the owner is not told yet: {error:#}"),
        }
        let longest = if untold.is_empty() { LONGEST_PAUSE } else { RETRY_ALERT };
        pause = time_left(progress.saved, failed, every, chrono::Utc::now()).min(longest);
    }
    tracing::info!("`backup.every` is not set, so there is nothing to do");
    Ok(())
}

/// A time that lies ahead is from a clock that was wrong, and holds nothing back.
fn time_left(saved: Option<Time>, failed: Option<Time>, every: Duration, now: Time) -> Duration {
    let left = |since: Option<Time>, wait: Duration| Some(wait.saturating_sub((now - since?).to_std().ok()?));
    left(saved, every).max(left(failed, every.min(RETRY_BACKUP))).unwrap_or_default()
}

/// Whether anything was saved, and what the owner should know.
async fn back_up(home: &Home, config: &Config) -> (bool, Option<String>) {
    let series = Series { folder: config.file.backup.folder(home), tag: series::tag(home) };
    let saved = match save(home, Target::Series(&series)).await {
        Ok(saved) => saved,
        Err(error) => {
            tracing::error!("no backup was made: {error:#}");
            return (false, Some(format!("{error:#}")));
        }
    };
    let problems = &saved.packed.problems;
    tracing::info!(file = %saved.file.display(), files = saved.packed.files, "made a backup");
    problems.iter().for_each(|problem| tracing::error!("not in the backup: {problem}"));
    let unpruned = series.prune(config.file.backup.kept()).err().map(|error| format!("{error:#}"));
    unpruned.iter().for_each(|error| tracing::error!("old backups stay: {error}"));
    (true, problems.first().map(|problem| format!("not in the backup: {problem}")).or(unpruned))
}

/// An alert when trouble begins, and one when it ends.
fn note(progress: &mut Progress, trouble: Option<String>, now: Time) -> Option<Alert> {
    match (&mut progress.failing, trouble) {
        (Some(failing), Some(why)) => {
            failing.why = why;
            None
        }
        (failing, Some(why)) => Some(failure_alert(failing.insert(Failing { since: now, why }))),
        (failing, None) => failing
            .take()
            .map(|over| alert("works", over.since, phrase!("fault-ended", what = phrase!("fault-backup")))),
    }
}

fn failure_alert(failing: &Failing) -> Alert {
    let text = phrase!("fault-began", what = phrase!("fault-backup")) + "\n" + failing.why.as_str();
    alert("failed", failing.since, text)
}

fn alert(what: &str, since: Time, text: Phrase) -> Alert {
    Alert { id: format!("backup-{what}-{}", since.timestamp_millis()), text }
}

async fn tell(home: &Home, alerts: &[Alert]) -> anyhow::Result<()> {
    if alerts.is_empty() {
        return Ok(());
    }
    let telling = async {
        let bus = Bus::connect(Join::read(&home.state(CLI).join(JOIN_FILE))?).await?;
        for alert in alerts {
            bus.request(CORE, alert).await?;
        }
        Ok(())
    };
    tokio::time::timeout(2 * RETRY_ALERT, telling).await.context("the bus or the core does not answer")?
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hour(number: i64) -> Time {
        Time::from_timestamp(number * 3600, 0).unwrap()
    }

    #[test]
    fn a_missed_backup_is_due_at_once_and_a_failed_one_within_the_hour() {
        let hours_left = |saved: Option<i64>, failed: Option<i64>| {
            time_left(saved.map(hour), failed.map(hour), Duration::from_secs(86_400), hour(100)).as_secs() / 3600
        };
        assert_eq!([None, Some(10), Some(90), Some(500)].map(|saved| hours_left(saved, None)), [0, 0, 14, 0]);
        assert_eq!([99, 100].map(|failed| hours_left(Some(10), Some(failed))), [0, 1]);
    }

    #[test]
    fn each_spell_of_trouble_is_told_once_and_so_is_its_end() {
        let mut progress = Progress::default();
        let troubles = [None, Some("full"), Some("damaged"), None, None, Some("full")];
        let told =
            troubles.into_iter().zip(0..).filter_map(|(why, at)| note(&mut progress, why.map(Into::into), hour(at)));
        let ids: Vec<_> = told.map(|alert| alert.id).collect();
        assert_eq!(ids, ["backup-failed-3600000", "backup-works-3600000", "backup-failed-18000000"]);
    }
}
