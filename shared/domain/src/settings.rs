//! The configuration as the agent uses it: checked, with variables, defaults and inheritance resolved.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    time::Duration,
};

use serde::{Deserialize, Serialize};

pub use crate::model::{Model, Price};
use crate::{
    Address, Language, Phrase, Secret,
    ids::Ids,
    network::Network,
    phrase,
    policy::{ToolRules, glob},
    quota::Quota,
    routing::Binding,
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    pub timezone: crate::Zone,
    /// Of the messages to anyone who has no language of their own.
    pub language: Language,
    /// Persons, as [`Settings::person`] names them. The terminal's user is an owner even if not listed.
    pub owners: Vec<String>,
    /// With no `owners` in the file, the only person in `allowFrom`. They have no more rights than any guest.
    pub likely_owner: Option<String>,
    pub contacts: Vec<Contact>,
    /// See [`Settings::filed_under`].
    pub filed_as: BTreeMap<String, String>,
    /// From the key of a contact who has become part of another, to that one.
    pub merged: BTreeMap<String, String>,
    /// The bytes that received files may take up, for the owners and for each other audience. Unset: the default.
    pub owner_files_total: Option<u64>,
    pub guest_files_total: Option<u64>,
    /// Those with a block, and the well-known ones that need none.
    pub providers: BTreeMap<String, Provider>,
    /// The listed models. Any other `provider/id` of a known provider works too, with defaults.
    pub models: Vec<Model>,
    /// Never empty, and exactly one is the default.
    pub agents: Vec<Agent>,
    /// The spaces that name a workspace or are listed; each agent's own is implied.
    pub spaces: BTreeMap<String, Option<PathBuf>>,
    pub bindings: Vec<Binding>,
    pub dm_scope: DmScope,
    pub channels: BTreeMap<String, Channel>,
    pub delivery: DeliveryRules,
    pub tools: ToolRules,
    /// How long an approval waits for an owner.
    pub approval_timeout: Duration,
    /// Unset: no agent reaches another. Else both must match one of these globs, and an empty list admits all.
    pub agent_to_agent: Option<Vec<String>>,
    pub search: Option<Search>,
    /// `host`, `host:port` or a CIDR range.
    pub allow_private: Vec<String>,
    pub network: Network,
    pub guard: crate::guard::Rules,
    /// Unset: the memory is not tidied.
    pub tidying: Option<Tidying>,
    /// Every enabled service and plugin that may offer tools.
    pub tool_services: BTreeMap<String, ToolService>,
    /// The rights of the console's hooks. Unset: the console is off.
    pub hooks: Option<ToolService>,
    /// The dotted key of every value in the file, with list items by index, and its line.
    pub lines: BTreeMap<String, u32>,
    /// The dotted keys whose value is set and not false, for the gates of skills.
    pub truthy: Vec<String>,
    /// By skill name.
    pub skills: BTreeMap<String, SkillEntry>,
    /// The names of the variables that have a value, in the environment or `.env`, with those values.
    pub environment: BTreeMap<String, Secret>,
    /// What the config names as `{file: PATH}`, and a `network.caFile` that tools could otherwise write.
    pub secret_files: Vec<PathBuf>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Tidying {
    /// How long a session must have been quiet.
    pub after: Duration,
    /// Unset: the session's own.
    pub model: Option<String>,
}

impl Settings {
    /// `USER.md` is the profile of the first owner, and of a terminal's user who is not listed among the owners.
    pub fn has_user_file(&self, person: &str, is_owner: bool) -> bool {
        is_owner && !self.owners.iter().skip(1).any(|later| later == person)
    }

    pub fn agent(&self, id: &str) -> Option<&Agent> {
        self.agents.iter().find(|agent| agent.id.eq_ignore_ascii_case(id))
    }

    /// The error tells which agents there are.
    pub fn named_agent(&self, name: &str) -> Result<&Agent, Phrase> {
        self.agent(name.trim()).ok_or_else(|| {
            let known: Vec<_> = self.agents.iter().map(|agent| agent.id.as_str()).collect();
            phrase!("no-such-agent", name = crate::text::shorten(name, 64), known = known.join(", "))
        })
    }

    pub fn may_delegate(&self, from: &str, to: &str) -> bool {
        let listed = |allow: &[String], id| allow.is_empty() || allow.iter().any(|pattern| glob(pattern, id));
        match self.agent(from).and_then(|agent| agent.delegates.as_ref()) {
            Some(own) => own.iter().any(|pattern| glob(pattern, to)),
            None => self.agent_to_agent.as_ref().is_some_and(|allow| listed(allow, from) && listed(allow, to)),
        }
    }

    /// Every space that an agent, a binding or `spaces` names.
    pub fn space_names(&self) -> BTreeSet<&String> {
        let own = self.agents.iter().map(|agent| &agent.space);
        own.chain(self.spaces.keys()).chain(self.bindings.iter().flat_map(|binding| &binding.space)).collect()
    }

    pub fn default_agent(&self) -> &str {
        self.agents.iter().find(|agent| agent.default).map_or("main", |agent| &agent.id)
    }

    /// The space's workspace if it names one, else the agent's.
    pub fn workspace<'a>(&'a self, agent: &'a Agent, space: &str) -> &'a Path {
        self.spaces.get(space).and_then(Option::as_deref).unwrap_or(&agent.workspace)
    }

    /// Finds a model by alias, by `provider/id`, or by the id of a listed one.
    pub fn model(&self, name: &str) -> Option<Model> {
        let by_alias = |model: &&Model| model.aliases.iter().any(|alias| alias.eq_ignore_ascii_case(name));
        let listed = self.models.iter().find(by_alias).or_else(|| self.models.iter().find(|m| m.name() == name));
        let unlisted = || {
            let (provider, id) = name.split_once('/')?;
            Some(Model::usual(self.providers.get(provider).filter(|_| !id.is_empty())?, id))
        };
        listed.cloned().or_else(unlisted).or_else(|| self.models.iter().find(|model| model.id == name).cloned())
    }

    /// The model's provider, with the agent's own key if it has one.
    pub fn provider_for(&self, agent: &Agent, model: &Model) -> Option<Provider> {
        let provider = self.providers.get(&model.provider)?.clone();
        Some(match agent.keys.get(&model.provider) {
            Some(key) => Provider { api_key: Some(key.clone()), missing_key: None, ..provider },
            None => provider,
        })
    }

    pub fn account(&self, address: &Address) -> Option<&Account> {
        self.channels.get(&address.channel)?.accounts.get(address.account())
    }

    pub fn contact(&self, name: &str) -> Option<&Contact> {
        let name = name.trim().to_lowercase();
        self.contacts.iter().find(|contact| contact.name.to_lowercase() == name)
    }

    /// The key of a person's data. It is their first name, and stays through renames while they keep an address.
    pub fn filed_under<'a>(&'a self, person: &'a str) -> &'a str {
        self.filed_as.get(person).map_or(person, String::as_str)
    }

    /// Where a contact's data lies from before they had a name, or were two contacts.
    pub fn earlier_keys(&self, person: &str) -> Vec<String> {
        let bare = self.contact(person).into_iter().flat_map(|contact| &contact.addresses).map(Address::identity);
        bare.chain(self.merged.iter().filter(|(_, heir)| *heir == person).map(|(key, _)| key.clone())).collect()
    }

    /// Everyone who is or was a contact. One who has left is called by an address.
    pub fn people_by_key(&self) -> BTreeMap<String, String> {
        let people = self.filed_as.keys().chain(self.contacts.iter().map(|contact| &contact.name));
        people.map(|person| (self.filed_under(person).into(), person.clone())).chain(self.merged.clone()).collect()
    }

    /// Why none of the agent's models can be asked.
    pub fn why_no_model(&self, agent: &Agent) -> Option<String> {
        let providers = agent.models.iter().filter_map(|name| self.provider_for(agent, &self.model(name)?));
        let is_off = providers.into_iter().all(|it| it.disabled.is_some() || it.missing_key.is_some());
        is_off.then(|| format!("{} cannot answer: the provider of {} is off", agent.id, agent.models.join(" and of ")))
    }

    pub fn language_of(&self, person: &str) -> Language {
        self.contact(person).and_then(|contact| contact.language).unwrap_or(self.language)
    }

    /// Those who are asked and alerted: the owners, or with none the terminal's user. Never empty.
    pub fn owners_to_tell(&self) -> Vec<String> {
        if self.owners.is_empty() { vec![self.person(&Address::terminal())] } else { self.owners.clone() }
    }

    /// The rights of a service's wakes. None: it may wake nobody.
    pub fn wake_source(&self, service: &str) -> Option<&ToolService> {
        if service == crate::address::WEB { self.hooks.as_ref() } else { self.tool_services.get(service) }
    }

    /// The contact who has this address, or else `channel:peer`. In the console it is the first owner by default.
    pub fn person(&self, address: &Address) -> String {
        let known = self.contacts.iter().find(|contact| contact.addresses.iter().any(|own| own.same_peer(address)));
        match known {
            Some(contact) => contact.name.clone(),
            None if address.is_web() => self.owners_to_tell().remove(0),
            None => address.identity(),
        }
    }

    pub fn ids(&self, channel: &str) -> Ids {
        self.channels.get(channel).map(|channel| channel.ids).unwrap_or_default()
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ToolService {
    /// Its tools are somebody else's, and so in `group:plugins`.
    pub outside_tools: bool,
    /// Its wakes carry the rights of the person who asked for them.
    pub acts_for_people: bool,
    /// Otherwise, the only tools that its wakes may use.
    pub wake_tools: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Contact {
    pub name: String,
    /// In order of preference.
    pub addresses: Vec<Address>,
    pub note: String,
    pub language: Option<Language>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Provider {
    pub name: String,
    pub api: Api,
    /// The config names none, so another may be tried if the server lacks this one.
    pub api_is_guessed: bool,
    /// Where GigaChat trades the key for a token, and for which kind of account.
    pub auth_url: Option<String>,
    pub scope: Option<String>,
    pub base_url: String,
    pub api_key: Option<Secret>,
    pub proxy: Option<Secret>,
    /// The way out, where it has no proxy of its own.
    pub network: Network,
    pub headers: BTreeMap<String, Secret>,
    /// The longest wait for the next piece of a reply. Unset: the client's default.
    pub timeout: Option<Duration>,
    /// Why it cannot be used, such as an unset variable. An agent's own key overrides `missing_key` only.
    pub disabled: Option<String>,
    /// The variable that should hold its key, when that has no value.
    pub missing_key: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Api {
    #[default]
    OpenaiCompletions,
    OpenaiResponses,
    AnthropicMessages,
    Ollama,
    Gigachat,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Agent {
    pub id: String,
    /// Where it stands in the file, such as `agents.list.1`; `agents.defaults` for the implied `main`.
    pub key: String,
    pub default: bool,
    pub workspace: PathBuf,
    pub dir: PathBuf,
    pub space: String,
    /// The primary model, then its fallbacks.
    pub models: Vec<String>,
    pub image_model: Option<String>,
    pub audio_model: Option<String>,
    /// Globs of the agents that it may hand tasks to. Unset: [`Settings::agent_to_agent`] decides.
    pub delegates: Option<Vec<String>>,
    pub max_steps: u32,
    /// The agent's own rules. They apply on top of the global ones.
    pub tools: ToolRules,
    /// Already narrowed by the agent's own.
    pub exec: ExecRules,
    /// Folders that file tools may reach besides the workspace, already narrowed by the agent's own.
    pub roots: Vec<PathBuf>,
    pub sandbox: Sandbox,
    /// The only skills that it gets. Unset: all.
    pub skills: Option<Vec<String>>,
    pub quota: Quota,
    /// By provider, from its `auth-profiles.json`.
    pub keys: BTreeMap<String, Secret>,
}

impl Agent {
    /// Otherwise its guests have only what every guest has.
    pub fn lends_tools_to_guests(&self) -> bool {
        !self.tools.allow.is_empty()
    }

    /// The models that it may call.
    pub fn all_models(&self) -> impl Iterator<Item = &String> {
        self.models.iter().chain(&self.image_model).chain(&self.audio_model)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ExecRules {
    pub security: Security,
    pub allow: Vec<String>,
    pub timeout: Duration,
    pub max_output_bytes: usize,
    pub ask_on_miss: bool,
    /// The only hosts that programs reach. Unset: the public ones, and [`Settings::allow_private`].
    pub hosts: Option<Vec<String>>,
    pub caps: Caps,
    /// How many programs may run in the background at once, and for how long each.
    pub max_background: usize,
    pub background_timeout: Duration,
}

impl ExecRules {
    pub const USUAL_PROGRAMS: [&str; 3] = ["git", "go", "make"];

    pub fn runs_any_line(&self) -> bool {
        self.security == Security::Full || self.allow.iter().any(|entry| entry.trim() == "*")
    }
}

/// The strictest comes first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Security {
    Deny,
    #[default]
    Allowlist,
    Full,
}

/// For one command with all that it starts. Sizes are in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Caps {
    pub memory: u64,
    pub processes: usize,
    pub file_size: u64,
}

impl Default for Caps {
    fn default() -> Self {
        Self { memory: 4 << 30, processes: 256, file_size: 4 << 30 }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sandbox {
    /// Unset: a kernel sandbox, with the network.
    pub mode: Option<SandboxMode>,
    /// Programs that have the network have all of it, past the guard.
    pub open_network: bool,
    /// Each session has its own scratch home, rather than each agent.
    pub per_session: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum SandboxMode {
    Off,
    NonMain,
    All,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct SkillEntry {
    pub disabled: bool,
    /// Feeds the variable that the skill names as its `primaryEnv`.
    pub api_key: Option<Secret>,
    /// Given to the skill's commands, once it is approved.
    pub env: BTreeMap<String, Secret>,
    /// Those commands may reach these, private ones too.
    pub hosts: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum DmScope {
    Main,
    #[default]
    PerPeer,
    PerChannelPeer,
    PerAccountChannelPeer,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Channel {
    pub quota: Quota,
    /// Only those that are enabled and have their token.
    pub accounts: BTreeMap<String, Account>,
    pub ids: Ids,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Account {
    pub dm_policy: DmPolicy,
    /// Bare sender ids, or `*`.
    pub allow_from: Vec<String>,
    /// By the id of a chat or of its guild, or `*`. A group that is not listed is ignored.
    pub groups: BTreeMap<String, Group>,
    /// How many earlier lines of a group come with a mention.
    pub history_limit: usize,
    pub quota: Quota,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum DmPolicy {
    #[default]
    Pairing,
    Allowlist,
    Open,
    Disabled,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Group {
    pub disabled: bool,
    pub require_mention: bool,
    /// Unset: the account's.
    pub allow_from: Option<Vec<String>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct DeliveryRules {
    pub failover_after: Duration,
    pub repeat_after: Option<Duration>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Search {
    pub engine: SearchEngine,
    pub api_key: Secret,
    pub base_url: Option<String>,
    pub proxy: Option<Secret>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SearchEngine {
    Brave,
    Perplexity,
    Tavily,
    Searxng,
    DuckDuckGo,
}

impl SearchEngine {
    /// The variable that holds its key. None: it needs none.
    pub fn key_variable(self) -> Option<&'static str> {
        match self {
            Self::Brave => Some("BRAVE_API_KEY"),
            Self::Perplexity => Some("PERPLEXITY_API_KEY"),
            Self::Tavily => Some("TAVILY_API_KEY"),
            Self::Searxng | Self::DuckDuckGo => None,
        }
    }
}
