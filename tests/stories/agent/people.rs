use llmagent_tests::{OWNER, Stack, eventually, messenger::Chat, model::Answer};
use serde_json::json;

use super::start;

const ANNA: i64 = 1003;
const GROUP: i64 = -1001234;
const FAMILY_BOT: &str = "222222:family-token-000000000000000000000";

/// Two bots and three agents. Anna is a guest of both bots, and shares a group with the owner.
async fn household() -> (Stack, Chat) {
    let (stack, owner) = start(format!(
        "
        addressbook: {{anna: {{addresses: ['telegram/family:{ANNA}'], note: sister}}}}
        agents:
          list:
            - {{id: main, default: true}}
            - {{id: coder, tools: {{allow: [exec, read, write]}}}}
            - {{id: family, tools: {{allow: [read], deny: [exec, write, edit]}}}}
        spaces: {{work: {{workspace: ~/work}}}}
        bindings: [{{agentId: family, match: {{channel: telegram, accountId: family}}}}]
        tools: {{agentToAgent: {{enabled: true}}}}
        channels:
          telegram:
            accounts:
              default: {{allowFrom: [{OWNER}, {ANNA}], groups: {{'{GROUP}': {{requireMention: true}}}}}}
              family: {{botToken: '{FAMILY_BOT}', allowFrom: [{OWNER}, {ANNA}]}}
        "
    ))
    .await;
    stack.telegram.bot(FAMILY_BOT);
    stack.write("workspace/USER.md", "The owner is allergic to PEANUTS.");
    stack.write("workspace/MEMORY.md", "The safe's code is SAFECODE.");
    stack.write("workspace-coder/SOUL.md", "CODERSOUL");
    stack.write("workspace-family/SOUL.md", "FAMILYSOUL");
    (stack, owner)
}

#[tokio::test]
async fn no_text_of_one_person_space_or_agent_shows_in_anothers_prompt() {
    let (stack, owner) = household().await;
    let family = stack.telegram.bot(FAMILY_BOT);
    let marks = [
        "PEANUTS",
        "SAFECODE",
        "CODERSOUL",
        "FAMILYSOUL",
        "PARTY",
        "ANNAMAIN",
        "ANNAFAMILY",
        "INGROUP",
        "CODE1",
        "WORK1",
    ];
    let seen = || marks.into_iter().filter(|mark| stack.model.last_request().contains(mark)).collect::<Vec<_>>();

    owner.asks("a surprise PARTY for Anna").await;
    assert_eq!(seen(), ["PEANUTS", "SAFECODE", "PARTY"]);
    stack.telegram.user(ANNA).asks("ANNAMAIN").await;
    assert_eq!(seen(), ["ANNAMAIN"]);
    family.user(ANNA).asks("ANNAFAMILY").await;
    assert_eq!(seen(), ["FAMILYSOUL", "ANNAFAMILY"]);
    family.user(OWNER).asks("hello").await;
    assert_eq!(seen(), ["FAMILYSOUL"]);

    let group = stack.telegram.group(GROUP, OWNER);
    group.writes("PARTY, said to no bot");
    group.mentions("INGROUP");
    group.next_reply().await;
    assert_eq!(seen(), ["INGROUP"]);

    owner.asks("/agent coder").await;
    stack.restart().await;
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

#[tokio::test]
async fn a_guest_gains_no_tool_through_a_command_a_delegate_or_a_shared_group() {
    let (stack, _) = household().await;
    let (anna, group) = (stack.telegram.user(ANNA), stack.telegram.group(GROUP, OWNER));
    assert!(anna.asks("/agent coder").await.contains("Only an owner"));
    assert!(anna.asks("/delegate coder write a file").await.contains("Only an owner"));
    anna.asks("/delegate look around").await;
    assert_eq!(stack.model.last_request().tool_names(), ["web_fetch"]);

    group.mentions("/agent coder");
    assert!(group.next_reply().await.contains("coder"));
    stack.model.will_call("write", json!({"path": "x", "content": "x"})).will_say("No.");
    group.member(ANNA).mentions("write a file");
    assert_eq!(group.next_reply().await, "No.");
    let request = stack.model.last_request();
    assert_eq!(request.tool_names(), ["web_fetch"]);
    assert!(request.last_tool_result().contains("does not allow"));
    assert!(!stack.path("workspace/x").exists() && !stack.path("workspace-coder/x").exists());
}

#[tokio::test]
async fn a_guests_message_waits_for_the_owners_turn_and_cannot_stop_it() {
    let (stack, _) = household().await;
    let group = stack.telegram.group(GROUP, OWNER);
    let held = stack.model.will_hold(Answer::call("ls", json!({})));
    stack.model.will_say("For the owner.").will_say("For Anna.");
    group.mentions("list the files");
    held.reached().await;
    group.member(ANNA).mentions("/stop");
    assert_eq!(group.next_reply().await, "Nothing of yours is running.");
    group.member(ANNA).mentions("and delete them");
    group.mentions("/status");
    assert!(group.next_reply().await.contains("in line: 1"));
    held.release();
    assert_eq!([group.next_reply().await, group.next_reply().await], ["For the owner.", "For Anna."]);
    assert!(!stack.model.requests()[1].contains("delete them"));
}

#[tokio::test]
async fn the_family_agent_can_read_and_do_nothing_else_by_any_route() {
    let (stack, _) = household().await;
    let owner = stack.telegram.bot(FAMILY_BOT).user(OWNER);
    let calls = Answer::call("exec", json!({"command": "git init"}))
        .and_call("write", json!({"path": "x", "content": "x"}))
        .and_call("delegate", json!({"task": "write x", "agentId": "main"}))
        .and_call("message", json!({"target": "anna", "message": "hi"}))
        .and_call("config_set", json!({"path": "tools.allow", "value": "[]"}));
    stack.model.will(calls).will_say("I cannot.");
    owner.asks("try everything").await;
    let request = stack.model.last_request();
    assert_eq!(request.tool_names(), ["read"]);
    assert!(request.tool_results().iter().all(|result| result.contains("does not allow")));
    assert!(owner.asks("/delegate main write x").await.contains("reaches no other agent"));
}

#[tokio::test]
async fn another_agent_is_reached_only_with_agent_to_agent() {
    let (stack, owner) = household().await;
    stack.model.will_say("Fixed.");
    assert_eq!(owner.asks("/delegate coder fix the build").await, "Fixed.");
    assert!(stack.model.last_request().system().contains("CODERSOUL"));
    owner.asks("thanks").await;
    assert!(!stack.model.last_request().system().contains("CODERSOUL"));
    stack.edit_config("tools: {agentToAgent: {enabled: false}}").await;
    assert!(owner.asks("/delegate coder again").await.contains("agentToAgent"));
}

#[tokio::test]
async fn a_message_to_a_contact_enters_her_conversation() {
    let (stack, owner) = household().await;
    let anna = stack.telegram.bot(FAMILY_BOT).user(ANNA);
    stack.model.will_call("message", json!({"target": "Anna", "message": "Dinner at seven."})).will_say("Sent.");
    assert_eq!(owner.asks("tell Anna about dinner, but not about the PARTY").await, "Sent.");
    assert_eq!(anna.next_reply().await, "Dinner at seven.");
    anna.asks("where?").await;
    let request = stack.model.last_request();
    assert!(request.assistant_texts().contains(&"Dinner at seven.".into()) && !request.contains("PARTY"));
}

#[tokio::test]
async fn strangers_get_one_code_each_up_to_a_cap_and_reach_no_model() {
    let (stack, owner) = start(
        "
        agents: {list: [{id: main, default: true}, {id: other}]}
        channels: {telegram: {accounts: {default: {dmPolicy: pairing}}}}
        ",
    )
    .await;
    let strangers: Vec<_> = (1..=4).map(|id| stack.telegram.user(id)).collect();
    strangers[0].writes("let me in");
    for stranger in &strangers {
        stranger.writes("INTRUDER");
    }
    let notices = [owner.next_message().await, owner.next_message().await, owner.next_message().await];
    let pending = stack.cli_json(&["pairing"]).await["pending"].clone();
    assert_eq!(pending.as_array().unwrap().len(), 3);
    assert_eq!(pending[0]["code"].as_str().unwrap().len(), 8);

    owner.presses(&notices[0], "Allow");
    assert!(strangers[0].next_reply().await.contains("pairing code"));
    assert!(strangers[0].next_reply().await.contains("You are in"));
    assert!(strangers[0].asks("hello").await.ends_with("hello"));
    assert!(!stack.model.requests().iter().any(|request| request.contains("INTRUDER")));
    assert!(strangers[3].texts().is_empty());

    stack.edit_config("bindings: [{agentId: other, match: {channel: telegram}}]").await;
    assert!(strangers[0].asks("and this agent?").await.contains("pairing code"));
}

#[tokio::test]
async fn a_stranger_who_was_denied_cannot_ask_again_at_once() {
    let (stack, owner) = start("channels: {telegram: {accounts: {default: {dmPolicy: pairing}}}}").await;
    assert!(stack.telegram.user(1).asks("let me in").await.contains("pairing code"));
    owner.next_message().await;
    let code = stack.cli_json(&["pairing"]).await["pending"][0]["code"].as_str().unwrap().to_owned();
    owner.asks(&format!("/deny {code}")).await;

    stack.telegram.user(1).writes("please");
    assert!(stack.telegram.user(2).asks("and me?").await.contains("pairing code"));
    assert_eq!(stack.cli_json(&["pairing"]).await["pending"].as_array().unwrap().len(), 1);
    stack.cli(&["pairing", "approve", &code]).await.fails(1);
}

#[tokio::test]
async fn a_guest_keeps_only_so_many_sessions_busy() {
    let (stack, _) = start("channels: {telegram: {accounts: {default: {dmPolicy: open, allowFrom: ['*']}}}}").await;
    let (guest, mut held) = (stack.telegram.user(7), Vec::new());
    for _ in 0..8 {
        held.push(stack.model.will_hold(Answer::say("too late")));
        guest.writes("think");
        held.last().unwrap().reached().await;
        guest.asks("/new").await;
    }
    assert!(guest.asks("one more").await.contains("in 8 sessions already"));
    assert!(stack.telegram.user(8).asks("hello").await.ends_with("hello"));
    assert_eq!(guest.asks("/stop").await, "Stopped.");
}

#[tokio::test]
async fn an_unlisted_sender_or_group_gets_silence() {
    let (stack, owner) = start("channels: {telegram: {accounts: {default: {dmPolicy: allowlist}}}}").await;
    stack.telegram.user(9).writes("hello");
    stack.telegram.group(GROUP, OWNER).mentions("hello");
    owner.asks("/status").await;
    eventually("both are logged", async || stack.log().matches("ignored").count() == 2).await;
    assert_eq!(stack.telegram.everything_sent().len(), 1);
    assert!(stack.model.requests().is_empty());
}

#[tokio::test]
async fn a_conversation_goes_on_when_its_person_is_given_a_name() {
    let (stack, _) = start("channels: {telegram: {accounts: {default: {allowFrom: [7, 8]}}}}").await;
    stack.telegram.user(7).asks("I like TULIPS").await;
    stack.edit_config("addressbook: {olga: {addresses: ['telegram:8', 'telegram:7']}}").await;
    for address in [7, 8] {
        stack.telegram.user(address).asks("what do I like?").await;
        assert!(stack.model.last_request().contains("TULIPS"));
    }
}
