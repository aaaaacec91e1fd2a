use std::time::Duration;

use bus::scheduler::Change;
use chrono::TimeDelta;
use serde_json::json;
use service::WakeKind;

use super::*;

#[tokio::test]
async fn a_morning_job_keeps_its_local_time_when_summer_time_begins() {
    let mut world = World::at("2027-03-27 00:00").await;
    world.add(json!({"cron": "30 8 * * *", "text": "x"})).await.unwrap();
    assert_eq!(world.times_until("2027-03-29 00:00").await, ["27 07:30", "28 06:30"]);
}

#[tokio::test]
async fn a_skipped_or_repeated_local_time_runs_once() {
    for (from, until, cron, expected) in [
        ("2027-03-27 23:00", "2027-03-28 06:00", "30 2 * * *", vec!["28 01:00"]),
        ("2027-10-30 23:00", "2027-10-31 06:00", "30 2 * * *", vec!["31 00:30"]),
        ("2027-10-30 23:00", "2027-10-31 06:00", "30 2,4 * * *", vec!["31 00:30", "31 03:30"]),
        ("2027-10-30 23:45", "2027-10-31 02:00", "30 * * * *", vec!["31 00:30", "31 01:30"]),
    ] {
        let mut world = World::at(from).await;
        world.add(json!({"cron": cron, "text": "x"})).await.unwrap();
        assert_eq!(world.times_until(until).await, expected, "{cron} from {from}");
    }
}

#[tokio::test]
async fn an_interval_counts_real_time_across_a_clock_change() {
    let mut world = World::at("2027-03-27 07:30").await;
    world.add(json!({"every": "24H", "text": "x"})).await.unwrap();
    assert_eq!(world.times_until("2027-03-29 12:00").await, ["28 07:30", "29 07:30"]);
}

#[tokio::test]
async fn either_day_field_may_match_unless_one_starts_with_a_star() {
    for (cron, expected) in
        [("0 12 10 * MON", vec!["04 11:00", "10 11:00", "11 11:00"]), ("0 12 */2 * 1", vec!["11 11:00"])]
    {
        let mut world = World::at("2027-01-01 00:00").await;
        world.add(json!({"cron": cron, "text": "x"})).await.unwrap();
        assert_eq!(world.times_until("2027-01-12 00:00").await, expected);
    }
}

#[tokio::test]
async fn times_are_read_as_people_write_them_and_nonsense_is_refused() {
    let world = World::at("2027-03-27 12:00").await;
    for (at, expected) in [
        ("2027-04-01T10:00:00+03:00", "2027-04-01 07:00"),
        ("2027-04-01t10:00z", "2027-04-01 10:00"),
        ("2027-04-01T10:00:00.000Z", "2027-04-01 10:00"),
        (" 2027-04-01  10:00 ", "2027-04-01 08:00"),
        ("01.04.2027 9:05", "2027-04-01 07:05"),
        ("2027-03-28 02:30", "2027-03-28 01:00"),
        ("2027-10-31 02:30", "2027-10-31 00:30"),
        ("14:00", "2027-03-27 13:00"),
        ("9:00", "2027-03-28 07:00"),
        ("Tomorrow 14:00", "2027-03-28 12:00"),
        ("in 1h30m", "2027-03-27 13:30"),
    ] {
        assert_eq!(
            world.add(json!({"name": at, "at": at, "text": "x"})).await.unwrap().next_run,
            Some(utc(expected)),
            "{at}"
        );
    }
    for (spec, expected) in [
        (json!({"at": "2027-03-27 10:00", "text": "x"}), "it is now Sat 2027-03-27 13:00:00 Europe/Berlin"),
        (json!({"at": "01/02/2028 10:00", "text": "x"}), "is not a time"),
        (json!({"cron": "0 0 30 2 *", "text": "x"}), "never comes"),
        (json!({"cron": "0 0 8 * * *", "text": "x"}), "6 fields"),
        (json!({"cron": "61 * * * *", "text": "x"}), "is wrong"),
        (json!({"every": "0s", "text": "x"}), "is not an interval"),
        (json!({"every": "1h", "at": "9:00", "text": "x"}), "exactly one of `cron`"),
        (json!({"every": "1h", "text": " "}), "exactly one of `text`"),
        (json!({"every": "1h", "text": "x", "tz": "Moscow"}), "IANA"),
        (json!({"every": "1h", "text": "x", "to": "nobody"}), "neither a contact"),
        (json!({"every": "1h", "text": "ж".repeat(20_000)}), "32 KiB"),
    ] {
        let error = world.add(spec).await.unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn any_schedule_that_is_accepted_moves_forward_in_any_zone() {
    let mut random = fastrand::Rng::with_seed(7);
    let fields = ["*", "*", "*", "*/7", "0", "1", "2", "1-5", "2,3", "5/3", "*/0", "L", "ж", "-", "99"];
    for _ in 0..400 {
        let cron = Some([(); 5].map(|()| random.choice(fields).unwrap()).join(" "));
        let zone = random.choice(domain::Zone::all().collect::<Vec<_>>()).unwrap();
        let now = utc("2027-01-01 00:00") + TimeDelta::milliseconds(random.i64(0..31_000_000_000));
        let Ok(schedule) = crate::schedule::Schedule::of(&JobSpec { cron, ..JobSpec::default() }, zone, now) else {
            continue;
        };
        let first = schedule.first(now).unwrap();
        let second = schedule.next(first, first).unwrap();
        assert!(now < first && first < second, "{schedule:?} at {now}");
        assert_eq!(schedule.latest(first, second - TimeDelta::seconds(1)), first, "{schedule:?} at {now}");
    }
}

#[tokio::test]
async fn a_job_missed_by_two_minutes_runs_late_even_after_being_listed_and_enabled() {
    let mut world = World::at("2027-01-04 05:59").await;
    world.add(json!({"cron": "0 7 * * *", "message": "x"})).await.unwrap();
    world.now = utc("2027-01-04 06:02");
    let job = world.job("job").await;
    world.step(async |ledger| ledger.change(job, Change::Enable, None).await).await.unwrap();
    let wakes = world.fire_at(world.now).await;
    assert_eq!(wakes.iter().map(|wake| wake.was_due).collect::<Vec<_>>(), [Some(utc("2027-01-04 06:00"))]);
}

#[tokio::test]
async fn after_three_days_down_reminders_arrive_once_and_no_backlog_is_replayed() {
    let mut world = World::at("2027-01-04 05:59").await;
    world.add(json!({"name": "digest", "cron": "0 7 * * *", "message": "x"})).await.unwrap();
    world.add(json!({"name": "pills", "cron": "0 7 * * *", "text": "x"})).await.unwrap();
    world.add(json!({"name": "call", "at": "10:00", "text": "x"})).await.unwrap();
    let wakes = world.fire_at(utc("2027-01-07 12:00")).await;
    let fired: Vec<_> = wakes.iter().map(|wake| (wake.name.as_str(), wake.was_due.unwrap())).collect();
    assert_eq!(fired, [("pills", utc("2027-01-07 06:00")), ("call", utc("2027-01-04 09:00"))]);
    assert_eq!(world.history("digest").await, [RunOutcome::Missed]);
    assert_eq!(world.history("pills").await, [RunOutcome::Missed, RunOutcome::Running]);
    assert_eq!(world.fire_at(utc("2027-01-07 12:01")).await, []);
    assert_eq!(world.job("digest").await.next_run, Some(utc("2027-01-08 06:00")));
}

#[tokio::test]
async fn a_crash_before_the_bus_has_the_wake_hands_over_that_same_wake() {
    let mut world = World::at("2027-01-04 05:59").await;
    world.add(json!({"at": "1m", "text": "x"})).await.unwrap();
    world.now = utc("2027-01-04 06:00");
    let firing = world.step(async |ledger| {
        ledger.fire_due().await?;
        Ok(ledger.db.queued_wakes(false).await?)
    });
    let queued = firing.await.unwrap();
    world.restart().await;
    assert_eq!((queued.len(), world.fire_at(utc("2027-01-04 06:05")).await), (1, queued));
}

#[tokio::test]
async fn a_clock_set_back_an_hour_repeats_nothing_and_keeps_intervals() {
    let mut world = World::at("2027-01-04 05:30").await;
    world.add(json!({"name": "daily", "cron": "0 7 * * *", "text": "x"})).await.unwrap();
    world.add(json!({"name": "often", "every": "30m", "text": "x"})).await.unwrap();
    assert_eq!(world.times_until("2027-01-04 06:10").await, ["04 06:00", "04 06:00"]);
    world.now = utc("2027-01-04 05:10");
    world.step(async |ledger| ledger.follow_clock(TimeDelta::hours(1)).await).await.unwrap();
    assert_eq!(world.times_until("2027-01-04 06:10").await, ["04 05:30", "04 06:00"]);
    assert_eq!(world.history("daily").await, [RunOutcome::Sent]);
    assert_eq!(world.history("often").await, [RunOutcome::Sent; 3]);
}

#[tokio::test]
async fn a_clock_that_was_years_ahead_does_not_silence_jobs_once_corrected() {
    let mut world = World::at("2036-01-04 05:30").await;
    world.add(json!({"name": "daily", "cron": "0 7 * * *", "text": "x"})).await.unwrap();
    world.add(json!({"name": "often", "every": "1h", "text": "x"})).await.unwrap();
    world.now = utc("2027-01-04 05:10");
    world.step(async |ledger| ledger.follow_clock(TimeDelta::zero()).await).await.unwrap();
    assert_eq!(world.times_until("2027-01-04 06:30").await, ["04 06:00", "04 06:10"]);
}

#[tokio::test]
async fn jobs_without_a_zone_move_with_the_owner() {
    let mut world = World::at("2027-01-04 00:00").await;
    world.add(json!({"cron": "0 9 * * *", "text": "x"})).await.unwrap();
    world.add(json!({"name": "fixed", "cron": "0 9 * * *", "tz": "europe/berlin", "text": "x"})).await.unwrap();
    world.config.timezone = "Europe/Moscow".into();
    world.apply("").await;
    assert_eq!(world.times_until("2027-01-04 12:00").await, ["04 06:00", "04 08:00"]);
}

#[tokio::test]
async fn a_heartbeat_keeps_to_its_hours_and_its_phase_survives_a_restart() {
    let mut world = World::at("2027-01-04 19:00").await;
    let time = |text: &str| text.parse().unwrap();
    let hours = slices::ActiveHours { start: time("20:00"), end: Some(time("02:00")), timezone: "UTC".into() };
    let agent = "main".into();
    let every = Duration::from_secs(2 * 3600);
    let beat = slices::Heartbeat { agent, every, suppress_ok: true, active_hours: Some(hours), ..Default::default() };
    world.config.heartbeats = vec![beat];
    world.apply("").await;
    world.now = utc("2027-01-04 20:30");
    world.restart().await;
    world.apply("").await;
    assert_eq!(world.times_until("2027-01-05 20:30").await, ["04 21:00", "04 23:00", "05 01:00", "05 20:00"]);
    let wake = world.fire_at(utc("2027-01-05 22:00")).await.remove(0);
    assert_eq!((wake.kind, wake.quiet, wake.text.as_str()), (WakeKind::Heartbeat, true, ""));
    world.end(&wake, WakeOutcome::Quiet).await;
    assert_eq!(world.fire_at(utc("2027-01-06 02:10")).await, [], "a late beat still keeps to its hours");
}
