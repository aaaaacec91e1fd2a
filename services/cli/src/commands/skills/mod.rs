//! `llmagent skills`.

mod check;
mod fetch;
mod installed;
mod unpack;

use bus::names::CORE;
use config::{Config, Home};
use domain::{admin::ListSkills, settings::Agent, tool::ToolError};
use workspace::{Skill, Toolkit};

use crate::{output::Format, supervisor::launch};

/// Show, install and check skills
#[derive(clap::Args)]
#[command(after_help = "Example:\n  llmagent skills list --agent family")]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// The agent whose skills are meant [default: the default agent]
    #[arg(long, value_name = "ID", global = true)]
    agent: Option<String>,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the skills, and why any is skipped
    #[command(after_help = "Example:\n  llmagent skills list")]
    List,
    /// Install a skill for every agent, and show what it asks for. Nothing of it is run
    #[command(after_help = "Example:\n  llmagent skills install 'https://example.org/team/skills.git#weather'")]
    Install {
        /// A folder, a zip or a git URL, each with an optional #subfolder
        source: String,
        /// Replace a skill of the same name
        #[arg(long)]
        force: bool,
    },
    /// Fetch installed skills again from where they came
    #[command(after_help = "Example:\n  llmagent skills update weather")]
    Update {
        /// [default: all]
        name: Option<String>,
        /// Also one whose files you have changed
        #[arg(long)]
        force: bool,
    },
    /// Remove a skill, and its approval
    #[command(after_help = "Example:\n  llmagent skills remove weather")]
    Remove {
        name: String,
        /// Also one that could not be installed again as it is
        #[arg(long, alias = "yes")]
        force: bool,
    },
    /// Say what skills lack, and how to get it. The exit status is 1 if anything is missing
    #[command(after_help = "Example:\n  llmagent skills check weather")]
    Check {
        /// [default: all]
        name: Option<String>,
    },
}

pub(crate) async fn run(Args { action, agent, format }: Args, home: &Home) -> anyhow::Result<()> {
    let skills = || Skills::open(home, agent.as_deref(), format);
    match action.unwrap_or(Action::List) {
        Action::List => super::reports::report(home, ListSkills { agent }, format).await,
        Action::Install { source, force } => skills()?.install(&source, force).await,
        Action::Update { name, force } => skills()?.update(name.as_deref(), force).await,
        Action::Remove { name, force } => skills()?.remove(&name, force),
        Action::Check { name } => skills()?.check(name.as_deref()),
    }
}

/// The skills as one agent finds them. It needs no running core.
struct Skills<'a> {
    home: &'a Home,
    config: Config,
    agent: Agent,
    toolkit: Toolkit,
    format: Format,
}

impl<'a> Skills<'a> {
    fn open(home: &'a Home, agent: Option<&str>, format: Format) -> anyhow::Result<Self> {
        let config = config::load(home)?;
        let agent = config.settings.named_agent(agent.unwrap_or(config.settings.default_agent()))?.clone();
        let toolkit = Toolkit::new(home.root(), &home.state(CORE)).with_child(launch::our_binary(CORE));
        Ok(Self { home, config, agent, toolkit, format })
    }

    fn all(&self) -> Vec<Skill> {
        self.toolkit.skills(&self.config.settings, &self.agent, &self.agent.space)
    }

    fn named(&self, name: &str) -> anyhow::Result<Vec<Skill>> {
        let is_meant =
            |skill: &Skill| skill.listing.name.to_lowercase() == name.to_lowercase() || skill.folder.ends_with(name);
        let found: Vec<_> = self.all().into_iter().filter(is_meant).collect();
        anyhow::ensure!(
            !found.is_empty(),
            "there is no skill {name}; `llmagent skills list` shows those that there are"
        );
        Ok(found)
    }
}

fn failed(error: ToolError) -> anyhow::Error {
    anyhow::Error::msg(error.0)
}
