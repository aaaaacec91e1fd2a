use domain::inbound::Inbound;
use serde_json::json;

use super::has;
use crate::testing::{Answer, World};

const GROUP: &str = "telegram:-100";

/// Two bots and three agents. Anna is a guest of both bots, and shares a group with the owner.
async fn household() -> World {
    let world = World::start(
        "
        addressbook: {anna: {addresses: ['telegram/family:7'], note: sister}}
        agents:
          list:
            - {id: main, default: true}
            - {id: coder, tools: {allow: [exec, read, write]}}
            - {id: family, tools: {allow: [read], deny: [exec, write, edit]}}
        spaces: {work: {workspace: work}}
        bindings: [{agentId: family, match: {channel: telegram, accountId: family}}]
        tools: {agentToAgent: {enabled: true}}
        channels:
          telegram:
            accounts:
              default: {groups: {'-100': {requireMention: true}}}
              family: {botToken: '2:b', allowFrom: [1001, 7]}
        ",
    )
    .await;
    world.tools.write("workspace/USER.md", "The owner is allergic to PEANUTS.");
    world.tools.write("workspace/MEMORY.md", "The safe's code is SAFECODE.");
    world.tools.write("workspace-coder/SOUL.md", "CODERSOUL");
    world.tools.write("workspace-family/SOUL.md", "FAMILYSOUL");
    world
}

#[tokio::test(start_paused = true)]
async fn no_text_of_one_person_space_or_agent_shows_in_anothers_prompt() {
    let world = household().await;
    let owner = world.owner();
    let marks = "PEANUTS SAFECODE CODERSOUL FAMILYSOUL PARTY ANNAMAIN ANNAFAMILY INGROUP CODE1 WORK1";
    let seen = || marks.split(' ').filter(|mark| world.model.last_request().contains(mark)).collect::<Vec<_>>();

    owner.asks("a surprise PARTY for Anna").await;
    assert_eq!(seen(), ["PEANUTS", "SAFECODE", "PARTY"]);
    world.chat("telegram:7").asks("ANNAMAIN").await;
    assert_eq!(seen(), ["ANNAMAIN"]);
    world.chat("telegram/family:7").asks("ANNAFAMILY").await;
    assert_eq!(seen(), ["FAMILYSOUL", "ANNAFAMILY"]);
    world.chat("telegram/family:1001").asks("hello").await;
    assert_eq!(seen(), ["FAMILYSOUL"]);

    let group = world.chat(GROUP).member("1001");
    group.sends(Inbound { mentioned: false, ..group.message("PARTY, said to no bot") }).await;
    group.asks("INGROUP").await;
    assert_eq!(seen(), ["INGROUP"]);

    owner.asks("/agent coder").await;
    world.restart().await;
    owner.asks("CODE1").await;
    assert_eq!(seen(), ["CODERSOUL", "CODE1"]);
    owner.asks("/agent main").await;
    owner.asks("/space work").await;
    owner.asks("WORK1").await;
    assert_eq!(seen(), ["WORK1"]);
    owner.asks("/space default").await;
    owner.asks("back").await;
    assert_eq!(seen(), ["PEANUTS", "SAFECODE", "PARTY"]);
}

#[tokio::test(start_paused = true)]
async fn a_guest_gains_no_tool_through_a_command_a_delegate_or_a_shared_group() {
    let world = household().await;
    let anna = world.chat("telegram:7");
    has(&anna.asks("/agent coder").await, "Only an owner");
    has(&anna.asks("/delegate coder write a file").await, "Only an owner");
    anna.asks("/delegate look around").await;
    assert_eq!(world.model.last_request().tool_names(), ["message", "web_fetch"]);

    let group = world.chat(GROUP).member("1001");
    has(&group.asks("/agent coder").await, "coder");
    world.model.repeat_results().will_call("write", json!({}));
    has(&group.member("7").asks("write a file").await, "does not allow");
    assert_eq!(world.model.last_request().tool_names(), ["message", "web_fetch"]);
    assert!(world.tools.begun().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_guests_message_waits_for_the_owners_turn_and_cannot_stop_it() {
    let world = household().await;
    let group = world.chat(GROUP).member("1001");
    let held = world.model.will_hold(Answer::call("ls", json!({})));
    world.model.will_say("For the owner.").will_say("For Anna.");
    group.writes("list the files").await;
    assert_eq!(group.member("7").asks("/stop").await, "Nothing of yours is running.");
    group.member("7").writes("and delete them").await;
    has(&group.asks("/status").await, "in line: 1");
    drop(held);
    assert_eq!([group.next_reply().await, group.next_reply().await], ["For the owner.", "For Anna."]);
    assert!(!world.model.requests()[1].contains("delete them"));
}

#[tokio::test(start_paused = true)]
async fn the_family_agent_can_read_and_do_nothing_else_by_any_route() {
    let world = household().await;
    let owner = world.chat("telegram/family:1001");
    let calls = Answer::call("exec", json!({}))
        .and_call("write", json!({}))
        .and_call("delegate", json!({"task": "write x", "agentId": "main"}))
        .and_call("message", json!({"target": "anna", "message": "hi"}));
    world.model.will(calls).will_say("I cannot.");
    owner.asks("try everything").await;
    let request = world.model.last_request();
    assert_eq!(request.tool_names(), ["read"]);
    assert_eq!(request.tool_results().iter().filter(|result| result.contains("does not allow")).count(), 4);
    has(&owner.asks("/delegate main write x").await, "reaches no other agent");
}

#[tokio::test(start_paused = true)]
async fn another_agent_is_reached_only_with_agent_to_agent() {
    let world = household().await;
    world.model.will_say("Fixed.");
    assert_eq!(world.owner().asks("/delegate coder fix the build").await, "Fixed.");
    assert!(world.model.last_request().contains("CODERSOUL"));
    world.owner().asks("thanks").await;
    assert!(!world.model.last_request().contains("CODERSOUL"));
    world.edit_config("tools: {agentToAgent: {enabled: false}}");
    has(&world.owner().asks("/delegate coder again").await, "agentToAgent");
}

#[tokio::test(start_paused = true)]
async fn a_message_to_a_contact_enters_her_conversation() {
    let world = household().await;
    let anna = world.chat("telegram/family:7");
    world.model.will_call("message", json!({"target": "Anna", "message": "Dinner at seven."})).will_say("Sent.");
    assert_eq!(world.owner().asks("tell Anna about dinner, but not about the PARTY").await, "Sent.");
    assert_eq!(anna.next_reply().await, "Dinner at seven.");
    anna.asks("where?").await;
    let request = world.model.last_request();
    assert!(request.contains("Dinner at seven.") && !request.contains("PARTY"));
}

#[tokio::test(start_paused = true)]
async fn a_conversation_goes_on_when_its_person_is_given_a_name() {
    let world = World::start("").await;
    world.chat("telegram:7").asks("I like TULIPS").await;
    world.edit_config("addressbook: {olga: {addresses: ['telegram:8', 'telegram:7']}}");
    for address in ["telegram:7", "telegram:8"] {
        world.chat(address).asks("what do I like?").await;
        assert!(world.model.last_request().contains("TULIPS"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_persons_messengers_are_one_conversation_unless_the_scope_parts_them() {
    let world = World::start("").await;
    world.owner().asks("I like TULIPS").await;
    world.chat("vk:2002").asks("what do I like?").await;
    assert!(world.model.last_request().contains("TULIPS"));
    world.edit_config("session: {dmScope: per-channel-peer}");
    world.owner().asks("I like ROSES").await;
    world.chat("vk:2002").asks("and now?").await;
    assert!(!world.model.last_request().contains("ROSES"));
}

#[tokio::test(start_paused = true)]
async fn why_tells_a_guest_nothing_of_anothers_turn() {
    let world = World::start("").await;
    world.owner().writes("PRIVATE words").await;
    let id = world.owner().next_message().await.turn.unwrap();
    has(&world.owner().asks("/why").await, "PRIVATE words");
    has(&world.chat("telegram:7").asks(&format!("/why {id}")).await, "no such turn of yours");
}
