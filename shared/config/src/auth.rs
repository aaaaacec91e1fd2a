//! `auth-profiles.json`: an agent's own provider keys, in OpenClaw's shape.

use std::{collections::BTreeMap, path::Path};

use domain::Secret;
use serde_json::Value;

use crate::variables::Variables;

pub(crate) const FILE: &str = "auth-profiles.json";

#[derive(Default)]
pub(crate) struct Profiles {
    /// By provider: its profile `default`, else its first.
    pub(crate) keys: BTreeMap<String, Secret>,
    /// Why a profile was passed over.
    pub(crate) skipped: Vec<String>,
}

pub(crate) fn read(dir: &Path, variables: &Variables) -> Result<Profiles, String> {
    let path = dir.join(FILE);
    let mut found = Profiles::default();
    let Some(text) = crate::read_text(&path)? else { return Ok(found) };
    let document: Value = serde_json::from_str(&domain::text::tidy(&text))
        .map_err(|error| format!("{} is not valid JSON at line {}", path.display(), error.line()))?;
    let profiles =
        document["profiles"].as_object().ok_or_else(|| format!("{} has no `profiles` map", path.display()))?;
    for (id, profile) in profiles {
        let provider = profile["provider"]
            .as_str()
            .filter(|name| !name.trim().is_empty())
            .or(id.split(':').next())
            .unwrap_or_default()
            .trim()
            .to_lowercase();
        match key(profile, variables) {
            Ok(key) if id.ends_with(":default") || !found.keys.contains_key(&provider) => {
                found.keys.insert(provider, key);
            }
            Ok(_) => {}
            Err(why) => found.skipped.push(format!("{}: the profile `{id}` is skipped: {why}", path.display())),
        }
    }
    Ok(found)
}

fn key(profile: &Value, variables: &Variables) -> Result<Secret, String> {
    let reference = ["keyRef", "tokenRef"].iter().map(|field| &profile[field]).find(|found| found["source"] == "env");
    let written =
        match (reference.and_then(|found| found["id"].as_str()), profile["key"].as_str().or(profile["token"].as_str()))
        {
            (Some(variable), _) => format!("${{{variable}}}"),
            (None, Some(key)) if !key.trim().is_empty() => key.into(),
            _ => return Err("it has no `key` or `token`, and OAuth logins are not supported".into()),
        };
    variables.expand(&written).map(|key| Secret::new(key.trim())).map_err(|name| format!("{name} is not set"))
}
