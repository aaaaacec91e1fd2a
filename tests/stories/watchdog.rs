//! `llmagent up` replaces what hangs, and nothing else.

use bus::{
    lifecycle::{GetHealth, Health},
    names::CORE,
};
use llmagent_tests::{NATS, OWNER, Signal, Stack, eventually, model::Answer, process};
use serde_json::{Value, json};

async fn prepare() -> Stack {
    let stack =
        Stack::prepare("{channels: {telegram: {}}, memory: {enabled: false}, scheduler: {enabled: false}}").await;
    stack.set_env("LLMAGENT_WATCHDOG", "3s");
    stack
}

async fn add_plugins(stack: &Stack, names: &[&str]) {
    let program = stack.script("plugin", "exec sleep 600");
    for &name in names {
        stack.edit_config(json!({"plugins": {name: {"command": program}}})).await;
    }
}

async fn restarted(stack: &Stack) -> Vec<(Value, Value)> {
    let status = stack.status().await;
    let services = status["services"].as_array().unwrap().iter().filter(|it| it["restarts"] != 0);
    services.map(|it| (it["name"].clone(), it["lastExit"].clone())).collect()
}

async fn is_replaced(pid: u32) {
    eventually("it is replaced", async || !process::is_alive(pid)).await;
}

#[tokio::test]
async fn a_frozen_core_and_a_frozen_bus_are_replaced_and_nothing_else_is() {
    let stack = prepare().await;
    add_plugins(&stack, &["silent"]).await;
    stack.up().await;
    let chat = stack.telegram.user(OWNER);
    for name in [CORE, NATS] {
        let pid = stack.pid(name).await;
        process::signal(pid, Signal::STOP);
        chat.writes(&format!("while {name} hangs"));
        is_replaced(pid).await;
        chat.sees(&format!("while {name} hangs")).await;
    }
    assert_eq!(restarted(&stack).await, [(json!(NATS), json!("hung")), (json!(CORE), json!("hung"))]);
}

#[tokio::test]
async fn a_plugin_that_never_pings_is_replaced_once_it_stops_answering_but_not_for_a_frozen_bus() {
    let stack = prepare().await;
    add_plugins(&stack, &["mine"]).await;
    stack.up_only(&["mine"]).await;
    let (plugin, server) = (stack.pid("mine").await, stack.pid(NATS).await);
    let mut requests = stack.bus_as("mine").await.subscribe::<GetHealth>().await.unwrap();
    let (count, mut answered) = tokio::sync::watch::channel(0);
    let answering = tokio::spawn(async move {
        while let Some(request) = requests.next().await {
            request.responder.reply(Ok(Health::default())).await;
            count.send_modify(|count| *count += 1);
        }
    });
    answered.wait_for(|&count| count >= 3).await.unwrap();
    process::signal(server, Signal::STOP);
    is_replaced(server).await;
    let before = *answered.borrow();
    llmagent_tests::soon("it is asked again", answered.wait_for(|&count| count >= before + 2)).await.unwrap();
    assert!(process::is_alive(plugin));

    answering.abort();
    is_replaced(plugin).await;
    eventually("status says why", async || stack.service("mine").await["lastExit"] == "hung").await;
}

#[tokio::test]
async fn a_pause_of_everything_for_longer_than_the_limit_kills_nothing() {
    let stack = prepare().await;
    stack.up().await;
    // Its supervisor measures out the pause.
    let other = prepare().await;
    other.up_only(&[]).await;
    let limit_passes = async || {
        let server = other.pid(NATS).await;
        process::signal(server, Signal::STOP);
        is_replaced(server).await;
    };
    let up = stack.up_pid();
    let children = [stack.pid(NATS).await, stack.pid(CORE).await, stack.pid("telegram").await];
    process::signal(up, Signal::STOP);
    limit_passes().await;
    assert!(stack.telegram.user(OWNER).asks("unwatched").await.ends_with("unwatched"));
    children.iter().for_each(|&pid| process::signal(pid, Signal::STOP));
    limit_passes().await;
    [up].iter().chain(&children).for_each(|&pid| process::signal(pid, Signal::CONT));
    assert!(stack.telegram.user(OWNER).asks("awake").await.ends_with("awake"));
    assert_eq!(restarted(&stack).await, []);
}

#[tokio::test]
async fn frozen_processes_do_not_delay_a_stop() {
    let stack = Stack::start("").await;
    let frozen = [stack.pid(CORE).await, stack.pid("memory").await, stack.pid(NATS).await];
    frozen.iter().for_each(|&pid| process::signal(pid, Signal::STOP));
    stack.stop().await;
    let log = stack.log();
    assert!(!log.contains("did not stop in time") && !log.contains("work unfinished"), "{log}");
}

#[tokio::test]
async fn a_private_stack_replaces_its_frozen_core() {
    let stack = prepare().await;
    let held = stack.model.will_hold(Answer::say("never sent"));
    let _holder = stack.background(&mut stack.command(&["ask", "--session", "first", "Take your time."]));
    held.reached().await;
    let core = stack.pid(CORE).await;
    process::signal(core, Signal::STOP);
    is_replaced(core).await;
    assert!(stack.ask("Are you there?").await.ends_with("Are you there?"));
    assert_eq!(restarted(&stack).await, [(json!(CORE), json!("hung"))]);
}

#[tokio::test]
async fn a_plugin_that_does_one_thing_at_a_time_is_left_to_finish_a_long_call() {
    let stack = prepare().await;
    let source = std::fs::read_to_string(llmagent_tests::repository().join("tests/plugins/weather.py")).unwrap();
    let slow = source.replace("city, person =", "__import__('time').sleep(6); city, person =");
    let script = stack.write("slow.py", slow);
    stack.edit_config(json!({"plugins": {"weather": {"command": "python3", "args": [script]}}})).await;
    stack.up().await;
    stack.ready("weather").await;
    stack.model.will_call("weather", json!({"city": "Kazan"})).will_say("Done.");
    stack.ask("How is it outside?").await;
    assert!(stack.model.last_request().last_tool_result().contains("Sun in Kazan"));
}
