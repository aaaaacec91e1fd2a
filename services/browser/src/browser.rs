//! One profile's running browser: the process or context, its proxy, its cookies, its sites' storage and its tabs.

use std::{
    collections::{HashMap, HashSet},
    path::Path,
    sync::Arc,
    time::Duration,
};

use anyhow::Context;
use bus::slices;
use chromiumoxide::cdp::browser_protocol::{
    browser::{SetDownloadBehaviorBehavior, SetDownloadBehaviorParams},
    target::CreateBrowserContextParams,
};
use netguard::{Guard, Proxy};
use service::{Scope, ToolError};
use tempfile::TempDir;
use tokio::{sync::watch, time::Instant};
use tokio_util::{sync::DropGuard, task::TaskTracker};

use crate::{
    cdp::{BROWSER, Cdp},
    chromium::{self, NO_BYPASS, Process},
    cookies::{self, Jar},
    scope::desk,
    secrets::Secrets,
    storage::{self, Storage},
    tab::Tab,
    tabs::Tabs,
    ticket::Ticket,
};

/// For what is done on the side, where a stuck browser must not hold anything up.
const BRIEF: Duration = Duration::from_secs(2);

pub(crate) struct Browser {
    pub(crate) cdp: Cdp,
    pub(crate) tabs: Tabs,
    pub(crate) proxy: Proxy,
    /// It lives in memory, so no history, cache or saved session can put a password on the disk.
    pub(crate) context: String,
    /// Holds uploads and downloads.
    pub(crate) files: TempDir,
    /// The questions that wait for an owner, by desk.
    pub(crate) tickets: HashMap<String, Ticket>,
    /// Each origin and entry that an owner has allowed, though the entry is for a wider site.
    pub(crate) trusted: HashSet<String>,
    /// The scripts that hold an endpoint.
    pub(crate) loans: TaskTracker,
    /// When the last action ended.
    pub(crate) finished: Instant,
    config: Arc<slices::Browser>,
    /// Those that a launched Chromium trusts. It is told at its start.
    authorities: Arc<[String]>,
    jar: Jar,
    storage: Arc<Storage>,
    process: Option<Process>,
    _disconnect: DropGuard,
}

/// The parameters of a context behind `proxy`, which goes when its session does.
pub(crate) fn guarded_context(proxy: &str) -> CreateBrowserContextParams {
    CreateBrowserContextParams {
        proxy_server: Some(proxy.into()),
        proxy_bypass_list: Some(NO_BYPASS.into()),
        dispose_on_detach: Some(true),
        ..Default::default()
    }
}

impl Browser {
    pub(crate) async fn start(
        config: Arc<slices::Browser>,
        folder: &Path,
        scratch: &Path,
        guard: watch::Receiver<Guard>,
        secrets: Arc<Secrets>,
    ) -> anyhow::Result<Self> {
        std::fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
        let jar = Jar::open(folder.join(cookies::FILE))?;
        let files = TempDir::new_in(scratch)?;
        let proxy = Proxy::start(guard).await.context("its proxy has no port")?;
        let authorities = service::network().authorities;
        let (cdp, process) = match &config.cdp_url {
            Some(url) => (chromium::attach(url).await?, None),
            None => chromium::launch(&config, &folder.join("chromium"), &proxy.url(), &authorities)
                .await
                .map(|(c, p)| (c, Some(p)))?,
        };
        let _disconnect = cdp.closed.clone().drop_guard();
        // A launched browser's contexts take the proxy from its command line.
        let settings = if process.is_some() { Default::default() } else { guarded_context(&proxy.url()) };
        let context = String::from(cdp.call(BROWSER, settings).await?.browser_context_id);
        let downloads = SetDownloadBehaviorParams {
            behavior: SetDownloadBehaviorBehavior::AllowAndName,
            browser_context_id: Some(context.clone().into()),
            download_path: Some(files.path().display().to_string()),
            events_enabled: Some(true),
        };
        cdp.call(BROWSER, downloads).await?;
        cookies::write(&cdp, &context, jar.cookies()).await;
        let sites = storage::Files::open(folder)?;
        let tabs = Tabs::follow(&cdp, context.clone(), sites.origins()).await?;
        let storage = Storage::follow(&cdp, &tabs, sites, secrets);
        Ok(Self {
            cdp,
            tabs,
            proxy,
            context,
            files,
            tickets: HashMap::new(),
            trusted: HashSet::new(),
            loans: TaskTracker::new(),
            finished: Instant::now(),
            config,
            authorities,
            jar,
            storage,
            process,
            _disconnect,
        })
    }

    /// Whether it still runs, and as `config` would start it.
    pub(crate) fn serves(&self, config: &slices::Browser) -> bool {
        let launch = |c: &slices::Browser| (c.executable.clone(), c.headless, c.cdp_url.clone(), c.args.clone());
        let trusts_the_same = self.process.is_none() || self.authorities == service::network().authorities;
        !self.cdp.closed.is_cancelled() && trusts_the_same && launch(&self.config) == launch(config)
    }

    /// Stopping it now would break a script, or lose a form that an owner is looking at.
    pub(crate) fn is_needed(&self) -> bool {
        !self.loans.is_empty() || self.tickets.values().any(Ticket::is_open)
    }

    pub(crate) fn has_half_filled_form(&self) -> bool {
        self.tabs.read(|state| state.tabs.values().any(Tab::is_half_filled))
    }

    pub(crate) async fn open_tab(&self, desk: &str) -> Result<u32, ToolError> {
        let (number, _) = self.tabs.open().await?;
        self.tabs.claim(number, desk);
        Ok(number)
    }

    pub(crate) fn end_turn(&mut self, scope: &Scope) {
        self.tickets.retain(|_, ticket| ticket.turn != scope.turn);
        if scope.unattended {
            self.tabs.clear_desk(&desk(scope));
        }
    }

    /// Returns what the model should know of storage that is not kept.
    pub(crate) async fn keep_sign_ins(&mut self) -> Vec<String> {
        self.keep_cookies().await;
        self.storage.keep().await
    }

    pub(crate) async fn keep_cookies(&mut self) {
        let read = tokio::time::timeout(BRIEF, cookies::read(&self.cdp, &self.context)).await;
        if let Ok(Ok(cookies)) = read
            && let Err(error) = self.jar.keep(cookies)
        {
            tracing::warn!(%error, "the cookies could not be saved");
        }
    }

    pub(crate) async fn stop(mut self) {
        tokio::time::timeout(2 * BRIEF, self.keep_sign_ins()).await.ok();
        if let Some(process) = self.process.take() {
            process.stop(&self.cdp).await;
        }
    }
}
