//! From a delivery to the chat, and its receipt.

use domain::outbound::{Delivery, Receipt};
use llmagent_tests::{
    Signal, eventually,
    messenger::{ALWAYS, Fault, Upload},
};

use super::for_each_messenger;
use crate::channels::stage::{Kind, PNG, Stage};

for_each_messenger! {
    first:
    a_short_answer_costs_one_call_and_shows_styles_in_place_of_marks,
    a_long_answer_comes_in_ordered_parts_with_its_buttons_under_the_last,
    files_follow_the_text_and_one_that_cannot_go_is_named;
    rest:
    a_repeated_request_sends_only_what_is_missing_even_after_a_crash,
    a_request_that_is_repeated_in_flight_joins_the_first,
    each_failure_gets_the_receipt_that_tells_the_core_what_to_do,
    a_stalled_chat_holds_up_none_of_fifty_others,
    a_file_that_fails_every_time_gives_way_to_a_line,
    a_stop_lets_the_delivery_in_hand_finish,
}

/// Numbered words that need so many messages.
fn words_for(kind: Kind, parts: usize) -> String {
    (0..(parts * kind.units - kind.units / 2) / 10)
        .map(|number| format!("слово{number:04}"))
        .collect::<Vec<_>>()
        .join(" ")
}

async fn a_short_answer_costs_one_call_and_shows_styles_in_place_of_marks(kind: Kind) {
    let stage = Stage::start(kind).await;
    let chat = stage.owner();
    let asked = chat.writes("who?");
    let text = "😀 **From:** Ann <ann@example.com>, 2 < 3 & so on, *see* [this](https://example.org/a_b)";
    stage.deliver(Delivery { reply_to: stage.arrival().await.message_id, ..stage.answer(&chat, text) }).await;

    let shown = chat.next_message().await;
    assert_eq!(
        (&*shown.text, shown.reply_to),
        ("😀 From: Ann <ann@example.com>, 2 < 3 & so on, see this", kind.quotes.then_some(asked))
    );
    assert!(shown.has_style("bold", "From:") && shown.has_style("italic", "see"));
    assert!(shown.has_style(kind.link, "https://example.org/a_b"));
    let background = [kind.background, &[kind.poll]].concat();
    let calls: Vec<_> =
        stage.all_calls().into_iter().map(|call| call.method).filter(|m| !background.contains(&&**m)).collect();
    assert_eq!(calls, [kind.send]);

    stage.deliver(Delivery { reply_to: Some("999".into()), ..stage.notice(&chat, "The question is gone.") }).await;
    assert_eq!(chat.next_reply().await, "The question is gone.");
}

async fn a_long_answer_comes_in_ordered_parts_with_its_buttons_under_the_last(kind: Kind) {
    let stage = Stage::start(kind).await;
    let chat = stage.owner();
    let text = words_for(kind, 3);
    stage.deliver(stage.question(&chat, &text)).await;
    assert_eq!(chat.texts().join(" "), text);
    assert_eq!(chat.shown().iter().map(|part| part.buttons.len()).collect::<Vec<_>>(), [0, 0, 2]);
}

async fn a_repeated_request_sends_only_what_is_missing_even_after_a_crash(kind: Kind) {
    let stage = Stage::start(kind).await;
    let chat = stage.owner();
    let text = words_for(kind, 3);
    let delivery = stage.with_files(stage.notice(&chat, &text), &[("a.txt", "text/plain", b"abc")]).await;
    ["sendDocument", "upload"].into_iter().for_each(|method| stage.fail(method, Fault::BadGateway, 1));
    assert_ne!(stage.attempt(&delivery).await, Receipt::Delivered);
    assert_eq!(chat.shown().len(), 3);

    stage.crash_and_restart().await;
    stage.deliver(delivery.clone()).await;
    stage.crash_and_restart().await;
    let calls = stage.calls(kind.send).len();
    stage.deliver(delivery).await;
    assert_eq!(chat.texts().join(" ").trim_end(), text);
    assert_eq!((chat.shown().len(), stage.calls(kind.send).len()), (4, calls));
}

async fn a_request_that_is_repeated_in_flight_joins_the_first(kind: Kind) {
    let stage = Stage::start(kind).await;
    let delivery = stage.notice(&stage.owner(), &words_for(kind, 3));
    tokio::join!(stage.deliver(delivery.clone()), stage.deliver(delivery.clone()), stage.deliver(delivery));
    assert_eq!(stage.calls(kind.send).len(), 3);
}

async fn each_failure_gets_the_receipt_that_tells_the_core_what_to_do(kind: Kind) {
    let stage = Stage::start(kind).await;
    let chat = stage.owner();
    let delivery = stage.notice(&chat, "Once.");
    stage.go_dark().await;
    stage.complains("cannot connect").await;
    assert!(matches!(stage.attempt(&delivery).await, Receipt::Unreachable { .. }));
    stage.come_back();
    for fault in [Fault::Drop, Fault::BadGateway] {
        stage.fail(kind.send, fault, 1);
        let receipt = stage.attempt(&delivery).await;
        assert!(matches!(&receipt, Receipt::Unknown { reason } if !reason.contains(kind.token)), "{receipt:?}");
    }
    stage.fail(kind.send, Fault::Flood(1), 1);
    assert_eq!(stage.attempt(&delivery).await, Receipt::RetryAfter { seconds: 1 });
    stage.deliver(delivery).await;
    let sends = stage.calls(kind.send);
    assert!((sends[3].at - sends[2].at).as_secs() >= 1, "the pause was not kept");
    assert_eq!(chat.texts(), ["Once."]);

    chat.blocks_the_bot();
    assert!(matches!(stage.attempt(&stage.notice(&chat, "Blocked.")).await, Receipt::Refused { .. }));
}

async fn a_stalled_chat_holds_up_none_of_fifty_others(kind: Kind) {
    let stage = Stage::start(kind).await;
    stage.fail(kind.send, Fault::Stall, 1);
    let others = async {
        stage.called(kind.send, 1).await;
        futures::future::join_all((1..=50).map(|id| stage.deliver(stage.notice(&stage.user(id), "Yours.")))).await;
    };
    let stalled = stage.notice(&stage.owner(), "Stuck.");
    tokio::select! {
        receipt = stage.attempt(&stalled) => panic!("the others waited for {receipt:?}"),
        () = others => assert_eq!(stage.everything_sent().len(), 50),
    }
}

async fn files_follow_the_text_and_one_that_cannot_go_is_named(kind: Kind) {
    let stage = Stage::prepare(kind).await;
    stage.configure(|config| config.language = "ru".parse().unwrap()).await;
    stage.launch().await;
    let chat = stage.owner();
    let unsendable = vec![b'a'; kind.unsendable];
    let files: [(_, _, &[u8]); 4] = [
        ("shot.png", "image/png", PNG),
        ("отчёт за год.txt", "text/plain", b"text"),
        ("broken.png", "image/png", b"no picture"),
        ("odd.txt", "text/plain", &unsendable),
    ];
    let receipt = stage.attempt(&stage.with_files(stage.notice(&chat, "Вот."), &files).await).await;
    assert!(matches!(receipt, Receipt::FileLeftOut { .. }), "{receipt:?}");

    let shown = chat.shown();
    assert!(shown[0].text == "Вот." && shown[1].files[0].photo && shown[1].files[0].bytes == PNG);
    assert_eq!(shown[2].files, [Upload::document("отчёт за год.txt", "text")]);
    assert_eq!(shown[3].files, [Upload::document("broken.png", "no picture")]);
    assert!(shown[4].text.starts_with("Не удалось отправить файл odd.txt"), "{}", shown[4].text);
}

async fn a_file_that_fails_every_time_gives_way_to_a_line(kind: Kind) {
    let stage = Stage::start(kind).await;
    let chat = stage.owner();
    ["sendDocument", "upload"].into_iter().for_each(|method| stage.fail(method, Fault::BadGateway, ALWAYS));
    let delivery = stage.with_files(stage.notice(&chat, "Here."), &[("a_*b*.txt", "text/plain", b"abc")]).await;
    let left_out = async || matches!(stage.attempt(&delivery).await, Receipt::FileLeftOut { .. });
    eventually("the file is given up on", left_out).await;
    assert!(matches!(&chat.texts()[..], [_, line] if line.starts_with("Could not send the file a_*b*.txt")));
}

async fn a_stop_lets_the_delivery_in_hand_finish(kind: Kind) {
    let stage = Stage::start(kind).await;
    let chat = stage.owner();
    let text = words_for(kind, 4);
    let stop = async {
        stage.called(kind.send, 1).await;
        assert_eq!(stage.end(Signal::TERM).await, Some(0));
    };
    tokio::join!(stage.deliver(stage.notice(&chat, &text)), stop);
    assert_eq!(chat.texts().join(" "), text);
}
