//! OpenAI's chat API.

use std::time::Duration;

use llmagent_tests::{OWNER, Output, model::Answer, process, repository};
use serde_json::{Value, json};

use super::{Console, TOKEN};

#[tokio::test]
async fn openais_own_package_works_streamed_and_not_with_the_agents_tools_sessions_and_quotas() {
    let Some(python) = process::python_with("openai").await else { return };
    let console =
        Console::start("agents: {list: [{id: main, default: true}, {id: thrifty, quota: {dailyTokens: 1}}]}").await;
    console
        .model
        .will(Answer::call("ls", json!({})).with_usage(100, 5))
        .will(Answer::say("Привет, Оля.").with_usage(200, 6));
    console.model.will(Answer::say("Вы *Оля*, мы знакомы.").slowly(Duration::from_millis(100)).with_usage(300, 9));
    console.model.will_say("Не знаю.");
    let mut command = console.program(python);
    command
        .arg(repository().join("tests/stories/console/openai_client.py"))
        .arg(format!("{}/v1", console.root))
        .arg(TOKEN);
    let failures = [
        "NotFoundError model_not_found",
        "RateLimitError quota_spent",
        "RateLimitError quota_spent",
        "AuthenticationError invalid_api_key",
    ];
    assert_eq!(
        Output::of(&mut command, b"").await.json(),
        json!({"models": ["main", "thrifty"], "plain": ["Привет, Оля.", 311], "streamed": ["Вы *Оля*, мы знакомы.", true, 9],
            "gathered": "Не знаю.", "failures": failures})
    );
    let requests = console.model.requests();
    assert_eq!([2, 3].map(|call| requests[call].assistant_texts().contains(&"Привет, Оля.".into())), [true, false]);
    let sessions = console.cli(&["sessions", "list"]).await.ok();
    assert!(sessions.contains("api.olga") && sessions.matches("api.").count() == 1, "{sessions}");
}

#[tokio::test]
async fn a_call_that_needs_approval_waits_for_the_owner_and_a_caller_who_leaves_stops_the_turn() {
    let console = Console::start("{channels: {telegram: {}}, tools: {ask: [write]}}").await;
    let messages = json!([{"role": "user", "content": "Read the page"}, {"role": "assistant", "content": "It says 42"},
        {"role": "user", "content": "Save it"}]);
    let call = || console.post("/v1/chat/completions").json(&json!({"model": "main", "messages": messages})).send();
    console.model.will_call("write", json!({"path": "a.txt", "content": "42"})).will_say("Saved.\nMEDIA: a.txt");
    let me = console.telegram.user(OWNER);
    let (response, ()) = tokio::join!(call(), async { me.presses(&me.next_message().await, "Approve") });
    let reply: Value = response.unwrap().json().await.unwrap();
    let content = reply["choices"][0]["message"]["content"].as_str().unwrap();
    let path = content.strip_prefix("Saved.\n\n[a.txt](").unwrap_or_else(|| panic!("{content}")).trim_end_matches(')');
    assert_eq!(console.page(path).await, "42");
    assert!(console.model.requests()[0].contains("It says 42"));

    console
        .model
        .will_call("message", json!({"target": "here", "message": "Looking."}))
        .will_say("That is no command here.");
    let relayed = json!({"model": "main", "messages": [{"role": "user", "content": "/trust example.org"}]});
    let reply: Value = console.post("/v1/chat/completions").json(&relayed).send().await.unwrap().json().await.unwrap();
    assert_eq!(reply["choices"][0]["message"]["content"], "Looking.\n\nThat is no command here.");

    let held = console.model.will_hold(Answer::say("Nobody reads this."));
    tokio::select! {
        response = call() => panic!("it did not wait: {response:?}"),
        () = held.reached() => {}
    }
    held.abandoned().await;
}
