//! Databases that were emptied, have vanished, or are back at an earlier state.

use std::fs;

use llmagent_tests::{OWNER, Stack, eventually};

const DATABASES: [&str; 3] = ["agent-core/journal", "memory/memory", "scheduler/scheduler"];

fn remove(stack: &Stack, database: &str) {
    fs::remove_file(stack.path(format!("state/{database}.sqlite"))).unwrap();
    fs::remove_file(stack.path(format!("state/{database}.sqlite-wal"))).ok();
}

#[tokio::test]
async fn an_emptied_journal_is_refused_until_it_is_moved_away() {
    let stack = Stack::prepare("").await;
    stack.ask("Hello").await;
    remove(&stack, DATABASES[0]);
    let journal = stack.write("state/agent-core/journal.sqlite", "");
    for command in [&["ask", "Hello"][..], &["doctor"]] {
        let output = stack.cli(command).await;
        let said = output.stdout.clone() + &output.stderr;
        assert!(output.code == Some(1) && said.contains("was emptied") && said.contains("move the file"), "{said}");
    }
    fs::remove_file(journal).unwrap();
    assert!(stack.cli(&["doctor"]).await.ok().contains("journal.sqlite has vanished"));
    let archive = stack.path("partial.tar.gz");
    assert!(stack.cli(&["backup", archive.to_str().unwrap()]).await.fails(1).contains("has vanished"));
    stack.ask("Hello").await;
    assert!(stack.cli(&["doctor"]).await.ok().contains("was begun empty"));
}

#[tokio::test]
async fn the_owner_hears_once_of_each_database_that_vanished() {
    let stack = Stack::start("channels: {telegram: {}}").await;
    let me = stack.telegram.user(OWNER);
    me.asks("Hello").await;
    stack.stop().await;
    DATABASES.iter().for_each(|database| remove(&stack, database));
    stack.up().await;
    for database in DATABASES {
        me.sees(&format!("{database}.sqlite")).await;
        eventually("it counts as told", async || !stack.path(format!("state/{database}.lost")).exists()).await;
    }
    stack.restart().await;
    me.writes("Still there?");
    me.sees("Still there?").await;
    assert_eq!(me.texts().iter().filter(|text| text.contains("was gone")).count(), DATABASES.len());
}

#[tokio::test]
async fn the_index_follows_the_note_files_whichever_side_has_lost_track() {
    let stack = Stack::prepare("").await;
    let found = async || stack.cli(&["memory", "search", "boiler"]).await.ok();
    let memory = stack.path("state/memory/memory.sqlite");
    stack.write("workspace/memory/a.md", "The boiler is red.");
    stack.write("workspace/memory/b.md", "The boiler is old.");
    assert!(found().await.contains("is red"));
    let earlier = stack.path("earlier.sqlite");
    let mut sqlite = llmagent_tests::process::command("sqlite3");
    llmagent_tests::Output::of(sqlite.arg(&memory).arg(format!(".backup {}", earlier.display())), b"").await.ok();

    remove(&stack, DATABASES[1]);
    assert!(found().await.contains("is red"), "a new memory");

    stack.write("workspace/memory/a.md", "The boiler is green.");
    fs::remove_file(stack.path("workspace/memory/b.md")).unwrap();
    found().await;
    remove(&stack, DATABASES[1]);
    fs::rename(earlier, memory).unwrap();
    let now = found().await;
    assert!(now.contains("is green") && !now.contains("is red") && !now.contains("is old"), "an older memory: {now}");

    remove(&stack, DATABASES[0]);
    fs::remove_file(stack.path("workspace/memory/a.md")).unwrap();
    assert!(!found().await.contains("is green"), "a new journal");
}
