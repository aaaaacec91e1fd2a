//! Variables, secret references and API keys. A secret goes to `.env` or `auth-profiles.json`, never into the config.

use config::variables::{Variables, is_variable, named_in};
use domain::Secret;
use serde_json::{Map, Value, json};

use crate::{Import, document, name, part::Part};

impl Import {
    /// Gathers OpenClaw's variables, and fills them in wherever they are set. One that is not stays a reference.
    pub(crate) fn variables(&mut self, document: &mut Value) {
        let text = document::text(&self.folder.join(".env"), config::MAX_FILE_BYTES);
        self.secrets = Variables::parse(
            &text.map_err(|error| self.left(".env", format!("{error:#}"))).ok().flatten().unwrap_or_default(),
        );
        std::mem::take(&mut self.secrets.warnings).into_iter().for_each(|warning| self.left(".env", warning));
        if let Some(block) = document["env"].as_object_mut() {
            let mut inline = block.shift_remove("vars").and_then(|vars| vars.as_object().cloned()).unwrap_or_default();
            inline.extend(block.clone().into_iter().filter(|(_, value)| value.is_string()));
            block.retain(|_, value| !value.is_string());
            for (name, value) in inline.iter().filter(|(name, _)| is_variable(name)) {
                if let Some(value) = value
                    .as_str()
                    .and_then(|value| self.environment.expand(value).ok())
                    .filter(|value| !value.is_empty())
                {
                    self.secrets.values.entry(name.clone()).or_insert(Secret::new(value));
                }
            }
        }
        self.fill_in_gateway_secrets(document);
        self.secrets.values.retain(|name, _| !name.starts_with("OPENCLAW_"));
        if !self.secrets.values.is_empty() {
            self.carried("variables", self.secrets.values.keys().cloned().collect::<Vec<_>>().join(", "));
        }
        self.fill_in(document);
    }

    /// They may stand in OpenClaw's own variables, which are not carried over.
    fn fill_in_gateway_secrets(&self, document: &mut Value) {
        for (key, name) in [("token", "OPENCLAW_GATEWAY_TOKEN"), ("password", "OPENCLAW_GATEWAY_PASSWORD")] {
            let written = &document["gateway"]["auth"][key];
            let means_it = written.is_null() || *written == format!("${{{name}}}") || written["id"] == name;
            let has_room =
                [&document["gateway"], &document["gateway"]["auth"]].iter().all(|it| it.is_object() || it.is_null());
            if let Some(value) = self.environment.get(name).or(self.secrets.get(name)).filter(|_| means_it && has_room)
            {
                document["gateway"]["auth"][key] = value.into();
            }
        }
    }

    fn fill_in(&mut self, value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| self.fill_in(item)),
            Value::Object(map) => map.values_mut().for_each(|inner| self.fill_in(inner)),
            Value::String(text) => {
                // OpenClaw knows only names in capitals.
                let names = named_in(text);
                if !names.is_empty()
                    && names.iter().all(|name| *name == name.to_uppercase() && self.variable(name).is_some())
                {
                    *text = self.secrets.expand(text).unwrap_or_default();
                }
            }
            _ => {}
        }
    }

    /// One from this process's environment is kept in the new `.env`, because a service may start without it.
    pub(crate) fn variable(&mut self, name: &str) -> Option<String> {
        let value = self.environment.get(name).or(self.secrets.get(name))?.to_owned();
        self.secrets.values.insert(name.into(), Secret::new(&value));
        Some(value)
    }

    /// What the config says at `key` in place of this literal, `${VAR}` or secret reference.
    pub(crate) fn secret(&mut self, key: &str, given: Part) -> Option<String> {
        let value = given.read(|value| (value.is_string() || value["source"].is_string()).then(|| value.clone()))?;
        match self.reveal(&value) {
            Ok(text) if text.is_empty() => None,
            Ok(text) if !named_in(&text).is_empty() => Some(text),
            Ok(text) => Some(self.keep(key, &text)),
            Err(why) => {
                let name = self.secrets.name_for(key, "");
                self.changed(key, format!("{why}; put the value in .env as {name}"));
                Some(format!("${{{name}}}"))
            }
        }
    }

    /// Like [`Self::secret`], for a header, a variable, an argument or a URL: only what looks like a secret moves.
    pub(crate) fn private(&mut self, key: &str, given: Part, suspect: bool) -> Option<String> {
        let text = crate::part::text(given.peek()).unwrap_or_default();
        let known =
            self.secrets.values.values().any(|value| value.expose().len() >= 12 && text.contains(value.expose()));
        let named = key.rsplit('.').next().is_some_and(config::secrets::sounds_secret);
        if given.peek().is_object()
            || given.peek().is_string() && (suspect || known || named || config::secrets::carries_secret(&text))
        {
            return self.secret(key, given);
        }
        given
            .read(|value| {
                value
                    .as_bool()
                    .map(|flag| flag.to_string())
                    .or(value.as_str().map(Into::into))
                    .or(crate::part::text(value))
            })
            .map(|text| self.rebase(&text))
    }

    /// For headers and variables, whose names may say too little: a long word counts as a secret too.
    pub(crate) fn private_map(&mut self, key: &str, given: Part) -> Option<Map<String, Value>> {
        let entry = |(name, value): (String, Part)| {
            let random = value.peek().as_str().is_some_and(|text| text.len() >= 20 && !text.contains(['/', ' ']));
            Some((name.clone(), self.private(&format!("{key}.{name}"), value, random)?.into()))
        };
        Some(given.entries().into_iter().filter_map(entry).collect::<Map<_, _>>()).filter(|map| !map.is_empty())
    }

    /// Puts a secret in `.env`, under the name that it has there already if any.
    pub(crate) fn keep(&mut self, key: &str, secret: &str) -> String {
        let known =
            self.secrets.values.iter().find(|(_, value)| value.expose() == secret).map(|(name, _)| name.clone());
        let name = known.unwrap_or_else(|| {
            let mut taken = self.environment.clone();
            taken.values.extend(self.secrets.values.clone());
            taken.name_for(key, secret)
        });
        self.secrets.values.insert(name.clone(), Secret::new(secret));
        format!("${{{name}}}")
    }

    /// The secret itself; or `${VAR}` for a variable that is not set here.
    pub(crate) fn reveal(&mut self, value: &Value) -> Result<String, String> {
        let id = value["id"].as_str().unwrap_or_default();
        match (value.as_str(), value["source"].as_str()) {
            (Some(text), _) => Ok(text.trim().into()),
            (_, Some("env")) if is_variable(id) => Ok(self.variable(id).unwrap_or_else(|| format!("${{{id}}}"))),
            (_, Some("file")) => {
                let provider = &self.secret_providers[value["provider"].as_str().unwrap_or("default")];
                let path = self.locate(provider["path"].as_str().ok_or("its secret provider names no file")?);
                let text = document::text(&path, config::MAX_FILE_BYTES)
                    .ok()
                    .flatten()
                    .ok_or(format!("{} cannot be read", path.display()))?;
                let inside = || Some(serde_json::from_str::<Value>(&text).ok()?.pointer(id)?.as_str()?.to_owned());
                let found = if provider["mode"] == "singleValue" { Some(text.trim().into()) } else { inside() };
                found.ok_or(format!("{} does not hold it", path.display()))
            }
            _ => Err("it comes from a program or from OpenClaw's own store, and the import runs nothing".into()),
        }
    }

    /// Each agent gets its own keys, over those that all of them shared.
    pub(crate) async fn keys(&mut self) -> anyhow::Result<()> {
        let shared = self
            .state
            .documents("SELECT value_json FROM config_machine_state WHERE state_key = 'authProfiles.store'")
            .await?;
        for index in 0..self.agents.len() {
            let id = self.agents[index].id.clone();
            let file = self.agents[index].dir.join("auth-profiles.json");
            let mut stores = self.agents[index].database.documents("SELECT store_json FROM auth_profile_store").await?;
            stores.push(self.state_file(&file));
            let mut profiles = Map::new();
            let mut keyed = Vec::new();
            for store in stores.iter().chain(&shared) {
                let taken = keyed.clone();
                for (profile, credential) in store["profiles"].as_object().into_iter().flatten() {
                    let provider =
                        name(credential["provider"].as_str().or(profile.split(':').next()).unwrap_or_default());
                    match self.credential(credential) {
                        _ if taken.contains(&provider) => {}
                        Ok(key) => {
                            profiles
                                .insert(profile.clone(), json!({"type": "api_key", "provider": provider, "key": key}));
                            keyed.push(provider);
                        }
                        Err(why) => self.left(format!("key {profile}"), why),
                    }
                }
            }
            if !profiles.is_empty() {
                self.carried(format!("keys of {id}"), profiles.keys().cloned().collect::<Vec<_>>().join(", "));
                self.write(
                    format!("agents/{id}/agent/auth-profiles.json"),
                    format!("{:#}\n", json!({"version": 1, "profiles": profiles})),
                );
            }
            self.agents[index].keyed = keyed;
        }
        Ok(())
    }

    fn credential(&mut self, credential: &Value) -> Result<String, String> {
        const LOGIN: &str = "it is a subscription's login, not an API key; put an API key in .env";
        let given = ["keyRef", "tokenRef", "key", "token"]
            .iter()
            .map(|field| &credential[field])
            .find(|value| !value.is_null());
        let key = self.reveal(given.ok_or(LOGIN)?)?;
        if key.starts_with("sk-ant-oat") {
            return Err(LOGIN.into());
        }
        named_in(&key).iter().for_each(|name| drop(self.variable(name)));
        Ok(key)
    }
}
