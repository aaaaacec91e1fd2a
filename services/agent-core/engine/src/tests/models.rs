use std::time::Duration;

use domain::chat::Fault;
use serde_json::json;

use super::has;
use crate::testing::{Answer, World, minutes};

const WITH_SPARE: &str = "agents: {defaults: {model: {primary: fake/model, fallbacks: [fake/spare]}}}";

fn waits(world: &World) -> Vec<u128> {
    world.model.requests().windows(2).map(|pair| (pair[1].at - pair[0].at).as_millis() / 100 * 100).collect()
}

#[tokio::test(start_paused = true)]
async fn a_passing_fault_is_tried_five_times_with_growing_pauses() {
    let world = World::start("").await;
    world.model.set_brain(|_| Answer::fail(Fault::Unavailable));
    has(&world.owner().asks("hello").await, "its server is unavailable");
    assert_eq!(waits(&world), [400, 800, 1600, 3200]);
}

#[tokio::test(start_paused = true)]
async fn a_stated_wait_is_obeyed_up_to_a_minute() {
    let world = World::start("").await;
    world.model.will(Answer::fail(Fault::RateLimited).retry_after(Duration::from_secs(7)));
    assert_eq!(world.owner().asks("hello").await, "echo: hello");
    assert_eq!(waits(&world), [7000]);
    world.model.will(Answer::fail(Fault::RateLimited).retry_after(minutes(2)));
    has(&world.owner().asks("again").await, "rate limit");
}

#[tokio::test(start_paused = true)]
async fn a_lasting_fault_is_not_retried_and_only_an_owner_reads_the_servers_words() {
    let world = World::start("").await;
    world.model.set_brain(|_| Answer::fail(Fault::Auth));
    let told = [world.owner().asks("hello").await, world.chat("telegram:7").asks("hello").await];
    assert!(told.iter().all(|text| text.contains("key is missing or refused")));
    assert_eq!(told.map(|text| text.contains("the server's own words")), [true, false]);
    assert_eq!(world.model.requests().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_fallback_announces_itself_repeats_no_tool_and_gives_way_again() {
    let world = World::start(WITH_SPARE).await;
    let owner = world.owner();
    world.model.will_call("write", json!({})).will_fail(Fault::RateLimited).will_say("Written.");
    has(&owner.asks("write a").await, "fallback `fake/spare`");
    assert_eq!(owner.next_reply().await, "Written.");
    assert_eq!(world.tools.begun(), ["write"]);

    assert_eq!(owner.asks("meanwhile").await, "echo: meanwhile");
    assert_eq!(world.model.last_request().model, "spare");
    world.pass(minutes(1)).await;
    assert_eq!(owner.asks("later").await, "`fake/model` is back.");
    assert_eq!(world.model.last_request().model, "model");
}

#[tokio::test(start_paused = true)]
async fn one_refused_request_does_not_put_a_model_out_of_use() {
    let world = World::start(WITH_SPARE).await;
    world.model.will_fail(Fault::Rejected);
    world.owner().writes("odd").await;
    world.chat("telegram:7").asks("plain").await;
    let asked: Vec<_> = world.model.requests().into_iter().map(|request| request.model).collect();
    assert_eq!(asked, ["model", "spare", "model"]);
}

#[tokio::test(start_paused = true)]
async fn an_empty_answer_is_a_failure_and_a_cut_one_is_marked() {
    let world = World::start("").await;
    world.model.will_say(" ").will(Answer::say("Half").cut_short());
    has(&world.owner().asks("one").await, "empty answer");
    assert_eq!(world.owner().asks("two").await, "Half\n\n[cut off at the output limit]");
}

#[tokio::test(start_paused = true)]
async fn a_window_too_small_for_the_instructions_is_named_as_the_cause() {
    let world = World::start("models: {providers: {fake: {models: [{id: model, contextWindow: 1024}]}}}").await;
    world.tools.write("workspace/SOUL.md", &"word ".repeat(600));
    has(&world.owner().asks("hello").await, "contextWindow");
    assert!(world.model.requests().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_picture_that_the_server_refuses_does_not_harm_the_session() {
    let world = World::start("models: {providers: {fake: {models: [{id: model, input: [text, image]}]}}}").await;
    let brain = |pictures| if pictures == 0 { Answer::say("Words only.") } else { Answer::fail(Fault::Rejected) };
    world.model.set_brain(move |request| brain(request.pictures()));
    world.owner().sends(world.owner().photo("look")).await;
    assert_eq!(world.owner().next_reply().await, "Words only.");
    assert!(world.model.last_request().contains("A picture is not shown here"));
    assert_eq!(world.owner().asks("never mind").await, "Words only.");
}

#[tokio::test(start_paused = true)]
async fn a_chosen_model_outlasts_a_restart_and_holds_for_its_owner_alone() {
    let world = World::start(
        "
        models: {providers: {fake: {models: [{id: model}, {id: opus, alias: smart}]}}}
        channels: {telegram: {groups: {'-100': {}}}}
        ",
    )
    .await;
    let group = world.chat("telegram:-100").member("1001");
    has(&group.asks("/model nonsense").await, "fake/opus (smart)");
    has(&group.asks("/model smart").await, "fake/opus");
    world.restart().await;
    group.asks("mine").await;
    group.member("7").asks("a guest's").await;
    let asked: Vec<_> = world.model.requests().into_iter().map(|request| request.model).collect();
    assert_eq!(asked, ["opus", "model"]);
}

#[tokio::test(start_paused = true)]
async fn think_sets_the_effort_of_an_owners_conversation_over_the_models_own() {
    let world = World::start("models: {providers: {fake: {models: [{id: model, reasoningEffort: low}]}}}").await;
    let effort_after = async |command: &str| {
        world.owner().asks(command).await;
        world.restart().await;
        world.owner().asks("hello").await;
        world.model.last_request().effort.unwrap().name()
    };
    assert_eq!(effort_after("/think HIGH").await, "high");
    has(&world.owner().asks("/status").await, "high");
    assert_eq!(effort_after("/think a lot").await, "high");
    assert_eq!(effort_after("/think off").await, "none");
    assert_eq!(effort_after("/think default").await, "low");
    has(&world.chat("telegram:7").asks("/think max").await, "owner");
}

#[tokio::test(start_paused = true)]
async fn a_request_of_too_many_bytes_loses_its_pictures_and_the_window_is_not_blamed() {
    let world = World::start("models: {providers: {fake: {models: [{id: model, input: [text, image]}]}}}").await;
    world.model.set_brain(|it| if it.pictures() > 0 { Answer::fail(Fault::TooLarge) } else { Answer::say("ok") });
    let owner = world.owner();
    owner.sends(owner.photo("what is this?")).await;
    owner.sees("without seeing the pictures").await;
    owner.sees("ok").await;
    world.model.set_brain(|_| Answer::fail(Fault::TooLarge));
    owner.writes("and now?").await;
    owner.sees("no request of this many bytes").await;
}

#[tokio::test(start_paused = true)]
async fn a_model_that_thinks_to_its_limit_is_not_called_empty() {
    let world = World::start("").await;
    world.model.will(Answer::say("").cut_short());
    has(&world.owner().asks("hello").await, "/think");
}
