//! Messengers and delivery.

use domain::settings::DmPolicy;
use indexmap::IndexMap;

use super::{
    Quota,
    values::{Key, Period, Proxy, Span, Url},
};

sections! {
    pub struct Channels {
        /// Telegram bots. Accounts inherit the keys set here; a `botToken` here is the account `default`.
        pub telegram: Option<Channel<Telegram>>,
        /// VK communities. Accounts inherit the keys set here; a `token` here is the account `default`.
        pub vk: Option<Channel<Vk>>,
        #[serde(flatten)]
        pub plugins: IndexMap<String, Channel<Admission>>,
    }

    /// A plugin that acts as a channel. It takes the keys that say who may write.
    pub struct Channel<A: Default> {
        #[serde(flatten)]
        pub shared: A,
        /// Accounts by name. Each takes the keys of its channel.
        #[schemars(extend("x-names" = true))]
        pub accounts: IndexMap<String, A>,
    }

    /// A bot.
    pub struct Telegram {
        /// The token from @BotFather.
        pub bot_token: Option<Key>,
        /// A Bot API server. Default: `https://api.telegram.org`.
        #[schemars(extend("x-also" = "api_base_url"))]
        pub api_root: Option<Url>,
        #[serde(flatten)]
        pub link: Link,
        #[serde(flatten)]
        pub admission: Admission,
    }

    /// A community.
    pub struct Vk {
        /// The community's access token, with the rights `manage`, `messages`, `photos` and `docs`.
        pub token: Option<Key>,
        /// The community's id, without a minus.
        pub group_id: Option<u64>,
        /// Default: `https://api.vk.ru`.
        #[schemars(extend("x-also" = "api_base_url"))]
        pub api_root: Option<Url>,
        #[serde(flatten)]
        pub link: Link,
        #[serde(flatten)]
        pub admission: Admission,
    }

    pub struct Link {
        /// A SOCKS5 or HTTP proxy for all of the account's traffic.
        #[schemars(extend("x-also" = "proxy_url"))]
        pub proxy: Option<Proxy>,
        /// Show an answer while it is being written. Default: true.
        pub streaming: Option<bool>,
    }

    pub struct Admission {
        /// Default: true.
        pub enabled: Option<bool>,
        /// Who may write directly: `allowFrom` and whoever an owner approves (pairing), only `allowFrom` (allowlist),
        /// anyone (open), or nobody. Default: pairing.
        pub dm_policy: Option<DmPolicy>,
        /// Sender ids, contact names, or `*`.
        pub allow_from: Option<Vec<String>>,
        /// Groups by chat id, or `*` for any. One that is not listed is ignored.
        pub groups: Option<IndexMap<String, Group>>,
        /// Limits on spending. A channel's quota is shared by its accounts.
        pub quota: Quota,
    }

    /// A group chat.
    pub struct Group {
        /// Default: true.
        pub enabled: Option<bool>,
        /// Answer only when mentioned or replied to. Default: true.
        pub require_mention: Option<bool>,
        /// Who is answered here. Default: the account's `allowFrom`.
        pub allow_from: Option<Vec<String>>,
    }

    pub struct Delivery {
        /// How long a direct chat may be unreachable before the person's next address is tried. Default: 1m.
        pub failover_after: Option<Span>,
        /// Repeat an important message on the next address after this much silence. Default: off.
        pub repeat_after: Option<Period>,
    }
}
