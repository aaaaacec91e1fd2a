//! Notices new mail, and lets owners search, read and send it.

mod attachments;
mod calendar;
pub mod check;
mod config;
mod connect;
mod cursor;
mod draft;
mod error;
mod html;
mod imap;
mod letter;
mod reader;
mod smtp;
mod tools;
mod wakes;
mod watch;

use std::{collections::BTreeMap, sync::Arc};

use futures::future::join_all;
use parking_lot::Mutex;
use service::{Event, Offer, Provider, Service};
use tokio::sync::watch::{Receiver, Sender};

use crate::{
    config::{Account, Config},
    watch::Watcher,
};

struct Mail {
    service: Service,
    config: Receiver<Arc<Config>>,
    /// By account. One outlives a change of the config, so that its file has a single writer.
    watchers: Mutex<BTreeMap<String, Arc<Watcher>>>,
}

pub fn main() -> std::process::ExitCode {
    if std::env::args().nth(1).as_deref() == Some(reader::FLAG) {
        return reader::main();
    }
    service::run("mail", async |service| {
        let config = service.config::<Config>().await?;
        let offers = Sender::new(tools::offer(&config.borrow()));
        let mail = Arc::new(Mail { service: service.clone(), config, watchers: Mutex::default() });
        let provider = Provider::new(mail.clone()).offering(offers.subscribe()).other_tools(tools::call);
        tokio::select! {
            outcome = provider.events(&["wakeEnded"], Mail::take_events).serve(service) => outcome,
            outcome = mail.follow_config(&offers) => outcome,
        }
    })
}

impl Mail {
    /// Watches each account, afresh whenever the config changes.
    async fn follow_config(&self, offers: &Sender<Offer>) -> anyhow::Result<()> {
        let mut configs = self.config.clone();
        loop {
            let config = configs.borrow_and_update().clone();
            let offer = tools::offer(&config);
            offers.send_if_modified(|current| std::mem::replace(current, offer.clone()) != offer);
            self.watchers.lock().values().for_each(|watcher| watcher.clear_problems());
            let mut watched = self.watchers_of(&config)?;
            watched.retain(|(account, _)| account.notify && !self.service.private);
            let watching = join_all(watched.iter().map(|(account, watcher)| watcher.keep_connected(account)));
            tokio::select! {
                _ = watching, if !watched.is_empty() => {}
                Ok(()) = configs.changed() => {}
                else => std::future::pending().await,
            }
        }
    }

    fn watchers_of<'a>(&self, config: &'a Config) -> anyhow::Result<Vec<(&'a Account, Arc<Watcher>)>> {
        let mut watchers = self.watchers.lock();
        let with_watcher = |account: &'a Account| {
            let watcher = match watchers.get(&account.name) {
                Some(watcher) => watcher.clone(),
                None => Arc::new(Watcher::load(&self.service, &account.name)?),
            };
            watchers.insert(account.name.clone(), watcher.clone());
            Ok((account, watcher))
        };
        config.accounts.iter().map(with_watcher).collect()
    }

    async fn take_events(self: Arc<Self>, events: Vec<Event>) -> anyhow::Result<()> {
        let config = self.config.borrow().clone();
        for (account, watcher) in self.watchers_of(&config)? {
            watcher.take_events(account, &events).await?;
        }
        Ok(())
    }
}
