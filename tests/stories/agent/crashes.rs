use bus::names::{CORE, TELEGRAM};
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
async fn a_delegate_survives_a_restart_and_is_not_begun_twice() {
    let (stack, chat) = start("").await;
    stack.model.will_call("delegate", json!({"task": "count the files"})).will_call("ls", json!({}));
    let held = stack.model.will_hold(Answer::say("lost"));
    chat.writes("how many files?");
    held.reached().await;
    stack.model.will_say("Three.").will_say("There are three.");
    stack.kill(CORE).await;

    assert_eq!(chat.next_reply().await, "There are three.");
    let requests = stack.model.requests();
    assert_eq!(requests[3].raw, requests[2].raw);
    assert_eq!(requests[4].last_tool_result(), "Three.");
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
async fn turns_that_merely_shared_the_crashes_are_answered() {
    let (stack, chat) = start("channels: {telegram: {accounts: {default: {allowFrom: [1001, 7]}}}}").await;
    let guest = stack.telegram.user(7);
    let holds: Vec<_> = (0..6).map(|_| stack.model.will_hold(Answer::say("never"))).collect();
    chat.writes("one");
    guest.writes("two");
    for pair in holds.chunks(2) {
        pair[0].reached().await;
        pair[1].reached().await;
        chat.asks("/status").await;
        stack.kill(CORE).await;
    }
    assert!(chat.next_reply().await.ends_with("one"));
    assert!(guest.next_reply().await.ends_with("two"));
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

#[tokio::test]
async fn a_file_that_crashes_the_core_three_times_is_given_up() {
    let (stack, chat) = start(
        "
        models: {providers: {fake: {models: [{id: model}, {id: eyes, input: [text, image]}]}}}
        agents: {defaults: {imageModel: fake/eyes}}
        ",
    )
    .await;
    let holds: Vec<_> = (0..3).map(|_| stack.model.will_hold(Answer::say("never"))).collect();
    chat.sends_files("poison", [super::photo()]);
    for held in &holds {
        held.reached().await;
        stack.kill(CORE).await;
    }
    assert!(chat.next_reply().await.contains("crashed three times"));
    assert!(chat.asks("hello").await.ends_with("hello"));
}

#[tokio::test]
async fn a_channels_malformed_id_does_not_keep_the_core_from_starting() {
    let (stack, chat) = start("channels: {telegram: {accounts: {default: {dmPolicy: pairing}}}}").await;
    let message = json!({"type": "message", "id": "odd", "account": "default", "sender": "John Doe", "text": "hi",
        "chat": {"kind": "direct", "id": "John Doe"}});
    stack.bus_as(TELEGRAM).await.submit(&serde_json::from_value(message).unwrap()).await.unwrap();
    stack.logs("has a blank").await;
    stack.restart().await;
    assert!(chat.asks("hello").await.ends_with("hello"));
}
