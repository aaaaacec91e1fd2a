//! `llmagent mcp`

use std::{future::ready, sync::OnceLock, time::Duration};

use anyhow::{Context, bail};
use bus::{
    mcp::{BeginLogin, FinishLogin, ListServers, Logout, Server, State},
    names::MCP,
};
use config::Home;
use domain::Secret;
use futures::{StreamExt, stream::FuturesUnordered};
use hyper::{
    Request, Response, StatusCode, body::Incoming, header::CONTENT_TYPE, server::conn::http1, service::service_fn,
};
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream};
use url::Url;

use crate::{
    input,
    output::{self, Format},
    stack::Stack,
    supervisor,
};

const LOGIN_TIMEOUT: Duration = Duration::from_secs(600);
const MAX_REQUEST_BYTES: usize = 64 << 10;

/// Show MCP servers, and log in to those that use OAuth
#[derive(clap::Args)]
#[command(after_help = "Example:\n  llmagent mcp list\n  llmagent mcp login docs")]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show each server's state, its tools and its last error
    #[command(after_help = "Example:\n  llmagent mcp list --json | jq -r '.[].tools[].name'")]
    List(Format),
    Login(Login),
    /// Forget a server's OAuth tokens
    #[command(after_help = "Example:\n  llmagent mcp logout docs")]
    Logout {
        /// Its name under mcp.servers
        server: String,
    },
}

/// Log in to a server with OAuth
///
/// It prints an address to open. If the browser is on another machine, paste here the address where it ends up.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  llmagent mcp login docs\n  llmagent mcp login crm --client-id abc --port 8976")]
struct Login {
    /// Its name under mcp.servers
    server: String,
    /// A scope to ask for, in place of those that the server suggests; may be repeated
    #[arg(long = "scope", value_name = "SCOPE")]
    scopes: Vec<String>,
    /// The id of an application that you registered, for a server that registers none by itself
    #[arg(long)]
    client_id: Option<String>,
    /// That application's secret
    #[arg(long, env = "LLMAGENT_MCP_CLIENT_SECRET", hide_env_values = true)]
    client_secret: Option<String>,
    /// The port in the redirect address http://127.0.0.1:PORT/callback [default: a free one]
    #[arg(long)]
    port: Option<u16>,
}

pub(crate) async fn run(args: Args, home: &Home) -> anyhow::Result<()> {
    let has_none = supervisor::load_config(home).is_ok_and(|it| it.services().iter().all(|spec| spec.name != MCP));
    if let (Action::List(format), true) = (&args.action, has_none) {
        return format.show(&Vec::<Server>::new(), || describe(&[]));
    }
    let stack = Stack::reach(home, &[MCP]).await?;
    match args.action {
        Action::List(format) => {
            let servers = stack.request(MCP, &ListServers {}).await?;
            format.show(&servers, || describe(&servers))
        }
        Action::Login(login) => log_in(&stack, login).await,
        Action::Logout { server } => match stack.request(MCP, &Logout { server: server.clone() }).await? {
            true => output::line(format!("Logged out of {server}.")),
            false => output::line(format!("There was no login to {server}.")),
        },
    }
}

fn describe(servers: &[Server]) -> String {
    if servers.is_empty() {
        return "No MCP server is enabled. Add one under mcp.servers in config.yaml.".into();
    }
    servers.iter().map(describe_one).collect::<Vec<_>>().join("\n\n")
}

fn describe_one(server: &Server) -> String {
    let state = match server.state {
        State::Starting => "starting",
        State::Ready => "ready",
        State::NeedsLogin => "needs a login",
        State::Disabled => "disabled",
        State::Down => "down",
    };
    let mut facts = vec![state.to_owned()];
    if server.state != State::Disabled {
        facts.extend([server.transport.clone(), format!("{} tools", server.tools.len())]);
    }
    facts.extend(server.protocol.iter().map(|revision| format!("MCP {revision}")));
    facts.extend((server.restarts > 0).then(|| format!("{} restarts", server.restarts)));
    let mut lines = vec![format!("{}: {}", server.name, facts.join(", "))];
    let when = server.last_error_at.map(|at| format!(" ({})", output::ago(at))).unwrap_or_default();
    lines.extend(server.last_error.iter().map(|error| format!("  last error{when}: {error}")));
    lines.extend(server.left_out.iter().map(|tool| format!("  left out: {tool}")));
    let width = server.tools.iter().map(|tool| tool.name.len()).max().unwrap_or(0);
    lines.extend(server.tools.iter().map(|tool| format!("  {:width$}  {}", tool.name, tool.summary).trim_end().into()));
    lines.join("\n")
}

async fn log_in(stack: &Stack, login: Login) -> anyhow::Result<()> {
    let Login { server, scopes, client_id, client_secret, port } = login;
    let listener = TcpListener::bind(("127.0.0.1", port.unwrap_or(0))).await.context("cannot listen on that --port")?;
    let redirect = Url::parse(&format!("http://{}/callback", listener.local_addr()?))?;
    let redirect_uri = redirect.to_string();
    let client_secret = client_secret.map(Secret::new);
    let begin = BeginLogin { server: server.clone(), redirect_uri, client_id, client_secret, scopes };
    let address = Url::parse(&stack.request(MCP, &begin).await?)?;
    output::remark("Open this address. If the browser is on another machine, paste here the address where it ends up.");
    output::line(&address)?;
    let state = parameter(&address, "state");
    let is_ours = |callback: &Url| parameter(callback, "state") == state;
    let callback = tokio::select! {
        callback = visited(listener, &redirect, is_ours) => callback?,
        Some(callback) = pasted(is_ours) => callback,
        () = tokio::time::sleep(LOGIN_TIMEOUT) => bail!("the login was not finished within ten minutes"),
    };
    if let Some(error) = parameter(&callback, "error") {
        bail!("the login was refused: {}", parameter(&callback, "error_description").unwrap_or(error));
    }
    stack.request(MCP, &FinishLogin { server: server.clone(), callback: Secret::new(callback) }).await?;
    output::line(format!("Logged in to {server}."))
}

fn parameter(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}

/// Browsers open spare connections and ask for icons, so requests are taken side by side until ours comes.
async fn visited(listener: TcpListener, redirect: &Url, is_ours: impl Fn(&Url) -> bool) -> anyhow::Result<Url> {
    let mut visits = FuturesUnordered::new();
    loop {
        tokio::select! {
            accepted = listener.accept() => visits.push(answer(accepted?.0, redirect, &is_ours)),
            Some(visit) = visits.next() => if let Some(callback) = visit {
                return Ok(callback);
            },
        }
    }
}

async fn answer(stream: TcpStream, redirect: &Url, is_ours: impl Fn(&Url) -> bool) -> Option<Url> {
    let callback = OnceLock::new();
    let page = service_fn(|request: Request<Incoming>| {
        let response = Response::builder().header(CONTENT_TYPE, "text/plain");
        ready(match redirect.join(&request.uri().to_string()).ok().filter(&is_ours) {
            Some(url) => {
                callback.get_or_init(|| url);
                response.body("Return to the terminal.".to_owned())
            }
            None => response.status(StatusCode::NOT_FOUND).body(String::new()),
        })
    });
    let mut server = http1::Builder::new();
    server.keep_alive(false).half_close(true).max_buf_size(MAX_REQUEST_BYTES);
    // The code counts once it has arrived, whether or not the browser waits for the page.
    let _ = server.serve_connection(TokioIo::new(stream), page).await;
    callback.into_inner()
}

async fn pasted(is_ours: impl Fn(&Url) -> bool) -> Option<Url> {
    loop {
        let line = tokio::task::spawn_blocking(input::line).await.ok()?;
        let line = line.inspect_err(|error| output::remark(format!("Pasting no longer works: {error:#}"))).ok()??;
        let is_callback = |url: &Url| is_ours(url) && ["code", "error"].iter().any(|key| parameter(url, key).is_some());
        match Url::parse(line.trim()).ok().filter(is_callback) {
            Some(callback) => return Some(callback),
            None => output::remark("That is not where this login ends. The address starts with http://127.0.0.1."),
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    #[tokio::test]
    async fn the_callback_is_taken_despite_a_spare_connection_an_icon_and_a_closed_tab() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let redirect = Url::parse(&format!("http://{address}/callback")).unwrap();
        let get = async |path: &str| {
            let mut stream = TcpStream::connect(address).await.unwrap();
            stream.write_all(format!("GET {path} HTTP/1.1\r\nhost: {address}\r\n\r\n").as_bytes()).await.unwrap();
            stream
        };
        let browser = async {
            let spare = TcpStream::connect(address).await.unwrap();
            let mut icon = String::new();
            get("/favicon.ico").await.read_to_string(&mut icon).await.unwrap();
            assert!(icon.starts_with("HTTP/1.1 404"), "{icon}");
            drop(get("/callback?code=1&state=ours").await);
            spare
        };
        let is_ours = |url: &Url| parameter(url, "state").is_some_and(|state| state == "ours");
        let both = async { tokio::join!(visited(listener, &redirect, is_ours), browser) };
        let (callback, _spare) = tokio::time::timeout(Duration::from_secs(10), both).await.unwrap();
        assert_eq!(callback.unwrap().query(), Some("code=1&state=ours"));
    }
}
