use llmagent_tests::telegram::{Chat, Shown};

use super::*;

const ASKING: &str = "channels: {telegram: {accounts: {default: {allowFrom: [1001, 1003]}}}}\n\
    tools: {ask: [write], exec: {onMiss: ask}}\n\
    agents: {list: [{id: main, tools: {allow: [exec, write]}}]}";

async fn start() -> (Stack, Chat) {
    let stack = Stack::start(ASKING).await;
    repeat_results(&stack);
    let chat = stack.telegram.user(OWNER);
    (stack, chat)
}

/// The next message in the owner's chat that has buttons.
async fn question(owner: &Chat) -> Shown {
    loop {
        let message = owner.next_message().await;
        if !message.buttons.is_empty() {
            return message;
        }
    }
}

fn append(stack: &Stack, word: &str) {
    stack.model.will_call("exec", json!({"command": format!("sh -c 'echo {word} >> log; echo {word}'")}));
}

fn approve_command(question: &Shown) -> &str {
    &question.buttons[0].1
}

#[tokio::test]
async fn a_button_approves_exactly_one_call() {
    let (stack, chat) = start().await;
    append(&stack, "one");
    chat.writes("Log it.");
    let first = question(&chat).await;
    has(&first.text, "sh -c 'echo one >> log; echo one'");
    assert!(!stack.path("workspace/log").exists());
    chat.presses(&first, "Approve");
    chat.sees("result: one").await;

    append(&stack, "one");
    chat.writes("Again.");
    let second = question(&chat).await;
    chat.writes(approve_command(&first));
    chat.sees("answered already").await;
    chat.presses(&second, "Deny");
    chat.sees("the owner denied it").await;
    assert_eq!(stack.read("workspace/log"), "one\n");
}

#[tokio::test]
async fn a_listed_tool_waits_for_approve_and_shows_its_arguments_as_text() {
    let (stack, chat) = start().await;
    let content = "``` <b>жирный</b> [a](b)";
    stack.model.will_call("write", json!({"path": "a.md", "content": content}));
    chat.writes("Save it.");
    has(&question(&chat).await.text, content);
    chat.writes("/approve");
    chat.sees("result: Wrote").await;
    assert_eq!(stack.read("workspace/a.md"), content);
}

#[tokio::test]
async fn a_question_survives_a_crash_and_is_answered_from_the_terminal() {
    let (stack, chat) = start().await;
    append(&stack, "once");
    chat.writes("Log it.");
    let asked = question(&chat).await;
    stack.crash().await;
    stack.up().await;
    has(&stack.ask(approve_command(&asked)).await, "Approved");
    chat.sees("result: once").await;
    assert_eq!(stack.read("workspace/log"), "once\n");
}

#[tokio::test]
async fn a_question_asked_in_the_terminal_is_answered_there() {
    let (stack, _) = start().await;
    append(&stack, "typed");
    let approve =
        eventually("the approval is taken", async || stack.cli(&["ask", "/approve"]).await.stdout.contains("Approved"));
    let (asked, ()) = tokio::join!(stack.cli(&["ask", "Log it."]), approve);
    assert_eq!(asked.ok(), "result: typed");
    has(&asked.stderr, "echo typed >> log");
}
