//! Hooks, and what a Prometheus reads.

use llmagent_tests::{OWNER, Signal, eventually, model::Answer, process, skipped};
use reqwest::Method;
use serde_json::{Value, json};

use super::{Console, TOKEN, free_place, status};

const CI_TOKEN: &str = "the-token-of-the-ci-hook";

#[tokio::test]
async fn a_hook_is_stored_before_its_202_counts_once_and_has_only_its_own_token_and_tools() {
    let hooks = json!({"ci": {"token": CI_TOKEN, "prompt": "Tell me if the build broke.", "to": "me", "tools": ["ls"]},
        "shop": {"token": "the-token-of-the-shop-hook", "tools": ["read"]}});
    let console = Console::start(json!({"channels": {"telegram": {}}, "web": {"hooks": hooks}})).await;
    let post = |path, token| console.request(Method::POST, path).bearer_auth(token).body("/new сборка упала");
    for (path, token) in
        [("/hooks/ci", TOKEN), ("/hooks/shop", CI_TOKEN), ("/hooks/none", CI_TOKEN), ("/send", CI_TOKEN)]
    {
        assert_eq!(status(post(path, token)).await, 401, "{path}");
    }
    assert_eq!(status(post("/hooks/ci", CI_TOKEN).body("x".repeat((200 << 10) + 1))).await, 413);

    let held = console.model.will_hold(Answer::say("Lost with the crash."));
    assert_eq!(status(post("/hooks/ci", CI_TOKEN).header("idempotency-key", "run 7")).await, 202);
    held.reached().await;
    console.model.will_say("Сборка упала.").will_say("И ещё раз.");
    console.kill("agent-core").await;
    let me = console.telegram.user(OWNER);
    assert_eq!(me.next_reply().await, "Сборка упала.");
    let request = console.model.last_request();
    assert_eq!(request.tool_names(), ["ls"]);
    assert!(request.contains("Tell me if the build broke.") && request.contains("/new сборка упала"));

    assert_eq!(status(post("/hooks/ci", CI_TOKEN).header("idempotency-key", "run 7")).await, 202);
    assert_eq!(status(post("/hooks/ci", CI_TOKEN).body("another run")).await, 202);
    assert_eq!(me.next_reply().await, "И ещё раз.");
    assert!(console.model.last_request().contains("another run") && console.model.requests().len() == 3);
    assert!(!console.log().contains("сборка"));

    console.model.will_fail(401, "no such key");
    assert_eq!(status(post("/hooks/ci", CI_TOKEN)).await, 202);
    me.sees("A call of the hook “ci” came to nothing").await;
}

#[tokio::test]
async fn a_real_prometheus_scrapes_it_with_no_collector() {
    if which::which("prometheus").is_err() {
        return skipped("prometheus is not installed");
    }
    let console = Console::start("channels: {telegram: {}}").await;
    console.model.will(Answer::say("Hello.").with_usage(700, 7));
    console.telegram.user(OWNER).asks("Hi").await;
    let text = console.page("/metrics").await;
    process::Output::of(process::command("promtool").args(["check", "metrics"]), text.as_bytes()).await.ok();

    let target = console.root.trim_start_matches("http://");
    let job = json!({"job_name": "llmagent", "scrape_interval": "1s", "honor_labels": true,
        "authorization": {"credentials": TOKEN}, "static_configs": [{"targets": [target]}]});
    let config = console.write("prometheus.yml", json!({"scrape_configs": [job]}).to_string());
    let (place, data) = (free_place(), console.path("prometheus"));
    let mut command = console.program("prometheus");
    command
        .arg("--config.file")
        .arg(config)
        .arg("--storage.tsdb.path")
        .arg(data)
        .args(["--web.listen-address", &place]);
    let prometheus = console.background(&mut command);
    let value = async |query: &str| {
        let asked = console.http.get(format!("http://{place}/api/v1/query")).query(&[("query", query)]);
        let answer: Value = asked.send().await.ok()?.json().await.ok()?;
        answer["data"]["result"][0]["value"][1].as_str().map(String::from)
    };
    let tokens = "gen_ai_client_token_usage_sum{gen_ai_token_type='input', job='llmagent-agent-core'}";
    assert_eq!(eventually("Prometheus has scraped", async || value(tokens).await).await, "700");
    assert_eq!(value("llmagent_channel_up").await.unwrap(), "1");
    assert_eq!(value("count(llmagent_service_start_time_seconds)").await.unwrap(), "5");
    let median = value("histogram_quantile(0.5, gen_ai_client_token_usage_bucket{gen_ai_token_type='input'})").await;
    assert_eq!(median.unwrap(), "640");
    prometheus.end(Signal::KILL).await;
}
