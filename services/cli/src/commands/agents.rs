//! `llmagent agents`

use config::{Errors, Home, Problem, edit};
use domain::{
    Settings,
    address::DEFAULT_ACCOUNT,
    inbound::{Peer, PeerKind},
    routing::{self, Match, Origin},
};
use serde_json::{Value, json};

use super::config::applied;
use crate::{
    output::{self, Format},
    prompt,
};

/// List, add and delete agents, and say which one answers where
#[derive(clap::Args)]
#[command(after_help = "Example:\n  llmagent agents add family\n  \
    llmagent agents bind --agent family --channel telegram --account family")]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the agents
    #[command(after_help = "Example:\n  llmagent agents list --bindings")]
    List {
        /// Also show where each one answers
        #[arg(long)]
        bindings: bool,
    },
    /// Add an agent, with a starter workspace
    #[command(after_help = "Example:\n  llmagent agents add coder --model deepseek/deepseek-flash")]
    Add {
        #[arg(value_parser = name)]
        id: String,
        /// Default: workspace-ID in the home
        #[arg(long, value_name = "FOLDER")]
        workspace: Option<std::path::PathBuf>,
        /// Default: agents.defaults.model
        #[arg(long)]
        model: Option<String>,
        /// The memory to share. Default: one of its own
        #[arg(long, value_parser = name)]
        space: Option<String>,
    },
    /// Take an agent and its routing rules out of the config. Its workspace, sessions and memory stay
    #[command(after_help = "Example:\n  llmagent agents delete coder")]
    Delete {
        #[arg(value_parser = name)]
        id: String,
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
    /// List the routing rules
    #[command(after_help = "Example:\n  llmagent agents bindings --json")]
    Bindings {
        /// Only this agent's
        #[arg(long, value_parser = name)]
        agent: Option<String>,
    },
    /// Let an agent answer on a channel, an account or a chat
    #[command(after_help = "Example:\n  llmagent agents bind --agent family --channel telegram --peer group:-1001234")]
    Bind {
        #[command(flatten)]
        place: Place,
        /// Default: the default agent
        #[arg(long, value_parser = name)]
        agent: Option<String>,
        /// The memory to use there. Default: the agent's
        #[arg(long, value_parser = name)]
        space: Option<String>,
    },
    /// Remove a routing rule
    #[command(after_help = "Example:\n  llmagent agents unbind --channel telegram --account family")]
    Unbind {
        #[command(flatten)]
        place: Place,
        /// Only if it is this agent's
        #[arg(long, value_parser = name)]
        agent: Option<String>,
    },
    /// Say which agent would answer, and by which rule
    #[command(after_help = "Example:\n  llmagent agents route --channel telegram --peer group:-1001234")]
    Route {
        #[command(flatten)]
        place: Place,
        /// The chat that a thread belongs to. A topic's is implied
        #[arg(long, value_name = "KIND:ID", value_parser = peer)]
        parent: Option<Peer>,
    },
}

#[derive(clap::Args)]
struct Place {
    /// telegram, vk, discord, slack, whatsapp, cli or a plugin
    #[arg(long, value_parser = name)]
    channel: String,
    /// Default: for a rule the whole channel, for a route the account `default`
    #[arg(long, value_parser = |text: &str| if text == "*" { Ok(text.into()) } else { name(text) })]
    account: Option<String>,
    /// direct:ID or group:ID; the id may be * or CHAT:topic:N
    #[arg(long, value_name = "KIND:ID", value_parser = peer)]
    peer: Option<Peer>,
    /// A Discord server
    #[arg(long)]
    guild: Option<String>,
    /// A Slack workspace
    #[arg(long)]
    team: Option<String>,
    /// A Discord role of the sender; may be repeated
    #[arg(long = "role")]
    roles: Vec<String>,
}

impl From<Place> for Match {
    fn from(Place { channel, account, peer, guild, team, roles }: Place) -> Self {
        let ids = bus::services::row(&channel).as_messenger().map(|messenger| messenger.ids).unwrap_or_default();
        let peer = peer.map(|peer| Peer { id: ids.spell(&peer.id), ..peer });
        Self { channel, account: account.filter(|account| account != "*"), peer, guild, team, roles }
    }
}

fn name(text: &str) -> Result<String, &'static str> {
    config::file::values::name(text)
}

fn peer(text: &str) -> Result<Peer, &'static str> {
    let parsed = text.split_once(':').filter(|(_, id)| !id.trim().is_empty()).and_then(|(kind, id)| {
        let kind: PeerKind = serde_json::from_value(kind.trim().to_lowercase().into()).ok()?;
        Some(Peer { kind, id: id.trim().into() })
    });
    parsed.ok_or("write direct:ID or group:ID")
}

pub(crate) async fn run(Args { action, format }: Args, home: &Home) -> anyhow::Result<()> {
    match action.unwrap_or(Action::List { bindings: false }) {
        Action::List { bindings } => list(&config::load(home)?.settings, bindings, format),
        Action::Bindings { agent } => bindings(&config::load(home)?.settings, agent.as_deref(), format),
        Action::Route { place, parent } => route(&config::load(home)?.settings, place.into(), parent, format),
        Action::Add { id, workspace, model, space } => {
            let workspace =
                workspace.map(|path| if path.starts_with("~") { Ok(path) } else { std::path::absolute(path) });
            add(
                home,
                &id,
                present(json!({"id": id, "workspace": workspace.transpose()?, "model": model, "space": space})),
            )
            .await
        }
        Action::Delete { id, yes } => delete(home, &id, yes).await,
        Action::Bind { place, agent, space } => bind(home, &place.into(), agent, space).await,
        Action::Unbind { place, agent } => unbind(home, &place.into(), agent.as_deref()).await,
    }
}

fn list(settings: &Settings, with_bindings: bool, format: Format) -> anyhow::Result<()> {
    let places = |id: &str| -> Vec<String> {
        settings
            .bindings
            .iter()
            .filter(|binding| binding.agent == id)
            .map(|binding| binding.matches.to_string())
            .collect()
    };
    let agents = settings.agents.iter().map(|agent| {
        json!({"id": agent.id, "default": agent.default, "model": agent.models.first(), "fallbacks": agent.models.get(1..),
            "space": agent.space, "workspace": settings.workspace(agent, &agent.space), "agentDir": agent.dir,
            "bindings": places(&agent.id)})
    });
    format.show(&agents.collect::<Value>(), || {
        let rows = settings.agents.iter().map(|agent| {
            [
                format!("{}{}", agent.id, if agent.default { " (default)" } else { "" }),
                agent.models.first().cloned().unwrap_or_default(),
                agent.space.clone(),
                settings.workspace(agent, &agent.space).display().to_string(),
                if with_bindings { places(&agent.id).join(", ") } else { String::new() },
            ]
        });
        output::table(["AGENT", "MODEL", "SPACE", "WORKSPACE", if with_bindings { "BINDINGS" } else { "" }], rows)
    })
}

fn bindings(settings: &Settings, agent: Option<&str>, format: Format) -> anyhow::Result<()> {
    anyhow::ensure!(
        agent.is_none_or(|id| settings.agent(id).is_some()),
        "there is no such agent; see `llmagent agents list`"
    );
    let numbered =
        settings.bindings.iter().enumerate().filter(|(_, binding)| agent.is_none_or(|id| binding.agent == id));
    let listed = numbered.clone().map(|(index, binding)| {
        json!({"agentId": binding.agent, "match": written(&binding.matches), "space": binding.space, "line": line(settings, index)})
    });
    format.show(&listed.collect::<Value>(), || {
        let rows = numbered.map(|(index, binding)| {
            let space = binding.space.clone().unwrap_or_default();
            [binding.matches.to_string(), binding.agent.clone(), space, line(settings, index).to_string()]
        });
        format!(
            "{}\nAnywhere else: {}",
            output::table(["WHERE", "AGENT", "SPACE", "LINE"], rows),
            settings.default_agent()
        )
    })
}

fn route(settings: &Settings, place: Match, parent: Option<Peer>, format: Format) -> anyhow::Result<()> {
    let Match { channel, account, peer, guild, team, roles } = place;
    let forum =
        peer.as_ref().and_then(|peer| Some(Peer { kind: peer.kind, id: peer.id.split_once(":topic:")?.0.into() }));
    let account = account.unwrap_or_else(|| DEFAULT_ACCOUNT.into());
    let origin = Origin { channel, account, peer, parent: parent.or(forum), guild, team, roles };
    let Some((index, tier)) = routing::route(&settings.bindings, &origin) else {
        let agent = settings.default_agent();
        return format.show(&json!({"agent": agent, "rule": "default"}), || {
            format!("{agent}: no binding matches, and it is the default agent")
        });
    };
    let binding = &settings.bindings[index];
    let line = line(settings, index);
    let found = json!({"agent": binding.agent, "rule": tier.to_string(), "binding": index,
        "match": written(&binding.matches), "space": binding.space, "line": line});
    format.show(&found, || {
        format!("{}: by {tier}, the binding `{}` on line {line} of config.yaml", binding.agent, binding.matches)
    })
}

async fn add(home: &Home, id: &str, entry: Value) -> anyhow::Result<()> {
    let config = edit::change(home, |draft| {
        let before = config::parse(home, &draft.text())?;
        if before.settings.agent(id).is_some() {
            return Err(refusal(format!("there is already an agent {id}")));
        }
        // The implied `main` would vanish once there is a list.
        if before.file.agents.list.is_empty() {
            draft.set("agents.list", &json!([{"id": "main", "default": true}]))?;
        }
        Ok(draft.push("agents.list", &entry)?)
    })?;
    applied(home, &config).await?;
    let workspace = config.settings.agent(id).map(|agent| agent.workspace.display().to_string()).unwrap_or_default();
    output::line(format!("Added {id}, with the workspace {workspace}."))
}

async fn delete(home: &Home, id: &str, yes: bool) -> anyhow::Result<()> {
    let settings = config::load(home)?.settings;
    let agent = settings.named_agent(id)?;
    anyhow::ensure!(!agent.default, "{id} is the default agent; first give another one `default: true`");
    let bound =
        settings.bindings.iter().filter(|binding| binding.agent == id).map(|binding| binding.matches.to_string());
    let moved: String = bound.map(|place| format!(" Another agent will answer on {place}.")).collect();
    if !yes && !prompt::confirm(&format!("Delete {id}?{moved}"), false)? {
        anyhow::bail!("nothing was deleted; answer y, or add --yes");
    }
    let config = edit::change(home, |draft| {
        let before = config::parse(home, &draft.text())?.settings;
        let mut last_first = before.bindings.iter().enumerate().rev().filter(|(_, binding)| binding.agent == id);
        last_first.try_for_each(|(index, _)| draft.remove(&format!("bindings.{index}")))?;
        Ok(before.agent(id).iter().try_for_each(|agent| draft.remove(&agent.key))?)
    })?;
    applied(home, &config).await?;
    output::line(format!("Deleted {id}.{moved} Its sessions, its memory and {} stay.", agent.workspace.display()))
}

async fn bind(home: &Home, place: &Match, agent: Option<String>, space: Option<String>) -> anyhow::Result<()> {
    let mut agent = agent;
    let config =
        edit::change(home, |draft| {
            let before = config::parse(home, &draft.text())?.settings;
            let agent = agent.get_or_insert_with(|| before.default_agent().into());
            match before.bindings.iter().enumerate().find(|(_, binding)| binding.matches == *place) {
                Some((_, other)) if other.agent != *agent => {
                    Err(refusal(format!("{place} is bound to {}; unbind it first", other.agent)))
                }
                Some((index, _)) => Ok(space
                    .iter()
                    .try_for_each(|space| draft.set(&format!("bindings.{index}.space"), &json!(space)))?),
                None => Ok(draft
                    .push("bindings", &present(json!({"agentId": agent, "match": written(place), "space": space})))?),
            }
        })?;
    applied(home, &config).await?;
    for finding in crate::doctor::rules::dead_binding(&config, place) {
        output::remark(format!("warning: nothing can match this yet: {finding}"));
    }
    output::line(format!("{} answers on {place}.", agent.unwrap_or_default()))
}

async fn unbind(home: &Home, place: &Match, agent: Option<&str>) -> anyhow::Result<()> {
    let config = edit::change(home, |draft| {
        let before = config::parse(home, &draft.text())?.settings;
        let named =
            |binding: &routing::Binding| binding.matches == *place && agent.is_none_or(|id| binding.agent == id);
        if !before.bindings.iter().any(named) {
            return Err(refusal(format!("there is no such binding for {place}; see `llmagent agents bindings`")));
        }
        let mut last_first = before.bindings.iter().enumerate().rev().filter(|(_, binding)| named(binding));
        Ok(last_first.try_for_each(|(index, _)| draft.remove(&format!("bindings.{index}")))?)
    })?;
    applied(home, &config).await?;
    output::line(format!("Unbound {place}."))
}

fn refusal(message: String) -> Errors {
    Problem::general(message).into()
}

fn line(settings: &Settings, binding: usize) -> u32 {
    settings.lines.get(&format!("bindings.{binding}")).copied().unwrap_or_default()
}

/// As the config spells it.
fn written(place: &Match) -> Value {
    let roles = Some(&place.roles).filter(|roles| !roles.is_empty());
    present(json!({"channel": place.channel, "accountId": place.account, "peer": place.peer, "guildId": place.guild,
        "teamId": place.team, "roles": roles}))
}

fn present(mut value: Value) -> Value {
    config::render::prune(&mut value);
    value
}
