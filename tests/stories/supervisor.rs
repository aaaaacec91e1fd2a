//! `llmagent up` and `provision`.

use std::os::unix::fs::PermissionsExt;

use bus::join::Join;
use llmagent_tests::{NATS, Nats, OWNER, Stack, eventually, model::Answer, process, telegram};
use serde_json::json;

fn bus_url(stack: &Stack) -> String {
    Join::read(&stack.path("state/cli/join.json")).unwrap().url
}

#[tokio::test]
async fn provisioning_twice_changes_nothing_and_keeps_its_secrets_private() {
    let stack = Stack::prepare("").await;
    let files = ["state/nats-server/nats.conf", "state/telegram/join.json", "state/cli/installation.json"];
    let look = || files.map(|file| (stack.read(file), stack.path(file).metadata().unwrap().modified().unwrap()));
    stack.cli(&["provision"]).await.ok();
    let first = look();
    stack.cli(&["provision"]).await.ok();
    assert_eq!(look(), first);
    for file in files {
        assert_eq!(stack.path(file).metadata().unwrap().permissions().mode() & 0o077, 0, "{file}");
    }
}

#[tokio::test]
async fn a_home_keeps_its_port_until_another_home_has_it() {
    let first = Nats::start().await;
    let url = bus_url(&first);
    first.restart().await;
    assert_eq!(bus_url(&first), url);

    let copy = Stack::prepare("").await;
    copy.write("state/cli/installation.json", first.read("state/cli/installation.json"));
    copy.up_only(&[]).await;
    assert_ne!(bus_url(&copy), url);
}

#[tokio::test]
async fn a_second_up_is_refused_and_disturbs_nothing() {
    let nats = Nats::start().await;
    let server = nats.pid(NATS).await;
    let refusal = nats.cli(&["up"]).await.fails(1);
    assert!(refusal.contains("already running") && refusal.contains(&nats.up_pid().to_string()), "{refusal}");
    assert_eq!(nats.pid(NATS).await, server);
}

#[tokio::test]
async fn a_service_that_is_not_configured_is_wrong_usage() {
    let stack = Stack::prepare("").await;
    assert!(stack.cli(&["up", "--only", "telegarm"]).await.fails(2).contains("agent-core"));
}

#[tokio::test]
async fn a_killed_bus_is_started_again_and_counted() {
    let nats = Nats::start().await;
    nats.kill(NATS).await;
    eventually("the bus is back", async || nats.service(NATS).await["ready"] == true).await;
    assert_eq!(nats.service(NATS).await["restarts"], 1);
}

#[tokio::test]
async fn killing_the_supervisor_leaves_no_orphan_even_behind_a_stubborn_wrapper() {
    let stack = Stack::prepare("").await;
    let wrapper = stack.script("wrapper", "trap '' TERM HUP\nsleep 600 &\necho wrapped\nwait");
    stack.edit_config(json!({"plugins": {"stubborn": {"command": wrapper}}})).await;
    stack.up_only(&["stubborn"]).await;
    stack.logs("wrapped").await;
    assert_eq!(stack.processes().len(), 4, "{:?}", stack.processes());
    stack.crash().await;
    eventually("nothing is left", async || stack.processes().is_empty()).await;
    stack.up().await;
}

#[tokio::test]
async fn a_plugin_gets_its_join_file_and_none_of_the_keys() {
    let stack = Stack::prepare("").await;
    let plugin = stack.script("plugin", "env > seen.new && mv seen.new seen\nexec sleep 600");
    stack.edit_config(json!({"plugins": {"mine": {"command": plugin}}})).await;
    stack.set_env("OPENAI_API_KEY", "sk-for-the-core-only");
    stack.up_only(&["mine"]).await;
    eventually("the plugin runs", async || stack.path("seen").exists()).await;
    let seen = stack.read("seen");
    assert!(seen.contains(&format!("LLMAGENT_JOIN={}\n", stack.path("state/mine/join.json").display())), "{seen}");
    assert!(seen.contains("LLMAGENT_STATE=") && !seen.contains("sk-for-the-core-only"), "{seen}");
    assert_eq!(stack.bus_as("mine").await.name(), "mine");
}

#[tokio::test]
async fn a_service_that_keeps_failing_is_retried_and_status_says_why() {
    let stack = Stack::prepare("").await;
    let plugin = stack.script("plugin", "echo 'no such mailbox' >&2\nexit 3");
    stack.edit_config(json!({"plugins": {"broken": {"command": plugin}}})).await;
    stack.up_only(&["broken"]).await;
    stack.logs("broken ended with exit status: 3; starting it again in 400ms").await;
    let status = eventually("status says why", async || {
        Some(stack.cli(&["status"]).await).filter(|status| status.stdout.contains("no such mailbox"))
    });
    assert_eq!(status.await.code, Some(1));
    stack.stop().await;
    assert_eq!(stack.processes(), []);
}

#[tokio::test]
async fn a_home_may_have_a_long_path_with_odd_characters() {
    let stack = Stack::prepare("").await;
    let home = stack.user_folder().join(format!("мой \"дом\" $HOME \\ {}", "x".repeat(120)));
    stack.write(home.join("config.yaml"), stack.read("config.yaml"));
    stack.set_env("LLMAGENT_HOME", &home);
    let _up = stack.background(&mut stack.command(&["up", "--only", "bus"]));
    eventually("the bus is ready", async || stack.service(NATS).await["ready"] == true).await;
    assert!(home.join("state/nats-server/jetstream").exists());
}

#[tokio::test]
async fn status_says_plainly_when_nothing_runs_and_starts_nothing() {
    let stack = Stack::prepare("").await;
    let status = stack.cli(&["status"]).await;
    assert_eq!(status.code, Some(1));
    assert!(status.stdout.contains("not running"), "{status:?}");
    assert_eq!(stack.status().await["running"], false);
    assert!(!stack.path("state/nats-server").exists());
}

#[tokio::test]
async fn sigterm_stops_in_order_the_turn_goes_on_later_and_no_dialogue_reaches_the_log() {
    let stack = Stack::prepare("channels: {telegram: {}}").await;
    let note_who_is_left = "trap 'for pid in $(cat pids); do kill -0 $pid && echo $pid; done > left; exit' TERM";
    let witness = stack.script("witness", &format!("{note_who_is_left}\necho watching\nsleep 600 & wait"));
    stack.edit_config(json!({"plugins": {"witness": {"command": witness}}})).await;
    stack.up().await;
    stack.logs("watching").await;
    let core = stack.pid("agent-core").await;
    let server = stack.pid(NATS).await;
    stack.write("pids", format!("{core} {server}"));
    let chat = stack.telegram.user(OWNER);
    let held = stack.model.will_hold(Answer::say("never sent"));
    chat.writes("What is the safe's code?");
    held.reached().await;
    stack.stop().await;
    assert_eq!(stack.read("left"), format!("{server}\n"), "a service stops after the core and before the bus");
    eventually("nothing is left", async || stack.processes().is_empty()).await;

    stack.model.will_say("The safe's code is 4821.");
    stack.up().await;
    assert_eq!(chat.next_reply().await, "The safe's code is 4821.");
    let log = stack.log();
    assert!(!log.contains("safe's") && !log.contains(telegram::TOKEN) && !log.contains("test-key"), "{log}");
}

#[tokio::test]
async fn a_second_core_on_the_same_state_refuses_to_start() {
    let stack = Stack::start("").await;
    assert_eq!(stack.spawn("agent-core").exit().await, Some(1));
    assert!(stack.ask("still you?").await.ends_with("still you?"));
}

#[tokio::test]
async fn services_and_plugins_start_and_stop_as_the_config_changes() {
    let stack = Stack::start("").await;
    let core = stack.pid("agent-core").await;
    let server = stack.pid(NATS).await;
    let plugin = stack.script("plugin", "exec sleep 600");
    stack.edit_config(json!({"channels": {"telegram": {}}, "plugins": {"mine": {"command": plugin}}})).await;
    assert!(stack.telegram.user(OWNER).asks("new here").await.ends_with("new here"));
    let added = [stack.pid("telegram").await, stack.pid("mine").await];
    let plugin = stack.bus_as("mine").await;

    stack.edit_config("{channels: null, plugins: null}").await;
    eventually("both have stopped", async || !added.into_iter().any(process::is_alive)).await;
    eventually("the plugin's password is void", async || !plugin.is_connected()).await;
    assert_eq!((stack.pid("agent-core").await, stack.pid(NATS).await), (core, server));
}

#[tokio::test]
async fn gateway_restart_brings_back_one_service_or_all() {
    let stack = Stack::start("{channels: {telegram: {}}, memory: {enabled: false}, scheduler: {enabled: false}}").await;
    let restarts =
        async || [stack.service("agent-core").await, stack.service("telegram").await].map(|it| it["restarts"].clone());
    stack.cli(&["gateway", "restart", "Telegram"]).await.ok();
    assert_eq!(restarts().await, [0, 1]);
    stack.cli(&["gateway", "restart"]).await.ok();
    assert_eq!(restarts().await, [1, 2]);
    stack.cli(&["gateway", "restart", "bus"]).await.ok();
    assert!(stack.telegram.user(OWNER).asks("back?").await.ends_with("back?"));
    stack.cli(&["gateway", "restart", "nothing"]).await.fails(2);
}

#[tokio::test]
async fn under_another_supervisor_commands_use_its_stack_and_up_stays_out() {
    let stack =
        Stack::prepare("{memory: {enabled: false}, scheduler: {enabled: false}, channels: {telegram: {}}}").await;
    stack.cli(&["provision"]).await.ok();
    let mut server = stack.program("sh");
    server
        .args(["-c", "PATH=$PATH:/usr/sbin exec nats-server -c \"$0\""])
        .arg(stack.path("state/nats-server/nats.conf"));
    let _server = stack.background(&mut server);
    let core = stack.spawn("agent-core");
    let mut telegram = stack.spawn("telegram");
    stack.ready("telegram").await;
    assert!(stack.ask("hello").await.ends_with("hello"));
    assert_eq!(stack.service("agent-core").await["pid"], core.pid());
    assert!(stack.cli(&["up"]).await.fails(1).contains("systemd or compose"));

    let join = stack.path("state/telegram/join.json").display().to_string();
    stack.cli(&["probe", &join]).await.ok();
    let supervise = async {
        assert_eq!(telegram.exit().await, Some(service::RESTART_STATUS.into()));
        stack.cli(&["probe", &join]).await.fails(1);
        stack.spawn("telegram")
    };
    tokio::join!(stack.cli(&["gateway", "restart", "telegram"]), supervise).0.ok();
}
