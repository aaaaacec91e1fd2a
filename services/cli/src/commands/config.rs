//! `llmagent config`

use anyhow::bail;
use bus::{core::Reload, names::CORE};
use config::{Config, Errors, Home, catalog, edit::Draft, render};
use serde_json::{Value, json};

use crate::{
    output::{self, Failed, Format},
    stack::Stack,
};

/// Read, change and check config.yaml
#[derive(clap::Args)]
#[command(after_help = "Example:\n  llmagent config set tools.exec.timeout 5m")]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print a value as the file has it, with secrets hidden
    #[command(after_help = "Example:\n  llmagent config get agents.list.main.model")]
    Get {
        /// Dotted, with an index or an id for a list item. Default: the whole file
        key: Option<String>,
    },
    /// Change a value, keeping the file's comments
    #[command(after_help = "Example:\n  llmagent config set tools.exec.allow '[git, cargo]'")]
    Set {
        /// Dotted, with an index or an id for a list item
        key: String,
        /// YAML
        #[arg(allow_hyphen_values = true)]
        value: String,
    },
    /// Remove a key or a list item
    #[command(after_help = "Example:\n  llmagent config unset delivery.repeatAfter")]
    Unset {
        /// Dotted, with an index or an id for a list item
        key: String,
    },
    /// Check the file, naming the key and line of each mistake
    #[command(alias = "validate", after_help = "Example:\n  llmagent config check")]
    Check,
    /// Describe the keys, one level at a time
    #[command(after_help = "Example:\n  llmagent config schema tools.exec")]
    Schema {
        /// Default: the top level, or with --json the whole JSON Schema
        key: Option<String>,
        /// Print the reference of every key
        #[arg(long, conflicts_with = "key")]
        markdown: bool,
    },
}

pub(crate) async fn run(Args { action, format }: Args, home: &Home) -> anyhow::Result<()> {
    match action {
        Action::Get { key } => get(home, &key.unwrap_or_default(), format),
        Action::Set { key, value } => applied(home, &config::edit::set(home, &key, &value)?).await,
        Action::Unset { key } => applied(home, &config::edit::change(home, |draft| Ok(draft.remove(&key)?))?).await,
        Action::Check => check(home, format),
        Action::Schema { markdown: true, .. } => output::raw(catalog::reference()),
        Action::Schema { key: None, .. } if format.json => output::json(config::schema::json()),
        Action::Schema { key, .. } => {
            let described = catalog::describe(&key.unwrap_or_default()).map_err(Errors::from)?;
            format.show(&described, || described.to_string())
        }
    }
}

fn get(home: &Home, key: &str, format: Format) -> anyhow::Result<()> {
    let Some(value) = Draft::new(&config::read_config(home)?).get(key).map_err(Errors::from)? else {
        let meaning = catalog::describe(key).map(|key| key.description).unwrap_or_default();
        bail!("{key} is not set. {meaning}");
    };
    format.show(&value, || if let Value::String(text) = &value { text.clone() } else { render::block(&value, 0) })
}

fn check(home: &Home, format: Format) -> anyhow::Result<()> {
    match config::load(home) {
        Ok(config) if format.json => output::json(&json!({"ok": true, "errors": [], "warnings": config.warnings})),
        Ok(config) => {
            config.warnings.iter().for_each(|warning| output::remark(format!("warning: {warning}")));
            output::line(format!("{} is valid.", home.config_file().display()))
        }
        Err(errors) if format.json => {
            output::json(&json!({"ok": false, "errors": errors, "warnings": []}))?;
            Err(Failed.into())
        }
        Err(errors) => Err(errors.into()),
    }
}

/// After an edit: returns once a running core has applied it, so that the next command sees its effect.
pub(crate) async fn applied(home: &Home, config: &Config) -> anyhow::Result<()> {
    home.prepare(config)?;
    // A core that cannot be asked still notices the file by itself.
    if let Ok(Some(stack)) = Stack::running(home).await
        && let Err(bus::Error::Refused(why)) = stack.bus.request(CORE, &Reload {}).await
    {
        bail!("saved, but the running agent keeps its last good config: {why}");
    }
    config.warnings.iter().for_each(|warning| output::remark(format!("warning: {warning}")));
    crate::doctor::rules::side_effects(config).iter().for_each(crate::doctor::Finding::remark);
    Ok(())
}
