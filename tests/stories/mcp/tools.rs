//! Tools as the model sees and uses them.

use llmagent_tests::{Stack, eventually};
use serde_json::json;

use super::{adds, call, installed, listed, offered, reaches, stack_with, waiting};

async fn everything_comes_through(transport: &str, flags: &[&str], revision: &str) {
    let headers = if transport == "stdio" { json!({}) } else { json!({"headers": {"X-Token": "open-sesame"}}) };
    let (stack, _server) = stack_with(transport, flags, headers).await;
    stack.edit_config("models: {providers: {fake: {models: [{id: model, input: [text, image]}]}}}").await;
    let demo = reaches(&stack, "demo", "ready").await;
    assert_eq!((demo["protocol"].as_str(), demo["tools"].as_array().unwrap().len()), (Some(revision), 9));
    adds(&stack).await;

    let find = demo["tools"].as_array().unwrap().iter().find(|tool| tool["original"] == "notes.найти").unwrap();
    let found = call(&stack, find["name"].as_str().unwrap(), json!({"words": "ключи"})).await;
    assert!(found.contains("One note on ключи.\n{\"ids\":[41]}"), "{found}");
    assert!(call(&stack, "mcp_demo_fail", json!({})).await.contains("the printer is on fire"));
    let seen = call(&stack, "mcp_demo_surroundings", json!({})).await;
    assert_eq!(seen.contains("open-sesame"), transport != "stdio");
    call(&stack, "mcp_demo_picture", json!({})).await;
    assert_eq!(stack.model.last_request().images(), ["image/png"]);

    call(&stack, "mcp_demo_grow", json!({})).await;
    eventually("the new tool is offered", async || offered(&stack, "mcp_demo_grown").await).await;
    assert!(call(&stack, "mcp_demo_grown", json!({})).await.contains("new here"));

    stack.model.will_call("mcp_demo_wait", json!({}));
    let _asking = stack.background(&mut stack.command(&["ask", "Wait."]));
    waiting(&stack).await;
    stack.ask("/stop").await;
    eventually("the server hears of the stop", async || stack.path("marks/cancelled").exists()).await;
    assert_eq!(listed(&stack, "demo").await["restarts"], 0);
    assert!(!stack.log().contains("ключи") && !stack.log().contains("open-sesame"));
}

#[tokio::test]
async fn a_stateless_server_works_over_stdio() {
    everything_comes_through("stdio", &[], "2026-07-28").await;
}

#[tokio::test]
async fn a_handshake_server_works_over_stdio() {
    everything_comes_through("stdio", &["--handshake"], "2025-11-25").await;
}

#[tokio::test]
async fn a_stateless_server_works_over_http() {
    everything_comes_through("streamable-http", &[], "2026-07-28").await;
}

#[tokio::test]
async fn a_handshake_server_works_over_http() {
    everything_comes_through("streamable-http", &["--handshake"], "2025-11-25").await;
}

#[tokio::test]
async fn a_server_works_over_legacy_sse() {
    everything_comes_through("sse", &[], "2025-11-25").await;
}

#[tokio::test]
async fn the_reference_time_and_git_servers_work_under_the_tool_rules() {
    let stack = Stack::prepare("tools: {deny: [mcp_git_git_reset]}").await;
    let project = stack.write("project/план.md", "").parent().unwrap().to_owned();
    assert!(stack.program("git").args(["init", "-q"]).arg(&project).status().await.unwrap().success());
    let time = json!({"command": installed("mcp-server-time"), "args": ["--local-timezone", "UTC"]});
    let git = json!({"command": installed("mcp-server-git"), "args": ["-r", project]});
    stack.edit_config(json!({"mcp": {"servers": {"time": time, "git": git}}})).await;
    stack.up().await;
    reaches(&stack, "time", "ready").await;
    reaches(&stack, "git", "ready").await;

    let noon = json!({"source_timezone": "UTC", "time": "12:00", "target_timezone": "Europe/Moscow"});
    assert!(call(&stack, "mcp_time_convert_time", noon).await.contains("15:00:00+03:00"));
    assert!(stack.cli(&["why"]).await.ok().contains("mcp_time_convert_time"));
    assert!(stack.cli(&["can"]).await.ok().contains("mcp_git_git_status"));
    assert!(call(&stack, "mcp_git_git_status", json!({"repo_path": project})).await.contains("Untracked files"));
    for (tool, arguments) in
        [("mcp_git_git_reset", json!({"repo_path": project})), ("mcp_time_convert_time", json!({}))]
    {
        let refusal = call(&stack, tool, arguments).await;
        assert!(!refusal.contains("<outside"), "{tool} reached its server: {refusal}");
    }
}

#[tokio::test]
async fn two_hundred_tools_leave_the_first_request_small_and_any_can_be_called() {
    let (stack, _) = stack_with("stdio", &["--reports", "200"], json!({})).await;
    assert_eq!(reaches(&stack, "demo", "ready").await["tools"].as_array().unwrap().len(), 200);
    stack.ask("hi").await;
    let first = stack.model.last_request();
    println!("the first request has {} bytes", first.raw.len());
    assert!(first.raw.len() < 16_000);
    assert!(first.contains("report_137") && !first.has_tool("mcp_demo_report_137"));
    for number in [0, 137, 199] {
        let tool = format!("mcp_demo_report_{number}");
        assert!(call(&stack, &tool, json!({"account": "Анна"})).await.contains(&format!("report {number} on Анна")));
        assert!(stack.model.last_request().tool_schema(&tool).unwrap()["properties"]["year"].is_object());
    }
}

#[tokio::test]
async fn a_child_gets_only_its_own_variables_and_its_output_is_limited() {
    let stack = Stack::prepare("").await;
    stack.set_env("UNRELATED_KEY", "not-for-servers");
    let (mut demo, _) = super::test_server(&stack, "stdio", &[]).await;
    demo["env"] = json!({"GREETING": "good day"});
    stack.edit_config(json!({"mcp": {"servers": {"demo": demo}}})).await;
    stack.up().await;
    reaches(&stack, "demo", "ready").await;
    let seen = call(&stack, "mcp_demo_surroundings", json!({})).await;
    assert!(seen.contains("good day") && !seen.contains("not-for-servers") && !seen.contains("LLMAGENT_"), "{seen}");
    let flood = call(&stack, "mcp_demo_flood", json!({})).await;
    assert!(flood.contains("жжж") && flood.len() < 100_000);
}

#[tokio::test]
async fn a_servers_instructions_and_resources_reach_the_model_and_outlast_its_absence() {
    for flags in [&["--shed"][..], &["--shed", "--handshake"]] {
        let (stack, server) = stack_with("streamable-http", flags, json!({})).await;
        reaches(&stack, "demo", "ready").await;
        let list = call(&stack, "mcp_demo_resources", json!({})).await;
        assert!(list.contains("shed://shelves/{number}") && list.contains("What is in the shed."), "{list}");
        assert!(call(&stack, "mcp_demo_resources", json!({"uri": "shed://stock"})).await.contains("Seven rakes"));
        assert!(call(&stack, "mcp_demo_resources", json!({"uri": "shed://none"})).await.contains("refused"));
        let tools = stack.model.last_request().body["tools"].clone();
        assert_eq!(tools.to_string().matches("Oil the hinge first.").count(), 1);

        drop(server);
        stack.kill("mcp").await;
        stack.ready("mcp").await;
        reaches(&stack, "demo", "down").await;
        stack.ask("hi").await;
        assert_eq!(stack.model.last_request().body["tools"], tools);
    }
}
