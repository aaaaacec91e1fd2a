//! Calls to the Bot API, and what their failures mean.
//!
//! Requests are teloxide's payloads. They are posted here, because teloxide's own transport hides the status code
//! and sleeps ten seconds inside any call that meets a 5xx.

use std::time::Duration;

use channel::{Failure, http};
use domain::Secret;
use reqwest012::{Client, RequestBuilder};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use teloxide::requests::Payload;
use url::Url;

const CLOUD_HOST: &str = "api.telegram.org";
pub(crate) const CLOUD_UPLOAD_MIB: u64 = 50;
const CLOUD_DOWNLOAD_MIB: u64 = 20;
const LONGEST_PAUSE_SECONDS: u64 = 24 * 3600;

pub(crate) struct Api {
    pub(crate) client: Client,
    pub(crate) root: Url,
    pub(crate) token: Secret,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Error {
    /// The group has become a supergroup with this id.
    Migrated(i64),
    /// An edit would leave the message as it is.
    NotModified,
    Failed(Failure),
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Reply {
    ok: bool,
    result: Value,
    error_code: Option<u16>,
    description: String,
    parameters: Parameters,
}

#[derive(Default, Deserialize)]
struct Parameters {
    retry_after: Option<u64>,
    migrate_to_chat_id: Option<i64>,
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Migrated(id) => Self::Refused(format!("the group now has the id {id}")),
            Error::NotModified => Self::Refused("Telegram says that the message is not modified".into()),
            Error::Failed(failure) => failure,
        }
    }
}

impl Api {
    pub(crate) fn is_cloud(&self) -> bool {
        self.root.host_str() == Some(CLOUD_HOST)
    }

    pub(crate) async fn call<P: Payload + Serialize>(&self, payload: P) -> Result<Value, Error> {
        self.call_within(payload, http::CALL_TIMEOUT).await
    }

    pub(crate) async fn call_within<P: Payload + Serialize>(
        &self,
        payload: P,
        limit: Duration,
    ) -> Result<Value, Error> {
        self.execute(self.post(P::NAME).json(&payload).timeout(limit)).await
    }

    /// teloxide capitalises a method's name, which a relay in front of the API may not expect.
    pub(crate) fn post(&self, method: &str) -> RequestBuilder {
        let (first, rest) = method.split_at(1);
        self.client.post(self.url(&format!("bot{}/{}{rest}", self.token.expose(), first.to_lowercase())))
    }

    pub(crate) fn url(&self, path: &str) -> String {
        format!("{}/{path}", self.root.as_str().trim_end_matches('/'))
    }

    pub(crate) async fn execute(&self, request: RequestBuilder) -> Result<Value, Error> {
        let response = request.send().await.map_err(http::failure)?;
        let status = response.status().as_u16();
        let reply: Reply = serde_json::from_slice(&http::answer(response).await?).unwrap_or_default();
        if reply.ok {
            return Ok(reply.result);
        }
        let description = domain::text::shorten(&self.token.scrub(&reply.description), 200);
        Err(explain(status, Reply { description, ..reply }))
    }
}

/// The Bot API has one code for most refusals, so its description tells them apart, here and nowhere else.
fn explain(status: u16, Reply { error_code, description, parameters, .. }: Reply) -> Error {
    if let Some(id) = parameters.migrate_to_chat_id {
        return Error::Migrated(id);
    }
    let says = |words: &str| description.to_lowercase().contains(words);
    Error::Failed(match error_code.unwrap_or(status) {
        429 => Failure::Flood(Duration::from_secs(parameters.retry_after.unwrap_or(5).clamp(1, LONGEST_PAUSE_SECONDS))),
        413 => Failure::TooLarge { mib: CLOUD_UPLOAD_MIB },
        code @ 500.. => Failure::Unknown(format!("Telegram answered with the server error {code}")),
        // A provider's block page, or a relay's.
        code if error_code.is_none() => {
            let reason =
                format!("something other than the Bot API answered, with status {code}; check apiRoot and proxy");
            if code < 300 { Failure::Unknown(reason) } else { Failure::Unreachable(reason) }
        }
        401 | 404 => Failure::Denied("Telegram refuses the token; get it from @BotFather and set botToken".into()),
        409 if says("webhook") => Failure::Conflict(
            "a webhook takes this bot's messages; stop the program that set it and call deleteWebhook".into(),
        ),
        409 => Failure::Conflict("another poller uses this bot's token; stop it, or give it a bot of its own".into()),
        421 => Failure::Denied("this Bot API server is set to serve other bots; check apiRoot".into()),
        400 if says("logged out") => Failure::Denied("the bot has logged out of this server; check apiRoot".into()),
        400 if says("temporarily unavailable") => Failure::Unreachable(format!("Telegram says: {description}")),
        400 if says("file is too big") && !says("photo") => Failure::TooLarge { mib: CLOUD_DOWNLOAD_MIB },
        // Its description goes on to mention the reply markup, so it comes before the buttons.
        400 if says("message is not modified") => return Error::NotModified,
        400 if says("entit") => Failure::Styles,
        400 if says("button") || says("keyboard") || says("reply markup") => Failure::Buttons,
        _ => Failure::Refused(format!("Telegram says: {description}")),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn meaning(status: u16, body: &str) -> Failure {
        explain(status, serde_json::from_str(body).unwrap_or_default()).into()
    }

    #[test]
    fn a_block_page_is_an_outage_and_a_blocked_bot_is_final() {
        assert!(matches!(meaning(403, "<html>Доступ ограничен</html>"), Failure::Unreachable(_)));
        assert!(matches!(meaning(200, "<html></html>"), Failure::Unknown(_)));
        let blocked = r#"{"ok":false,"error_code":403,"description":"Forbidden: bot was blocked by the user"}"#;
        assert!(matches!(meaning(403, blocked), Failure::Refused(_)));
    }

    #[test]
    fn a_message_outlives_a_wrong_server_and_overlong_buttons() {
        assert!(matches!(meaning(421, r#"{"error_code":421}"#), Failure::Denied(_)));
        let overlong = r#"{"error_code":400,"description":"Bad Request: reply markup is too long"}"#;
        assert_eq!(meaning(400, overlong), Failure::Buttons);
    }

    #[test]
    fn an_edit_that_changes_nothing_is_not_taken_for_refused_buttons() {
        let description = teloxide::ApiError::MessageNotModified.to_string();
        assert!(description.contains("reply markup"));
        assert_eq!(explain(400, Reply { error_code: Some(400), description, ..Reply::default() }), Error::NotModified);
    }

    #[test]
    fn a_file_that_is_unavailable_for_now_is_worth_another_try() {
        let said =
            r#"{"error_code":400,"description":"Bad Request: wrong file_id or the file is temporarily unavailable"}"#;
        assert!(meaning(400, said).may_pass());
    }

    #[test]
    fn a_wait_is_taken_from_the_parameters_and_kept_sane() {
        let flood = |seconds: u64| format!(r#"{{"error_code":429,"parameters":{{"retry_after":{seconds}}}}}"#);
        assert_eq!(meaning(429, &flood(20)), Failure::Flood(Duration::from_secs(20)));
        assert_eq!(meaning(429, &flood(u64::MAX)), Failure::Flood(Duration::from_secs(LONGEST_PAUSE_SECONDS)));
    }
}
