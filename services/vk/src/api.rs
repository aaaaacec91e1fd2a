//! Method calls, and what their failures mean.
//!
//! vkclient's own transport reads an answer of any size, and for methods takes no time limit, proxy or plain-HTTP
//! address, so requests are made here.

use std::time::Duration;

use channel::{Failure, http};
use domain::Secret;
use reqwest012::{Client, RequestBuilder};
use serde_json::Value;

const VERSION: &str = "5.199";
const NOT_PERMITTED: u64 = 7;
pub(crate) const ACCESS_DENIED: u64 = 15;
pub(crate) const INVALID_PARAMETER: u64 = 100;

pub(crate) struct Api {
    pub(crate) client: Client,
    pub(crate) root: String,
    pub(crate) token: Secret,
    pub(crate) group: u64,
}

/// A failed call. What some codes mean depends on the call, so the caller sees the code too.
#[derive(Debug)]
pub(crate) struct Error {
    /// `None` unless VK itself refused.
    pub(crate) code: Option<u64>,
    pub(crate) failure: Failure,
}

impl Error {
    /// Of a call about one chat. There, error 7 says that the community has been removed from it, which is final.
    pub(crate) fn in_a_chat(self) -> Self {
        let removed =
            || Failure::Refused("VK does not permit this (error 7); is the community still in the chat?".into());
        if self.code == Some(NOT_PERMITTED) { Self { failure: removed(), ..self } } else { self }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Self { code: None, failure }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        error.failure
    }
}

impl Api {
    /// `params` is an object. A null is left out, and a list or an object goes as JSON text.
    pub(crate) async fn call(&self, method: &str, params: Value) -> Result<Value, Error> {
        let spell = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
        let given = params.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
        let mut form: Vec<(&str, String)> = given.map(|(name, value)| (name.as_str(), spell(value))).collect();
        form.extend([("access_token", self.token.expose().into()), ("v", VERSION.into())]);
        let request = self.client.post(format!("{}/method/{method}", self.root)).form(&form);
        let response = request.timeout(http::CALL_TIMEOUT).send().await.map_err(http::failure)?;
        let status = response.status();
        let mut body: Value = serde_json::from_slice(&http::answer(response).await?).unwrap_or_default();
        if let Some(response) = body.get_mut("response") {
            return Ok(response.take());
        }
        // An error is in the body, whatever the status.
        let reason = format!("something other than VK's API answered, with status {status}; check apiRoot and proxy");
        Err(match body["error"]["error_code"].as_u64() {
            Some(code) => self.explain(code, &body["error"]["error_msg"]),
            None if status.is_client_error() => Failure::Unreachable(reason).into(),
            None => Failure::Unknown(reason).into(),
        })
    }

    pub(crate) fn explain(&self, code: u64, message: &Value) -> Error {
        let message = domain::text::shorten(&self.token.scrub(message.as_str().unwrap_or_default()), 200);
        let reason = format!("VK says: {message} (error {code})");
        let failure = match code {
            1 | 10 | 36 => Failure::Unknown(reason),
            43 => Failure::Unreachable(reason),
            6 => Failure::Flood(Duration::from_secs(1)),
            9 => Failure::Flood(Duration::from_secs(60)),
            // How long the limit lasts is not said, so this backs off like any other standing refusal.
            29 | 14 => Failure::Denied(format!("{reason}; it passes by itself")),
            5 | 27 | 28 | 1117 => Failure::Denied(format!("{reason}; make a new community token and set token")),
            NOT_PERMITTED | ACCESS_DENIED => {
                Failure::Denied(format!("{reason}; give the token the rights manage, messages, photos and docs"))
            }
            42 => Failure::Denied(format!("{reason}; VK refuses this server's address, so set proxy")),
            911 | 912 => Failure::Buttons,
            _ => Failure::Refused(reason),
        };
        Error { code: Some(code), failure }
    }
}

/// The answer of a long-poll or upload server, whatever its status.
pub(crate) async fn exchange(request: RequestBuilder) -> Result<Vec<u8>, Failure> {
    http::answer(request.send().await.map_err(http::failure)?).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_waits_out_a_fault_of_the_account_and_not_one_of_its_own() {
        let api = Api { client: Client::new(), root: String::new(), token: Secret::new("token"), group: 1 };
        for (codes, waits) in [(&[5, 6, 10, 42, 43, 1117][..], true), (&[100, 901, 914, 917], false)] {
            for &code in codes {
                assert_eq!(api.explain(code, &Value::Null).failure.may_pass(), waits, "{code}");
            }
        }
    }
}
