//! The HTTP client of OAuth under a `network`, for which rmcp's own has no setting. It keeps rmcp's rule on addresses,
//! because a server's metadata may name any host.

use std::time::Duration;

use domain::network::{Network, Way};
use http_body_util::{BodyExt, Limited};
use reqwest::{Method, Request, Response, StatusCode, Url, header, redirect::Policy};
use rmcp::transport::auth::{
    OAuthAddressPolicy, OAuthHttpClient, OAuthHttpClientError as Error, OAuthHttpClientFuture, OAuthHttpRedirectPolicy,
    OAuthHttpRequest,
};

const TIMEOUT: Duration = Duration::from_secs(30);
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_ANSWER_BYTES: usize = 1 << 20;
const MAX_REDIRECTS: usize = 10;

pub(crate) struct OAuthClient {
    network: Network,
    policy: OAuthAddressPolicy,
}

impl OAuthClient {
    pub(crate) fn new(network: Network, server: &Url) -> Self {
        Self { network, policy: OAuthAddressPolicy::new(server) }
    }

    /// One hop. A name that has no address here may have one at the proxy.
    async fn send(&self, request: Request) -> Result<Response, Error> {
        let url = request.url();
        let off_limits =
            || format!("its OAuth settings name {}, a private address", url.host_str().unwrap_or_default());
        if !self.policy.allows_url(url) {
            return Err(off_limits().into());
        }
        let mut builder = netguard::http::client(&self.network, None, url)?.redirect(Policy::none()).timeout(TIMEOUT);
        if let Some(name) = url.domain() {
            let found = tokio::time::timeout(LOOKUP_TIMEOUT, tokio::net::lookup_host((name, 0))).await;
            let found: Vec<_> = found.into_iter().flatten().flatten().collect();
            let allowed: Vec<_> = found.iter().copied().filter(|it| self.policy.allows_resolved_ip(it.ip())).collect();
            if allowed.is_empty() && !found.is_empty() {
                return Err(off_limits().into());
            }
            let proxy = self.network.proxy_address().filter(|_| self.network.way_to(None, url) != Way::Direct);
            // With no address at all, only a proxy can connect. Its own name must still be looked up.
            if proxy.is_none_or(|proxy| proxy.host.to_string() != name) {
                builder = builder.resolve_to_addrs(name, &allowed);
            }
        }
        Ok(builder.build()?.execute(request).await.map_err(reqwest::Error::without_url)?)
    }

    async fn follow(&self, mut request: Request, follows: bool) -> Result<Response, Error> {
        for _ in 0..=MAX_REDIRECTS {
            let response = self.send(request.try_clone().ok_or("its request cannot be repeated")?).await?;
            let status = response.status();
            let next = response.headers().get(header::LOCATION).filter(|_| follows && status.is_redirection());
            let Some(next) = next else { return Ok(response) };
            let next = request.url().join(next.to_str()?)?;
            if next.origin() != request.url().origin() {
                request.headers_mut().remove(header::AUTHORIZATION);
            }
            if ![StatusCode::TEMPORARY_REDIRECT, StatusCode::PERMANENT_REDIRECT].contains(&status) {
                (*request.method_mut(), *request.body_mut()) = (Method::GET, None);
            }
            *request.url_mut() = next;
        }
        Err(format!("it redirects more than {MAX_REDIRECTS} times").into())
    }
}

impl OAuthHttpClient for OAuthClient {
    fn execute(&self, request: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(async move {
            let follows = request.redirect_policy == OAuthHttpRedirectPolicy::Follow;
            let response = self.follow(request.request.try_into()?, follows).await?;
            let (head, body) = ::http::Response::<reqwest::Body>::from(response).into_parts();
            let body = Limited::new(body, MAX_ANSWER_BYTES).collect().await?.to_bytes();
            Ok(::http::Response::from_parts(head, body.into()))
        })
    }
}
