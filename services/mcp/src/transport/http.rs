//! The HTTP client of a remote server.

use std::{collections::BTreeMap, time::Duration};

use anyhow::Context;
use domain::Secret;
use reqwest::{
    Client, Url,
    header::{HeaderMap, HeaderName, HeaderValue},
    redirect::Policy,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) fn parse(url: &Secret) -> anyhow::Result<Url> {
    let parsed = Url::parse(url.expose().trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    parsed.context("its url is not an http or https URL")
}

/// It sends `headers` with each request, and so follows no redirect to another origin.
pub(crate) fn client(url: &Url, headers: &BTreeMap<String, Secret>) -> anyhow::Result<Client> {
    let header = |(name, value): (&String, &Secret)| {
        let parsed = HeaderName::try_from(name.trim()).ok().zip(HeaderValue::from_str(value.expose().trim()).ok());
        let (name, mut value) = parsed.with_context(|| format!("its header {name} is not valid in HTTP"))?;
        value.set_sensitive(true);
        Ok((name, value))
    };
    let origin = url.origin();
    let redirects = Policy::custom(move |to| match to.url().origin() == origin && to.previous().len() < 5 {
        true => to.follow(),
        false => to.error("it redirects to another site; put the final address in its url"),
    });
    let builder = netguard::http::client(&service::network(), None, url)?
        .user_agent(concat!("llmagent/", env!("CARGO_PKG_VERSION")))
        .default_headers(headers.iter().map(header).collect::<anyhow::Result<HeaderMap>>()?)
        .connect_timeout(CONNECT_TIMEOUT)
        .redirect(redirects);
    Ok(builder.build()?)
}
