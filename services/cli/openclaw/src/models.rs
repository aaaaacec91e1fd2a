//! Providers, models and prices.

use config::KNOWN_PROVIDERS;
use serde_json::{Value, json};

use crate::{Import, duration, literal, name, part::Part, some};

/// Providers that OpenClaw knows by name and we do not: each one's OpenAI-compatible root, and its key's variable.
const CATALOG: &[(&str, &str, &str)] = &[
    ("cerebras", "https://api.cerebras.ai/v1", "CEREBRAS_API_KEY"),
    ("google", GOOGLE, "GEMINI_API_KEY"),
    ("groq", "https://api.groq.com/openai/v1", "GROQ_API_KEY"),
    ("mistral", "https://api.mistral.ai/v1", "MISTRAL_API_KEY"),
    ("moonshot", "https://api.moonshot.ai/v1", "MOONSHOT_API_KEY"),
    ("together", "https://api.together.xyz/v1", "TOGETHER_API_KEY"),
    ("xai", "https://api.x.ai/v1", "XAI_API_KEY"),
    ("zai", "https://api.z.ai/api/paas/v4", "ZAI_API_KEY"),
];
const GOOGLE: &str = "https://generativelanguage.googleapis.com/v1beta/openai";

impl Import {
    pub(crate) fn models(&mut self, mut given: Part, defaults: &mut Part) {
        given.take("mode").one_of(&["merge", "replace"]);
        let mut providers = given.take("providers").entries();
        for file in self.agents.iter().map(|agent| agent.dir.join("models.json")).collect::<Vec<_>>() {
            providers.extend(Part::unwatched(self.state_file(&file)).take("providers").entries());
        }
        for (id, block) in providers {
            if self.config["models"]["providers"].get(name(&id)).is_none() {
                self.provider(&name(&id), block);
            }
        }
        for (model, mut entry) in defaults.take("models").entries() {
            if let Some(alias) = entry.take("alias").text() {
                self.alias(&model, &alias);
            }
        }
        self.config["agents"]["defaults"]["model"] = self.choice(defaults.take("model"));
        self.config["agents"]["defaults"]["imageModel"] = self.image_model(defaults.take("imageModel"));
        for index in 0..self.agents.len() {
            let model = self.agents[index].given.take("model");
            let image = self.agents[index].given.take("imageModel");
            self.agents[index].written["model"] = self.choice(model);
            self.agents[index].written["imageModel"] = self.image_model(image);
        }
    }

    fn provider(&mut self, id: &str, mut given: Part) {
        let key = format!("models.providers.{id}");
        let mut url = self.private(&format!("{key}.baseUrl"), given.take("baseUrl"), false);
        let spoken = given.take("api").text().unwrap_or_default();
        let api = match spoken.as_str() {
            "" => None,
            "anthropic-messages" => Some("anthropic-messages"),
            "openai" | "openai-completions" => Some("openai-completions"),
            "openai-responses" => Some("openai-responses"),
            "ollama" => Some("ollama"),
            "google-generative-ai" => {
                self.changed(
                    format!("provider {id}"),
                    format!("it is asked through its OpenAI-compatible API instead of {spoken}"),
                );
                url =
                    url.map(|url| if url.contains("generativelanguage.googleapis.com") { GOOGLE.into() } else { url });
                Some("openai-completions")
            }
            _ => {
                self.changed(
                    format!("provider {id}"),
                    format!("its API {spoken} is not supported; it needs an OpenAI-compatible baseUrl"),
                );
                url = None;
                None
            }
        };
        // OpenClaw also takes a variable's bare name for the key.
        let api_key = match given.peek()["apiKey"]
            .as_str()
            .filter(|text| text.ends_with("_KEY") && config::variables::is_variable(text))
        {
            Some(_) => given
                .take("apiKey")
                .text()
                .inspect(|variable| drop(self.variable(variable)))
                .map(|variable| format!("${{{variable}}}")),
            None => self.secret(&format!("{key}.apiKey"), given.take("apiKey")),
        };
        let mut request = given.take("request");
        let proxy = match request.take("proxy") {
            mut proxy if proxy.peek().is_object() => proxy.take("url"),
            proxy => proxy,
        };
        let mut models: Vec<Value> = Vec::new();
        for model in given.take("models").list().into_iter().filter_map(listed_model) {
            models.extend(models.iter().all(|other| other["id"] != model["id"]).then_some(model));
        }
        self.carried(format!("provider {id}"), format!("{} models", models.len()));
        self.config["models"]["providers"][id] = json!({
            "baseUrl": url,
            "api": api,
            "apiKey": api_key,
            "proxy": self.private(&format!("{key}.proxy"), proxy, false),
            "headers": self.private_map(&format!("{key}.headers"), given.take("headers")),
            "timeout": given.take("timeoutSeconds").count().map(|seconds| duration(seconds.saturating_mul(1000))),
            "models": some(models),
        });
        self.complete(id);
    }

    /// Gives a provider the address and key that OpenClaw took from its own catalog, or variables for the user to set.
    fn complete(&mut self, id: &str) {
        if let Some(known) = KNOWN_PROVIDERS.iter().find(|known| known.name == id) {
            return drop(self.variable(known.key_variable));
        }
        let prefix = self.secrets.name_for(id, "");
        let (url, variable) = match CATALOG.iter().find(|(name, ..)| *name == id) {
            Some((_, url, variable)) => (url.to_string(), variable.to_string()),
            None => (format!("${{{prefix}_BASE_URL}}"), format!("{prefix}_API_KEY")),
        };
        if self.config["models"]["providers"][id]["baseUrl"].is_null() {
            self.changed(format!("provider {id}"), format!("OpenClaw knew it by name; here its baseUrl is {url}"));
            self.config["models"]["providers"][id]["baseUrl"] = url.into();
        }
        // A server of one's own, reached over plain HTTP, often has no key.
        let is_own =
            self.config["models"]["providers"][id]["baseUrl"].as_str().is_some_and(|url| url.starts_with("http://"));
        let has_key = self.agents.iter().any(|agent| agent.keyed.iter().any(|name| name == id));
        let keyless = ["apiKey", "headers"].iter().all(|key| self.config["models"]["providers"][id][key].is_null());
        if keyless && (self.variable(&variable).is_some() || !has_key && !is_own) {
            self.config["models"]["providers"][id]["apiKey"] = format!("${{{variable}}}").into();
        }
    }

    fn alias(&mut self, model: &str, alias: &str) {
        let taken = self
            .listed()
            .any(|(_, other)| other["alias"].as_str().is_some_and(|other| other.eq_ignore_ascii_case(alias)));
        let Some(model) = self.model(model).filter(|_| !taken) else {
            return self.left(format!("alias {alias}"), "another model has it");
        };
        let Some((provider, id)) = model.split_once('/') else { return };
        let listed = &mut self.config["models"]["providers"][provider]["models"];
        let mut models = listed.as_array().cloned().unwrap_or_default();
        match models.iter_mut().find(|model| model["id"] == id) {
            Some(model) => model["alias"] = alias.into(),
            None => models.push(json!({"id": id, "alias": alias})),
        }
        *listed = models.into();
    }

    fn listed(&self) -> impl Iterator<Item = (&String, &Value)> {
        let providers = self.config["models"]["providers"].as_object().into_iter().flatten();
        providers
            .flat_map(|(name, block)| block["models"].as_array().into_iter().flatten().map(move |model| (name, model)))
    }

    /// `provider/id`, with that provider made known.
    pub(crate) fn model(&mut self, given: &str) -> Option<String> {
        let named = |model: &Value| {
            [&model["alias"], &model["id"]]
                .iter()
                .any(|name| name.as_str().is_some_and(|name| name.eq_ignore_ascii_case(given)))
        };
        let listed = || {
            self.listed()
                .find(|(_, model)| named(model))
                .and_then(|(provider, model)| Some((provider.clone(), model["id"].as_str()?.to_owned())))
        };
        let found = given.split_once('/').map(|(provider, id)| (name(provider), id.to_owned())).or_else(listed);
        let Some((provider, id)) =
            found.or_else(|| given.starts_with("claude").then(|| ("anthropic".into(), given.into())))
        else {
            self.left(format!("model {given}"), "it names no provider");
            return None;
        };
        self.complete(&provider);
        Some(format!("{provider}/{id}"))
    }

    fn choice(&mut self, mut given: Part) -> Value {
        if !given.peek().is_object() {
            return json!(given.text().and_then(|model| self.model(&model)));
        }
        let primary = given.take("primary").text().and_then(|model| self.model(&model));
        let fallbacks: Vec<_> =
            given.take("fallbacks").texts().iter().flatten().filter_map(|model| self.model(model)).collect();
        if fallbacks.is_empty() { json!(primary) } else { json!({"primary": primary, "fallbacks": fallbacks}) }
    }

    fn image_model(&mut self, mut given: Part) -> Value {
        let primary = if given.peek().is_object() { given.take("primary") } else { given };
        json!(primary.text().and_then(|model| self.model(&model)))
    }
}

fn listed_model(mut given: Part) -> Option<Value> {
    let id = given.take("id").text()?;
    // Reasoning is recognised in the reply, so it needs no setting.
    given.take("reasoning").flag();
    let mut cost = given.take("cost");
    let prices = ["input", "output", "cacheRead", "cacheWrite"].map(|kind| {
        (kind, cost.take(kind).read(|price| price.as_f64().filter(|price| *price >= 0.0).map(|_| price.clone())))
    });
    let window = [given.take("contextTokens").count(), given.take("contextWindow").count()].into_iter().flatten().min();
    let input = given.take("input").list().into_iter().filter_map(|kind| kind.one_of(&["text", "image"])).collect();
    Some(json!({
        "id": id,
        "name": given.take("name").text().filter(|label| *label != id).map(|label| literal(&label)),
        "input": some(input),
        "contextWindow": window.filter(|tokens| *tokens >= 256),
        "maxTokens": given.take("maxTokens").count(),
        "cost": prices.into_iter().collect::<Value>(),
    }))
}
