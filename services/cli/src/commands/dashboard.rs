//! `llmagent dashboard`

use std::io::IsTerminal;

use anyhow::{Context, bail};
use bus::{
    join::random_id,
    lifecycle::{GetHealth, Health},
    names::WEB,
    slices::Web,
    ticket::{self, Kind},
};
use config::{Config, Home, edit, variables::Variables};

use crate::{output, prompt, provision, stack::Stack};

pub(crate) const TOKEN_VARIABLE: &str = "WEB_TOKEN";

/// Print a link that signs a browser in to the console
///
/// The link works once, within 15 minutes. If the console is off, this offers to turn it on; if nothing runs, to start.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  llmagent dashboard")]
pub(crate) struct Args {
    /// Turn the console on without asking
    #[arg(long, short)]
    yes: bool,
}

pub(crate) async fn run(args: Args, home: &Home) -> anyhow::Result<()> {
    let mut config = config::load(home)?;
    if config.file.web.is_none() {
        if !args.yes
            && !prompt::confirm(
                "The console is off. Turn it on, for this machine only?",
                std::io::stdin().is_terminal(),
            )?
        {
            bail!("the console is off; `llmagent dashboard --yes` turns it on");
        }
        config = turn_on(home).await?;
    }
    let web: Web = serde_json::from_value(config.slice(WEB).config).context("cannot read the console's config")?;
    let state = state(home).await?;
    output::remark("Open this in a browser. It works once, within 15 minutes:");
    output::line(format!("{}/signin?code={}", root(&web), ticket::issue(&web.token, Kind::Link, chrono::Utc::now())))?;
    let start = match state {
        State::Ready => return Ok(()),
        _ if provision::container_host().is_some() => "docker compose --profile web up -d",
        State::OthersRun => "sudo systemctl restart llmagent.target",
        State::NothingRuns => {
            if std::io::stdin().is_terminal() && prompt::confirm("Nothing runs yet. Start llmagent here?", true)? {
                return super::up::everything(home).await;
            }
            "llmagent up"
        }
    };
    output::remark(format!("The console does not run yet. Start it with `{start}`."));
    Ok(())
}

enum State {
    Ready,
    /// Under a supervisor that does not follow the config.
    OthersRun,
    NothingRuns,
}

/// `up` starts the console by itself, so that is waited for.
async fn state(home: &Home) -> anyhow::Result<State> {
    let Ok(Some(stack)) = Stack::running(home).await else { return Ok(State::NothingRuns) };
    match stack.overview().await {
        Some(overview) if overview.private => Ok(State::NothingRuns),
        Some(_) => stack.ready(WEB).await.map(|()| State::Ready),
        None => match stack.bus.request(WEB, &GetHealth {}).await {
            Ok(Health { config_mistake: Some(mistake), .. }) => bail!("{WEB}: {mistake}"),
            Ok(_) => Ok(State::Ready),
            Err(_) => Ok(State::OthersRun),
        },
    }
}

/// A token that `.env` has already is kept, unless it is too short.
pub(crate) fn token(variables: &Variables) -> String {
    let kept = variables.get(TOKEN_VARIABLE).filter(|token| token.chars().count() >= config::MIN_WEB_TOKEN_CHARS);
    kept.map_or_else(random_id, String::from)
}

async fn turn_on(home: &Home) -> anyhow::Result<Config> {
    let reference = edit::store_variable(home, TOKEN_VARIABLE, &token(&Variables::of(home)))?;
    let config = edit::change(home, |draft| Ok(draft.set("web.token", &reference)?))?;
    super::config::applied(home, &config).await?;
    output::remark(format!("The console is on. Its token is {TOKEN_VARIABLE} in {}.", home.env_file().display()));
    Ok(config)
}

/// Compose says where it publishes the port.
fn root(web: &Web) -> String {
    let published = std::env::var("LLMAGENT_WEB_PUBLISHED").ok();
    let listen =
        published.as_deref().unwrap_or(&web.listen).replace("0.0.0.0:", "127.0.0.1:").replace("[::]:", "[::1]:");
    web.url.clone().unwrap_or_else(|| format!("http://{listen}"))
}
