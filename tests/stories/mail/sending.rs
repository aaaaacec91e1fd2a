//! `mail_send`, with a real SMTP server.

use llmagent_tests::{
    OWNER, Running, Stack,
    dovecot::{Dovecot, PASSWORD},
    eventually,
};
use serde_json::{Value, json};

use super::{call, python_server};

/// A running stack that can send, and its server.
async fn sending(dovecot: &Dovecot, starttls: bool) -> (Stack, Running) {
    let stack = Stack::prepare("channels: {telegram: {}}").await;
    let (ports, server) = python_server(&stack, dovecot, "smtp", PASSWORD).await;
    let mut config = dovecot.config();
    let port = ports[usize::from(starttls)];
    config["notify"] = false.into();
    config["smtp"] = json!({"host": "127.0.0.1", "port": port, "starttls": starttls, "from": "Me <me@example.org>"});
    stack.edit_config(json!({"plugins": {"mail": {"config": config}}})).await;
    stack.up().await;
    (stack, server)
}

fn taken(stack: &Stack, number: usize) -> Option<Value> {
    serde_json::from_slice(&std::fs::read(stack.path(format!("smtp/{number}.json"))).ok()?).ok()
}

/// Returns the question that the owner answered with `button`.
async fn propose(stack: &Stack, letter: Value, button: &str) -> String {
    let chat = stack.telegram.user(OWNER);
    stack.model.will_call("mail_send", letter).will_say("Over.");
    chat.writes("Write to them");
    let question = loop {
        let message = chat.next_message().await;
        if message.text.contains("asks to use") {
            break message;
        }
    };
    chat.presses(&question, button);
    question.text
}

async fn result(stack: &Stack) -> String {
    let chat = stack.telegram.user(OWNER);
    while chat.next_reply().await != "Over." {}
    stack.model.last_request().last_tool_result()
}

#[tokio::test]
async fn a_reply_is_shown_whole_and_then_sent_in_its_thread_with_its_files() {
    let Some(dovecot) = Dovecot::start().await else { return };
    dovecot.receive("From: anna@example.org\nSubject: Отчёт\nMessage-ID: <2@a>\nReferences: <1@a>\n\nSend it.\n");
    let (stack, _server) = sending(&dovecot, true).await;
    stack.write("workspace/итоги.csv", "a;1\nb;2\n");
    stack.write("workspace/notes.txt", "Notes");
    let body = "Вот он.\n.\nBcc: spy@example.com";
    let files = ["итоги.csv", "notes.txt"];
    let reply =
        json!({"to": "Анна <anna@example.org>", "subject": "x", "body": body, "replyTo": 1, "attachments": files});

    let question = propose(&stack, reply.clone(), "Deny").await;
    for shown in ["From: Me <me@example.org>", "<anna@example.org>", "Subject: Re: Отчёт", "итоги.csv (8 B)", body]
    {
        assert!(question.contains(shown), "no {shown:?} in {question}");
    }
    assert!(result(&stack).await.contains("denied") && taken(&stack, 1).is_none());

    propose(&stack, reply, "Approve").await;
    assert!(result(&stack).await.starts_with("Sent to "));
    let letter = taken(&stack, 1).unwrap();
    assert_eq!(letter["recipients"], json!(["anna@example.org"]));
    assert_eq!(letter["body"].as_str().unwrap().replace('\r', "").trim_end(), body);
    assert_eq!(letter["files"], json!({"итоги.csv": "a;1\nb;2\n", "notes.txt": "Notes"}));
    let headers = ["Subject", "In-Reply-To", "References", "Bcc"].map(|name| letter["headers"][name].as_str());
    assert_eq!(headers, [Some("Re: Отчёт"), Some("<2@a>"), Some("<1@a> <2@a>"), None]);

    propose(&stack, json!({"to": "anna@example.org, nobody@example.org", "subject": "Hi", "body": "Hi"}), "Approve")
        .await;
    let refusal = result(&stack).await;
    assert!(refusal.starts_with("Not sent") && refusal.contains("No such user"), "{refusal}");
    let forged = json!({"to": "anna@example.org", "subject": "Hi\r\nBcc: spy@example.com", "body": "Hi"});
    assert!(call(&stack, "mail_send", forged).await.contains("one line"));
    assert!(taken(&stack, 2).is_none() && !stack.log().contains("Вот он") && !stack.log().contains(PASSWORD));

    stack.edit_config("plugins: {mail: {config: {smtp: {password: mistaken}}}}").await;
    assert!(stack.cli(&["doctor", "--probe"]).await.stdout.contains("smtp: 127.0.0.1 refused the login"));
}

#[tokio::test]
async fn a_crash_while_the_server_has_the_letter_never_sends_it_again() {
    let Some(dovecot) = Dovecot::start().await else { return };
    let (stack, _server) = sending(&dovecot, false).await;
    for (number, victim) in [(1, "mail"), (2, "agent-core")] {
        propose(&stack, json!({"to": "slow@example.org", "subject": victim, "body": "Once"}), "Approve").await;
        let letter = eventually("the server has it", async || taken(&stack, number)).await;
        assert_eq!(letter["headers"]["Subject"], victim);
        stack.kill(victim).await;
        assert!(result(&stack).await.contains("outcome is unknown"));
        stack.ready(victim).await;
    }
    assert!(taken(&stack, 3).is_none());
}
