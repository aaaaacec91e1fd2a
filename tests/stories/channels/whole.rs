//! The channels with the real core: what a person sees, and what the owner's terminal says.

use llmagent_tests::{
    OWNER, Stack, VK_OWNER, eventually,
    messenger::{ALWAYS, Fault, Upload, Writing},
    model::Answer,
    telegram::TOKEN,
};
use serde_json::{Value, json};

const BOTH: &str = "channels: {telegram: {}, vk: {}}";

#[tokio::test]
async fn a_streamed_answer_survives_the_death_of_everything_as_one_message() {
    let stack = super::start(BOTH).await;
    for chat in [stack.telegram.user(OWNER), stack.vk.user(VK_OWNER)] {
        let _never = stack.model.will_pause("The first try", " never ends.");
        chat.writes("Tell me");
        chat.sees("The first try").await;
        // The preview's id is on disk before the next call in its chat.
        chat.asks("/usage").await;
        stack.outbox_is_empty().await;
        stack.crash().await;
        stack.model.will_say("The second try ends.");
        stack.up().await;
        chat.sees("The second try ends.").await;
        let shown = chat.until("no preview is left", |shown| !shown.iter().any(|it| it.is_preview())).await;
        assert_eq!(shown.len(), 2, "{shown:#?}");
    }
}

#[tokio::test]
async fn reasoning_and_control_tokens_are_never_shown_even_in_a_preview() {
    let stack = super::start(BOTH).await;
    let chat = stack.telegram.user(OWNER);
    let inline =
        "<think>a private thought that goes on and on and on</think>Here is the answer, word by word.<|im_end|>";
    stack
        .model
        .will(Answer::say(inline).with_reasoning("a private plan").slowly(std::time::Duration::from_millis(150)));
    assert_eq!(chat.asks("Think first").await, "Here is the answer, word by word.");
    let everything = format!("{:?}", stack.telegram.everything_sent());
    assert!(!["private", "think>", "<|"].iter().any(|hidden| everything.contains(hidden)), "{everything}");
}

#[tokio::test]
async fn an_update_that_is_fetched_again_after_a_restart_is_answered_once() {
    let stack = super::start("channels: {telegram: {}}").await;
    let chat = stack.telegram.user(OWNER);
    let polls = stack.telegram.called("getUpdates", 2).await.len();
    stack.telegram.fail("getUpdates", Fault::Stall, ALWAYS);
    assert_eq!(chat.asks("500").await, "echo: 500");
    stack.telegram.called("getUpdates", polls + 1).await;
    chat.writes("501");
    assert_eq!(stack.telegram.bot(TOKEN).unconfirmed(), 2);

    stack.stop().await;
    stack.telegram.mend();
    stack.up().await;
    assert_eq!(chat.next_reply().await, "echo: 501");
    assert_eq!(chat.asks("502").await, "echo: 502");
    assert_eq!(chat.shown().len(), 3);
}

#[tokio::test]
async fn each_topic_has_its_own_history_and_a_migrated_group_keeps_its_rules() {
    let stack = super::start("channels: {telegram: {groups: {'-100': {requireMention: true}}}}").await;
    let group = stack.telegram.group(-100, OWNER);
    group.writes("not for the bot");
    for (topic, text) in [(42, "about cats"), (43, "about dogs"), (42, "more")] {
        group.topic(topic).mentions(text);
        assert_eq!(group.topic(topic).next_reply().await, format!("echo: {text}"));
    }
    let request = stack.model.last_request();
    assert!(request.contains("about cats") && !request.contains("about dogs") && group.shown().is_empty());

    stack.telegram.migrate(-100, -1009);
    let supergroup = stack.telegram.group(-1009, OWNER);
    supergroup.sends(Writing { extra: json!({"migrate_from_chat_id": -100}), ..Writing::default() });
    supergroup.mentions("still there?");
    assert_eq!(supergroup.next_reply().await, "echo: still there?");
}

#[tokio::test]
async fn files_go_both_ways_and_a_failed_download_is_told() {
    let stack = super::start(BOTH).await;
    stack.write("workspace/plan.txt", "the plan");
    let sides = [(&*stack.telegram, stack.telegram.user(OWNER)), (&*stack.vk, stack.vk.user(VK_OWNER))];
    for (server, chat) in sides {
        let secret = format!("code {}", chat.id());
        let arguments = json!({"target": "me", "message": "Here.", "media": "plan.txt"});
        stack.model.will_call("message", arguments).will_say("Done.");
        chat.sends_files("read this", [Upload::document("заметка.txt", secret.clone())]);
        chat.sees("Done.").await;
        assert!(stack.model.last_request().contains(&secret));
        assert!(chat.shown().iter().any(|shown| shown.files == [Upload::document("plan.txt", "the plan")]));

        server.fail("download", Fault::BadGateway, ALWAYS);
        chat.sends_files("", [Upload::document("lost.txt", "x")]);
        assert!(chat.sees("lost.txt").await.text.contains("502"));
    }
}

fn account<'a>(status: &'a Value, channel: &str) -> &'a Value {
    status.as_array().unwrap().iter().find(|account| account["channel"] == channel).unwrap()
}

#[tokio::test]
async fn status_shows_the_last_poll_what_waits_and_what_a_probe_finds() {
    let stack = super::start(BOTH).await;
    let chat = stack.telegram.user(OWNER);
    chat.asks("hello").await;
    let status = stack.cli_json(&["channels", "status", "--probe"]).await;
    assert!(["telegram", "vk"].iter().all(|channel| account(&status, channel)["lastPoll"].is_string()), "{status}");
    assert_eq!(account(&status, "vk")["checks"][2]["name"], format!("owner {VK_OWNER}"));

    stack.telegram.fail("sendMessage", Fault::BadGateway, ALWAYS);
    stack.vk.user(VK_OWNER).blocks_the_bot();
    chat.writes("stuck");
    let failing = async || stack.cli(&["channels", "status", "--json"]).await.stdout.parse::<Value>().unwrap();
    eventually("a send has failed", async || account(&failing().await, "telegram")["deliveryProblem"].is_string())
        .await;
    assert_eq!(account(&failing().await, "telegram")["waiting"], 1);
    let output = stack.cli(&["channels", "status", "--probe"]).await;
    assert_eq!(output.code, Some(1));
    for line in [
        "! telegram/default: cannot send: Telegram answered with the server error 502",
        "✓ vk/default: long poll: on",
        "has not allowed messages",
    ] {
        assert!(output.stdout.contains(line), "{}", output.stdout);
    }
    assert!(!output.stdout.contains(TOKEN));
}

#[tokio::test]
async fn a_probe_works_with_nothing_running_and_takes_no_message() {
    let stack = Stack::prepare(BOTH).await;
    stack.telegram.user(OWNER).writes("for later");
    let text = stack.cli(&["channels", "status", "--probe"]).await.ok();
    assert!(text.contains("not running") && text.contains("waiting at Telegram: 1"), "{text}");
    assert!(stack.telegram.calls("getUpdates").is_empty() && stack.vk.calls("poll").is_empty());
}
