//! What comes from a model, a messenger's API, a mailbox, KeePassXC and a plugin.

use bus::{names::CORE, tools::GetNotes};
use domain::tool::Announcement;
use llmagent_tests::{OWNER, dovecot::Dovecot, eventually, model::Answer};
use serde_json::json;
use tokio::{io::AsyncWriteExt, net::UnixListener};

use super::{capped, commands_say, flood, has, is_unharmed, running, tools_say};

#[tokio::test]
#[ignore = "is slow; run tests/run --full"]
async fn a_models_reply() {
    let address = flood::start().await;
    let stack = running("").await;
    let mut agents = vec![json!({"id": "main"})];
    for kind in ["endless", "events", "bomb", "error"] {
        let provider =
            json!({"baseUrl": format!("http://{address}/{kind}/v1"), "apiKey": "a-key", "api": "openai-completions"});
        agents.push(json!({"id": kind, "model": format!("{kind}/model")}));
        stack.edit_config(json!({"models": {"providers": {kind: provider}}, "agents": {"list": agents}})).await;
    }
    let search = |all: Answer, nth| all.and_call("grep", json!({"pattern": format!("word{nth}")}));
    let calls = |count| (1..count).fold(Answer::call("ls", json!({})), search);
    stack.model.will(calls(256)).will_say("Listed.").will(calls(2000)).will_say("x".repeat(9 << 20));
    let cases = [
        ("llmagent ask --agent endless Hello", 1, "the limit of 64 MiB, or 16 MiB in a line"),
        ("llmagent ask --agent events Hello", 1, "the limit of 64 MiB, or 16 MiB in a line"),
        ("llmagent ask --agent bomb Hello", 1, "the limit of 64 MiB, or 16 MiB in a line"),
        ("llmagent ask --agent error Hello", 1, "HTTP 400"),
        ("llmagent ask --session 1 Hello", 0, "Listed."),
        ("llmagent ask --session 2 Hello", 1, "256"),
        ("llmagent ask --session 3 Hello", 0, "bytes left out"),
    ];
    commands_say(&stack, &cases).await;
    is_unharmed(&stack).await;
}

#[tokio::test]
async fn what_doctor_probes() {
    let address = flood::start().await;
    let stack = capped("").await;
    let socket = stack.path("vault.socket");
    let vault = UnixListener::bind(&socket).unwrap();
    tokio::spawn(async move {
        while let Ok((mut client, _)) = vault.accept().await {
            let mut sent = client.write_all(b"\"").await;
            while sent.is_ok() {
                sent = client.write_all(&[b'x'; 1 << 16]).await;
            }
        }
    });
    let telegram = json!({"apiRoot": format!("http://{address}/endless")});
    stack.edit_config(json!({"channels": {"telegram": telegram}, "keepassxc": {"socket": socket}})).await;
    stack.up().await;

    let report = stack.cli(&["doctor", "--probe"]).await.stdout;
    has("Telegram", &report, "over 32 MiB");
    has("KeePassXC", &report, "larger than 4 MiB");
    is_unharmed(&stack).await;
}

#[tokio::test]
async fn a_letter() {
    let Some(dovecot) = Dovecot::start().await else { return };
    let letter = |lines| format!("Subject: Long\r\n\r\n{}The end.\r\n", format!("{:x<998}\r\n", "").repeat(lines));
    dovecot.receive(letter(2090));
    dovecot.receive(letter(40_000));
    dovecot.receive(format!("Subject: {}\n\nShort.\n", "long ".repeat(1 << 20)));
    dovecot.receive(format!("Subject: Nested\n{}\nInside.\n", "Content-Type: message/rfc822\n\n".repeat(60_000)));
    let stack = running(json!({"plugins": {"mail": {"config": dovecot.config()}}})).await;
    let cases = [
        ("mail_read", json!({"id": 1, "offset": 2_085_000}), "The end."),
        ("mail_read", json!({"id": 2}), "only its first 2 MiB were read"),
        ("mail_read", json!({"id": 3}), "only its first 2 MiB were read"),
        ("mail_read", json!({"id": 4}), "Subject: Nested\nNote: its text is too tangled to be read"),
        ("mail_search", json!({}), "The newest 4 of 4"),
        ("mail_search", json!({"query": "a ".repeat(9000)}), "at most 20 words and 1000 bytes"),
    ];
    tools_say(&stack, cases).await;

    stack.edit_config("plugins: {mail: {config: {caFile: /dev/zero}}}").await;
    let refused = async || stack.service("mail").await["problems"].to_string().contains("over 4 MiB; name the CA's");
    eventually("an endless caFile is refused", refused).await;
    is_unharmed(&stack).await;
}

#[tokio::test]
async fn a_burst_of_mail() {
    let Some(dovecot) = Dovecot::start().await else { return };
    let config = json!({"channels": {"telegram": {}}, "plugins": {"mail": {"config": dovecot.config()}}});
    let stack = running(config).await;
    let checked = async || stack.service("mail").await["lastWork"]["what"] == "checked the mailbox";
    eventually("the mailbox is checked", checked).await;
    stack.stop().await;
    (0..130).for_each(|number| dovecot.receive(format!("Subject: Number {number}\n\n{}\n", "word ".repeat(9000))));
    let _judging = [(); 3].map(|()| stack.model.will_hold(Answer::say("NO_REPLY")));
    stack.up().await;

    stack.telegram.user(OWNER).sees("Letters passed over: 30.").await;
    let letter = stack.model.next_request().await.last_user_text();
    assert!((11 << 10..14 << 10).contains(&letter.len()), "{} bytes", letter.len());
    is_unharmed(&stack).await;
}

#[tokio::test]
async fn what_a_plugin_sends() {
    let stack = running("plugins: {verbose: {command: sleep, args: ['600']}}").await;
    let plugin = stack.bus_as("verbose").await;
    let notes = serde_json::from_value::<Vec<_>>(json!([{"text": "ж".repeat(20_000)}])).unwrap();
    plugin.serve(move |_: GetNotes, _| std::future::ready(Ok(notes.clone()))).await.unwrap();
    let announcement = |instance| Announcement { instance, notes: true, ..Announcement::default() };
    let refusal = plugin.request(CORE, &announcement("x".repeat(9 << 20))).await.unwrap_err();
    has("a message", &refusal.to_string(), "at most 8388608");
    plugin.request(CORE, &announcement("short".into())).await.unwrap();

    let noted = async || {
        stack.ask("Hello").await;
        Some(stack.model.last_request().last_user_text()).filter(|text| text.contains('ж'))
    };
    let message = eventually("its note rides on a message", noted).await;
    has("a note", &message, "bytes left out");
    assert!(message.len() < 5 << 10, "{} bytes", message.len());
    is_unharmed(&stack).await;
}
