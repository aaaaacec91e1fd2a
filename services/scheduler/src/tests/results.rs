//! What a run leaves for the next, and reminders that are put off.

use bus::slices::Heartbeat;
use chrono::TimeDelta;
use domain::inbound::RunResult;
use serde_json::json;

use super::{rights::person, *};

impl World {
    async fn take(&self, what: Happening) {
        self.step(async |ledger| ledger.take_event(Event { id: 1, at: self.now, what }).await).await.unwrap();
    }

    /// Lets `hours` pass, and ends the run that is due with these words. Returns that run.
    async fn run_saying(&mut self, hours: i64, text: &str, was_sent: bool) -> Wake {
        let wake = self.fire_at(self.now + TimeDelta::hours(hours)).await.remove(0);
        let result = Some(RunResult { at: self.now, text: text.into(), was_sent, ..RunResult::default() });
        let outcome = if was_sent { WakeOutcome::Sent } else { WakeOutcome::Quiet };
        let (source, reason) = Default::default();
        self.take(Happening::WakeEnded {
            source,
            wake: wake.id.clone(),
            outcome,
            failure: None,
            reason,
            turn: None,
            result,
        })
        .await;
        wake
    }
}

fn earlier(wake: &Wake) -> Vec<&str> {
    wake.earlier.iter().map(|result| result.text.as_str()).collect()
}

#[tokio::test]
async fn a_run_is_shown_what_was_last_told_and_noted_but_not_what_never_arrived() {
    let mut world = World::at("2027-01-04 12:00").await;
    world.add(json!({"every": "1h", "message": "Watch the price"})).await.unwrap();
    for (text, was_sent) in [("90", true), ("100", true), ("still 100", false), ("100 again", false)] {
        world.run_saying(1, text, was_sent).await;
    }
    world.restart().await;
    let lost = world.run_saying(1, "120", true).await;
    assert_eq!(earlier(&lost), ["100", "100 again"]);
    world.report(&lost, WakeOutcome::Failed, Some(WakeFailure::Undelivered)).await;
    assert!(world.run_saying(1, "120", true).await.earlier.is_empty());
    world.edit("job", json!({"to": "anna"})).await.unwrap();
    assert!(world.run_saying(1, "120", true).await.earlier.is_empty(), "another reader has been told nothing");
}

#[tokio::test]
async fn a_heartbeat_remembers_its_alerts_for_a_day() {
    let mut world = World::at("2027-01-04 12:00").await;
    let every = std::time::Duration::from_secs(3600);
    world.config.heartbeats = vec![Heartbeat { agent: "main".into(), every, ..Heartbeat::default() }];
    world.apply("").await;
    world.run_saying(1, "disk", true).await;
    world.run_saying(1, "mail", true).await;
    world.apply("").await;
    assert_eq!(earlier(&world.run_saying(22, "fine", false).await), ["disk", "mail"]);
    assert_eq!(earlier(&world.run_saying(1, "fine", false).await), ["mail", "fine"]);
}

#[tokio::test]
async fn a_postponed_reminder_comes_once_however_often_the_event_does() {
    let mut world = World::at("2027-01-04 12:00").await;
    let (source, code, name, text) = ("scheduler".into(), "R1".into(), "pills".into(), "Take them".into());
    let event = Happening::Postponed {
        source,
        code,
        name,
        text,
        until: utc("2027-01-04 13:00"),
        scope: Box::new(person("anna")),
    };
    world.take(event.clone()).await;
    let fired = world.live_until("2027-01-04 14:00", WakeOutcome::Sent).await;
    let [(time, wake)] = &fired[..] else { panic!("{fired:?}") };
    assert_eq!((*time, &*wake.text, &wake.creator), (utc("2027-01-04 13:00"), "Take them", &Some(person("anna"))));
    world.take(event).await;
    assert!(world.times_until("2027-01-05 14:00").await.is_empty());
}

#[tokio::test]
async fn a_guest_who_keeps_putting_a_reminder_off_fills_no_more_than_their_share() {
    let mut world = World::at("2027-01-04 12:00").await;
    for number in 0..30 {
        let (source, code, name, text) = ("scheduler".into(), format!("R{number}"), "pills".into(), "Take".into());
        let (until, scope) = (utc("2027-01-04 13:00"), Box::new(service::Scope { owner: false, ..person("anna") }));
        world.take(Happening::Postponed { source, code, name, text, until, scope }).await;
    }
    assert_eq!(world.times_until("2027-01-05 14:00").await.len(), crate::job::MAX_GUEST_JOBS);
}
