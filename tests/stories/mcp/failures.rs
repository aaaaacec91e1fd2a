//! Servers that die, hang, babble, come and go.

use llmagent_tests::{Signal, Stack, eventually, process};
use serde_json::json;

use super::{adds, arguments, call, installed, listed, offered, reaches, stack_with, test_server, waiting};

async fn killed_in_mid_call(transport: &str, flags: &[&str]) {
    let (stack, server) = stack_with(transport, flags, json!({})).await;
    reaches(&stack, "demo", "ready").await;
    let kill = async { process::signal(waiting(&stack).await, Signal::KILL) };
    let (error, ()) = tokio::join!(call(&stack, "mcp_demo_wait", json!({})), kill);
    assert!(error.contains("demo stopped") && error.contains("may or may not have taken effect"), "{error}");
    let before = stack.model.last_request().body["tools"].clone();
    let _restarted = match server {
        Some(_) => {
            let meanwhile = call(&stack, "mcp_demo_add", json!({"a": 1, "b": 1})).await;
            assert!(meanwhile.contains("nothing was done") && meanwhile.contains("refused"), "{meanwhile}");
            assert_eq!(stack.model.last_request().body["tools"], before);
            test_server(&stack, transport, flags).await.1
        }
        None => None,
    };
    adds(&stack).await;
    assert_eq!(stack.read("marks/waiting").lines().count(), 1, "the interrupted call was repeated");
}

#[tokio::test]
async fn a_child_killed_in_mid_call_gives_a_clear_error_and_the_next_call_works() {
    killed_in_mid_call("stdio", &[]).await;
}

#[tokio::test]
async fn a_stateless_http_server_that_comes_back_is_used_again() {
    killed_in_mid_call("streamable-http", &[]).await;
}

#[tokio::test]
async fn an_http_server_that_comes_back_without_its_sessions_is_used_again() {
    killed_in_mid_call("streamable-http", &["--handshake"]).await;
}

#[tokio::test]
async fn an_sse_server_that_comes_back_is_used_again() {
    killed_in_mid_call("sse", &[]).await;
}

#[tokio::test]
async fn a_call_past_its_timeout_is_cancelled_and_a_frozen_server_is_replaced() {
    let (stack, _) = stack_with("stdio", &[], json!({"timeout": "3s"})).await;
    let pid = reaches(&stack, "demo", "ready").await["pid"].as_u64().unwrap();
    assert!(call(&stack, "mcp_demo_wait", json!({})).await.contains("did not answer within 3s"));
    eventually("the server hears of it", async || stack.path("marks/cancelled").exists()).await;
    assert_eq!(listed(&stack, "demo").await["pid"], pid);

    process::signal(pid as u32, Signal::STOP);
    assert!(call(&stack, "mcp_demo_add", json!({"a": 1, "b": 1})).await.contains("did not answer"));
    adds(&stack).await;
    assert!(!process::is_alive(pid as u32));
}

#[tokio::test]
async fn dead_hung_and_noisy_servers_disturb_no_other_and_say_what_is_wrong() {
    let stack = Stack::prepare("mcp: {servers: {unset: {command: sh, env: {KEY: '${NOT_SET_ANYWHERE}'}}}}").await;
    stack.edit_config(json!({"mcp": {"servers": {"demo": test_server(&stack, "stdio", &[]).await.0}}})).await;
    stack.up().await;
    reaches(&stack, "demo", "ready").await;
    let crash = "echo \"Error: the key $KEY has expired\" >&2; echo '  at main' >&2; exit 3";
    let broken = json!({
        "missing": {"command": "/no/such/program"},
        "crashing": {"command": "sh", "args": [stack.script("crash", crash)], "env": {"KEY": "very-secret-key"}},
        "hung": {"command": "sleep", "args": ["600"]},
        "noisy": {"command": "yes"},
    });
    stack.edit_config(json!({"mcp": {"servers": broken}})).await;
    adds(&stack).await;

    let list = stack.cli(&["mcp", "list"]).await.ok();
    for words in [
        "demo: ready, stdio, 9 tools",
        "Add two numbers.",
        "cannot run /no/such/program",
        "exit status: 3; it wrote: Error: the key [secret] has expired",
        "NOT_SET_ANYWHERE",
        "hung: starting",
    ] {
        assert!(list.contains(words), "no {words:?} in {list}");
    }
    assert!(stack.service("mcp").await.to_string().contains("missing is not connected"));
    assert!(!stack.log().contains("has expired"));
    assert!(call(&stack, "mcp_crashing_connect", json!({})).await.contains("exit status: 3"));
    assert!(call(&stack, "mcp_unset_connect", json!({})).await.contains("NOT_SET_ANYWHERE"));
    let request = stack.model.last_request();
    assert!(request.has_tool("mcp_hung_connect") && !request.has_tool("mcp_demo_connect"));
    assert!(!request.has_tool("mcp_demo_resources"), "a server with no resources costs no tool for them");
}

#[tokio::test]
async fn a_wrapped_server_is_reused_across_reloads_and_leaves_no_orphan() {
    let stack = Stack::prepare("").await;
    let wrapper = stack.script("wrapper", "\"$@\"\nexit $?");
    let python = installed("python").to_str().unwrap().to_owned();
    let demo =
        json!({"command": wrapper, "trust": true, "args": ([vec![python], arguments(&stack, "stdio", &[])].concat())});
    let spare = json!({"command": "false"});
    stack.edit_config(json!({"mcp": {"servers": {"demo": demo, "spare": spare}}})).await;
    stack.up().await;
    let helper = async || {
        reaches(&stack, "demo", "ready").await;
        call(&stack, "mcp_demo_spawn", json!({})).await.lines().nth(1).unwrap().parse::<u32>().unwrap()
    };

    let first = helper().await;
    stack.edit_config("{language: ru, mcp: {servers: {other: {command: 'false'}}}}").await;
    reaches(&stack, "other", "down").await;
    assert!(process::is_alive(first) && listed(&stack, "demo").await["restarts"] == 0);

    stack.kill("mcp").await;
    eventually("the helper dies with the service", async || !process::is_alive(first)).await;
    stack.ready("mcp").await;
    assert!(offered(&stack, "mcp_demo_add").await);

    let second = helper().await;
    stack.edit_config("mcp: {servers: {demo: null}}").await;
    eventually("the helper goes with its server", async || !process::is_alive(second)).await;
    eventually("its tools go too", async || !offered(&stack, "mcp_demo_add").await).await;
}

#[tokio::test]
async fn twenty_heartbeats_share_one_server_and_a_stop_ends_its_whole_group() {
    let stack = Stack::prepare("agents: {defaults: {heartbeat: {every: 24h, to: me, suppressOk: true}}}").await;
    stack.edit_config(json!({"mcp": {"servers": {"demo": test_server(&stack, "stdio", &[]).await.0}}})).await;
    stack.write("workspace/HEARTBEAT.md", "- Add two numbers\n");
    stack.up().await;
    reaches(&stack, "demo", "ready").await;
    let helper: u32 = call(&stack, "mcp_demo_spawn", json!({})).await.lines().nth(1).unwrap().parse().unwrap();
    let servers = || stack.processes().into_iter().filter(|(_, line)| line.contains("server.py")).collect::<Vec<_>>();
    let first = servers();
    assert!(!first.is_empty());

    for _ in 0..20 {
        stack.model.will_call("mcp_demo_add", json!({"a": 2, "b": 3})).will_say("HEARTBEAT_OK");
        stack.cli(&["cron", "run", "heartbeat-main"]).await.ok();
        assert!(stack.model.last_request().last_tool_result().contains("\n5\n"));
    }
    assert_eq!(servers(), first);
    stack.stop().await;
    eventually("the server and its helper are gone", async || servers().is_empty() && !process::is_alive(helper)).await;
}

#[tokio::test]
async fn an_http_server_that_comes_back_with_other_tools_has_its_list_read_again() {
    let (stack, server) = stack_with("streamable-http", &["--handshake"], json!({})).await;
    reaches(&stack, "demo", "ready").await;
    server.unwrap().end(Signal::KILL).await;
    assert!(call(&stack, "mcp_demo_add", json!({"a": 1, "b": 1})).await.contains("demo"));

    let _back = test_server(&stack, "streamable-http", &["--handshake", "--reports", "1"]).await;
    eventually("the new tool is offered", async || offered(&stack, "mcp_demo_report_0").await).await;
    assert!(!offered(&stack, "mcp_demo_add").await);
}

/// Returns the stack and its server.
async fn a_429_costs_one_retry(
    transport: &str,
    settings: serde_json::Value,
) -> (Stack, Option<llmagent_tests::Running>) {
    let (stack, server) = stack_with(transport, &["--handshake"], settings).await;
    reaches(&stack, "demo", "ready").await;
    stack.write("marks/refusals", "429 {}");
    adds(&stack).await;
    stack.write("marks/refusals", "429 {}\n429 {}\n429 {}");
    let refusal = call(&stack, "mcp_demo_add", json!({"a": 1, "b": 1})).await;
    assert!(refusal.contains("too many requests (429), so nothing was done"), "{refusal}");
    assert_eq!(stack.read("marks/refusals"), "429 {}");
    adds(&stack).await;
    (stack, server)
}

#[tokio::test]
async fn a_429_or_a_forgotten_session_costs_one_retry_and_another_failure_none() {
    let (stack, _server) = a_429_costs_one_retry("streamable-http", json!({})).await;
    let refusal = |id, code, words| json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": words}});
    for (status, code, words) in [(500, -32603, "The session broke"), (504, -32001, "Request timed out")] {
        stack.write("marks/refusals", format!("{status} {}", refusal(json!(null), code, words)));
        assert!(call(&stack, "mcp_demo_add", json!({"a": 1, "b": 1})).await.contains(words));
    }
    for body in [
        refusal(json!(null), -32000, "Bad Request: Server not initialized"),
        refusal(json!("server-error"), -32600, "Bad Request: No valid session ID provided"),
        json!("No such session"),
    ] {
        stack.write("marks/refusals", format!("400 {body}"));
        adds(&stack).await;
    }
    assert_eq!(listed(&stack, "demo").await["restarts"], 0);
}

#[tokio::test]
async fn an_sse_server_is_recognised_by_its_address_and_its_429_costs_one_retry() {
    let (stack, _server) = a_429_costs_one_retry("sse", json!({"transport": null})).await;
    assert_eq!(listed(&stack, "demo").await["restarts"], 0);
}
