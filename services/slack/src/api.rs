//! Web API calls, and what their failures mean.

use std::time::Duration;

use channel::{Failure, http};
use domain::Secret;
use reqwest012::{Client, StatusCode, header::HeaderMap};
use serde_json::Value;

const LONGEST_WAIT_SECONDS: u64 = 24 * 3600;

pub(crate) struct Api {
    pub(crate) client: Client,
    pub(crate) root: String,
    pub(crate) bot_token: Secret,
    pub(crate) app_token: Secret,
}

impl Api {
    /// `params` is an object. A null is left out, and a list or an object goes as JSON text.
    pub(crate) async fn call(&self, method: &str, params: Value) -> Result<Value, Failure> {
        Ok(self.call_with_headers(method, params).await?.0)
    }

    pub(crate) async fn call_with_headers(&self, method: &str, params: Value) -> Result<(Value, HeaderMap), Failure> {
        let (token, key) =
            if method.starts_with("apps.") { (&self.app_token, "appToken") } else { (&self.bot_token, "botToken") };
        let spell = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
        let given = params.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
        let form: Vec<_> = given.map(|(name, value)| (name, spell(value))).collect();
        let request = self.client.post(format!("{}/api/{method}", self.root)).bearer_auth(token.expose()).form(&form);
        let response = request.timeout(http::CALL_TIMEOUT).send().await.map_err(http::failure)?;
        let (status, headers) = (response.status(), response.headers().clone());
        let body: Value = serde_json::from_slice(&http::answer(response).await?).unwrap_or_default();
        let stranger = || format!("something other than Slack's API answered, with status {status}; check proxy");
        Err(match body["error"].as_str() {
            _ if body["ok"] == true => return Ok((body, headers)),
            _ if status == StatusCode::TOO_MANY_REQUESTS => {
                let wait = headers.get("retry-after").and_then(|wait| wait.to_str().ok()?.parse::<u64>().ok());
                Failure::Flood(Duration::from_secs(wait.unwrap_or(30).clamp(1, LONGEST_WAIT_SECONDS)))
            }
            Some(error) => explain(&domain::text::shorten(&token.scrub(error), 80), &body, key),
            None if status.is_client_error() => Failure::Unreachable(stranger()),
            None => Failure::Unknown(stranger()),
        })
    }
}

/// `key` is the config's key of the token that was used.
fn explain(error: &str, body: &Value, key: &str) -> Failure {
    let reason = format!("Slack says: {error}");
    match error {
        "invalid_auth"
        | "not_authed"
        | "account_inactive"
        | "token_revoked"
        | "token_expired"
        | "not_allowed_token_type" => {
            Failure::Denied(format!("{reason}; copy the token from the app's page and set {key}"))
        }
        "missing_scope" => {
            let scope = domain::text::shorten(body["needed"].as_str().unwrap_or("that it needs"), 200);
            Failure::Refused(format!("{reason}; give {key} the scope {scope}, and install the app again"))
        }
        "ratelimited" | "rate_limited" => Failure::Flood(Duration::from_secs(30)),
        "internal_error" | "fatal_error" | "request_timeout" => Failure::Unknown(reason),
        "service_unavailable" | "team_added_to_org" | "org_login_required" => Failure::Unreachable(reason),
        "invalid_blocks" | "invalid_blocks_format" | "msg_blocks_too_long" | "msg_too_long" => Failure::Styles,
        "not_in_channel" => Failure::Refused(format!("{reason}; invite the app to that channel")),
        "messages_tab_disabled" => Failure::Refused(format!("{reason}; turn on the Messages Tab under App Home")),
        _ => Failure::Refused(reason),
    }
}

/// None for a refusal, which asking again would not change.
pub(crate) fn if_allowed(outcome: Result<Value, Failure>) -> Result<Option<Value>, Failure> {
    match outcome {
        Err(failure) if !failure.may_pass() => {
            tracing::warn!(%failure, "missed messages cannot be read back");
            Ok(None)
        }
        outcome => outcome.map(Some),
    }
}
