//! Turning the console on.

use llmagent_tests::{Home, Stack, eventually};
use serde_json::json;

use super::{Console, TOKEN, free_place, status};

#[tokio::test]
async fn dashboard_offers_to_turn_it_on_and_init_does_so_too_with_the_token_in_the_env_file() {
    let stack = Stack::prepare("").await;
    assert!(stack.cli(&["dashboard"]).await.fails(1).contains("--yes"));
    let turned_on = stack.cli_with_input(&["dashboard"], "y\n").await;
    assert!(turned_on.ok().contains("http://127.0.0.1:8787/signin?code=") && turned_on.stderr.contains("llmagent up"));
    let home = Home::new();
    home.cli(&["init", "--yes", "--no-check", "--console", "--model", "ollama/qwen3"]).await.ok();
    for home in [&*stack, &home] {
        assert!(home.read("config.yaml").contains("${WEB_TOKEN}") && home.read(".env").contains("WEB_TOKEN="));
    }
}

#[tokio::test]
async fn it_has_no_process_until_it_is_configured_and_follows_its_port_once_that_is_free() {
    let (stack, place) = (Stack::start("").await, free_place());
    assert!(!stack.processes().iter().any(|(_, line)| line.contains("llmagent-web")));
    stack.edit_config(json!({"web": {"listen": place, "token": TOKEN}})).await;
    let console = Console::of(stack, &place);
    assert_eq!(status(console.http.get(console.link().await)).await, 303);

    let next = free_place();
    let taken = std::net::TcpListener::bind(&next).unwrap();
    console.edit_config(json!({"web": {"listen": next}})).await;
    console.logs("change web.listen").await;
    drop(taken);
    eventually("it has moved", async || console.http.get(format!("http://{next}/healthz")).send().await.is_ok()).await;
}

#[tokio::test]
async fn a_missing_short_or_shared_token_is_a_config_error_that_does_not_show_it() {
    for (web, words) in [
        (json!({"listen": "127.0.0.1:8787"}), "needs a `token`"),
        (json!({"token": "${UNSET_WEB_TOKEN}"}), "UNSET_WEB_TOKEN"),
        (json!({"token": "hunter2"}), "at least 16 characters"),
        (json!({"token": TOKEN, "hooks": {"ci": {"prompt": "Look."}}}), "web.hooks.ci"),
        (json!({"token": TOKEN, "hooks": {"ci": {"token": TOKEN}}}), "use another token"),
        (json!({"token": TOKEN, "url": "https://example.org/agent"}), "leave out the path"),
    ] {
        let checked = Stack::prepare(json!({"web": web})).await.cli(&["config", "check"]).await;
        let said = checked.fails(1) + &checked.stdout;
        assert!(said.contains(words) && !said.contains("hunter2") && !said.contains(TOKEN), "{said}");
    }
}
