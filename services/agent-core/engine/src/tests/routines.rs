//! What a job, a heartbeat or a reminder sends, and where.

use chrono::TimeDelta;
use domain::{
    Address,
    event::{Happening, WakeOutcome},
    inbound::{Inbound, RunResult, Wake, WakeKind},
    phrase,
    tool::Scope,
};
use serde_json::json;

use super::{has, wake_ends, wakes::made_by};
use crate::{
    ports::Clock,
    testing::{Answer, World},
};

const SCHEDULER: &str = "scheduler";

fn job(words: &str) -> Wake {
    Wake { name: "job".into(), job: Some("1".into()), text: words.into(), ..Wake::default() }
}

fn reminder(words: &str) -> Wake {
    Wake { kind: WakeKind::Reminder, ..job(words) }
}

fn results(world: &World) -> Vec<RunResult> {
    let result = |event| if let Happening::WakeEnded { result, .. } = event { result } else { None };
    world.disk.events().into_iter().filter_map(result).collect()
}

#[tokio::test(start_paused = true)]
async fn a_remark_beside_the_quiet_word_is_kept_for_the_next_run_and_a_long_report_is_sent() {
    let world = World::start("").await;
    for answer in
        ["Still 100.\n\nNO_REPLY", "**NO_REPLY** Still 100.", "Still 100. (NO_REPLY)", "Still\nNO_REPLY\n100."]
    {
        world.model.will_say(answer);
        world.wake(SCHEDULER, Wake { earlier: Vec::from_iter(results(&world).pop()), ..job("Watch") }).await;
        assert_eq!(
            results(&world).pop().map(|it| (it.text.replace('\n', " "), it.was_sent)),
            Some(("Still 100.".into(), false))
        );
    }
    let request = world.model.last_request();
    assert!(request.contains("reply NO_REPLY") && request.contains("Still 100."));
    assert!(world.owner().texts().is_empty());
    let report = "It has changed. ".repeat(30);
    world.model.will_say(&format!("{report}\nNO_REPLY"));
    world.wake(SCHEDULER, job("Watch")).await;
    assert_eq!(world.owner().texts(), [report.trim()]);
}

#[tokio::test(start_paused = true)]
async fn a_heartbeat_repeats_no_alert_even_if_its_model_does_and_a_job_may() {
    let world = World::start("").await;
    let beat = |quiet| Wake { kind: WakeKind::Heartbeat, quiet, earlier: results(&world), ..job("Check") };
    world.model.will_say("The disk is 95% full.").will_say("The disk is  **95%** full");
    world.model.will(Answer::call("message", json!({"target": "me", "message": "The disk is 95% full."})));
    world.model.will_say("HEARTBEAT_OK").will_say("The disk is 99% full.");
    for _ in 0..4 {
        world.wake(SCHEDULER, beat(true)).await;
    }
    world.model.will_say("HEARTBEAT_OK").will_say("The disk is 99% full.");
    world.wake(SCHEDULER, beat(false)).await;
    world.wake(SCHEDULER, Wake { kind: WakeKind::Turn, ..beat(false) }).await;
    let expected = ["The disk is 95% full.", "The disk is 99% full.", "Nothing new.", "The disk is 99% full."];
    assert_eq!(world.owner().texts(), expected);
}

#[tokio::test(start_paused = true)]
async fn a_heartbeat_tells_of_a_fault_that_is_back_and_of_none_that_still_stands() {
    let world = World::start("").await;
    let beat = || Wake { kind: WakeKind::Heartbeat, quiet: true, earlier: results(&world), ..job("Check") };
    for news in ["The NAS is down.", "The NAS is back.", "The NAS is down."] {
        world.model.will_say(news);
        world.wake(SCHEDULER, beat()).await;
    }
    for _ in 0..3 {
        world.model.will_call("message", json!({"target": "me", "message": "The NAS is down."}));
        world.model.will_call("message", json!({"target": "me", "message": "The disk is full."})).will_say("Told.");
        world.wake(SCHEDULER, beat()).await;
    }
    let expected = ["The NAS is down.", "The NAS is back.", "The NAS is down.", "The disk is full.", "Told."];
    assert_eq!(world.owner().texts(), expected);
}

#[tokio::test(start_paused = true)]
async fn a_digest_sent_with_the_tool_is_not_sent_again_as_the_answer() {
    const DIGEST: &str = "Rain at noon; two letters wait.";
    for (to, target, answer, extra) in [
        (None, "telegram:1001", DIGEST, None),
        (Some("telegram:1001"), "me", "Here it is:\n\n**Rain at noon**; two letters wait", None),
        (None, "here", "The bank wrote too.", Some("The bank wrote too.")),
        (None, "here", "Rain at noon; two letters wait. The disk is full!", Some("The disk is full!")),
        (
            None,
            "here",
            "This is all that I found in the forecast, the mailbox and the calendar:\nRain at noon; two letters wait.",
            None,
        ),
        (None, "here", "Rain at noon; two letters wait for you.", Some("Rain at noon; two letters wait for you.")),
    ] {
        let world = World::start("").await;
        let sends =
            Answer::say("I will send it now.").and_call("message", json!({"target": target, "message": DIGEST}));
        world.model.will(sends).will_say(answer);
        world.wake(SCHEDULER, Wake { to: to.map(Into::into), ..job("Send the digest") }).await;
        assert_eq!(world.owner().texts(), Vec::from_iter([DIGEST].into_iter().chain(extra)));
        assert_eq!(wake_ends(&world), [(WakeOutcome::Sent, None)]);
        assert!(results(&world)[0].was_sent && results(&world)[0].text.starts_with(DIGEST));
    }
}

#[tokio::test(start_paused = true)]
async fn only_its_reader_puts_a_reminder_off_and_only_once() {
    let world = World::start("").await;
    let owner = world.owner();
    world.wake(SCHEDULER, reminder("Pills")).await;
    world.wake(SCHEDULER, reminder("Oven")).await;
    world.wake(SCHEDULER, reminder("Tea")).await;
    let (pills, _oven, tea) = (owner.next_message().await, owner.next_message().await, owner.next_message().await);
    world.crash().await;
    let guest = world.chat("telegram:7");
    guest.presses(&pills, "Later").await;
    has(&guest.next_reply().await, "No such reminder");
    for (message, button, reply) in [
        (&pills, "Later", "again at 2027-03-10 13:00"),
        (&pills, "Later", "No such reminder"),
        (&tea, "Done", "✓"),
        (&tea, "Later", "No such reminder"),
    ] {
        owner.presses(message, button).await;
        has(&owner.next_reply().await, reply);
    }
    has(&owner.asks("/later 1s").await, "from a minute");
    has(&owner.asks("/later 20m").await, "12:20");
    let postponed = world.disk.events().into_iter().filter_map(|event| match event {
        Happening::Postponed { text, until, scope, .. } => {
            Some((text, (until - world.clock.now() + TimeDelta::seconds(30)).num_minutes(), scope.person))
        }
        _ => None,
    });
    assert_eq!(postponed.collect::<Vec<_>>(), [("Pills".into(), 60, "me".into()), ("Oven".into(), 20, "me".into())]);
    assert!(world.model.requests().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_reminder_keeps_its_topic_and_still_follows_its_maker_to_another_messenger() {
    let world = World::start("").await;
    let owner = world.owner();
    let made_in = |topic: Option<&str>| {
        let chat = Address { topic: topic.map(Into::into), ..Address::new("telegram", "default", "1001") };
        Wake { creator: made_by("1001").map(|scope| Scope { chat: Some(chat), ..scope }), ..reminder("Fern") }
    };
    let sent_to = |topic: Option<&str>| {
        let chat = Address { topic: topic.map(Into::into), ..Address::new("telegram", "default", "1001") };
        world.messengers.delivered_to(&chat).iter().filter(|it| it.to == chat && it.text.contains("Fern")).count()
    };
    owner.sends(Inbound { topic: Some("22".into()), ..owner.message("/whoami") }).await;
    world.wake(SCHEDULER, made_in(Some("11"))).await;
    world.wake(SCHEDULER, made_in(None)).await;
    assert_eq!([Some("11"), None, Some("22")].map(sent_to), [1, 1, 0]);
    let vk = world.chat("vk:2002");
    vk.asks("/whoami").await;
    world.wake(SCHEDULER, made_in(Some("11"))).await;
    has(&vk.next_reply().await, "Fern");
}

#[tokio::test(start_paused = true)]
async fn an_alert_given_as_a_phrase_is_in_its_readers_language() {
    let world = World::start("{plugins: {mail: {}}, addressbook: {me: {language: ru}}}").await;
    let phrase = Some(phrase!("mail-watched-again"));
    world.wake("mail", Wake { kind: WakeKind::Alert, text: "In English".into(), phrase, ..Wake::default() }).await;
    assert_eq!(world.owner().next_reply().await, "Я снова слежу за почтой.");
}
