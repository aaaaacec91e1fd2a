//! What is VK's own.

use domain::outbound::Receipt;
use llmagent_tests::{
    OWNER, Signal,
    vk::{ALWAYS, Fault, Writing},
};
use serde_json::json;

use super::stage::{IN_VK, Stage};

#[tokio::test]
async fn the_three_failed_answers_of_a_poll_are_routine() {
    let stage = Stage::start(IN_VK).await;
    let community = stage.nats.vk.default_community();
    let chat = stage.owner();
    community.expire_key();
    chat.writes("written while the key was stale");
    assert_eq!(stage.arrival().await.text, "written while the key was stale");

    for (failed, servers_asked) in [(1, 2), (3, 3)] {
        if failed == 1 {
            community.lose_history()
        } else {
            community.lose_state()
        }
        llmagent_tests::eventually("it polls again", async || {
            let polls = stage.calls("poll");
            let failure = polls.iter().position(|poll| poll.answer.as_ref().is_some_and(|it| it["failed"] == failed));
            failure.is_some_and(|failure| polls.len() > failure + 1)
        })
        .await;
        community.push("wall_post_new", json!({}));
        let text = format!("still here after {failed}");
        chat.writes(&text);
        // What was read back from the dialog comes first.
        while stage.arrival().await.text != text {}
        assert_eq!(stage.calls("groups.getLongPollServer").len(), servers_asked);
    }
    assert_eq!(stage.accounts(false).await[0].problem, None);
}

#[tokio::test]
async fn what_vk_forgot_during_a_long_outage_is_read_back_from_the_dialogs() {
    let stage = Stage::start(IN_VK).await;
    let chat = stage.owner();
    stage.end(Signal::KILL).await;
    chat.sends(Writing { text: "years ago".into(), extra: json!({"date": 1}), ..Writing::default() });
    chat.writes("one");
    stage.group().writes("out of reach");
    chat.writes("two");
    stage.nats.vk.default_community().lose_history();
    stage.fail("messages.getHistory", Fault::BadGateway, 1);
    stage.launch().await;
    assert_eq!([stage.arrival().await.text, stage.arrival().await.text], ["one", "two"]);
    chat.writes("three");
    assert_eq!(stage.arrival().await.text, "three");
}

#[tokio::test]
async fn an_error_in_the_body_of_a_200_backs_off_and_never_ends_the_process() {
    let stage = Stage::start(IN_VK).await;
    stage.fail("groups.getLongPollServer", Fault::Error(29, "Rate limit reached"), ALWAYS);
    stage.nats.vk.default_community().expire_key();
    stage.owner().writes("waiting");
    stage.complains("error 29").await;
    let asked = stage.called("groups.getLongPollServer", 5).await;
    assert!((asked[4].at - asked[3].at).as_millis() >= 1000, "it does not back off");

    stage.mend();
    assert_eq!(stage.arrival().await.text, "waiting");
    assert_eq!(stage.end(Signal::TERM).await, Some(0));
}

#[tokio::test]
async fn a_send_whose_answer_is_lost_shows_once_even_across_a_crash() {
    let stage = Stage::start(IN_VK).await;
    let chat = stage.owner();
    let delivery = stage.notice(&chat, "Same words.");
    stage.fail("messages.send", Fault::DropAfter, 1);
    assert!(matches!(stage.attempt(&delivery).await, Receipt::Unknown { .. }));
    stage.crash_and_restart().await;
    stage.deliver(delivery).await;
    assert_eq!(chat.shown().len(), 1);
    stage.deliver(stage.notice(&chat, "Same words.")).await;
    assert_eq!(chat.shown().len(), 2);
}

#[tokio::test]
async fn no_markdown_is_left_where_vk_has_no_style_for_it() {
    let stage = Stage::start(IN_VK).await;
    let text = "## Итог\n\n- `код`\n\n```sh\nls -l\n```\n\n| a | b |\n|---|---|\n| 1 | 2 |";
    stage.deliver(stage.notice(&stage.owner(), text)).await;
    assert_eq!(stage.owner().texts(), ["Итог\n\n• код\n\nls -l\n\na | b\n1 | 2"]);
}

#[tokio::test]
async fn without_bot_abilities_the_buttons_are_spelled_out() {
    let stage = Stage::start(IN_VK).await;
    stage.nats.vk.default_community().set_bot_abilities(false);
    stage.deliver(stage.question(&stage.owner(), "Run it?")).await;
    assert_eq!(stage.owner().texts(), ["Run it?\nДа: /approve 7\nНет: /deny 7"]);
}

#[tokio::test]
async fn a_probe_finds_long_poll_off_and_an_owner_who_cannot_be_written_to() {
    let stage = Stage::prepare(IN_VK).await;
    stage.nats.vk.default_community().set_long_poll(false);
    stage.configure(|config| config.owners.push("55555".into())).await;
    stage.launch().await;
    stage.complains("turn the Long Poll API on").await;
    let checks = stage.accounts(true).await.remove(0).checks;
    let found: Vec<_> = checks.iter().map(|check| (check.name.as_str(), check.ok)).collect();
    assert_eq!(
        found,
        [("token", true), ("long poll", false), (&format!("owner {OWNER}"), true), ("owner 55555", false)]
    );

    stage.configure_account(|account| account.group_id = Some(999)).await;
    stage.complains("error 15").await;
    assert!(stage.accounts(true).await[0].checks[0].detail.contains("belongs to the community 123"));
}

#[tokio::test]
async fn an_idle_poll_is_held_to_its_end_and_is_no_failure() {
    let stage = Stage::start(IN_VK).await;
    // The first poll does not wait.
    let idle = stage.called("poll", 3).await.remove(1);
    assert_eq!((&idle.params["wait"], &idle.answer.unwrap()["updates"]), (&json!("25"), &json!([])));
    assert!(!stage.nats.log().contains("no answer came in time"));
    assert_eq!(stage.accounts(false).await[0].problem, None);
}
