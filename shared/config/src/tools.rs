//! The tools with which an agent reads the catalog of keys and proposes a change to its own config.

use domain::{guard::Sends, tool::Brings};
use std::collections::BTreeMap;

use domain::tool::{Approval, Arguments, Effect, ToolCall, ToolError, ToolOutput, ToolSpec};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    Config, Errors, Home, Problem, catalog,
    edit::{self, Draft},
    errors::within,
    render, secrets,
};

/// An approval has to be read whole, in a chat.
const MAX_DIFF_CHARS: usize = 3000;
const WHEN_THE_BUS_CHANGES: &str =
    "now under `llmagent up`, and under systemd or compose once the owner restarts the whole stack";

/// Describe config keys and their values.
#[derive(Deserialize, JsonSchema)]
struct Schema {
    /// Dotted; empty for the top.
    path: Option<String>,
}

impl Arguments for Schema {
    const NAME: &'static str = "config_schema";
    const EFFECT: Effect = Effect::ReadOnly;
    const OWNERS_ONLY: bool = true;
    const BRINGS: Brings = Brings::Nothing;

    fn sends() -> Sends {
        Sends::Nowhere
    }
}

/// Change a key of your config, once the owner approves. No secrets.
#[derive(Deserialize, JsonSchema)]
struct Set {
    /// Dotted.
    path: String,
    /// YAML; null unsets.
    value: Value,
}

impl Arguments for Set {
    const NAME: &'static str = "config_set";
    const EFFECT: Effect = Effect::Idempotent;
    const OWNERS_ONLY: bool = true;
    const BRINGS: Brings = Brings::Nothing;

    /// An owner sees each diff first, so there is nothing left to report.
    fn sends() -> Sends {
        Sends::Reported
    }
}

pub fn specs() -> Vec<ToolSpec> {
    vec![Schema::spec(), Set::spec()]
}

/// It blocks on files.
pub fn call(home: &Home, call: &ToolCall) -> ToolOutput {
    let outcome = match call.name.as_str() {
        Schema::NAME => Schema::parse(&call.arguments).and_then(|schema| schema.run(home)),
        Set::NAME => Set::parse(&call.arguments).and_then(|set| set.run(home, call.approved.as_deref())),
        other => Err(ToolError(format!("There is no tool {other}."))),
    };
    outcome.unwrap_or_else(Into::into)
}

impl Schema {
    fn run(self, home: &Home) -> Result<ToolOutput, ToolError> {
        let path = self.path.unwrap_or_default();
        let mut text = catalog::describe(&path).map_err(Errors::from)?.to_string();
        let now = crate::read_config(home).ok().and_then(|text| Draft::new(&text).get(&path).ok());
        if let Some(now) = now.filter(|_| !path.is_empty()) {
            let now = now.map_or("not set".into(), |value| domain::text::clip(&render::inline(&value), 4000));
            text += &format!("Now: {now}");
        }
        Ok(ToolOutput::text(text))
    }
}

impl Set {
    fn run(self, home: &Home, approved: Option<&str>) -> Result<ToolOutput, ToolError> {
        let mut output = ToolOutput::text(format!("{} already has this value.", self.path));
        edit::change(home, |draft| {
            let mut changed = draft.clone();
            match self.propose(home, &mut changed)? {
                None => {}
                Some(approval) if approved.is_none() => {
                    output = ToolOutput { approval: Some(approval), ..ToolOutput::default() }
                }
                Some(approval) if approved == Some(&approval.ticket) => {
                    let when = if within(&draft.key(&self.path)?, "bus") { WHEN_THE_BUS_CHANGES } else { "now" };
                    (*draft, output) = (changed, ToolOutput::text(format!("Saved {}; it applies {when}.", self.path)));
                }
                Some(_) => return Err(refuse("the value has changed since the owner saw the diff; call again")),
            }
            Ok(())
        })?;
        Ok(output)
    }

    /// Makes the change in `draft` and words it. `None` if there is nothing to change.
    fn propose(&self, home: &Home, draft: &mut Draft) -> Result<Option<Approval>, Errors> {
        let value = match &self.value {
            Value::String(text) => draft.value_for(&self.path, text)?,
            other => other.clone(),
        };
        if refers(&value) {
            return Err(about_secrets());
        }
        let key = draft.key(&self.path)?;
        let old_text = draft.text();
        let old = draft.get(&self.path)?;
        draft.set(&self.path, &value)?;
        if draft.text() == old_text {
            return Ok(None);
        }
        let (before, after) = (crate::parse(home, &old_text)?, crate::parse(home, &draft.text())?);
        let new = Some(value).filter(|value| !value.is_null());
        let would_hide = new.is_some() && draft.get(&key)?.is_some_and(|shown| refers(&shown));
        if would_hide || holds_secret(&before, &key) || holds_secret(&after, &key) {
            return Err(about_secrets());
        }
        let known = destinations(home, &before);
        if let Some((part, _)) = destinations(home, &after).into_iter().find(|(part, now)| known.get(part) != Some(now))
        {
            return Err(refuse(&format!(
                "this would send the secrets of {part} somewhere new; the owner can edit config.yaml"
            )));
        }
        let side = |sign: char, value: Option<Value>| {
            let lines = value.map_or_else(
                || format!("{}: (not set)", self.path),
                |value| render::entry("k", &value, 0).replacen('k', &self.path, 1),
            );
            lines.lines().map(|line| format!("\n{sign} {line}")).collect::<String>()
        };
        let summary = format!("config.yaml{}{}", side('-', old), side('+', new));
        if summary.chars().count() > MAX_DIFF_CHARS {
            return Err(refuse("the change is too large to show; set the keys inside it one by one"));
        }
        let digest = ring::digest::digest(&ring::digest::SHA256, format!("{key}\n{summary}").as_bytes());
        Ok(Some(Approval { summary, ticket: hex::encode(digest) }))
    }
}

fn refuse(why: &str) -> Errors {
    Problem::general(format!("Not changed: {why}.")).into()
}

fn about_secrets() -> Errors {
    refuse(
        "secrets, ${VAR} and {file: ...} cannot be set or replaced from a chat; set a narrower key, or the owner can edit config.yaml",
    )
}

fn refers(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains("${") || text == secrets::HIDDEN,
        Value::Array(items) => items.iter().any(refers),
        Value::Object(map) => map.len() == 1 && map.contains_key("file") || map.values().any(refers),
        _ => false,
    }
}

fn holds_secret(config: &Config, part: &str) -> bool {
    config.facts.references.iter().chain(&config.facts.literal_secrets).any(|key| within(key, part))
}

/// For each part that has a secret, everything that decides who gets to see it.
fn destinations(home: &Home, config: &Config) -> BTreeMap<String, String> {
    let file = &config.file;
    let settings = &config.settings;
    let mut found = BTreeMap::new();
    let mut note = |part: String, keyed: bool, whither: Value| {
        if keyed || holds_secret(config, &part) {
            found.insert(part, whither.to_string());
        }
    };
    let exposed = |values: &mut dyn Iterator<Item = &crate::file::values::Private>| {
        values.map(|value| value.0.expose()).collect::<Value>()
    };
    for (name, provider) in &settings.providers {
        let agents_key = settings.agents.iter().any(|agent| agent.keys.contains_key(name));
        let keyed = provider.api_key.is_some() || provider.missing_key.is_some() || agents_key;
        note(
            format!("models.providers.{name}"),
            keyed,
            serde_json::json!([provider.base_url, provider.auth_url, provider.proxy]),
        );
    }
    for (name, channel) in &file.channels.0 {
        let routes = channel.accounts.iter().map(|(id, own)| (id.as_str(), own)).chain([("", &channel.shared)]);
        let routes = routes.filter_map(|(id, account)| {
            let route = (account.api_root.as_ref().map(|url| &url.0), account.proxy.as_ref().map(|proxy| &proxy.0));
            (route != (None, None)).then(|| (id, serde_json::json!(route)))
        });
        note(format!("channels.{name}"), false, routes.collect());
    }
    for (part, _, server) in file.mcp_servers() {
        let args = exposed(&mut server.args.iter());
        let env = exposed(&mut server.env.values());
        let url = server.url.as_ref().map(|url| &url.0);
        note(part, false, serde_json::json!([server.command, args, env, server.cwd, url]));
    }
    for (name, plugin) in &file.plugins {
        let args = exposed(&mut plugin.args.iter());
        let env = exposed(&mut plugin.env.values());
        note(format!("plugins.{name}"), false, serde_json::json!([plugin.command, args, env, plugin.config]));
    }
    let search = &file.tools.web.search;
    let url = search.base_url.as_ref().map(|url| &url.0);
    let proxy = search.proxy.as_ref().map(|proxy| &proxy.0);
    let engine = search.provider.filter(|_| search.api_key.is_some());
    note("tools.web.search".into(), settings.search.is_some(), serde_json::json!([engine, url, proxy]));
    if let Some(web) = &file.web {
        let whither = (web.listen.as_ref().map(|listen| &listen.0), web.url.as_ref().map(|url| &url.0));
        note("web".into(), true, serde_json::json!(whither));
    }
    note("telemetry".into(), false, serde_json::json!(file.telemetry.endpoint.as_ref().map(|url| &url.0)));
    // Every key and token passes this proxy, and whoever holds such an authority can pose as any server.
    let network = serde_json::json!([settings.network.proxy, file.network.ca_file]);
    note("every connection".into(), true, network);
    note("bus".into(), true, serde_json::json!(config.bus.url));
    if let (Some(browser), Some(_)) = (&file.browser, &file.keepassxc) {
        let whither = (&browser.executable, browser.cdp_url.as_ref().map(|url| &url.0), &browser.args);
        if whither != (&None, None, &Vec::new()) {
            note("keepassxc".into(), true, serde_json::json!(whither));
        }
    }
    let files = config.files(home);
    let reach = settings.agents.iter().flat_map(|agent| agent.roots.iter().chain([&agent.workspace]));
    for folder in reach.chain(settings.spaces.values().flatten()) {
        let holds_keys =
            files.iter().any(|file| file.starts_with(folder)) || folder.starts_with(home.root().join("state"));
        note(folder.display().to_string(), holds_keys, Value::Null);
    }
    found
}
