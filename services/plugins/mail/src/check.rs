//! The plugin's own checks, for `doctor`. They change nothing.

use std::path::Path;

use anyhow::anyhow;
use domain::{address::DEFAULT_ACCOUNT, network::Network};
use serde_json::Value;

use crate::{
    config::{Account, Config},
    connect,
    cursor::Cursor,
    error::Error,
    imap::Mailbox,
    smtp,
};

/// All that can fail before a server is called. `folder` is where the plugin would run, if that is here.
pub fn settings(config: &Value, folder: Option<&Path>) -> anyhow::Result<()> {
    for account in accounts(config, folder)? {
        for server in [&account.imap].into_iter().chain(account.smtp.as_ref().map(|smtp| &smtp.server)) {
            connect::prepare(server, &Network::default()).map_err(|error| named(&account, "", &error))?;
        }
    }
    Ok(())
}

pub fn state(config: &Value, state: &Path) -> anyhow::Result<()> {
    let names = accounts(config, None).unwrap_or_default().into_iter().map(|account| account.name);
    names.chain([DEFAULT_ACCOUNT.into()]).try_for_each(|name| Cursor::load(state, &name).map(drop))
}

/// Logs in to each server, and opens each folder.
pub async fn server(config: &Value, network: &Network, folder: &Path) -> anyhow::Result<()> {
    for account in accounts(config, Some(folder))? {
        Mailbox::open(&account, network).await.map_err(|error| named(&account, "", &error))?.close().await;
        if let Some(sending) = &account.smtp {
            let connection = smtp::log_in(&sending.server, network).await;
            smtp::close(connection.map_err(|error| named(&account, "smtp: ", &error))?).await;
        }
    }
    Ok(())
}

fn named(account: &Account, part: &str, error: &Error) -> anyhow::Error {
    anyhow!(account.labelled(&format!("{part}{error}")))
}

fn accounts(config: &Value, folder: Option<&Path>) -> anyhow::Result<Vec<Account>> {
    let Config { mut accounts } = service::read_config(config).map_err(anyhow::Error::msg)?;
    for Account { imap, smtp, .. } in &mut accounts {
        for server in [imap].into_iter().chain(smtp.as_mut().map(|smtp| &mut smtp.server)) {
            server.ca_file = folder.zip(server.ca_file.take()).map(|(folder, file)| folder.join(file));
        }
    }
    Ok(accounts)
}
