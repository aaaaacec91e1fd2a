//! `llmagent plugins`

use bus::lifecycle::GetHealth;
use config::Home;
use domain::admin::{ListOffers, replies::Offer};
use serde::Serialize;

use crate::{
    output::{self, Format},
    stack::Stack,
    supervisor,
};

/// Show the plugins
#[derive(clap::Args)]
#[command(after_help = "Example:\n  llmagent plugins list")]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List each configured plugin with its state, its tools and the events it hears
    #[command(after_help = "Example:\n  llmagent plugins list --json")]
    List,
}

#[derive(Serialize)]
struct Plugin {
    name: String,
    ready: bool,
    tools: Vec<String>,
    notes: bool,
    events: Vec<String>,
    problems: Vec<String>,
}

pub(crate) async fn run(args: Args, home: &Home) -> anyhow::Result<()> {
    let stack = Stack::reach_with_tools(home).await?;
    let offers = stack.ask_core(&ListOffers {}).await?;
    let mut plugins = Vec::new();
    for spec in supervisor::load_config(home)?.services().iter().filter(|it| it.is_plugin) {
        let Offer { tools, notes, events, .. } =
            offers.iter().find(|offer| offer.name == spec.name).cloned().unwrap_or_default();
        let health = stack.bus.request(&spec.name, &GetHealth {}).await.unwrap_or_default();
        plugins.push(Plugin {
            name: spec.name.clone(),
            ready: health.ready,
            problems: health.problems,
            tools,
            notes,
            events,
        });
    }
    args.format.show(&plugins, || describe(&plugins))
}

fn describe(plugins: &[Plugin]) -> String {
    if plugins.is_empty() {
        return "No plugin is configured. Try `llmagent config set plugins.uuid {}`.".into();
    }
    let rows = plugins.iter().map(|plugin| {
        let state = if plugin.ready { "ready" } else { "down" }.into();
        [plugin.name.clone(), state, plugin.tools.join(", "), plugin.events.join(", "), plugin.problems.join("; ")]
    });
    output::table(["PLUGIN", "STATE", "TOOLS", "EVENTS", "PROBLEMS"], rows)
}
