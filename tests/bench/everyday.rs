//! What an installation does every day, for a profiler to watch.

use std::time::Duration;

use llmagent_tests::{OWNER, Stack, model::Answer};
use serde_json::json;

/// Two starts, some messages, a note, a file, a reminder and a minute's rest. It measures nothing itself
#[derive(clap::Args)]
pub(crate) struct Args;

/// Long enough for each periodic task to run.
const REST: Duration = Duration::from_secs(65);

pub(crate) async fn run() {
    let stack = Stack::start("channels: {telegram: {}}").await;
    let chat = stack.telegram.user(OWNER);
    chat.asks("hi").await;
    stack.restart().await;
    let calls = [
        ("memory_save", json!({"text": "Запасные ключи у соседки."})),
        ("read", json!({"path": "SOUL.md"})),
        ("cron", json!({"action": "add", "name": "tea", "at": "1s", "text": "Чай готов"})),
    ];
    for (tool, arguments) in calls {
        stack.model.will_call(tool, arguments).will_say("Готово.");
        chat.asks("Сделай это, пожалуйста").await;
    }
    chat.sees("Чай готов").await;
    stack.model.will(Answer::say("Ключи **у соседки**, как ты и говорил вчера.").slowly(Duration::from_millis(300)));
    chat.writes("Где запасные ключи? Where are the spare keys?");
    chat.sees("вчера.").await;
    tokio::time::sleep(REST).await;
    for number in 0..15 {
        chat.writes(&format!("Message {number} about the spare keys"));
        chat.sees(&format!("Message {number} ")).await;
    }
    stack.stop().await;
}
