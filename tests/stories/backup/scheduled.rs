//! `backup.every`

use std::{os::unix::fs::symlink, path::Path};

use llmagent_tests::{OWNER, Stack, eventually};
use serde_json::{Value, json};

use super::entries;

fn archives(folder: &Path) -> Vec<String> {
    let names = folder.read_dir().into_iter().flatten().map(|it| it.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<_> = names.filter(|name| name.starts_with("llmagent-")).collect();
    names.sort();
    names
}

fn is_backing_up(stack: &Stack) -> bool {
    stack.processes().iter().any(|(_, command)| command.contains("--scheduled"))
}

async fn made(stack: &Stack, count: usize) {
    eventually("backups are made", async || stack.log().matches("made a backup").count() >= count).await;
}

#[tokio::test]
async fn backups_are_made_and_pruned_and_trouble_is_told_once_and_costs_no_whole_one() {
    let stack = Stack::start("channels: {telegram: {}}").await;
    assert!(!is_backing_up(&stack));
    let folder = stack.path("backups");
    let foreign = ["llmagent-20200101T000000Z-0123abcd.tar.gz", "llmagent-2020-01-01.tar.gz"];
    foreign.iter().for_each(|name| drop(stack.write(folder.join(name), "not this home's")));
    let own = || archives(&folder).split_off(foreign.len());
    stack.edit_config("backup: {every: 1s, keep: 2}").await;
    made(&stack, 3).await;
    stack.cli(&["status"]).await.ok();

    symlink("/no/such/disk", stack.path("skills/unmounted")).unwrap();
    let chat = stack.telegram.user(OWNER);
    chat.sees("skills/unmounted").await;
    made(&stack, stack.log().matches("made a backup").count() + 2).await;
    let partial = || own().iter().map(|name| name.contains("partial")).collect::<Vec<_>>();
    eventually("the last whole one stays beside two others", async || partial() == [false, true, true]).await;
    assert!(entries(folder.join(&own()[0])).keys().all(|name| !name.contains("Z-")), "a backup holds no other");
    stack.restart().await;
    made(&stack, stack.log().matches("made a backup").count() + 1).await;
    std::fs::remove_file(stack.path("skills/unmounted")).unwrap();
    chat.sees("Over now").await;
    assert_eq!(chat.texts().len(), 2, "{:?}", chat.texts());

    stack.edit_config("backup: null").await;
    eventually("its process ends", async || !is_backing_up(&stack)).await;
    assert!(foreign.iter().all(|name| folder.join(name).exists()));
}

#[tokio::test]
async fn one_that_was_missed_is_made_at_the_next_start_under_any_supervisor() {
    let stack = Stack::prepare("").await;
    stack.cli(&["backup", "--scheduled"]).await.ok();
    stack.edit_config("backup: {every: 1d, to: ~/safe}").await;
    let long_ago = "2020-01-01T00:00:00Z";
    stack.write("state/cli/last-backup.json", json!({"at": long_ago, "schedule": {"saved": long_ago}}).to_string());
    let _backups = stack.background(&mut stack.command(&["backup", "--scheduled"]));
    made(&stack, 1).await;
    let record: Value = stack.read("state/cli/last-backup.json").parse().unwrap();
    let folder = stack.user_folder().join("safe");
    assert_eq!(record["file"], json!(folder.join(&archives(&folder)[0])));
    assert_eq!(record["lastWhole"], record["at"]);
}

#[tokio::test]
async fn a_folder_that_an_agent_can_read_is_refused() {
    let stack = Stack::prepare("backup: {every: 1d, to: workspace/backups}").await;
    let check = stack.cli(&["config", "check"]).await;
    assert!(check.code == Some(1) && (check.stdout + &check.stderr).contains("an agent can read"));
}
