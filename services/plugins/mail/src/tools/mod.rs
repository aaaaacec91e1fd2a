//! The plugin's tools. Each call has a connection of its own, so no watcher is interrupted.

mod read;
mod search;
mod send;

use std::sync::Arc;

use domain::tool::ToolSpec;
use service::{Arguments, Offer, ToolCall, ToolError, ToolOutput};

use self::{read::Read, search::Search, send::Send};
use crate::{
    Mail,
    config::{Account, Config},
};

pub(crate) fn offer(config: &Config) -> Offer {
    let senders = senders(config);
    let all: Vec<_> = config.accounts.iter().collect();
    let mut tools = vec![naming(Search::spec(), &all), naming(Read::spec(), &all)];
    tools.extend((!senders.is_empty()).then(|| naming(Send::spec(), &senders)));
    Offer { tools, ..Offer::default() }
}

pub(crate) async fn call(mail: Arc<Mail>, call: ToolCall) -> Result<ToolOutput, ToolError> {
    if !call.scope.owner || call.scope.group {
        return Err(ToolError::new("Mail is only for an owner, in a direct chat."));
    }
    let config = mail.config.borrow().clone();
    match call.name.as_str() {
        Search::NAME => Search::parse(&call.arguments)?.run(&config).await,
        Read::NAME => Read::parse(&call.arguments)?.run(&mail.service, &config).await,
        Send::NAME => Send::parse(&call.arguments)?.run(&mail.service, &config, &call).await,
        other => Err(ToolError(format!("There is no tool {other}."))),
    }
}

fn senders(config: &Config) -> Vec<&Account> {
    config.accounts.iter().filter(|account| account.smtp.is_some()).collect()
}

fn naming(mut spec: ToolSpec, accounts: &[&Account]) -> ToolSpec {
    let names: Vec<_> = accounts.iter().filter_map(|account| account.label()).collect();
    if !names.is_empty() {
        spec.parameters["properties"]["account"]["enum"] = names.into();
    }
    spec
}

/// Models fill the arguments that they do not need with empty strings.
fn given(value: &Option<String>) -> Option<&str> {
    value.as_deref().map(str::trim).filter(|value| !value.is_empty())
}

/// The same id is another letter in each account, so among several none is assumed.
fn choose<'a>(accounts: impl IntoIterator<Item = &'a Account>, wanted: Option<&str>) -> Result<&'a Account, ToolError> {
    let accounts: Vec<_> = accounts.into_iter().collect();
    let found = match (wanted, &accounts[..]) {
        (None, [only]) => Some(only),
        (None, _) => None,
        (Some(wanted), _) => {
            accounts.iter().find(|it| [&it.name, &it.imap.user].iter().any(|own| own.eq_ignore_ascii_case(wanted)))
        }
    };
    let names = || accounts.iter().map(|account| account.name.as_str()).collect::<Vec<_>>().join(", ");
    found.copied().ok_or_else(|| ToolError(format!("Give `account`, one of: {}.", names())))
}
