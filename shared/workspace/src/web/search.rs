//! `web_search`, through Brave or Perplexity.

use std::time::Duration;

use domain::{
    Settings,
    network::Network,
    settings::{self, SearchEngine},
    text::{outside, shorten},
    tool::{Arguments, Effect, ToolError},
};
use reqwest::{RequestBuilder, Response, StatusCode, header::HeaderValue};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{body, http, in_time, request_failed};
use crate::Toolkit;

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
}

/// Brave nests its results under `web`, and leaves that out when there are none.
#[derive(Deserialize)]
struct Answer {
    web: Option<Box<Answer>>,
    #[serde(default)]
    results: Vec<Hit>,
}

#[derive(Deserialize)]
struct Hit {
    url: String,
    title: Option<String>,
    #[serde(alias = "description")]
    snippet: Option<String>,
    #[serde(alias = "age")]
    date: Option<String>,
}

impl Toolkit {
    pub(crate) async fn search(&self, settings: &Settings, search: Search) -> Result<String, ToolError> {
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
        let bytes = in_time("The search service", self.ask(&settings.network, service, query, count)).await?;
        let strange = |_| ToolError::new("The search service's answer makes no sense. Check tools.web.search.baseUrl.");
        let answer: Answer = serde_json::from_slice(&bytes).map_err(strange)?;
        let hits = answer.web.map_or(answer.results, |web| web.results);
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

    async fn ask(
        &self,
        network: &Network,
        service: &settings::Search,
        query: &str,
        count: usize,
    ) -> Result<Vec<u8>, ToolError> {
        let mut builder = http(network).await?;
        let root = root(service).parse().map_err(|_| ToolError::new("tools.web.search.baseUrl is not a valid URL."))?;
        let invalid = |_| ToolError::new("tools.web.search.proxy is not a valid proxy URL.");
        if let Some(choose) = netguard::http::chooser(network, service.proxy.as_ref(), &root).map_err(invalid)? {
            builder = builder.proxy(reqwest::Proxy::custom(choose));
        }
        let client = builder.build()?;
        for _ in 0..=RETRIES {
            let response = request(&client, service, query, count)?.send().await.map_err(request_failed)?;
            match response.status() {
                status if status.is_success() => return body(response).await,
                StatusCode::TOO_MANY_REQUESTS => tokio::time::sleep(pause(&response)?).await,
                status => {
                    let said = service.api_key.scrub(&String::from_utf8_lossy(&body(response).await?));
                    let about_key = matches!(status.as_u16(), 401 | 403) || said.contains("SUBSCRIPTION_TOKEN");
                    let remedy = if about_key { " The owner should check tools.web.search.apiKey." } else { "" };
                    let said = outside("web search", &shorten(&said, 300));
                    return Err(ToolError(format!("The search service answered {status}.{remedy}\n{said}")));
                }
            }
        }
        Err(ToolError::new("The search service is limiting requests. Try again in a minute."))
    }
}

fn root(service: &settings::Search) -> &str {
    let usual = match service.engine {
        SearchEngine::Brave => "https://api.search.brave.com",
        SearchEngine::Perplexity => "https://api.perplexity.ai",
    };
    service.base_url.as_deref().unwrap_or(usual).trim_end_matches('/')
}

fn request(
    client: &reqwest::Client,
    service: &settings::Search,
    query: &str,
    count: usize,
) -> Result<RequestBuilder, ToolError> {
    let url = |path: &str| format!("{}{path}", root(service).trim_end_matches(path));
    let key = service.api_key.expose().trim();
    let request = match service.engine {
        SearchEngine::Brave => {
            let mut token =
                HeaderValue::from_str(key).map_err(|_| ToolError::new("tools.web.search.apiKey is garbled."))?;
            token.set_sensitive(true);
            client.get(url("/res/v1/web/search")).header("x-subscription-token", token).query(&[
                ("q", query),
                ("count", &count.to_string()),
                ("text_decorations", "false"),
            ])
        }
        SearchEngine::Perplexity => client
            .post(url("/search"))
            .bearer_auth(key)
            .json(&json!({"query": query, "max_results": count, "max_tokens_per_page": 256})),
    };
    Ok(request.header("accept", "application/json"))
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
