//! DuckDuckGo has no API for results, so its page for plain browsers is read.

use dom_query::{Document, Selection};
use domain::Phrase;
use serde_json::{Value, json};
use url::Url;

/// As the JSON of a search service.
pub(super) fn read(page: &[u8]) -> Result<String, Phrase> {
    let page = Document::from(&*String::from_utf8_lossy(page));
    let results: Vec<_> = page.select(".result:not(.result--ad)").iter().filter_map(result).collect();
    if results.is_empty() && !page.select(".no-results, .result--no-result").exists() {
        return Err("DuckDuckGo sent no list of results, and may take this server for a robot".into());
    }
    Ok(json!({"results": results}).to_string())
}

fn result(result: Selection) -> Option<Value> {
    let title = result.select("a.result__a");
    let link = Url::parse("https://duckduckgo.com").ok()?.join(&title.attr("href")?).ok()?;
    // A link may lead through a counter of DuckDuckGo's own.
    let url = link.query_pairs().find(|(name, _)| name == "uddg").map_or(link.to_string(), |(_, url)| url.into());
    Some(json!({"url": url, "title": &*title.text(), "snippet": &*result.select(".result__snippet").text()}))
}
