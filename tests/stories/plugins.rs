//! Plugins: ours, one in Python, and what their credentials allow.

use bus::{
    join::Join,
    names::CORE,
    tools::{Events, GetNotes},
};
use domain::{
    inbound::Arrival,
    outbound::{Delivery, Receipt},
    tool::Announcement,
};
use llmagent_tests::{Nats, OWNER, Signal, Stack, binary, eventually, process, repository, soon};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

#[test]
fn the_tutorial_is_the_uuid_plugins_own_source() {
    let read = |path| std::fs::read_to_string(repository().join(path)).unwrap();
    assert!(read("docs/plugins.md").contains(&read("services/plugins/uuid/src/lib.rs")));
}

#[test]
fn the_messenger_in_the_manual_is_the_example_that_is_tested() {
    let read = |path| std::fs::read_to_string(repository().join(path)).unwrap();
    assert!(read("docs/new-channel.md").contains(&read("tests/examples/folder.rs")));
}

#[tokio::test]
async fn a_messenger_with_only_text_gets_links_buttons_and_files_in_words() {
    let folder = tempfile::tempdir().unwrap();
    let plugin = |account| json!({"command": binary("examples/folder"), "config": {"accounts": {"default": account}}});
    let stack = Stack::start(json!({
        "plugins": {"folder": plugin(json!({"path": 5}))},
        "channels": {"folder": {"allowFrom": ["ann"]}},
        "addressbook": {"me": {"addresses": ["folder:ann", "cli:local"]}},
        "tools": {"ask": ["message"]},
    }))
    .await;
    let named = async || stack.status().await.to_string().contains("folder/default: ");
    eventually("the wrong setting shows in status", named).await;
    stack.edit_config(json!({"plugins": {"folder": plugin(json!({"path": folder.path()}))}})).await;
    let heard = || std::fs::read_to_string(folder.path().join("ann.out")).unwrap_or_default();
    let hears = async |words: &str| eventually(words, async || heard().contains(words)).await;

    stack.write("workspace/plan.txt", "tea");
    stack.model.will_call("message", json!({"target": "here", "message": "Here", "media": ["plan.txt"]}));
    stack.model.will_say("See **the** [site](https://example.org/a).");
    std::fs::write(folder.path().join("in"), "ann: Send the plan\n").unwrap();
    hears(": /approve ").await;
    stack.kill("folder").await;
    std::fs::write(folder.path().join("in"), "ann: Send the plan\nann: /approve\n").unwrap();
    hears("Could not send the file plan.txt: this channel carries no files").await;
    hears("See the site (https://example.org/a).").await;
    assert_eq!(stack.model.requests().len(), 2);
}

/// With the name of a built-in messenger, as when a release brings one that a user had as a plugin.
#[tokio::test]
async fn a_plugin_carries_files_both_ways_even_under_a_built_in_messengers_name() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    ["in", "out"].iter().for_each(|name| std::fs::create_dir(path(name)).unwrap());
    std::fs::write(path("in/счёт.txt"), "Итого 4200").unwrap();
    let stack = Stack::prepare(json!({
        "plugins": {"vk": {"command": binary("examples/tray"), "config": {"accounts": {"default": {"path": folder.path()}}}}},
        "addressbook": {"me": {"addresses": ["vk:ann", "cli:local"]}},
    }))
    .await;
    stack.write("config.yaml", stack.read("config.yaml") + "channels: {vk: {allowFrom: [ann]}}\n");
    let photo: Vec<u8> = (0..3_000_000_u32).map(|place| (place % 251) as u8).collect();
    stack.write("workspace/scan.bin", &photo);
    stack.model.will_call("message", json!({"target": "here", "message": "Here", "media": ["scan.bin"]}));
    stack.launch().await;

    eventually("the file arrives whole", async || std::fs::read(path("out/scan.bin")).is_ok_and(|it| it == photo))
        .await;
    assert!(stack.model.requests()[0].contains("Итого 4200"));
    assert_eq!(stack.read("workspace/inbox/счёт.txt"), "Итого 4200");
}

#[tokio::test]
async fn a_panic_fails_its_call_but_in_a_background_task_it_restarts_the_process() {
    let stack =
        Stack::start(json!({"plugins": {"faulty": {"command": binary("examples/faulty"), "trust": true}}})).await;
    stack.ready("faulty").await;
    let first = stack.pid("faulty").await;
    stack.model.will_call("panic", json!({"in_background": false, "words": "PRIVATE"}));
    stack.ask("one").await;
    assert!(stack.model.last_request().last_tool_result().contains("the service failed"));
    assert_eq!(stack.pid("faulty").await, first);

    stack.model.will_call("panic", json!({"in_background": true, "words": "PRIVATE"}));
    stack.ask("two").await;
    eventually("it runs anew", async || stack.pid("faulty").await != first).await;
    eventually("the place is logged", async || stack.log().contains("faulty.rs")).await;
    assert!(!stack.log().contains("PRIVATE"));
}

#[tokio::test]
async fn the_uuid_plugin_offers_its_tool_and_comes_back_after_a_kill() {
    let stack = Stack::start("plugins: {uuid: {}}").await;
    stack.kill("uuid").await;
    stack.ready("uuid").await;
    stack.model.will_call("uuid", json!({}));
    stack.ask("Make me an id").await;
    let result = stack.model.last_request().last_tool_result();
    let is_uuid = |word: &str| word.split('-').map(str::len).eq([8, 4, 4, 4, 12]);
    assert!(result.split_whitespace().any(is_uuid), "{result}");
}

#[tokio::test]
async fn a_python_plugin_offers_a_tool_sees_an_event_adds_a_note_and_wakes_the_agent() {
    let script = repository().join("tests/plugins/weather.py");
    let weather = json!({"command": "python3", "args": [script], "config": {"sky": "Снег"}});
    let stack = Stack::start(json!({"channels": {"telegram": {}}, "plugins": {"weather": weather}})).await;
    stack.ready("weather").await;
    let chat = stack.telegram.user(OWNER);
    stack.model.will_call("weather", json!({"city": "Kazan"})).will_say("It snows.");
    assert_eq!(chat.asks("How is it outside?").await, "It snows.");
    assert!(stack.model.last_request().last_tool_result().contains("Снег in Kazan, me."));

    chat.writes("Is a storm coming?");
    let woken = stack.model.request_where(|request| request.last_user_text().contains("Warn me of the storm.")).await;
    assert!(woken.tool_names().is_empty());
    chat.sees("Warn me of the storm.").await;
    let noted = async || {
        stack.ask("Anything else?").await;
        stack.model.last_request().last_user_text().contains("The weather plugin last heard: ")
    };
    eventually("its note rides on a message", noted).await;

    let pid = stack.pid("weather").await;
    process::signal(pid, Signal::STOP);
    assert!(stack.ask("Still there?").await.contains("Still there?"), "a frozen plugin holds up no turn");
    process::signal(pid, Signal::CONT);
}

#[tokio::test]
async fn a_plugin_can_be_a_channel_even_while_it_answers_no_notes_or_events() {
    let config = "{plugins: {matrix: {command: sleep, args: ['600']}}, \
                  channels: {matrix: {accounts: {default: {allowFrom: [ann]}}}}}";
    let stack = Stack::start(config).await;
    let matrix = stack.bus_as("matrix").await;
    let _unanswered = (matrix.subscribe::<GetNotes>().await.unwrap(), matrix.subscribe::<Events>().await.unwrap());
    let mut deliveries = matrix.subscribe::<Delivery>().await.unwrap();
    let announcement = Announcement { notes: true, events: vec!["message".into()], ..Announcement::default() };
    matrix.request(CORE, &announcement).await.unwrap();
    let hello = json!({"type": "message", "id": "1", "account": "default", "chat": {"kind": "direct", "id": "ann"},
        "sender": "ann", "senderName": "Ann", "text": "Hello"});
    matrix.submit(&serde_json::from_value::<Arrival>(hello).unwrap()).await.unwrap();
    let delivery = soon("the answer is delivered", deliveries.next()).await.unwrap();
    assert_eq!(delivery.body.to.to_string(), "matrix/default:ann");
    assert!(delivery.body.text.contains("Hello"));
    delivery.responder.reply(Ok(Receipt::Delivered)).await;
}

#[tokio::test]
async fn a_plugins_credentials_reach_only_its_own_subjects() {
    let nats = Nats::with("plugins: {uuid: {}}").await;
    let join = Join::read(&nats.path("state/uuid/join.json")).unwrap();
    assert!(join.root.is_none() && join.keys.keys().eq(["agent-core", "cli", "uuid"]));
    let socket = tokio::net::TcpStream::connect(join.url.trim_start_matches("nats://")).await.unwrap();
    let (reader, mut writer) = socket.into_split();
    let mut lines = BufReader::new(reader).lines();
    let mut is_allowed = async |command: String| {
        writer.write_all(format!("{command}\r\nPING\r\n").as_bytes()).await.unwrap();
        let mut allowed = true;
        loop {
            match soon("the bus answers", lines.next_line()).await.unwrap().unwrap().as_str() {
                "PONG" => return allowed,
                line => allowed &= !line.contains("Permissions Violation"),
            }
        }
    };
    let hello = json!({"user": join.name, "pass": join.password, "verbose": false});
    assert!(is_allowed(format!("CONNECT {hello}")).await);
    let publish = |subject: &str| format!("PUB {subject} 0\r\n");
    let subscribe = |subject: &str| format!("SUB {subject} {}", bus::join::random_id());
    for command in
        [publish("announce.uuid"), publish("config.uuid"), subscribe("tool.uuid.call"), publish("files.uuid.put")]
    {
        assert!(is_allowed(command.clone()).await, "{command}");
    }
    let others = "inbox.cli.default inbox.scheduler.wake config.telegram announce.memory tool.memory.call vault.logins \
                  admin.scheduler.add-job channel.telegram.default.deliver event.memory $JS.API.STREAM.INFO.INBOX \
                  $O.files.C.x $JS.API.DIRECT.GET.OBJ_files files.vk.put files.agent-core.get arrivals.vk ended.vk _INBOX_telegram.x";
    for subject in others.split(' ') {
        assert!(!is_allowed(publish(subject)).await && !is_allowed(subscribe(subject)).await, "{subject}");
    }
    for subject in [">", "inbox.>", "tool.*.call", "_INBOX_agent-core.>", "_INBOX_cli.>"] {
        assert!(!is_allowed(subscribe(subject)).await, "{subject}");
    }
}
