//! `web_fetch`.

use std::time::Instant;

use domain::{
    Settings,
    guard::{Sends, read_address},
    network::Way,
    text::outside,
    tool::{Arguments, Brings, Effect, ToolError, ToolOutput},
};
use encoding_rs::Encoding;
use netguard::{Guard, Proxy, Route, Target};
use reqwest::{Response, header};
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use super::{body, http, in_time, request_failed};
use crate::{
    Outcome, Toolkit,
    documents::{self, Job, Parsed, Window},
};

const MAX_REDIRECTS: usize = 10;
const DEFAULT_CHARS: usize = 20_000;
const MAX_CHARS: usize = 100_000;
/// An error page rarely has more to say.
const ERROR_CHARS: usize = 1000;
const DOCUMENT_BYTES: usize = 4 << 20;
const ACCEPT: &str = "text/markdown, text/html;q=0.9, */*;q=0.8";

/// Fetch a web page, JSON or PDF as text.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Fetch {
    url: String,
    max_chars: Option<usize>,
    /// Characters to skip.
    offset: Option<usize>,
}

impl Arguments for Fetch {
    const NAME: &'static str = "web_fetch";
    const EFFECT: Effect = Effect::ReadOnly;
    const INSTEAD: &'static [(&'static str, &'static str)] =
        &[("extractMode", "a page always comes as Markdown"), ("limit", "use `maxChars`")];
    const BRINGS: Brings = Brings::Pages;

    fn sends() -> Sends {
        Sends::Url("url".into())
    }
}

impl Toolkit {
    pub(crate) async fn fetch(&self, settings: &Settings, fetch: Fetch) -> Result<Outcome, ToolError> {
        let given = fetch.url.trim();
        let url = read_address(given).map_err(|error| ToolError(format!("{given} is not a valid URL: {error}.")))?;
        let (mut url, status, kind, bytes) = in_time("The site", async {
            let guard = Guard::new(&settings.allow_private).through(settings.network.clone());
            let (response, _relay) = self.follow(&guard, url).await?;
            let kind = response.headers().get(header::CONTENT_TYPE).and_then(|kind| kind.to_str().ok()?.parse().ok());
            Ok((response.url().clone(), response.status(), kind, body(response).await?))
        })
        .await?;
        url.set_fragment(None);

        let parsed = self.understand(&url, kind, &bytes).await;
        if !status.is_success() {
            let page = parsed.map(|parsed| parsed.text.chars().take(ERROR_CHARS).collect()).unwrap_or(String::new());
            return Err(ToolError(format!("The site answered {status}.\n{}", outside(url.as_str(), &page))));
        }
        let Parsed { text, pictures } = parsed.map_err(|why| ToolError(format!("Cannot read {url}: {why}.")))?;
        let wanted = fetch.max_chars.filter(|chars| *chars > 0).unwrap_or(DEFAULT_CHARS).min(MAX_CHARS);
        let total = text.chars().count();
        let from = fetch.offset.unwrap_or(0);
        if from > total {
            return Err(ToolError(format!("The offset {from} is past the end: the text has {total} characters.")));
        }
        let mut shown = outside(url.as_str(), &text.chars().skip(from).take(wanted).collect::<String>());
        if from + wanted < total {
            shown.push_str(&format!("\n[The text has {total} characters. Read on with offset {}.]", from + wanted));
        }
        Ok(Outcome { output: ToolOutput::text(shown), pictures, ..Outcome::default() })
    }

    /// Each hop is checked. The relay, if there is one, must outlive the reading of the body.
    async fn follow(&self, guard: &Guard, mut url: Url) -> Result<(Response, Option<Proxy>), ToolError> {
        for _ in 0..=MAX_REDIRECTS {
            let ("http" | "https", Some(host), Some(port)) =
                (url.scheme(), url.host_str(), url.port_or_known_default())
            else {
                return Err(ToolError(format!("Only http and https URLs can be fetched, not {}.", url.scheme())));
            };
            let (response, relay) = get(guard, &url, host, port).await?;
            let Some(next) = response.headers().get(header::LOCATION).filter(|_| response.status().is_redirection())
            else {
                return Ok((response, relay));
            };
            let next = url.join(&String::from_utf8_lossy(next.as_bytes()));
            url = next.map_err(|error| ToolError(format!("The site redirects to an invalid URL: {error}.")))?;
        }
        Err(ToolError(format!("The site redirects more than {MAX_REDIRECTS} times. It may need the browser.")))
    }

    async fn understand(&self, url: &Url, kind: Option<mime::Mime>, bytes: &[u8]) -> Result<Parsed, domain::Phrase> {
        let charset = kind.as_ref().and_then(|kind| kind.get_param(mime::CHARSET)).map(|label| label.to_string());
        let essence = kind.as_ref().map_or("", mime::Mime::essence_str);
        if let Some(job) = Job::for_file(bytes, Window::start(DOCUMENT_BYTES)) {
            return self.parse(&job, bytes).await;
        }
        if matches!(essence, "text/html" | "application/xhtml+xml") || essence.is_empty() && infer::text::is_html(bytes)
        {
            return self.parse(&Job::Html { url: url.to_string(), charset }, bytes).await;
        }
        let declared = charset.and_then(|label| Encoding::for_label(label.as_bytes()));
        let text = declared.map(|encoding| encoding.decode(bytes).0.into_owned()).or_else(|| domain::text::read(bytes));
        text.map(Parsed::from).ok_or_else(|| documents::why_unreadable(bytes, essence))
    }
}

/// The client knows no address but the checked ones. It cannot name an address to a proxy, so the guard's relay does.
async fn get(guard: &Guard, url: &Url, host: &str, port: u16) -> Result<(Response, Option<Proxy>), ToolError> {
    let began = Instant::now();
    let client = http(guard.network()).await?;
    let is_proxied = matches!(guard.network().way(None, host, port), Way::Through(_));
    let route = if is_proxied { None } else { Some(guard.route(host, port).await?) };
    let (client, relay) = match route {
        Some(Route { proxy: None, target: Target::Addresses(checked) }) => {
            (client.resolve_to_addrs(host, &checked), None)
        }
        _ => {
            let relay = Proxy::start(tokio::sync::watch::channel(guard.clone()).1).await?;
            (client.proxy(reqwest::Proxy::all(relay.url())?), Some(relay))
        }
    };
    let response = client.build()?.get(url.clone()).header(header::ACCEPT, ACCEPT).send().await;
    match relay.as_ref().and_then(|relay| relay.refusals(began).pop()) {
        Some(refused) => Err(refused.refusal.into()),
        None => Ok((response.map_err(request_failed)?, relay)),
    }
}
