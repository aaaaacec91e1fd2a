//! Reads an OpenClaw folder, of either generation, into a [`Plan`] for a new home.
//!
//! Invariants: nothing is written to OpenClaw's folder; every key that is not carried is in the report; and nobody
//! but a sole user, who becomes the owner, gains a right, so a restriction that cannot be expressed becomes a stricter one.

mod addresses;
mod agents;
mod channels;
mod conversations;
mod document;
mod extras;
mod files;
mod groups;
mod jobs;
mod keys;
mod models;
mod part;
mod policy;
mod report;
mod rights;
mod routing;
mod store;
mod transcript;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::Context;
use config::{Home, render, variables::Variables};
use domain::{Address, admin::ImportedSession, routing::Binding};
pub use report::{Line, Outcome, Report};
use serde_json::{Value, json};

use crate::{agents::Agent, part::Part, store::Database};

/// Everything that the new home will hold. Making it writes nothing there.
#[derive(Default)]
pub struct Plan {
    pub report: Report,
    /// The text of `config.yaml`. It holds no secret.
    pub config: String,
    /// A config that says only who is who, and so is valid whatever the real one lacks. State is loaded under it.
    pub skeleton: String,
    /// Senders whom OpenClaw had approved, each with the agent that answered.
    pub grants: Vec<(Address, String)>,
    /// Whole histories, each with an offset of zero.
    pub conversations: Vec<ImportedSession>,
    /// By path within the home.
    texts: BTreeMap<PathBuf, domain::Secret>,
    copies: Vec<files::Copy>,
}

/// OpenClaw's folder, if there is one where OpenClaw itself would look.
pub fn find() -> Option<PathBuf> {
    let named = std::env::var_os("OPENCLAW_STATE_DIR").filter(|path| !path.is_empty()).map(PathBuf::from);
    named.or_else(|| Some(std::env::home_dir()?.join(".openclaw"))).filter(|folder| folder.is_dir())
}

/// `file` is the config, where that is not `openclaw.json` in `folder`. `environment` is this process's.
pub async fn plan(folder: &Path, file: Option<&Path>, home: &Home, environment: &Variables) -> anyhow::Result<Plan> {
    let folder = folder.canonicalize().with_context(|| format!("cannot open {}", folder.display()))?;
    let mut document = document::read(&file.map_or_else(|| folder.join("openclaw.json"), Into::into))?;
    let mut import = Import {
        state: Database::open(&folder.join("state/openclaw.sqlite")).await?,
        folder,
        home: home.clone(),
        environment: environment.clone(),
        secrets: Variables::default(),
        secret_providers: Value::Null,
        config: json!({}),
        agents: Vec::new(),
        bindings: Vec::new(),
        explicit: false,
        owners: Vec::new(),
        lost_senders: false,
        moved: Vec::new(),
        plan: Plan::default(),
    };
    import.variables(&mut document);
    let (root, leftovers) = Part::root(document);
    import.convert(root).await?;
    leftovers.report(&mut import.plan.report);
    Ok(import.finish())
}

/// The work in progress. Each module adds the methods for its own topic.
struct Import {
    folder: PathBuf,
    home: Home,
    environment: Variables,
    /// The new `.env`.
    secrets: Variables,
    /// Where OpenClaw's secret references lead.
    secret_providers: Value,
    state: Database,
    /// The new config, without what the fields below hold.
    config: Value,
    /// The default one first.
    agents: Vec<Agent>,
    bindings: Vec<Binding>,
    /// Whether OpenClaw refuses what no binding matches.
    explicit: bool,
    owners: Vec<Address>,
    /// OpenClaw let in somebody who is not carried over, and who may be its owner.
    lost_senders: bool,
    /// Spellings of OpenClaw's workspaces, each with the new path.
    moved: Vec<(String, String)>,
    plan: Plan,
}

impl Import {
    /// Later steps need what earlier ones found: rights depend on routing, and routing on the agents.
    async fn convert(&mut self, mut root: Part) -> anyhow::Result<()> {
        let mut roster = root.take("agents");
        let mut tools = root.take("tools");
        let mut session = root.take("session");
        let mut defaults = roster.take("defaults");
        self.secret_providers = root.take("secrets").take("providers").value();
        self.roster(&mut roster, &mut defaults).await?;
        self.workspaces(&mut defaults);
        self.keys().await?;
        self.models(root.take("models"), &mut defaults);
        self.bindings(root.take("bindings"));
        self.channels(root.take("channels"), root.take("messages").take("groupChat").take("historyLimit")).await?;
        self.people(&mut session, root.take("commands").take("ownerAllowFrom"));
        self.extras(&mut root, &mut tools, &mut defaults);
        self.rights(tools, &mut defaults).await?;
        self.sessions().await?;
        self.jobs().await?;
        self.heartbeats(defaults.take("heartbeat"));
        self.conversations().await?;
        self.agents.iter_mut().for_each(|agent| agent.given.close());
        Ok(())
    }

    fn finish(mut self) -> Plan {
        self.config["bindings"] = self.written_bindings();
        let mut skeleton = json!({
            "agents": {"defaults": {"model": "ollama/unused"}, "list": self.agents.iter().map(Agent::identity).collect::<Value>()},
            "memory": {"enabled": false},
            "scheduler": {"enabled": false},
        });
        for section in ["timezone", "owners", "addressbook", "session", "bindings"] {
            skeleton[section] = self.config[section].clone();
        }
        self.config["agents"]["list"] = self.agents.iter().map(|agent| agent.written.clone()).collect();
        self.plan.skeleton = render::commented(skeleton);
        self.plan.config = format!("# Imported from OpenClaw.\n{}", render::commented(self.config.take()));
        let lines = self.secrets.values.iter().map(|(name, value)| config::variables::env_line(name, value.expose()));
        self.write(".env", lines.collect::<String>());
        self.check();
        self.plan
    }

    /// What `config check` will say becomes the user's list of things to add.
    fn check(&mut self) {
        let mut variables = self.secrets.clone();
        variables.values.extend(self.environment.values.clone());
        let has_own_key = |warning: &String| {
            self.agents
                .iter()
                .any(|agent| agent.keyed.iter().any(|name| warning.contains(&format!("the provider {name} is off"))))
        };
        let open = match config::parse_with(&self.home, &self.plan.config, &variables) {
            Ok(config) => config.warnings.into_iter().filter(|warning| !has_own_key(warning)).collect::<Vec<_>>(),
            Err(errors) => errors.0.iter().map(ToString::to_string).collect(),
        };
        open.into_iter().for_each(|problem| self.plan.report.ask(format!("Complete the config: {problem}")));
    }

    fn write(&mut self, path: impl Into<PathBuf>, text: String) {
        self.plan.texts.insert(path.into(), domain::Secret::new(text));
    }

    fn carried(&mut self, what: impl Into<String>, how: impl Into<String>) {
        self.plan.report.add(Outcome::Carried, what.into(), how.into());
    }

    fn changed(&mut self, what: impl Into<String>, why: impl Into<String>) {
        self.plan.report.add(Outcome::Changed, what.into(), why.into());
    }

    fn left(&mut self, what: impl Into<String>, why: impl Into<String>) {
        self.plan.report.add(Outcome::LeftBehind, what.into(), why.into());
    }
}

/// A name as OpenClaw normalises an id, which also makes it one of ours.
fn name(id: &str) -> String {
    let safe = |c: char| if c.is_ascii_alphanumeric() || c == '_' { c.to_ascii_lowercase() } else { '-' };
    let name: String = id.trim().chars().map(safe).take(64).collect();
    Some(name.trim_matches('-')).filter(|name| !name.is_empty()).unwrap_or("main").into()
}

/// Free text for the config, where `${` would otherwise name a variable.
fn literal(text: &str) -> String {
    text.replace("${", "$${")
}

fn duration(milliseconds: u64) -> String {
    humantime::format_duration(std::time::Duration::from_secs(milliseconds.div_ceil(1000))).to_string().replace(' ', "")
}

/// `None` for an empty list, which the config then leaves out.
fn some<T>(list: Vec<T>) -> Option<Vec<T>> {
    Some(list).filter(|list| !list.is_empty())
}
