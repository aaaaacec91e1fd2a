use domain::tool::{Announcement, Effect, Note, ToolSpec};
use serde_json::json;

use super::has;
use crate::{ports::NoAnswer, testing::World};

fn tool(name: &str, effect: Effect) -> ToolSpec {
    ToolSpec { name: name.into(), effect, sends: domain::guard::Sends::Nowhere, ..ToolSpec::default() }
}

async fn with_plugin(announcement: Announcement) -> World {
    let world = World::start("plugins: {home: {}}").await;
    world.tools.offer("home", announcement);
    world.restart().await;
    world.model.repeat_results();
    world
}

#[tokio::test(start_paused = true)]
async fn a_call_that_was_lost_is_repeated_only_if_that_is_harmless() {
    let tools = vec![tool("look", Effect::ReadOnly), tool("pay", Effect::Unknown)];
    let world = with_plugin(Announcement { tools, ..Announcement::default() }).await;
    for (name, result) in [("look", "result: done"), ("pay", "Its outcome is unknown")] {
        world.tools.will_not_answer(NoAnswer::Lost);
        world.model.will_call(name, json!({}));
        has(&world.owner().asks("go").await, result);
    }
    assert_eq!(world.tools.begun(), ["look", "look", "pay"]);
}

#[tokio::test(start_paused = true)]
async fn a_plugin_cannot_take_the_name_of_another_tool() {
    let world = World::start("plugins: {home: {}}").await;
    let tools = ["read", "message", "load_tools", "no spaces", "fine"].map(|name| tool(name, Effect::ReadOnly)).into();
    let left_out = world.engine().announce("home", Announcement { tools, ..Announcement::default() }).await;
    assert_eq!(left_out.len(), 4, "{left_out:?}");
    world.owner().asks("hello").await;
    assert_eq!(
        world.model.last_request().tool_names().join(" "),
        "budget delegate exec fine ls message read web_fetch write"
    );
}

#[tokio::test(start_paused = true)]
async fn many_tools_are_offered_as_an_index_and_loaded_on_demand() {
    let report = |number| ToolSpec {
        description: "Builds a report. ".repeat(20),
        deferrable: true,
        ..tool(&format!("report_{number}"), Effect::ReadOnly)
    };
    let world = with_plugin(Announcement { tools: (0..30).map(report).collect(), ..Announcement::default() }).await;
    world.edit_config("tools: {allow: ['report_*'], deny: [report_4]}");
    world.model.will_call("load_tools", json!({"names": ["report_3", "report_4"]}));
    assert_eq!(world.owner().asks("go").await, "result: Loaded: report_3.");
    let requests = world.model.requests();
    assert_eq!(requests[0].tool_names(), ["load_tools"]);
    assert_eq!(requests[1].tool_names(), ["load_tools", "report_3"]);
}

#[tokio::test(start_paused = true)]
async fn instructions_come_once_with_whichever_of_their_tools_is_offered() {
    let report = |number| ToolSpec {
        description: "Builds a report. ".repeat(20),
        deferrable: true,
        ..tool(&format!("report_{number}"), Effect::ReadOnly)
    };
    let tools: Vec<_> = (0..30).map(report).collect();
    let names = tools.iter().map(|tool| tool.name.clone()).chain(["read".into()]).collect();
    let instructions = vec![domain::tool::Instructions { tools: names, text: "MIND-THE-YEAR".into() }];
    let world = with_plugin(Announcement { tools, instructions, ..Announcement::default() }).await;
    world.model.will_call("load_tools", json!({"names": ["report_7", "report_8"]}));
    world.owner().asks("go").await;
    let times = |request: &crate::testing::Request| {
        request.prompt.tools.iter().filter(|it| it.description.contains("MIND-THE-YEAR")).count()
    };
    assert_eq!(world.model.requests().iter().map(times).collect::<Vec<_>>(), [0, 1]);
}

#[tokio::test(start_paused = true)]
async fn a_note_rides_on_its_message_once_and_only_while_its_services_tools_are_allowed() {
    let tools = vec![tool("recall", Effect::ReadOnly)];
    let world = with_plugin(Announcement { tools, notes: true, ..Announcement::default() }).await;
    world.owner().asks("nobody answers").await;
    has(&world.owner().asks("/why").await, "home did not answer in time");

    world.tools.set_notes(vec![Note { id: "1".into(), text: "likes TULIPS".into(), ..Note::default() }]);
    for carries_it in [true, false] {
        world.owner().asks("what do I like?").await;
        assert_eq!(world.model.last_request().last_text().contains("TULIPS"), carries_it);
    }
    world.edit_config("tools: {deny: [recall]}");
    world.owner().asks("/new").await;
    world.owner().asks("and now?").await;
    assert!(!world.model.last_request().contains("TULIPS"));
}

#[tokio::test(start_paused = true)]
async fn arguments_that_are_no_object_or_a_tool_that_is_not_there_are_explained_to_the_model() {
    let world = World::start("").await;
    world.model.repeat_results().will_call("ls", json!([1]));
    has(&world.owner().asks("go").await, "must be one JSON object");
    world.model.will_call("teleport", json!({}));
    has(&world.owner().asks("go").await, "There is no such tool. Your tools here: budget, delegate,");
}

#[tokio::test(start_paused = true)]
async fn sending_a_file_needs_the_right_to_read_it() {
    let world = World::start("").await;
    let send = json!({"target": "here", "message": "Here.", "media": "plan.pdf"});
    world.model.repeat_results().will_call("message", send.clone());
    world.owner().writes("send it").await;
    assert_eq!(world.owner().next_message().await.files[0].name, "plan.pdf");

    world.edit_config("tools: {deny: [read]}");
    world.model.will_call("message", send);
    world.owner().writes("again").await;
    world.owner().sees("needs the `read` tool").await;
}

#[tokio::test(start_paused = true)]
async fn a_guest_may_write_only_to_a_contact() {
    let world = World::start("agents: {list: [{id: main, tools: {allow: [message]}}]}").await;
    world.model.repeat_results().will_call("message", json!({"target": "telegram:8", "message": "Spam."}));
    has(&world.chat("telegram:7").asks("write to 8").await, "only to a contact");
    assert!(world.chat("telegram:8").texts().is_empty());
}
