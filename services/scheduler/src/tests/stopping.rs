use bus::scheduler::Change;
use serde_json::json;
use service::WakeKind;

use super::*;

fn kinds(wakes: &[Wake]) -> Vec<WakeKind> {
    wakes.iter().map(|wake| wake.kind).collect()
}

/// With the job `job`, whose first run the core has taken.
async fn running(spec: Value) -> (World, Wake) {
    let mut world = World::at("2027-01-04 00:00").await;
    world.add(spec).await.unwrap();
    let run = world.fire_at(utc("2027-01-04 01:00")).await.remove(0);
    (world, run)
}

#[tokio::test]
async fn removing_or_disabling_a_job_stops_its_run_which_is_no_failure() {
    for change in [Change::Remove, Change::Disable] {
        let (mut world, run) = running(json!({"at": "1h", "message": "x"})).await;
        let job = world.job("job").await;
        let id = world.step(async |ledger| ledger.change(job, change, None).await).await.unwrap().id;
        let stop = world.fire_at(world.now).await;
        assert_eq!((kinds(&stop), &stop[0].job), (vec![WakeKind::Stop], &run.job));
        world.report(&run, WakeOutcome::Failed, Some(WakeFailure::Stopped)).await;
        assert_eq!(world.history(&id).await, [RunOutcome::Stopped]);
        assert!(world.fire_at(world.now).await.is_empty());
    }
}

#[tokio::test]
async fn so_does_the_file_and_a_run_that_the_core_has_not_taken_never_reaches_it() {
    for edited in ["", "jobs: []", "jobs: [{name: job, every: 1h, text: x, enabled: false}]"] {
        let mut world = World::at("2027-01-04 00:00").await;
        world.apply("jobs: [{name: job, every: 1h, text: x}]").await;
        let id = world.job("job").await.id;
        world.now = utc("2027-01-04 01:00");
        world.step(async |ledger| ledger.fire_due().await).await.unwrap();
        world.apply(edited).await;
        assert_eq!(kinds(&world.fire_at(utc("2027-01-04 01:01")).await), [WakeKind::Stop]);
        assert_eq!(world.history(&id).await, [RunOutcome::Stopped]);
    }
}

#[tokio::test]
async fn a_run_whose_message_is_refused_has_failed_whether_it_had_ended_or_not() {
    let (sent, refused) = ((WakeOutcome::Sent, None), (WakeOutcome::Failed, Some(WakeFailure::Undelivered)));
    for reports in [[sent, refused, sent], [refused, sent, sent]] {
        let (mut world, run) = running(json!({"at": "1h", "message": "x"})).await;
        for (outcome, failure) in reports {
            world.report(&run, outcome, failure).await;
        }
        assert_eq!(world.history("job").await, [RunOutcome::Failed]);
        assert!(world.fire_at(world.now).await.is_empty(), "the core tells the author");
    }
}

#[tokio::test]
async fn an_open_run_is_handed_over_again_until_the_core_says_that_it_is_over() {
    let (mut world, run) = running(json!({"every": "1h", "text": "x"})).await;
    for expected in [vec![run.clone()], vec![]] {
        world.restart().await;
        world.step(async |ledger| ledger.hand_over_open_runs().await).await.unwrap();
        assert_eq!(world.fire_at(world.now).await, expected);
        world.report(&run, WakeOutcome::Failed, Some(WakeFailure::Unknown)).await;
    }
    world.times_until("2027-01-04 02:00").await;
    assert_eq!(world.history("job").await, [RunOutcome::Unknown, RunOutcome::Sent]);
}

#[tokio::test]
async fn runs_do_not_pile_up_while_the_core_is_down_for_days() {
    let mut world = World::at("2027-01-04 00:00").await;
    world.add(json!({"every": "1d", "text": "x"})).await.unwrap();
    for day in 5..9 {
        world.now = utc(&format!("2027-01-0{day} 00:00"));
        world.step(async |ledger| ledger.fire_due().await).await.unwrap();
    }
    assert_eq!(world.fire_at(world.now).await.len(), 1);
}

#[tokio::test]
async fn an_unreadable_row_stops_no_other_job_and_the_owner_hears_of_a_job_once() {
    for (table, left) in [("jobs", 0), ("runs", 1), ("wakes", 1)] {
        let mut world = World::at("2027-01-04 00:00").await;
        for name in ["damaged", "whole"] {
            world.add(json!({"name": name, "every": "1h", "text": name})).await.unwrap();
        }
        world.now = utc("2027-01-04 01:00");
        world.step(async |ledger| ledger.fire_due().await).await.unwrap();
        let file = world.state.path().join("scheduler.sqlite");
        let db = sqlx::SqlitePool::connect(file.to_str().unwrap()).await.unwrap();
        let damage = format!("UPDATE {table} SET body = CAST(x'7bff' AS TEXT) WHERE body LIKE '%damaged%'");
        assert_eq!(sqlx::query(sqlx::AssertSqlSafe(damage)).execute(&db).await.unwrap().rows_affected(), 1);

        world.step(async |ledger| ledger.hand_over_open_runs().await).await.unwrap();
        let first = world.fire_at(world.now).await;
        assert_eq!(first.len(), 2, "{table}");
        for run in &first {
            world.end(run, WakeOutcome::Sent).await;
        }
        let later = world.live_until("2027-01-04 02:00", WakeOutcome::Sent).await;
        let count = |text| later.iter().filter(|(_, wake)| wake.text == text).count();
        assert_eq!((count("whole"), count("damaged")), (1, left), "{table}");
        for _ in 0..2 {
            world.step(async |ledger| ledger.alert_to_unreadable(&world.store.unreadable_jobs()).await).await.unwrap();
        }
        assert_eq!(world.fire_at(world.now).await.len(), 1 - left, "{table}");
    }
}
