//! The Bots Long Poll protocol: its key, its `ts` and its three routine failures.

use std::time::Duration;

use channel::{Failure, http};
use parking_lot::Mutex;
use serde_json::{Map, Value, json};
use vkclient::{
    VkApiError,
    longpoll::{LongPollRequest, VkLongPoll},
};

use crate::api::{Api, client_failure};

#[derive(Default)]
pub(crate) struct LongPoll {
    /// The server and its key. Put back only after a good answer, so any failure renews them.
    lease: Mutex<Option<(String, String)>>,
}

impl LongPoll {
    /// The events after `ts`, and the next `ts`. There is no list of events when only the key or `ts` was renewed.
    pub(crate) async fn next(
        &self,
        api: &Api,
        ts: Option<&str>,
        wait: Duration,
    ) -> Result<(Option<Vec<Value>>, String), Failure> {
        let Some(ts) = ts else { return self.start_afresh(api).await };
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
        let failed = answer["failed"].as_u64();
        if matches!(failed, Some(1 | 3)) {
            tracing::warn!(failed, "VK has lost its history of events; messages from that time may be missed");
        }
        match (failed, answer["ts"].take()) {
            (None | Some(1), Value::String(next)) => {
                *self.lease.lock() = Some((server, key));
                Ok((serde_json::from_value(answer["updates"].take()).unwrap_or_default(), next))
            }
            (Some(2), _) => Ok((None, ts.into())),
            (Some(1 | 3), _) => self.start_afresh(api).await,
            _ => Err(Failure::Unknown(format!("the long-poll server answered failed: {}", answer["failed"]))),
        }
    }

    async fn start_afresh(&self, api: &Api) -> Result<(Option<Vec<Value>>, String), Failure> {
        let (lease, ts) = ask_for_server(api).await?;
        *self.lease.lock() = Some(lease);
        Ok((None, ts))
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
