//! Keeps the running accounts in step with the config, and answers the bus.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use bus::channels::{Fetch, GetAccounts, Link};
use domain::outbound::{Delivery, Live, Receipt};
use serde::de::DeserializeOwned;
use service::Service;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use crate::{
    config::Config,
    core_watch, deliver,
    hub::{Account, Hub},
    ledger::Ledger,
    messenger::Messenger,
    poller, preview,
};

type Connect<'a, S> = &'a (dyn Fn(&S) -> Result<Box<dyn Messenger>, String> + Sync);

/// The whole work of a channel service. `S` is what one entry of the config's `accounts` holds.
///
/// `connect` makes an account's messenger without calling it, or says what is wrong with the settings.
pub async fn serve<S: DeserializeOwned>(
    service: Service,
    connect: impl Fn(&S) -> Result<Box<dyn Messenger>, String> + Sync,
) -> anyhow::Result<()> {
    let connect = &connect;
    let opening = Ledger::open(&service.state, service.pulse.clone());
    let (ledger, mut config) = tokio::try_join!(opening, service.config::<Config>())?;
    let hub = Arc::new(Hub {
        service: service.clone(),
        config: config.clone(),
        ledger,
        chats: Default::default(),
        accounts: Default::default(),
        sending: TaskTracker::new(),
    });
    let mut tasks = Tasks::default();
    tasks.follow(&hub, connect).await;
    listen(&hub).await?;
    tokio::spawn(hub.clone().keep_measured());
    if !service.private {
        tokio::spawn(core_watch::watch_core(hub.clone()));
    }
    service.pulse.ready();
    while let Some(Ok(())) = service.stopping.run_until_cancelled(config.changed()).await {
        tasks.follow(&hub, connect).await;
    }
    drop(tasks);
    hub.sending.close();
    hub.sending.wait().await;
    Ok(())
}

async fn listen(hub: &Arc<Hub>) -> Result<(), bus::Error> {
    let bus = &hub.service.bus;
    let shared = hub.clone();
    bus.serve(move |delivery: Delivery, _| {
        let hub = shared.clone();
        shared.sending.track_future(async move {
            if hub.service.stopping.is_cancelled() {
                return Ok(Receipt::RetryAfter { seconds: 1 });
            }
            Ok(deliver::deliver(&hub, delivery).await)
        })
    })
    .await?;
    let shared = hub.clone();
    bus.serve(move |fetch: Fetch, _| {
        let hub = shared.clone();
        async move { hub.fetch(fetch).await }
    })
    .await?;
    let shared = hub.clone();
    bus.serve(move |GetAccounts { probe }, _| {
        let hub = shared.clone();
        async move { Ok(hub.status(probe).await) }
    })
    .await?;
    let shared = hub.clone();
    bus.serve(move |Link { account, anew }, _| {
        let account = shared.account(&account);
        async move { account?.messenger.link(anew).await.map_err(|failure| failure.to_string()) }
    })
    .await?;
    let mut signs = bus.subscribe::<Live>().await?;
    let hub = hub.clone();
    tokio::spawn(async move {
        while let Some(sign) = signs.next().await {
            preview::show(&hub, sign.body);
        }
    });
    Ok(())
}

#[derive(Default)]
struct Tasks {
    pollers: HashMap<String, AbortOnDropHandle<()>>,
    introductions: Vec<AbortOnDropHandle<()>>,
}

impl Tasks {
    async fn follow<S: DeserializeOwned>(&mut self, hub: &Arc<Hub>, connect: Connect<'_, S>) {
        let old = hub.accounts.lock().clone();
        let new = accounts(&hub.config(), &old, connect);
        hub.accounts.lock().clone_from(&new);
        // systemd and compose run the built-in channels even when they are not configured.
        let channel = hub.service.bus.name();
        let idle = new.is_empty() && bus::services::built_in(channel).is_none();
        let remedy = || format!("it has no account; add one as plugins.{channel}.config.accounts.default");
        hub.service.pulse.problem("accounts", idle.then(remedy));
        // Every old poller ends before a new one starts, because a token may have moved between accounts.
        for (name, account) in &old {
            if matches!((account, new.get(name)), (Ok(old), Some(Ok(new))) if Arc::ptr_eq(old, new)) {
                continue;
            }
            if let Some(poller) = self.pollers.remove(name) {
                poller.abort();
                let _cancelled = poller.await;
            }
            hub.report(name, None);
        }
        self.introductions.clear();
        for (name, account) in new {
            match account {
                Err(reason) => hub.report(&name, Some(&reason)),
                Ok(_) if hub.service.private => {}
                Ok(account) => {
                    self.pollers.entry(name).or_insert_with(|| spawn(poller::poll(hub.clone(), account.clone())));
                    self.introductions.push(spawn(poller::introduce(hub.config(), account)));
                }
            }
        }
    }
}

fn spawn(task: impl Future<Output = ()> + Send + 'static) -> AbortOnDropHandle<()> {
    AbortOnDropHandle::new(tokio::spawn(task))
}

type Accounts = BTreeMap<String, Result<Arc<Account>, String>>;

/// An account whose settings and way out are unchanged is kept as it is.
fn accounts<S: DeserializeOwned>(config: &Config, old: &Accounts, connect: Connect<S>) -> Accounts {
    let mut accounts: Accounts = config.disabled.iter().map(|(name, why)| (name.clone(), Err(why.clone()))).collect();
    let network = service::network();
    let mut users = HashMap::new();
    for (name, settings) in &config.accounts {
        let account = match old.get(name) {
            Some(Ok(account)) if account.settings == *settings && account.network == network => Ok(account.clone()),
            _ => service::read_config(settings).and_then(|settings| connect(&settings)).map(|messenger| {
                let name = name.clone();
                let settings = settings.clone();
                Arc::new(Account {
                    name,
                    settings,
                    network: network.clone(),
                    messenger,
                    poll_state: Default::default(),
                })
            }),
        };
        let alone = |account: Arc<Account>| match *users.entry(account.messenger.identity()).or_insert(name) {
            first if first == name => Ok(account),
            first => Err(format!("it is the same bot as the account {first}; give each account its own token")),
        };
        accounts.insert(name.clone(), account.and_then(alone));
    }
    accounts
}
