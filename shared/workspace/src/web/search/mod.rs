//! `web_search`.

mod engines;

use std::time::Duration;

use domain::{
    Settings,
    guard::Sends,
    network::Network,
    settings::SearchEngine,
    text::{outside, shorten},
    tool::{Arguments, Brings, Effect, Scope, ToolError},
};
use reqwest::{Response, StatusCode};
use schemars::JsonSchema;
use serde::Deserialize;

use self::engines::{Hit, Question};
use super::{body, http, in_time, request_failed};
use crate::{Toolkit, documents::Job};

const DEFAULT_RESULTS: usize = 5;
const MAX_RESULTS: usize = 20;
/// Brave's limits on a query.
const MAX_QUERY_CHARS: usize = 400;
const MAX_QUERY_WORDS: usize = 50;
const SNIPPET_CHARS: usize = 600;
/// A model often searches several times at once, and the cheapest plan allows one request a second.
const RETRIES: usize = 5;
const LONGEST_PAUSE_SECONDS: u64 = 5;

/// Search the web.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Search {
    query: String,
    count: Option<usize>,
}

impl Arguments for Search {
    const NAME: &'static str = "web_search";
    const EFFECT: Effect = Effect::ReadOnly;
    const INSTEAD: &'static [(&'static str, &'static str)] = &[
        ("limit", "use `count`"),
        ("maxResults", "use `count`"),
        ("country", "say it in `query`"),
        ("language", "write `query` in that language"),
        ("freshness", "say it in `query`"),
        ("date_after", "say it in `query`"),
        ("date_before", "say it in `query`"),
        ("domain_filter", "put site:example.org in `query`"),
    ];
    const BRINGS: Brings = Brings::SearchResults;

    fn sends() -> Sends {
        Sends::Nowhere
    }
}

impl Toolkit {
    pub(crate) async fn search(&self, settings: &Settings, scope: &Scope, search: Search) -> Result<String, ToolError> {
        let service = settings.search.as_ref().ok_or(ToolError::new("Set tools.web.search to search the web."))?;
        let query = search.query.trim();
        let count = search.count.unwrap_or(DEFAULT_RESULTS).clamp(1, MAX_RESULTS);
        if query.is_empty()
            || query.chars().count() > MAX_QUERY_CHARS
            || query.split_whitespace().count() > MAX_QUERY_WORDS
        {
            return Err(ToolError(format!(
                "A query has 1 to {MAX_QUERY_WORDS} words, in {MAX_QUERY_CHARS} characters."
            )));
        }
        let question = Question { service, query, count, language: settings.language_of(&scope.person) };
        let bytes = in_time("The search service", self.ask(&settings.network, &question)).await?;
        let hits = match service.engine {
            SearchEngine::DuckDuckGo => {
                let page = self
                    .parse(&Job::DuckDuckGo, &bytes)
                    .await
                    .map_err(|why| ToolError(format!("No search: {why}.")))?;
                engines::hits(page.text.as_bytes())?
            }
            _ => engines::hits(&bytes)?,
        };
        if hits.is_empty() {
            return Ok("No results. Try other words.".into());
        }
        let describe = |(place, hit): (usize, Hit)| {
            let date = hit.date.map(|date| format!(" ({date})")).unwrap_or_default();
            let [title, snippet] =
                [hit.title, hit.snippet].map(|text| shorten(&text.unwrap_or_default(), SNIPPET_CHARS));
            format!("{place}. {title}{date}\n{}\n{snippet}", hit.url)
        };
        Ok(outside("web search", &(1..=count).zip(hits).map(describe).collect::<Vec<_>>().join("\n\n")))
    }

    async fn ask(&self, network: &Network, question: &Question<'_>) -> Result<Vec<u8>, ToolError> {
        let service = question.service;
        let mut builder = http(network).await?;
        let root =
            question.root().parse().map_err(|_| ToolError::new("tools.web.search.baseUrl is not a valid URL."))?;
        let invalid = |_| ToolError::new("tools.web.search.proxy is not a valid proxy URL.");
        if let Some(choose) = netguard::http::chooser(network, service.proxy.as_ref(), &root).map_err(invalid)? {
            builder = builder.proxy(reqwest::Proxy::custom(choose));
        }
        let client = builder.build()?;
        for _ in 0..=RETRIES {
            let response = question.request(&client)?.send().await.map_err(request_failed)?;
            match response.status() {
                StatusCode::OK => return body(response).await,
                StatusCode::TOO_MANY_REQUESTS => tokio::time::sleep(pause(&response)?).await,
                status => {
                    let said = service.api_key.scrub(&String::from_utf8_lossy(&body(response).await?));
                    let remedy = question.remedy(status, &said);
                    let said = outside("web search", &shorten(&said, 300));
                    return Err(ToolError(format!("The search service answered {status}.{remedy}\n{said}")));
                }
            }
        }
        Err(ToolError::new("The search service is limiting requests. Try again in a minute."))
    }
}

/// How long to wait after a 429. Brave's headers hold two values: for the second, and for the month.
fn pause(response: &Response) -> Result<Duration, ToolError> {
    let number = |name: &str, place: usize| {
        response.headers().get(name)?.to_str().ok()?.split(',').nth(place)?.trim().parse::<u64>().ok()
    };
    // A plan without a monthly cap reports a limit of 0.
    if number("x-ratelimit-remaining", 1) == Some(0) && number("x-ratelimit-limit", 1) != Some(0) {
        return Err(ToolError::new("The search service's monthly quota is spent. Use web_fetch instead."));
    }
    match number("retry-after", 0).or(number("x-ratelimit-reset", 0)).unwrap_or(1) {
        seconds @ ..=LONGEST_PAUSE_SECONDS => Ok(Duration::from_secs(seconds.max(1))),
        seconds => Err(ToolError(format!("The search service is limiting requests for {seconds} s."))),
    }
}
