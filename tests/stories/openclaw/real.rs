//! Folders that OpenClaw itself wrote, and configs that people published. Both are outside data.

use llmagent_tests::{Stack, outside_data};
use serde_json::json;

use super::*;

async fn moves_in(generation: &str, denied: &str, keys: &[(&str, &str)], owners: Value) {
    let Some(source) = outside_data(&format!("data/openclaw-homes/{generation}")) else { return };
    let stack = Stack::prepare(json!({})).await;
    fs::remove_dir_all(stack.root()).unwrap();
    let before = snapshot(&source);
    let (report, config) = import(&stack, &[source.to_str().unwrap()]).await;
    assert!(
        snapshot(&source) == before && !report.contains("FAKE") && !config.to_string().contains("FAKE"),
        "{report}"
    );
    assert_says(&report, &["whatsapp", "pending pairing requests (1)"]);
    assert_eq!(config["owners"], owners);
    for (agent, provider) in keys {
        assert!(stack.read(format!("agents/{agent}/agent/auth-profiles.json")).contains(provider));
    }
    let family = &config["agents"]["list"][2];
    let agents = &config["agents"];
    assert_eq!(agents["defaults"]["model"]["fallbacks"].as_array().unwrap().len(), 2);
    assert_eq!(config["models"]["providers"]["acme"]["models"][0]["cost"]["cacheWrite"], 3.75);
    assert_eq!(
        (&family["sandbox"], &family["tools"]["allow"]),
        (&json!({"mode": "all", "scope": "agent"}), &json!(["read"]))
    );
    assert_says(&family["tools"]["deny"].to_string(), &["exec", "write", "edit", denied]);
    assert_eq!(
        (&agents["list"][0]["heartbeat"]["every"], &agents["list"][1]["heartbeat"]),
        (&json!("2h"), &Value::Null)
    );
    for file in ["HEARTBEAT.md", "MEMORY.md", "memory/2026-12-24.md", "skills/shopping-list/list.txt"] {
        assert!(stack.read(format!("workspace/{file}")).len() > 20);
    }
    for (account, peer, agent) in [
        ("work", "direct:200200200", "coding"),
        ("default", "group:-1001234567890", "family"),
        ("default", "direct:1", "main"),
    ] {
        assert_eq!(
            stack.cli_json(&["agents", "route", "--channel", "telegram", "--account", account, "--peer", peer]).await["agent"],
            agent
        );
    }

    // Before anything starts, each address and program that the folder names gives way to one of this test's.
    let token =
        |name: &str| stack.read(".env").lines().find_map(|line| line.strip_prefix(name).map(String::from)).unwrap();
    let home_bot = stack.telegram.bot(&token("TELEGRAM_BOT_TOKEN="));
    let work_bot = stack.telegram.bot(&token("TELEGRAM_WORK_BOT_TOKEN="));
    let anna = home_bot.user(100100100);
    let colleague = work_bot.user(200200200);
    let stranger = home_bot.user(300300300);
    for (key, value) in [
        ("models.providers.acme.baseUrl", stack.model.url()),
        ("agents.defaults.model.fallbacks", "[]".into()),
        ("agents.list.main.heartbeat", "off".into()),
        ("channels.telegram.accounts.default.apiRoot", stack.telegram.url()),
        ("channels.telegram.accounts.work.apiRoot", stack.telegram.url()),
        ("mcp.servers.notes.enabled", "false".into()),
    ] {
        stack.cli(&["config", "set", key, &value]).await.ok();
    }
    stack.up().await;
    stack.model.will_say("Продолжаем.").will_say("Слушаю.");
    assert_eq!(anna.asks("На чём мы остановились?").await, "Продолжаем.");
    let request = stack.model.last_request();
    assert_eq!(
        (request.user_texts().len(), request.assistant_texts().last().is_some(), request.tool_results().len()),
        (4, true, 1)
    );
    assert_eq!(request.user_texts()[2].chars().count(), 2064);
    assert_eq!(colleague.asks("А дальше?").await, "Слушаю.");
    assert_eq!((stack.model.last_request().model(), stack.model.last_request().user_texts().len()), ("small-1", 2));
    assert!(stranger.asks("Привет").await.contains("pairing code"));

    let jobs = stack.cli_json(&["cron", "list"]).await;
    let mut jobs: Vec<_> =
        jobs.as_array().unwrap().iter().map(|job| (job["name"].as_str().unwrap(), job["enabled"] == true)).collect();
    jobs.sort();
    assert_eq!(jobs, [("check-builds", false), ("morning-brief", true), ("renew-passport", true)]);
}

#[tokio::test]
async fn a_real_folder_of_the_current_generation_moves_in() {
    moves_in("current", "mcp_notes_delete_note", &[("main", "anthropic"), ("coding", "openrouter")], json!(["me"]))
        .await;
}

#[tokio::test]
async fn a_real_folder_of_the_earlier_generation_moves_in() {
    moves_in("legacy", "mcp_*_delete_note", &[("main", "anthropic")], json!([])).await;
}

#[tokio::test]
async fn each_published_config_passes_the_check_or_says_what_to_add() {
    let Some(configs) = outside_data("data/corpus/configs") else { return };
    for (path, bytes) in snapshot(&configs) {
        let home = Home::new();
        put(&home, "openclaw.json", String::from_utf8(bytes).unwrap());
        let (report, config) = import(&home, &[]).await;
        assert!(!report.contains("FAKE") && !config.to_string().contains("FAKE"), "{}", path.display());
        let check = home.cli(&["config", "check"]).await;
        let lacks_only_a_model =
            check.stderr.lines().all(|line| line.contains("no model is set")) && report.contains("no model is set");
        assert!(check.code == Some(0) || lacks_only_a_model, "{}: {}", path.display(), check.stderr);
    }
}
