use domain::inbound::{Inbound, MAX_TEXT_BYTES};

use super::has;
use crate::testing::{Answer, World, minutes};

const GROUP: &str = "channels: {telegram: {accounts: {default: {groups: {'-100': {requireMention: true}}}}}}";

fn code_in(invitation: &str) -> &str {
    invitation.split('`').nth(1).unwrap()
}

#[tokio::test(start_paused = true)]
async fn strangers_get_one_code_each_up_to_a_cap_and_reach_no_model() {
    let world = World::start("agents: {list: [{id: main, default: true}, {id: other}]}").await;
    let strangers: Vec<_> = (1..=4).map(|id| world.chat(&format!("telegram:{id}"))).collect();
    strangers[0].writes("let me in").await;
    for stranger in &strangers {
        stranger.writes("INTRUDER").await;
    }
    assert_eq!(strangers.iter().map(|stranger| stranger.texts().len()).collect::<Vec<_>>(), [1, 1, 1, 0]);
    assert_eq!(world.owner().texts().len(), 3);
    assert_eq!(code_in(&strangers[0].next_reply().await).len(), 8);

    world.owner().presses(&world.owner().next_message().await, "Allow").await;
    has(&strangers[0].next_reply().await, "You are in");
    assert_eq!(strangers[0].asks("hello").await, "echo: hello");
    assert!(!world.model.requests().iter().any(|request| request.contains("INTRUDER")));

    world.edit_config("bindings: [{agentId: other, match: {channel: telegram}}]");
    has(&strangers[0].asks("and this agent?").await, "pairing code");
}

#[tokio::test(start_paused = true)]
async fn a_stranger_who_was_denied_cannot_ask_again_for_a_day() {
    let world = World::start("").await;
    let stranger = world.chat("telegram:1");
    let invitation = stranger.asks("let me in").await;
    world.owner().writes(&format!("/deny {}", code_in(&invitation))).await;
    world.owner().sees("stays out").await;
    has(&world.owner().asks(&format!("/approve {}", code_in(&invitation))).await, "Nothing like that");

    world.pass(minutes(23 * 60)).await;
    stranger.writes("please").await;
    assert_eq!(stranger.texts().len(), 1);
    world.pass(minutes(61)).await;
    has(&stranger.asks("please").await, "pairing code");
}

#[tokio::test(start_paused = true)]
async fn a_pairing_code_lasts_an_hour() {
    let world = World::start("").await;
    world.chat("telegram:1").writes("let me in").await;
    let notice = world.owner().next_message().await;
    world.pass(minutes(61)).await;
    world.owner().presses(&notice, "Allow").await;
    has(&world.owner().next_reply().await, "has expired");
}

#[tokio::test(start_paused = true)]
async fn an_unlisted_sender_or_group_gets_silence() {
    let world = World::start("channels: {telegram: {accounts: {default: {dmPolicy: allowlist}}}}").await;
    world.chat("telegram:9").writes("hello").await;
    world.chat("telegram:-100").member("1001").writes("hello").await;
    assert!(world.messengers.delivered().is_empty() && world.model.requests().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_group_is_answered_only_for_listed_members_who_mention_the_bot() {
    let world = World::start(GROUP).await;
    let group = world.chat("telegram:-100").member("7");
    group.sends(Inbound { mentioned: false, ..group.message("to nobody") }).await;
    group.member("9").writes("from a stranger").await;
    assert_eq!(group.asks("to the bot").await, "echo: to the bot");
    assert_eq!(world.model.requests().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_group_keeps_its_rules_and_history_under_a_new_id() {
    let world = World::start(GROUP).await;
    world.chat("telegram:-100").member("7").asks("about TULIPS").await;
    let moved = world.chat("telegram:-200").member("7");
    moved.sends(Inbound { migrated_from: Some("-100".into()), ..moved.message("") }).await;
    world.restart().await;
    moved.asks("go on").await;
    assert!(world.model.last_request().contains("TULIPS"));
}

#[tokio::test(start_paused = true)]
async fn a_message_that_is_handed_over_twice_is_answered_once() {
    let world = World::start("").await;
    let message = world.owner().message("once");
    world.owner().sends(message.clone()).await;
    world.crash().await;
    world.owner().sends(message).await;
    assert_eq!(world.owner().texts(), ["echo: once"]);
}

#[tokio::test(start_paused = true)]
async fn an_id_that_could_not_be_read_back_is_not_stored() {
    let world = World::start("channels: {telegram: {accounts: {default: {dmPolicy: open}}}}").await;
    let owner = world.owner();
    owner.sends(Inbound { sender: "John Doe".into(), ..owner.message("hi") }).await;
    world.restart().await;
    assert!(world.model.requests().is_empty());
    assert_eq!(owner.asks("hello").await, "echo: hello");
}

#[tokio::test(start_paused = true)]
async fn a_text_over_the_limit_is_refused_with_the_remedy() {
    let world = World::start("").await;
    has(&world.owner().asks(&"a".repeat(MAX_TEXT_BYTES + 1)).await, "Send it as a file");
    assert!(world.model.requests().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_guest_keeps_only_so_many_sessions_busy() {
    let world = World::start("").await;
    let guest = world.chat("telegram:7");
    let mut held = Vec::new();
    for number in 0..8 {
        held.push(world.model.will_hold(Answer::say("too late")));
        guest.writes("think").await;
        guest.asks(&format!("/session use s{number}")).await;
    }
    has(&guest.asks("one more").await, "in 8 sessions already");
    assert_eq!(world.chat("telegram:8").asks("hello").await, "echo: hello");
    assert_eq!(guest.asks("/stop").await, "Stopped.");
    assert_eq!(guest.asks("again").await, "echo: again");
}
