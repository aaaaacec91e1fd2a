//! An account's HTTP client: polls, calls and files all go through its proxy, or else by the config's `network`.

use std::{error::Error as _, time::Duration};

use bus::MAX_FILE_BYTES;
use domain::Secret;
use http_body_util::{BodyExt, Limited};
pub use reqwest012::Client;
use reqwest012::{Body, Certificate, Error, Proxy, Response};
pub use url::Url;

use crate::messenger::Failure;

pub const CALL_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a poll may outlast its wait before it counts as stalled.
pub const POLL_GRACE: Duration = Duration::from_secs(10);
pub const UPLOAD_TIMEOUT: Duration = Duration::from_secs(600);
pub const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(170);
/// Shorter than any whole call's limit, so that a blocked address reads as "not sent".
const CONNECT_TIMEOUT: Duration = Duration::from_secs(8);
/// Far above a poll of a hundred long messages with their quotes.
pub(crate) const MAX_ANSWER_BYTES: usize = 32 << 20;
pub const FILE_TOO_LARGE: Failure = Failure::TooLarge { mib: MAX_FILE_BYTES >> 20 };

/// The account's client and its `apiRoot`.
pub fn client(api_root: &str, proxy: Option<&Secret>) -> Result<(Client, Url), String> {
    let root = Url::parse(api_root).ok().filter(|root| ["http", "https"].contains(&root.scheme()));
    let root = root.ok_or("its apiRoot is not an http or https address")?;
    let network = service::network();
    let mut builder = Client::builder()
        .tls_built_in_native_certs(netguard::http::needs_tls(&network, proxy, &root))
        .connect_timeout(CONNECT_TIMEOUT)
        .timeout(UPLOAD_TIMEOUT)
        .tcp_keepalive(Duration::from_secs(30))
        // Over HTTP/2 one stalled connection would hold every later poll too.
        .http1_only()
        // An address may hold the token.
        .referer(false);
    let authorities = netguard::trust::authorities(&network).filter_map(|der| Certificate::from_der(&der).ok());
    builder = authorities.fold(builder, |builder, authority| builder.add_root_certificate(authority));
    if let Some(choose) = netguard::http::chooser(&network, proxy, &root).map_err(|error| error.to_string())? {
        builder = builder.proxy(Proxy::custom(choose));
    }
    Ok((builder.build().map_err(|error| format!("its HTTP client cannot start: {}", cause(error)))?, root))
}

/// Leaves out the address, which may hold a token or a key.
pub fn failure(error: Error) -> Failure {
    if error.is_connect() || error.is_builder() {
        Failure::Unreachable(format!("cannot connect: {}", cause(error)))
    } else if error.is_timeout() {
        Failure::Unknown("no answer came in time".into())
    } else {
        Failure::Unknown(format!("the connection broke: {}", cause(error)))
    }
}

/// The body of an API's answer.
pub async fn answer(response: Response) -> Result<Vec<u8>, Failure> {
    let mib = MAX_ANSWER_BYTES >> 20;
    let too_large = Failure::Unknown(format!("the answer is over {mib} MiB; check apiRoot and proxy"));
    read(response, MAX_ANSWER_BYTES, too_large).await
}

/// A file of at most [`MAX_FILE_BYTES`].
pub async fn download(client: &Client, url: &str) -> Result<Vec<u8>, Failure> {
    file(client.get(url).timeout(DOWNLOAD_TIMEOUT).send().await.map_err(failure)?).await
}

/// The body of a file server's answer, of at most [`MAX_FILE_BYTES`].
pub async fn file(response: Response) -> Result<Vec<u8>, Failure> {
    let status = response.status();
    if !status.is_success() {
        let reason = format!("the file server answered {status}");
        return Err(if status.is_server_error() { Failure::Unknown(reason) } else { Failure::Refused(reason) });
    }
    check_size(response.content_length().unwrap_or(0))?;
    read(response, MAX_FILE_BYTES as usize, FILE_TOO_LARGE).await
}

pub fn check_size(bytes: u64) -> Result<(), Failure> {
    if bytes > MAX_FILE_BYTES { Err(FILE_TOO_LARGE) } else { Ok(()) }
}

/// A body of at most `limit` bytes, whatever its status.
pub async fn read(response: Response, limit: usize, too_large: Failure) -> Result<Vec<u8>, Failure> {
    match Limited::new(Body::from(response), limit).collect().await {
        Ok(body) => Ok(body.to_bytes().into()),
        // `Limited` passes the connection's errors on, and adds only its own.
        Err(error) => Err(error.downcast().map_or(too_large, |error| failure(*error))),
    }
}

fn cause(error: Error) -> String {
    let error = error.without_url();
    let root = std::iter::successors(error.source(), |&cause| cause.source()).last();
    root.map_or_else(|| error.to_string(), ToString::to_string)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn an_answer_past_the_limit_is_given_up() {
        let of = |bytes: usize| answer(http::Response::new(vec![b' '; bytes]).into());
        assert_eq!(of(MAX_ANSWER_BYTES).await.unwrap().len(), MAX_ANSWER_BYTES);
        assert!(of(MAX_ANSWER_BYTES + 1).await.unwrap_err().to_string().contains("32 MiB"));
    }

    #[tokio::test]
    async fn a_body_that_breaks_off_is_not_taken_for_a_large_one() {
        let chunks = futures::stream::iter([Ok("{"), Err(std::io::Error::other("reset"))]);
        let outcome = answer(http::Response::new(Body::wrap_stream(chunks)).into()).await;
        assert_eq!(outcome, Err(Failure::Unknown("the connection broke: reset".into())));
    }
}
