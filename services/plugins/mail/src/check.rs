//! The plugin's own checks, for `doctor`. They change nothing.

use std::path::Path;

use anyhow::anyhow;
use domain::network::Network;
use serde_json::Value;

use crate::{config::Config, connect, cursor::Cursor, imap::Mailbox};

/// All that can fail before the server is called. `folder` is where the plugin would run, if that is here.
pub fn settings(config: &Value, folder: Option<&Path>) -> anyhow::Result<()> {
    Ok(connect::prepare(&read(config, folder)?, &Network::default()).map(drop)?)
}

pub fn state(state: &Path) -> anyhow::Result<()> {
    Cursor::load(state).map(drop)
}

/// Logs in, and opens the folder.
pub async fn server(config: &Value, network: &Network, folder: &Path) -> anyhow::Result<()> {
    let config = read(config, Some(folder))?;
    let mailbox =
        Mailbox::open(&config, network).await.map_err(|error| anyhow!(config.password.scrub(&error.to_string())))?;
    mailbox.close().await;
    Ok(())
}

fn read(config: &Value, folder: Option<&Path>) -> anyhow::Result<Config> {
    let mut config: Config = service::read_config(config).map_err(anyhow::Error::msg)?;
    config.ca_file = folder.zip(config.ca_file).map(|(folder, file)| folder.join(file));
    Ok(config)
}
