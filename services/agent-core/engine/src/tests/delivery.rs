use domain::{
    inbound::{Wake, WakeKind},
    outbound::{DeliveryKind, Receipt},
};
use serde_json::json;

use super::has;
use crate::testing::{Answer, World, minutes};

const VK: &str = "vk:2002";
const REPEATING: &str = "delivery: {repeatAfter: 10m}";

async fn alert(world: &World, text: &str) {
    world.wake("scheduler", Wake { kind: WakeKind::Alert, text: text.into(), ..Wake::default() }).await;
}

#[tokio::test(start_paused = true)]
async fn answers_wait_in_order_through_an_outage_and_a_crash() {
    let world = World::start("").await;
    let guest = world.chat("telegram:7");
    world.messengers.go_down("telegram");
    guest.writes("one").await;
    guest.writes("two").await;
    world.pass(minutes(2)).await;
    world.crash().await;
    world.messengers.come_back("telegram");
    assert_eq!([guest.next_reply().await, guest.next_reply().await], ["echo: one", "echo: two"]);
}

#[tokio::test(start_paused = true)]
async fn an_answer_goes_to_the_next_address_after_a_minute_and_not_before() {
    let world = World::start("").await;
    world.messengers.go_down("telegram");
    world.owner().writes("hello").await;
    world.pass(minutes(1) / 2).await;
    assert!(world.chat(VK).texts().is_empty());
    world.pass(minutes(1)).await;
    assert_eq!(world.chat(VK).texts(), ["echo: hello"]);
    world.messengers.come_back("telegram");
    world.pass(minutes(1)).await;
    assert!(world.owner().texts().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_stuck_answer_goes_at_once_to_where_the_person_turns_up() {
    let world = World::start("delivery: {failoverAfter: 1h}").await;
    world.messengers.go_down("telegram");
    world.owner().writes("first").await;
    world.chat(VK).writes("second").await;
    assert_eq!(world.chat(VK).texts(), ["echo: first", "echo: second"]);
}

#[tokio::test(start_paused = true)]
async fn an_answer_follows_the_person_and_its_preview_is_taken_back() {
    let world = World::start("").await;
    let held = world.model.will_hold(Answer::say("The report."));
    world.owner().writes("Make the report").await;
    world.chat(VK).asks("/status").await;
    drop(held);
    assert_eq!(world.chat(VK).next_reply().await, "The report.");
    let in_telegram = world.messengers.delivered().into_iter().filter(|message| message.to.channel == "telegram");
    assert_eq!(in_telegram.map(|message| message.kind).collect::<Vec<_>>(), [DeliveryKind::Retract]);
}

#[tokio::test(start_paused = true)]
async fn a_long_flood_wait_counts_as_unreachable() {
    let world = World::start("").await;
    world.messengers.answer("telegram", Receipt::RetryAfter { seconds: 3000 });
    world.owner().writes("urgent").await;
    assert_eq!(world.chat(VK).texts(), ["echo: urgent"]);
}

#[tokio::test(start_paused = true)]
async fn one_failure_after_an_old_outage_does_not_send_the_answer_elsewhere() {
    let world = World::start("").await;
    world.messengers.go_down("telegram");
    world.model.will_call("message", json!({"target": "telegram:1001", "message": "During."})).will_say("Sent.");
    world.chat(VK).writes("tell me in Telegram").await;
    world.chat(VK).sees("During.").await;
    world.pass(minutes(60)).await;

    world.owner().writes("after").await;
    world.messengers.come_back("telegram");
    assert_eq!(world.owner().next_reply().await, "echo: after");
}

#[tokio::test(start_paused = true)]
async fn a_refused_answer_goes_to_the_next_address_and_a_groups_never_does() {
    let world = World::start("channels: {telegram: {groups: {'-100': {}}}}").await;
    world.messengers.answer("telegram", Receipt::Refused { reason: "blocked".into() });
    world.chat("telegram:-100").member("1001").writes("for the group").await;
    world.owner().writes("for me").await;
    world.pass(minutes(5)).await;
    let texts = world.chat(VK).texts();
    has(&texts[0], "could not be delivered to telegram/default:-100");
    assert_eq!(texts[1..], ["echo: for me"]);
}

#[tokio::test(start_paused = true)]
async fn a_message_is_given_up_after_three_days_and_the_person_is_told() {
    let world = World::start("").await;
    world.messengers.go_down("telegram");
    world.chat("telegram:7").writes("hello").await;
    world.clock.skip_days(2);
    world.pass(minutes(2)).await;
    assert_eq!(world.engine().admin().load().outbox[0].waiting, 1);
    world.clock.skip_days(1);
    world.pass(minutes(2)).await;
    world.messengers.come_back("telegram");
    has(&world.chat("telegram:7").next_reply().await, "could not be delivered");
    assert!(world.engine().admin().load().outbox.is_empty());
}

#[tokio::test(start_paused = true)]
async fn an_important_message_that_gets_no_sign_is_repeated_elsewhere_once() {
    let world = World::start(REPEATING).await;
    alert(&world, "Take the pills.").await;
    assert_eq!(world.owner().next_message().await.buttons[0].label, "Got it");
    world.restart().await;
    world.pass(minutes(9)).await;
    assert!(world.chat(VK).texts().is_empty());
    world.pass(minutes(60)).await;
    assert_eq!([world.owner().texts(), world.chat(VK).texts()], [["Take the pills."], ["Take the pills."]]);
}

#[tokio::test(start_paused = true)]
async fn a_press_of_its_button_prevents_the_repeat_and_a_script_does_not() {
    let world = World::start(REPEATING).await;
    alert(&world, "Seen.").await;
    world.owner().presses(&world.owner().next_message().await, "Got it").await;
    alert(&world, "Unseen.").await;
    world.chat("cli/script:local").asks("hello").await;
    world.pass(minutes(60)).await;
    assert_eq!(world.chat(VK).texts(), ["Unseen."]);
}

#[tokio::test(start_paused = true)]
async fn an_important_message_that_failed_over_is_not_repeated_where_it_failed() {
    let world = World::start(REPEATING).await;
    world.messengers.go_down("telegram");
    alert(&world, "Only once.").await;
    assert_eq!(world.chat(VK).next_reply().await, "Only once.");
    world.messengers.come_back("telegram");
    world.pass(minutes(60)).await;
    assert!(world.owner().texts().is_empty());
}

#[tokio::test(start_paused = true)]
async fn missed_brings_here_what_went_elsewhere_since_the_person_last_wrote() {
    let world = World::start("").await;
    let vk = world.chat(VK);
    world.owner().asks("old").await;
    world.owner().asks("the phone loses Telegram now").await;
    alert(&world, "The parcel has come.").await;
    world.chat("cli/script:local").asks("a script asks").await;

    vk.writes("/missed").await;
    let brought = vk.texts().concat();
    has(&brought, "The parcel has come.");
    has(&brought, "echo: the phone loses Telegram now");
    assert!(!brought.contains("echo: old"));
    vk.sees("that you missed").await;
    has(&vk.asks("/missed").await, "Nothing went to your other addresses");
}

#[tokio::test(start_paused = true)]
async fn a_mistake_in_the_config_is_told_once() {
    let world = World::start("").await;
    for mistake in [Some("line 3"), Some("line 3"), None, Some("line 3")] {
        world.engine().report_config(mistake);
        world.restart().await;
    }
    assert_eq!(world.owner().texts().len(), 2);
}
