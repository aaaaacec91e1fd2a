use domain::chat::Fault;
use serde_json::json;

use super::has;
use crate::testing::{Answer, World};

/// The installation speaks Russian, and the guest Ann reads English.
async fn two_languages() -> World {
    World::start("{language: ru, addressbook: {ann: {addresses: ['telegram:7'], language: en}}}").await
}

fn has_russian(text: &str) -> bool {
    text.chars().any(|letter| ('а'..='я').contains(&letter))
}

#[tokio::test(start_paused = true)]
async fn commands_and_failures_are_in_the_language_of_whoever_reads_them() {
    let world = two_languages().await;
    world.model.set_brain(|_| Answer::fail(Fault::Auth));
    for text in ["/help", "/status", "/stop", "/nonsense", "hello", "/why", "/can", "/usage", "/skills"] {
        for (chat, is_russian) in [("telegram:7", false), ("telegram:8", true), ("telegram:1001", true)] {
            let answer = world.chat(chat).asks(text).await;
            assert_eq!(has_russian(&answer), is_russian, "{chat} got {answer}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_guest_and_the_owner_each_hear_of_an_approval_in_their_own() {
    let world = two_languages().await;
    world.edit_config("tools: {ask: [web_fetch]}");
    world.model.will_call("web_fetch", json!({}));
    has(&world.chat("telegram:7").asks("look it up").await, "asked the owner");
    let question = world.owner().next_message().await;
    assert!(has_russian(&question.text) && question.buttons.iter().all(|button| has_russian(&button.label)));
}

#[tokio::test(start_paused = true)]
async fn the_terminals_reports_stay_in_english() {
    let world = two_languages().await;
    world.owner().asks("hello").await;
    let usage = world.engine().admin().usage().unwrap();
    assert!(!has_russian(&usage.text) && usage.data.today.tokens > 0, "{}", usage.text);
}
