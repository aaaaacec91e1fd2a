//! Rows of the journal that cannot be read.

use llmagent_tests::{Output, Stack, process};

#[tokio::test]
async fn a_damaged_message_and_turn_are_reported_and_the_conversation_goes_on() {
    let stack = Stack::start("").await;
    stack.ask("FIRST words").await;
    stack.ask("SECOND words").await;
    stack.stop().await;
    let damage = "UPDATE entries SET json = '{\"seq' WHERE seq = 3; UPDATE turns SET json = 'x', unfinished = 1";
    let mut sqlite = process::command("sqlite3");
    Output::of(sqlite.arg(stack.path("state/agent-core/journal.sqlite")).arg(damage), b"").await.ok();

    stack.up().await;
    stack.model.will_say("THIRD answer");
    assert_eq!(stack.ask("THIRD words").await, "THIRD answer");
    let request = stack.model.last_request();
    assert!(["FIRST words", "SECOND words", "cannot be read"].iter().all(|words| request.contains(words)));
    let problems = stack.service("agent-core").await["problems"].to_string();
    assert!(problems.contains("a stored message") && problems.contains("a stored turn"), "{problems}");
    stack.restart().await;
    assert!(stack.cli(&["sessions", "show"]).await.ok().contains("THIRD answer"));
}
