//! Edits, stops and refusals, from the messenger through the whole stack.

use llmagent_tests::{OWNER, Stack, VK_OWNER, eventually, messenger::Fault};
use serde_json::json;

const BOTH: &str = "channels: {telegram: {accounts: {default: {allowFrom: [1001, 1003]}}}, vk: {}}";

#[tokio::test]
async fn an_edit_that_changes_no_word_is_not_answered_in_either_messenger_after_a_restart() {
    let stack = Stack::start(BOTH).await;
    let chats = [stack.telegram.user(OWNER), stack.vk.user(VK_OWNER)];
    let mut ids = Vec::new();
    for chat in &chats {
        ids.push(chat.writes("taxi"));
        chat.next_reply().await;
    }
    chats[1].asks("/new").await;
    stack.kill("agent-core").await;
    for (chat, id) in chats.iter().zip(ids) {
        chat.edits(id, "taxi");
        chat.edits(id, "bus");
        assert!(chat.next_reply().await.contains("bus"));
    }
    assert_eq!(stack.model.requests().len(), 4);
}

#[tokio::test]
async fn stop_is_answered_at_once_and_no_more_of_a_long_answer_follows() {
    let stack = Stack::start(BOTH).await;
    let chat = stack.telegram.user(OWNER);
    stack.model.will_say("and so on. ".repeat(15_000));
    chat.writes("hello");
    chat.until("the answer has begun", |shown| shown.len() >= 3).await;
    chat.writes("/stop");
    chat.sees("Stopped.").await;
    chat.writes("after");
    chat.sees("after").await;
    let texts = chat.texts();
    assert!(texts.len() < 20 && texts[texts.len() - 2] == "Stopped.", "{} messages", texts.len());
}

#[tokio::test]
async fn a_refused_message_or_reminder_is_told_to_whoever_asked_and_is_on_record() {
    let stack = Stack::start(BOTH).await;
    let (owner, guest) = (stack.telegram.user(OWNER), stack.telegram.user(1003));
    guest.blocks_the_bot();
    stack.model.will_call("message", json!({"target": "telegram:1003", "message": "Late"})).will_say("Done.");
    owner.writes("tell them");
    owner.sees("“Late” could not be delivered").await;
    owner.until("the turn has ended", |shown| shown.iter().any(|shown| shown.text == "Done.")).await;
    assert!(stack.cli_json(&["why"]).await["failure"].as_str().unwrap().contains("blocked"));

    stack.cli_json(&["cron", "add", "--name=*a*", "--at=1s", "--text=`b` _c_", "--to=telegram:1003"]).await;
    owner.sees("“⏰ `b` _c_” from “*a*” could not be delivered").await;
    eventually("the run has failed", async || stack.cli_json(&["cron", "runs"]).await[0]["outcome"] == "failed").await;
}

#[tokio::test]
async fn a_chat_that_has_removed_the_community_is_given_up_at_once() {
    let stack = Stack::start(BOTH).await;
    stack.vk.fail("messages.send", Fault::Error(7, "the user was kicked out of the conversation"), 1);
    stack.cli_json(&["cron", "add", "--name=standup", "--at=1s", "--text=Standup", "--to=vk:2000000001"]).await;
    stack.telegram.user(OWNER).sees("error 7").await;
}
