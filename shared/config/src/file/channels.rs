//! Messengers and delivery.

use std::borrow::Cow;

use bus::services::{self, Messenger};
use domain::settings::DmPolicy;
use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Map, Value};

use super::{
    Quota,
    values::{Key, Period, Proxy, Span, Url},
};

/// By name. The schema lets only a built-in messenger have more than the keys of [`Admission`].
#[derive(Clone, Debug, Default, PartialEq, serde::Deserialize)]
pub struct Channels(pub IndexMap<String, Channel<Account>>);

impl JsonSchema for Channels {
    fn schema_name() -> Cow<'static, str> {
        "Channels".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let any = generator.subschema_for::<Channel<Account>>().to_value();
        let built_in: Map<_, _> =
            services::messengers().map(|(name, row)| (name.into(), schema_of(row, &any))).collect();
        let plugin = generator.subschema_for::<Channel<Admission>>();
        json_schema!({"type": "object", "properties": built_in, "additionalProperties": plugin})
    }
}

/// Narrows the schema of any messenger to what this one takes.
fn schema_of(messenger: &Messenger, any: &Value) -> Value {
    let Messenger { about, token, own_key, .. } = messenger;
    let mut schema = any.clone();
    let default = token.iter().map(|token| format!("; a `{}` here is the account `default`", token.key));
    schema["description"] = format!("{about} Accounts inherit the keys set here{}.", String::from_iter(default)).into();
    for place in ["/properties/accounts/additionalProperties/properties", "/properties"] {
        let Some(Value::Object(keys)) = schema.pointer_mut(place) else { continue };
        let own = |(key, mut shape): (String, Value)| {
            let (key, about) = match (key.as_str(), token) {
                ("groupId" | "appToken", _) if *own_key != Some(&key) => return None,
                ("token" | "apiRoot", None) => return None,
                ("token", Some(token)) => (token.key.into(), token.about.into()),
                ("apiRoot", Some(token)) => (key, format!("The root of its API. Default: `{}`.", token.api_root)),
                ("streaming", None) => (key, "Show an answer while it is being written. Default: false.".into()),
                ("dmPolicy", None) => (key, shape["description"].as_str()?.replace(": pairing.", ": allowlist.")),
                _ => return Some((key, shape)),
            };
            shape["description"] = about.into();
            Some((key, shape))
        };
        *keys = std::mem::take(keys).into_iter().filter_map(own).collect();
    }
    schema
}

sections! {
    /// A plugin that acts as a channel. It takes the keys that say who may write.
    pub struct Channel<A: Default> {
        #[serde(flatten)]
        pub shared: A,
        /// Accounts by name. Each takes the keys of its channel.
        #[schemars(extend("x-names" = true))]
        pub accounts: IndexMap<String, A>,
    }

    /// A bot, a community or a linked device.
    pub struct Account {
        #[serde(alias = "botToken")]
        pub token: Option<Key>,
        /// The app's token for Socket Mode, `xapp-…`, with the scope `connections:write`.
        pub app_token: Option<Key>,
        /// The community's id, without a minus.
        pub group_id: Option<u64>,
        #[schemars(extend("x-also" = "api_base_url"))]
        pub api_root: Option<Url>,
        /// A SOCKS5 or HTTP proxy for all of the account's traffic.
        #[schemars(extend("x-also" = "proxy_url"))]
        pub proxy: Option<Proxy>,
        /// Show an answer while it is being written. Default: true.
        pub streaming: Option<bool>,
        #[serde(flatten)]
        pub admission: Admission,
    }

    pub struct Admission {
        /// Default: true.
        pub enabled: Option<bool>,
        /// Who may write directly: `allowFrom` and whoever an owner approves (pairing), only `allowFrom` (allowlist),
        /// anyone (open), or nobody. Default: pairing.
        pub dm_policy: Option<DmPolicy>,
        /// Sender ids, contact names, or `*`.
        pub allow_from: Option<Vec<String>>,
        /// Groups by chat id, by the id of a Discord server, or `*` for any. One that is not listed is ignored.
        pub groups: Option<IndexMap<String, Group>>,
        /// How many earlier lines of a group come with a mention. Default: 0.
        #[schemars(range(max = 500))]
        pub history_limit: Option<usize>,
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
