use serde_json::{Value, json};

use super::start;

const CONFIG: &str = "
    agents: {list: [{id: main, default: true}, {id: family, tools: {allow: [read], deny: [exec]}}]}
    bindings: [{agentId: family, match: {channel: telegram, peer: {kind: direct, id: 7}}}]
    tools: {ask: [write]}
    channels: {telegram: {accounts: {default: {allowFrom: [1001, 7]}}}}
";

#[tokio::test]
async fn why_tells_the_route_the_steps_and_the_exact_request() {
    let (stack, owner) = start(CONFIG).await;
    let guest = stack.telegram.user(7);
    owner.asks("PRIVATE words").await;
    stack.model.will_call("read", json!({"path": "SOUL.md"})).will_say("Read it.");
    guest.asks("read your soul").await;
    stack.restart().await;

    let why = stack.cli_json(&["why"]).await;
    let sent: Vec<Value> = stack.model.requests().into_iter().map(|request| request.body).collect();
    assert_eq!([&why["modelCalls"][0]["request"], &why["request"]], [&sent[1], &sent[2]]);
    assert_eq!((&why["agent"], &why["toolCalls"][0]["name"]), (&json!("family"), &json!("read")));
    let line = why["route"]["line"].as_u64().unwrap() as usize;
    assert!(stack.read("config.yaml").lines().nth(line - 1).unwrap().contains("agentId: family"));

    let text = stack.cli(&["why"]).await.ok();
    assert!(
        ["bindings.0 (peer)", "SOUL.md", "fake/model", "Read it."].iter().all(|part| text.contains(part)),
        "{text}"
    );
    assert!(owner.asks("/why").await.contains("PRIVATE words"));
    let owners_turn = stack.cli_json(&["why"]).await["turn"].clone();
    assert_eq!(owners_turn, why["turn"], "a command is no turn");
    owner.asks("more PRIVATE words").await;
    let id = stack.cli_json(&["why"]).await["turn"].as_str().unwrap().to_owned();
    assert!(!guest.asks(&format!("/why {id}")).await.contains("PRIVATE"));
}

#[tokio::test]
async fn can_lists_what_the_model_is_offered_with_the_lines_that_decide() {
    let (stack, owner) = start(CONFIG).await;
    let config = stack.read("config.yaml");
    let line_of = |tool: &Value| config.lines().nth(tool["line"].as_u64().unwrap() as usize - 1).unwrap().to_owned();

    owner.asks("hello").await;
    let can = stack.cli_json(&["can"]).await;
    let tools = can["tools"].as_array().unwrap();
    assert_eq!(
        tools.iter().map(|tool| tool["name"].as_str().unwrap()).collect::<Vec<_>>(),
        stack.model.last_request().tool_names()
    );
    assert!(line_of(tools.iter().find(|tool| tool["ask"] == true).unwrap()).contains("write"));
    assert_eq!(can["programs"], json!(["git", "go", "make"]));

    let can = stack.cli_json(&["can", "--as", "telegram:7"]).await;
    assert_eq!(
        (&can["agent"], can["tools"].as_array().unwrap().len(), &can["programs"]),
        (&json!("family"), 1, &json!([]))
    );
    assert!(line_of(&can["tools"][0]).contains("read"));
    assert_eq!(stack.cli_json(&["can", "--as", "telegram:8"]).await["admitted"], false);
    assert!(stack.telegram.user(7).asks("/can").await.contains("What family can do"));
}

#[tokio::test]
async fn two_long_sessions_that_take_turns_store_only_what_is_new_in_each_request() {
    let stored = llmagent_tests::stored_requests::per_turn(2, 300, 6).await;
    assert!((1..2048).contains(&stored), "{stored} bytes a turn");
}

#[tokio::test]
async fn can_says_that_process_asks_only_for_input() {
    let (stack, _) = start("{tools: {ask: [exec]}, channels: {telegram: {}}}").await;
    let can = stack.cli(&["can"]).await.ok();
    assert!(can.contains("exec — an owner approves each call"), "{can}");
    assert!(can.contains("process — an owner approves only what is typed"), "{can}");
}

#[tokio::test]
async fn a_job_is_saved_with_a_warning_for_each_tool_that_its_agent_lacks() {
    let stack = llmagent_tests::Stack::start(CONFIG).await;
    let add = ["cron", "add", "--name", "look", "--every", "1h", "--message", "Look.", "--agent", "family"];
    let added = stack.cli(&[&add[..], &["--tools", "group:fs, exec,raed"]].concat()).await;
    let edited = stack.cli(&["cron", "edit", "look", "--tools", "READ,web_*"]).await;
    for (output, lacking) in [(added, vec!["exec", "raed"]), (edited, vec!["web_*"])] {
        let warnings =
            output.stderr.lines().filter_map(|line| line.split_once("will run without `")?.1.split('`').next());
        assert_eq!((output.code, warnings.collect::<Vec<_>>()), (Some(0), lacking), "{}", output.stderr);
    }
}
