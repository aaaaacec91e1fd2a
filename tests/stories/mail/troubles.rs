//! Servers that withhold a letter, are busy, or cannot search.

use llmagent_tests::{OWNER, Stack, dovecot::Dovecot, eventually};
use serde_json::json;

use super::{NEWSLETTER, call, has_checked, has_problem, personal, python_server, watching};

async fn a_damaged_letter_holds_up_no_other(setting: &str) {
    let Some(dovecot) = Dovecot::with(setting).await else { return };
    let stack = watching(&dovecot, json!({})).await;
    has_checked(&stack).await;
    dovecot.receive_unreadable(personal("lost"));
    dovecot.receive(personal("after"));
    assert_eq!(stack.telegram.user(OWNER).next_reply().await, "Mail: Personal after");
    has_problem(&stack, "the server does not give letter 1").await;
    let found = call(&stack, "mail_search", json!({})).await;
    assert!(found.contains("Personal after") && found.contains("1 | the server does not give"), "{found}");
}

#[tokio::test]
async fn a_letter_that_the_server_refuses_is_named_and_holds_up_no_other() {
    a_damaged_letter_holds_up_no_other("imap_fetch_failure = no-after").await;
}

#[tokio::test]
async fn a_letter_on_which_the_server_hangs_up_holds_up_no_other() {
    a_damaged_letter_holds_up_no_other("imap_fetch_failure = disconnect-immediately").await;
}

#[tokio::test]
async fn a_server_with_too_many_connections_is_called_busy_and_no_password_is_blamed() {
    let Some(dovecot) = Dovecot::with("mail_max_userip_connections = 1").await else { return };
    let other_client = watching(&dovecot, json!({})).await;
    has_checked(&other_client).await;
    let stack = watching(&dovecot, json!({})).await;
    has_problem(&stack, "is busy").await;
    has_problem(&stack, "Maximum number of connections").await;
    other_client.stop().await;
    has_checked(&stack).await;
    assert_eq!(stack.telegram.user(OWNER).texts(), [""; 0]);
}

#[tokio::test]
async fn where_the_server_cannot_search_the_newest_letters_are_looked_through() {
    let Some(dovecot) = Dovecot::start().await else { return };
    dovecot.receive(NEWSLETTER);
    dovecot.receive("From: org@example.org\nSubject: =?koi8-r?B?6MHLwdTPzg==?=\n\nBring a laptop.\n");
    let stack = Stack::prepare("").await;
    let mut config = dovecot.config();
    let (ports, _relay) = python_server(&stack, &dovecot, "no_search", &config["port"].to_string()).await;
    (config["port"], config["notify"]) = (ports[0].into(), false.into());
    stack.edit_config(json!({"plugins": {"mail": {"config": config}}})).await;
    stack.up().await;
    for query in [json!({"query": "хакатон"}), json!({"query": "LAPTOP хакатон"}), json!({"from": "org@"})]
    {
        let found = call(&stack, "mail_search", query).await;
        assert!(
            found.contains("1 of 1") && found.contains("Хакатон") && found.contains("refused to search"),
            "{found}"
        );
    }
}

#[tokio::test]
async fn each_account_is_watched_and_searched_and_one_that_fails_is_named_in_the_owners_language() {
    let (Some(home), Some(work)) = tokio::join!(Dovecot::start(), Dovecot::start()) else { return };
    let mut elsewhere = work.config();
    elsewhere["host"] = "localhost".into();
    let stack = watching(&home, json!({"accounts": {"work": elsewhere}})).await;
    let chat = stack.telegram.user(OWNER);
    let watches =
        async || ["cursor", "cursor-work"].iter().all(|it| stack.path(format!("state/mail/{it}.json")).exists());
    eventually("both are watched", watches).await;
    home.receive(personal("at home"));
    assert_eq!(chat.next_reply().await, "Mail: Personal at home");
    work.receive(personal("at work"));
    assert_eq!(chat.next_reply().await, "Mail: Personal at work");
    assert!(stack.model.last_request().contains("Account: work"));

    let broken = json!({"accounts": {"lists": {"mailbox": "Missing"}}});
    stack
        .edit_config(json!({"addressbook": {"me": {"language": "ru"}}, "plugins": {"mail": {"config": broken}}}))
        .await;
    let alert = chat.next_reply().await;
    assert!(alert.starts_with("lists: Не могу следить за почтой: сервер не открывает папку Missing"), "{alert}");
    let found = call(&stack, "mail_search", json!({"query": "personal"})).await;
    assert!(["at home", "at work", "Account lists. Not searched"].iter().all(|it| found.contains(it)), "{found}");
    assert!(call(&stack, "mail_read", json!({"id": 1})).await.contains("one of: default, lists, work"));
    assert!(call(&stack, "mail_read", json!({"id": 1, "account": "work"})).await.contains("at work"));
}
