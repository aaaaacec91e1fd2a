//! `llmagent models`

use config::Home;
use domain::{
    Settings,
    model::{Effort, Price, Source, Sources, catalog},
    settings::{Api, Model, Provider},
};
use serde::Serialize;

use crate::{
    output::{self, Format},
    supervisor,
};

/// Show the models
#[derive(clap::Args)]
#[command(after_help = "Example:\n  llmagent models list")]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// Also every model that the catalog has for a provider with a key
    #[arg(long, global = true)]
    all: bool,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the usable models that the config names, with where each figure comes from
    #[command(after_help = "Example:\n  llmagent models list --json | jq '.[] | {id, cost}'")]
    List,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Listed {
    /// `provider/id`
    id: String,
    alias: Vec<String>,
    api: Api,
    context_window: u64,
    max_tokens: Option<u64>,
    input: &'static [&'static str],
    reasoning_effort: Option<Effort>,
    cost: Option<Price>,
    sources: Sources,
}

pub(crate) fn run(Args { all, format, .. }: Args, home: &Home) -> anyhow::Result<()> {
    let settings = supervisor::load_config(home)?.settings;
    let mut names: Vec<_> = settings.agents.iter().flat_map(|it| it.all_models()).cloned().collect();
    names.extend(settings.models.iter().map(Model::name));
    for provider in settings.providers.values().filter(|provider| all && is_usable(&settings, provider)) {
        let own = catalog::entries().filter(|entry| Some(entry.vendor) == catalog::vendor(provider));
        names.extend(own.map(|entry| format!("{}/{}", provider.name, entry.id)));
    }
    let mut seen = std::collections::HashSet::new();
    let mut listed = Vec::new();
    for model in names.iter().filter_map(|name| settings.model(name)).filter(|model| seen.insert(model.name())) {
        match settings.providers.get(&model.provider).filter(|provider| is_usable(&settings, provider)) {
            Some(provider) => listed.push(Listed::of(model, provider)),
            None => output::remark(format!("{} is left out: its provider is off; see `llmagent doctor`", model.name())),
        }
    }
    let header = ["MODEL", "WINDOW", "LONGEST REPLY", "READS", "$ A MILLION IN / OUT"];
    format.show(&listed, || output::table(header, listed.iter().map(Listed::row)))
}

fn is_usable(settings: &Settings, provider: &Provider) -> bool {
    let has_key =
        provider.missing_key.is_none() || settings.agents.iter().any(|it| it.keys.contains_key(&provider.name));
    provider.disabled.is_none() && has_key
}

impl Listed {
    fn of(model: Model, provider: &Provider) -> Self {
        Self {
            id: model.name(),
            alias: model.aliases,
            api: provider.api,
            context_window: model.context_window,
            max_tokens: model.max_tokens.or(model.longest_reply),
            input: if model.sees_images { &["text", "image"] } else { &["text"] },
            reasoning_effort: model.effort,
            cost: model.price,
            sources: model.sources,
        }
    }

    fn row(&self) -> [String; 5] {
        let cell = |figure: Option<String>, source: Source| {
            format!("{} ({})", figure.as_deref().unwrap_or("-"), format!("{source:?}").to_lowercase())
        };
        [
            self.alias.iter().fold(self.id.clone(), |all, alias| format!("{all}, {alias}")),
            cell(Some(self.context_window.to_string()), self.sources.context_window),
            cell(self.max_tokens.map(|tokens| tokens.to_string()), self.sources.max_tokens),
            cell(Some(self.input.join(", ")), self.sources.input),
            cell(self.cost.map(|cost| format!("{} / {}", cost.input, cost.output)), self.sources.cost),
        ]
    }
}
