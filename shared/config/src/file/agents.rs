//! Agents, routing and tools.

use domain::settings::{SandboxMode, SearchEngine, Security};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Quota,
    values::{Clock, Hosts, Key, Name, Network, Period, Private, Proxy, Size, Span, Url, Zone},
};

sections! {
    pub struct Agents {
        /// What each agent has unless it says otherwise.
        pub defaults: Traits,
        /// The agents. Unset: one agent, `main`.
        pub list: Vec<Agent>,
    }

    /// An agent. It also takes every key of `agents.defaults`.
    #[schemars(extend("x-short" = "id"))]
    pub struct Agent {
        /// Its name in bindings and commands. Required.
        pub id: Option<Name>,
        /// A label for whoever reads the file.
        pub name: String,
        /// It answers where no binding matches. Unset: the first in the list.
        pub default: bool,
        /// The folder of its `auth-profiles.json`. Default: `agents/<id>/agent`.
        pub agent_dir: Option<String>,
        #[serde(flatten)]
        pub traits: Traits,
    }

    pub struct Traits {
        /// An alias, `provider/model`, or `{primary, fallbacks}`. Required here or for each agent.
        pub model: Option<ModelChoice>,
        /// Describes pictures for a model that does not see.
        pub image_model: Option<String>,
        /// Turns voice notes into text, at its provider's `/audio/transcriptions`. Unset: they are declined.
        pub audio_model: Option<String>,
        /// Whom it may hand tasks to.
        pub subagents: Subagents,
        /// The most model calls in one turn. Default: 40.
        #[schemars(range(min = 1, max = 10_000))]
        pub max_steps: Option<u32>,
        /// Its folder. Default: `workspace` for `main`, else `workspace-<id>`. Under `defaults` it is the default
        /// agent's only.
        pub workspace: Option<String>,
        /// Its memory: a name from `spaces` or another agent's id. Default: a space of its own.
        pub space: Option<Name>,
        /// A regular look at `HEARTBEAT.md`. Off unless set.
        pub heartbeat: Option<Heartbeat>,
        /// The kernel sandbox for programs.
        pub sandbox: Sandbox,
        /// Narrows the global `tools`.
        pub tools: Rules,
        /// The only skills that it gets. Unset: all.
        pub skills: Option<Vec<String>>,
        /// Limits on its spending.
        pub quota: Quota,
    }

    pub struct Subagents {
        /// Agent ids or globs. Unset: `tools.agentToAgent` decides.
        pub allow_agents: Option<Vec<String>>,
    }

    #[schemars(extend("x-short" = "primary"))]
    pub struct ModelChoice {
        /// The model that is asked first.
        pub primary: Option<String>,
        /// Asked in order when the primary fails.
        pub fallbacks: Vec<String>,
    }

    #[schemars(extend("x-short" = "every"))]
    pub struct Heartbeat {
        /// How often. Default: 30m.
        pub every: Option<Period>,
        /// The contact or address that gets its alerts. Default: the first owner.
        pub to: Option<String>,
        /// Send nothing when all is well. Default: true.
        #[schemars(extend("x-also" = "suppress_ok"))]
        pub suppress_ok: Option<bool>,
        /// The part of the day in which it runs. Default: all day.
        pub active_hours: Option<ActiveHours>,
        /// Replaces the built-in prompt.
        pub prompt: Option<String>,
        /// Default: the agent's model.
        pub model: Option<String>,
    }

    pub struct ActiveHours {
        /// Default: 00:00.
        pub start: Option<Clock>,
        /// May be earlier than `start`, for a night. Default: 24:00.
        pub end: Option<Clock>,
        /// Default: the top-level `timezone`.
        pub timezone: Option<Zone>,
    }

    #[schemars(extend("x-short" = "mode"))]
    pub struct Sandbox {
        /// `all`: with no network. `non-main`: `all`, except in an owner's direct chat. `off`: no sandbox.
        /// Unset: with the network.
        pub mode: Option<SandboxMode>,
        /// `open` gives programs the whole network, private addresses included. Default: guarded.
        pub network: Option<SandboxNetwork>,
        /// Who shares its scratch home. Default: agent.
        pub scope: Option<SandboxScope>,
    }

    /// A memory.
    pub struct Space {
        /// The folder that goes with it. Unset: the agent's.
        pub workspace: Option<String>,
    }

    /// A routing rule.
    pub struct Binding {
        /// The agent that answers. Required.
        pub agent_id: Option<Name>,
        /// Every key that is set must hold.
        pub r#match: Match,
        /// The memory to use here. Default: the agent's.
        pub space: Option<Name>,
        /// Limits on what is spent through this binding.
        pub quota: Quota,
    }

    pub struct Match {
        /// Required.
        pub channel: Option<Name>,
        /// Unset or `*`: every account of the channel.
        pub account_id: Option<String>,
        /// One chat, or all of a kind.
        pub peer: Option<Peer>,
        /// A server, on channels that have them.
        pub guild_id: Option<String>,
        /// A team, on channels that have them.
        pub team_id: Option<String>,
        /// The sender has any one of these roles.
        pub roles: Vec<String>,
    }

    pub struct Peer {
        /// Required. `dm` is `direct`, and `channel` is `group`.
        pub kind: Option<PeerKind>,
        /// A chat id, `CHAT:topic:N`, or `*`. Required.
        pub id: String,
    }

    pub struct Tools {
        #[serde(flatten)]
        pub rules: Rules,
        /// How long an approval waits for an owner before it counts as a refusal. Default: 30m.
        pub approval_timeout: Option<Span>,
        /// Delegation from one agent to another.
        pub agent_to_agent: AgentToAgent,
        /// The web tools.
        pub web: Web,
    }

    pub struct Rules {
        /// Tool names, globs, `group:*` names or `tool:action`. Empty: no restriction.
        pub allow: Option<Vec<String>>,
        /// Tools that are refused. Wins over `allow`.
        pub deny: Vec<String>,
        /// Tools that wait for an owner's approval.
        pub ask: Vec<String>,
        /// The file tools.
        pub fs: Fs,
        /// The `exec` tool.
        pub exec: Exec,
    }

    pub struct Fs {
        /// Folders that file tools may reach besides the workspace.
        pub roots: Option<Vec<String>>,
    }

    pub struct Exec {
        /// `allowlist`: a line runs if its programs are in `allow`. `full`: any line. `deny`: none. Default: allowlist.
        pub security: Option<Security>,
        /// The programs that may run. Default: git, go, make.
        pub allow: Option<Vec<String>>,
        /// The longest that a program may run. Default: 60s.
        pub timeout: Option<Span>,
        /// The most output that is kept. Default: 65536.
        #[schemars(range(min = 1, max = 4_194_304))]
        pub max_output_bytes: Option<usize>,
        /// For a program that is not in `allow`: refuse, or ask an owner. Default: deny.
        pub on_miss: Option<OnMiss>,
        /// The only hosts that programs reach, written as in `network.noProxy`. Unset: any public host, and
        /// `network.allowPrivate`.
        pub hosts: Option<Vec<Hosts>>,
        /// The memory of a command with all that it starts. Default: 4GiB.
        pub max_memory: Option<Size>,
        /// Its processes at one time. Default: 256.
        #[schemars(range(min = 1, max = 100_000))]
        pub max_processes: Option<usize>,
        /// The largest file that it may write. Default: 4GiB.
        pub max_file_size: Option<Size>,
        /// How many commands of an agent run in the background at once. Default: 4.
        #[schemars(range(max = 30))]
        pub max_background: Option<usize>,
        /// The longest that one runs there. Default: 1h.
        pub background_timeout: Option<Span>,
    }

    pub struct AgentToAgent {
        /// Default: false.
        pub enabled: bool,
        /// Agent ids or globs; both sides must match. Empty: all.
        pub allow: Vec<String>,
    }

    pub struct Web {
        /// The `web_search` tool. Unset: on if BRAVE_API_KEY or PERPLEXITY_API_KEY is set.
        pub search: Search,
    }

    pub struct Search {
        /// duckduckgo and searxng need no key. Default: brave.
        pub provider: Option<SearchEngine>,
        /// Default: BRAVE_API_KEY, PERPLEXITY_API_KEY or TAVILY_API_KEY.
        pub api_key: Option<Key>,
        /// Another root for the provider's API. Required for searxng.
        pub base_url: Option<Url>,
        /// A SOCKS5 or HTTP proxy for searches.
        pub proxy: Option<Proxy>,
    }

    pub struct Networks {
        /// A SOCKS5 or HTTP proxy for every connection that has none of its own. Loopback never goes through it.
        pub proxy: Option<Proxy>,
        /// Hosts that are reached directly: a name with all under it, a glob such as `*.ru`, an address or a CIDR
        /// range, each with or without `:port`.
        pub no_proxy: Vec<Hosts>,
        /// A file of certificates, PEM or DER, that are trusted besides the system's roots.
        pub ca_file: Option<String>,
        /// Private addresses that may be reached after all: `host`, `host:port` or a CIDR range.
        pub allow_private: Vec<Network>,
    }

    pub struct Guard {
        /// `off` lets a misled model send anything anywhere. Default: ask.
        pub mode: Option<GuardMode>,
        /// Hosts that may be sent anything, with their subdomains; `host:port` for one port only.
        pub trust_hosts: Vec<Hosts>,
        /// Contacts or addresses that may be written to without being named in the request.
        pub trust_people: Vec<String>,
    }

    pub struct Skills {
        /// By skill name.
        pub entries: IndexMap<String, Skill>,
    }

    /// A skill's settings.
    pub struct Skill {
        /// Default: true.
        pub enabled: Option<bool>,
        /// Feeds the variable that the skill names as its `primaryEnv`.
        pub api_key: Option<Key>,
        /// Variables for the skill's commands, once it is approved.
        pub env: IndexMap<String, Private>,
        /// Hosts that those commands may reach. If they have keys, no others but `tools.exec.hosts`.
        pub hosts: Vec<Hosts>,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SandboxScope {
    Agent,
    Session,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SandboxNetwork {
    Guarded,
    Open,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum GuardMode {
    Ask,
    Off,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OnMiss {
    Deny,
    Ask,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum PeerKind {
    Direct,
    Dm,
    Group,
    Channel,
}
