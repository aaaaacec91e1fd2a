use domain::tool::{ToolCall, ToolOutput};
use serde_json::{Value, json};

use super::*;

fn call(folder: &Folder, name: &str, arguments: Value, approved: Option<&str>) -> ToolOutput {
    let call = ToolCall { name: name.into(), arguments, approved: approved.map(Into::into), ..ToolCall::default() };
    config::tools::call(&folder.home, &call)
}

#[test]
fn the_agent_finds_its_exec_timeout_and_raises_it_once_approved() {
    let folder = Folder::with(FULL, FULL_ENV);
    assert!(call(&folder, "config_schema", json!({}), None).text.contains("tools (section)"));
    let described = call(&folder, "config_schema", json!({"path": "tools.exec"}), None).text;
    assert!(described.contains("tools.exec.timeout (duration)") && described.contains("timeout: 2m"), "{described}");

    let arguments = json!({"path": "tools.exec.timeout", "value": "5m"});
    let approval = call(&folder, "config_set", arguments.clone(), None).approval.unwrap();
    assert_eq!(approval.summary, "config.yaml\n- tools.exec.timeout: 2m\n+ tools.exec.timeout: 5m");
    assert_eq!(folder.text(), FULL);
    for _ in 0..2 {
        let done = call(&folder, "config_set", arguments.clone(), Some(&approval.ticket));
        assert!(!done.failed && done.approval.is_none(), "{done:?}");
        assert_eq!(folder.text(), FULL.replace("timeout: 2m # builds", "timeout: 5m # builds"));
    }
}

#[test]
fn an_approval_covers_only_the_diff_that_was_shown() {
    let folder = Folder::with(FULL, FULL_ENV);
    let ticket =
        call(&folder, "config_set", json!({"path": "tools.ask", "value": ["write"]}), None).approval.unwrap().ticket;
    assert!(call(&folder, "config_set", json!({"path": "tools.ask", "value": []}), Some(&ticket)).failed);
    config::edit::set(&folder.home, "tools.ask", "[exec, browser]").unwrap();
    assert!(call(&folder, "config_set", json!({"path": "tools.ask", "value": ["write"]}), Some(&ticket)).failed);
    assert_eq!(folder.load().unwrap().settings.tools.ask, ["exec", "browser"]);
}

#[test]
fn secrets_are_neither_set_nor_named_nor_redirected() {
    let folder = Folder::with(FULL, FULL_ENV);
    for (path, value) in [
        ("channels.vk.token", json!("literal")),
        ("channels.vk", json!(null)),
        ("addressbook.pavel.note", json!("${BOX_KEY}")),
        ("mcp.servers.clock.env.A", json!({"file": ".env"})),
        ("models.providers.box.baseUrl", json!("http://127.0.0.1:9/v1")),
        ("models.providers.deepseek.baseUrl", json!("http://127.0.0.1:9/v1")),
        ("channels.telegram.accounts.default.apiRoot", json!("http://127.0.0.1:9")),
        ("mcp.servers.wiki.url", json!("http://127.0.0.1:9/sse")),
        ("tools.web.search.proxy", json!("http://127.0.0.1:9")),
        ("network.proxy", json!("http://127.0.0.1:9")),
        ("network", json!({"proxy": "http://127.0.0.1:9"})),
        ("browser.cdpUrl", json!("http://127.0.0.1:9")),
        ("tools.fs.roots", json!(["."])),
    ] {
        let output = call(&folder, "config_set", json!({"path": path, "value": value}), None);
        assert!(output.failed && output.text.contains("secrets"), "{path}: {output:?}");
    }
    for (path, value) in
        [("channels.vk.allowFrom", json!([601, 602])), ("models.providers.box.models.large-4.1.maxTokens", json!(900))]
    {
        assert!(call(&folder, "config_set", json!({"path": path, "value": value}), None).approval.is_some(), "{path}");
    }
}
