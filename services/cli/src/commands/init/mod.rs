//! `llmagent init`

mod messengers;
mod questions;

use std::io::IsTerminal;

use anyhow::{Context, bail};
use config::{Errors, Home, KNOWN_PROVIDERS, edit, render, variables::Variables};
use domain::{Language, Phrase, Secret, phrase};
use serde_json::{Value, json};

use self::messengers::Messengers;
use super::dashboard;
use crate::{
    doctor::{Level, probes},
    output::{self, Failed, Usage},
    prompt, provision,
    stack::Stack,
};

/// What a model of a few billion parameters can choose among.
const SMALL_TOOLS: &[&str] = &["read", "write", "ls"];

/// Set up a model and channels, check them, and write the config
#[derive(clap::Args, Default)]
#[command(after_help = "Examples:\n  llmagent init\n  \
    DEEPSEEK_API_KEY=... llmagent init --yes --model deepseek/deepseek-flash\n  \
    llmagent init --yes --model local/qwen3 --base-url http://127.0.0.1:8080/v1 --context-window 16384\n\n\
    Without --yes it asks for what the flags leave out. Secrets go to .env, not into config.yaml.")]
pub(crate) struct Args {
    /// PROVIDER/MODEL. openai, anthropic, deepseek, openrouter, gigachat and ollama need no --base-url
    #[arg(long)]
    model: Option<String>,
    /// The root of the provider's API
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// The provider's protocol
    #[arg(long, value_parser = ["openai-completions", "openai-responses", "anthropic-messages", "ollama", "gigachat"])]
    api: Option<String>,
    /// Default: the variable PROVIDER_API_KEY, which other users cannot see in the process list
    #[arg(long, value_name = "KEY")]
    api_key: Option<String>,
    /// The model's window
    #[arg(long, value_name = "TOKENS")]
    context_window: Option<u64>,
    /// The model reads pictures
    #[arg(long)]
    vision: bool,
    /// Only a few file tools and short replies, for a model of a few billion parameters
    #[arg(long)]
    small: bool,
    #[command(flatten)]
    messengers: Messengers,
    /// For every connection, such as socks5h://127.0.0.1:1080
    #[arg(long, value_name = "URL")]
    proxy: Option<String>,
    /// Certificates to trust besides the system's, as PEM or DER
    #[arg(long, value_name = "FILE")]
    ca_file: Option<std::path::PathBuf>,
    /// Of the product's own chat messages
    #[arg(long, value_parser = ["en", "ru"])]
    language: Option<String>,
    /// Such as Europe/Moscow. Default: the host's
    #[arg(long, value_name = "ZONE")]
    timezone: Option<String>,
    /// Web search with no key: duckduckgo, or the URL of a SearXNG
    #[arg(long, value_name = "SERVICE")]
    search: Option<String>,
    /// Tidy the memory when a chat goes quiet, at one model call each time
    #[arg(long)]
    tidy: bool,
    /// Turn on the console, a page on this machine to chat in and to see what runs
    #[arg(long)]
    console: bool,
    /// Ask nothing
    #[arg(long, short)]
    yes: bool,
    /// Do not try the model and the channels
    #[arg(long)]
    no_check: bool,
    /// Replace a config that exists; it is kept as config.yaml.bak
    #[arg(long)]
    force: bool,
}

pub(crate) async fn run(mut args: Args, home: &Home) -> anyhow::Result<()> {
    if home.config_file().exists() && !args.force {
        bail!(
            "{} exists; change it with `llmagent config set`, or replace it with --force",
            home.config_file().display()
        );
    }
    // With a model named and nobody at the keyboard, the flags are all there is.
    let asks = !args.yes && (args.model.is_none() || std::io::stdin().is_terminal());
    if asks {
        args.ask_language()?;
    }
    let language = args.language.as_deref().map_or(Ok(Language::ENGLISH), str::parse)?;
    let say = |phrase: Phrase| phrase.in_language(language);
    if let Some(folder) = openclaw::find().map(|folder| folder.display().to_string()) {
        let question = say(phrase!("init-import", folder = folder));
        if asks && args.model.is_none() && prompt::confirm(&question, std::io::stdin().is_terminal())? {
            super::import::from_usual_place(home, args.force).await?;
            return args.language.iter().try_for_each(|code| Ok(edit::set(home, "language", code).map(drop)?));
        }
        output::remark(say(phrase!("init-import-later", folder = folder)));
    }
    let mut variables = Variables::of(home);
    if asks {
        args.ask(&variables, language)?;
    }
    let (text, secrets) = args.compose(&variables)?;
    variables.values.extend(secrets.iter().map(|(name, value)| (name.clone(), Secret::new(value))));
    let config = config::parse_with(home, &text, &variables).map_err(without_lines)?;
    if !args.no_check {
        output::remark(say(phrase!("init-trying")));
        let failures: Vec<_> = probes::models(&config).await.into_iter().filter(|it| it.level != Level::Ok).collect();
        failures.iter().for_each(|finding| output::remark(finding.to_string()));
        if failures.iter().any(|it| it.level == Level::Error)
            && !(asks && prompt::confirm(&say(phrase!("init-save-anyway")), false)?)
        {
            bail!(say(phrase!("init-not-written")));
        }
    }
    for (name, value) in &secrets {
        edit::store_variable(home, name, value)?;
    }
    let config = edit::change(home, |draft| {
        *draft = edit::Draft::new(&text);
        Ok(())
    })?;
    super::config::applied(home, &config).await?;
    let [file, workspace] = [home.config_file(), home.workspace("main")].map(|path| path.display().to_string());
    output::line(say(phrase!("init-wrote", config = file, workspace = workspace)))?;
    // Under compose the channels run in containers of their own, which start only once there is a config.
    let waits_for_compose = provision::container_host().is_some() && !matches!(Stack::running(home).await, Ok(Some(_)));
    let mut findings =
        if args.no_check || waits_for_compose { Vec::new() } else { probes::channels(home, &config).await };
    // That it is not linked yet is the next step, and no failure.
    findings.retain(|finding| !finding.to_string().contains("channels login"));
    findings.iter().for_each(|finding| output::remark(finding.to_string()));
    output::line(say(args.next_steps(waits_for_compose)))?;
    if findings.iter().any(|finding| finding.level == Level::Error) { Err(Failed.into()) } else { Ok(()) }
}

/// The file that the lines are in has not been written.
fn without_lines(mut errors: Errors) -> Usage {
    errors.0.iter_mut().for_each(|problem| problem.line = None);
    Usage(errors.to_string())
}

fn key_variable(provider: &str) -> String {
    format!("{}_API_KEY", provider.to_uppercase().replace('-', "_"))
}

impl Args {
    /// A name with no provider in front belongs to the server at `--base-url`.
    fn provider_and_model(&self) -> anyhow::Result<(String, &str)> {
        let model = self.model.as_deref().context(Usage("--model is required with --yes".into()))?.trim();
        match model.split_once('/') {
            Some((provider, id)) => Ok((provider.to_lowercase(), id)),
            None if self.base_url.is_some() => Ok(("local".into(), model)),
            None => {
                Err(Usage("write the model as PROVIDER/MODEL, such as ollama/qwen3, or add --base-url".into()).into())
            }
        }
    }

    /// The text of the config, and the variables for `.env`.
    fn compose(&self, variables: &Variables) -> anyhow::Result<(String, Vec<(String, String)>)> {
        let (provider, id) = self.provider_and_model()?;
        let mut secrets = Vec::new();
        let mut refer = |name: &str, value: Option<&str>| {
            secrets.push((name.to_owned(), value.map(str::trim).filter(|value| !value.is_empty())?.to_owned()));
            Some(format!("${{{name}}}"))
        };
        let variable = key_variable(&provider);
        let known = KNOWN_PROVIDERS.iter().find(|known| known.name == provider);
        let key = refer(&variable, self.api_key.as_deref().or(variables.get(&variable)));
        // What the environment says now must also hold for a service that starts without it.
        if let Some(known) = known.filter(|_| self.base_url.is_none()) {
            refer(known.url_variable, variables.get(known.url_variable));
        }
        let listed = json!({"id": id, "contextWindow": self.context_window, "maxTokens": self.small.then_some(512),
            "input": self.vision.then_some(["text", "image"])});
        let detailed = self.context_window.is_some() || self.small || self.vision;
        let block = json!({"baseUrl": self.base_url, "api": self.api, "apiKey": key.filter(|_| known.is_none()),
            "models": detailed.then_some([listed])});
        let shared_proxy = match self.proxy.as_deref() {
            Some(proxy) if proxy.contains('@') => refer("NETWORK_PROXY", Some(proxy)),
            proxy => proxy.map(Into::into),
        };
        let ca_file = self.ca_file.as_ref().map(std::path::absolute).transpose()?;
        let channels = self.messengers.section(&mut refer);
        let addresses = [self.messengers.owners_addresses()?, vec!["cli:local".into()]].concat();
        let search = self.search.as_deref().map(|service| match service.contains("://") {
            true => json!({"provider": "searxng", "baseUrl": service}),
            false => json!({"provider": service.to_lowercase()}),
        });
        let web_token = self.console.then(|| dashboard::token(variables));
        let web_token = refer(dashboard::TOKEN_VARIABLE, web_token.as_deref());
        let document: Value = json!({
            "timezone": self.timezone,
            "language": self.language,
            "owners": ["me"],
            "addressbook": {"me": {"addresses": addresses}},
            "models": {"providers": {provider.as_str(): block}},
            "agents": {"defaults": {"model": format!("{provider}/{id}"), "maxSteps": self.small.then_some(8)}},
            "channels": channels,
            "network": {"proxy": shared_proxy, "caFile": ca_file.as_deref().map(std::path::Path::to_string_lossy)},
            "memory": {"tidy": {"enabled": self.tidy.then_some(true)}},
            "web": {"token": web_token},
            "tools": {"allow": self.small.then_some(SMALL_TOOLS), "web": {"search": search}},
        });
        Ok((render::commented(document), secrets))
    }

    fn next_steps(&self, waits_for_compose: bool) -> Phrase {
        let steps = match self.messengers.has_any() {
            _ if waits_for_compose => phrase!("init-next-compose"),
            true => phrase!("init-next-chat") + " " + phrase!("init-next-up"),
            false => phrase!("init-next-chat"),
        };
        let steps = if self.console { steps + " " + phrase!("init-next-console") } else { steps };
        let must_link = self.messengers.whatsapp_user.is_some();
        let steps = if must_link { steps + "\n" + phrase!("init-next-whatsapp") } else { steps };
        if self.messengers.must_pair() { steps + "\n" + phrase!("init-next-pairing") } else { steps }
    }
}
