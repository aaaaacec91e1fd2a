use serde_json::json;
use service::WakeKind;

use super::*;

fn alerts(fired: &[(Time, Wake)]) -> Vec<&str> {
    fired.iter().filter(|(_, wake)| wake.kind == WakeKind::Alert).map(|(_, wake)| wake.text.as_str()).collect()
}

#[tokio::test]
async fn a_job_does_not_overlap_itself_and_a_lost_run_does_not_block_it_for_good() {
    let mut world = World::at("2027-01-04 00:00").await;
    let job = world.add(json!({"every": "8h", "message": "x"})).await.unwrap();
    assert_eq!(world.fire_at(utc("2027-01-04 08:00")).await.len(), 1);
    assert!(world.step(async |ledger| ledger.run_now(job).await).await.unwrap_err().contains("is running now"));
    assert_eq!(world.times_until("2027-01-05 08:00").await, ["05 08:00"]);
    assert_eq!(world.history("job").await, [RunOutcome::Unknown, RunOutcome::Skipped, RunOutcome::Sent]);
}

#[tokio::test]
async fn repeated_failures_back_off_and_alert_once_until_a_success() {
    let mut world = World::at("2027-01-04 00:00").await;
    world.add(json!({"every": "1m", "message": "x"})).await.unwrap();
    let fired = world.live_until("2027-01-05 00:00", WakeOutcome::Failed).await;
    assert_eq!(fired.len(), 10 + 1);
    assert!(matches!(alerts(&fired)[..], [text] if text.contains("keeps failing: the key was refused")));
    assert!(world.times_until("2027-01-05 01:40").await.ends_with(&["05 01:39".into(), "05 01:40".into()]));
    assert_eq!(alerts(&world.live_until("2027-01-05 02:00", WakeOutcome::Failed).await).len(), 1);
}

#[tokio::test]
async fn a_failed_one_off_job_alerts_at_once_and_only_once() {
    let mut world = World::at("2027-01-04 00:00").await;
    world.config.language = "ru".parse().unwrap();
    world.add(json!({"at": "1m", "message": "x"})).await.unwrap();
    let wake = world.fire_at(utc("2027-01-04 00:01")).await.remove(0);
    for expected in [1, 0] {
        world.end(&wake, WakeOutcome::Failed).await;
        let told = world.fire_at(world.now).await;
        assert_eq!(told.iter().filter(|alert| alert.text.contains("не выполнено")).count(), expected);
    }
}

#[tokio::test]
async fn history_is_bounded_and_finished_jobs_are_forgotten() {
    let mut world = World::at("2027-01-04 00:00").await;
    world.add(json!({"every": "1m", "text": "x"})).await.unwrap();
    world.add(json!({"name": "once", "at": "1m", "text": "x"})).await.unwrap();
    world.times_until("2027-01-04 01:45").await;
    assert_eq!(world.history("job").await.len(), 100);
    world.now = utc("2027-02-05 00:00");
    let left = world.step(async |ledger| {
        ledger.db.forget_old(ledger.now).await?;
        Ok((ledger.jobs().await?.len(), ledger.history(None, 1000).await?.len()))
    });
    assert_eq!(left.await.unwrap(), (1, 100));
}
