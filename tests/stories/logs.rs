//! The log: `llmagent logs`, its priorities, and a reader that stalls.

use std::{
    io::{BufRead, BufReader, Write},
    os::{fd::AsFd, unix::fs::MetadataExt},
    process::Stdio,
};

use llmagent_tests::{Home, NATS, OWNER, Stack, binary, eventually, soon};
use serde_json::json;
use tokio::io::AsyncBufReadExt;

/// A pipe that takes no more.
fn full_pipe() -> (std::io::PipeReader, std::io::PipeWriter) {
    let (reader, mut writer) = std::io::pipe().unwrap();
    let size = rustix::pipe::fcntl_getpipe_size(&writer).unwrap();
    writer.write_all(&vec![b'\n'; size]).unwrap();
    (reader, writer)
}

#[tokio::test]
async fn a_death_can_be_looked_up_later_by_service_and_by_time() {
    let stack = Stack::start("").await;
    stack.kill("memory").await;
    stack.logs("memory ended with signal: 9").await;
    stack.stop().await;
    let between = chrono::Utc::now().to_rfc3339();
    stack.ask("from a private stack").await;

    let memory = stack.cli(&["logs", "Memory"]).await.ok();
    assert!(memory.contains("ended with signal: 9") && memory.contains("ready"), "{memory}");
    assert!(memory.lines().all(|line| line.contains("memory")), "{memory}");
    let later = stack.cli(&["logs", "--since", &between]).await.ok();
    assert!(later.contains("the turn ended") && !later.contains("signal: 9"), "{later}");
    assert!(stack.cli(&["logs", "--since", "1h"]).await.ok().contains("signal: 9"));
    assert!(stack.cli(&["logs", "memroy"]).await.fails(2).contains("memory"));
    assert!(stack.cli(&["logs", "--since", "lately"]).await.fails(2).contains("10m"));
    assert_eq!(stack.path("state/cli/llmagent.log").metadata().unwrap().mode() & 0o777, 0o600);
    let archive = stack.user_folder().join("backup.tar.gz");
    stack.cli(&["backup", archive.to_str().unwrap()]).await.ok();
    assert!(crate::backup::entries(&archive).keys().all(|name| !name.contains(".log")));
}

#[tokio::test]
async fn follow_goes_on_with_what_is_written_later() {
    let stack = Stack::prepare("").await;
    stack.up_only(&[]).await;
    let mut follower = stack.command(&["logs", "-f"]).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = tokio::io::BufReader::new(follower.stdout.take().unwrap()).lines();
    let mut sees = async |words| {
        soon(words, async { while !lines.next_line().await.unwrap().unwrap().contains(words) {} }).await;
    };
    sees("starting").await;
    stack.kill(NATS).await;
    sees("nats-server ended").await;
}

#[tokio::test]
async fn with_no_log_and_under_compose_it_says_what_to_do() {
    let home = Home::new();
    home.write("config.yaml", "broken: [");
    assert!(home.cli(&["logs"]).await.fails(1).contains("no log yet"));
    home.set_env("LLMAGENT_BUS_HOST", "bus");
    assert!(home.cli(&["logs", "nats", "-f"]).await.fails(1).contains("docker compose logs --follow bus"));
}

#[tokio::test]
async fn up_works_while_nobody_reads_its_log_and_then_says_what_it_dropped() {
    let stack = Stack::prepare("channels: {telegram: {}}").await;
    let plugin = stack.script("plugin", "seq -f %2000.0f 2000\necho 'the last word'\nexec sleep 600");
    stack.edit_config(json!({"plugins": {"noisy": {"command": plugin}}})).await;
    let (reader, writer) = full_pipe();
    let _up = stack.command(&["up"]).stderr(writer).spawn().unwrap();
    let chat = stack.telegram.user(OWNER);
    stack.logs("the last word").await;
    assert!(chat.asks("unread").await.ends_with("unread"));

    let read = || BufReader::new(reader).lines().map(Result::unwrap).any(|line| line.contains("WARN dropped "));
    assert!(soon("the gap is told", tokio::task::spawn_blocking(read)).await.unwrap());
    assert!(chat.asks("closed").await.ends_with("closed"));
}

#[tokio::test]
async fn a_service_works_and_stops_with_a_stderr_that_takes_nothing() {
    let stack = Stack::prepare("").await;
    stack.up_only(&["agent-core"]).await;
    let (_reader, writer) = full_pipe();
    let mut memory = stack.program(binary("llmagent-memory")).stderr(writer).spawn().unwrap();
    stack.ready("memory").await;
    stack.cli(&["memory", "add", "Tea at five"]).await.ok();
    llmagent_tests::process::signal(memory.id().unwrap(), llmagent_tests::Signal::TERM);
    assert!(soon("it stops", memory.wait()).await.unwrap().success());
}

#[tokio::test]
async fn journald_gets_the_priority_of_each_line_through_up() {
    let stack = Stack::prepare("").await;
    let plugin = stack.script("plugin", "echo plain\necho '<3>grave'\nexit 3");
    stack.edit_config(json!({"plugins": {"mine": {"command": plugin}}})).await;
    let journal = std::fs::File::create(stack.path("journal")).unwrap();
    let stream = rustix::fs::fstat(journal.as_fd()).unwrap();
    stack.set_env("JOURNAL_STREAM", format!("{}:{}", stream.st_dev, stream.st_ino));
    let _up = stack.command(&["up", "--only", "core,mine"]).stderr(journal).spawn().unwrap();
    for start in ["<6>mine        | plain", "<3>mine        | grave", "<4>up          |", "<6>agent-core  |  INFO"] {
        eventually(start, async || stack.read("journal").lines().any(|line| line.starts_with(start))).await;
    }
    assert!(!stack.cli(&["up"]).await.fails(1).contains("<3>"), "this stderr is not the journal");
}
