//! One conversation across the messengers, with the real core.

use bus::names::SCHEDULER;
use domain::inbound::{Arrival, Wake, WakeKind};
use llmagent_tests::{
    DISCORD_OWNER, OWNER, Stack, VK_OWNER, merge,
    messenger::{ALWAYS, Chat, Fault},
    model::Answer,
};
use serde_json::{Value, json};

/// The stack, the owner in Telegram, and the owner in VK.
async fn both(more: Value) -> (Stack, Chat, Chat) {
    let mut config = json!({"channels": {"telegram": {}, "vk": {}}, "delivery": {"failoverAfter": "1s"}});
    merge(&mut config, more);
    let stack = super::start(config).await;
    let telegram = stack.telegram.user(OWNER);
    let vk = stack.vk.user(VK_OWNER);
    (stack, telegram, vk)
}

fn repeating(after: &str) -> Value {
    json!({"delivery": {"repeatAfter": after}})
}

/// The scheduler's part: an alert for the owner, with no model.
async fn alert(stack: &Stack, text: &str) {
    let wake = Wake { id: text.into(), kind: WakeKind::Alert, text: text.into(), ..Wake::default() };
    stack.bus_as(SCHEDULER).await.submit(&Arrival::Wake(Box::new(wake))).await.unwrap();
}

#[tokio::test]
async fn telegram_goes_dark_in_mid_turn_and_the_conversation_goes_on_in_vk() {
    let (stack, telegram, vk) = both(json!({})).await;
    stack.model.will_say("Запомнил.");
    assert_eq!(telegram.asks("Мой поезд в 19:40").await, "Запомнил.");
    let rest = stack.model.will_pause("Выходи из дома", " в 18:30.");
    telegram.writes("Когда выходить?");
    assert!(telegram.sees("Выходи из дома").await.is_preview());

    stack.telegram.go_dark().await;
    rest.release();
    assert_eq!(vk.next_reply().await, "Выходи из дома в 18:30.");
    assert_eq!(vk.asks("А такси?").await, "echo: А такси?");
    let request = stack.model.last_request();
    assert!(request.contains("Мой поезд в 19:40") && request.contains("Выходи из дома в 18:30."));

    stack.telegram.come_back();
    telegram.until("the preview is gone", |shown| shown.len() == 1).await;
    assert_eq!(telegram.asks("Я снова тут").await, "echo: Я снова тут");
    assert_eq!(telegram.texts(), ["Запомнил.", "echo: Я снова тут"]);
    assert_eq!(vk.shown().len(), 2);
}

#[tokio::test]
async fn a_reply_that_telegram_cannot_take_arrives_on_discord_and_the_conversation_goes_on_there() {
    let addresses = [format!("telegram:{OWNER}"), format!("discord:{DISCORD_OWNER}")];
    let stack = super::start(json!({"channels": {"telegram": {}, "discord": {}}, "delivery": {"failoverAfter": "1s"},
        "addressbook": {"me": {"addresses": addresses}}}))
    .await;
    stack.telegram.fail("sendMessage", Fault::BadGateway, ALWAYS);
    stack.telegram.user(OWNER).writes("Мой поезд в 19:40");
    let discord = stack.discord.user(DISCORD_OWNER);
    assert_eq!(discord.next_reply().await, "echo: Мой поезд в 19:40");
    assert_eq!(discord.asks("А такси?").await, "echo: А такси?");
    assert!(stack.model.last_request().contains("Мой поезд в 19:40"));
}

#[tokio::test]
async fn the_answer_follows_the_person_and_leaves_no_preview_behind() {
    let (stack, telegram, vk) = both(json!({"delivery": {"failoverAfter": "1h"}})).await;
    let rest = stack.model.will_pause("The report", " is ready.");
    telegram.writes("Make the report");
    telegram.sees("The report").await;
    vk.asks("/status").await;
    rest.release();
    assert_eq!(vk.next_reply().await, "The report is ready.");
    telegram.until("the preview is gone", <[_]>::is_empty).await;
}

#[tokio::test]
async fn a_long_flood_wait_counts_as_unreachable() {
    let (stack, telegram, vk) = both(json!({})).await;
    stack.telegram.fail("sendMessage", Fault::Flood(3000), ALWAYS);
    telegram.writes("urgent");
    assert_eq!(vk.next_reply().await, "echo: urgent");
}

#[tokio::test]
async fn an_owner_who_blocked_the_bot_is_answered_in_vk_and_a_group_never_is() {
    let groups = json!({"-100": {"requireMention": false}});
    let (stack, telegram, vk) = both(json!({"channels": {"telegram": {"groups": groups}}})).await;
    let group = stack.telegram.group(-100, OWNER);
    stack.telegram.fail("sendMessage", Fault::BadGateway, ALWAYS);
    group.writes("for the group");
    stack.telegram.called("sendMessage", 2).await;
    stack.telegram.mend();
    assert_eq!(group.next_reply().await, "echo: for the group");

    telegram.blocks_the_bot();
    telegram.writes("for me");
    vk.sees("echo: for me").await;
    assert_eq!(vk.shown().len(), 1);
}

#[tokio::test]
async fn missed_brings_here_what_went_elsewhere_since_the_person_last_wrote() {
    let (stack, telegram, vk) = both(repeating("1h")).await;
    assert_eq!(telegram.asks("old").await, "echo: old");
    assert_eq!(telegram.asks("the phone loses Telegram now").await, "echo: the phone loses Telegram now");
    alert(&stack, "The parcel has come.").await;
    telegram.sees("The parcel has come.").await;
    stack.outbox_is_empty().await;

    stack.cli(&["ask", "a script asks"]).await.ok();
    let model_calls = stack.model.requests().len();
    vk.writes("/missed");
    vk.sees("The parcel has come.").await;
    vk.sees("echo: the phone loses Telegram now").await;
    stack.outbox_is_empty().await;
    let first = vk.shown().len();
    vk.writes("/missed");
    let shown = vk.until("it answers again", |shown| shown.len() > first).await;
    assert!(!shown[first].text.contains("parcel") && !vk.texts().concat().contains("echo: old"), "{shown:#?}");
    assert_eq!(stack.model.requests().len(), model_calls);
}

#[tokio::test]
async fn an_unseen_approval_is_repeated_in_vk_with_buttons_that_work() {
    let (stack, telegram, vk) = both(json!({"tools": {"ask": ["write"]}, "delivery": {"repeatAfter": "1s"}})).await;
    stack.model.will(Answer::call("write", json!({"path": "note.txt", "content": "yes"}))).will_say("Written.");
    telegram.writes("Write the note");
    vk.presses(&vk.next_message().await, "Approve");
    vk.sees("Written.").await;
    assert_eq!(stack.read("workspace/note.txt"), "yes");
}
