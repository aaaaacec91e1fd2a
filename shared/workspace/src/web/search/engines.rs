//! What differs between the search services.

use domain::{
    Language,
    settings::{Search, SearchEngine},
    text::shorten,
    tool::ToolError,
};
use reqwest::{Client, RequestBuilder, StatusCode, header::HeaderValue};
use serde::Deserialize;
use serde_json::{Value, json};

pub(super) struct Question<'a> {
    pub(super) service: &'a Search,
    pub(super) query: &'a str,
    pub(super) count: usize,
    /// The person's.
    pub(super) language: Language,
}

impl Question<'_> {
    pub(super) fn root(&self) -> &str {
        let usual = match self.service.engine {
            SearchEngine::Brave => "https://api.search.brave.com",
            SearchEngine::Perplexity => "https://api.perplexity.ai",
            SearchEngine::Tavily => "https://api.tavily.com",
            SearchEngine::DuckDuckGo => "https://html.duckduckgo.com",
            SearchEngine::Searxng => "",
        };
        self.service.base_url.as_deref().unwrap_or(usual).trim_end_matches('/')
    }

    /// English is every service's default. A language hides the pages in others, so a query in another script goes
    /// without it.
    fn is_in_russian(&self) -> bool {
        self.language.to_string() == "ru" && self.query.contains(|c| matches!(c, 'А'..='я'))
    }

    pub(super) fn request(&self, client: &Client) -> Result<RequestBuilder, ToolError> {
        let Self { service, query, count, .. } = *self;
        let url = |path: &str| format!("{}{path}", self.root().trim_end_matches(path.trim_end_matches('/')));
        let russian =
            |name: &'static str, value: &'static str| Vec::from_iter(self.is_in_russian().then_some((name, value)));
        let key = service.api_key.expose().trim();
        let posted = |mut body: Value, country: &str| {
            if self.is_in_russian() {
                body["country"] = country.into();
            }
            client.post(url("/search")).bearer_auth(key).json(&body)
        };
        let request = match service.engine {
            SearchEngine::Brave => {
                let garbled = |_| ToolError::new("tools.web.search.apiKey is garbled.");
                let mut token = HeaderValue::from_str(key).map_err(garbled)?;
                token.set_sensitive(true);
                let fields = [("q", query), ("count", &count.to_string()), ("text_decorations", "false")];
                let request = client.get(url("/res/v1/web/search")).header("x-subscription-token", token);
                request.query(&fields).query(&russian("search_lang", "ru")).query(&russian("country", "RU"))
            }
            SearchEngine::Perplexity => {
                posted(json!({"query": query, "max_results": count, "max_tokens_per_page": 256}), "RU")
            }
            SearchEngine::Tavily => posted(json!({"query": query, "max_results": count}), "russia"),
            SearchEngine::Searxng => {
                client.get(url("/search")).query(&[("q", query), ("format", "json")]).query(&russian("language", "ru"))
            }
            SearchEngine::DuckDuckGo => {
                return Ok(client.post(url("/html/")).form(&[vec![("q", query)], russian("kl", "ru-ru")].concat()));
            }
        };
        Ok(request.header("accept", "application/json"))
    }

    /// It begins with a blank, or is empty.
    pub(super) fn remedy(&self, status: StatusCode, said: &str) -> &'static str {
        match (self.service.engine, status.as_u16()) {
            (SearchEngine::Searxng, 403) => {
                " The owner should add `json` to `search.formats` in SearXNG's settings.yml."
            }
            (SearchEngine::DuckDuckGo, 202 | 403 | 418) => {
                " DuckDuckGo takes this server for a robot. Try later; the owner can also choose another provider."
            }
            (SearchEngine::Tavily, 432 | 433) => " The plan's searches are used up.",
            (_, status) if matches!(status, 401 | 403) || said.contains("SUBSCRIPTION_TOKEN") => {
                " The owner should check tools.web.search.apiKey."
            }
            _ => "",
        }
    }
}

/// Brave nests its results under `web`, and leaves that out when there are none.
#[derive(Deserialize)]
struct Answer {
    web: Option<Box<Answer>>,
    #[serde(default)]
    results: Vec<Hit>,
    /// SearXNG's own sources that failed, each with the cause.
    #[serde(default)]
    unresponsive_engines: Vec<Vec<String>>,
}

#[derive(Deserialize)]
pub(super) struct Hit {
    pub(super) url: String,
    pub(super) title: Option<String>,
    #[serde(alias = "description", alias = "content")]
    pub(super) snippet: Option<String>,
    #[serde(alias = "age", alias = "publishedDate", alias = "published_date")]
    pub(super) date: Option<String>,
}

pub(super) fn hits(json: &[u8]) -> Result<Vec<Hit>, ToolError> {
    let strange = |_| ToolError::new("The search service's answer makes no sense. Check tools.web.search.baseUrl.");
    let Answer { web, results, unresponsive_engines } = serde_json::from_slice(json).map_err(strange)?;
    if results.is_empty() && !unresponsive_engines.is_empty() {
        let causes: Vec<_> = unresponsive_engines.iter().map(|source| source.join(": ")).collect();
        return Err(ToolError(format!(
            "Nothing was found, and these sources failed: {}.",
            shorten(&causes.join("; "), 300)
        )));
    }
    Ok(web.map_or(results, |web| web.results))
}
