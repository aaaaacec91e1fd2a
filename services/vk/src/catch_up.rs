//! When VK has forgotten its events, as after a long outage, the dialogs still hold the messages.

use std::time::Duration;

use channel::Failure;
use serde_json::{Value, json};

use crate::{api::Api, events::is_group};

const DIALOGS: usize = 50;
const MESSAGES_PER_DIALOG: usize = 50;
const OLDEST_SECONDS: i64 = 3 * 24 * 3600;
/// VK's clock is not ours. The core ignores what it has had already.
const OVERLAP_SECONDS: i64 = 60;
/// Keeps within a community's 20 calls a second.
const PACE: Duration = Duration::from_millis(60);

/// The direct messages written since a Unix time, as events. A community may not read a group chat's history.
pub(crate) async fn events_since(api: &Api, since: i64) -> Result<Vec<Value>, Failure> {
    let since = (since - OVERLAP_SECONDS).max(chrono::Utc::now().timestamp() - OLDEST_SECONDS);
    let is_recent = |message: &&Value| message["date"].as_i64() >= Some(since);
    let dialogs = items(api, "messages.getConversations", json!({"count": DIALOGS})).await?;
    let latest = dialogs.iter().map(|dialog| &dialog["last_message"]).filter(is_recent);
    let peers: Vec<i64> = latest.filter_map(|message| message["peer_id"].as_i64()).collect();
    let mut events = Vec::new();
    for peer in peers.into_iter().filter(|&peer| !is_group(peer)) {
        tokio::time::sleep(PACE).await;
        let newest_first =
            items(api, "messages.getHistory", json!({"peer_id": peer, "count": MESSAGES_PER_DIALOG})).await?;
        let event = |message| json!({"type": "message_new", "object": {"message": message}});
        events.extend(newest_first.iter().rev().filter(is_recent).map(event));
    }
    Ok(events)
}

/// A standing refusal gives nothing, so that it cannot keep new messages out.
async fn items(api: &Api, method: &str, params: Value) -> Result<Vec<Value>, Failure> {
    match api.call(method, params).await.map_err(Failure::from) {
        Ok(mut answer) => Ok(serde_json::from_value(answer["items"].take()).unwrap_or_default()),
        Err(failure @ (Failure::Denied(_) | Failure::Refused(_))) => {
            tracing::warn!(method, %failure, "missed messages cannot be read back");
            Ok(Vec::new())
        }
        Err(failure) => Err(failure),
    }
}
