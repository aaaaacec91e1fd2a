//! REST calls within Discord's rate limits, and what their failures mean.

use std::time::{Duration, Instant};

use channel::{Failure, http};
use domain::Secret;
use reqwest012::{Client, RequestBuilder, StatusCode, header::HeaderMap};
use serde_json::Value;
pub(crate) use twilight_http_ratelimiting::Method;
use twilight_http_ratelimiting::{Endpoint, RateLimitHeaders, RateLimiter};

/// Discord blocks a client that does not name itself in this form.
const USER_AGENT: &str = concat!("DiscordBot (llmagent, ", env!("CARGO_PKG_VERSION"), ")");
/// A longer wait for a bucket is the core's, which may try another address meanwhile.
const BUCKET_PATIENCE: Duration = Duration::from_secs(15);
const LONGEST_WAIT_SECONDS: f64 = 24.0 * 3600.0;
pub(crate) const BAD_TOKEN: &str =
    "Discord refuses the token; reset it on the Bot page of the Developer Portal and set token";

pub(crate) struct Api {
    pub(crate) client: Client,
    pub(crate) token: Secret,
    root: String,
    limiter: RateLimiter,
}

impl Api {
    pub(crate) fn new(client: Client, root: &str, token: Secret) -> Self {
        Self { client, token, root: format!("{root}/api/v10"), limiter: RateLimiter::default() }
    }

    /// `path` may end in a query.
    pub(crate) async fn get(&self, path: &str) -> Result<Value, Failure> {
        self.request(Method::Get, path, |request| request).await
    }

    pub(crate) async fn call(&self, method: Method, path: &str, body: &Value) -> Result<Value, Failure> {
        self.request(method, path, |request| request.json(body)).await
    }

    pub(crate) async fn request(
        &self,
        method: Method,
        path: &str,
        fill: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<Value, Failure> {
        let endpoint = Endpoint { method, path: path.split('?').next().unwrap_or_default().into() };
        let permit = tokio::time::timeout(BUCKET_PATIENCE, self.limiter.acquire(endpoint)).await;
        let permit = permit.map_err(|_| Failure::Flood(BUCKET_PATIENCE))?;
        let request = self
            .client
            .request(method.name().parse().unwrap_or_default(), format!("{}/{path}", self.root))
            .header("authorization", format!("Bot {}", self.token.expose()))
            .header("user-agent", USER_AGENT)
            .timeout(http::CALL_TIMEOUT);
        let response = fill(request).send().await.map_err(http::failure)?;
        permit.complete(bucket(response.headers()));
        let status = response.status();
        let retry_after = header(response.headers(), "retry-after");
        let body = serde_json::from_slice(&http::answer(response).await?);
        match body {
            _ if status == StatusCode::NO_CONTENT => Ok(Value::Null),
            Ok(body) if status.is_success() => Ok(body),
            body => Err(self.explain(status, &body.unwrap_or_default(), retry_after)),
        }
    }

    fn explain(&self, status: StatusCode, body: &Value, retry_after: Option<f64>) -> Failure {
        let message = domain::text::shorten(&self.token.scrub(body["message"].as_str().unwrap_or_default()), 200);
        let stranger = || format!("something other than Discord's API answered, with status {status}; check proxy");
        match (status.as_u16(), body["code"].as_u64()) {
            (429, _) => Failure::Flood(seconds(body["retry_after"].as_f64().or(retry_after).unwrap_or(5.0))),
            (413, _) | (_, Some(40005 | 50045)) => Failure::TooLarge { mib: 10 },
            (500.., _) => Failure::Unknown(format!("Discord answered with the server error {status}")),
            (400.., None) => Failure::Unreachable(stranger()),
            (_, None) => Failure::Unknown(stranger()),
            (401, _) => Failure::Denied(BAD_TOKEN.into()),
            (_, Some(40333)) => Failure::Denied("Discord refuses this server's address; set proxy".into()),
            (_, Some(40003)) => Failure::Flood(Duration::from_secs(60)),
            (_, Some(50035)) if body["errors"]["components"].is_object() => Failure::Buttons,
            // The plain form is also no reply, which needs the right to read the channel's history.
            (_, Some(160002)) => Failure::Styles,
            (_, Some(50035)) if body["errors"]["message_reference"].is_object() => Failure::Styles,
            (_, Some(code)) => Failure::Refused(format!("Discord says: {message} (error {code})")),
        }
    }
}

/// None for a refusal, which asking again would not change.
pub(crate) fn if_allowed<T>(outcome: Result<T, Failure>) -> Result<Option<T>, Failure> {
    match outcome {
        Err(failure) if !failure.may_pass() => {
            tracing::debug!(%failure, "a lookup is refused");
            Ok(None)
        }
        outcome => outcome.map(Some),
    }
}

fn seconds(count: f64) -> Duration {
    Duration::try_from_secs_f64(count.min(LONGEST_WAIT_SECONDS)).unwrap_or_default()
}

fn header<T: std::str::FromStr>(headers: &HeaderMap, name: &str) -> Option<T> {
    headers.get(name)?.to_str().ok()?.parse().ok()
}

fn bucket(headers: &HeaderMap) -> Option<RateLimitHeaders> {
    Some(RateLimitHeaders {
        bucket: headers.get(RateLimitHeaders::BUCKET)?.as_bytes().into(),
        limit: header(headers, RateLimitHeaders::LIMIT)?,
        remaining: header(headers, RateLimitHeaders::REMAINING)?,
        reset_at: Instant::now() + seconds(header(headers, RateLimitHeaders::RESET_AFTER)?),
    })
}
