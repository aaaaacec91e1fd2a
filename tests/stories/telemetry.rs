//! What reaches an OpenTelemetry collector, and what never does.

use llmagent_tests::{
    OWNER, Output, Stack,
    collector::{Collector, Received},
    model::Answer,
    process, repository, skipped,
    telegram::{self, ALWAYS, Fault},
};
use regex::Regex;
use serde_json::{Value, json};
use tokio::net::TcpListener;

/// A stack with Telegram and a quota, which exports without delay once it has an endpoint.
async fn prepare(endpoint: Option<&str>) -> Stack {
    let price = json!({"input": 1, "output": 2, "cacheRead": 0.5});
    let stack = Stack::prepare(json!({
        "channels": {"telegram": {"quota": {"dailyTokens": 1_000_000}}},
        "models": {"providers": {"fake": {"models": [{"id": "model", "cost": price}]}}},
        "telemetry": {"endpoint": endpoint, "headers": {"authorization": "Bearer collector-key"}},
    }))
    .await;
    for variable in ["OTEL_BSP_SCHEDULE_DELAY", "OTEL_BLRP_SCHEDULE_DELAY", "OTEL_METRIC_EXPORT_INTERVAL"] {
        stack.set_env(variable, "300");
    }
    stack
}

#[tokio::test]
async fn one_turn_is_one_trace_across_processes_with_no_dialogue_or_secret_in_it() {
    let collector = Collector::start().await;
    let stack = prepare(Some(&collector.url)).await;
    stack.set_env("LLMAGENT_LOG", "trace");
    stack.up().await;
    let saving = Answer::call("memory_save", json!({"text": "dialogue-noted"})).and_call("dialogue_tool", json!({}));
    stack.model.will(saving.with_usage(700, 30)).will_say("dialogue-answered");
    stack.telegram.user(OWNER).asks("dialogue-asked").await;

    let whole = |all: &Received| {
        let has_parent = |parent: &Vec<u8>| parent.is_empty() || all.spans.iter().any(|span| span.id == *parent);
        let named = ["receive", "invoke_agent main", "serve channel.{to}.{account}.deliver", "serve tool.{to}.call"];
        named.iter().all(|name| all.span(name).is_some())
            && all.spans.iter().all(|span| has_parent(&span.parent))
            && all.logs.iter().any(|log| log.text == "the turn ended")
    };
    let all = collector.until("the trace is whole", whole).await;
    let ancestry = |name: &str| {
        let line = std::iter::successors(all.span(name), |span| all.spans.iter().find(|it| it.id == span.parent));
        line.map(|span| format!("{} in {}", span.name, span.service.replace("llmagent-", ""))).collect::<Vec<_>>()
    };
    let root = all.span("receive").unwrap();
    assert!(all.spans.iter().all(|span| span.trace == root.trace), "{:#?}", all.spans);
    let to_tool =
        ["serve tool.{to}.call in memory", "execute_tool memory_save in agent-core", "invoke_agent main in agent-core"];
    assert_eq!(ancestry("serve tool.{to}.call")[..3], to_tool);
    let to_chat = ancestry("serve channel.{to}.{account}.deliver");
    assert!(to_chat[0].ends_with("in telegram") && to_chat.last().unwrap() == "receive in telegram", "{to_chat:?}");
    let call = &all.span("chat model").unwrap().attributes;
    assert_eq!([&call["gen_ai.provider.name"], &call["gen_ai.usage.input_tokens"]], ["fake", "IntValue(700)"]);
    assert!(all.logs.iter().any(|log| log.text == "the turn ended" && log.trace == root.trace));
    assert_eq!(all.authorization.as_deref(), Some("Bearer collector-key"));

    // Failures quote most: a provider's error holds the message, and Telegram's gateway page holds the token.
    stack.model.will_fail(400, "dialogue-quoted with test-key");
    stack.telegram.fail("sendMessage", Fault::BadGateway, 1);
    stack.telegram.user(OWNER).asks("dialogue-again").await;
    collector
        .until("the failure is exported", |all| all.logs.iter().any(|log| log.text == "a model call failed"))
        .await;
    stack.stop().await;
    let spans = collector.received().spans;
    assert!(spans.iter().all(|span| span.failed == span.attributes.contains_key("error.type")), "{spans:#?}");
    for name in ["chat model", "invoke_agent main"] {
        let outcomes: Vec<_> = spans.iter().filter(|span| span.name == name).map(|span| span.failed).collect();
        assert!(outcomes.contains(&true) && outcomes.contains(&false), "{name}: {outcomes:?}");
    }
    let exported = String::from_utf8_lossy(&collector.received().bytes).into_owned();
    for private in ["dialogue", "test-key", "collector-key", telegram::TOKEN] {
        assert!(!exported.contains(private), "{private} was exported");
    }
}

/// Every PromQL expression in the dashboards and the alert rules.
fn queries() -> Vec<String> {
    let folder = repository().join("deploy/observability");
    let read = |path| serde_saphyr::from_str::<Value>(&std::fs::read_to_string(path).unwrap()).unwrap();
    let items = |list: &Value| list.as_array().unwrap().clone();
    let dashboards =
        std::fs::read_dir(folder.join("grafana/dashboards")).unwrap().map(|file| read(file.unwrap().path()));
    let panels = dashboards.flat_map(|it| items(&it["panels"])).filter(|it| it["datasource"]["type"] == "prometheus");
    let rules = items(&read(folder.join("alerts.yml"))["groups"]).into_iter().flat_map(|it| items(&it["rules"]));
    let queries = panels.flat_map(|it| items(&it["targets"])).chain(rules);
    queries.map(|it| it["expr"].as_str().unwrap().replace("$__interval", "5m").replace("$__range", "1d")).collect()
}

/// The metrics that a query reads and the labels that it uses on them, as far as they have not been emitted.
fn not_emitted(query: &str, all: &Received) -> Vec<String> {
    let [selector, grouping, matcher] =
        [r"\b((?:llmagent|gen_ai_client)_\w+)(\{[^}]*\})?", r"by \(([^)]+)\)", r#"(\w+)[=!~]+""#]
            .map(|it| Regex::new(it).unwrap());
    assert!(selector.is_match(query) || query == "up == 0", "{query}");
    let grouped = grouping.captures_iter(query).flat_map(|found| found.get(1).unwrap().as_str().split(", "));
    let grouped: Vec<_> = grouped.chain(["job"]).collect();
    let mut missing = Vec::new();
    for found in selector.captures_iter(query) {
        let name = &found[1];
        let matchers = found.get(2).map_or("", |matchers| matchers.as_str());
        let matched = matcher.captures_iter(matchers).map(|found| found.get(1).unwrap().as_str());
        let has = |label: &&str| all.series.keys().any(|(own, labels)| own == name && labels.contains_key(*label));
        missing.extend(
            matched.chain(grouped.clone()).filter(|label| !has(label)).map(|label| format!("{name}{{{label}}}")),
        );
    }
    missing
}

#[tokio::test]
async fn every_metric_that_the_dashboards_and_alerts_query_is_emitted_with_true_values() {
    let collector = Collector::start().await;
    let stack = prepare(Some(&collector.url)).await;
    stack.up().await;
    let chat = stack.telegram.user(OWNER);
    stack.model.will(Answer::call("memory_search", json!({"query": "tea"})).with_cached_usage(1000, 50, 400));
    stack.model.will(Answer::say("Done.").with_usage(1000, 50));
    chat.asks("Look it up").await;
    let cost = |all: &Received| all.value("llmagent_cost_total", &[("agent", "main")]).unwrap_or(0.0);
    let quota = |all: &Received| all.value("llmagent_quota_used_ratio", &[("account", "channel:telegram")]);
    let all = collector.until("both calls are counted", |all| cost(all) > 0.0015 && quota(all) == Some(0.0021)).await;
    assert!((cost(&all) - 0.002).abs() < 1e-9);
    assert_eq!(all.value("gen_ai_client_token_usage_sum", &[("gen_ai_token_type", "input")]), Some(2000.0));
    assert_eq!(all.value("llmagent_cached_tokens_total", &[]), Some(400.0));

    stack.model.will_fail(400, "no");
    stack.telegram.fail("sendMessage", Fault::BadGateway, ALWAYS);
    chat.writes("And now?");
    let stuck = |all: &Received| all.value("llmagent_outbox_age_seconds", &[("channel", "telegram")]) > Some(0.0);
    collector.until("the outbox shows the wait", stuck).await;
    let complete = async || {
        let all = collector.received();
        let missing: Vec<_> = queries().iter().flat_map(|query| not_emitted(query, &all)).collect();
        if missing.is_empty() { Ok(all) } else { Err(missing) }
    };
    let all = llmagent_tests::eventually("every series is emitted", complete).await;
    assert_eq!(all.value("llmagent_channel_up", &[("channel", "telegram")]), Some(1.0));
    assert_eq!(all.value("llmagent_queue_length", &[("queue", "waiting")]), Some(0.0));

    let started = |all: &Received| all.value("llmagent_service_start_time_seconds", &[("job", "llmagent-telegram")]);
    stack.telegram.fail("getUpdates", Fault::BadGateway, ALWAYS);
    stack.kill("telegram").await;
    let is_down = |all: &Received| all.value("llmagent_channel_up", &[]) == Some(0.0);
    collector.until("the restart and the outage show", |now| started(now) > started(&all) && is_down(now)).await;
    let names_topic = |all: &Received| all.logs.iter().any(|log| log.text.starts_with("a problem: account default"));
    let logs = collector.until("the problem's topic is exported", names_topic).await.logs;
    assert!(
        logs.iter().all(|log| !log.text.contains("telegram/default:")) && stack.log().contains("telegram/default:")
    );

    stack.edit_config("channels: {telegram: {quota: null}}").await;
    collector.until("a quota that is gone is no longer reported", |all| quota(all).is_none()).await;
}

#[tokio::test]
async fn prometheus_accepts_its_config_the_rules_and_the_dashboards_queries() {
    let folder = repository().join("deploy/observability");
    if process::command("promtool").arg("--version").output().await.is_err() {
        return skipped("promtool is not installed");
    }
    let rules: Vec<_> =
        queries().iter().zip(0..).map(|(expr, n)| json!({"record": format!("q{n}"), "expr": expr})).collect();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, json!({"groups": [{"name": "dashboards", "rules": rules}]}).to_string()).unwrap();
    let dashboards = ["check", "rules", file.path().to_str().unwrap()];
    for arguments in [["check", "config", "prometheus.yml"], ["test", "rules", "alerts.test.yml"], dashboards] {
        Output::of(process::command("promtool").args(arguments).current_dir(&folder), b"").await.ok();
    }
}

async fn exporting_threads(stack: &Stack) -> usize {
    let threads = std::fs::read_dir(format!("/proc/{}/task", stack.pid("agent-core").await)).unwrap();
    let names = threads.filter_map(|thread| std::fs::read_to_string(thread.ok()?.path().join("comm")).ok());
    names.filter(|name| name.starts_with("OpenTelemetry") || name.starts_with("reqwest")).count()
}

#[tokio::test]
async fn a_reload_starts_and_stops_the_export_and_without_it_no_thread_runs() {
    let collector = Collector::start().await;
    let stack = prepare(None).await;
    stack.up().await;
    stack.ask("before").await;
    assert_eq!(exporting_threads(&stack).await, 0);

    stack.edit_config(json!({"telemetry": {"endpoint": collector.url}})).await;
    stack.ask("during").await;
    let reports = |all: &Received| all.value("llmagent_service_problems", &[("job", "llmagent-memory")]).is_some();
    collector.until("the export begins", |all| all.span("chat model").is_some() && reports(all)).await;
    assert!(exporting_threads(&stack).await > 0);

    stack.edit_config("telemetry: null").await;
    llmagent_tests::eventually("the threads end", async || exporting_threads(&stack).await == 0).await;
    stack.ask("after").await;
    stack.stop().await;
    assert_eq!(collector.received().spans.iter().filter(|span| span.name == "chat model").count(), 1);
}

#[tokio::test]
async fn the_standard_variable_works_and_a_stopping_stack_sends_what_it_holds() {
    let collector = Collector::start().await;
    let stack = Stack::prepare("").await;
    stack.set_env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url);
    stack.set_env("OTEL_BSP_SCHEDULE_DELAY", "3600000");
    stack.ask("Hello").await;
    collector.until("the turn arrives", |all| all.span("invoke_agent main").is_some()).await;
}

#[tokio::test]
async fn a_collector_that_hangs_or_is_gone_delays_no_answer() {
    let hanging = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let stack = prepare(Some(&format!("http://{}", hanging.local_addr().unwrap()))).await;
    stack.up().await;
    let chat = stack.telegram.user(OWNER);
    let export = hanging.accept().await.unwrap();
    assert!(chat.asks("one").await.ends_with("one"));

    drop((hanging, export));
    assert!(chat.asks("two").await.ends_with("two"));
    stack.logs("dropping metrics, because the collector cannot be reached").await;
    assert_eq!(stack.service("agent-core").await["restarts"], 0);
    stack.stop().await;
}
