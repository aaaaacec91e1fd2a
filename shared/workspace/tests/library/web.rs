use std::sync::atomic::{AtomicUsize, Ordering};

use axum::{Router, response::Redirect, routing::get};

use super::*;

async fn serve(router: Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    tokio::spawn(async { axum::serve(listener, router).await });
    address
}

async fn site(bench: &mut Bench, pages: Vec<(&'static str, &'static str, Vec<u8>)>) -> String {
    let add = |router: Router, (path, kind, body)| {
        router.route(path, get(move || async move { ([("content-type", kind)], body) }))
    };
    let address = serve(pages.into_iter().fold(Router::new(), add)).await;
    bench.settings.allow_private.push(address.clone());
    format!("http://{address}")
}

#[tokio::test]
async fn pages_come_as_markdown_in_any_declared_charset() {
    let page = |head: &str| {
        format!("<head>{head}<title>Погода</title><script>evil()</script></head><p>Завтра <a href=/снег>снег</a>")
    };
    let story = "<p>В городе весь день шёл снег, и к вечеру, как обычно, встали трамваи, автобусы и такси.</p>"
        .repeat(3)
        .replace("</p><p>", " ");
    let article =
        format!("<title>Снегопад</title><nav><a href=/>Меню сайта</a></nav><article>{}</article>", story.repeat(9));
    let mut bench = Bench::new();
    let pages = vec![
        ("/header", "text/html; charset=KOI8-R", encoding_rs::KOI8_R.encode(&page("")).0.into()),
        ("/meta", "text/html", encoding_rs::WINDOWS_1251.encode(&page("<META Charset='windows-1251'>")).0.into()),
        ("/article", "text/html", article.into()),
        ("/json", "application/json", r#"{"город":"Тверь"}"#.into()),
        ("/pdf", "application/octet-stream", fixture("lease.pdf")),
    ];
    let site = site(&mut bench, pages).await;
    let fetch = async |path: &str| bench.ok("web_fetch", json!({"url": format!("{site}{path}")})).await;
    for path in ["/header", "/meta"] {
        let text = format!("# Погода\n\nЗавтра [снег]({site}/%D1%81%D0%BD%D0%B5%D0%B3)");
        assert_eq!(fetch(path).await, domain::text::outside(&format!("{site}{path}"), &text));
    }
    let article = fetch("/article").await;
    assert!(article.contains("встали трамваи") && !article.contains("Меню"), "{article}");
    has(&fetch("/json").await, r#"{"город":"Тверь"}"#);
    has(&fetch("/pdf").await, "Фёкла Щукина");
    let part = bench.ok("web_fetch", json!({"url": format!("{site}/json"), "offset": 2, "maxChars": 5})).await;
    has(&part, "\nгород\n</outside>\n[The text has 17 characters. Read on with offset 7.]");
}

#[tokio::test]
async fn a_redirect_to_an_unlisted_private_address_is_not_followed() {
    static VISITS: AtomicUsize = AtomicUsize::new(0);
    let router = Router::new().fallback(async || VISITS.fetch_add(1, Ordering::SeqCst).to_string());
    let private = serve(router).await;
    let onward = format!("http://{private}/");
    let router = Router::new()
        .route("/away", get(async move || Redirect::temporary(&onward)))
        .route("/loop", get(async || Redirect::temporary("/loop")))
        .route("/huge", get(async || "x".repeat(21 << 20)))
        .route("/file", get(async || Redirect::temporary("file:///nothing")));
    let listed = serve(router).await;
    let mut bench = Bench::new();
    bench.settings.allow_private.push(listed.clone());
    let refusals = [
        ("away", "network.allowPrivate"),
        ("loop", "more than 10"),
        ("huge", "20.0 MiB"),
        ("file", "Only http"),
        ("none", "404"),
    ];
    for (path, why) in refusals {
        has(&bench.fails("web_fetch", json!({"url": format!("http://{listed}/{path}")})).await, why);
    }
    assert_eq!(VISITS.load(Ordering::SeqCst), 0);
    bench.settings.allow_private.push(private);
    has(&bench.ok("web_fetch", json!({"url": format!("http://{listed}/away")})).await, "\n0\n");
}

#[tokio::test]
async fn struck_prices_exponents_and_merged_cells_stay_apart() {
    let page = "<p><s>5100</s> <span style='text-decoration: line-through'>4200</span> 3900, 10<sup>4</sup></p>\
        <table><tr><th>Day<th colspan=2>Time<tr><td rowspan=2>Monday<td>08:10<td>09:40<tr><td>17:25<td>18:55</table>";
    let mut bench = Bench::new();
    let site = site(&mut bench, vec![("/", "text/html", page.into())]).await;
    let text = bench.ok("web_fetch", json!({"url": site})).await;
    let text = text.split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    for part in ["~~5100~~ ~~4200~~ 3900, 10^4", "| Day | Time | |", "| Monday | 17:25 | 18:55 |"] {
        has(&text, part);
    }
}

#[tokio::test]
async fn searxng_duckduckgo_and_tavily_search_in_the_persons_language() {
    let root = format!("http://{}", serve(llmagent_tests::search::router()).await);
    let mut bench = Bench::new();
    bench.settings.language = "ru".parse().unwrap();
    let mut search = async |engine, path: &str, query: &str| {
        let api_key = Secret::new(llmagent_tests::search::KEY);
        bench.settings.search = Some(Search { engine, api_key, base_url: Some(format!("{root}{path}")), proxy: None });
        bench.call("web_search", json!({"query": query})).await.output.text
    };
    for (engine, path) in
        [(SearchEngine::Searxng, ""), (SearchEngine::DuckDuckGo, ""), (SearchEngine::Tavily, "/tavily")]
    {
        has(&search(engine, path, "погода").await, "1. погода\nhttps://a.example/\nЯсно");
        has(&search(engine, path, "weather").await, "https://a.example/\nClear");
    }
    has(&search(SearchEngine::Searxng, "/html-only", "a").await, "add `json` to `search.formats`");
    has(&search(SearchEngine::DuckDuckGo, "", llmagent_tests::search::OVER_QUOTA).await, "for a robot");
}
