//! What a release stored opens, whole, in this one. `docs/testing.md` says how a release writes its fixtures.

mod carry_on;
mod damage;
mod fill;
mod loss;

use std::path::{Path, PathBuf};

use llmagent_tests::{Output, Running, Stack, repository};
use serde_json::json;

/// A login to an MCP server is stored under the server's address, so that address is the same in every run.
const MCP_PORT: u16 = 19_517;
static MCP_PORT_IN_USE: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

const GROUP_BEFORE: i64 = -100;
const GROUP: i64 = -1_000_100;
const IN_MID_TURN: i64 = 7;
const DELEGATING: i64 = 8;
const NAMED_LATER: i64 = 9;
const BLOCKING: i64 = 10;
const PAIRED: i64 = 1003;
const OUT_OF_REACH: i64 = 3003;

/// The stored config names the fakes by variables, so it is opened as it was written.
async fn fakes() -> Stack {
    let stack = Stack::prepare("").await;
    stack.set_env("MODEL_URL", stack.model.url());
    stack.set_env("TELEGRAM_URL", stack.telegram.url());
    stack.set_env("VK_URL", stack.vk.url());
    stack
}

async fn mcp_server(stack: &Stack) -> Option<Running> {
    stack.write("marks/port", MCP_PORT.to_string());
    crate::mcp::test_server(stack, "streamable-http", &["--oauth"]).await.1
}

async fn tar(stack: &Stack, flag: &str, archive: &Path, members: &[&str]) {
    let mut tar = stack.program("tar");
    Output::of(tar.arg("-C").arg(stack.root()).args(["--no-same-owner", flag]).arg(archive).args(members), b"")
        .await
        .ok();
}

fn released() -> Vec<PathBuf> {
    let folders = repository().join("tests/fixtures/stored").read_dir().unwrap();
    let folders: Vec<_> = folders.map(|folder| folder.unwrap().path()).collect();
    assert!(!folders.is_empty());
    folders
}

async fn open_home(fixtures: &Path) {
    let stack = fakes().await;
    tar(&stack, "-xzf", &fixtures.join("home.tar.gz"), &[]).await;
    carry_on::with_everything(&stack).await;
}

#[tokio::test]
async fn a_home_that_a_release_left_when_it_was_killed_opens_whole() {
    let _port = MCP_PORT_IN_USE.lock().await;
    for fixtures in released() {
        open_home(&fixtures).await;
    }
}

#[tokio::test]
async fn a_backup_that_a_release_took_opens_whole() {
    let _port = MCP_PORT_IN_USE.lock().await;
    for fixtures in released() {
        let stack = fakes().await;
        std::fs::remove_file(stack.path("config.yaml")).unwrap();
        stack.cli(&["restore", fixtures.join("backup.tar.gz").to_str().unwrap()]).await.ok();
        carry_on::with_everything(&stack).await;
    }
}

#[tokio::test]
async fn this_build_writes_fixtures_that_it_opens() {
    let _port = MCP_PORT_IN_USE.lock().await;
    let scratch = tempfile::tempdir().unwrap();
    let fixtures = std::env::var_os("LLMAGENT_WRITE_FIXTURES").map_or_else(|| scratch.path().into(), PathBuf::from);
    std::fs::create_dir_all(&fixtures).unwrap();
    {
        let stack = fakes().await;
        let server = mcp_server(&stack).await;
        let url = format!("http://127.0.0.1:{MCP_PORT}/mcp");
        stack.edit_config(json!({"mcp": {"servers": {"demo": {"url": url}}}})).await;
        let _unanswered = fill::with_every_kind_of_row(&stack).await;
        stack.cli(&["backup", fixtures.join("backup.tar.gz").to_str().unwrap()]).await.ok();
        stack.crash().await;
        server.unwrap().end(llmagent_tests::Signal::KILL).await;
        llmagent_tests::eventually("every process has ended", async || stack.processes().is_empty()).await;
        tar(&stack, "-czf", &fixtures.join("home.tar.gz"), &["."]).await;
    }
    open_home(&fixtures).await;
}
