//! What is Telegram's own.

use domain::{
    Address, Secret,
    outbound::{Delivery, Receipt, Sign},
};
use llmagent_tests::{
    OWNER, eventually,
    telegram::{ALWAYS, Fault, TOKEN, Upload, Writing},
};
use serde_json::json;

use super::stage::{IN_TELEGRAM, PNG, Stage};

#[tokio::test]
async fn polling_does_not_wait_for_the_menu_and_owners_get_a_longer_one() {
    let stage = Stage::prepare(IN_TELEGRAM).await;
    stage.fail("setMyCommands", Fault::Stall, 1);
    stage.launch().await;
    stage.owner().writes("hello");
    assert_eq!(stage.arrival().await.text, "hello");

    stage.called("setMyCommands", 1).await;
    stage.configure(|config| config.language = "ru".parse().unwrap()).await;
    let menus = stage.called("setMyCommands", 3).await;
    let (everyones, owners) = (menus[1].params.to_string(), &menus[2].params);
    assert!(everyones.contains("Список команд") && !everyones.contains("approve"));
    assert!(owners["scope"]["chat_id"] == OWNER && owners.to_string().contains("approve"));
}

#[tokio::test]
async fn a_second_poller_or_a_webhook_is_reported_and_polling_goes_on() {
    let stage = Stage::prepare(IN_TELEGRAM).await;
    stage.fail("getUpdates", Fault::Error(409, "Conflict: terminated by other getUpdates request"), 3);
    stage.launch().await;
    stage.owner().writes("through at last");
    assert_eq!(stage.arrival().await.text, "through at last");
    stage.complains("another poller").await;

    let bot = stage.nats.telegram.bot(TOKEN);
    bot.set_webhook("https://example.org/hook");
    stage.owner().writes("ends the open poll");
    stage.complains("webhook").await;
    let checks = stage.accounts(true).await.remove(0).checks;
    assert_eq!(
        checks.iter().map(|check| (&*check.name, check.ok)).collect::<Vec<_>>(),
        [("token", true), ("webhook", false)]
    );
    assert_eq!(checks[0].detail, format!("@{}", bot.username()));
}

#[tokio::test]
async fn an_account_that_is_restarted_does_not_fight_its_own_old_poll() {
    let stage = Stage::start(IN_TELEGRAM).await;
    let polls = stage.called("getUpdates", 2).await.len();
    stage.configure_account(|account| account.streaming = false).await;
    stage.called("getUpdates", polls + 2).await;
    stage.owner().writes("once");
    assert_eq!(stage.arrival().await.text, "once");
    assert_eq!(stage.accounts(false).await[0].problem, None);
}

#[tokio::test]
async fn refused_entities_are_resent_once_as_plain_text_that_is_split_too() {
    let stage = Stage::start(IN_TELEGRAM).await;
    let chat = stage.owner();
    stage.fail("sendMessage", Fault::Error(400, "Bad Request: can't parse entities: wrong offset"), 1);
    let text = format!("**Read** [this](https://example.org/{}) {}", "a".repeat(200), "ж ".repeat(2000));
    stage.deliver(stage.notice(&chat, &text)).await;
    assert!(chat.shown().len() == 2 && chat.shown().iter().all(|part| part.styles.is_empty()));
    assert!(chat.texts()[0].starts_with("Read this (https://example.org/aaa"));
    assert_eq!(chat.texts().concat().matches('ж').count(), 2000);
}

#[tokio::test]
async fn a_code_block_across_the_limit_is_code_in_every_part() {
    let stage = Stage::start(IN_TELEGRAM).await;
    let code: Vec<_> = (0..500).map(|line| format!("print({line:04}, '<привет>')")).collect();
    stage.deliver(stage.notice(&stage.owner(), &format!("```python\n{}\n```", code.join("\n")))).await;
    assert!(stage.owner().shown().iter().all(|part| part.has_style("pre", &part.text)));
    assert_eq!(stage.owner().texts().join("\n"), code.join("\n"));
}

#[tokio::test]
async fn a_flood_wait_while_streaming_pauses_that_chat_alone() {
    let stage = Stage::start(IN_TELEGRAM).await;
    let (chat, other) = (stage.owner(), stage.user(1002));
    stage.preview(&chat, "One").await;
    stage.fail("editMessageText", Fault::Flood(4), 1);
    stage.stream(&chat, "One two").await;
    stage.called("editMessageText", 1).await;
    stage.stream(&chat, "One two three").await;

    let answer = stage.answer(&chat, "One two three four.");
    let receipt = stage.attempt(&answer).await;
    assert!(matches!(receipt, Receipt::RetryAfter { seconds: 1..=4 } | Receipt::Delivered), "{receipt:?}");
    stage.deliver(stage.notice(&other, "Not held up.")).await;
    stage.insist(&answer).await;
    let edits = stage.calls("editMessageText");
    assert!(edits.len() == 2 && (edits[1].at - edits[0].at).as_secs() >= 4, "{edits:?}");
    assert_eq!(chat.texts(), ["One two three four."]);
}

#[tokio::test]
async fn text_files_and_typing_all_stay_in_their_topic() {
    let stage = Stage::start(IN_TELEGRAM).await;
    let (here, there) = (stage.group().topic(42), stage.group().topic(43));
    here.writes("in 42");
    let message = stage.arrival().await;
    assert_eq!((message.topic.as_deref(), message.quote, message.mentioned), (Some("42"), None, false));

    let to = Address { topic: message.topic, ..stage.address(&here) };
    stage.sign(to.clone(), Sign::Typing).await;
    stage.sign(to.clone(), Sign::Text { text: "Soon".into() }).await;
    here.sees("Soon").await;
    let answer = Delivery { to, ..stage.answer(&here, "For 42.") };
    stage.deliver(stage.with_files(answer, &[("a.png", "image/png", PNG)]).await).await;
    assert_eq!(stage.called("sendChatAction", 1).await[0].params["message_thread_id"], 42);
    assert_eq!(
        (here.texts(), there.shown().len(), stage.group().shown().len()),
        (vec!["For 42.".into(), String::new()], 0, 0)
    );
}

#[tokio::test]
async fn what_a_newer_telegram_invents_loses_no_message() {
    let stage = Stage::start(IN_TELEGRAM).await;
    let bot = stage.nats.telegram.bot(TOKEN);
    bot.push("telepathy", json!({"id": 1}));
    let extra = json!({
        "entities": [{"type": "date_time", "offset": 0, "length": 6, "unix_time": 1}],
        "reply_markup": {"inline_keyboard": [[{"text": "x", "teleport": {}}]]},
    });
    stage.owner().sends(Writing { text: "завтра в 10".into(), extra, ..Writing::default() });
    stage.owner().sends_files("album", [Upload::photo(PNG), Upload::photo(PNG)]);
    assert_eq!(stage.arrival().await.text, "завтра в 10");
    let (first, second) = (stage.arrival().await, stage.arrival().await);
    assert!(first.album.is_some() && first.album == second.album);
    bot.all_confirmed().await;

    // After a week without updates the numbering starts anywhere.
    stage.go_dark().await;
    stage.complains("cannot connect").await;
    bot.renumber_from(7);
    stage.owner().writes("a week later");
    stage.come_back();
    assert_eq!(stage.arrival().await.text, "a week later");
}

#[tokio::test]
async fn a_group_that_becomes_a_supergroup_still_gets_its_messages() {
    let stage = Stage::start(IN_TELEGRAM).await;
    let (old, new) = (stage.nats.telegram.group(-5, OWNER), stage.nats.telegram.group(-1005, OWNER));
    stage.nats.telegram.migrate(-5, -1005);
    new.sends(Writing { extra: json!({"migrate_from_chat_id": -5}), ..Writing::default() });
    assert_eq!(stage.arrival().await.migrated_from.as_deref(), Some("-5"));
    stage.deliver(stage.notice(&old, "First.")).await;
    stage.deliver(stage.notice(&old, "Second.")).await;
    assert_eq!((new.texts(), stage.calls("sendMessage").len()), (vec!["First.".into(), "Second.".into()], 3));
}

#[tokio::test]
async fn a_file_too_large_for_the_cloud_comes_from_a_local_servers_disk() {
    let stage = Stage::start(IN_TELEGRAM).await;
    let large = vec![7; (20 << 20) + 1];
    stage.owner().sends_files("", [Upload::document("large.bin", large.clone())]);
    let file = stage.arrival().await.attachments.remove(0);
    assert_eq!(stage.fetch(&file).await.unwrap_err(), "the file is larger than 20 MiB");

    stage.nats.telegram.serve_locally(stage.nats.user_folder());
    assert!(stage.fetch(&file).await.unwrap() == large);
    assert!(stage.calls("download").is_empty());
}

#[tokio::test]
async fn a_send_whose_answer_is_lost_may_show_twice() {
    let stage = Stage::start(IN_TELEGRAM).await;
    stage.fail("sendMessage", Fault::DropAfter, 1);
    stage.insist(&stage.notice(&stage.owner(), "Better twice than never.")).await;
    assert_eq!(stage.owner().shown().len(), 2);
}

#[tokio::test]
async fn a_revoked_or_malformed_token_is_explained_and_a_new_one_works_without_a_restart() {
    let stage = Stage::prepare(IN_TELEGRAM).await;
    stage.fail("getUpdates", Fault::Error(401, "Unauthorized"), ALWAYS);
    stage.launch().await;
    stage.complains("refuses the token").await;
    stage.configure_account(|account| account.token = Secret::new("paste your token here")).await;
    stage.complains("does not look like").await;

    stage.mend();
    stage.configure_account(|account| account.token = Secret::new(format!(" {TOKEN}\r\n"))).await;
    stage.polled().await;
    let health = async || stage.nats.bus().await.request("telegram", &bus::lifecycle::GetHealth {}).await.unwrap();
    eventually("no problem is left", async || health().await.problems.is_empty()).await;
}
