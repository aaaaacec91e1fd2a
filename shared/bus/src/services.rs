//! The table of the services that come with llmagent. A process with any other name is a plugin.
//!
//! The config, the bus's rights, the supervisor and `doctor` read it, and a test holds the packaging against it.

use std::ops::RangeInclusive;

use crate::names::{BROWSER, CLI, CORE, MCP, MEMORY, SCHEDULER, VAULT, WEB};

pub const SERVICES: &[Service] = &[
    Service::new(CORE, Role::Administers),
    Service::new(CLI, Role::Administers),
    Service::messenger(
        "telegram",
        Messenger {
            about: "Telegram bots.",
            token_key: "botToken",
            token_about: "The token from @BotFather.",
            api_root: "https://api.telegram.org",
            has_group_id: false,
            group_chats: NEGATIVE_IDS,
        },
    ),
    Service::messenger(
        "vk",
        Messenger {
            about: "VK communities.",
            token_key: "token",
            token_about: "The community's access token, with the rights `manage`, `messages`, `photos` and `docs`.",
            api_root: "https://api.vk.ru",
            has_group_id: true,
            group_chats: &[i64::MIN..=-1, 2_000_000_000..=i64::MAX],
        },
    ),
    Service { has_files: false, sends: &["remember.{}.*"], ..Service::new(MEMORY, Role::OwnTools) },
    Service { has_files: false, acts_for_people: true, ..Service::new(SCHEDULER, Role::OwnTools) },
    Service::new(MCP, Role::OutsideTools),
    Service { asks: &[VAULT], ..Service::new(BROWSER, Role::OwnTools) },
    Service { has_files: false, serves: &["vault.>"], ..Service::new(VAULT, Role::Helps) },
    Service { asks: &[MEMORY, SCHEDULER], sends: CONSOLE_REQUESTS, ..Service::new(WEB, Role::Console) },
];

/// What the console's pages need. It can import nothing, delete no session and read no config but its own.
const CONSOLE_REQUESTS: &[&str] = &[
    "admin.agent-core.health",
    "admin.agent-core.status",
    "admin.agent-core.why",
    "admin.agent-core.usage",
    "admin.agent-core.sessions",
    "admin.agent-core.pairings",
    "admin.agent-core.approvals",
    "admin.agent-core.decide",
    "console.{}.*",
    "admin.memory.add",
    "admin.memory.search",
    "admin.memory.list",
    "admin.memory.forget",
    "admin.memory.undo",
    "admin.scheduler.list-jobs",
    "admin.scheduler.change-job",
    "admin.scheduler.run-job",
    "admin.scheduler.list-runs",
];

/// What a plugin may do on the bus.
const PLUGIN: Service = Service::new("", Role::OutsideTools);

/// Most messengers give these to groups alone.
pub const NEGATIVE_IDS: &[RangeInclusive<i64>] = &[i64::MIN..=-1];

pub struct Service {
    /// On the bus, under `state/`, and in its binary's name.
    pub name: &'static str,
    pub role: Role,
    /// It may hand files to the core, and read those that it is handed.
    pub has_files: bool,
    /// Its wakes carry the rights of the person who asked for them.
    pub acts_for_people: bool,
    /// The services that it may ask, besides the core.
    pub asks: &'static [&'static str],
    /// The subjects on which those that may ask it do so.
    pub serves: &'static [&'static str],
    /// The subjects of its other requests.
    pub sends: &'static [&'static str],
}

pub enum Role {
    /// It has every right on the bus, and runs where the home is.
    Administers,
    /// It runs when `channels.NAME` has an account.
    Messenger(Messenger),
    OwnTools,
    /// Its tools are somebody else's work, and so in `group:plugins`.
    OutsideTools,
    /// It serves another service, and offers no tool.
    Helps,
    /// It is an owner's chat and shows what runs. It offers no tool.
    Console,
}

/// How `channels.NAME` is written. Senders' ids are numbers.
pub struct Messenger {
    pub about: &'static str,
    /// `token` or `botToken`.
    pub token_key: &'static str,
    pub token_about: &'static str,
    pub api_root: &'static str,
    /// An account also takes `groupId`.
    pub has_group_id: bool,
    /// The ids that only group chats have.
    pub group_chats: &'static [RangeInclusive<i64>],
}

impl Service {
    const fn new(name: &'static str, role: Role) -> Self {
        Self { name, role, has_files: true, acts_for_people: false, asks: &[], serves: &[], sends: &[] }
    }

    const fn messenger(name: &'static str, messenger: Messenger) -> Self {
        Self::new(name, Role::Messenger(messenger))
    }

    pub fn administers(&self) -> bool {
        matches!(self.role, Role::Administers)
    }

    /// Other services count on what answers to its name. A messenger's name is free for a plugin, so that a user's own
    /// goes on working when a release brings one of that name.
    pub fn is_reserved(&self) -> bool {
        self.as_messenger().is_none()
    }

    pub fn as_messenger(&self) -> Option<&Messenger> {
        if let Role::Messenger(messenger) = &self.role { Some(messenger) } else { None }
    }

    /// The services that may ask it.
    pub fn askers(&self) -> impl Iterator<Item = &'static str> {
        SERVICES.iter().filter(|other| other.asks.contains(&self.name)).map(|other| other.name)
    }
}

pub fn built_in(name: &str) -> Option<&'static Service> {
    SERVICES.iter().find(|service| service.name == name)
}

/// The row of a built-in service, or else what holds for every plugin.
pub fn row(name: &str) -> &'static Service {
    built_in(name).unwrap_or(&PLUGIN)
}

pub fn messengers() -> impl Iterator<Item = (&'static str, &'static Messenger)> {
    SERVICES.iter().filter_map(|service| Some((service.name, service.as_messenger()?)))
}

pub fn binary(name: &str) -> String {
    format!("llmagent-{name}")
}
