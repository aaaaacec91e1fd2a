use std::sync::atomic::{AtomicUsize, Ordering};

use domain::{
    inbound::Wake,
    tool::{Announcement, ToolSpec},
};
use serde_json::json;

use super::has;
use crate::testing::{Answer, World};

const STOPPED: &str = "I kept repeating the same call";

fn send(text: &str) -> serde_json::Value {
    json!({"target": "telegram:7", "message": text})
}

/// The model's nth answer is `answer(n)`.
async fn world_of(answer: fn(usize) -> Answer) -> World {
    let world = World::start("agents: {defaults: {maxSteps: 50}}").await;
    let step = AtomicUsize::new(0);
    world.model.set_brain(move |_| answer(step.fetch_add(1, Ordering::Relaxed)));
    world
}

#[tokio::test(start_paused = true)]
async fn the_same_message_is_sent_four_times_at_most_however_the_calls_are_arranged() {
    let arrangements: [fn(usize) -> Answer; 5] = [
        |_| Answer::call("message", send("Late")),
        |_| (0..40).fold(Answer::default(), |answer, _| answer.and_call("message", send("Late"))),
        |n| Answer::call("message", send(["Late", "Sorry"][n % 2])),
        |n| Answer::call("write", json!({"path": n.to_string()})).and_call("message", send("Late")),
        |n| {
            if n == 0 {
                Answer::call("delegate", json!({"task": "tell"}))
            } else {
                Answer::call("message", send("Late"))
            }
        },
    ];
    for answer in arrangements {
        let world = world_of(answer).await;
        has(&world.owner().asks("tell them").await, STOPPED);
        assert_eq!(world.chat("telegram:7").texts().iter().filter(|text| *text == "Late").count(), 4);
    }
}

#[tokio::test(start_paused = true)]
async fn programs_that_take_turns_to_no_new_effect_are_stopped_and_a_look_is_given_longer() {
    let world = world_of(|n| Answer::call("exec", json!({"command": (["on", "off"][n % 2])}))).await;
    has(&world.owner().asks("go").await, STOPPED);
    assert_eq!(world.tools.begun().len(), 9);

    let world = world_of(|_| Answer::call("web_fetch", json!({"url": "page"}))).await;
    has(&world.owner().asks("go").await, STOPPED);
    assert_eq!(world.tools.begun().len(), 10);
}

#[tokio::test(start_paused = true)]
async fn a_test_after_each_edit_and_a_wait_for_a_change_go_on() {
    let world = world_of(|n| match n {
        0..15 => Answer::call("write", json!({"path": "a", "content": n})).and_call("exec", json!({"command": "test"})),
        15..23 => Answer::call("exec", json!({"command": "sleep 1; check"})),
        _ => Answer::say("Done."),
    })
    .await;
    assert_eq!(world.owner().asks("mend it").await, "Done.");
}

#[tokio::test(start_paused = true)]
async fn a_job_cannot_declare_a_heartbeat_not_even_through_a_delegate() {
    let world = World::start("").await;
    let tools = vec![ToolSpec { name: "config_set".into(), ..ToolSpec::default() }];
    world.engine().announce("scheduler", Announcement { tools, ..Announcement::default() }).await;
    let beat = json!({"path": "agents.defaults", "value": {"heartbeat": {"every": "1s"}}});
    world.model.will_call("delegate", json!({"task": "set it"})).will_call("config_set", beat).repeat_results();
    world.wake("scheduler", Wake { text: "Check often".into(), ..Wake::default() }).await;
    has(&world.owner().next_reply().await, "A job cannot set up or change a heartbeat");
    assert!(world.tools.begun().is_empty());
}

#[tokio::test(start_paused = true)]
async fn an_argument_that_cannot_take_effect_is_named() {
    let world = World::start("").await;
    world.model.will_call("message", json!({"target": "telegram:7", "message": "x", "important": true}));
    world.model.repeat_results();
    has(&world.owner().asks("tell them").await, "`important` has no effect here");
}
