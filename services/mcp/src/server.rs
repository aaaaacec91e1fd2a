//! One configured server: kept connected, restarted with backoff, and called.

use std::{convert::Infallible, sync::Arc, time::Duration};

use anyhow::{Context, anyhow, bail};
use backon::{BackoffBuilder, ExponentialBuilder};
use bus::{
    mcp::{BeginLogin, State},
    slices::{McpServer, McpTransport},
};
use domain::{Secret, Time, text::shorten, tool::ToolError};
use parking_lot::Mutex;
use rmcp::{
    Peer, RoleClient, ServiceError,
    model::{CallToolRequestParams, CallToolResponse},
    transport::auth::AuthorizationSession,
};
use serde_json::Value;
use tokio::{
    sync::{Notify, watch},
    time::{Instant, error::Elapsed, sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use crate::{
    catalog::Listing,
    connection::{self, START_TIMEOUT},
    oauth, output,
    resources::{self, Resources},
    store::ServerRows,
    transport::{MAX_MESSAGE_BYTES, Overflow, http, stdio::Process},
};

const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const PAUSES: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(500))
    .with_max_delay(LONGEST_PAUSE)
    .without_max_times();
/// A remote server can restart unnoticed, so its list is read again this often.
const REMOTE_REFRESH: Duration = Duration::from_secs(120);
/// The least time between two listings, however often the server asks for one.
const REFRESH_SPACING: Duration = Duration::from_millis(500);
/// A call waits this long for a server that answers 429.
const LONGEST_WAIT: Duration = Duration::from_secs(10);
const PROBE_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct Server {
    pub(crate) name: String,
    pub(crate) config: McpServer,
    /// What it was started under.
    network: domain::network::Network,
    pub(crate) status: watch::Sender<Status>,
    pub(crate) stopping: CancellationToken,
    rows: ServerRows,
    /// Tells the hub that the status has changed.
    changed: Arc<Notify>,
    /// Makes the tool list be read again, which also shows whether the server still answers.
    stale: Arc<Notify>,
    overflow: Overflow,
    login: Mutex<Option<AuthorizationSession>>,
}

#[derive(Clone, Default)]
pub(crate) struct Status {
    pub(crate) state: State,
    /// The last list, which is kept while the server is down so that the prompt stays the same.
    pub(crate) listing: Option<Arc<Listing>>,
    pub(crate) protocol: Option<String>,
    pub(crate) pid: Option<u32>,
    pub(crate) restarts: u32,
    /// It may hold the server's own words, so it is never logged.
    pub(crate) last_error: Option<(String, Time)>,
    peer: Option<Peer<RoleClient>>,
    /// Its last start timed out, so calls do not wait for the next.
    hangs: bool,
}

impl Server {
    pub(crate) async fn new(name: &str, config: McpServer, rows: ServerRows, changed: Arc<Notify>) -> Self {
        let known = rows.listing().await.inspect_err(|error| tracing::warn!(%error, "cannot read a stored tool list"));
        let status = watch::Sender::new(Status { listing: known.ok().flatten().map(Into::into), ..Status::default() });
        Self {
            name: name.into(),
            config,
            network: service::network(),
            status,
            stopping: CancellationToken::new(),
            rows,
            changed,
            stale: Arc::default(),
            overflow: Overflow::default(),
            login: Mutex::default(),
        }
    }

    /// Returns after `stopping`, with no process left.
    pub(crate) async fn keep_connected(self: Arc<Self>) {
        let mut pauses = PAUSES.build();
        while !self.stopping.is_cancelled() {
            let began = Instant::now();
            let mut process = None;
            let failure = self.stopping.run_until_cancelled(self.serve(&mut process)).await;
            let was_ready = self.status.borrow().peer.is_some();
            self.update(|status| {
                status.state = State::Starting;
                status.peer = None;
                status.pid = None;
            });
            let ending = match process {
                Some(process) => process.stop().await,
                None => Default::default(),
            };
            let Some(Err(failure)) = failure else { return };
            if was_ready && began.elapsed() > LONGEST_PAUSE {
                pauses = PAUSES.build();
            }
            self.note_failure(&failure, ending);
            let pause = pauses.next().unwrap_or(LONGEST_PAUSE);
            // A call ends the pause by asking for a start.
            self.stopping.run_until_cancelled(timeout(pause, self.start_wanted())).await;
            self.update(|status| {
                status.state = State::Starting;
                status.restarts += 1;
            });
        }
    }

    /// The server's result as JSON. Dropping the future tells the server that the call is cancelled.
    pub(crate) async fn call(&self, tool: &str, arguments: &Value) -> Result<Value, ToolError> {
        let arguments = arguments.as_object().cloned().unwrap_or_default();
        let request = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
        let call = |peer: Peer<RoleClient>| {
            let request = request.clone();
            async move { peer.call_tool_once(request).await }
        };
        match self.request(call).await? {
            CallToolResponse::Complete(result) => Ok(serde_json::to_value(result)?),
            _ => Err(ToolError(format!(
                "The MCP server {} wants a form filled in or a task followed, which is not supported.",
                self.name
            ))),
        }
    }

    pub(crate) async fn resources(&self, wanted: &Resources) -> Result<Value, ToolError> {
        self.request(|peer| async move { wanted.ask(&peer).await }).await
    }

    /// `send` runs a second time only after the server has refused the first as one too many.
    async fn request<T, F>(&self, send: impl Fn(Peer<RoleClient>) -> F) -> Result<T, ToolError>
    where
        F: Future<Output = Result<T, ServiceError>>,
    {
        let name = &self.name;
        let limit = self.config.timeout;
        let peer = self.connected().await?;
        let call = async {
            let wait = match send(peer.clone()).await {
                Err(error) => connection::asked_to_wait(&error)
                    .filter(|&wait| wait <= LONGEST_WAIT.min(limit / 2))
                    .ok_or(error)?,
                answer => return answer,
            };
            sleep(wait).await;
            send(peer.clone()).await
        };
        let mut status = self.status.subscribe();
        let answer = tokio::select! {
            biased;
            answer = timeout(limit, call) => answer,
            _ = status.wait_for(|status| status.peer.is_none()) => Ok(Err(ServiceError::TransportClosed)),
        };
        let unknown = "The call may or may not have taken effect; check before repeating it.";
        Err(ToolError(match answer {
            Ok(Ok(result)) => return Ok(result),
            Ok(Err(error)) if let Some(wait) = connection::asked_to_wait(&error) => format!(
                "The MCP server {name} has had too many requests (429), so nothing was done. Try again in {} s.",
                wait.as_secs().max(1)
            ),
            Ok(Err(ServiceError::McpError(error))) => {
                format!(
                    "The MCP server {name} refused the call:\n{}",
                    output::marked(name, &self.scrub(&error.message))
                )
            }
            Ok(Err(error)) if error.is_authorization_required() => {
                self.reconnect();
                format!("The MCP server {name} refused the call: {}.", self.login_advice())
            }
            Ok(Err(error)) if self.overflow.happened() || connection::is_too_large(&error) => {
                format!(
                    "The MCP server {name} sent a message of over {} MiB. Ask for less. {unknown}",
                    MAX_MESSAGE_BYTES >> 20
                )
            }
            Ok(Err(ServiceError::TransportClosed | ServiceError::TransportSend(_))) => {
                if matches!(status.borrow().state, State::Ready) {
                    self.reconnect();
                }
                // rmcp does not say when it has closed an HTTP stream for the size of an event.
                let or_size = match self.config.transport {
                    McpTransport::StreamableHttp { .. } => format!(" (or sent over {} MiB)", MAX_MESSAGE_BYTES >> 20),
                    _ => String::new(),
                };
                format!(
                    "The MCP server {name} stopped or could not be reached{or_size}, and is being reconnected. {unknown}"
                )
            }
            Ok(Err(_)) => format!("The MCP server {name} sent a result that is malformed or too large. {unknown}"),
            Err(_) => {
                self.restart_if_hung(&peer).await;
                format!("The MCP server {name} did not answer within {limit:?}, so the call was cancelled. {unknown}")
            }
        }))
    }

    /// Whether it is a remote server whose way out has changed.
    pub(crate) fn is_rerouted(&self) -> bool {
        !matches!(self.config.transport, McpTransport::Stdio { .. }) && self.network != service::network()
    }

    pub(crate) async fn begin_login(&self, request: BeginLogin) -> anyhow::Result<String> {
        let (McpTransport::StreamableHttp { url, .. } | McpTransport::Sse { url, .. }) = &self.config.transport else {
            bail!("{} is a local program; give it its token in `env`", self.name);
        };
        let session = oauth::begin(http::parse(url)?, &self.rows, request).await;
        let session = session.map_err(|error| anyhow!(self.scrub(&format!("{error:#}"))))?;
        Ok(self.login.lock().insert(session).get_authorization_url().into())
    }

    pub(crate) async fn finish_login(&self, callback: &Secret) -> anyhow::Result<()> {
        let session = self.login.lock().take().context("no login is under way; run `llmagent mcp login` again")?;
        session.handle_callback_url(callback.expose()).await.context("the login failed; run it again")?;
        self.reconnect();
        Ok(())
    }

    pub(crate) async fn logout(&self) -> anyhow::Result<bool> {
        let had_login = self.rows.forget_login().await?;
        self.reconnect();
        Ok(had_login)
    }

    /// Lasts as long as one session.
    async fn serve(&self, process: &mut Option<Process>) -> anyhow::Result<Infallible> {
        self.overflow.set(false);
        let connecting = connection::connect(&self.config.transport, &self.rows, &self.stale, &self.overflow, process);
        let session = timeout(START_TIMEOUT, connecting).await.context("it did not start within a minute")??;
        let peer = session.peer().clone();
        self.refresh(&peer).await?;
        self.update(|status| {
            status.protocol = peer.peer_info().map(|info| info.protocol_version.to_string());
            status.state = State::Ready;
            status.peer = Some(peer.clone());
            status.hangs = false;
            status.pid = process.as_ref().and_then(Process::pid);
        });
        // A wrapper's child may hold the pipes open after the server has gone.
        let exited = async {
            match process {
                Some(process) => process.exited().await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            () = exited => bail!("it stopped"),
            _ = session.waiting() => bail!("it closed the connection"),
            failure = self.keep_fresh(&peer) => failure,
            never = connection::subscribe(&peer, &self.stale) => Ok(never),
            () = self.start_wanted() => bail!("it stopped answering, or its login changed"),
        }
    }

    async fn keep_fresh(&self, peer: &Peer<RoleClient>) -> anyhow::Result<Infallible> {
        let is_remote = !matches!(self.config.transport, McpTransport::Stdio { .. });
        loop {
            tokio::select! {
                () = self.stale.notified() => {}
                () = sleep(REMOTE_REFRESH), if is_remote => {}
            }
            match self.refresh(peer).await {
                // It may only be busy with a long call, which a restart would kill.
                Err(error) if error.is::<Elapsed>() => tracing::warn!(server = self.name, "slow to list its tools"),
                Err(error) if error.downcast_ref().and_then(connection::asked_to_wait).is_some() => {}
                outcome => outcome?,
            }
            sleep(REFRESH_SPACING).await;
        }
    }

    async fn refresh(&self, peer: &Peer<RoleClient>) -> anyhow::Result<()> {
        let known = self.status.borrow().listing.clone();
        let listing = Arc::new(Listing {
            tools: connection::list_tools(peer).await?,
            instructions: peer.peer_info().and_then(|info| info.instructions.clone()).unwrap_or_default(),
            has_resources: resources::exist(peer).await.unwrap_or(known.as_ref().is_some_and(|it| it.has_resources)),
        });
        if known.as_ref() != Some(&listing) {
            self.update(|status| status.listing = Some(listing.clone()));
            if let Err(error) = self.rows.keep_listing(&listing).await {
                tracing::warn!(%error, "cannot store a tool list");
            }
        }
        Ok(())
    }

    /// A server that is down gets one more try now, and the call waits for it.
    pub(crate) async fn connected(&self) -> Result<Peer<RoleClient>, ToolError> {
        let mut watching = self.status.subscribe();
        let mut has_asked = false;
        let settled = async {
            while let Ok(status) =
                watching.wait_for(|it| it.state != State::Starting || it.hangs).await.map(|it| it.clone())
                && status.state != State::Ready
                && !status.hangs
                && !std::mem::replace(&mut has_asked, true)
            {
                self.reconnect();
            }
        };
        self.stopping.run_until_cancelled(timeout(START_TIMEOUT, settled)).await;
        let status = self.status.borrow();
        status.peer.clone().filter(|_| status.state == State::Ready).ok_or_else(|| {
            let reason = status.last_error.as_ref().map_or("it is still starting", |(reason, _)| reason);
            let reason = output::marked(&self.name, reason);
            ToolError(format!("The MCP server {} is unavailable, so nothing was done.\n{reason}", self.name))
        })
    }

    async fn restart_if_hung(&self, peer: &Peer<RoleClient>) {
        if timeout(PROBE_TIMEOUT, connection::list_tools(peer)).await.is_err() {
            self.reconnect();
        }
    }

    /// Ends the present session or pause.
    fn reconnect(&self) {
        self.update(|status| status.state = State::Starting);
    }

    async fn start_wanted(&self) {
        let _ = self.status.subscribe().wait_for(|status| status.state == State::Starting).await;
    }

    fn note_failure(&self, failure: &anyhow::Error, (exit, last_words): (Option<String>, String)) {
        let needs_login = connection::needs_login(failure);
        let mut reason = match exit {
            _ if needs_login => self.login_advice(),
            _ if self.overflow.happened() => format!("it sent a message of over {} MiB", MAX_MESSAGE_BYTES >> 20),
            Some(exit) => format!("it ended with {exit}"),
            None => shorten(&self.scrub(&connection::describe(failure)), 300),
        };
        let last_words = self.scrub(&last_words);
        let lines: Vec<_> = last_words.lines().filter(|line| !line.trim().is_empty()).collect();
        // A Node.js crash ends with its stack and version, not with the error.
        if let Some(line) = lines.iter().rfind(|line| line.contains("Error")).or(lines.last()) {
            reason += &format!("; it wrote: {}", shorten(line, 300));
        }
        self.update(|status| {
            status.state = if needs_login { State::NeedsLogin } else { State::Down };
            status.last_error = Some((reason, chrono::Utc::now()));
            status.hangs = failure.is::<Elapsed>();
        });
    }

    fn login_advice(&self) -> String {
        format!("it needs a login; run `llmagent mcp login {}`, or put a valid token in its headers", self.name)
    }

    /// `text` without whatever in the server's config may be a secret.
    fn scrub(&self, text: &str) -> String {
        let values: Vec<&Secret> = match &self.config.transport {
            McpTransport::Stdio { args, env, .. } => args.iter().chain(env.values()).collect(),
            McpTransport::StreamableHttp { url, headers } | McpTransport::Sse { url, headers } => {
                headers.values().chain([url]).collect()
            }
        };
        let words = values.into_iter().flat_map(|value| value.expose().split_whitespace());
        let secrets = words.filter(|word| word.len() >= 8 && !word.starts_with(['/', '.']));
        secrets.fold(text.into(), |text, secret| Secret::new(secret).scrub(&text))
    }

    fn update(&self, change: impl FnOnce(&mut Status)) {
        self.status.send_modify(change);
        self.changed.notify_one();
    }
}
