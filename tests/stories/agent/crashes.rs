use bus::names::CORE;
use llmagent_tests::{NATS, eventually, model::Answer};
use serde_json::json;

use super::start;

#[tokio::test]
async fn a_turn_resumes_from_its_last_step_when_everything_is_killed() {
    let (stack, chat) = start("").await;
    stack.model.will_call("write", json!({"path": "a.txt", "content": "first"}));
    let held = stack.model.will_hold(Answer::say("lost"));
    chat.writes("write it down");
    held.reached().await;
    stack.write("workspace/a.txt", "edited meanwhile");
    stack.crash().await;
    chat.writes("are you back?");
    stack.model.will_say("Written.").will_say("I am.");
    stack.up().await;

    assert_eq!(chat.next_reply().await, "Written.");
    assert_eq!(stack.read("workspace/a.txt"), "edited meanwhile");
    // The second message has joined the turn, or has one of its own.
    stack.model.request_where(|request| request.contains("are you back?")).await;
}

#[tokio::test]
async fn a_turn_that_crashes_the_core_three_times_is_failed_and_its_sender_told() {
    let (stack, chat) = start("").await;
    let holds: Vec<_> = (0..3).map(|_| stack.model.will_hold(Answer::say("never"))).collect();
    chat.writes("poison");
    for held in &holds {
        held.reached().await;
        eventually("the turn is journalled", async || stack.cli(&["why"]).await.code == Some(0)).await;
        chat.asks("/status").await;
        stack.kill(CORE).await;
    }
    assert!(chat.next_reply().await.contains("crashed three times"));
    assert!(chat.asks("hello").await.contains("hello"));
}

#[tokio::test]
async fn answers_wait_in_order_while_telegram_and_the_bus_are_down() {
    let (stack, chat) = start("").await;
    let held = stack.model.will_hold(Answer::say("first"));
    stack.model.will_say("second");
    chat.writes("one");
    held.reached().await;
    chat.writes("two");
    assert!(chat.asks("/status").await.contains("in line: 1"));
    stack.telegram.go_dark().await;
    held.release();
    stack.model.request_where(|request| request.last_user_text().ends_with("two")).await;
    stack.kill(NATS).await;
    stack.telegram.come_back();
    assert_eq!([chat.next_reply().await, chat.next_reply().await], ["first", "second"]);
}
