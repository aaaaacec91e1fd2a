//! Setting up and looking after an installation: `init`, `config`, `agents` and `doctor`.

mod faults;

use std::{convert::Infallible, fs, os::unix::fs::PermissionsExt};

use axum::{
    Json, Router,
    body::{Body, Bytes},
    routing::{get, post},
};
use llmagent_tests::{Home, OWNER, Stack, eventually, model::FakeModel, telegram};
use serde_json::{Value, json};

const MODEL: &str = "agents: {defaults: {model: ollama/tiny}}\n";

fn home_with(config: &str) -> Home {
    let home = Home::new();
    home.write("config.yaml", config);
    home
}

/// Each finding as `level check: message`.
async fn findings(home: &Home, flags: &[&str]) -> String {
    let output = home.cli(&[&["doctor", "--json"], flags].concat()).await;
    let report: Value = serde_json::from_str(&output.stdout).unwrap();
    assert_eq!(output.code, Some(i32::from(report["ok"] != true)));
    let line = |finding: &Value| {
        let [level, check, message] = ["level", "check", "message"].map(|field| finding[field].as_str().unwrap());
        assert!(level == "ok" || finding["remedy"].as_str().is_some_and(|remedy| !remedy.is_empty()), "{finding}");
        format!("{level} {check}: {message}\n")
    };
    report["findings"].as_array().unwrap().iter().map(line).collect()
}

#[track_caller]
fn assert_found(findings: &str, expected: &[(&str, &str)]) {
    for (start, words) in expected {
        assert!(
            findings.lines().any(|line| line.starts_with(start) && line.contains(words)),
            "no {start} … {words} in\n{findings}"
        );
    }
}

#[tokio::test]
async fn init_asks_checks_and_writes_a_home_that_answers() {
    let home = Home::new();
    let model = FakeModel::start().await;
    let telegram = telegram::FakeTelegram::start().await;
    model.require_key("typed-key").will_say("OK").will_say("Здравствуйте!");
    telegram.user(OWNER);
    let answers = format!(
        "de\nru\n\nlocal/model\nlocalhost\n{}\ntyped-key\n{}\nme\n{OWNER}\n\n\nМосква\nEurope/Moscow\nduckduckgo\n",
        model.url(),
        telegram::TOKEN
    );
    let output = home.cli_with_input(&["init", "--telegram-api-root", &telegram.url()], answers).await;
    assert!(
        output.ok().contains("llmagent up") && output.stderr.contains("channels: telegram/default"),
        "{}",
        output.stderr
    );

    let config = home.read("config.yaml");
    assert!(
        !config.contains("typed-key") && !config.contains(telegram::TOKEN) && config.contains("language: ru"),
        "{config}"
    );
    assert_eq!(home.path(".env").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(home.ask("Привет").await, "Здравствуйте!");
    assert!(!findings(&home, &[]).await.contains("warning"));
    assert!(home.cli(&["init", "--yes", "--model", "ollama/x"]).await.fails(1).contains("--force"));
}

#[tokio::test]
async fn init_sets_up_discord_slack_and_whatsapp_and_probes_them() {
    use llmagent_tests::{discord, slack};
    let (home, model) = (Home::new(), FakeModel::start().await);
    let (in_discord, in_slack) = (discord::FakeDiscord::start().await, slack::FakeSlack::start().await);
    let app_token = slack::app_token(slack::TOKEN);
    let answers = format!(
        "en\nlocal/model\n\n\n\n\n\n\n\nirc\nDiscord, slack whatsapp\n{}\n4004\n{}\n{app_token}\nwalter\nu5005\n8 900 123-45-67\n+7 900 123-45-67\n",
        discord::TOKEN,
        slack::TOKEN
    );
    let flags = [
        "init",
        "--base-url",
        &model.url(),
        "--discord-api-root",
        &in_discord.url(),
        "--slack-api-root",
        &in_slack.url(),
    ];
    let output = home.cli_with_input(&flags, answers).await;
    assert!(output.ok().contains("channels login whatsapp"), "{output:?}");
    assert!(
        ["discord/default message content: on", "slack/default owner U5005"]
            .iter()
            .all(|it| output.stderr.contains(it)),
        "{output:?}"
    );
    let config = home.read("config.yaml");
    assert!(["discord:4004", "slack:U5005", "whatsapp:+79001234567"].iter().all(|it| config.contains(it)), "{config}");
    assert!(!config.contains("secret"), "{config}");
}

#[tokio::test]
async fn init_writes_nothing_when_the_model_refuses_the_key() {
    let home = Home::new();
    let model = FakeModel::start().await;
    model.require_key("right");
    let flags = ["init", "--yes", "--model", "model", "--base-url", &model.url(), "--api-key", "wrong-key"];
    let said = home.cli(&flags).await.fails(1);
    assert!(said.contains("check the provider's key") && !said.contains("wrong-key"), "{said}");
    assert!(!home.path("config.yaml").exists() && !home.path(".env").exists());
    home.cli(&["init", "--yes"]).await.fails(2);
    assert!(
        home.cli(&["init", "--yes", "--model", "ollama/x", "--timezone", "Moon"]).await.fails(2).contains("timezone")
    );
}

#[tokio::test]
async fn a_households_whole_config_loads_with_no_warning() {
    let home = home_with(include_str!("../fixtures/household.yaml"));
    let names = ["LOCAL_KEY", "TELEGRAM_BOT_TOKEN", "FAMILY_BOT_TOKEN", "VK_TOKEN", "BRAVE_API_KEY", "IMAP_PASSWORD"];
    home.write(".env", names.map(|name| format!("{name}=value-of-{name}\n")).concat());
    assert_eq!(home.cli_json(&["config", "check"]).await, json!({"ok": true, "errors": [], "warnings": []}));
    let route = home.cli_json(&["agents", "route", "--channel", "telegram", "--account", "family"]).await;
    assert_eq!((&route["agent"], &route["rule"]), (&json!("family"), &json!("account")));
}

#[tokio::test]
async fn agents_are_added_bound_and_unbound_with_the_comments_intact() {
    let original = "# Mine.\nagents:\n  defaults:\n    model: ollama/tiny # cheap\nchannels:\n  telegram:\n    botToken: ${BOT} # from .env\n";
    let home = home_with(original);
    home.write(".env", "BOT=1:abc\n");
    home.cli(&["agents", "add", "Family"]).await.ok();
    assert!(home.path("workspace-family/SOUL.md").exists());
    assert!(home.cli(&["agents", "add", "family"]).await.fails(1).contains("already"));
    home.cli(&["agents", "add", "../up"]).await.fails(2);
    let group = ["--channel", "telegram", "--peer", "group:-100"];
    for _ in 0..2 {
        home.cli(&[&["agents", "bind", "--agent", "family"][..], &group].concat()).await.ok();
    }
    assert!(home.cli(&[&["agents", "bind"][..], &group].concat()).await.fails(1).contains("bound to family"));
    assert_eq!(home.cli_json(&["agents", "list"]).await[1]["bindings"], json!(["telegram group:-100"]));
    let route = async |peer| home.cli_json(&["agents", "route", "--channel", "telegram", "--peer", peer]).await;
    assert_eq!(route("group:-100:topic:7").await["rule"], "parent peer");
    assert_eq!(route("direct:5").await, json!({"agent": "main", "rule": "default"}));

    home.cli(&[&["agents", "unbind"][..], &group].concat()).await.ok();
    assert_eq!(home.cli_json(&["agents", "bindings"]).await, json!([]));
    let edited = home.read("config.yaml");
    assert!(original.lines().all(|line| edited.contains(line)), "{edited}");
}

#[tokio::test]
async fn config_set_applies_to_the_running_agent_and_a_bad_save_does_not() {
    let stack = Stack::start(json!({"memory": {"enabled": false}, "scheduler": {"enabled": false}})).await;
    let core = stack.pid("agent-core").await;
    stack.model.will_say("one").will_say("two");
    stack.cli(&["config", "set", "tools.deny", "[exec]"]).await.ok();
    stack.ask("first").await;
    assert!(!stack.model.last_request().has_tool("exec"));
    assert_eq!(stack.cli(&["config", "get", "models.providers.fake.apiKey"]).await.ok(), "[secret]");

    stack.write("config.yaml", stack.read("config.yaml") + "langauge: ru\n");
    assert!(stack.cli(&["config", "check"]).await.fails(1).contains("did you mean `language`?"));
    eventually("the status names the bad key", async || stack.status().await.to_string().contains("langauge")).await;
    assert_eq!(stack.ask("second").await, "two");
    assert_eq!(stack.pid("agent-core").await, core);
}

#[tokio::test]
async fn doctor_names_each_slip_in_a_valid_config() {
    let home = home_with(
        r#"
agents:
  defaults: {model: "ollama/big:cloud", quota: {dailyCost: 1}}
  list:
    - {id: main}
    - {id: twin, workspace: workspace, agentDir: agents/main/agent, sandbox: "off"}
    - {id: mute, model: deepseek/chat}
bindings:
  - {agentId: twin, match: {channel: telegram, accountId: ghost}}
  - {agentId: twin, match: {channel: whatsapp}}
  - {agentId: twin, match: {channel: telegram, accountId: wide, peer: {kind: group, id: -5}}}
  - {agentId: main, match: {channel: telegram, accountId: wide, peer: {kind: group, id: -5}}}
owners: []
channels:
  telegram:
    accounts:
      wide: {botToken: "1:literal", dmPolicy: open, allowFrom: ["@ann"]}
      shut: {botToken: "2:literal", dmPolicy: allowlist}
      unset: {botToken: "${NO_SUCH_TOKEN}"}
tools: {exec: {allow: [no-such-tool]}}
mcp: {servers: {gone: {command: no-such-server}}}
"#,
    );
    home.write(
        "skills/lister/SKILL.md",
        "---\nname: lister\ndescription: Lists.\nmetadata: {openclaw: {requires: {bins: [ls]}}}\n---\n```sh\nls | no-such-filter\n```\n",
    );
    let found = findings(&home, &[]).await;
    assert!(!found.contains("1:literal"));
    assert_found(
        &found,
        &[
            ("warning secrets", "line 17: channels.telegram.accounts.wide.botToken"),
            ("warning admission", "telegram/wide is open"),
            ("warning config", "`@ann`"),
            ("warning admission", "telegram/shut has an empty allowlist"),
            ("warning owner", "no owner"),
            ("warning agents", "main and twin share a workspace"),
            ("error agents", "share an agentDir"),
            ("error models", "mute cannot answer"),
            ("warning bindings", "no such account"),
            ("warning bindings", "no channel whatsapp"),
            ("warning bindings", "not admitted"),
            ("warning bindings", "bindings.2 comes first"),
            ("warning variables", "NO_SUCH_TOKEN"),
            ("warning prices", "ollama/big:cloud"),
            ("warning programs", "no-such-tool"),
            ("error programs", "no-such-server"),
            ("warning sandbox", "off for twin"),
            ("warning skills", "lister runs no-such-filter"),
        ],
    );
}

#[tokio::test]
async fn doctor_fix_moves_secrets_and_tightens_permissions() {
    let home = home_with(&format!(
        "{MODEL}owners: [\"telegram:1\"]\nchannels:\n  telegram: {{botToken: \"1:pa$s\"}} # mine\n"
    ));
    fs::set_permissions(home.write(".env", "TELEGRAM_BOT_TOKEN=another"), fs::Permissions::from_mode(0o644)).unwrap();
    assert_found(
        &findings(&home, &["--fix"]).await,
        &[("fixed permissions", ".env"), ("fixed secrets", "botToken"), ("fixed folders", "workspace")],
    );
    assert!(home.read("config.yaml").ends_with("{botToken: \"${TELEGRAM_BOT_TOKEN_2}\"} # mine\n"));
    assert_eq!(home.read(".env"), "TELEGRAM_BOT_TOKEN=another\nTELEGRAM_BOT_TOKEN_2='1:pa$s'\n");
    let left = findings(&home, &[]).await;
    assert!(!left.contains("warning"), "{left}");
}

#[tokio::test]
async fn doctor_finds_a_damaged_database_even_with_a_broken_config() {
    let stack = Stack::start(json!({"memory": {"enabled": false}, "scheduler": {"enabled": false}})).await;
    assert_found(&findings(&stack, &[]).await, &[("ok databases", "state/agent-core/")]);
    stack.stop().await;
    let mut files = fs::read_dir(stack.path("state/agent-core")).unwrap().map(|entry| entry.unwrap().path());
    let database = files.find(|path| path.extension().is_some_and(|kind| kind == "sqlite")).unwrap();
    let mut bytes = fs::read(&database).unwrap();
    bytes.resize(8192, 0);
    bytes[100..].fill(0xAA);
    fs::write(&database, bytes).unwrap();
    fs::remove_file(database.with_extension("sqlite-wal")).ok();
    stack.write("config.yaml", "agnets: {}");
    assert_found(&findings(&stack, &[]).await, &[("error databases", "damaged"), ("error config", "line 1: agnets")]);
}

#[tokio::test]
async fn doctor_probe_tries_models_channels_servers_and_the_vault() {
    let stack = Stack::prepare(json!({
        "channels": {"telegram": {"accounts": {"revoked": {"botToken": "999:not-a-known-token"}}}},
        "mcp": {"servers": {"quits": {"command": "false"}}},
        "keepassxc": {"socket": "no-such-socket"},
    }))
    .await;
    stack.telegram.user(OWNER);
    stack.model.will_say("OK");
    assert_found(
        &findings(&stack, &["--probe"]).await,
        &[
            ("ok models", "fake/model answers"),
            ("ok channels", "telegram/default"),
            ("error channels", "telegram/revoked"),
            ("error mcp", "quits is down"),
            ("error vault", "KeePassXC"),
        ],
    );
}

#[tokio::test]
async fn doctor_probe_warns_when_ollama_has_loaded_a_model_with_a_smaller_window() {
    let loaded = |name, window| Json(json!({"models": [{"name": name, "model": name, "context_length": window}]}));
    let endless = || Body::from_stream(futures::stream::repeat(Ok::<_, Infallible>(Bytes::from(vec![b' '; 1 << 16]))));
    let warning = "Ollama runs tiny with a window of 4096 tokens, not 32768";
    for (list, expected) in [
        (get(async move || loaded("tiny:latest", 4096)), ("warning models", warning)),
        (get(async move || loaded("tiny", 4096)), ("warning models", warning)),
        (get(async move || loaded("tiny:latest", 32768)), ("ok models", "ollama/tiny answers")),
        (get(async move || loaded("other:latest", 4096)), ("ok models", "ollama/tiny answers")),
        (get(async move || endless()), ("ok models", "ollama/tiny answers")),
    ] {
        let reply = json!({"choices": [{"message": {"role": "assistant", "content": "OK"}, "finish_reason": "stop"}]});
        let routes = Router::new().route("/api/ps", list).route("/v1/chat/completions", post(Json(reply)));
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        tokio::spawn(async { axum::serve(listener, routes).await });
        let ollama = json!({"baseUrl": url, "models": [{"id": "tiny", "contextWindow": 32768}]});
        let home = home_with(&format!("{MODEL}models: {}", json!({"providers": {"ollama": ollama}})));
        home.cap_memory(256 << 20);
        assert_found(&findings(&home, &["--probe"]).await, &[expected]);
    }
}

#[tokio::test]
async fn an_agent_is_deleted_with_its_bindings_and_only_on_a_yes() {
    let home = Home::new();
    home.write("config.yaml", "agents: {defaults: {model: ollama/x}}\n");
    home.cli(&["agents", "add", "coder"]).await.ok();
    home.cli(&["agents", "bind", "--agent", "coder", "--channel", "cli"]).await.ok();
    assert!(home.cli(&["agents", "delete", "main", "--yes"]).await.fails(1).contains("default agent"));
    assert!(home.cli(&["agents", "delete", "coder"]).await.fails(1).contains("--yes"));
    home.cli_with_input(&["agents", "delete", "coder"], "y\n").await.ok();
    assert!(!home.read("config.yaml").contains("coder") && home.path("workspace-coder").is_dir());
}

#[tokio::test]
async fn config_check_names_a_foreign_comment_and_an_entry_that_admits_nobody() {
    let home = Home::new();
    home.write("config.yaml", "{\n  agents: {defaults: {model: 'ollama/x'}}, // mine\n  timezone: UTC\n}\n");
    assert!(home.cli(&["config", "check"]).await.fails(1).contains("YAML has no `//`"));
    let channel = "telegram: {botToken: '1:a', allowFrom: [1, '@anna', bob], groups: {'-5': {allowFrom: ['vk:2']}}}";
    home.write(
        "config.yaml",
        format!("agents: {{defaults: {{model: ollama/x}}}}\naddressbook: {{bob: ['vk:3']}}\nchannels: {{{channel}}}\n"),
    );
    let said = home.cli(&["config", "check"]).await.stderr;
    assert_eq!(said.matches("matches no sender").count(), 3, "{said}");
}
