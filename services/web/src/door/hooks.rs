//! `POST /hooks/NAME`

use std::{collections::HashMap, sync::Arc, time::Duration};

use axum::{
    Json,
    body::Bytes,
    extract::{Path, State, rejection::BytesRejection},
    http::{HeaderMap, StatusCode},
    response::IntoResponse,
};
use domain::inbound::{Arrival, MAX_TEXT_BYTES, Wake};
use parking_lot::Mutex;
use ring::digest::{SHA256, digest};
use serde_json::json;
use tokio::time::Instant;

use super::{Refusal, whole};
use crate::app::App;

pub(crate) const MAX_HOOK_BYTES: usize = 200 << 10;
/// Each starts a turn of its own, which costs money.
const MAX_CALLS_A_MINUTE: u32 = 60;

/// By hook, when its minute began and how many have come in it.
#[derive(Default)]
pub(crate) struct HookCalls(Mutex<HashMap<String, (Instant, u32)>>);

impl HookCalls {
    fn have_room(&self, hook: &str) -> bool {
        let mut calls = self.0.lock();
        calls.retain(|_, (since, _)| since.elapsed() < Duration::from_secs(60));
        let (_, count) = calls.entry(hook.into()).or_insert((Instant::now(), 0));
        *count += 1;
        *count <= MAX_CALLS_A_MINUTE
    }
}

pub(crate) async fn hook(
    State(app): State<Arc<App>>,
    Path(name): Path<String>,
    headers: HeaderMap,
    body: Result<Bytes, BytesRejection>,
) -> Result<impl IntoResponse, Refusal> {
    let name = name.to_lowercase();
    let gone = || Refusal::new(StatusCode::NOT_FOUND, "no_such_hook", "The config no longer has this hook.");
    let hook = app.config().hooks.get(&name).cloned().ok_or_else(gone)?;
    if !app.hook_calls.have_room(&name) {
        let message = format!("A hook takes {MAX_CALLS_A_MINUTE} calls a minute. Send it again later.");
        return Err(Refusal::new(StatusCode::TOO_MANY_REQUESTS, "too_many_calls", message));
    }
    let not_text =
        || Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "not_text", "The body must be text, such as JSON.");
    let text = domain::text::read(&whole(body, MAX_HOOK_BYTES)?).ok_or_else(not_text)?;
    // The core would refuse it only after it had been acknowledged.
    let room = MAX_TEXT_BYTES.saturating_sub(hook.prompt.len());
    if text.len() > room {
        return Err(Refusal::too_large("The body, as UTF-8,", room));
    }
    let key = headers.get("idempotency-key").filter(|key| !key.is_empty());
    let key = key.map_or_else(bus::join::random_id, |key| hex::encode(&digest(&SHA256, key.as_bytes()).as_ref()[..16]));
    let id = format!("{name}.{key}");
    let wake = Wake {
        id: id.clone(),
        name,
        text: hook.prompt,
        outside: Some(text),
        agent: hook.agent,
        to: hook.to,
        tools: Some(hook.tools),
        quiet: true,
        ..Wake::default()
    };
    app.submit(Arrival::Wake(Box::new(wake))).await?;
    app.service.pulse.worked("took a hook");
    Ok((StatusCode::ACCEPTED, Json(json!({"id": id}))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_hook_takes_sixty_calls_a_minute() {
        let calls = HookCalls::default();
        assert_eq!((0..100).filter(|_| calls.have_room("ci")).count(), 60);
        assert!(calls.have_room("shop"));
        tokio::time::advance(Duration::from_secs(60)).await;
        assert!(calls.have_room("ci"));
    }
}
