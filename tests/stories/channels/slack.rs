//! What only Slack has.

use llmagent_tests::{NATS, OWNER, SLACK_OWNER, Signal, eventually, messenger::Upload, process, slack::TEAM};

use super::stage::{IN_SLACK, Stage};

#[tokio::test]
async fn a_thread_is_a_topic_that_starts_with_its_first_message_and_is_answered_inside() {
    let stage = Stage::start(IN_SLACK).await;
    let thread = stage.group().topic(stage.group().member(1003).writes("The build is red"));
    let first = stage.arrival().await;
    thread.mentions("why?");
    let question = stage.arrival().await;
    let quote = question.quote.unwrap();
    assert_eq!((question.team.as_deref(), &question.topic), (Some(TEAM), &first.message_id));
    assert_eq!((&*quote.author, &*quote.text), ("User 1003", "The build is red"));

    let mut answer = stage.notice(&thread, "A test fails.");
    answer.to.topic = question.topic;
    stage.deliver(answer).await;
    assert_eq!(thread.next_reply().await, "A test fails.");
    thread.writes("which?");
    let next = stage.arrival().await;
    assert!(next.mentioned && next.quote.is_none());

    stage.end(Signal::TERM).await;
    thread.writes("missed");
    stage.launch().await;
    assert_eq!(stage.arrival_of("missed").await.topic, first.message_id);
}

#[tokio::test]
async fn an_envelope_that_was_not_stored_is_not_acknowledged_and_its_repeat_is_answered_once() {
    let stack = super::start("channels: {slack: {}}").await;
    let (chat, nats) = (stack.slack.user(SLACK_OWNER), stack.pid(NATS).await);
    let slack = stack.pid("slack").await;
    process::signal(nats, Signal::STOP);
    chat.writes("once");
    stack.logs("messages wait with the messenger").await;
    assert_eq!(stack.slack.unacknowledged(), 1);
    process::signal(slack, Signal::KILL);
    process::signal(nats, Signal::CONT);

    assert_eq!(chat.next_reply().await, "echo: once");
    eventually("all is acknowledged", async || stack.slack.unacknowledged() == 0).await;
    assert_eq!(chat.asks("next").await, "echo: next");
    assert_eq!(chat.shown().len(), 2);
}

#[tokio::test]
async fn no_text_becomes_a_mention_or_gets_a_preview() {
    let stage = Stage::start(IN_SLACK).await;
    let (group, text) = (stage.group(), "<!channel> <@U1003> @here a < b && c");
    stage.preview(&group, "so <!here>").await;
    stage.deliver(stage.notice(&group, text)).await;
    assert!(group.shown().iter().all(|shown| shown.styles.is_empty()), "{:?}", group.shown());
    assert_eq!(group.texts()[1], text);
    let sent = &stage.calls(IN_SLACK.send)[1].params;
    assert_eq!([&sent["unfurl_links"], &sent["unfurl_media"], &sent["link_names"]], ["false"; 3]);
}

#[tokio::test]
async fn the_slash_command_carries_ours_and_a_missing_scope_is_named() {
    let stage = Stage::start(IN_SLACK).await;
    stage.nats.slack.types_command(OWNER, "approve 7");
    assert_eq!(stage.arrival().await.text, "/approve 7");

    stage.nats.slack.revoke_scope("files:read");
    stage.owner().sends_files("", [Upload::document("a.txt", "a")]);
    assert!(stage.fetch(&stage.arrival().await.attachments[0]).await.unwrap_err().contains("files:read"));
    let checks = stage.accounts(true).await.remove(0).checks;
    assert!(checks.iter().any(|check| !check.ok && check.detail.contains("it lacks files:read")), "{checks:?}");
}

#[tokio::test]
async fn an_announced_end_of_the_socket_loses_nothing_and_needs_no_reading_back() {
    let stage = Stage::start(IN_SLACK).await;
    stage.nats.slack.warn_of_the_end();
    stage.owner().writes("meanwhile");
    assert_eq!(stage.arrival().await.text, "meanwhile");
    assert_eq!(["apps.connections.open", "users.conversations"].map(|method| stage.calls(method).len()), [2, 0]);
}
