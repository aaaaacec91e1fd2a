//! `config.yaml` as it is written. The doc comments here are what `config schema` and the reference show.
//!
//! Marks in the schema steer the reading: `x-names` (a map's keys are names, taken in lower case), `x-short` (a plain
//! value stands for this key), `x-also` (other spellings of a key) and `x-synonyms` (of its values). The reference does
//! not repeat the keys of a section that is `x-like` another.

/// Makes each struct a section of the file, in which every key may be left out.
macro_rules! sections {
    ($($section:item)*) => {$(
        #[derive(Clone, Debug, Default, PartialEq, serde::Deserialize, schemars::JsonSchema)]
        #[serde(default, rename_all = "camelCase")]
        $section
    )*};
}

mod agents;
mod backup;
mod channels;
mod services;
pub mod values;

pub use agents::*;
pub use backup::*;
pub use channels::*;
use domain::{
    Language,
    model::Effort,
    settings::{Api, DmScope},
};
use indexmap::IndexMap;
pub use services::*;
use values::{ContactAddress, Key, Private, PrivateUrl, Proxy, Size, Span, Url, Zone};

sections! {
    /// The configuration of llmagent.
    pub struct File {
        /// The zone of times without an offset, and of quota days. Default: the host's.
        pub timezone: Option<Zone>,
        /// The language of the product's own chat messages, for anyone who has none in the addressbook. Default: en.
        pub language: Option<Language>,
        /// Contacts or addresses with full rights. Unset: only the terminal and the console have them.
        pub owners: Option<Vec<String>>,
        /// People by name. A person's addresses share one conversation, one memory and the same rights.
        pub addressbook: IndexMap<String, Contact>,
        /// Model providers and their models.
        pub models: Models,
        /// The agents, and what they have in common.
        pub agents: Agents,
        /// Memories by name, each with a workspace if it names one. Every agent also has a space named after it.
        #[schemars(extend("x-names" = true))]
        pub spaces: IndexMap<String, Space>,
        /// Which agent answers where. The most specific match wins, then the first in the file.
        pub bindings: Vec<Binding>,
        /// How direct chats map to sessions.
        pub session: Session,
        /// Messengers. Any name but `telegram`, `vk`, `discord`, `slack` and `whatsapp` is a plugin that acts as a channel.
        #[schemars(extend("x-names" = true))]
        pub channels: Channels,
        /// What happens when a person cannot be reached.
        pub delivery: Delivery,
        /// Tool policy and limits for every agent. An agent's own `tools` can only narrow these.
        pub tools: Tools,
        /// The way out of every connection, and the guard of `web_fetch` and the browser.
        pub network: Networks,
        /// What may go out once the model has read outside text.
        pub guard: Guard,
        /// Settings of single skills.
        pub skills: Skills,
        /// Long-term memory.
        pub memory: Memory,
        /// Reminders, jobs and heartbeats.
        pub scheduler: Scheduler,
        /// The browser tool. Off unless this section is present.
        pub browser: Option<Browser>,
        /// Logins from KeePassXC for the browser. Off unless this section is present.
        pub keepassxc: Option<Vault>,
        /// Model Context Protocol servers, whose tools the agents get.
        pub mcp: Mcp,
        /// More of `mcp.servers`, with the same keys, under the name that other MCP clients use.
        #[serde(rename = "mcpServers")]
        #[schemars(extend("x-names" = true, "x-also" = "servers", "x-like" = "mcp.servers"))]
        pub pasted_mcp_servers: IndexMap<String, McpServer>,
        /// Plugins by name: `uuid`, `mail`, or a program of your own.
        #[schemars(extend("x-names" = true))]
        pub plugins: IndexMap<String, Plugin>,
        /// The console in a browser, and the HTTP API. Off unless this section is present.
        pub web: Option<Console>,
        /// Backups that are made by themselves, and what any backup leaves out.
        pub backup: Backup,
        /// The NATS server between the services. Under systemd or compose, a change needs a restart of the whole stack.
        pub bus: Bus,
        /// Limits on the files that people send and that tools return.
        pub files: Files,
        /// A check from outside, which notices that the machine is off.
        pub monitor: Monitor,
        /// OpenTelemetry export.
        pub telemetry: Telemetry,
    }

    /// A person.
    #[schemars(extend("x-short" = "addresses"))]
    pub struct Contact {
        /// `channel[/account]:peer[:topic:N]`, in order of preference.
        pub addresses: Vec<ContactAddress>,
        /// Who this is, for the agent.
        pub note: String,
        /// The language of the product's own messages to them. Default: the top-level `language`.
        pub language: Option<Language>,
    }

    pub struct Models {
        /// Providers by name. openai, anthropic, deepseek, openrouter, gigachat and ollama need no block, only their
        /// usual key variable.
        #[schemars(extend("x-names" = true))]
        pub providers: IndexMap<String, Provider>,
    }

    /// A model server.
    pub struct Provider {
        /// The root of its API, such as `http://127.0.0.1:8080/v1`. Required unless the provider is well known.
        pub base_url: Option<Url>,
        /// Its API key.
        pub api_key: Option<Key>,
        /// The protocol it speaks. Default: their own for anthropic, openai, ollama and gigachat; else
        /// openai-completions.
        pub api: Option<Api>,
        /// For `api: gigachat`: where the key is traded for a token. Default: Sber's own.
        pub auth_url: Option<Url>,
        /// For `api: gigachat`: the kind of account. Default: GIGACHAT_API_PERS.
        pub scope: Option<String>,
        /// A SOCKS5 or HTTP proxy for this provider.
        pub proxy: Option<Proxy>,
        /// More HTTP headers for each request.
        pub headers: IndexMap<String, Private>,
        /// The longest wait for the next piece of a reply.
        pub timeout: Option<Span>,
        /// Its models. One that is not listed works too, with what the catalog knows of it.
        pub models: Vec<Model>,
    }

    /// A model.
    #[schemars(extend("x-short" = "id"))]
    pub struct Model {
        /// The provider's name for it. Required.
        pub id: String,
        /// A label for whoever reads the file.
        pub name: String,
        /// Short names for `/model` and for `model` keys.
        pub alias: Vec<String>,
        /// What it reads. Default: the catalog's; else text, and for openai, anthropic and gemini also image.
        pub input: Option<Vec<Input>>,
        /// Its window in tokens. Default: the catalog's; else 128000, and 16384 for ollama.
        #[schemars(range(min = 256))]
        pub context_window: Option<u64>,
        /// The most tokens in one reply.
        #[schemars(range(min = 1))]
        pub max_tokens: Option<u64>,
        /// Dollars per million tokens. Default: the catalog's, and nothing for a local model.
        pub cost: Option<Cost>,
        /// How hard it thinks. Default: the provider's.
        pub reasoning_effort: Option<Effort>,
        /// Lower is steadier. Default: the provider's.
        #[schemars(range(min = 0, max = 2))]
        pub temperature: Option<f64>,
        /// More fields for the body of each request, laid over ours. A null takes a field out.
        pub extra_body: serde_json::Map<String, serde_json::Value>,
    }

    pub struct Cost {
        /// For input.
        pub input: f64,
        /// For output.
        pub output: f64,
        /// For input read from the cache. Default: as `input`.
        pub cache_read: Option<f64>,
        /// For input written to the cache. Default: as `input`.
        pub cache_write: Option<f64>,
    }

    pub struct Session {
        /// Who shares a session: everyone (main), one person, one person on one channel, or on one account.
        /// Default: per-peer.
        pub dm_scope: Option<DmScope>,
    }

    pub struct Files {
        /// The most that the owners' received files may take up in a workspace. Default: 10GiB.
        pub owner_total: Option<Size>,
        /// The same for each guest, and for each group. Default: 256MiB.
        pub guest_total: Option<Size>,
    }

    pub struct Monitor {
        /// Fetched again and again, but only while all is well. Give it a service that alerts you when that stops.
        pub ping_url: Option<PrivateUrl>,
        /// How often. Default: 5m.
        pub every: Option<Span>,
    }

    pub struct Quota {
        /// Tokens a day: input, cached input and output.
        pub daily_tokens: Option<u64>,
        /// Tokens a calendar month.
        pub monthly_tokens: Option<u64>,
        /// Dollars a day.
        pub daily_cost: Option<f64>,
        /// Dollars a calendar month.
        pub monthly_cost: Option<f64>,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Input {
    Text,
    Image,
}

impl Quota {
    /// Each limit that this leaves unset is taken from `inherited`.
    pub(crate) fn over(&self, inherited: &Self) -> domain::quota::Quota {
        domain::quota::Quota {
            daily_tokens: self.daily_tokens.or(inherited.daily_tokens),
            monthly_tokens: self.monthly_tokens.or(inherited.monthly_tokens),
            daily_cost: self.daily_cost.or(inherited.daily_cost),
            monthly_cost: self.monthly_cost.or(inherited.monthly_cost),
        }
    }

    pub(crate) fn alone(&self) -> domain::quota::Quota {
        self.over(self)
    }
}
