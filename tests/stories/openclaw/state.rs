//! Workspaces, keys, jobs, senders and conversations, from both generations of OpenClaw's storage.

use llmagent_tests::{Signal, Stack, eventually, telegram::TOKEN};
use serde_json::json;
use sqlx::{
    Connection, SqliteConnection,
    sqlite::{SqliteConnectOptions, SqliteJournalMode},
};

use super::*;

const VERA: i64 = 4004;

/// A stack with its fakes and no home yet, and an OpenClaw config that points at those fakes.
async fn switcher() -> Stack {
    let stack = Stack::prepare(json!({})).await;
    fs::remove_dir_all(stack.root()).unwrap();
    put(
        &stack,
        "openclaw.json",
        json!({
            "models": {"providers": {"lab": {"baseUrl": stack.model.url(), "models": [{"id": "model"}]}}},
            "agents": {"defaults": {"model": "lab/model", "workspace": "/srv/old/.openclaw/desk", "userTimezone": "Asia/Tokyo"}},
            "channels": {"telegram": {"botToken": TOKEN, "apiRoot": stack.telegram.url()}},
            "commands": {"ownerAllowFrom": [format!("telegram:{VERA}")]},
        }),
    );
    put(&stack, "desk/SOUL.md", "Ты говоришь стихами.");
    stack
}

/// A line of events, each the child of the one before.
fn chain(bodies: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let link = |(index, mut event): (usize, Value)| {
        event["id"] = index.to_string().into();
        event["timestamp"] = "2026-05-01T10:00:00Z".into();
        event
            .as_object_mut()
            .unwrap()
            .entry("parentId")
            .or_insert(json!(index.checked_sub(1).map(|parent| parent.to_string())));
        event
    };
    bodies.into_iter().enumerate().map(link).collect()
}

fn said(role: &str, text: &str) -> Value {
    json!({"type": "message", "message": {"role": role, "content": [{"type": "text", "text": text}]}})
}

fn put_session(home: &Home, events: &[Value], tail: &str) {
    let entry = json!({"sessionId": "s1", "lastChannel": "telegram", "lastTo": format!("telegram:{VERA}")});
    put(home, "agents/main/sessions/sessions.json", json!({"agent:main:main": entry, "agent:main:cron:1": {}}));
    put(
        home,
        "agents/main/sessions/s1.jsonl",
        events.iter().map(|event| format!("{event}\r\n")).collect::<String>() + tail,
    );
    put(home, "credentials/telegram-default-allowFrom.json", json!({"allowFrom": [VERA.to_string()]}));
}

fn key(secret: &str) -> Value {
    json!({"profiles": {"lab:a": {"type": "api_key", "provider": "lab", "key": secret}, "openai:b": {"type": "oauth", "provider": "openai"}}})
}

#[tokio::test]
async fn the_next_message_continues_a_conversation_kept_in_files() {
    let stack = switcher().await;
    let mut retried = said("assistant", "Запомнил: Мурка.");
    retried["parentId"] = "4".into();
    let call = json!({"type": "toolCall", "id": "c1", "name": "read", "arguments": {"path": "a"}});
    let events = chain([
        said("user", "Давний разговор"),
        said("assistant", "Давний ответ"),
        json!({"type": "reset"}),
        json!({"type": "model_change"}),
        said("user", "Sender (untrusted metadata):\n```json\n{}\n```\n\nКошку зовут Мурка"),
        said("assistant", "Отменённая ветка"),
        retried,
        said("user", "Открой файл"),
        json!({"type": "message", "message": {"role": "assistant", "content": [call]}}),
    ]);
    put_session(&stack, &events, "{\"type\": \"mess");
    put(&stack, "agents/main/agent/auth-profiles.json", key("own-key"));
    let job = |name: &str, schedule: Value, payload: Value| json!({"id": name, "name": name, "schedule": schedule, "payload": payload});
    let turn = json!({"kind": "agentTurn", "message": "Read /srv/old/.openclaw/desk/todo.md", "toolsAllow": ["read", "canvas"]});
    put(
        &stack,
        "cron/jobs.json",
        json!({"jobs": [
            job("visa", json!({"kind": "at", "at": "2099-03-01T10:00"}), json!({"kind": "systemEvent", "text": "Виза"})),
            job("todo", json!({"kind": "cron", "expr": "0 0 9 1 1 *", "tz": "Europe/Paris"}), turn.clone()),
            job("odd", json!({"kind": "cron", "expr": "every day"}), turn),
        ]}),
    );
    let before = snapshot(&folder(&stack));
    let (report, _) = import(&stack, &[]).await;
    assert_eq!(snapshot(&folder(&stack)), before);
    assert_says(
        &report,
        &["1 of its events", "kept as the session openclaw-1", "key openai:b", "job odd: its cron expression"],
    );
    let todo = &yaml(&stack, "jobs.yaml")["jobs"][1];
    assert_eq!((&todo["cron"], &todo["tools"]), (&json!("0 9 1 1 *"), &json!(["read"])));
    assert_eq!(todo["message"], format!("Read {}/todo.md", stack.workspace().display()));

    stack.model.require_key("own-key").will_say("Мурка!");
    let vera = stack.telegram.user(VERA);
    stack.up().await;
    assert_eq!(vera.asks("Как зовут кошку?").await, "Мурка!");
    let request = stack.model.last_request();
    assert_eq!(request.user_texts()[0], "Кошку зовут Мурка");
    assert_eq!(request.assistant_texts()[0], "Запомнил: Мурка.");
    assert!(request.system().contains("стихами") && !request.contains("Отменённая"));
    let jobs = stack.cli_json(&["cron", "list"]).await;
    let visa = jobs.as_array().unwrap().iter().find(|job| job["name"] == "visa").unwrap();
    assert_eq!(
        chrono::DateTime::parse_from_rfc3339(visa["nextRun"].as_str().unwrap()).unwrap().to_utc().to_rfc3339(),
        "2099-03-01T10:00:00+00:00"
    );
}

async fn database(home: &Home, path: &str, schema: &'static str) -> SqliteConnection {
    let options = SqliteConnectOptions::new().filename(put(home, path, "")).journal_mode(SqliteJournalMode::Wal);
    let mut connection = SqliteConnection::connect_with(&options).await.unwrap();
    sqlx::raw_sql(schema).execute(&mut connection).await.unwrap();
    connection
}

#[tokio::test]
async fn a_long_compacted_conversation_comes_out_of_databases_that_are_still_open() {
    let stack = switcher().await;
    let mut shared = database(&stack, "state/openclaw.sqlite", r#"
        CREATE TABLE channel_pairing_allow_entries (channel_key, account_id, entry, sort_order);
        INSERT INTO channel_pairing_allow_entries VALUES ('telegram', 'default', '4004', 0), ('telegram', 'other', '5005', 0);
        CREATE TABLE cron_jobs (job_json, sort_order);
        INSERT INTO cron_jobs VALUES ('{"id": "h", "name": "beat", "declarationKey": "heartbeat:main", "payload": {"kind": "heartbeat"}}', 0);
        CREATE TABLE cron_job_scratch (job_id, content);
        INSERT INTO cron_job_scratch VALUES ('h', '- Полить фикус');
        CREATE TABLE config_machine_state (state_key, value_json);"#).await;
    sqlx::query("INSERT INTO config_machine_state VALUES ('authProfiles.store', ?)")
        .bind(key("shared-key").to_string())
        .execute(&mut shared)
        .await
        .unwrap();
    let mut own = database(
        &stack,
        "agents/main/agent/openclaw-agent.sqlite",
        "
        CREATE TABLE session_nodes (session_key, current_session_id, entry_json);
        INSERT INTO session_nodes VALUES ('agent:main:telegram:direct:4004', 's', '{}');
        CREATE TABLE transcript_events (session_id, seq, event_json, event_zstd);
        BEGIN;",
    )
    .await;
    let talk = (0..600).map(|n| said(["user", "assistant"][n % 2], &format!("Реплика №{n}.")));
    let summary = json!({"type": "compaction", "summary": "Обсуждали поход.", "firstKeptEntryId": "598"});
    for (seq, event) in chain(talk.chain([summary])).iter().enumerate() {
        let packed = (seq % 2 == 0).then(|| zstd::encode_all(event.to_string().as_bytes(), 1).unwrap());
        let row = sqlx::query("INSERT INTO transcript_events VALUES ('s', ?, ?, ?)").bind(seq as i64);
        row.bind(packed.is_none().then(|| event.to_string())).bind(packed).execute(&mut own).await.unwrap();
    }
    sqlx::raw_sql("COMMIT").execute(&mut own).await.unwrap();

    let before = snapshot(&folder(&stack));
    let (report, config) = import(&stack, &[]).await;
    assert!(
        snapshot(&folder(&stack)) == before && report.contains("601 entries") && !report.contains("5005"),
        "{report}"
    );
    assert_eq!(
        (stack.read("workspace/HEARTBEAT.md"), &config["agents"]["list"][0]["heartbeat"]["every"]),
        ("- Полить фикус".into(), &json!("30m"))
    );
    assert!(!stack.path("jobs.yaml").exists());

    stack.model.require_key("shared-key").will_say("Да.");
    assert_eq!(stack.ask("Помнишь?").await, "Да.");
    let request = stack.model.last_request();
    assert!(request.contains("Обсуждали поход.") && request.assistant_texts() == ["Реплика №599."], "{}", request.raw);
}

#[tokio::test]
async fn a_dry_run_a_killed_run_and_a_second_run_leave_no_trace() {
    let stack = switcher().await;
    put_session(&stack, &chain((0..3000).map(|n| said(["user", "assistant"][n % 2], "Слово"))), "");
    let workshop = stack.root().with_extension("import");
    assert!(stack.cli(&["import", "openclaw", "--dry-run"]).await.ok().contains("3000 entries"));
    assert!(!stack.root().exists() && !workshop.exists());

    let running = stack.background(&mut stack.command(&["import", "openclaw"]));
    eventually("the import is under way", async || workshop.exists()).await;
    running.end(Signal::KILL).await;
    assert!(!stack.root().exists());

    assert!(stack.cli_with_input(&["init"], "\ny\n").await.ok().contains("Imported into"));
    assert!(!workshop.exists());
    let before = snapshot(&stack.root());
    assert!(stack.cli(&["import", "openclaw"]).await.ok().contains("Already imported"));
    assert!(snapshot(&stack.root()) == before);
}

#[tokio::test]
async fn a_home_in_use_is_replaced_only_on_request_and_then_kept() {
    let home = Home::new();
    home.write("config.yaml", "# mine");
    put(&home, "openclaw.json", json!({"agents": {"defaults": {"model": "ollama/tiny"}}}));
    assert!(home.cli(&["import", "openclaw"]).await.fails(1).contains("--replace"));
    let output = home.cli(&["import", "openclaw", "--replace"]).await;
    let aside = output.stderr.trim().trim_start_matches("The earlier home is now ").trim_end_matches('.');
    assert_eq!(fs::read_to_string(Path::new(aside).join("config.yaml")).unwrap(), "# mine");
    assert!(home.path("workspace/SOUL.md").exists());
}

#[tokio::test]
async fn the_gateways_port_and_token_become_the_consoles_unless_the_token_is_too_short() {
    let token = "0123456789abcdef0123456789abcdef";
    for (gateway, listen) in [
        (format!("{{port: 19001, bind: 'lan', auth: {{mode: 'token', token: '{token}'}}}}"), Some("127.0.0.1:19001")),
        ("{auth: {token: '${OPENCLAW_GATEWAY_TOKEN}'}}".into(), Some("127.0.0.1:18789")),
        ("{}".into(), Some("127.0.0.1:18789")),
        ("{auth: {mode: 'password', password: 'short'}}".into(), None),
    ] {
        let home = Home::new();
        put(&home, "openclaw.json", format!("{{agents: {{defaults: {{model: 'ollama/qwen3'}}}}, gateway: {gateway}}}"));
        put(&home, ".env", format!("OPENCLAW_GATEWAY_TOKEN={token}\nOTHER=1"));
        let (report, config) = import(&home, &[]).await;
        assert_eq!(config["web"]["listen"].as_str(), listen, "{report}");
        assert_eq!(home.read(".env").contains(token), listen.is_some());
        assert!(report.contains("llmagent dashboard") && !format!("{report}{config}").contains(token), "{report}");
    }
}
