//! What the agent remembers, for whom, and how it forgets.

mod erasing;
mod meaning;
mod staying_true;

use llmagent_tests::{OWNER, Signal, Stack, eventually, memory, process};
use serde_json::{Value, json};

const WITH_GUEST: &str = "
spaces: {work: {}}
channels: {telegram: {accounts: {default: {allowFrom: [1001, 1003], groups: {'-100': {requireMention: false}}}}}}";

async fn found(stack: &Stack, arguments: &[&str]) -> Vec<String> {
    let entries = stack.cli_json(&[&["memory"], arguments].concat()).await;
    entries.as_array().unwrap().iter().map(|entry| entry["text"].as_str().unwrap().to_owned()).collect()
}

#[tokio::test]
async fn a_fact_is_used_after_new_and_a_restart_and_never_shown_to_another_person_group_or_space() {
    let stack = Stack::start(WITH_GUEST).await;
    let me = stack.telegram.user(OWNER);
    stack.model.will_call("memory_save", json!({"text": "Код от сейфа: 48213"})).will_say("Запомнил.");
    me.asks("Запомни код от сейфа: 48213").await;
    stack.model.will_say("Понятно.");
    me.asks("Кстати, сейф я переставил в кладовку").await;
    me.asks("/new").await;
    stack.restart().await;
    assert_eq!(found(&stack, &["search", "кладовка"]).await[0], "Кстати, сейф я переставил в кладовку");

    me.asks("Напомни код сейфа").await;
    assert!(stack.model.last_request().last_user_text().contains("Код от сейфа: 48213"));
    assert!(me.asks("/why").await.contains("48213"));
    me.asks("Где сейф?").await;
    assert!(stack.model.last_request().contains("переставил в кладовку"));

    me.asks("/space work").await;
    for chat in [stack.telegram.user(1003), stack.telegram.group(-100, OWNER), me] {
        stack.model.will_call("memory_search", json!({"query": "код сейфа"})).will_say("Не знаю.");
        assert_eq!(chat.asks("Напомни код сейфа").await, "Не знаю.");
        let request = stack.model.last_request();
        assert!(request.follows_tool() && !request.contains("48213") && !request.contains("кладовку"));
    }
}

#[tokio::test]
async fn a_forgotten_fact_is_not_recalled_from_the_conversation_that_told_it() {
    let stack = Stack::start("").await;
    stack.model.will_call("memory_save", json!({"text": "The safe's code is 48213"})).will_say("Noted: 48213.");
    stack.ask("Remember that the safe opens with 48213").await;
    let id = stack.cli_json(&["memory", "list"]).await[0]["id"].clone();
    stack.model.will_call("memory_forget", json!({"id": id})).will_say("I forgot 48213.");
    stack.ask("Forget 48213").await;
    stack.restart().await;
    assert_eq!(found(&stack, &["search", "safe 48213", "--all"]).await, [""; 0]);
    stack.ask("/new").await;
    stack.ask("What opens the safe?").await;
    assert!(!stack.model.last_request().contains("48213"));
}

#[tokio::test]
async fn with_the_memory_stuck_a_turn_goes_on_and_indexing_catches_up() {
    let stack = Stack::start("channels: {telegram: {}}").await;
    process::signal(stack.pid("memory").await, Signal::STOP);
    stack.model.will_say("Good to know.");
    assert_eq!(stack.telegram.user(OWNER).asks("The boiler was serviced by Rustam").await, "Good to know.");
    stack.kill("memory").await;
    let indexed = async || found(&stack, &["search", "boiler"]).await.iter().any(|text| text.contains("Rustam"));
    eventually("the line is indexed", indexed).await;
}

#[tokio::test]
async fn note_files_are_indexed_as_they_change() {
    let stack = Stack::start("").await;
    let file = stack.write("workspace/memory/2026-03-08.md", "- Отдал ключи соседке в пятницу\n");
    assert_eq!(found(&stack, &["search", "соседка"]).await, ["Отдал ключи соседке в пятницу"]);
    stack.ask("У кого ключи?").await;
    let asked = stack.model.last_request().last_user_text();
    assert!(asked.contains("Отдал ключи соседке") && asked.contains("2026-03-08"), "{asked}");
    std::fs::remove_file(file).unwrap();
    assert_eq!(found(&stack, &["list"]).await, [""; 0]);
}

#[tokio::test]
async fn the_commands_work_with_nothing_running() {
    let stack = Stack::prepare("spaces: {work: {}}").await;
    let id = stack.cli(&["memory", "add", "The spare key is with Anna"]).await.ok();
    assert_eq!(stack.cli(&["memory", "add", "The spare key is with Anna"]).await.ok(), id);
    let best = &stack.cli_json(&["memory", "search", "keys?"]).await[0];
    assert_eq!((&best["id"], &best["source"], &best["score"]), (&json!(id), &json!("note"), &json!(1.0)));

    let lines =
        "\u{feff}{\"id\": 7, \"text\": \"Ship it\\n# on Friday\", \"author\": \"Oleg\", \"at\": \"2026-03-08\"}\r\n";
    stack.cli_with_input(&["memory", "import", "-", "--space", "work"], lines).await.ok();
    let exported = stack.cli(&["memory", "export", "--space", "work"]).await.ok();
    assert_eq!(exported, "# owners\n\n## import\n\n### 2026-03-08\n- Oleg: Ship it\n  # on Friday");
    stack.cli(&["memory", "forget", "7", "--space", "work"]).await.ok();
    assert!(stack.cli(&["memory", "forget", "7", "--space", "work"]).await.fails(1).contains("no entry `7`"));

    stack.cli_with_input(&["memory", "import", "-"], exported).await.ok();
    assert_eq!(found(&stack, &["search", "8 March 2026"]).await, ["Oleg: Ship it\n  # on Friday"]);
    let damaged = stack.cli_with_input(&["memory", "import", "-"], "{\"text\": \"a\"}\n{\"text\": []}").await;
    assert!(damaged.fails(1).contains("line 2: `text`"));
    assert_eq!(found(&stack, &["list"]).await.len(), 2);
    assert!(stack.cli(&["memory", "list", "--space", "wrok"]).await.fails(1).contains("main, work"));
}

#[tokio::test]
async fn an_import_larger_than_a_bus_message_arrives_whole() {
    let stack = Stack::start("").await;
    let records: Vec<Value> =
        (0..150).map(|n| json!({"id": n, "text": format!("{n}{}.", "\u{1}".repeat(12_000))})).collect();
    memory::import(&stack, "main", &records).await;
    assert_eq!(found(&stack, &["list"]).await.len(), 150);
}
