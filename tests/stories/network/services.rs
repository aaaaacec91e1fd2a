use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use llmagent_tests::{OWNER, Signal, collector::Collector, dovecot::Dovecot, merge, search};

use super::*;
use crate::mcp;

#[tokio::test]
async fn models_messengers_search_and_the_ping_go_through_a_real_socks_proxy_and_never_round_it() {
    let (stack, authority) = prepare(json!({"channels": {"telegram": {}}})).await;
    let Some(socks) = Socks::prepare(&stack).await else { return };
    let proxy = socks.start(&stack).await;
    let pinged = Arc::new(AtomicBool::new(false));
    let flag = pinged.clone();
    let monitor = serve(Router::new().route("/", get(async move || flag.store(true, Relaxed)))).await;
    let page = authority.front("page.test", &site().await).await;
    let searcher = authority.front("search.test", &serve(search::router()).await).await;
    stack.model.set_embedder(|_| Some(vec![1.0, 0.0]));
    stack
        .edit_config(json!({
            "network": {"proxy": socks.url(), "caFile": "ca.crt", "allowPrivate": ["page.test"]},
            "models": {"providers": {"fake": {"baseUrl": authority.front("model.test", &stack.model.url()).await}}},
            "memory": {"embeddings": {"model": "fake/vectors"}},
            "channels": {"telegram": {"apiRoot": authority.front("telegram.test", &stack.telegram.url()).await}},
            "tools": {"web": {"search": {"apiKey": search::KEY, "baseUrl": searcher}}},
            "monitor": {"pingUrl": authority.front("ping.test", &monitor).await, "every": "1s"},
        }))
        .await;
    stack.up().await;
    let chat = stack.telegram.user(OWNER);
    has(&chat.asks("Hello").await, "Hello");
    has(&result_of(&stack, "web_search", json!({"query": "tea"})).await, "1. tea");
    has(&fetch(&stack, &page).await, "Borscht");
    stack.cli(&["memory", "add", "Keys are next door"]).await.ok();
    eventually("the note is embedded", async || stack.model.embedded().concat().contains("next door")).await;
    eventually("the ping arrives", async || pinged.load(Relaxed)).await;
    let shown = format!("socks5h://127.0.0.1:{}", port_of(&socks.url()));
    for (command, says) in [
        (&["doctor", "--probe"][..], format!("the proxy {shown} takes connections")),
        (&["can"], format!("through the proxy {shown}")),
        (&["config", "get", "network"], "[secret]".into()),
    ] {
        let output = stack.cli(command).await.ok();
        has(&output, &says);
        has_no_password(&output);
    }

    proxy.end(Signal::KILL).await;
    eventually("the proxy is down", async || !socks.listens().await).await;
    let complains = async || stack.service("telegram").await["problems"].to_string().contains("cannot connect");
    eventually("Telegram complains", complains).await;
    let report = stack.cli(&["doctor", "--probe"]).await.stdout;
    has(&report, &format!("the proxy {shown} cannot be reached"));
    has(&report, "fake/model does not answer");
    has_no_password(&report);

    let other = HttpProxy::start().await;
    stack.edit_config(json!({"network": {"proxy": other.secure_url(&authority).await}})).await;
    has(&chat.asks("Again").await, "Again");
    has_no_password(&stack.log());
}

#[tokio::test]
async fn an_own_proxy_wins_loopback_is_direct_and_the_environment_fills_in() {
    let (stack, authority) = prepare(json!({"channels": {"telegram": {}}})).await;
    let (shared, own, inherited) = (HttpProxy::start().await, HttpProxy::start().await, HttpProxy::start().await);
    stack.set_env("HTTPS_PROXY", inherited.url());
    let provider = json!({"baseUrl": authority.front("model.test", &stack.model.url()).await, "proxy": own.url()});
    let network = json!({"proxy": shared.url(), "caFile": "ca.crt"});
    stack.edit_config(json!({"network": network, "models": {"providers": {"fake": provider}}})).await;
    stack.up().await;
    let carried = async || {
        has(&stack.telegram.user(OWNER).asks("Hello").await, "Hello");
        [&own, &shared, &inherited].map(|proxy| !proxy.asked().is_empty())
    };
    assert_eq!(carried().await, [true, false, false]);
    stack.edit_config("models: {providers: {fake: {proxy: null}}}").await;
    assert_eq!(carried().await, [true, true, false]);
    stack.edit_config("network: {proxy: null}").await;
    assert_eq!(carried().await, [true, true, true]);
    assert!(shared.asked().iter().all(|asked| asked.contains("model.test")));
}

#[tokio::test]
async fn mail_goes_through_either_kind_of_proxy_and_its_own_ca_file_stays_the_only_one() {
    let Some(dovecot) = Dovecot::start().await else { return };
    let (stack, authority) = prepare(json!({})).await;
    let Some(socks) = Socks::prepare(&stack).await else { return };
    let (_proxy, http) = (socks.start(&stack).await, HttpProxy::start().await);
    let mut config = dovecot.config();
    let network = json!({"proxy": socks.url(), "caFile": config["caFile"]});
    merge(&mut config, json!({"host": "mail.test", "caFile": null, "starttls": true, "port": dovecot.starttls_port}));
    stack.edit_config(json!({"network": network, "plugins": {"mail": {"config": config}}})).await;
    stack.up().await;
    let checked = async || stack.service("mail").await["lastWork"]["what"] == "checked the mailbox";
    eventually("the mailbox is checked", checked).await;

    stack.edit_config(json!({"network": {"proxy": http.url()}})).await;
    eventually("it moves to the new proxy", async || !http.asked().is_empty()).await;
    has(&stack.cli(&["doctor", "--probe"]).await.stdout, "mail logs in");

    let other = stack.write("other.pem", authority.pem());
    stack.edit_config(json!({"plugins": {"mail": {"config": {"caFile": other}}}})).await;
    let refuses = async || stack.service("mail").await["problems"].to_string().contains("TLS with mail.test");
    eventually("the certificate is refused", refuses).await;
}

#[tokio::test]
async fn an_mcp_server_and_its_login_go_through_the_proxy() {
    let (stack, authority) = prepare(json!({})).await;
    let proxy = HttpProxy::start().await;
    let (demo, _server) = mcp::test_server(&stack, "streamable-http", &["--oauth", "--origin=https://mcp.test"]).await;
    let front = authority.front("mcp.test", demo["url"].as_str().unwrap()).await;
    proxy.serve_at_443(&front);
    let trusted = stack.write("ca.pem", authority.pem());
    let by_hand = format!("cacert = {}\nconnect-to = mcp.test:443:127.0.0.1:{}\n", trusted.display(), port_of(&front));
    std::fs::write(stack.user_folder().join(".curlrc"), by_hand).unwrap();
    let servers = json!({"demo": {"url": "https://mcp.test/mcp"}});
    stack.edit_config(json!({"network": {"proxy": proxy.url()}, "mcp": {"servers": servers}})).await;
    let _service = up_with(&stack, "mcp").await;
    mcp::reaches(&stack, "demo", "down").await;

    stack.edit_config(json!({"network": {"caFile": trusted}})).await;
    mcp::reaches(&stack, "demo", "needsLogin").await;
    mcp::log_in(&stack, false).await;
    mcp::reaches(&stack, "demo", "ready").await;
    mcp::adds(&stack).await;
}

#[tokio::test]
async fn telemetry_trusts_a_replaced_ca_file_with_no_restart() {
    let (stack, _) = prepare(json!({})).await;
    let (collector, authority) = (Collector::start().await, Authority::new("The collector's CA"));
    let endpoint = authority.front("127.0.0.1", &collector.url).await;
    stack.edit_config(json!({"network": {"caFile": "ca.crt"}, "telemetry": {"endpoint": endpoint}})).await;
    stack.up().await;
    stack.ask("Hello").await;
    stack.logs("the collector cannot be reached").await;
    stack.write("ca.crt", authority.pem());
    let arrives = async || !stack.ask("Hello").await.is_empty() && !collector.received().spans.is_empty();
    eventually("spans arrive", arrives).await;
    has(&stack.cli(&["doctor", "--probe"]).await.stdout, "the collector takes traces");
}
