//! The HTTP+SSE transport of 2024-11-05: one event stream, whose first event says where to post.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use anyhow::{Context, ensure};
use futures::{FutureExt, Stream, StreamExt, future::ready};
use reqwest::{Client, RequestBuilder, Response, StatusCode, Url};
use rmcp::transport::{
    auth::{AuthClient, AuthError},
    streamable_http_client::HttpStatusError,
};
use sse_stream::{Sse, SseStream};

use super::{Duplex, MAX_MESSAGE_BYTES, Overflow};

pub(crate) async fn open(
    client: Client,
    login: Option<AuthClient<Client>>,
    url: Url,
    overflow: Overflow,
) -> anyhow::Result<Duplex> {
    let response = send(client.get(url.clone()).header("accept", "text/event-stream"), login.as_ref()).await?;
    let mut events = Box::pin(events(response, overflow));
    let named = loop {
        let event = events.next().await.context("it named no endpoint; it may need `transport: streamable-http`")?;
        if event.event.as_deref() == Some("endpoint") {
            break event.data.unwrap_or_default();
        }
    };
    let endpoint = endpoint(&url, &named)?;
    let post = move |message| {
        let request = client.post(endpoint.clone()).header("content-type", "application/json").body(message);
        let login = login.clone();
        let keeping_status =
            |error: anyhow::Error| error.downcast::<HttpStatusError>().map_or_else(io::Error::other, io::Error::other);
        async move { send(request, login.as_ref()).await.map(drop).map_err(keeping_status) }.boxed()
    };
    let incoming = events.filter_map(|event| ready(event.data.and_then(|data| serde_json::from_str(&data).ok())));
    Ok(Duplex { send: Box::new(post), incoming: incoming.boxed() })
}

/// The headers and the token go to this address, so it has to be the server's own.
fn endpoint(url: &Url, named: &str) -> anyhow::Result<Url> {
    let endpoint = url.join(named.trim()).context("it named an endpoint that is no URL")?;
    ensure!(endpoint.origin() == url.origin(), "it named an endpoint on another site");
    Ok(endpoint)
}

async fn send(request: RequestBuilder, login: Option<&AuthClient<Client>>) -> anyhow::Result<Response> {
    let attempt = async || {
        let mut request = request.try_clone().context("the request cannot be repeated")?;
        if let Some(login) = login {
            request = request.bearer_auth(login.get_access_token().await?);
        }
        anyhow::Ok(request.send().await.map_err(reqwest::Error::without_url)?)
    };
    let mut response = attempt().await?;
    // A token may be withdrawn before its time.
    if let Some(login) = login.filter(|_| response.status() == StatusCode::UNAUTHORIZED)
        && login.auth_manager.lock().await.refresh_token().await.is_ok()
    {
        response = attempt().await?;
    }
    ensure!(response.status() != StatusCode::UNAUTHORIZED, AuthError::AuthorizationRequired);
    if response.status() == StatusCode::TOO_MANY_REQUESTS {
        let wait = response.headers().get("retry-after").and_then(|value| value.to_str().ok());
        return Err(HttpStatusError::new(response.status().as_u16(), wait.map(Into::into)).into());
    }
    Ok(response.error_for_status().map_err(reqwest::Error::without_url)?)
}

/// Ends with the connection, or at an event that is too large.
fn events(response: Response, overflow: Overflow) -> impl Stream<Item = Sse> + Send {
    let unfinished = Arc::new(AtomicUsize::new(0));
    let counted = unfinished.clone();
    let bytes = response.bytes_stream().take_while(move |chunk| {
        overflow.set(chunk.as_ref().is_ok_and(|chunk| counted.fetch_add(chunk.len(), Relaxed) >= MAX_MESSAGE_BYTES));
        ready(chunk.is_ok() && !overflow.happened())
    });
    let whole = SseStream::from_bytes_stream(bytes).scan((), |(), event| ready(event.ok()));
    whole.inspect(move |_| unfinished.store(0, Relaxed))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_endpoint_must_be_the_servers_own() {
        let url = Url::parse("https://example.org/mcp/sse").unwrap();
        assert_eq!(endpoint(&url, "/messages/?id=1").unwrap().as_str(), "https://example.org/messages/?id=1");
        for elsewhere in ["//example.com/m", "http://example.org/m", "https://example.org:8443/m"] {
            assert!(endpoint(&url, elsewhere).is_err(), "{elsewhere}");
        }
    }
}
