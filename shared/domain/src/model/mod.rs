//! A model: its limits, its abilities, its price, and how it is asked.

pub mod catalog;

use std::net::IpAddr;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{
    chat::Usage,
    settings::{Api, Provider},
};

/// Thinking counts towards a reply's limit.
const ROOM_TO_REASON: u64 = 64_000;
const ROOM_TO_ANSWER: u64 = 8192;
/// A provider states a call's cost only at its end. Before that, and if there is none, it is taken to be a dear model's.
const UNTIL_STATED: Price = Price { input: 5.0, output: 25.0, cache_read: None, cache_write: None };

#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    pub provider: String,
    pub id: String,
    pub aliases: Vec<String>,
    pub sees_images: bool,
    pub reasons: bool,
    /// Anthropic's newer models choose for themselves how long to think.
    pub thinks_adaptively: bool,
    pub takes_temperature: bool,
    pub context_window: u64,
    /// The config's limit on a reply.
    pub max_tokens: Option<u64>,
    /// The vendor's.
    pub longest_reply: Option<u64>,
    pub price: Option<Price>,
    /// For the whole of a call whose input has more tokens than this.
    pub long_price: Option<(u64, Price)>,
    pub effort: Option<Effort>,
    pub temperature: Option<f64>,
    pub extra_body: Map<String, Value>,
    pub sources: Sources,
}

/// Dollars per million tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Price {
    pub input: f64,
    pub output: f64,
    pub cache_read: Option<f64>,
    pub cache_write: Option<f64>,
}

/// Where each figure comes from, under its key in the config.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Sources {
    pub context_window: Source,
    pub max_tokens: Source,
    pub input: Source,
    pub cost: Source,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    Config,
    Catalog,
    Default,
    /// It runs on a machine of the owner's, and so is free.
    Local,
    /// The provider states the price of each call with its reply.
    Provider,
    Unknown,
}

/// How hard a model thinks before it answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Effort {
    None,
    Minimal,
    Low,
    Medium,
    High,
    Xhigh,
    Max,
}

impl Effort {
    pub const ALL: [Self; 7] = [Self::None, Self::Minimal, Self::Low, Self::Medium, Self::High, Self::Xhigh, Self::Max];

    pub fn name(self) -> &'static str {
        ["none", "minimal", "low", "medium", "high", "xhigh", "max"][self as usize]
    }

    /// It also takes OpenClaw's `off`.
    pub fn named(name: &str) -> Option<Self> {
        let name = if name.eq_ignore_ascii_case("off") { "none" } else { name };
        Self::ALL.into_iter().find(|effort| effort.name().eq_ignore_ascii_case(name))
    }
}

impl Provider {
    /// In lower case, with no port.
    pub fn host(&self) -> String {
        let rest = self.base_url.split_once("://").map_or("", |(_, rest)| rest);
        let place = rest.split(['/', '?']).next().unwrap_or_default().rsplit('@').next().unwrap_or_default();
        let host = place.strip_prefix('[').map_or_else(|| place.split(':').next(), |v6| v6.split(']').next());
        host.unwrap_or_default().to_lowercase()
    }

    /// Whether it is a server on this machine or on the owner's own network, and stands in for no vendor.
    pub fn is_local(&self) -> bool {
        const ENDINGS: &[&str] = &[".localhost", ".local", ".lan", ".home", ".home.arpa", ".internal", ".ts.net"];
        let host = self.host();
        let is_near = match host.parse() {
            // 100.64.0.0/10 is what Tailscale hands out.
            Ok(IpAddr::V4(v4)) => {
                v4.is_loopback() || v4.is_private() || v4.is_unspecified() || matches!(v4.octets(), [100, 64..128, ..])
            }
            Ok(IpAddr::V6(v6)) => v6.is_loopback() || v6.is_unique_local(),
            Err(_) => !host.contains('.') || ENDINGS.iter().any(|ending| host.ends_with(ending)),
        };
        is_near && catalog::vendor(self).is_none()
    }
}

impl Model {
    /// As it is when the config says nothing of it.
    pub fn usual(provider: &Provider, id: &str) -> Self {
        let known = catalog::find(provider, id);
        let vendor = catalog::vendor(provider);
        let can = |ability: char| known.map(|known| known.abilities.contains(ability));
        let listed_price = known.and_then(|known| known.price);
        let or_default = |is_known: bool| if is_known { Source::Catalog } else { Source::Default };
        let cost = match listed_price {
            Some(_) => Source::Catalog,
            None if provider.is_local() && !is_never_local(id) => Source::Local,
            None if vendor == Some(catalog::OPENROUTER) => Source::Provider,
            None => Source::Unknown,
        };
        let usual_window = match provider.api {
            // Ollama sets memory aside for the whole window that it is asked for.
            Api::Ollama => 16_384,
            // Through any other API it cannot be asked, and silently drops what does not fit its own.
            _ if provider.name == "ollama" => 4096,
            // An overflow error corrects a guess that is too high.
            _ => 128_000,
        };
        let longest_reply = known.and_then(|known| known.longest_reply);
        let is_claude = id.contains("claude");
        Self {
            provider: provider.name.clone(),
            id: id.into(),
            aliases: Vec::new(),
            sees_images: can('v').unwrap_or(matches!(vendor, Some("openai" | "anthropic" | "gemini"))),
            // One that is too new for the catalog is like the newest in it.
            reasons: can('r').unwrap_or(is_claude || provider.api == Api::OpenaiResponses),
            thinks_adaptively: can('a').unwrap_or(is_claude),
            takes_temperature: can('f') != Some(true),
            context_window: known.map_or(usual_window, |known| known.window),
            max_tokens: None,
            longest_reply,
            price: listed_price.or((cost == Source::Local).then(Price::default)),
            long_price: known.and_then(|known| known.long_price),
            effort: None,
            temperature: None,
            extra_body: Map::new(),
            sources: Sources {
                context_window: or_default(known.is_some()),
                max_tokens: or_default(longest_reply.is_some()),
                input: or_default(known.is_some()),
                cost,
            },
        }
    }

    /// `provider/id`
    pub fn name(&self) -> String {
        format!("{}/{}", self.provider, self.id)
    }

    /// The part of the window that is kept free for the reply.
    pub fn reply_room(&self) -> u64 {
        let usual = if self.reasons || self.effort > Some(Effort::None) { ROOM_TO_REASON } else { ROOM_TO_ANSWER };
        let usual = usual.min(self.longest_reply.unwrap_or(usual));
        self.max_tokens.unwrap_or(usual).min(self.context_window / 4)
    }

    /// Whether a cost quota can count its calls.
    pub fn has_known_cost(&self) -> bool {
        self.sources.cost != Source::Unknown
    }

    /// The lines of config that give it a price.
    pub fn how_to_price(&self) -> String {
        let (provider, id) = (&self.provider, Value::from(self.id.as_str()));
        let model = format!("{{id: {id}, cost: {{input: PRICE, output: PRICE}}}}");
        format!("models:\n  providers:\n    {provider}:\n      models:\n        - {model}")
    }

    /// Dollars: what the provider charged if it says, else by the price, else nothing.
    pub fn cost(&self, usage: &Usage) -> f64 {
        let listed = |price: Price| {
            let fresh = usage.input.saturating_sub(usage.cache_read + usage.cache_write);
            let per_million = fresh as f64 * price.input
                + usage.cache_read as f64 * price.cache_read.unwrap_or(price.input)
                + usage.cache_write as f64 * price.cache_write.unwrap_or(price.input)
                + usage.output as f64 * price.output;
            per_million / 1e6
        };
        let long = self.long_price.filter(|(above, _)| usage.input > *above).map(|(_, price)| price);
        let is_stated = self.sources.cost == Source::Provider && !self.id.ends_with(":free");
        usage.charged.or(long.or(self.price).or(is_stated.then_some(UNTIL_STATED)).map(listed)).unwrap_or(0.0)
    }
}

/// Nobody has the weights of these, so a server nearby only relays them, as Ollama does its cloud models.
fn is_never_local(id: &str) -> bool {
    let name = id.rsplit('/').next().unwrap_or(id).to_lowercase();
    let is_closed = ["claude-", "gpt-", "gemini-", "grok-"].iter().any(|maker| name.starts_with(maker));
    (is_closed && !name.starts_with("gpt-oss")) || name.ends_with(":cloud") || name.ends_with("-cloud")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn model(provider: &str, base_url: &str, id: &str) -> Model {
        Model::usual(&Provider { name: provider.into(), base_url: base_url.into(), ..Provider::default() }, id)
    }

    #[test]
    fn a_price_is_known_at_its_vendor_free_at_home_and_unknown_elsewhere() {
        for (provider, base_url, id, source) in [
            ("anthropic", "http://127.0.0.1:1", "claude-opus-5-5", Source::Catalog),
            ("anthropic", "https://api.anthropic.com", "claude-opus-5-5-20270101", Source::Catalog),
            ("anthropic", "http://127.0.0.1:1", "claude-of-tomorrow", Source::Unknown),
            ("work", "https://API.openai.com:443/v1", "gpt-6-astra", Source::Catalog),
            ("reseller", "https://api.example.org/v1", "gpt-6-astra", Source::Unknown),
            ("openrouter", "https://openrouter.ai/api/v1", "anthropic/claude-opus-5.5", Source::Catalog),
            ("openrouter", "https://openrouter.ai/api/v1", "some/model:free", Source::Provider),
            ("gigachat", "https://api.giga.chat/v1", "GigaChat-2-Max", Source::Unknown),
            ("mine", "http://192.168.1.5:8080/v1", "gpt-oss:20b", Source::Local),
            ("relay", "http://192.168.1.5:8080/v1", "anthropic/claude-opus-5-5", Source::Unknown),
            ("ollama", "http://127.0.0.1:11434", "kimi-k2.6:cloud", Source::Unknown),
            ("mine", "http://[::1]:8080", "qwen", Source::Local),
            ("mine", "http://host.docker.internal:8080", "qwen", Source::Local),
            ("mine", "http://localhost@example.org", "qwen", Source::Unknown),
            ("ollama", "https://ollama.com", "qwen", Source::Unknown),
        ] {
            let model = model(provider, base_url, id);
            assert_eq!(model.sources.cost, source, "{base_url} {id}");
            assert_eq!(model.price.is_some(), matches!(source, Source::Catalog | Source::Local));
        }
    }

    #[test]
    fn a_reseller_has_the_makers_window_and_a_local_server_has_not() {
        let window = |base_url| model("any", base_url, "gpt-6-astra").sources.context_window;
        assert_eq!([window("https://example.org"), window("http://gpu:8000")], [Source::Catalog, Source::Default]);
    }

    #[test]
    fn a_call_whose_cost_was_never_stated_is_not_free() {
        let cost = |id, charged| {
            let usage = Usage { input: 1_000_000, charged, ..Usage::default() };
            model("openrouter", "https://openrouter.ai/api/v1", id).cost(&usage)
        };
        assert_eq!([cost("new/one", Some(0.1)), cost("new/one", None), cost("new/one:free", None)], [0.1, 5.0, 0.0]);
    }

    #[test]
    fn a_long_prompt_makes_the_whole_call_dearer() {
        let price = |input| Price { input, output: 2.0 * input, ..Price::default() };
        let model = Model { price: Some(price(1.0)), long_price: Some((1_000_000, price(3.0))), ..model("a", "", "b") };
        let cost = |input| model.cost(&Usage { input, output: 1_000_000, ..Usage::default() });
        assert_eq!([cost(1_000_000), cost(2_000_000)], [3.0, 12.0]);
    }
}
