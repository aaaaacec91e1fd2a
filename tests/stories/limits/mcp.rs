//! What an MCP server sends.

use serde_json::json;

use super::{capped, flood, has, is_unharmed, running, tools_say};
use crate::mcp::{reaches, test_server};

async fn results_over(transport: &str, flags: &[&str]) {
    let stack = capped("").await;
    let (demo, _server) = test_server(&stack, transport, flags).await;
    stack.edit_config(json!({"mcp": {"servers": {"demo": demo}}})).await;
    stack.up().await;
    reaches(&stack, "demo", "ready").await;
    let cases = [
        ("mcp_demo_picture", json!({"count": 10}), "picture-10.png"),
        ("mcp_demo_picture", json!({"count": 500}), "490 more files are left out: a result may have 10"),
        ("mcp_demo_flood", json!({"letters": 1_300_000}), "bytes left out"),
        ("mcp_demo_flood", json!({"letters": 8_000_000}), "over 16 MiB"),
        ("mcp_demo_add", json!({"a": 2, "b": 3}), "\n5\n"),
    ];
    tools_say(&stack, cases).await;
    is_unharmed(&stack).await;
}

#[tokio::test]
async fn results_over_stdio() {
    results_over("stdio", &[]).await;
}

#[tokio::test]
async fn results_over_http() {
    results_over("streamable-http", &[]).await;
}

#[tokio::test]
async fn results_over_http_with_a_session() {
    results_over("streamable-http", &["--handshake"]).await;
}

#[tokio::test]
async fn results_over_sse() {
    results_over("sse", &[]).await;
}

#[tokio::test]
#[ignore = "is slow; run tests/run --full"]
async fn lists_of_tools() {
    let address = flood::start().await;
    let stack = running("mcp: {servers: {demo: {command: 'false'}}}").await;
    let listing = |count, bytes, pages: u32| json!({"url": format!("http://{address}/tools/{count}/{bytes}/{pages}")});
    for (server, state, words) in [
        (listing(1000, 1, 2), "ready", "t2_999"),
        (listing(1000, 1, u32::MAX), "down", "over 2000 tools"),
        (listing(1, 4 << 20, u32::MAX), "down", "over 16 MiB; make it offer fewer tools"),
        (listing(1, 900_000, 1), "ready", "a tool may take 64 KiB to describe"),
        (listing(20, 60_000, 1), "ready", "t1_17: a tool may take 64 KiB to describe, and a server's tools 1 MiB"),
        (json!({"command": "cat", "args": ["/dev/zero"]}), "down", "a message of over 16 MiB"),
        (json!({"url": format!("http://{address}/endless"), "transport": "sse"}), "down", "a message of over 16 MiB"),
    ] {
        let name = &bus::join::random_id()[..8];
        stack.edit_config(json!({"mcp": {"servers": {name: server}}})).await;
        has(&server.to_string(), &reaches(&stack, name, state).await.to_string(), words);
        stack.edit_config(json!({"mcp": {"servers": {name: null}}})).await;
    }
    is_unharmed(&stack).await;
}
