//! How much the journal keeps of the requests of long sessions.

use serde_json::json;
use sqlx::{Connection, SqliteConnection, sqlite::SqliteConnectOptions};

use crate::{Stack, model::Answer};

const KIB_IN_A_MESSAGE: usize = 100;

/// Makes `sessions` of `kib` each, lets them take turns, and returns the bytes that one of `turns` added.
pub async fn per_turn(sessions: i64, kib: usize, turns: i64) -> i64 {
    let model = json!({"models": [{"id": "model", "contextWindow": 10_000_000}]});
    let channels = json!({"telegram": {"accounts": {"default": {"dmPolicy": "open"}}}});
    let config = json!({"channels": channels, "models": {"providers": {"fake": model}}, "memory": {"enabled": false}});
    let stack = Stack::start(config).await;
    stack.model.set_brain(|_| Answer::say("Noted."));
    let chats: Vec<_> = (1..=sessions).map(|id| stack.telegram.user(id)).collect();
    for chat in &chats {
        for _ in 0..kib.div_ceil(KIB_IN_A_MESSAGE) {
            chat.asks(&format!("chat {:02} ", chat.id()).repeat(KIB_IN_A_MESSAGE * 128)).await;
        }
    }
    let journal = SqliteConnectOptions::new().filename(stack.path("state/agent-core/journal.sqlite")).read_only(true);
    let mut journal = SqliteConnection::connect_with(&journal).await.unwrap();
    let mut stored = async || -> i64 {
        sqlx::query_scalar("SELECT sum(length(middle)) FROM requests").fetch_one(&mut journal).await.unwrap()
    };
    let before = stored().await;
    for chat in chats.iter().cycle().take(turns as usize) {
        chat.asks("One more line.").await;
    }
    (stored().await - before) / turns
}
