use domain::inbound::Wake;
use serde_json::json;

use super::{has, wake_ends};
use crate::testing::{Answer, World, minutes};

/// The owner has started a command of ten minutes, and has been answered.
async fn building() -> World {
    let world = World::start("").await;
    world.model.will_call("exec", json!({"background": 600})).will_say("Started.");
    assert_eq!(world.owner().asks("Build it.").await, "Started.");
    world
}

#[tokio::test(start_paused = true)]
async fn a_commands_end_wakes_its_conversation_once() {
    let world = building().await;
    has(&world.owner().asks("/status").await, "make, since");
    assert_eq!(world.engine().admin().status().await.unwrap().data.background[0].id, "b600");
    assert!(!world.chat("telegram:7").asks("/status").await.contains("make"));
    world.model.will_say("It is built.");
    assert_eq!(world.owner().next_reply().await, "It is built.");
    let request = world.model.last_request();
    assert!(request.contains("Build it.") && request.last_text().ends_with("`make`. Its output:]\nbuilt"));
    world.crash().await;
    assert!(!world.owner().asks("/status").await.contains("make"));
    assert_eq!(world.model.requests().len(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_command_is_reported_as_lost_after_a_restart() {
    let world = building().await;
    world.crash().await;
    has(&world.owner().next_reply().await, "It was lost");
    world.crash().await;
    world.pass(minutes(20)).await;
    assert_eq!(world.owner().texts().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn an_end_that_the_model_has_seen_or_has_nothing_to_say_about_sends_nothing() {
    let world = building().await;
    world.model.will(Answer::call("exec", json!({"sessionId": "b600"})).taking(minutes(1))).will_say("Done.");
    world.pass(minutes(10) - minutes(1) / 2).await;
    assert_eq!(world.owner().asks("How is it going?").await, "Done.");
    world.model.will_call("exec", json!({"background": 60})).will_say("Again.").will_say("NO_REPLY");
    world.owner().writes("Once more.").await;
    world.pass(minutes(20)).await;
    assert_eq!(world.owner().texts(), ["Started.", "Done.", "Again."]);
    assert_eq!(world.model.requests().len(), 7);
}

#[tokio::test(start_paused = true)]
async fn stop_spares_an_earlier_turns_command_until_nothing_else_runs() {
    let world = building().await;
    world.model.will_call("exec", json!({"background": 500})).will_call("exec", json!({"command": "sleep"}));
    world.owner().writes("And another.").await;
    let running = async || world.engine().admin().status().await.unwrap().data.background.len();
    for left in [1, 0] {
        assert_eq!(world.owner().asks("/stop").await, "Stopped.");
        assert_eq!(running().await, left);
    }
    world.pass(minutes(20)).await;
    assert_eq!(world.owner().texts().len(), 3);
}

#[tokio::test(start_paused = true)]
async fn the_end_of_a_delegates_or_a_jobs_command_reaches_the_person() {
    let world = World::start("").await;
    world.model.will_call("delegate", json!({"task": "Build."})).will_call("exec", json!({"background": 60}));
    world.model.will_say("Begun.").will_say("Started.").will_say("Built.");
    assert_eq!(world.owner().asks("Have it built.").await, "Started.");
    assert_eq!(world.owner().next_reply().await, "Built.");
    assert!(world.model.last_request().contains("Have it built."));

    world.model.will_call("exec", json!({"background": 60})).will_say("NO_REPLY").will_say("The backup is done.");
    world.wake("scheduler", Wake { name: "backup".into(), text: "Back up.".into(), ..Wake::default() }).await;
    assert_eq!(world.owner().next_reply().await, "The backup is done.");
    assert!(world.model.last_request().contains("Back up.") && wake_ends(&world).len() == 2);
}

#[tokio::test(start_paused = true)]
async fn undo_is_an_owners_waits_for_the_turn_and_is_told_to_the_model() {
    let world = World::start("").await;
    has(&world.chat("telegram:7").asks("/undo").await, "owner");
    world.model.will_call("exec", json!({"command": "sleep"}));
    world.owner().writes("Work.").await;
    has(&world.owner().asks("/undo").await, "still at work");
    world.owner().asks("/stop").await;
    has(&world.owner().asks("/undo").await, "Restored");
    world.owner().asks("And now?").await;
    assert!(world.model.last_request().contains("Restored: a.txt"));
}

#[tokio::test(start_paused = true)]
async fn a_security_of_deny_takes_exec_away() {
    let world = World::start("tools: {exec: {security: deny}}").await;
    world.owner().asks("Hello").await;
    assert!(!world.model.last_request().tool_names().contains(&"exec"));
    has(&world.owner().asks("/can").await, "tools.exec.security");
}
