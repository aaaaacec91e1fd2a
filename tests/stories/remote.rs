//! A service on another host.

use bus::join::Join;
use llmagent_tests::{Home, OWNER, Stack, eventually, telegram::Upload};
use serde_json::json;

async fn stack_with_tls() -> Stack {
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let bus = json!({"listen": format!("127.0.0.1:{port}"), "tls": true, "remote": ["telegram"]});
    Stack::start(json!({"channels": {"telegram": {}}, "bus": bus})).await
}

#[tokio::test]
async fn telegram_runs_elsewhere_with_only_its_join_file_over_tls() {
    let stack = stack_with_tls().await;
    assert_eq!(stack.service("telegram").await["state"], "down", "it is not started here");
    // The running server takes a certificate for the new name.
    stack.edit_config("bus: {advertise: localhost}").await;
    let exported = stack.cli(&["provision", "--export", "telegram"]).await.ok();
    assert!(exported.contains("tls://localhost:") && !exported.contains("\"root\""), "{exported}");

    let abroad = Home::new();
    abroad.write("state/telegram/join.json", format!("\u{feff}{}", exported.replace('\n', "\r\n")));
    let _telegram = abroad.spawn("telegram");
    let chat = stack.telegram.user(OWNER);
    chat.sends_files("keep this", [Upload::document("note.txt", "from far away")]);
    chat.next_reply().await;
    assert!(stack.model.last_request().contains("note.txt"));
    stack.restart().await;
    assert!(chat.asks("still there?").await.ends_with("still there?"));
    eventually("status shows it", async || stack.service("telegram").await["ready"] == true).await;
}

#[tokio::test]
async fn a_join_file_trusts_only_its_own_installation_s_certificate() {
    let (stack, other) = tokio::join!(stack_with_tls(), stack_with_tls());
    let read = |stack: &Stack| Join::read(&stack.path("state/telegram/join.json")).unwrap();
    let probe = async |join: Join| {
        let file = stack.write("trial.json", serde_json::to_string(&join).unwrap());
        stack.cli(&["probe", "--bus", &file.to_string_lossy()]).await
    };
    probe(read(&stack)).await.ok();
    probe(Join { ca: read(&other).ca, ..read(&stack) }).await.fails(1);
}

#[tokio::test]
async fn a_bus_that_other_hosts_can_reach_is_always_encrypted() {
    let stack = Stack::prepare("{channels: {telegram: {}}, bus: {listen: '0.0.0.0:4333', remote: [telegram]}}").await;
    assert_eq!(stack.cli_json(&["provision"]).await["tls"], true);
    assert!(stack.cli(&["provision", "--export", "telegram"]).await.fails(1).contains("bus.advertise"));
    assert!(stack.cli(&["provision", "--export", "memory"]).await.fails(1).contains("bus.remote"));
}

#[tokio::test]
async fn up_moves_the_bus_by_itself_when_the_config_says_so() {
    let stack = Stack::start("channels: {telegram: {}}").await;
    let url = || Join::read(&stack.path("state/cli/join.json")).unwrap().url;
    assert!(url().starts_with("nats://"));
    stack.cli(&["config", "set", "bus.tls", "true"]).await.ok();
    stack.logs("the bus has moved").await;
    assert!(stack.telegram.user(OWNER).asks("still there?").await.ends_with("still there?"));
    assert!(url().starts_with("tls://"));
}
