use super::*;

/// Saves the file as an editor does, and tells the core nothing.
fn append_to_config(stack: &Stack, base: &str, lines: &str) {
    stack.write("config.yaml", format!("{base}{lines}"));
}

#[tokio::test]
async fn raising_the_exec_timeout_takes_a_schema_a_diff_an_approval_and_no_restart() {
    let stack = Stack::prepare("channels: {telegram: {}}").await;
    let base = format!("# My agent\n{}", stack.read("config.yaml"));
    let tools = |timeout| format!("tools:\n  # Builds are slow here.\n  exec:\n    timeout: {timeout}  # was 60s\n");
    append_to_config(&stack, &base, &tools("1s"));
    stack.write("workspace/Makefile", "all:\n\t@sleep 2; echo built\n");
    stack.up().await;
    let core = stack.pid("agent-core").await;
    has(&result_of(&stack, "exec", json!({"command": "make"})).await, "Timed out after 1s");

    stack.model.will_call("config_schema", json!({"path": "tools.exec"}));
    stack.model.will_call("config_set", json!({"path": "tools.exec.timeout", "value": "5m"}));
    stack.model.will_call("exec", json!({"command": "make"}));
    repeat_results(&stack);
    let chat = stack.telegram.user(OWNER);
    chat.writes("Raise your exec timeout to five minutes.");
    let question = chat.next_message().await;
    has(&stack.model.last_request().last_tool_result(), "timeout");
    for (sign, value) in [('-', "timeout: 1s"), ('+', "timeout: 5m")] {
        assert!(question.text.lines().any(|line| line.starts_with(sign) && line.contains(value)), "{}", question.text);
    }
    assert_eq!(stack.read("config.yaml"), format!("{base}{}", tools("1s")));

    chat.presses(&question, "Approve");
    chat.sees("result: built").await;
    assert_eq!(stack.read("config.yaml"), format!("{base}{}", tools("5m")));
    assert_eq!(stack.pid("agent-core").await, core);
}

#[tokio::test]
async fn the_agent_cannot_set_a_secret_or_point_at_one() {
    let stack = Stack::start("").await;
    let before = stack.read("config.yaml");
    for (path, value) in [("models.providers.fake.apiKey", "other"), ("addressbook.me.note", "${HOME}")] {
        has(&result_of(&stack, "config_set", json!({"path": path, "value": value})).await, "secret");
    }
    assert_eq!(stack.read("config.yaml"), before);
}

#[tokio::test]
async fn a_saved_config_applies_in_the_middle_of_a_turn_and_loses_nothing() {
    let stack = Stack::start("channels: {telegram: {}}").await;
    let chat = stack.telegram.user(OWNER);
    let core = stack.pid("agent-core").await;
    let held = stack.model.will_hold(Answer::say("The slow answer."));
    chat.writes("Think hard.");
    held.reached().await;

    let base = stack.read("config.yaml").replace("fake/model", "fake/newer");
    append_to_config(&stack, &base, "tools: {deny: [exec]}\n");
    eventually("the new config applies", async || {
        stack.cli(&["ask", "--session", "other", "Hello"]).await.ok();
        let request = stack.model.last_request();
        request.model() == "newer" && !request.has_tool("exec")
    })
    .await;
    held.release();
    chat.sees("The slow answer.").await;
    assert_eq!(stack.pid("agent-core").await, core);
}

#[tokio::test]
async fn an_account_an_agent_a_binding_and_a_quota_are_added_while_it_runs() {
    let stack = Stack::start("channels: {telegram: {}}").await;
    let token = "7000002:AASecondBot";
    let family = stack.telegram.bot(token).user(1003);
    let pids = async || (stack.pid("agent-core").await, stack.pid("telegram").await);
    let before = pids().await;
    stack.write("workspace-family/SOUL.md", "You help the family.");
    let change = json!({
        "channels": {"telegram": {"accounts": {"family": {"botToken": token, "allowFrom": [1003]}}}},
        "agents": {"list": [{"id": "main", "default": true}, {"id": "family"}]},
        "bindings": [{"agentId": "family", "match": {"channel": "telegram", "accountId": "family"}, "quota": {"dailyTokens": 50_000}}],
    });
    stack.edit_config(change).await;
    stack.model.will(Answer::say("Hello, Anna.").with_usage(60_000, 10));
    assert_eq!(family.asks("Hello").await, "Hello, Anna.");
    has(&stack.model.last_request().system(), "You help the family.");
    family.writes("More");
    family.sees("quota").await;
    assert_eq!((stack.model.requests().len(), pids().await), (1, before));
}

#[tokio::test]
async fn a_bad_edit_is_reported_by_key_and_line_and_the_last_good_config_runs_on() {
    let stack = Stack::start("channels: {telegram: {}}").await;
    let chat = stack.telegram.user(OWNER);
    let base = stack.read("config.yaml");
    append_to_config(&stack, &base, "tools:\n  deny: [exec]\n  exec:\n    timeuot: 5m\n");
    let report = chat.sees("timeuot").await.text;
    ["timeout", &(base.lines().count() + 4).to_string()].iter().for_each(|part| has(&report, part));

    stack.kill("agent-core").await;
    chat.writes("Still there?");
    chat.sees("echo:").await;
    assert!(stack.model.last_request().has_tool("exec"));

    append_to_config(&stack, &base, "tools:\n  deny: [exec]\n");
    eventually("the mended config applies", async || {
        stack.ask("Hello").await;
        !stack.model.last_request().has_tool("exec")
    })
    .await;
}
