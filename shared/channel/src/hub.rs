//! What the tasks of one channel service share.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use bus::channels::{AccountStatus, Check, Fetch};
use domain::{Address, Phrase, Time, phrase, tool::File};
use parking_lot::Mutex;
use service::{
    Service,
    telemetry::{self, Gauge},
};
use tokio::sync::watch;
use tokio_util::task::TaskTracker;

use crate::{
    chats::Chats,
    config::Config,
    http,
    ledger::Ledger,
    messenger::{Failure, Messenger},
};

const PROBE_TIMEOUT: Duration = Duration::from_secs(20);
const DOWNLOAD_ATTEMPTS: u32 = 3;
const UP: Gauge = Gauge { name: "llmagent.channel.up", about: "1 while an account takes messages", unit: "" };

pub(crate) struct Hub {
    pub(crate) service: Service,
    pub(crate) config: watch::Receiver<Arc<Config>>,
    pub(crate) ledger: Ledger,
    pub(crate) chats: Chats,
    /// An account that cannot run has the reason.
    pub(crate) accounts: Mutex<BTreeMap<String, Result<Arc<Account>, String>>>,
    /// Sends that a stop waits for.
    pub(crate) sending: TaskTracker,
}

pub(crate) struct Account {
    pub(crate) name: String,
    pub(crate) settings: serde_json::Value,
    /// What its messenger was made under.
    pub(crate) network: domain::network::Network,
    pub(crate) messenger: Box<dyn Messenger>,
    pub(crate) poll_state: Mutex<PollState>,
}

impl Account {
    pub(crate) fn shows_previews(&self) -> bool {
        self.messenger.manners().edits && self.settings["streaming"] != false
    }
}

#[derive(Clone, Default)]
pub(crate) struct PollState {
    pub(crate) last_poll: Option<Time>,
    pub(crate) problem: Option<String>,
}

/// An address with its account spelled out, so that one chat has one key.
pub(crate) fn in_full(to: &Address) -> Address {
    Address { account: Some(to.account().into()), ..to.clone() }
}

impl Hub {
    pub(crate) fn config(&self) -> Arc<Config> {
        self.config.borrow().clone()
    }

    pub(crate) fn account(&self, name: &str) -> Result<Arc<Account>, String> {
        let account = self.accounts.lock().get(name).cloned();
        account.unwrap_or_else(|| Err("it is not in the config".into())).map_err(|reason| self.about(name, &reason))
    }

    pub(crate) fn report(&self, account: &str, problem: Option<&str>) {
        let what = phrase!("fault-account", account = format!("{}/{account}", self.service.bus.name()));
        let cause = problem.map(|problem| self.about(account, problem));
        self.service.pulse.fault(&format!("account {account}"), what, cause);
    }

    pub(crate) async fn fetch(&self, Fetch { account, attachment, language }: Fetch) -> Result<File, String> {
        let account = self.account(&account)?;
        let in_words = |failure: Failure| failure.in_words().in_language(language);
        http::check_size(attachment.size.unwrap_or(0)).map_err(in_words)?;
        let mut attempt = 1;
        let bytes = loop {
            match account.messenger.download(&attachment).await {
                Err(failure) if failure.may_pass() && attempt < DOWNLOAD_ATTEMPTS => {
                    tracing::warn!(account = account.name, %failure, "a download failed; trying again");
                    tokio::time::sleep(Duration::from_millis(500) * attempt).await;
                    attempt += 1;
                }
                outcome => break outcome.map_err(in_words)?,
            }
        };
        let stored = self.service.bus.put_file(&attachment.name, &attachment.mime, &bytes).await;
        stored.map_err(|error| Phrase::from(error).in_language(language))
    }

    pub(crate) async fn status(&self, probe: bool) -> Vec<AccountStatus> {
        let accounts = self.accounts.lock().clone();
        futures::future::join_all(accounts.into_iter().map(|(name, account)| async move {
            let account = match account {
                Ok(account) => account,
                Err(reason) => return AccountStatus { account: name, problem: Some(reason), ..Default::default() },
            };
            let checks = if probe { self.probe(&account).await } else { Vec::new() };
            let PollState { last_poll, problem } = account.poll_state.lock().clone();
            AccountStatus { account: name, polling: !self.service.private, last_poll, problem, checks }
        }))
        .await
    }

    pub(crate) async fn keep_measured(self: Arc<Self>) {
        loop {
            telemetry::next_sample().await;
            let channel = self.service.bus.name();
            let accounts = self.status(false).await;
            // An account whose first poll is under way is neither up nor down.
            let known = accounts.iter().filter(|it| it.last_poll.is_some() || it.problem.is_some());
            UP.set_all(known.map(|it| (it.problem.is_none().into(), [("channel", channel), ("account", &it.account)])));
        }
    }

    async fn probe(&self, account: &Account) -> Vec<Check> {
        let stalled = |_| vec![Check::new("token", Err("no answer came in time; check apiRoot and proxy".into()))];
        tokio::time::timeout(PROBE_TIMEOUT, account.messenger.probe(&self.config().owners))
            .await
            .unwrap_or_else(stalled)
    }

    fn about(&self, account: &str, problem: &str) -> String {
        format!("{}/{account}: {problem}", self.service.bus.name())
    }
}
