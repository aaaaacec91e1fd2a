//! Providers and models.

use domain::{
    Secret,
    model::{Source, Sources},
    settings::{Api, Model, Price, Provider},
};

use super::{Resolver, secrets};
use crate::{
    errors::{hint, shown, within},
    file::{self, Input, values},
};

/// A provider that needs no block.
#[derive(Clone, Copy, Debug)]
pub struct KnownProvider {
    pub name: &'static str,
    pub api: Api,
    pub base_url: &'static str,
    pub key_variable: &'static str,
    /// Overrides `base_url`.
    pub url_variable: &'static str,
}

const fn known(name: &'static str, api: Api, base_url: &'static str, variables: [&'static str; 2]) -> KnownProvider {
    KnownProvider { name, api, base_url, key_variable: variables[0], url_variable: variables[1] }
}

#[rustfmt::skip]
pub const KNOWN_PROVIDERS: &[KnownProvider] = &[
    known("anthropic", Api::AnthropicMessages, "https://api.anthropic.com", ["ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"]),
    known("openai", Api::OpenaiResponses, "https://api.openai.com/v1", ["OPENAI_API_KEY", "OPENAI_BASE_URL"]),
    known("deepseek", Api::OpenaiCompletions, "https://api.deepseek.com", ["DEEPSEEK_API_KEY", "DEEPSEEK_BASE_URL"]),
    known("openrouter", Api::OpenaiCompletions, "https://openrouter.ai/api/v1", ["OPENROUTER_API_KEY", "OPENROUTER_BASE_URL"]),
    known("ollama", Api::Ollama, "http://127.0.0.1:11434/v1", ["OLLAMA_API_KEY", "OLLAMA_HOST"]),
    known("gigachat", Api::Gigachat, "https://api.giga.chat/v1", ["GIGACHAT_API_KEY", "GIGACHAT_BASE_URL"]),
];

/// With these, a request would not be the one that is counted, or its reply could not be read.
const OUR_FIELDS: &[&str] =
    &["model", "messages", "input", "system", "instructions", "stream", "tools", "functions", "n"];
const LIMIT_FIELDS: &[&str] = &["max_tokens", "max_completion_tokens", "max_output_tokens"];

impl Resolver<'_> {
    pub(super) fn providers(&mut self) {
        let blocks = &self.file.models.providers;
        for known in KNOWN_PROVIDERS.iter().filter(|known| !blocks.contains_key(known.name)) {
            self.provider(known.name, &file::Provider::default());
        }
        for (name, block) in blocks {
            self.provider(name, block);
            for (index, model) in block.models.iter().enumerate() {
                self.listed_model(name, model, &format!("models.providers.{name}.models.{index}"));
            }
        }
    }

    fn provider(&mut self, name: &str, block: &file::Provider) {
        let part = format!("models.providers.{name}");
        let key = format!("{part}.apiKey");
        let mut provider = Provider {
            name: name.into(),
            api: block.api.unwrap_or_default(),
            api_is_guessed: block.api.is_none(),
            auth_url: block.auth_url.as_ref().map(|url| url.0.clone()),
            scope: block.scope.clone(),
            base_url: block.base_url.as_ref().map(|url| url.0.clone()).unwrap_or_default(),
            api_key: block.api_key.as_ref().map(|key| key.0.clone()),
            proxy: block.proxy.as_ref().map(|proxy| proxy.0.clone()),
            headers: secrets(&block.headers),
            timeout: block.timeout.as_ref().map(|span| span.0),
            ..Provider::default()
        };
        self.lack(&part);
        for gap in self.facts.gaps.iter().filter(|gap| within(&gap.key, &part)) {
            match &gap.variable {
                Some(variable) if gap.key == key => provider.missing_key = Some(variable.into()),
                _ => provider.disabled = Some(gap.cause.clone()),
            }
        }
        match KNOWN_PROVIDERS.iter().find(|known| known.name == name) {
            Some(known) => self.fill_in(&mut provider, known),
            None if provider.base_url.is_empty() && provider.disabled.is_none() => {
                self.wrong(&part, "add `baseUrl`, such as http://127.0.0.1:8080/v1");
            }
            None => {}
        }
        self.settings.providers.insert(name.into(), provider);
    }

    fn fill_in(&self, provider: &mut Provider, known: &KnownProvider) {
        let local = known.name == "ollama";
        if provider.base_url.is_empty() {
            let named = self.variables.get(known.url_variable);
            let url = named.map(|url| if local { ollama_url(url) } else { url.into() });
            match values::url(url.as_deref().unwrap_or(known.base_url), &["http", "https"]) {
                Ok(url) => provider.base_url = url,
                Err(expected) => provider.disabled = Some(format!("{} is not {expected}", known.url_variable)),
            }
        }
        if provider.api_is_guessed && !provider.base_url.trim_end_matches('/').ends_with("/chat/completions") {
            provider.api = known.api;
        }
        if provider.api_key.is_none() && provider.missing_key.is_none() {
            provider.api_key = self.variables.get(known.key_variable).map(|key| Secret::new(key.trim()));
            // A server of one's own under a well-known name may need no key.
            if provider.api_key.is_none() && !local && provider.base_url.starts_with(known.base_url) {
                provider.missing_key = Some(known.key_variable.into());
            }
        }
    }

    fn listed_model(&mut self, provider: &str, given: &file::Model, key: &str) {
        if given.id.is_empty() {
            if self.facts.gap_in(key).is_none() {
                self.wrong(key, "add `id`, the provider's name for the model");
            }
            return;
        }
        for field in given.extra_body.keys().map(String::as_str) {
            if LIMIT_FIELDS.contains(&field) || OUR_FIELDS.contains(&field) {
                let remedy = if LIMIT_FIELDS.contains(&field) { "set `maxTokens` instead" } else { "remove it" };
                self.wrong(&format!("{key}.extraBody.{field}"), format!("llmagent writes this field itself; {remedy}"));
            }
        }
        let usual = Model::usual(&self.settings.providers[provider], &given.id);
        let source = |is_given: bool, otherwise| if is_given { Source::Config } else { otherwise };
        let model = Model {
            aliases: given.alias.clone(),
            sees_images: given.input.as_ref().map_or(usual.sees_images, |input| input.contains(&Input::Image)),
            context_window: given.context_window.unwrap_or(usual.context_window),
            max_tokens: given.max_tokens,
            price: given.cost.as_ref().map(price).or(usual.price),
            long_price: usual.long_price.filter(|_| given.cost.is_none()),
            effort: given.reasoning_effort,
            temperature: given.temperature,
            extra_body: given.extra_body.clone(),
            sources: Sources {
                context_window: source(given.context_window.is_some(), usual.sources.context_window),
                max_tokens: source(given.max_tokens.is_some(), usual.sources.max_tokens),
                input: source(given.input.is_some(), usual.sources.input),
                cost: source(given.cost.is_some(), usual.sources.cost),
            },
            ..usual
        };
        let shares_alias =
            |other: &Model| other.aliases.iter().any(|a| model.aliases.iter().any(|b| a.eq_ignore_ascii_case(b)));
        if let Some(other) =
            self.settings.models.iter().find(|other| other.name() == model.name() || shares_alias(other))
        {
            self.wrong(key, format!("its id or alias is already that of {}; keep one of them", other.name()));
        }
        self.settings.models.push(model);
    }

    /// `provider/id` of the model that `key` names.
    pub(super) fn model(&mut self, key: &str, name: &str) -> Option<String> {
        let lowered = name.split_once('/').map(|(provider, id)| format!("{}/{id}", provider.to_lowercase()));
        if let Some(model) = self.settings.model(name).or_else(|| self.settings.model(lowered.as_ref()?)) {
            return Some(model.name());
        }
        let message = match name.split_once('/') {
            Some((provider, id)) if !id.is_empty() => {
                let nearest = hint(provider, self.settings.providers.keys());
                format!("`{}` is not in models.providers; {nearest}", shown(provider))
            }
            _ if self.settings.models.is_empty() => "write the model as provider/model, such as ollama/qwen3".into(),
            _ => {
                let listed = self.settings.models.iter().flat_map(|m| m.aliases.iter().cloned().chain([m.name()]));
                format!("unknown model; write an alias or provider/model; {}", hint(name, listed))
            }
        };
        self.wrong(key, message);
        None
    }
}

fn price(cost: &file::Cost) -> Price {
    Price { input: cost.input, output: cost.output, cache_read: cost.cache_read, cache_write: cost.cache_write }
}

/// `OLLAMA_HOST` is also where the server listens, so it may lack a scheme or a port, or be `0.0.0.0`.
fn ollama_url(host: &str) -> String {
    let host = host.trim().trim_end_matches('/').trim_end_matches("/v1");
    let host = match host.strip_prefix("0.0.0.0").or(host.starts_with(':').then_some(host)) {
        Some(port) => format!("127.0.0.1{port}"),
        None => host.replace("://0.0.0.0", "://127.0.0.1"),
    };
    match (host.contains("://"), host.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok())) {
        (true, _) => format!("{host}/v1"),
        (false, true) => format!("http://{host}/v1"),
        (false, false) => format!("http://{host}:11434/v1"),
    }
}
