//! The Bots Long Poll protocol: its key, its `ts` and its three routine failures.

use std::time::Duration;

use channel::{Failure, http};
use parking_lot::Mutex;
use serde_json::{Map, Value, json};
use vkclient::{
    VkApiError,
    longpoll::{LongPollRequest, VkLongPoll},
};

use crate::{
    api::{Api, client_failure},
    catch_up,
};

#[derive(Default)]
pub(crate) struct LongPoll {
    /// The server and its key. Put back only after a good answer, so any failure renews them.
    lease: Mutex<Option<(String, String)>>,
    /// The `ts` after a gap in the history that is not read back yet. VK reports a gap only once.
    gap_end: Mutex<Option<String>>,
}

/// There is no list of events when only the key or `ts` was renewed.
type Polled = (Option<Vec<Value>>, String);

impl LongPoll {
    /// The events after `cursor`, and the next cursor. A cursor is `ts@time`: the time tells from when to read
    /// the dialogs if VK no longer knows that `ts`.
    pub(crate) async fn next(&self, api: &Api, cursor: Option<&str>, wait: Duration) -> Result<Polled, Failure> {
        let now = || chrono::Utc::now().timestamp();
        let Some((ts, time)) = cursor.and_then(|cursor| cursor.split_once('@')) else {
            return Ok((None, format!("{}@{}", self.start_afresh(api).await?, now())));
        };
        let time = time.parse().unwrap_or_else(|_| now());
        let (events, next) = self.after(api, ts, time, wait).await?;
        let time = if next == ts { time } else { now() };
        Ok((events, format!("{next}@{time}")))
    }

    async fn after(&self, api: &Api, ts: &str, time: i64, wait: Duration) -> Result<Polled, Failure> {
        let gap_end = self.gap_end.lock().clone();
        if let Some(next) = gap_end {
            return self.bridge_gap(api, time, next).await;
        }
        let lease = self.lease.lock().take();
        let (server, key) = match lease {
            Some(lease) => lease,
            None => ask_for_server(api).await?.0,
        };
        let request = LongPollRequest {
            server: server.clone(),
            key: key.clone(),
            ts: ts.into(),
            // What a wait of zero means is not documented.
            wait: wait.as_secs().max(1) as usize,
            additional_params: Map::new(),
        };
        let client = VkLongPoll::from(api.client.clone());
        let polling = tokio::time::timeout(wait + http::POLL_GRACE, client.subscribe_once::<_, Value>(request));
        // vkclient keeps the fields of both answers private.
        let mut answer = match polling.await.map_err(|_| Failure::Unknown("no answer came in time".into()))? {
            Ok(success) => json!(success),
            Err(VkApiError::LongPoll(failed)) => json!(failed),
            Err(error) => return Err(client_failure(error)),
        };
        let next = match (answer["failed"].as_u64(), answer["ts"].take()) {
            (failed @ (None | Some(1)), Value::String(next)) => {
                *self.lease.lock() = Some((server, key));
                if failed.is_none() {
                    return Ok((serde_json::from_value(answer["updates"].take()).ok(), next));
                }
                next
            }
            (Some(2), _) => return Ok((None, ts.into())),
            (Some(1 | 3), _) => self.start_afresh(api).await?,
            _ => return Err(Failure::Unknown(format!("the long-poll server answered failed: {}", answer["failed"]))),
        };
        tracing::warn!("VK has lost its history of events; reading the dialogs back, but group chats cannot be");
        self.bridge_gap(api, time, next).await
    }

    async fn bridge_gap(&self, api: &Api, since: i64, next: String) -> Result<Polled, Failure> {
        let missed = catch_up::events_since(api, since).await;
        *self.gap_end.lock() = missed.is_err().then(|| next.clone());
        Ok((Some(missed?), next))
    }

    /// Returns the present `ts`.
    async fn start_afresh(&self, api: &Api) -> Result<String, Failure> {
        let (lease, ts) = ask_for_server(api).await?;
        *self.lease.lock() = Some(lease);
        Ok(ts)
    }
}

async fn ask_for_server(api: &Api) -> Result<((String, String), String), Failure> {
    let answer =
        api.call("groups.getLongPollServer", json!({"group_id": api.group})).await.map_err(
            |failure| match failure {
                Failure::Refused(reason) => {
                    Failure::Denied(format!("{reason}; check groupId, and turn the Long Poll API on"))
                }
                failure => failure,
            },
        )?;
    let field = |name: &str| match &answer[name] {
        Value::String(text) => Ok(text.clone()),
        Value::Number(number) => Ok(number.to_string()),
        _ => Err(Failure::Unknown(format!("groups.getLongPollServer gave no {name}"))),
    };
    Ok(((field("server")?, field("key")?), field("ts")?))
}
