//! The engine among ports that live in memory, on paused time, so that a rule is tested in milliseconds.
//!
//! ```text
//! #[tokio::test(start_paused = true)]
//! async fn an_answer_waits_for_its_messenger() {
//!     let world = World::start("delivery: {failoverAfter: 1h}").await;
//!     world.messengers.go_down("telegram");
//!     world.owner().writes("hello").await;
//!     world.pass(minutes(5)).await;
//!     world.messengers.come_back("telegram");
//!     assert_eq!(world.owner().next_reply().await, "echo: hello");
//! }
//! ```

mod chat;
mod journal;
mod memory;
mod messengers;
mod model;
mod tools;

use std::{sync::Arc, time::Duration};

pub(crate) use chat::Chat;
use domain::{
    Settings, Time,
    inbound::{Arrival, Wake},
};
pub(crate) use model::{Answer, Request};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::{
    Engine,
    ports::{Clock, Measure, Ports, Telemetry},
};

/// The owner `me` has Telegram, VK and the terminal. `7` and `8` are guests.
const BASE_CONFIG: &str = "
    timezone: UTC
    owners: [me]
    addressbook: {me: {addresses: ['telegram:1001', 'vk:2002', 'cli:local']}}
    models: {providers: {fake: {baseUrl: 'http://model.test/v1', apiKey: key, models: [{id: model}]}}}
    agents: {defaults: {model: fake/model}}
    memory: {enabled: false}
    channels:
      telegram: {accounts: {default: {botToken: '1:a', allowFrom: [1001, 7, 8]}}}
      vk: {accounts: {default: {token: a, groupId: 1, allowFrom: [2002]}}}
";
const HOME: &str = "/nonexistent";
const BEGINS_AT: &str = "2027-03-10T12:00:00Z";

pub(crate) struct World {
    pub(crate) clock: Arc<TestClock>,
    pub(crate) disk: Arc<journal::Disk>,
    pub(crate) model: Arc<model::Model>,
    pub(crate) tools: Arc<tools::Toolbox>,
    pub(crate) memory: Arc<memory::Notebook>,
    pub(crate) messengers: Arc<messengers::Messengers>,
    config: Mutex<Value>,
    /// The engine, and what kills its process.
    running: Mutex<Option<(Arc<Engine>, CancellationToken)>>,
}

impl World {
    /// Lays `config`, which is YAML, over a working one.
    pub(crate) async fn start(config: &str) -> Self {
        let clock = Arc::new(TestClock { began: Instant::now(), at: Mutex::new(BEGINS_AT.parse().unwrap()) });
        let world = Self {
            disk: Arc::new(journal::Disk::new(clock.clone())),
            clock,
            model: Arc::default(),
            tools: Arc::default(),
            memory: Arc::default(),
            messengers: Arc::default(),
            config: Mutex::new(yaml(BASE_CONFIG)),
            running: Mutex::default(),
        };
        merge(&mut world.config.lock(), yaml(config));
        world.boot().await;
        world
    }

    pub(crate) fn engine(&self) -> Arc<Engine> {
        self.running.lock().as_ref().expect("the engine runs").0.clone()
    }

    /// Lays `change` over the config, where `null` removes a key.
    pub(crate) fn edit_config(&self, change: &str) {
        merge(&mut self.config.lock(), yaml(change));
        self.running.lock().iter().for_each(|(engine, _)| engine.apply(self.settings()));
    }

    /// The owner in Telegram.
    pub(crate) fn owner(&self) -> Chat<'_> {
        self.chat("telegram:1001")
    }

    pub(crate) fn chat(&self, address: &str) -> Chat<'_> {
        Chat::new(self, address)
    }

    pub(crate) async fn wake(&self, source: &str, wake: Wake) {
        self.arrive(source, Arrival::Wake(Box::new(Wake { id: self.messengers.next_id(), ..wake }))).await;
    }

    /// Returns once all that the arrival sets going has ended or is waiting.
    pub(crate) async fn arrive(&self, source: &str, arrival: Arrival) {
        drop(self.engine().admit(source, arrival).await);
        self.settle().await;
    }

    /// Paused time moves only when no task can run.
    pub(crate) async fn settle(&self) {
        self.pass(Duration::from_millis(1)).await;
    }

    pub(crate) async fn pass(&self, time: Duration) {
        tokio::time::sleep(time).await;
    }

    /// Stops in order, and starts again.
    pub(crate) async fn restart(&self) {
        self.engine().stop().await;
        self.crash().await;
    }

    /// Kills the process, and starts it again.
    pub(crate) async fn crash(&self) {
        self.kill();
        self.boot().await;
    }

    pub(crate) fn kill(&self) {
        self.running.lock().take().expect("the engine runs").1.cancel();
        self.disk.lose_unwritten();
    }

    pub(crate) async fn boot(&self) {
        let killed = CancellationToken::new();
        let ports = Ports {
            clock: self.clock.clone(),
            journal: Port::new(&self.disk, &killed),
            models: Port::new(&self.model, &killed),
            tools: Port::new(&self.tools, &killed),
            workspaces: Port::new(&self.tools, &killed),
            memory: Port::new(&self.memory, &killed),
            channels: Port::new(&self.messengers, &killed),
            telemetry: Arc::new(NoTelemetry),
        };
        let engine = Arc::new(Engine::start(ports, self.settings(), false).await.unwrap());
        for service in engine.settings().tool_services.keys() {
            engine.announce(service, self.tools.announcement_of(service)).await;
        }
        *self.running.lock() = Some((engine, killed));
        self.settle().await;
    }

    fn settings(&self) -> Arc<Settings> {
        let text = serde_saphyr::to_string(&*self.config.lock()).unwrap();
        config::parse_with(&config::Home::new(HOME.into()), &text, &Default::default()).unwrap().settings
    }
}

impl Drop for World {
    fn drop(&mut self) {
        let mistakes = self.model.mistakes();
        assert!(mistakes.is_empty() || std::thread::panicking(), "a provider would refuse: {mistakes:?}");
    }
}

pub(crate) fn minutes(count: u64) -> Duration {
    Duration::from_secs(60 * count)
}

/// Follows tokio's paused time.
pub(crate) struct TestClock {
    began: Instant,
    at: Mutex<Time>,
}

impl TestClock {
    /// Moves the date and fires no timer, as when a machine has been asleep.
    pub(crate) fn skip_days(&self, days: i64) {
        *self.at.lock() += chrono::TimeDelta::days(days);
    }
}

impl Clock for TestClock {
    fn now(&self) -> Time {
        *self.at.lock() + self.began.elapsed()
    }
}

/// One process's hold on a part of the world. Once that process is killed, its calls have no effect and never return.
struct Port<T> {
    part: Arc<T>,
    killed: CancellationToken,
}

impl<T> Port<T> {
    fn new(part: &Arc<T>, killed: &CancellationToken) -> Arc<Self> {
        Arc::new(Self { part: part.clone(), killed: killed.clone() })
    }

    async fn while_alive<R>(&self, call: impl Future<Output = R>) -> R {
        tokio::select! {
            biased;
            () = self.killed.cancelled() => std::future::pending().await,
            result = call => result,
        }
    }
}

struct NoTelemetry;

impl Telemetry for NoTelemetry {
    fn trace(&self) -> Option<String> {
        None
    }

    fn adopt(&self, _: &tracing::Span, _: Option<&str>) {}

    fn record(&self, _: Measure<'_>) {}
}

fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(if text.trim().is_empty() { "{}" } else { text }).unwrap()
}

/// Maps are merged key by key, `null` removes a key, and anything else replaces what was there.
fn merge(base: &mut Value, change: Value) {
    match (base, change) {
        (Value::Object(base), Value::Object(change)) => {
            change.into_iter().for_each(|(key, value)| merge(base.entry(key).or_insert(Value::Null), value));
            base.retain(|_, value| !value.is_null());
        }
        (base, change) => *base = change,
    }
}
