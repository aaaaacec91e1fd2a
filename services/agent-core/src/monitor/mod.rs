//! Looks at every service, the disk and the queues, and tells the owners what is wrong and when it is over.
//!
//! Nothing here needs the journal or the outbox, since those may be what is wrong.

mod alerts;
mod deaths;
mod models;
mod ping;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use alerts::{Alerts, Finding};
use bus::{
    lifecycle::{Ended, Fault, GetHealth, Health},
    names::{BROWSER, CORE, VAULT, WEB},
};
use chrono::{TimeDelta, Utc};
use config::{Config, ServiceSpec};
use deaths::Deaths;
use domain::{Phrase, address::TERMINAL, admin::replies::AccountQueue, phrase, text::shorten};
use engine::Engine;
use futures::future::join_all;
pub(crate) use models::ModelHealth;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use service::Service;

use crate::on_disk;

const FIRST_ROUND_AFTER: Duration = Duration::from_secs(1);
const ROUND_EVERY: Duration = Duration::from_secs(10);
/// A message that a working channel has failed to send for this long.
const STUCK_AFTER: TimeDelta = TimeDelta::seconds(20);
const FILE: &str = "monitor.json";

pub(crate) struct Monitor {
    service: Service,
    config: config::Source,
    engine: Arc<Engine>,
    models: Arc<ModelHealth>,
    /// Set by `up --only`. The others are not meant to run.
    only: Option<BTreeSet<String>>,
    memory: Mutex<Memory>,
    /// As it is on disk. Its lock keeps the writes in order.
    saved: tokio::sync::Mutex<Vec<u8>>,
}

/// What outlasts a restart of the core. Without it, the owners only hear of a fault once more.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Memory {
    alerts: Alerts,
    core: Deaths,
    /// The plugins that answer for their health. The others need not.
    answering: BTreeSet<String>,
    /// Why an agent's turns fail, by agent.
    models: BTreeMap<String, String>,
    #[serde(skip)]
    services: BTreeMap<String, Deaths>,
}

impl Monitor {
    pub(crate) async fn start(
        service: &Service,
        config: config::Source,
        engine: Arc<Engine>,
        models: Arc<ModelHealth>,
    ) -> Result<Arc<Self>, bus::Error> {
        let file = service.state.join(FILE);
        let saved = on_disk(move || std::fs::read(file).unwrap_or_default()).await;
        let mut memory: Memory = serde_json::from_slice(&saved).unwrap_or_default();
        memory.alerts.resume(Utc::now());
        models.resume(&memory.models);
        memory.core.note_start(service.pulse.health().started_at, Utc::now());
        let only = std::env::var("LLMAGENT_ONLY").ok().map(|names| names.split(',').map(Into::into).collect());
        let (memory, saved) = (memory.into(), saved.into());
        let monitor = Arc::new(Self { service: service.clone(), config, engine, models, only, memory, saved });
        monitor.clone().listen_for_ends().await?;
        tokio::spawn(monitor.clone().keep_watching());
        Ok(monitor)
    }

    /// The next start is then no sign of a crash.
    pub(crate) async fn note_orderly_stop(&self) {
        self.memory.lock().core.note_end(None, Utc::now());
        self.save().await;
    }

    async fn listen_for_ends(self: Arc<Self>) -> Result<(), bus::Error> {
        let mut ends = self.service.bus.subscribe::<Ended>().await?;
        tokio::spawn(async move {
            while let Some(bus::Received { sender, body: Ended { service, cause }, .. }) = ends.next().await {
                let is_known = self.config.current().borrow().services().iter().any(|spec| spec.name == service);
                if is_known && (sender == service || bus::services::row(&sender).administers()) {
                    self.memory.lock().services.entry(service).or_default().note_end(cause, Utc::now());
                }
            }
        });
        Ok(())
    }

    async fn keep_watching(self: Arc<Self>) {
        self.save().await;
        tokio::time::sleep(FIRST_ROUND_AFTER).await;
        let mut configs = self.config.current();
        let mut pinger = ping::Pinger::new(self.service.pulse.clone());
        loop {
            let config = configs.borrow_and_update().clone();
            let findings = self.look(&config).await;
            let all_is_well = findings.is_empty();
            tokio::join!(self.tell(&config, findings), pinger.ping_if_due(config.ping.as_ref(), all_is_well));
            let pause = config.ping.as_ref().map_or(ROUND_EVERY, |ping| ping.every.min(ROUND_EVERY));
            if tokio::time::timeout(pause, configs.changed()).await.is_ok() {
                self.models.try_again_soon();
            }
        }
    }

    async fn look(&self, config: &Config) -> Vec<Finding> {
        let mut specs = config.services();
        specs.retain(|spec| spec.name != CORE && self.is_meant_to_run(spec));
        self.memory.lock().answering.retain(|name| specs.iter().any(|spec| spec.name == *name));
        self.models.look(&config.settings);
        let answers = join_all(specs.iter().map(|spec| self.service.bus.request(&spec.name, &GetHealth {}))).await;
        let mut findings: Vec<_> =
            specs.iter().zip(answers).flat_map(|(spec, health)| self.judge(spec, health.ok())).collect();
        self.note_stuck_messages(&findings);
        findings.extend(self.memory.lock().core.finding(CORE, Utc::now()));
        findings.extend(faults(CORE, self.service.pulse.health()));
        findings.extend(self.look_at_disks(config).await);
        findings
    }

    /// A browser or a vault on another host is somebody's desktop, which is off at night.
    fn is_meant_to_run(&self, spec: &ServiceSpec) -> bool {
        let is_chosen = self.only.as_ref().is_none_or(|only| only.contains(&spec.name));
        if spec.remote { ![BROWSER, VAULT].contains(&spec.name.as_str()) } else { is_chosen }
    }

    fn judge(&self, spec: &ServiceSpec, health: Option<Health>) -> Vec<Finding> {
        let name = &spec.name;
        let mut memory = self.memory.lock();
        memory.answering.extend((spec.is_plugin && health.is_some()).then(|| name.clone()));
        let may_be_silent =
            !memory.answering.contains(name) || self.service.pulse.health().waits_for.contains_key(name);
        let deaths = memory.services.entry(name.clone()).or_default();
        health.iter().for_each(|health| deaths.note_start(health.started_at, Utc::now()));
        if let Some(dying) = deaths.finding(name, Utc::now()) {
            return vec![dying];
        }
        let down = |cause| vec![Finding::new(name, phrase!("fault-down", name = name), cause)];
        match health {
            Some(Health { config_mistake: Some(mistake), ready: false, .. }) => down(mistake),
            Some(health) if health.ready || spec.is_plugin => faults(name, health).collect(),
            None if spec.is_plugin && may_be_silent => Vec::new(),
            _ => down(deaths.last_cause()),
        }
    }

    /// Where the channel has a fault of its own, that says more.
    fn note_stuck_messages(&self, findings: &[Finding]) {
        let explained = |AccountQueue { channel, account, .. }: &AccountQueue| {
            let of_account = key(channel, &phrase!("fault-account", account = format!("{channel}/{account}")));
            findings.iter().any(|it| it.key == *channel || it.key == of_account)
        };
        let mut queues = self.engine.admin().load().outbox;
        queues.retain(|it| {
            ![TERMINAL, WEB].contains(&it.channel.as_str()) && !explained(it) && Utc::now() - it.oldest > STUCK_AFTER
        });
        let stuck = queues.into_iter().filter_map(|it| Some(format!("{}/{}: {}", it.channel, it.account, it.problem?)));
        let cause = stuck.reduce(|all, next| all + "; " + &next).map(|causes| format!("messages wait for {causes}"));
        self.service.pulse.fault("outbox", phrase!("fault-stuck"), cause);
    }

    async fn look_at_disks(&self, config: &Config) -> Option<Finding> {
        let workspaces = config.settings.agents.iter().map(|agent| agent.workspace.clone());
        let folders: Vec<PathBuf> = [self.service.state.clone()].into_iter().chain(workspaces).collect();
        let tight = |folder: PathBuf| Some((service::room_on_disk(&folder).ok().filter(|it| it.is_low())?, folder));
        let cause = on_disk(move || folders.into_iter().find_map(tight)).await.map(|(room, folder)| {
            format!("the disk of {} is nearly full: {} MiB are free; make room", folder.display(), room.free >> 20)
        });
        self.service.pulse.problem("disk", cause.clone());
        Some(Finding::new("disk", phrase!("fault-disk"), cause?))
    }

    async fn tell(&self, config: &Config, findings: Vec<Finding>) {
        let news = self.memory.lock().alerts.update(findings, &config.settings.owners, Utc::now());
        for news in news {
            let heard = self.engine.tell_at_once(&news.owner, &news.id, &news.text).await;
            self.memory.lock().alerts.note_attempt(&news, heard, Utc::now());
        }
        self.save().await;
    }

    /// On a full disk it is tried again at each round.
    async fn save(&self) {
        let mut saved = self.saved.lock().await;
        self.memory.lock().models = self.models.open_faults();
        let Ok(now) = serde_json::to_vec(&*self.memory.lock()) else { return };
        let file = self.service.state.join(FILE);
        if now != *saved
            && let Ok(written) = on_disk(move || service::write_atomically(&file, &now).map(|()| now)).await
        {
            *saved = written;
        }
    }
}

fn faults(service: &str, health: Health) -> impl Iterator<Item = Finding> {
    let finding = move |Fault { what, cause }| Finding::new(&key(service, &what), what, cause);
    health.faults.into_iter().take(20).map(finding)
}

fn key(service: &str, what: &Phrase) -> String {
    format!("{service}/{}", shorten(&what.to_string(), 200))
}
