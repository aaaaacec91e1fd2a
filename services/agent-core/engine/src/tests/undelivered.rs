use std::time::Duration;

use domain::{
    admin::GetWhy,
    event::{WakeFailure, WakeOutcome},
    inbound::{Inbound, Wake, WakeKind},
    outbound::Receipt,
};
use serde_json::json;

use super::{has, wake_ends};
use crate::testing::{World, minutes};

fn refused() -> Receipt {
    Receipt::Refused { reason: "chat not found".into() }
}

fn unknown() -> Receipt {
    Receipt::Unknown { reason: "504".into() }
}

#[tokio::test(start_paused = true)]
async fn whoever_asked_for_a_message_is_told_of_its_refusal_and_so_are_the_model_and_why() {
    let world = World::start("").await;
    let owner = world.owner();
    world.messengers.answer("telegram/default:7", refused());
    world.model.will_call("message", json!({"target": "telegram:7", "message": "Running late"})).will_say("Done.");
    owner.writes("tell them").await;
    has(&owner.texts().concat(), "“Running late” could not be delivered to telegram/default:7: chat not found.");
    let why = world.engine().admin().why(GetWhy { turn: None, brief: false }).await.unwrap().data;
    has(&why.failure.unwrap(), "chat not found");
    owner.writes("and?").await;
    assert!(world.model.last_request().contains("could not be delivered"));
}

#[tokio::test(start_paused = true)]
async fn a_refused_answer_is_on_record_and_its_refused_notice_brings_no_other() {
    let world = World::start("").await;
    world.messengers.answer("telegram", refused());
    world.chat("telegram:7").writes("hello").await;
    world.pass(minutes(10)).await;
    assert_eq!(world.messengers.attempts("telegram/default:7"), 2);
    assert_eq!(
        world.engine().admin().why(GetWhy { turn: None, brief: false }).await.unwrap().data.outcome,
        "undelivered"
    );
}

#[tokio::test(start_paused = true)]
async fn each_refused_run_fails_and_its_author_hears_of_it_once_until_the_chat_has_worked() {
    let world = World::start("").await;
    let to = Some("telegram:7".to_owned());
    let reminder = Wake { kind: WakeKind::Reminder, name: "pills".into(), text: "Now".into(), to, ..Wake::default() };
    world.messengers.answer("telegram/default:7", refused());
    for _ in 0..2 {
        world.wake("scheduler", reminder.clone()).await;
        world.restart().await;
    }
    let run = [(WakeOutcome::Sent, None), (WakeOutcome::Failed, Some(WakeFailure::Undelivered))];
    assert_eq!(wake_ends(&world), [run, run].concat());
    has(&world.owner().next_reply().await, "from “pills” could not be delivered");
    assert_eq!(world.owner().texts().len(), 1);

    world.messengers.come_back("telegram/default:7");
    world.wake("scheduler", reminder.clone()).await;
    world.messengers.answer("telegram/default:7", refused());
    world.wake("scheduler", reminder).await;
    assert_eq!(world.owner().texts().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_file_that_was_left_out_is_reported_to_an_asker_who_does_not_read_that_chat() {
    let world = World::start("").await;
    world.messengers.answer("telegram/default:7", Receipt::FileLeftOut { reason: "a file was left out".into() });
    world.chat("telegram:7").writes("their own answer").await;
    assert_eq!(world.messengers.attempts("telegram/default:7"), 1);
    world.model.will_call("message", json!({"target": "telegram:7", "message": "", "media": "song.mp3"}));
    world.owner().writes("send it").await;
    has(&world.owner().sees("song.mp3").await.text, "a file was left out");
}

#[tokio::test(start_paused = true)]
async fn a_message_for_a_deleted_topic_goes_to_its_chat() {
    let world = World::start("channels: {telegram: {groups: {'-100': {}}}}").await;
    for (address, chat) in [("1001", world.owner()), ("-100", world.chat("telegram:-100").member("7"))] {
        world.messengers.answer(&format!("telegram/default:{address}:topic:5"), refused());
        chat.sends(Inbound { topic: Some("5".into()), ..chat.message("hello") }).await;
        assert_eq!(chat.texts(), ["echo: hello"]);
    }
}

#[tokio::test(start_paused = true)]
async fn after_an_unknown_outcome_repeats_slow_down_and_the_message_still_arrives() {
    let world = World::start("").await;
    let guest = world.chat("telegram:7");
    world.messengers.answer("telegram", unknown());
    guest.writes("hello").await;
    world.pass(Duration::from_secs(25)).await;
    assert_eq!(world.messengers.attempts("telegram/default:7"), 3);
    world.pass(minutes(60)).await;
    assert_eq!(world.messengers.attempts("telegram/default:7"), 12);

    world.messengers.come_back("telegram");
    guest.writes("anyone there?").await;
    world.pass(Duration::from_secs(31)).await;
    assert_eq!(guest.texts(), ["echo: hello", "echo: anyone there?"]);
}

#[tokio::test(start_paused = true)]
async fn those_pauses_neither_delay_a_failover_nor_begin_anew_when_the_message_comes_back() {
    let world = World::start("").await;
    world.messengers.answer("telegram", unknown());
    world.owner().writes("hello").await;
    world.pass(Duration::from_secs(62)).await;
    assert_eq!(world.chat("vk:2002").texts(), ["echo: hello"]);

    world.messengers.answer("vk", unknown());
    world.chat("vk:2002").writes("again").await;
    world.pass(minutes(60)).await;
    assert!(world.messengers.attempts("vk/default:2002") <= 13);
}

#[tokio::test(start_paused = true)]
async fn after_a_long_sleep_a_wait_is_over_and_a_message_outlasts_the_networks_return() {
    let world = World::start("").await;
    let guest = world.chat("telegram:7");
    world.messengers.answer("telegram", Receipt::RetryAfter { seconds: 3000 });
    guest.writes("hello").await;
    world.pass(minutes(5)).await;
    world.messengers.go_down("telegram");
    world.clock.skip_days(4);
    world.pass(Duration::from_secs(20)).await;
    world.messengers.come_back("telegram");
    world.pass(Duration::from_secs(5)).await;
    assert_eq!(guest.texts(), ["echo: hello"]);
}

#[tokio::test(start_paused = true)]
async fn an_approval_and_a_repeat_fall_due_while_the_machine_sleeps() {
    let world = World::start("{tools: {ask: [ls]}, delivery: {repeatAfter: 5h}}").await;
    world.model.will_call("ls", json!({})).repeat_results();
    world.owner().writes("list them").await;
    world.wake("scheduler", Wake { kind: WakeKind::Alert, text: "Pills".into(), ..Wake::default() }).await;
    world.clock.skip_days(1);
    world.pass(Duration::from_secs(3)).await;
    has(&world.owner().texts().concat(), "the approval expired");
    assert_eq!(world.chat("vk:2002").texts(), ["Pills"]);
}
