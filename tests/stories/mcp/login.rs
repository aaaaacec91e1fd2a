//! `llmagent mcp login` against the SDK's OAuth server.

use std::process::Stdio;

use llmagent_tests::{Stack, soon};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use super::{adds, call, reaches, stack_with};

/// Plays a browser that is on this machine, or one whose last address the user pastes.
pub(crate) async fn log_in(stack: &Stack, by_pasting: bool) {
    let mut login =
        stack.command(&["mcp", "login", "demo"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut said = BufReader::new(login.stdout.take().unwrap()).lines();
    let address = soon("the address is printed", said.next_line()).await.unwrap().unwrap();
    let mut browser = stack.program("curl");
    browser.args(["-sS", "--noproxy", "*", &address]);
    browser.args(if by_pasting { ["-w", "%{redirect_url}"] } else { ["-f", "-L"] });
    let shown = String::from_utf8(browser.output().await.unwrap().stdout).unwrap();
    if by_pasting {
        login.stdin.as_mut().unwrap().write_all(format!("oops\n {shown} \r\n").as_bytes()).await.unwrap();
    }
    assert_eq!(soon("the login ends", said.next_line()).await.unwrap().unwrap(), "Logged in to demo.");
    assert!(login.wait().await.unwrap().success());
}

async fn a_login_lasts(transport: &str, by_pasting: bool) {
    let (stack, _server) = stack_with(transport, &["--oauth"], json!({})).await;
    let demo = reaches(&stack, "demo", "needsLogin").await;
    assert!(demo["lastError"].as_str().unwrap().contains("llmagent mcp login demo"));
    log_in(&stack, by_pasting).await;
    reaches(&stack, "demo", "ready").await;
    adds(&stack).await;

    let token = stack.read("marks/token");
    stack.stop().await;
    std::fs::remove_file(stack.path("marks/token")).unwrap();
    stack.up().await;
    adds(&stack).await;
    assert_ne!(stack.read("marks/token"), token, "the token was not refreshed");
    assert!(!stack.log().contains(&token));

    assert_eq!(stack.cli(&["mcp", "logout", "demo"]).await.ok(), "Logged out of demo.");
    assert!(call(&stack, "mcp_demo_add", json!({"a": 1, "b": 1})).await.contains("llmagent mcp login demo"));
    assert!(stack.cli(&["mcp", "login", "dmeo"]).await.fails(1).contains("no MCP server dmeo"));
}

#[tokio::test]
async fn a_login_in_the_browser_survives_a_restart_and_an_expired_token() {
    a_login_lasts("streamable-http", false).await;
}

#[tokio::test]
async fn a_pasted_login_works_for_an_sse_server() {
    a_login_lasts("sse", true).await;
}
