//! `from`, `until` and `count`.

use serde_json::json;

use super::*;

#[tokio::test]
async fn every_other_wednesday_keeps_its_hour_through_summer_time_and_a_pause() {
    let mut world = World::at("2027-03-01 12:00").await;
    world.add(json!({"every": "14d", "from": "2027-03-10 19:00", "text": "Bins"})).await.unwrap();
    assert_eq!(world.times_until("2027-04-08 00:00").await, ["10 18:00", "24 18:00", "07 17:00"]);
    world.edit("job", json!({"disabled": true})).await.unwrap();
    assert!(world.times_until("2027-04-25 00:00").await.is_empty());
    world.edit("job", json!({"disabled": false})).await.unwrap();
    assert_eq!(world.times_until("2027-05-06 00:00").await, ["05 17:00"]);
}

#[tokio::test]
async fn each_way_to_say_three_days_gives_three_runs_and_then_the_job_is_over() {
    for mut spec in [
        json!({"cron": "0 9 * * *", "count": 3}),
        json!({"cron": "0 9 * * *", "until": "3d"}),
        json!({"cron": "0 9 * * *", "until": "07.01.2027"}),
        json!({"cron": "0 9 * * *", "from": "2027-01-05 09:00", "until": "2027-01-07 09:00"}),
        json!({"every": "1d", "from": "2026-12-01 09:00", "count": 3}),
        json!({"every": "24h", "from": "tomorrow 9:00", "until": "2027-01-07"}),
    ] {
        let mut world = World::at("2027-01-04 12:00").await;
        spec["text"] = "Pills".into();
        world.add(spec.clone()).await.unwrap();
        assert_eq!(world.times_until("2027-02-01 00:00").await, ["05 08:00", "06 08:00", "07 08:00"], "{spec}");
        assert!(world.job("job").await.done_at.is_some(), "{spec}");
    }
}

#[tokio::test]
async fn an_interval_begins_at_its_start_and_a_run_by_hand_is_not_counted() {
    let mut world = World::at("2027-01-04 12:00").await;
    let job = world.add(json!({"every": "8h", "from": "2027-01-06", "count": 2, "text": "Drops"})).await.unwrap();
    world.step(async |ledger| ledger.run_now(job).await).await.unwrap();
    let by_hand = world.fire_at(world.now).await.remove(0);
    world.end(&by_hand, WakeOutcome::Sent).await;
    assert_eq!(world.times_until("2027-02-01 00:00").await, ["05 23:00", "06 07:00"]);
}

#[tokio::test]
async fn downtime_past_the_end_brings_no_run_from_after_it() {
    let mut world = World::at("2027-01-04 12:00").await;
    world.add(json!({"every": "1d", "from": "2027-01-05 09:00", "until": "2027-01-06", "text": "x"})).await.unwrap();
    let wakes = world.fire_at(utc("2027-01-20 12:00")).await;
    assert_eq!(wakes.iter().map(|wake| wake.was_due).collect::<Vec<_>>(), [Some(utc("2027-01-06 08:00"))]);
    assert!(world.times_until("2027-02-01 00:00").await.is_empty());
}

#[tokio::test]
async fn a_files_delays_and_count_do_not_start_again_each_time_it_is_read() {
    let file = "jobs:\n- {name: a, every: 1d, from: 'tomorrow 9:00', until: 3d, text: x}\n\
                - {name: b, cron: '0 10 * * *', count: '2', text: x}";
    let mut world = World::at("2027-01-04 12:00").await;
    let mut times = Vec::new();
    for day in 5..12 {
        assert_eq!(world.apply(file).await, None);
        times.extend(world.times_until(&format!("2027-01-{day:02} 12:00")).await);
    }
    assert_eq!(times, ["05 08:00", "05 09:00", "06 08:00", "06 09:00", "07 08:00"]);
}

#[tokio::test]
async fn bounds_that_make_no_sense_are_refused_by_name() {
    let world = World::at("2027-01-04 12:00").await;
    for (mut spec, expected) in [
        (json!({"at": "1h", "count": 2}), "`at` runs once"),
        (json!({"every": "1h", "count": 0}), "`count` must be"),
        (json!({"every": "1h", "from": "someday"}), "`from` someday"),
        (json!({"every": "1h", "until": "2026-01-01"}), "would never run"),
        (json!({"cron": "@daily", "from": "2027-03-01", "until": "2027-02-01"}), "would never run"),
    ] {
        spec["text"] = "x".into();
        assert!(world.add(spec).await.unwrap_err().contains(expected), "{expected}");
    }
}

#[test]
fn whole_days_agree_with_counting_them_one_by_one() {
    use chrono::{TimeDelta, TimeZone};
    let mut random = fastrand::Rng::with_seed(21);
    for _ in 0..500 {
        let zone = random
            .choice(["Europe/Berlin", "Pacific/Kiritimati", "US/Hawaii"])
            .unwrap()
            .parse::<domain::Zone>()
            .unwrap();
        let from = utc("2027-01-01 04:00").naive_utc() + TimeDelta::minutes(random.i64(0..1200));
        let days = random.u32(1..20);
        let now = utc("2026-12-25 00:00") + TimeDelta::minutes(random.i64(0..500_000));
        let nth = |nth| zone.from_local_datetime(&(from + TimeDelta::days(nth * i64::from(days)))).unwrap().to_utc();
        let passed = (0..).find(|&number| nth(number) > now).unwrap();
        let schedule = crate::schedule::Schedule::Days { days, from, zone };
        assert_eq!(schedule.next(now, now), Some(nth(passed)));
        assert_eq!(schedule.latest(nth(0), now), nth((passed - 1).max(0)));
    }
}
