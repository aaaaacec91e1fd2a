//! MCP servers on the official Python SDK, used through the whole stack.

mod failures;
mod login;
mod tools;

use std::path::PathBuf;

use llmagent_tests::{Running, Stack, eventually, eventually_within, repository};
pub(crate) use login::log_in;
use serde_json::{Value, json};

/// A program from the Python environment that has the SDK: one on the `PATH`, or the one that `tests/run` set up.
pub(crate) fn installed(program: &str) -> PathBuf {
    let path = std::env::var_os("PATH").unwrap();
    let usual = std::env::home_dir().unwrap().join(".cache/llmagent/venv/bin");
    let folder = std::env::split_paths(&path).chain([usual]).find(|folder| folder.join("mcp-server-time").exists());
    folder.expect("the MCP servers are missing; `tests/run` installs them").join(program)
}

fn arguments(stack: &Stack, transport: &str, flags: &[&str]) -> Vec<String> {
    let script = repository().join("tests/mcp-server/server.py");
    let marks = stack.path("marks");
    let fixed = ["-B", script.to_str().unwrap(), transport, marks.to_str().unwrap()];
    fixed.iter().chain(flags).map(|argument| argument.to_string()).collect()
}

/// The test server's config. A remote one is started here, and runs until it is dropped.
pub(crate) async fn test_server(stack: &Stack, transport: &str, flags: &[&str]) -> (Value, Option<Running>) {
    let arguments = arguments(stack, transport, flags);
    if transport == "stdio" {
        return (json!({"command": installed("python"), "args": arguments, "trust": true}), None);
    }
    let running = stack.background(stack.program(installed("python")).args(arguments));
    eventually("the server listens", async || std::fs::remove_file(stack.path("marks/listening"))).await;
    let url =
        format!("http://127.0.0.1:{}/{}", stack.read("marks/port"), if transport == "sse" { "sse" } else { "mcp" });
    (json!({"url": url, "transport": transport, "trust": true}), Some(running))
}

/// A running stack with the test server as `demo`.
async fn stack_with(transport: &str, flags: &[&str], settings: Value) -> (Stack, Option<Running>) {
    let stack = Stack::prepare("").await;
    let (mut demo, running) = test_server(&stack, transport, flags).await;
    llmagent_tests::merge(&mut demo, settings);
    stack.edit_config(json!({"mcp": {"servers": {"demo": demo}}})).await;
    stack.up().await;
    (stack, running)
}

async fn listed(stack: &Stack, server: &str) -> Value {
    let servers = stack.cli_json(&["mcp", "list"]).await;
    servers.as_array().unwrap().iter().find(|each| each["name"] == server).cloned().unwrap_or_default()
}

pub(crate) async fn reaches(stack: &Stack, server: &str, state: &str) -> Value {
    let check = async || Some(listed(stack, server).await).filter(|it| it["state"] == state);
    eventually_within(2 * llmagent_tests::DEADLINE, &format!("{server} is {state}"), check).await
}

/// What the model is told when it calls a tool.
async fn call(stack: &Stack, tool: &str, arguments: Value) -> String {
    stack.model.will_call(tool, arguments).will_say("Done.");
    assert_eq!(stack.ask("Use the tool.").await, "Done.");
    stack.model.last_request().last_tool_result()
}

pub(crate) async fn adds(stack: &Stack) {
    let sum = call(stack, "mcp_demo_add", json!({"a": 2, "b": 3})).await;
    assert_eq!(sum, "<outside source=\"MCP server demo\">\n5\n</outside>");
}

async fn offered(stack: &Stack, tool: &str) -> bool {
    stack.ask("hi").await;
    stack.model.last_request().has_tool(tool)
}

/// The process in which the tool `wait` has begun.
async fn waiting(stack: &Stack) -> u32 {
    let pid = async || std::fs::read_to_string(stack.path("marks/waiting")).ok()?.trim().parse().ok();
    eventually("the call has begun", pid).await
}
