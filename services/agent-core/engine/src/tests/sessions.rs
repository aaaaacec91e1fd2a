use domain::chat::Fault;
use serde_json::json;

use super::has;
use crate::testing::{Answer, Request, World};

fn summarises(request: &Request) -> bool {
    request.prompt.system.starts_with("Summarise")
}

fn brain(request: &Request) -> Answer {
    Answer::say(if summarises(request) { "THE GIST" } else { "ok" })
}

#[tokio::test(start_paused = true)]
async fn a_long_conversation_is_compacted_before_the_window_fills_and_nothing_is_deleted() {
    let world = World::start("models: {providers: {fake: {models: [{id: model, contextWindow: 8000}]}}}").await;
    world.model.set_brain(brain);
    for number in 0..20 {
        assert_eq!(world.owner().asks(&format!("part{number}. {}", "слово ".repeat(200))).await, "ok");
    }
    let requests = world.model.requests();
    assert!(requests.iter().all(|request| request.tokens() <= 8000));
    assert!(requests.iter().filter(|request| summarises(request)).nth(1).unwrap().contains("THE GIST"));
    let last = world.model.last_request();
    assert!(last.contains("THE GIST") && last.contains("part19.") && !last.contains("part0."));
    has(world.disk.entries()[0].message().unwrap().0.text(), "part0.");
}

#[tokio::test(start_paused = true)]
async fn a_providers_overflow_error_compacts_and_the_turn_goes_on() {
    let world = World::start("").await;
    world.model.set_brain(brain).set_window(5000);
    for number in 0..10 {
        assert_eq!(world.owner().asks(&format!("part{number}. {}", "word ".repeat(500))).await, "ok");
    }
    assert!(world.model.last_request().contains("THE GIST"));
}

#[tokio::test(start_paused = true)]
async fn when_compaction_fails_the_person_is_told_and_the_turn_goes_on() {
    let world = World::start("models: {providers: {fake: {models: [{id: model, contextWindow: 8000}]}}}").await;
    world
        .model
        .set_brain(|request| if summarises(request) { Answer::fail(Fault::Rejected) } else { Answer::say("ok") });
    for _ in 0..10 {
        world.owner().writes(&"слово ".repeat(200)).await;
    }
    world.owner().sees("could not summarise").await;
    assert_eq!(world.owner().texts().iter().filter(|text| *text == "ok").count(), 10);
}

#[tokio::test(start_paused = true)]
async fn an_empty_summary_changes_nothing() {
    let world = World::start("").await;
    let owner = world.owner();
    assert_eq!(owner.asks("/compact").await, "There is nothing new to compact.");
    owner.asks("remember MILK").await;
    world.model.will_say(" ");
    has(&owner.asks("/session compact").await, "nothing has changed");
    owner.asks("and bread").await;
    assert!(world.model.last_request().contains("MILK"));

    world.model.will_say("SHOPPING");
    has(&owner.asks("/compact").await, "Compacted");
    assert_eq!(owner.asks("/compact").await, "There is nothing new to compact.");
    owner.asks("what else?").await;
    assert!(world.model.last_request().contains("SHOPPING") && !world.model.last_request().contains("MILK"));
}

#[tokio::test(start_paused = true)]
async fn a_refused_summary_keeps_the_earlier_one_and_what_was_said_since() {
    let world = World::start("").await;
    let owner = world.owner();
    owner.asks("remember MILK").await;
    world.model.will_say("SHOPPING");
    has(&owner.asks("/compact").await, "Compacted");
    owner.asks("and BREAD").await;

    world.model.will_fail(Fault::Rejected);
    has(&owner.asks("/compact").await, "nothing has changed");
    owner.asks("what else?").await;
    assert!(["SHOPPING", "and BREAD"].iter().all(|kept| world.model.last_request().contains(kept)));
}

#[tokio::test(start_paused = true)]
async fn a_result_larger_than_the_window_is_shortened_for_the_answer_and_summarised_whole() {
    let world = World::start("models: {providers: {fake: {models: [{id: model, contextWindow: 16000}]}}}").await;
    world.model.set_window(16000).set_brain(|request| match request.tool_results()[..] {
        [big] if big.len() > 100 => Answer::call("ls", json!({})),
        _ => brain(request),
    });
    world.tools.write("workspace/big", &format!("{0} MIDDLE {0}", "ж".repeat(30_000)));
    world.model.will_call("read", json!({"path": "big"}));
    assert_eq!(world.owner().asks("STUDY it").await, "ok");
    let requests = world.model.requests();
    assert!(requests.iter().any(|it| it.tool_results().first().is_some_and(|big| big.contains("bytes left out"))));
    assert!(requests.iter().any(|it| summarises(it) && it.contains("MIDDLE")));
    assert!(world.model.last_request().contains("STUDY it"));
}

#[tokio::test(start_paused = true)]
async fn sessions_are_begun_named_and_returned_to() {
    let world = World::start("").await;
    let owner = world.owner();
    owner.asks("about CATS").await;
    has(&owner.asks("/new").await, "2027-03-10-1");
    owner.asks("about DOGS").await;
    assert!(!world.model.last_request().contains("CATS"));
    owner.asks("/session use Отпуск").await;
    owner.asks("about the SEA").await;
    has(&owner.asks("/session list").await, "отпуск");
    has(&owner.asks("/session use ../x").await, "1 to 64");
    owner.asks("/session use main").await;
    owner.asks("more").await;
    assert!(world.model.last_request().contains("CATS"));
}
