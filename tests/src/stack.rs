//! A whole installation: the real `llmagent up`, with fakes for the model and the messengers.
//!
//! ```text
//! let stack = Stack::start("channels: {telegram: {}}").await;
//! let chat = stack.telegram.user(OWNER);
//! stack.model.will_say("At ten.");
//! stack.kill("agent-core").await;
//! assert_eq!(chat.asks("When?").await, "At ten.");
//! assert_eq!(stack.ask("hello").await, "echo: hello");
//! ```

use std::ops::Deref;

use bus::{
    Bus,
    channels::{AccountStatus, GetAccounts},
    core::Reload,
    lifecycle::{GetConfig, GetHealth, Slice},
    names::CORE,
};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{
    Home, Overlay, Running, Signal, binaries,
    discord::{self, FakeDiscord},
    eventually, merge,
    model::FakeModel,
    process,
    slack::{self, FakeSlack},
    telegram::{self, FakeTelegram},
    vk::{self, FakeVk},
};

/// The Telegram id of the owner, who is the contact `me`.
pub const OWNER: i64 = 1001;
/// The same person in VK.
pub const VK_OWNER: i64 = 2002;
pub const DISCORD_OWNER: i64 = 4004;
/// Written as `U5005`.
pub const SLACK_OWNER: i64 = 5005;
pub const NATS: &str = "nats-server";

/// Dereferences to its [`Home`], which has `cli`, `ask`, `write`, `log` and `bus`.
pub struct Stack {
    pub model: FakeModel,
    pub telegram: FakeTelegram,
    pub vk: FakeVk,
    pub discord: FakeDiscord,
    pub slack: FakeSlack,
    /// Before the home, so that it is killed first.
    up: Mutex<Option<Running>>,
    only: Mutex<Option<String>>,
    watchdog: Mutex<Option<&'static str>>,
    home: Home,
}

impl Deref for Stack {
    type Target = Home;

    fn deref(&self) -> &Home {
        &self.home
    }
}

impl Stack {
    /// Runs `llmagent up` on [`Self::prepare`]'s config, and waits until every service is ready.
    pub async fn start(config: impl Overlay) -> Self {
        let stack = Self::prepare(config).await;
        stack.up().await;
        stack
    }

    /// Starts only the fakes, and writes `config` over a working base: the model `fake/model` and the owner `me`.
    ///
    /// A channel runs once the config names it, even as `telegram: {}`. It then gets the fake's `apiRoot` and an
    /// account `default` that admits the owner.
    pub async fn prepare(config: impl Overlay) -> Self {
        let model = FakeModel::start().await;
        let telegram = FakeTelegram::start().await;
        let vk = FakeVk::start().await;
        let stack = Self {
            model,
            telegram,
            vk,
            discord: FakeDiscord::start().await,
            slack: FakeSlack::start().await,
            up: Mutex::default(),
            only: Mutex::default(),
            watchdog: Mutex::default(),
            home: Home::new(),
        };
        let provider = json!({"baseUrl": stack.model.url(), "apiKey": "test-key", "api": "openai-completions",
            "models": [{"id": "model"}]});
        let addresses = [format!("telegram:{OWNER}"), format!("vk:{VK_OWNER}"), "cli:local".into()];
        let base = json!({
            "timezone": "UTC",
            "owners": ["me"],
            "addressbook": {"me": {"addresses": addresses}},
            "models": {"providers": {"fake": provider}},
            "agents": {"defaults": {"model": "fake/model"}},
        });
        stack.write_config(base, config.value());
        stack
    }

    fn write_config(&self, mut config: Value, overlay: Value) {
        let bot = json!({"botToken": telegram::TOKEN, "allowFrom": [OWNER]});
        let community = json!({"token": vk::TOKEN, "groupId": vk::GROUP, "allowFrom": [VK_OWNER]});
        let wiring = |url: String, account: Value| json!({"apiRoot": url, "accounts": {"default": account}});
        let in_discord = json!({"token": discord::TOKEN, "allowFrom": [DISCORD_OWNER]});
        let app = json!({"botToken": slack::TOKEN, "appToken": slack::app_token(slack::TOKEN), "allowFrom": [slack::spell(SLACK_OWNER)]});
        let channels = [
            ("telegram", wiring(self.telegram.url(), bot)),
            ("vk", wiring(self.vk.url(), community)),
            ("discord", wiring(self.discord.url(), in_discord)),
            ("slack", wiring(self.slack.url(), app)),
        ];
        for (name, wiring) in channels {
            if overlay["channels"][name].is_object() && config["channels"][name].is_null() {
                merge(&mut config, json!({"channels": {name: wiring}}));
            }
        }
        merge(&mut config, overlay);
        self.write("config.yaml", serde_saphyr::to_string(&config).unwrap());
    }

    /// Lays `change` over the config file, where `null` removes a key. A running core has applied it on return.
    pub async fn edit_config(&self, change: impl Overlay) {
        self.write_config(self.read("config.yaml").value(), change.value());
        if self.up.lock().is_some() {
            match self.bus().await.request(CORE, &Reload {}).await {
                Ok(()) | Err(bus::Error::Absent(_)) => {}
                Err(error) => panic!("the config was not applied: {error}"),
            }
        }
    }

    /// Starts `llmagent up`, and waits until each of our services that is built is ready.
    pub async fn up(&self) {
        let bus = self.launch().await;
        for service in self.status().await["services"].as_array().unwrap() {
            let name = service["name"].as_str().unwrap();
            if service["supervised"] == true && binaries().join(format!("llmagent-{name}")).exists() {
                ready(&bus, name).await;
            }
            if service["supervised"] == true && ["vk", "discord", "slack"].contains(&name) {
                // These keep nothing for a bot that has never polled.
                let tried = |account: &AccountStatus| account.last_poll.is_some() || account.problem.is_some();
                let all_tried =
                    async || bus.request(name, &GetAccounts::default()).await.is_ok_and(|it| it.iter().all(tried));
                eventually(&format!("{name} is polled"), all_tried).await;
            }
        }
    }

    /// Like [`Self::up`] with `--only`, which then also holds for each later start.
    pub async fn up_only(&self, services: &[&str]) {
        *self.only.lock() = Some([&[NATS], services].concat().join(","));
        self.up().await;
    }

    /// For each later start.
    pub fn set_watchdog(&self, limit: &'static str) {
        *self.watchdog.lock() = Some(limit);
    }

    /// Starts `llmagent up`, and waits only for its bus.
    pub async fn launch(&self) -> Bus {
        let mut command = self.command(&["up"]);
        command.args(self.only.lock().iter().flat_map(|only| ["--only", only]));
        command.args(self.watchdog.lock().iter().flat_map(|limit| ["--watchdog", limit]));
        let mut up = self.background(&mut command);
        let pid = up.pid();
        let supervising = async {
            let status = async || self.cli(&["status", "--json"]).await.stdout.parse::<Value>().unwrap_or_default();
            eventually("`up` supervises", async || status().await["supervisor"]["pid"] == pid).await;
            self.bus().await
        };
        let bus = tokio::select! {
            bus = supervising => bus,
            status = up.0.wait() => panic!("`llmagent up` ended with {}", status.unwrap()),
        };
        assert!(self.up.lock().replace(up).is_none(), "the stack was running already");
        bus
    }

    pub fn up_pid(&self) -> u32 {
        self.up.lock().as_ref().expect("the stack runs").pid()
    }

    /// SIGTERM, which must end in exit status 0.
    pub async fn stop(&self) {
        assert_eq!(self.end(Signal::TERM).await, Some(0));
    }

    /// SIGKILL for the supervisor, and so for everything.
    pub async fn crash(&self) {
        self.end(Signal::KILL).await;
    }

    async fn end(&self, signal: Signal) -> Option<i32> {
        let up = self.up.lock().take().expect("the stack runs");
        up.end(signal).await
    }

    /// Stops everything in order and starts it again.
    pub async fn restart(&self) {
        self.stop().await;
        self.up().await;
    }

    /// `llmagent status --json`, whether or not all is well.
    pub async fn status(&self) -> Value {
        let output = self.cli(&["status", "--json"]).await;
        output.stdout.parse().unwrap_or_else(|_| panic!("{output:?}"))
    }

    /// Every message that a chat has seen is also on record as delivered.
    pub async fn outbox_is_empty(&self) {
        let is_empty = async || self.status().await["queues"]["outbox"].as_array().is_some_and(Vec::is_empty);
        eventually("nothing waits", is_empty).await;
    }

    /// One entry of the status's `services`, or `null`.
    pub async fn service(&self, name: &str) -> Value {
        let status = self.status().await;
        status["services"].as_array().unwrap().iter().find(|it| it["name"] == name).cloned().unwrap_or_default()
    }

    pub async fn pid(&self, service: &str) -> u32 {
        let pid = async || self.service(service).await["pid"].as_u64();
        eventually(&format!("{service} runs"), pid).await.try_into().unwrap()
    }

    /// SIGKILL for one service or for [`NATS`]. The supervisor starts it again at once; see [`Self::ready`].
    pub async fn kill(&self, service: &str) {
        let pid = self.pid(service).await;
        process::signal(pid, Signal::KILL);
        eventually(&format!("{service} is dead"), async || !process::is_alive(pid)).await;
    }

    /// Waits until a service says that it is ready.
    pub async fn ready(&self, service: &str) {
        ready(&self.bus().await, service).await;
    }
}

async fn ready(bus: &Bus, service: &str) {
    let is_ready = async || bus.request(service, &GetHealth {}).await.is_ok_and(|health| health.ready);
    eventually(&format!("{service} is ready"), is_ready).await;
}

/// A provisioned bus with no service, for a test that plays the core.
///
/// ```text
/// let nats = Nats::start().await;
/// let core = nats.play_core(json!({"timezone": "UTC"})).await;
/// let _memory = nats.spawn("memory");
/// nats.ready("memory").await;
/// ```
pub struct Nats(Stack);

impl Nats {
    pub async fn start() -> Self {
        Self::with("").await
    }

    /// Only a plugin that `config` names gets a join file.
    pub async fn with(config: impl Overlay) -> Self {
        let stack = Stack::prepare(config).await;
        *stack.only.lock() = Some(NATS.into());
        stack.launch().await;
        Self(stack)
    }

    /// Joins as the core, and hands `config` to every service that asks for its part.
    pub async fn play_core(&self, config: impl serde::Serialize) -> Bus {
        let core = self.bus_as(CORE).await;
        let slice = Slice { config: serde_json::to_value(config).unwrap(), ..Slice::default() };
        core.serve(move |GetConfig {}, _| std::future::ready(Ok(slice.clone()))).await.unwrap();
        core.tell_core_changed().await.unwrap();
        core
    }
}

impl Deref for Nats {
    type Target = Stack;

    fn deref(&self) -> &Stack {
        &self.0
    }
}
