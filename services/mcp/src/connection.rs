//! One session with a server, in whichever revision of MCP it speaks.

use std::{convert::Infallible, error::Error, sync::Arc, time::Duration};

use anyhow::{Context, bail};
use bus::slices::McpTransport;
use rmcp::{
    ClientHandler, Peer, RoleClient, ServiceError,
    model::{
        ClientCapabilities, ClientRequest, Implementation, InitializeRequestParams, ListToolsRequest,
        PaginatedRequestParams, ProtocolVersion, SubscriptionFilter,
    },
    service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, NotificationContext, RunningService},
    transport::{
        StreamableHttpClientTransport,
        auth::AuthError,
        streamable_http_client::{HttpStatusError, StreamableHttpClientTransportConfig, StreamableHttpError},
    },
};
use serde_json::Value;
use tokio::{
    sync::Notify,
    time::{error::Elapsed, timeout},
};

use crate::{
    oauth,
    store::ServerRows,
    transport::{
        MAX_MESSAGE_BYTES, Overflow, http,
        sessions::Sessions,
        sse,
        stdio::{self, Process},
    },
};

/// `npx` and `uvx` download the server at its first start.
pub(crate) const START_TIMEOUT: Duration = Duration::from_secs(60);
const LIST_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_TOOLS: usize = 2000;

pub(crate) type Session = RunningService<RoleClient, Listener>;

/// Hears that the tools or the resources have changed.
pub(crate) struct Listener(pub(crate) Arc<Notify>);

impl ClientHandler for Listener {
    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.0.notify_one();
    }

    async fn on_resource_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.0.notify_one();
    }

    fn get_info(&self) -> InitializeRequestParams {
        let client = Implementation::new("llmagent", env!("CARGO_PKG_VERSION"));
        let mut info = InitializeRequestParams::new(ClientCapabilities::default(), client);
        info.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
        info
    }
}

/// A child is left in `process` even after a failure, for the caller to stop and to hear its last words.
pub(crate) async fn connect(
    transport: &McpTransport,
    rows: &ServerRows,
    changed: &Arc<Notify>,
    overflow: &Overflow,
    process: &mut Option<Process>,
) -> anyhow::Result<Session> {
    // The stateless revision has no SSE transport.
    if !matches!(transport, McpTransport::Sse { .. }) {
        let preferred_versions = vec![ProtocolVersion::V_2026_07_28];
        let either = ClientLifecycleMode::Auto { preferred_versions, legacy_version: None };
        match open(transport, rows, Listener(changed.clone()), either, overflow, process).await {
            // Some older servers exit, or refuse the handshake, once they have seen a request that they do not know.
            Err(error) if error.is::<ClientInitializeError>() && !needs_login(&error) => {}
            outcome => return outcome,
        }
        if let Some(spoilt) = process.take() {
            spoilt.stop().await;
        }
    }
    let outcome =
        open(transport, rows, Listener(changed.clone()), ClientLifecycleMode::Initialize, overflow, process).await;
    match (outcome, transport) {
        // Other clients detect the older transport, so a block of theirs may not name it.
        (Err(error), McpTransport::StreamableHttp { url, headers })
            if !needs_login(&error) && http::parse(url)?.path().trim_end_matches('/').ends_with("/sse") =>
        {
            let older = McpTransport::Sse { url: url.clone(), headers: headers.clone() };
            open(&older, rows, Listener(changed.clone()), ClientLifecycleMode::Initialize, overflow, process).await
        }
        (outcome, _) => outcome,
    }
}

async fn open(
    transport: &McpTransport,
    rows: &ServerRows,
    listener: Listener,
    mode: ClientLifecycleMode,
    overflow: &Overflow,
    process: &mut Option<Process>,
) -> anyhow::Result<Session> {
    let (url, headers) = match transport {
        McpTransport::Stdio { command, args, env, cwd } => {
            let (child, duplex) = stdio::start(command, args, env, cwd.as_deref(), overflow.clone())?;
            *process = Some(child);
            return Ok(listener.serve_with_lifecycle(duplex, mode).await?);
        }
        McpTransport::StreamableHttp { url, headers } | McpTransport::Sse { url, headers } => {
            (http::parse(url)?, headers)
        }
    };
    let client = http::client(&url, headers)?;
    let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
        .max_json_response_size(MAX_MESSAGE_BYTES)
        .max_sse_event_size(MAX_MESSAGE_BYTES);
    let lost = listener.0.clone();
    Ok(match (transport, oauth::signed(&client, &url, rows).await?) {
        (McpTransport::Sse { .. }, login) => {
            listener.serve_with_lifecycle(sse::open(client, login, url, overflow.clone()).await?, mode).await
        }
        (_, Some(signed)) => {
            listener
                .serve_with_lifecycle(
                    StreamableHttpClientTransport::with_client(Sessions { client: signed, lost }, config),
                    mode,
                )
                .await
        }
        (_, None) => {
            listener
                .serve_with_lifecycle(
                    StreamableHttpClientTransport::with_client(Sessions { client, lost }, config),
                    mode,
                )
                .await
        }
    }?)
}

pub(crate) fn needs_login(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(ClientInitializeError::is_authorization_required)
        || error.downcast_ref().is_some_and(ServiceError::is_authorization_required)
        || matches!(error.downcast_ref(), Some(AuthError::AuthorizationRequired))
}

pub(crate) fn is_too_large(error: &ServiceError) -> bool {
    let ServiceError::TransportSend(sending) = error else { return false };
    matches!(sending.error.downcast_ref(), Some(StreamableHttpError::<reqwest::Error>::ResponseBodyTooLarge { .. }))
}

/// How long a server that answered 429 wants to be left alone. It has not acted on the request.
pub(crate) fn asked_to_wait(error: &ServiceError) -> Option<Duration> {
    let ServiceError::TransportSend(sending) = error else { return None };
    let refusal: &HttpStatusError = match sending.error.downcast_ref() {
        Some(StreamableHttpError::<reqwest::Error>::HttpStatus(refusal)) => refusal,
        _ => sending.error.downcast_ref::<std::io::Error>()?.get_ref()?.downcast_ref()?,
    };
    let stated = refusal.retry_after.as_deref().map(str::trim).and_then(|wait| {
        let until = || (chrono::DateTime::parse_from_rfc2822(wait).ok()?.to_utc() - chrono::Utc::now()).to_std().ok();
        wait.parse().map(Duration::from_secs).ok().or_else(until)
    });
    (refusal.status == 429).then(|| stated.unwrap_or(Duration::from_secs(1)))
}

/// rmcp's own wording names Rust types, and hides the cause of a failed request.
pub(crate) fn describe(error: &anyhow::Error) -> String {
    let transport = match (error.downcast_ref(), error.downcast_ref()) {
        (Some(ClientInitializeError::TransportError { error, .. }), _)
        | (_, Some(ServiceError::TransportSend(error))) => &error.error,
        (Some(ClientInitializeError::ConnectionClosed(_)), _) => return "it closed the connection at the start".into(),
        _ if error.is::<Elapsed>() => return error.to_string(),
        _ => return format!("{error:#}"),
    };
    let Some(StreamableHttpError::<reqwest::Error>::Client(request)) = transport.downcast_ref() else {
        return transport.to_string();
    };
    let cause = std::iter::successors(request.source(), |cause| (*cause).source()).last();
    format!("cannot reach it: {}", cause.map_or_else(|| "the request failed".into(), ToString::to_string))
}

/// Every page, as plain JSON, so that one malformed tool does not hide the rest.
pub(crate) async fn list_tools(peer: &Peer<RoleClient>) -> anyhow::Result<Vec<Value>> {
    if peer.peer_info().is_some_and(|info| info.capabilities.tools.is_none()) {
        return Ok(Vec::new());
    }
    let pages = async {
        let mut tools = Vec::new();
        let mut cursor = None;
        let mut bytes = 0;
        for _ in 0..MAX_TOOLS {
            let request = ListToolsRequest::with_param(PaginatedRequestParams::default().with_cursor(cursor));
            let page = serde_json::to_value(peer.send_request(ClientRequest::ListToolsRequest(request)).await?)?;
            tools.extend_from_slice(page["tools"].as_array().context("its answer to tools/list has no tools")?);
            cursor = page["nextCursor"].as_str().filter(|next| !next.is_empty()).map(String::from);
            bytes += page.to_string().len();
            if tools.len() > MAX_TOOLS || bytes > MAX_MESSAGE_BYTES {
                break;
            } else if cursor.is_none() {
                return Ok(tools);
            }
        }
        let limit = MAX_MESSAGE_BYTES >> 20;
        bail!("its tool list has over {MAX_TOOLS} tools or pages, or over {limit} MiB; make it offer fewer tools")
    };
    timeout(LIST_TIMEOUT, pages).await.context("it did not list its tools in time")?
}

/// Under the stateless revision, changes come only to those who subscribe.
pub(crate) async fn subscribe(peer: &Peer<RoleClient>, changed: &Notify) -> Infallible {
    let announces = |info: Arc<rmcp::model::ServerPeerInfo>| {
        info.protocol_version >= ProtocolVersion::V_2026_07_28
            && info.capabilities.tools.as_ref().is_some_and(|tools| tools.list_changed == Some(true))
    };
    let mut filter = SubscriptionFilter::new();
    filter.tools_list_changed = Some(true);
    while peer.peer_info().is_some_and(announces)
        && let Ok(mut subscription) = peer.listen(filter.clone()).await
    {
        // The list may have changed before the subscription began, or since the last one ended.
        changed.notify_one();
        while let Ok(Some(_)) = subscription.next().await {
            changed.notify_one();
        }
        // Listing shows whether the server is still there.
        changed.notify_one();
        tokio::time::sleep(Duration::from_secs(5)).await;
    }
    std::future::pending().await
}
