//! The exporters' one HTTP client. It says when the collector stops and starts taking a signal.

use std::{collections::HashSet, time::Duration};

use anyhow::anyhow;
use domain::network::Network;
use opentelemetry_http::{Bytes, HttpClient, HttpError, Request, Response};
use parking_lot::Mutex;

const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub(super) struct Client {
    http: reqwest::blocking::Client,
    /// The paths whose last export failed.
    failing: Mutex<HashSet<String>>,
}

impl Client {
    pub(super) fn new(tls: bool, trust: &Network) -> anyhow::Result<Self> {
        // A proxy is there for the way abroad, and a collector is near.
        let builder = reqwest::blocking::Client::builder().no_proxy().timeout(TIMEOUT);
        let builder = builder.redirect(reqwest::redirect::Policy::none());
        let builder =
            if tls { builder.tls_certs_merge(netguard::http::certificates(trust)) } else { builder.tls_certs_only([]) };
        // A blocking client cannot be built on a thread that runs an async runtime.
        let http = std::thread::spawn(|| builder.build()).join().map_err(|_| anyhow!("its HTTP client failed"))??;
        Ok(Self { http, failing: Mutex::default() })
    }
}

#[async_trait::async_trait]
impl HttpClient for Client {
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let path = request.uri().path().to_owned();
        let signal =
            ["traces", "metrics", "logs"].into_iter().find(|&name| path.ends_with(name)).unwrap_or("telemetry");
        let response = self.http.send_bytes(request).await;
        let status = response.as_ref().ok().map(Response::status);
        if status.is_some_and(|status| status.is_success()) {
            if self.failing.lock().remove(&path) {
                tracing::info!("the collector takes {signal} again");
            }
        } else if self.failing.lock().insert(path) {
            let cause = status.map_or("cannot be reached".into(), |status| format!("answers {status}"));
            tracing::warn!("dropping {signal}, because the collector {cause}; check telemetry.endpoint");
        }
        response
    }
}
