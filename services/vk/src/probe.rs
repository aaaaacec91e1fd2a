//! Checks the settings that a community needs, each of which VK leaves off at first.

use bus::channels::Check;
use serde_json::{Value, json};

use crate::api::Api;

const EVENTS: &[&str] = &["message_new", "message_event"];
/// Before this, `message_new` has another shape.
const OLDEST_MINOR_VERSION: u32 = 103;

pub(crate) async fn checks(api: &Api, owners: &[String]) -> Vec<Check> {
    let call = async |method, params| api.call(method, params).await.map_err(|error| error.failure.to_string());
    let token = call("groups.getById", json!({})).await.and_then(|found| community(&found["groups"][0], api.group));
    let mut checks = vec![Check::new("token", token)];
    if !checks[0].ok {
        return checks;
    }
    let settings = call("groups.getLongPollSettings", json!({"group_id": api.group})).await;
    checks.push(Check::new("long poll", settings.and_then(|settings| long_poll(&settings))));
    for owner in owners {
        let allowed =
            call("messages.isMessagesFromGroupAllowed", json!({"group_id": api.group, "user_id": owner})).await;
        let finding = allowed.and_then(|answer| match answer["is_allowed"] == 1 {
            true => Ok("may be written to".into()),
            false => Err("has not allowed messages, so nothing can fail over here; write to the community once".into()),
        });
        checks.push(Check::new(&format!("owner {owner}"), finding));
    }
    checks
}

/// Asked with no id, VK names the token's own community.
fn community(found: &Value, configured: u64) -> Result<String, String> {
    if found["id"] != configured {
        return Err(format!("it belongs to the community {}, and groupId is {configured}", found["id"]));
    }
    Ok(found["name"].as_str().unwrap_or_default().into())
}

fn long_poll(settings: &Value) -> Result<String, String> {
    const WHERE: &str = "in the community's Manage > API usage > Long Poll API";
    if settings["is_enabled"] != true {
        return Err(format!("it is off; turn it on {WHERE}"));
    }
    let off: Vec<_> = EVENTS.iter().copied().filter(|event| settings["events"][event] == 0).collect();
    if !off.is_empty() {
        return Err(format!("the event types {} are off; turn them on {WHERE}", off.join(" and ")));
    }
    let minor = settings["api_version"].as_str().and_then(|version| version.strip_prefix("5.")?.parse::<u32>().ok());
    if minor.is_some_and(|minor| minor < OLDEST_MINOR_VERSION) {
        return Err(format!("its API version is too old; choose 5.199 {WHERE}"));
    }
    Ok("on".into())
}
