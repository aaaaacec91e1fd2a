//! The table of the services that come with llmagent. A process with any other name is a plugin.
//!
//! The config, the bus's rights, the supervisor and `doctor` read it, and a test holds the packaging against it.

use domain::ids::{self, Ids};

use crate::names::{BROWSER, CLI, CORE, MCP, MEMORY, SCHEDULER, VAULT, WEB};

pub const SERVICES: &[Service] = &[
    Service::new(CORE, Role::Administers),
    Service::new(CLI, Role::Administers),
    Service::messenger(
        "telegram",
        Messenger::bot(
            "Telegram bots.",
            Token { key: "botToken", about: "The token from @BotFather.", api_root: "https://api.telegram.org" },
            Ids::Numbers(ids::NEGATIVE),
        ),
    ),
    Service::messenger(
        "vk",
        Messenger {
            own_key: Some("groupId"),
            ..Messenger::bot(
                "VK communities.",
                Token {
                    key: "token",
                    about: "The community's access token, with the rights `manage`, `messages`, `photos` and `docs`.",
                    api_root: "https://api.vk.ru",
                },
                Ids::Numbers(&[i64::MIN..=-1, 2_000_000_000..=i64::MAX]),
            )
        },
    ),
    Service::messenger(
        "discord",
        Messenger {
            has_guilds: true,
            ..Messenger::bot(
                "Discord bots.",
                Token { key: "token", about: "The bot's token.", api_root: "https://discord.com" },
                Ids::Numbers(&[]),
            )
        },
    ),
    Service::messenger(
        "slack",
        Messenger {
            own_key: Some("appToken"),
            has_teams: true,
            ..Messenger::bot(
                "Slack apps.",
                Token { key: "botToken", about: "The bot's token, `xoxb-…`.", api_root: "https://slack.com" },
                Ids::Lettered,
            )
        },
    ),
    Service::messenger(
        "whatsapp",
        Messenger {
            about: "WhatsApp numbers, each linked by `llmagent channels login whatsapp`.",
            token: None,
            own_key: None,
            ids: Ids::Phones,
            has_guilds: false,
            has_teams: false,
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

/// How `channels.NAME` is written.
pub struct Messenger {
    pub about: &'static str,
    /// None: an account is a device that is linked to a phone, which may be a person's own.
    pub token: Option<Token>,
    /// A key of an account that the other messengers lack.
    pub own_key: Option<&'static str>,
    pub ids: Ids,
    /// And roles in them.
    pub has_guilds: bool,
    pub has_teams: bool,
}

pub struct Token {
    /// `token` or `botToken`.
    pub key: &'static str,
    pub about: &'static str,
    /// The usual server that takes it.
    pub api_root: &'static str,
}

impl Messenger {
    const fn bot(about: &'static str, token: Token, ids: Ids) -> Self {
        Self { about, token: Some(token), own_key: None, ids, has_guilds: false, has_teams: false }
    }

    pub fn is_device(&self) -> bool {
        self.token.is_none()
    }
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
