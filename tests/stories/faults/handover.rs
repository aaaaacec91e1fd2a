//! The bus is no store: a sender keeps its item until the journal has it.

use async_nats::jetstream::{self, object_store, stream};
use bus::{join::Join, names::CORE};
use domain::{
    inbound::{Arrival, Attachment, Inbound, Peer, PeerKind},
    tool::File,
};
use futures::{StreamExt, TryStreamExt};
use llmagent_tests::{NATS, Nats, OWNER, Signal, Stack, VK_OWNER, eventually, process, soon};

#[tokio::test]
async fn what_the_core_has_not_journalled_survives_the_loss_of_everything_on_the_bus() {
    let stack = Stack::start("channels: {telegram: {}, vk: {}}").await;
    let (telegram, vk) = (stack.telegram.user(OWNER), stack.vk.user(VK_OWNER));
    stack.cli(&["cron", "add", "--name", "oven", "--at", "2s", "--text", "THE OVEN", "--to", "vk:2002"]).await.ok();
    process::signal(stack.pid(CORE).await, Signal::STOP);
    telegram.writes("by Telegram");
    vk.writes("by VK");
    for channel in ["telegram", "vk"] {
        let waits = async || stack.service(channel).await["problems"].to_string().contains("wait with the messenger");
        eventually("the channel holds its message", waits).await;
    }
    assert_eq!(stack.telegram.bot(llmagent_tests::telegram::TOKEN).unconfirmed(), 1);
    stack.crash().await;
    eventually("every process has ended", async || stack.processes().is_empty()).await;
    std::fs::remove_dir_all(stack.path("state/nats-server/jetstream")).unwrap();

    stack.up().await;
    vk.sees("THE OVEN").await;
    stack.model.request_where(|request| request.contains("by Telegram") && request.contains("by VK")).await;
}

#[tokio::test]
async fn a_reminder_fails_over_while_its_channel_hangs_and_is_not_waited_for() {
    let stack = Stack::start("{channels: {telegram: {}, vk: {}}, delivery: {failoverAfter: 1s}}").await;
    let vk = stack.vk.user(VK_OWNER);
    stack.telegram.user(OWNER).asks("I am here").await;
    let frozen = stack.pid("telegram").await;
    process::signal(frozen, Signal::STOP);
    for text in ["FIRST", "SECOND"] {
        stack.cli(&["cron", "add", "--name", text, "--at", "1s", "--text", text]).await.ok();
    }
    vk.sees("SECOND").await;
    vk.sees("FIRST").await;
    assert!(process::is_alive(frozen), "it did not wait for the watchdog");
}

async fn nats_client(stack: &Stack) -> async_nats::Client {
    let join = Join::read(&stack.path("state/cli/join.json")).unwrap();
    let options = async_nats::ConnectOptions::with_user_and_password(join.name, join.password.expose().into());
    options.connect(join.url).await.unwrap()
}

#[tokio::test]
async fn what_format_1_left_in_jetstream_is_taken_over_in_order() {
    let stack = Nats::with("channels: {telegram: {}}").await;
    let jetstream = jetstream::new(nats_client(&stack).await);
    let retention = stream::RetentionPolicy::WorkQueue;
    let inbox =
        stream::Config { name: "INBOX".into(), subjects: vec!["inbox.>".into()], retention, ..Default::default() };
    let mut inbox = jetstream.create_stream(inbox).await.unwrap();
    let bucket = object_store::Config { bucket: "files".into(), ..Default::default() };
    let bucket = jetstream.create_object_store(bucket).await.unwrap();
    bucket.put("0f3a", &mut "Место 14".as_bytes()).await.unwrap();

    let stored = Some(File { object: "0f3a".into(), name: "ticket.txt".into(), mime: "text/plain".into(), size: 13 });
    let ticket = Attachment { name: "ticket.txt".into(), stored, ..Attachment::default() };
    let owner = OWNER.to_string();
    for (source, peer, text) in
        [("cli", "local", "with a file"), ("telegram", &owner, "one"), ("telegram", &owner, "two")]
    {
        let message = Inbound {
            id: text.into(),
            account: "default".into(),
            chat: Peer { kind: PeerKind::Direct, id: peer.into() },
            sender: peer.into(),
            text: text.into(),
            attachments: Vec::from_iter((source == "cli").then(|| ticket.clone())),
            ..Inbound::default()
        };
        let before = inbox.info().await.unwrap().state.messages;
        let sender = stack.bus_as(source).await;
        sender.publish(CORE, &Arrival::Message(Box::new(message))).await.unwrap();
        eventually("it is in the stream", async || inbox.info().await.unwrap().state.messages > before).await;
    }

    let _core = stack.spawn(CORE);
    let request = stack.model.request_where(|request| request.contains("two")).await;
    let texts = request.user_texts().join("\n");
    assert!(texts.contains("Место 14") && texts.find("\none").unwrap() < texts.find("\ntwo").unwrap(), "{texts}");
    let is_empty = async || jetstream.stream_names().try_collect::<Vec<_>>().await.unwrap().is_empty();
    eventually("the streams are gone", is_empty).await;
    assert_eq!(stack.service(NATS).await["restarts"], 0);
}

#[tokio::test]
async fn a_plugin_is_answered_as_jetstream_did_and_never_repeats_what_cannot_be_read() {
    let stack = Stack::start("").await;
    let nats = nats_client(&stack).await;
    let mut answers = nats.subscribe("_INBOX_cli.test").await.unwrap();
    nats.publish_with_reply("inbox.cli.wake", "_INBOX_cli.test", "{}".into()).await.unwrap();
    let answer: serde_json::Value =
        serde_json::from_slice(&soon("it is answered", answers.next()).await.unwrap().payload).unwrap();
    assert!(answer["stream"] == "INBOX" && answer["seq"].is_u64() && answer["error"].is_null(), "{answer}");
    assert!(answer["discarded"].as_str().unwrap().contains("Llmagent-Sender"), "{answer}");
}
