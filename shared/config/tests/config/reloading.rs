use std::{io::Write, time::Duration};

use config::Source;
use tokio::sync::watch;

use super::*;

fn open(folder: &Folder) -> Source {
    Source::open(folder.home.clone(), &folder.home.state("agent-core")).unwrap()
}

async fn until<T: Clone>(mut changes: watch::Receiver<T>, holds: impl FnMut(&T) -> bool) -> T {
    tokio::time::timeout(Duration::from_secs(30), changes.wait_for(holds)).await.unwrap().unwrap().clone()
}

#[tokio::test]
async fn every_file_that_goes_into_the_config_is_followed() {
    let text =
        format!("{MODEL}channels: {{vk: {{token: {{file: keys/vk}}}}, telegram: {{botToken: \"${{RELOAD_BOT}}\"}}}}\n");
    let folder = Folder::with(&text, "");
    folder.write("keys/vk", "first");
    let source = open(&folder);
    for (file, text, service, sign) in [
        (".env", "RELOAD_BOT=1:new", "telegram", "1:new"),
        ("keys/vk", "second", "vk", "second"),
        ("jobs.yaml", "jobs: []", "scheduler", "jobs: []"),
    ] {
        folder.write(file, text);
        until(source.current(), |config| config.slice(service).config.to_string().contains(sign)).await;
    }
    config::edit::set(&folder.home, "agents.list", "[main, second]").unwrap();
    until(source.current(), |config| config.settings.agents.len() == 2).await;
    assert!(folder.home.workspace("second").join("SOUL.md").exists());
    folder.write("agents/second/agent/auth-profiles.json", r#"{"profiles": {"openai:default": {"key": "k"}}}"#);
    until(source.current(), |config| config.settings.agents[1].keys.len() == 1).await;
}

#[tokio::test]
async fn a_bad_edit_leaves_the_last_good_config_running_until_it_is_mended() {
    let folder = Folder::with(&format!("{MODEL}tools: {{deny: [exec]}}"), "");
    let source = open(&folder);
    for (bad, told) in [
        ("tools: {deny: [ex", "not valid YAML"),
        ("tools: {exec: {timeout: [1]}}", "line 2: tools.exec.timeout"),
        (
            "channels: {vk: {token: \"${RELOAD_UNSET}\"}}",
            "line 2: channels.vk.token: the variable RELOAD_UNSET is not set; set it in .env",
        ),
    ] {
        folder.write("config.yaml", &format!("{MODEL}{bad}"));
        until(source.problem(), |problem| problem.as_ref().is_some_and(|problem| problem.contains(told))).await;
        assert!(source.reload().await.is_err());
        assert_eq!(source.current().borrow().settings.tools.deny, ["exec"]);
    }
    folder.write(".env", "RELOAD_UNSET=now-set");
    until(source.problem(), Option::is_none).await;
    assert!(source.current().borrow().settings.channels.contains_key("vk"));
}

#[tokio::test]
async fn the_valid_first_half_of_a_file_is_not_applied() {
    let folder = Folder::with(&format!("{MODEL}tools: {{deny: [exec]}}"), "");
    let source = open(&folder);
    let mut file = std::fs::File::create(folder.home.config_file()).unwrap();
    file.write_all(MODEL.as_bytes()).unwrap();
    tokio::task::yield_now().await;
    file.write_all(b"tools: {deny: [exec, write]}").unwrap();
    drop(file);
    let first = until(source.current(), |config| config.settings.tools.deny != ["exec"]).await;
    assert_eq!(first.settings.tools.deny, ["exec", "write"]);
}

#[tokio::test]
async fn a_start_with_a_broken_file_uses_the_last_good_one() {
    let folder = Folder::with("language: klingon", "");
    assert!(Source::open(folder.home.clone(), &folder.home.state("agent-core")).is_err());
    folder.write("config.yaml", &format!("{MODEL}tools: {{deny: [exec]}}"));
    drop(open(&folder));
    folder.write("config.yaml", "language: klingon");
    let source = open(&folder);
    assert_eq!(source.current().borrow().settings.tools.deny, ["exec"]);
    assert!(source.problem().borrow().as_ref().unwrap().contains("line 1: language"));
    assert!(
        config::load_or_last_good(&folder.home).unwrap().warnings.iter().any(|warning| warning.contains("last good"))
    );
}
