//! `web_fetch` and `web_search`.

mod fetch;
mod search;

use std::{error::Error, sync::Arc, time::Duration};

use domain::{network::Network, tool::ToolError};
use http_body_util::{BodyExt, Limited};

pub(crate) use self::{fetch::Fetch, search::Search};
use crate::files::disk;

/// For a whole request, with its redirects and its body.
const TIME_LIMIT: Duration = Duration::from_secs(30);
const MAX_BODY_BYTES: usize = 20 << 20;
const USER_AGENT: &str = concat!("Mozilla/5.0 (compatible; llmagent/", env!("CARGO_PKG_VERSION"), ")");

/// Follows no redirect and uses no proxy of the environment: either would go around the guard.
async fn http(network: &Network) -> Result<reqwest::ClientBuilder, ToolError> {
    let tls = Arc::unwrap_or_clone(netguard::trust::tls(network).await?);
    let builder = reqwest::Client::builder().tls_backend_preconfigured(tls);
    Ok(builder.no_proxy().redirect(reqwest::redirect::Policy::none()).user_agent(USER_AGENT))
}

async fn in_time<T>(what: &str, work: impl Future<Output = Result<T, ToolError>>) -> Result<T, ToolError> {
    let late = |_| ToolError(format!("{what} did not finish answering within {} s.", TIME_LIMIT.as_secs()));
    tokio::time::timeout(TIME_LIMIT, work).await.map_err(late)?
}

/// Counted after decompression.
async fn body(response: reqwest::Response) -> Result<Vec<u8>, ToolError> {
    let too_large = || ToolError(format!("The answer is over the limit of {}.", disk::size(MAX_BODY_BYTES as u64)));
    if response.content_length().is_some_and(|length| length > MAX_BODY_BYTES as u64) {
        return Err(too_large());
    }
    let limited = Limited::new(reqwest::Body::from(response), MAX_BODY_BYTES).collect().await;
    let failed =
        |error: Box<dyn Error + Send + Sync>| error.downcast().map_or_else(|_| too_large(), |it| request_failed(*it));
    Ok(limited.map_err(failed)?.to_bytes().into())
}

/// reqwest's own message says only that something went wrong; the cause is at the bottom.
fn request_failed(error: reqwest::Error) -> ToolError {
    let host = error.url().and_then(|url| url.host_str()).unwrap_or("the server").to_owned();
    let error = error.without_url();
    let cause = std::iter::successors(Some(&error as &dyn Error), |&error| error.source()).last();
    ToolError(format!("The request to {host} failed: {}.", cause.unwrap_or(&error)))
}
