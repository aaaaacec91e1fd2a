use domain::outbound::Delivery;
use serde_json::json;

use super::has;
use crate::testing::{World, minutes};

async fn asking(config: &str) -> World {
    let world =
        World::start("{tools: {ask: [write]}, agents: {list: [{id: main, tools: {allow: [exec, write]}}]}}").await;
    world.edit_config(config);
    world.model.repeat_results();
    world
}

/// Returns the question that the owner gets.
async fn wants_to_write(world: &World, chat: &str) -> Delivery {
    world.model.will_call("write", json!({"path": "a", "content": "``` <b>жирный</b>"}));
    world.chat(chat).writes("Save it.").await;
    world.owner().sees("asks to use").await
}

#[tokio::test(start_paused = true)]
async fn a_listed_tool_waits_for_a_yes_and_shows_its_arguments_as_text() {
    let world = asking("").await;
    let question = wants_to_write(&world, "telegram:1001").await;
    has(&question.text, "````\nwrite {");
    has(&question.text, "``` <b>жирный</b>");
    assert!(world.tools.begun().is_empty());
    world.owner().writes("/approve").await;
    world.owner().sees("result: done").await;
    assert_eq!(world.tools.begun(), ["write"]);
}

#[tokio::test(start_paused = true)]
async fn a_yes_covers_exactly_one_call() {
    let world = asking("").await;
    let first = wants_to_write(&world, "telegram:1001").await;
    world.owner().presses(&first, "Approve").await;
    let second = wants_to_write(&world, "telegram:1001").await;
    world.owner().presses(&first, "Approve").await;
    world.owner().sees("answered already").await;
    world.owner().presses(&second, "Deny").await;
    world.owner().sees("the owner denied it").await;
    assert_eq!(world.tools.begun(), ["write"]);
}

#[tokio::test(start_paused = true)]
async fn silence_is_a_refusal_after_half_an_hour() {
    let world = asking("").await;
    wants_to_write(&world, "telegram:1001").await;
    world.pass(minutes(29)).await;
    assert_eq!(world.owner().texts().len(), 1);
    world.owner().sees("the approval expired").await;
    has(&world.owner().asks("/approve").await, "expired");
    assert!(world.tools.begun().is_empty());
}

#[tokio::test(start_paused = true)]
async fn only_an_owner_can_approve_a_guests_call() {
    let world = asking("").await;
    let guest = world.chat("telegram:7");
    let question = wants_to_write(&world, "telegram:7").await;
    has(&guest.next_reply().await, "asked the owner");
    guest.presses(&question, "Approve").await;
    has(&guest.next_reply().await, "Only an owner");
    assert!(world.tools.begun().is_empty());
    world.owner().presses(&question, "Approve").await;
    guest.sees("result: done").await;
}

#[tokio::test(start_paused = true)]
async fn an_approval_does_not_outrank_a_rule_that_was_added_meanwhile() {
    let world = asking("").await;
    let question = wants_to_write(&world, "telegram:1001").await;
    world.edit_config("tools: {deny: [write]}");
    world.owner().presses(&question, "Approve").await;
    world.owner().sees("does not allow").await;
    assert!(world.tools.begun().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_tools_own_question_outlasts_any_number_of_crashes_and_is_asked_once() {
    let world = asking("").await;
    world.model.will_call("exec", json!({"command": "ask"}));
    world.owner().writes("Run it.").await;
    for _ in 0..5 {
        world.crash().await;
    }
    assert_eq!(world.owner().texts().len(), 1);
    world.chat("vk:2002").writes("/approve").await;
    world.chat("vk:2002").sees("result: done").await;
    assert_eq!(world.tools.begun(), ["exec"]);
}

#[tokio::test(start_paused = true)]
async fn with_several_questions_open_the_owner_must_name_one() {
    let world = asking("").await;
    wants_to_write(&world, "telegram:7").await;
    wants_to_write(&world, "telegram:8").await;
    has(&world.owner().asks("/approve").await, "Several are waiting");
    assert!(world.tools.begun().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_message_behind_a_question_is_told_what_it_waits_for() {
    let world = asking("").await;
    wants_to_write(&world, "telegram:1001").await;
    has(&world.owner().asks("are you there?").await, "once you answer");
}

#[tokio::test(start_paused = true)]
async fn an_unseen_question_is_repeated_elsewhere_only_while_it_is_open() {
    let world = asking("delivery: {repeatAfter: 10m}").await;
    let vk = world.chat("vk:2002");
    wants_to_write(&world, "telegram:1001").await;
    world.pass(minutes(5)).await;
    vk.presses(&vk.next_message().await, "Approve").await;
    vk.sees("result: done").await;

    world.edit_config("tools: {approvalTimeout: 5m}");
    let before = vk.texts().len();
    wants_to_write(&world, "telegram:1001").await;
    world.pass(minutes(11)).await;
    assert_eq!(vk.texts().len(), before);
}

#[tokio::test(start_paused = true)]
async fn a_call_too_long_to_show_is_refused_unasked() {
    let world = asking("").await;
    world.model.will_call("write", json!({"path": "a", "content": "x".repeat(40_000)}));
    has(&world.owner().asks("Save it.").await, "too long to show");
}
