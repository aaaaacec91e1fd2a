//! The Bots Long Poll protocol: its key, its `ts` and its three routine failures.

use std::time::Duration;

use channel::{Failure, http};
use parking_lot::Mutex;
use serde_json::{Value, json};
use vkclient::longpoll::{LongPollError, LongPollSuccess};

use crate::{
    api::{Api, exchange},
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
        // What a wait of zero means is not documented.
        let query = json!({"act": "a_check", "key": key, "ts": ts, "wait": wait.as_secs().max(1)});
        let mut answer =
            read(&exchange(api.client.get(&server).query(&query).timeout(wait + http::POLL_GRACE)).await?)?;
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

/// vkclient makes `ts` a string, which VK sometimes does not, and keeps the fields of both answers private.
fn read(body: &[u8]) -> Result<Value, Failure> {
    let success = serde_json::from_slice(body).map(|success: LongPollSuccess<Value>| json!(success));
    let either = success.or_else(|_| serde_json::from_slice(body).map(|failed: LongPollError| json!(failed)));
    either.map_err(|_| Failure::Unknown("VK's long-poll server sent an answer that cannot be read".into()))
}

async fn ask_for_server(api: &Api) -> Result<((String, String), String), Failure> {
    let asked = api.call("groups.getLongPollServer", json!({"group_id": api.group})).await;
    let answer = asked.map_err(|error| match error.failure {
        Failure::Refused(reason) => Failure::Denied(format!("{reason}; check groupId, and turn the Long Poll API on")),
        failure => failure,
    })?;
    let field = |name: &str| match &answer[name] {
        Value::String(text) => Ok(text.clone()),
        Value::Number(number) => Ok(number.to_string()),
        _ => Err(Failure::Unknown(format!("groups.getLongPollServer gave no {name}"))),
    };
    Ok(((field("server")?, field("key")?), field("ts")?))
}

#[cfg(test)]
mod tests {
    use tokio::{io::AsyncWriteExt, net::TcpListener};

    use super::*;

    #[tokio::test]
    async fn an_answer_without_end_is_given_up() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(async move {
            let (mut stream, _) = listener.accept().await.unwrap();
            stream.readable().await.unwrap();
            stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
            while stream.write_all(&[b' '; 1 << 16]).await.is_ok() {}
        });
        let (client, _) = http::client(&server, None).unwrap();
        let api = Api { client, root: server.clone(), token: domain::Secret::new("token"), group: 1 };
        let poll = LongPoll { lease: Mutex::new(Some((server, "key".into()))), ..LongPoll::default() };
        let failure = poll.next(&api, Some("1@0"), Duration::from_secs(60)).await.unwrap_err();
        assert!(failure.to_string().contains("over 32 MiB"), "{failure}");
    }
}
