//! Checks both tokens, the bot's scopes and the owners' ids.

use bus::channels::Check;
use serde_json::json;

use crate::{api::Api, events::text};

/// As in the manifest.
const SCOPES: &[&str] = &[
    "channels:history",
    "channels:read",
    "chat:write",
    "commands",
    "files:read",
    "files:write",
    "groups:history",
    "groups:read",
    "im:history",
    "im:read",
    "im:write",
    "mpim:history",
    "mpim:read",
    "users:read",
];

pub(crate) async fn checks(api: &Api, owners: &[String]) -> Vec<Check> {
    let (bot, headers) = match api.call_with_headers("auth.test", json!({})).await {
        Ok(found) => found,
        Err(failure) => return vec![Check::new("token", Err(failure.to_string()))],
    };
    let call = async |method, params| api.call(method, params).await.map_err(|failure| failure.to_string());
    let who = format!("{} in {} ({})", text(&bot["user"]), text(&bot["team"]), text(&bot["team_id"]));
    let mut checks = vec![Check::new("token", Ok(who))];
    let granted = headers.get("x-oauth-scopes").and_then(|scopes| scopes.to_str().ok());
    checks.extend(granted.map(|granted| Check::new("scopes", scopes(granted))));
    // An address that nobody connects to takes no events.
    checks.push(Check::new("socket mode", call("apps.connections.open", json!({})).await.map(|_| "on".into())));
    for owner in owners {
        let found = call("users.info", json!({"user": owner})).await;
        checks.push(Check::new(&format!("owner {owner}"), found.map(|found| text(&found["user"]["name"]).into())));
    }
    checks
}

fn scopes(granted: &str) -> Result<String, String> {
    let lacks = |scope: &&str| granted.split(',').all(|own| own.trim() != *scope);
    let missing: Vec<_> = SCOPES.iter().copied().filter(lacks).collect();
    if missing.is_empty() {
        return Ok("all there".into());
    }
    Err(format!("it lacks {}; add them under OAuth & Permissions, and install the app again", missing.join(", ")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manifest_asks_for_what_the_probe_wants() {
        let manifest: serde_json::Value = include_str!("../../../deploy/slack-manifest.json").parse().unwrap();
        assert_eq!(manifest["oauth_config"]["scopes"]["bot"], json!(SCOPES));
        assert!(
            scopes("chat:write, commands").unwrap_err().starts_with("it lacks channels:history, channels:read, files")
        );
    }
}
