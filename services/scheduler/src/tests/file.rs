use bus::scheduler::Change;
use service::WakeKind;

use super::*;

const WATER: &str = "jobs:\n  - name: water\n    every: 1h\n    text: Drink\n";

#[tokio::test]
async fn the_documented_file_is_read_however_it_is_saved() {
    let page = include_str!("../../../../docs/schedules.md");
    let example = page.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
    let mut world = World::at("2027-01-04 00:00").await;
    assert_eq!(world.apply(example).await, None);
    let jobs = world.step(async |ledger| ledger.jobs().await).await.unwrap();
    assert_eq!(jobs.iter().map(|job| job.enabled).collect::<Vec<_>>(), [true, true, false]);
    let untidy =
        format!("\u{feff}{}", example.replace("name:", "Name:").replace("anna", "Anna").replace('\n', "  \r\n"));
    assert_eq!(world.apply(&untidy).await, None);
    assert_eq!(world.step(async |ledger| ledger.jobs().await).await.unwrap(), jobs);
}

#[tokio::test]
async fn words_that_look_like_other_yaml_values_stay_words() {
    let mut world = World::at("2027-01-04 00:00").await;
    for text in ["no", "1.50", "+79001234567", "007"] {
        assert_eq!(world.apply(&format!("jobs: [{{name: 1, at: 10:30, text: {text}}}]")).await, None);
        assert_eq!(world.job("1").await.spec.text.unwrap(), text);
    }
    for empty in ["", "# none yet\n", "jobs:\n", "jobs: []"] {
        assert_eq!(world.apply(empty).await, None);
    }
}

#[tokio::test]
async fn a_mistake_names_its_job_and_line_alerts_once_and_stops_nothing() {
    let mut world = World::at("2027-01-04 00:00").await;
    world.apply(WATER).await;
    for (file, expected) in [
        (WATER.replace("1h", "hourly"), "line 3, job `water`: `every` hourly is not an interval"),
        (WATER.replace("text", "txet"), "line 4, job `water`: `txet` is not a key; did you mean `text`?"),
        (WATER.replace("every: 1h", "cron: */5 * * * *"), "put quotes around"),
        (format!("{WATER}    enabled: maybe\n"), "line 5"),
        (format!("{WATER}  - {{name: Water, every: 2h, text: x}}\n"), "line 5, job `Water`: `name` is an earlier"),
        (format!("{WATER}  - {{every: 2h, text: x}}\n"), "line 5, job 2: `name` must"),
    ] {
        let problem = world.apply(&file).await.unwrap();
        assert!(problem.contains(expected), "{problem}");
    }
    let kinds: Vec<_> = world.fire_at(utc("2027-01-04 01:00")).await.iter().map(|wake| wake.kind).collect();
    assert_eq!(kinds, [WakeKind::Alert, WakeKind::Reminder]);
}

#[tokio::test]
async fn an_edit_or_a_moment_of_emptiness_neither_loses_nor_repeats_a_run() {
    let file = format!("{WATER}  - {{name: once, at: 10m, text: x}}\n");
    let mut world = World::at("2027-01-04 00:00").await;
    world.apply(&file).await;
    assert_eq!(world.times_until("2027-01-04 00:30").await, ["04 00:10"]);
    world.apply("").await;
    assert_eq!(world.step(async |ledger| ledger.jobs().await).await.unwrap(), []);
    world.apply(&file).await;
    world.now = utc("2027-01-04 01:02");
    world.apply(&file.replace("Drink", "Drink more").replace("1h", "2h")).await;
    assert_eq!(world.times_until("2027-01-04 04:00").await, ["04 01:02", "04 03:00"]);
}

#[tokio::test]
async fn a_files_job_can_be_disabled_from_outside_but_not_removed() {
    let mut world = World::at("2027-01-04 00:00").await;
    world.apply(WATER).await;
    let job = world.job("water").await;
    let removing = world.step(async |ledger| ledger.change(job.clone(), Change::Remove, None).await).await;
    assert!(removing.unwrap_err().contains("jobs.yaml"));
    world.step(async |ledger| ledger.change(job, Change::Disable, None).await).await.unwrap();
    world.apply(&WATER.replace("Drink", "Sip")).await;
    assert!(world.times_until("2027-01-04 05:00").await.is_empty());
}

#[tokio::test]
async fn a_leftover_one_off_job_is_missed_rather_than_sent() {
    let mut world = World::at("2027-01-04 00:00").await;
    world.apply("jobs: [{name: old, at: 2026-05-01 10:00, text: x}]").await;
    assert_eq!(world.fire_at(world.now).await, []);
    assert_eq!(world.history("old").await, [RunOutcome::Missed]);
}
