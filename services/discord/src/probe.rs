//! Checks what a new bot lacks: the intent, and a server to be met in.

use bus::channels::Check;
use serde_json::Value;

use crate::{
    api::Api,
    events::{list, text},
    gateway::NO_INTENT,
};

/// One flag is for bots in a hundred servers or more, and one for the rest.
const MESSAGE_CONTENT: u64 = 1 << 18 | 1 << 19;
/// To view channels, send messages, attach files, read the history, and send in threads.
const PERMISSIONS: u64 = 1 << 10 | 1 << 11 | 1 << 15 | 1 << 16 | 1 << 38;

pub(crate) fn has_intent(application: &Value) -> bool {
    application["flags"].as_u64().is_some_and(|flags| flags & MESSAGE_CONTENT != 0)
}

pub(crate) async fn checks(api: &Api) -> Vec<Check> {
    let get = async |path| api.get(path).await.map_err(|failure| failure.to_string());
    let application = match get("applications/@me").await {
        Ok(application) => application,
        Err(problem) => return vec![Check::new("token", Err(problem))],
    };
    let intent = if has_intent(&application) { Ok("on".into()) } else { Err(NO_INTENT.into()) };
    let elsewhere = application["interactions_endpoint_url"].as_str().is_some_and(|url| !url.is_empty());
    let buttons = match elsewhere {
        true => Err("presses go to a web address; clear Interactions Endpoint URL in the Developer Portal".into()),
        false => Ok("come through the gateway".into()),
    };
    let servers = get("users/@me/guilds").await.and_then(|guilds| servers(list(&guilds), text(&application["id"])));
    vec![
        Check::new("token", Ok(text(&application["name"]).into())),
        Check::new("message content", intent),
        Check::new("buttons", buttons),
        Check::new("servers", servers),
    ]
}

fn servers(guilds: &[Value], application: &str) -> Result<String, String> {
    if guilds.is_empty() {
        return Err(format!(
            "none, and only people who share one with it can write to it; add it to yours at \
             https://discord.com/oauth2/authorize?client_id={application}&scope=bot&permissions={PERMISSIONS}"
        ));
    }
    let named: Vec<_> =
        guilds.iter().map(|guild| format!("{} ({})", text(&guild["name"]), text(&guild["id"]))).collect();
    Ok(domain::text::shorten(&named.join(", "), 500))
}
