//! `llmagent plugins`

use bus::{lifecycle::GetHealth, names::BUILT_IN};
use config::Home;
use domain::admin::Query;
use serde::{Deserialize, Serialize};
use serde_json::Value;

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

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
struct Plugin {
    name: String,
    ready: bool,
    tools: Vec<String>,
    notes: bool,
    events: Vec<String>,
    /// How many events it has yet to take.
    behind: Value,
    problems: Vec<String>,
}

pub(crate) async fn run(args: Args, home: &Home) -> anyhow::Result<()> {
    let stack = Stack::reach_with_tools(home).await?;
    let announced: Vec<Plugin> = serde_json::from_value(stack.query(&Query::Providers).await?.json)?;
    let mut plugins = Vec::new();
    for spec in supervisor::load_config(home)?.services().iter().filter(|it| !BUILT_IN.contains(&it.name.as_str())) {
        let offer = announced.iter().find(|plugin| plugin.name == spec.name).cloned().unwrap_or_default();
        let health = stack.bus.request(&spec.name, &GetHealth {}).await.unwrap_or_default();
        plugins.push(Plugin { name: spec.name.clone(), ready: health.ready, problems: health.problems, ..offer });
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
