//! A preview always ends as exactly one complete answer, or as nothing.

use domain::outbound::{Delivery, DeliveryKind, Receipt, Sign};
use llmagent_tests::{eventually, messenger::Fault};

use super::for_each_messenger;
use crate::channels::stage::{Kind, Stage};

for_each_messenger! {
    first:
    long_tool_work_shows_a_line_and_the_answer_comes_as_a_new_message,
    a_remark_takes_the_preview_and_a_retraction_removes_the_next;
    rest:
    a_preview_grows_at_a_bearable_pace_and_becomes_the_answer,
    a_preview_from_before_a_crash_still_becomes_the_answer,
    an_answer_never_lands_above_a_later_message,
    an_edit_whose_outcome_is_unknown_still_leaves_one_answer,
    a_preview_left_in_a_dark_chat_is_removed_once_the_messenger_is_back,
    with_streaming_off_there_is_only_typing,
}

async fn a_preview_grows_at_a_bearable_pace_and_becomes_the_answer(kind: Kind) {
    let stage = Stage::start(kind).await;
    let chat = stage.owner();
    stage.type_in(&chat).await;
    stage.stream(&chat, "Это **важ").await;
    assert!(chat.sees("Это важ ▍").await.has_style("bold", "важ"));
    for word in 0..200 {
        stage.stream(&chat, &format!("Это **важно** {word}")).await;
    }
    chat.sees("199 ▍").await;
    let calls = [stage.calls(kind.send), stage.calls(kind.edit)].concat();
    assert!(calls.windows(2).all(|pair| (pair[1].at - pair[0].at).as_secs() >= 1), "{calls:?}");

    stage.deliver(stage.answer(&chat, "Это **важно**.")).await;
    stage.stream(&chat, "a late sign").await;
    stage.deliver(stage.notice(&chat, "Next.")).await;
    assert_eq!(chat.texts(), ["Это важно.", "Next."]);
    assert_eq!(stage.everything_sent().len(), 2);
}

async fn a_preview_from_before_a_crash_still_becomes_the_answer(kind: Kind) {
    let stage = Stage::start(kind).await;
    let chat = stage.owner();
    stage.preview(&chat, "Half").await;
    stage.crash_and_restart().await;
    stage.stream(&chat, "Half and more").await;
    chat.sees("and more").await;
    let long = "слово ".repeat(kind.units / 4);
    stage.deliver(stage.answer(&chat, &long)).await;
    assert_eq!((chat.texts().join(" "), chat.shown().len()), (long.trim().into(), 2));
}

async fn long_tool_work_shows_a_line_and_the_answer_comes_as_a_new_message(kind: Kind) {
    let stage = Stage::start(kind).await;
    let chat = stage.owner();
    stage.sign(stage.address(&chat), Sign::Progress { text: "exec: make *all*".into() }).await;
    let line = chat.sees("⏳ exec: make *all*").await;
    stage.deliver(stage.answer(&chat, "Built.")).await;
    assert_eq!(chat.texts(), ["Built."]);
    assert!(chat.shown()[0].id != line.id && !chat.shown()[0].silent);
}

async fn an_answer_never_lands_above_a_later_message(kind: Kind) {
    let stage = Stage::start(kind).await;
    let chat = stage.owner();
    stage.preview(&chat, "Thinking").await;
    stage.deliver(stage.notice(&chat, "A reminder.")).await;
    stage.deliver(stage.answer(&chat, "Thought.")).await;
    assert_eq!(chat.texts(), ["A reminder.", "Thought."]);
}

async fn a_remark_takes_the_preview_and_a_retraction_removes_the_next(kind: Kind) {
    let stage = Stage::start(kind).await;
    let chat = stage.owner();
    stage.preview(&chat, "Let me").await;
    stage.deliver(Delivery { kind: DeliveryKind::Notice, ..stage.answer(&chat, "Let me look.") }).await;
    stage.preview(&chat, "Never mind").await;
    stage.deliver(Delivery { kind: DeliveryKind::Retract, ..stage.answer(&chat, "") }).await;
    assert_eq!(chat.texts(), ["Let me look."]);
}

async fn an_edit_whose_outcome_is_unknown_still_leaves_one_answer(kind: Kind) {
    let stage = Stage::start(kind).await;
    let chat = stage.owner();
    stage.preview(&chat, "Almost").await;
    stage.fail(kind.edit, Fault::DropAfter, 1);
    let answer = stage.answer(&chat, "All of it.");
    assert!(matches!(stage.attempt(&answer).await, Receipt::Unknown { .. }));
    stage.deliver(answer).await;
    assert_eq!(chat.texts(), ["All of it."]);
}

async fn a_preview_left_in_a_dark_chat_is_removed_once_the_messenger_is_back(kind: Kind) {
    let stage = Stage::start(kind).await;
    let chat = stage.owner();
    stage.preview(&chat, "Half").await;
    stage.go_dark().await;
    assert_ne!(stage.attempt(&stage.answer(&chat, "Sent elsewhere.")).await, Receipt::Delivered);
    stage.crash_and_restart().await;
    stage.fail(kind.delete, Fault::BadGateway, 1);
    stage.come_back();
    stage.called(kind.delete, 1).await;
    eventually("the preview is gone", async || {
        chat.writes("any poll will do");
        chat.shown().is_empty()
    })
    .await;
}

async fn with_streaming_off_there_is_only_typing(kind: Kind) {
    let stage = Stage::prepare(kind).await;
    stage.configure_account(|account| account.streaming = false).await;
    stage.launch().await;
    let chat = stage.owner();
    stage.stream(&chat, "Hidden").await;
    stage.type_in(&chat).await;
    stage.deliver(stage.answer(&chat, "Whole.")).await;
    assert_eq!((chat.texts(), stage.calls(kind.edit).len()), (vec!["Whole.".into()], 0));
}
