use serde_json::json;

use super::has;
use crate::testing::{Answer, World, minutes};

#[tokio::test(start_paused = true)]
async fn a_turn_resumes_from_its_last_step() {
    let world = World::start("").await;
    world.model.will_call("write", json!({"path": "a", "content": "first"}));
    let _held = world.model.will_hold(Answer::say("lost"));
    world.owner().writes("write it down").await;
    world.model.will_say("Written.");
    world.crash().await;
    assert_eq!(world.owner().texts(), ["Written."]);
    assert_eq!(world.tools.begun(), ["write"]);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_may_have_acted_is_not_run_again() {
    let world = World::start("").await;
    world.model.repeat_results().will_call("exec", json!({"command": "sleep"}));
    world.owner().writes("run it").await;
    world.crash().await;
    has(&world.owner().next_reply().await, "Its outcome is unknown");
    assert_eq!(world.tools.begun(), ["exec"]);
}

#[tokio::test(start_paused = true)]
async fn a_delegate_survives_a_crash_and_is_not_begun_twice() {
    let world = World::start("").await;
    world.model.will_call("delegate", json!({"task": "count the files"})).will_call("ls", json!({}));
    let _held = world.model.will_hold(Answer::say("lost"));
    world.owner().writes("how many files?").await;
    world.model.will_say("Three.").will_say("There are three.");
    world.crash().await;

    assert_eq!(world.owner().next_reply().await, "There are three.");
    let requests = world.model.requests();
    assert_eq!(requests[3].prompt.messages, requests[2].prompt.messages);
    assert_eq!(requests[4].last_text(), "Three.");
}

#[tokio::test(start_paused = true)]
async fn a_turn_that_was_alone_at_three_crashes_is_failed_and_its_sender_told() {
    let world = World::start("").await;
    let _held: Vec<_> = (0..3).map(|_| world.model.will_hold(Answer::say("never"))).collect();
    world.owner().writes("poison").await;
    for _ in 0..3 {
        world.crash().await;
    }
    has(&world.owner().next_reply().await, "crashed three times");
    assert_eq!(world.owner().asks("hello").await, "echo: hello");
}

#[tokio::test(start_paused = true)]
async fn an_orderly_restart_is_no_crash() {
    let world = World::start("").await;
    let _held: Vec<_> = (0..5).map(|_| world.model.will_hold(Answer::say("never"))).collect();
    world.owner().writes("slow").await;
    for _ in 0..5 {
        world.restart().await;
    }
    assert_eq!(world.owner().next_reply().await, "echo: slow");
}

#[tokio::test(start_paused = true)]
async fn turns_that_shared_three_crashes_go_on_one_by_one() {
    let world = World::start("").await;
    let _held: Vec<_> = (0..6).map(|_| world.model.will_hold(Answer::say("never"))).collect();
    world.owner().writes("one").await;
    world.chat("telegram:7").writes("two").await;
    world.crash().await;
    world.crash().await;
    let first = world.model.will_hold(Answer::say("the first"));
    world.crash().await;
    assert_eq!(world.model.requests().len(), 7);

    drop(first);
    world.owner().next_reply().await;
    world.chat("telegram:7").next_reply().await;
    assert!(!world.messengers.delivered().iter().any(|message| message.text.contains("crashed")));
}

#[tokio::test(start_paused = true)]
async fn a_file_that_crashes_the_core_three_times_is_given_up() {
    let world = World::start(
        "
        models: {providers: {fake: {models: [{id: model}, {id: eyes, input: [text, image]}]}}}
        agents: {defaults: {imageModel: fake/eyes}}
        ",
    )
    .await;
    let _held: Vec<_> = (0..3).map(|_| world.model.will_hold(Answer::say("never"))).collect();
    world.owner().sends(world.owner().photo("poison")).await;
    for _ in 0..3 {
        world.crash().await;
    }
    has(&world.owner().next_reply().await, "crashed three times");
    assert_eq!(world.owner().asks("hello").await, "echo: hello");
}

#[tokio::test(start_paused = true)]
async fn nothing_reaches_the_world_before_it_is_on_the_disk() {
    let world = World::start("").await;
    world.disk.fill_up();
    world.model.will_call("exec", json!({})).will_say("Done.");
    world.owner().writes("run it").await;
    world.pass(minutes(1)).await;
    assert!(world.tools.begun().is_empty() && world.messengers.delivered().is_empty());
    world.disk.make_room();
    assert_eq!(world.owner().next_reply().await, "Done.");
}

#[tokio::test(start_paused = true)]
async fn a_panic_in_a_turn_fails_that_turn_alone() {
    let world = World::start("").await;
    world.model.set_brain(|request| if request.last_text().ends_with("boom") { panic!() } else { Answer::say("ok") });
    has(&world.owner().asks("boom").await, "Something broke");
    assert_eq!(world.owner().asks("hello").await, "ok");
}
