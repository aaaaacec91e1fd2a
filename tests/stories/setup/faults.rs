//! `doctor` finds what would keep a service from starting or working.

use std::{fs, net::TcpListener, os::unix::fs::symlink};

use llmagent_tests::{Output, Stack, collector::Collector, process};
use serde_json::json;

use super::{MODEL, assert_found, findings, home_with};

#[tokio::test]
async fn doctor_runs_the_checks_of_each_service_with_nothing_started_or_written() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let mail = json!({"host": "imap.example.org", "user": "me", "password": "x", "caFile": "none.pem"});
    let config = json!({
        "agents": {"defaults": {"model": "ollama/tiny"}},
        "models": {"providers": {"odd": {"baseUrl": "http://127.0.0.1:1", "headers": {"X Title": "a"}}}},
        "channels": {"telegram": {"botToken": "not a token"}},
        "backup": {"every": "1d", "to": "config.yaml/backups"},
        "bus": {"listen": taken.local_addr().unwrap().to_string()},
        "mcp": {"servers": {"lost": {"command": "true", "cwd": "nowhere"}}},
        "browser": {"executable": "/bin/true"},
        "keepassxc": {"enabled": true},
        "plugins": {"mail": {"config": {"hots": "a"}}, "work": {"command": "llmagent-mail", "config": mail}},
    });
    let home = home_with(&config.to_string());
    home.write("jobs.yaml", "jobs:\n  - {name: tea, evry: 2h, text: Tea}\n");
    home.write("state/cli/installation.json", "{");
    for file in ["browser/sites.json", "keepassxc-bridge/associations.json", "mail/cursor.json"] {
        home.write(format!("state/{file}"), r#"{"format": 99}"#);
    }
    symlink("unmounted", home.path("state/memory")).unwrap();
    assert_found(
        &findings(&home, &[]).await,
        &[
            ("error bus", "another program holds the port"),
            ("error bus", &format!("{} is damaged", home.path("state/cli/installation.json").display())),
            ("error jobs", "line 2, job `tea`: `evry` is not a key"),
            ("error models", "the header `X Title` of odd"),
            ("error services", "telegram/default takes no messages: its botToken"),
            ("error disk", "config.yaml/backups"),
            ("error services", "mcp: lost: its cwd"),
            ("error services", "unknown field `hots`"),
            ("error services", "work: `caFile`"),
            ("error services", "sites.json is from a later release"),
            ("error services", "associations.json is from a later release"),
            ("error services", "cursor.json is from a later release"),
            ("error disk", "state/memory is a link to nothing"),
        ],
    );
    home.write("jobs.yaml", "jobs:\n  - {name: tea, every: 2h, text: Tea, to: 'vk:5'}\n");
    assert_found(&findings(&home, &[]).await, &[("error jobs", "job `tea`: there is no channel vk")]);
    assert!(!home.workspace().exists() && !home.path("state/agent-core").exists());
}

#[tokio::test]
async fn doctor_names_a_browser_that_no_agent_may_use() {
    let (narrow, open) = (json!({"id": "a", "tools": {"allow": ["read"]}}), json!({"id": "b"}));
    for (mut config, remedy) in [
        (json!({"tools": {"allow": ["group:fs"]}}), Some("add `browser` to tools.allow")),
        (json!({"tools": {"deny": ["group:ui"]}}), Some("take it out of tools.deny")),
        (json!({"agents": {"list": [narrow]}}), Some("to agents.list.0.tools.allow")),
        (json!({"agents": {"list": [narrow, open]}}), None),
        (json!({"tools": {"allow": ["browser:snapshot"]}}), None),
        (json!({"tools": {"allow": ["read"]}, "browser": {"enabled": false}}), None),
    ] {
        config["agents"]["defaults"]["model"] = "ollama/tiny".into();
        config["browser"]["headless"] = true.into();
        let said = home_with(&config.to_string()).cli(&["doctor"]).await.stdout;
        assert!(said.contains("is valid") && said.contains(remedy.unwrap_or_default()), "{said}");
        assert_eq!(said.contains("no agent is allowed"), remedy.is_some(), "{said}");
    }
}

#[tokio::test]
async fn doctor_knows_the_format_of_every_database_and_its_own_bus() {
    let listen = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let server = json!({"command": "false"});
    let config =
        json!({"bus": {"listen": listen}, "channels": {"telegram": {}}, "mcp": {"servers": {"quits": server}}});
    let stack = Stack::start(config).await;
    let found = findings(&stack, &[]).await;
    assert!(!found.contains("error"), "{found}");
    stack.stop().await;

    let databases = found.lines().filter_map(|line| line.strip_prefix("ok databases: ")?.strip_suffix(" is whole"));
    let databases: Vec<_> = databases.collect();
    assert_eq!(databases.len(), 5, "{found}");
    for database in &databases {
        let later = "UPDATE _sqlx_migrations SET version = version + 100";
        Output::of(process::command("sqlite3").arg(stack.path(database)).arg(later), b"").await.ok();
    }
    let found = findings(&stack, &[]).await;
    for database in databases {
        assert_found(&found, &[("error databases", &format!("{database} has format 10"))]);
    }
}

#[tokio::test]
async fn doctor_names_a_full_or_read_only_disk_and_calls_no_database_damaged() {
    let stack = Stack::start("").await;
    stack.crash().await;
    llmagent_tests::eventually("every process has ended", async || stack.processes().is_empty()).await;
    let on_own_disk = async |then: &str| {
        let script = format!(
            "cp -a $1 $1.kept && mount -t tmpfs -o size=16m none $1 && cp -a $1.kept/. $1 && rm -r $1.kept $1/*/*-shm \
             && {{ {then}; exec $0 doctor; }}"
        );
        let mut shell = stack.program("unshare");
        shell.args(["-rm", "sh", "-c", &script]).arg(llmagent_tests::binary("llmagent")).arg(stack.path("state"));
        Output::of(&mut shell, b"").await.stdout
    };
    let full = on_own_disk("cat /dev/zero > $1/ballast").await;
    if full.is_empty() {
        return llmagent_tests::skipped("no disk can be mounted here");
    }
    assert!(full.contains("state is full") && !full.contains("damaged") && !full.contains("move the file"), "{full}");
    let closed = on_own_disk("mount -o remount,ro $1").await;
    assert!(
        closed.contains("cannot write") && closed.contains("nearly full") && !closed.contains("damaged"),
        "{closed}"
    );
}

#[tokio::test]
async fn doctor_probe_tries_the_browser_the_collector_and_the_plugins() {
    let collector = Collector::start().await;
    let stack = Stack::prepare("").await;
    let browser = stack.script("broken", "echo 'No usable sandbox' >&2; exit 1");
    let plugin = stack.script("dying", "echo 'no such city' >&2; exit 3");
    let refusing = format!("{}/elsewhere", collector.url);
    let config = json!({"browser": {"executable": browser}, "telemetry": {"endpoint": refusing},
        "plugins": {"weather": {"command": plugin}}});
    stack.edit_config(config).await;
    assert_found(
        &findings(&stack, &["--probe"]).await,
        &[("error browser", "No usable sandbox"), ("error telemetry", "404"), ("error services", "no such city")],
    );

    let browser = json!({"executable": null, "args": crate::browser::FENCE});
    stack.edit_config(json!({"browser": browser, "telemetry": {"endpoint": collector.url}, "plugins": null})).await;
    assert_found(&findings(&stack, &["--probe"]).await, &[("ok browser", "opens a tab"), ("ok telemetry", "traces")]);
}

#[tokio::test]
async fn doctor_probe_names_a_bus_elsewhere_that_does_not_answer() {
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let stack = Stack::prepare(json!({"bus": {"url": format!("nats://{closed}")}})).await;
    assert_found(&findings(&stack, &["--probe"]).await, &[("error bus", "cannot be reached")]);
}

#[tokio::test]
async fn init_in_a_container_waits_for_no_bus() {
    let fakes = Stack::prepare("").await;
    let home = home_with(MODEL);
    fs::create_dir_all(home.path("state/cli")).unwrap();
    home.set_env("LLMAGENT_BUS_HOST", "127.0.0.1");
    let (model, bot) = (fakes.model.url(), fakes.telegram.url());
    let channel = ["--telegram-token", llmagent_tests::telegram::TOKEN, "--telegram-api-root", &bot];
    let flags = [&["init", "--yes", "--force", "--model", "model", "--base-url", &model][..], &channel].concat();
    assert!(home.cli(&flags).await.ok().contains("docker compose up"));
}
