//! From the messenger to the core's inbox.

use std::net::TcpListener;

use domain::{
    Secret,
    inbound::{AttachmentKind, PeerKind},
    outbound::Receipt,
};
use llmagent_tests::{
    NATS, Signal, eventually,
    messenger::{ALWAYS, Fault, Upload, Writing},
    process,
};

use super::for_each_messenger;
use crate::channels::stage::{Kind, PNG, Stage};

for_each_messenger! {
    first:
    messages_arrive_in_order_with_their_quotes_forwards_and_edits,
    in_a_group_only_what_is_meant_for_the_bot_counts_as_a_mention,
    a_file_is_downloaded_only_when_the_core_asks_and_a_failure_is_explained,
    a_press_arrives_as_its_command_and_an_owners_takes_the_buttons_off,
    what_is_written_while_the_service_is_dead_arrives_and_a_repeat_keeps_its_id,
    a_private_stack_polls_nothing_and_can_still_probe;
    rest:
    nothing_is_confirmed_that_the_bus_has_not_stored,
    it_starts_in_the_dark_and_rides_out_every_kind_of_failed_poll,
    a_poll_that_is_never_answered_is_abandoned_and_sending_does_not_pass_for_health,
    accounts_follow_the_config_and_a_bad_one_spares_the_others,
    everything_goes_through_a_real_socks5_proxy,
}

async fn messages_arrive_in_order_with_their_quotes_forwards_and_edits(kind: Kind) {
    let stage = Stage::start(kind).await;
    let chat = stage.owner();
    let id = chat.writes("привет 😀");
    chat.edits(id, "привет ещё раз");
    chat.sends(Writing { text: "/approve".into(), forwarded_from: Some(77), ..Writing::default() });

    let first = stage.arrival().await;
    let edit = stage.arrival().await;
    let forward = stage.arrival().await;
    assert_eq!((&*first.text, &*first.account, first.chat.kind), ("привет 😀", "default", PeerKind::Direct));
    assert_eq!([&first.sender, &first.chat.id], [&chat.sender(); 2]);
    assert!(edit.edited && edit.text == "привет ещё раз" && edit.id != first.id && edit.message_id == first.message_id);
    assert!(forward.text.is_empty() && forward.forwards[0].text == "/approve");
    assert_eq!(forward.forwards[0].author.contains("77"), kind.names_authors);

    stage.deliver(stage.notice(&chat, "Meet at ten.")).await;
    chat.replies_to(&chat.next_message().await, "where?");
    assert_eq!(stage.arrival().await.quote.unwrap().text, "Meet at ten.");
}

async fn in_a_group_only_what_is_meant_for_the_bot_counts_as_a_mention(kind: Kind) {
    let stage = Stage::start(kind).await;
    let group = stage.group().member(1003);
    stage.deliver(stage.notice(&group, "Hello all.")).await;
    group.writes("just chatting");
    group.mentions("/status");
    group.replies_to(&group.next_message().await, "hello you");

    for (text, mentioned) in [("just chatting", false), ("/status", true), ("hello you", true)] {
        let message = stage.arrival().await;
        assert_eq!((&*message.text, message.mentioned, message.chat.kind), (text, mentioned, PeerKind::Group));
        assert_eq!((&*message.sender, &*message.sender_name), (&*group.sender(), "User 1003"));
    }
}

async fn a_file_is_downloaded_only_when_the_core_asks_and_a_failure_is_explained(kind: Kind) {
    let stage = Stage::start(kind).await;
    stage.owner().sends_files("что тут?", [Upload::photo(PNG)]);
    stage.owner().sends_files("", [Upload::document("отчёт.pdf", "%PDF")]);
    stage.owner().sends(Writing { voice: true, ..Writing::default() });

    let photo = stage.arrival().await;
    let document = stage.arrival().await.attachments.remove(0);
    assert_eq!((&*photo.text, photo.attachments[0].kind), ("что тут?", AttachmentKind::Photo));
    assert_eq!((&*document.name, &*document.mime, document.size), ("отчёт.pdf", "application/pdf", Some(4)));
    assert_eq!(stage.arrival().await.attachments[0].kind, AttachmentKind::Voice);
    assert!(stage.calls("download").is_empty());

    stage.fail("download", Fault::BadGateway, 1);
    assert_eq!(stage.fetch(&photo.attachments[0]).await.unwrap(), PNG);
    stage.fail("download", Fault::BadGateway, ALWAYS);
    assert_eq!(stage.fetch(&document).await.unwrap_err(), "the file server answered 502 Bad Gateway");
}

async fn a_press_arrives_as_its_command_and_an_owners_takes_the_buttons_off(kind: Kind) {
    let stage = Stage::start(kind).await;
    let group = stage.group();
    stage.deliver(stage.question(&group, "Run **make**?")).await;
    let question = group.next_message().await;
    assert_eq!(question.labels(), ["Да", "Нет"]);

    group.member(1003).presses(&question, "Нет");
    let bystanders = stage.arrival().await;
    assert_eq!(
        (&*bystanders.text, &*bystanders.sender, bystanders.mentioned),
        ("/deny 7", &*group.member(1003).sender(), true)
    );
    stage.called(kind.answer_press, 1).await;

    group.presses(&question, "Да");
    assert_eq!(stage.arrival().await.text, "/approve 7");
    let shown = group.until("the buttons are gone", |shown| shown[0].buttons.is_empty()).await;
    assert!(shown[0].text == "Run make?" && shown[0].has_style("bold", "make"));
    assert_eq!((stage.called(kind.answer_press, 2).await.len(), stage.calls(kind.remove_buttons).len()), (2, 1));
}

async fn what_is_written_while_the_service_is_dead_arrives_and_a_repeat_keeps_its_id(kind: Kind) {
    let stage = Stage::start(kind).await;
    stage.owner().writes("one");
    let first = stage.arrival().await;
    stage.end(Signal::KILL).await;
    stage.owner().writes("two");
    stage.launch().await;

    let mut next = stage.arrival().await;
    while next.text == "one" {
        assert_eq!(next, first);
        next = stage.arrival().await;
    }
    assert!(next.text == "two" && next.id != first.id);
}

async fn nothing_is_confirmed_that_the_bus_has_not_stored(kind: Kind) {
    let stage = Stage::start(kind).await;
    let nats = stage.nats.pid(NATS).await;
    process::signal(nats, Signal::STOP);
    let is_stopped =
        |thread: std::fs::DirEntry| std::fs::read_to_string(thread.path().join("stat")).unwrap().contains(") T ");
    eventually("the bus is frozen", async || {
        std::fs::read_dir(format!("/proc/{nats}/task")).unwrap().flatten().all(is_stopped)
    })
    .await;
    stage.owner().writes("keep me");
    stage.nats.logs("messages wait with the messenger").await;
    stage.end(Signal::KILL).await;
    let polls = stage.calls(kind.poll);
    assert!(polls.last().unwrap().answer.as_ref().unwrap().to_string().contains("keep me"), "it polled on");

    process::signal(nats, Signal::CONT);
    stage.launch().await;
    let again = async || {
        stage.calls(kind.poll)[polls.len()..].iter().any(|poll| format!("{:?}", poll.answer).contains("keep me"))
    };
    eventually("the message is fetched again", again).await;
    assert_eq!(stage.arrival().await.text, "keep me");
}

async fn it_starts_in_the_dark_and_rides_out_every_kind_of_failed_poll(kind: Kind) {
    let stage = Stage::prepare_known(kind).await;
    stage.go_dark().await;
    stage.launch().await;
    assert_eq!(stage.complains("cannot connect").await.last_poll, None);

    [Fault::BadGateway, Fault::Drop].into_iter().for_each(|fault| stage.fail(kind.poll, fault, 1));
    stage.come_back();
    stage.called(kind.poll, 1).await;
    stage.owner().writes("are you there?");
    assert_eq!(stage.arrival().await.text, "are you there?");
    stage.polled().await;
    let log = stage.nats.log();
    assert!(![kind.token, "secret-key", "are you there"].iter().any(|private| log.contains(private)), "{log}");
}

async fn a_poll_that_is_never_answered_is_abandoned_and_sending_does_not_pass_for_health(kind: Kind) {
    let stage = Stage::prepare_known(kind).await;
    // Discord is tried at the session's address, and then at the usual one.
    stage.fail(kind.poll, Fault::Stall, 1 + usize::from(kind.name == "discord"));
    stage.launch().await;
    stage.called(kind.poll, 1).await;
    stage.owner().writes("hello?");
    stage.deliver(stage.notice(&stage.owner(), "Sending works.")).await;
    let stalled = &stage.accounts(false).await[0];
    assert!(stalled.last_poll.is_none() || stage.calls(kind.poll).len() > 1, "{stalled:?}");

    assert_eq!(stage.arrival().await.text, "hello?");
    stage.nats.logs("no answer came in time").await;
}

async fn accounts_follow_the_config_and_a_bad_one_spares_the_others(kind: Kind) {
    const SECOND: &str = "7000002:AASecondToken";
    let stage = Stage::start(kind).await;
    let chats = [
        stage.nats.telegram.bot(SECOND).user(1003),
        stage.nats.vk.community(456, SECOND).user(1003),
        stage.nats.discord.user_of(SECOND, 1003),
        stage.nats.slack.user_of(SECOND, 1003),
    ];
    let accounts = [("family", SECOND, 456), ("twin", kind.token, 123), ("wrong", "7000003:AAWrong", 789)];
    let accounts = accounts.map(|(name, token, community)| (name.to_owned(), stage.account(token, community)));
    stage.configure(|config| config.accounts.extend(accounts)).await;
    stage.configure(|config| drop(config.disabled.insert("work".into(), "WORK_TOKEN is not set".into()))).await;

    assert_eq!(stage.complains("same bot as the account default").await.account, "twin");
    assert_eq!(stage.complains("and set").await.account, "wrong");
    assert_eq!(stage.complains("WORK_TOKEN").await.account, "work");
    eventually("family polls", async || stage.accounts(false).await[1].last_poll).await;
    chats.iter().for_each(|chat| _ = chat.writes("to the second"));
    assert_eq!(stage.arrival().await.account, "family");

    stage.configure(|config| config.accounts.retain(|name, _| name == "twin")).await;
    eventually("only twin and work are left", async || stage.accounts(false).await.len() == 2).await;
    stage.owner().writes("to the first");
    assert_eq!(stage.arrival().await.account, "twin");
    assert_eq!(stage.accounts(false).await[0].problem, None);
    let receipt = stage.attempt(&stage.notice(&stage.owner(), "lost?")).await;
    assert!(matches!(receipt, Receipt::Unreachable { reason } if reason.contains("not in the config")));
}

async fn everything_goes_through_a_real_socks5_proxy(kind: Kind) {
    let stage = Stage::prepare(kind).await;
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
    let socks = || {
        let mut command = stage.nats.program("microsocks");
        stage.nats.background(command.args(["-i", "127.0.0.1", "-p", &port, "-u", "me", "-P", "socks-password"]))
    };
    let proxy = socks();
    stage
        .configure_account(|account| {
            account.proxy = Some(Secret::new(format!("socks5h://me:socks-password@127.0.0.1:{port}")))
        })
        .await;
    stage.launch().await;
    stage.polled().await;

    let chat = stage.owner();
    chat.sends_files("look", [Upload::photo(PNG)]);
    let photo = stage.arrival().await.attachments.remove(0);
    assert_eq!(stage.fetch(&photo).await.unwrap(), PNG);
    let reply = async || stage.with_files(stage.notice(&chat, "Here."), &[("a.txt", "text/plain", b"abc")]).await;
    stage.deliver(reply().await).await;
    assert_eq!(
        (chat.next_reply().await, chat.next_message().await.files),
        ("Here.".into(), vec![Upload::document("a.txt", "abc")])
    );

    // The messenger itself is still within reach, and nothing may go round the proxy.
    proxy.end(Signal::KILL).await;
    stage.complains("cannot connect").await;
    let calls = stage.all_calls().len();
    let second = reply().await;
    assert!(matches!(stage.attempt(&second).await, Receipt::Unreachable { .. }));
    assert!(stage.fetch(&photo).await.is_err());
    assert_eq!(stage.all_calls().len(), calls);

    let _proxy = socks();
    stage.insist(&second).await;
    assert!(!stage.nats.log().contains("socks-password"));
}

async fn a_private_stack_polls_nothing_and_can_still_probe(kind: Kind) {
    let stage = Stage::prepare(kind).await;
    stage.nats.set_env("LLMAGENT_PRIVATE", "1");
    stage.launch().await;
    let status = stage.accounts(true).await.remove(0);
    assert!(!status.polling && status.checks.len() >= 2 && status.checks.iter().all(|check| check.ok), "{status:?}");
    assert!([kind.poll, "setMyCommands", "bulk_set_application_commands"].iter().all(|it| stage.calls(it).is_empty()));
}
